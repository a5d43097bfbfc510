//! What a writer tells its forked children, who read through their copies of its transaction.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::Process;
use crate::os::ForkCounters;

/// Rises before and after a transaction ends.
const ENDINGS: usize = 0;
/// Rises before uncommitted bytes on the disk are written again.
const REWRITES: usize = 1;

thread_local! {
    /// Mapping counters takes longer than a small commit, so the next transaction goes on with the same ones.
    static LAST: RefCell<Option<(Process, Arc<ForkCounters>)>> = const { RefCell::new(None) };
}

pub(super) struct ForkSignals {
    shared: Arc<ForkCounters>,
    /// The same counts in ordinary memory, where a child has them as they were at its fork.
    own: [AtomicU64; 2],
}

impl ForkSignals {
    pub(super) fn new() -> io::Result<Self> {
        let shared = LAST.with_borrow_mut(|last| match last {
            Some((process, counters)) if process.is_current() && Arc::strong_count(counters) == 1 => {
                Ok(counters.clone())
            }
            _ => ForkCounters::new().map(|new| last.insert((Process::current(), Arc::new(new))).1.clone()),
        })?;
        let own = std::array::from_fn(|counter| shared[counter].load(SeqCst).into());
        Ok(Self { shared, own })
    }

    fn raise(&self, counter: usize) {
        self.shared[counter].fetch_add(1, SeqCst);
        self.own[counter].fetch_add(1, SeqCst);
    }

    fn has_risen(&self, counter: usize) -> bool {
        self.shared[counter].load(SeqCst) != self.own[counter].load(SeqCst)
    }

    pub(super) fn tell_of_rewrite(&self) {
        self.raise(REWRITES);
    }

    /// Runs the step that ends a transaction.
    pub(super) fn tell_of_ending<T>(&self, end: impl FnOnce() -> T) -> T {
        self.raise(ENDINGS);
        let result = end();
        self.raise(ENDINGS);
        result
    }

    pub(super) fn parent_has_rewritten(&self) -> bool {
        self.has_risen(REWRITES)
    }

    pub(super) fn parent_has_ended(&self, parent: Process) -> bool {
        self.has_risen(ENDINGS) || !parent.is_alive()
    }

    /// A new file has no superblock to read until its first commit is over.
    pub(super) fn wait_for_first_ending(&self, parent: Process) {
        let is_under_way = || self.shared[ENDINGS].load(SeqCst) == self.own[ENDINGS].load(SeqCst) + 1;
        while is_under_way() && parent.is_alive() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
