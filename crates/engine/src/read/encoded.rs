//! Keeping elements in their stored form, for a caller that decodes several chunks' blocks in step.

use hyperslab_codecs::block::{BlockGrid, BlockIndex};
use hyperslab_codecs::stream;
use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::BTreeCursor;
use hyperslab_format::message::{Class, Datatype};
use hyperslab_memory::{self as memory, Scratch};

use super::chunked::ChunkRead;
use super::route::{ChunkRoute, Route};
use crate::{Dataset, Error, Reader, Result, Run, Selection};

/// The stored bytes of some elements, in C order: as blocks that are still encoded, or else decoded.
/// Its memory is reused when it is filled again.
#[derive(Default)]
pub struct EncodedChunk {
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
pub enum ChunkContents<'a> {
    Decoded(&'a [u8]),
    Blocks(EncodedBlocks<'a>),
}

#[derive(Clone, Copy)]
pub struct EncodedBlocks<'a> {
    blocks: &'a Blocks,
    stored: &'a [u8],
}

impl EncodedChunk {
    pub fn contents(&self) -> ChunkContents<'_> {
        let bytes = &self.buffer[..self.size];
        match &self.blocks {
            Some(blocks) => ChunkContents::Blocks(EncodedBlocks { blocks, stored: bytes }),
            None => ChunkContents::Decoded(bytes),
        }
    }

    fn room(&mut self, size: usize) -> Result<&mut [u8]> {
        (self.size, self.blocks) = (0, None);
        if self.buffer.len() < size {
            // Stored chunks differ in size, and pages that are never used cost nothing.
            self.buffer = memory::zeroed(size.saturating_add(size / 2))?;
        }
        self.size = size;
        Ok(&mut self.buffer[..size])
    }
}

impl EncodedBlocks<'_> {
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
    pub fn read_encoded(
        &self,
        reader: &Reader,
        selection: &Selection,
        largest_block: usize,
        chunk: &mut EncodedChunk,
    ) -> Result<()> {
        if self.fetch_blocks(reader, selection, &self.datatype, largest_block, chunk)? {
            return Ok(());
        }
        let size = self.datatype.size;
        let room = chunk.room(selection.count().saturating_mul(size))?;
        self.read_into(reader, selection, &Conversion::identity(size), room)
    }

    /// Returns false for whatever an ordinary read must serve, or report as damage.
    fn fetch_blocks(
        &self,
        reader: &Reader,
        selection: &Selection,
        wanted: &Datatype,
        largest_block: usize,
        chunk: &mut EncodedChunk,
    ) -> Result<bool> {
        let (snapshot, size) = (reader.snapshot, self.datatype.size);
        match self.route(snapshot, selection)? {
            Route::Chunked => {}
            // Two conversions in a row need not give what one does.
            Route::Virtual(mappings) if self.datatype == *wanted => {
                let Some((node, part)) = mappings.sole_source(reader, selection) else { return Ok(false) };
                return node.read_as_source(reader, |source| {
                    source.dataset()?.fetch_blocks(source, &part, wanted, largest_block, chunk)
                });
            }
            _ => return Ok(false),
        }
        let is_number = |datatype: &Datatype| matches!(datatype.class, Class::Integer(_) | Class::Float(_));
        let conversion = match self.datatype == *wanted {
            true => Conversion::identity(1),
            false if is_number(&self.datatype) && is_number(wanted) => {
                Conversion::between(&self.datatype, wanted, Loss::Allow)?
            }
            false => return Ok(false),
        };
        let read = ChunkRead { keeps_encoded: true, ..ChunkRead::new(snapshot, self, selection) };
        let (request, count) = (read.request(0), read.chunk_bytes / size);
        let fills_buffer = request.nest.runs().as_contiguous() == Some(Run::contiguous(0, 0, count));
        if !(fills_buffer && selection.buffer_len == count) {
            return Ok(false);
        }
        let ChunkRoute::Blocks { record, codec, has_checksum, .. } =
            read.route(&request, &mut BTreeCursor::default())?
        else {
            return Ok(false);
        };
        let stored = chunk.room(record.size as usize)?;
        snapshot.read_exact(record.address, stored)?;
        let stored = if has_checksum { stream::strip_fletcher32(stored) } else { Ok(&*stored) };
        let Ok(Some(index)) =
            stored.and_then(|stored| BlockIndex::read(codec.id, &codec.params, &stored, read.chunk_bytes))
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
        let (node, origin) = (reader.node.clone(), request.origin);
        let place = move |error: Error| node.explain(error.in_chunk(&origin));
        chunk.blocks = Some(Blocks { index, block_bytes, conversion, place: Box::new(place) });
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
