//! Elements that are read as another type of the same layout.

use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::message::Datatype;
use pyo3::prelude::*;

use super::{Elements, refusal};

impl Elements {
    /// For reading only: `stored` elements with the dtype of `shown`, whose parts lie in the same places.
    pub fn read_as(py: Python<'_>, stored: &Datatype, shown: &Datatype) -> PyResult<Self> {
        let mut elements = Self::new(py, shown)?;
        if let Some(own) = &mut elements.own {
            own.conversion = Conversion::between(stored, &own.layout, Loss::Allow).map_err(refusal)?;
        }
        Ok(elements)
    }
}
