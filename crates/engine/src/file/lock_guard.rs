//! Keeps a file's lock across several reads or changes, so that other threads see them as one.

use std::sync::Arc;

use super::handle::Shared;
use super::{File, FileLock};
use crate::Result;
use crate::runtime::passes::Access;

/// The thread that took it must drop it, and must not wait meanwhile for another thread that uses the file.
pub struct LockGuard(Option<(Arc<Shared>, Access)>);

impl File {
    /// Whether this process has the file open for writing, through any handle.
    pub fn has_writer(&self) -> bool {
        self.shared.snapshot.load().as_ref().is_some_and(|snapshot| snapshot.is_writable())
    }

    /// Keeps other threads from reading and changing the file.
    pub fn lock_exclusive(&self) -> Result<LockGuard> {
        self.lock(Access::Exclusive)
    }

    /// Keeps all threads from changing the file.
    pub fn lock_shared(&self) -> Result<LockGuard> {
        self.lock(Access::Read)
    }

    fn lock(&self, access: Access) -> Result<LockGuard> {
        let lock = self.shared.lock.get();
        if !self.has_writer() || lock.innermost().is_some() {
            return Ok(LockGuard(None));
        }
        let pass = if access == Access::Read { lock.read() } else { lock.write(access) };
        // The guard leaves in its place.
        std::mem::forget(pass.map_err(|error| self.explain(error))?);
        Ok(LockGuard(Some((self.shared.clone(), access))))
    }

    /// Fails if this thread is in the middle of using the file, as in a signal handler.
    pub fn check_unlocked(&self) -> Result<()> {
        self.shared.lock.get().innermost().map_or(Ok(()), |_| Err(self.explain(FileLock::reentered())))
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        if let Some((shared, access)) = &self.0 {
            shared.lock.get().leave(*access);
        }
    }
}
