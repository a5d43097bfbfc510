//! Turning arrays, and the objects in them, into stored elements.

use hyperslab_convert::{Conversion, Loss, Slot, check_string, innermost, read_string, write_string};
use hyperslab_format::message::{Charset, Class, Datatype, Padding, ReferenceKind};
use hyperslab_format::{HeapId, Sequence};
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::memory::memory_type;
use super::stand_in::prepare;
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
        let (array, conversion) = self.plan_write(array, loss)?;
        Writer { heap, loss, storing: false }.check(&array, &conversion)?;
        if conversion.slots().is_empty() {
            return consume(&conversion, raw::bytes(&array));
        }
        Writer { heap, loss, storing: true }
            .encode(&array, &conversion, |stored| consume(&conversion.overlay(), stored))
    }

    fn plan_write<'py>(&self, array: &Array<'py>, loss: Loss) -> PyResult<(Array<'py>, Conversion)> {
        let (_, sub_shape) = innermost(&self.stored);
        let last_axes = array.shape().iter().rev().take(sub_shape.len()).map(|&extent| extent as u64);
        if !last_axes.eq(sub_shape.iter().rev().copied()) {
            let message =
                format!("the shape {:?} does not end in the array type's {sub_shape:?}", array.shape());
            return Err(PyTypeError::new_err(message));
        }
        if let (Some(own), Some(conversion)) = (&self.own, &self.from_own)
            && (loss != Loss::Allow || conversion.is_identity())
            && array.is_c_contiguous()
            && own.has_item(&array.dtype())
        {
            return Ok((array.clone(), conversion.clone()));
        }
        let array = prepare(array, &self.stored)?;
        let layout = memory_type(&array.dtype(), &self.stored)?;
        Ok((array, Conversion::between(&layout, &self.stored, loss).map_err(refusal)?))
    }
}

/// One pass over an array's slots. The first only looks for faults; the second stores.
struct Writer<'a> {
    heap: &'a dyn Heap,
    loss: Loss,
    storing: bool,
}

impl Writer<'_> {
    fn check(&self, array: &Array<'_>, conversion: &Conversion) -> PyResult<()> {
        conversion.check(raw::bytes(array)).map_err(refusal)?;
        let Some(largest) = conversion.slots().iter().map(|slot| slot.to.size).max() else { return Ok(()) };
        conversion.slots().iter().try_for_each(|slot| check_pointer_size(&slot.to, self.heap))?;
        raw::with_scratch(array.py(), 1, largest, |unused| {
            each_slot(array, conversion, |slot, from, _| {
                self.slot(array, slot, from, &mut unused[..slot.to.size])
            })
        })
    }

    /// Lends the stored elements. Fields that the array lacks are zero.
    fn encode<R>(
        &self,
        array: &Array<'_>,
        conversion: &Conversion,
        lend: impl FnOnce(&[u8]) -> PyResult<R>,
    ) -> PyResult<R> {
        let count = raw::bytes(array).len() / conversion.from_size();
        raw::with_scratch(array.py(), count as u64, conversion.to_size(), |stored| {
            conversion.apply(raw::bytes(array), stored);
            each_slot(array, conversion, |slot, from, to| {
                self.slot(array, slot, from, &mut stored[to..][..slot.to.size])
            })?;
            lend(stored)
        })
    }

    /// Encodes the part at `from` in the array into `part`, which holds zeros.
    fn slot(&self, array: &Array<'_>, slot: &Slot, from: usize, part: &mut [u8]) -> PyResult<()> {
        if let Class::String { padding, .. } = slot.from.class {
            return self.text(read_string(&raw::bytes(array)[from..][..slot.from.size], padding), part);
        }
        let object = raw::object_at(array, from);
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
        let elements = Elements::of(object.py(), base)?;
        let items = sequence_items(object, &elements)?;
        let count = match items.shape() {
            [0] => return Ok(()),
            [count, rest @ ..] if rest.len() == innermost(base).1.len() => sequence_count(*count)?,
            shape => {
                return Err(PyTypeError::new_err(format!(
                    "a variable-length sequence cannot have the shape {shape:?}"
                )));
            }
        };
        let (items, conversion) = elements.plan_write(&items, self.loss)?;
        match self.storing {
            false => self.check(&items, &conversion),
            true if count == 0 => Ok(()),
            true if conversion.is_identity() => self.variable_length(count, raw::bytes(&items), part),
            true => self.encode(&items, &conversion, |stored| self.variable_length(count, stored, part)),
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

/// Visits each slot of each element with its offsets in the array and in the stored elements.
fn each_slot(
    array: &Array<'_>,
    conversion: &Conversion,
    mut visit: impl FnMut(&Slot, usize, usize) -> PyResult<()>,
) -> PyResult<()> {
    let (from_size, to_size) = (conversion.from_size(), conversion.to_size());
    let count = if conversion.slots().is_empty() { 0 } else { raw::bytes(array).len() / from_size };
    for index in 0..count {
        for slot in conversion.slots() {
            slot.place.try_each(index * from_size, index * to_size, &mut |from, to| visit(slot, from, to))?;
        }
    }
    Ok(())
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

/// The items of a sequence as an array. Numbers keep their own dtype, so that a loss is noticed.
fn sequence_items<'py>(object: &Bound<'py, PyAny>, elements: &Elements) -> PyResult<Array<'py>> {
    if let Ok(array) = object.cast::<PyUntypedArray>() {
        return Ok(array.clone());
    }
    if object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>() {
        return Err(wrong_class(object, "a variable-length sequence"));
    }
    let (numpy, dtype) = (object.py().import("numpy")?, elements.dtype(object.py())?.base());
    let array = if dtype.kind() == b'O' && !matches!(elements.stored.class, Class::Array { .. }) {
        // `asarray` would make a matrix of lists that happen to be equally long.
        numpy.call_method1("fromiter", (object, "O", object.len()?))
    } else {
        numpy.call_method1(
            "asarray",
            (object, Some(&dtype).filter(|dtype| dtype.has_fields() || dtype.has_object())),
        )
    };
    Ok(array?.cast_into()?)
}

fn sequence_count(count: usize) -> PyResult<u32> {
    count
        .try_into()
        .map_err(|_| PyValueError::new_err(format!("a variable-length element cannot have {count} items")))
}

fn wrong_class(object: &Bound<'_, PyAny>, target: &str) -> PyErr {
    PyTypeError::new_err(format!("Can't implicitly convert {} to {target}", object.get_type()))
}
