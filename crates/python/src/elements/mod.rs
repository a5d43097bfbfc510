//! Stored elements to NumPy and back, with the dtypes and objects that h5py uses.

mod coerce;
mod dtype;
mod memory;
mod objects;
mod raw;
mod read;
mod reference;
mod stored;
mod target;
mod transposed;
mod write;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use hyperslab::internals::convert;
use hyperslab::internals::convert::{Conversion, Loss};
use hyperslab::internals::format;
use hyperslab::internals::format::message::{Class, Datatype};
use hyperslab::internals::format::{Address, Collection, HeapId, Widths};
use numpy::PyArrayDescr;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pub use raw::new_bytes;
pub use read::ReadOptions;
pub use reference::{Reference, RegionReference};
pub use stored::{libhdf5_size, stored_type};
pub use transposed::copy_transposed;

use target::Target;

type Dtype<'py> = Bound<'py, PyArrayDescr>;

/// The most types remembered at once.
const CACHED_TYPES: usize = 256;

/// Locked only briefly, and never across a call into Python.
static CACHE: LazyLock<Mutex<HashMap<Datatype, Arc<Elements>>>> = LazyLock::new(Mutex::default);

/// A file's global heap.
pub trait Heap {
    fn widths(&self) -> Widths;
    fn collection(&self, address: Address) -> PyResult<Arc<Collection>>;
    fn store(&self, bytes: &[u8]) -> PyResult<HeapId>;
    /// The exception for damage found in an element or a heap object.
    fn damaged(&self, error: format::Error) -> PyErr;
}

/// A stored type, with its dtype and its default conversions.
pub struct Elements {
    stored: Datatype,
    /// `None` if NumPy has no such type. The elements may still be read as another, or written.
    own: Option<Target>,
    /// The strict conversion from an array of the type's own dtype, if that has no objects.
    from_own: Option<Conversion>,
}

impl Elements {
    pub fn of(py: Python<'_>, stored: &Datatype) -> PyResult<Arc<Self>> {
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(elements) = cache().get(stored) {
            return Ok(Arc::clone(elements));
        }
        let elements = Arc::new(Self::new(py, stored)?);
        let mut cache = cache();
        let evicted = (cache.len() >= CACHED_TYPES).then(|| std::mem::take(&mut *cache));
        let replaced = cache.insert(stored.clone(), Arc::clone(&elements));
        drop((cache, evicted, replaced));
        Ok(elements)
    }

    fn new(py: Python<'_>, stored: &Datatype) -> PyResult<Self> {
        let own = match Target::own(py, stored) {
            Ok(target) => Some(target),
            Err(error)
                if error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyValueError>(py) =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        let plain = own.as_ref().filter(|_| !stored.holds_pointers());
        let from_own = plain.and_then(|own| Conversion::between(&own.layout, stored, Loss::Refuse).ok());
        Ok(Self { stored: stored.clone(), own, from_own })
    }

    /// For reading only: `stored` elements with the dtype of `shown`, whose parts lie in the same places.
    pub fn read_as(py: Python<'_>, stored: &Datatype, shown: &Datatype) -> PyResult<Self> {
        let mut elements = Self::new(py, shown)?;
        if let Some(own) = &mut elements.own {
            own.conversion = Conversion::between(stored, &own.layout, Loss::Allow).map_err(refusal)?;
        }
        Ok(elements)
    }

    /// The dtype that h5py reports. Whatever a user can change in it is a copy.
    pub fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        let is_array = matches!(self.stored.class, Class::Array { .. });
        let has_names =
            |part: &Datatype| matches!(part.class, Class::Enum { .. }) && !convert::is_boolean(part);
        match &self.own {
            Some(own) if !is_array && !self.stored.contains(&has_names) => own.item_dtype(py, &self.stored),
            _ => dtype::dtype_of(py, &self.stored),
        }
    }
}

fn refusal(error: convert::Error) -> PyErr {
    match error {
        convert::Error::Impossible(message) => PyTypeError::new_err(message),
        convert::Error::Overflow(message) => PyOverflowError::new_err(message),
        convert::Error::Lossy(message) => PyValueError::new_err(message),
    }
}

/// Fails if a stored part is too small for the addresses of this file.
fn check_pointer_size(datatype: &Datatype, heap: &dyn Heap) -> PyResult<()> {
    let needed = datatype.class.pointer_size(heap.widths().offset).unwrap_or(0);
    if datatype.size >= needed {
        return Ok(());
    }
    let cause = format!("an element of {} bytes cannot hold a pointer of {needed}", datatype.size);
    Err(heap.damaged(format::Error::damaged("datatype", None, cause)))
}
