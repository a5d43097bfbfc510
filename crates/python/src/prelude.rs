//! The names that most of the bindings use.

pub use hyperslab::internals::convert::{self, Conversion, Loss, NATIVE, innermost};
pub use hyperslab::internals::engine::runtime::{host, lock};
pub use hyperslab::internals::engine::{self, Axis, Editor, Error, ErrorKind, Reader, Result, Selection};
pub use hyperslab::internals::format::message::{
    self, ByteOrder, Charset, Class, Datatype, Field, Padding, ReferenceKind,
};
pub use hyperslab::internals::format::{self, Address, Dims, Widths};
pub use hyperslab::internals::{self, memory, storage};
pub use numpy::prelude::*;
pub use numpy::{PyArray1, PyArrayDescr, PyReadonlyArray1, PyUntypedArray};
pub use pyo3::exceptions::*;
pub use pyo3::prelude::*;
pub use pyo3::types::*;
pub use pyo3::{IntoPyObjectExt, intern};

pub use crate::errors::{Lift, Raise};
pub use crate::handle::Handle;
pub use crate::names::Name;
pub use crate::node::Node;

pub type Any<'py> = Bound<'py, PyAny>;
pub type Array<'py> = Bound<'py, PyUntypedArray>;
pub type Dtype<'py> = Bound<'py, PyArrayDescr>;
