//! Column tables: a group with a dataset for each column. `docs/column-layout.md` has the layout.
//!
//! Values come and go as Arrow arrays. A column starts in its narrowest form, and is rebuilt when a value outgrows that.

pub(crate) mod arrays;
mod attributes;
mod changes;
mod column;
mod create;
mod dictionary;
mod leaf;
mod read;
mod scan;
mod slots;
mod storage;
mod table;
pub(crate) mod types;
mod views;
mod write;

pub(crate) use attributes::{is_watched, watch_members};
pub(crate) use changes::remove_rows;
pub use changes::{add_columns, append, keep_bounds, label, modify, remove_column, set_pipelines};
pub(crate) use scan::find_rows;
pub(crate) use slots::Slot;
pub use slots::Slots;
pub(crate) use storage::CHUNK_ROWS;
pub use storage::Storage;
pub use table::{ColumnTable, is_column_table};
