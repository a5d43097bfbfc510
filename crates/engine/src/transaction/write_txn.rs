//! What a file that is open for writing keeps between edits.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use hyperslab_format::message::{Filter, LinkTarget};
use hyperslab_format::{Address, Links, MessageKind, ObjectHeader};
use hyperslab_storage::NewFile;

use super::Writer;
use super::commit::{Blank, create_root};
use super::free_space::FIRST_SEARCH_BYTES;
use super::scales::Survey;
use crate::runtime::host;
use crate::{Error, Object, Options, Result, Snapshot, hook};

const PROVEN_PIPELINES: usize = 64;

/// One thread at a time has it, and it lasts through any number of commits and rollbacks.
pub struct WriteTxn {
    pub(crate) writer: Arc<Writer>,
    pub(super) options: Options,
    /// The superblock as it was found, of which old versions keep most. A new file has none.
    pub(super) first_superblock: Option<Vec<u8>>,
    /// Of a new file that has no commit yet.
    pub(super) blank: Option<Blank>,
    pub(super) draft: Option<NewFile>,
    /// Set from the start of a user's transaction until a commit. Closing then undoes the changes.
    pub(super) is_provisional: bool,
    /// Set if a change stopped halfway, which only a rollback mends.
    pub(super) is_poisoned: bool,
    /// The objects made since the last commit.
    pub(super) created: HashSet<Address>,
    /// The objects without a link, which are kept only while a node names them.
    pub(super) orphans: Vec<Address>,
    pub(super) committed_orphans: Vec<Address>,
    /// Whether the last commit was sealed.
    pub(super) committed_seal: bool,
    /// The external raw files that have been written since the last commit.
    pub(crate) raw_files: HashSet<PathBuf>,
    /// The count of allocated bytes at which to look for unused space.
    pub(super) next_search: u64,
    /// Where the used space stopped when the file was opened.
    pub(super) first_end: u64,
    /// Objects for which a hook has done work that holds until a rollback.
    pub hooks_have_seen: HashSet<Address>,
    pub(crate) scales: Survey,
    /// The latest pipelines that are known to encode.
    proven: VecDeque<Vec<Filter>>,
}

impl WriteTxn {
    fn new(writer: Writer, options: &Options) -> Self {
        Self {
            committed_seal: writer.snapshot.is_sealed(),
            first_end: writer.pending().transaction.end(),
            hooks_have_seen: HashSet::default(),
            writer: Arc::new(writer),
            options: *options,
            first_superblock: None,
            blank: None,
            draft: None,
            is_provisional: false,
            is_poisoned: false,
            created: HashSet::default(),
            orphans: Vec::new(),
            committed_orphans: Vec::new(),
            raw_files: HashSet::default(),
            next_search: u64::MAX,
            scales: Survey::default(),
            proven: VecDeque::new(),
        }
    }

    pub(crate) fn for_existing(snapshot: Snapshot, superblock: Vec<u8>, options: &Options) -> Self {
        let new = Self::new(Writer::new(snapshot), options);
        Self { first_superblock: Some(superblock), next_search: FIRST_SEARCH_BYTES, ..new }
    }

    /// Starts with an empty root group.
    pub(crate) fn for_new(snapshot: Snapshot, draft: Option<NewFile>, options: &Options) -> Result<Self> {
        let mut writer = Writer::new(snapshot);
        let (root, extension, blank) = create_root(&writer, options)?;
        if let Some(snapshot) = Arc::get_mut(&mut writer.snapshot) {
            (snapshot.superblock.root, snapshot.superblock.extension) = (root, extension);
        }
        Ok(Self { blank: Some(blank), draft, ..Self::new(writer, options) })
    }

    /// The file with the changes so far.
    #[inline]
    pub fn snapshot(&self) -> &Snapshot {
        &self.writer.snapshot
    }

    /// Says whether the hooks have seen every change to what their clients describe.
    pub fn set_sealed(&mut self, is_sealed: bool) {
        self.snapshot().set_sealed(is_sealed);
    }

    pub(crate) fn is_proven(&self, filters: &[Filter]) -> bool {
        filters.is_empty() || self.proven.iter().any(|known| known == filters)
    }

    pub(crate) fn note_proven(&mut self, filters: &[Filter]) {
        if !self.is_proven(filters) {
            self.proven.truncate(PROVEN_PIPELINES - 1);
            self.proven.push_front(filters.to_vec());
        }
    }

    pub(crate) fn check_not_poisoned(&self) -> Result<()> {
        if self.is_poisoned {
            let message =
                "an earlier change failed halfway; roll back or reopen the file, which keeps its last commit";
            return Err(Error::io(std::io::ErrorKind::Other, message));
        }
        Ok(())
    }

    /// Runs steps that only make sense together. If they stop after one has written, nothing more is committed.
    pub(crate) fn indivisibly<T>(&mut self, steps: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        Self::indivisibly_through(self, |txn| txn, steps)
    }

    /// Like [`indivisibly`](Self::indivisibly), for steps that need all of an `owner` of the transaction.
    pub(crate) fn indivisibly_through<O, T>(
        owner: &mut O,
        txn_of: impl Fn(&mut O) -> &mut Self,
        steps: impl FnOnce(&mut O) -> Result<T>,
    ) -> Result<T> {
        let txn = txn_of(owner);
        let (before, was_poisoned) = (txn.writer.steps.get(), std::mem::replace(&mut txn.is_poisoned, true));
        let result = host::uninterrupted(|| steps(owner));
        let txn = txn_of(owner);
        if result.is_ok() || txn.writer.steps.get() == before {
            txn.is_poisoned = was_poisoned;
        }
        result
    }

    /// Changes an object's header or what hangs on it, and shows everybody the result.
    pub(crate) fn update<T>(
        &mut self,
        address: Address,
        change: impl FnOnce(&Writer, &mut ObjectHeader) -> Result<T>,
    ) -> Result<T> {
        let mut header = self.snapshot().object(address)?.header.clone();
        self.indivisibly(|txn| {
            let result = change(&txn.writer, &mut header)?;
            txn.snapshot().objects.publish(&Object::new(txn.snapshot(), header)?);
            Ok(result)
        })
    }

    pub(crate) fn replace_message(&mut self, object: Address, kind: MessageKind, body: &[u8]) -> Result<()> {
        self.update(object, |writer, header| Ok(header.replace(writer, kind, body)?))
    }

    /// Takes in an object whose header has just been written.
    pub(crate) fn adopt(&mut self, header: ObjectHeader) -> Result<Address> {
        let object = Object::new(self.snapshot(), header)?;
        hook::all().for_each(|hook| hook.object_created(self, object.address()));
        self.created.insert(object.address());
        self.hooks_have_seen.remove(&object.address());
        self.snapshot().objects.publish(&object);
        Ok(object.address())
    }

    /// Takes a link out of a group, and returns where it pointed. The target still counts it.
    pub fn remove_link(&mut self, group: Address, name: &[u8]) -> Result<Option<LinkTarget>> {
        let link = self.update(group, |writer, header| Ok(Links::remove(writer, header, name)?))?;
        Ok(link.map(|link| link.target))
    }
}
