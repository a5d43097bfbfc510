//! Frames in memory or in a file.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_engine::runtime::settings;
use hyperslab_engine::{
    Axis, ChunkContents as Frame, Dataset, EncodedChunk, Error, Reader, Result, Selection,
};

use crate::simd::LANES;
use crate::{ScalarType, tasks};

/// About how many decoded bytes each thread works on in a round.
const ROUND_BYTES: usize = 16 << 20;
const MOST_PIXELS: usize = 1 << 40;
const LONGEST_ROUND: usize = 4096;
/// A chunk with larger blocks is decoded whole, because tasks would share too many of them.
const LARGEST_BLOCK: usize = 256 << 10;

/// Frames of one size and number type.
pub struct Stack<'a> {
    pub(crate) pixel: ScalarType,
    pub(crate) pixels: usize,
    count: usize,
    place: Place<'a>,
}

enum Place<'a> {
    Memory(&'a [u8]),
    File { reader: &'a Reader<'a>, dataset: Arc<Dataset>, scan_rank: usize, numbers: Numbers },
}

/// Evenly spaced frame numbers.
#[derive(Clone, Copy)]
pub struct Numbers {
    pub first: u64,
    pub step: u64,
    pub count: usize,
}

impl Numbers {
    fn get(&self, index: usize) -> u64 {
        self.first.saturating_add(self.step.saturating_mul(index as u64))
    }
}

impl<'a> Stack<'a> {
    /// Frames that follow one another in `bytes`.
    pub fn in_memory(bytes: &'a [u8], pixel: ScalarType, pixels: usize) -> Result<Self> {
        let size = pixels.saturating_mul(pixel.size());
        if size == 0 || !bytes.len().is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{} bytes are not whole frames of {pixels} pixels",
                bytes.len()
            )));
        }
        Ok(Self { pixel, pixels, count: bytes.len() / size, place: Place::Memory(bytes) })
    }

    /// The frames with these `numbers`, counted in C order over a dataset's first `scan_rank` axes.
    pub fn in_file(reader: &'a Reader, scan_rank: usize, numbers: Numbers) -> Result<Self> {
        let dataset = reader.dataset()?;
        let pixel = ScalarType::of(&dataset.datatype)
            .ok_or_else(|| Error::wrong_type("its elements need converting"))?;
        let frame = dataset.shape().get(scan_rank..).ok_or_else(|| Error::invalid("it has too few axes"))?;
        let pixels = frame.iter().fold(1_usize, |pixels, &extent| pixels.saturating_mul(extent as usize));
        if pixels == 0 || pixels > MOST_PIXELS {
            return Err(Error::invalid(format!(
                "a frame must have from 1 to {MOST_PIXELS} pixels, not the shape {frame:?}"
            )));
        }
        Ok(Self {
            pixel,
            pixels,
            count: numbers.count,
            place: Place::File { reader, dataset, scan_rank, numbers },
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `work` on the frames in order, as many at a time as keep all threads busy in bounded memory.
    /// `extra_bytes` is what the work holds for each frame.
    pub(crate) fn for_each_round(
        &self,
        extra_bytes: usize,
        mut work: impl FnMut(Range<usize>, &[Frame]) -> Result<()>,
    ) -> Result<()> {
        let (size, threads) = (self.pixels * self.pixel.size(), settings::threads());
        let length = (threads * ROUND_BYTES / (size + extra_bytes)).min(LONGEST_ROUND).max(2 * threads);
        let length = length.next_multiple_of(LANES);
        let mut chunks: Vec<EncodedChunk> = Vec::new();
        let round_from = |first: usize| first.min(self.count)..self.count.min(first + length);
        // A remote file fetches each round while the one before is worked on.
        let prefetch = |round| match &self.place {
            Place::Memory(_) => Ok(None),
            Place::File { reader, dataset, scan_rank, numbers } => dataset
                .prefetch(reader, round, &|index| select(dataset.shape(), *scan_rank, numbers.get(index)))
                .map(Some),
        };
        let mut next = prefetch(round_from(0))?;
        for first in (0..self.count).step_by(length) {
            let round = round_from(first);
            let _fetched = std::mem::replace(&mut next, prefetch(round_from(first + length))?);
            let frames: Vec<_> = match &self.place {
                Place::Memory(bytes) => {
                    bytes.chunks(size).skip(first).take(length).map(Frame::Decoded).collect()
                }
                Place::File { reader, dataset, scan_rank, numbers } => {
                    chunks.resize_with(round.len(), EncodedChunk::default);
                    tasks::for_each(&mut chunks, |index, chunk| {
                        let frame = select(dataset.shape(), *scan_rank, numbers.get(first + index))?;
                        dataset.read_encoded(reader, &frame, LARGEST_BLOCK, chunk)
                    })?;
                    chunks.iter().map(EncodedChunk::contents).collect()
                }
            };
            work(round, &frames)?;
        }
        Ok(())
    }
}

/// One frame. A number past the last gives a selection that the dataset refuses.
fn select(shape: &[u64], scan_rank: usize, mut number: u64) -> Result<Selection> {
    let mut axes: Vec<_> = shape.iter().map(|&extent| Axis::range(0..extent)).collect();
    for axis in (0..scan_rank).rev() {
        let extent = if axis == 0 { u64::MAX } else { shape[axis].max(1) };
        axes[axis] = Axis::stepped(number % extent, 1, 1);
        number /= extent;
    }
    Selection::new(axes)
}
