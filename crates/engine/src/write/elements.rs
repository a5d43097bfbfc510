//! The caller's elements on their way into a dataset.

use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::message::Layout;

use super::Editor;
use crate::runtime::{buffer, host};
use crate::select::copy_run;
use crate::{Dataset, Error, Result, Runs, Selection};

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
        runs.for_each(|run| {
            let (from, to) = (&self.bytes[run.place_bytes(size)], &mut stored[run.stored_bytes(stored_size)]);
            if self.conversion.is_identity() {
                copy_run(size, run.count, from, run.place_step, to, run.stored_step as isize);
            } else if run.is_contiguous() {
                self.conversion.apply(from, to);
            } else {
                for (at, place) in run.pairs() {
                    self.conversion.apply(
                        &self.bytes[place * size..][..size],
                        &mut stored[at * stored_size..][..stored_size],
                    );
                }
            }
        });
    }
}

type ToSource<'a> = dyn Fn(&Editor, &Selection, Elements) -> Result<()> + 'a;

impl Editor<'_> {
    /// Writes `elements`, laid out as `selection` says. Of repeated elements the last one stays.
    pub fn write(&self, selection: &Selection, elements: Elements) -> Result<()> {
        self.write_through(selection, elements, &|source, part, elements| source.write(part, elements))
    }

    /// Like [`write`](Self::write), but `to_source` writes to each source of a virtual dataset.
    pub fn write_through(
        &self,
        selection: &Selection,
        elements: Elements,
        to_source: &ToSource,
    ) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        selection.check(dataset.shape())?;
        if dataset.space.null {
            return Err(Error::wrong_type("an empty dataset cannot be written to"));
        }
        if selection.count() == 0 {
            return Ok(());
        }
        elements.check(selection.buffer_len, dataset.datatype.size)?;
        if selection.broadcast && dataset.datatype.holds_pointers() {
            return Err(Error::invalid(
                "variable-length values cannot be broadcast, as each needs a heap object of its own",
            ));
        }
        dataset.check_storage(self.snapshot)?;
        self.note_rows(&dataset, || selection.rows())?;
        match &dataset.layout {
            Layout::Chunked(_) => self.write_chunked(dataset, selection, elements),
            Layout::Virtual(_) => self.write_virtual(&dataset, selection, elements, to_source),
            _ => host::detached(|| self.write_flat(&dataset, selection, elements)),
        }?;
        // Elements that only wait in memory are a step of an indivisible change too.
        self.writer.note_step();
        Ok(())
    }

    fn write_virtual(
        &self,
        dataset: &Dataset,
        selection: &Selection,
        elements: Elements,
        to_source: &ToSource,
    ) -> Result<()> {
        let Some(mappings) = dataset.mappings.as_ref().filter(|_| !elements.conversion.keeps_target()) else {
            return Err(Error::wrong_type("only whole elements can be written to a virtual dataset"));
        };
        let mut bytes = buffer::zeroed(selection.buffer_len * dataset.datatype.size)?;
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
            // Other versions share these chunks, by whatever link this one was reached.
            if source.known_path().is_some_and(|path| path.starts_with(b"/_version_data/")) {
                return Err(Error::new(crate::ErrorKind::ReadOnly, "a committed version is read-only"));
            }
            let described = source.read_beside(&reader, |source| source.dataset())?;
            // A filter that is not ours may be missing, which must show before the first source has changed.
            if !parts.is_empty()
                && let Ok(chunking) = described.chunking()
                && !described.pipeline(chunking).is_builtin()
                && !tried.contains(&described.filters)
            {
                described.pipeline(chunking).encode(&buffer::zeroed(chunking.chunk_bytes() as usize)?)?;
                tried.push(described.filters.clone());
            }
            let conversion = conversion_for(&source, &described)?;
            parts.push((source, part, conversion));
        }
        self.indivisibly(|| {
            crate::read::nested(|| {
                parts.iter().try_for_each(|(source, part, conversion)| {
                    self.beside(source, |source| {
                        to_source(source, part, Elements { conversion, bytes: &bytes })
                    })
                })
            })
        })
    }
}
