//! One source of a virtual dataset, and where it appears.

use hyperslab_format::{Bytes, StoredSelection, VirtualMapping};

use crate::error::quoted;
use crate::select::{Pattern, translate};
use crate::{Dataset, Error, Result, Selection};

/// Any unlimited selection has been cut to what exists.
pub(crate) struct Mapping {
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
            file: expand_name(&stored.file, 0),
            dataset: expand_name(&stored.dataset, 0),
            source: stored.source,
            source_len: None,
        })
    }

    pub fn has_source_of(&self, other: &Self) -> bool {
        self.file == other.file && self.dataset == other.dataset
    }

    /// How many selected elements come from this source.
    pub fn count_in(&self, selection: &Selection) -> Result<usize> {
        let mut count = 0;
        translate(selection, &self.target, &self.target, &mut |part| {
            count += part.count();
            Ok(())
        })?;
        Ok(count)
    }

    /// Calls `visit` with the selections of `source` that hold this mapping's part of `selection`.
    /// Elements that lie past the source's end are an error if `strict`, and otherwise left out.
    pub fn translate(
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
        translate(selection, &self.target, &pattern, &mut |part| {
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

/// A source name with `%%` as `%` and `%b` as the number of a block.
pub(crate) fn expand_name(name: &Bytes, block: u64) -> Bytes {
    if !name.contains(&b'%') {
        return name.clone();
    }
    let (mut expanded, mut rest) = (Vec::new(), &name[..]);
    loop {
        rest = match rest {
            [] => return expanded.into(),
            [b'%', b'b', rest @ ..] => {
                expanded.extend(block.to_string().bytes());
                rest
            }
            [byte @ b'%', b'%', rest @ ..] | [byte, rest @ ..] => {
                expanded.push(*byte);
                rest
            }
        };
    }
}
