//! One file's lock: many readers, or one thread that changes or closes it.
//!
//! Unlike a plain read-write lock it lets a reader enter again (a virtual dataset may read its own
//! file), refuses rather than deadlocks when a callback re-enters or when threads that each use one file
//! want the other's, and waits without the host's lock.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::runtime::passes::{PASSED, Use, Uses};
use crate::runtime::{Guarded, host, lock};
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

/// A thread that waits at one gate while it is inside others. Only such threads can form a cycle.
#[derive(Clone, PartialEq)]
struct Waiter {
    inside: Uses,
    wants: Use,
}

static WAITERS: Guarded<Vec<Waiter>> = Guarded::new();

impl Waiter {
    fn waits_for(&self, other: &Self) -> bool {
        other.inside.iter().any(|&(gate, writing)| gate == self.wants.0 && (writing || self.wants.1))
    }

    /// Joins the waiters, unless one that it would wait for waits for it.
    fn enlist(&self) -> Result<()> {
        let mut waiters = WAITERS.lock();
        let (mut ahead, mut rest) = (vec![self], waiters.iter().collect::<Vec<_>>());
        while let Some(waiter) = ahead.pop() {
            if waiter.waits_for(self) {
                let message = "another thread is using the same files in the opposite order; try again";
                return Err(Error::io(std::io::ErrorKind::Deadlock, message));
            }
            ahead.extend(rest.extract_if(.., |other| waiter.waits_for(other)));
        }
        waiters.push(self.clone());
        Ok(())
    }

    fn leave(&self) {
        let mut waiters = WAITERS.lock();
        waiters.iter().position(|waiter| waiter == self).map(|place| waiters.swap_remove(place));
    }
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

    fn wait(&self, writing: bool, enter: impl Fn(&mut State) -> bool + Sync) -> Result<()> {
        if enter(&mut lock(&self.state)) {
            return Ok(());
        }
        let waiter = Waiter { inside: PASSED.with_borrow(Uses::clone), wants: (self.id(), writing) };
        waiter.enlist()?;
        host::detached(|| {
            let mut state = lock(&self.state);
            state.waiting += 1;
            let mut state =
                self.changed.wait_while(state, |state| !enter(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        });
        waiter.leave();
        Ok(())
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
        self.wait(false, |state| Self::admit_reader(state, nested))?;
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
        let entered = self.wait(true, |state| {
            let open = !state.writing && state.readers == 0;
            state.writing |= open;
            state.waiting_writers -= usize::from(open);
            open
        });
        if entered.is_err() {
            lock(&self.state).waiting_writers -= 1;
            self.changed.notify_all();
        }
        entered.map(|()| self.pass(true))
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn one_of_a_ring_of_threads_is_refused_and_the_rest_go_on() {
        for size in [2, 3] {
            let gates: Vec<Gate> = (0..size).map(|_| Gate::default()).collect();
            let all_inside = Barrier::new(size);
            let cross = |number: usize| {
                let _own = gates[number].write().unwrap();
                all_inside.wait();
                let next = &gates[(number + 1) % size];
                if number == 0 { next.read().is_ok() } else { next.write().is_ok() }
            };
            let crossed = std::thread::scope(|scope| {
                let threads: Vec<_> = (0..size).map(|number| scope.spawn(move || cross(number))).collect();
                threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
            });
            assert_eq!(crossed, size - 1);
            assert!(gates.iter().all(|gate| gate.try_read().is_some()));
        }
    }
}
