//! The unit in which writes are buffered.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

pub(super) const PAGE_SIZE: u64 = 4096;

pub(super) fn page_floor(offset: u64) -> u64 {
    offset - offset % PAGE_SIZE
}

pub(super) fn page_ceiling(offset: u64) -> u64 {
    offset.next_multiple_of(PAGE_SIZE)
}

/// The pages that lie wholly in `range`.
pub(super) fn whole_pages(range: &Range<u64>) -> Range<u64> {
    let start = page_ceiling(range.start);
    start..page_floor(range.end).max(start)
}

pub(super) fn blank_page() -> Box<[u8]> {
    vec![0; PAGE_SIZE as usize].into_boxed_slice()
}

/// The part of a read or write that falls in one page.
pub(super) struct Piece {
    /// The offset of the page.
    pub(super) page: u64,
    pub(super) in_page: Range<usize>,
    pub(super) in_buffer: Range<usize>,
}

impl Piece {
    pub(super) fn split(offset: u64, length: usize) -> impl Iterator<Item = Self> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let position = offset + done as u64;
            let start = (position % PAGE_SIZE) as usize;
            let count = (PAGE_SIZE as usize - start).min(length - done);
            done += count;
            let (in_page, in_buffer) = (start..start + count, done - count..done);
            (count > 0).then_some(Self { page: page_floor(position), in_page, in_buffer })
        })
    }

    pub(super) fn in_file(&self) -> Range<u64> {
        self.page + self.in_page.start as u64..self.page + self.in_page.end as u64
    }

    pub(super) fn is_whole(&self) -> bool {
        self.in_page.len() as u64 == PAGE_SIZE
    }
}

/// A whole page, as the transaction sees it.
#[derive(Default)]
pub(super) struct Page {
    pub(super) bytes: Box<[u8]>,
    /// Spans the bytes that are not yet on disk.
    pub(super) dirty: Range<usize>,
    /// Differs from the last commit where that must not change, so it reaches its place by the journal.
    pub(super) journaled: bool,
    /// Is being written out, to be evicted.
    pub(super) leaving: bool,
    /// Is here only because large writes began or ended in it.
    at_edge: AtomicBool,
    last_use: AtomicU64,
}

impl Page {
    pub(super) fn new(bytes: Box<[u8]>) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub(super) fn is_at_edge(&self) -> bool {
        self.at_edge.load(Relaxed)
    }

    pub(super) fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    /// Threads that race on the `clock` only blur the order of eviction.
    pub(super) fn note_use(&self, clock: &AtomicU64, at_edge: bool) {
        let now = clock.load(Relaxed) + 1;
        clock.store(now, Relaxed);
        self.last_use.store(now, Relaxed);
        self.at_edge.store(at_edge, Relaxed);
    }

    pub(super) fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub(super) fn write(&mut self, range: Range<usize>, bytes: &[u8], protected: bool) {
        self.bytes[range.clone()].copy_from_slice(bytes);
        self.dirty = if self.is_dirty() {
            self.dirty.start.min(range.start)..self.dirty.end.max(range.end)
        } else {
            range
        };
        self.journaled |= protected;
    }
}

/// Collects the parts of a buffer that go to or come from the file, merging those that adjoin in both.
#[derive(Default)]
pub(super) struct Transfers(pub(super) Vec<(u64, Range<usize>)>);

impl Transfers {
    pub(super) fn in_file(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(offset, part)| *offset..offset + part.len() as u64)
    }

    pub(super) fn push(&mut self, offset: u64, in_buffer: Range<usize>) {
        match self.0.last_mut() {
            Some((start, last)) if last.end == in_buffer.start && *start + last.len() as u64 == offset => {
                last.end = in_buffer.end;
            }
            _ => self.0.push((offset, in_buffer)),
        }
    }
}
