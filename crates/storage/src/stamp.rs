//! The frame shared by the commit record, the tail marker and the journal's trailer.
//!
//! ```text
//! 0       8n  fields, little-endian
//! 8n      8   XXH64 of the fields, seed 0
//! 8n + 8  7   magic
//! 8n + 15 1   version: 1
//! ```
//!
//! The magic and version come last so that they are found from the end whatever a later version adds.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use twox_hash::XxHash64;

const VERSION: u8 = 1;

/// A kind of stamp with `N` fields, named by its magic.
pub(crate) struct Stamp<const N: usize>(pub(crate) [u8; 7]);

impl<const N: usize> Stamp<N> {
    pub(crate) const fn size(&self) -> usize {
        8 * N + 16
    }

    pub(crate) fn encode(&self, fields: [u64; N]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        bytes.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
        bytes.extend(XxHash64::oneshot(0, &bytes).to_le_bytes());
        bytes.extend(self.0);
        bytes.push(VERSION);
        bytes
    }

    pub(crate) fn decode(&self, bytes: &[u8]) -> Option<[u64; N]> {
        let fields = bytes.as_chunks().0.first_chunk::<N>()?.map(u64::from_le_bytes);
        let expected = self.encode(fields);
        // A fuzzer cannot forge checksums, and would get no further.
        let is_whole =
            if cfg!(fuzzing) { bytes.ends_with(&expected[8 * N + 8..]) } else { expected == bytes };
        is_whole.then_some(fields)
    }

    /// The version of the stamp that `bytes` end in, if it is later than ours.
    pub(crate) fn later_version(&self, bytes: &[u8]) -> Option<u8> {
        let (&version, rest) = bytes.split_last()?;
        (rest.ends_with(&self.0) && version > VERSION).then_some(version)
    }
}

/// A number that no other call, in any process, is likely to give.
pub(crate) fn unique_number() -> u64 {
    // A forked child inherits the hasher's keys, hence the process and the time.
    RandomState::new().hash_one((crate::process::Process::current(), SystemTime::now()))
}
