//! Mappings with an unlimited axis, which take their length from the sources that exist.

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Bytes, Dims, StoredSelection, VirtualMapping};

use super::mapping::Mapping;
use super::pattern::{MAX_ROWS, Pattern, too_many_rows};
use super::sources::open_source;
use crate::file::Relation;
use crate::runtime::host;
use crate::{Error, Reader, Result};

/// A source name with `%%` as `%` and `%b` as the number of a block.
pub(super) fn expand(name: &Bytes, block: u64) -> Bytes {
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

/// The shape of a source, or `None` if it does not exist yet. Sets `is_written` if this process writes its file.
fn source_shape(reader: &Reader, file: &[u8], dataset: &[u8], is_written: &mut bool) -> Result<Option<Dims>> {
    host::check_interrupt()?;
    match open_source(reader, Relation::VirtualSource, file, dataset) {
        Ok(node) => node.read_beside(reader, |source| {
            *is_written |= source.snapshot.is_writable();
            Ok(Some(source.dataset()?.shape().into()))
        }),
        Err(error) if error.is_absence() => Ok(None),
        Err(error) => Err(error),
    }
}

/// The mappings as they are now, and whether this process can make any grow. `space` gets the extent that they reach.
pub(super) fn resolve(
    reader: &Reader,
    stored: Vec<VirtualMapping>,
    space: &mut Dataspace,
) -> Result<(Vec<Mapping>, bool)> {
    let mut mappings = Vec::with_capacity(stored.len());
    let mut growing = vec![false; space.shape.len()];
    let (mut rows_left, mut is_written) = (MAX_ROWS, reader.snapshot.is_writable());
    for mapping in stored {
        let Some((axis, slabs)) = mapping.target.unlimited() else {
            let mapping = Mapping::fixed(mapping, &space.shape)?;
            rows_left = rows_left.checked_sub(mapping.target.listed_rows()).ok_or_else(too_many_rows)?;
            mappings.push(mapping);
            continue;
        };
        let target = Pattern::new(&mapping.target, &space.shape)?;
        let (file, dataset) = (expand(&mapping.file, 0), expand(&mapping.dataset, 0));
        growing[axis] = true;
        if let Some((source_axis, _)) = mapping.source.unlimited() {
            let Some(shape) = source_shape(reader, &file, &dataset, &mut is_written)? else { continue };
            let len =
                Pattern::new(&mapping.source, &shape)?.lines()[source_axis].count_below(shape[source_axis]);
            let (target, source_len) = (target.resized(axis, len), Some((source_axis, len)));
            mappings.push(Mapping { file, dataset, source: mapping.source, source_len, target });
            continue;
        }
        if (expand(&mapping.file, 1), expand(&mapping.dataset, 1)) == (file, dataset) {
            return Err(Error::damaged("an unlimited virtual mapping has one source of a fixed size"));
        }
        // One source for each block, up to the first that is missing.
        for block in 0.. {
            let (file, dataset) = (expand(&mapping.file, block), expand(&mapping.dataset, block));
            if source_shape(reader, &file, &dataset, &mut is_written)?.is_none() {
                break;
            }
            let mut slabs = slabs.to_vec();
            slabs[axis].start = slabs[axis].start.saturating_add(block.saturating_mul(slabs[axis].stride));
            slabs[axis].count = 1;
            let target = Pattern::new(&StoredSelection::Regular(slabs), &space.shape)?;
            mappings.push(Mapping {
                file,
                dataset,
                source: mapping.source.clone(),
                source_len: None,
                target,
            });
        }
    }
    mappings.retain(|mapping| mapping.target.count() > 0);
    for axis in (0..growing.len()).filter(|&axis| growing[axis]) {
        let reached = mappings.iter().map(|mapping| mapping.target.bounds(axis).end).max().unwrap_or(0);
        space.shape[axis] = reached.min(space.max_shape[axis]).min(i64::MAX as u64);
    }
    Ok((mappings, is_written && growing.contains(&true)))
}
