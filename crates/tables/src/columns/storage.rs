//! A table's choice of chunks and filters.

use hyperslab_codecs::{self as codecs, ChunkContext};
use hyperslab_engine::{Editor, Error, Reader, Result};
use hyperslab_format::message::Filter;

use super::attributes;

const STORAGE: &[u8] = b"hyperslab_storage";
/// The rows of a chunk, once a column has so many. It is a whole number of an index's blocks.
pub const CHUNK_ROWS: u64 = 1 << 15;
const CHUNK_BYTES: u64 = 256 << 10;
/// A short column has smaller chunks, as each commit encodes all of the last one.
const SMALL_CHUNK_SHARE: u64 = 16;
/// A later pipeline is slower, and has to save this share to be taken.
const LEAST_GAIN: f64 = 0.04;

#[derive(Clone, Default)]
pub struct Storage {
    /// In rows, if the user has chosen it.
    pub chunk: Option<u64>,
    /// Each dataset gets the one that suits its values. There is at least one.
    pub pipelines: Vec<Vec<Filter>>,
    /// Whether nothing may depend on the values, because all versions of a dataset are stored alike.
    pub is_steady: bool,
}

impl Storage {
    /// Text: the rows of a chunk or 0, `steady` or `adaptive`, and a line for each filter of each pipeline.
    pub(super) fn store(&self, table: &mut Editor) -> Result<()> {
        let line = |filter: &Filter| {
            let params: Vec<_> = filter.params.iter().map(u32::to_string).collect();
            let name = String::from_utf8_lossy(&filter.name).replace('\n', " ");
            format!("{} {} {} {name}", filter.id, u8::from(filter.optional), params.join(","))
        };
        let mut texts = vec![self.chunk.unwrap_or(0).to_string()];
        texts.push(if self.is_steady { "steady" } else { "adaptive" }.into());
        texts.extend(self.pipelines.iter().map(|it| it.iter().map(line).collect::<Vec<_>>().join("\n")));
        attributes::set_texts(table, STORAGE, &texts)
    }

    pub fn load(table: &Reader) -> Result<Self> {
        let filter = |line: &str| {
            let [id, optional, params, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let params = params.split_terminator(',').map(|it| it.parse().ok()).collect::<Option<_>>()?;
            Some(Filter { id: id.parse().ok()?, optional: optional == "1", params, name: name.into() })
        };
        let parse = |texts: Vec<String>| {
            let [chunk, manner, pipelines @ ..] = &texts[..] else { return None };
            let pipelines: Vec<_> =
                pipelines.iter().map(|it| it.lines().map(filter).collect()).collect::<Option<_>>()?;
            let chunk = Some(chunk.parse().ok()?).filter(|&rows| rows > 0);
            (!pipelines.is_empty()).then(|| Self { chunk, pipelines, is_steady: manner == "steady" })
        };
        let damaged = || Error::damaged("its attribute hyperslab_storage cannot be read");
        attributes::texts(table, STORAGE)?.and_then(parse).ok_or_else(damaged)
    }

    /// The elements of a chunk of a long dataset. `has_rows` unless they are the bytes of strings.
    pub(super) fn full_chunk(&self, size: usize, has_rows: bool) -> u64 {
        let bounded = 1 << (CHUNK_BYTES / size as u64).max(1).ilog2();
        if has_rows { self.chunk.unwrap_or(CHUNK_ROWS.min(bounded)) } else { bounded }
    }

    pub(super) fn chunk_for(&self, length: u64, size: usize, has_rows: bool) -> u64 {
        let full = self.full_chunk(size, has_rows);
        let is_set = self.is_steady || (has_rows && self.chunk.is_some());
        if is_set || length >= full { full } else { full.div_ceil(SMALL_CHUNK_SHARE) }
    }

    /// The pipeline that stores a sample of elements best.
    pub(super) fn pipeline_for(&self, sample: &[u8], size: usize) -> &[Filter] {
        let mut best = (&self.pipelines[0], f64::INFINITY);
        for pipeline in self.pipelines.iter().filter(|_| self.pipelines.len() > 1 && !sample.is_empty()) {
            let bytes = stored_size(pipeline, sample, size).map_or(f64::INFINITY, |bytes| bytes as f64);
            if bytes < best.1 * (1.0 - LEAST_GAIN) {
                best = (pipeline, bytes);
            }
        }
        best.0
    }
}

/// `None` if a filter is not built in, or refuses.
fn stored_size(pipeline: &[Filter], sample: &[u8], size: usize) -> Option<usize> {
    let chunk_shape = &[(sample.len() / size) as u64];
    let context =
        ChunkContext { chunk_shape, element_size: size, base_size: size, number: None, fill_value: None };
    let mut bytes = sample.to_vec();
    for filter in pipeline {
        let params =
            codecs::handles(filter.id).then(|| codecs::complete_params(filter.id, &filter.params, &context));
        let mut encoded = Vec::new();
        if codecs::encode(filter.id, &params?.ok()?, &bytes, &mut encoded).ok()? {
            bytes = encoded;
        }
    }
    Some(bytes.len())
}
