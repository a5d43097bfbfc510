//! Decoding all of a dataset that is stored.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hyperslab_engine::runtime::{lock, pool};
use hyperslab_engine::{Axis, Dataset, Error, ErrorKind, Reader, Result, Selection, StoredChunk};
use hyperslab_format::message::Layout;

use super::pointers::Pointers;
use super::{Depth, Verifier};

/// About how much is decoded between two reports.
const BATCH_BYTES: u64 = 128 << 20;

impl Verifier<'_> {
    pub(super) fn elements(&mut self, reader: &Reader) -> Result<()> {
        let is_thorough = self.depth == Depth::Everything;
        // Only the plain description needs no other file.
        let dataset =
            if is_thorough { reader.dataset()? } else { reader.object.plain_dataset(reader.snapshot)? };
        let pointers = Pointers::new(reader, &dataset.datatype);
        self.check("its fill value", |_| {
            pointers.follow(&dataset.datatype, dataset.declared_fill()?.unwrap_or_default())
        })?;
        dataset.check_storage(reader.snapshot)?;
        match &dataset.layout {
            Layout::Virtual(Some(id)) if !is_thorough => {
                pointers.count_heap_object(id.read(reader.snapshot)?.len())
            }
            _ if !is_thorough && !dataset.datatype.holds_pointers() => {}
            // Sources in this file are checked in their turn.
            Layout::Virtual(_) => dataset.check_sources(reader)?,
            Layout::Chunked(_) => self.chunks(reader, &dataset, &pointers)?,
            Layout::Contiguous { address: None, .. } if dataset.external.is_empty() => {
                if dataset.fill.leaves_stray_pointers(&dataset.datatype) {
                    let cause = "libhdf5 would ruin this dataset by writing part of it; repack mends that";
                    self.note("its fill time", Error::new(ErrorKind::NotFound, cause))?;
                }
            }
            _ => {
                dataset.read(reader, &Selection::all(dataset.shape())?, &pointers)?;
                self.count(dataset.decoded_bytes())?;
            }
        }
        self.take_in(pointers)
    }

    fn count(&mut self, bytes: u64) -> Result<()> {
        self.report.bytes = self.report.bytes.saturating_add(bytes);
        (self.progress)(bytes)
    }

    fn chunks(&mut self, reader: &Reader, dataset: &Dataset, pointers: &Pointers) -> Result<()> {
        let chunk_bytes = dataset.chunking()?.chunk_bytes();
        let is_inside =
            |chunk: &&StoredChunk| chunk.start.iter().zip(dataset.shape()).all(|(at, extent)| at < extent);
        let (chunks, outside): (Vec<_>, Vec<_>) =
            dataset.chunk_table(reader.snapshot)?.iter().partition(is_inside);
        if let Some(first) = outside.first() {
            let cause = format!("{} lie outside its shape, from {:?} on", outside.len(), first.start);
            self.note("its chunks", Error::new(ErrorKind::NotFound, cause))?;
        }
        for batch in chunks.chunks((BATCH_BYTES / chunk_bytes.max(1)).max(16) as usize) {
            let failures = Mutex::new(BTreeMap::new());
            pool::for_each(batch.len(), |number| {
                match check_chunk(reader, dataset, batch[number], pointers) {
                    Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Io(_)) => {
                        lock(&failures).insert(number, error);
                        Ok(())
                    }
                    // Other errors are true of the whole dataset, or are no findings at all.
                    other => other,
                }
            })?;
            for (number, error) in std::mem::take(&mut *lock(&failures)) {
                self.note(format_args!("the chunk at {:?}", batch[number].start), error)?;
            }
            self.report.chunks += batch.len() as u64;
            self.count(chunk_bytes.saturating_mul(batch.len() as u64))?;
        }
        Ok(())
    }
}

fn check_chunk(reader: &Reader, dataset: &Dataset, chunk: &StoredChunk, pointers: &Pointers) -> Result<()> {
    if dataset.chunk_containing(reader.snapshot, &chunk.start)?.as_ref() != Some(chunk) {
        return Err(Error::damaged("the index lists it, but does not find it"));
    }
    let axes = chunk.start.iter().zip(&dataset.chunking()?.shape).zip(dataset.shape());
    let ranges =
        axes.map(|((&start, &length), &extent)| Axis::range(start..extent.min(start.saturating_add(length))));
    dataset.read(reader, &Selection::new(ranges)?, pointers)
}
