//! Reading along a frame that may still be compressed.

use std::ops::Range;

use hyperslab_engine::{ChunkContents as Frame, Result};
use hyperslab_memory::{CACHE_LINE, Scratch};

use crate::TILE;

/// Gives a frame's tiles in ascending order. Each block is decoded once, if a tile needs it.
pub(crate) struct Window<'a> {
    frame: Frame<'a>,
    pixel_size: usize,
    buffer: &'a mut [u8],
    /// The blocks that are decoded at the start of the buffer.
    blocks: Range<usize>,
}

/// Calls `work` with a window on each frame.
pub(crate) fn with_windows<T>(
    frames: &[Frame],
    pixel_size: usize,
    work: impl FnOnce(&mut [Window]) -> Result<T>,
) -> Result<T> {
    // The extra lines put the frames' buffers in different sets of the processor's cache.
    let room = |frame: &Frame| match frame {
        Frame::Decoded(_) => 0,
        Frame::Blocks(encoded) => {
            (TILE * pixel_size + 2 * encoded.block_bytes()).next_multiple_of(CACHE_LINE) + 8 * CACHE_LINE
        }
    };
    let mut scratch = Scratch::new(frames.iter().map(room).sum())?;
    let mut rest = &mut *scratch;
    let mut windows = Vec::with_capacity(frames.len());
    for frame in frames {
        let buffer;
        (buffer, rest) = rest.split_at_mut(room(frame));
        windows.push(Window { frame: *frame, pixel_size, buffer, blocks: 0..0 });
    }
    work(&mut windows)
}

impl Window<'_> {
    /// The bytes of at most `TILE` pixels, which must not come before those of the last call.
    pub fn tile(&mut self, pixels: Range<usize>) -> Result<&[u8]> {
        let bytes = pixels.start * self.pixel_size..pixels.end * self.pixel_size;
        let encoded = match self.frame {
            Frame::Decoded(frame) => return Ok(&frame[bytes]),
            Frame::Blocks(encoded) => encoded,
        };
        let size = encoded.block_bytes();
        let wanted = bytes.start / size..bytes.end.div_ceil(size);
        if wanted.end > self.blocks.end {
            let kept = self.blocks.end.saturating_sub(wanted.start);
            self.buffer.copy_within((self.blocks.len() - kept) * size..self.blocks.len() * size, 0);
            for (place, block) in wanted.clone().enumerate().skip(kept) {
                encoded.decode(block, &mut self.buffer[place * size..])?;
            }
            self.blocks = wanted;
        }
        Ok(&self.buffer[bytes.start - self.blocks.start * size..][..bytes.len()])
    }
}

/// A run of pixels, cut into tiles.
pub(crate) fn tiles(pixels: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    pixels.clone().step_by(TILE).map(move |start| start..pixels.end.min(start + TILE))
}
