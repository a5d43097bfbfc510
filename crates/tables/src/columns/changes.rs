//! Changing a column table. The editor is the table's.

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Schema};
use hyperslab_engine::{Editor, Error, Result};
use hyperslab_format::message::Filter;
use hyperslab_memory as memory;

use super::attributes::{self, CLASS, ORDER, ROWS};
use super::column::{Column, link_of};
use super::create::{Shape, check_type};
use super::storage::CHUNK_ROWS;
use super::table::{ColumnTable, METADATA, OWN_VERSION, TABLE_CLASS, in_column};
use super::write::Later;
use super::{Slots, Storage, arrays};
use crate::arrow::Batches;
use crate::index::{self, RowSet, dirty_rows};

/// Makes an empty group a table without rows.
pub fn label(table: &mut Editor, given: &Batches, title: &str, storage: &Storage) -> Result<()> {
    if given.schema.fields().is_empty() || storage.pipelines.is_empty() {
        return Err(Error::wrong_type("a table needs at least one column"));
    }
    attributes::set_token(table, CLASS, TABLE_CLASS)?;
    attributes::set_token(table, b"VERSION", "1.0")?;
    attributes::set_number(table, OWN_VERSION.0, OWN_VERSION.1)?;
    attributes::set_number(table, ROWS, 0)?;
    attributes::watch(table)?;
    storage.store(table)?;
    if !title.is_empty() {
        attributes::set_text(table, b"TITLE", title)?;
    }
    let metadata: Vec<_> = given.schema.metadata().iter().flat_map(|(key, value)| [key, value]).collect();
    if !metadata.is_empty() {
        attributes::set_texts(table, METADATA, &metadata)?;
    }
    add(table, &mut Vec::new(), &given.schema, &[], storage)
}

fn editable(editor: &Editor) -> Result<(ColumnTable, Storage)> {
    let (reader, table) = (editor.reader()?, ColumnTable::open(&editor.reader()?)?);
    if !table.is_own {
        return Err(Error::wrong_type("another library made this column table; change a copy() of it"));
    }
    Ok((table, Storage::load(&reader)?))
}

/// Sets the filters from which later datasets choose.
pub fn set_pipelines(editor: &mut Editor, pipelines: Vec<Vec<Filter>>) -> Result<()> {
    Storage { pipelines, ..editable(editor)?.1 }.store(editor)
}

fn data_of(batch: &RecordBatch, number: usize) -> ArrayData {
    batch.column(number).to_data()
}

fn write_from(
    editor: &mut Editor,
    column: &mut Column,
    mut start: u64,
    batches: &[RecordBatch],
    number: usize,
    storage: &Storage,
) -> Result<()> {
    let name = column.field.name().clone();
    for batch in batches {
        let rows = start..start + batch.num_rows() as u64;
        column
            .write(editor, &rows.clone().into(), &data_of(batch, number), Later::Dropped, storage)
            .map_err(in_column(&name))?;
        start = rows.end;
    }
    Ok(())
}

/// Nothing is linked before all is written.
fn add(
    editor: &mut Editor,
    links: &mut Vec<String>,
    schema: &Schema,
    batches: &[RecordBatch],
    storage: &Storage,
) -> Result<()> {
    let mut drafts = Vec::new();
    for (number, field) in schema.fields().iter().enumerate() {
        let (link, kind) = (link_of(field.name()), field.data_type());
        if links.contains(&link) {
            return Err(Error::invalid(format!("two columns would have the name {:?}", field.name())));
        }
        check_type(kind, 0).map_err(in_column(field.name()))?;
        let mut draft = Column::draft(editor, &link, field, Shape::first(kind, storage), storage)?;
        write_from(editor, &mut draft, 0, batches, number, storage)?;
        drafts.push(draft);
        links.push(link);
    }
    let table = editor.node;
    editor.indivisibly(|editor| {
        drafts
            .iter()
            .try_for_each(|draft| draft.link_into(editor, table).and_then(|()| draft.unlink(editor)))?;
        attributes::set_texts(editor, ORDER, links)
    })
}

pub fn add_columns(editor: &mut Editor, given: &Batches) -> Result<()> {
    let (mut table, storage) = editable(editor)?;
    if given.rows() != table.rows {
        return Err(Error::invalid(format!("{} values were given for {} rows", given.rows(), table.rows)));
    }
    add(editor, &mut table.links, &given.schema, &given.batches, &storage)?;
    keep_bounds(editor)
}

pub fn remove_column(editor: &mut Editor, name: &str) -> Result<()> {
    let (mut table, _) = editable(editor)?;
    let number = table.number(name)?;
    if table.links.len() == 1 {
        return Err(Error::invalid("a table's only column cannot be removed"));
    }
    let (reader, column) = (editor.reader()?, table.column(&editor.reader()?, number)?);
    let paths = Slots::new(&reader, &[name.into()], false)?.keyed();
    table.links.remove(number);
    index::drop_indexes(editor, &paths)?;
    editor.indivisibly(|editor| {
        column.unlink(editor).and_then(|()| attributes::set_texts(editor, ORDER, &table.links))
    })
}

/// The columns that `given` names, in its order.
fn named(editor: &Editor, table: &ColumnTable, given: &Batches) -> Result<Vec<Column>> {
    let open = |(number, field): (usize, &arrow_schema::FieldRef)| {
        let column = table.column(&editor.reader()?, table.number(field.name())?)?;
        given
            .batches
            .iter()
            .try_for_each(|batch| column.check(&data_of(batch, number)))
            .map_err(in_column(field.name()))?;
        Ok(column)
    };
    given.schema.fields().iter().enumerate().map(open).collect()
}

/// Runs a change that may rebuild columns, and has the indexes follow.
fn change(
    editor: &mut Editor,
    columns: &mut [Column],
    steps: impl FnOnce(&mut Editor, &mut [Column]) -> Result<()>,
) -> Result<()> {
    let before: Vec<_> =
        columns.iter().map(|column| (column.field.name().clone(), column.key_kinds())).collect();
    let outcome = steps(editor, columns);
    let rebuilt =
        before.into_iter().zip(columns.iter()).filter(|((_, kinds), column)| *kinds != column.key_kinds());
    let rebuilt: Vec<_> = rebuilt.map(|((name, _), _)| name).collect();
    let renewed = if rebuilt.is_empty() { Ok(()) } else { index::renew_indexes(editor, &rebuilt) };
    outcome.and(renewed)?;
    editor.if_memory_allows(index::after_change)
}

/// The rows count from the moment that `NROWS` is set, so a failure before that adds none.
pub fn append(editor: &mut Editor, given: &Batches) -> Result<()> {
    let (table, storage) = editable(editor)?;
    if !given.schema.fields().iter().map(|field| field.name()).eq(&table.names) {
        return Err(Error::invalid(format!("the rows do not have the table's columns, {:?}", table.names)));
    }
    let (mut columns, end) = (named(editor, &table, given)?, table.rows + given.rows());
    dirty_rows::note_rows(editor, editor.node.address(), || (table.rows..u64::MAX).into())?;
    change(editor, &mut columns, |editor, columns| {
        let mut write =
            |(number, column)| write_from(editor, column, table.rows, &given.batches, number, &storage);
        if let Err(error) = columns.iter_mut().enumerate().try_for_each(&mut write) {
            // If this fails too, the first error is the one to tell.
            drop(columns.iter().try_for_each(|column| column.truncate(editor, table.rows)));
            return Err(error);
        }
        attributes::set_number(editor, ROWS, end)
    })?;
    if table.rows < CHUNK_ROWS { keep_bounds(editor) } else { Ok(()) }
}

/// Replaces the values that `given` has, in these rows. Of a repeated row the last stays.
pub fn modify(editor: &mut Editor, rows: &[u64], given: &Batches) -> Result<()> {
    let ((table, storage), set) = (editable(editor)?, RowSet::of_rows(rows)?);
    table.check_rows(&set)?;
    let [batch] = &given.batches[..] else { return Err(Error::invalid("the new values must be one batch")) };
    if batch.num_rows() != rows.len() {
        return Err(Error::invalid(format!(
            "{} new values were given for {} rows of the table",
            batch.num_rows(),
            rows.len()
        )));
    }
    let mut order = memory::collect(0..rows.len())?;
    order.sort_by_key(|&at| rows[at]);
    let order: Vec<_> =
        order.chunk_by(|&a, &b| rows[a] == rows[b]).map(|repeats| repeats[repeats.len() - 1]).collect();
    let mut columns = named(editor, &table, given)?;
    let values: Vec<_> =
        (0..columns.len()).map(|it| arrays::taken(&data_of(batch, it), &order)).collect::<Result<_>>()?;
    dirty_rows::note_rows(editor, editor.node.address(), || set.clone())?;
    change(editor, &mut columns, |editor, columns| {
        editor.indivisibly(|editor| {
            columns.iter_mut().zip(&values).try_for_each(|(column, data)| {
                column.truncate(editor, table.rows)?;
                column.write(editor, &set, data, Later::Kept, &storage)?;
                column.truncate(editor, table.rows)
            })?;
            // Those who have read ahead look at the group for a sign of change.
            attributes::set_number(editor, ROWS, table.rows)
        })
    })
}

/// Later rows move up.
pub(crate) fn remove_rows(editor: &mut Editor, gone: &RowSet) -> Result<()> {
    let ((table, storage), reader) = (editable(editor)?, editor.reader()?);
    table.check_rows(gone)?;
    let Some(first) = gone.ranges().first().map(|rows| rows.start) else { return Ok(()) };
    let (kept, end) = (gone.complement().below(table.rows), table.rows - gone.count());
    dirty_rows::note_rows(editor, editor.node.address(), || (first..u64::MAX).into())?;
    let move_up = |editor: &mut Editor, column: &mut Column| {
        let (mut place, window) = (first, column.window(&reader)?);
        for start in (first / window * window..table.rows).step_by(window as usize) {
            let rows: RowSet = kept.within(start.max(first)..start + window).collect();
            let (data, to) = (column.read(&reader, &rows, false)?, place..place + rows.count());
            column.write(editor, &to.clone().into(), &data, Later::Dropped, &storage)?;
            place = to.end;
        }
        column.truncate(editor, end)
    };
    change(editor, &mut table.columns(&reader)?, |editor, columns| {
        editor.indivisibly(|editor| {
            columns.iter_mut().try_for_each(|column| move_up(editor, column))?;
            attributes::set_number(editor, ROWS, end)
        })
    })
}

/// Gives bounds to each column that can have them and has no index. A table of one chunk needs none.
pub fn keep_bounds(editor: &mut Editor) -> Result<()> {
    let (reader, table) = (editor.reader()?, ColumnTable::open(&editor.reader()?)?);
    if table.rows < CHUNK_ROWS || !table.is_own || Storage::load(&reader)?.is_steady {
        return Ok(());
    }
    let paths = Slots::new(&reader, &table.names, false)?.bounded();
    editor.if_memory_allows(|editor| index::add_bounds(editor, &paths))
}

impl Column {
    /// Differs between two states of a column if an index of one cannot describe the other.
    fn key_kinds(&self) -> Vec<(bool, bool)> {
        let is_coded = matches!(self.form, super::column::Form::Coded { .. });
        let is_wide = !matches!(self.kind(), DataType::Struct(_)) && self.leaves()[0].size() > 8;
        let parts =
            if is_coded && super::types::is_text(self.parts()[0].kind()) { &[] } else { self.parts() };
        std::iter::once((is_coded, is_wide)).chain(parts.iter().flat_map(Self::key_kinds)).collect()
    }
}
