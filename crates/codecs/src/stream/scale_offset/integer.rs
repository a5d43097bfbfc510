//! Codes for integers, which lose nothing.

use std::hint::select_unpredictable;

use super::{Header, Params, code_bits, pack};
use crate::stream::word;

/// Packs a chunk in codes of at least `asked_bits`. Where libhdf5 would cut values down to that, the codes
/// grow: readers take their width from the chunk. False if they would be no narrower than the elements.
pub(super) fn encode<const N: usize>(
    params: &Params,
    signed: bool,
    asked_bits: u32,
    data: &[u8],
    out: &mut Vec<u8>,
) -> bool {
    // Flipping the sign bit puts signed values in unsigned order.
    let bias = u64::from(signed) << (8 * N - 1);
    let fill = params.fill.map(|fill| fill ^ bias);
    let ranks = data.as_chunks::<N>().0.iter().map(|element| word::load(element, params.big_endian) ^ bias);
    let (low, high) = ranks.clone().fold((u64::MAX, 0), |(low, high), rank| {
        let is_fill = Some(rank) == fill;
        (
            low.min(select_unpredictable(is_fill, u64::MAX, rank)),
            high.max(select_unpredictable(is_fill, 0, rank)),
        )
    });
    let (low, high) = if low <= high { (low, high) } else { (bias, bias) };
    let Some(needed) = code_bits(params, high - low) else { return false };
    let header = Header { bits: needed.max(asked_bits), minimum: low.wrapping_sub(bias) };
    let fill_code = word::low_bits(header.bits);
    pack(
        header,
        ranks.map(|rank| select_unpredictable(Some(rank) == fill, fill_code, rank.wrapping_sub(low))),
        out,
    );
    true
}
