//! Keeps other threads out of Python code that the engine calls, while the interpreter ends.
//!
//! Before 3.14, Python ends such a thread with `pthread_exit`, and that crashes on its way through Rust's frames.

use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use engine::runtime::Guarded;

use crate::prelude::*;

/// A call that takes longer is probably blocked, and then never comes back to be ended.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Calls {
    running: usize,
    exiting: Option<ThreadId>,
}

static CALLS: Guarded<Calls> = Guarded::new();

/// Runs `call`, unless another thread is ending the interpreter. Then this one stops for good, as daemons do.
pub fn before_exit<T>(py: Python<'_>, call: impl FnOnce() -> T) -> T {
    let mut before = CALLS.lock();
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
    let mut calls = CALLS.lock();
    calls.running = calls.running.saturating_sub(1);
    result
}

#[pyfunction]
pub fn stop_callbacks(py: Python<'_>) {
    CALLS.lock().exiting = Some(thread::current().id());
    let start = Instant::now();
    while CALLS.lock().running > 0 && start.elapsed() < LONGEST_WAIT {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}
