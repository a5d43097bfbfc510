//! All that this crate knows of HDF5: where the superblock is, and how it starts.
//!
//! ```text
//! 0  8  signature
//! 8  1  version; its high bit is our mark, set while a commit is being applied
//! ```

use std::io;

use crate::Storage;
use crate::backend::read_padded;

pub(crate) const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
pub(crate) const VERSION_OFFSET: usize = SIGNATURE.len();
pub(crate) const MARK: u8 = 0x80;
/// More than any version of the superblock takes.
pub(crate) const MAX_SUPERBLOCK_SIZE: usize = 256;
const SMALLEST_USER_BLOCK: u64 = 512;

/// The offset of the first HDF5 signature among 0, 512, 1024, 2048 and so on.
pub fn find_superblock(storage: &dyn Storage) -> io::Result<Option<u64>> {
    let after_user_block = std::iter::successors(Some(SMALLEST_USER_BLOCK), |offset| offset.checked_mul(2));
    for offset in std::iter::once(0).chain(after_user_block) {
        let mut found = [0; SIGNATURE.len()];
        if storage.read_at(offset, &mut found)? < found.len() {
            break;
        }
        if found == SIGNATURE {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// The superblock and whatever follows it, padded with zeros.
pub(crate) struct Head(pub(crate) [u8; MAX_SUPERBLOCK_SIZE]);

impl Head {
    pub(crate) fn read(storage: &dyn Storage, superblock_offset: u64) -> io::Result<Self> {
        let bytes = read_padded(storage, superblock_offset)?;
        if !bytes.starts_with(&SIGNATURE) {
            let message = format!("there is no HDF5 signature at byte {superblock_offset}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(Self(bytes))
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.0[VERSION_OFFSET] & MARK != 0
    }
}
