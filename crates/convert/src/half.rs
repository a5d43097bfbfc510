//! The bits of IEEE 754's 16-bit float: sign(1) exponent(5) mantissa(10).

const INFINITY: u16 = 0x7c00;
const SMALLEST_NORMAL: f64 = 1.0 / 16384.0;
/// The smallest magnitude that rounds to infinity.
pub(crate) const OVERFLOW: f64 = 65520.0;

/// Exact.
#[inline(always)]
pub fn to_f32(half: u16) -> f32 {
    let magnitude = u32::from(half & 0x7fff);
    let single = match magnitude as u16 {
        ..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        INFINITY.. => magnitude << 13 | f32::INFINITY.to_bits(),
        _ => (magnitude << 13) + ((127 - 15) << 23),
    };
    f32::from_bits(u32::from(half) >> 15 << 31 | single)
}

/// The nearest, ties to even. Going through an `f32` would round twice.
#[inline(always)]
pub fn from_f64(x: f64) -> u16 {
    let magnitude = if x.abs() < SMALLEST_NORMAL {
        // Beside 2^28 a double's last place is a subnormal half's, so the addition rounds for us.
        (x.abs() + f64::from(1 << 28)).to_bits() as u16
    } else if x.abs() < OVERFLOW {
        let bits = x.abs().to_bits() - ((1023 - 15) << 52);
        ((bits + (1 << 41) - 1 + (bits >> 42 & 1)) >> 42) as u16
    } else {
        INFINITY | u16::from(x.is_nan()) << 9
    };
    u16::from(x.is_sign_negative()) << 15 | magnitude
}
