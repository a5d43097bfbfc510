//! Running a chunk through a dataset's filters.

use std::borrow::Cow;
use std::sync::Mutex;

use hyperslab_codecs::block::BlockEncoder;
pub use hyperslab_codecs::handles as is_builtin_filter;
use hyperslab_codecs::{block, id, stream};
use hyperslab_format::message::{Datatype, Filter};
use hyperslab_memory::{self as memory, Scratch};

use crate::error::quoted;
use crate::runtime::host::{self, FilterCall};
use crate::runtime::{lock, pool};
use crate::{Error, ErrorKind, Result};

/// How much of one chunk a thread compresses at a time.
const ENCODE_TASK_BYTES: usize = 512 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Pipeline<'a> {
    pub filters: &'a [Filter],
    /// The dataset's type and chunk shape, unless the bytes are metadata.
    pub dataset: Option<(&'a Datatype, &'a [u64])>,
}

impl<'a> Pipeline<'a> {
    /// The filters that a chunk with this mask went through, in the writer's order.
    fn applied(self, mask: u32) -> impl DoubleEndedIterator<Item = &'a Filter> {
        self.filters.iter().enumerate().filter(move |(bit, _)| mask >> bit & 1 == 0).map(|(_, filter)| filter)
    }

    /// Whether a chunk with this mask is stored as it is.
    pub fn is_raw(self, mask: u32) -> bool {
        self.applied(mask).next().is_none()
    }

    pub fn is_builtin(self) -> bool {
        self.filters.iter().all(|filter| is_builtin_filter(filter.id))
    }

    /// Whether decoding certainly gives back the bytes that were encoded.
    pub fn is_lossless(self) -> bool {
        self.is_builtin()
            && self.filters.iter().all(|filter| ![id::SCALE_OFFSET, id::NBIT].contains(&filter.id))
    }

    /// The only filter applied, if it stores blocks, and whether a checksum follows it.
    pub fn block_codec(self, mask: u32) -> Option<(&'a Filter, bool)> {
        let mut applied = self.applied(mask);
        let codec = applied.next().filter(|filter| filter.id != id::SHUFFLE && block::handles(filter.id))?;
        match (applied.next(), applied.next()) {
            (None, _) => Some((codec, false)),
            (Some(Filter { id: id::FLETCHER32, .. }), None) => Some((codec, true)),
            _ => None,
        }
    }

    /// Whether the start of a chunk can be decoded alone. Deflate's checksum, for one, comes last.
    pub fn decodes_start(self, mask: u32) -> bool {
        self.applied(mask).map(|filter| filter.id).eq([id::ZSTD])
    }

    /// The mask that leaves a chunk shuffled, if its first filter was a shuffle of whole elements.
    pub fn without_shuffle(self, mask: u32) -> Option<u32> {
        let (first, size) = (self.filters.first()?, u32::try_from(self.dataset?.0.size).ok()?);
        (mask & 1 == 0 && first.id == id::SHUFFLE && first.params.first() == Some(&size)).then_some(mask | 1)
    }

    /// Undoes the filters, which must give exactly the bytes of `out`.
    pub fn decode(self, mask: u32, stored: &[u8], out: &mut [u8]) -> Result<()> {
        expect_size(self.decode_some(mask, stored, out)?, out.len())
    }

    /// Undoes the filters into the start of `out`, and returns how many bytes they give.
    pub fn decode_some(self, mask: u32, stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let mut stages = self.applied(mask).rev().peekable();
        let (mut between, mut size): (Option<Scratch>, _) = (None, stored.len());
        while let Some(filter) = stages.next() {
            let input = &between.as_deref().unwrap_or(stored)[..size];
            if filter.id == id::FLETCHER32 {
                size = stream::strip_fletcher32(input)?.len();
            } else if stages.peek().is_none() {
                return self.undo(filter, input, out);
            } else {
                // An earlier filter may have grown the chunk, though no real one comes near this.
                let mut output = Scratch::new(out.len() + out.len() / 2 + (1 << 16))?;
                size = self.undo(filter, input, &mut output)?;
                between = Some(output);
            }
        }
        expect_size(size, size.min(out.len()))?;
        out[..size].copy_from_slice(&between.as_deref().unwrap_or(stored)[..size]);
        Ok(size)
    }

    fn undo(self, filter: &Filter, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let built_in = is_builtin_filter(filter.id)
            .then(|| hyperslab_codecs::decode(filter.id, &filter.params, input, out));
        let variant = match built_in {
            Some(Err(error @ hyperslab_codecs::Error::Unsupported { .. })) => Some(error),
            Some(result) => return Ok(result?),
            None => None,
        };
        let decoded = self.run_hosted(filter, input, false, variant)?;
        expect_size(decoded.len(), decoded.len().min(out.len()))?;
        out[..decoded.len()].copy_from_slice(&decoded);
        Ok(decoded.len())
    }

    /// Applies the filters. Returns the stored chunk, in parts, and the mask of the filters skipped.
    pub fn encode<'d>(self, data: &'d [u8]) -> Result<(Vec<Cow<'d, [u8]>>, u32)> {
        let (mut parts, mut mask) = (vec![Cow::Borrowed(data)], 0);
        for (bit, filter) in self.filters.iter().enumerate() {
            if parts.len() != 1 {
                parts = vec![Cow::Owned(memory::concat(&parts)?)];
            }
            match self.apply(filter, &parts[0])? {
                Some(output) => parts = output.into_iter().map(Cow::Owned).collect(),
                None => mask |= 1 << bit,
            }
        }
        Ok((parts, mask))
    }

    /// The filter's output, in parts, or `None` if the chunk is to be stored without it.
    fn apply(self, filter: &Filter, input: &[u8]) -> Result<Option<Vec<Vec<u8>>>> {
        if !is_builtin_filter(filter.id) {
            return match self.run_hosted(filter, input, true, None)? {
                output if !output.is_empty() => Ok(Some(vec![output])),
                _ if filter.optional => Ok(None),
                _ => Err(Error::unsupported(format!("filter {} cannot encode a chunk", filter.id))),
            };
        }
        let mut output = Vec::new();
        let applied = match BlockEncoder::new(filter.id, &filter.params, input.len()) {
            Ok(Some(encoder)) => return encode_blocks(&encoder, input),
            Ok(None) => hyperslab_codecs::encode(filter.id, &filter.params, input, &mut output),
            Err(error) => Err(error),
        };
        match applied {
            Err(variant @ hyperslab_codecs::Error::Unsupported { .. }) => {
                Ok(Some(vec![self.run_hosted(filter, input, true, Some(variant))?]))
            }
            // libhdf5 gives its own filters parameters that they cannot use, as szip on strings, and skips them.
            Err(hyperslab_codecs::Error::Damaged { .. })
                if filter.optional && [id::SZIP, id::NBIT, id::SCALE_OFFSET].contains(&filter.id) =>
            {
                Ok(None)
            }
            applied => Ok(applied?.then(|| vec![output])),
        }
    }

    /// Runs a filter, or a `variant` of one, that is not built in.
    fn run_hosted(
        self,
        filter: &Filter,
        bytes: &[u8],
        encode: bool,
        variant: Option<hyperslab_codecs::Error>,
    ) -> Result<Vec<u8>> {
        host::run_filter(&FilterCall { encode, filter, bytes, dataset: self.dataset })?.ok_or_else(|| {
            let name =
                if filter.name.is_empty() { String::new() } else { format!(" ({})", quoted(&filter.name)) };
            let cause = variant.map_or_else(|| "it is not built in".to_owned(), |error| error.to_string());
            let advice = "pip install hdf5plugin, which has most filters, or call hyperslab.register_filter";
            Error::new(
                ErrorKind::MissingFilter,
                format!("filter {}{name} is needed, and {cause}; {advice}", filter.id),
            )
        })
    }
}

fn encode_blocks(encoder: &BlockEncoder, input: &[u8]) -> Result<Option<Vec<Vec<u8>>>> {
    let blocks_per_task = encoder.count().div_ceil(input.len().div_ceil(ENCODE_TASK_BYTES).max(1)).max(1);
    let runs = Mutex::new(Vec::new());
    pool::for_each(encoder.count().div_ceil(blocks_per_task), |task| {
        let first = task * blocks_per_task;
        let run = encoder.encode(input, first..encoder.count().min(first + blocks_per_task))?;
        lock(&runs).push(run);
        Ok(())
    })?;
    Ok(encoder.finish(std::mem::take(&mut lock(&runs)))?)
}

fn expect_size(found: usize, expected: usize) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::damaged(format!("it decodes to {found} bytes, not {expected}")))
    }
}
