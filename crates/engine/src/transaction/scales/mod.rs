//! Dimension scales, whose attributes tie datasets to one another.
//!
//! ```text
//! on a scale   REFERENCE_LIST        (dataset, axis) for each use
//!              _Netcdf4Dimid         netCDF's number for the dimension, unique in the file
//! on a user    DIMENSION_LIST        for each axis, a sequence of references to scales
//!              _Netcdf4Coordinates   for each axis, the number of its dimension
//! ```
//! Deleting or copying one side has to change the other. An attribute of such a name with another type or
//! shape is an ordinary one.

mod attributes;
mod survey;
mod ties;

pub(crate) use attributes::{AXIS_NUMBERS, SCALE_NUMBER};
pub use attributes::{AXIS_SCALES, SCALE_USERS, Use, Users};
pub(crate) use survey::Survey;
pub(crate) use ties::Ties;
