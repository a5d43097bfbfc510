//! What a virtual dataset says of its sources. Opening them is for `file`, and reading them for `read`.

mod lazy_mappings;
mod list;
mod mapping;

use hyperslab_format::HeapId;
use hyperslab_format::message::Dataspace;
pub(crate) use lazy_mappings::LazyMappings;
pub(crate) use list::MappingList;
pub(crate) use mapping::{Mapping, expand_name};
use once_cell::race::OnceBox;

use crate::Selection;

/// A virtual dataset's mappings. Those of a version with many chunks are read only as they are needed.
pub(crate) struct Mappings {
    pub id: Option<HeapId>,
    pub space: Dataspace,
    /// Empty while `lazy` serves.
    pub list: OnceBox<MappingList>,
    pub lazy: Option<LazyMappings>,
    /// Whether this process can make any source grow, and the dataset with it.
    pub may_grow: bool,
}

impl Mappings {
    pub fn cross_files(&self) -> bool {
        self.list.get().is_some_and(|list| list.all.iter().any(|mapping| *mapping.file != *b"."))
    }

    /// Whether any selected element may be mapped.
    pub fn touch(&self, selection: &Selection) -> bool {
        self.list.get().is_none_or(|list| list.touching(selection).next().is_some())
    }
}
