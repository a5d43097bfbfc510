//! What can be learnt of a file, or done to it, from its superblock alone.

use std::io::{self, ErrorKind as IoKind};
use std::path::Path;

use hyperslab_format::Superblock;
use hyperslab_storage::{self as storage, Access, FileStorage, NewFile, Recovery, Storage, SuperblockCodec};

use crate::runtime::host;
use crate::{Error, Result};

pub(super) fn locate(storage: &dyn Storage) -> Result<u64> {
    match storage::find_superblock(storage)? {
        Some(base) => Ok(base),
        None if storage.size()? == 0 => Err(Error::damaged("not an HDF5 file: it is empty")),
        None => Err(other_format(storage)?.map_or_else(
            || Error::damaged("not an HDF5 file: it has no HDF5 signature"),
            |what| Error::unsupported(format!("not an HDF5 file: it is {what}")),
        )),
    }
}

/// The formats that share their suffixes with HDF5 and netCDF-4.
fn other_format(storage: &dyn Storage) -> Result<Option<&'static str>> {
    let mut signature = [0; 4];
    storage.read_at(0, &mut signature)?;
    Ok(match signature {
        [b'C', b'D', b'F', 1 | 2 | 5] => Some("netCDF-3; `nccopy -k nc4` converts it"),
        [0x0e, 0x03, 0x13, 0x01] => Some("HDF4; `h4toh5` converts it"),
        _ => None,
    })
}

pub(super) fn superblock_bytes(storage: &dyn Storage, base: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; Superblock::MAX_SIZE];
    let count = storage.read_at(base, &mut bytes)?;
    bytes.truncate(count);
    Ok(bytes)
}

pub(super) const CODEC: SuperblockCodec = SuperblockCodec {
    end: |bytes, base| Ok(Superblock::parse(bytes).map_err(as_damage)?.end.plus(base).0),
    with_end: Superblock::with_end,
    for_swmr: |bytes, base| Superblock::for_swmr(bytes, base).map_err(as_damage),
};

fn as_damage(error: hyperslab_format::Error) -> io::Error {
    io::Error::new(IoKind::InvalidData, Error::from(error))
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
        Ok(storage::recover(&file, base, CODEC)?)
    };
    host::detached(recover).map_err(|error: Error| error.at(&path.to_string_lossy(), None))
}
