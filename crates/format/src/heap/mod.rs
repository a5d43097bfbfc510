//! The three heaps, which hold data of varying size.

mod doubling;
mod fractal;
mod global;
mod local;

pub(crate) use fractal::FractalHeap;
pub use global::{Collection, HeapId, Sequence};
pub(crate) use local::LocalHeap;
