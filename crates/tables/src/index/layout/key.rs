//! The two kinds of key: the integers that stand for numbers, and strings.
//!
//! ```text
//!            alone     in a page                                    in a block's checksum
//! integer    word      packed                                       word
//! string     string    packed: how much each shares with the last;  string
//!                      then the rest of each, as a string
//! ```

use hyperslab_condition::{NAN_KEY, NumberColumn, Rows, TextColumn};
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_memory::Instructions;

use super::bytes::{Cursor, checksum, malformed, put_string, put_word};
use super::packing::{pack, unpack};
use crate::texts::TextReader;

/// What the strings of one page may take. A prefix that they share is stored once, so the file is no bound.
const LARGEST_PAGE: u64 = 1 << 30;

/// A key and its row. No two are equal, so their order is total.
pub type Entry<K> = (K, u64);

pub trait Key: Ord + Clone + Default + Send + Sync + 'static {
    type Column: Copy + PartialEq + Send + Sync;
    /// Names the kind in a summary.
    const TAG: u8;
    /// The key that is left out of a block's bounds.
    const MISSING: Option<Self>;

    fn load(column: Self::Column, table: &Reader, rows: &Rows<'_>) -> Result<Vec<Self>>;
    fn put(&self, out: &mut Vec<u8>);
    fn take(cursor: &mut Cursor<'_>) -> Result<Self>;
    fn pack(entries: &[Entry<Self>], out: &mut Vec<u8>);
    fn unpack(cursor: &mut Cursor<'_>, count: usize) -> Result<Vec<Self>>;

    /// The least and the greatest key but for the missing one, unless there is no other, and whether that is there.
    fn bounds(keys: &[Self]) -> (Self, Self, bool) {
        let [least, greatest] =
            [keys.iter().min(), keys.iter().max()].map(|key| key.cloned().unwrap_or_default());
        (least, greatest, false)
    }

    fn checksum(keys: &[Self]) -> u64 {
        let mut bytes = Vec::with_capacity(size_of_val(keys));
        keys.iter().for_each(|key| key.put(&mut bytes));
        checksum(&bytes)
    }
}

impl Key for u64 {
    type Column = NumberColumn;
    const TAG: u8 = 0;
    const MISSING: Option<Self> = Some(NAN_KEY);

    fn load(column: NumberColumn, _: &Reader, rows: &Rows<'_>) -> Result<Vec<Self>> {
        let mut keys = Vec::with_capacity(rows.len());
        column.keys(rows, &mut keys);
        Ok(keys)
    }

    fn bounds(keys: &[Self]) -> (Self, Self, bool) {
        // One more than the missing key is the least of all.
        let step = |(least, above, top): (u64, u64, u64), &key: &u64| {
            (least.min(key), above.max(key.wrapping_add(1)), top.max(key))
        };
        let (least, above, top) = Instructions::Best.run(
            #[inline(always)]
            || keys.iter().fold((NAN_KEY, 0, 0), step),
        );
        (least, above.wrapping_sub(1), top == NAN_KEY)
    }

    fn checksum(keys: &[Self]) -> u64 {
        checksum(keys.iter().map(|key| key.to_le_bytes()).collect::<Vec<_>>().as_flattened())
    }

    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        put_word(*self, out);
    }

    fn take(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.word()
    }

    fn pack(entries: &[Entry<Self>], out: &mut Vec<u8>) {
        pack(entries, |entry| entry.0, out);
    }

    fn unpack(cursor: &mut Cursor<'_>, count: usize) -> Result<Vec<Self>> {
        unpack(cursor, count)
    }
}

impl Key for Vec<u8> {
    type Column = TextColumn;
    const TAG: u8 = 1;
    const MISSING: Option<Self> = None;

    fn load(column: TextColumn, table: &Reader, rows: &Rows<'_>) -> Result<Vec<Self>> {
        let (mut texts, mut text) = (TextReader::new(table), Vec::new());
        let read = |row| {
            column.read(rows, row, &mut |bytes| texts.resolve(bytes), &mut text);
            text.clone()
        };
        let keys = (0..rows.len()).map(read).collect();
        texts.finish().map(|()| keys)
    }

    fn put(&self, out: &mut Vec<u8>) {
        put_string(self, out);
    }

    fn take(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.string().map(<[u8]>::to_vec)
    }

    fn pack(entries: &[Entry<Self>], out: &mut Vec<u8>) {
        let common =
            |pair: &[Entry<Self>]| pair[0].0.iter().zip(&pair[1].0).take_while(|(a, b)| a == b).count();
        let shared: Vec<usize> = std::iter::once(0).chain(entries.windows(2).map(common)).collect();
        pack(&shared, |&size| size as u64, out);
        entries.iter().zip(shared).for_each(|((key, _), shared)| put_string(&key[shared..], out));
    }

    fn unpack(cursor: &mut Cursor<'_>, count: usize) -> Result<Vec<Self>> {
        let mut keys: Vec<Self> = Vec::with_capacity(count);
        let shared = unpack(cursor, count)?;
        if shared.iter().fold(0, |sum: u64, &size| sum.saturating_add(size)) > LARGEST_PAGE {
            return Err(Error::unsupported(format!(
                "{count} strings in order take over {LARGEST_PAGE} bytes"
            )));
        }
        for shared in shared {
            let start =
                keys.last().map_or(&[][..], |last| last).get(..shared as usize).ok_or_else(malformed)?;
            keys.push([start, cursor.string()?].concat());
        }
        Ok(keys)
    }
}
