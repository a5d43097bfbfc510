//! A query, and its results as NumPy arrays.

use std::sync::Arc;

use hyperslab::internals::condition;
use hyperslab::internals::condition::{Condition, ErrorKind, Variables};
use hyperslab::internals::convert::{Conversion, NATIVE, integer};
use hyperslab::internals::engine::{Reader, Result};
use hyperslab::internals::tables::{Hits, Keep, Search};
use numpy::PyArrayDescr;
use pyo3::exceptions::{PyIndexError, PyNameError, PySyntaxError, PyTypeError};
use pyo3::prelude::*;

use super::columns::Columns;
use super::index::kind_name;
use super::rows::row_range;
use super::variables;
use crate::elements::{Elements, ReadOptions};
use crate::errors::{Lift, Pass};
use crate::node::Node;

#[pyclass(frozen, name = "Search", module = "hyperslab._native")]
pub struct PySearch {
    query: Arc<Query>,
    search: Search,
    /// The search before the step that gave this one, and the rows that it found.
    last_step: Option<(Search, Vec<u64>)>,
}

/// The rows to test, those of them that are not indexed, and unless it is a scan what each lookup gave.
type Explanation = (u64, u64, Option<Vec<(String, &'static str, u64)>>);

struct Query {
    table: Py<Node>,
    columns: Arc<Columns>,
    condition: Arc<Condition>,
}

/// PyTables' classes of exception.
fn condition_error(error: condition::Error) -> PyErr {
    match error.kind {
        ErrorKind::Syntax => PySyntaxError::new_err(error.to_string()),
        ErrorKind::Name => PyNameError::new_err(error.to_string()),
        ErrorKind::Type => PyTypeError::new_err(error.to_string()),
    }
}

impl PySearch {
    /// Gives `work` a copy of the search, and the table as it is now.
    fn run<T>(&self, mut work: impl FnMut(&Reader, Search) -> Result<T>) -> PyResult<T> {
        self.query.table.get().reading(|reader| {
            self.query.columns.check(reader)?;
            work(reader, self.search.clone())
        })
    }

    fn keep_records(&self) -> Keep<'_> {
        Keep::Records(&self.query.columns.projection)
    }

    fn to_records<'py>(&self, py: Python<'py>, reader: &Reader, hits: &Hits) -> Result<Bound<'py, PyAny>> {
        let mut fill = |conversion: &Conversion, out: &mut [u8]| hits.convert_into(conversion, out).pass();
        self.query.columns.read(py, reader, hits.count(), &mut fill)
    }
}

#[pymethods]
impl PySearch {
    #[new]
    #[pyo3(signature = (table, condition, variables, rows, paths, limit))]
    fn new(
        table: Bound<'_, Node>,
        condition: &str,
        variables: Option<&Bound<'_, PyAny>>,
        rows: (u64, u64, u64),
        paths: Option<Vec<String>>,
        limit: Option<u64>,
    ) -> PyResult<Self> {
        let variables = match variables {
            Some(mapping) => {
                variables::collect(mapping, Condition::names(condition).map_err(condition_error)?)?
            }
            None => Variables::new(),
        };
        let columns = table.get().reading(|reader| Columns::of(table.py(), reader, paths.as_deref()))?;
        let condition =
            Arc::new(Condition::new(condition, &columns.row, &variables).map_err(condition_error)?);
        let search = Search::new(condition.clone(), row_range(rows)?, limit);
        Ok(Self {
            query: Arc::new(Query { table: table.unbind(), columns, condition }),
            search,
            last_step: None,
        })
    }

    #[pyo3(signature = (column=None))]
    fn has_zoneless_time(&self, column: Option<&str>) -> bool {
        let offsets = self.query.condition.zoneless_times();
        column.map_or(!offsets.is_empty(), |path| {
            condition::field(&self.query.columns.row, path).is_ok_and(|(at, _)| offsets.contains(&at))
        })
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        self.query.columns.dtype(py)
    }

    #[getter]
    fn rows_left(&self) -> u64 {
        self.search.rows_left()
    }

    fn plan(&self) -> PyResult<Explanation> {
        let plan = self.run(|reader, mut search| search.plan(reader))?;
        let uses = plan.uses.iter().map(|used| (used.column.clone(), kind_name(used.kind), used.rows));
        Ok((
            plan.tested.unwrap_or(self.search.rows_left()),
            plan.changed,
            plan.tested.map(|_| uses.collect()),
        ))
    }

    fn usable_indexes(&self) -> PyResult<Vec<String>> {
        self.run(|reader, search| search.usable_indexes(reader))
    }

    fn count(&self) -> PyResult<u64> {
        self.run(|reader, search| search.count(reader))
    }

    fn numbers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let elements = Elements::of(py, &integer(8, true, NATIVE))?;
        self.run(|reader, mut search| {
            let hits = search.finish(reader, Keep::Numbers)?;
            let mut fill =
                |conversion: &Conversion, out: &mut [u8]| hits.convert_into(conversion, out).pass();
            elements.read(py, &[hits.count()], ReadOptions::default(), reader, &mut fill).lift()
        })
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.run(|reader, mut search| {
            self.to_records(py, reader, &search.finish(reader, self.keep_records())?)
        })
    }

    #[pyo3(signature = (resumable=false))]
    fn step<'py>(&self, py: Python<'py>, resumable: bool) -> PyResult<(Bound<'py, PyAny>, Self)> {
        let projection = &self.query.columns.projection;
        let keep = if resumable { Keep::NumberedRecords(projection) } else { self.keep_records() };
        self.run(|reader, mut search| {
            let hits = search.step(reader, keep)?;
            let records = self.to_records(py, reader, &hits)?;
            let last_step = resumable.then(|| (self.search.clone(), hits.rows));
            Ok((records, Self { query: self.query.clone(), search, last_step }))
        })
    }

    fn resume(&self, taken: usize) -> PyResult<Self> {
        let (before, row) = (self.last_step.as_ref())
            .and_then(|(before, rows)| Some((before, *rows.get(taken.checked_sub(1)?)?)))
            .ok_or_else(|| PyIndexError::new_err("the last step has no such match"))?;
        Ok(Self { query: self.query.clone(), search: before.after(row, taken as u64), last_step: None })
    }

    #[getter]
    fn table(&self, py: Python<'_>) -> Py<Node> {
        self.query.table.clone_ref(py)
    }
}
