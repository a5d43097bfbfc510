use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::windows::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

pub(crate) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

pub(crate) fn device_and_inode(file: &File, _: &Metadata) -> io::Result<(u64, u64)> {
    let information = winapi_util::file::information(file)?;
    Ok((information.volume_serial_number(), information.file_index()))
}

pub(crate) fn is_a_directory() -> io::Error {
    io::ErrorKind::IsADirectory.into()
}

/// Whether `error` is how a file system without locks answers `LockFileEx`.
pub(crate) fn lacks_locks(error: &io::Error) -> bool {
    const ERROR_INVALID_FUNCTION: i32 = 1;
    const ERROR_NOT_SUPPORTED: i32 = 50;
    matches!(error.raw_os_error(), Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED))
}

/// A new file takes its permissions from its directory.
pub(crate) fn create_private(_: &mut OpenOptions) {}

/// Windows has no `fork`, so these are ordinary counters.
pub(crate) struct ForkCounters([AtomicU64; 2]);

impl ForkCounters {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Default::default()))
    }
}

impl Deref for ForkCounters {
    type Target = [AtomicU64; 2];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Windows has no such call.
pub(crate) fn sync_directory(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn already_exists() -> io::Error {
    io::ErrorKind::AlreadyExists.into()
}
