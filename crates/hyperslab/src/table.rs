//! A table's rows and indexes.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, RangeBounds};

use hyperslab_engine::{Axis, Selection};
use hyperslab_tables::{RowRange, index, remove_rows, row_count};
use ndarray::Array1;

use crate::internals::table_layout;
use crate::{Dataset, Error, ErrorKind, IndexKind, Object, OwnedElement, Query, Result};

/// A dataset of [records](crate::record) with one axis, which PyTables and pandas can read too.
///
/// ```
/// hyperslab::record! {
///     struct Event { id: u64, energy: f32 }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let file = hyperslab::File::create(folder.path().join("file.h5"))?;
/// let events = file.create_table("events")?;
/// events.append(&[Event { id: 1, energy: 0.5 }, Event { id: 2, energy: 7.5 }])?;
/// let found = events.query("energy > least").bind("least", 5.0).rows()?;
/// assert_eq!((found.len(), found[0].id), (1, 2));
/// # Ok::<(), hyperslab::Error>(())
/// ```
pub struct Table<T> {
    dataset: Dataset,
    row: PhantomData<fn() -> T>,
}

fn within(range: &impl RangeBounds<usize>, length: u64) -> Result<RowRange> {
    let start = match range.start_bound() {
        Bound::Included(&first) => first as u64,
        Bound::Excluded(&before) => (before as u64).saturating_add(1),
        Bound::Unbounded => 0,
    };
    let stop = match range.end_bound() {
        Bound::Included(&last) => (last as u64).saturating_add(1),
        Bound::Excluded(&end) => end as u64,
        Bound::Unbounded => length,
    };
    if start > stop || stop > length {
        return Err(Error::new(
            ErrorKind::OutOfRange,
            format!("the rows {start}..{stop} are out of range for {length}"),
        ));
    }
    Ok(RowRange { start, stop, step: 1 })
}

impl<T: OwnedElement> Table<T> {
    pub(crate) fn of(dataset: Dataset) -> Result<Self> {
        let table = Self { dataset, row: PhantomData };
        table.row_count().map(|_| table)
    }

    /// The table as a dataset, to overwrite rows or to resize it. Its indexes stay right.
    pub fn as_dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// The number of rows.
    pub fn row_count(&self) -> Result<usize> {
        self.node().read(|reader| Ok(row_count(&*reader.dataset()?)? as usize))
    }

    /// Adds rows at the end. `T` must have exactly the table's columns.
    pub fn append(&self, rows: &[T]) -> Result<()> {
        self.dataset.append(rows)
    }

    /// A range of rows, which must exist.
    pub fn rows(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let rows: Array1<T> = self.dataset.read_selected(|shape| {
            let rows = within(&range, shape.first().copied().unwrap_or(0))?;
            Ok((Selection::new([Axis::range(rows.start..rows.stop)])?, [rows.len()][..].into()))
        })?;
        Ok(rows.into_raw_vec_and_offset().0)
    }

    /// Removes a range of rows. The later ones move up.
    pub fn remove_rows(&self, range: impl RangeBounds<usize>) -> Result<()> {
        self.node().edit(|table| {
            remove_rows(table, &within(&range, row_count(&*table.reader()?.dataset()?)?)?.to_set()?)
        })
    }

    /// The rows that pass a condition, such as `"(energy > 5) & (detector == 'north')"`.
    ///
    /// The language is that of the Python package, which `docs/conditions.md` describes.
    pub fn query<'a>(&'a self, condition: &'a str) -> Query<'a, T> {
        Query::new(self, condition)
    }

    /// Indexes a column of numbers, booleans or strings. Queries then use the index, and changes keep it right.
    pub fn create_index(&self, column: &str, kind: IndexKind) -> Result<()> {
        table_layout::create_index(self.node(), column, kind)
    }

    /// Removes the index of a column.
    pub fn remove_index(&self, column: &str) -> Result<()> {
        self.node().edit(|table| index::remove_index(table, column))
    }

    /// The columns that have an index.
    pub fn indexed_columns(&self) -> Result<Vec<String>> {
        Ok(self.node().read(index::list_indexes)?.into_iter().map(|(column, _)| column).collect())
    }
}

impl<T> Deref for Table<T> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.dataset
    }
}

// Deriving these would ask the same of `T`.
impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self { dataset: self.dataset.clone(), row: PhantomData }
    }
}

impl<T> fmt::Debug for Table<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Table").field(&**self).finish()
    }
}
