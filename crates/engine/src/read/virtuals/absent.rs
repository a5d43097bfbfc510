//! The sources of a virtual dataset that are not there, for callers that can do without their elements.

use std::ops::Range;

use super::mapping::Mapping;
use super::sources::open_source;
use crate::file::Relation;
use crate::runtime::host;
use crate::{Dataset, Reader, Result, Selection};

/// One mapping, whose file or dataset is missing.
pub struct AbsentSource<'a>(&'a Mapping);

impl Dataset {
    /// A dataset that is not virtual has none.
    pub fn absent_sources(&self, reader: &Reader) -> Result<Vec<AbsentSource<'_>>> {
        let Some(mappings) = &self.mappings else { return Ok(Vec::new()) };
        let mut absent = Vec::new();
        for same in mappings.list(reader)?.all.chunk_by(Mapping::has_source_of) {
            host::check_interrupt()?;
            match open_source(reader, Relation::VirtualSource, &same[0].file, &same[0].dataset) {
                Err(error) if error.is_absence() => absent.extend(same.iter().map(AbsentSource)),
                opened => drop(opened?),
            }
        }
        Ok(absent)
    }
}

impl AbsentSource<'_> {
    /// Its file's name, or its path if it is in the virtual dataset's own file.
    pub fn name(&self) -> &[u8] {
        if *self.0.file == *b"." { &self.0.dataset } else { &self.0.file }
    }

    /// Where its elements lie along an axis of the virtual dataset.
    pub fn bounds(&self, axis: usize) -> Range<u64> {
        self.0.target.bounds(axis)
    }

    pub fn supplies(&self, selection: &Selection) -> Result<bool> {
        self.0.supplies(selection)
    }
}
