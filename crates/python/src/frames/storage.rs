//! What is stored behind a dataset of frames.

use std::ffi::OsString;
use std::path::PathBuf;

use hyperslab::internals::engine::runtime::host;
use hyperslab::internals::frames;
use numpy::{IntoPyArray, PyArray1, PyArrayDescr};
use pyo3::prelude::*;

use crate::elements::Elements;
use crate::handle::Handle;
use crate::node::Node;

/// The start and the end of each run of frames.
type Runs = Vec<(u64, u64)>;

#[pyfunction]
pub fn missing_frames(
    node: &Node,
    scan_rank: usize,
    start: u64,
    stop: u64,
) -> PyResult<(Vec<Vec<u8>>, Runs)> {
    let missing =
        node.reading(|reader| host::detached(|| frames::missing_frames(reader, scan_rank, start..stop)))?;
    Ok((missing.names.into_iter().collect(), missing.frames.iter().map(|run| (run.start, run.end)).collect()))
}

#[pyfunction]
pub fn unmapped_pixels<'py>(
    py: Python<'py>,
    node: &Node,
    scan_rank: usize,
) -> PyResult<Option<Bound<'py, PyArray1<u8>>>> {
    let unmapped =
        node.reading(|reader| host::detached(|| reader.dataset()?.unmapped_pixels(reader, scan_rank)))?;
    Ok(unmapped.map(|flags| flags.into_pyarray(py)))
}

#[pyfunction]
pub fn stored_dtypes<'py>(py: Python<'py>, node: &Node) -> PyResult<Vec<Bound<'py, PyArrayDescr>>> {
    let types = node.reading(|reader| host::detached(|| reader.dataset()?.stored_types(reader)))?;
    types.iter().map(|stored| Elements::of(py, stored)?.dtype(py)).collect()
}

#[pyfunction]
pub fn referrers(node: &Node) -> Vec<(Option<Handle>, Option<OsString>)> {
    let referrers = node.inner.file().referrers().iter();
    referrers.map(|referrer| (referrer.file().map(Handle), referrer.path.clone().map(Into::into))).collect()
}

#[pyfunction]
pub fn restore_referrers(node: &Node, paths: Vec<PathBuf>) {
    node.inner.file().restore_referrers(paths);
}
