//! The consumer that lets many threads fill separate parts of one buffer.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use hyperslab_convert::Conversion;
use hyperslab_memory as memory;

use super::Consumer;
use crate::select::copy_run;
use crate::{Error, Result, Run, Runs, Selection};

/// A buffer laid out as a selection says.
///
/// Only the read path can make [`Runs`], and those in flight at one time never share a place: they come
/// from different cells of one selection, whose elements each have their own.
pub(super) struct Output<'a> {
    start: *mut u8,
    len: usize,
    size: usize,
    conversion: &'a Conversion,
    /// Whether to fail on a value that the conversion refuses to lose.
    strict: bool,
    _buffer: PhantomData<&'a mut [u8]>,
}

// SAFETY: threads write only to the places of their own runs, which are disjoint, as said above.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub fn new(
        selection: &Selection,
        stored_size: usize,
        conversion: &'a Conversion,
        strict: bool,
        buffer: &'a mut [u8],
    ) -> Result<Self> {
        let size = conversion.to_size();
        if selection.broadcast
            || conversion.from_size() != stored_size
            || selection.buffer_len.checked_mul(size) != Some(buffer.len())
        {
            return Err(Error::invalid("the buffer does not fit the selection"));
        }
        Ok(Self {
            start: buffer.as_mut_ptr(),
            len: buffer.len(),
            size,
            conversion,
            strict,
            _buffer: PhantomData,
        })
    }

    /// Calls `write` with bytes that must be whole places of the caller's run, with none between them.
    #[inline]
    fn with<T>(&self, range: Range<usize>, write: impl FnOnce(&mut [u8]) -> T) -> T {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the buffer, which is borrowed for `'a`, and belongs to this run alone.
        write(unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) })
    }

    #[inline(always)]
    fn copy(&self, stored: &[u8], run: Run) {
        // Listed rows come as very many short runs, each of which should cost one copy and no more.
        if run.count == 1 || !run.is_contiguous() {
            return self.copy_spaced(stored, run);
        }
        let (start, length) = (run.place * self.size, run.count * self.size);
        self.with(start..start + length, |to| {
            to.copy_from_slice(&stored[run.stored * self.size..][..length])
        });
    }

    #[inline]
    fn copy_spaced(&self, stored: &[u8], run: Run) {
        let size = self.size;
        if run.count == 1 || run.place_step.abs() == 1 {
            let from = &stored[run.stored_bytes(size)];
            self.with(run.place_bytes(size), |to| {
                copy_run(size, run.count, from, run.stored_step as isize, to, run.place_step)
            });
        } else {
            for (from, place) in run.pairs() {
                let from = &stored[from * size..][..size];
                self.with(place * size..(place + 1) * size, |to| copy_run(size, 1, from, 1, to, 1));
            }
        }
    }

    fn convert(&self, stored: &[u8], run: Run) {
        for part in run.contiguous_parts() {
            let from = &stored[part.stored_bytes(self.conversion.from_size())];
            self.with(part.place_bytes(self.size), |to| self.conversion.apply(from, to));
        }
    }

    fn check(&self, stored: &[u8]) -> Result<()> {
        let advised = |cause| format!("{cause}; to read what fits of it, open the file with strict=False");
        self.conversion.check(stored).map_err(|cause| Error::invalid(advised(cause)))
    }
}

impl Consumer for Output<'_> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        if self.conversion.is_identity() {
            runs.for_each(|run| self.copy(stored, run));
            return Ok(());
        }
        if self.strict && self.conversion.can_refuse() {
            let check = |part: Run| self.check(&stored[part.stored_bytes(self.conversion.from_size())]);
            runs.try_for_each(|run| run.contiguous_parts().try_for_each(check))?;
        }
        runs.for_each(|run| self.convert(stored, run));
        Ok(())
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let zeros = memory::zeroed(self.conversion.from_size())?;
        let value = value.unwrap_or(&zeros);
        if self.strict {
            self.check(value)?;
        }
        if self.conversion.keeps_target() {
            runs.for_each(|run| self.convert(value, Run { stored: 0, stored_step: 0, ..run }));
            return Ok(());
        }
        let mut element = memory::zeroed(self.size)?;
        self.conversion.apply(value, &mut element);
        let uniform = element.iter().all(|&byte| byte == element[0]);
        runs.for_each(|run| match uniform && run.place_step.abs() == 1 {
            true => self.with(run.place_bytes(self.size), |to| to.fill(element[0])),
            false => self.copy(&element, Run { stored: 0, stored_step: 0, ..run }),
        });
        Ok(())
    }

    fn in_place(&self, run: Run, produce: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<bool> {
        if !(self.conversion.is_identity() && run.is_contiguous()) {
            return Ok(false);
        }
        self.with(run.place_bytes(self.size), produce).map(|()| true)
    }
}
