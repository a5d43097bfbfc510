//! Fetching and decoding one chunk.
//!
//! Some instruments end the chunks at a dataset's edge after the last element in use, and libhdf5 reads their values.
//! Such a short chunk is tried only once decoding a whole one has failed, and is never cached.

use hyperslab_codecs::stream::decode_zstd_start;
use hyperslab_format::ChunkRecord;
use hyperslab_memory::Scratch;

use crate::cache::{self, Part};
use crate::select::copy_run;
use crate::{Dataset, Error, ErrorKind, Result, Snapshot};

impl Dataset {
    /// Fetches and decodes one whole chunk.
    pub(crate) fn decode_chunk(
        &self,
        snapshot: &Snapshot,
        record: ChunkRecord,
        out: &mut [u8],
    ) -> Result<()> {
        if self.is_unfiltered(record) {
            check_raw_size(record, out.len())?;
            return snapshot.read_exact(record.address, out);
        }
        let stored = snapshot.stored_bytes(record)?;
        snapshot.disk.stats.chunks_decoded.add(1);
        self.pipeline().decode(record.filter_mask, &stored, out)
    }

    /// Like [`decode_chunk`](Self::decode_chunk), where only the first `wanted` bytes matter and the codec can stop there.
    pub(crate) fn decode_chunk_start(
        &self,
        snapshot: &Snapshot,
        record: ChunkRecord,
        wanted: usize,
        out: &mut [u8],
    ) -> Result<()> {
        let stored = snapshot.stored_bytes(record)?;
        if decode_zstd_start(&stored, out.len(), &mut out[..wanted]) {
            snapshot.disk.stats.blocks_decoded.add(1);
            return Ok(());
        }
        snapshot.disk.stats.chunks_decoded.add(1);
        self.pipeline().decode(record.filter_mask, &stored, out)
    }

    /// Decodes a chunk into the cache, unless it is there.
    pub(crate) fn cache_chunk(&self, snapshot: &Snapshot, record: ChunkRecord) -> Result<()> {
        let key = snapshot.cache_key(record.address, Part::Whole);
        cache::load(key, self.chunk_bytes(), &mut |bytes| self.decode_chunk(snapshot, record, bytes))
            .map(drop)
    }

    #[inline]
    pub(crate) fn is_unfiltered(&self, record: ChunkRecord) -> bool {
        self.pipeline().is_raw(record.filter_mask)
    }

    /// The bytes of the chunk at `position`, from its start to the end of its last element within the shape.
    fn bytes_in_use(&self, position: &[u64]) -> usize {
        let axes = position.iter().zip(self.chunk_shape()).zip(self.shape());
        let last = axes.fold(0, |before, ((at, &length), extent)| {
            before * length + extent.saturating_sub(at.saturating_mul(length)).clamp(1, length) - 1
        });
        (last as usize + 1) * self.datatype.size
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
        let (needed, whole, size) = (self.bytes_in_use(position), self.chunk_bytes(), self.datatype.size);
        if !matches!(failure.kind(), ErrorKind::Damaged) || needed == whole {
            return Err(failure);
        }
        let (stored, mut bytes) = (snapshot.stored_bytes(record)?, Scratch::new(whole)?);
        let found = match self.pipeline().decode_some(record.filter_mask, &stored, &mut bytes) {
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

impl Snapshot {
    /// A chunk as it is in the file.
    pub(crate) fn stored_bytes(&self, record: ChunkRecord) -> Result<Scratch> {
        let mut stored = Scratch::new(record.size as usize)?;
        self.read_exact(record.address, &mut stored).map(|()| stored)
    }

    pub(crate) fn has_cached(&self, record: ChunkRecord) -> bool {
        cache::contains(&self.cache_key(record.address, Part::Whole))
    }
}

pub(crate) fn check_raw_size(record: ChunkRecord, chunk_bytes: usize) -> Result<()> {
    if record.size < chunk_bytes as u64 {
        return Err(Error::damaged(format!("it has {} of its {chunk_bytes} bytes", record.size)));
    }
    Ok(())
}
