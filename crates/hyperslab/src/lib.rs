//! Ordinary HDF5 files on every core, without libhdf5.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod internals;

pub use hyperslab_engine::{Error, ErrorKind, Result};
