//! Counts of the work done for one file.

use crate::runtime::Counter;

#[derive(Debug, Default)]
pub struct IoStats {
    pub(crate) reads: Counter,
    pub(crate) bytes_read: Counter,
    pub(crate) chunks_decoded: Counter,
    pub(crate) blocks_decoded: Counter,
    pub(crate) chunks_encoded: Counter,
    pub(crate) cache_hits: Counter,
    pub(crate) nodes_loaded: Counter,
}

impl IoStats {
    /// Each count with its name.
    pub fn counts(&self) -> [(&'static str, u64); 7] {
        [
            ("reads", &self.reads),
            ("bytes_read", &self.bytes_read),
            ("chunks_decoded", &self.chunks_decoded),
            ("blocks_decoded", &self.blocks_decoded),
            ("chunks_encoded", &self.chunks_encoded),
            ("cache_hits", &self.cache_hits),
            ("nodes_loaded", &self.nodes_loaded),
        ]
        .map(|(name, counter)| (name, counter.get()))
    }
}
