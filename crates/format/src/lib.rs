//! The structures of the HDF5 file format: bytes to values and back.
//!
//! Section numbers refer to the HDF5 File Format Specification, version 3.0. Nothing here knows
//! about threads, filters or Python; bytes come through a [`Source`].

mod address;
mod attributes;
mod btree;
mod bytes;
mod cache_image;
mod checksum;
mod chunks;
mod cursor;
mod dense;
mod encoder;
mod error;
mod extension;
mod group;
mod header;
mod heap;
pub mod limits;
pub mod message;
mod selection;
mod sink;
mod source;
mod superblock;
#[cfg(test)]
mod testing;
mod usage;
mod virtual_map;

pub use address::{Address, Widths};
pub use attributes::Attributes;
pub use btree::BTreeCursor;
pub use bytes::Bytes;
pub use cache_image::read_cache_image;
pub use chunks::{ChunkIndex, ChunkRecord};
pub use error::{Error, Result};
pub use extension::{PAGE_SIZES, create_paged_extension, page_size, refusal_to_edit};
pub use group::Links;
pub use header::{
    CONSTANT, HeaderOptions, Message, MessageKind, NewMessage, ObjectHeader, ObjectKind, SHARED, UNSHARABLE,
    shared_pointer,
};
pub use heap::{Collection, GlobalHeapWriter, HeapId, Sequence};
pub use message::NewAttribute;
pub use selection::{Region, Slab, StoredSelection};
pub use sink::{Sink, Turn, VisitExtent};
pub use source::Source;
pub use superblock::Superblock;
pub use usage::{object_extents, unused_space};
pub use virtual_map::{MappingRecords, VirtualMapping};

/// One number for each axis of a dataset.
pub type Dims = smallvec::SmallVec<[u64; 4]>;

/// The extent or count that stands for "no limit".
pub const UNLIMITED: u64 = u64::MAX;
