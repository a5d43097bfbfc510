//! The tree, selections and the parallel chunk engine.
//!
//! A [`File`] is a handle, and a [`Node`] names one of its objects. [`Node::read`] gives a
//! [`Reader`], which sees one state of the file throughout. [`Node::edit`] gives an [`Editor`], which
//! has the file to itself. Elements move between a dataset and a buffer by a [`Selection`].

mod cache;
mod copy;
mod error;
mod file;
mod read;
pub mod runtime;
mod scales;
mod select;
mod snapshot;
pub mod watch;
mod write;

pub use cache::set_capacity as set_cache_bytes;
pub use copy::{CopyOptions, Finding, LinkedSpace, Recipe, Repack, Repacked};
pub use error::{Error, ErrorKind, HostError, Result};
pub use file::{File, LockGuard, Node, Origin, Pin, Reader, close_all, is_hdf5, recover};
pub use read::{Consumer, Coverage, Freshness, Held, HeldBlocks, HeldBytes, Number, Statistics};
pub use scales::SCALE_USERS;
pub use select::{Axis, Run, Runs, Selection};
pub use snapshot::{
    Dataset, FollowExternal, IoStats, Listing, Mode, NodeCache, Object, Options, Snapshot, StoredChunk,
    is_builtin_filter,
};
pub use write::{Editor, Elements, Loans, NewDataset, NewLayout, StoredType, transpose};
