//! Making the Python objects that stored pointers stand for.

use std::sync::Arc;

use hyperslab::internals::convert::{read_string, write_string};
use hyperslab::internals::format::message::{Class, Datatype, Padding, ReferenceKind};
use hyperslab::internals::format::{Address, Collection, Error, HeapId, Region, Sequence, StoredSelection};
use hyperslab::internals::memory;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::raw::new_bytes;
use super::target::Target;
use super::{Heap, Reference, RegionReference, check_pointer_size};
use crate::errors::is_damage;

/// How many elements are given their objects between looks for Ctrl-C.
const SIGNAL_INTERVAL: usize = 1 << 14;

pub struct Objects<'a, 'py> {
    py: Python<'py>,
    heap: &'a dyn Heap,
    /// Neighbouring elements mostly point into one collection.
    last: Option<(Address, Arc<Collection>)>,
}

impl<'a, 'py> Objects<'a, 'py> {
    pub fn new(py: Python<'py>, heap: &'a dyn Heap) -> Self {
        Self { py, heap, last: None }
    }

    #[expect(unsafe_code)]
    pub fn array(
        &mut self,
        target: &Target,
        datatype: &Datatype,
        shape: &[u64],
        stored: &[u8],
        as_str: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let conversion = &target.conversion;
        // SAFETY: `stored` has an element for each of the array's, and what follows converts them all.
        let mut array = unsafe { target.allocate(self.py, datatype, shape)? };
        // SAFETY: a conversion never touches an object.
        conversion.apply(stored, unsafe { array.bytes_mut() });
        let count = if conversion.slots().is_empty() { 0 } else { stored.len() / datatype.size };
        for index in 0..count {
            if index % SIGNAL_INTERVAL == SIGNAL_INTERVAL - 1 {
                self.py.check_signals()?;
            }
            memory::check()?;
            for (slot, items) in conversion.slots().iter().zip(&target.sequences) {
                slot.place.try_each(
                    index * datatype.size,
                    index * conversion.to_size(),
                    &mut |from, to| {
                        let part = &stored[from..][..slot.from.size];
                        if let Class::String { padding, .. } = slot.to.class {
                            // SAFETY: only this string's bytes change.
                            let bytes = unsafe { array.bytes_mut() };
                            write_string(self.text(part)?, &mut bytes[to..][..slot.to.size], padding);
                        } else {
                            let object = self.object(&slot.from, items.as_ref(), part, as_str)?;
                            // SAFETY: in the layout of a dtype, a slot that is no string is an object.
                            unsafe { array.put_object(to, object) };
                        }
                        PyResult::Ok(())
                    },
                )?;
            }
        }
        Ok(array.finish())
    }

    #[inline]
    pub fn object(
        &mut self,
        datatype: &Datatype,
        items: Option<&Target>,
        part: &[u8],
        as_str: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, heap) = (self.py, self.heap);
        match (&datatype.class, items) {
            (Class::Text { .. }, _) => string(py, self.text(part)?, as_str),
            (Class::String { padding, .. }, _) => string(py, read_string(part, *padding), as_str),
            (Class::Sequence(base), Some(items)) => {
                let Some((id, size)) = self.locate(part, base.size)? else {
                    return self.array(items, base, &[0], &[], false);
                };
                let collection = Arc::clone(self.collection(id.collection)?);
                let stored = contents(heap, &collection, id, size)?;
                self.array(items, base, &[(stored.len() / base.size) as u64], stored, false)
            }
            (Class::Reference(ReferenceKind::Object), _) => {
                check_pointer_size(datatype, heap)?;
                let bytes = &part[..heap.widths().offset];
                let is_null = bytes.iter().all(|&byte| byte == 0);
                let address = bytes.iter().rev().fold(0, |address, &byte| address << 8 | u64::from(byte));
                Ok(Bound::new(py, Reference { address: (!is_null).then_some(Address(address)) })?.into_any())
            }
            (Class::Reference(ReferenceKind::Region), _) => {
                let id = HeapId::parse(part, heap.widths()).map_err(|error| heap.damaged(error))?;
                let region = id.map(|id| {
                    let bytes = self.collection(id.collection)?.object(id.index);
                    bytes
                        .and_then(|bytes| Region::parse(bytes, heap.widths()))
                        .map_err(|error| heap.damaged(error))
                });
                // As with any dangling reference, the damage shows when it is followed.
                let region = region.transpose().or_else(|error| {
                    if is_damage(py, &error) {
                        Ok(Some(Region { dataset: Address(u64::MAX), selection: StoredSelection::None }))
                    } else {
                        Err(error)
                    }
                });
                Ok(RegionReference::create(py, region?)?.into_any())
            }
            // HDF5 1.12's: kind(1) flags(1) size(1) address. Dimension scales may be attached with these.
            _ => {
                let address = match part {
                    [0, ..] => None,
                    [2, 0, _, token @ ..] => {
                        Address::parse_reference(token, heap.widths()).map_err(|error| heap.damaged(error))?
                    }
                    _ => {
                        return Err(PyTypeError::new_err(
                            "of HDF5 1.12's references, only those to objects of the same file can be read",
                        ));
                    }
                };
                Ok(Bound::new(py, Reference { address })?.into_any())
            }
        }
    }

    /// A variable-length string, up to any NUL as in C.
    #[inline]
    fn text(&mut self, part: &[u8]) -> PyResult<&[u8]> {
        let Some((id, size)) = self.locate(part, 1)? else { return Ok(&[]) };
        let text = contents(self.heap, self.collection(id.collection)?, id, size)?;
        Ok(if text.contains(&0) { read_string(text, Padding::Terminated) } else { text })
    }

    /// The heap object of a variable-length part and the size that it claims, unless it is empty.
    #[inline]
    fn locate(&self, part: &[u8], item_size: usize) -> PyResult<Option<(HeapId, u64)>> {
        let Sequence { count, id } =
            Sequence::parse(part, self.heap.widths()).map_err(|error| self.heap.damaged(error))?;
        Ok(id.filter(|_| count > 0).map(|id| (id, u64::from(count) * item_size as u64)))
    }

    #[inline]
    fn collection(&mut self, address: Address) -> PyResult<&Arc<Collection>> {
        self.last.take_if(|(last, _)| *last != address);
        match &mut self.last {
            Some((_, collection)) => Ok(collection),
            last => Ok(&last.insert((address, self.heap.collection(address)?)).1),
        }
    }
}

#[inline]
fn contents<'a>(heap: &dyn Heap, collection: &'a Collection, id: HeapId, size: u64) -> PyResult<&'a [u8]> {
    let object = collection.object(id.index).map_err(|error| heap.damaged(error))?;
    if object.len() as u64 == size {
        return Ok(object);
    }
    let cause = format!("object {} has {} bytes, and its element claims {size}", id.index, object.len());
    Err(heap.damaged(Error::damaged("global heap", id.collection, cause)))
}

#[inline]
fn string<'py>(py: Python<'py>, text: &[u8], as_str: bool) -> PyResult<Bound<'py, PyAny>> {
    match as_str.then(|| str::from_utf8(text)) {
        None => Ok(new_bytes(py, text)?.into_any()),
        Some(Ok(text)) => Ok(PyString::from_bytes(py, text.as_bytes())?.into_any()),
        Some(Err(_)) => new_bytes(py, text)?.call_method1("decode", ("utf-8", "surrogateescape")),
    }
}
