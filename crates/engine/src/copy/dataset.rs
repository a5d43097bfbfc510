//! A dataset's new header, and the choice of how its elements travel.

use hyperslab_codecs::id;
use hyperslab_format::message::{FillValue, Filter, Layout};
use hyperslab_format::{MessageKind, ObjectHeader, UNLIMITED, VirtualMapping};
use hyperslab_memory as memory;

use super::Recipe;
use super::copier::{Copier, is_unreadable};
use super::pointers::{refit, type_message};
use crate::file::raw_files::RawFiles;
use crate::write::{check_chunk_shape, empty_chunks};
use crate::{Dataset, Error, NewDataset, NewLayout, Reader, Result, Snapshot};

/// A stored filter as a user would ask for it. Only bitshuffle moves its options when it is completed.
fn as_options(filter: &Filter) -> Filter {
    let added = if filter.id == id::BITSHUFFLE { 3 } else { 0 };
    Filter { params: filter.params.get(added..).unwrap_or_default().to_vec(), ..filter.clone() }
}

impl<'a> Copier<'a> {
    fn recipe(&self, dataset: &Dataset) -> Option<&'a Recipe> {
        self.repack.recipes.get(&dataset.address)
    }

    /// The header, with no pointers yet in its fill value or its compact elements.
    pub(super) fn dataset_header(
        &mut self,
        from: &Snapshot,
        file: usize,
        path: &[u8],
        header: &ObjectHeader,
    ) -> Result<ObjectHeader> {
        let (into, source) = (self.editor.snapshot, Dataset::parse(from, header)?);
        source.space.check_fits(into.widths())?;
        let datatype = refit(&source.datatype, from, into);
        let value = source.fill.value.clone().filter(|_| !datatype.holds_pointers());
        let mut space = source.space.clone();
        let unlimited = self.recipe(&source).map_or(&[][..], |recipe| &recipe.unlimited);
        for (axis, limit) in space.max_shape.iter_mut().enumerate() {
            *limit = if unlimited.contains(&axis) { UNLIMITED } else { *limit };
        }
        let new = NewDataset {
            stored: datatype.into(),
            space,
            layout: match &source.external[..] {
                [] => NewLayout::Contiguous,
                files => NewLayout::External(files.to_vec()),
            },
            fill: FillValue { value, ..source.fill },
            track_order: header.tracks_attribute_order(),
        };
        let (layout, filters) = self.storage(from, path, &source, &new)?;
        source.external.iter().for_each(|file| self.uses_file(&file.name, path));
        let named = header.find(MessageKind::DATATYPE).map(|message| message.shared_owner(from.widths()));
        let named = named.transpose()?.flatten();
        let datatype = match named {
            Some(named) => self.share_type(from, file, named)?,
            None => type_message(&header.required(from, MessageKind::DATATYPE)?, from, into)?,
        };
        new.write_header(self.editor.writer, (&datatype, named.is_some()), &layout, &filters)
    }

    fn storage(
        &mut self,
        from: &Snapshot,
        path: &[u8],
        source: &Dataset,
        new: &NewDataset,
    ) -> Result<(Layout, Vec<Filter>)> {
        let (datatype, into) = (&new.stored.datatype, self.editor.writer);
        let bytes = source.space.count().saturating_mul(datatype.size as u64);
        let old_chunks = source.chunking().ok().map(|chunking| &chunking.shape);
        let (shape, filters) = match (self.recipe(source), &source.layout) {
            (_, Layout::Virtual(id)) => {
                let mappings = id.map(|id| VirtualMapping::read_all(from, id)).transpose()?;
                let names = mappings.iter().flatten().map(|mapping| &mapping.file[..]);
                names.filter(|name| *name != b".").for_each(|name| self.uses_file(name, path));
                let id = mappings.map(|mappings| into.store_mappings(&mappings)).transpose()?;
                return Ok((Layout::Virtual(id), Vec::new()));
            }
            (Some(recipe), _) if source.external.is_empty() => {
                check_chunk_shape(&recipe.chunks, source.shape())?;
                (&recipe.chunks, recipe.filters.as_ref())
            }
            (_, Layout::Chunked(chunking)) => (&chunking.shape, None),
            (_, Layout::Compact(stored)) => {
                source.check_storage(from)?;
                let stored = match datatype.holds_pointers() {
                    true => memory::zeroed(bytes as usize)?.into(),
                    false => stored.slice(0..bytes as usize),
                };
                return Ok((Layout::Compact(stored), Vec::new()));
            }
            (_, Layout::Contiguous { .. }) => {
                return Ok((Layout::Contiguous { address: None, size: Some(bytes) }, Vec::new()));
            }
        };
        let filters = match filters {
            None if old_chunks == Some(shape) && datatype.size == source.datatype.size => {
                source.filters.clone()
            }
            None => new.complete(shape, &source.filters.iter().map(as_options).collect::<Vec<_>>())?,
            Some(filters) => new.complete(shape, filters)?,
        };
        Ok((empty_chunks(shape, datatype.size), filters))
    }

    fn copy_fill(&mut self, source: &Reader, dataset: &Dataset) -> Result<()> {
        let (into, Some(value)) = (self.editor.snapshot, dataset.declared_fill()?) else { return Ok(()) };
        let target = into.object(self.task.target)?.plain_dataset(into)?;
        let value = self
            .translated(source, &dataset.datatype, &target.datatype, value)
            .map_err(|error| error.during("the fill value"))?;
        let fill = FillValue { value: Some(value.into()), ..dataset.fill };
        let fill = fill.for_type(&target.datatype).encode(&target.layout);
        self.editor.txn.replace_message(target.address, MessageKind::FILL_VALUE, &fill)
    }

    pub(super) fn copy_elements(&mut self, source: &Reader) -> Result<()> {
        let (into, dataset) = (self.editor.snapshot, source.object.plain_dataset(source.snapshot)?);
        let holds_pointers = dataset.datatype.holds_pointers();
        if holds_pointers {
            self.or_lose("its fill value", |copier| copier.copy_fill(source, &dataset))?;
        }
        let target = into.object(self.task.target)?.plain_dataset(into)?;
        if !dataset.external.is_empty() {
            if holds_pointers && !source.node.shares_file_with(self.editor.node) {
                let message = "its external files hold pointers, which mean nothing in another file";
                return Err(Error::unsupported(message));
            }
            let copy = RawFiles::new(self.editor.node.file(), &target);
            RawFiles::new(source.node.file(), &dataset).pass_on(copy, self.repack.destination.as_deref())?;
        }
        if let Some(other) = self.recipe(&dataset).and_then(|recipe| recipe.elements.as_ref()) {
            return other.read(|other| {
                let given = other.dataset()?;
                if given.datatype != dataset.datatype || given.shape() != dataset.shape() {
                    return Err(Error::invalid("the elements to take have another type or shape"));
                }
                // Heap addresses in this file are not those of the source.
                self.collection = None;
                let result = self.transfer(other, &given, &target);
                self.collection = None;
                result
            });
        }
        self.transfer(source, &dataset, &target)
    }

    fn transfer(&mut self, source: &Reader, dataset: &Dataset, target: &Dataset) -> Result<()> {
        let is_elsewhere =
            matches!(dataset.layout, Layout::Virtual(_) | Layout::Contiguous { address: None, .. });
        if is_elsewhere || dataset.space.count() == 0 {
            return Ok(());
        }
        dataset.check_storage(source.snapshot)?;
        let same_filter = |(a, b): (&Filter, &Filter)| (a.id, &a.params) == (b.id, &b.params);
        match (&dataset.layout, &target.layout) {
            _ if dataset.datatype.holds_pointers() => self.recode(source, dataset, target),
            (_, Layout::Compact(bytes)) => self.report(bytes.len() as u64),
            (Layout::Contiguous { address: Some(address), .. }, Layout::Contiguous { .. }) => {
                match self.copy_array(source.snapshot, *address, dataset.decoded_bytes()) {
                    Err(error) if self.repack.salvage && is_unreadable(&error) => {
                        self.recode(source, dataset, target)
                    }
                    result => result,
                }
            }
            (Layout::Chunked(old), Layout::Chunked(new))
                if old.shape == new.shape
                    && dataset.filters.len() == target.filters.len()
                    && dataset.filters.iter().zip(&target.filters).all(same_filter) =>
            {
                self.copy_chunks(source.snapshot, dataset)
            }
            _ => self.recode(source, dataset, target),
        }
    }
}
