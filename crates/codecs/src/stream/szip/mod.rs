//! Szip: the adaptive Rice coding of CCSDS 121.0-B, laid out as libaec and the original library do.
//!
//! ```text
//! u32  decoded size, little-endian
//! ...  scanlines, each padded to whole blocks of samples, with no gaps between their bits
//! ```
//!
//! A block opens with an option number of 3 to 5 bits. "Unary" is that many zeros and a one.
//!
//! ```text
//! 0, then bit 0   a run of blocks of zeros, its length in unary
//! 0, then bit 1   each pair of samples as one unary number
//! k + 1           each sample's high part in unary, then each sample's low k bits
//! all ones        each sample in full
//! ```
//!
//! With prediction, each sample is replaced by its difference from the one before. A scanline's first sample
//! is the reference: it comes in full straight after the option, and counts as zero in a run or a pair.

mod decode;
mod encode;
mod params;
mod predict;
mod samples;

use self::params::Params;
use super::Filter;
use super::bits::{BitReader, BitWriter};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "szip";
/// A run of zero blocks never crosses a multiple of this many blocks in its scanline.
const SEGMENT_BLOCKS: usize = 64;
/// The run code for "to the end of the segment". Codes below it are one less than the run, those above equal
/// to it.
const REST_OF_SEGMENT: usize = 4;

pub(super) struct Szip;

impl Filter for Szip {
    fn decode(&self, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let params = Params::parse(params)?;
        let (size, body) = stored.split_first_chunk().ok_or_else(cut_short)?;
        let out = buffer::claim(NAME, out, u32::from_le_bytes(*size).into())?;
        let size = params.recoverable_size(out.len());
        let count = size.div_ceil(params.sample_size);
        let mut reader = BitReader::new(body);
        let mut line = vec![0; params.padded_line()];
        for start in (0..count).step_by(params.line) {
            let wanted = params.line.min(count - start);
            decode::line(&params, &mut reader, &mut line, wanted)?;
            let samples = &mut line[..wanted];
            if !params.holds(samples) {
                return Err(Error::damaged(NAME, format!("a sample has more than {} bits", params.bits)));
            }
            if params.predicts {
                predict::restore(samples, params.max_sample());
            }
            samples::scatter(&params, samples, start, &mut out[..size]);
        }
        Ok(size)
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let params = Params::parse(params)?;
        buffer::fill(out, data.len(), |room| shrink(&params, data, room))
    }

    fn complete_params(&self, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
        params::complete(options, context)
    }
}

fn cut_short() -> Error {
    Error::cut_short(NAME)
}

/// `None` if the result does not fit, or `data` is not whole pixels of the declared bits.
fn shrink(params: &Params, data: &[u8], out: &mut [u8]) -> Option<usize> {
    if !data.len().is_multiple_of(params.sample_size * params.planes) {
        return None;
    }
    let (size, body) = out.split_first_chunk_mut()?;
    *size = u32::try_from(data.len()).ok()?.to_le_bytes();
    let count = data.len() / params.sample_size;
    let mut writer = BitWriter::new(body);
    let (mut samples, mut line) = (vec![0; params.line], vec![0; params.padded_line()]);
    for start in (0..count).step_by(params.line) {
        let samples = &mut samples[..params.line.min(count - start)];
        samples::gather(params, data, start, samples);
        if !params.holds(samples) {
            return None;
        }
        let (used, padding) = line.split_at_mut(samples.len());
        padding.fill(0);
        if params.predicts {
            predict::differences(samples, params.max_sample(), used);
        } else {
            used.copy_from_slice(samples);
        }
        encode::line(params, params.predicts.then_some(samples[0]), &line, &mut writer);
        writer.size()?;
    }
    Some(size.len() + writer.size()?)
}
