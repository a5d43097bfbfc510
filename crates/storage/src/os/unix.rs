use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Opens without waiting for the other end of a FIFO.
pub(crate) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    match options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path) {
        // A file server holds a lease on this regular file, and gives it up if we wait.
        Err(error) if error.kind() == io::ErrorKind::WouldBlock && path.is_file() => {
            options.custom_flags(libc::O_NOCTTY).open(path)
        }
        result => result,
    }
}

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

pub(crate) fn device_and_inode(_: &File, metadata: &Metadata) -> io::Result<(u64, u64)> {
    Ok((metadata.dev(), metadata.ino()))
}

pub(crate) fn is_a_directory() -> io::Error {
    io::Error::from_raw_os_error(libc::EISDIR)
}

/// Whether `error` is how a file system without locks answers `flock`.
pub(crate) fn lacks_locks(error: &io::Error) -> bool {
    /// Linux's internal ENOTSUPP, which some cluster file systems let out.
    const ENOTSUPP: i32 = 524;
    let codes = [libc::ENOSYS, libc::ENOLCK, libc::ENOTSUP, libc::EOPNOTSUPP, ENOTSUPP];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Makes a file created with `options` private until it is given its permissions.
pub(crate) fn create_private(options: &mut OpenOptions) {
    options.mode(0o600);
}

pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some file systems cannot sync a directory, and need not.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn already_exists() -> io::Error {
    io::Error::from_raw_os_error(libc::EEXIST)
}
