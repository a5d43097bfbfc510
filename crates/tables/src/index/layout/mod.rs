//! The bytes of an index. Each structure's checksum is in the one above it, up to the summary.

mod bytes;
mod key;
mod packing;
mod run;
mod summary;

pub(super) use bytes::checksum;
pub(super) use key::{Entry, Key};
pub(super) use run::{Extent, PAGE_ENTRIES, Page, Pages, decode_directory, encode_directory};
pub use summary::Kind;
pub(super) use summary::{BLOCK_ROWS, Block, Run, Summary};
