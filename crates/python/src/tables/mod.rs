//! Tables: their rows, their queries and their indexes.

mod arrow;
mod column_table;
mod columns;
mod import;
mod index;
mod pack;
mod rows;
mod search;
mod variables;

pub use arrow::ArrowColumn;
pub use index::{PyOrder, PySortedRecords};
pub use pack::pack_records;
pub use rows::{read_rows, remove_rows, row_dtype};
pub use search::PySearch;
