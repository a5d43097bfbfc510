//! Automatic chunks, and filters by name.

use format::UNLIMITED;
use internals::chunks;
use internals::codecs::{self, Shuffle};
use message::Filter;

use crate::prelude::*;

const STORED_POINTER_BYTES: usize = 16;

/// The ID, whether a writer may skip it, the parameters and the name.
pub type FilterTuple = (u16, bool, Vec<u32>, Vec<u8>);
pub type FilterObject<'py> = (u16, bool, Bound<'py, PyTuple>, Bound<'py, PyBytes>);

fn filter_of((id, optional, params, name): FilterTuple) -> Filter {
    Filter { id, optional, name, params }
}

pub fn pipeline(filters: Vec<FilterTuple>) -> Vec<Filter> {
    filters.into_iter().map(filter_of).collect()
}

pub fn filter_object<'py>(py: Python<'py>, filter: &Filter) -> PyResult<FilterObject<'py>> {
    Ok((filter.id, filter.optional, PyTuple::new(py, &filter.params)?, PyBytes::new(py, &filter.name)))
}

pub fn max_shape(limits: &[Option<u64>]) -> Dims {
    limits.iter().map(|limit| limit.unwrap_or(UNLIMITED)).collect()
}

fn element_bytes(dtype: &Dtype<'_>) -> u64 {
    dtype.itemsize().max(if dtype.has_object() { STORED_POINTER_BYTES } else { 1 }) as u64
}

#[pyfunction(signature = (shape, maxshape, dtype, expectedrows, is_compressed=false))]
pub fn choose_chunks<'py>(
    shape: Vec<u64>,
    maxshape: Option<Vec<Option<u64>>>,
    dtype: &Dtype<'py>,
    expectedrows: Option<u64>,
    is_compressed: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    let limits = maxshape.as_deref().map_or_else(|| shape[..].into(), max_shape);
    PyTuple::new(
        dtype.py(),
        chunks::for_array(&shape, &limits, element_bytes(dtype), expectedrows, is_compressed),
    )
}

#[pyfunction]
pub fn version_chunks<'py>(shape: Vec<u64>, dtype: &Dtype<'py>) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(dtype.py(), chunks::for_version(&shape, element_bytes(dtype), dtype.itemsize() as u64))
}

#[pyfunction]
pub fn table_chunks(row: &Dtype<'_>, expectedrows: Option<u64>, known_rows: u64) -> (u64,) {
    let rows = expectedrows.unwrap_or(known_rows.max(chunks::ASSUMED_TABLE_ROWS));
    (chunks::for_table(row.itemsize() as u64, rows),)
}

#[pyfunction]
pub fn even_part(length: u64, most: u64) -> u64 {
    chunks::even_part(length, most)
}

#[pyfunction]
pub fn codec_filters<'py>(
    py: Python<'py>,
    name: Option<&str>,
    level: Option<&Any<'py>>,
    shuffle: Option<&Any<'py>>,
) -> PyResult<Vec<FilterObject<'py>>> {
    let level = level.map(|level| level.extract().map_err(|_| format!("{level:?}")));
    let shuffle = match shuffle {
        Some(shuffle) if shuffle.extract::<&str>().is_ok_and(|word| word == "bit") => Some(Shuffle::Bits),
        Some(shuffle) => Some(if shuffle.is_truthy()? { Shuffle::Bytes } else { Shuffle::None }),
        None => None,
    };
    codecs::pipeline(name, level, shuffle).raise()?.iter().map(|it| filter_object(py, it)).collect()
}

#[pyfunction]
pub fn describe_filter(filter: FilterTuple) -> String {
    codecs::describe(&filter_of(filter))
}
