//! The compression libraries, from one slice into another, with no framing of HDF5's.
//!
//! Each function returns the number of bytes written, or `None` if the input is damaged or the result does
//! not fit. Bytes of `out` past that number may change. Each thread keeps its own library contexts.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_int;

use libdeflater::{CompressionLvl, Compressor, Decompressor};
use zstd::zstd_safe::{CCtx, DCtx, InBuffer, OutBuffer, ResetDirective};

/// Only high levels need a larger context, and they are so slow that making it anew costs little.
const LARGEST_KEPT_CONTEXT: usize = 4 << 20;

thread_local! {
    static ZLIB_DECODER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
    static ZLIB_ENCODER: RefCell<Option<(i32, Compressor)>> = const { RefCell::new(None) };
    static ZSTD_DECODER: RefCell<DCtx<'static>> = RefCell::new(context(DCtx::try_create, DCtx::create));
    static ZSTD_ENCODER: RefCell<CCtx<'static>> = RefCell::new(context(CCtx::try_create, CCtx::create));
    static SNAPPY_ENCODER: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new());
}

/// Zstandard allocates for itself, so it does not get the reserve of memory unasked.
fn context<T>(try_create: fn() -> Option<T>, create: fn() -> T) -> T {
    try_create().unwrap_or_else(|| {
        hyperslab_memory::spend_reserve();
        create()
    })
}

/// The lengths of both buffers as LZ4 takes them. It need not know all of a longer `out`.
fn lz4_lengths(input: &[u8], out: &[u8]) -> Option<(c_int, c_int)> {
    Some((input.len().try_into().ok()?, out.len().try_into().unwrap_or(c_int::MAX)))
}

/// Decodes one LZ4 block, which must be all of `input`.
pub(crate) fn lz4_decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let (size, room) = lz4_lengths(input, out)?;
    // SAFETY: whatever the input holds, this call reads at most `size` bytes and writes at most `room`.
    let written =
        unsafe { lz4_sys::LZ4_decompress_safe(input.as_ptr().cast(), out.as_mut_ptr().cast(), size, room) };
    written.try_into().ok()
}

/// Decodes as much of one LZ4 block as fits.
pub(crate) fn lz4_decode_start(input: &[u8], out: &mut [u8]) -> Option<usize> {
    // lz4-sys links this function but does not declare it.
    unsafe extern "C" {
        fn LZ4_decompress_safe_partial(
            input: *const u8,
            out: *mut u8,
            size: c_int,
            wanted: c_int,
            room: c_int,
        ) -> c_int;
    }
    let (size, room) = lz4_lengths(input, out)?;
    // SAFETY: whatever the input holds, this call reads at most `size` bytes and writes at most `room`.
    let written = unsafe { LZ4_decompress_safe_partial(input.as_ptr(), out.as_mut_ptr(), size, room, room) };
    written.try_into().ok()
}

/// Encodes one LZ4 block. An `acceleration` of 1 or less is the default.
pub(crate) fn lz4_encode(input: &[u8], out: &mut [u8], acceleration: i32) -> Option<usize> {
    let (size, room) = lz4_lengths(input, out)?;
    // SAFETY: the call reads `size` bytes and writes at most `room`.
    let written = unsafe {
        lz4_sys::LZ4_compress_fast(input.as_ptr().cast(), out.as_mut_ptr().cast(), size, room, acceleration)
    };
    (written > 0).then_some(written as usize)
}

/// Encodes one LZ4 block with the slow search, at a `level` from 1 to 12.
pub(crate) fn lz4hc_encode(input: &[u8], out: &mut [u8], level: i32) -> Option<usize> {
    let (size, room) = lz4_lengths(input, out)?;
    // SAFETY: the call reads `size` bytes and writes at most `room`.
    let written = unsafe {
        lz4_sys::LZ4_compress_HC(input.as_ptr().cast(), out.as_mut_ptr().cast(), size, room, level)
    };
    (written > 0).then_some(written as usize)
}

/// Decodes one zlib stream and checks its Adler-32 sum.
pub(crate) fn zlib_decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    ZLIB_DECODER.with_borrow_mut(|decoder| decoder.zlib_decompress(input, out).ok())
}

/// Encodes one zlib stream. `level` is clamped to libdeflate's 0 to 12.
pub(crate) fn zlib_encode(input: &[u8], out: &mut [u8], level: i32) -> Option<usize> {
    let level = level.clamp(0, 12);
    ZLIB_ENCODER.with_borrow_mut(|kept| {
        let (_, encoder) = match kept {
            Some(encoder) if encoder.0 == level => encoder,
            _ => kept.insert((level, Compressor::new(CompressionLvl::new(level).ok()?))),
        };
        encoder.zlib_compress(input, out).ok()
    })
}

/// Decodes one or more Zstandard frames.
pub(crate) fn zstd_decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    ZSTD_DECODER.with_borrow_mut(|decoder| decoder.decompress(out, input).ok())
}

/// Fills `out` from the start of one Zstandard frame, and decodes no later block.
pub(crate) fn zstd_decode_start(input: &[u8], out: &mut [u8]) -> Option<usize> {
    ZSTD_DECODER.with_borrow_mut(|decoder| {
        let (mut input, mut out) = (InBuffer::around(input), OutBuffer::around(out));
        decoder.reset(ResetDirective::SessionOnly).ok()?;
        let size = decoder.decompress_stream(&mut out, &mut input).ok().map(|_| out.pos());
        if decoder.sizeof() > LARGEST_KEPT_CONTEXT {
            *decoder = context(DCtx::try_create, DCtx::create);
        }
        size
    })
}

/// Like [`zstd_decode`], for frames that were made with a dictionary.
pub(crate) fn zstd_decode_with(dictionary: &[u8], input: &[u8], out: &mut [u8]) -> Option<usize> {
    ZSTD_DECODER.with_borrow_mut(|decoder| decoder.decompress_using_dict(out, input, dictionary).ok())
}

/// Encodes one Zstandard frame that records its decoded size. The library clamps `level`.
///
/// With room for the worst case, it fails only for want of memory.
pub(crate) fn zstd_encode(input: &[u8], out: &mut [u8], level: i32) -> Option<usize> {
    ZSTD_ENCODER.with_borrow_mut(|encoder| {
        let size = encoder.compress(out, input, level).ok();
        if encoder.sizeof() > LARGEST_KEPT_CONTEXT {
            *encoder = context(CCtx::try_create, CCtx::create);
        }
        size
    })
}

/// Decodes one raw Snappy block.
pub(crate) fn snappy_decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    snap::raw::Decoder::new().decompress(input, out).ok()
}

/// Encodes one raw Snappy block. The library wants room for the worst case, whatever the result needs.
pub(crate) fn snappy_encode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    SNAPPY_ENCODER.with_borrow_mut(|encoder| encoder.compress(input, out).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    type Step = fn(&[u8], &mut [u8]) -> Option<usize>;

    #[test]
    fn only_a_small_context_is_kept() {
        let (data, mut stored) = (vec![7; 2 << 20], vec![0; 1 << 20]);
        let kept_after = |level| {
            zstd_encode(&data, &mut stored, level).unwrap();
            ZSTD_ENCODER.with_borrow(CCtx::sizeof)
        };
        let [low, high] = [3, 15].map(kept_after);
        assert!(high < low && low <= LARGEST_KEPT_CONTEXT, "{low} {high}");
    }

    #[test]
    fn round_trips_and_reports_lack_of_room() {
        let pairs: [(Step, Step); 5] = [
            (|input, out| lz4_encode(input, out, 1), lz4_decode),
            (|input, out| lz4hc_encode(input, out, 9), lz4_decode),
            (|input, out| zlib_encode(input, out, 4), zlib_decode),
            (|input, out| zstd_encode(input, out, 3), zstd_decode),
            (snappy_encode, snappy_decode),
        ];
        let data: Vec<u8> = (0..5000u32).map(|i| (i % 37) as u8).collect();
        for (encode, decode) in pairs {
            let (mut stored, mut back) = (vec![0; 6000], vec![0; 6000]);
            assert_eq!(encode(&data, &mut stored[..8]), None);
            let size = encode(&data, &mut stored).unwrap();
            assert_eq!(decode(&stored[..size], &mut back[..4999]), None);
            assert_eq!(decode(&stored[..size - 1], &mut back), None);
            assert_eq!(decode(&stored[..size], &mut back), Some(5000));
            assert_eq!(back[..5000], data);
        }
    }
}
