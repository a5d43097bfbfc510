//! Running a loop with AVX2 where the processor has it.
#![allow(unsafe_code)]

/// Which instructions kernels may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instructions {
    Best,
    /// Tests compare these with the best.
    Portable,
}

impl Instructions {
    /// Runs `work`, which must be `#[inline(always)]`, compiled for these instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            #[target_feature(enable = "avx2")]
            fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: AVX2 was just detected.
            return unsafe { with_avx2(work) };
        }
        work()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    pub fn has_avx2(self) -> bool {
        self == Self::Best && is_x86_feature_detected!("avx2")
    }
}
