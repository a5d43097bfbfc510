//! The files' locks that this thread is inside. A worker is inside those of the thread that it works for.

use std::cell::RefCell;

use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Like `Write`, once no edit is filling new space without the lock.
    Commit,
    /// Keeps other threads out between this one's reads and writes.
    Exclusive,
}

/// A lock's address, and what it was passed for.
pub(crate) type Use = (usize, Access);
pub(crate) type Uses = SmallVec<[Use; 4]>;

thread_local! {
    pub(crate) static PASSED: RefCell<Uses> = const { RefCell::new(SmallVec::new_const()) };
}
