//! Python bindings for the engine: they convert arguments and results, and map errors.
//!
//! `python/hyperslab/_native.pyi` documents what is exported.

mod chunking;
mod elements;
mod errors;
mod exit;
mod file_object;
mod frames;
mod fresh_rows;
mod guard;
mod handle;
mod index;
mod interpreter;
mod names;
mod node;
mod pickles;
mod plugin;
mod prelude;
mod remote;
mod stored_selection;
mod tables;
mod tools;
mod transaction;
mod versions;

use hyperslab::internals::memory::Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// Shared state is behind locks of its own, as the engine's threads use it without the GIL anyway.
#[pyo3::pymodule(gil_used = false)]
mod _native {
    use std::path::PathBuf;

    use engine::runtime::settings;
    use storage::{IfExists, NewFile, Recovery};

    use crate::prelude::*;
    #[pymodule_export]
    use crate::{
        chunking::{choose_chunks, codec_filters, describe_filter, even_part, table_chunks, version_chunks},
        elements::{Reference, RegionReference, copy_transposed},
        errors::{DamagedFileError, FileChangedError, MissingFilterError, PerformanceWarning},
        exit::stop_callbacks,
        frames::{Projection, Rings, can_fuse, grid_corners, has_own_chunks, reduce_frames, split_pixels},
        frames::{missing_frames, referrers, restore_referrers, stored_dtypes, unmapped_pixels},
        fresh_rows::FreshRows,
        guard::Guard,
        handle::Handle,
        index::PySelection,
        interpreter::set_filter_hooks,
        node::Node,
        pickles::PickleReader,
        plugin::Plugin,
        remote::RangeSource,
        tables::{ArrowColumn, PyOrder, PySearch, PySortedRecords},
        tables::{pack_records, read_rows, remove_rows, row_dtype},
        transaction::Transaction,
        versions::{History, Stage},
    };

    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        memory::keep_reserve();
        crate::interpreter::install();
        module.add("FILTER_NAMES", internals::codecs::NAMES.into_py_dict(module.py())?)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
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
