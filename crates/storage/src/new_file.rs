//! Making a file that appears whole or not at all.
//!
//! It is built as a draft, a hidden sibling whose name follows from the file's, and takes the real name
//! after its first commit. The lock on the draft keeps a second creator out, and a draft that nobody
//! has locked was left by a kill.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use twox_hash::XxHash64;

use crate::process::Process;
use crate::{Access, FileStorage, Storage, os};

const MAX_SYMLINKS: usize = 40;
/// The system takes about a millisecond to free a file of this size.
const SMALLEST_SLOW_TO_FREE: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Replace,
    Fail,
}

/// A locked file to hand to [`Transaction::create`](crate::Transaction::create), and to
/// [`publish`](Self::publish) after the first commit. Dropped before that, it leaves no trace.
#[derive(Debug)]
pub struct NewFile {
    storage: Arc<FileStorage>,
    path: PathBuf,
    /// The draft's name, while it is ours to remove.
    draft: Option<PathBuf>,
    /// The file to be replaced, held for its lock.
    old: Option<FileStorage>,
    if_exists: IfExists,
    locking: bool,
    creator: Process,
}

impl NewFile {
    /// Where a rename would not pass for rewriting the old file, or there can be no draft, the storage is the
    /// file itself.
    ///
    /// Without `locking`, only the draft is locked, and only until it is published.
    pub fn create(path: impl AsRef<Path>, if_exists: IfExists, locking: bool) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        let old = match if_exists {
            IfExists::Fail => refuse_existing(&path).map(|()| None)?,
            IfExists::Replace => {
                // By the given name: a link in `/dev/fd` leads to a file whatever its text says.
                let old = open_existing(&path)?;
                path = follow_symlinks(path);
                old
            }
        };
        let creator = Process::current();
        let with = |storage, draft| Self {
            storage: Arc::new(storage),
            path: path.clone(),
            draft,
            old: None,
            if_exists,
            locking,
            creator,
        };
        let locked =
            |file: FileStorage| if locking { file.lock(Access::Write).map(|()| file) } else { Ok(file) };
        let draft = |private| {
            let draft_path = draft_path(&path)?;
            match create_draft(&draft_path, private) {
                // The directory is not ours to change, or holds another user's draft.
                Err(error) if is_forbidden(&error) => Ok(None),
                draft => draft.map(|draft| Some(with(draft, Some(draft_path)))),
            }
        };

        let Some(old) = old.map(locked).transpose()? else {
            if let Some(new) = draft(false)? {
                return Ok(new);
            }
            let file =
                locked(FileStorage::open_with(OpenOptions::new().create_new(true), &path, Access::Write)?)?;
            return Ok(with(file, None));
        };
        if os::suits_a_rename(old.file())?
            && let Some(mut new) = draft(true)?
            && os::impersonate(new.storage.file(), old.file())?
        {
            new.old = Some(old);
            return Ok(new);
        }
        Ok(with(old, None))
    }

    /// Whether nobody can find the storage until it is published.
    pub fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    pub fn storage(&self) -> &Arc<FileStorage> {
        &self.storage
    }

    /// The file that publishing will replace, if there is one.
    pub fn replaces(&self) -> Option<&FileStorage> {
        self.old.as_ref()
    }

    /// Gives the file its name. With `sync`, the name survives a power loss.
    ///
    /// If naming fails, the draft is kept, since it holds a commit, and the error says where.
    pub fn publish(mut self, sync: bool) -> io::Result<()> {
        if !self.creator.is_current() {
            return Err(crate::process::forked());
        }
        if let Some(draft) = self.draft.take() {
            self.name_draft(&draft)?;
        }
        if let Some(old) =
            self.old.take().filter(|old| old.size().is_ok_and(|size| size >= SMALLEST_SLOW_TO_FREE))
        {
            // If no thread starts, it is closed here.
            drop(std::thread::Builder::new().spawn(move || drop(old)));
        }
        match self.path.parent().filter(|_| sync).map(os::sync_directory) {
            Some(Err(error)) if is_forbidden(&error) => os::sync_name(self.storage.file()),
            result => result.unwrap_or(Ok(())),
        }
    }

    /// Publishes a `draft` that other code has written and synced, on the file system of `path`. It takes no
    /// lock, and the draft stays the caller's if that fails.
    pub fn publish_other(draft: &Path, path: &Path, if_exists: IfExists) -> io::Result<()> {
        let mut new = Self {
            storage: Arc::new(FileStorage::open(draft, Access::Read)?),
            path: std::path::absolute(path)?,
            draft: None,
            old: None,
            if_exists,
            locking: false,
            creator: Process::current(),
        };
        new.rename(draft)?;
        new.publish(true)
    }

    fn name_draft(&mut self, draft: &Path) -> io::Result<()> {
        // Only without locks can another creator have taken the draft's name.
        if !self.storage.is_at(draft)? {
            return Err(io::Error::new(
                ErrorKind::NotFound,
                "the new file was removed before its first commit",
            ));
        }
        self.rename(draft).map_err(|error| {
            io::Error::new(error.kind(), format!("{error}; the new file is kept as {}", draft.display()))
        })?;
        if self.locking { Ok(()) } else { self.storage.unlock() }
    }

    fn rename(&mut self, draft: &Path) -> io::Result<()> {
        match self.if_exists {
            // Unlike a rename, a link fails if the name has been taken meanwhile.
            IfExists::Fail if fs::hard_link(draft, &self.path).is_ok() => return fs::remove_file(draft),
            IfExists::Fail => refuse_existing(&self.path)?,
            // Another program may have put a file of its own there, and still be writing it.
            IfExists::Replace => {
                if self.locking
                    && let Some(found) = open_existing(&self.path)?
                    && self.old.as_ref().is_none_or(|old| old.identity() != found.identity())
                {
                    found.lock(Access::Write)?;
                    self.old = Some(found);
                }
                // Under the draft's name, the old file is kept by our lock, and is removed like any draft after a kill.
                if self.locking && self.old.is_some() && os::exchange(draft, &self.path) {
                    let _ = fs::remove_file(draft);
                    return Ok(());
                }
            }
        }
        fs::rename(draft, &self.path)
    }

    /// Removes the draft that a killed creator of `path` left, and says whether there was one.
    pub fn remove_abandoned(path: impl AsRef<Path>) -> io::Result<bool> {
        let removed = remove_unlocked(&draft_path(&follow_symlinks(std::path::absolute(path)?))?);
        removed.or_else(|error| if is_forbidden(&error) { Ok(false) } else { Err(error) })
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft
            && self.creator.is_current()
            && self.storage.is_at(draft).unwrap_or(false)
        {
            // If this fails, the next creator of the same name removes it.
            let _ = fs::remove_file(draft);
        }
    }
}

/// The name has a fixed length, so that it fits wherever the real one does.
fn draft_path(path: &Path) -> io::Result<PathBuf> {
    let name = path.file_name().ok_or_else(os::is_a_directory)?;
    Ok(path.with_file_name(format!(".hyperslab-{:016x}.tmp", XxHash64::oneshot(0, name.as_encoded_bytes()))))
}

fn is_forbidden(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn create_draft(path: &Path, private: bool) -> io::Result<FileStorage> {
    let mut options = OpenOptions::new();
    options.create_new(true);
    if private {
        os::create_private(&mut options);
    }
    let mut create = || match FileStorage::open_with(&mut options, path, Access::Write) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
        result => result.map(Some),
    };
    let draft = match create()? {
        Some(draft) => Some(draft),
        None => remove_unlocked(path).and_then(|_| create())?,
    };
    let draft =
        draft.ok_or_else(|| io::Error::new(ErrorKind::WouldBlock, "the file is being created elsewhere"))?;
    draft.lock(Access::Write)?;
    Ok(draft)
}

fn remove_unlocked(path: &Path) -> io::Result<bool> {
    let Some(file) = open_existing(path)? else { return Ok(false) };
    file.lock(Access::Write)?;
    fs::remove_file(path).map(|()| true)
}

fn open_existing(path: &Path) -> io::Result<Option<FileStorage>> {
    match FileStorage::open(path, Access::Write) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn refuse_existing(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(_) => Err(os::already_exists()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// The name that writing to `path` would write to, though it may not exist. A loop is left for `open`
/// to report.
fn follow_symlinks(mut path: PathBuf) -> PathBuf {
    for _ in 0..MAX_SYMLINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}
