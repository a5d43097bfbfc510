//! Reading a file that another process changes: as a live reader, or as the forked child of its writer.

use std::sync::Arc;
use std::time::Duration;

use hyperslab_storage::{CommitReader, Storage};

use super::File;
use super::handle::closed;
use super::open::Opening;
use super::pins::{Pin, Pinned, Pins};
use crate::runtime::{changes, host};
use crate::snapshot::{Backing, Snapshot};
use crate::{Error, ErrorKind, Result};

/// How often a read starts again when the writer changes what it needs.
const LIVE_ATTEMPTS: u32 = 200;
/// How often it does so for what looks like damage while libhdf5 is in the middle of a write.
const TORN_ATTEMPTS: u32 = 20;

fn overtaken() -> Error {
    Error::changed(format!("the writer changed what was being read in each of {LIVE_ATTEMPTS} tries"))
}

impl Snapshot {
    /// Whether it is a writer's, and this process is that writer's forked child.
    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        self.pending().is_some_and(|pending| pending.transaction.is_inherited())
    }

    pub(crate) fn live_commit(&self) -> Option<&CommitReader> {
        match &self.disk.backing {
            Backing::Live(_, commit) => Some(commit),
            _ => None,
        }
    }

    /// Runs `work`, and fails if any of its reads met changed bytes, even one whose error it passed over.
    #[inline]
    pub(super) fn checked<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let before = self.disk.stale_reads.get();
        let result = work(self);
        if self.disk.stale_reads.get() == before || result.as_ref().is_err_and(Error::is_change) {
            return result;
        }
        Err(Error::changed("a writer has changed the file since the commit that is being read"))
    }
}

impl File {
    fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.shared.snapshot.load_full().filter(|_| self.is_open()).ok_or_else(closed)
    }

    /// The snapshot, moved on to the last commit if there is a later one.
    fn latest_snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.snapshot()?;
        let is_outdated = match &snapshot.disk.backing {
            Backing::Fixed(_) => false,
            Backing::Live(_, commit) => !commit.is_last()?,
            Backing::Changing(pending) => pending.transaction.is_outdated(),
        };
        if is_outdated { self.move_on(&snapshot) } else { Ok(snapshot) }
    }

    /// A snapshot of the last commit.
    fn move_on(&self, old: &Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        let storage: &Arc<dyn Storage> = match &old.disk.backing {
            Backing::Fixed(_) => return Ok(old.clone()),
            Backing::Live(storage, _) => storage,
            Backing::Changing(pending) => {
                // The parent's transaction is not ours to end.
                std::mem::forget(old.clone());
                &pending.storage
            }
        };
        let lost = old
            .live_commit()
            .filter(|_| old.disk.stale_reads.get() > 0)
            .map(CommitReader::losses)
            .unwrap_or_default();
        let opening =
            Opening { options: &self.options, hosted: old.disk.hosted, stats: old.disk.stats.clone() };
        let new = Arc::new(opening.live(storage.clone(), old.disk.base, &lost)?);
        // Another thread may have moved further meanwhile.
        self.shared.snapshot.compare_and_swap(old, Some(new.clone()));
        self.shared.related.close();
        changes::note();
        Ok(new)
    }

    /// Runs `work` on the last commit, again if the writer changes what it needs.
    pub(super) fn read_following<T>(&self, work: &mut dyn FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let mut snapshot = self.latest_snapshot()?;
        for attempt in 0..LIVE_ATTEMPTS {
            let result = snapshot.checked(&mut *work);
            let failure = result.as_ref().err().map(Error::kind);
            match &snapshot.disk.backing {
                Backing::Changing(pending) if pending.transaction.is_outdated() => {}
                Backing::Live(..)
                    if matches!(failure, Some(ErrorKind::Changed)) && snapshot.disk.stale_reads.get() > 0 => {
                }
                Backing::Live(..)
                    if matches!(failure, Some(ErrorKind::Damaged))
                        && snapshot.superblock.allows_live_readers()
                        && attempt < TORN_ATTEMPTS =>
                {
                    host::detached(|| std::thread::sleep(Duration::from_millis(attempt.into())));
                }
                _ => return result,
            }
            host::check_interrupt()?;
            snapshot = self.move_on(&snapshot)?;
        }
        Err(overtaken())
    }

    /// Runs `work` on the state that this thread's block is pinned to. None if it is in no block.
    pub(super) fn read_pinned<T>(
        &self,
        pins: &Pins,
        work: &mut dyn FnMut(&Snapshot) -> Result<T>,
    ) -> Result<Option<T>> {
        let first_use = || {
            let snapshot = self.latest_snapshot()?;
            Ok(Pinned {
                generation: snapshot.generation(),
                snapshot: snapshot.live_commit().is_some().then_some(snapshot),
            })
        };
        let Some(pinned) = pins.state_of(self.identity(), first_use)? else { return Ok(None) };
        let snapshot = pinned.snapshot.map_or_else(|| self.snapshot(), Ok)?;
        let mut result = snapshot.checked(work);
        let is_outdated = snapshot.pending().is_some_and(|pending| pending.transaction.is_outdated());
        if is_outdated || snapshot.generation() != pinned.generation {
            result = Err(Error::changed("the file has been changed since the snapshot began"));
        }
        if result.as_ref().is_err_and(Error::is_change) {
            pins.note_change();
        }
        result.map(Some)
    }

    /// Moves a live reader on to what the writer has committed since. Inside a snapshot, that shows after its end.
    pub fn refresh(&self) -> Result<()> {
        let refresh = || {
            let _pass = self.shared.lock.get().read()?;
            let snapshot = self.snapshot()?;
            if snapshot.live_commit().is_some() { self.move_on(&snapshot) } else { self.latest_snapshot() }
                .map(drop)
        };
        refresh().map_err(|error| self.explain(error))
    }

    /// Whether two reads may see different commits of another process.
    pub fn follows_a_writer(&self) -> bool {
        self.shared.snapshot.load().as_ref().is_some_and(|it| it.live_commit().is_some() || it.is_inherited())
    }

    pub(super) fn pins(&self) -> &Arc<Pins> {
        self.pins.get_or_init(Box::default)
    }

    /// Keeps reads through this handle, and of the files that it names, on one commit each. What can no longer be
    /// read from that commit fails.
    ///
    /// With `is_shared`, that holds for other threads too, unless they have pins of their own.
    pub fn pin(&self, is_shared: bool) -> Result<Pin> {
        let pin = self.pins().open(is_shared);
        self.read(|_| Ok(())).map_err(|error| self.explain(error))?;
        Ok(pin)
    }

    /// Runs `work`, which may be several reads, until they have all been of one commit. The pin keeps this thread
    /// on it, unless it is in a block already.
    pub fn read_together<T>(&self, mut work: impl FnMut() -> T) -> Result<(T, Option<Pin>)> {
        if self.pins().holds_here() {
            return Ok((work(), None));
        }
        for _ in 0..LIVE_ATTEMPTS {
            let pin = self.pin(false)?;
            let result = work();
            if !pin.has_met_a_change() {
                return Ok((result, Some(pin)));
            }
            host::check_interrupt()?;
        }
        Err(self.explain(overtaken()))
    }
}
