//! Compiles each kernel twice, and picks the wider at run time.
#![allow(unsafe_code)]

/// Whether to use the wide instructions, if the processor has them.
#[derive(Clone, Copy)]
pub(super) struct Simd(pub bool);

impl Simd {
    /// The closure, and what it calls, must be `#[inline(always)]` to be compiled with them.
    #[inline(always)]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.0 && is_x86_feature_detected!("avx2") {
            // SAFETY: AVX2 was just detected.
            return unsafe { with_avx2(kernel) };
        }
        portable(kernel)
    }
}

#[inline(never)]
fn portable<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

impl Simd {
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
