//! One source of a virtual dataset, and where it appears.

use hyperslab_format::{Bytes, StoredSelection, VirtualMapping};

use super::corner::Corner;
use super::growth::expand;
use super::pattern::Pattern;
use super::route;
use crate::error::quoted;
use crate::{Consumer, Dataset, Error, Reader, Result, Selection};

/// Any unlimited selection has been cut to what exists.
pub(super) struct Mapping {
    pub file: Bytes,
    pub dataset: Bytes,
    pub source: StoredSelection,
    /// The source's unlimited axis, if it has one, and how many coordinates are selected on it.
    pub source_len: Option<(usize, u64)>,
    pub target: Pattern,
}

impl Mapping {
    /// A mapping into a dataset of `shape`. If it can grow, it selects nothing.
    pub fn fixed(stored: VirtualMapping, shape: &[u64]) -> Result<Self> {
        Ok(Self {
            target: Pattern::new(&stored.target, shape)?,
            file: expand(&stored.file, 0),
            dataset: expand(&stored.dataset, 0),
            source: stored.source,
            source_len: None,
        })
    }

    pub fn has_source_of(&self, other: &Self) -> bool {
        self.file == other.file && self.dataset == other.dataset
    }

    /// Whether any selected element comes from this source.
    pub fn supplies(&self, selection: &Selection) -> Result<bool> {
        let (target, mut any) = (&self.target, false);
        if route::overlap(selection, target).is_some() {
            route::route(selection, target, target, &mut |part| {
                any |= part.count() > 0;
                Ok(())
            })?;
        }
        Ok(any)
    }

    /// Hands `consumer` its part of `selection`, from the source that `reader` is on.
    pub fn read(
        &self,
        reader: &Reader,
        source: &Dataset,
        selection: &Selection,
        strict: bool,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let is_fixed = self.source_len.is_none() && self.source != StoredSelection::All;
        let corner = is_fixed.then(|| Corner::find(reader, source, &self.source)).flatten();
        self.route(selection, source, strict, &mut |part| match &corner {
            Some(corner) => corner.read(reader, source, part, consumer),
            None => source.read(reader, part, consumer),
        })
    }

    /// Elements that lie past the source's end are an error if `strict`, and otherwise left out.
    pub fn route(
        &self,
        selection: &Selection,
        source: &Dataset,
        strict: bool,
        visit: &mut dyn FnMut(&Selection) -> Result<()>,
    ) -> Result<()> {
        let mut pattern = Pattern::new(&self.source, source.shape())?;
        if let Some((axis, len)) = self.source_len {
            pattern = pattern.resized(axis, len);
        } else if self.source == StoredSelection::All && pattern.count() != self.target.count() {
            // The source has more or fewer rows than when it was mapped. Any other change would shear it.
            if let Some(rows) = pattern.rows_to_match(&self.target) {
                pattern = pattern.resized(0, rows);
            }
        }
        route::route(selection, &self.target, &pattern, &mut |part| {
            match part.check(source.shape()) {
                Err(error) if !error.is_out_of_memory() => {}
                fits => return fits.and_then(|()| visit(part)),
            }
            if !strict {
                return visit(&part.clipped(source.shape()));
            }
            let name = format!("{} in {}", quoted(&self.dataset), quoted(&self.file));
            Err(Error::damaged(format!(
                "the virtual source {name} has the shape {:?}, less than is mapped; \
                 strict=False reads the rest as the fill value",
                source.shape()
            )))
        })
    }
}
