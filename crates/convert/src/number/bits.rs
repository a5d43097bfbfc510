//! Bit fields of up to 128 bits in an element of any byte order.

use hyperslab_format::message::ByteOrder;

/// The lowest `count` bits, for `count` up to 128.
pub(super) fn mask(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// Where the byte of the given significance is stored.
fn locate(significance: usize, size: usize, order: ByteOrder) -> usize {
    match order {
        ByteOrder::Little => significance,
        ByteOrder::Big => size - 1 - significance,
        ByteOrder::Vax => (size - 1 - significance) ^ 1,
    }
}

#[inline(always)]
pub(super) fn get(element: &[u8], order: ByteOrder, position: u32, count: u32) -> u128 {
    // Long doubles are the common numbers without a machine loop.
    match (element.try_into(), order) {
        (Ok(word), ByteOrder::Little) => u128::from_le_bytes(word) >> position & mask(count),
        _ => get_bytewise(element, order, position, count),
    }
}

fn get_bytewise(element: &[u8], order: ByteOrder, position: u32, count: u32) -> u128 {
    let byte = |index: u32| u128::from(element[locate(index as usize, element.len(), order)]);
    let first = position / 8;
    let higher =
        (first + 1..(position + count).div_ceil(8)).map(|index| byte(index) << (index * 8 - position));
    higher.fold(byte(first) >> (position % 8), |bits, more| bits | more) & mask(count)
}

/// Sets a field whose bits are all clear.
#[inline(always)]
pub(super) fn put(element: &mut [u8], order: ByteOrder, position: u32, count: u32, bits: u128) {
    let bits = bits & mask(count);
    match (<&mut [u8; 8]>::try_from(&mut *element), order) {
        (Ok(word), ByteOrder::Little) => {
            *word = (u64::from_le_bytes(*word) | (bits as u64) << position).to_le_bytes()
        }
        _ => put_bytewise(element, order, position, count, bits),
    }
}

fn put_bytewise(element: &mut [u8], order: ByteOrder, position: u32, count: u32, bits: u128) {
    let (size, first) = (element.len(), position / 8);
    element[locate(first as usize, size, order)] |= (bits as u8) << (position % 8);
    for index in first + 1..(position + count).div_ceil(8) {
        element[locate(index as usize, size, order)] |= (bits >> (index * 8 - position)) as u8;
    }
}
