//! Loading bytes into the cache while the processor is busy with others.
#![allow(unsafe_code)]

use hyperslab_memory::CACHE_LINE;

/// Bytes that will soon be read.
#[derive(Default)]
pub(crate) struct Upcoming<'a>(pub &'a [u8]);

impl Upcoming<'_> {
    /// Starts to load the next cache line, if any is left. Many at once would stall the processor.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn step(&mut self) {
        if let Some(line) = self.0.split_off(..CACHE_LINE) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
            }
        }
    }
}
