//! The three heaps, which hold data of varying size.

mod doubling;
mod fractal;
mod global;
mod global_edit;
mod local;
mod local_edit;

pub(crate) use fractal::{FractalHeap, HeapPass};
pub use global::{Collection, HeapId, Sequence};
pub use global_edit::GlobalHeapWriter;
pub(crate) use local::LocalHeap;
