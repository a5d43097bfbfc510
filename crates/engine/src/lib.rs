//! The tree, selections and the parallel chunk engine.
//!
//! A [`File`] is a handle, and a [`Node`] names one of its objects. [`Node::read`] gives a [`Reader`], which sees
//! one [`Snapshot`] of the file throughout. [`Node::edit`] gives an [`Editor`], which has the file's [`WriteTxn`] to
//! itself. Elements move between a dataset and a buffer by a [`Selection`].
//!
//! Each folder uses only those before it: `runtime`, `select`, `cache`, `snapshot`, `transaction`, `file`, `read`,
//! `write`, `copy`.

mod cache;
mod copy;
mod error;
mod file;
pub mod hook;
mod read;
pub mod runtime;
mod select;
mod snapshot;
mod transaction;
mod write;

pub use cache::set_capacity as set_cache_bytes;
pub use copy::{CopyOptions, Finding, LinkedSpace, Recipe, Repack, Repacked};
pub use error::{Error, ErrorKind, HostError, Result};
pub use file::{File, LockGuard, Node, Origin, Pin, Reader, close_all, is_hdf5, recover};
pub use hyperslab_storage::Revision;
pub use read::{
    ChunkContents, Consumer, Coverage, EncodedBlocks, EncodedChunk, Freshness, Number, Statistics,
};
pub use select::{Axis, Run, Runs, Selection};
pub use snapshot::{
    ChunkMap, Dataset, FollowExternal, IoStats, Listing, Mode, NodeCache, Object, Options, Snapshot,
    StoredChunk, is_builtin_filter,
};
pub use transaction::scales::{AXIS_SCALES, SCALE_USERS, Use as ScaleUse, Users as ScaleUsers};
pub use transaction::{HeapBatch, WriteTxn};
pub use write::{Editor, Elements, NewDataset, NewLayout, StoredType, transpose};
