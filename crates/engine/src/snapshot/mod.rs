//! One state of a file, and all that reading needs of it: its bytes, its objects, and where their chunks are.

mod chunks;
mod dataset;
mod decode;
mod disk;
mod listing;
mod mappings;
mod metadata;
mod object;
mod object_cache;
mod options;
mod overlay;
mod pending;
mod pipeline;
mod seal;
mod state;
mod stats;
mod write_cache;

pub use chunks::StoredChunk;
pub use dataset::Dataset;
pub(crate) use decode::check_raw_size;
pub(crate) use disk::{Backing, Disk};
pub use listing::Listing;
pub(crate) use mappings::{LazyMappings, Mapping, MappingList, Mappings, expand_name};
pub use object::Object;
pub(crate) use object_cache::Slot;
pub use options::{FollowExternal, Mode, NodeCache, Options};
pub use overlay::ChunkMap;
pub(crate) use pending::Pending;
pub(crate) use pipeline::Pipeline;
pub use pipeline::is_builtin_filter;
pub(crate) use seal::Opened;
pub use state::Snapshot;
pub use stats::IoStats;
pub(crate) use write_cache::{ChunkKey, WaitingChunk, WriteCache};
