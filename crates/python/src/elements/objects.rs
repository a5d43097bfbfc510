//! Making the Python objects that stored pointers stand for.

use std::sync::Arc;

use convert::{read_string, write_string};
use format::{Collection, HeapId, Region, Sequence, StoredSelection};

use super::raw::new_bytes;
use super::target::Target;
use super::{Reference, RegionReference, check_pointer_size};
use crate::prelude::*;

/// How many elements are given their objects between looks for Ctrl-C.
const SIGNAL_INTERVAL: usize = 1 << 14;

pub struct Objects<'a, 'py> {
    py: Python<'py>,
    reader: &'a Reader<'a>,
    widths: Widths,
    /// Neighbouring elements mostly point into one collection.
    last: Option<(Address, Arc<Collection>)>,
}

impl<'a, 'py> Objects<'a, 'py> {
    pub fn new(py: Python<'py>, reader: &'a Reader<'a>) -> Self {
        Self { py, reader, widths: reader.snapshot.widths(), last: None }
    }

    #[expect(unsafe_code)]
    pub fn array(
        &mut self,
        target: &Target,
        datatype: &Datatype,
        shape: &[u64],
        stored: &[u8],
        as_str: bool,
    ) -> Result<Any<'py>> {
        let conversion = &target.conversion;
        // SAFETY: `stored` has an element for each of the array's, and what follows converts them all.
        let mut array = unsafe { target.allocate(self.py, datatype, shape).lift()? };
        // SAFETY: a conversion never touches an object.
        conversion.apply(stored, unsafe { array.bytes_mut() });
        let count = if conversion.slots().is_empty() { 0 } else { stored.len() / datatype.size };
        for index in 0..count {
            if index % SIGNAL_INTERVAL == SIGNAL_INTERVAL - 1 {
                self.py.check_signals().lift()?;
            }
            memory::check()?;
            for (slot, items) in conversion.slots().iter().zip(&target.sequences) {
                let (from, to) = (index * datatype.size, index * conversion.to_size());
                slot.place.try_each(from, to, &mut |from, to| {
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
                    Result::Ok(())
                })?;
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
    ) -> Result<Any<'py>> {
        let (py, widths) = (self.py, self.widths);
        match (&datatype.class, items) {
            (Class::Text { .. }, _) => string(py, self.text(part)?, as_str).lift(),
            (Class::String { padding, .. }, _) => string(py, read_string(part, *padding), as_str).lift(),
            (Class::Sequence(base), Some(items)) => {
                let Some((id, size)) = self.locate(part, base.size)? else {
                    return self.array(items, base, &[0], &[], false);
                };
                let collection = Arc::clone(self.collection(id.collection)?);
                let stored = contents(&collection, id, size)?;
                self.array(items, base, &[(stored.len() / base.size) as u64], stored, false)
            }
            (Class::Reference(ReferenceKind::Object), _) => {
                check_pointer_size(datatype, widths)?;
                let bytes = &part[..widths.offset];
                let is_null = bytes.iter().all(|&byte| byte == 0);
                let address = bytes.iter().rev().fold(0, |address, &byte| address << 8 | u64::from(byte));
                Reference { address: (!is_null).then_some(Address(address)) }.into_bound_py_any(py).lift()
            }
            (Class::Reference(ReferenceKind::Region), _) => {
                let region = match HeapId::parse(part, widths)?.map(|id| self.region(id)).transpose() {
                    // As with any dangling reference, the damage shows when it is followed.
                    Err(error) if matches!(error.kind(), ErrorKind::Damaged) => {
                        Some(Region { dataset: Address(u64::MAX), selection: StoredSelection::None })
                    }
                    region => region?,
                };
                RegionReference::create(py, region).map(Bound::into_any).lift()
            }
            // HDF5 1.12's: kind(1) flags(1) size(1) address. Dimension scales may be attached with these.
            _ => {
                let address = match part {
                    [0, ..] => None,
                    [2, 0, _, token @ ..] => Address::parse_reference(token, widths)?,
                    _ => {
                        return Err(Error::wrong_type(
                            "of HDF5 1.12's references, only those to objects of the same file can be read",
                        ));
                    }
                };
                Reference { address }.into_bound_py_any(py).lift()
            }
        }
    }

    fn region(&mut self, id: HeapId) -> Result<Region> {
        let widths = self.widths;
        Ok(Region::parse(self.collection(id.collection)?.object(id.index)?, widths)?)
    }

    /// A variable-length string, up to any NUL as in C.
    #[inline]
    fn text(&mut self, part: &[u8]) -> Result<&[u8]> {
        let Some((id, size)) = self.locate(part, 1)? else { return Ok(&[]) };
        let text = contents(self.collection(id.collection)?, id, size)?;
        Ok(if text.contains(&0) { read_string(text, Padding::Terminated) } else { text })
    }

    /// The heap object of a variable-length part and the size that it claims, unless it is empty.
    #[inline]
    fn locate(&self, part: &[u8], item_size: usize) -> Result<Option<(HeapId, u64)>> {
        let Sequence { count, id } = Sequence::parse(part, self.widths)?;
        Ok(id.filter(|_| count > 0).map(|id| (id, u64::from(count) * item_size as u64)))
    }

    #[inline]
    fn collection(&mut self, address: Address) -> Result<&Arc<Collection>> {
        self.last.take_if(|(last, _)| *last != address);
        match &mut self.last {
            Some((_, collection)) => Ok(collection),
            last => Ok(&last.insert((address, self.reader.collection(address)?)).1),
        }
    }
}

#[inline]
fn contents(collection: &Collection, id: HeapId, size: u64) -> Result<&[u8]> {
    let object = collection.object(id.index)?;
    if object.len() as u64 == size {
        return Ok(object);
    }
    let cause = format!("object {} has {} bytes, and its element claims {size}", id.index, object.len());
    Err(format::Error::damaged("global heap", id.collection, cause).into())
}

#[inline]
fn string<'py>(py: Python<'py>, text: &[u8], as_str: bool) -> PyResult<Any<'py>> {
    match as_str.then(|| str::from_utf8(text)) {
        None => Ok(new_bytes(py, text)?.into_any()),
        Some(Ok(text)) => Ok(PyString::from_bytes(py, text.as_bytes())?.into_any()),
        Some(Err(_)) => new_bytes(py, text)?.call_method1("decode", ("utf-8", "surrogateescape")),
    }
}
