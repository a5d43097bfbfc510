//! Tests rows, a batch at a time, so that every intermediate column stays in the first-level cache.

mod arithmetic;
mod lane;
mod load;
mod mask;
mod matcher;
mod overflow;
mod plan;
mod prefix;
mod program;
mod rows;
mod step;
mod text;

pub use matcher::{Matcher, Overflow};
pub(crate) use plan::Plan;
pub(crate) use program::evaluate_constant;
pub use rows::{Cells, Rows};
pub use text::Texts;
pub(crate) use text::{columns as text_columns, contains};

/// The most rows that a kernel sees at once.
const BATCH: usize = 1024;
