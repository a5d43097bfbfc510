//! The contiguous frame in which the Blosc2 filter stores a chunk.
//!
//! ```text
//! header   msgpack array of 14: magic, header size, frame size, 4 bytes of flags, decoded size,
//!          the chunks' stored size, element size, block size, chunk size, 2 thread counts,
//!          whether the trailer has metalayers, the default filters and codec, the metalayers
//! chunks
//! offsets  a chunk of little-endian i64, counted from the header's end; in a negative one, the top
//!          byte names the special value that fills the chunk
//! trailer  msgpack array of 4: version, metalayers, trailer size, fingerprint
//! ```
//! Metalayers are an array of 3: the size of the index, the index (name to offset), and the values.

use hyperslab_memory as memory;

use super::FRAME_NAME as NAME;
use super::chunk::Chunk;
use super::msgpack::{self, ARRAY, ARRAY16, BIN32, I16, I32, I64, MAP16, Reader, STR, U16, U32, U64};
use super::tiling::Tiling;
use crate::block::source::{ChunkBytes, ReadAhead};
use crate::{Error, Result};

const MAGIC: &[u8] = b"\xa8b2frame\0";
const METALAYERS_AT: usize = 0x57;
/// Format version 2, with offsets of 64 bits.
const GENERAL_FLAGS: u8 = 0x12;
const CONTIGUOUS: u8 = 0;
const MOST_CHUNKS: usize = 1 << 16;

/// What the header says about the frame's contents.
pub(super) struct Frame {
    header_len: usize,
    /// The decoded size of all chunks, with any padding.
    padded_len: usize,
    chunks_stored_len: usize,
    element_size: usize,
    chunk_bytes: usize,
    pub tiling: Option<Tiling>,
}

impl Frame {
    pub(super) fn read(source: &dyn ChunkBytes) -> Result<Self> {
        let fixed = source.fetch(0..source.size().min(METALAYERS_AT))?;
        let mut reader = Reader(&fixed);
        if &reader.take(1 + MAGIC.len())?[1..] != MAGIC {
            return Err(Error::damaged(NAME, "the chunk is not a frame"));
        }
        let (header_len, frame_len) = (reader.number(I32)?, reader.number(U64)?);
        let [_, general_flags, frame_type, _, _] = reader.bytes()?;
        let (padded_len, chunks_stored_len) = (reader.number(I64)?, reader.number(I64)?);
        let (element_size, _, chunk_bytes) = (reader.number(I32)?, reader.number(I32)?, reader.number(I32)?);
        if frame_len > source.size() || header_len.saturating_add(chunks_stored_len) > frame_len {
            return Err(Error::damaged(NAME, "the frame is cut short"));
        }
        if header_len < METALAYERS_AT || element_size == 0 {
            return Err(Error::damaged(NAME, "a size in the frame's header is too small"));
        }
        if frame_type != CONTIGUOUS
            || general_flags & 0xf0 != GENERAL_FLAGS & 0xf0
            || general_flags & 0x0f > 3
        {
            return Err(Error::unsupported(
                NAME,
                format!("frame type {frame_type} and flags {general_flags:#x}"),
            ));
        }
        let header = source.fetch(0..header_len)?;
        let mut tiling =
            array_metalayer(&header)?.map(|bytes| Tiling::parse(bytes, element_size)).transpose()?;
        // The standard plugin records an element of more than 255 bytes as 1, but lays out tiles by its true size.
        if let Some(tiling) = tiling.as_mut().filter(|_| element_size == 1) {
            let true_size = chunk_bytes / tiling.chunk_bytes();
            tiling.element_size = if true_size > 255 { true_size } else { 1 };
        }
        Ok(Self { header_len, padded_len, chunks_stored_len, element_size, chunk_bytes, tiling })
    }

    /// The decoded size without padding.
    pub(super) fn len(&self) -> usize {
        self.tiling.as_ref().map_or(self.padded_len, Tiling::array_bytes)
    }

    /// Reads every chunk's header and block offsets. The caller has found `len` acceptable.
    pub(super) fn chunks(&self, source: &dyn ChunkBytes) -> Result<Vec<Chunk>> {
        let count = self.count_chunks()?;
        if count == 0 {
            return Ok(Vec::new());
        }
        let tail = source.fetch(self.header_len + self.chunks_stored_len..source.size())?;
        let table = Chunk::read(&&tail[..], 0, None)?;
        if table.len != 8 * count {
            return Err(Error::damaged(NAME, format!("{} bytes of offsets for {count} chunks", table.len)));
        }
        let mut offsets = memory::zeroed::<[u8; 8]>(count)?;
        table.decode(&tail, offsets.as_flattened_mut())?;

        let mut unclaimed = self.chunks_stored_len;
        let read_chunk = |(index, offset): (usize, [u8; 8])| {
            let len = self.chunk_bytes.min(self.padded_len - index * self.chunk_bytes);
            let chunk = match usize::try_from(i64::from_le_bytes(offset)) {
                Ok(offset) => {
                    let start = self.header_len.saturating_add(offset);
                    match offset {
                        // The caller's read-ahead covers the first chunk.
                        0 => Chunk::read(source, start, Some(self.element_size))?,
                        _ => Chunk::read(&ReadAhead::new(source, start)?, start, Some(self.element_size))?,
                    }
                }
                Err(_) => Chunk::special(offset[7] & 0x7f, len, self.element_size)?,
            };
            if chunk.len != len || chunk.stored_len > unclaimed {
                return Err(Error::damaged(
                    NAME,
                    format!("the sizes of chunk {index} disagree with its frame"),
                ));
            }
            unclaimed -= chunk.stored_len;
            Ok(chunk)
        };
        memory::try_collect(offsets.into_iter().enumerate().map(read_chunk))
    }

    fn count_chunks(&self) -> Result<usize> {
        if self.chunk_bytes == 0 && self.padded_len > 0 {
            return Err(Error::unsupported(NAME, "chunks of varying size"));
        }
        let count = self.padded_len.div_ceil(self.chunk_bytes.max(1));
        if let Some(tiling) = &self.tiling
            && (tiling.chunk_bytes() != self.chunk_bytes
                || tiling.chunks().saturating_mul(self.chunk_bytes) != self.padded_len)
        {
            return Err(Error::damaged(NAME, "the b2nd shapes disagree with the frame's sizes"));
        }
        // These bound the memory and time that a few stored bytes can ask for.
        if count > MOST_CHUNKS {
            return Err(Error::unsupported(NAME, format!("{count} chunks in a frame")));
        }
        if self.padded_len > self.len().saturating_mul(32).saturating_add(64 << 20) {
            return Err(Error::unsupported(
                NAME,
                format!("{} bytes padded to {}", self.len(), self.padded_len),
            ));
        }
        Ok(count)
    }
}

fn array_metalayer(header: &[u8]) -> Result<Option<&[u8]>> {
    let mut index = Reader(&header[METALAYERS_AT..]);
    index.bytes::<1>()?;
    index.number(U16)?;
    for _ in 0..index.number(MAP16)? {
        let [marker] = index.bytes()?;
        let (name, offset) = (index.take(usize::from(marker & 0x1f))?, index.number(I32)?);
        if name == b"b2nd" || name == b"caterva" {
            let mut value = Reader(header);
            value.take(offset)?;
            let len = value.number(BIN32)?;
            return value.take(len).map(Some);
        }
    }
    Ok(None)
}

/// The description of a frame that holds one chunk.
pub(super) struct Envelope<'a> {
    pub padded_len: usize,
    pub chunk_stored_len: usize,
    pub element_size: usize,
    pub block_bytes: usize,
    pub codec_number: u8,
    pub level: u8,
    pub filters: [u8; 6],
    pub tiling: Option<&'a Tiling>,
}

impl Envelope<'_> {
    /// What precedes the chunk, in a frame where `tail_len` bytes follow it.
    pub(super) fn header(&self, tail_len: usize) -> Vec<u8> {
        const DEFAULT_SPLIT_MODE: u8 = 3;
        let metalayers = self.metalayers();
        let header_len = METALAYERS_AT + metalayers.len();
        let mut out = [&[ARRAY + 14], MAGIC].concat();
        msgpack::put(&mut out, I32, header_len);
        msgpack::put(&mut out, U64, header_len + self.chunk_stored_len + tail_len);
        out.extend([
            STR + 4,
            GENERAL_FLAGS,
            CONTIGUOUS,
            self.level << 4 | self.codec_number,
            DEFAULT_SPLIT_MODE,
        ]);
        for (marker, number) in [
            (I64, self.padded_len),
            (I64, self.chunk_stored_len),
            (I32, self.element_size),
            (I32, self.block_bytes),
            (I32, self.padded_len),
            (I16, 1),
            (I16, 1),
        ] {
            msgpack::put(&mut out, marker, number);
        }
        out.extend([msgpack::FALSE, msgpack::EXT16, self.filters.len() as u8]);
        out.extend(self.filters);
        out.push(self.codec_number);
        out.resize(METALAYERS_AT, 0);
        out.extend(metalayers);
        out
    }

    fn metalayers(&self) -> Vec<u8> {
        let Some(tiling) = self.tiling else { return no_metalayers(7) };
        const INDEX_LEN: usize = 17;
        let (mut out, value) = (vec![ARRAY + 3], tiling.to_bytes());
        msgpack::put(&mut out, U16, INDEX_LEN);
        msgpack::put(&mut out, MAP16, 1);
        out.push(STR + 4);
        out.extend(b"b2nd");
        msgpack::put(&mut out, I32, METALAYERS_AT + INDEX_LEN + 3);
        msgpack::put(&mut out, ARRAY16, 1);
        msgpack::put(&mut out, BIN32, value.len());
        out.extend(value);
        out
    }
}

/// The header counts the array's marker in `index_len`, and the trailer does not.
fn no_metalayers(index_len: usize) -> Vec<u8> {
    let mut out = vec![ARRAY + 3];
    for (marker, number) in [(U16, index_len), (MAP16, 0), (ARRAY16, 0)] {
        msgpack::put(&mut out, marker, number);
    }
    out
}

pub(super) fn trailer() -> Vec<u8> {
    const VERSION: u8 = 1;
    const LEN: usize = 35;
    let mut out = [vec![ARRAY + 4, VERSION], no_metalayers(6)].concat();
    msgpack::put(&mut out, U32, LEN);
    out.push(msgpack::EXT16);
    out.resize(LEN, 0);
    out
}
