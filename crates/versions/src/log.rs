//! Our index of the versions, which finds one by position or time without visiting the others.
//!
//! ```text
//! row:             timestamp(32) parent's row or -1(8) run(8) name(32 or more)
//! attribute state: format (1), the current version's row or -1, whether the timestamps rise
//! ```
//! `run` counts the ancestors in the rows just before. versioned-hdf5 knows nothing of the index, so that
//! counts only while it has a row for each version and `current_version` has the type that we give it.
//! The other library cannot add a version without changing the first, nor delete one without the second.

use std::sync::Arc;

use foldhash::HashMap;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Node, Reader, Result};
use hyperslab_format::message::{Charset, Class, Datatype, Padding};

use crate::attributes::{self, int64};
use crate::layout::{self, CURRENT, FIRST, LOG, PREVIOUS, TIMESTAMP, VERSIONS};
use crate::rows::{self, number_at};

const STATE: &[u8] = b"state";
const FORMAT: i64 = 1;
/// h5py declares its strings terminated. For variable-length ones the padding means nothing.
const OUR_PADDING: Padding = Padding::Nuls;
const TIME_BYTES: usize = 32;
const NAME_AT: usize = TIME_BYTES + 16;
/// A search reads this many rows at once rather than halve them further.
const SCANNED_ROWS: u64 = 8;

#[derive(Clone)]
pub struct Entry {
    time: Vec<u8>,
    parent: Option<u64>,
    run: u64,
    name: Vec<u8>,
}

fn signed(row: Option<u64>) -> i64 {
    row.map_or(-1, |row| row as i64)
}

fn unpadded(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

impl Entry {
    fn parse(row: &[u8]) -> Self {
        Self {
            time: unpadded(&row[..TIME_BYTES]).into(),
            parent: u64::try_from(number_at(row, TIME_BYTES) as i64).ok(),
            run: number_at(row, TIME_BYTES + 8),
            name: unpadded(&row[NAME_AT..]).into(),
        }
    }

    fn encode(&self, size: usize) -> Vec<u8> {
        let mut row = self.time.clone();
        row.resize(TIME_BYTES, 0);
        row.extend([signed(self.parent).to_le_bytes(), self.run.to_le_bytes()].as_flattened());
        row.extend(&self.name);
        row.resize(size, 0);
        row
    }
}

#[derive(Clone)]
enum Entries {
    /// The dataset, and the size of its rows.
    Stored(Node, usize),
    Surveyed(Arc<[Entry]>),
}

#[derive(Clone)]
pub struct Log {
    entries: Entries,
    len: u64,
    current: Option<u64>,
    rises: bool,
}

impl Log {
    /// The index in the file, if there is one that is up to date.
    pub fn stored(reader: &Reader) -> Result<Option<Self>> {
        let Some(node) = layout::find(reader, LOG)? else { return Ok(None) };
        let (state, dataset) =
            node.read_beside(reader, |log| Ok((attributes::integers(log, STATE)?, log.dataset()?)))?;
        let (&[FORMAT, current, rises], &[len], size @ NAME_AT..) =
            (&state[..], dataset.shape(), dataset.datatype.size)
        else {
            return Ok(None);
        };
        let versions = reader.get(VERSIONS)?;
        let (name, padding) = versions.read_beside(reader, |it| attributes::padded_text(it, CURRENT))?;
        let log = Self {
            entries: Entries::Stored(node, size),
            len,
            current: current.try_into().ok(),
            rises: rises != 0,
        };
        let is_fresh = padding == OUR_PADDING
            && layout::link_count(reader, &versions)?.checked_sub(1) == Some(len)
            && name
                == log
                    .current
                    .map_or_else(|| Ok(FIRST.into()), |row| log.entry(reader, row).map(|it| it.name))?;
        Ok(is_fresh.then_some(log))
    }

    /// An index in memory, made by visiting every version.
    pub fn survey(reader: &Reader) -> Result<Self> {
        let (versions, mut found) = (reader.get(VERSIONS)?, Vec::new());
        for name in layout::version_names(reader)? {
            host::check_interrupt()?;
            let (time, previous) = layout::given_version(reader, &name)?.read_beside(reader, |it| {
                Ok((attributes::text(it, TIMESTAMP)?, attributes::text(it, PREVIOUS)?))
            })?;
            found.push((time, name, previous));
        }
        found.sort_unstable();
        let rows: HashMap<&[u8], u64> = found.iter().map(|(_, name, _)| &name[..]).zip(0..).collect();
        let mut entries = Vec::<Entry>::new();
        for ((time, name, previous), row) in found.iter().zip(0..) {
            let parent = rows.get(&previous[..]).copied();
            let run = entries.last().filter(|_| parent == Some(row - 1)).map_or(0, |last| last.run + 1);
            entries.push(Entry { time: time.clone(), parent, run, name: name.clone() });
        }
        let current = versions.read_beside(reader, |versions| attributes::text(versions, CURRENT))?;
        Ok(Self {
            len: entries.len() as u64,
            current: rows.get(&current[..]).copied(),
            rises: entries.is_sorted_by(|a, b| a.time < b.time),
            entries: Entries::Surveyed(entries.into()),
        })
    }

    fn read(&self, reader: &Reader, range: std::ops::Range<u64>) -> Result<Vec<Entry>> {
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
    pub fn ancestor(&self, reader: &Reader, mut steps: u64) -> Result<Option<Vec<u8>>> {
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

    /// The first row and the entries of a range that holds the latest versions up to `time`, if there are any.
    fn around(&self, reader: &Reader, time: &[u8]) -> Result<(u64, Vec<Entry>)> {
        let (mut low, mut high) = (0, self.len);
        while self.rises && high - low > SCANNED_ROWS {
            let middle = low.midpoint(high);
            *if *self.entry(reader, middle)?.time <= *time { &mut low } else { &mut high } = middle;
        }
        Ok((low, self.read(reader, low..high)?))
    }

    /// The name of the latest version up to `time`, or with `exact` at `time`. Of several, the first by name.
    pub fn at_time(&self, reader: &Reader, time: &[u8], exact: bool) -> Result<Option<Vec<u8>>> {
        let entries = self.around(reader, time)?.1.into_iter();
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
        let time =
            layout::given_version(reader, name)?.read_beside(reader, |it| attributes::text(it, TIMESTAMP))?;
        let among = |(first, entries): (u64, Vec<Entry>)| {
            entries.iter().position(|entry| entry.name == name).map(|at| first + at as u64)
        };
        // Somebody may have edited the timestamp.
        among(self.around(reader, &time)?)
            .map_or_else(|| Ok(among((0, self.read(reader, 0..self.len)?))), |row| Ok(Some(row)))
    }

    fn write_state(&self, editor: &Editor, node: &Node) -> Result<()> {
        editor.beside(node, |log| {
            attributes::set_integers(log, STATE, [FORMAT, signed(self.current), self.rises.into()])
        })
    }
}

fn write_current(editor: &Editor, name: &[u8]) -> Result<()> {
    let versions = editor.reader()?.get(VERSIONS)?;
    editor.beside(&versions, |versions| attributes::set_padded_text(versions, CURRENT, name, OUR_PADDING))
}

/// Makes `current` the current version, and the index anew.
pub fn rebuild(editor: &Editor, current: &[u8]) -> Result<()> {
    write_current(editor, current)?;
    let reader = editor.reader()?;
    let log = Log::survey(&reader)?;
    let entries = log.read(&reader, 0..log.len)?;
    let text =
        |size| Datatype { size, class: Class::String { padding: Padding::Nuls, charset: Charset::Utf8 } };
    let longest = entries.iter().map(|entry| entry.name.len()).fold(32, usize::max).next_power_of_two();
    let row = rows::record([
        ("timestamp", text(TIME_BYTES)),
        ("parent", int64()),
        ("run", int64()),
        ("name", text(longest)),
    ]);
    let bytes: Vec<u8> = entries.iter().flat_map(|entry| entry.encode(row.size)).collect();
    log.write_state(editor, &rows::replace(editor, LOG, row, &bytes)?)
}

pub fn set_current(editor: &Editor, name: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    let Some(mut log) = Log::stored(&reader)? else {
        return rebuild(editor, name);
    };
    log.current = log.row_of(&reader, name)?;
    write_current(editor, name)?;
    log.write_state(editor, &reader.get(LOG)?)
}

/// Enters the version that `link` adds to the file.
pub fn add(
    editor: &Editor,
    name: &[u8],
    previous: &[u8],
    time: &[u8],
    make_current: bool,
    link: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let reader = editor.reader()?;
    let log = Log::stored(&reader)?;
    link()?;
    let (mut log, node, size) = match log.as_ref().map(|log| (log, &log.entries)) {
        Some((log, Entries::Stored(node, size))) if NAME_AT + name.len() <= *size => {
            (log.clone(), node, *size)
        }
        _ => {
            let current = reader.get(VERSIONS)?.read_beside(&reader, |it| attributes::text(it, CURRENT))?;
            return rebuild(editor, if make_current { name } else { &current });
        }
    };
    let (row, parent) = (log.len, log.row_of(&reader, previous)?);
    let last = row.checked_sub(1).map(|last| log.entry(&reader, last)).transpose()?;
    let run = last.as_ref().filter(|_| parent == Some(row - 1)).map_or(0, |last| last.run.saturating_add(1));
    let entry = Entry { time: time.into(), parent, run, name: name.into() };
    editor.beside(node, |rows| {
        rows.resize(&[row + 1])?;
        rows::write(rows, &[row], &entry.encode(size))
    })?;
    log.rises &= last.is_none_or(|last| last.time < entry.time);
    if make_current {
        log.current = Some(row);
        write_current(editor, name)?;
    }
    log.write_state(editor, node)
}
