//! Long lengths in LZ4 and BloscLZ: bytes that add to them, up to the first that is not 255.

use super::Writer;

#[inline(always)]
pub(super) fn read_length(input: &[u8], read: &mut usize, mut len: usize) -> Option<usize> {
    loop {
        let more = *input.get(*read)?;
        *read += 1;
        len = len.checked_add(more.into())?;
        if more != u8::MAX {
            return Some(len);
        }
    }
}

#[inline(always)]
pub(super) fn put_length(writer: &mut Writer, more: usize) -> Option<()> {
    (0..more / 255).try_for_each(|_| writer.put([u8::MAX]))?;
    writer.put([(more % 255) as u8])
}
