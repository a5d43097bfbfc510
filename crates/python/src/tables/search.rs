//! A query, and its results as NumPy arrays.

use std::sync::Arc;

use convert::integer;
use internals::condition::{self, Condition, Variables};
use internals::tables::{Hits, Keep, Search};

use super::columns::Columns;
use super::index::kind_name;
use super::rows::row_range;
use super::variables;
use crate::elements::{Elements, Fill, ReadOptions};
use crate::prelude::*;

#[pyclass(frozen, name = "Search", module = "hyperslab._native")]
pub struct PySearch {
    #[pyo3(get)]
    table: Py<Node>,
    columns: Arc<Columns>,
    search: Search,
    /// The search before the step that gave this one, and the rows that it found.
    last_step: Option<(Search, Vec<u64>)>,
}

/// The rows to test, those of them that are not indexed, and unless it is a scan what each lookup gave.
type Explanation = (u64, u64, Option<Vec<(String, &'static str, u64)>>);

/// PyTables' classes of exception.
fn condition_error(error: condition::Error) -> PyErr {
    match error.kind {
        condition::ErrorKind::Syntax => PySyntaxError::new_err(error.to_string()),
        condition::ErrorKind::Name => PyNameError::new_err(error.to_string()),
        condition::ErrorKind::Type => PyTypeError::new_err(error.to_string()),
    }
}

impl PySearch {
    /// Gives `work` a copy of the search, and the table as it is now.
    fn run<T>(&self, mut work: impl FnMut(&Reader, Search) -> Result<T>) -> PyResult<T> {
        self.table.get().reading(|reader| {
            self.columns.check(reader)?;
            work(reader, self.search.clone())
        })
    }

    /// The same query, further on.
    fn at(&self, py: Python<'_>, search: Search, last_step: Option<(Search, Vec<u64>)>) -> Self {
        Self { table: self.table.clone_ref(py), columns: self.columns.clone(), search, last_step }
    }

    fn to_records<'py>(&self, py: Python<'py>, reader: &Reader, hits: &Hits) -> Result<Any<'py>> {
        self.columns.read(py, reader, hits.count(), &|conversion, out| hits.convert_into(conversion, out))
    }
}

#[pymethods]
impl PySearch {
    #[new]
    fn new(
        table: Bound<'_, Node>,
        condition: &str,
        variables: Option<&Any<'_>>,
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
        let condition = Condition::new(condition, &columns.row, &variables).map_err(condition_error)?;
        let search = Search::new(Arc::new(condition), row_range(rows)?, limit);
        Ok(Self { table: table.unbind(), columns, search, last_step: None })
    }

    #[pyo3(signature = (column=None))]
    fn has_zoneless_time(&self, column: Option<&str>) -> bool {
        let offsets = self.search.condition.zoneless_times();
        column.map_or(!offsets.is_empty(), |path| {
            condition::field(&self.columns.row, path).is_ok_and(|(at, _)| offsets.contains(&at))
        })
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Dtype<'py>> {
        self.columns.elements.dtype(py).raise()
    }

    #[getter]
    fn rows_left(&self) -> u64 {
        self.search.rows_left()
    }

    fn plan(&self) -> PyResult<Explanation> {
        let plan = self.run(|reader, mut search| search.plan(reader))?;
        let uses = plan.uses.iter().map(|used| (used.column.clone(), kind_name(used.kind), used.rows));
        let tested = plan.tested.unwrap_or(self.search.rows_left());
        Ok((tested, plan.changed, plan.tested.map(|_| uses.collect())))
    }

    fn usable_indexes(&self) -> PyResult<Vec<String>> {
        self.run(|reader, search| search.usable_indexes(reader))
    }

    fn count(&self) -> PyResult<u64> {
        self.run(|reader, search| search.count(reader))
    }

    fn numbers<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let elements = Elements::of(py, &integer(8, true, NATIVE)).raise()?;
        self.run(|reader, mut search| {
            let hits = search.finish(reader, Keep::Numbers)?;
            let fill: Fill = &|conversion, out| hits.convert_into(conversion, out);
            elements.read(py, &[hits.count()], ReadOptions::default(), reader, fill)
        })
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let keep = Keep::Records(&self.columns.projection);
        self.run(|reader, mut search| self.to_records(py, reader, &search.finish(reader, keep)?))
    }

    #[pyo3(signature = (resumable=false))]
    fn step<'py>(&self, py: Python<'py>, resumable: bool) -> PyResult<(Any<'py>, Self)> {
        let projection = &self.columns.projection;
        let keep = if resumable { Keep::NumberedRecords(projection) } else { Keep::Records(projection) };
        self.run(|reader, mut search| {
            let hits = search.step(reader, keep)?;
            let records = self.to_records(py, reader, &hits)?;
            let last_step = resumable.then(|| (self.search.clone(), hits.rows));
            Ok((records, self.at(py, search, last_step)))
        })
    }

    fn resume(&self, py: Python<'_>, taken: usize) -> PyResult<Self> {
        let (before, row) = (self.last_step.as_ref())
            .and_then(|(before, rows)| Some((before, *rows.get(taken.checked_sub(1)?)?)))
            .ok_or_else(|| PyIndexError::new_err("the last step has no such match"))?;
        Ok(self.at(py, before.after(row, taken as u64), None))
    }
}
