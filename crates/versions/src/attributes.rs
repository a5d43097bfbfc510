//! The layout's attributes, with the types that h5py gives them.

use hyperslab_convert::{Conversion, Loss, boolean, integer};
use hyperslab_engine::{Editor, Elements, Error, Node, Reader, Result};
use hyperslab_format::message::{ByteOrder, Charset, Class, Dataspace, Datatype, Padding};
use hyperslab_format::{Bytes, Dims, Sequence};

use crate::layout::{COMMITTED, CURRENT, VERSIONS, quoted};

pub fn int64() -> Datatype {
    integer(8, true, ByteOrder::Little)
}

fn read(reader: &Reader, name: &[u8]) -> Result<Option<(Datatype, Bytes)>> {
    let Some(attribute) = reader.object.attributes(reader.snapshot)?.find(reader.snapshot, name)? else {
        return Ok(None);
    };
    let datatype = Datatype::parse(&attribute.datatype(reader.snapshot)?)?;
    let bytes = attribute
        .value(attribute.dataspace(reader.snapshot)?.count().saturating_mul(datatype.size as u64))?;
    Ok(Some((datatype, bytes)))
}

pub fn exists(reader: &Reader, name: &[u8]) -> Result<bool> {
    Ok(reader.object.attributes(reader.snapshot)?.find(reader.snapshot, name)?.is_some())
}

fn malformed(name: &[u8]) -> Error {
    Error::damaged(format!("the attribute {} of the history is missing or malformed", quoted(name)))
}

/// A string attribute of `owner`, and the padding that its type declares.
pub fn padded_text(reader: &Reader, owner: &Node, name: &[u8]) -> Result<(Vec<u8>, Padding)> {
    owner.read_beside(reader, |owner| match read(owner, name)? {
        Some((Datatype { class: Class::Text { padding, .. }, .. }, bytes)) => {
            let Sequence { count, id } = Sequence::parse(&bytes, owner.snapshot.widths())?;
            let Some(id) = id.filter(|_| count > 0) else { return Ok((Vec::new(), padding)) };
            let text =
                owner.collection(id.collection)?.object(id.index)?.get(..count as usize).map(Vec::from);
            Ok((text.ok_or_else(|| Error::damaged("a string is longer than its heap object"))?, padding))
        }
        _ => Err(malformed(name)),
    })
}

pub fn text(reader: &Reader, owner: &Node, name: &[u8]) -> Result<Vec<u8>> {
    Ok(padded_text(reader, owner, name)?.0)
}

/// The elements of an integer attribute, or none if it is missing.
pub fn integers(reader: &Reader, name: &[u8]) -> Result<Vec<i64>> {
    let Some((datatype, bytes)) = read(reader, name)? else { return Ok(Vec::new()) };
    if !matches!(datatype.class, Class::Integer(_)) {
        return Err(malformed(name));
    }
    let mut wide = vec![0; bytes.len() / datatype.size * 8];
    Conversion::between(&datatype, &int64(), Loss::Allow)?.apply(&bytes, &mut wide);
    Ok(wide.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect())
}

pub fn count(reader: &Reader, name: &[u8]) -> Result<u64> {
    integers(reader, name)?.first().and_then(|&count| count.try_into().ok()).ok_or_else(|| malformed(name))
}

/// Fails if versioned-hdf5 has left the version `name` unfinished.
pub fn check_committed(reader: &Reader, version: &Node, name: &[u8]) -> Result<()> {
    match version.read_beside(reader, |version| read(version, COMMITTED))? {
        Some((_, flag)) if flag.iter().all(|&byte| byte == 0) => {
            Err(Error::invalid(format!("the version {} was never committed", quoted(name))))
        }
        _ => Ok(()),
    }
}

fn set(editor: &mut Editor, name: &[u8], datatype: Datatype, shape: &[u64], bytes: &[u8]) -> Result<()> {
    let space = Dataspace { null: false, shape: shape.into(), max_shape: Dims::from(shape) };
    let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes };
    editor.set_attribute(name, &datatype.into(), &space, Some(elements))
}

/// The name of the current version.
pub fn current_version(reader: &Reader) -> Result<Vec<u8>> {
    text(reader, &reader.get(VERSIONS)?, CURRENT)
}

pub fn set_padded_text(editor: &mut Editor, name: &[u8], value: &[u8], padding: Padding) -> Result<()> {
    let widths = editor.snapshot.widths();
    let count = value.len().try_into().map_err(|_| Error::invalid("the name is too long"))?;
    let mut bytes = vec![0; 8 + widths.offset];
    Sequence { count, id: Some(editor.store_in_heap(value)?) }.encode(widths, &mut bytes);
    let datatype = Datatype { size: bytes.len(), class: Class::Text { padding, charset: Charset::Utf8 } };
    set(editor, name, datatype, &[], &bytes)
}

pub fn set_text(editor: &mut Editor, name: &[u8], value: &[u8]) -> Result<()> {
    set_padded_text(editor, name, value, Padding::Terminated)
}

pub fn set_integer(editor: &mut Editor, name: &[u8], value: i64) -> Result<()> {
    set(editor, name, int64(), &[], &value.to_le_bytes())
}

pub fn set_integers(editor: &mut Editor, name: &[u8], values: impl IntoIterator<Item = i64>) -> Result<()> {
    let bytes: Vec<u8> = values.into_iter().flat_map(i64::to_le_bytes).collect();
    set(editor, name, int64(), &[bytes.len() as u64 / 8], &bytes)
}

pub fn set_true(editor: &mut Editor, name: &[u8]) -> Result<()> {
    set(editor, name, boolean(), &[], &[1])
}
