//! The root of an index.
//!
//! ```text
//! 7 bytes  "HSLABIX"
//! byte     version: 1
//! byte     kind: 0 sorted, 1 minmax, 2 bounds
//! byte     keys: 0 integers, 1 strings, 2 strings that go on past a NUL although their type says otherwise
//! number   the rows described
//! blocks   for every 4096 rows: the least key, the greatest key, a byte that is 1 if there is a NaN,
//!          and the checksum of the keys as a word
//! number   the runs, oldest first; then for each its name as a number, the extent of its directory,
//!          the number of its ranges of rows, and for each the gap before it and its length as numbers
//! word     the checksum of all the above
//! ```

use hyperslab_engine::{Error, Result};

use super::bytes::{Cursor, checksum, malformed, put_number, put_word};
use super::{Extent, Key};
use crate::index::RowSet;

const MAGIC: &[u8] = b"HSLABIX";
const VERSION: u8 = 1;
const PAST_NULS: u8 = 2;
pub const BLOCK_ROWS: u64 = 4096;
/// Each run has over a third of the rows of all later ones, so there are never nearly so many.
const MOST_RUNS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sorted = 0,
    /// Has no runs.
    MinMax = 1,
    /// The same, made by a column table for itself.
    Bounds = 2,
}

impl Kind {
    /// Where it ends in a summary.
    pub(crate) const END: u64 = MAGIC.len() as u64 + 2;

    pub(crate) fn of_summary(bytes: &[u8]) -> Result<Self> {
        let kinds = [Self::Sorted, Self::MinMax, Self::Bounds];
        bytes
            .get(Self::END as usize - 1)
            .and_then(|&kind| kinds.get(usize::from(kind)).copied())
            .ok_or_else(malformed)
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Block<K> {
    /// The bounds leave out the missing key, unless there is no other.
    pub least: K,
    pub greatest: K,
    pub has_missing: bool,
    pub checksum: u64,
}

impl<K: Key> Block<K> {
    /// There is at least one key.
    pub fn of(keys: &[K]) -> Self {
        let (least, greatest, has_missing) = K::bounds(keys);
        Self { least, greatest, has_missing, checksum: K::checksum(keys) }
    }

    pub fn admits(&self, key: &K) -> bool {
        (&self.least..=&self.greatest).contains(&key)
            || (self.has_missing && K::MISSING.as_ref() == Some(key))
    }
}

/// It has an entry for each of `rows`. Those of rows that a later run has too are stale.
#[derive(Clone)]
pub struct Run {
    pub name: u64,
    pub directory: Extent,
    pub rows: RowSet,
}

pub struct Summary<K> {
    pub kind: Kind,
    /// Whether the keys are strings that are marked as ending at a NUL, but were taken whole.
    pub past_nuls: bool,
    pub rows: u64,
    pub blocks: Vec<Block<K>>,
    pub runs: Vec<Run>,
}

impl<K: Key> Summary<K> {
    pub fn empty(kind: Kind, past_nuls: bool) -> Self {
        Self { kind, past_nuls, rows: 0, blocks: Vec::new(), runs: Vec::new() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let keys = if self.past_nuls { PAST_NULS } else { K::TAG };
        let mut out = [MAGIC, &[VERSION, self.kind as u8, keys]].concat();
        put_number(self.rows, &mut out);
        for block in &self.blocks {
            block.least.put(&mut out);
            block.greatest.put(&mut out);
            out.push(block.has_missing.into());
            put_word(block.checksum, &mut out);
        }
        put_number(self.runs.len() as u64, &mut out);
        for run in &self.runs {
            put_number(run.name, &mut out);
            run.directory.put(&mut out);
            put_number(run.rows.ranges().len() as u64, &mut out);
            let mut end = 0;
            for range in run.rows.ranges() {
                put_number(range.start - end, &mut out);
                put_number(range.end - range.start, &mut out);
                end = range.end;
            }
        }
        put_word(checksum(&out), &mut out);
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        match bytes.strip_prefix(MAGIC) {
            Some([VERSION, ..]) => {}
            Some([version, ..]) => {
                return Err(Error::unsupported(format!(
                    "its layout has version {version}, and we know {VERSION}"
                )));
            }
            _ => return Err(malformed()),
        }
        let (body, expected) = bytes.split_last_chunk().ok_or_else(malformed)?;
        let mut cursor = Cursor::checked(body, u64::from_le_bytes(*expected))?;
        let kind = Kind::of_summary(cursor.take(Kind::END as usize)?)?;
        let keys = cursor.byte()?;
        let past_nuls = keys == PAST_NULS;
        if K::TAG != if past_nuls { <Vec<u8>>::TAG } else { keys } {
            return Err(Error::wrong_type("it is of a column of another type"));
        }
        let rows = cursor.number()?;
        let blocks = cursor.list(rows.div_ceil(BLOCK_ROWS), |cursor| {
            let (least, greatest) = (K::take(cursor)?, K::take(cursor)?);
            Ok(Block { least, greatest, has_missing: cursor.byte()? != 0, checksum: cursor.word()? })
        })?;
        let count = cursor.number()?;
        if count > MOST_RUNS {
            return Err(malformed());
        }
        Ok(Self { kind, past_nuls, rows, blocks, runs: cursor.list(count, take_run)? })
    }
}

fn take_run(cursor: &mut Cursor<'_>) -> Result<Run> {
    let (name, directory, count) = (cursor.number()?, Extent::take(cursor)?, cursor.number()?);
    let mut end = 0u64;
    let ranges = cursor.list(count, |cursor| {
        let start = end.saturating_add(cursor.number()?);
        end = start.saturating_add(cursor.number()?);
        Ok(start..end)
    })?;
    Ok(Run { name, directory, rows: ranges.into_iter().collect() })
}
