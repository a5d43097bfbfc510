//! Read and write ordinary HDF5 files on every core, without libhdf5.
//!
//! A [`File`] is a tree of [`Group`]s and [`Dataset`]s, all of which have [attributes](Object). Datasets move to and
//! from [`ndarray`] arrays. A [`Table`] holds your own [records](record!) and answers queries, and a [`History`]
//! keeps versions of datasets.
//!
//! ```
//! use hyperslab::ndarray::{Array2, array, s};
//! use hyperslab::File;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("scan.h5");
//! let file = File::create(&path)?;
//! let counts = file.new_dataset("run/counts").compression("zstd").create_from(&array![[1, 2, 3], [4, 5, 6]])?;
//! counts.set_attr("units", "photons")?;
//! file.close()?;
//!
//! let counts = File::open(&path)?.dataset("run/counts")?;
//! let corner: Array2<f64> = counts.read_slice(s![.., 1..])?;
//! assert_eq!(corner, array![[2.0, 3.0], [5.0, 6.0]]);
//! assert_eq!(counts.attr::<String>("units")?, "photons");
//! # Ok::<(), hyperslab::Error>(())
//! ```
//!
//! Every handle is `Send`, `Sync` and cheap to clone, and keeps its file open. Changes become permanent all
//! together, at a [commit](File::flush), so a program that dies leaves the file as it was at the last one.

#![warn(missing_docs)]

mod builder;
mod dataset;
mod element;
mod element_type;
mod file;
mod group;
mod history;
#[doc(hidden)]
pub mod internals;
mod object;
mod query;
mod slice;
mod table;
mod transfer;

pub use builder::DatasetBuilder;
pub use dataset::Dataset;
pub use element::{Element, OwnedElement};
pub use element_type::ElementType;
pub use file::{File, OpenOptions};
pub use group::{Group, Member};
pub use history::History;
pub use hyperslab_engine::runtime::settings::set_threads;
pub use hyperslab_engine::{Error, ErrorKind, Mode, set_cache_bytes};
pub use hyperslab_tables::index::IndexKind;
pub use internals::codecs::Shuffle;
pub use ndarray;
pub use object::Object;
pub use query::{Query, Variable};
pub use table::Table;

/// The result of a call. An [`Error`] names the file and the object, and has an [`ErrorKind`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;
