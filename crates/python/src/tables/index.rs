//! Indexes, and reading in the order of a column.

use std::sync::Arc;

use engine::Elements;
use internals::table_layout;
use internals::tables::index::{self, IndexKind, Order, Positions, SortedRecords};

use super::columns::Columns;
use crate::prelude::*;

const KINDS: [(&str, IndexKind); 2] = [("sorted", IndexKind::Sorted), ("minmax", IndexKind::MinMax)];

pub(super) fn kind_name(kind: IndexKind) -> &'static str {
    KINDS.get(kind as usize).map_or("bounds", |(name, _)| name)
}

#[pymethods]
impl Node {
    fn create_index(&self, column: &str, kind: &str) -> PyResult<()> {
        let unknown =
            || PyValueError::new_err(format!("An index's kind is 'sorted' or 'minmax', not '{kind}'"));
        let (_, kind) = KINDS.into_iter().find(|(name, _)| *name == kind).ok_or_else(unknown)?;
        table_layout::create_index(&self.inner, column, kind).raise()
    }

    fn remove_index(&self, column: &str) -> PyResult<()> {
        self.editing(|table| index::remove_index(table, column))
    }

    fn reindex(&self) -> PyResult<()> {
        self.editing(index::reindex)
    }

    fn update_indexes(&self) -> PyResult<()> {
        self.editing(index::update_indexes)
    }

    fn indexes(&self) -> PyResult<Vec<(String, Option<&'static str>)>> {
        let indexes = self.reading(index::list_indexes)?;
        Ok(indexes.into_iter().map(|(column, kind)| (column, kind.map(kind_name))).collect())
    }

    fn verify_indexes(&self) -> PyResult<Vec<String>> {
        self.reading(index::verify_indexes)
    }
}

/// Runs a step on a copy of `state`, which a live reader may have to try again.
fn advance<S: Clone, T>(
    table: &Node,
    state: &mut S,
    step: impl Fn(&mut S, &Reader) -> Result<T>,
) -> PyResult<T> {
    let (result, next) = table.reading(|reader| {
        let mut next = state.clone();
        step(&mut next, reader).map(|result| (result, next))
    })?;
    *state = next;
    Ok(result)
}

#[pyclass(name = "Order", module = "hyperslab._native")]
pub struct PyOrder {
    table: Py<Node>,
    order: Order,
}

#[pymethods]
impl PyOrder {
    #[new]
    fn new(
        table: Py<Node>,
        column: &str,
        skip: u64,
        step: std::num::NonZeroU64,
        count: u64,
        from_end: bool,
    ) -> PyResult<Self> {
        let wanted = Positions { skip, step: step.get(), count, from_end };
        let order = table.get().reading(|reader| Order::new(reader, column, wanted))?;
        Ok(Self { table, order })
    }

    fn take<'py>(&mut self, py: Python<'py>, most: u64) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let rows = advance(self.table.get(), &mut self.order, |order, table| order.take(table, most))?;
        Ok(PyArray1::from_vec(py, rows.into_iter().map(|row| row.min(i64::MAX as u64) as i64).collect()))
    }
}

#[pyclass(name = "SortedRecords", module = "hyperslab._native")]
pub struct PySortedRecords {
    table: Py<Node>,
    columns: Arc<Columns>,
    records: SortedRecords,
}

#[pymethods]
impl PySortedRecords {
    #[new]
    #[pyo3(signature = (table, column, from_end = false))]
    fn new(py: Python<'_>, table: Py<Node>, column: &str, from_end: bool) -> PyResult<Self> {
        let (columns, records) = table.get().reading(|reader| {
            Ok((Columns::of(py, reader, None)?, SortedRecords::new(reader, column, from_end)?))
        })?;
        Ok(Self { table, columns, records })
    }

    fn take<'py>(&mut self, py: Python<'py>, most: u64) -> PyResult<Any<'py>> {
        advance(self.table.get(), &mut self.records, |records, table| {
            self.columns.check(table)?;
            let stored = records.take(table, most)?;
            let count = (stored.len() / self.columns.row.size) as u64;
            self.columns.elements.convert(py, &[count], Default::default(), table, &stored)
        })
    }

    fn move_to(&mut self, target: &Node, most: u64) -> PyResult<bool> {
        let row = &self.columns.stored;
        let stored = advance(self.table.get(), &mut self.records, |records, table| {
            self.columns.check(table)?;
            records.take(table, most)
        })?;
        let elements = Elements { conversion: &Conversion::identity(row.size), bytes: &stored };
        target.editing_elements(|editor| {
            if row.holds_pointers() || editor.reader()?.dataset()?.datatype != *row {
                return Err(Error::wrong_type("these records cannot be moved as they are stored"));
            }
            editor.append(0, (stored.len() / row.size) as u64, elements)
        })?;
        Ok(!stored.is_empty())
    }
}
