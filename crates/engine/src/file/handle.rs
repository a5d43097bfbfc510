//! A handle on an open file, and the two ways in: to read, and to change.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::ArcSwapOption;
use once_cell::race::OnceBox;

use super::file_lock::{FileLock, Pass};
use super::pins::Pins;
use super::registry;
use crate::runtime::{PerProcess, changes, host};
use crate::snapshot::{Backing, IoStats, Options, Snapshot};
use crate::{Error, ErrorKind, Node, Result};

/// What the handles on one file have in common. Only a file that is open for writing has several.
pub(crate) struct Shared {
    pub(super) lock: PerProcess<FileLock>,
    /// `None` once the file is closed.
    pub(super) snapshot: ArcSwapOption<Snapshot>,
    pub(super) path: Option<PathBuf>,
    pub(super) identity: u128,
    pub(super) stats: Arc<IoStats>,
    pub(super) handles: AtomicUsize,
    /// Set during a change, so that a child forked in the middle of one can tell.
    pub(super) changing: AtomicBool,
}

/// An open file. It commits and closes when dropped.
pub struct File {
    pub(super) shared: Arc<Shared>,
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
    /// Runs work that may be skipped, unless the file is being changed or has moved on from snapshot `id`.
    pub fn read_if_idle(&self, id: u64, work: impl FnOnce(&Snapshot)) {
        if let Some(_pass) = self.lock.get().try_read()
            && let Some(snapshot) = self.snapshot.load().as_ref().filter(|snapshot| snapshot.id() == id)
        {
            work(snapshot);
        }
    }

    /// Runs `work` for the thread that has passed the lock as its writer.
    fn change<T>(&self, _pass: &Pass, work: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        struct Changing<'a>(&'a AtomicBool);
        impl Drop for Changing<'_> {
            fn drop(&mut self) {
                self.0.store(false, SeqCst);
            }
        }
        let snapshot = self.snapshot.load();
        let snapshot = snapshot.as_deref().ok_or_else(closed)?;
        snapshot.changing()?.transaction.check_writable()?;
        self.changing.store(true, SeqCst);
        let _changing = Changing(&self.changing);
        changes::note();
        work(snapshot)
    }

    /// Commits if the file is writable, and closes it whatever comes of that.
    pub(super) fn close(&self) -> Result<()> {
        let _pass = self.lock.get().write()?;
        let Some(snapshot) = self.snapshot.swap(None) else { return Ok(()) };
        if snapshot.writer().is_none() {
            return Ok(());
        }
        let result = host::detached(move || crate::write::finish(&snapshot));
        registry::forget(self);
        result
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

    /// The absolute path, unless it is not a file on disk.
    pub fn path(&self) -> Option<&Path> {
        self.shared.path.as_deref()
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

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    pub fn root(self: &Arc<Self>) -> Result<Node> {
        self.read(|snapshot| {
            Ok(Node::new(self, snapshot, snapshot.superblock.root, Some(b"/".to_vec()), None))
        })
    }

    /// Runs `work` on one state of the file. For a live reader, that can take several runs.
    #[inline]
    pub fn read<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let _pass = self.shared.lock.get().read()?;
        let snapshot = self.shared.snapshot.load();
        let snapshot = snapshot.as_deref().filter(|_| self.open.load(Relaxed)).ok_or_else(closed)?;
        if snapshot.writer().is_some() && self.shared.changing.load(Relaxed) {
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
            Backing::Changing(writer) if !writer.transaction.is_inherited() => work(snapshot),
            _ => self.read_following(&mut work),
        }
    }

    /// Runs `work` while no other thread uses the file, if this handle may change it.
    pub(crate) fn change<T>(&self, work: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        if !self.writable && self.is_open() {
            return Err(Error::new(ErrorKind::ReadOnly, "the file is read-only"));
        }
        self.exclusively(work)
    }

    /// Like [`change`](Self::change), through any handle on a file that is open for writing.
    pub(crate) fn exclusively<T>(&self, work: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        let pass = self.shared.lock.get().write()?;
        if !self.open.load(Relaxed) {
            return Err(closed());
        }
        self.shared.change(&pass, work)
    }

    /// Makes every change so far permanent. A read-only handle has none.
    pub fn commit(&self) -> Result<()> {
        let result = match self.writable {
            true => self.change(|snapshot| host::detached(|| crate::write::commit(snapshot))),
            false => self.read(|_| Ok(())),
        };
        result.map_err(|error| error.at(&self.name(), None))
    }

    /// Commits, and starts a transaction: until the next commit, closing the file undoes the changes.
    pub fn begin(&self) -> Result<()> {
        self.change(|snapshot| host::detached(|| crate::write::begin(snapshot)))
            .map_err(|error| error.at(&self.name(), None))
    }

    /// Undoes every change since the last commit.
    pub fn rollback(&self) -> Result<()> {
        self.change(|snapshot| host::detached(|| crate::write::rollback(snapshot)))
            .map_err(|error| error.at(&self.name(), None))
    }

    /// Commits, and closes the file if this is its last handle.
    pub fn close(&self) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let close = || {
            // This fails inside another use of the file, and the handle then stays open.
            let pass = self.shared.lock.get().write()?;
            // Of the threads that close one handle, only the first may count it off.
            if !self.open.swap(false, SeqCst) {
                return Ok(());
            }
            changes::note();
            if self.shared.handles.fetch_sub(1, SeqCst) == 1 {
                drop(pass);
                return self.shared.close();
            }
            if !(self.writable && registry::is_ours(&self.shared)) {
                return Ok(());
            }
            self.shared.change(&pass, |snapshot| host::detached(|| crate::write::commit(snapshot)))
        };
        close().map_err(|error| error.at(&self.name(), None))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // A handle that nobody closed does not commit for the others, which may be in a transaction.
        if self.open.swap(false, SeqCst)
            && self.shared.handles.fetch_sub(1, SeqCst) == 1
            && let Err(error) = self.shared.close()
        {
            // There is no caller to tell.
            drop(host::warn(
                &format!("changes were lost: {}", error.at(&self.name(), None)),
                host::Warning::Loss,
            ));
        }
    }
}
