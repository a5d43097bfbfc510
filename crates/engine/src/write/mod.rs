//! The one write path. Every change goes through an [`Editor`] into the file's transaction.

mod attributes;
mod chunk_store;
mod chunked;
mod commit;
mod create;
mod delete;
mod editor;
mod elements;
mod fill;
mod flat;
mod heap;
mod heap_sweep;
mod links;
mod overlay;
mod placing;
mod raw_chunks;
mod resize;
mod short;
mod space;
mod transpose;
mod write_cache;
mod writer;

pub(crate) use commit::{begin, commit, create_root, finish, rollback};
pub(crate) use create::empty_chunks;
pub use create::{NewDataset, NewLayout, StoredType};
pub(crate) use delete::skip_damage;
pub use editor::Editor;
pub use elements::Elements;
pub use overlay::Loans;
pub(crate) use placing::Batch;
pub use transpose::transpose;
pub(crate) use writer::Writer;
