//! What can be learnt of a file, or done to it, from its superblock alone.

use std::io::{self, ErrorKind as IoKind};
use std::path::Path;

use hyperslab_format::Superblock;
use hyperslab_storage::{self as storage, Access, FileStorage, NewFile, Recovery, Storage};

use crate::runtime::host;
use crate::{Error, Result};

pub(super) fn locate(storage: &dyn Storage) -> Result<u64> {
    match storage::find_superblock(storage)? {
        Some(base) => Ok(base),
        None if storage.size()? == 0 => Err(Error::damaged("not an HDF5 file: it is empty")),
        None => Err(Error::damaged("not an HDF5 file: it has no HDF5 signature")),
    }
}

pub(super) fn superblock_bytes(storage: &dyn Storage, base: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; Superblock::MAX_SIZE];
    let count = storage.read_at(base, &mut bytes)?;
    bytes.truncate(count);
    Ok(bytes)
}

pub(super) fn end_of_used_space(base: u64) -> impl Fn(&[u8]) -> io::Result<u64> {
    move |bytes| match Superblock::parse(bytes) {
        Ok(superblock) => Ok(superblock.end.plus(base).0),
        Err(error) => Err(io::Error::new(IoKind::InvalidData, error.to_string())),
    }
}

/// Whether `path` is a file with an HDF5 signature.
pub fn is_hdf5(path: &Path) -> bool {
    FileStorage::open(path, Access::Read).is_ok_and(|file| locate(&file).is_ok())
}

/// Makes the file exactly its last commit, and removes a draft that a killed creator left beside it.
pub fn recover(path: &Path) -> Result<Recovery> {
    let recover = || {
        let file = FileStorage::open(path, Access::Write)?;
        file.lock(Access::Write)?;
        NewFile::remove_abandoned(path)?;
        let base = locate(&file)?;
        Ok(storage::recover(&file, base, end_of_used_space(base))?)
    };
    host::detached(recover).map_err(|error: Error| error.at(&path.to_string_lossy(), None))
}
