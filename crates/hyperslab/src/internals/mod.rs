//! Not part of the API: what the Python bindings share with it, and the lower crates. Any release may change it.

pub mod chunks;
pub mod codecs;
pub mod reentrant_lock;
pub mod scales;
pub mod stored;
pub mod table_layout;
pub mod transaction;

use std::sync::Arc;

use engine::{File, Mode, Options, Origin, Result};

pub use {
    hyperslab_condition as condition, hyperslab_convert as convert, hyperslab_engine as engine,
    hyperslab_format as format, hyperslab_frames as frames, hyperslab_memory as memory,
    hyperslab_storage as storage, hyperslab_tables as tables, hyperslab_tools as tools,
    hyperslab_versions as versions,
};

pub use crate::element::{Decoder, Encoder, packed};

/// Opens a file in which tables and versions follow every change.
pub fn open(origin: Origin, mode: Mode, options: Options) -> Result<Arc<File>> {
    engine::hook::register(&[&tables::TableHook, &versions::VersionHook]);
    File::open(origin, mode, options)
}
