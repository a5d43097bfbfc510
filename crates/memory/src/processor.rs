//! What hot loops ask of the processor: its widest instructions, and bytes in its cache.
#![allow(unsafe_code)]

pub const CACHE_LINE: usize = 64;

/// Starts to load the cache line of `byte`.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(byte: &u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast());
    }
}

/// Which instructions kernels may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instructions {
    /// AVX2, where the processor has it.
    Best,
    /// Tests compare these with the best.
    Portable,
}

impl Instructions {
    /// Runs `work`. It, and what it calls, must be `#[inline(always)]` to be compiled for these instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            // SAFETY: AVX2 was just detected.
            return unsafe { with_avx2(work) };
        }
        portable(work)
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    pub fn has_avx2(self) -> bool {
        self == Self::Best && is_x86_feature_detected!("avx2")
    }

    #[inline(always)]
    pub fn map<A: Copy, T>(self, a: &[A], out: &mut [T], f: impl Fn(A) -> T) {
        self.run(
            #[inline(always)]
            || out.iter_mut().zip(a).for_each(|(out, &a)| *out = f(a)),
        );
    }

    #[inline(always)]
    pub fn zip<A: Copy, B: Copy, T>(self, a: &[A], b: &[B], out: &mut [T], f: impl Fn(A, B) -> T) {
        self.run(
            #[inline(always)]
            || out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = f(a, b)),
        );
    }
}

#[inline(never)]
fn portable<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}
