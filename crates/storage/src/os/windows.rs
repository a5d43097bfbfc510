use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::FileExt;
use std::path::Path;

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

/// False if `new` cannot stand in for `old` by a rename.
pub(crate) fn impersonate(_new: &File, old: &File) -> io::Result<bool> {
    Ok(winapi_util::file::information(old)?.number_of_links() <= 1)
}

/// Windows has no such call.
pub(crate) fn sync_directory(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn already_exists() -> io::Error {
    io::ErrorKind::AlreadyExists.into()
}
