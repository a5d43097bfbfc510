//! One-dimensional datasets of records, as bytes.

use std::ops::Range;

use hyperslab_convert::Conversion;
use hyperslab_engine::{Axis, Editor, Elements, NewDataset, NewLayout, Node, Reader, Result, Selection};
use hyperslab_format::message::{Class, Dataspace, Datatype, Field, FillValue};
use hyperslab_format::{Dims, UNLIMITED};
use hyperslab_memory as memory;

/// Adding a row writes its chunk again, so chunks are small and not compressed.
const ROWS_PER_CHUNK: u64 = 32;

/// A packed compound type.
pub fn record(fields: impl IntoIterator<Item = (&'static str, Datatype)>) -> Datatype {
    let (mut size, mut packed) = (0, Vec::new());
    for (name, datatype) in fields {
        let offset = size;
        size += datatype.size;
        packed.push(Field { name: name.into(), offset, datatype });
    }
    Datatype { size, class: Class::Compound(packed) }
}

fn create(
    editor: &mut Editor,
    path: &[u8],
    datatype: Datatype,
    bytes: &[u8],
    can_grow: bool,
) -> Result<Node> {
    let (one, len) = (|number| Dims::from_elem(number, 1), (bytes.len() / datatype.size) as u64);
    let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes };
    let chunked = NewLayout::Chunked { shape: one(ROWS_PER_CHUNK), filters: Vec::new(), complete: true };
    let limit = if can_grow { UNLIMITED } else { len };
    let new = NewDataset {
        space: Dataspace { null: false, shape: one(len), max_shape: one(limit) },
        stored: datatype.into(),
        layout: if can_grow { chunked } else { NewLayout::Contiguous },
        fill: FillValue::default(),
        track_order: false,
    };
    editor.place(Some(path), |editor| editor.new_dataset(&new, Some(elements)))
}

/// Makes a dataset that can grow at `path`, in place of any that is there.
pub fn replace(editor: &mut Editor, path: &[u8], datatype: Datatype, bytes: &[u8]) -> Result<Node> {
    crate::layout::unlink_any(editor, path)?;
    create(editor, path, datatype, bytes, true)
}

/// Makes a dataset of a fixed length, whose rows are changed where they lie.
pub fn create_fixed(editor: &mut Editor, path: &[u8], datatype: Datatype, bytes: &[u8]) -> Result<()> {
    create(editor, path, datatype, bytes, false).map(drop)
}

/// The stored bytes of the selected elements.
pub fn read_selection(reader: &Reader, selection: &Selection) -> Result<Vec<u8>> {
    let dataset = reader.dataset()?;
    let mut bytes = memory::zeroed(selection.count().saturating_mul(dataset.datatype.size))?;
    dataset.read_into(reader, selection, &Conversion::identity(dataset.datatype.size), &mut bytes)?;
    Ok(bytes)
}

pub fn write_selection(editor: &mut Editor, selection: &Selection, bytes: &[u8]) -> Result<()> {
    let size = editor.reader()?.dataset()?.datatype.size;
    editor.write(selection, Elements { conversion: &Conversion::identity(size), bytes })
}

pub fn read(reader: &Reader, rows: Range<u64>) -> Result<Vec<u8>> {
    read_selection(reader, &Selection::new([Axis::range(rows)])?)
}

pub fn write(editor: &mut Editor, rows: &[u64], bytes: &[u8]) -> Result<()> {
    write_selection(editor, &Selection::new([Axis::listed(rows)?])?, bytes)
}

/// The little-endian number at `offset` in a row.
pub fn number_at(row: &[u8], offset: usize) -> u64 {
    row.get(offset..).and_then(<[u8]>::first_chunk).copied().map_or(0, u64::from_le_bytes)
}
