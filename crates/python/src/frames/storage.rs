//! What is stored behind a dataset of frames.

use std::ffi::OsString;
use std::path::PathBuf;

use internals::frames;

use crate::elements::dtype_for;
use crate::prelude::*;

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
pub fn has_own_chunks(node: &Node) -> PyResult<bool> {
    node.reading(|reader| host::detached(|| frames::has_own_chunks(reader)))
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
pub fn stored_dtypes<'py>(py: Python<'py>, node: &Node) -> PyResult<Vec<Dtype<'py>>> {
    let types = node.reading(|reader| host::detached(|| reader.dataset()?.stored_types(reader)))?;
    types.iter().map(|stored| dtype_for(py, stored).raise()).collect()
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
