//! The versions of one open file.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hyperslab_engine::{Editor, Error, ErrorKind, Node, Reader, Result};

use crate::commit::{KnownHashes, commit};
use crate::layout::{self, COMMITTED, CURRENT, DATA, DATA_VERSION, FIRST, TIMESTAMP, VERSIONS, join, quoted};
use crate::log::{self, Log};
use crate::stage::{Stage, check_none_staged};
use crate::{attributes, delete, rewrite};

const FORMAT: &[u8] = b"data_version";

/// Timestamps are text that sorts by time, as in `2026-01-31 12:00:00.000000+0000`.
pub struct History {
    root: Node,
    hashes: Mutex<KnownHashes>,
    /// In place of a missing or outdated index, for one state of the file.
    survey: Mutex<Option<((u64, u64), Log)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_format(versions: &Reader) -> Result<()> {
    match attributes::integers(versions, FORMAT)?.first().copied().unwrap_or(1) {
        1 | DATA_VERSION => Ok(()),
        format @ (2 | 3) => Err(Error::invalid(format!(
            "its history has data_version {format}, which versioned-hdf5 classes as corrupt: the hash tables of \
             that layout can confuse different chunks. Make the file again, or repair it with versioned-hdf5"
        ))),
        format => Err(Error::invalid(format!(
            "its history has data_version {format}, and this hyperslab knows none later than {DATA_VERSION}"
        ))),
    }
}

fn open_version(reader: &Reader, name: &[u8]) -> Result<Node> {
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no version {}", quoted(name)));
    let version = layout::find_version(reader, name)?.ok_or_else(missing)?;
    if version.read_beside(reader, |version| attributes::is_false(version, COMMITTED))? {
        return Err(Error::invalid(format!("the version {} was never committed", quoted(name))));
    }
    Ok(version.read_only())
}

impl History {
    /// The history below the root group `root`, or `None` if the file has none.
    pub fn open(root: &Node) -> Result<Option<Self>> {
        let exists = root.read(|root| match layout::find(root, VERSIONS)? {
            Some(versions) => versions.read_beside(root, check_format).map(|()| true),
            None => Ok(false),
        })?;
        Ok(exists.then(|| Self::of(root)))
    }

    pub fn create(root: &Node, time: &[u8]) -> Result<Self> {
        root.edit(|editor| {
            editor.indivisibly(|| {
                layout::new_group(editor, DATA)?;
                let first = layout::new_group(editor, &join(VERSIONS, FIRST))?;
                editor.beside(&first, |first| attributes::set_text(first, TIMESTAMP, time))?;
                let versions = editor.reader()?.get(VERSIONS)?;
                editor
                    .beside(&versions, |versions| attributes::set_integer(versions, FORMAT, DATA_VERSION))?;
                log::rebuild(editor, FIRST)
            })
        })?;
        Ok(Self::of(root))
    }

    fn of(root: &Node) -> Self {
        Self { root: root.clone(), hashes: Mutex::default(), survey: Mutex::default() }
    }

    pub fn names(&self) -> Result<Vec<Vec<u8>>> {
        self.root.read(layout::version_names)
    }

    pub fn contains(&self, name: &[u8]) -> Result<bool> {
        self.root.read(|root| Ok(name != FIRST && layout::find_version(root, name)?.is_some()))
    }

    pub fn current(&self) -> Result<Vec<u8>> {
        self.root.read(|root| root.get(VERSIONS)?.read_beside(root, |it| attributes::text(it, CURRENT)))
    }

    pub fn by_name(&self, name: &[u8]) -> Result<Node> {
        self.root.read(|root| open_version(root, name))
    }

    fn log(&self, reader: &Reader) -> Result<Log> {
        let state = reader.view.generation();
        if let Some((_, log)) = lock(&self.survey).as_ref().filter(|(known, _)| *known == state) {
            return Ok(log.clone());
        }
        if let Some(log) = Log::stored(reader)? {
            return Ok(log);
        }
        let log = Log::survey(reader)?;
        *lock(&self.survey) = Some((state, log.clone()));
        Ok(log)
    }

    /// The version that is `steps` before the current one.
    pub fn by_position(&self, steps: u64) -> Result<Node> {
        if steps == 0 {
            return self.by_name(&self.current()?);
        }
        self.root.read(|root| match self.log(root)?.ancestor(root, steps)? {
            Some(name) => open_version(root, &name),
            None => Err(Error::new(
                ErrorKind::OutOfRange,
                format!("the current version has fewer than {steps} before it"),
            )),
        })
    }

    /// The latest version up to `time`, or with `exact` the one at `time`.
    pub fn by_time(&self, time: &[u8], exact: bool) -> Result<Node> {
        self.root.read(|root| match self.log(root)?.at_time(root, time, exact)? {
            Some(name) => open_version(root, &name),
            None => Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no version {} {}", if exact { "at" } else { "as early as" }, quoted(time)),
            )),
        })
    }

    pub fn set_current(&self, name: &[u8]) -> Result<()> {
        self.root.edit(|editor| {
            layout::given_version(&editor.reader()?, name)?;
            editor.indivisibly(|| log::set_current(editor, name))
        })
    }

    pub fn stage(&self, name: &[u8], previous: &[u8]) -> Result<Stage> {
        self.root.edit(|editor| Stage::begin(editor, name, previous))
    }

    pub fn commit(&self, stage: Stage, time: &[u8], make_current: bool) -> Result<()> {
        self.root.edit(|editor| {
            // Taken out, so that a failure halfway leaves no hints at all.
            let mut known = std::mem::take(&mut *lock(&self.hashes));
            commit(editor, stage, time, make_current, &mut known)?;
            *lock(&self.hashes) = known;
            Ok(())
        })
    }

    fn reorganise(&self, work: impl FnOnce(&Editor) -> Result<()>) -> Result<()> {
        lock(&self.hashes).clear();
        self.root.edit(|editor| check_none_staged(editor).and_then(|()| work(editor)))
    }

    pub fn delete(&self, names: &[Vec<u8>]) -> Result<()> {
        self.reorganise(|editor| delete::delete_versions(editor, names))
    }

    /// Stores every version of the dataset at `path` again, the way that the dataset `model` is stored.
    pub fn rewrite(&self, path: &[u8], model: &Node) -> Result<()> {
        let model = model.read(|model| model.dataset())?;
        self.reorganise(|editor| rewrite::rewrite(editor, path, &model))
    }
}
