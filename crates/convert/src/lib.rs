//! Converting elements from one datatype to another.
//!
//! A [`Conversion`] is planned once from two datatypes, as a flat list of steps that each handle one part of an
//! element. Layouts in memory are datatypes too, so reading, writing and picking fields are all the same job.

mod conversion;
mod enums;
mod error;
pub mod half;
mod number;
mod place;
mod plan;
mod step;
mod strided;
mod strings;
mod types;

pub use conversion::{Conversion, Loss};
pub use error::Error;
pub use place::{Place, Repeat, Slot};
pub use strings::{check_string, read_string, write_string};
pub use types::{
    NATIVE, boolean, complex_parts, ieee_float, innermost, integer, is_boolean, member_value, x87_float,
};
