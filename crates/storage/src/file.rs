//! Storage in a local file.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::process::Process;
use crate::{Medium, Revision, Storage, os};

/// The operating system takes offsets as signed numbers.
const MAX_FILE_SIZE: u64 = i64::MAX as u64;
const SMALLEST_PREALLOCATION: usize = 256 << 10;

/// What a file is opened or locked for. Writing includes reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Equal for two open files exactly when they are the same file, whatever their paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
}

impl FileIdentity {
    /// The identity as one number.
    pub fn key(self) -> u128 {
        u128::from(self.device) << 64 | u128::from(self.inode)
    }
}

/// A regular file, read and written by position.
#[derive(Debug)]
pub struct FileStorage {
    file: File,
    identity: FileIdentity,
    pub(crate) modified_at_opening: Option<SystemTime>,
    /// Kept only when open for writing.
    path: Option<PathBuf>,
    /// The process that took the lock.
    locker: Mutex<Option<Process>>,
    preallocates: OnceLock<bool>,
}

impl FileStorage {
    /// Opens an existing regular file, without locking it. Anything else fails at once.
    pub fn open(path: impl AsRef<Path>, access: Access) -> io::Result<Self> {
        Self::open_with(&mut OpenOptions::new(), path.as_ref(), access)
    }

    pub(crate) fn open_with(options: &mut OpenOptions, path: &Path, access: Access) -> io::Result<Self> {
        let writable = access == Access::Write;
        let file = os::open(options.read(true).write(writable), path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(os::is_a_directory());
        }
        if !metadata.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file"));
        }
        let (device, inode) = os::device_and_inode(&file, &metadata)?;
        let path = writable.then(|| path.to_owned());
        Ok(Self {
            file,
            identity: FileIdentity { device, inode },
            modified_at_opening: metadata.modified().ok(),
            path,
            locker: Mutex::new(None),
            preallocates: OnceLock::new(),
        })
    }

    /// Takes the lock that libhdf5 takes, until this is dropped: shared to read, exclusive to write.
    ///
    /// Fails with [`ErrorKind::WouldBlock`] if it is held elsewhere, and succeeds on a file system
    /// that has no locks.
    pub fn lock(&self, access: Access) -> io::Result<()> {
        let (result, conflict) = match access {
            Access::Read => (self.file.try_lock_shared(), "the file is open for writing elsewhere"),
            Access::Write => (self.file.try_lock(), "the file is open elsewhere"),
        };
        match result {
            Ok(()) => *self.locker.lock() = Some(Process::current()),
            Err(TryLockError::WouldBlock) => return Err(io::Error::new(ErrorKind::WouldBlock, conflict)),
            Err(TryLockError::Error(error)) if os::lacks_locks(&error) => {}
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // Between opening and locking, a new file may have taken the name. Writes to ours would be lost.
        if let Some(path) = &self.path
            && !self.is_at(path)?
        {
            return Err(io::Error::new(ErrorKind::WouldBlock, "the file was replaced while being opened"));
        }
        Ok(())
    }

    /// Whether [`lock`](Self::lock) has really locked it.
    pub fn is_locked(&self) -> bool {
        self.locker.lock().is_some()
    }

    pub fn identity(&self) -> FileIdentity {
        self.identity
    }

    /// Whether `path` names this file now.
    pub(crate) fn is_at(&self, path: &Path) -> io::Result<bool> {
        match Self::open(path, Access::Read) {
            Ok(other) => Ok(other.identity == self.identity),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Gives up the lock, if this process took one.
    pub(crate) fn unlock(&self) -> io::Result<()> {
        if self.locker.lock().take().is_some_and(Process::is_current) { self.file.unlock() } else { Ok(()) }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for FileStorage {
    /// Forked children share the lock, and closing would release it only with the last of them. So an idle
    /// worker pool would keep the file locked.
    fn drop(&mut self) {
        if self.locker.get_mut().is_some_and(Process::is_current) {
            // Closing follows, and releases the lock anyway if there is no child.
            let _ = self.file.unlock();
        }
    }
}

impl Storage for FileStorage {
    fn size(&self) -> io::Result<u64> {
        // Cheaper than `fstat`, and nothing here depends on the cursor.
        (&self.file).seek(SeekFrom::End(0))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = MAX_FILE_SIZE.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut done = 0;
        while done < wanted {
            match os::read_at(&self.file, offset + done as u64, &mut buffer[done..wanted]) {
                Ok(0) => break,
                Ok(count) => done += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if offset.saturating_add(bytes.len() as u64) > MAX_FILE_SIZE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        if bytes.len() >= SMALLEST_PREALLOCATION
            && *self.preallocates.get_or_init(|| os::gains_by_preallocating(&self.file))
        {
            os::preallocate(&self.file, offset, bytes.len() as u64);
        }
        let mut done = 0;
        while done < bytes.len() {
            match os::write_at(&self.file, offset + done as u64, &bytes[done..]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => done += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn start_write_back(&self) {
        os::start_write_back(&self.file);
    }

    fn share_lock(&self) -> io::Result<()> {
        // On Windows a shared lock would stop our own writes.
        if cfg!(unix) && self.is_locked() { self.file.lock_shared() } else { Ok(()) }
    }

    fn medium(&self) -> Medium {
        Medium::Disk
    }

    fn modified(&self) -> Option<SystemTime> {
        self.file.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    fn revision(&self) -> Option<Revision> {
        Revision::of_file(self.identity, &self.file.metadata().ok()?)
    }

    fn set_modified(&self, time: SystemTime) {
        // Only the owner may. For others the file is left unsealed, which costs time and nothing else.
        let _ = self.file.set_modified(time);
    }
}
