//! Keeps a file's lock across several reads or changes, so that other threads see them as one.

use std::sync::Arc;

use super::handle::Shared;
use super::{File, Gate};
use crate::Result;
use crate::runtime::passes::Access;

/// The thread that took it must drop it, and must not wait meanwhile for another thread that uses the file.
pub struct FileLock(Option<(Arc<Shared>, Access)>);

impl File {
    /// Whether this process has the file open for writing, through any handle.
    pub fn has_writer(&self) -> bool {
        self.shared.view.load().as_ref().is_some_and(|view| view.writer().is_some())
    }

    /// Keeps other threads from reading and changing the file.
    pub fn lock_exclusive(&self) -> Result<FileLock> {
        self.lock(|gate| Ok(gate.exclude()?.keep()))
    }

    /// Keeps all threads from changing the file.
    pub fn lock_shared(&self) -> Result<FileLock> {
        self.lock(|gate| Ok(gate.read()?.keep()))
    }

    fn lock(&self, enter: impl FnOnce(&Gate) -> Result<Access>) -> Result<FileLock> {
        let gate = self.shared.gate.get();
        if !self.has_writer() || gate.innermost().is_some() {
            return Ok(FileLock(None));
        }
        let access = enter(gate).map_err(|error| error.at(&self.name(), None))?;
        Ok(FileLock(Some((self.shared.clone(), access))))
    }

    /// Fails if this thread is in the middle of using the file, as in a signal handler.
    pub fn check_unlocked(&self) -> Result<()> {
        self.shared.gate.get().innermost().map_or(Ok(()), |_| Err(Gate::reentered().at(&self.name(), None)))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some((shared, access)) = &self.0 {
            shared.gate.get().leave(*access);
        }
    }
}
