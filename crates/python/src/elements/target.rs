//! A dtype to read as, planned once.

use convert::Slot;

use super::dtype::dtype_of;
use super::layout::memory_type;
use super::raw::{self, NewArray};
use super::refusal;
use crate::prelude::*;

pub struct Target {
    /// The dtype without its sub-array axes.
    pub item: Py<PyArrayDescr>,
    pub sub_shape: Vec<u64>,
    sharing: Sharing,
    pub layout: Datatype,
    pub conversion: Conversion,
    /// For each slot that is a sequence, the target of its items.
    pub sequences: Vec<Option<Target>>,
}

/// How a dtype is handed out. Users assign to the `names` of a structured one.
#[derive(Clone, Copy)]
enum Sharing {
    Shared,
    Copied,
    Rebuilt,
}

impl Target {
    pub fn own(py: Python<'_>, stored: &Datatype) -> PyResult<Self> {
        let is_record = |part: &Datatype| matches!(part.class, Class::Compound(_));
        let target = Self::with_loss(&dtype_of(py, stored)?, stored, Loss::Allow)?;
        let sharing = match &innermost(stored).0.class {
            _ if target.item.bind(py).kind() == b'c' => Sharing::Shared,
            Class::Compound(fields) if !fields.iter().any(|field| field.datatype.contains(&is_record)) => {
                Sharing::Copied
            }
            _ if stored.contains(&is_record) => Sharing::Rebuilt,
            _ => Sharing::Shared,
        };
        Ok(Self { sharing, ..target })
    }

    /// A dtype that the user chose, which may be too narrow for some values.
    pub fn new(dtype: &Dtype<'_>, stored: &Datatype) -> PyResult<Self> {
        Self::with_loss(dtype, stored, Loss::Refuse)
    }

    fn with_loss(dtype: &Dtype<'_>, stored: &Datatype, loss: Loss) -> PyResult<Self> {
        let layout = memory_type(dtype, stored)?;
        let conversion = Conversion::between(stored, &layout, loss).map_err(refusal).raise()?;
        let items = |slot: &Slot| match &slot.from.class {
            Class::Sequence(base) => Self::sequence_items(dtype.py(), base).map(Some),
            _ => Ok(None),
        };
        let sequences = conversion.slots().iter().map(items).collect::<PyResult<_>>()?;
        let mut item = dtype.clone();
        while item.has_subarray() {
            item = item.base();
        }
        let sub_shape = innermost(&layout).1;
        Ok(Self { item: item.unbind(), sub_shape, sharing: Sharing::Shared, layout, conversion, sequences })
    }

    /// As in h5py, numbers and objects in a sequence have the plain native dtype.
    fn sequence_items(py: Python<'_>, base: &Datatype) -> PyResult<Self> {
        let own = Self::own(py, base)?;
        let item = own.item.bind(py);
        if b"iufc".contains(&item.kind()) && !matches!(innermost(base).0.class, Class::Opaque { .. }) {
            return Self::new(&PyArrayDescr::new(py, item.typeobj())?, base);
        }
        if item.kind() == b'O' {
            return Ok(Self { item: PyArrayDescr::object(py).unbind(), ..own });
        }
        Ok(own)
    }

    pub fn has_item(&self, dtype: &Dtype<'_>) -> bool {
        self.item.bind(dtype.py()).is_equiv_to(dtype)
    }

    #[inline]
    pub fn item_dtype<'py>(&self, py: Python<'py>, stored: &Datatype) -> PyResult<Dtype<'py>> {
        match self.sharing {
            Sharing::Shared => Ok(self.item.bind(py).clone()),
            Sharing::Copied => raw::shallow_copy(self.item.bind(py)),
            Sharing::Rebuilt => dtype_of(py, innermost(stored).0),
        }
    }

    /// # Safety
    /// The caller applies the conversion to all of the array, and fills its slots, before anything reads it.
    #[inline]
    #[expect(unsafe_code)]
    pub unsafe fn allocate<'py>(
        &self,
        py: Python<'py>,
        stored: &Datatype,
        shape: &[u64],
    ) -> PyResult<NewArray<'py>> {
        let shape = shape.iter().chain(&self.sub_shape).copied();
        // SAFETY: a conversion writes every byte, unless it keeps some of its target, which is then zeroed.
        unsafe { NewArray::new(self.item_dtype(py, stored)?, shape, self.conversion.keeps_target()) }
    }
}
