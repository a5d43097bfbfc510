//! Columns as the parts of a row that is never put together, so that conditions and indexes work as they do on records.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::DataType;
use hyperslab_condition::{
    self as condition, Categories, Cells, Condition, Meaning, Meanings, NullMark, Number, NumberColumn, Rows,
    Time, UtcOffset, Value, Variables,
};
use hyperslab_convert::{NATIVE, boolean, integer};
use hyperslab_engine::{Dataset, Error, ErrorKind, Reader, Result};
use hyperslab_format::message::{Charset, Class, Datatype, Field, Padding};
use hyperslab_memory::{self as memory, Scratch};

use super::arrays::{self, Strings};
use super::column::{Column, Form};
use super::leaf::Leaf;
use super::read::scaled;
use super::table::{ColumnTable, in_column};
use super::types;
use crate::index::RowSet;

/// A column's parts lie from its number times this on, whichever others are opened.
const COLUMN_STRIDE: usize = 1 << 32;
/// Of lists of one length, if a condition is to name their items.
const MOST_ITEMS: usize = 1 << 16;

/// A part of the row.
#[derive(Clone)]
pub(crate) struct Slot {
    offset: usize,
    size: usize,
    name: String,
    source: Source,
}

#[derive(Clone)]
enum Source {
    /// So many elements for each row.
    Stored(Leaf, u64),
    Text(Column),
    /// Decimals of more than 64 bits, as the strings that a condition takes them for.
    LongDecimals(Leaf),
    /// The values that codes stand for.
    Labels(Column),
    IsValid(Column),
}

pub(crate) struct Loaded<'a> {
    slot: &'a Slot,
    bytes: Scratch,
    starts: Vec<i64>,
}

impl Loaded<'_> {
    pub fn cells(&self) -> Cells<'_> {
        Cells { offset: self.slot.offset, size: self.slot.size, bytes: &self.bytes, starts: &self.starts }
    }
}

impl Slot {
    pub fn load(&self, reader: &Reader, rows: &RowSet) -> Result<Loaded<'_>> {
        let load = || {
            let bytes = match &self.source {
                Source::Stored(leaf, count) => {
                    let allocate = |bytes| Ok(Scratch::new(bytes)?);
                    return Ok((
                        leaf.read_with(reader, scaled(rows, *count).ranges(), allocate)?,
                        Vec::new(),
                    ));
                }
                Source::Text(column) => {
                    return column.strings(reader, rows).map(|(it, _)| (it.bytes.into(), it.starts));
                }
                Source::LongDecimals(leaf) => {
                    let mut bytes = leaf.read(reader, rows.ranges())?;
                    for value in bytes.chunks_exact_mut(self.size) {
                        value.reverse();
                        value[0] ^= 0x80;
                    }
                    let starts = (0..rows.count() as usize + 1).map(|row| (row * self.size) as i64);
                    return Ok((bytes.into(), memory::collect(starts)?));
                }
                Source::Labels(column) => {
                    let (codes, leaf) = (column.codes(reader, rows)?.0, column.parts()[0].leaves()[0]);
                    let labels = leaf.read(reader, RowSet::from(0..leaf.len(reader)?).ranges())?;
                    let mut bytes = memory::zeroed(codes.len() * self.size)?;
                    for (out, code) in
                        bytes.chunks_exact_mut(self.size).zip(codes).filter(|_| !labels.is_empty())
                    {
                        out.copy_from_slice(&labels[code as usize * self.size..][..self.size]);
                    }
                    bytes
                }
                Source::IsValid(column) => {
                    let nulls = column.nulls(reader, rows)?;
                    memory::collect(
                        (0..rows.count() as usize)
                            .map(|row| u8::from(nulls.as_ref().is_none_or(|it| it.is_valid(row)))),
                    )?
                }
            };
            Ok((bytes.into(), Vec::new()))
        };
        let (bytes, starts) = load().map_err(in_column(&self.name))?;
        Ok(Loaded { slot: self, bytes, starts })
    }

    fn leaves(&self) -> Vec<&Leaf> {
        match &self.source {
            Source::Stored(leaf, _) | Source::LongDecimals(leaf) => vec![leaf],
            Source::Text(column) | Source::Labels(column) | Source::IsValid(column) => column.leaves(),
        }
    }

    pub fn datasets(&self, reader: &Reader) -> Result<Vec<Arc<Dataset>>> {
        self.leaves().into_iter().map(|leaf| leaf.dataset(reader)).collect()
    }

    pub fn is_in_file_of(&self, reader: &Reader) -> bool {
        self.leaves().into_iter().all(|leaf| leaf.node.shares_file_with(reader.node))
    }
}

/// What conditions and indexes know of a table.
pub struct Slots {
    row: Datatype,
    meanings: HashMap<(usize, Datatype), Meaning>,
    /// By their offsets.
    slots: Vec<Slot>,
}

impl Slots {
    /// Only the columns that `paths` lead into are opened. Without `labels`, categories are listed as if there were none.
    pub fn new(reader: &Reader, paths: &[String], labels: bool) -> Result<Self> {
        let table = ColumnTable::open(reader)?;
        let mut builder = Builder {
            reader,
            labels,
            name: String::new(),
            next: 0,
            meanings: HashMap::new(),
            slots: Vec::new(),
        };
        let mut fields = Vec::new();
        for (number, name) in table.names.iter().enumerate() {
            let leads_here = |path: &String| {
                path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            (builder.next, builder.name) = (number * COLUMN_STRIDE, name.clone());
            let (offset, datatype) = match paths.iter().any(leads_here) {
                true => builder.add(&table.column(reader, number)?, &[]).map_err(in_column(name))?,
                false => (builder.next, types::opaque(1, "")),
            };
            fields.push(Field { name: name.clone().into(), offset, datatype });
        }
        let row = Datatype { size: fields.len() * COLUMN_STRIDE, class: Class::Compound(fields) };
        Ok(Self { row, meanings: builder.meanings, slots: builder.slots })
    }

    pub fn bind(
        &self,
        text: &str,
        variables: &Variables,
        utc_offset: Option<UtcOffset>,
    ) -> condition::Result<Condition> {
        Condition::with_meanings(
            text,
            &self.row,
            variables,
            &Meanings { columns: self.meanings.clone(), utc_offset },
        )
    }

    /// Those that hold anything at `offsets`, which ascend.
    pub(crate) fn at(&self, offsets: &[usize]) -> Vec<&Slot> {
        let is_read = |slot: &&Slot| {
            offsets
                .get(offsets.partition_point(|&at| at < slot.offset))
                .is_some_and(|&at| at < slot.offset + slot.size)
        };
        self.slots.iter().filter(is_read).collect()
    }

    /// What an index of a column holds or, `for_order`, what it is sorted by. The two differ for text that is coded.
    pub(crate) fn key(&self, path: &str, for_order: bool) -> Result<(condition::Column, Slot)> {
        let refusal = |error: condition::Error| {
            let is_absent = matches!(error.kind, condition::ErrorKind::Name);
            Error::new(if is_absent { ErrorKind::NotFound } else { ErrorKind::WrongType }, error.to_string())
        };
        let (offset, datatype) = condition::field(&self.row, path).map_err(refusal)?;
        let is_text = matches!(datatype.class, Class::Text { .. });
        let column =
            match self.meanings.get(&(offset, datatype.clone())).and_then(|it| it.categories.as_ref()) {
                Some(it) if it.ordered || (is_text && !for_order) => condition::Column::Number(it.codes),
                _ => condition::Column::new(offset, datatype).map_err(refusal)?,
            };
        let slot = self
            .at(&[column.offset()])
            .pop()
            .ok_or_else(|| Error::wrong_type("this column cannot be compared"))?;
        Ok((column, slot.clone()))
    }

    /// The paths of the opened columns that can have an index.
    pub(crate) fn keyed(&self) -> Vec<String> {
        condition::paths(&self.row).into_iter().filter(|path| self.key(path, false).is_ok()).collect()
    }

    /// The paths of the columns that have bounds: all whose keys are numbers.
    pub(crate) fn bounded(&self) -> Vec<String> {
        let has_numbers =
            |path: &String| matches!(self.key(path, false), Ok((condition::Column::Number(_), _)));
        condition::paths(&self.row).into_iter().filter(has_numbers).collect()
    }
}

struct Builder<'a> {
    reader: &'a Reader<'a>,
    labels: bool,
    name: String,
    next: usize,
    meanings: HashMap<(usize, Datatype), Meaning>,
    slots: Vec<Slot>,
}

fn number_at(offset: usize, datatype: &Datatype) -> Option<NumberColumn> {
    if let Ok(condition::Column::Number(column)) = condition::Column::new(offset, datatype) {
        Some(column)
    } else {
        None
    }
}

fn key_of(bytes: &[u8], datatype: &Datatype) -> Option<u64> {
    let mut keys = Vec::new();
    number_at(0, datatype)?.keys(&Rows::records(bytes, bytes.len()), &mut keys);
    keys.pop()
}

/// The type under which a condition knows these values.
fn compared_type(kind: &DataType, leaf: &Leaf) -> Datatype {
    match types::clock(kind) {
        Some((letter, unit, _)) => types::opaque(8, &format!("NUMPY:<{letter}8[{unit}]")),
        None if matches!(kind, DataType::Boolean | DataType::Null) => boolean(),
        None => leaf.datatype.clone(),
    }
}

fn plain_meaning(kind: &DataType) -> Meaning {
    let zone = if let DataType::Timestamp(_, Some(zone)) = kind { Some(zone.to_string()) } else { None };
    Meaning { zone, scale: types::scale(kind), ..Meaning::default() }
}

impl Builder<'_> {
    fn slot(&mut self, size: usize, source: Source) -> usize {
        self.slots.push(Slot { offset: self.next, size, name: self.name.clone(), source });
        self.next += size;
        self.next - size
    }

    fn validity(&mut self, column: &Column) -> Option<NullMark> {
        let offset = self.slot(1, Source::IsValid(column.clone()));
        Some(NullMark {
            column: number_at(offset, &boolean())?,
            key: key_of(&[0], &boolean())?,
            unless: None,
        })
    }

    /// Gives the column's offset and type. `outer` marks the nulls of the structs that it is in.
    fn add(&mut self, column: &Column, outer: &[NullMark]) -> Result<(usize, Datatype)> {
        let text =
            Datatype { size: 1, class: Class::Text { padding: Padding::Nuls, charset: Charset::Utf8 } };
        let mut meaning = Meaning { nulls: outer.to_vec(), ..Meaning::default() };
        let has_nulls = match &column.form {
            Form::Plain(leaf) if number_at(0, &leaf.datatype).is_some() => {
                return Ok(self.add_items(column, leaf, &[], outer));
            }
            Form::Plain(leaf) | Form::Padded(leaf) => leaf.fill.is_some(),
            Form::Coded { .. } => false,
            _ => column.mask.is_some(),
        };
        meaning.nulls.extend(has_nulls.then(|| self.validity(column)).flatten());
        let (offset, datatype) = match &column.form {
            Form::Plain(leaf) if types::scale(column.kind()).is_some() => {
                meaning.scale = types::scale(column.kind());
                (
                    self.slot(leaf.size(), Source::LongDecimals(leaf.clone())),
                    Datatype { size: leaf.size(), ..text },
                )
            }
            Form::Plain(leaf) => {
                (self.slot(leaf.size(), Source::Stored(leaf.clone(), 1)), leaf.datatype.clone())
            }
            Form::Padded(_) | Form::Text { .. } => (self.slot(1, Source::Text(column.clone())), text),
            Form::Coded { codes, labels, .. } => {
                let at = self.slot(codes.size(), Source::Stored(codes.clone(), 1));
                let numbers = number_at(at, &codes.datatype)
                    .ok_or_else(|| Error::damaged("its codes are no integers"))?;
                let key = codes.fill.as_ref().and_then(|fill| key_of(fill, &codes.datatype));
                meaning = Meaning { nulls: meaning.nulls, ..plain_meaning(labels.kind()) };
                meaning.nulls.extend(key.map(|key| NullMark { column: numbers, key, unless: None }));
                let ordered = column.field.dict_is_ordered() == Some(true);
                let values =
                    if self.labels { label_values(column.labels(self.reader)?)? } else { Vec::new() };
                // The keys of 64 unsigned bits are not those of other integers.
                meaning.categories = (codes.datatype != integer(8, false, NATIVE)).then_some(Categories {
                    codes: numbers,
                    labels: values,
                    ordered,
                });
                match &labels.form {
                    Form::Plain(leaf) => (
                        self.slot(leaf.size(), Source::Labels(column.clone())),
                        compared_type(labels.kind(), leaf),
                    ),
                    _ if types::is_text(labels.kind()) => (self.slot(1, Source::Text(column.clone())), text),
                    _ => (self.gap(), types::opaque(1, "")),
                }
            }
            Form::List { .. } => match fixed_items(column) {
                Some((items, leaf, shape)) => self.add_items(items, leaf, &shape, &meaning.nulls),
                None => (self.gap(), Datatype { size: 1, class: Class::Sequence(boolean().into()) }),
            },
            Form::Struct(parts) => {
                let (start, mut fields) = (self.gap(), Vec::new());
                for part in parts {
                    let (offset, datatype) = self.add(part, &meaning.nulls)?;
                    fields.push(Field {
                        name: part.field.name().clone().into(),
                        offset: offset - start,
                        datatype,
                    });
                }
                (start, Datatype { size: self.next - start, class: Class::Compound(fields) })
            }
        };
        self.meanings.insert((offset, datatype.clone()), meaning);
        Ok((offset, datatype))
    }

    /// An offset at which nothing can be read.
    fn gap(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    /// Numbers, of which each row has an array of `shape`, or one.
    fn add_items(
        &mut self,
        column: &Column,
        leaf: &Leaf,
        shape: &[u64],
        outer: &[NullMark],
    ) -> (usize, Datatype) {
        let (count, datatype) = (shape.iter().product::<u64>(), compared_type(column.kind(), leaf));
        let start = self.slot(leaf.size() * count as usize, Source::Stored(leaf.clone(), count));
        let present =
            column.mask.as_ref().map(|mask| self.slot(count as usize, Source::Stored(mask.clone(), count)));
        // As a boolean, a missing one would be true.
        let raw = if datatype == boolean() { integer(1, true, NATIVE) } else { datatype.clone() };
        let key = leaf.fill.as_ref().filter(|_| !column.is_from_numpy()).and_then(|fill| key_of(fill, &raw));
        for item in 0..count as usize {
            let (offset, mut meaning) = (
                start + item * leaf.size(),
                Meaning { nulls: outer.to_vec(), ..plain_meaning(column.kind()) },
            );
            let unless = present.and_then(|start| number_at(start + item, &boolean()));
            meaning.nulls.extend(key.zip(number_at(offset, &raw)).map(|(key, column)| NullMark {
                column,
                key,
                unless,
            }));
            self.meanings.insert((offset, datatype.clone()), meaning);
        }
        let array = |base: Datatype| Datatype {
            size: base.size * count as usize,
            class: Class::Array { base: base.into(), shape: shape.into() },
        };
        (start, if shape.is_empty() { datatype } else { array(datatype) })
    }
}

/// The numbers in lists of one length, and the shape that a row has.
fn fixed_items(mut column: &Column) -> Option<(&Column, &Leaf, Vec<u64>)> {
    let (mut shape, mut count) = (Vec::new(), 1usize);
    while let DataType::FixedSizeList(_, size) = column.kind() {
        count = count
            .checked_mul(*size as usize)
            .filter(|&count| count <= MOST_ITEMS && (shape.is_empty() || column.mask.is_none()))?;
        shape.push(*size as u64);
        column = &column.parts()[0];
    }
    let Form::Plain(leaf) = &column.form else { return None };
    number_at(0, &leaf.datatype).map(|_| (column, leaf, shape))
}

/// Empty for labels that a condition cannot name.
fn label_values(labels: &arrow_data::ArrayData) -> Result<Vec<Value>> {
    let kind = labels.data_type();
    if types::is_text(kind) {
        return Ok(Strings::of(labels)?.iter().map(|text| Value::Text(text.to_vec())).collect());
    }
    let value = |bytes: &[u8]| {
        let sign = if kind.is_unsigned_integer() || bytes.last()? >> 7 == 0 { 0 } else { u8::MAX };
        let whole = i128::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(sign)));
        Some(match (kind, types::clock(kind), types::scale(kind)) {
            (DataType::Float32, ..) => {
                Value::Typed(condition::Kind::Float(4), Number::Float(f32::from_bits(whole as u32).into()))
            }
            (DataType::Float64, ..) => Value::Weak(Number::Float(f64::from_bits(whole as u64))),
            (_, Some((letter, unit, _)), _) => {
                let nanoseconds = Some(whole * i128::from(Time::unit_nanoseconds(unit.as_bytes())?));
                Value::Time(Time { nanoseconds, is_duration: letter == 'm', is_local: false })
            }
            (_, _, Some(scale)) => Value::Decimal(whole, scale),
            _ if kind.is_integer() || *kind == DataType::Boolean => Value::Weak(Number::Int(whole)),
            _ => return None,
        })
    };
    Ok(arrays::identities(labels)?.iter().map(value).collect::<Option<_>>().unwrap_or_default())
}
