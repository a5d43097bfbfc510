//! Fixed-length strings.

use hyperslab_format::message::Padding;

use crate::Error;

/// The string in an element, without its padding.
#[inline]
pub fn read_string(element: &[u8], padding: Padding) -> &[u8] {
    let before_trailing = |pad| element.iter().rposition(|&byte| byte != pad).map_or(0, |last| last + 1);
    let length = match padding {
        Padding::Terminated => element.iter().position(|&byte| byte == 0).unwrap_or(element.len()),
        Padding::Nuls => before_trailing(0),
        Padding::Spaces => before_trailing(b' '),
    };
    &element[..length]
}

/// Fills an element with as much of `text` as fits.
///
/// A terminated string may use every byte, as in PyTables; libhdf5 would drop the last for the terminator.
#[inline]
pub fn write_string(text: &[u8], element: &mut [u8], padding: Padding) {
    let (used, rest) = element.split_at_mut(text.len().min(element.len()));
    used.copy_from_slice(&text[..used.len()]);
    rest.fill(if padding == Padding::Spaces { b' ' } else { 0 });
}

/// Refuses `text` if an element of `size` bytes would give back only its start.
pub fn check_string(text: &[u8], size: usize, padding: Padding) -> Result<(), Error> {
    let reason = if text.len() > size {
        format!("has {} bytes, and only {size} fit", text.len())
    } else if padding == Padding::Terminated && text.contains(&0) {
        "has a NUL, which would end it".into()
    } else {
        return Ok(());
    };
    let shown = &text[..text.len().min(60)];
    let more = if shown.len() < text.len() { "..." } else { "" };
    Err(Error::Lossy(format!("the string {:?}{more} {reason}", String::from_utf8_lossy(shown))))
}

/// Replaces whatever follows the first NUL with NULs.
#[inline]
pub(crate) fn clear_after_terminator(element: &mut [u8]) {
    let mut keep = 0xff;
    let (words, rest) = element.as_chunks_mut::<8>();
    for bytes in words {
        let word = u64::from_le_bytes(*bytes) & u64::from_le_bytes([keep; 8]);
        // The lowest bit set here is the top bit of the first NUL.
        let nuls = word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080;
        *bytes = (word & (nuls ^ nuls.wrapping_sub(1))).to_le_bytes();
        keep = if nuls == 0 { 0xff } else { 0 };
    }
    for byte in rest {
        *byte &= keep;
        keep = if *byte == 0 { 0 } else { 0xff };
    }
}
