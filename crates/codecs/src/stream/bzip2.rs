//! bzip2. A chunk is one stream. The optional first parameter is the block size in units of 100 kB; PyTables
//! adds two more that the filter does not use.

use ::bzip2::{Action, Compress, Compression, Decompress, Status};

use hyperslab_memory as memory;

use super::{Filter, bad_options};
use crate::{ChunkContext, Result, buffer};

const NAME: &str = "bzip2";
/// Asks the library for its default effort on repetitive data.
const DEFAULT_WORK_FACTOR: u32 = 0;

pub(super) struct Bzip2;

fn level(params: &[u32]) -> Result<Compression> {
    match *params {
        [] => Ok(Compression::best()),
        [level @ 1..=9, ..] => Ok(Compression::new(level)),
        _ => Err(bad_options(NAME, "a level from 1 to 9", params)),
    }
}

impl Filter for Bzip2 {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let mut decoder = Decompress::new(false);
        match decoder.decompress(stored, out) {
            Ok(Status::StreamEnd) => Ok(decoder.total_out() as usize),
            Ok(Status::MemNeeded) => Err(memory::exhausted().into()),
            _ => Err(buffer::undecodable(NAME, out)),
        }
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        // The library takes up to 8 MB, and panics if the reserve cannot make up for a lack of them.
        memory::check_leniently()?;
        let mut encoder = Compress::new(level(params)?, DEFAULT_WORK_FACTOR);
        // The worst case that bzip2's manual gives.
        let limit = data.len() + data.len() / 100 + 600;
        buffer::fill_always(NAME, out, limit, |room| {
            let status = encoder.compress(data, room, Action::Finish).ok()?;
            // One call takes less than 4 GiB, and would end the stream there.
            let whole = status == Status::StreamEnd && encoder.total_in() == data.len() as u64;
            whole.then(|| encoder.total_out() as usize)
        })
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        level(options).map(|_| options.to_vec())
    }
}
