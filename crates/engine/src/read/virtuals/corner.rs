//! The used corner of an unfiltered chunk, kept in the chunk cache without the gaps between its rows.
//!
//! A version of a narrow dataset maps only a corner of each chunk, and many versions map the same ones.

use std::sync::Arc;

use hyperslab_convert::Conversion;
use hyperslab_format::{Dims, StoredSelection};
use hyperslab_memory as memory;

use crate::cache::{self, Key, Part, Value};
use crate::read::admission::admits;
use crate::runtime::settings;
use crate::select::{Line, Pattern, Piece};
use crate::{Axis, Consumer, Dataset, Reader, Result, Selection};

pub(super) struct Corner {
    key: Key,
    origin: Dims,
    extent: Dims,
}

impl Corner {
    /// The corner that `mapped` is of `source`, if reading it would fetch mostly gaps.
    pub fn find(reader: &Reader, source: &Dataset, mapped: &StoredSelection) -> Option<Self> {
        // A writer would not drop these entries when it reuses a chunk's address.
        if source.shape().len() < 2 || !source.filters.is_empty() || reader.snapshot.is_writable() {
            return None;
        }
        source.check_storage(reader.snapshot).ok()?;
        let (chunk, pattern) = (&source.chunking().ok()?.shape, Pattern::new(mapped, source.shape()).ok()?);
        let origin: Dims = pattern.lines().iter().map(Line::unbroken_start).collect::<Option<_>>()?;
        let extent: Dims = pattern.lines().iter().map(Line::len).collect();
        let position = source.position_starting_at(&origin).ok()?;
        let fits =
            |axis: usize| (1..=chunk[axis].min(source.shape()[axis] - origin[axis])).contains(&extent[axis]);
        if !(0..chunk.len()).all(fits) {
            return None;
        }
        // The offset of its last element tells a corner from every other of the chunk.
        let last = extent.iter().zip(chunk).fold(0, |offset, (len, length)| offset * length + len - 1);
        if last < 2 * pattern.count() || settings::plain_reads() {
            return None;
        }
        let record = source.locate(reader.snapshot, &position).ok()??;
        let key = reader.snapshot.cache_key(record.address, Part::Corner(last as usize));
        Some(Self { key, origin, extent })
    }

    /// Reads `part`, which lies in the corner. That is cached once reads have wanted more than all of it.
    pub fn read(
        &self,
        reader: &Reader,
        source: &Dataset,
        part: &Selection,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let count = self.extent.iter().product::<u64>() as usize;
        let bytes = match cache::get(&self.key, 0) {
            Some(Value::Decoded(bytes)) => {
                reader.snapshot.disk.stats.cache_hits.add(1);
                bytes
            }
            _ if admits(self.key, part.count(), count + 1) => self.load(reader, source, count)?,
            _ => return source.read(reader, part, consumer),
        };
        consumer.take(&bytes, &Piece::whole(part).nest(&self.origin, &self.extent).runs())
    }

    fn load(&self, reader: &Reader, source: &Dataset, count: usize) -> Result<Arc<Vec<u8>>> {
        let ranges =
            self.origin.iter().zip(&self.extent).map(|(&start, len)| Axis::range(start..start + len));
        let (size, mut bytes) = (source.datatype.size, memory::zeroed(count * source.datatype.size)?);
        source.read_into(reader, &Selection::new(ranges)?, &Conversion::identity(size), &mut bytes)?;
        let bytes = Arc::new(bytes);
        cache::insert(self.key, Value::Decoded(bytes.clone()));
        Ok(bytes)
    }
}
