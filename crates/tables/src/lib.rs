//! Tables: one-dimensional datasets of records, and groups of [`columns`].
//!
//! A [`Search`] runs a condition over [`Candidates`] on the engine's chunk stream. [`TableHook`] follows every
//! change of a table's rows, and keeps what depends on them right.

pub mod arrow;
mod candidates;
pub mod columns;
mod hits;
mod hook;
pub mod index;
mod projection;
mod pytables;
mod removal;
mod scan;
mod schema;
mod search;
mod stream;
mod texts;

pub use candidates::{Candidates, RowRange};
pub use hits::{Hits, Keep};
pub use hook::TableHook;
pub use projection::Projection;
pub use pytables::made_by_pytables;
pub use removal::remove_rows;
pub use schema::{
    has_nuls_inside, has_terminated_strings, is_table, natural_type, opens_as_table, row_count, table_rows,
    with_whole_strings,
};
pub use search::Search;
pub use texts::TextReader;
