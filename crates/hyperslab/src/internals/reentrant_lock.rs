//! A lock that is held while the user's code runs.

use std::collections::VecDeque;
use std::thread::{self, Thread, ThreadId};
use std::time::Duration;

use hyperslab_engine::Result;
use hyperslab_engine::runtime::{Guarded, host};

/// How often a waiting thread asks whether to go on waiting.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct State {
    holder: Option<ThreadId>,
    holds: usize,
    queue: VecDeque<Thread>,
}

/// Threads get it in the order in which they ask, and its holder may take it again. A forked child finds it free.
#[derive(Default)]
pub struct ReentrantLock(Guarded<State>);

impl ReentrantLock {
    pub fn is_mine(&self) -> bool {
        self.0.lock().holder == Some(thread::current().id())
    }

    /// Waits for the lock for as long as `is_wanted` says so, and tells whether it was taken.
    pub fn acquire(&self, is_wanted: impl Fn() -> Result<bool>) -> Result<bool> {
        let me = thread::current();
        let outcome = loop {
            if self.0.lock().take_or_queue(&me) {
                break Ok(true);
            }
            match is_wanted() {
                Ok(true) => host::detached(|| thread::park_timeout(PATIENCE)),
                other => break other,
            }
        };
        let mut state = self.0.lock();
        state.queue.retain(|it| it.id() != me.id());
        state.wake_next();
        outcome
    }

    /// Undoes one [`acquire`](Self::acquire). Any thread may call it, as a garbage collector does.
    pub fn release(&self) {
        let mut state = self.0.lock();
        state.holds = state.holds.saturating_sub(1);
        if state.holds == 0 {
            state.holder = None;
            state.wake_next();
        }
    }
}

impl State {
    fn take_or_queue(&mut self, me: &Thread) -> bool {
        let is_next = self.holder.is_none() && self.queue.front().is_none_or(|it| it.id() == me.id());
        let is_taken = is_next || self.holder == Some(me.id());
        if is_taken {
            self.holder = Some(me.id());
            self.holds += 1;
        } else if self.queue.iter().all(|it| it.id() != me.id()) {
            self.queue.push_back(me.clone());
        }
        is_taken
    }

    fn wake_next(&self) {
        self.queue.front().filter(|_| self.holder.is_none()).into_iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use hyperslab_engine::Error;

    use super::*;

    fn is_free_elsewhere(lock: &ReentrantLock) -> bool {
        let try_once = || lock.acquire(|| Ok(false)).unwrap().then(|| lock.release()).is_some();
        thread::scope(|scope| scope.spawn(try_once).join().unwrap())
    }

    #[test]
    fn it_is_free_after_as_many_releases_as_acquisitions() {
        let lock = ReentrantLock::default();
        assert!(lock.acquire(|| Ok(false)).unwrap() && lock.acquire(|| Ok(false)).unwrap());
        lock.release();
        assert!(lock.is_mine() && !is_free_elsewhere(&lock));
        lock.release();
        assert!(!lock.is_mine() && is_free_elsewhere(&lock));
    }

    #[test]
    fn an_interrupted_waiter_leaves_the_queue() {
        let lock = ReentrantLock::default();
        lock.acquire(|| Ok(true)).unwrap();
        let interrupted = || lock.acquire(|| Err(Error::invalid("stop")));
        assert!(thread::scope(|scope| scope.spawn(interrupted).join().unwrap()).is_err());
        lock.release();
        assert!(is_free_elsewhere(&lock));
    }

    #[test]
    fn waiters_go_in_order_and_before_a_holder_that_asks_again() {
        let (lock, order) = (ReentrantLock::default(), Mutex::new(Vec::new()));
        let pass = |number| {
            lock.acquire(|| Ok(true)).unwrap();
            order.lock().unwrap().push(number);
            lock.release();
        };
        lock.acquire(|| Ok(true)).unwrap();
        thread::scope(|scope| {
            for number in 0..3 {
                scope.spawn(move || pass(number));
                while lock.0.lock().queue.len() == number {
                    thread::yield_now();
                }
            }
            lock.release();
            pass(3);
        });
        assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3]);
    }
}
