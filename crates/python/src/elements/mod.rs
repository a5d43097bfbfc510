//! Stored elements to NumPy and back, with the dtypes and objects that h5py uses.

mod coerce;
mod dtype;
mod layout;
mod objects;
mod raw;
mod read;
mod reference;
mod stored;
mod target;
mod transposed;
mod write;

use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;

use crate::prelude::*;
use target::Target;

pub use layout::plain_type;
pub use raw::new_bytes;
pub use read::{Fill, ReadOptions};
pub use reference::{Reference, RegionReference};
pub use stored::{libhdf5_size, stored_type};
pub use transposed::copy_transposed;

/// The most types remembered at once.
const CACHED_TYPES: usize = 256;

/// Locked only briefly, and never across a call into Python.
static CACHE: LazyLock<Mutex<HashMap<Datatype, Arc<Elements>>>> = LazyLock::new(Mutex::default);

/// A stored type, with its dtype and its default conversions.
pub struct Elements {
    stored: Datatype,
    /// `None` if NumPy has no such type. The elements may still be read as another, or written.
    own: Option<Target>,
    /// The strict conversion from an array of the type's own dtype, if that has no objects.
    from_own: Option<Conversion>,
}

impl Elements {
    pub fn of(py: Python<'_>, stored: &Datatype) -> Result<Arc<Self>> {
        if let Some(elements) = lock(&CACHE).get(stored) {
            return Ok(Arc::clone(elements));
        }
        let elements = Arc::new(Self::new(py, stored)?);
        let mut cache = lock(&CACHE);
        let evicted = (cache.len() >= CACHED_TYPES).then(|| std::mem::take(&mut *cache));
        let replaced = cache.insert(stored.clone(), Arc::clone(&elements));
        drop((cache, evicted, replaced));
        Ok(elements)
    }

    fn new(py: Python<'_>, stored: &Datatype) -> Result<Self> {
        let own = match Target::own(py, stored) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => None,
            Err(error) if error.is_instance_of::<PyValueError>(py) => None,
            target => Some(target.lift()?),
        };
        let plain = own.as_ref().filter(|_| !stored.holds_pointers());
        let from_own = plain.and_then(|own| Conversion::between(&own.layout, stored, Loss::Refuse).ok());
        Ok(Self { stored: stored.clone(), own, from_own })
    }

    /// For reading only: `stored` elements with the dtype of `shown`, whose parts lie in the same places.
    pub fn read_as(py: Python<'_>, stored: &Datatype, shown: &Datatype) -> Result<Self> {
        let mut elements = Self::new(py, shown)?;
        if let Some(own) = &mut elements.own {
            own.conversion = Conversion::between(stored, &own.layout, Loss::Allow).map_err(refusal)?;
        }
        Ok(elements)
    }

    /// The dtype that h5py reports. Whatever a user can change in it is a copy.
    pub fn dtype<'py>(&self, py: Python<'py>) -> Result<Dtype<'py>> {
        let is_array = matches!(self.stored.class, Class::Array { .. });
        let has_names =
            |part: &Datatype| matches!(part.class, Class::Enum { .. }) && !convert::is_boolean(part);
        match &self.own {
            Some(own) if !is_array && !self.stored.contains(&has_names) => {
                own.item_dtype(py, &self.stored).lift()
            }
            _ => dtype::dtype_of(py, &self.stored).lift(),
        }
    }
}

/// The dtype that h5py reports for a stored type.
pub fn dtype_for<'py>(py: Python<'py>, stored: &Datatype) -> Result<Dtype<'py>> {
    Elements::of(py, stored)?.dtype(py)
}

/// Python has an exception of its own for a number that is too large.
fn refusal(error: convert::Error) -> Error {
    match error {
        convert::Error::Overflow(message) => Error::new(ErrorKind::Overflow, message),
        other => other.into(),
    }
}

/// Fails if a stored part is too small for the addresses of this file.
fn check_pointer_size(datatype: &Datatype, widths: Widths) -> Result<()> {
    let needed = datatype.class.pointer_size(widths.offset).unwrap_or(0);
    if datatype.size >= needed {
        return Ok(());
    }
    let cause = format!("an element of {} bytes cannot hold a pointer of {needed}", datatype.size);
    Err(format::Error::damaged("datatype", None, cause).into())
}
