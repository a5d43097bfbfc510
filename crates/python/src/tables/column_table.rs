//! Reading and changing a column table.

use internals::tables::columns::{self, ColumnTable, Storage, is_column_table};
use internals::tables::table_rows;
use internals::versions::is_history_path;

use super::arrow::ArrowColumn;
use super::import::batches;
use super::rows::{RowsArgument, row_numbers, row_range};
use crate::chunking::{FilterTuple, pipeline};
use crate::prelude::*;

/// The rows of a chunk, if they are set, and the pipelines to choose from.
type StorageTuple = (Option<u64>, Vec<Vec<FilterTuple>>);

#[pymethods]
impl Node {
    #[getter]
    fn is_column_table(&self) -> PyResult<bool> {
        self.reading(|reader| Ok(is_column_table(reader)))
    }

    #[getter]
    fn table_rows(&self) -> PyResult<u64> {
        self.reading(table_rows)
    }

    #[getter]
    fn column_names(&self) -> PyResult<Vec<String>> {
        self.reading(|reader| Ok(ColumnTable::open(reader)?.names))
    }

    fn column_storage(&self) -> PyResult<Option<StorageTuple>> {
        let stored = self
            .reading(|reader| ColumnTable::open(reader)?.is_own.then(|| Storage::load(reader)).transpose())?;
        let tuples = |filters: Vec<message::Filter>| {
            filters.into_iter().map(|it| (it.id, it.optional, it.params, it.name)).collect()
        };
        Ok(stored.map(|storage| (storage.chunk, storage.pipelines.into_iter().map(tuples).collect())))
    }

    fn set_column_pipelines(&self, pipelines: Vec<Vec<FilterTuple>>) -> PyResult<()> {
        let pipelines = pipelines.into_iter().map(pipeline).collect();
        self.editing(|table| columns::set_pipelines(table, pipelines))
    }

    fn column_row_bytes(&self, paths: Vec<String>) -> PyResult<u64> {
        self.reading(|reader| ColumnTable::open(reader)?.row_bytes(reader, &paths))
    }

    /// A table without a name or rows, which is going to be linked in this group.
    fn create_columns(
        &self,
        schema: &Any<'_>,
        title: &str,
        chunk: Option<u64>,
        pipelines: Vec<Vec<FilterTuple>>,
    ) -> PyResult<Self> {
        let is_steady = self.reading(|group| group.path())?.is_some_and(|path| is_history_path(&path));
        let storage = Storage { chunk, pipelines: pipelines.into_iter().map(pipeline).collect(), is_steady };
        let (schema, table) =
            (batches(schema)?, Self::from(self.editing(|it| it.place(None, |it| it.new_group(false)))?));
        table.editing(|table| columns::label(table, &schema, title, &storage)).map(|()| table)
    }

    fn read_columns(
        &self,
        paths: Vec<String>,
        rows: RowsArgument,
        keeps_codes: bool,
    ) -> PyResult<ArrowColumn> {
        let batch = match rows {
            RowsArgument::Range(range) => {
                let rows = row_range(range)?.to_set().raise()?;
                self.reading(|reader| ColumnTable::open(reader)?.read(reader, &paths, &rows, keeps_codes))
            }
            RowsArgument::Listed(rows) => {
                let rows = row_numbers(&rows)?;
                self.reading(|reader| {
                    ColumnTable::open(reader)?.read_listed(reader, &paths, rows, keeps_codes)
                })
            }
        };
        batch.map(ArrowColumn)
    }

    fn append_columns(&self, source: &Any<'_>) -> PyResult<()> {
        let given = batches(source)?;
        self.editing(|table| columns::append(table, &given))
    }

    fn modify_columns(&self, rows: PyReadonlyArray1<i64>, source: &Any<'_>) -> PyResult<()> {
        let (rows, given) = (row_numbers(&rows)?, batches(source)?);
        self.editing(|table| columns::modify(table, rows, &given))
    }

    fn add_columns(&self, source: &Any<'_>) -> PyResult<()> {
        let given = batches(source)?;
        self.editing(|table| columns::add_columns(table, &given))
    }

    fn remove_column(&self, name: &str) -> PyResult<()> {
        self.editing(|table| columns::remove_column(table, name))
    }

    fn keep_bounds(&self) -> PyResult<()> {
        self.editing(columns::keep_bounds)
    }
}
