//! The one kernel for statistics of numbers, which serves both a dataset's summary and reductions of frames.
//!
//! A [`Running`] statistic takes values one at a time. [`add_each`] gives each value a state of its own, and [`Fold`]
//! gathers all values in one.

mod kernel;
mod running;
mod scalar;

pub use kernel::{Fold, Rejected, add_each};
pub use running::{Count, Extreme, Moments, Running, Sum};
pub use scalar::{Invalid, Scalar, ScalarType, values};
