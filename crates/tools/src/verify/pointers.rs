//! Following variable-length values and references.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_engine::runtime::lock;
use hyperslab_engine::{Consumer, Error, ErrorKind, Reader, Result, Runs};
use hyperslab_format::message::{Class, Datatype, ReferenceKind};
use hyperslab_format::{Address, HeapId, Region, Sequence, Source};

use super::Verifier;

/// Takes one object's elements, and keeps the objects that they name.
pub(super) struct Pointers<'a> {
    reader: &'a Reader<'a>,
    datatype: &'a Datatype,
    referenced: Mutex<BTreeSet<Address>>,
    heap_bytes: AtomicU64,
}

impl<'a> Pointers<'a> {
    pub fn new(reader: &'a Reader<'a>, datatype: &'a Datatype) -> Self {
        Self { reader, datatype, referenced: Mutex::default(), heap_bytes: AtomicU64::new(0) }
    }

    /// A heap object has a prefix, and both are padded to eight bytes.
    pub fn count_heap_object(&self, size: usize) {
        let prefix = (8 + self.reader.snapshot.widths().length).next_multiple_of(8);
        self.heap_bytes.fetch_add((prefix + size.next_multiple_of(8)) as u64, Relaxed);
    }

    pub fn follow(&self, datatype: &Datatype, elements: &[u8]) -> Result<()> {
        if !datatype.holds_pointers() {
            return Ok(());
        }
        elements.chunks_exact(datatype.size).try_for_each(|element| self.follow_one(datatype, element))
    }

    fn follow_one(&self, datatype: &Datatype, element: &[u8]) -> Result<()> {
        let widths = self.reader.snapshot.widths();
        let keep = |address| lock(&self.referenced).extend(address);
        match &datatype.class {
            Class::Compound(fields) => fields.iter().try_for_each(|field| {
                self.follow(&field.datatype, &element[field.offset..][..field.datatype.size])
            }),
            Class::Array { base, .. } => self.follow(base, element),
            Class::Reference(ReferenceKind::Object) => {
                Ok(Address::parse_reference(element, widths).map(keep)?)
            }
            Class::Reference(ReferenceKind::Region) => {
                let Some(id) = HeapId::parse(element, widths)? else { return Ok(()) };
                if id.collection >= self.reader.snapshot.end() {
                    // Rubbish in a reference that was never set counts as dangling.
                    keep(Some(id.collection));
                    return Ok(());
                }
                let collection = self.reader.collection(id.collection)?;
                let region = collection.object(id.index)?;
                self.count_heap_object(region.len());
                keep(Some(Region::parse(region, widths)?.dataset));
                Ok(())
            }
            Class::Reference(_) => Err(Error::unsupported("HDF5 1.12's references are not followed")),
            class => {
                let Sequence { count, id: Some(id) } = Sequence::parse(element, widths)? else {
                    return Ok(());
                };
                let item = if let Class::Sequence(item) = class { Some(item) } else { None };
                let size = (count as usize).saturating_mul(item.map_or(1, |item| item.size));
                self.count_heap_object(size);
                if size == 0 {
                    return Ok(());
                }
                let collection = self.reader.collection(id.collection)?;
                let short =
                    || Error::damaged(format!("a variable-length value lacks some of its {size} bytes"));
                let items = collection.object(id.index)?.get(..size).ok_or_else(short)?;
                item.map_or(Ok(()), |item| self.follow(item, items))
            }
        }
    }
}

impl Consumer for Pointers<'_> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        let mut result = Ok(());
        if self.datatype.holds_pointers() {
            // Whole rows are read, so no run has gaps.
            runs.for_each(|run| {
                if result.is_ok() {
                    result = self.follow(self.datatype, &stored[run.stored_bytes(self.datatype.size)]);
                }
            });
        }
        result
    }

    fn fill(&self, _: Option<&[u8]>, _: &Runs) -> Result<()> {
        Ok(())
    }
}

impl Verifier<'_> {
    /// Notes where the pointers led. Deleting an object leaves references dangling, which is no damage.
    pub(super) fn take_in(&mut self, pointers: Pointers) -> Result<()> {
        self.heap_bytes = self.heap_bytes.saturating_add(pointers.heap_bytes.into_inner());
        let mut dangling = 0;
        for address in std::mem::take(&mut *lock(&pointers.referenced)) {
            match self.root.dereference(address) {
                Ok(_) => self.referenced.extend([address]),
                Err(error) if matches!(error.kind(), ErrorKind::Damaged) => dangling += 1,
                Err(error) => return Err(error),
            }
        }
        match dangling {
            0 => Ok(()),
            _ => Err(Error::new(ErrorKind::NotFound, format!("references to {dangling} objects dangle"))),
        }
    }
}
