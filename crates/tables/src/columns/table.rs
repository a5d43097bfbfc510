//! The group that is a table.

use std::sync::Mutex;

use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Metadata};
use hyperslab_engine::runtime::{host, lock, pool};
use hyperslab_engine::{Error, ErrorKind, Node, Reader, Result};
use hyperslab_format::ObjectKind;
use hyperslab_memory as memory;

use super::arrays;
use super::attributes::{self, CLASS, ORDER, ROWS};
use super::column::{Column, Form, LABELS, name_of};
use crate::arrow;
use crate::index::RowSet;

pub const TABLE_CLASS: &str = "COLUMN_TABLE";
/// The version of all that we add to the convention.
pub const OWN_VERSION: (&[u8], u64) = (b"hyperslab_version", 1);
/// The keys and values of the Arrow schema's metadata.
pub const METADATA: &[u8] = b"hyperslab_metadata";
/// Reading fewer values is over before another thread has woken.
const SMALL_READ: u64 = 64;

/// A damaged one is reported when it is used.
pub fn is_column_table(object: &Reader) -> bool {
    object.object.kind == ObjectKind::Group
        && attributes::text(object, CLASS).is_ok_and(|class| class.as_deref() == Some(TABLE_CLASS))
}

pub struct ColumnTable {
    node: Node,
    pub rows: u64,
    pub(super) links: Vec<String>,
    pub names: Vec<String>,
    /// Whether hyperslab made it.
    pub is_own: bool,
}

pub(super) fn in_column(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.during(format_args!("the column {name:?}"))
}

impl ColumnTable {
    pub fn row_count(table: &Reader) -> Result<u64> {
        let rows = attributes::number(table, ROWS)?.filter(|&rows| i64::try_from(rows).is_ok());
        rows.ok_or_else(|| Error::damaged("its attribute NROWS is missing or out of range"))
    }

    pub fn open(table: &Reader) -> Result<Self> {
        if !is_column_table(table) {
            return Err(Error::wrong_type("it is not a column table"));
        }
        let (version, own) = (
            attributes::text(table, b"VERSION")?.unwrap_or_default(),
            attributes::number(table, OWN_VERSION.0)?,
        );
        if version.split('.').next() != Some("1") || own.is_some_and(|own| own != OWN_VERSION.1) {
            let own = own.map(|own| format!(" and hyperslab_version {own}")).unwrap_or_default();
            return Err(Error::unsupported(format!(
                "it has VERSION {version:?}{own}, and we know version 1"
            )));
        }
        let links = match attributes::texts(table, ORDER)? {
            Some(links) => links,
            None => {
                let names = table
                    .object
                    .listing(table.snapshot)?
                    .by_name()
                    .map(|(name, _)| String::from_utf8_lossy(name).into_owned());
                names.filter(|name| ![LABELS, "SEARCH_INDEXES"].contains(&&name[..])).collect()
            }
        };
        let names =
            links.iter().map(|link| if own.is_some() { name_of(link) } else { link.clone() }).collect();
        Ok(Self {
            node: table.node.clone(),
            rows: Self::row_count(table)?,
            links,
            names,
            is_own: own.is_some(),
        })
    }

    pub(super) fn column(&self, reader: &Reader, number: usize) -> Result<Column> {
        let name = &self.names[number];
        let mut column = Column::open(reader, &self.node, &self.links[number]).map_err(in_column(name))?;
        let length = column.len(reader)?;
        if length < self.rows {
            return Err(in_column(name)(Error::damaged(format!(
                "it has {length} rows, and the table {}",
                self.rows
            ))));
        }
        column.field.set_name(name);
        Ok(column)
    }

    pub(super) fn columns(&self, reader: &Reader) -> Result<Vec<Column>> {
        (0..self.links.len()).map(|number| self.column(reader, number)).collect()
    }

    pub(super) fn number(&self, name: &str) -> Result<usize> {
        self.names.iter().position(|known| known == name).ok_or_else(|| self.absent(name))
    }

    fn absent(&self, path: &str) -> Error {
        Error::new(
            ErrorKind::NotFound,
            hyperslab_condition::Error::unknown("column", path, self.names.iter().cloned()).to_string(),
        )
    }

    /// The column at a path, after the structs that it is in. `/` leads into one, unless a name holds it.
    fn route(&self, reader: &Reader, path: &str) -> Result<Vec<Column>> {
        fn descend(column: &Column, path: &str) -> Option<Vec<Column>> {
            let rest = path.strip_prefix(&column.field.name()[..])?;
            let inner = match (&column.form, rest.strip_prefix('/')) {
                _ if rest.is_empty() => Vec::new(),
                (Form::Struct(fields), Some(rest)) => fields.iter().find_map(|field| descend(field, rest))?,
                _ => return None,
            };
            Some([vec![column.clone()], inner].concat())
        }
        if let Some(number) = self.names.iter().position(|name| name == path) {
            return Ok(vec![self.column(reader, number)?]);
        }
        for number in (0..self.names.len()).filter(|&number| path.starts_with(&self.names[number])) {
            if let Some(route) = descend(&self.column(reader, number)?, path) {
                return Ok(route);
            }
        }
        Err(self.absent(path))
    }

    pub fn metadata(table: &Reader) -> Result<Vec<(String, String)>> {
        let texts = attributes::texts(table, METADATA)?.unwrap_or_default();
        Ok(texts.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).collect())
    }

    /// About what a row of these columns takes in Arrow.
    pub fn row_bytes(&self, reader: &Reader, paths: &[String]) -> Result<u64> {
        paths
            .iter()
            .map(|path| self.route(reader, path)?.pop().map_or(Ok(0), |column| column.row_bytes(reader)))
            .sum()
    }

    /// A batch of ascending rows. With `keeps_codes`, text that is stored as a dictionary comes as one.
    pub fn read(
        &self,
        reader: &Reader,
        paths: &[String],
        rows: &RowSet,
        keeps_codes: bool,
    ) -> Result<arrow::Column> {
        self.read_in_order(reader, paths, rows, None, keeps_codes)
    }

    /// Like [`read`](Self::read), for rows in any order.
    pub fn read_listed(
        &self,
        reader: &Reader,
        paths: &[String],
        rows: &[u64],
        keeps_codes: bool,
    ) -> Result<arrow::Column> {
        let set = RowSet::of_rows(rows)?;
        if rows.is_sorted_by(|a, b| a < b) {
            return self.read(reader, paths, &set, keeps_codes);
        }
        let mut order = memory::collect(rows.iter().copied().zip(0..rows.len()))?;
        order.sort_unstable();
        let mut places = memory::zeroed(rows.len())?;
        for (place, repeats) in order.chunk_by(|a, b| a.0 == b.0).enumerate() {
            repeats.iter().for_each(|&(_, at)| places[at] = place);
        }
        self.read_in_order(reader, paths, &set, Some(&places), keeps_codes)
    }

    fn read_in_order(
        &self,
        reader: &Reader,
        paths: &[String],
        rows: &RowSet,
        places: Option<&[usize]>,
        keeps_codes: bool,
    ) -> Result<arrow::Column> {
        self.check_rows(rows)?;
        let routes = paths.iter().map(|path| self.route(reader, path)).collect::<Result<Vec<_>>>()?;
        let read = |route: &[Column]| {
            let [outer @ .., column] = route else { return Err(Error::invalid("no column is named")) };
            let mut data = column.read(reader, rows, keeps_codes)?;
            for parent in outer.iter().filter(|_| *column.kind() != DataType::Null) {
                let nulls = NullBuffer::union(data.nulls(), parent.nulls(reader, rows)?.as_ref());
                data = arrays::checked(data.into_builder().nulls(nulls))?;
            }
            let data = places.map_or_else(|| Ok(data.clone()), |places| arrays::taken(&data, places))?;
            let is_nullable = column.field.is_nullable() || !outer.is_empty() || data.null_count() > 0;
            Ok((
                column.field.clone().with_data_type(data.data_type().clone()).with_nullable(is_nullable),
                data,
            ))
        };
        let done = Mutex::new(vec![None; paths.len()]);
        let task = |number: usize| {
            let (field, data) = read(&routes[number]).map_err(in_column(&paths[number]))?;
            lock(&done)[number] = Some((field.with_name(&paths[number]), data));
            Ok(())
        };
        host::detached(|| match rows.count() * paths.len() as u64 {
            ..SMALL_READ => (0..paths.len()).try_for_each(task),
            _ => pool::for_each(paths.len(), task),
        })?;
        let (fields, parts): (Vec<_>, Vec<_>) =
            std::mem::take(&mut *lock(&done)).into_iter().flatten().unzip();
        let count = places.map_or(rows.count() as usize, <[usize]>::len);
        let batch = arrays::checked(
            ArrayData::builder(DataType::Struct(fields.into())).len(count).child_data(parts),
        )?;
        Ok(arrow::Column::batch(batch, Self::metadata(reader)?.into_iter().collect::<Metadata>()))
    }

    pub(super) fn check_rows(&self, rows: &RowSet) -> Result<()> {
        match rows.ranges().last().filter(|last| last.end > self.rows) {
            Some(last) => Err(Error::new(
                ErrorKind::OutOfRange,
                format!("there is no row {} among {}", last.end - 1, self.rows),
            )),
            None => Ok(()),
        }
    }
}
