//! Decides when a file commits, so that nothing commits part of a transaction.
//!
//! Handles on one file share their changes, so a transaction belongs to the file, whichever handle began it.
//! It covers the writes of all threads, but only the thread that began it may commit, undo or close meanwhile.
//! This is not written in Python, where Ctrl-C could strike between any two steps and leave one open for good.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use hyperslab_engine::{File, LockGuard, Result};
use hyperslab_storage::Process;
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::handle::Handle;
use crate::turn::Turn;

/// A forked child has no part in its parent's transactions.
type FileKey = (Process, u128);

/// The files that are in a transaction or a commit. The locks here are only taken under Python's.
static BUSY: Mutex<Vec<(FileKey, Weak<Commits>)>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Commits {
    /// Held throughout a transaction, and during a commit so that none begins in the middle of it.
    turn: Turn,
    nesting: Mutex<Nesting>,
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    /// An inner block cannot be undone alone: the outer block's changes went too, and it must not carry on.
    is_spoiled: bool,
    /// The handles to close at the end.
    closing: Vec<Arc<File>>,
    /// Held by a transaction that runs none of the user's code. To other threads, that is one call like any other.
    exclusive: Option<LockGuard>,
}

impl Commits {
    fn of(file: &File) -> Arc<Self> {
        let (key, mut busy) = ((Process::current(), file.identity()), lock(&BUSY));
        busy.retain(|(_, commits)| commits.strong_count() > 0);
        let known = busy.iter().find(|(known, _)| *known == key).and_then(|(_, commits)| commits.upgrade());
        known.unwrap_or_else(|| {
            let commits = Arc::<Self>::default();
            busy.push((key, Arc::downgrade(&commits)));
            commits
        })
    }

    fn is_in_transaction(&self) -> bool {
        lock(&self.nesting).depth > 0
    }

    fn is_in_users_transaction(&self) -> bool {
        let nesting = lock(&self.nesting);
        nesting.depth > 0 && nesting.exclusive.is_none()
    }

    /// Runs `work` outside any transaction or inside this thread's, and refuses to `verb` in another's.
    fn in_turn(
        py: Python<'_>,
        file: &File,
        verb: &str,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> PyResult<()> {
        if !(file.is_writable() && file.is_open()) {
            return work(&Self::default()).raise();
        }
        file.check_unlocked().raise()?;
        let commits = Self::of(file);
        if !commits.turn.take(py, || Ok(!commits.is_in_users_transaction()))? {
            let name = file.name();
            let message =
                format!("{name}: cannot {verb} the file while another thread's transaction is open");
            return Err(PyRuntimeError::new_err(message));
        }
        let result = work(&commits);
        commits.turn.give_back(py);
        result.raise()
    }

    fn enter(&self, py: Python<'_>, file: &File, is_exclusive: bool) -> PyResult<()> {
        if file.is_writable() {
            file.check_unlocked().raise()?;
        }
        self.turn.take(py, || py.check_signals().map(|()| true))?;
        let is_outermost = !self.is_in_transaction();
        let begin = || {
            if !(is_outermost && file.is_writable()) {
                return file.read(|_| Ok(None));
            }
            let exclusive = is_exclusive.then(|| file.lock_exclusive()).transpose()?;
            file.begin().map(|()| exclusive)
        };
        let exclusive = begin().raise().inspect_err(|_| self.turn.give_back(py))?;
        let mut nesting = lock(&self.nesting);
        nesting.exclusive = nesting.exclusive.take().or(exclusive);
        nesting.depth += 1;
        nesting.is_spoiled &= !is_outermost;
        Ok(())
    }

    fn leave(&self, py: Python<'_>, file: &File, has_succeeded: bool) -> PyResult<()> {
        let mut nesting = lock(&self.nesting);
        nesting.depth -= 1;
        let (is_outermost, is_kept) = (nesting.depth == 0, has_succeeded && !nesting.is_spoiled);
        nesting.is_spoiled |= !is_kept && file.is_writable();
        let closing = if is_outermost { std::mem::take(&mut nesting.closing) } else { Vec::new() };
        let exclusive = nesting.exclusive.take_if(|_| is_outermost);
        drop(nesting);

        let commit = || if is_outermost { file.commit() } else { Ok(()) };
        let mut result = match is_kept {
            // A block that raises must not turn up in a later commit.
            true => (commit().or_else(|error| match error.is_out_of_memory() {
                true => file.rollback().and_then(|()| commit()).and(Err(error)),
                false => Err(error),
            }))
            .raise(),
            false if !(file.is_open() && file.is_writable()) => Ok(()),
            // The commit only ends the transaction. After a failed write, the error that says so is on its way.
            false => (file.rollback().and_then(|()| commit()).raise())
                .or_else(|error| if error.is_instance_of::<PyOSError>(py) { Ok(()) } else { Err(error) }),
        };
        if has_succeeded && !is_kept {
            let message = "The transaction was rolled back, because one nested in it was";
            result = result.and(Err(PyRuntimeError::new_err(message)));
        }
        drop(exclusive);
        for file in closing {
            result = result.and(file.close().raise());
        }
        self.turn.give_back(py);
        result
    }
}

#[pymethods]
impl Handle {
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        Commits::in_turn(py, &self.0, "flush", |commits| {
            if commits.is_in_transaction() { Ok(()) } else { self.0.commit() }
        })
    }

    fn rollback(&self, py: Python<'_>) -> PyResult<()> {
        Commits::in_turn(py, &self.0, "roll back", |commits| {
            let mut nesting = lock(&commits.nesting);
            nesting.is_spoiled |= nesting.depth > 1;
            drop(nesting);
            self.0.rollback()
        })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        Commits::in_turn(py, &self.0, "close", |commits| {
            if !commits.is_in_transaction() {
                return self.0.prepare_commit().and_then(|()| self.0.close());
            }
            lock(&commits.nesting).closing.push(self.0.clone());
            Ok(())
        })
    }
}

#[pyclass(frozen, subclass, module = "hyperslab._native")]
pub struct Transaction {
    file: Arc<File>,
    inner: Option<Py<PyAny>>,
    is_harmless: Option<Py<PyAny>>,
    is_exclusive: bool,
    entered: Mutex<Vec<Arc<Commits>>>,
}

impl Transaction {
    fn leave(&self, py: Python<'_>, has_succeeded: bool) -> PyResult<()> {
        let commits = lock(&self.entered).pop();
        commits.map_or(Ok(()), |commits| commits.leave(py, &self.file, has_succeeded))
    }

    /// Leaves after `failure`, which goes on whether the changes are undone or kept.
    fn fail(&self, py: Python<'_>, failure: &Bound<'_, PyAny>) -> PyResult<()> {
        let ask = |it: &Py<PyAny>| it.call0(py).and_then(|answer| answer.is_truthy(py)).unwrap_or(false);
        if !self.is_harmless.as_ref().is_some_and(ask) {
            return self.leave(py, false);
        }
        self.leave(py, true).or_else(|error| {
            let note = format!("Committing the file's other changes failed too: {}", error.value(py));
            failure.call_method1("add_note", (note,)).map(drop)
        })
    }
}

#[pymethods]
impl Transaction {
    #[new]
    #[pyo3(signature = (handle, inner=None, is_harmless=None, is_exclusive=false))]
    fn new(
        handle: &Handle,
        inner: Option<Py<PyAny>>,
        is_harmless: Option<Py<PyAny>>,
        is_exclusive: bool,
    ) -> Self {
        Self { file: handle.0.clone(), inner, is_harmless, is_exclusive, entered: Mutex::default() }
    }

    fn __enter__(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let commits = Commits::of(&self.file);
        commits.enter(py, &self.file, self.is_exclusive)?;
        lock(&self.entered).push(commits);
        let Some(inner) = &self.inner else { return Ok(py.None()) };
        let value = inner.call_method0(py, intern!(py, "__enter__"));
        value.or_else(|error| self.fail(py, error.value(py)).and(Err(error)))
    }

    #[pyo3(signature = (kind, failure, traceback, /))]
    fn __exit__<'py>(
        this: &Bound<'py, Self>,
        kind: &Bound<'py, PyAny>,
        failure: &Bound<'py, PyAny>,
        traceback: &Bound<'py, PyAny>,
    ) -> PyResult<()> {
        let (py, block) = (this.py(), this.get());
        let inner = block
            .inner
            .as_ref()
            .map(|it| it.call_method1(py, intern!(py, "__exit__"), (kind, failure, traceback)));
        let inner = inner.transpose().map(drop);
        let left = match &inner {
            Err(error) => block.fail(py, error.value(py)),
            Ok(()) if kind.is_none() => block.leave(py, true),
            Ok(()) => block.fail(py, failure),
        };
        inner.and(left)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A block that was entered by hand and then abandoned.
        while !lock(&self.entered).is_empty() && Python::try_attach(|py| self.leave(py, false)).is_some() {}
    }
}
