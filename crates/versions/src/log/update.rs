//! Keeping the log, and the name of the current version, up to date.

use hyperslab_engine::{Editor, Node, Result};

use super::entry::{Entry, NAME_AT, signed};
use super::{Entries, FORMAT, Log, OUR_PADDING, STATE};
use crate::layout::{CURRENT, LOG, VERSIONS};
use crate::{attributes, rows};

/// Every search by time reads the rows that are out of order, so past this many the log is sorted again.
const MOST_UNSORTED: u64 = 256;

fn write_state(editor: &mut Editor, node: &Node, log: &Log) -> Result<()> {
    let state = [FORMAT, signed(log.current), log.sorted as i64];
    editor.beside(node, |node| attributes::set_integers(node, STATE, state))
}

fn write_current(editor: &mut Editor, name: &[u8]) -> Result<()> {
    let versions = editor.reader()?.get(VERSIONS)?;
    editor.beside(&versions, |versions| attributes::set_padded_text(versions, CURRENT, name, OUR_PADDING))
}

fn write_log(editor: &mut Editor, log: &Log) -> Result<()> {
    let entries = log.read(&editor.reader()?, 0..log.len)?;
    let row = Entry::row_type(&entries);
    let bytes: Vec<u8> = entries.iter().flat_map(|entry| entry.encode(row.size)).collect();
    let node = rows::replace(editor, LOG, row, &bytes)?;
    write_state(editor, &node, log)
}

/// Makes `current` the current version, and the log anew.
pub fn rebuild(editor: &mut Editor, current: &[u8]) -> Result<()> {
    write_current(editor, current)?;
    write_log(editor, &Log::survey(&editor.reader()?)?)
}

/// Stores a survey of the file as it is.
pub(super) fn store(editor: &mut Editor, survey: &Log) -> Result<()> {
    write_current(editor, &attributes::current_version(&editor.reader()?)?)?;
    write_log(editor, survey)
}

pub fn set_current(editor: &mut Editor, name: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    let Some(mut log) = Log::stored(&reader)? else {
        return rebuild(editor, name);
    };
    log.current = log.row_of(&reader, name)?;
    write_current(editor, name)?;
    write_state(editor, &reader.get(LOG)?, &log)
}

/// Enters the version that `link` adds to the file.
pub fn add(
    editor: &mut Editor,
    name: &[u8],
    previous: &[u8],
    time: &[u8],
    make_current: bool,
    link: impl FnOnce(&mut Editor) -> Result<()>,
) -> Result<()> {
    let reader = editor.reader()?;
    let log = Log::stored(&reader)?.filter(|log| log.len - log.sorted < MOST_UNSORTED);
    link(editor)?;
    let (mut log, node, size) = match log.map(|log| (log.entries.clone(), log)) {
        Some((Entries::Stored(node, size), log)) if NAME_AT + name.len() <= size => (log, node, size),
        _ if make_current => return rebuild(editor, name),
        _ => return rebuild(editor, &attributes::current_version(&reader)?),
    };
    let (row, parent) = (log.len, log.row_of(&reader, previous)?);
    let last = row.checked_sub(1).map(|last| log.entry(&reader, last)).transpose()?;
    let entry = Entry::new(name, time, parent, row, last.as_ref());
    editor.beside(&node, |rows| {
        rows.resize(&[row + 1])?;
        rows::write(rows, &[row], &entry.encode(size))
    })?;
    if log.sorted == row && last.is_none_or(|last| last.time <= entry.time) {
        log.sorted += 1;
    }
    if make_current {
        log.current = Some(row);
        write_current(editor, name)?;
    }
    write_state(editor, &node, &log)
}
