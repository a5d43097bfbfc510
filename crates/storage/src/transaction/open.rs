//! Starting a transaction.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use super::commit::{LastCommit, Predecessor};
use super::tail_guard::{FileAtRest, TailGuard};
use super::{Buffer, Disk, Options, Space, State, Transaction, Writer};
use crate::change_map::ChangeMap;
use crate::free_list::StoredFreeList;
use crate::pages::PageGrid;
use crate::record::{RECORD_SIZE, Record};
use crate::reservation::Reservation;
use crate::superblock::{Head, VERSION_OFFSET};
use crate::tail::Tail;
use crate::{NewFile, Storage, SuperblockCodec, find_superblock, is_sealed, recover};

impl Transaction {
    /// Recovers a file and starts changing it. The caller holds the write lock.
    ///
    /// Bytes that another program left after the end-of-file address are kept: new space starts after them.
    pub fn open(
        storage: Arc<dyn Storage>,
        superblock_offset: u64,
        codec: SuperblockCodec,
        options: Options,
    ) -> io::Result<Self> {
        let rest = recovered(&*storage, superblock_offset, codec)?;
        let record = Record::read(&*storage, superblock_offset, rest.size)?;
        let record_offset = record.map(|_| rest.size - RECORD_SIZE);
        let record = record.unwrap_or_else(Record::new_series);
        let map =
            record_offset.map_or(Ok(None), |offset| ChangeMap::read(&*storage, offset, record.counter))?;
        let end = record_offset.unwrap_or(rest.size) - map.as_ref().map_or(0, ChangeMap::size);
        let read_list =
            |at| StoredFreeList::read(&*storage, end, (at, &record.encode(superblock_offset, at)));
        let list = record_offset.map(read_list).transpose()?.filter(|list| list.size() > 0);
        let end = end - list.as_ref().map_or(0, StoredFreeList::size);
        let map = map.unwrap_or_else(|| ChangeMap::blank(record.counter));
        let last_commit = LastCommit { record, record_offset, map, predecessor: None };
        let mut new = Self::new(storage, (superblock_offset, codec), end, rest, last_commit, options)?;
        list.into_iter().for_each(|list| new.state.get_mut().space.restore(list));
        Ok(new)
    }

    /// Starts a new file in `storage`, whose contents, if it has any, stay until the first commit.
    ///
    /// The user block and the `superblock_size` bytes after it are allocated, and zero. The first commit
    /// is atomic if the storage is empty or holds an HDF5 file with the same size of user block. Over
    /// anything else, a kill inside that commit can leave something that is not HDF5.
    ///
    /// `file` is the [`NewFile`] that the storage belongs to, if any.
    pub fn create(
        storage: Arc<dyn Storage>,
        file: Option<&NewFile>,
        superblock_offset: u64,
        superblock_size: u64,
        codec: SuperblockCodec,
        options: Options,
    ) -> io::Result<Self> {
        if superblock_offset != 0 && (superblock_offset < 512 || !superblock_offset.is_power_of_two()) {
            let message =
                format!("a user block is 512 bytes or a larger power of two, not {superblock_offset}");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let old_offset = find_superblock(&*storage)?;
        let old = match old_offset.map(|offset| recovered(&*storage, offset, codec)) {
            // Damage is no reason not to replace a file.
            Some(Err(error)) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::Unsupported) => {
                None
            }
            old => old.transpose()?,
        };
        let predecessor = match old_offset {
            None if file.is_some_and(NewFile::is_draft) => Predecessor::Nothing,
            None => Predecessor::NotHdf5,
            Some(offset) if old.is_some() && offset == superblock_offset => Predecessor::SameSuperblock,
            Some(offset) => Predecessor::OtherSuperblock(offset),
        };
        let size = storage.size()?;
        let rest = old.unwrap_or(FileAtRest { superblock: None, end: size, size, sealed: false });
        let last_commit = LastCommit {
            record: if size == 0 { Record::ORIGIN } else { Record::new_series() },
            record_offset: None,
            map: ChangeMap::blank(0),
            predecessor: Some(predecessor),
        };
        let end = superblock_offset.saturating_add(superblock_size);
        let new = Self::new(storage, (superblock_offset, codec), end, rest, last_commit, options)?;
        new.writer()?.start_blank()?;
        Ok(new)
    }

    fn new(
        storage: Arc<dyn Storage>,
        (superblock_offset, codec): (u64, SuperblockCodec),
        end: u64,
        rest: FileAtRest,
        last_commit: LastCommit,
        options: Options,
    ) -> io::Result<Self> {
        let grid = options.page_size.map(|size| PageGrid { base: superblock_offset, size });
        let space = Space::new(superblock_offset + VERSION_OFFSET as u64 + 1, end, rest.size, grid)?;
        let buffer = Buffer::new(options.memory_budget);
        let size = storage.size()?;
        Ok(Self {
            disk: Disk::new(storage, size, TailGuard::new(rest, codec, grid), options.sync)?,
            in_flight: RwLock::new(()),
            state: RwLock::new(State {
                space,
                buffer,
                last_commit,
                dirty: false,
                has_holes: false,
                is_padded: false,
                commits: 0,
                write_order: None,
            }),
            failure: OnceLock::new(),
            superblock_offset,
            codec,
            is_swmr: false.into(),
        })
    }
}

impl Writer<'_> {
    /// Zeroes what [`Transaction::create`] allocates.
    pub(super) fn start_blank(&mut self) -> io::Result<()> {
        let (zeros, end) = ([0; 4096], self.space.end());
        self.note_change();
        (0..end).step_by(zeros.len()).try_for_each(|offset| {
            self.write(offset, &zeros[..(end - offset).min(zeros.len() as u64) as usize])
        })
    }
}

fn recovered(storage: &dyn Storage, offset: u64, codec: SuperblockCodec) -> io::Result<FileAtRest> {
    let look = || {
        let head = Head::read(storage, offset)?;
        io::Result::Ok(((codec.end)(&head.bytes, offset), storage.size()?, head))
    };
    let (end, size, head) = match look()? {
        // Nearly always so.
        (Ok(end), size, head)
            if head.mark.is_none() && size == end && Reservation::read(storage, end)?.is_none() =>
        {
            (Ok(end), size, head)
        }
        _ => recover(storage, offset, codec).and_then(|_| look())?,
    };
    let end = end?;
    Ok(FileAtRest {
        superblock: Some((offset, head.version)),
        end,
        size: if Tail::classify(storage, end, size)? == Tail::Padding { end } else { size },
        sealed: is_sealed(storage, offset, end, size)?,
    })
}
