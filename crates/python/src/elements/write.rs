//! Turning arrays, and the objects in them, into stored elements.
//!
//! The arrays come from `_args/values.py`, and nothing here asks Python to convert them further.

use std::borrow::Cow;

use hyperslab::internals::convert::{
    Conversion, Loss, Slot, check_string, innermost, read_string, write_string,
};
use hyperslab::internals::format::message::{Charset, Class, Datatype, Padding, ReferenceKind};
use hyperslab::internals::format::{HeapId, Sequence};
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::memory::memory_type;
use super::{Elements, Heap, Reference, RegionReference, check_pointer_size, raw, refusal};

type Array<'py> = Bound<'py, PyUntypedArray>;

impl Elements {
    /// Calls `consume` with bytes and the conversion, free of slots, that makes stored elements of them.
    ///
    /// The last axes of `array` are those of the stored type, if that is an array. Whatever can be refused is refused
    /// before anything goes to the heap, including the values that `loss` refuses.
    pub fn write<R>(
        &self,
        array: &Bound<'_, PyUntypedArray>,
        loss: Loss,
        heap: &dyn Heap,
        consume: impl FnOnce(&Conversion, &[u8]) -> PyResult<R>,
    ) -> PyResult<R> {
        let source = self.source(array, loss)?;
        Writer { heap, loss, storing: false }.check(&source)?;
        if source.conversion.slots().is_empty() {
            return consume(&source.conversion, source.bytes());
        }
        Writer { heap, loss, storing: true }
            .encode(&source, |stored| consume(&source.conversion.overlay(), stored))
    }

    fn source<'a, 'py>(&'a self, array: &'a Array<'py>, loss: Loss) -> PyResult<Source<'a, 'py>> {
        if !array.is_c_contiguous() {
            return Err(PyValueError::new_err("the array is not C-contiguous"));
        }
        let (_, sub_shape) = innermost(&self.stored);
        let last_axes = array.shape().iter().rev().take(sub_shape.len()).map(|&extent| extent as u64);
        if !last_axes.eq(sub_shape.iter().rev().copied()) {
            let message =
                format!("the shape {:?} does not end in the array type's {sub_shape:?}", array.shape());
            return Err(PyTypeError::new_err(message));
        }
        if let (Some(own), Some(conversion)) = (&self.own, &self.from_own)
            && (loss != Loss::Allow || conversion.is_identity())
            && own.has_item(&array.dtype())
        {
            return Ok(Source { array, conversion: Cow::Borrowed(conversion) });
        }
        let layout = memory_type(&array.dtype(), &self.stored)?;
        let conversion = Conversion::between(&layout, &self.stored, loss).map_err(refusal)?;
        Ok(Source { array, conversion: Cow::Owned(conversion) })
    }
}

/// An array that the user lent for a write, and the conversion from the layout of its dtype.
struct Source<'a, 'py> {
    array: &'a Array<'py>,
    conversion: Cow<'a, Conversion>,
}

/// What an array has in a slot.
enum Value<'a, 'py> {
    Text(&'a [u8]),
    Object(Bound<'py, PyAny>),
}

#[expect(unsafe_code)]
impl Source<'_, '_> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the user lent the array.
        unsafe { raw::bytes(self.array) }
    }

    /// Visits each slot of each element, with its value and its offset in the stored elements.
    fn each_slot(&self, mut visit: impl FnMut(&Slot, Value, usize) -> PyResult<()>) -> PyResult<()> {
        let (bytes, slots) = (self.bytes(), self.conversion.slots());
        let (from_size, to_size) = (self.conversion.from_size(), self.conversion.to_size());
        let count = if slots.is_empty() { 0 } else { bytes.len() / from_size };
        for index in 0..count {
            for slot in slots {
                slot.place.try_each(index * from_size, index * to_size, &mut |from, to| {
                    let value = match slot.from.class {
                        Class::String { padding, .. } => {
                            Value::Text(read_string(&bytes[from..][..slot.from.size], padding))
                        }
                        // SAFETY: in the layout of a dtype, a slot that is no string is an object.
                        _ => Value::Object(unsafe { raw::object_at(self.array, from) }),
                    };
                    visit(slot, value, to)
                })?;
            }
        }
        Ok(())
    }
}

/// One pass over an array's slots. The first only looks for faults; the second stores.
struct Writer<'a> {
    heap: &'a dyn Heap,
    loss: Loss,
    storing: bool,
}

impl Writer<'_> {
    fn check(&self, source: &Source) -> PyResult<()> {
        source.conversion.check(source.bytes()).map_err(refusal)?;
        let slots = source.conversion.slots();
        let Some(largest) = slots.iter().map(|slot| slot.to.size).max() else { return Ok(()) };
        slots.iter().try_for_each(|slot| check_pointer_size(&slot.to, self.heap))?;
        raw::with_scratch(source.array.py(), 1, largest, |unused| {
            source.each_slot(|slot, value, _| self.slot(slot, value, &mut unused[..slot.to.size]))
        })
    }

    /// Lends the stored elements. Fields that the array lacks are zero.
    fn encode<R>(&self, source: &Source, lend: impl FnOnce(&[u8]) -> PyResult<R>) -> PyResult<R> {
        let (bytes, conversion) = (source.bytes(), &source.conversion);
        let count = bytes.len() / conversion.from_size();
        raw::with_scratch(source.array.py(), count as u64, conversion.to_size(), |stored| {
            conversion.apply(bytes, stored);
            source.each_slot(|slot, value, to| self.slot(slot, value, &mut stored[to..][..slot.to.size]))?;
            lend(stored)
        })
    }

    /// Encodes `value` into `part`, which holds zeros.
    fn slot(&self, slot: &Slot, value: Value, part: &mut [u8]) -> PyResult<()> {
        let object = match value {
            Value::Text(text) => return self.text(text, part),
            Value::Object(object) => object,
        };
        match &slot.to.class {
            Class::Text { charset, .. } => self.text(encoded(&object, *charset)?, part),
            Class::String { padding, charset } => {
                let text = read_string(encoded(&object, *charset)?, Padding::Nuls);
                if self.loss != Loss::Allow {
                    check_string(text, part.len(), *padding).map_err(refusal)?;
                }
                write_string(text, part, *padding);
                Ok(())
            }
            Class::Sequence(base) => self.sequence(&object, base, part),
            _ if object.is_none() => Ok(()),
            Class::Reference(ReferenceKind::Object) => self.object_reference(&object, part),
            Class::Reference(ReferenceKind::Region) => self.region_reference(&object, part),
            _ => Err(PyTypeError::new_err("the references of HDF5 1.12 cannot be written")),
        }
    }

    fn text(&self, text: &[u8], part: &mut [u8]) -> PyResult<()> {
        if text.contains(&0) {
            return Err(PyValueError::new_err("VLEN strings do not support embedded NULLs"));
        }
        // An empty string gets an object too: C programs would take a null one for a null pointer.
        self.variable_length(sequence_count(text.len())?, text, part)
    }

    fn sequence(&self, object: &Bound<'_, PyAny>, base: &Datatype, part: &mut [u8]) -> PyResult<()> {
        let items =
            object.cast::<PyUntypedArray>().map_err(|_| wrong_class(object, "a variable-length sequence"))?;
        let count = match items.shape() {
            [0] => return Ok(()),
            [count, rest @ ..] if rest.len() == innermost(base).1.len() => sequence_count(*count)?,
            shape => {
                return Err(PyTypeError::new_err(format!(
                    "a variable-length sequence cannot have the shape {shape:?}"
                )));
            }
        };
        let elements = Elements::of(object.py(), base)?;
        let items = elements.source(items, self.loss)?;
        match self.storing {
            false => self.check(&items),
            true if count == 0 => Ok(()),
            true if items.conversion.is_identity() => self.variable_length(count, items.bytes(), part),
            true => self.encode(&items, |stored| self.variable_length(count, stored, part)),
        }
    }

    fn variable_length(&self, count: u32, bytes: &[u8], part: &mut [u8]) -> PyResult<()> {
        Sequence { count, id: self.store(bytes)? }.encode(self.heap.widths(), part);
        Ok(())
    }

    fn store(&self, bytes: &[u8]) -> PyResult<Option<HeapId>> {
        self.storing.then(|| self.heap.store(bytes)).transpose()
    }

    fn object_reference(&self, object: &Bound<'_, PyAny>, part: &mut [u8]) -> PyResult<()> {
        let reference =
            object.cast::<Reference>().ok().filter(|_| !object.is_instance_of::<RegionReference>());
        let address = reference.ok_or_else(|| wrong_class(object, "an object reference"))?.get().address;
        address.unwrap_or_default().encode_reference(&mut part[..self.heap.widths().offset]);
        Ok(())
    }

    fn region_reference(&self, object: &Bound<'_, PyAny>, part: &mut [u8]) -> PyResult<()> {
        let reference =
            object.cast::<RegionReference>().map_err(|_| wrong_class(object, "a region reference"))?;
        if let Some(region) = &reference.get().region
            && let Some(id) = self.store(&region.encode(self.heap.widths()))?
        {
            id.encode(self.heap.widths(), part);
        }
        Ok(())
    }
}

/// The bytes of a `bytes` or a `str`.
fn encoded<'a>(object: &'a Bound<'_, PyAny>, charset: Charset) -> PyResult<&'a [u8]> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(bytes.as_bytes());
    }
    let text = object.cast::<PyString>().map_err(|_| wrong_class(object, "a string"))?.to_str()?;
    if charset == Charset::Ascii && !text.is_ascii() {
        // Raises Python's own error, which points at the character.
        object.call_method1("encode", ("ascii",))?;
    }
    Ok(text.as_bytes())
}

fn sequence_count(count: usize) -> PyResult<u32> {
    count
        .try_into()
        .map_err(|_| PyValueError::new_err(format!("a variable-length element cannot have {count} items")))
}

fn wrong_class(object: &Bound<'_, PyAny>, target: &str) -> PyErr {
    PyTypeError::new_err(format!("Can't implicitly convert {} to {target}", object.get_type()))
}
