//! Removing rows from a table.

use hyperslab_convert::Conversion;
use hyperslab_engine::runtime::settings;
use hyperslab_engine::{Axis, Editor, Elements, Result, Selection};
use hyperslab_memory as memory;

use crate::index::RowSet;
use crate::stream::read_stored;
use crate::{columns, row_count};

/// How much a removal moves at a time, for each thread.
const MOVE_BYTES: usize = 4 << 20;
/// What a removal takes besides, for each row that it lists and in chunks on their way through the filters.
const LISTED_ROW_BYTES: usize = 40;
const CHUNKS_A_THREAD: usize = 6;

/// Later rows move up.
pub fn remove_rows(table: &mut Editor, gone: &RowSet) -> Result<()> {
    if columns::is_column_table(&table.reader()?) {
        return columns::remove_rows(table, gone);
    }
    table.as_one_change(|table| remove(table, gone))
}

fn remove(editor: &mut Editor, gone: &RowSet) -> Result<()> {
    let dataset = editor.reader()?.dataset()?;
    let (length, size) = (row_count(&dataset)?, dataset.datatype.size);
    let (gone, chunk_rows) = (gone.below(length), dataset.chunking()?.shape[0]);
    let (kept, identity) = (length - gone.count(), Conversion::identity(size));
    let window = ((MOVE_BYTES * settings::threads() / size) as u64).max(1).next_multiple_of(chunk_rows);
    let staying = gone.complement();
    // Running out of memory halfway would block all commits.
    let (moved, chunk_bytes) = (window.min(length) as usize, dataset.chunking()?.chunk_bytes() as usize);
    let row_bytes = size + if gone.ranges().len() <= 1 { 0 } else { LISTED_ROW_BYTES };
    let busy_chunks = CHUNKS_A_THREAD * settings::threads().min(moved.div_ceil(chunk_rows as usize) + 1);
    memory::ensure(moved.saturating_mul(row_bytes).saturating_add(chunk_bytes.saturating_mul(busy_chunks)))?;
    let mut lost = Vec::new();
    for stretch in gone.stretches(window).rows().take_while(|_| dataset.datatype.holds_pointers()) {
        let rows = gone.within(stretch * window..(stretch + 1) * window).collect::<RowSet>().axis()?;
        memory::extend(&mut lost, &editor.values_in(&Selection::new([rows])?)?)?;
    }
    editor.indivisibly(|editor| {
        let mut start = gone.ranges().first().map_or(kept, |first| first.start);
        let mut next = start;
        while start < kept {
            let end = kept.min((start / window + 1) * window);
            let mut wanted = end - start;
            let take = |rows: std::ops::Range<u64>| {
                let count = wanted.min(rows.end - rows.start);
                wanted -= count;
                (count > 0).then_some(rows.start..rows.start + count)
            };
            let origins: RowSet = staying.within(next..length).map_while(take).collect();
            next = origins.ranges().last().map_or(length, |last| last.end);
            let reader = editor.reader()?;
            let bytes = read_stored(&reader, &*reader.dataset()?, origins.axis()?)?;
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
