//! Not part of the API: what the Python bindings share with it, and the lower crates. Any release may change it.

pub mod chunks;
pub mod codecs;
pub mod reentrant_lock;
pub mod transaction;

pub use {
    hyperslab_condition as condition, hyperslab_convert as convert, hyperslab_engine as engine,
    hyperslab_format as format, hyperslab_frames as frames, hyperslab_memory as memory,
    hyperslab_storage as storage, hyperslab_tables as tables, hyperslab_tools as tools,
    hyperslab_versions as versions,
};
