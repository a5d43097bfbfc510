//! Keeping elements in their stored form, for a caller that decodes several chunks' blocks in step.

use hyperslab_codecs::block::{BlockGrid, BlockIndex};
use hyperslab_codecs::stream;
use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::Dims;
use hyperslab_format::message::{Class, Datatype, Layout};

use crate::runtime::buffer::{self, Scratch};
use crate::select::Numbers;
use crate::{Dataset, Error, Reader, Result, Selection};

/// The stored bytes of some elements, in C order: as blocks that are still encoded, or else decoded.
/// Its memory is reused when it is filled again.
#[derive(Default)]
pub struct Held {
    buffer: Vec<u8>,
    size: usize,
    blocks: Option<Blocks>,
}

struct Blocks {
    index: BlockIndex,
    block_bytes: usize,
    /// From a virtual source's numbers to the virtual dataset's.
    conversion: Conversion,
    /// Names the chunk in an error.
    place: Box<dyn Fn(Error) -> Error + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum HeldBytes<'a> {
    Decoded(&'a [u8]),
    Blocks(HeldBlocks<'a>),
}

#[derive(Clone, Copy)]
pub struct HeldBlocks<'a> {
    blocks: &'a Blocks,
    stored: &'a [u8],
}

impl Held {
    pub fn bytes(&self) -> HeldBytes<'_> {
        let bytes = &self.buffer[..self.size];
        match &self.blocks {
            Some(blocks) => HeldBytes::Blocks(HeldBlocks { blocks, stored: bytes }),
            None => HeldBytes::Decoded(bytes),
        }
    }

    fn room(&mut self, size: usize) -> Result<&mut [u8]> {
        (self.size, self.blocks) = (0, None);
        if self.buffer.len() < size {
            // Stored chunks differ in size, and pages that are never used cost nothing.
            self.buffer = buffer::zeroed(size.saturating_add(size / 2))?;
        }
        self.size = size;
        Ok(&mut self.buffer[..size])
    }
}

impl HeldBlocks<'_> {
    /// The decoded size of each block but the last.
    pub fn block_bytes(&self) -> usize {
        self.blocks.block_bytes
    }

    /// Decodes one block into the start of `out`.
    pub fn decode(&self, block: usize, out: &mut [u8]) -> Result<()> {
        let Blocks { index, conversion, place, .. } = self.blocks;
        let stored = (block < index.count()).then(|| self.stored.get(index.stored_range(block))).flatten();
        let length = || index.decoded_len(block) / conversion.from_size() * conversion.to_size();
        let Some((stored, out)) = stored.and_then(|stored| Some((stored, out.get_mut(..length())?))) else {
            return Err(place(Error::damaged(format!("block {block} does not fit"))));
        };
        if conversion.is_identity() {
            return index.decode(block, stored, out).map_err(|error| place(error.into()));
        }
        let mut decoded = Scratch::new(index.decoded_len(block))?;
        index.decode(block, stored, &mut decoded).map_err(|error| place(error.into()))?;
        conversion.apply(&decoded, out);
        Ok(())
    }
}

impl Dataset {
    /// Fetches the selected elements. They stay encoded if they are exactly one chunk, of this dataset or of a
    /// virtual source, that is stored as a row of blocks of at most `largest_block` bytes.
    pub fn hold(
        &self,
        reader: &Reader,
        selection: &Selection,
        largest_block: usize,
        held: &mut Held,
    ) -> Result<()> {
        selection.check(self.shape())?;
        let is_held =
            match self.mappings.as_ref().and_then(|mappings| mappings.sole_source(reader, selection)) {
                Some((node, part)) => node.read_beside(reader, |source| {
                    source.dataset()?.hold_blocks(source, &part, &self.datatype, largest_block, held)
                })?,
                None => self.hold_blocks(reader, selection, &self.datatype, largest_block, held)?,
            };
        if is_held {
            return Ok(());
        }
        let size = self.datatype.size;
        self.read_into(
            reader,
            selection,
            &Conversion::identity(size),
            held.room(selection.count().saturating_mul(size))?,
        )
    }

    /// Returns false for whatever an ordinary read must serve, or report as damage.
    fn hold_blocks(
        &self,
        reader: &Reader,
        selection: &Selection,
        wanted: &Datatype,
        largest_block: usize,
        held: &mut Held,
    ) -> Result<bool> {
        let is_number = |datatype: &Datatype| matches!(datatype.class, Class::Integer(_) | Class::Float(_));
        let conversion = match self.datatype == *wanted {
            true => Conversion::identity(1),
            false if is_number(&self.datatype) && is_number(wanted) => {
                Conversion::between(&self.datatype, wanted, Loss::Allow)?
            }
            false => return Ok(false),
        };
        let (snapshot, Layout::Chunked(chunking)) = (reader.snapshot, &self.layout) else { return Ok(false) };
        self.check_storage(snapshot)?;
        let Some(origin) = origin_if_whole(selection, &chunking.shape) else { return Ok(false) };
        let position = self.position_of(&origin)?;
        if snapshot.waiting_chunk(self.address, &position).is_some() {
            return Ok(false);
        }
        let Some(record) = self.locate(snapshot, &position)? else { return Ok(false) };
        let Some((filter, checksummed)) = self.pipeline(chunking).block_codec(record.filter_mask) else {
            return Ok(false);
        };
        let stored = held.room(record.size as usize)?;
        snapshot.read_exact(record.address, stored)?;
        let stored = if checksummed { stream::strip_fletcher32(stored) } else { Ok(&*stored) };
        let (chunk_bytes, size) = (chunking.chunk_bytes() as usize, self.datatype.size);
        let Ok(Some(index)) =
            stored.and_then(|stored| BlockIndex::read(filter.id, &filter.params, &stored, chunk_bytes))
        else {
            return Ok(false);
        };
        let block_bytes =
            row_of_blocks(index.grid(), size).filter(|bytes| (1..=largest_block).contains(bytes));
        let Some(block_bytes) = block_bytes.filter(|bytes| bytes.is_multiple_of(conversion.from_size()))
        else {
            return Ok(false);
        };
        let block_bytes = block_bytes / conversion.from_size() * conversion.to_size();
        snapshot.disk.stats.chunks_decoded.add(1);
        let node = reader.node.clone();
        let place = move |error: Error| node.explain(error.in_chunk(&origin));
        held.blocks = Some(Blocks { index, block_bytes, conversion, place: Box::new(place) });
        Ok(true)
    }
}

/// The size of a block, if the blocks follow one another in the decoded chunk.
fn row_of_blocks(grid: &BlockGrid, size: usize) -> Option<usize> {
    match grid {
        BlockGrid::Linear { block_bytes } => Some(*block_bytes),
        BlockGrid::Tiled { shape, tile, element_size } => {
            // Tiles of whole rows do, if only the last one is padded.
            let first = shape.iter().position(|&extent| extent > 1)?;
            let whole_rows = tile[..first] == shape[..first] && tile[first + 1..] == shape[first + 1..];
            (whole_rows && *element_size == size).then(|| tile.iter().product::<u64>() as usize * size)
        }
    }
}

/// The first element of the chunk that `selection` is, if it is one chunk and fills its buffer in C order.
fn origin_if_whole(selection: &Selection, chunk: &[u64]) -> Option<Dims> {
    let mut stride = 1;
    for (axis, &extent) in selection.axes.iter().zip(chunk).rev() {
        let is_whole = axis.len as u64 == extent
            && axis.spans(&(0..axis.len), extent)
            && axis.coordinates.get(0) % extent == 0;
        let in_order =
            || axis.len == 1 || matches!(axis.places, Numbers::Stepped { .. }) && axis.offset(1) == stride;
        if !(is_whole && axis.offset(0) == 0 && in_order()) {
            return None;
        }
        stride *= axis.len;
    }
    let fills_buffer = selection.points.is_none() && selection.base == 0 && selection.buffer_len == stride;
    fills_buffer.then(|| selection.axes.iter().map(|axis| axis.coordinates.get(0)).collect())
}
