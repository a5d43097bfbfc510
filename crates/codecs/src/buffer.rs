//! Reading and filling the caller's buffers.

use hyperslab_memory as memory;

use crate::{Error, Result};

/// The `N` bytes at `at`, if they are all there.
#[inline(always)]
pub(crate) fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// The first `size` bytes of `out`, for a result whose size the stored data declares.
pub(crate) fn claim<'a>(filter: &'static str, out: &'a mut [u8], size: u64) -> Result<&'a mut [u8]> {
    let room = out.len();
    usize::try_from(size).ok().and_then(|size| out.get_mut(..size)).ok_or_else(|| {
        Error::damaged(filter, format!("it holds {size} bytes, but at most {room} are expected"))
    })
}

/// Decodes data that was stored as it is.
pub(crate) fn copy(filter: &'static str, stored: &[u8], out: &mut [u8]) -> Result<usize> {
    claim(filter, out, stored.len() as u64)?.copy_from_slice(stored);
    Ok(stored.len())
}

/// The error for a decoder that does not tell a broken stream from an overlong one.
pub(crate) fn undecodable(filter: &'static str, out: &[u8]) -> Error {
    Error::damaged(
        filter,
        format!("the stream is broken, or holds more than the {} bytes expected", out.len()),
    )
}

/// Gives `write` room for `limit` bytes, and keeps as many as it reports. False if they did not fit.
pub(crate) fn fill(
    out: &mut Vec<u8>,
    limit: usize,
    write: impl FnOnce(&mut [u8]) -> Option<usize>,
) -> Result<bool> {
    memory::resize(out, limit, 0)?;
    let written = write(out);
    out.truncate(written.unwrap_or(0));
    Ok(written.is_some())
}

/// Encodes data by leaving it as it is.
pub(crate) fn keep(data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
    out.clear();
    memory::extend(out, data)?;
    Ok(true)
}

/// As [`fill`], for a filter that is never skipped, with a `limit` that allows for its worst case.
pub(crate) fn fill_always(
    filter: &'static str,
    out: &mut Vec<u8>,
    limit: usize,
    write: impl FnOnce(&mut [u8]) -> Option<usize>,
) -> Result<bool> {
    if fill(out, limit, write)? { Ok(true) } else { Err(Error::refused(filter, "the compressor failed")) }
}
