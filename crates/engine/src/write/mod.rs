//! The one write path. Every change goes through an [`Editor`] into the file's transaction.

mod attributes;
mod chunked;
mod create;
mod editor;
mod elements;
mod flat;
mod links;
mod raw_chunks;
mod resize;
mod short_chunks;
mod transpose;
mod values;

pub use create::{NewDataset, NewLayout, StoredType};
pub(crate) use create::{check_chunk_shape, empty_chunks};
pub use editor::Editor;
pub use elements::Elements;
pub use transpose::transpose;
