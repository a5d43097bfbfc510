//! The caller's elements on their way into a dataset.

use std::ops::Range;

use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::message::Layout;
use hyperslab_memory::{self as memory, CACHE_LINE, prefetch};

use super::Editor;
use super::chunked::PlacedAhead;
use super::editor::Role;
use crate::hook::{self, Write};
use crate::runtime::{changes, host};
use crate::select::{copy_run, repeat_first};
use crate::{Dataset, Error, Result, Runs, Selection};

const ROWS_AHEAD: usize = 4;
const LONGEST_PREFETCHED: usize = 2048;

/// A buffer, and the conversion from its elements to stored ones. That has no slots, and has been
/// [checked](Conversion::check).
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub conversion: &'a Conversion,
    pub bytes: &'a [u8],
}

impl<'a> Elements<'a> {
    pub(super) fn check(&self, count: usize, stored_size: usize) -> Result<()> {
        let fits = count.checked_mul(self.conversion.from_size()) == Some(self.bytes.len());
        if fits && self.conversion.to_size() == stored_size {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{} elements were given for {count}",
            self.bytes.len() / self.conversion.from_size()
        )))
    }

    /// The stored bytes of `runs`, if they lie in the buffer as they are.
    pub(super) fn borrow(&self, runs: &Runs) -> Option<&'a [u8]> {
        let run = runs.as_contiguous().filter(|_| self.conversion.is_identity())?;
        Some(&self.bytes[run.place_bytes(self.conversion.to_size())])
    }

    /// Puts the elements of `runs` where they belong in `stored`.
    pub(super) fn put(&self, runs: &Runs, stored: &mut [u8]) {
        let (size, stored_size) = (self.conversion.from_size(), self.conversion.to_size());
        let mut last_start = 0;
        runs.for_each(|run| {
            // The rows of a chunk lie far apart in the buffer, and the processor does not look that far ahead.
            let Range { start, end } = run.place_bytes(size);
            let ahead = ROWS_AHEAD * start.saturating_sub(std::mem::replace(&mut last_start, start));
            if (CACHE_LINE..LONGEST_PREFETCHED).contains(&(end - start)) {
                let later = self.bytes.get(start + ahead..end + ahead).unwrap_or_default();
                later.iter().step_by(CACHE_LINE).for_each(prefetch);
            }
            if self.conversion.is_identity() {
                let (from, to) = (&self.bytes[run.place_bytes(size)], &mut stored[run.stored_bytes(size)]);
                return copy_run(size, run.count, from, run.place_step, to, run.stored_step as isize);
            }
            if run.place_step == 0 && run.stored_step == 1 && !self.conversion.keeps_target() {
                let to = &mut stored[run.stored_bytes(stored_size)];
                self.conversion.apply(&self.bytes[run.place_bytes(size)], &mut to[..stored_size]);
                return repeat_first(stored_size, to);
            }
            for part in run.contiguous_parts() {
                let to = &mut stored[part.stored_bytes(stored_size)];
                self.conversion.apply(&self.bytes[part.place_bytes(size)], to);
            }
        });
    }
}

impl Editor<'_> {
    /// Writes `elements`, laid out as `selection` says. Of repeated elements the last one stays.
    pub fn write(&mut self, selection: &Selection, elements: Elements) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        selection.check(dataset.shape())?;
        if !self.check_write(&dataset, selection, elements)? {
            return Ok(());
        }
        let ahead = self.place_ahead(&dataset, dataset.shape(), selection, elements)?;
        let replaced = self.values_replaced(&dataset, selection, elements)?;
        self.change(false, |editor| editor.write_checked(selection, elements, ahead))?;
        self.release_values(replaced)?;
        self.store_due()
    }

    /// Fails unless the elements can be written, and tells whether there are any.
    pub(super) fn check_write(
        &self,
        dataset: &Dataset,
        selection: &Selection,
        elements: Elements,
    ) -> Result<bool> {
        if dataset.space.null {
            return Err(Error::wrong_type("an empty dataset cannot be written to"));
        }
        if selection.count() == 0 {
            return Ok(false);
        }
        elements.check(selection.buffer_len, dataset.datatype.size)?;
        if selection.broadcast && dataset.datatype.holds_pointers() {
            return Err(Error::invalid(
                "variable-length values cannot be broadcast, as each needs a heap object of its own",
            ));
        }
        dataset.check_storage(self.snapshot).map(|()| true)
    }

    pub(super) fn write_checked(
        &mut self,
        selection: &Selection,
        elements: Elements,
        ahead: Option<PlacedAhead>,
    ) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        self.announce(&dataset, Write::Elements(selection))?;
        match &dataset.layout {
            Layout::Chunked(_) => self.write_chunked(selection, elements, ahead),
            Layout::Virtual(_) => self.write_virtual(&dataset, selection, elements),
            _ => host::detached(|| self.write_flat(&dataset, selection, elements)),
        }?;
        // Elements that only wait in memory are a step of an indivisible change too.
        self.writer.steps.add(1);
        Ok(())
    }

    /// Tells the hooks, and those who have read ahead, what is about to happen to the dataset.
    pub(super) fn announce(&mut self, dataset: &Dataset, write: Write) -> Result<()> {
        self.writer.check_swmr(dataset, write)?;
        changes::note_write(self.snapshot.id(), dataset.address);
        hook::all().try_for_each(|hook| hook.before_write(self, dataset, write))
    }

    fn write_virtual(&mut self, dataset: &Dataset, selection: &Selection, elements: Elements) -> Result<()> {
        let Some(mappings) = dataset.mappings.as_ref().filter(|_| !elements.conversion.keeps_target()) else {
            return Err(Error::wrong_type("only whole elements can be written to a virtual dataset"));
        };
        let mut bytes = memory::zeroed(selection.buffer_len * dataset.datatype.size)?;
        elements.conversion.apply(elements.bytes, &mut bytes);
        let loss = if self.node.file().options().strict { Loss::Refuse } else { Loss::Allow };
        let conversion_for = |source: &crate::Node, described: &Dataset| {
            if described.datatype == dataset.datatype && source.shares_file_with(self.node) {
                return Ok(Conversion::identity(dataset.datatype.size));
            }
            if dataset.datatype.holds_pointers() || described.datatype.holds_pointers() {
                return Err(Error::wrong_type(
                    "variable-length values and references cannot be written to this source",
                ));
            }
            let conversion = Conversion::between(&dataset.datatype, &described.datatype, loss)?;
            conversion.check(&bytes)?;
            Ok(conversion)
        };
        let reader = self.reader()?;
        let (mut parts, mut tried) = (Vec::new(), Vec::new());
        for (source, part) in mappings.parts(&reader, selection)? {
            hook::all().try_for_each(|hook| hook.check_virtual_source(&source))?;
            let described = source.dataset_beside(&reader)?;
            // A filter that is not ours may be missing, which must show before the first source has changed.
            if !parts.is_empty()
                && described.chunk_bytes() > 0
                && !described.pipeline().is_builtin()
                && !tried.contains(&described.filters)
            {
                described.pipeline().encode(&memory::zeroed(described.chunk_bytes())?)?;
                tried.push(described.filters.clone());
            }
            let conversion = conversion_for(&source, &described)?;
            parts.push((source, part, conversion));
        }
        self.indivisibly(|editor| {
            crate::file::in_source(|| {
                parts.iter().try_for_each(|(source, part, conversion)| {
                    let elements = Elements { conversion, bytes: &bytes };
                    editor.beside_as(source, Role::Outermost, |source| source.write(part, elements))
                })
            })
        })
    }
}
