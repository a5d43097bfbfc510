//! A pickled column of text, as Arrow's buffers. Making a Python string of each row takes several times as long.

use super::input::*;
use crate::elements::new_bytes;
use crate::prelude::*;

/// What follows the elements of an array that is the whole pickle: TUPLE, MEMOIZE, BUILD and STOP.
const TAIL: &[u8] = b"t\x94b.";

/// The count; then a bit for each text that is present, 64-bit offsets, and the UTF-8.
pub type Buffers<'py> = (usize, Bound<'py, PyBytes>, Bound<'py, PyBytes>, Bound<'py, PyBytes>);

/// The items of a list that has just begun, if they are text or NaN and only [`TAIL`] follows. The list and its
/// items take the memo's slots from `list_slot` on.
pub fn read<'a>(input: &mut Input<'a, '_>, list_slot: usize) -> Option<Vec<Option<&'a str>>> {
    let mut texts: Vec<Option<&str>> = Vec::new();
    let mut memo: Vec<usize> = Vec::new();
    let (mut appended, mut is_marked) = (0, false);
    let remembered = |memo: &[usize], slot: usize| memo.get(slot.checked_sub(list_slot + 1)?).copied();
    (input.array().ok()? == [MEMOIZE]).then_some(())?;
    while &input.data[*input.position..] != TAIL {
        memory::reserve(&mut texts, 1).and(memory::reserve(&mut memo, 1)).ok()?;
        let waiting = texts.len() - appended;
        match input.array::<1>().ok()?[0] {
            SHORT_BINUNICODE => texts.push(Some(str::from_utf8(input.counted::<1>().ok()?).ok()?)),
            BINUNICODE => texts.push(Some(str::from_utf8(input.counted::<4>().ok()?).ok()?)),
            BINFLOAT if f64::from_be_bytes(input.array().ok()?).is_nan() => texts.push(None),
            MEMOIZE if waiting > 0 => memo.push(texts.len() - 1),
            BINGET => texts.push(texts[remembered(&memo, input.unsigned::<1>().ok()?)?]),
            LONG_BINGET => texts.push(texts[remembered(&memo, input.unsigned::<4>().ok()?)?]),
            FRAME => _ = input.take(8).ok()?,
            MARK if !is_marked && waiting == 0 => is_marked = true,
            APPENDS if is_marked => (appended, is_marked) = (texts.len(), false),
            APPEND if !is_marked && waiting == 1 => appended = texts.len(),
            _ => return None,
        }
    }
    (appended == texts.len() && !is_marked).then_some(texts)
}

pub fn pack<'py>(py: Python<'py>, texts: &[Option<&str>]) -> PyResult<Buffers<'py>> {
    let mut present = memory::zeroed::<u8>(texts.len().div_ceil(8))?;
    let mut offsets = memory::with_capacity(texts.len() + 1)?;
    let mut total = 0_usize;
    for (row, text) in texts.iter().enumerate() {
        present[row / 8] |= u8::from(text.is_some()) << (row % 8);
        offsets.push(total as u64);
        total = total.saturating_add(text.map_or(0, str::len));
    }
    offsets.push(total as u64);
    // Repeated texts can add up to more than there is. Python then raises MemoryError, where Rust would abort.
    let utf8 = PyBytes::new_with(py, total.min(isize::MAX as usize), |bytes| {
        for (text, &offset) in texts.iter().zip(&offsets) {
            let text = text.unwrap_or_default().as_bytes();
            bytes[offset as usize..][..text.len()].copy_from_slice(text);
        }
        Ok(())
    })?;
    Ok((texts.len(), new_bytes(py, &present)?, new_bytes(py, bytemuck::cast_slice(&offsets))?, utf8))
}
