//! Dimension scales and the labels of axes.

use internals::scales;

use crate::elements::Reference;
use crate::prelude::*;

#[pymethods]
impl Node {
    #[getter]
    fn is_scale(&self) -> PyResult<bool> {
        self.reading(scales::is_scale)
    }

    #[getter]
    fn scale_name(&self) -> PyResult<Vec<u8>> {
        self.reading(scales::name)
    }

    fn make_scale(&self, name: &[u8]) -> PyResult<()> {
        scales::make_scale(&self.inner, name).raise()
    }

    fn axis_scales(&self, axis: usize) -> PyResult<Vec<Reference>> {
        let addresses = self.reading(|reader| scales::of_axis(reader, axis))?;
        Ok(addresses.into_iter().map(|address| Reference { address: Some(address) }).collect())
    }

    fn attach_scale(&self, axis: usize, scale: &Self) -> PyResult<()> {
        scales::attach(&self.inner, axis, &scale.inner).raise()
    }

    fn detach_scale(&self, axis: usize, scale: &Self) -> PyResult<()> {
        scales::detach(&self.inner, axis, &scale.inner).raise()
    }

    fn axis_label(&self, axis: usize) -> PyResult<Vec<u8>> {
        self.reading(|reader| scales::label(reader, axis))
    }

    fn set_axis_label(&self, axis: usize, label: &[u8]) -> PyResult<()> {
        scales::set_label(&self.inner, axis, label).raise()
    }
}
