//! An Arrow array into a column's rows.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_data::ArrayData;
use arrow_schema::DataType;
use hyperslab_convert::boolean;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Error, Reader, Result};
use hyperslab_memory as memory;

use super::arrays::{self, Strings};
use super::column::{Column, Form, MASK, PRESENT};
use super::create::{Shape, describe, required_group};
use super::dictionary::{Coding, code_categories, code_text};
use super::leaf::Leaf;
use super::read::scaled;
use super::storage::Storage;
use super::types;
use crate::index::RowSet;

const LONGEST_PADDED: usize = 256;
/// What is held of a column while its rows move.
const WINDOW_BYTES: u64 = 16 << 20;

/// What becomes of the rows after those that are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Later {
    Kept,
    /// The written rows are one range. Later ones are of no more use, or are read before the writing gets to them.
    Dropped,
}

impl Column {
    pub fn write(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        data: &ArrayData,
        later: Later,
        storage: &Storage,
    ) -> Result<()> {
        self.check(data)?;
        if self.is_foreign {
            self.rebuild(editor, Shape::first(self.kind(), storage), storage, |_, old| Ok(old))?;
        }
        while let Some(shape) = self.write_if_fit(editor, rows, data, later, storage)? {
            self.rebuild(editor, shape, storage, |_, old| Ok(old))?;
        }
        if let Form::Plain(leaf) | Form::Padded(leaf) | Form::Coded { codes: leaf, .. } = &self.form {
            // It may have been stored anew.
            self.node = leaf.node.clone();
        }
        Ok(())
    }

    /// Refuses an array of another type.
    pub fn check(&self, data: &ArrayData) -> Result<()> {
        fn is_alike(a: &DataType, b: &DataType) -> bool {
            use DataType::*;
            match (a, b) {
                (Dictionary(_, a), Dictionary(_, b)) => is_alike(a, b),
                (List(a) | Map(a, _), List(b) | Map(b, _)) | (LargeList(a), LargeList(b)) => {
                    is_alike(a.data_type(), b.data_type())
                }
                (FixedSizeList(a, n), FixedSizeList(b, m)) => {
                    n == m && is_alike(a.data_type(), b.data_type())
                }
                (Struct(a), Struct(b)) => {
                    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a.data_type(), b.data_type()))
                }
                _ => a == b,
            }
        }
        match is_alike(self.kind(), data.data_type()) {
            true => Ok(()),
            false => Err(Error::wrong_type(format!("it holds {}, not {}", self.kind(), data.data_type()))),
        }
    }

    /// If the values need another shape, it gives that and writes nothing.
    fn write_if_fit(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        data: &ArrayData,
        later: Later,
        storage: &Storage,
    ) -> Result<Option<Shape>> {
        let (reader, first) = (editor.reader()?, rows.ranges().first().map_or(0, |rows| rows.start));
        if data.null_count() > 0 && !self.field.is_nullable() {
            self.field.set_nullable(true);
            editor.beside(&self.node, |column| describe(column, &self.field))?;
        }
        let (kind, is_from_numpy) = (self.kind().clone(), self.is_from_numpy());
        match &mut self.form {
            Form::Plain(leaf) => {
                let Some(bytes) = stored_values(leaf, data)? else { return Ok(Some(Shape::Wide)) };
                let filled = if is_from_numpy || kind == DataType::Null { None } else { leaf.filled(&bytes) };
                let real = filled.map(|filled| {
                    data.nulls().map_or_else(|| filled.clone(), |nulls| &filled & nulls.inner())
                });
                leaf.write(editor, rows, &bytes, storage)?;
                let real = real.filter(|real| real.count_set_bits() > 0);
                self.write_mask(editor, rows, real.as_ref().map(|real| real.iter()), storage)?;
                return Ok(None);
            }
            Form::Padded(leaf) => {
                let strings = Strings::of(data)?;
                let longest = strings.iter().map(<[u8]>::len).max().unwrap_or(0);
                if longest > LONGEST_PADDED || strings.iter().any(|text| text.contains(&0)) {
                    return Ok(Some(Shape::Wide));
                }
                if longest > leaf.size() {
                    return Ok(Some(Shape::Padded(longest.next_power_of_two())));
                }
                let mut bytes = memory::zeroed(data.len() * leaf.size())?;
                bytes
                    .chunks_exact_mut(leaf.size())
                    .zip(strings.iter())
                    .for_each(|(out, text)| out[..text.len()].copy_from_slice(text));
                return leaf.write(editor, rows, &bytes, storage).map(|()| None);
            }
            Form::Coded { .. } => return self.write_coded(editor, rows, data, storage),
            _ if rows.is_empty() => {}
            Form::Text { .. } | Form::List { offsets: Some(_), .. } if later == Later::Kept => {
                return self.patch(editor, rows, data, storage).map(|()| None);
            }
            Form::Text { offsets, chars } => {
                let (Strings { starts, bytes }, base) =
                    (host::detached(|| Strings::of(data))?, offsets.offset(&reader, first)?);
                chars.write(editor, &(base..base + bytes.len() as u64).into(), &bytes, storage)?;
                offsets.write_ends(editor, first, base, &starts[1..], storage)?;
            }
            Form::List { offsets: Some(offsets), items } => {
                let (starts, base) = (arrays::list_starts(data)?, offsets.offset(&reader, first)?);
                let spans = (0..data.len())
                    .map(|row| starts[row] as u64..starts[row + usize::from(data.is_valid(row))] as u64);
                let ends: Vec<_> = spans
                    .clone()
                    .scan(0, |end, span| Some(*end + (span.end - span.start) as i64).inspect(|it| *end = *it))
                    .collect();
                let used = within(&data.child_data()[0], &spans.collect())?;
                items.write(editor, &(base..base + used.len() as u64).into(), &used, later, storage)?;
                offsets.write_ends(editor, first, base, &ends, storage)?;
            }
            Form::List { offsets: None, items } => {
                let size = if let DataType::FixedSizeList(_, size) = kind { size as usize } else { 0 };
                let used = data.child_data()[0].slice(data.offset() * size, data.len() * size);
                items.write(editor, &scaled(rows, size as u64), &used, later, storage)?;
            }
            Form::Struct(fields) => {
                for (number, field) in fields.iter_mut().enumerate() {
                    field.write(editor, rows, &arrays::field(data, number), later, storage)?;
                }
            }
        }
        let nulls = data.nulls().filter(|nulls| nulls.null_count() > 0);
        self.write_mask(editor, rows, nulls.map(|nulls| nulls.iter()), storage).map(|()| None)
    }

    /// A mask is made when the first row needs it. Without `marks`, these rows do not.
    fn write_mask(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        marks: Option<impl ExactSizeIterator<Item = bool>>,
        storage: &Storage,
    ) -> Result<()> {
        let (reader, usual) = (editor.reader()?, u8::from(!matches!(self.form, Form::Plain(_))));
        if marks.is_none() && self.mask.is_none() {
            return Ok(());
        }
        let length = self.len(&reader)?;
        let mask = match &mut self.mask {
            Some(mask) => mask,
            absent => {
                let (group, link) = match usual {
                    0 => (required_group(editor, &self.parent, PRESENT)?, &self.link[..]),
                    _ => (self.node.clone(), MASK),
                };
                absent.insert(Leaf::create(
                    editor,
                    (&group, link),
                    &boolean(),
                    Some(&[usual]),
                    storage,
                    length,
                )?)
            }
        };
        let bytes = match marks {
            Some(marks) => memory::collect(marks.map(u8::from))?,
            None => memory::collect(std::iter::repeat_n(usual, rows.count() as usize))?,
        };
        mask.write(editor, rows, &bytes, storage)?;
        mask.grow(editor, length)
    }

    fn write_coded(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        data: &ArrayData,
        storage: &Storage,
    ) -> Result<Option<Shape>> {
        let old = self.labels(&editor.reader()?)?.clone();
        let is_text = types::is_text(self.kind());
        let coding = host::detached(|| {
            if is_text { code_text(&old, data) } else { code_categories(&old, data).map(Some) }
        })?;
        let (Some(Coding { codes, added }), Form::Coded { codes: leaf, labels, loaded }) =
            (coding, &mut self.form)
        else {
            return Ok(Some(Shape::Wide));
        };
        let count = old.len() + added.len();
        let size = [1, 2].into_iter().find(|size| count <= 1 << (8 * size - 1)).unwrap_or(4);
        if size > leaf.size() {
            return Ok(Some(Shape::Coded(size as u8)));
        }
        if !added.is_empty() {
            labels.write(
                editor,
                &(old.len() as u64..count as u64).into(),
                &added,
                Later::Dropped,
                storage,
            )?;
            *loaded = Arc::default();
        }
        let bytes = match leaf.size() {
            1 => memory::collect(codes.iter().map(|&code| code as u8))?,
            2 => memory::collect(codes.iter().map(|&code| (code as i16).to_ne_bytes()))?.into_flattened(),
            _ => memory::collect(codes.iter().map(|code| code.to_ne_bytes()))?.into_flattened(),
        };
        leaf.write(editor, rows, &bytes, storage)?;
        // Polars lists the categories of an enum here too, and would refuse any other.
        let is_listed = |key: &String| key.starts_with("_PL_ENUM");
        if !added.is_empty() && !old.is_empty() && self.field.metadata().keys().any(is_listed) {
            self.field.metadata_mut().retain(|key, _| !is_listed(key));
            editor.beside(&leaf.node, |column| describe(column, &self.field))?;
        }
        Ok(None)
    }

    /// Replaces some rows of varying length, which moves all that follow the first.
    fn patch(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        data: &ArrayData,
        storage: &Storage,
    ) -> Result<()> {
        let reader = editor.reader()?;
        if self.read(&reader, rows, false)? == *data {
            return Ok(());
        }
        let mut used = 0;
        let mut patched = |window: Range<u64>, old: ArrayData| {
            let (mut parts, mut next) = (Vec::new(), 0);
            for new in rows.within(window.clone()) {
                let (start, count) = ((new.start - window.start) as usize, (new.end - new.start) as usize);
                parts.extend([(0, next..start), (1, used..used + count)]);
                (next, used) = (start + count, used + count);
            }
            let (old, new) = (arrays::loosened(&old)?, arrays::loosened(data)?);
            arrays::spliced(&[&old, &new], parts.into_iter().chain([(0, next..old.len())]))
        };
        let tail = rows.ranges()[0].start..self.len(&reader)?;
        if tail.end - tail.start > self.window(&reader)? {
            return self.rebuild(editor, Shape::Wide, storage, patched);
        }
        let new = patched(tail.clone(), self.read(&reader, &tail.clone().into(), false)?)?;
        self.write(editor, &tail.into(), &new, Later::Dropped, storage)
    }

    /// How many rows are moved at a time.
    pub fn window(&self, reader: &Reader) -> Result<u64> {
        Ok(1 << (WINDOW_BYTES / self.row_bytes(reader)?).max(1).ilog2())
    }

    /// Copies its rows through `change` to a new column, which then takes its place.
    fn rebuild(
        &mut self,
        editor: &mut Editor,
        shape: Shape,
        storage: &Storage,
        mut change: impl FnMut(Range<u64>, ArrayData) -> Result<ArrayData>,
    ) -> Result<()> {
        let (reader, mut draft) =
            (editor.reader()?, Self::draft(editor, &self.link, &self.field, shape, storage)?);
        let (length, window) = (self.len(&reader)?, self.window(&reader)?);
        // Even no rows have categories.
        for start in (0..length.max(1)).step_by(window as usize) {
            let rows = start..length.min(start + window);
            let data = change(rows.clone(), self.read(&reader, &rows.clone().into(), false)?)?;
            draft.write(editor, &rows.into(), &data, Later::Dropped, storage)?;
        }
        self.replace(editor, &draft)
    }

    /// Frees whatever lies past `length` rows.
    pub fn truncate(&self, editor: &mut Editor, length: u64) -> Result<()> {
        let reader = editor.reader()?;
        let cut = |editor: &mut Editor, leaf: &Leaf, length: u64| {
            leaf.resize(editor, length.min(leaf.len(&reader)?))
        };
        match (&self.form, self.kind()) {
            (Form::Plain(leaf) | Form::Padded(leaf) | Form::Coded { codes: leaf, .. }, _) => {
                cut(editor, leaf, length)?
            }
            (Form::Text { offsets, chars }, _) => {
                cut(editor, offsets, length + 1)?;
                cut(editor, chars, offsets.offset(&reader, length)?)?;
            }
            (Form::List { offsets: Some(offsets), items }, _) => {
                cut(editor, offsets, length + 1)?;
                items.truncate(editor, offsets.offset(&reader, length)?)?;
            }
            (Form::List { items, .. }, DataType::FixedSizeList(_, size)) => {
                items.truncate(editor, length.saturating_mul(*size as u64))?
            }
            _ => self.parts().iter().try_for_each(|field| field.truncate(editor, length))?,
        }
        self.mask.iter().try_for_each(|mask| cut(editor, mask, length))
    }
}

impl Leaf {
    fn offset(&self, reader: &Reader, row: u64) -> Result<u64> {
        let bytes = self.read(reader, RowSet::from(row..row + 1).ranges())?;
        let offset = bytes.first_chunk().map(|bytes| i64::from_ne_bytes(*bytes));
        offset
            .and_then(|offset| offset.try_into().ok())
            .ok_or_else(|| Error::damaged("an offset is out of range"))
    }

    /// The offsets at which the rows from `first` on end, given from `base`.
    fn write_ends(
        &mut self,
        editor: &mut Editor,
        first: u64,
        base: u64,
        ends: &[i64],
        storage: &Storage,
    ) -> Result<()> {
        let bytes = memory::collect(ends.iter().map(|&end| (base + end as u64).to_ne_bytes()))?;
        self.write(editor, &(first + 1..first + 1 + ends.len() as u64).into(), bytes.as_flattened(), storage)
    }
}

fn within(data: &ArrayData, rows: &RowSet) -> Result<ArrayData> {
    match rows.ranges() {
        [] => Ok(data.slice(0, 0)),
        [rows] => Ok(data.slice(rows.start as usize, (rows.end - rows.start) as usize)),
        many => arrays::spliced(&[data], many.iter().map(|rows| (0, rows.start as usize..rows.end as usize))),
    }
}

/// As the leaf stores them, with its fill value for nulls. `None` if its type is too narrow.
fn stored_values<'a>(leaf: &Leaf, data: &'a ArrayData) -> Result<Option<Cow<'a, [u8]>>> {
    let (size, width) = (leaf.size(), types::width(data.data_type()).unwrap_or(1));
    let mut bytes: Cow<[u8]> = match data.data_type() {
        DataType::Null => memory::collect(std::iter::repeat_n(types::NO_BOOLEAN, data.len()))?.into(),
        DataType::Boolean => arrays::truths(data)?.into(),
        _ => arrays::values(data, width).into(),
    };
    let nulls = data.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| !nulls.inner());
    let fill_nulls = |bytes: &mut Cow<[u8]>, fill: &[u8]| -> Result<()> {
        let Some(nulls) = &nulls else { return Ok(()) };
        memory::ensure(bytes.len())?;
        let bytes = bytes.to_mut();
        nulls.set_indices().for_each(|row| bytes[row * fill.len()..][..fill.len()].copy_from_slice(fill));
        Ok(())
    };
    if width != size {
        fill_nulls(&mut bytes, &vec![0; width])?;
        let Some(resized) = types::resized(&bytes, width, size)? else { return Ok(None) };
        bytes = resized.into();
    }
    match &leaf.fill {
        Some(fill) => fill_nulls(&mut bytes, fill).map(|()| Some(bytes)),
        None => Ok(nulls.is_none().then_some(bytes)),
    }
}
