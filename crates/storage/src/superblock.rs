//! All that this crate knows of HDF5: where the superblock is, and how it starts.
//!
//! ```text
//! 0  8  signature
//! 8  1  version; its high bit is our mark, set while a commit is being applied
//! ```

use std::io;

use crate::Storage;

pub(crate) const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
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
