//! Opening, committing and closing a file.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use hyperslab_engine::{self as engine, Options, Origin};

use crate::internals::transaction::{self, Transaction};
use crate::{Error, Group, History, Mode, Object, Result, internals};

/// An open HDF5 file. It has the methods of its root [`Group`].
///
/// It commits and closes when it and all of its objects have been dropped. Only [`close`](Self::close) can tell you
/// that this commit failed.
#[derive(Clone, Debug)]
pub struct File(Group);

/// How to open a file. [`File::options`] gives one.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct OpenOptions {
    mode: Mode,
    options: Options,
}

impl OpenOptions {
    /// Whether a commit waits for the disk, and so survives a power loss. By default it does.
    pub fn sync(mut self, sync: bool) -> Self {
        self.options.sync = sync;
        self
    }

    /// Whether a reader follows a writer in another process. Each call then reads the latest commit.
    pub fn live(mut self, live: bool) -> Self {
        self.options.live = live;
        self
    }

    /// Whether to lock the file against other processes, as is the default. Some file systems have no locks.
    pub fn locking(mut self, locking: bool) -> Self {
        self.options.locking = locking;
        self
    }

    /// Opens the file.
    pub fn open(self, path: impl AsRef<Path>) -> Result<File> {
        let file = internals::open(Origin::Path(path.as_ref().into()), self.mode, self.options)?;
        Ok(File(Group(Object(file.root()?))))
    }
}

impl File {
    /// Opens a file to read it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::options(Mode::Read).open(path)
    }

    /// Opens a file that exists, to read and change it.
    pub fn edit(path: impl AsRef<Path>) -> Result<Self> {
        Self::options(Mode::Edit).open(path)
    }

    /// Makes an empty file. An old file of that name stays as it is until the first commit.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::options(Mode::Replace).open(path)
    }

    /// For the other modes and settings.
    pub fn options(mode: Mode) -> OpenOptions {
        OpenOptions { mode, options: Options::default() }
    }

    fn handle(&self) -> &Arc<engine::File> {
        self.node().file()
    }

    /// Commits: makes all changes so far permanent. Inside a transaction it does nothing.
    pub fn flush(&self) -> Result<()> {
        transaction::flush(self.handle())
    }

    /// Undoes all changes since the last commit.
    pub fn rollback(&self) -> Result<()> {
        transaction::rollback(self.handle())
    }

    /// Commits and closes the file. From then on, its objects and its clones return errors.
    pub fn close(self) -> Result<()> {
        transaction::close(self.handle())
    }

    /// Commits, runs `work`, and then commits all of its changes. If it fails or panics, they are all undone.
    ///
    /// A transaction covers the changes of every thread. Another thread's transaction waits for its end, and another
    /// thread's `flush`, `rollback` or `close` fails. If a nested transaction fails, so does the outer one.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let file = hyperslab::File::create(folder.path().join("file.h5"))?;
    /// let result = file.transaction(|| {
    ///     file.create_dataset("new", &[1, 2, 3])?;
    ///     file.dataset("missing")
    /// });
    /// assert!(result.is_err() && !file.contains("new")?);
    /// # Ok::<(), hyperslab::Error>(())
    /// ```
    pub fn transaction<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let transaction = Transaction::begin(self.handle(), false)?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    /// The file's versions. A writable file that has none gets an empty history.
    pub fn history(&self) -> Result<History> {
        History::of(self.node())
    }
}

impl Deref for File {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.0
    }
}
