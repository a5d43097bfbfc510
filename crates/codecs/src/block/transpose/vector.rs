//! The few vector operations that the kernels need, for each instruction set.
#![allow(unsafe_code)]

/// The bytes in a lane, within which `zip` works.
pub(super) const LANE: usize = 16;

/// A register of one or more lanes. Holding one proves that the processor has its instructions.
pub(super) trait Vector: Copy {
    const BYTES: usize;

    /// Loads lane `i` from `from + i * lane_stride`.
    ///
    /// # Safety
    /// Each of those lanes must be readable.
    #[inline(always)]
    unsafe fn load_lanes(self, from: *const u8, _lane_stride: usize) -> Self {
        const { assert!(Self::BYTES == LANE) };
        // SAFETY: the caller vouches for the only lane.
        unsafe { self.load(from) }
    }

    /// # Safety
    /// `BYTES` bytes must be readable.
    unsafe fn load(self, from: *const u8) -> Self;

    /// # Safety
    /// `LANE` bytes must be writable.
    #[inline(always)]
    unsafe fn store_lane(self, _lane: usize, to: *mut u8) {
        const { assert!(Self::BYTES == LANE) };
        // SAFETY: the caller vouches for the only lane.
        unsafe { self.store(to) }
    }

    /// # Safety
    /// `BYTES` bytes must be writable.
    unsafe fn store(self, to: *mut u8);

    fn or(self, other: Self) -> Self;

    fn is_zero(self) -> bool;

    /// Alternates the bytes of both, lane by lane: their first halves, then their second halves.
    fn zip(self, other: Self) -> (Self, Self);

    /// In each byte, swaps the bits `mask << SHIFT` of `self` with the bits `mask` of `other`.
    fn swap_bits<const SHIFT: i32>(self, other: Self, mask: u8) -> (Self, Self);
}

#[cfg(target_arch = "x86_64")]
pub(super) use x86::{Avx2, Sse2 as Baseline};

#[cfg(target_arch = "aarch64")]
pub(super) use arm::Neon as Baseline;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Vector;

    #[derive(Clone, Copy)]
    pub struct Sse2(__m128i);

    impl Sse2 {
        pub fn new() -> Self {
            // SAFETY: every x86-64 processor has SSE2.
            Self(unsafe { _mm_setzero_si128() })
        }
    }

    impl Vector for Sse2 {
        const BYTES: usize = 16;

        #[inline(always)]
        unsafe fn load(self, from: *const u8) -> Self {
            // SAFETY: the caller vouches for the bytes.
            Self(unsafe { _mm_loadu_si128(from.cast()) })
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut u8) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { _mm_storeu_si128(to.cast(), self.0) }
        }

        #[inline(always)]
        fn or(self, other: Self) -> Self {
            // SAFETY: every x86-64 processor has SSE2.
            Self(unsafe { _mm_or_si128(self.0, other.0) })
        }

        #[inline(always)]
        fn is_zero(self) -> bool {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, _mm_setzero_si128())) == 0xffff }
        }

        #[inline(always)]
        fn zip(self, other: Self) -> (Self, Self) {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe { (Self(_mm_unpacklo_epi8(self.0, other.0)), Self(_mm_unpackhi_epi8(self.0, other.0))) }
        }

        #[inline(always)]
        fn swap_bits<const SHIFT: i32>(self, other: Self, mask: u8) -> (Self, Self) {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe {
                let differ = _mm_xor_si128(_mm_srli_epi16::<SHIFT>(self.0), other.0);
                let flip = _mm_and_si128(differ, _mm_set1_epi8(mask as i8));
                (
                    Self(_mm_xor_si128(self.0, _mm_slli_epi16::<SHIFT>(flip))),
                    Self(_mm_xor_si128(other.0, flip)),
                )
            }
        }
    }

    #[derive(Clone, Copy)]
    pub struct Avx2(__m256i);

    impl Avx2 {
        #[target_feature(enable = "avx2")]
        pub fn new() -> Self {
            Self(_mm256_setzero_si256())
        }
    }

    impl Vector for Avx2 {
        const BYTES: usize = 32;

        #[inline(always)]
        unsafe fn load_lanes(self, from: *const u8, lane_stride: usize) -> Self {
            // SAFETY: `self` proves AVX2, and the caller vouches for both lanes.
            Self(unsafe { _mm256_loadu2_m128i(from.add(lane_stride).cast(), from.cast()) })
        }

        #[inline(always)]
        unsafe fn load(self, from: *const u8) -> Self {
            // SAFETY: `self` proves AVX2, and the caller vouches for the bytes.
            Self(unsafe { _mm256_loadu_si256(from.cast()) })
        }

        #[inline(always)]
        unsafe fn store_lane(self, lane: usize, to: *mut u8) {
            // SAFETY: `self` proves AVX2, and the caller vouches for the bytes.
            unsafe {
                let half = if lane == 0 {
                    _mm256_castsi256_si128(self.0)
                } else {
                    _mm256_extracti128_si256::<1>(self.0)
                };
                _mm_storeu_si128(to.cast(), half);
            }
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut u8) {
            // SAFETY: `self` proves AVX2, and the caller vouches for the bytes.
            unsafe { _mm256_storeu_si256(to.cast(), self.0) }
        }

        #[inline(always)]
        fn or(self, other: Self) -> Self {
            // SAFETY: `self` proves AVX2.
            Self(unsafe { _mm256_or_si256(self.0, other.0) })
        }

        #[inline(always)]
        fn is_zero(self) -> bool {
            // SAFETY: `self` proves AVX2.
            unsafe { _mm256_testz_si256(self.0, self.0) != 0 }
        }

        #[inline(always)]
        fn zip(self, other: Self) -> (Self, Self) {
            // SAFETY: `self` proves AVX2.
            unsafe {
                (Self(_mm256_unpacklo_epi8(self.0, other.0)), Self(_mm256_unpackhi_epi8(self.0, other.0)))
            }
        }

        #[inline(always)]
        fn swap_bits<const SHIFT: i32>(self, other: Self, mask: u8) -> (Self, Self) {
            // SAFETY: `self` proves AVX2.
            unsafe {
                let differ = _mm256_xor_si256(_mm256_srli_epi16::<SHIFT>(self.0), other.0);
                let flip = _mm256_and_si256(differ, _mm256_set1_epi8(mask as i8));
                let shifted = _mm256_slli_epi16::<SHIFT>(flip);
                (Self(_mm256_xor_si256(self.0, shifted)), Self(_mm256_xor_si256(other.0, flip)))
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::Vector;

    #[derive(Clone, Copy)]
    pub struct Neon(uint8x16_t);

    impl Neon {
        pub fn new() -> Self {
            // SAFETY: every AArch64 target with `std` has NEON.
            Self(unsafe { vdupq_n_u8(0) })
        }
    }

    impl Vector for Neon {
        const BYTES: usize = 16;

        #[inline(always)]
        unsafe fn load(self, from: *const u8) -> Self {
            // SAFETY: the caller vouches for the bytes.
            Self(unsafe { vld1q_u8(from) })
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut u8) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { vst1q_u8(to, self.0) }
        }

        #[inline(always)]
        fn or(self, other: Self) -> Self {
            // SAFETY: `self` proves NEON.
            Self(unsafe { vorrq_u8(self.0, other.0) })
        }

        #[inline(always)]
        fn is_zero(self) -> bool {
            // SAFETY: `self` proves NEON.
            unsafe { vmaxvq_u32(vreinterpretq_u32_u8(self.0)) == 0 }
        }

        #[inline(always)]
        fn zip(self, other: Self) -> (Self, Self) {
            // SAFETY: `self` proves NEON.
            unsafe { (Self(vzip1q_u8(self.0, other.0)), Self(vzip2q_u8(self.0, other.0))) }
        }

        #[inline(always)]
        fn swap_bits<const SHIFT: i32>(self, other: Self, mask: u8) -> (Self, Self) {
            // SAFETY: `self` proves NEON.
            unsafe {
                let mask = vdupq_n_u8(mask);
                let first = vbslq_u8(vshlq_n_u8::<SHIFT>(mask), vshlq_n_u8::<SHIFT>(other.0), self.0);
                (Self(first), Self(vbslq_u8(mask, vshrq_n_u8::<SHIFT>(self.0), other.0)))
            }
        }
    }
}
