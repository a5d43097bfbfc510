//! Whose the bytes after the end-of-file address are.
//!
//! Only a tail known to be ours is ever cut. Another may be all that is left of what a crashed libhdf5 wrote.
//! In a file of release 0.3.0 or earlier, ours starts with the tail marker: a stamp with the magic `HSLABTM`,
//! whose one field is its own offset.

use std::io;

use crate::Storage;
use crate::backend::read_exact;
use crate::journal::Trailer;
use crate::stamp::Stamp;

const STAMP: Stamp<1> = Stamp(*b"HSLABTM");
/// The longest run of zeros that counts as padding.
pub(crate) const MAX_PADDING: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tail {
    /// Nothing, or zeros, which stay until a transaction writes over them.
    Padding,
    /// Left by a transaction that never committed, or by a commit that stopped just short of tidying up.
    LeftOver,
    Foreign,
}

impl Tail {
    /// Judges the bytes from `end` to `size`.
    pub(crate) fn classify(storage: &dyn Storage, end: u64, size: u64) -> io::Result<Self> {
        let Some(length) = size.checked_sub(end) else {
            let message = format!("the file is truncated: it has {size} bytes and should have {end}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        };
        let mut start = vec![0; length.min(MAX_PADDING) as usize];
        read_exact(storage, end, &mut start)?;
        let marker = STAMP.encode([end]);
        if length <= MAX_PADDING && start.iter().all(|&byte| byte == 0) {
            Ok(Self::Padding)
        } else if start.starts_with(&marker)
            || marker.starts_with(&start)
            || Trailer::decode(&Trailer::read_bytes(storage, size)?)
                .is_some_and(|found| found.new_size == end)
        {
            Ok(Self::LeftOver)
        } else {
            Ok(Self::Foreign)
        }
    }
}
