//! Our index of the versions, which finds one by position or time without visiting the others.
//!
//! ```text
//! attribute state: format (2), the current version's row or -1, how many leading rows are in order of time
//! ```
//! In format 1 the last number is 1 if all rows are in order, and else 0.
//!
//! versioned-hdf5 knows nothing of the index, so that counts only while it has a row for each version and
//! `current_version` has the type that we give it. The other library cannot add a version without changing
//! the first, nor delete one without the second.

mod entry;
mod finder;
mod update;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Error, Node, Reader, Result};
use hyperslab_format::UNLIMITED;
use hyperslab_format::message::Padding;

use crate::layout::{self, CURRENT, FIRST, LOG, PREVIOUS, TIMESTAMP, VERSIONS};
use crate::{attributes, rows};
use entry::{Entry, NAME_AT};
pub use finder::Finder;
pub use update::{add, rebuild, set_current};

const STATE: &[u8] = b"state";
const FORMAT: i64 = 2;
/// h5py declares its strings terminated. For variable-length ones the padding means nothing.
const OUR_PADDING: Padding = Padding::Nuls;
/// A search reads this many rows at once rather than halve them further.
const SCANNED_ROWS: u64 = 16;

#[derive(Clone)]
enum Entries {
    /// The dataset, and the size of its rows.
    Stored(Node, usize),
    Surveyed(Arc<[Entry]>),
}

#[derive(Clone)]
struct Log {
    entries: Entries,
    len: u64,
    current: Option<u64>,
    /// How many leading rows are in order of time.
    sorted: u64,
}

impl Log {
    /// The index in the file, if there is one that is up to date.
    fn stored(reader: &Reader) -> Result<Option<Self>> {
        layout::if_sound(Self::open(reader)).map(Option::flatten)
    }

    fn open(reader: &Reader) -> Result<Option<Self>> {
        let Some(node) = layout::find(reader, LOG)? else { return Ok(None) };
        let (state, dataset) =
            node.read_beside(reader, |log| Ok((attributes::integers(log, STATE)?, log.dataset()?)))?;
        let (&[format @ (1 | FORMAT), current, order @ (0..)], &[len], size @ NAME_AT..) =
            (&state[..], dataset.shape(), dataset.datatype.size)
        else {
            return Ok(None);
        };
        let sorted = if format == 1 && order != 0 { len } else { len.min(order as u64) };
        let log =
            Self { entries: Entries::Stored(node, size), len, current: current.try_into().ok(), sorted };
        let versions = reader.get(VERSIONS)?;
        let (name, padding) = attributes::padded_text(reader, &versions, CURRENT)?;
        let is_fresh = padding == OUR_PADDING
            && dataset.space.max_shape[..] == [UNLIMITED]
            && layout::link_count(reader, &versions)?.checked_sub(1) == Some(len)
            && match log.current {
                Some(row) => row < len && log.entry(reader, row)?.name == name,
                None => name == FIRST,
            };
        Ok(is_fresh.then_some(log))
    }

    /// An index in memory, made by visiting every version.
    fn survey(reader: &Reader) -> Result<Self> {
        let mut found = Vec::new();
        for name in layout::version_names(reader)? {
            host::check_interrupt()?;
            let version = layout::given_version(reader, &name)?;
            let text = |attribute| attributes::text(reader, &version, attribute);
            found.push((text(TIMESTAMP)?, name, text(PREVIOUS)?));
        }
        found.sort_unstable();
        let rows: HashMap<&[u8], u64> = found.iter().map(|(_, name, _)| &name[..]).zip(0..).collect();
        let mut entries = Vec::<Entry>::new();
        for ((time, name, previous), row) in found.iter().zip(0..) {
            entries.push(Entry::new(name, time, rows.get(&previous[..]).copied(), row, entries.last()));
        }
        let (len, current) = (entries.len() as u64, attributes::current_version(reader)?);
        let current = rows.get(&current[..]).copied();
        Ok(Self { entries: Entries::Surveyed(entries.into()), len, current, sorted: len })
    }

    fn read(&self, reader: &Reader, range: Range<u64>) -> Result<Vec<Entry>> {
        if range.end > self.len {
            return Err(Error::damaged("the log of the versions names a row that it lacks"));
        }
        match &self.entries {
            Entries::Stored(node, size) => {
                let bytes = node.read_beside(reader, |log| rows::read(log, range.clone()))?;
                Ok(bytes.chunks_exact(*size).map(Entry::parse).collect())
            }
            Entries::Surveyed(all) => Ok(all[range.start as usize..range.end as usize].into()),
        }
    }

    fn entry(&self, reader: &Reader, row: u64) -> Result<Entry> {
        Ok(self.read(reader, row..row + 1)?.remove(0))
    }

    /// The name of the version that is `steps` before the current one.
    fn ancestor(&self, reader: &Reader, mut steps: u64) -> Result<Option<Vec<u8>>> {
        let mut next = self.current.filter(|_| steps < self.len);
        while let Some(row) = next {
            let entry = self.entry(reader, row)?;
            (next, steps) = match steps.min(entry.run) {
                _ if steps == 0 => return Ok(Some(entry.name)),
                0 => (entry.parent, steps - 1),
                leap => (row.checked_sub(leap), steps - leap),
            };
        }
        Ok(None)
    }

    /// A few rows, and their entries, that hold all the latest versions up to `time`.
    fn around(&self, reader: &Reader, time: &[u8]) -> Result<Vec<(u64, Entry)>> {
        let (mut low, mut high) = (0, self.sorted);
        while high - low > SCANNED_ROWS {
            let middle = low.midpoint(high);
            *if *self.entry(reader, middle)?.time <= *time { &mut low } else { &mut high } = middle;
        }
        let mut entries = self.read(reader, low..high)?;
        // Versions of the same time may lie further back.
        while low > 0 && entries.iter().all(|entry| entry.time == entries[0].time || *entry.time > *time) {
            low = low.saturating_sub((high - low).max(1));
            entries = self.read(reader, low..high)?;
        }
        let rest = (self.sorted..).zip(self.read(reader, self.sorted..self.len)?);
        Ok((low..).zip(entries).chain(rest).collect())
    }

    /// The name of the latest version up to `time`, or with `exact` at `time`. Of several, the first by name.
    fn at_time(&self, reader: &Reader, time: &[u8], exact: bool) -> Result<Option<Vec<u8>>> {
        let entries = self.around(reader, time)?.into_iter().map(|(_, entry)| entry);
        let fitting = entries.filter(|entry| if exact { *entry.time == *time } else { *entry.time <= *time });
        Ok(fitting.max_by(|a, b| a.time.cmp(&b.time).then(b.name.cmp(&a.name))).map(|entry| entry.name))
    }

    fn row_of(&self, reader: &Reader, name: &[u8]) -> Result<Option<u64>> {
        if name == FIRST {
            return Ok(None);
        }
        if let Some(row) = self.current
            && self.entry(reader, row)?.name == name
        {
            return Ok(Some(row));
        }
        let time = attributes::text(reader, &layout::given_version(reader, name)?, TIMESTAMP)?;
        if let Some((row, _)) = self.around(reader, &time)?.iter().find(|(_, entry)| entry.name == name) {
            return Ok(Some(*row));
        }
        // Somebody has edited the timestamp.
        Ok(self.read(reader, 0..self.len)?.iter().position(|entry| entry.name == name).map(|row| row as u64))
    }
}
