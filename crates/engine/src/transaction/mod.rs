//! The changes to one file since its last commit. Objects go by their addresses here.

mod chunk_store;
mod commit;
mod delete;
mod fill;
mod free_space;
mod heap;
mod placing;
pub(crate) mod scales;
mod swmr;
mod write_txn;
mod writer;

pub(crate) use commit::check_closable;
pub(crate) use delete::{skip_damage, skip_unreadable};
pub(crate) use fill::for_each_part_outside;
pub use heap::HeapBatch;
pub(crate) use placing::{Batch, Placed};
pub use write_txn::WriteTxn;
pub(crate) use writer::Writer;
