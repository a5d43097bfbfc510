//! One row of the log.
//!
//! ```text
//! timestamp(32) parent's row or -1(8) run(8) name(32 or more)
//! ```

use hyperslab_convert::read_string;
use hyperslab_format::message::{Charset, Class, Datatype, Padding};

use crate::attributes::int64;
use crate::rows::{self, number_at};

const TIME_BYTES: usize = 32;
pub const NAME_AT: usize = TIME_BYTES + 16;

#[derive(Clone)]
pub struct Entry {
    pub time: Vec<u8>,
    pub parent: Option<u64>,
    /// How many of the rows just before it are its ancestors.
    pub run: u64,
    pub name: Vec<u8>,
}

pub fn signed(row: Option<u64>) -> i64 {
    row.map_or(-1, |row| row as i64)
}

impl Entry {
    /// The entry for `row`, which comes after `last`.
    pub fn new(name: &[u8], time: &[u8], parent: Option<u64>, row: u64, last: Option<&Self>) -> Self {
        let run = last.filter(|_| parent == Some(row - 1)).map_or(0, |last| last.run.saturating_add(1));
        Self { time: time.into(), parent, run, name: name.into() }
    }

    /// The type of rows that can hold `entries`.
    pub fn row_type(entries: &[Self]) -> Datatype {
        let text =
            |size| Datatype { size, class: Class::String { padding: Padding::Nuls, charset: Charset::Utf8 } };
        let longest = entries.iter().map(|entry| entry.name.len()).fold(32, usize::max).next_power_of_two();
        rows::record([
            ("timestamp", text(TIME_BYTES)),
            ("parent", int64()),
            ("run", int64()),
            ("name", text(longest)),
        ])
    }

    pub fn parse(row: &[u8]) -> Self {
        Self {
            time: read_string(&row[..TIME_BYTES], Padding::Terminated).into(),
            parent: u64::try_from(number_at(row, TIME_BYTES) as i64).ok(),
            run: number_at(row, TIME_BYTES + 8),
            name: read_string(&row[NAME_AT..], Padding::Terminated).into(),
        }
    }

    pub fn encode(&self, size: usize) -> Vec<u8> {
        let mut row = self.time.clone();
        row.resize(TIME_BYTES, 0);
        row.extend([signed(self.parent).to_le_bytes(), self.run.to_le_bytes()].as_flattened());
        row.extend(&self.name);
        row.resize(size, 0);
        row
    }
}
