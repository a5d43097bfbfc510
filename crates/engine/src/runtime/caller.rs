//! What a worker takes over from the thread that it works for, so that a task runs alike on either.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use super::host::with;
use super::passes::{PASSED, Uses};

thread_local! {
    static WORKING_FOR: Cell<Option<ThreadId>> = const { Cell::new(None) };
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// The thread whose call this one is serving: itself, unless it is a worker.
pub(crate) fn thread() -> ThreadId {
    WORKING_FOR.get().unwrap_or_else(|| thread::current().id())
}

/// How many calls of [`deeper`] enclose this one, on whichever threads.
pub(crate) fn depth() -> u32 {
    DEPTH.get()
}

pub(crate) fn deeper<T>(work: impl FnOnce() -> T) -> T {
    with(&DEPTH, depth() + 1, work)
}

pub(super) struct Caller {
    thread: ThreadId,
    depth: u32,
    locks: Uses,
}

impl Caller {
    pub fn current() -> Self {
        Self { thread: thread(), depth: depth(), locks: PASSED.with_borrow(Uses::clone) }
    }

    /// Runs `work` as if inside the caller's locks, so that a callback is refused there instead of waiting for it.
    pub fn serve(&self, work: impl FnOnce()) {
        let own = PASSED.with_borrow(Uses::len);
        scopeguard::defer!(PASSED.with_borrow_mut(|passed| passed.truncate(own)));
        PASSED.with_borrow_mut(|passed| passed.extend_from_slice(&self.locks));
        with(&WORKING_FOR, Some(self.thread), || with(&DEPTH, self.depth, work));
    }
}
