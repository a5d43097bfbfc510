//! Turning a source's elements into a virtual dataset's on their way to the consumer.

use hyperslab_convert::{Conversion, Loss, Slot};
use hyperslab_format::message::Class;
use hyperslab_format::{Sequence, Widths};
use hyperslab_memory::{self as memory, Scratch};

use crate::{Consumer, Dataset, Error, Reader, Result, Runs};

pub(super) struct Adapter<'a> {
    conversion: Conversion,
    /// The bits that tell a heap address of the source's file from one of the virtual dataset's.
    heap_mark: u64,
    widths: Widths,
    inner: &'a dyn Consumer,
}

/// Whether the stored bytes of one side of a slot mean the same on the other.
fn carries_over(slot: &Slot, across_files: bool) -> bool {
    match (&slot.from.class, &slot.to.class) {
        _ if slot.from.size != slot.to.size => false,
        (Class::Text { .. }, Class::Text { .. }) => true,
        (Class::Sequence(item), _) => slot.from == slot.to && !(across_files && item.holds_pointers()),
        _ => slot.from == slot.to && !across_files,
    }
}

impl<'a> Adapter<'a> {
    /// `None` if the elements need no change.
    pub fn new(
        source: &Reader,
        from: &Dataset,
        reader: &Reader,
        to: &Dataset,
        inner: &'a dyn Consumer,
    ) -> Result<Option<Self>> {
        let across_files = source.node.file().identity() != reader.node.file().identity();
        if from.datatype == to.datatype && !(across_files && from.datatype.holds_pointers()) {
            return Ok(None);
        }
        let conversion = Conversion::between(&from.datatype, &to.datatype, Loss::Allow)?;
        let widths = reader.snapshot.widths();
        let needs_mark = across_files && !conversion.slots().is_empty();
        if !conversion.slots().iter().all(|slot| carries_over(slot, across_files))
            || needs_mark
                && (widths.offset < 8
                    || from.mappings.as_ref().is_some_and(|mappings| mappings.cross_files()))
        {
            return Err(Error::unsupported(
                "this source's references or variable-length values cannot be mapped",
            ));
        }
        let heap_mark = if needs_mark { reader.node.file().heap_mark(source.node.file())? } else { 0 };
        Ok(Some(Self { conversion, heap_mark, widths, inner }))
    }

    fn convert(&self, from: &[u8], to: &mut [u8]) -> Result<()> {
        to.fill(0);
        self.conversion.apply(from, to);
        let (from_size, to_size) = (self.conversion.from_size(), self.conversion.to_size());
        for slot in self.conversion.slots() {
            for element in 0..from.len() / from_size {
                slot.place.try_each(element * from_size, element * to_size, &mut |at, place| {
                    let (from, to) = (&from[at..][..slot.from.size], &mut to[place..][..slot.to.size]);
                    to.copy_from_slice(from);
                    if self.heap_mark != 0 {
                        let mut sequence = Sequence::parse(from, self.widths)?;
                        if let Some(id) = &mut sequence.id {
                            id.collection.0 |= self.heap_mark;
                        }
                        sequence.encode(self.widths, to);
                    }
                    Ok::<_, Error>(())
                })?;
            }
        }
        Ok(())
    }
}

impl Consumer for Adapter<'_> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        let (from_size, to_size) = (self.conversion.from_size(), self.conversion.to_size());
        let mut converted = Scratch::new(stored.len() / from_size * to_size)?;
        runs.try_for_each(|run| {
            self.convert(&stored[run.stored_bytes(from_size)], &mut converted[run.stored_bytes(to_size)])
        })?;
        self.inner.take(&converted, runs)
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let mut converted = memory::zeroed(self.conversion.to_size())?;
        self.convert(value.unwrap_or(&memory::zeroed(self.conversion.from_size())?), &mut converted)?;
        self.inner.fill(Some(&converted), runs)
    }
}
