//! Making indexes, and keeping them close behind their tables.
//!
//! No answer depends on this: until an index takes a changed row in, queries test that row anyway.

use hyperslab_convert::Conversion;
use hyperslab_engine::runtime::settings;
use hyperslab_engine::{Editor, Elements, Error, ErrorKind, Node, Reader, Result};
use hyperslab_format::Address;

use super::dirty_rows::{self, can_be_tracked, entry_of};
use super::layout::{BLOCK_ROWS, Block, Extent, Key, Kind, Pages, Run, Summary, encode_directory};
use super::registry::{self, seal_indexes};
use super::sort::{Merge, Segments, Sort, in_lanes};
use super::stored::{self, AnyIndex, Index, SUMMARY, new_bytes, run_name};
use super::{RowSet, column, or_fault, warn};
use crate::columns::{self, Slots, is_column_table, watch_members};
use crate::table_rows;

/// Changed rows wait until they are this many, and this share of the table.
const WAITING_ROWS: u64 = 1 << 15;
const WAITING_SHARE: u64 = 1024;
/// Or until they are this many separate ranges.
const WAITING_RANGES: usize = 256;
/// A run is sorted again along with all later ones once those have this many times its rows.
const GROWTH: u64 = 3;

pub fn create_index(table: &mut Editor, column: &str, kind: Kind) -> Result<()> {
    let reader = table.reader()?;
    table_rows(&reader)?;
    column::find(&reader, column, false)?;
    if !can_be_tracked(&reader)? {
        return Err(Error::wrong_type(
            "a table that is virtual, in external files or behind a filter that may be lossy cannot be \
             indexed, as its rows can change unnoticed; index a copy",
        ));
    }
    catch_up(table)?;
    seal_indexes(table)?;
    if has_own_index(table, column)? {
        return Err(Error::invalid(format!("the column {column:?} has an index already")));
    }
    if is_column_table(&reader) {
        watch_members(table)?;
    }
    build(table, column, kind, has_index(table, column)?)
}

/// The table's other indexes are up to date, and the file is sealed.
fn build(table: &mut Editor, column: &str, kind: Kind, replaces: bool) -> Result<()> {
    let reader = table.reader()?;
    let rows = table_rows(&reader)?;
    let group = table.place(None, |editor| editor.new_group(false))?;
    stored::open(&reader, column, group.address(), Some(kind))?.update(table, &RowSet::default())?;
    table.indivisibly(|table| {
        if replaces {
            registry::remove(table, column)?;
        }
        registry::add(table, column, &group)?;
        table.txn().set_sealed(true);
        note_current(table, rows)
    })
}

pub fn remove_index(table: &mut Editor, column: &str) -> Result<()> {
    if !has_own_index(table, column)? {
        return Err(Error::new(ErrorKind::NotFound, format!("the column {column:?} has no index")));
    }
    drop_indexes(table, &[column.into()])?;
    keep_bounds(table)
}

fn keep_bounds(table: &mut Editor) -> Result<()> {
    if is_column_table(&table.reader()?) { columns::keep_bounds(table) } else { Ok(()) }
}

/// Removes whatever index each of these columns has.
pub(crate) fn drop_indexes(table: &mut Editor, columns: &[String]) -> Result<()> {
    for column in columns {
        if has_index(table, column)? {
            seal_indexes(table)?;
        }
        if has_index(table, column)? {
            table.indivisibly(|table| registry::remove(table, column))?;
        }
    }
    Ok(())
}

/// Gives bounds to those of the columns that have no index and can have one.
pub(crate) fn add_bounds(table: &mut Editor, columns: &[String]) -> Result<()> {
    let indexed = indexed_columns(table)?;
    if columns.iter().all(|column| indexed.iter().any(|(path, _)| path == column)) {
        return Ok(());
    }
    catch_up(table)?;
    seal_indexes(table)?;
    watch_members(table)?;
    let indexed = indexed_columns(table)?;
    let mut lacking = columns.iter().filter(|&column| indexed.iter().all(|(path, _)| path != column));
    lacking.try_for_each(|column| or_fault(build(table, column, Kind::Bounds, false)).map(drop))
}

/// Follows a change to the form of some columns of a column table, after which their indexes describe nothing.
pub(crate) fn renew_indexes(table: &mut Editor, names: &[String]) -> Result<()> {
    let (reader, mut own) = (table.reader()?, Vec::new());
    let is_within = |path: &str, name: &String| {
        path.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('/'))
    };
    let Some(entry) = registry::find_entry(&reader)? else { return Ok(()) };
    let keyed = Slots::new(&reader, names, false)?.keyed();
    for (path, group) in registry::columns(&reader, entry)? {
        if names.iter().any(|name| is_within(&path, name)) {
            let kind = or_fault(stored::kind(&reader, group))?.unwrap_or(Kind::Bounds);
            table.beside(&reader.dereference(entry)?, |entry| entry.unlink(&registry::index_name(&path)))?;
            own.extend((kind != Kind::Bounds && keyed.contains(&path)).then_some((path, kind)));
        }
    }
    own.iter().try_for_each(|(path, kind)| create_index(table, path, *kind))?;
    keep_bounds(table)
}

/// Builds all of a table's indexes anew. One whose kind cannot be read becomes sorted.
pub fn reindex(table: &mut Editor) -> Result<()> {
    let (reader, columns) = (table.reader()?, indexed_columns(table)?);
    for (column, group) in &columns {
        let kind =
            or_fault(stored::open(&reader, column, *group, None))?.map_or(Kind::Sorted, |index| index.kind());
        stored::open(&reader, column, *group, Some(kind))?.update(table, &RowSet::default())?;
    }
    if !columns.is_empty() {
        seal_indexes(table)?;
        note_current(table, table_rows(&reader)?)?;
    }
    keep_bounds(table)
}

/// Takes every changed row into the table's indexes, and has the file sealed.
pub fn update_indexes(table: &mut Editor) -> Result<()> {
    catch_up(table)?;
    keep_bounds(table)
}

fn catch_up(table: &mut Editor) -> Result<()> {
    update_if(table, |_, _| true)
}

/// Follows a change, which has been made whatever happens here.
pub(crate) fn after_change(table: &mut Editor) -> Result<()> {
    let is_due = |changed: &RowSet, rows: u64| {
        changed.ranges().len() > WAITING_RANGES || changed.count() >= WAITING_ROWS.max(rows / WAITING_SHARE)
    };
    update_if(table, is_due)
}

fn update_if(table: &mut Editor, is_due: impl Fn(&RowSet, u64) -> bool) -> Result<()> {
    let reader = table.reader()?;
    if registry::find_entry(&reader)?.is_none() {
        return Ok(());
    }
    seal_indexes(table)?;
    let Some(entry) = entry_of(table.snapshot, table.node.address())? else { return Ok(()) };
    let changed = dirty_rows::read(table.snapshot, entry)?.unwrap_or_else(|| (0..u64::MAX).into());
    let rows = table_rows(&reader)?;
    if !is_due(&changed.below(rows), rows) {
        return Ok(());
    }
    for (column, group) in registry::columns(&reader, entry)? {
        let updated = stored::open(&reader, &column, group, None).and_then(|it| it.update(table, &changed));
        if let Err(fault) = or_fault(updated)? {
            table.indivisibly(|table| registry::remove(table, &column))?;
            warn(&column, "has been removed", &fault)?;
        }
    }
    note_current(table, rows)
}

fn indexed_columns(table: &Editor) -> Result<Vec<(String, Address)>> {
    let reader = table.reader()?;
    registry::find_entry(&reader)?.map_or(Ok(Vec::new()), |entry| registry::columns(&reader, entry))
}

fn has_index(table: &Editor, column: &str) -> Result<bool> {
    Ok(indexed_columns(table)?.iter().any(|(path, _)| path == column))
}

/// Whether the user has made one.
fn has_own_index(table: &Editor, column: &str) -> Result<bool> {
    let Some((_, group)) = indexed_columns(table)?.into_iter().find(|(path, _)| path == column) else {
        return Ok(false);
    };
    Ok(!or_fault(stored::open(&table.reader()?, column, group, None))?
        .is_ok_and(|index| index.kind() == Kind::Bounds))
}

/// Future rows count as changed, so an append has nothing to note.
fn note_current(table: &mut Editor, rows: u64) -> Result<()> {
    let Some(entry) = entry_of(table.snapshot, table.node.address())? else { return Ok(()) };
    dirty_rows::write(table, entry, &(rows..u64::MAX).into())
}

/// Until its last step this only adds objects without a name, so it may stop anywhere.
pub(super) fn update<K: Key>(index: &Index<K>, table: &mut Editor, changed: &RowSet) -> Result<()> {
    let (reader, old) = (table.reader()?, &index.summary);
    let (rows, mut changed) = (table_rows(&reader)?, index.with_tail(&reader, changed)?);
    if index.is_outdated() {
        changed = changed.union(&index.check(&reader)?);
    }
    let mut fresh = changed.below(rows);
    if rows < old.rows {
        // The last block has lost rows, and needs a new checksum.
        fresh = fresh.union(&(rows.saturating_sub(1)..rows).into());
    } else if fresh.is_empty() && old.rows > 0 && !index.is_outdated() {
        return Ok(());
    }
    let mut runs = old.runs[..runs_to_keep(index, &changed, fresh.count())].to_vec();
    let fresh = old.runs[runs.len()..].iter().fold(fresh, |fresh, run| fresh.union(&run.rows)).below(rows);

    let (keys, describe) = (index.keys(&reader), |first, keys: &[K]| (first / BLOCK_ROWS, Block::of(keys)));
    let kept: Vec<_> = runs.iter().map(|run| run_name(run.name)).collect();
    let mut links = Vec::new();
    let described = if old.kind != Kind::Sorted || fresh.is_empty() {
        keys.map_blocks(&fresh, describe)?
    } else {
        let see_block = |seen: &mut Vec<_>, first, keys: &[K]| seen.push(describe(first, keys));
        let (sources, described) = Sort::new(&keys, &fresh)?.run(see_block, |_, _| Ok(()))?;
        let (node, directory) = write_run(table, &reader, &Merge::new(sources), fresh.count())?;
        let name = runs.last().map_or(0, |last| last.name.wrapping_add(1));
        links.push((run_name(name), node));
        runs.push(Run { name, directory, rows: fresh });
        described.into_iter().flatten().collect()
    };
    let mut blocks = old.blocks.clone();
    blocks.resize(rows.div_ceil(BLOCK_ROWS) as usize, Block::default());
    described.into_iter().for_each(|(number, block)| blocks[number as usize] = block);
    let summary = Summary { kind: old.kind, past_nuls: index.past_nuls, rows, blocks, runs };
    links.push((SUMMARY.to_vec(), new_bytes(table, &summary.encode(), None)?));

    let mut outdated = registry::members(&reader, index.group)?;
    outdated.retain(|(name, _)| !kept.contains(name));
    table.beside(&reader.dereference(index.group)?, |group| {
        group.indivisibly(|group| {
            outdated.iter().try_for_each(|(name, _)| group.unlink(name))?;
            links.iter().try_for_each(|(name, node)| group.link_hard(name, node))
        })
    })
}

/// How many of the oldest runs stay: those that are neither half stale nor small beside all later ones.
fn runs_to_keep<K: Key>(index: &Index<K>, changed: &RowSet, fresh: u64) -> usize {
    let (runs, stale) = (&index.summary.runs, index.stale_rows(changed));
    let (mut keep, mut later) = (runs.len(), fresh);
    for (number, run) in runs.iter().enumerate().rev() {
        let count = run.rows.count();
        if stale[number].count() >= count.div_ceil(2) || later / GROWTH >= count {
            keep = number;
        }
        later = later.saturating_add(count);
    }
    keep
}

fn write_run<K: Key>(
    table: &mut Editor,
    reader: &Reader,
    merge: &Merge<K>,
    entries: u64,
) -> Result<(Node, Extent)> {
    // The last chunk is stored whole, so it must be small beside the run.
    let node = new_bytes(table, &[], Some((entries / 16).next_power_of_two().clamp(1 << 9, 1 << 20)))?;
    let mut append = |bytes: &[u8]| {
        table.beside(&node, |run| {
            run.append(0, bytes.len() as u64, Elements { conversion: &Conversion::identity(1), bytes })
        })
    };
    let (mut directory, mut size, wave) = (Vec::new(), 0, (4 * settings::threads()).min(32));
    for first in (0..merge.segments()).step_by(wave) {
        let encode = |number| Ok(Pages::encode(&merge.segment(reader, first + number)?));
        for pages in in_lanes(wave.min(merge.segments() - first), merge.task_bytes(), encode)? {
            append(&pages.bytes)?;
            directory.extend(pages.directory.into_iter().map(|page| page.moved_by(size)));
            size += pages.bytes.len() as u64;
        }
    }
    let directory = encode_directory(&directory);
    append(&directory)?;
    Ok((node, Extent::of(&directory, size)))
}
