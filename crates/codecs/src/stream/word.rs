//! Numbers of 1, 2, 4 or 8 bytes in either byte order.

#[inline(always)]
pub(super) fn load<const N: usize>(bytes: &[u8; N], big_endian: bool) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(bytes);
    let value = u64::from_le_bytes(wide);
    if big_endian { value.swap_bytes() >> (64 - 8 * N) } else { value }
}

/// The low `N` bytes of `value`.
#[inline(always)]
pub(super) fn store<const N: usize>(value: u64, big_endian: bool) -> [u8; N] {
    let value = if big_endian { value.swap_bytes() >> (64 - 8 * N) } else { value };
    let mut bytes = [0; N];
    bytes.copy_from_slice(&value.to_le_bytes()[..N]);
    bytes
}

/// A mask of the low `count` bits, for a `count` up to 64.
#[inline(always)]
pub(super) fn low_bits(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count).unwrap_or(0)
}

pub(super) fn is_word_size(size: usize) -> bool {
    matches!(size, 1 | 2 | 4 | 8)
}

/// Evaluates `$body` with the constant `$n` equal to `$size`, which passes [`is_word_size`].
macro_rules! with_word_size {
    ($size:expr, $n:ident => $body:expr) => {
        match $size {
            1 => {
                const $n: usize = 1;
                $body
            }
            2 => {
                const $n: usize = 2;
                $body
            }
            4 => {
                const $n: usize = 4;
                $body
            }
            _ => {
                const $n: usize = 8;
                $body
            }
        }
    };
}
pub(super) use with_word_size;
