//! Converting between Rust's elements and stored ones.

use std::borrow::Cow;

use hyperslab_convert::{Conversion, Loss, NATIVE, Slot, check_string, innermost, is_boolean};
use hyperslab_engine::{Dataset, Editor, Elements, Reader, Selection};
use hyperslab_format::message::{Charset, Class, Dataspace, Datatype, Integer, Padding};
use hyperslab_format::{Dims, Widths};
use hyperslab_memory as memory;
use hyperslab_tables::TextReader;
use ndarray::{Array, ArrayView, Dimension};

use crate::element::{Decoder, Encoder, packed};
use crate::internals::stored;
use crate::object::text;
use crate::{Element, Error, OwnedElement, Result};

pub(crate) fn dims(shape: &[usize]) -> Dims {
    shape.iter().map(|&length| length as u64).collect()
}

pub(crate) fn shape_of(space: &Dataspace) -> Result<&[u64]> {
    if space.null {
        Err(Error::wrong_type("it is empty: it has a type, but no shape"))
    } else {
        Ok(&space.shape)
    }
}

/// An array of `shape`, whose elements are read only if that suits `D`.
pub(crate) fn array<T, D: Dimension>(
    shape: &[u64],
    read: impl FnOnce() -> Result<Vec<T>>,
) -> Result<Array<T, D>> {
    if let Some(rank) = D::NDIM.filter(|&rank| rank != shape.len()) {
        return Err(Error::wrong_type(format!("the shape {shape:?} does not have {rank} axes")));
    }
    let mut lengths = D::zeros(shape.len());
    shape.iter().enumerate().for_each(|(axis, &length)| lengths[axis] = length as usize);
    Array::from_shape_vec(lengths, read()?)
        .map_err(|_| Error::unsupported(format!("an array cannot have the shape {shape:?}")))
}

/// The type to store for a layout. A table has PyTables' booleans.
pub(crate) fn stored_type(
    layout: &Datatype,
    widths: Widths,
    string_bytes: Option<usize>,
    is_table: bool,
) -> Datatype {
    let part = |part| stored_type(part, widths, string_bytes, is_table);
    let (size, class) = match (&layout.class, string_bytes) {
        (Class::Compound(fields), _) => {
            return packed(fields.iter().map(|it| (&it.name, part(&it.datatype))));
        }
        (Class::Array { base, shape }, _) => {
            let item = part(base);
            (layout.size / base.size * item.size, Class::Array { base: Box::new(item), shape: shape.clone() })
        }
        (Class::Text { .. }, Some(size)) => {
            (size, Class::String { padding: Padding::Nuls, charset: Charset::Utf8 })
        }
        _ if is_table && is_boolean(layout) => {
            (1, Class::Bitfield(Integer { order: NATIVE, signed: false, offset: 0, precision: 8 }))
        }
        (class, _) => (class.pointer_size(widths.offset).unwrap_or(layout.size), class.clone()),
    };
    Datatype { size, class }
}

/// The path of a field of `wanted` that `given` lacks. A conversion would pass over it.
fn missing_field(wanted: &Datatype, given: &Datatype) -> Option<String> {
    let (Class::Compound(wanted), Class::Compound(given)) =
        (&innermost(wanted).0.class, &innermost(given).0.class)
    else {
        return None;
    };
    wanted.iter().find_map(|field| match given.iter().find(|it| it.name == field.name) {
        Some(found) => {
            Some(format!("{}/{}", text(&field.name), missing_field(&field.datatype, &found.datatype)?))
        }
        None => Some(text(&field.name)),
    })
}

fn conversion(from: &Datatype, to: &Datatype) -> Result<Conversion> {
    match missing_field(to, from) {
        Some(field) => Err(Error::wrong_type(format!("there is no value for the field {field:?}"))),
        None => Ok(Conversion::between(from, to, Loss::RefuseFractions)?),
    }
}

pub(crate) fn read<T: OwnedElement>(
    reader: &Reader,
    dataset: &Dataset,
    selection: &Selection,
) -> Result<Vec<T>> {
    let (datatype, count) = (stored::element_type(reader)?, selection.count());
    let conversion = conversion(&datatype, &T::datatype())?;
    if let Some(numbers) = T::filled(count, |bytes| dataset.read_into(reader, selection, &conversion, bytes))?
    {
        return Ok(numbers);
    }
    let mut bytes = memory::zeroed(count.saturating_mul(datatype.size))?;
    dataset.read_into(reader, selection, &Conversion::identity(datatype.size), &mut bytes)?;
    decode(reader, &datatype, &bytes)
}

/// The elements that are stored as `bytes`.
pub(crate) fn decode<T: OwnedElement>(reader: &Reader, datatype: &Datatype, bytes: &[u8]) -> Result<Vec<T>> {
    let (conversion, count) = (conversion(datatype, &T::datatype())?, bytes.len() / datatype.size);
    conversion.check(bytes)?;
    let mut layout = memory::zeroed(count.saturating_mul(conversion.to_size()))?;
    conversion.apply(bytes, &mut layout);
    let (mut heap, mut texts) = (TextReader::new(reader), Vec::new());
    stored::each_slot(&conversion, count, |slot, from, to| {
        let text =
            String::from_utf8(stored::read_text(&mut heap, &slot.from, &bytes[from..][..slot.from.size])?);
        layout[to..][..slot.to.size].copy_from_slice(&(texts.len() as u64).to_ne_bytes());
        Ok(memory::push(
            &mut texts,
            text.map_err(|error| Error::invalid(format!("a string is not UTF-8: {error}")))?,
        )?)
    })?;
    let mut decoder = Decoder { bytes: &layout, texts };
    Ok(memory::collect((0..count).map(|_| T::decode(&mut decoder)))?)
}

/// An array in its elements' layout.
pub(crate) struct Encoded<'a> {
    pub shape: Dims,
    layout: Datatype,
    bytes: Cow<'a, [u8]>,
    texts: Vec<&'a str>,
}

impl<'a> Encoded<'a> {
    pub fn new<T: Element, D: Dimension>(values: ArrayView<'a, T, D>) -> Result<Self> {
        let (shape, layout) = (dims(values.shape()), T::datatype());
        if let Some(bytes) = values.to_slice().and_then(T::as_layout) {
            return Ok(Self { shape, layout, bytes: bytes.into(), texts: Vec::new() });
        }
        let bytes = memory::with_capacity(values.len().saturating_mul(layout.size))?;
        let mut encoder = Encoder { bytes, texts: Vec::new() };
        values.into_iter().for_each(|value| value.encode(&mut encoder));
        Ok(Self { shape, layout, bytes: encoder.bytes.into(), texts: encoder.texts })
    }

    /// Runs `work` with the elements ready to be stored as `datatype`. A loss is refused before anything is stored.
    pub fn store<R>(
        &self,
        editor: &mut Editor,
        datatype: &Datatype,
        work: impl FnOnce(&mut Editor, Elements) -> Result<R>,
    ) -> Result<R> {
        if let Some(field) = missing_field(&self.layout, datatype) {
            return Err(Error::wrong_type(format!("there is no place for the field {field:?}")));
        }
        let (conversion, count) = (conversion(&self.layout, datatype)?, self.bytes.len() / self.layout.size);
        conversion.check(&self.bytes)?;
        if conversion.slots().is_empty() {
            return work(editor, Elements { conversion: &conversion, bytes: &self.bytes });
        }
        let text = |slot: &Slot, from: usize| {
            self.texts[bytemuck::pod_read_unaligned::<u64>(&self.bytes[from..][..slot.from.size]) as usize]
        };
        stored::each_slot(&conversion, count, |slot, from, _| check_text(text(slot, from), &slot.to))?;
        let mut bytes = memory::zeroed(count.saturating_mul(datatype.size))?;
        conversion.apply(&self.bytes, &mut bytes);
        let widths = editor.snapshot.widths();
        editor.fill_heap(self.texts.iter().map(|text| text.len()).sum(), |heap| {
            stored::each_slot(&conversion, count, |slot, from, to| {
                stored::write_text(
                    (heap, widths),
                    text(slot, from).as_bytes(),
                    &slot.to,
                    &mut bytes[to..][..slot.to.size],
                )
            })
        })?;
        work(editor, Elements { conversion: &Conversion::identity(datatype.size), bytes: &bytes })
    }
}

fn check_text(text: &str, datatype: &Datatype) -> Result<()> {
    match datatype.class {
        Class::String { charset: Charset::Ascii, .. } | Class::Text { charset: Charset::Ascii, .. }
            if !text.is_ascii() =>
        {
            Err(Error::invalid(format!("the string {text:?} is not ASCII")))
        }
        Class::String { padding, .. } => Ok(check_string(text.as_bytes(), datatype.size, padding)?),
        _ => Ok(check_string(text.as_bytes(), u32::MAX as usize, Padding::Terminated)?),
    }
}
