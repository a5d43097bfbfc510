//! The attributes of a column table and its members.

use hyperslab_convert::{Conversion, Loss, NATIVE, integer, read_string};
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::message::{Charset, Class, Dataspace, Datatype, Padding, ReferenceKind};
use hyperslab_format::{Address, Dims};
use hyperslab_memory as memory;

use super::column::Column;
use super::table::ColumnTable;
use crate::TextReader;

pub const CLASS: &[u8] = b"CLASS";
pub const ORDER: &[u8] = b"column-order";
pub const ROWS: &[u8] = b"NROWS";
pub const CATEGORIES: &[u8] = b"CATEGORIES";
/// A column's name, type, flags, and then the keys and values of its metadata, as in Arrow.
pub const FIELD: &[u8] = b"hyperslab_field";
/// On everything in a table. A change to such an object that is not the table's own breaks the seal.
pub const WATCHED: &[u8] = b"hyperslab_member";

fn value(object: &Reader, name: &[u8]) -> Result<Option<(Datatype, hyperslab_format::Bytes)>> {
    let Some(attribute) = object.find_attribute(name)? else { return Ok(None) };
    let datatype = Datatype::parse(&attribute.datatype(object.snapshot)?)?;
    let bytes = attribute
        .value(attribute.dataspace(object.snapshot)?.count().saturating_mul(datatype.size as u64))?;
    Ok((datatype.size > 0).then_some((datatype, bytes)))
}

/// `None` unless the attribute holds strings.
pub fn texts(object: &Reader, name: &[u8]) -> Result<Option<Vec<String>>> {
    let Some((datatype, bytes)) = value(object, name)? else { return Ok(None) };
    let (mut heap, mut all) = (TextReader::new(object), Vec::new());
    for element in bytes.chunks_exact(datatype.size) {
        let mut text = element.to_vec();
        match datatype.class {
            Class::String { padding, .. } => text.truncate(read_string(element, padding).len()),
            Class::Text { .. } => heap.try_resolve(&mut text)?,
            _ => return Ok(None),
        }
        memory::push(&mut all, String::from_utf8_lossy(&text).into_owned())?;
    }
    Ok(Some(all))
}

pub fn text(object: &Reader, name: &[u8]) -> Result<Option<String>> {
    Ok(texts(object, name)?.filter(|all| all.len() == 1).and_then(|mut all| all.pop()))
}

pub fn number(object: &Reader, name: &[u8]) -> Result<Option<u64>> {
    let Some((datatype, bytes)) = value(object, name)? else { return Ok(None) };
    let datatype = if let Class::Enum { base, .. } = datatype.class { *base } else { datatype };
    if bytes.len() != datatype.size || !matches!(datatype.class, Class::Integer(_)) {
        return Err(Error::damaged(format!(
            "its attribute {} is not one integer",
            String::from_utf8_lossy(name)
        )));
    }
    let (conversion, mut out) =
        (Conversion::between(&datatype, &integer(8, false, NATIVE), Loss::Refuse)?, [0; 8]);
    conversion.check(&bytes)?;
    conversion.apply(&bytes, &mut out);
    Ok(Some(u64::from_ne_bytes(out)))
}

/// The object that a reference of either generation points to.
pub fn referenced(object: &Reader, name: &[u8]) -> Result<Option<Node>> {
    let Some((datatype, bytes)) = value(object, name)? else { return Ok(None) };
    let token = match (datatype.class, &bytes[..]) {
        (Class::Reference(ReferenceKind::Object), token) => token,
        (Class::Reference(ReferenceKind::Revised(_)), [2, 0, _, token @ ..]) => token,
        _ => return Ok(None),
    };
    Address::parse_reference(token, object.snapshot.widths())?.map(|at| object.dereference(at)).transpose()
}

fn string_type(size: usize, padding: Padding, charset: Charset) -> Datatype {
    Datatype { size: size.max(1), class: Class::String { padding, charset } }
}

/// One of the convention's own words.
pub fn set_token(editor: &mut Editor, name: &[u8], token: &str) -> Result<()> {
    let datatype = string_type(token.len() + 1, Padding::Terminated, Charset::Ascii);
    editor.set_stored_attribute(name, datatype, &Dataspace::default(), &[token.as_bytes(), &[0]].concat())
}

pub fn set_text(editor: &mut Editor, name: &[u8], text: &str) -> Result<()> {
    set_strings(editor, name, &[text], Dataspace::default())
}

pub fn set_texts(editor: &mut Editor, name: &[u8], texts: &[impl AsRef<str>]) -> Result<()> {
    let shape = Dims::from_elem(texts.len() as u64, 1);
    set_strings(editor, name, texts, Dataspace { null: false, max_shape: shape.clone(), shape })
}

fn set_strings(editor: &mut Editor, name: &[u8], texts: &[impl AsRef<str>], space: Dataspace) -> Result<()> {
    let longest = texts.iter().map(|text| text.as_ref().len()).max().unwrap_or(0);
    let datatype = string_type(longest, Padding::Nuls, Charset::Utf8);
    let mut bytes = memory::zeroed(texts.len() * datatype.size)?;
    for (element, text) in bytes.chunks_exact_mut(datatype.size).zip(texts) {
        element[..text.as_ref().len()].copy_from_slice(text.as_ref().as_bytes());
    }
    editor.set_stored_attribute(name, datatype, &space, &bytes)
}

pub fn set_number(editor: &mut Editor, name: &[u8], number: u64) -> Result<()> {
    editor.set_stored_attribute(name, integer(8, false, NATIVE), &Dataspace::default(), &number.to_ne_bytes())
}

pub fn watch(editor: &mut Editor) -> Result<()> {
    if is_watched(&editor.reader()?) { Ok(()) } else { set_number(editor, WATCHED, 1) }
}

pub fn is_watched(object: &Reader) -> bool {
    matches!(object.find_attribute(WATCHED), Ok(Some(_)))
}

/// Marks whatever another library has put into a table.
pub fn watch_members(table: &mut Editor) -> Result<()> {
    let reader = table.reader()?;
    let columns = ColumnTable::open(&reader)?.columns(&reader)?;
    watch(table)?;
    columns.iter().flat_map(Column::nodes).try_for_each(|node| table.beside(node, watch))
}
