//! Comparing indexes with their table, without trusting the seal.

use hyperslab_engine::{Error, Reader, Result};

use super::catalog::catalog;
use super::layout::{BLOCK_ROWS, Key, Kind, checksum};
use super::sort::in_lanes;
use super::stored::Index;
use super::{RowSet, or_fault};
use crate::table_rows;

/// A sentence for each of the table's indexes that is damaged or could miss a row. Rows that are known
/// to have changed are no fault, as queries test them anyway.
pub fn verify_indexes(table: &Reader) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for listed in catalog(table)?.iter() {
        let fault = match &listed.index {
            Ok(index) => match or_fault(listed.changed(table).and_then(|rows| index.verify(table, rows)))? {
                Ok(()) => continue,
                Err(fault) => fault.to_string(),
            },
            Err(fault) => fault.clone(),
        };
        faults.push(format!("the index of {:?} needs reindex(): {fault}", listed.column));
    }
    Ok(faults)
}

/// Equal for two sets of entries in any order.
fn digest<'a, K: Key>(entries: impl Iterator<Item = (&'a K, u64)>) -> u64 {
    let mut bytes = Vec::new();
    entries.fold(0, |sum: u64, (key, row)| {
        bytes.clear();
        bytes.extend(row.to_le_bytes());
        key.put(&mut bytes);
        sum.wrapping_add(checksum(&bytes))
    })
}

pub(super) fn verify<K: Key>(index: &Index<K>, table: &Reader, changed: &RowSet) -> Result<()> {
    if index.with_tail(table, changed)? != *changed {
        return Err(Error::damaged("the table's length has changed unnoticed"));
    }
    let rows = RowSet::from(0..table_rows(table)?.min(index.summary.rows));
    let blocks = index.keys(table).map_blocks(&rows, |first, keys| {
        let block = &index.summary.blocks[(first / BLOCK_ROWS) as usize];
        let unchanged = || keys.iter().zip(first..).filter(|(_, row)| !changed.contains(*row));
        let is_whole = changed.within(first..(first + BLOCK_ROWS).min(index.summary.rows)).next().is_none();
        let described = &keys[..keys.len().min((index.summary.rows - first) as usize)];
        if (is_whole && K::checksum(described) != block.checksum)
            || !unchanged().all(|(key, _)| block.admits(key))
        {
            return Err(Error::damaged(format!(
                "rows {first} to {} have changed unnoticed",
                first + keys.len() as u64 - 1
            )));
        }
        Ok(digest(unchanged()))
    })?;
    let mut difference =
        blocks.into_iter().try_fold(0u64, |sum, digest| digest.map(|digest| sum.wrapping_add(digest)))?;
    if index.summary.kind != Kind::Sorted {
        return Ok(());
    }
    for source in index.sources(table, changed)? {
        let pages = in_lanes(source.pages.len(), 0, |number| {
            let (page, next) = (&source.pages[number], source.pages.get(number + 1));
            let (keys, rows) = source.read(table, page)?;
            let entries = || keys.iter().zip(rows.iter().copied());
            let following = next.map(|next| (&next.first.0, next.first.1));
            if entries().next() != Some((&page.first.0, page.first.1))
                || !entries().chain(following).is_sorted()
            {
                return Err(Error::damaged("its entries are out of order"));
            }
            Ok(digest(entries().filter(|(_, row)| !source.stale.contains(*row))))
        })?;
        difference = pages.into_iter().fold(difference, u64::wrapping_sub);
    }
    if difference == 0 { Ok(()) } else { Err(Error::damaged("its entries differ from the column")) }
}
