//! A handle on an open file, and the way in to read it.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::ArcSwapOption;
use hyperslab_storage::Storage;
use once_cell::race::OnceBox;
use parking_lot::Mutex;

use super::file_lock::FileLock;
use super::pins::Pins;
use super::related::Related;
use crate::runtime::PerProcess;
use crate::snapshot::{Backing, IoStats, Options, Pending, Snapshot};
use crate::{Error, Node, Result, WriteTxn};

/// What the handles on one file have in common. Only a file that is open for writing has several.
pub(crate) struct Shared {
    pub(super) lock: PerProcess<FileLock>,
    /// `None` once the file is closed.
    pub(super) snapshot: ArcSwapOption<Snapshot>,
    /// Only the thread that has the lock for writing takes it, so nobody waits for it.
    pub(super) txn: ArcSwapOption<Mutex<WriteTxn>>,
    pub(super) related: Related,
    pub(super) path: Option<PathBuf>,
    pub(super) remote: Option<Arc<dyn Storage>>,
    pub(super) identity: u128,
    pub(super) stats: Arc<IoStats>,
    pub(super) handles: AtomicUsize,
    /// Set during a change, so that a child forked in the middle of one can tell.
    pub(super) changing: AtomicBool,
}

/// An open file. It commits and closes when dropped.
pub struct File {
    pub(crate) shared: Arc<Shared>,
    pub(super) name: OsString,
    pub(super) options: Options,
    pub(super) writable: bool,
    pub(super) open: AtomicBool,
    pub(super) referrers: super::referrer::Referrers,
    pub(super) pins: OnceBox<Arc<Pins>>,
}

pub(super) fn closed() -> Error {
    Error::invalid("the file is closed")
}

impl Shared {
    /// Whether the file is open for writing, and its changes pass `test`.
    pub(super) fn is_pending_and(&self, test: impl FnOnce(&Pending) -> bool) -> bool {
        self.snapshot.load().as_deref().and_then(Snapshot::pending).is_some_and(test)
    }

    /// Runs work that may be skipped, unless the file is being changed or has moved on from `generation`.
    pub fn read_if_idle(&self, generation: (u64, u64), work: impl FnOnce(&Snapshot)) {
        if let Some(_pass) = self.lock.get().try_read()
            && let Some(snapshot) = self.snapshot.load().as_ref().filter(|it| it.generation() == generation)
        {
            work(snapshot);
        }
    }
}

impl File {
    /// The name that it was opened by.
    pub fn given_name(&self) -> &OsStr {
        &self.name
    }

    /// The name for messages.
    pub fn name(&self) -> Cow<'_, str> {
        self.name.to_string_lossy()
    }

    /// Names this file in an error.
    pub(crate) fn explain(&self, error: Error) -> Error {
        error.at(&self.name(), None)
    }

    /// The absolute path, unless it is not a file on disk.
    pub fn path(&self) -> Option<&Path> {
        self.shared.path.as_deref()
    }

    /// The storage of a remote file.
    pub fn remote(&self) -> Option<&dyn Storage> {
        self.shared.remote.as_deref()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Equal for two handles exactly if they are on the same file.
    pub fn identity(&self) -> u128 {
        self.shared.identity
    }

    pub fn stats(&self) -> &IoStats {
        &self.shared.stats
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Relaxed) && self.shared.snapshot.load().is_some()
    }

    pub fn root(self: &Arc<Self>) -> Result<Node> {
        self.read(|snapshot| Ok(Node::root(self, snapshot)))
    }

    /// Runs `work` on one state of the file. For a live reader, that can take several runs.
    #[inline]
    pub fn read<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let _pass = self.shared.lock.get().read()?;
        let snapshot = self.shared.snapshot.load();
        let snapshot = snapshot.as_deref().filter(|_| self.open.load(Relaxed)).ok_or_else(closed)?;
        if self.shared.changing.load(Relaxed) && snapshot.is_inherited() {
            let message = "this process was forked in the middle of a change to the file";
            return Err(Error::io(std::io::ErrorKind::Other, message));
        }
        if let Some(pins) = self.pins.get().filter(|pins| pins.is_active())
            && let Some(result) = self.read_pinned(pins, &mut work)?
        {
            return Ok(result);
        }
        match &snapshot.disk.backing {
            Backing::Fixed(_) => snapshot.checked(work),
            Backing::Changing(_) if !snapshot.is_inherited() => work(snapshot),
            _ => self.read_following(&mut work),
        }
    }
}
