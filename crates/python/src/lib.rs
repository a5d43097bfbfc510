//! Python bindings for the engine: they convert arguments and results, and map errors.
//!
//! `python/hyperslab/_native.pyi` documents what is exported.

mod chunking;
mod edits;
mod elements;
mod errors;
mod exit;
mod file_object;
mod frames;
mod handle;
mod heap;
mod host;
mod index;
mod lock;
mod names;
mod node;
mod pickles;
mod plugin;
mod remote;
mod snapshot;
mod space;
mod stored_selection;
mod tables;
mod tools;
mod transaction;
mod versions;

use hyperslab::internals::memory::Allocator;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// Shared state is behind locks of its own, as the engine's threads use it without the GIL anyway.
#[pymodule(gil_used = false)]
mod _native {
    use std::path::PathBuf;

    use hyperslab::internals::engine::runtime::{host, settings};
    use hyperslab::internals::storage::{IfExists, NewFile, Recovery};
    use hyperslab::internals::{codecs, engine, memory};
    use pyo3::prelude::*;
    use pyo3::types::IntoPyDict;

    #[pymodule_export]
    use crate::chunking::{
        choose_chunks, codec_filters, describe_filter, even_part, table_chunks, version_chunks,
    };
    #[pymodule_export]
    use crate::edits::FreshRows;
    #[pymodule_export]
    use crate::elements::{Reference, RegionReference, copy_transposed};
    use crate::errors::Raise;
    #[pymodule_export]
    use crate::errors::{DamagedFileError, FileChangedError, MissingFilterError, PerformanceWarning};
    #[pymodule_export]
    use crate::exit::stop_callbacks;
    #[pymodule_export]
    use crate::frames::{
        Projection, can_fuse, missing_frames, reduce_frames, referrers, restore_referrers, stored_dtypes,
        unmapped_pixels,
    };
    #[pymodule_export]
    use crate::handle::Handle;
    #[pymodule_export]
    use crate::host::set_filter_hooks;
    #[pymodule_export]
    use crate::index::PySelection;
    #[pymodule_export]
    use crate::lock::Lock;
    #[pymodule_export]
    use crate::node::Node;
    #[pymodule_export]
    use crate::pickles::PickleReader;
    #[pymodule_export]
    use crate::plugin::Plugin;
    #[pymodule_export]
    use crate::remote::RangeSource;
    #[pymodule_export]
    use crate::snapshot::Snapshot;
    #[pymodule_export]
    use crate::tables::{
        ArrowColumn, PyOrder, PySearch, PySortedRecords, pack_records, read_rows, remove_rows, row_dtype,
    };
    #[pymodule_export]
    use crate::transaction::Transaction;
    #[pymodule_export]
    use crate::versions::{History, Stage};

    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        memory::keep_reserve();
        crate::host::install();
        module.add("FILTER_NAMES", codecs::NAMES.into_py_dict(module.py())?)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    #[pyo3(signature = (threads, cache_bytes))]
    fn configure(threads: Option<usize>, cache_bytes: Option<usize>) -> (usize, usize) {
        let before = (settings::threads(), settings::cache_bytes());
        threads.into_iter().for_each(settings::set_threads);
        cache_bytes.into_iter().for_each(engine::set_cache_bytes);
        before
    }

    #[pyfunction]
    fn set_plain_reads(is_plain: bool) {
        settings::set_plain_reads(is_plain);
    }

    #[pyfunction]
    fn is_hdf5(path: PathBuf) -> bool {
        engine::is_hdf5(&path)
    }

    #[pyfunction]
    fn publish(draft: PathBuf, path: PathBuf, replace: bool) -> PyResult<()> {
        let if_exists = if replace { IfExists::Replace } else { IfExists::Fail };
        host::detached(|| NewFile::publish_other(&draft, &path, if_exists)).map_err(Into::into).raise()
    }

    #[pyfunction]
    fn recover(path: PathBuf) -> PyResult<&'static str> {
        Ok(match engine::recover(&path).raise()? {
            Recovery::NothingToDo | Recovery::KeptForeignTail { .. } => "clean",
            Recovery::FinishedCommit => "finished",
            Recovery::CutTail { .. } => "trimmed",
        })
    }

    #[pyfunction]
    fn is_builtin_filter(id: i64) -> bool {
        u16::try_from(id).is_ok_and(engine::is_builtin_filter)
    }

    #[pyfunction]
    fn close_all() -> PyResult<()> {
        engine::close_all().raise()
    }
}
