//! Tests a column table's rows, of which only the columns that the condition names are read.

use std::sync::Mutex;

use hyperslab_condition::{Condition, Rows};
use hyperslab_engine::runtime::{host, lock, pool};
use hyperslab_engine::{Reader, Result};
use hyperslab_memory as memory;

use super::Slots;
use super::storage::CHUNK_ROWS;
use crate::Keep;
use crate::candidates::Part;
use crate::hits::Piece;
use crate::index::RowSet;
use crate::scan::overflow;

/// What one thread tests at a time.
const TASK_ROWS: u64 = 8 * CHUNK_ROWS;

/// The matches, in no order. Only their numbers can be kept.
pub fn find_rows(
    reader: &Reader,
    slots: &Slots,
    condition: &Condition,
    parts: &[Part],
    keep: Keep,
) -> Result<Vec<Piece>> {
    let (slots, found) = (slots.at(&condition.offsets()), Mutex::new(Vec::new()));
    let spans: RowSet = parts.iter().flat_map(Part::spans).collect();
    let tasks = spans.stretches(TASK_ROWS);
    memory::ensure((tasks.count() as usize).saturating_mul(size_of::<Piece>()))?;
    let tasks: Vec<_> = tasks.rows().collect();
    let test = |task: usize| {
        host::check_interrupt()?;
        let window = tasks[task] * TASK_ROWS..(tasks[task] + 1) * TASK_ROWS;
        let rows: RowSet = match parts.first() {
            Some(Part::Range(range)) if range.step > 1 => {
                let is_on_step = |row: &u64| (row - range.start).is_multiple_of(range.step);
                spans.within(window).flatten().filter(is_on_step).map(|row| row..row + 1).collect()
            }
            _ => spans.within(window).collect(),
        };
        let loaded = slots.iter().map(|slot| slot.load(reader, &rows)).collect::<Result<Vec<_>>>()?;
        let (cells, mut hits): (Vec<_>, _) = (loaded.iter().map(|it| it.cells()).collect(), Vec::new());
        let tested =
            condition.matcher().find(&Rows::columns(&cells, rows.count() as usize), &mut |_| (), &mut hits);
        tested.map_err(|at| overflow(rows.rows().nth(at.row).unwrap_or(0)))?;
        let (mut numbers, mut place) = (rows.rows(), 0);
        let number = |&hit: &u32| match rows.ranges() {
            [all] => all.start + u64::from(hit),
            _ => numbers.nth((hit - std::mem::replace(&mut place, hit + 1)) as usize).unwrap_or(0),
        };
        let kept = if matches!(keep, Keep::Count) { &[][..] } else { &hits };
        let bytes = memory::collect(kept.iter().map(number).map(u64::to_ne_bytes))?.into_flattened();
        let piece =
            Piece { first_row: tasks[task] * TASK_ROWS, count: hits.len() as u64, bytes, rows: Vec::new() };
        lock(&found).extend((!hits.is_empty()).then_some(piece));
        Ok(())
    };
    host::detached(|| pool::for_each(tasks.len(), test))?;
    Ok(std::mem::take(&mut lock(&found)))
}
