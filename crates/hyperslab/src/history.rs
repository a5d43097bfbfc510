//! Staging versions and finding them again.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use hyperslab_engine::Node;
use hyperslab_versions as versions;

use crate::internals::transaction::Transaction;
use crate::object::text;
use crate::{Error, ErrorKind, Group, Object, Result};

/// The versions in a file, in the layout of versioned-hdf5. [`File::history`](crate::File::history) gives them.
///
/// A version is a tree of groups and datasets that never changes. It stores only the chunks that no other has.
///
/// ```
/// use hyperslab::ndarray::{array, s};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = hyperslab::File::create(folder.path().join("file.h5"))?;
/// let history = file.history()?;
/// history.stage("first", |version| version.create_dataset("x", &[1, 2, 3]).map(drop))?;
/// history.stage("second", |version| version.dataset("x")?.write_slice(s![..1], &[9]))?;
/// assert_eq!(history.version("first")?.dataset("x")?.read::<i32, _>()?, array![1, 2, 3]);
/// assert_eq!(history.version("second")?.dataset("x")?.read::<i32, _>()?, array![9, 2, 3]);
/// # Ok::<(), hyperslab::Error>(())
/// ```
#[derive(Clone)]
pub struct History {
    root: Object,
    versions: Arc<versions::History>,
}

/// As in `2026-01-31 12:00:00.000000+0000`.
fn now() -> Vec<u8> {
    humantime::format_rfc3339_micros(SystemTime::now())
        .to_string()
        .replace('T', " ")
        .replace('Z', "+0000")
        .into()
}

impl History {
    pub(crate) fn of(root: &Node) -> Result<Self> {
        let _alone = root.file().lock_exclusive()?;
        let versions = match versions::History::open(root)? {
            Some(versions) => versions,
            None if root.file().is_writable() => versions::History::create(root, &now())?,
            None => return Err(root.explain(Error::new(ErrorKind::NotFound, "it has no versions"))),
        };
        Ok(Self { root: Object(root.clone()), versions: Arc::new(versions) })
    }

    /// The names of all versions, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.versions.names()?.iter().map(|name| text(name)).collect())
    }

    /// The name of the version from which the next one starts, if there is any yet.
    pub fn current(&self) -> Result<Option<String>> {
        let name = self.versions.current()?;
        Ok(self.versions.contains(&name)?.then(|| text(&name)))
    }

    /// Makes the next version start from this one.
    pub fn set_current(&self, name: &str) -> Result<()> {
        self.versions.set_current(name.as_bytes())
    }

    /// A version, which is read-only.
    pub fn version(&self, name: &str) -> Result<Group> {
        Ok(Group(Object(self.versions.by_name(name.as_bytes())?)))
    }

    /// Gives `work` a copy of the current version to change, and commits that as the new current version.
    ///
    /// Use relative paths in it, as `/` is the file's root. Its datasets can grow on every axis. The versions of one
    /// path that have one type share the fill value, the chunks and the filters of the first.
    ///
    /// If `work` fails, the version is discarded. Like [`flush`](crate::File::flush), this commits the file's other
    /// changes, unless it is inside a transaction.
    pub fn stage<T, E: From<Error>>(
        &self,
        name: &str,
        work: impl FnOnce(&Group) -> Result<T, E>,
    ) -> Result<T, E> {
        self.change(false, || {
            let stage = self.versions.stage(name.as_bytes(), &self.versions.current()?)?;
            let result = work(&Group(Object(stage.group.clone())));
            let mut stage = Some(stage);
            let result = result
                .and_then(|value| Ok(self.versions.commit(&mut stage, &now(), true).map(|()| value)?));
            // If this fails, the version stays unfinished and is rolled back instead.
            drop(stage.map(|stage| self.versions.discard(stage)));
            result
        })
    }

    /// Removes a version, and frees the chunks that no other uses.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.change(true, || self.versions.delete(&[name.into()]))
    }

    /// Runs `steps` in a transaction that is rolled back only if they leave the history halfway.
    fn change<T, E: From<Error>>(
        &self,
        is_exclusive: bool,
        steps: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = Transaction::begin(self.root.node().file(), is_exclusive)?;
        let unfinished = self.versions.unfinished();
        let result = steps();
        let ended = match self.versions.unfinished() == unfinished {
            true => transaction.commit(),
            false => transaction.abort().and(Err(Error::new(
                ErrorKind::Conflict,
                "a change to the history failed halfway, so all was rolled back",
            ))),
        };
        result.and_then(|value| Ok(ended.map(|()| value)?))
    }
}

impl fmt::Debug for History {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("History").field(&self.root).finish()
    }
}
