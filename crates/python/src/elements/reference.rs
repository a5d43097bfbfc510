//! The Python objects that stand for references.

use format::Region;

use crate::prelude::*;

/// Points to an object in a file. `Reference()` is the null reference, which is false.
#[pyclass(frozen, subclass, module = "hyperslab")]
pub struct Reference {
    pub address: Option<Address>,
}

/// Points to some elements of a dataset.
#[pyclass(frozen, extends = Reference, module = "hyperslab")]
pub struct RegionReference {
    pub region: Option<Region>,
}

/// For pickle: a function and its argument, which is `None` for a null reference.
type Recipe<'py, T> = (Any<'py>, (Option<T>,));

/// What a reference points to; the second part is `None` unless it is a region reference.
fn identity<'a>(reference: &'a Bound<'_, Reference>) -> (Option<Address>, Option<&'a Option<Region>>) {
    (reference.get().address, reference.cast::<RegionReference>().ok().map(|region| &region.get().region))
}

#[pymethods]
impl Reference {
    #[new]
    fn null() -> Self {
        Self { address: None }
    }

    fn __bool__(&self) -> bool {
        self.address.is_some()
    }

    fn __repr__(this: &Bound<'_, Self>) -> String {
        let (address, region) = identity(this);
        let kind = if region.is_some() { "region" } else { "object" };
        format!("<HDF5 {kind} reference{}>", if address.is_some() { "" } else { " (null)" })
    }

    fn __eq__(this: &Bound<'_, Self>, other: &Bound<'_, Self>) -> bool {
        identity(this) == identity(other)
    }

    fn __hash__(&self) -> u64 {
        self.address.unwrap_or_default().0
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Recipe<'py, u64>> {
        Ok((py.get_type::<Self>().getattr("_unpickle")?, (self.address.map(|address| address.0),)))
    }

    #[staticmethod]
    fn _unpickle(address: Option<u64>) -> Self {
        Self { address: address.map(Address) }
    }
}

impl RegionReference {
    /// The Python object, with the region's dataset as its [`Reference::address`].
    pub fn create(py: Python<'_>, region: Option<Region>) -> PyResult<Bound<'_, Self>> {
        Bound::new(py, Self::initializer(region))
    }

    fn initializer(region: Option<Region>) -> PyClassInitializer<Self> {
        let address = region.as_ref().map(|region| region.dataset);
        PyClassInitializer::from(Reference { address }).add_subclass(Self { region })
    }
}

#[pymethods]
impl RegionReference {
    #[new]
    fn null() -> PyClassInitializer<Self> {
        Self::initializer(None)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Recipe<'py, Bound<'py, PyBytes>>> {
        let encoded = self.region.as_ref().map(|region| PyBytes::new(py, &region.encode(Widths::default())));
        Ok((py.get_type::<Self>().getattr("_unpickle_region")?, (encoded,)))
    }

    #[staticmethod]
    fn _unpickle_region<'py>(py: Python<'py>, encoded: Option<&[u8]>) -> PyResult<Bound<'py, Self>> {
        let region = encoded.map(|bytes| Region::parse(bytes, Widths::default())).transpose();
        Self::create(py, region.map_err(|error| PyValueError::new_err(error.to_string()))?)
    }
}
