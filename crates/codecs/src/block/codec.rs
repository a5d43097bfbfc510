//! The compressors that run inside a block.

use crate::libraries;
use crate::lz::{blosclz, lz4};

/// A compressed stream's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    BloscLz,
    Lz4,
    /// LZ4 that is mostly long runs.
    SparseLz4,
    Snappy,
    Zlib,
    Zstd,
}

impl Codec {
    /// Whether `input` decoded to exactly fill `out`.
    pub(super) fn decode(self, input: &[u8], out: &mut [u8]) -> bool {
        let written = match self {
            Self::BloscLz => blosclz::decode(input, out),
            Self::Lz4 => libraries::lz4_decode(input, out),
            Self::SparseLz4 => lz4::decode(input, out),
            Self::Snappy => libraries::snappy_decode(input, out),
            Self::Zlib => libraries::zlib_decode(input, out),
            Self::Zstd => libraries::zstd_decode(input, out),
        };
        written == Some(out.len())
    }

    /// The same, where only the first `wanted` bytes matter. Damage after them may go unnoticed.
    pub(super) fn decode_start(self, input: &[u8], out: &mut [u8], wanted: usize) -> bool {
        // The decoder that can stop early is a little slower.
        if self == Self::Lz4 && wanted < out.len() - out.len() / 16 {
            return libraries::lz4_decode_start(input, &mut out[..wanted]) == Some(wanted);
        }
        self.decode(input, out)
    }
}

/// A way to produce one of the formats.
#[derive(Clone, Copy, Debug)]
pub(super) enum Compressor {
    BloscLz,
    Lz4 { acceleration: i32 },
    Lz4Hc { level: i32 },
    SparseLz4,
    Snappy,
    Zlib { level: i32 },
    Zstd { level: i32 },
}

impl Compressor {
    pub(super) fn codec(self) -> Codec {
        match self {
            Self::BloscLz => Codec::BloscLz,
            Self::Lz4 { .. } | Self::Lz4Hc { .. } => Codec::Lz4,
            Self::SparseLz4 => Codec::SparseLz4,
            Self::Snappy => Codec::Snappy,
            Self::Zlib { .. } => Codec::Zlib,
            Self::Zstd { .. } => Codec::Zstd,
        }
    }

    /// Room in which every compressor can encode `len` bytes. Snappy asks for the most.
    pub(super) fn bound(len: usize) -> usize {
        len + len / 6 + 128
    }

    /// The size of the stream, if it fits in `out`. `upcoming` is the next input, or its source.
    pub(super) fn encode(self, input: &[u8], out: &mut [u8], upcoming: &[u8]) -> Option<usize> {
        match self {
            Self::BloscLz => blosclz::encode(input, out),
            Self::Lz4 { acceleration } => libraries::lz4_encode(input, out, acceleration),
            Self::Lz4Hc { level } => libraries::lz4hc_encode(input, out, level),
            Self::SparseLz4 => lz4::encode(input, out, upcoming),
            Self::Snappy => libraries::snappy_encode(input, out),
            Self::Zlib { level } => libraries::zlib_encode(input, out, level),
            Self::Zstd { level } => libraries::zstd_encode(input, out, level),
        }
    }
}
