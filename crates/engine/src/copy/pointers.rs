//! Elements that point elsewhere in their file: variable-length values and references.

use hyperslab_format::message::{Class, Datatype, ReferenceKind};
use hyperslab_format::{Address, Bytes, HeapId, Region, Sequence, Source};
use hyperslab_memory as memory;

use super::copier::Copier;
use crate::runtime::host;
use crate::{Error, Reader, Result, Snapshot};

/// The type in a file whose addresses may have another width.
pub(super) fn refit(datatype: &Datatype, from: &Snapshot, into: &Snapshot) -> Datatype {
    let (mut fitted, width) = (datatype.clone(), into.widths().offset);
    if from.widths().offset == width || !datatype.holds_pointers() {
        return fitted;
    }
    let size = datatype.class.pointer_size(width).unwrap_or(datatype.size);
    fitted.size = match &mut fitted.class {
        Class::Sequence(item) => {
            **item = refit(item, from, into);
            size
        }
        Class::Array { base, .. } => {
            let count = datatype.size / base.size;
            **base = refit(base, from, into);
            count * base.size
        }
        Class::Compound(fields) => {
            let mut ordered: Vec<_> = fields.iter_mut().collect();
            ordered.sort_by_key(|field| field.offset);
            let (mut old_end, mut end) = (0, 0);
            for field in ordered {
                let gap = field.offset.saturating_sub(old_end);
                old_end = field.offset + field.datatype.size;
                (field.offset, field.datatype) = (end + gap, refit(&field.datatype, from, into));
                end = field.offset + field.datatype.size;
            }
            end + datatype.size.saturating_sub(old_end)
        }
        _ => size,
    };
    fitted
}

/// A datatype message for the target: the same bytes, unless the type must be refitted.
pub(super) fn type_message(message: &Bytes, from: &Snapshot, into: &Snapshot) -> Result<Vec<u8>> {
    let datatype = Datatype::parse(message)?;
    let fitted = refit(&datatype, from, into);
    Ok(if fitted == datatype { message.to_vec() } else { fitted.encode()? })
}

impl Copier<'_> {
    /// The elements as the target stores them, each with heap objects of its own.
    pub(super) fn translated(
        &mut self,
        source: &Reader,
        from: &Datatype,
        to: &Datatype,
        elements: &[u8],
    ) -> Result<Vec<u8>> {
        let mut out = memory::zeroed((elements.len() / from.size).saturating_mul(to.size))?;
        self.translate_all(source, from, to, elements, &mut out).map(|()| out)
    }

    fn translate_all(
        &mut self,
        source: &Reader,
        from: &Datatype,
        to: &Datatype,
        elements: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        if !from.holds_pointers() {
            out.copy_from_slice(elements);
            return Ok(());
        }
        let pairs = elements.chunks_exact(from.size).zip(out.chunks_exact_mut(to.size));
        pairs.enumerate().try_for_each(|(number, (element, out))| {
            if number % 256 == 255 {
                host::check_interrupt()?;
            }
            self.translate(source, from, to, element, out)
        })
    }

    /// Translates one element that holds pointers into `out`, which is zeros.
    fn translate(
        &mut self,
        source: &Reader,
        from: &Datatype,
        to: &Datatype,
        element: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        let (old, new) = (source.snapshot.widths(), self.editor.snapshot.widths());
        match (&from.class, &to.class) {
            (Class::Compound(fields), Class::Compound(fitted)) => {
                for (from, to) in fields.iter().zip(fitted) {
                    let part = &element[from.offset..][..from.datatype.size];
                    let out = &mut out[to.offset..][..to.datatype.size];
                    self.translate_all(source, &from.datatype, &to.datatype, part, out)?;
                }
            }
            (Class::Array { base: from, .. }, Class::Array { base: to, .. }) => {
                self.translate_all(source, from, to, element, out)?;
            }
            (Class::Reference(ReferenceKind::Object), _) => {
                if let Some(old) = Address::parse_reference(element, old)?
                    && let Some(address) = self.referenced(source, old)?
                {
                    address.encode_reference(out);
                }
            }
            (Class::Reference(ReferenceKind::Region), _) => {
                // Some writers leave rubbish in a reference that they never set.
                let id = HeapId::parse(element, old)?.filter(|id| id.collection < source.snapshot.end());
                let Some(id) = id else { return Ok(()) };
                let region = Region::parse(self.heap_object(source, id)?, old)?;
                if let Some(dataset) = self.referenced(source, region.dataset)? {
                    self.editor.store_in_heap(&Region { dataset, ..region }.encode(new))?.encode(new, out);
                }
            }
            (Class::Reference(_), _) => self.translate_revised(source, element, out)?,
            _ => {
                let Sequence { count, id: Some(id) } = Sequence::parse(element, old)? else { return Ok(()) };
                let value = match (&from.class, &to.class) {
                    (Class::Sequence(from), Class::Sequence(to)) => {
                        let items =
                            self.heap_value(source, id, (count as usize).saturating_mul(from.size))?;
                        if from.holds_pointers() { self.translated(source, from, to, &items)? } else { items }
                    }
                    _ => self.heap_value(source, id, count as usize)?,
                };
                Sequence { count, id: Some(self.editor.store_in_heap(&value)?) }.encode(new, out);
            }
        }
        Ok(())
    }

    pub(super) fn heap_object(&mut self, source: &Reader, id: HeapId) -> Result<&[u8]> {
        let key = (self.task.file, id.collection);
        let last = match self.collection.take() {
            Some(last) if last.0 == key => last,
            _ => (key, source.snapshot.own_collection(id.collection)?),
        };
        Ok(self.collection.insert(last).1.object(id.index)?)
    }

    fn heap_value(&mut self, source: &Reader, id: HeapId, size: usize) -> Result<Vec<u8>> {
        if size == 0 {
            return Ok(Vec::new());
        }
        let object = self.heap_object(source, id)?;
        let short =
            || Error::damaged(format!("a variable-length value holds {} of its {size} bytes", object.len()));
        Ok(memory::copied(object.get(..size).ok_or_else(short)?)?)
    }
}
