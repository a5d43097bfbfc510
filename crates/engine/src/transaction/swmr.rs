//! SWMR mode, in which libhdf5 can follow the writes to existing datasets. `docs/commits.md` argues it.

use foldhash::HashSet;
use hyperslab_format::message::Layout;
use hyperslab_format::{ChunkIndex, ChunkRecord, MessageKind, ObjectKind};
use hyperslab_memory::Scratch;

use super::{WriteTxn, Writer};
use crate::hook::Write;
use crate::runtime::host;
use crate::{Dataset, Error, ErrorKind, Result, Snapshot};

/// How much of a chunk is compared at a time.
const WINDOW_BYTES: usize = 1 << 20;

impl Snapshot {
    /// Whether this process writes the file in SWMR mode.
    #[inline]
    pub fn is_swmr(&self) -> bool {
        self.pending().is_some_and(|pending| pending.transaction.is_swmr())
    }

    /// Fails in SWMR mode, which does not allow `what`.
    #[inline]
    pub fn refuse_in_swmr(&self, what: &str) -> Result<()> {
        match self.is_swmr() {
            true => Err(Error::new(ErrorKind::Conflict, format!("SWMR mode does not allow {what}"))),
            false => Ok(()),
        }
    }
}

impl WriteTxn {
    /// Commits, and starts the mode. It lasts until the file is closed.
    pub(crate) fn start_swmr(&mut self) -> Result<()> {
        self.snapshot().refuse_in_swmr("starting it again")?;
        if self.snapshot().superblock.version < 2 {
            let message =
                "the file's format is too old for SWMR mode; `hyperslab repack` makes a copy that is not";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.commit(&|| ())?;
        self.writer.pending().transaction.start_swmr()?;
        if let Err(error) = self.prepare_datasets() {
            return self.rollback().and(Err(error));
        }
        self.commit(&|| ())?;
        // Readers may still be using what looks unused.
        self.next_search = u64::MAX;
        Ok(self.writer.pending().storage.share_lock()?)
    }

    /// Makes the changes now that a reader must not meet halfway.
    fn prepare_datasets(&mut self) -> Result<()> {
        let snapshot = &*self.writer.snapshot.clone();
        let mut waiting = vec![snapshot.superblock.root];
        let mut seen: HashSet<_> = waiting.iter().copied().collect();
        while let Some(address) = waiting.pop() {
            host::check_interrupt()?;
            let object = snapshot.object(address)?;
            if object.kind == ObjectKind::Group {
                let members = object.listing(snapshot)?.by_name().filter_map(|(_, member)| member);
                waiting.extend(members.filter(|&member| seen.insert(member)));
            } else if let Ok(dataset) = object.plain_dataset(snapshot) {
                self.prepare_dataset(&dataset)?;
            }
        }
        Ok(())
    }

    fn prepare_dataset(&mut self, dataset: &Dataset) -> Result<()> {
        match dataset.layout {
            _ if dataset.datatype.holds_pointers() => return Ok(()),
            Layout::Contiguous { address: Some(_), .. } | Layout::Virtual(_) => return Ok(()),
            Layout::Chunked(_) if self.writer.check_room(dataset, dataset.shape()).is_err() => return Ok(()),
            Layout::Chunked(_) => self.convert_index(dataset)?,
            _ => {}
        }
        // Our first edit of a header can move its messages between blocks.
        let space = dataset.space.encode(self.snapshot().widths());
        self.replace_message(dataset.address, MessageKind::DATASPACE, &space)
    }
}

impl Writer {
    fn check_room(&self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        Ok(ChunkIndex::check_swmr_room(dataset.chunking()?, &dataset.space, shape, self.snapshot.widths())?)
    }

    /// Fails if the file is in SWMR mode, and libhdf5 could not follow this.
    pub(crate) fn check_swmr(&self, dataset: &Dataset, write: Write) -> Result<()> {
        if !self.snapshot.is_swmr() {
            return Ok(());
        }
        let shape = if let Write::Resize(shape) = write { shape } else { dataset.shape() };
        if dataset.datatype.holds_pointers() {
            return self.snapshot.refuse_in_swmr("changing variable-length values or references");
        }
        if shape.iter().zip(dataset.shape()).any(|(new, old)| new < old) {
            return self.snapshot.refuse_in_swmr("shrinking a dataset");
        }
        dataset.chunking().map_or(Ok(()), |_| self.check_room(dataset, shape))
    }

    /// Moves a placed chunk over the stored one, if the two must have one size and the file is in SWMR mode.
    ///
    /// That mode reuses no space, so each flush would otherwise cost a whole chunk.
    pub(super) fn overwrite_in_swmr(&self, dataset: &Dataset, at: &[u64], new: ChunkRecord) -> Result<bool> {
        let snapshot = &*self.snapshot;
        if !(snapshot.is_swmr() && dataset.filters.is_empty()) {
            return Ok(false);
        }
        let Some(old) = dataset.index(snapshot)?.find(snapshot, at)?.filter(|old| old.size == new.size)
        else {
            return Ok(false);
        };
        self.steps.add(1);
        snapshot.forget_chunk(old.address);
        for start in (0..new.size).step_by(WINDOW_BYTES) {
            let read = |chunk: ChunkRecord| {
                let mut bytes = Scratch::new(((new.size - start) as usize).min(WINDOW_BYTES))?;
                snapshot.disk.read_exact(chunk.address.plus(start), &mut bytes).map(|()| bytes)
            };
            let (before, after) = (read(old)?, read(new)?);
            // An append changes little of its chunk, and only that need pass through the journal.
            let blocks = || before.chunks(512).zip(after.chunks(512));
            if let Some((first, last)) =
                blocks().position(|(a, b)| a != b).zip(blocks().rposition(|(a, b)| a != b))
            {
                let changed = 512 * first..after.len().min(512 * (last + 1));
                self.write_raw(old.address.plus(start + changed.start as u64), &after[changed])?;
            }
        }
        self.release(new.address, new.size).map(|()| true)
    }
}
