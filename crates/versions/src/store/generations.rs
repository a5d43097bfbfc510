//! The stores of one path: the first, and one more for each other type or rank that the dataset has had.
//!
//! ```text
//! PATH/__store_N__/raw_data, hash_table    a later store, numbered from 1
//! PATH/hash_table                          a dangling link, while there is any later store
//! PATH/__hash_table__                      the first store's table, meanwhile
//! ```
//! versioned-hdf5 reads any store, but would write every dataset's chunks to the first. The link stops it.

use hyperslab_engine::{Dataset, Editor, Error, ErrorKind, Node, Reader, Result};
use hyperslab_format::message::LinkTarget;

use super::Store;
use crate::layout::{self, DATA, HASH_TABLE, RAW_DATA, join, quoted, store_number_in};
use crate::{attributes, interop_guards};

const HIDDEN_TABLE: &[u8] = b"__hash_table__";

/// The number of the store that a committed dataset maps, which is 0 for the first.
pub fn number_of(reader: &Reader, dataset: &Node) -> Result<u64> {
    let raw = attributes::text(reader, dataset, RAW_DATA)?;
    Ok(raw.rsplit(|&byte| byte == b'/').nth(1).and_then(store_number_in).unwrap_or(0))
}

fn home(path: &[u8], number: u64) -> Vec<u8> {
    match number {
        0 => join(DATA, path),
        _ => join(&join(DATA, path), format!("__store_{number}__").as_bytes()),
    }
}

fn has_later(reader: &Reader, path: &[u8]) -> Result<bool> {
    match reader.link(&join(&home(path, 0), HASH_TABLE)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => Ok(false),
        link => Ok(matches!(link?, LinkTarget::Soft(_))),
    }
}

/// In rising order.
fn later_numbers(reader: &Reader, path: &[u8]) -> Result<Vec<u64>> {
    if !has_later(reader, path)? {
        return Ok(Vec::new());
    }
    let mut numbers: Vec<_> = reader.get(&home(path, 0))?.read_beside(reader, |group| {
        Ok(group
            .object
            .listing(group.snapshot)?
            .by_name()
            .filter_map(|(name, _)| store_number_in(name))
            .collect())
    })?;
    numbers.sort_unstable();
    Ok(numbers)
}

fn rename_table(editor: &mut Editor, path: &[u8], from: &[u8], to: &[u8]) -> Result<()> {
    let [from, to] = [from, to].map(|name| join(&home(path, 0), name));
    let Some(table) = layout::find(&editor.reader()?, &from)? else { return Ok(()) };
    editor.link_hard(&to, &table)?;
    editor.unlink(&from)
}

impl Store {
    pub fn numbered(reader: &Reader, path: &[u8], number: u64) -> Result<Self> {
        Self::find(reader, path, number)?
            .ok_or_else(|| Error::damaged(format!("the chunks of {} are missing", quoted(path))))
    }

    fn find(reader: &Reader, path: &[u8], number: u64) -> Result<Option<Self>> {
        let home = home(path, number);
        let Some(raw) = layout::find(reader, &join(&home, RAW_DATA))? else { return Ok(None) };
        let mut store = Self::open(reader, home, raw)?;
        store.number = has_later(reader, path)?.then_some(number);
        if store.number == Some(0) {
            store.table_name = HIDDEN_TABLE;
        }
        Ok(Some(store))
    }

    /// The stores of the datasets at `path` within the versions, oldest first.
    pub fn all(reader: &Reader, path: &[u8]) -> Result<Vec<Self>> {
        let numbers = std::iter::once(0).chain(later_numbers(reader, path)?);
        numbers.filter_map(|number| Self::find(reader, path, number).transpose()).collect()
    }

    /// The store of the committed `dataset` at `path`.
    pub fn of_committed(reader: &Reader, path: &[u8], dataset: &Node) -> Result<Self> {
        Self::numbered(reader, path, if has_later(reader, path)? { number_of(reader, dataset)? } else { 0 })
    }

    /// Whether a committed dataset at this store's path has its chunks here.
    pub fn holds(&self, reader: &Reader, dataset: &Node) -> Result<bool> {
        self.number.map_or(Ok(true), |number| Ok(number == number_of(reader, dataset)?))
    }

    /// The store for a new dataset at `path`, or `None` if none has its type and rank.
    pub fn fitting(reader: &Reader, path: &[u8], dataset: &Dataset) -> Result<Option<Self>> {
        let is_alike =
            |it: &Self| it.like.datatype == dataset.datatype && it.chunk.len() == dataset.shape().len();
        Ok(Self::all(reader, path)?.into_iter().rfind(is_alike))
    }

    /// An empty store at `path` for datasets like `model`, beside any others.
    pub fn add(editor: &mut Editor, path: &[u8], model: &Dataset) -> Result<Self> {
        let Some(last) = Self::all(&editor.reader()?, path)?.pop() else {
            return Self::create(editor, home(path, 0), model);
        };
        if last.number.is_none() {
            rename_table(editor, path, HASH_TABLE, HIDDEN_TABLE)?;
            interop_guards::forbid_continuing(editor, &join(&home(path, 0), HASH_TABLE))?;
        }
        let number = last.number.unwrap_or(0).saturating_add(1);
        Ok(Self { number: Some(number), ..Self::create(editor, home(path, number), model)? })
    }

    /// Lets versioned-hdf5 write to `path` again, if its later stores are gone.
    pub fn release(editor: &mut Editor, path: &[u8]) -> Result<()> {
        let reader = editor.reader()?;
        if !has_later(&reader, path)? || !later_numbers(&reader, path)?.is_empty() {
            return Ok(());
        }
        editor.unlink(&join(&home(path, 0), HASH_TABLE))?;
        rename_table(editor, path, HIDDEN_TABLE, HASH_TABLE)?;
        layout::unlink_empty_groups(editor, &home(path, 0))
    }
}
