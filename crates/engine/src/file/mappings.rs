//! Loading a virtual dataset's mappings. Those with an unlimited axis take their length from the sources that exist.

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Dims, HeapId, StoredSelection, VirtualMapping};
use once_cell::race::OnceBox;

use super::sources::{find_source, in_source};
use crate::runtime::settings;
use crate::select::{MAX_ROWS, Pattern, too_many_rows};
use crate::snapshot::{LazyMappings, Mapping, MappingList, Mappings, expand_name};
use crate::{Error, Reader, Result, Selection, hook};

impl Mappings {
    /// Gives `space` the extent of any sources that can grow.
    pub(super) fn load(reader: &Reader, id: Option<HeapId>, space: &mut Dataspace) -> Result<Self> {
        let are_disjoint =
            |first: &VirtualMapping| hook::all().any(|hook| hook.has_disjoint_mappings(reader, first));
        let lazy = id.and_then(|id| LazyMappings::open(reader.snapshot, id, space, are_disjoint));
        let (list, may_grow) = match lazy {
            Some(_) => (OnceBox::new(), false),
            None => read_list(reader, id, space).map(|(list, grows)| (OnceBox::with_value(list), grows))?,
        };
        Ok(Self { id, space: space.clone(), list, lazy, may_grow })
    }

    pub fn list(&self, reader: &Reader) -> Result<&MappingList> {
        self.list.get_or_try_init(|| Ok(read_list(reader, self.id, &mut self.space.clone())?.0))
    }

    /// Runs `work` with a list of all the mappings that matter to `selection`.
    pub fn with_list<T>(
        &self,
        reader: &Reader,
        selection: &Selection,
        work: impl FnOnce(&MappingList) -> Result<T>,
    ) -> Result<T> {
        let lazy = self.lazy.as_ref().filter(|_| self.list.get().is_none() && !settings::plain_reads());
        match lazy.and_then(|lazy| lazy.covering(reader.snapshot, selection)) {
            Some(few) => work(&few),
            None => work(self.list(reader)?),
        }
    }
}

/// All mappings, and whether this process can make any grow. `space` gets the extent that they reach.
fn read_list(reader: &Reader, id: Option<HeapId>, space: &mut Dataspace) -> Result<(Box<MappingList>, bool)> {
    let stored = id.map(|id| VirtualMapping::read_all(reader.snapshot, id)).transpose()?.unwrap_or_default();
    let (all, may_grow) = in_source(|| resolve(reader, stored, space))?;
    Ok((Box::new(MappingList::new(all, space.shape.len())), may_grow))
}

/// The shape of a source, or `None` if it does not exist yet. Sets `is_written` if this process writes its file.
fn source_shape(reader: &Reader, file: &[u8], dataset: &[u8], is_written: &mut bool) -> Result<Option<Dims>> {
    let Some(node) = find_source(reader, file, dataset)? else { return Ok(None) };
    node.read_beside(reader, |source| {
        *is_written |= source.snapshot.is_writable();
        Ok(Some(source.dataset()?.shape().into()))
    })
}

/// Cuts unlimited mappings to what exists.
fn resolve(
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
        let (file, dataset) = (expand_name(&mapping.file, 0), expand_name(&mapping.dataset, 0));
        growing[axis] = true;
        if let Some((source_axis, _)) = mapping.source.unlimited() {
            let Some(shape) = source_shape(reader, &file, &dataset, &mut is_written)? else { continue };
            let len =
                Pattern::new(&mapping.source, &shape)?.lines()[source_axis].count_below(shape[source_axis]);
            let (target, source_len) = (target.resized(axis, len), Some((source_axis, len)));
            mappings.push(Mapping { file, dataset, source: mapping.source, source_len, target });
            continue;
        }
        if (expand_name(&mapping.file, 1), expand_name(&mapping.dataset, 1)) == (file, dataset) {
            return Err(Error::damaged("an unlimited virtual mapping has one source of a fixed size"));
        }
        // One source for each block, up to the first that is missing.
        for block in 0.. {
            let (file, dataset) = (expand_name(&mapping.file, block), expand_name(&mapping.dataset, block));
            if source_shape(reader, &file, &dataset, &mut is_written)?.is_none() {
                break;
            }
            let mut slabs = slabs.to_vec();
            slabs[axis].start = slabs[axis].start.saturating_add(block.saturating_mul(slabs[axis].stride));
            slabs[axis].count = 1;
            let target = Pattern::new(&StoredSelection::Regular(slabs), &space.shape)?;
            let source = mapping.source.clone();
            mappings.push(Mapping { file, dataset, source, source_len: None, target });
        }
    }
    mappings.retain(|mapping| mapping.target.count() > 0);
    for axis in (0..growing.len()).filter(|&axis| growing[axis]) {
        let reached = mappings.iter().map(|mapping| mapping.target.bounds(axis).end).max().unwrap_or(0);
        space.shape[axis] = reached.min(space.max_shape[axis]).min(i64::MAX as u64);
    }
    Ok((mappings, is_written && growing.contains(&true)))
}
