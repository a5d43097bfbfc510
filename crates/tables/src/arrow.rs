//! Columns as Arrow arrays, and batches of them as a stream for Arrow's C interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
pub use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::Float16Type;
use arrow_array::{ArrowPrimitiveType, RecordBatch, RecordBatchIterator, RecordBatchReader, make_array};
use arrow_buffer::bit_util::get_bit;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
pub use arrow_schema::ArrowError;
use arrow_schema::{DataType, Field, Metadata, Schema, SchemaRef};
use foldhash::HashMap;
use hyperslab_convert::read_string;
use hyperslab_engine::{Error, Result};
use hyperslab_format::message::Padding;
use hyperslab_memory as memory;

use crate::columns::arrays::{self, Strings, refusal};
use crate::columns::types;

type Half = <Float16Type as ArrowPrimitiveType>::Native;

const NOT_A_TIME: i64 = i64::MIN;

/// An Arrow array. A batch is a column of [records](Self::records).
#[derive(Clone)]
pub struct Column(ArrayData, Metadata);

/// All that a stream has given.
pub struct Batches {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
}

impl Batches {
    pub fn new(stream: FFI_ArrowArrayStream) -> Result<Self> {
        let stream = RecordBatchStreamReader::try_new(stream).map_err(refusal)?;
        Ok(Self {
            schema: stream.schema(),
            batches: stream.map(|batch| batch.map_err(refusal)).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn rows(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }
}

/// What an array holds, in the terms of NumPy.
pub enum Contents {
    /// Arrow's name for the type, and the bytes of the values. A boolean takes one.
    Values(String, Vec<u8>),
    /// Whether they are text.
    Strings(bool, Strings),
    /// Each row's position among the categories.
    Coded(Vec<usize>, Column),
    /// Where each list starts and the last ends, and their size if that is fixed.
    Lists(Vec<i64>, Option<i32>, Column),
    Records(Vec<(Arc<Field>, Column)>),
}

impl Column {
    /// From values of `width` bytes each, laid out as in NumPy. `kind` is Arrow's name for their type, such as `Int8`.
    ///
    /// NaN and NaT become nulls.
    pub fn values(kind: &str, bytes: &[u8], width: usize) -> Result<Self> {
        let kind: DataType = kind.parse().map_err(refusal)?;
        let nulls = match kind {
            DataType::Float16 => nulls(bytes, |value| Half::from_ne_bytes(value).is_nan()),
            DataType::Float32 => nulls(bytes, |value| f32::from_ne_bytes(value).is_nan()),
            DataType::Float64 => nulls(bytes, |value| f64::from_ne_bytes(value).is_nan()),
            _ if kind.is_temporal() => nulls(bytes, |value| i64::from_ne_bytes(value) == NOT_A_TIME),
            _ => None,
        };
        let values = match kind {
            DataType::Utf8 | DataType::Binary => {
                let items = bytes.chunks_exact(width).map(|item| read_string(item, Padding::Nuls));
                return Self::strings(kind == DataType::Utf8, items);
            }
            DataType::Boolean => BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0).into_inner(),
            DataType::Date32 => memory::try_collect(bytes.as_chunks().0.iter().map(day))?.into(),
            _ => memory::copied(bytes)?.into(),
        };
        Self::checked(ArrayData::builder(kind).len(bytes.len() / width).add_buffer(values).nulls(nulls))
    }

    pub fn strings(is_text: bool, items: impl ExactSizeIterator<Item: AsRef<[u8]>>) -> Result<Self> {
        let (count, mut bytes) = (items.len(), Vec::new());
        let mut offsets = memory::zeroed::<i32>(count + 1)?;
        for (end, item) in offsets[1..].iter_mut().zip(items) {
            memory::extend(&mut bytes, item.as_ref())?;
            *end = bytes.len().try_into().map_err(|_| Error::invalid("A batch has over 2 GiB of strings"))?;
        }
        let kind = if is_text { DataType::Utf8 } else { DataType::Binary };
        Self::checked(ArrayData::builder(kind).len(count).buffers(vec![offsets.into(), bytes.into()]))
    }

    pub fn records(count: usize, parts: Vec<(String, Self)>) -> Result<Self> {
        let kind = DataType::Struct(parts.iter().map(|(name, part)| part.field(name)).collect());
        let parts = parts.into_iter().map(|(_, part)| part.0).collect();
        Self::checked(ArrayData::builder(kind).len(count).child_data(parts))
    }

    /// Cuts these items into `count` lists of `size`.
    pub fn fixed_lists(&self, count: usize, size: i32) -> Result<Self> {
        let kind = DataType::FixedSizeList(self.field("item"), size);
        Self::checked(ArrayData::builder(kind).len(count).add_child_data(self.0.clone()))
    }

    /// Cuts these items into the lists between `offsets`.
    pub fn lists(&self, offsets: &[i64]) -> Result<Self> {
        let lists =
            ArrayData::builder(DataType::LargeList(self.field("item"))).add_child_data(self.0.clone());
        Self::checked(lists.len(offsets.len().saturating_sub(1)).add_buffer(memory::copied(offsets)?.into()))
    }

    /// An ordered dictionary, and the first row of each value that `categories` lack. Such values become nulls.
    pub fn ordered(&self, categories: &Self) -> Result<(Self, Vec<usize>)> {
        let mut known: HashMap<_, _> = categories.items().zip((0..).map(Some)).collect();
        known.insert(None, None);
        let (mut codes, mut lacking) = (memory::zeroed::<i32>(self.0.len())?, Vec::new());
        for (row, item) in self.items().enumerate() {
            let add = || {
                lacking.push(row);
                None
            };
            codes[row] = known.entry(item).or_insert_with(add).unwrap_or(-1);
        }
        let nulls = BooleanBuffer::collect_bool(codes.len(), |row| codes[row] >= 0).into();
        // A consumer may look a code up before it sees that it is null.
        codes.iter_mut().for_each(|code| *code = 0.max(*code));
        let kind = DataType::Dictionary(DataType::Int32.into(), categories.0.data_type().clone().into());
        let codes = ArrayData::builder(kind).len(codes.len()).add_buffer(codes.into()).nulls(Some(nulls));
        Ok((Self::checked(codes.add_child_data(categories.0.clone()))?, lacking))
    }

    /// A stream of `batches`, which have this batch's type. Each is taken when the consumer asks for it.
    pub fn stream(
        &self,
        batches: impl Iterator<Item = std::result::Result<Self, ArrowError>> + Send + 'static,
    ) -> FFI_ArrowArrayStream {
        let batch = |records: Self| RecordBatch::from(make_array(records.0).as_struct());
        let schema = Schema::new(batch(self.clone()).schema().fields().clone()).with_metadata(self.1.clone());
        // The interface passes on no types with a batch, so the consumer would read it as the wrong ones.
        let kind = self.0.data_type().clone();
        let checked = move |records: Self| match records.0.data_type().equals_datatype(&kind) {
            true => Ok(batch(records)),
            false => {
                Err(ArrowError::ExternalError("the table's types have changed during the stream".into()))
            }
        };
        let batches = batches.map(move |records| records.and_then(&checked));
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema.into())))
    }

    fn of(data: ArrayData) -> Self {
        Self(data, Metadata::default())
    }

    pub(crate) fn batch(records: ArrayData, metadata: Metadata) -> Self {
        Self(records, metadata)
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// True for each null, if there is one.
    pub fn nulls(&self) -> Result<Option<Vec<bool>>> {
        let nulls = make_array(self.0.clone()).logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(nulls.map(|nulls| memory::collect(nulls.iter().map(|is_valid| !is_valid))).transpose()?)
    }

    pub fn contents(&self) -> Result<Contents> {
        let (data, kind) = (&self.0, self.0.data_type());
        let part = || Self::of(data.child_data()[0].clone());
        Ok(match (kind, types::width(kind)) {
            (DataType::Null, _) => Contents::Values("Boolean".into(), memory::zeroed(data.len())?),
            (DataType::Boolean, _) => Contents::Values(kind.to_string(), arrays::truths(data)?),
            (_, Some(width)) => {
                Contents::Values(kind.to_string(), memory::copied(arrays::values(data, width))?)
            }
            _ if types::is_text(kind) => Contents::Strings(types::is_utf8(kind), Strings::of(data)?),
            (DataType::Dictionary(..), _) => Contents::Coded(arrays::keys(data)?, part()),
            (DataType::Struct(fields), _) => Contents::Records(
                (0..)
                    .zip(fields)
                    .map(|(at, field)| (field.clone(), Self::of(arrays::field(data, at))))
                    .collect(),
            ),
            (DataType::FixedSizeList(_, size), _) => {
                Contents::Lists(arrays::list_starts(data)?, Some(*size), part())
            }
            _ => Contents::Lists(arrays::list_starts(data)?, None, part()),
        })
    }

    /// The bytes of each value or string.
    fn items(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let (kind, buffers) = (self.0.data_type(), self.0.buffers());
        let width = buffers[0].len() / self.0.len().max(1);
        let item = move |row: usize| match kind {
            DataType::Utf8 | DataType::Binary => {
                let offsets = buffers[0].typed_data::<i32>();
                &buffers[1][offsets[row] as usize..offsets[row + 1] as usize]
            }
            DataType::Boolean => [&[0], &[1]][usize::from(get_bit(&buffers[0], row))],
            _ => &buffers[0][row * width..][..width],
        };
        (0..self.0.len()).map(move |row| self.0.is_valid(row).then(|| item(row)))
    }

    fn field(&self, name: &str) -> Arc<Field> {
        Field::new(name, self.0.data_type().clone(), true).with_dict_is_ordered(true).into()
    }

    fn checked(builder: ArrayDataBuilder) -> Result<Self> {
        builder.align_buffers(true).build().map(Self::of).map_err(refusal)
    }
}

fn nulls<const WIDTH: usize>(bytes: &[u8], is_null: impl Fn([u8; WIDTH]) -> bool) -> Option<NullBuffer> {
    let values = bytes.as_chunks().0;
    // Most columns have none, and this pass has no branch.
    let has_nulls = values.iter().fold(false, |found, value| found | is_null(*value));
    has_nulls.then(|| BooleanBuffer::collect_bool(values.len(), |row| !is_null(values[row])).into())
}

fn day(bytes: &[u8; 8]) -> Result<i32> {
    match i64::from_ne_bytes(*bytes) {
        NOT_A_TIME => Ok(0),
        day => day.try_into().map_err(|_| Error::invalid("A date is out of Arrow's range")),
    }
}
