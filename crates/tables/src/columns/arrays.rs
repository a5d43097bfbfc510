//! Arrow arrays of any type, taken apart and put together.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, make_array};
use arrow_buffer::bit_util::get_bit;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::transform::MutableArrayData;
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{ArrowError, DataType, Field};
use hyperslab_engine::{Error, Result};
use hyperslab_memory as memory;

use super::types;

pub fn refusal(error: ArrowError) -> Error {
    Error::invalid(error.to_string())
}

/// From what a file holds, which may be anything.
pub fn checked(builder: ArrayDataBuilder) -> Result<ArrayData> {
    builder.align_buffers(true).build().map_err(|error| Error::damaged(error.to_string()))
}

pub fn too_long() -> Error {
    Error::invalid("one batch has over 2 GiB of this column; read fewer rows at once")
}

/// Ranges of rows, each from the array with its number.
pub fn spliced(
    arrays: &[&ArrayData],
    parts: impl Iterator<Item = (usize, Range<usize>)>,
) -> Result<ArrayData> {
    let parts: Vec<_> = parts.collect();
    let row_bytes = |array: &ArrayData| array.get_slice_memory_size().unwrap_or(0) / array.len().max(1) + 1;
    let row_bytes: Vec<_> = arrays.iter().map(|array| row_bytes(array)).collect();
    memory::ensure(
        parts.iter().fold(0, |sum: usize, (array, rows)| sum.saturating_add(rows.len() * row_bytes[*array])),
    )?;
    let mut result = MutableArrayData::try_new(arrays.to_vec(), false, 0).map_err(refusal)?;
    for (array, rows) in parts {
        result.try_extend(array, rows.start, rows.end).map_err(refusal)?;
    }
    Ok(result.freeze())
}

pub fn taken(data: &ArrayData, rows: &[usize]) -> Result<ArrayData> {
    spliced(&[data], rows.chunk_by(|a, b| a + 1 == *b).map(|run| (0, run[0]..run[0] + run.len())))
}

/// The same values, without what arrays of like values can differ in: names, notes and the width of keys.
pub fn loosened(data: &ArrayData) -> Result<ArrayData> {
    let parts = data.child_data().iter().map(loosened).collect::<Result<Vec<_>>>()?;
    let field =
        |number: usize| Arc::new(Field::new(number.to_string(), parts[number].data_type().clone(), true));
    let array = data.clone().into_builder();
    let array = match data.data_type() {
        DataType::List(_) | DataType::Map(..) => array.data_type(DataType::List(field(0))),
        DataType::LargeList(_) => array.data_type(DataType::LargeList(field(0))),
        DataType::FixedSizeList(_, size) => array.data_type(DataType::FixedSizeList(field(0), *size)),
        DataType::Struct(_) => array.data_type(DataType::Struct((0..parts.len()).map(field).collect())),
        DataType::Dictionary(..) => {
            let keys = memory::collect(keys(data)?.into_iter().map(|key| key as i64))?;
            let kind = DataType::Dictionary(DataType::Int64.into(), parts[0].data_type().clone().into());
            array.data_type(kind).offset(0).buffers(vec![keys.into()])
        }
        _ => return Ok(data.clone()),
    };
    checked(array.child_data(parts))
}

pub fn nulls(count: usize, is_valid: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(count, is_valid))).filter(|nulls| nulls.null_count() > 0)
}

/// The values of one width. Booleans are not among them.
pub fn values(data: &ArrayData, width: usize) -> &[u8] {
    &data.buffers()[0][data.offset() * width..][..data.len() * width]
}

pub fn truths(data: &ArrayData) -> Result<Vec<u8>> {
    Ok(memory::collect((0..data.len()).map(|row| get_bit(&data.buffers()[0], data.offset() + row).into()))?)
}

pub fn field(data: &ArrayData, number: usize) -> ArrayData {
    data.child_data()[number].slice(data.offset(), data.len())
}

/// Where each list starts among the items, and where the last ends.
pub fn list_starts(data: &ArrayData) -> Result<Vec<i64>> {
    let count = data.len() + 1;
    Ok(match data.data_type() {
        _ if data.is_empty() => vec![0],
        DataType::LargeList(_) => memory::copied(&data.buffer::<i64>(0)[..count])?,
        DataType::FixedSizeList(_, size) => {
            memory::collect((0..count).map(|row| (data.offset() + row) as i64 * i64::from(*size)))?
        }
        _ => memory::collect(data.buffer::<i32>(0)[..count].iter().map(|&start| start.into()))?,
    })
}

pub fn narrow_starts(starts: &[i64]) -> Result<Buffer> {
    i32::try_from(starts[starts.len() - 1]).map_err(|_| too_long())?;
    Ok(memory::collect(starts.iter().map(|&start| start as i32))?.into())
}

/// The position of each row's value in a dictionary. That of a null may be anything.
pub fn keys(data: &ArrayData) -> Result<Vec<usize>> {
    let array = make_array(data.clone());
    memory::ensure(8 * data.len())?;
    let dictionary = array.as_any_dictionary();
    Ok(if dictionary.values().is_empty() { vec![0; data.len()] } else { dictionary.normalized_keys() })
}

/// Strings of any of Arrow's kinds.
pub struct Texts(ArrayRef);

impl Texts {
    pub fn new(data: &ArrayData) -> Self {
        Self(make_array(data.clone()))
    }

    /// Visits the rows in order, until `visit` returns false.
    pub fn all<'a>(&'a self, visit: impl FnMut(Option<&'a [u8]>) -> bool) -> bool {
        let (array, bytes) = (&self.0, |text: Option<&'a str>| text.map(str::as_bytes));
        match array.data_type() {
            DataType::Utf8 => array.as_string::<i32>().iter().map(bytes).all(visit),
            DataType::LargeUtf8 => array.as_string::<i64>().iter().map(bytes).all(visit),
            DataType::Utf8View => array.as_string_view().iter().map(bytes).all(visit),
            DataType::Binary => array.as_binary::<i32>().iter().all(visit),
            DataType::LargeBinary => array.as_binary::<i64>().iter().all(visit),
            _ => array.as_binary_view().iter().all(visit),
        }
    }
}

/// Strings, one after another.
pub struct Strings {
    pub starts: Vec<i64>,
    pub bytes: Vec<u8>,
}

impl Strings {
    pub fn with_room(count: usize) -> Result<Self> {
        let mut starts = memory::with_capacity(count + 1)?;
        starts.push(0);
        Ok(Self { starts, bytes: Vec::new() })
    }

    /// Nulls become empty.
    pub fn of(data: &ArrayData) -> Result<Self> {
        let mut strings = Self::with_room(data.len())?;
        match Texts::new(data).all(|text| strings.push(text.unwrap_or_default()).is_ok()) {
            true => Ok(strings),
            false => Err(memory::exhausted().into()),
        }
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) -> Result<()> {
        memory::extend(&mut self.bytes, text)?;
        Ok(memory::push(&mut self.starts, self.bytes.len() as i64)?)
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.starts.len() - 1).map(|row| self.get(row))
    }

    pub fn into_arrow(self, kind: &DataType, nulls: Option<NullBuffer>) -> Result<ArrayData> {
        let count = self.starts.len() - 1;
        let first = match kind {
            DataType::LargeUtf8 | DataType::LargeBinary => self.starts.into(),
            DataType::Utf8 | DataType::Binary => narrow_starts(&self.starts)?,
            _ => {
                i32::try_from(self.bytes.len()).map_err(|_| too_long())?;
                memory::collect(
                    self.iter().zip(&self.starts).map(|(text, &at)| make_view(text, 0, at as u32)),
                )?
                .into()
            }
        };
        checked(
            ArrayData::builder(kind.clone()).len(count).buffers(vec![first, self.bytes.into()]).nulls(nulls),
        )
    }
}

/// Bytes for each row, which are equal where the values are.
pub fn identities(data: &ArrayData) -> Result<Strings> {
    let (kind, mut all) = (data.data_type(), Strings::with_room(data.len())?);
    match (kind, types::width(kind)) {
        _ if types::is_text(kind) => return Strings::of(data),
        (DataType::Null, _) => (0..data.len()).try_for_each(|_| all.push(&[]))?,
        (DataType::Boolean, _) => truths(data)?.chunks(1).try_for_each(|value| all.push(value))?,
        (_, Some(width)) => values(data, width).chunks(width).try_for_each(|value| all.push(value))?,
        (DataType::Struct(fields), _) => {
            let fields: Vec<_> = (0..fields.len()).map(|number| field(data, number)).collect();
            let parts = fields.iter().map(identities).collect::<Result<Vec<_>>>()?;
            for row in 0..data.len() {
                let part = |(field, part): (&ArrayData, &Strings)| match field.is_valid(row) {
                    true => [&part.get(row).len().to_le_bytes(), part.get(row)].concat(),
                    false => usize::MAX.to_le_bytes().to_vec(),
                };
                all.push(&fields.iter().zip(&parts).flat_map(part).collect::<Vec<_>>())?;
            }
        }
        _ => return Err(Error::wrong_type(format!("categories cannot have the type {kind}"))),
    }
    Ok(all)
}
