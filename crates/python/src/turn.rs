//! A lock that is held while Python code runs.
//!
//! Its state changes only under Python's lock, which a fork holds too. So a child never inherits it half-changed.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread, ThreadId};
use std::time::Duration;

use hyperslab_storage::Process;
use pyo3::prelude::*;

/// How often a waiting thread asks whether to go on waiting.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct State {
    process: Option<Process>,
    holder: Option<ThreadId>,
    holds: usize,
    queue: VecDeque<Thread>,
}

/// Threads get it in the order in which they ask, and its holder may take it again.
#[derive(Default)]
pub struct Turn(Mutex<State>);

impl Turn {
    fn state(&self, _: Python<'_>) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.process != Some(Process::current()) {
            // The threads that held it or waited for it stayed in the parent.
            *state = State { process: Some(Process::current()), ..State::default() };
        }
        state
    }

    pub fn is_mine(&self, py: Python<'_>) -> bool {
        self.state(py).holder == Some(thread::current().id())
    }

    /// Waits for the turn for as long as `is_wanted` says so, and tells whether it was taken.
    pub fn take(&self, py: Python<'_>, is_wanted: impl Fn() -> PyResult<bool>) -> PyResult<bool> {
        let me = thread::current();
        let try_take = || {
            let mut state = self.state(py);
            let is_next = state.holder.is_none() && state.queue.front().is_none_or(|it| it.id() == me.id());
            let is_taken = is_next || state.holder == Some(me.id());
            if is_taken {
                state.holder = Some(me.id());
                state.holds += 1;
            } else if state.queue.iter().all(|it| it.id() != me.id()) {
                state.queue.push_back(me.clone());
            }
            is_taken
        };
        let outcome = loop {
            if try_take() {
                break Ok(true);
            }
            match is_wanted() {
                Ok(true) => py.detach(|| thread::park_timeout(PATIENCE)),
                other => break other,
            }
        };
        let mut state = self.state(py);
        state.queue.retain(|it| it.id() != me.id());
        state.wake_next();
        outcome
    }

    /// Undoes one [`take`](Self::take).
    pub fn give_back(&self, py: Python<'_>) {
        let mut state = self.state(py);
        state.holds = state.holds.saturating_sub(1);
        if state.holds == 0 {
            state.holder = None;
            state.wake_next();
        }
    }
}

impl State {
    fn wake_next(&self) {
        self.queue.front().filter(|_| self.holder.is_none()).into_iter().for_each(Thread::unpark);
    }
}
