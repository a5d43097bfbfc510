//! The reservation: room for a transaction's writes, inside the end-of-file address.
//!
//! libhdf5 allocates from that address on, and shows what it finds there as the unwritten part of a new dataset.
//! So before a transaction writes to the file, a commit of nothing else raises the address past what it will write.
//! The room ends in a stamp with the magic `HSLABRS` and these fields:
//!
//! ```text
//! 0   its own offset, which tells it from a copy stored as data
//! 8   the end-of-file address to go back to
//! 16  the file size to go back to
//! 24  a nonce, which tells a live reader this reservation from any other
//! ```

use std::convert::identity;
use std::io;

use crate::Storage;
use crate::backend::barrier;
use crate::journal::{Journal, JournalBuilder};
use crate::stamp::{Stamp, unique_number};
use crate::superblock::{CommitMark, Head, SuperblockCodec};

const STAMP: Stamp<4> = Stamp(*b"HSLABRS");
const STAMP_SIZE: u64 = STAMP.size() as u64;
const BLOCK_SIZE: u64 = 4096;

pub(crate) type ReservationBytes = [u8; STAMP.size()];

/// All three are offsets in the storage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reservation {
    pub(crate) end: u64,
    pub(crate) committed_end: u64,
    pub(crate) committed_size: u64,
}

impl Reservation {
    /// Where a reservation for the bytes before `limit` ends: in the middle of a block, so that the journal
    /// which releases it needs no new one on a full disk.
    pub(crate) fn end_for(limit: u64) -> u64 {
        limit.next_multiple_of(BLOCK_SIZE) + BLOCK_SIZE / 2
    }

    /// Where the room stops and the stamp starts.
    pub(crate) fn limit(&self) -> u64 {
        self.end - STAMP_SIZE
    }

    /// The reservation whose stamp is `bytes`, which come just before the end-of-file address `end`.
    pub(crate) fn decode(bytes: &ReservationBytes, end: u64) -> Option<Self> {
        let [offset, committed_end, committed_size, _] = STAMP.decode(bytes)?;
        let fits =
            end.checked_sub(STAMP_SIZE) == Some(offset) && (committed_end..=offset).contains(&committed_size);
        fits.then_some(Self { end, committed_end, committed_size })
    }

    /// The bytes where a stamp would be, after zeros if the file is shorter than one.
    pub(crate) fn read_bytes(storage: &dyn Storage, end: u64) -> io::Result<ReservationBytes> {
        let mut bytes = [0; STAMP.size()];
        let start = end.saturating_sub(STAMP_SIZE);
        storage.read_at(start, &mut bytes[(STAMP_SIZE - (end - start)) as usize..])?;
        Ok(bytes)
    }

    pub(crate) fn read(storage: &dyn Storage, end: u64) -> io::Result<Option<Self>> {
        Ok(Self::decode(&Self::read_bytes(storage, end)?, end))
    }

    /// Zeros in place of the stamp, and where they go. Room that was never written has to read as zeros.
    pub(crate) fn erasure(&self) -> (u64, [u8; STAMP.size()]) {
        (self.limit(), [0; STAMP.size()])
    }

    /// Writes the journal that makes this reservation, in place of a smaller one if there is one.
    pub(crate) fn write_journal(
        &self,
        storage: &dyn Storage,
        (offset, head): (u64, &Head),
        superblock: &[u8],
        smaller: Option<Self>,
    ) -> io::Result<Journal> {
        let mut journal = superblock_journal(self.end, self.end, (offset, head), superblock);
        if let Some((place, zeros)) = smaller.as_ref().map(Self::erasure) {
            journal.add_change(place, &zeros);
        }
        journal.add_change(
            self.limit(),
            &STAMP.encode([self.limit(), self.committed_end, self.committed_size, unique_number()]),
        );
        journal.write(storage, offset, identity)
    }

    /// Cuts the room off an unmarked file, with all that was written in it.
    pub(crate) fn release(
        &self,
        storage: &dyn Storage,
        offset: u64,
        codec: SuperblockCodec,
        sync: bool,
    ) -> io::Result<()> {
        let head = Head::read(storage, offset)?;
        let superblock = (codec.with_end)(&head.bytes, offset, self.committed_end)
            .filter(|superblock| offset + superblock.len() as u64 <= self.committed_end)
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the file's reservation is damaged"))?;
        head.version.mark(storage, CommitMark::OwnTail)?;
        let journal = superblock_journal(storage.size()?, self.committed_size, (offset, &head), &superblock);
        let journal = journal.write(storage, offset, identity)?;
        barrier(storage, sync)?;
        journal.finish(
            storage,
            head.version,
            CommitMark::for_tail(self.committed_end, self.committed_size),
            sync,
        )
    }
}

fn superblock_journal(place: u64, new_size: u64, (offset, head): (u64, &Head), new: &[u8]) -> JournalBuilder {
    let mut journal = JournalBuilder::new(place, new_size);
    journal.add_witness(offset, &head.bytes[..new.len()]);
    journal.add_change(offset, new);
    journal
}
