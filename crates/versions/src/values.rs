//! Elements whose variable-length parts lie in the global heap.

use foldhash::HashSet;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::message::{Class, Datatype};
use hyperslab_format::{Dims, HeapId, Sequence};

use crate::grid::Grid;

pub enum Part<'a> {
    Plain(&'a [u8]),
    /// The parts of its items follow.
    Pointer(Sequence),
}

pub fn holds_references(datatype: &Datatype) -> bool {
    match &datatype.class {
        Class::Reference(_) => true,
        Class::Compound(fields) => fields.iter().any(|field| holds_references(&field.datatype)),
        Class::Array { base, .. } | Class::Sequence(base) => holds_references(base),
        _ => false,
    }
}

/// Visits what stored `elements` consist of, depth first.
pub fn walk(
    reader: &Reader,
    datatype: &Datatype,
    elements: &[u8],
    visit: &mut dyn FnMut(Part),
) -> Result<()> {
    let mut each = elements.chunks_exact(datatype.size);
    match &datatype.class {
        Class::Text { .. } => each.try_for_each(|element| follow(reader, None, element, visit)),
        Class::Sequence(item) => each.try_for_each(|element| follow(reader, Some(item), element, visit)),
        Class::Array { base, .. } => walk(reader, base, elements, visit),
        Class::Compound(fields) if datatype.holds_pointers() => each.try_for_each(|element| {
            fields.iter().try_for_each(|field| {
                let bytes = element.get(field.offset..).and_then(|rest| rest.get(..field.datatype.size));
                let bytes = bytes.ok_or_else(|| Error::damaged("a field lies outside its record"))?;
                walk(reader, &field.datatype, bytes, visit)
            })
        }),
        _ => {
            visit(Part::Plain(elements));
            Ok(())
        }
    }
}

/// Visits one sequence of `item`, or else a string.
fn follow(
    reader: &Reader,
    item: Option<&Datatype>,
    element: &[u8],
    visit: &mut dyn FnMut(Part),
) -> Result<()> {
    let sequence = Sequence::parse(element, reader.view.widths())?;
    let count = if sequence.id.is_some() { sequence.count } else { 0 };
    visit(Part::Pointer(Sequence { count, ..sequence }));
    let Some(id) = sequence.id.filter(|_| count > 0) else { return Ok(()) };
    let collection = reader.collection(id.collection)?;
    let size = (count as usize).saturating_mul(item.map_or(1, |item| item.size));
    let items = collection.object(id.index)?.get(..size);
    let items =
        items.ok_or_else(|| Error::damaged("a variable-length value is longer than its heap object"))?;
    match item {
        Some(item) => walk(reader, item, items, visit)?,
        None => visit(Part::Plain(items)),
    }
    Ok(())
}

/// The heap objects that stored `elements` use.
pub fn heap_objects(reader: &Reader, datatype: &Datatype, elements: &[u8]) -> Result<Vec<HeapId>> {
    let mut found = Vec::new();
    walk(reader, datatype, elements, &mut |part| {
        if let Part::Pointer(sequence) = part {
            found.extend(sequence.id);
        }
    })?;
    Ok(found)
}

/// Frees the values in the chunks that `staged` has at `positions`, but for those that it shares with the
/// `original` from which it borrows.
pub fn free_written<'a>(
    editor: &Editor,
    staged: &Node,
    original: Option<&Node>,
    positions: impl Iterator<Item = &'a Dims>,
) -> Result<()> {
    let (reader, mut unused) = (editor.reader()?, Vec::new());
    let chunk = staged.read_beside(&reader, |staged| Ok(staged.dataset()?.chunking()?.shape.clone()))?;
    let objects = |node: &Node, position: &Dims| {
        let dataset = node.read_beside(&reader, |node| node.dataset())?;
        let elements = Grid::new(&dataset, &chunk)?.read_chunk(&reader, node, position)?;
        heap_objects(&reader, &dataset.datatype, &elements)
    };
    for position in positions {
        let shared = original.map(|original| objects(original, position)).transpose()?;
        let shared = HashSet::from_iter(shared.unwrap_or_default());
        unused.extend(objects(staged, position)?.into_iter().filter(|id| !shared.contains(id)));
    }
    editor.free_heap_objects(unused)
}
