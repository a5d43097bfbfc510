//! Virtual datasets: reads are routed to the datasets that they map.

mod absent;
mod adapter;
mod corner;
mod growth;
mod list;
mod mapping;
mod pattern;
mod probe;
mod route;
mod sources;

use hyperslab_format::message::Dataspace;
use hyperslab_format::{HeapId, VirtualMapping};
use once_cell::race::OnceBox;

use super::Consumer;
use crate::{Dataset, Node, Reader, Result, Selection};
use list::MappingList;
use probe::Probe;
pub(crate) use sources::nested;

/// A virtual dataset's mappings. Those of a version with many chunks are read only as they are needed.
pub(crate) struct Mappings {
    id: Option<HeapId>,
    space: Dataspace,
    list: OnceBox<MappingList>,
    probe: Option<Probe>,
    may_grow: bool,
}

/// All mappings, and whether this process can make any grow. `space` gets the extent that they reach.
fn read_list(reader: &Reader, id: Option<HeapId>, space: &mut Dataspace) -> Result<(Box<MappingList>, bool)> {
    let stored = id.map(|id| VirtualMapping::read_all(reader.snapshot, id)).transpose()?.unwrap_or_default();
    let (all, may_grow) = nested(|| growth::resolve(reader, stored, space))?;
    Ok((Box::new(MappingList::new(all, space.shape.len())), may_grow))
}

impl Dataset {
    /// Fails unless each of a virtual dataset's sources is a dataset that opens.
    pub fn check_sources(&self, reader: &Reader) -> Result<()> {
        self.mappings.as_ref().map_or(Ok(()), |mappings| mappings.list(reader)?.check_sources(reader))
    }
}

impl Mappings {
    /// Gives `space` the extent of any sources that can grow.
    pub fn load(reader: &Reader, id: Option<HeapId>, space: &mut Dataspace) -> Result<Self> {
        let probe = id.and_then(|id| Probe::open(reader, id, space));
        let (list, may_grow) = match probe {
            Some(_) => (OnceBox::new(), false),
            None => {
                read_list(reader, id, space).map(|(list, follows)| (OnceBox::with_value(list), follows))?
            }
        };
        Ok(Self { id, space: space.clone(), list, probe, may_grow })
    }

    fn list(&self, reader: &Reader) -> Result<&MappingList> {
        self.list.get_or_try_init(|| Ok(read_list(reader, self.id, &mut self.space.clone())?.0))
    }

    /// Runs `work` with a list of all the mappings that matter to `selection`.
    fn with_list<T>(
        &self,
        reader: &Reader,
        selection: &Selection,
        work: impl FnOnce(&MappingList) -> Result<T>,
    ) -> Result<T> {
        let probe = self.probe.as_ref().filter(|_| self.list.get().is_none());
        match probe.and_then(|probe| probe.covering(reader.snapshot, selection)) {
            Some(few) => work(&few),
            None => work(self.list(reader)?),
        }
    }

    pub fn may_grow(&self) -> bool {
        self.may_grow
    }

    fn cross_files(&self) -> bool {
        self.list.get().is_some_and(MappingList::cross_files)
    }

    /// Whether any selected element may be mapped.
    pub(super) fn touch(&self, selection: &Selection) -> bool {
        self.list.get().is_none_or(|list| list.touch(selection))
    }

    /// The source of `selection` and the elements there, if it has only one. A read reports any failure.
    pub(super) fn sole_source(&self, reader: &Reader, selection: &Selection) -> Option<(Node, Selection)> {
        self.with_list(reader, selection, |list| Ok(list.sole_source(reader, selection))).ok()?
    }

    pub fn read(
        &self,
        reader: &Reader,
        dataset: &Dataset,
        selection: &Selection,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        self.with_list(reader, selection, |list| list.read(reader, dataset, selection, consumer))
    }

    /// Each source, opened for writing, and the part of `selection` in it. All of it must be mapped.
    pub fn parts(&self, reader: &Reader, selection: &Selection) -> Result<Vec<(Node, Selection)>> {
        self.list(reader)?.parts(reader, selection)
    }
}
