//! One file's lock: many readers, or one thread that changes or closes it.
//!
//! Unlike a plain read-write lock it lets a reader enter again (a virtual dataset may read its own
//! file), refuses rather than deadlocks when a callback re-enters or when threads that each use one file
//! want the other's, and waits without the host's lock. A thread can also keep it across several reads and changes,
//! an edit can step aside while it compresses, and a commit lets readers in while it waits for the disk.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::runtime::passes::{Access, PASSED, Use, Uses};
use crate::runtime::{Guarded, host, lock};
use crate::{Error, Result};

#[derive(Default)]
struct State {
    readers: usize,
    writing: bool,
    exclusive: bool,
    /// A commit keeps only writers out.
    committing: bool,
    /// The edits that have stepped aside, and the threads that wait for them to end.
    aside: usize,
    draining: usize,
    waiting_writers: usize,
    waiting: usize,
}

#[derive(Default)]
pub(crate) struct FileLock {
    state: Mutex<State>,
    changed: Condvar,
}

/// A thread that waits at one lock while it is inside others. Only such threads can form a cycle.
#[derive(Clone, PartialEq)]
struct Waiter {
    inside: Uses,
    wants: Use,
}

static WAITERS: Guarded<Vec<Waiter>> = Guarded::new();

impl Waiter {
    fn waits_for(&self, other: &Self) -> bool {
        let (wanted, purpose) = self.wants;
        other.inside.iter().any(|&(lock, access)| lock == wanted && [access, purpose] != [Access::Read; 2])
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

/// Proof of having passed a lock. It stays on the thread that got it.
pub(crate) struct Pass<'a> {
    lock: &'a FileLock,
    access: Access,
    _thread: std::marker::PhantomData<*const ()>,
}

impl FileLock {
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn pass(&self, access: Access) -> Pass<'_> {
        PASSED.with_borrow_mut(|passed| passed.push((self.id(), access)));
        Pass { lock: self, access, _thread: std::marker::PhantomData }
    }

    fn wait(&self, access: Access, enter: impl Fn(&mut State) -> bool + Sync) -> Result<()> {
        if enter(&mut lock(&self.state)) {
            return Ok(());
        }
        let waiter = Waiter { inside: PASSED.with_borrow(Uses::clone), wants: (self.id(), access) };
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

    fn wake(&self, state: &State) {
        if state.waiting > 0 {
            self.changed.notify_all();
        }
    }

    fn admit_reader(state: &mut State, nested: bool, is_owner: bool) -> bool {
        // Writers go first, but not before a thread that others may be waiting for, nor while they wait for the disk.
        let is_behind = state.waiting_writers > if state.aside > 0 { state.draining } else { 0 };
        let open =
            !state.writing && (is_owner || !state.exclusive) && (nested || !is_behind || state.committing);
        state.readers += usize::from(open);
        open
    }

    pub fn read(&self) -> Result<Pass<'_>> {
        let nested = PASSED.with_borrow(|passed| !passed.is_empty());
        if nested && (self.is_inside(Access::Write) || self.is_inside(Access::Commit)) {
            return Err(Error::invalid("the file cannot be used from inside a change to it"));
        }
        let is_owner = nested && self.is_inside(Access::Exclusive);
        self.wait(Access::Read, |state| Self::admit_reader(state, nested, is_owner))?;
        Ok(self.pass(Access::Read))
    }

    pub fn try_read(&self) -> Option<Pass<'_>> {
        let admitted = Self::admit_reader(&mut lock(&self.state), false, false);
        admitted.then(|| self.pass(Access::Read))
    }

    pub fn reentered() -> Error {
        Error::invalid("the file cannot be changed or closed from inside another use of it")
    }

    /// What this thread last passed the lock for, if it is inside.
    pub fn innermost(&self) -> Option<Access> {
        PASSED
            .with_borrow(|passed| passed.iter().rfind(|(id, _)| *id == self.id()).map(|&(_, access)| access))
    }

    fn is_inside(&self, access: Access) -> bool {
        PASSED.with_borrow(|passed| passed.contains(&(self.id(), access)))
    }

    /// Enters for any access but [`Access::Read`].
    pub fn write(&self, access: Access) -> Result<Pass<'_>> {
        let is_owner = match self.innermost() {
            None => false,
            Some(Access::Exclusive) => true,
            Some(_) => return Err(Self::reentered()),
        };
        let drains = usize::from(access != Access::Write);
        let stop_waiting = |state: &mut State| {
            state.waiting_writers -= 1;
            state.draining -= drains;
        };
        let mut state = lock(&self.state);
        state.waiting_writers += 1;
        state.draining += drains;
        drop(state);
        let entered = self.wait(access, |state| {
            let open = !state.writing
                && !state.committing
                && state.readers == 0
                && (is_owner || !state.exclusive)
                && (drains == 0 || state.aside == 0);
            if open {
                *if access == Access::Exclusive { &mut state.exclusive } else { &mut state.writing } = true;
                stop_waiting(state);
            }
            open
        });
        if entered.is_err() {
            stop_waiting(&mut lock(&self.state));
            self.changed.notify_all();
        }
        entered.map(|()| self.pass(access))
    }

    /// Whether this thread is making one edit and is in no other use of any file, so that it may step aside.
    /// It may not while a commit waits for those that have, which would otherwise never end.
    pub fn is_all_that_is_held(&self) -> bool {
        PASSED.with_borrow(|passed| passed[..] == [(self.id(), Access::Write)])
            && lock(&self.state).draining == 0
    }

    /// Lets others in until the result is dropped. The thread still counts as inside, so a callback cannot enter.
    pub fn step_aside(&self) -> Aside<'_> {
        let mut state = lock(&self.state);
        state.writing = false;
        state.aside += 1;
        self.wake(&state);
        Aside(self)
    }

    /// Lets readers in for the rest of this thread's commit. They may stay beyond its end.
    pub fn admit_readers(&self) {
        let mut state = lock(&self.state);
        (state.writing, state.committing) = (false, true);
        self.wake(&state);
    }

    /// Ends a pass of this thread. One that a forked child inherited is of its parent's lock, and not found.
    pub fn leave(&self, access: Access) {
        let found = PASSED.with_borrow_mut(|passed| {
            passed.iter().rposition(|&known| known == (self.id(), access)).map(|place| passed.remove(place))
        });
        if found.is_none() {
            return;
        }
        let mut state = lock(&self.state);
        match access {
            Access::Read => state.readers -= 1,
            Access::Write | Access::Commit => (state.writing, state.committing) = (false, false),
            Access::Exclusive => state.exclusive = false,
        }
        self.wake(&state);
    }
}

pub(crate) struct Aside<'a>(&'a FileLock);

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.waiting_writers += 1;
        state.waiting += 1;
        let is_busy = |state: &mut State| state.writing || state.readers > 0;
        let mut state = self.0.changed.wait_while(state, is_busy).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state.waiting_writers -= 1;
        state.aside -= 1;
        state.writing = true;
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.lock.leave(self.access);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    impl FileLock {
        pub fn has_waiting_writer(&self) -> bool {
            let state = lock(&self.state);
            state.waiting_writers > 0 && state.waiting > 0
        }
    }

    #[test]
    fn one_of_a_ring_of_threads_is_refused_and_the_rest_go_on() {
        for size in [2, 3] {
            let locks: Vec<FileLock> = (0..size).map(|_| FileLock::default()).collect();
            let all_inside = Barrier::new(size);
            let cross = |number: usize| {
                let _own = locks[number].write(Access::Write).unwrap();
                all_inside.wait();
                let next = &locks[(number + 1) % size];
                if number == 0 { next.read().is_ok() } else { next.write(Access::Write).is_ok() }
            };
            let crossed = std::thread::scope(|scope| {
                let threads: Vec<_> = (0..size).map(|number| scope.spawn(move || cross(number))).collect();
                threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
            });
            assert_eq!(crossed, size - 1);
            assert!(locks.iter().all(|lock| lock.try_read().is_some()));
        }
    }
}
