//! A query, and its results as NumPy arrays.

use std::sync::Arc;

use convert::integer;
use internals::condition::{self, Condition, Meaning, Meanings, Variables};
use internals::tables::columns::{Slots, is_column_table};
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
    layout: Layout,
    search: Search,
    /// The search before the step that gave this one, and the rows that it found.
    last_step: Option<(Search, Vec<u64>)>,
}

#[derive(Clone)]
enum Layout {
    Rows(Arc<Columns>),
    /// With the state of the file and of the table that the condition was last bound to.
    Columns(Arc<Question>, (u64, u64), Arc<engine::Object>),
}

/// A condition as it was given. A change to a column table can change what it compiles to.
struct Question {
    text: String,
    variables: Variables,
    /// Takes a zone and local seconds, and gives the seconds ahead of UTC.
    utc_offset: Py<PyAny>,
}

impl Question {
    fn utc_offset(&self, zone: &str, seconds: i64) -> std::result::Result<i64, String> {
        Python::attach(|py| {
            let offset = self.utc_offset.call1(py, (zone, seconds)).and_then(|offset| offset.extract(py));
            offset.map_err(|error: PyErr| error.value(py).to_string())
        })
    }

    fn bind_columns(&self, table: &Reader) -> Result<(Arc<Condition>, Arc<Slots>)> {
        let slots = Slots::new(table, &Condition::paths(&self.text).map_err(condition_error).lift()?, true)?;
        let condition =
            slots.bind(&self.text, &self.variables, Some(&|zone, seconds| self.utc_offset(zone, seconds)));
        Ok((condition.map_err(condition_error).lift()?.into(), slots.into()))
    }

    /// `zones` gives a pair of a path and a zone for each column that has one.
    fn bind_rows(&self, row: &Datatype, zones: &Any<'_>) -> PyResult<Condition> {
        let utc_offset = |zone: &str, seconds| self.utc_offset(zone, seconds);
        let mut meanings = Meanings { utc_offset: Some(&utc_offset), ..Meanings::default() };
        let has_times = row.contains(&|part| matches!(part.class, Class::Opaque { .. }));
        let zones: Vec<(String, String)> = if has_times { zones.call0()?.extract()? } else { Vec::new() };
        for (path, zone) in zones {
            let Ok((start, datatype)) = condition::field(row, &path) else { continue };
            let base = innermost(datatype).0;
            for offset in (start..start + datatype.size).step_by(base.size.max(1)) {
                meanings.columns.insert(
                    (offset, base.clone()),
                    Meaning { zone: Some(zone.clone()), ..Meaning::default() },
                );
            }
        }
        Condition::with_meanings(&self.text, row, &self.variables, &meanings).map_err(condition_error)
    }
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
        self.table.get().reading(|reader| match &self.layout {
            Layout::Rows(columns) => columns.check(reader).and_then(|()| work(reader, self.search.clone())),
            Layout::Columns(_, bound, _) if *bound == reader.snapshot.generation() => {
                work(reader, self.search.clone())
            }
            Layout::Columns(question, ..) => {
                let (condition, slots) = question.bind_columns(reader)?;
                work(reader, self.search.clone().of_columns(condition, slots))
            }
        })
    }

    fn columns(&self) -> Result<&Columns> {
        match &self.layout {
            Layout::Rows(columns) => Ok(columns),
            Layout::Columns(..) => {
                Err(Error::wrong_type("the search of a column table gives only row numbers"))
            }
        }
    }

    /// The same query, further on.
    fn at(&self, py: Python<'_>, search: Search, last_step: Option<(Search, Vec<u64>)>) -> Self {
        Self { table: self.table.clone_ref(py), layout: self.layout.clone(), search, last_step }
    }

    fn to_records<'py>(&self, py: Python<'py>, reader: &Reader, hits: &Hits) -> Result<Any<'py>> {
        self.columns()?.read(py, reader, hits.count(), &|conversion, out| hits.convert_into(conversion, out))
    }
}

#[pymethods]
impl PySearch {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "these are the arguments of a query")]
    fn new(
        table: Bound<'_, Node>,
        condition: &str,
        variables: Option<&Any<'_>>,
        rows: (u64, u64, u64),
        paths: Option<Vec<String>>,
        limit: Option<u64>,
        zones: &Any<'_>,
        utc_offset: Py<PyAny>,
    ) -> PyResult<Self> {
        let variables = match variables {
            Some(mapping) => {
                variables::collect(mapping, Condition::names(condition).map_err(condition_error)?)?
            }
            None => Variables::new(),
        };
        let (question, rows) =
            (Arc::new(Question { text: condition.into(), variables, utc_offset }), row_range(rows)?);
        let (layout, search) = if table.get().reading(|reader| Ok(is_column_table(reader)))? {
            table.get().reading(|reader| {
                let (condition, slots) = question.bind_columns(reader)?;
                let layout =
                    Layout::Columns(question.clone(), reader.snapshot.generation(), reader.object.clone());
                Ok((layout, Search::new(condition.clone(), rows, limit).of_columns(condition, slots)))
            })?
        } else {
            let columns = table.get().reading(|reader| Columns::of(table.py(), reader, paths.as_deref()))?;
            let condition = question.bind_rows(&columns.row, zones)?;
            (Layout::Rows(columns), Search::new(Arc::new(condition), rows, limit))
        };
        Ok(Self { table: table.unbind(), layout, search, last_step: None })
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Dtype<'py>> {
        self.columns().raise()?.elements.dtype(py).raise()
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
        let keep = Keep::Records(&self.columns().raise()?.projection);
        self.run(|reader, mut search| self.to_records(py, reader, &search.finish(reader, keep)?))
    }

    #[pyo3(signature = (resumable=false))]
    fn step<'py>(&self, py: Python<'py>, resumable: bool) -> PyResult<(Any<'py>, Self)> {
        let projection = &self.columns().raise()?.projection;
        let keep = if resumable { Keep::NumberedRecords(projection) } else { Keep::Records(projection) };
        self.run(|reader, mut search| {
            let hits = search.step(reader, keep)?;
            let records = self.to_records(py, reader, &hits)?;
            let last_step = resumable.then(|| (self.search.clone(), hits.rows));
            Ok((records, self.at(py, search, last_step)))
        })
    }

    /// The numbers of some of the next matches in a column table.
    fn step_numbers<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyArray1<i64>>, Self)> {
        self.run(|reader, mut search| {
            let numbers = search.step(reader, Keep::Numbers)?.numbers()?;
            let array =
                PyArray1::from_vec(py, memory::collect(numbers.iter().map(|&row| row.cast_signed()))?);
            let mut next = self.at(py, search, Some((self.search.clone(), numbers)));
            if let Layout::Columns(_, bound, table) = &mut next.layout {
                (*bound, *table) = (reader.snapshot.generation(), reader.object.clone());
            }
            Ok((array, next))
        })
    }

    /// Whether a column table has changed since the last step.
    #[getter]
    fn is_stale(&self) -> PyResult<bool> {
        let Layout::Columns(_, _, table) = &self.layout else { return Ok(false) };
        self.table.get().reading(|reader| Ok(!Arc::ptr_eq(table, &reader.object)))
    }

    fn resume(&self, py: Python<'_>, taken: usize) -> PyResult<Self> {
        let (before, row) = (self.last_step.as_ref())
            .and_then(|(before, rows)| Some((before, *rows.get(taken.checked_sub(1)?)?)))
            .ok_or_else(|| PyIndexError::new_err("the last step has no such match"))?;
        let mut next = self.at(py, before.after(row, taken as u64), None);
        if let Layout::Columns(_, bound, _) = &mut next.layout {
            // That search may be bound to an earlier state.
            *bound = (u64::MAX, u64::MAX);
        }
        Ok(next)
    }
}
