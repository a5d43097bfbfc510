//! What both the Rust API and the bindings work out about stored objects, whatever holds the values.

use hyperslab_convert::{Conversion, Slot, read_string, write_string};
use hyperslab_engine::{Editor, Elements, Error, ErrorKind, HeapBatch, Reader, Result};
use hyperslab_format::message::{Attribute, Class, Dataspace, Datatype};
use hyperslab_format::{Bytes, Dims, Sequence, Widths};
use hyperslab_memory as memory;
use hyperslab_tables::{
    TextReader, has_nuls_inside, has_terminated_strings, made_by_pytables, with_whole_strings,
};

/// Without a shape, it is the dataspace that has no elements.
pub fn dataspace(shape: Option<Dims>, max_shape: Option<Dims>) -> Dataspace {
    let (null, shape) = (shape.is_none(), shape.unwrap_or_default());
    Dataspace { null, max_shape: max_shape.unwrap_or_else(|| shape.clone()), shape }
}

pub fn contains(group: &Reader, path: &[u8]) -> Result<bool> {
    match group.link(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => Ok(false),
        found => found.map(|_| true),
    }
}

/// What a dataset's stored type means: in PyTables' tables, a NUL does not end a string.
pub fn element_type(dataset: &Reader) -> Result<Datatype> {
    let stored = &dataset.dataset()?.datatype;
    Ok(if has_nuls_inside(dataset)? { with_whole_strings(stored) } else { stored.clone() })
}

pub fn about_attribute(name: &[u8]) -> String {
    format!("the attribute {:?}", String::from_utf8_lossy(name))
}

pub fn describe_attribute(reader: &Reader, attribute: &Attribute) -> Result<(Datatype, Dataspace)> {
    Ok((Datatype::parse(&attribute.datatype(reader.snapshot)?)?, attribute.dataspace(reader.snapshot)?))
}

/// An attribute's stored elements, with what their type means.
pub fn attribute_value(reader: &Reader, attribute: &Attribute) -> Result<(Datatype, Dataspace, Bytes)> {
    let (mut datatype, space) = describe_attribute(reader, attribute)?;
    let stored = attribute.value(space.count().saturating_mul(datatype.size as u64))?;
    // PyTables' labels are looked up only for a value that they would change.
    let continues_after_nul = |text: &[u8]| text.windows(2).any(|pair| pair[0] == 0 && pair[1] != 0);
    if has_terminated_strings(&datatype)
        && stored.chunks(datatype.size.max(1)).any(continues_after_nul)
        && made_by_pytables(reader)?
    {
        datatype = with_whole_strings(&datatype);
    }
    Ok((datatype, space, stored))
}

/// Sets an attribute to elements that are as they will be stored.
pub fn set_attribute(
    editor: &mut Editor,
    name: &[u8],
    datatype: Datatype,
    shape: Option<&[u64]>,
    bytes: &[u8],
) -> Result<()> {
    let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes };
    let space = dataspace(shape.map(Dims::from), None);
    editor.set_attribute(name, &datatype.into(), &space, shape.map(|_| elements))
}

/// A fill value as it is stored.
pub fn fill_bytes(given: Elements) -> Result<Bytes> {
    if given.bytes.len() != given.conversion.from_size() {
        return Err(Error::invalid("the fill value is not one element"));
    }
    let mut bytes = memory::zeroed(given.conversion.to_size())?;
    given.conversion.apply(given.bytes, &mut bytes);
    Ok(bytes.into())
}

/// How much longer `axis` of `shape` gets when an array of the shape `given` is appended.
pub fn appended_length(given: &[u64], shape: &[u64], axis: usize) -> Result<u64> {
    let fits = given.len() == shape.len() && (0..shape.len()).all(|at| at == axis || given[at] == shape[at]);
    given.get(axis).copied().filter(|_| fits).ok_or_else(|| {
        Error::invalid(format!("the shape {given:?} cannot be appended to {shape:?} along axis {axis}"))
    })
}

/// Visits each slot of `count` elements, with its offsets before and after the conversion.
#[inline]
pub fn each_slot(
    conversion: &Conversion,
    count: usize,
    mut visit: impl FnMut(&Slot, usize, usize) -> Result<()>,
) -> Result<()> {
    for index in 0..if conversion.slots().is_empty() { 0 } else { count } {
        let (from, to) = (index * conversion.from_size(), index * conversion.to_size());
        for slot in conversion.slots() {
            slot.place.try_each(from, to, &mut |from, to| visit(slot, from, to))?;
        }
    }
    Ok(())
}

/// The string in an element of either kind of string type.
pub(crate) fn read_text(heap: &mut TextReader, datatype: &Datatype, element: &[u8]) -> Result<Vec<u8>> {
    if let Class::String { padding, .. } = datatype.class {
        return Ok(memory::copied(read_string(element, padding))?);
    }
    let mut text = element.to_vec();
    heap.try_resolve(&mut text).map(|()| text)
}

/// Fills an element of either kind of string type, which can hold `text`.
pub(crate) fn write_text(
    (heap, widths): (&mut HeapBatch, Widths),
    text: &[u8],
    datatype: &Datatype,
    element: &mut [u8],
) -> Result<()> {
    match datatype.class {
        Class::String { padding, .. } => write_string(text, element, padding),
        _ if datatype.class.pointer_size(widths.offset) > Some(element.len()) => {
            return Err(Error::damaged(format!(
                "an element of {} bytes cannot hold a pointer",
                element.len()
            )));
        }
        // An empty string gets an object too: C programs would take a null one for a null pointer.
        _ => Sequence { count: text.len() as u32, id: Some(heap.store(text)?) }.encode(widths, element),
    }
    Ok(())
}
