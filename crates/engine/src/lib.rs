//! The tree, selections and the parallel chunk engine.
//!
//! A [`File`] is a handle, and a [`Node`] names one of its objects. [`Node::read`] gives a
//! [`Reader`], which sees one state of the file throughout. [`Node::edit`] gives an [`Editor`], which
//! has the file to itself. Elements move between a dataset and a buffer by a [`Selection`].

mod copy;
mod dataset;
mod error;
mod file;
mod read;
pub mod runtime;
mod scales;
mod select;
mod tree;
pub mod watch;
mod write;

pub use copy::{CopyOptions, Finding, LinkedSpace, Recipe, Repack, Repacked};
pub use dataset::cache::set_capacity as set_cache_bytes;
pub use dataset::{Dataset, StoredChunk, is_builtin_filter};
pub use error::{Error, ErrorKind, HostError, Result};
pub use file::{
    File, FileLock, FollowExternal, IoStats, Mode, NodeCache, Options, Origin, Pin, View, close_all, is_hdf5,
    recover,
};
pub use read::{Consumer, Coverage, Held, HeldBlocks, HeldBytes, Number, Statistics};
pub use scales::SCALE_USERS;
pub use select::{Axis, Run, Runs, Selection};
pub use tree::{Freshness, Listing, Node, Object, Reader};
pub use write::{Editor, Elements, Loans, NewDataset, NewLayout, StoredType, transpose};
