//! A column's rows as an Arrow array.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use hyperslab_convert::read_string;
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_format::message::Class;
use hyperslab_memory as memory;

use super::arrays::{self, Strings, checked};
use super::column::{Column, Form};
use super::leaf::Leaf;
use super::{types, views};
use crate::TextReader;
use crate::index::RowSet;

impl Leaf {
    /// Which of these elements are the fill value, if any is. Where that is NaN, every NaN is.
    pub fn filled(&self, bytes: &[u8]) -> Option<BooleanBuffer> {
        #[inline(always)]
        fn find<const N: usize>(bytes: &[u8], is_fill: impl Fn([u8; N]) -> bool) -> Option<BooleanBuffer> {
            let values = bytes.as_chunks().0;
            // Most columns have none, and this pass has no branch.
            let any = || values.iter().fold(false, |found, value| found | is_fill(*value));
            memory::Instructions::Best
                .run(any)
                .then(|| BooleanBuffer::collect_bool(values.len(), |row| is_fill(values[row])))
        }
        fn equal<const N: usize>(bytes: &[u8], fill: [u8; N]) -> Option<BooleanBuffer> {
            find(bytes, |value| value == fill)
        }
        let half = |value| u16::from_ne_bytes(value) & 0x7fff > 0x7c00;
        let (single, double) =
            (|value| f32::from_ne_bytes(value).is_nan(), |value| f64::from_ne_bytes(value).is_nan());
        match (matches!(self.datatype.class, Class::Float(_)), self.fill.as_deref()?) {
            (true, &[a, b]) if half([a, b]) => find(bytes, half),
            (true, fill) if fill.try_into().is_ok_and(single) => find(bytes, single),
            (true, fill) if fill.try_into().is_ok_and(double) => find(bytes, double),
            (_, &[a]) => equal(bytes, [a]),
            (_, &[a, b]) => equal(bytes, [a, b]),
            (_, &[a, b, c, d]) => equal(bytes, [a, b, c, d]),
            (_, &[a, b, c, d, e, f, g, h]) => equal(bytes, [a, b, c, d, e, f, g, h]),
            (_, fill) => {
                let found: BooleanBuffer =
                    bytes.chunks_exact(fill.len()).map(|value| value == fill).collect();
                (found.count_set_bits() > 0).then_some(found)
            }
        }
    }

    /// From offsets: where the items of each of `rows` start among those of all, and which items those are.
    pub fn items(&self, reader: &Reader, rows: &RowSet) -> Result<(Vec<i64>, RowSet)> {
        let spans: Vec<_> = rows.ranges().iter().map(|rows| rows.start..rows.end.saturating_add(1)).collect();
        let bytes = self.read(reader, &spans)?;
        let mut offsets = bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes);
        let (mut starts, mut items) = (memory::with_capacity(bytes.len() / 8 + 1)?, Vec::<Range<u64>>::new());
        let (mut total, mut last, mut ascends) = (0i64, 0, true);
        starts.push(0);
        for rows in rows.ranges() {
            let first = offsets.next().unwrap_or(0);
            (ascends, last) = (ascends && first >= last, first);
            for end in offsets.by_ref().take((rows.end - rows.start) as usize) {
                (ascends, total, last) =
                    (ascends && end >= last, total.wrapping_add(end.wrapping_sub(last)), end);
                starts.push(total);
            }
            memory::push(&mut items, first as u64..last as u64)?;
        }
        if ascends {
            Ok((starts, items.into_iter().collect()))
        } else {
            Err(Error::damaged("its offsets do not ascend"))
        }
    }
}

pub(super) fn scaled(rows: &RowSet, factor: u64) -> RowSet {
    rows.ranges()
        .iter()
        .map(|rows| rows.start.saturating_mul(factor)..rows.end.saturating_mul(factor))
        .collect()
}

impl Column {
    /// The type that [`read`](Self::read) gives.
    pub fn read_kind(&self, keeps_codes: bool) -> DataType {
        match (&self.form, self.kind()) {
            (Form::Coded { .. }, kind) if keeps_codes && types::is_text(kind) => {
                DataType::Dictionary(DataType::Int32.into(), kind.clone().into())
            }
            (_, kind) => kind.clone(),
        }
    }

    /// With `keeps_codes`, text that is stored as a dictionary comes as one.
    pub fn read(&self, reader: &Reader, rows: &RowSet, keeps_codes: bool) -> Result<ArrayData> {
        let kind = self.read_kind(keeps_codes);
        let array = ArrayData::builder(kind.clone()).len(rows.count() as usize);
        let array = match (&self.form, &kind) {
            (Form::Plain(_), DataType::Null) => array,
            (Form::Plain(leaf), _) => {
                let mut bytes = leaf.read(reader, rows.ranges())?;
                let (nulls, width) =
                    (self.nulls_among(reader, leaf, rows, &bytes)?, types::width(&kind).unwrap_or(1));
                if kind == DataType::Boolean {
                    let bits = BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0);
                    return checked(array.add_buffer(bits.into_inner()).nulls(nulls));
                }
                // DuckDB scales what stands under a null too, and the mark for a missing time would overflow.
                let is_scaled = width != leaf.size() || kind.is_temporal();
                for nulls in nulls.iter().filter(|_| is_scaled) {
                    (!nulls.inner())
                        .set_indices()
                        .for_each(|row| bytes[row * leaf.size()..][..leaf.size()].fill(0));
                }
                if width != leaf.size() {
                    let beyond = || Error::damaged(format!("a value is beyond its type, {kind}"));
                    bytes = types::resized(&bytes, leaf.size(), width)?.ok_or_else(beyond)?;
                }
                array.add_buffer(bytes.into()).nulls(nulls)
            }
            (Form::Coded { .. }, DataType::Dictionary(key, _)) => {
                let (codes, nulls) = self.codes(reader, rows)?;
                let keys = match key.primitive_width().unwrap_or(4) {
                    1 => memory::collect(codes.iter().map(|&code| code as u8))?.into(),
                    2 => memory::collect(codes.iter().map(|&code| code as u16))?.into(),
                    4 => codes.into(),
                    _ => memory::collect(codes.iter().map(|&code| u64::from(code)))?.into(),
                };
                array.add_buffer(keys).nulls(nulls).add_child_data(self.labels(reader)?.clone())
            }
            (Form::Coded { .. }, DataType::Utf8View | DataType::BinaryView) => {
                let (codes, nulls) = self.codes(reader, rows)?;
                return views::expanded(self.labels(reader)?, &codes, nulls);
            }
            (Form::Coded { .. } | Form::Padded(_) | Form::Text { .. }, _) => {
                let (strings, nulls) = self.strings(reader, rows)?;
                return strings.into_arrow(&kind, nulls);
            }
            (Form::List { offsets: Some(offsets), items }, _) => {
                let (starts, inner) = offsets.items(reader, rows)?;
                let array = array.add_child_data(items.read(reader, &inner, false)?);
                let is_large = matches!(kind, DataType::LargeList(_));
                let starts = if is_large { starts.into() } else { arrays::narrow_starts(&starts)? };
                array.add_buffer(starts).nulls(self.masked(reader, rows)?)
            }
            (Form::List { items, .. }, _) => {
                let size = if let DataType::FixedSizeList(_, size) = kind { size as u64 } else { 0 };
                array
                    .add_child_data(items.read(reader, &scaled(rows, size), false)?)
                    .nulls(self.masked(reader, rows)?)
            }
            (Form::Struct(fields), _) => {
                let fields =
                    fields.iter().map(|field| field.read(reader, rows, false)).collect::<Result<_>>()?;
                array.child_data(fields).nulls(self.masked(reader, rows)?)
            }
        };
        checked(array)
    }

    pub fn nulls(&self, reader: &Reader, rows: &RowSet) -> Result<Option<NullBuffer>> {
        match &self.form {
            Form::Plain(leaf) | Form::Coded { codes: leaf, .. } => {
                self.nulls_among(reader, leaf, rows, &leaf.read(reader, rows.ranges())?)
            }
            Form::Padded(_) => Ok(self.strings(reader, rows)?.1),
            _ => self.masked(reader, rows),
        }
    }

    fn masked(&self, reader: &Reader, rows: &RowSet) -> Result<Option<NullBuffer>> {
        let mask = self.mask.as_ref().map(|mask| mask.read(reader, rows.ranges())).transpose()?;
        Ok(mask.and_then(|mask| arrays::nulls(mask.len(), |row| mask[row] != 0)))
    }

    fn nulls_among(
        &self,
        reader: &Reader,
        leaf: &Leaf,
        rows: &RowSet,
        bytes: &[u8],
    ) -> Result<Option<NullBuffer>> {
        let Some(filled) = leaf.filled(bytes) else { return Ok(None) };
        let Some(mask) = &self.mask else { return Ok(Some((!&filled).into())) };
        let present = mask.read(reader, rows.ranges())?;
        Ok(arrays::nulls(present.len(), |row| !filled.value(row) || present[row] != 0))
    }

    /// Of a coded column.
    pub fn labels(&self, reader: &Reader) -> Result<&ArrayData> {
        let Form::Coded { labels, loaded, .. } = &self.form else {
            return Err(Error::wrong_type("it has no categories"));
        };
        if let Some(all) = loaded.get() {
            return Ok(all);
        }
        let all = labels.read(reader, &(0..labels.len(reader)?).into(), false)?;
        Ok(loaded.get_or_init(|| all))
    }

    /// Of a coded column: each row's position among the labels, which is 0 for a null.
    pub fn codes(&self, reader: &Reader, rows: &RowSet) -> Result<(Vec<u32>, Option<NullBuffer>)> {
        let leaf = self.leaves()[0];
        let bytes = leaf.read_with(reader, rows.ranges(), |bytes| Ok(memory::Scratch::new(bytes)?))?;
        let nulls = self.nulls_among(reader, leaf, rows, &bytes)?;
        // A negative code turns into one that is too large.
        let is_signed = matches!(leaf.datatype.class, Class::Integer(layout) if layout.signed);
        let mut codes: Vec<u32> = match (leaf.size(), is_signed) {
            (1, true) => memory::collect(bytes.iter().map(|&code| code as i8 as u32))?,
            (1, false) => memory::collect(bytes.iter().map(|&code| code.into()))?,
            (2, true) => {
                memory::collect(bytes.as_chunks().0.iter().map(|&code| i16::from_ne_bytes(code) as u32))?
            }
            (2, false) => {
                memory::collect(bytes.as_chunks().0.iter().map(|&code| u16::from_ne_bytes(code).into()))?
            }
            (4, _) => memory::collect(bytes.as_chunks().0.iter().map(|&code| u32::from_ne_bytes(code)))?,
            _ => memory::collect(
                bytes.as_chunks().0.iter().map(|&code| u64::from_ne_bytes(code).min(u32::MAX.into()) as u32),
            )?,
        };
        if let Some(nulls) = &nulls {
            (!nulls.inner()).set_indices().for_each(|row| codes[row] = 0);
        }
        let (greatest, count) =
            (codes.iter().fold(0, |most, &code| most.max(code)), self.labels(reader)?.len());
        if greatest as usize >= count && nulls.as_ref().map_or(0, NullBuffer::null_count) < codes.len() {
            return Err(Error::damaged(format!(
                "it has {count} categories, and a row has the code {}",
                greatest as i32
            )));
        }
        Ok((codes, nulls))
    }

    /// Of a column of text or of categories that are text.
    pub fn strings(&self, reader: &Reader, rows: &RowSet) -> Result<(Strings, Option<NullBuffer>)> {
        match &self.form {
            Form::Text { offsets, chars } => {
                let (starts, items) = offsets.items(reader, rows)?;
                Ok((
                    Strings { starts, bytes: chars.read(reader, items.ranges())? },
                    self.masked(reader, rows)?,
                ))
            }
            Form::Padded(leaf) => leaf.node.read_beside(reader, |reader| {
                let (bytes, mut heap) = (leaf.read(reader, rows.ranges())?, TextReader::new(reader));
                let mut strings = Strings::with_room(bytes.len() / leaf.size())?;
                let mut add = |strings: &mut Strings, element: &[u8]| match leaf.datatype.class {
                    Class::String { padding, .. } => strings.push(read_string(element, padding)),
                    _ => {
                        let mut text = element.to_vec();
                        heap.try_resolve(&mut text).and_then(|()| strings.push(&text))
                    }
                };
                bytes.chunks_exact(leaf.size()).try_for_each(|element| add(&mut strings, element))?;
                let (Some(fill), mut missing) = (&leaf.fill, Strings::with_room(1)?) else {
                    return Ok((strings, None));
                };
                add(&mut missing, fill)?;
                let nulls = arrays::nulls(strings.iter().len(), |row| strings.get(row) != missing.get(0));
                Ok((strings, nulls))
            }),
            _ => {
                let ((codes, nulls), labels) =
                    (self.codes(reader, rows)?, Strings::of(self.labels(reader)?)?);
                Ok((expanded(&codes, nulls.as_ref(), labels)?, nulls))
            }
        }
    }
}

fn expanded(codes: &[u32], nulls: Option<&NullBuffer>, mut labels: Strings) -> Result<Strings> {
    /// A short label is copied with what follows it, in one move.
    const MOVE: usize = 16;
    labels.push(&[0; MOVE])?;
    let (mut starts, mut end) = (memory::zeroed::<i64>(codes.len() + 1)?, 0);
    for (row, (start, &code)) in starts[1..].iter_mut().zip(codes).enumerate() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            end += labels.starts[code as usize + 1] - labels.starts[code as usize];
        }
        *start = end;
    }
    let mut bytes = memory::zeroed(end as usize + MOVE)?;
    for (edges, &code) in starts.windows(2).zip(codes) {
        let (to, from) =
            (&mut bytes[edges[0] as usize..], &labels.bytes[labels.starts[code as usize] as usize..]);
        match (edges[1] - edges[0]) as usize {
            ..=MOVE => to[..MOVE].copy_from_slice(&from[..MOVE]),
            length => to[..length].copy_from_slice(&from[..length]),
        }
    }
    bytes.truncate(end as usize);
    Ok(Strings { starts, bytes })
}
