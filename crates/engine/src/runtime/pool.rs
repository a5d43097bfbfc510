//! The one thread pool.
//!
//! The calling thread always works too, and takes on only workers that are idle. So nested loops and
//! many callers share one budget, and a small read never queues behind a large one.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hyperslab_memory as memory;

use super::caller::Caller;
use super::{Guarded, host, lock, settings};
use crate::{Error, Result};

/// With fewer, a thread would idle for long while the last range is finished.
const RANGES_A_THREAD: usize = 8;

/// How much of a buffer one thread fills on end. Threads that met in a new huge page would each clear one.
pub(crate) const STRETCH_BYTES: usize = 4 << 20;

struct Pool {
    threads: rayon::ThreadPool,
    idle: AtomicUsize,
    /// How many callers have run out of tasks, and only wait for their workers.
    waiting: AtomicUsize,
}

thread_local! {
    /// A worker that waits for its helpers is offered other jobs. It declines, as they may wait for what it holds.
    static HAS_HELPERS: Cell<bool> = const { Cell::new(false) };
}

static POOL: Guarded<Option<Arc<Pool>>> = Guarded::new();

/// The pool, or `None` if one thread is to do everything or no thread can be started.
fn pool() -> Option<Arc<Pool>> {
    let size = settings::threads();
    if size == 1 {
        return None;
    }
    let mut current = POOL.lock();
    if current.as_ref().is_none_or(|pool| pool.threads.current_num_threads() != size) {
        let builder =
            rayon::ThreadPoolBuilder::new().num_threads(size).start_handler(|_| host::become_worker());
        let threads = builder.thread_name(|index| format!("hyperslab-{index}")).build().ok()?;
        *current =
            Some(Arc::new(Pool { threads, idle: AtomicUsize::new(size), waiting: AtomicUsize::new(0) }));
    }
    current.clone()
}

/// A claim on one idle worker.
struct Claim(Arc<Pool>);

impl Claim {
    /// Claims a worker if more than `spare` are idle.
    fn take(pool: &Arc<Pool>, spare: usize) -> Option<Self> {
        let claimed = pool.idle.fetch_update(Relaxed, Relaxed, |idle| (idle > spare).then(|| idle - 1));
        claimed.ok().map(|_| Self(pool.clone()))
    }

    /// Does a job that others would do otherwise.
    fn run(self, job: impl FnOnce()) {
        if !HAS_HELPERS.get() {
            memory::in_loop(job);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.idle.fetch_add(1, Relaxed);
    }
}

/// Runs `task` for each number below `count` on this thread.
pub fn for_each_here(count: usize, task: impl Fn(usize) -> Result<()>) -> Result<()> {
    let step = |index| if index == 0 { task(0) } else { host::check_interrupt().and_then(|()| task(index)) };
    memory::in_loop(|| (0..count).try_for_each(step))
}

/// Runs `task` for each number below `count`, started in order, on all threads.
///
/// After a failure no more tasks start, and the failure of the lowest number is returned. A task that was
/// only refused because a write had failed counts last: the task that met the cause may have a higher number.
pub fn for_each(count: usize, task: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let Some(pool) = (count > 1).then(pool).flatten() else { return for_each_here(count, task) };
    let next = AtomicUsize::new(0);
    let failure: Mutex<Option<((bool, usize), Error)>> = Mutex::new(None);
    let step = || {
        let index = next.fetch_add(1, Relaxed);
        if index >= count {
            return false;
        }
        if let Err(error) = host::check_interrupt().and_then(|()| task(index)) {
            next.fetch_max(count, Relaxed);
            let (rank, mut failure) = ((error.is_consequence(), index), lock(&failure));
            if failure.as_ref().is_none_or(|(best, _)| rank < *best) {
                *failure = Some((rank, error));
            }
        }
        true
    };
    let caller = Caller::current();
    let lead = || {
        pool.threads.in_place_scope(|scope| {
            let mut wanted = count.min(pool.threads.current_num_threads()) - 1;
            loop {
                // One worker stays idle in place of a caller that works. Others may become free at any time.
                while wanted > 0
                    && next.load(Relaxed) + 1 < count
                    && let Some(claim) = Claim::take(&pool, usize::from(pool.waiting.load(Relaxed) == 0))
                {
                    wanted -= 1;
                    scope.spawn(|_| claim.run(|| caller.serve(|| while step() {})));
                }
                if !step() {
                    pool.waiting.fetch_add(1, Relaxed);
                    return scopeguard::guard(&pool.waiting, |waiting| _ = waiting.fetch_sub(1, Relaxed));
                }
            }
        })
    };
    host::detached(|| drop(host::with(&HAS_HELPERS, true, || memory::in_loop(lead))));
    lock(&failure).take().map_or(Ok(()), |(_, error)| Err(error))
}

/// Cuts small tasks into ranges of up to `most`, if that leaves work for all threads.
/// Returns how many ranges there are, and the means to get each.
pub(crate) fn ranges(tasks: Range<usize>, most: usize) -> (usize, impl Fn(usize) -> Range<usize>) {
    let size = most.min(tasks.len() / (RANGES_A_THREAD * settings::threads())).max(1);
    let count = tasks.len().div_ceil(size);
    (count, move |number| tasks.start + number * size..tasks.end.min(tasks.start + (number + 1) * size))
}

/// Starts `job` on up to `most` idle workers and returns at once. It is for work that may be skipped.
pub(crate) fn in_background(most: usize, job: impl Fn() + Send + Sync + 'static) {
    let (Some(pool), job) = (pool(), Arc::new(job)) else { return };
    for claim in std::iter::from_fn(|| Claim::take(&pool, 0)).take(most) {
        let job = job.clone();
        pool.threads.spawn(move || {
            // Whoever needs the result meets the same fault, and reports it.
            drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| claim.run(&*job))));
        });
    }
}

/// Runs `task` for each stretch of `size` items, with its number, on all threads.
pub fn for_each_part<T: Send>(
    items: &mut [T],
    size: usize,
    task: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let count = items.len().div_ceil(size);
    let parts = Mutex::new(items.chunks_mut(size).enumerate());
    for_each(count, |_| {
        let next = lock(&parts).next();
        next.map_or(Ok(()), |(number, part)| task(number, part))
    })
}
