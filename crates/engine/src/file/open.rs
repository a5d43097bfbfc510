//! Opening a file in each mode.

use std::ffi::OsString;
use std::io::ErrorKind as IoKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::ArcSwapOption;
use hyperslab_format::{Address, PAGE_SIZES, Superblock, page_size, refusal_to_edit};
use hyperslab_storage::{
    self as storage, Access, Checks, CommitReader, FileStorage, IfExists, Medium, NewFile, Storage,
    Transaction,
};
use once_cell::race::OnceBox;

use super::File;
use super::detect::{CODEC, locate, superblock_bytes};
use super::handle::Shared;
use super::registry::{self, Identities};
use crate::runtime::{PerProcess, host, unique_id};
use crate::snapshot::{Backing, Disk, IoStats, Mode, Opened, Options, Pending, Snapshot};
use crate::{Error, Result, WriteTxn};

/// Where a file's bytes are.
pub enum Origin {
    Path(PathBuf),
    /// Storage that runs the host's code, and its name for messages.
    Hosted(Arc<dyn Storage>, String),
}

enum State {
    Reading(Snapshot),
    Writing(WriteTxn),
}

/// A file that is being opened.
pub(super) struct Opening<'a> {
    pub options: &'a Options,
    pub hosted: bool,
    pub stats: Arc<IoStats>,
}

impl File {
    pub fn open(origin: Origin, mode: Mode, options: Options) -> Result<Arc<Self>> {
        if let Some(size) = options.page_size.filter(|size| !PAGE_SIZES.contains(size)) {
            return Err(Error::invalid(format!("a page has from 512 bytes to 1 GiB, not {size} bytes")));
        }
        let opening = Opening {
            options: &options,
            hosted: matches!(origin, Origin::Hosted(..)),
            stats: Arc::default(),
        };
        let (shared, name): (_, OsString) = host::detached(|| match origin {
            Origin::Path(path) => {
                let open = || opening.open_path(&path, mode);
                (if mode == Mode::Read { open() } else { registry::open_alone(&path, open) }, path.into())
            }
            Origin::Hosted(storage, name) => (opening.open_hosted(storage, mode), name.into()),
        });
        let shared = shared.map_err(|error| error.at(&name.to_string_lossy(), None))?;
        let file = Self {
            shared,
            name,
            options,
            writable: mode != Mode::Read,
            open: AtomicBool::new(true),
            referrers: OnceBox::new(),
            pins: OnceBox::new(),
        };
        if let Some(pending) = file.shared.snapshot.load().as_deref().and_then(Snapshot::pending)
            && options.sync
            && file.writable
        {
            // The handle that opened the file first may not have asked for this.
            host::detached(|| pending.transaction.start_syncing())
                .map_err(|error| file.explain(error.into()))?;
        }
        Ok(Arc::new(file))
    }
}

impl Opening<'_> {
    pub(super) fn open_hosted(&self, storage: Arc<dyn Storage>, mode: Mode) -> Result<Arc<Shared>> {
        let remote = storage.is_remote().then(|| storage.clone());
        let state = match mode {
            Mode::Read => State::Reading(self.read(storage, Checks::Unlocked)?),
            Mode::CreateNew if storage.size()? > 0 => {
                return Err(Error::io(IoKind::AlreadyExists, "the file is not empty"));
            }
            Mode::Replace | Mode::CreateNew => State::Writing(self.create(storage, None)?),
            Mode::Edit | Mode::EditOrCreate => State::Writing(self.edit(storage)?),
        };
        self.share(state, None, remote, Identities::new())
    }

    fn open_path(&self, path: &Path, mode: Mode) -> Result<Arc<Shared>> {
        let access = match mode {
            Mode::Read => Access::Read,
            Mode::Edit | Mode::EditOrCreate => Access::Write,
            Mode::Replace => return self.create_path(path, IfExists::Replace),
            Mode::CreateNew => return self.create_path(path, IfExists::Fail),
        };
        let file = match FileStorage::open(path, access) {
            Err(error) if mode == Mode::EditOrCreate && error.kind() == IoKind::NotFound => {
                return self.create_path(path, IfExists::Fail);
            }
            file => Arc::new(file?),
        };
        let (identity, live) = (file.identity(), self.options.live && mode == Mode::Read);
        if let Some(shared) = (!live).then(|| registry::join(identity)).flatten() {
            return Ok(shared);
        }
        if self.options.locking && !live {
            file.lock(access)?;
        }
        let checks = if file.is_locked() { Checks::Locked(file.clone()) } else { Checks::Unlocked };
        let state = match mode {
            Mode::Read => State::Reading(self.read(file, checks)?),
            _ => State::Writing(self.edit(file)?),
        };
        self.share(state, Some(path), None, [identity].into_iter().collect())
    }

    fn create_path(&self, path: &Path, if_exists: IfExists) -> Result<Arc<Shared>> {
        let new = NewFile::create(path, if_exists, self.options.locking)?;
        let file = new.storage().clone();
        let identities = std::iter::once(&*file).chain(new.replaces()).map(FileStorage::identity).collect();
        let state = State::Writing(self.create(file, Some(new))?);
        self.share(state, Some(path), None, identities)
    }

    fn share(
        &self,
        state: State,
        path: Option<&Path>,
        remote: Option<Arc<dyn Storage>>,
        identities: Identities,
    ) -> Result<Arc<Shared>> {
        let path = path.map(std::path::absolute).transpose()?;
        // No device has such a number, so a file object's identity is no real file's.
        let identity =
            identities.first().map_or_else(|| u128::MAX - u128::from(unique_id()), |own| own.key());
        let (snapshot, txn) = match state {
            State::Reading(snapshot) => (Arc::new(snapshot), None),
            State::Writing(txn) => (txn.writer.snapshot.clone(), Some(Arc::new(txn.into()))),
        };
        let writable = txn.is_some();
        let shared = Arc::new(Shared {
            lock: PerProcess::new(),
            snapshot: ArcSwapOption::new(Some(snapshot)),
            txn: ArcSwapOption::new(txn),
            related: Default::default(),
            path,
            remote,
            identity,
            stats: self.stats.clone(),
            handles: AtomicUsize::new(1),
            changing: AtomicBool::new(false),
        });
        if writable {
            registry::remember(identities, &shared);
        }
        Ok(shared)
    }

    fn snapshot(&self, backing: Backing, base: u64, superblock: Superblock, end: Address) -> Snapshot {
        let disk = Disk::new(backing, base, self.hosted, self.stats.clone());
        Snapshot::new(disk, superblock, end, self.options)
    }

    fn read(&self, storage: Arc<dyn Storage>, checks: Checks) -> Result<Snapshot> {
        let base = locate(&*storage)?;
        if self.options.live {
            return self.live(storage, base, &[]);
        }
        let opened = Opened::now(&storage);
        // Checking each read would cost a remote file two more requests. A URL has checks of its own.
        let mut snapshot = if storage.medium() == Medium::Unknown {
            self.last_commit(storage, base)?
        } else {
            let commit = CommitReader::take(storage, base, CODEC, checks)?;
            self.fixed(Superblock::parse(commit.superblock())?, Arc::new(commit), base)?
        };
        snapshot.opened = opened;
        snapshot.with_extension()
    }

    /// A snapshot of the last commit of a file that another process may be writing. It keeps a copy of `wanted`.
    pub(super) fn live(
        &self,
        storage: Arc<dyn Storage>,
        base: u64,
        wanted: &[Range<u64>],
    ) -> Result<Snapshot> {
        let opened = Opened::now(&storage);
        let mut commit = CommitReader::take(storage.clone(), base, CODEC, Checks::Live)?;
        let superblock = Superblock::parse(commit.superblock())?;
        let mut end = superblock.end;
        if superblock.open_for_writing() {
            // libhdf5 brings the stored end up to date only now and then.
            end = Address(storage.size()?.saturating_sub(base));
        }
        if superblock.allows_live_readers() {
            commit.trust_the_writer();
        } else {
            commit.keep(wanted)?;
        }
        let is_sealed = !superblock.open_for_writing()
            && storage::is_sealed(&commit, base, end.plus(base).0, storage.size()?).unwrap_or(false)
            && commit.is_last()?;
        let mut snapshot = self.snapshot(Backing::Live(storage, Box::new(commit)), base, superblock, end);
        snapshot.opened = opened;
        snapshot.set_sealed(is_sealed);
        snapshot.with_extension()
    }

    fn last_commit(&self, storage: Arc<dyn Storage>, base: u64) -> Result<Snapshot> {
        let commit = storage::last_commit(storage, base)?;
        self.fixed(Superblock::parse(&superblock_bytes(&*commit, base)?)?, commit, base)
    }

    fn fixed(&self, superblock: Superblock, storage: Arc<dyn Storage>, base: u64) -> Result<Snapshot> {
        if superblock.open_for_writing() {
            let message = "libhdf5 has the file open for writing, or died with it open; \
                read it with swmr=True, or clear the mark with `h5clear -s`";
            return Err(Error::io(IoKind::WouldBlock, message));
        }
        let (end, size) = (superblock.end, storage.size()?);
        if size < end.plus(base).0 {
            return Err(Error::damaged(format!(
                "the file is cut short: it has {size} of {} bytes",
                end.plus(base).0
            )));
        }
        let is_sealed = storage::is_sealed(&*storage, base, end.plus(base).0, size)?;
        let snapshot = self.snapshot(Backing::Fixed(storage), base, superblock, end);
        snapshot.set_sealed(is_sealed);
        Ok(snapshot)
    }

    fn transaction_options(&self, page_size: Option<u64>) -> storage::Options {
        storage::Options { sync: self.options.sync, page_size, ..storage::Options::default() }
    }

    fn edit(&self, storage: Arc<dyn Storage>) -> Result<WriteTxn> {
        if storage.size()? == 0 {
            return self.create(storage, None);
        }
        // Everything that can be refused is, before recovery changes a byte.
        let base = locate(&*storage)?;
        let committed = self.last_commit(storage.clone(), base)?;
        if let Some(reason) = refusal_to_edit(&committed)? {
            let advice = "`hyperslab repack` makes a copy that can be";
            return Err(Error::unsupported(format!("the file cannot be edited safely: {reason}; {advice}")));
        }
        let extended = Superblock::apply_extension(&committed)?;
        let options = self.transaction_options(page_size(&committed)?);
        let transaction = Transaction::open(storage.clone(), base, CODEC, options)?;
        // Recovery may have released a reservation.
        let bytes = superblock_bytes(&*storage, base)?;
        let end = Superblock::parse(&bytes)?.end;
        let superblock = Superblock { end, ..extended };
        let opened = Opened::now(&storage);
        let pending = Pending::new(transaction, storage, false);
        let mut snapshot = self.snapshot(Backing::Changing(Box::new(pending)), base, superblock, end);
        snapshot.opened = opened;
        snapshot.set_sealed(committed.is_sealed());
        Ok(WriteTxn::for_existing(snapshot, bytes, self.options))
    }

    fn create(&self, storage: Arc<dyn Storage>, new: Option<NewFile>) -> Result<WriteTxn> {
        let (base, superblock) = (self.options.userblock_size, Superblock::new());
        let keeps_old = new.as_ref().is_some_and(|new| new.replaces().is_some()) || storage.size()? > 0;
        let (end, options) =
            (Address(superblock.size as u64), self.transaction_options(self.options.page_size));
        let transaction = Transaction::create(storage.clone(), new.as_ref(), base, end.0, CODEC, options)?;
        let pending = Pending::new(transaction, storage, new.is_some());
        let snapshot = self.snapshot(Backing::Changing(Box::new(pending)), base, superblock, end);
        let mut txn = WriteTxn::for_new(snapshot, new, self.options)?;
        if !keeps_old {
            // With nothing to lose, the file appears at once, as with h5py.
            txn.commit(&|| ())?;
        }
        Ok(txn)
    }
}
