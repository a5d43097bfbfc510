//! Turning arrays, and the objects in them, into stored elements.
//!
//! The arrays come from `_args/values.py`, and nothing here asks Python to convert them further.

use std::borrow::Cow;

use convert::{Slot, check_string, read_string, write_string};
use engine::{Elements as Buffer, HeapBatch};
use format::{HeapId, Sequence};
use internals::stored::each_slot;

use super::layout::memory_type;
use super::{Elements, Reference, RegionReference, check_pointer_size, raw, refusal};
use crate::prelude::*;

const HEAP_PREFIX_BYTES: usize = 16;

impl Elements {
    /// Calls `consume` with the array, ready to be stored.
    ///
    /// The last axes of `array` are those of the stored type, if that is an array. Whatever can be refused is refused
    /// before anything goes to the heap, including the values that `loss` refuses in a strict file.
    pub fn write<R>(
        &self,
        editor: &mut Editor,
        array: &Array<'_>,
        loss: Loss,
        consume: impl FnOnce(&mut Editor, Buffer) -> Result<R>,
    ) -> Result<R> {
        let loss = if editor.node.file().options().strict { loss } else { Loss::Allow };
        let source = self.source(array, loss)?;
        let widths = editor.snapshot.widths();
        let mut trial = Writer { widths, loss, heap: None, bytes: 0 };
        trial.check(&source)?;
        if source.conversion.slots().is_empty() {
            return consume(editor, Buffer { conversion: &source.conversion, bytes: source.bytes() });
        }
        source.with_stored(|stored| {
            editor.fill_heap(trial.bytes, |heap| {
                Writer { widths, loss, heap: Some(heap), bytes: 0 }.encode(&source, stored)
            })?;
            consume(editor, Buffer { conversion: &source.conversion.overlay(), bytes: stored })
        })
    }

    fn source<'a, 'py>(&'a self, array: &'a Array<'py>, loss: Loss) -> Result<Source<'a, 'py>> {
        if !array.is_c_contiguous() {
            return Err(Error::invalid("the array is not C-contiguous"));
        }
        let (_, sub_shape) = innermost(&self.stored);
        let last_axes = array.shape().iter().rev().take(sub_shape.len()).map(|&extent| extent as u64);
        if !last_axes.eq(sub_shape.iter().rev().copied()) {
            let message =
                format!("the shape {:?} does not end in the array type's {sub_shape:?}", array.shape());
            return Err(Error::wrong_type(message));
        }
        if let (Some(own), Some(conversion)) = (&self.own, &self.from_own)
            && (loss != Loss::Allow || conversion.is_identity())
            && own.has_item(&array.dtype())
        {
            return Ok(Source { array, conversion: Cow::Borrowed(conversion) });
        }
        let layout = memory_type(&array.dtype(), &self.stored).lift()?;
        let conversion = Conversion::between(&layout, &self.stored, loss).map_err(refusal)?;
        Ok(Source { array, conversion: Cow::Owned(conversion) })
    }
}

/// For a value that a file which is not strict would take.
fn strict_refusal(error: convert::Error) -> Error {
    let advised = |message| format!("{message}; to store what fits of it, open the file with strict=False");
    refusal(match error {
        convert::Error::Lossy(message) => convert::Error::Lossy(advised(message)),
        convert::Error::Overflow(message) => convert::Error::Overflow(advised(message)),
        other => other,
    })
}

/// An array that the user lent for a write, and the conversion from the layout of its dtype.
struct Source<'a, 'py> {
    array: &'a Array<'py>,
    conversion: Cow<'a, Conversion>,
}

/// What an array has in a slot.
enum Value<'a, 'py> {
    Text(&'a [u8]),
    Object(Any<'py>),
}

#[expect(unsafe_code)]
impl Source<'_, '_> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the user lent the array.
        unsafe { raw::bytes(self.array) }
    }

    /// Lends the stored elements, whose slots are still zero, as are the fields that the array lacks.
    fn with_stored<R>(&self, lend: impl FnOnce(&mut [u8]) -> Result<R>) -> Result<R> {
        let count = self.bytes().len() / self.conversion.from_size();
        raw::with_scratch(self.array.py(), count as u64, self.conversion.to_size(), |stored| {
            self.conversion.apply(self.bytes(), stored);
            lend(stored)
        })
    }

    /// Visits each slot of each element, with its value and its offset in the stored elements.
    fn each_slot(&self, mut visit: impl FnMut(&Slot, Value, usize) -> Result<()>) -> Result<()> {
        let bytes = self.bytes();
        each_slot(&self.conversion, bytes.len() / self.conversion.from_size(), |slot, from, to| {
            let value = match slot.from.class {
                Class::String { padding, .. } => {
                    Value::Text(read_string(&bytes[from..][..slot.from.size], padding))
                }
                // SAFETY: in the layout of a dtype, a slot that is no string is an object.
                _ => Value::Object(unsafe { raw::object_at(self.array.py(), bytes, from) }),
            };
            visit(slot, value, to)
        })
    }
}

/// One pass over an array's slots. The first only looks for faults; the second has a heap, and stores.
struct Writer<'a, 'h> {
    heap: Option<&'a mut HeapBatch<'h>>,
    /// About how much of the heap the values so far need.
    bytes: usize,
    widths: Widths,
    loss: Loss,
}

impl Writer<'_, '_> {
    fn check(&mut self, source: &Source) -> Result<()> {
        source.conversion.check(source.bytes()).map_err(strict_refusal)?;
        let slots = source.conversion.slots();
        let Some(largest) = slots.iter().map(|slot| slot.to.size).max() else { return Ok(()) };
        slots.iter().try_for_each(|slot| check_pointer_size(&slot.to, self.widths))?;
        raw::with_scratch(source.array.py(), 1, largest, |unused| {
            source.each_slot(|slot, value, _| self.slot(slot, value, &mut unused[..slot.to.size]))
        })
    }

    fn encode(&mut self, source: &Source, stored: &mut [u8]) -> Result<()> {
        source.each_slot(|slot, value, to| self.slot(slot, value, &mut stored[to..][..slot.to.size]))
    }

    /// Encodes `value` into `part`, which holds zeros.
    #[inline]
    fn slot(&mut self, slot: &Slot, value: Value, part: &mut [u8]) -> Result<()> {
        let object = match value {
            Value::Text(text) => return self.text(text, part),
            Value::Object(object) => object,
        };
        match &slot.to.class {
            Class::Text { charset, .. } => self.text(encoded(&object, *charset)?, part),
            Class::String { padding, charset } => {
                let text = read_string(encoded(&object, *charset)?, Padding::Nuls);
                if self.loss != Loss::Allow {
                    check_string(text, part.len(), *padding).map_err(strict_refusal)?;
                }
                write_string(text, part, *padding);
                Ok(())
            }
            Class::Sequence(base) => self.sequence(&object, base, part),
            _ if object.is_none() => Ok(()),
            Class::Reference(ReferenceKind::Object) => self.object_reference(&object, part),
            Class::Reference(ReferenceKind::Region) => self.region_reference(&object, part),
            _ => Err(Error::wrong_type("the references of HDF5 1.12 cannot be written")),
        }
    }

    #[inline]
    fn text(&mut self, text: &[u8], part: &mut [u8]) -> Result<()> {
        if self.heap.is_none() && text.contains(&0) {
            return Err(Error::invalid("VLEN strings do not support embedded NULLs"));
        }
        // An empty string gets an object too: C programs would take a null one for a null pointer.
        self.variable_length(sequence_count(text.len())?, text, part)
    }

    fn sequence(&mut self, object: &Any<'_>, base: &Datatype, part: &mut [u8]) -> Result<()> {
        let items =
            object.cast::<PyUntypedArray>().map_err(|_| wrong_class(object, "a variable-length sequence"))?;
        let count = match items.shape() {
            [0] => return Ok(()),
            [count, rest @ ..] if rest.len() == innermost(base).1.len() => sequence_count(*count)?,
            shape => {
                return Err(Error::wrong_type(format!(
                    "a variable-length sequence cannot have the shape {shape:?}"
                )));
            }
        };
        let elements = Elements::of(object.py(), base)?;
        let items = elements.source(items, self.loss)?;
        match self.heap.is_some() {
            false => self.store(items.bytes()).and_then(|_| self.check(&items)),
            true if count == 0 => Ok(()),
            true if items.conversion.is_identity() => self.variable_length(count, items.bytes(), part),
            true => items.with_stored(|stored| {
                self.encode(&items, stored)?;
                self.variable_length(count, stored, part)
            }),
        }
    }

    #[inline]
    fn variable_length(&mut self, count: u32, bytes: &[u8], part: &mut [u8]) -> Result<()> {
        if let Some(id) = self.store(bytes)? {
            Sequence { count, id: Some(id) }.encode(self.widths, part);
        }
        Ok(())
    }

    #[inline]
    fn store(&mut self, bytes: &[u8]) -> Result<Option<HeapId>> {
        self.bytes += HEAP_PREFIX_BYTES + bytes.len();
        self.heap.as_mut().map(|heap| heap.store(bytes)).transpose()
    }

    fn object_reference(&self, object: &Any<'_>, part: &mut [u8]) -> Result<()> {
        let reference =
            object.cast::<Reference>().ok().filter(|_| !object.is_instance_of::<RegionReference>());
        let address = reference.ok_or_else(|| wrong_class(object, "an object reference"))?.get().address;
        address.unwrap_or_default().encode_reference(&mut part[..self.widths.offset]);
        Ok(())
    }

    fn region_reference(&mut self, object: &Any<'_>, part: &mut [u8]) -> Result<()> {
        let reference =
            object.cast::<RegionReference>().map_err(|_| wrong_class(object, "a region reference"))?;
        if let Some(region) = &reference.get().region
            && let Some(id) = self.store(&region.encode(self.widths))?
        {
            id.encode(self.widths, part);
        }
        Ok(())
    }
}

/// The bytes of a `bytes` or a `str`.
#[inline]
fn encoded<'a>(object: &'a Any<'_>, charset: Charset) -> Result<&'a [u8]> {
    // Under the stable ABI, a test for the exact class is the only one that takes no call.
    if !object.is_exact_instance_of::<PyString>()
        && let Ok(bytes) = object.cast::<PyBytes>()
    {
        return Ok(bytes.as_bytes());
    }
    let text = object
        .cast_exact::<PyString>()
        .or_else(|_| object.cast())
        .map_err(|_| wrong_class(object, "a string"))?
        .to_str()
        .lift()?;
    if charset == Charset::Ascii && !text.is_ascii() {
        // Raises Python's own error, which points at the character.
        object.call_method1("encode", ("ascii",)).lift()?;
    }
    Ok(text.as_bytes())
}

fn sequence_count(count: usize) -> Result<u32> {
    count
        .try_into()
        .map_err(|_| Error::invalid(format!("a variable-length element cannot have {count} items")))
}

fn wrong_class(object: &Any<'_>, target: &str) -> Error {
    Error::wrong_type(format!("Can't implicitly convert {} to {target}", object.get_type()))
}
