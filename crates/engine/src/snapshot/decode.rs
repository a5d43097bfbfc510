//! Fetching and decoding one chunk.
//!
//! Some instruments end the chunks at a dataset's edge after the last element in use, and libhdf5 reads their values.
//! Such a short chunk is tried only once decoding a whole one has failed, and is never cached.

use hyperslab_format::ChunkRecord;
use hyperslab_memory::Scratch;

use crate::select::copy_run;
use crate::{Dataset, Error, ErrorKind, Result, Snapshot};

impl Dataset {
    /// The bytes of the chunk at `position`, from its start to the end of its last element within the shape.
    fn bytes_in_use(&self, position: &[u64]) -> Result<usize> {
        let axes = position.iter().zip(&self.chunking()?.shape).zip(self.shape());
        let last = axes.fold(0, |before, ((at, &length), extent)| {
            before * length + extent.saturating_sub(at.saturating_mul(length)).clamp(1, length) - 1
        });
        Ok((last as usize + 1) * self.datatype.size)
    }

    /// Given the `failure` to decode a chunk: all of it, completed with the fill value, if it is only short.
    #[cold]
    pub(crate) fn short_chunk(
        &self,
        snapshot: &Snapshot,
        position: &[u64],
        record: ChunkRecord,
        failure: Error,
    ) -> Result<Scratch> {
        let (chunking, size) = (self.chunking()?, self.datatype.size);
        let (needed, whole) = (self.bytes_in_use(position)?, chunking.chunk_bytes() as usize);
        if !matches!(failure.kind(), ErrorKind::Damaged) || needed == whole {
            return Err(failure);
        }
        let (mut stored, mut bytes) = (Scratch::new(record.size as usize)?, Scratch::new(whole)?);
        snapshot.read_exact(record.address, &mut stored)?;
        let found = match self.pipeline(chunking).decode_some(record.filter_mask, &stored, &mut bytes) {
            Ok(found) if (needed..whole).contains(&found) && found.is_multiple_of(size) => found,
            _ => return Err(failure),
        };
        // No two elements may share a variable-length value.
        match self.fill_bytes()?.filter(|_| !self.datatype.holds_pointers()) {
            Some(value) => copy_run(size, (whole - found) / size, value, 0, &mut bytes[found..], 1),
            None => bytes[found..].fill(0),
        }
        Ok(bytes)
    }
}

pub(crate) fn check_raw_size(record: ChunkRecord, chunk_bytes: usize) -> Result<()> {
    if record.size < chunk_bytes as u64 {
        return Err(Error::damaged(format!("it has {} of its {chunk_bytes} bytes", record.size)));
    }
    Ok(())
}

/// Fetches and decodes one whole chunk.
pub(crate) fn decode_chunk(
    snapshot: &Snapshot,
    dataset: &Dataset,
    record: ChunkRecord,
    out: &mut [u8],
) -> Result<()> {
    let pipeline = dataset.pipeline(dataset.chunking()?);
    if pipeline.is_raw(record.filter_mask) {
        check_raw_size(record, out.len())?;
        return snapshot.read_exact(record.address, out);
    }
    let mut stored = Scratch::new(record.size as usize)?;
    snapshot.read_exact(record.address, &mut stored)?;
    snapshot.disk.stats.chunks_decoded.add(1);
    pipeline.decode(record.filter_mask, &stored, out)
}
