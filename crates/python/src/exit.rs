//! Keeps other threads out of Python code that the engine calls, while the interpreter ends.
//!
//! Before 3.14, Python ends such a thread with `pthread_exit`, and that crashes on its way through Rust's frames.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use hyperslab::internals::storage::Process;
use pyo3::prelude::*;

/// A call that takes longer is probably blocked, and then never comes back to be ended.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Calls {
    process: Option<Process>,
    running: usize,
    exiting: Option<ThreadId>,
}

fn calls(_: Python<'_>) -> MutexGuard<'static, Calls> {
    static CALLS: Mutex<Calls> = Mutex::new(Calls { process: None, running: 0, exiting: None });
    let mut calls = CALLS.lock().unwrap_or_else(PoisonError::into_inner);
    if calls.process != Some(Process::current()) {
        *calls = Calls { process: Some(Process::current()), ..Calls::default() };
    }
    calls
}

/// Runs `call`, unless another thread is ending the interpreter. Then this one stops for good, as daemons do.
pub fn before_exit<T>(py: Python<'_>, call: impl FnOnce() -> T) -> T {
    let mut before = calls(py);
    let is_stopped = before.exiting.is_some_and(|exiting| exiting != thread::current().id());
    before.running += usize::from(!is_stopped);
    drop(before);
    if is_stopped {
        py.detach(|| {
            loop {
                thread::park();
            }
        });
    }
    let result = call();
    let mut calls = calls(py);
    calls.running = calls.running.saturating_sub(1);
    result
}

#[pyfunction]
pub fn stop_callbacks(py: Python<'_>) {
    calls(py).exiting = Some(thread::current().id());
    let start = Instant::now();
    while calls(py).running > 0 && start.elapsed() < LONGEST_WAIT {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}
