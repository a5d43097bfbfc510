//! Finding and checking the journal of a marked file.

use std::io::{self, ErrorKind};

use super::{ENTRY_SIZE, Entry, Journal, PIECE_SIZE, STAMP, Trailer, byte_at};
use crate::Storage;
use crate::backend::read_exact;
use crate::superblock::{CommitMark, MAX_SUPERBLOCK_SIZE, VERSION_OFFSET, VersionByte, unmarked};

const MAX_WITNESSES: u64 = 16;

fn require(condition: bool, otherwise: &str) -> io::Result<()> {
    if condition { Ok(()) } else { Err(damaged(otherwise)) }
}

fn damaged(fault: &str) -> io::Error {
    let message =
        format!("the file is damaged: it is marked as being in mid-commit, but its journal {fault}");
    io::Error::new(ErrorKind::InvalidData, message)
}

impl Journal {
    /// The journal of a file that has `mark`, with the version that it gives the superblock. There is none if
    /// the file is whole without one.
    pub(crate) fn find(
        storage: &dyn Storage,
        superblock_offset: u64,
        mark: CommitMark,
    ) -> io::Result<Option<(Self, VersionByte)>> {
        match Self::load(storage, superblock_offset) {
            Err(error) if mark != CommitMark::Applying && error.kind() == ErrorKind::InvalidData => Ok(None),
            result => result.map(Some),
        }
    }

    fn load(storage: &dyn Storage, superblock_offset: u64) -> io::Result<(Self, VersionByte)> {
        let size = storage.size()?;
        let bytes = Trailer::read_bytes(storage, size)?;
        if let Some(version) = STAMP.later_version(&bytes) {
            let message = format!("the file has a version {version} journal, which needs a later hyperslab");
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        let trailer = Trailer::decode(&bytes).ok_or_else(|| damaged("is missing"))?;
        require(trailer.superblock_offset == superblock_offset, "belongs to another file")?;
        let journal = Self::read_index(storage, &trailer, size.saturating_sub(bytes.len() as u64))?;
        let checksum = journal.checksum(storage, &journal.index())?;
        require(cfg!(fuzzing) || checksum == trailer.checksum, "fails its checksum")?;

        let version_offset = superblock_offset + VERSION_OFFSET as u64;
        journal.check_witnesses(storage, version_offset)?;
        let mut version = [CommitMark::Applying as u8];
        journal.overlay(storage, version_offset, &mut version)?;
        require(CommitMark::on(version[0]).is_none(), "has no superblock")?;
        Ok((journal, VersionByte::new(superblock_offset, version[0])))
    }

    fn read_index(storage: &dyn Storage, trailer: &Trailer, index_end: u64) -> io::Result<Self> {
        let &Trailer { new_size, index_offset, witness_count, change_count, .. } = trailer;
        let index_size = witness_count.saturating_add(change_count).saturating_mul(ENTRY_SIZE as u64);
        let in_place = index_offset.checked_add(index_size) == Some(index_end) && new_size <= index_offset;
        require(in_place && witness_count <= MAX_WITNESSES, "is out of place")?;

        let mut journal = Self::empty(new_size, 0);
        // In pieces, so that memory grows only with entries that make sense.
        let step = PIECE_SIZE as usize / ENTRY_SIZE * ENTRY_SIZE;
        for offset in (index_offset..index_end).step_by(step) {
            let mut piece = vec![0; (index_end - offset).min(step as u64) as usize];
            read_exact(storage, offset, &mut piece)?;
            for fields in piece.as_chunks::<8>().0.as_chunks::<3>().0 {
                let [target, length, source] = fields.map(u64::from_le_bytes);
                let target_end = target.saturating_add(length);
                let stored =
                    length > 0 && source >= new_size && source.saturating_add(length) <= index_offset;
                let (list, fits) = if (journal.witnesses.len() as u64) < witness_count {
                    (
                        &mut journal.witnesses,
                        length <= MAX_SUPERBLOCK_SIZE as u64 && target_end <= index_offset,
                    )
                } else {
                    let rises = journal.changes.last().is_none_or(|last| last.target_end() <= target);
                    (&mut journal.changes, rises && target_end <= new_size)
                };
                require(stored && fits, "has an impossible entry")?;
                list.push(Entry { target, length, source });
            }
        }
        Ok(journal)
    }

    /// However far applying got, each witnessed byte has its old value or its new one.
    fn check_witnesses(&self, storage: &dyn Storage, version_offset: u64) -> io::Result<()> {
        self.for_each_piece(storage, self.witnesses.iter(), |target, old| {
            let (mut new, mut found) = (old.to_vec(), old.to_vec());
            self.overlay(storage, target, &mut new)?;
            read_exact(storage, target, &mut found)?;
            if let Some(version) = byte_at(&mut found, target, version_offset) {
                *version = unmarked(*version);
            }
            let expected = (0..found.len()).all(|at| found[at] == old[at] || found[at] == new[at]);
            require(expected, "belongs to another commit")
        })
    }
}
