//! Removing rows from a table.

use hyperslab_convert::Conversion;
use hyperslab_engine::runtime::settings;
use hyperslab_engine::{Axis, Editor, Elements, Result, Selection};
use hyperslab_memory as memory;

use crate::stream::read_stored;
use crate::{RowRange, row_count};

/// How much a removal moves at a time, for each thread.
const MOVE_BYTES: usize = 4 << 20;
/// What a removal takes besides, for each row that it lists and in chunks on their way through the filters.
const LISTED_ROW_BYTES: usize = 40;
const CHUNKS_A_THREAD: usize = 6;

/// Later rows move up.
pub fn remove_rows(table: &mut Editor, gone: RowRange) -> Result<()> {
    table.as_one_change(|table| remove(table, gone))
}

fn remove(editor: &mut Editor, gone: RowRange) -> Result<()> {
    let dataset = editor.reader()?.dataset()?;
    let (length, size) = (row_count(&dataset)?, dataset.datatype.size);
    let (gone, chunk_rows) = (gone.within(0..length), dataset.chunking()?.shape[0]);
    let (kept, identity) = (length - gone.len(), Conversion::identity(size));
    let window = ((MOVE_BYTES * settings::threads() / size) as u64).max(1).next_multiple_of(chunk_rows);
    // The row that ends up at `place`, which is not before the first one removed.
    let origin = |place: u64| match gone.step {
        1 => place + gone.len(),
        step => place + ((place - gone.start) / (step - 1) + 1).min(gone.len()),
    };
    // Running out of memory halfway would block all commits.
    let (moved, chunk_bytes) = (window.min(length) as usize, dataset.chunking()?.chunk_bytes() as usize);
    let row_bytes = size + if gone.step == 1 { 0 } else { LISTED_ROW_BYTES };
    let busy_chunks = CHUNKS_A_THREAD * settings::threads().min(moved.div_ceil(chunk_rows as usize) + 1);
    memory::ensure(moved.saturating_mul(row_bytes).saturating_add(chunk_bytes.saturating_mul(busy_chunks)))?;
    let mut lost = Vec::new();
    for first in (0..gone.len()).step_by(window as usize).take_while(|_| dataset.datatype.holds_pointers()) {
        let rows = Axis::stepped(
            gone.start + first * gone.step,
            gone.step as i64,
            window.min(gone.len() - first) as usize,
        );
        memory::extend(&mut lost, &editor.values_in(&Selection::new([rows])?)?)?;
    }
    editor.indivisibly(|editor| {
        let mut start = if gone.is_empty() { kept } else { gone.start };
        while start < kept {
            let end = kept.min((start / window + 1) * window);
            let (first, last) = (origin(start), origin(end - 1));
            let from = match last - first == end - 1 - start {
                true => Axis::range(first..last + 1),
                false => Axis::listed(&(start..end).map(origin).collect::<Vec<_>>())?,
            };
            let reader = editor.reader()?;
            let bytes = read_stored(&reader, &*reader.dataset()?, from)?;
            editor.write(
                &Selection::new([Axis::range(start..end)])?,
                Elements { conversion: &identity, bytes: &bytes },
            )?;
            start = end;
        }
        editor.resize(&[kept])
    })?;
    editor.release_values(lost)
}
