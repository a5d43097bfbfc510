//! Elements whose variable-length parts lie in the global heap.

use foldhash::HashSet;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::message::{Class, Datatype};
use hyperslab_format::{Dims, HeapId, Sequence};

use crate::grid::Grid;
use crate::layout::plain_dataset;

pub enum Part<'a> {
    Plain(&'a [u8]),
    /// The parts of its items follow.
    Pointer(Sequence),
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
    let sequence = Sequence::parse(element, reader.snapshot.widths())?;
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
/// `original` from which it borrows. If there is one, `positions` are those of all its own chunks.
pub fn free_written(
    editor: &mut Editor,
    staged: &Node,
    original: Option<&Node>,
    positions: &[Dims],
) -> Result<()> {
    let reader = editor.reader()?;
    let dataset = staged.read_beside(&reader, |staged| staged.dataset())?;
    let chunk = &dataset.chunking()?.shape;
    let objects = |node: &Node, grid: &Grid, position: &Dims| {
        host::check_interrupt()?;
        heap_objects(&reader, &dataset.datatype, &grid.read_chunk(&reader, node, position)?)
    };
    let (grid, mut unused) = (Grid::new(&dataset, chunk)?, HashSet::default());
    for position in positions {
        unused.extend(objects(staged, &grid, position)?);
    }
    if let Some(original) = original.filter(|_| !unused.is_empty()) {
        let grid = Grid::new(&*plain_dataset(editor.snapshot, original)?, chunk)?;
        let in_base = dataset.base_chunks(editor.snapshot)?.map(|(_, in_base)| in_base).unwrap_or_default();
        // Removing a table's rows moves values between chunks, out of any that it rewrites or drops.
        let is_given_up = |at: &&Dims| !in_base.contains_key(*at) || positions.binary_search(at).is_ok();
        for position in grid.slots(editor.snapshot)?.keys().filter(is_given_up) {
            for shared in objects(original, &grid, position)? {
                unused.remove(&shared);
            }
        }
    }
    editor.free_heap_objects(unused.into_iter().collect())
}

/// Whether two stored elements are equal but for the padding of records, which may hold anything.
pub fn are_same(datatype: &Datatype, a: &[u8], b: &[u8]) -> bool {
    match &datatype.class {
        Class::Compound(fields) => fields.iter().all(|field| {
            let range = field.offset..field.offset.saturating_add(field.datatype.size);
            a.get(range.clone()).zip(b.get(range)).is_some_and(|(a, b)| are_same(&field.datatype, a, b))
        }),
        Class::Array { base, .. } => {
            a.chunks_exact(base.size).zip(b.chunks_exact(base.size)).all(|(a, b)| are_same(base, a, b))
        }
        _ => a == b,
    }
}
