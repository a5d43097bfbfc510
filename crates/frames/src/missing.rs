//! The frames of a dataset that were never written, or whose source is not there.

use std::collections::BTreeSet;
use std::ops::Range;

use hyperslab_engine::runtime::host;
use hyperslab_engine::{Axis, Dataset, Error, Reader, Result, Selection};

/// The most frames of a virtual dataset that are judged at once, because strided mappings list their rows.
const MOST_VIRTUAL_FRAMES: u64 = 1 << 20;

#[derive(Default)]
pub struct Missing {
    /// Of the absent sources.
    pub names: BTreeSet<Vec<u8>>,
    /// Ascending runs of frames, counted in C order.
    pub frames: Vec<Range<u64>>,
}

/// The first `scan_rank` axes count frames. A frame is missing if any of its pixels is, but for those that a
/// virtual dataset maps in no frame: the gaps between a detector's modules.
pub fn missing_frames(reader: &Reader, scan_rank: usize, wanted: Range<u64>) -> Result<Missing> {
    let dataset = reader.dataset()?;
    let scan = dataset.shape().get(..scan_rank).ok_or_else(|| Error::invalid("it has too few axes"))?;
    let gaps = dataset.unmapped_pixels(reader, scan_rank)?.unwrap_or_default();
    let pixels = product(dataset.shape()[scan_rank..].iter().copied());
    let needed = pixels - gaps.iter().map(|&gap| u64::from(gap)).sum::<u64>();
    let mut search = Search { reader, dataset: &dataset, wanted, pixels, needed, found: Missing::default() };
    search.bisect(&mut scan.iter().map(|&extent| 0..extent).collect::<Vec<_>>(), 0)?;
    Ok(search.found)
}

/// Whether each frame is compressed in chunks of its own. Only then does it take no space before it is written.
pub fn has_own_chunks(reader: &Reader) -> Result<bool> {
    reader.dataset()?.is_stored_so(reader, |stored| {
        let is_flat = |shape: &[u64]| shape.iter().rev().skip(2).all(|&extent| extent == 1);
        !stored.filters.is_empty() && stored.chunking().is_ok_and(|chunks| is_flat(&chunks.shape))
    })
}

fn product(extents: impl Iterator<Item = u64>) -> u64 {
    extents.fold(1, u64::saturating_mul)
}

struct Search<'a> {
    reader: &'a Reader<'a>,
    dataset: &'a Dataset,
    wanted: Range<u64>,
    pixels: u64,
    /// The pixels in a frame that are not gaps.
    needed: u64,
    found: Missing,
}

impl Search<'_> {
    /// Halves a box of the scan, whose frames are numbered from `first`, until each part is whole or empty.
    fn bisect(&mut self, scan: &mut [Range<u64>], first: u64) -> Result<()> {
        let frames_in = |scan: &[Range<u64>]| product(scan.iter().map(|axis| axis.end - axis.start));
        let frames = first..first.saturating_add(frames_in(scan));
        if frames.start.max(self.wanted.start) >= frames.end.min(self.wanted.end) {
            return Ok(());
        }
        host::check_interrupt()?;
        let (count, longer) = (frames_in(scan), scan.iter().position(|axis| axis.end - axis.start > 1));
        let can_judge = self.wanted.start <= frames.start
            && frames.end <= self.wanted.end
            && isize::try_from(count.saturating_mul(self.pixels)).is_ok()
            && (count <= MOST_VIRTUAL_FRAMES || !self.dataset.is_virtual());
        if can_judge || longer.is_none() {
            let frame = self.dataset.shape()[scan.len()..].iter().map(|&extent| 0..extent);
            let selection = Selection::new(scan.iter().cloned().chain(frame).map(Axis::range))?;
            let found = self.dataset.coverage(self.reader, &selection, &mut self.found.names)?;
            let is_whole = found.written == found.mapped && found.written as u64 >= count * self.needed;
            if is_whole && !(found.may_overlap && longer.is_some()) {
                return Ok(());
            }
            if found.written == 0 || longer.is_none() {
                match self.found.frames.last_mut().filter(|last| last.end == frames.start) {
                    Some(last) => last.end = frames.end,
                    None => self.found.frames.push(frames),
                }
                return Ok(());
            }
        }
        let Some(axis) = longer else { return Ok(()) };
        let whole = scan[axis].clone();
        let middle = whole.start.midpoint(whole.end);
        scan[axis] = whole.start..middle;
        let second = first.saturating_add(frames_in(scan));
        self.bisect(scan, first)?;
        scan[axis] = middle..whole.end;
        self.bisect(scan, second)?;
        scan[axis] = whole;
        Ok(())
    }
}
