//! One file's lock: many readers, or one thread that changes or closes it.
//!
//! Unlike a plain read-write lock it lets a reader enter again (a virtual dataset may read its own
//! file), refuses rather than deadlocks when a callback re-enters, and waits without the host's lock.

use std::cell::RefCell;
use std::sync::{Condvar, Mutex, PoisonError};

use smallvec::SmallVec;

use crate::runtime::{host, lock};
use crate::{Error, Result};

#[derive(Default)]
struct State {
    readers: usize,
    writing: bool,
    waiting_writers: usize,
    waiting: usize,
}

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

thread_local! {
    /// The gates that this thread has passed, by address, and whether as the writer.
    static PASSED: RefCell<SmallVec<[(usize, bool); 4]>> = const { RefCell::new(SmallVec::new_const()) };
}

/// Proof of having passed a gate. It stays on the thread that got it.
pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    writing: bool,
    _thread: std::marker::PhantomData<*const ()>,
}

impl Gate {
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn pass(&self, writing: bool) -> Pass<'_> {
        PASSED.with_borrow_mut(|passed| passed.push((self.id(), writing)));
        Pass { gate: self, writing, _thread: std::marker::PhantomData }
    }

    fn wait(&self, enter: impl Fn(&mut State) -> bool + Sync) {
        if enter(&mut lock(&self.state)) {
            return;
        }
        host::detached(|| {
            let mut state = lock(&self.state);
            state.waiting += 1;
            let mut state =
                self.changed.wait_while(state, |state| !enter(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        });
    }

    fn admit_reader(state: &mut State, nested: bool) -> bool {
        // Writers go first, but not before a thread that others may be waiting for.
        let open = !state.writing && (nested || state.waiting_writers == 0);
        state.readers += usize::from(open);
        open
    }

    pub fn read(&self) -> Result<Pass<'_>> {
        let (nested, own) =
            PASSED.with_borrow(|passed| (!passed.is_empty(), passed.contains(&(self.id(), true))));
        if own {
            return Err(Error::invalid("the file cannot be used from inside a change to it"));
        }
        self.wait(|state| Self::admit_reader(state, nested));
        Ok(self.pass(false))
    }

    pub fn try_read(&self) -> Option<Pass<'_>> {
        let admitted = Self::admit_reader(&mut lock(&self.state), false);
        admitted.then(|| self.pass(false))
    }

    pub fn write(&self) -> Result<Pass<'_>> {
        if PASSED.with_borrow(|passed| passed.iter().any(|&(id, _)| id == self.id())) {
            return Err(Error::invalid("the file cannot be changed or closed from inside another use of it"));
        }
        lock(&self.state).waiting_writers += 1;
        self.wait(|state| {
            let open = !state.writing && state.readers == 0;
            state.writing |= open;
            state.waiting_writers -= usize::from(open);
            open
        });
        Ok(self.pass(true))
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        PASSED.with_borrow_mut(|passed| {
            passed.iter().rposition(|&(id, _)| id == self.gate.id()).map(|place| passed.remove(place));
        });
        let mut state = lock(&self.gate.state);
        if self.writing {
            state.writing = false;
        } else {
            state.readers -= 1;
        }
        if state.waiting > 0 {
            self.gate.changed.notify_all();
        }
    }
}
