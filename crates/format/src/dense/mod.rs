//! Links or attributes in a fractal heap, indexed by the hash of their names and perhaps by creation
//! order (section III.A.2, record types 5, 6, 8 and 9).
//!
//! ```text
//! link by name:       hash(4) heap ID(7)
//! link by order:      creation order(8) heap ID(7)
//! attribute by name:  heap ID(8) message flags(1) creation order(4) hash(4)
//! attribute by order: heap ID(8) message flags(1) creation order(4)
//! ```

mod edit;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;

use hyperslab_memory as memory;

use crate::btree::BTree2;
use crate::checksum::lookup3;
use crate::cursor::little_endian;
use crate::header::{SHARED, resolve_heap_id};
use crate::heap::{FractalHeap, HeapPass};
use crate::message::{Attribute, DenseInfo, Link};
use crate::{Address, Bytes, MessageKind, Result, Source, VisitExtent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Links,
    Attributes,
}

/// Where the records of one index keep their fields.
struct RecordLayout {
    kind: u8,
    size: usize,
    id: Range<usize>,
    /// Empty in the index by order.
    hash: Range<usize>,
    /// Empty for links by name: their messages hold it.
    order: Range<usize>,
}

impl RecordLayout {
    fn open_index(&self, source: &dyn Source, address: Address) -> Result<BTree2> {
        BTree2::read(source, address, &[self.kind], self.size)
    }
}

impl Contents {
    fn by_name(self) -> RecordLayout {
        match self {
            Self::Links => RecordLayout { kind: 5, size: 11, id: 4..11, hash: 0..4, order: 0..0 },
            Self::Attributes => RecordLayout { kind: 8, size: 17, id: 0..8, hash: 13..17, order: 9..13 },
        }
    }

    /// An entry's name and creation order.
    fn identify(self, source: &dyn Source, entry: &Entry) -> Result<(Bytes, u64)> {
        match self {
            Self::Links => Link::parse(&entry.message, source.widths())
                .map(|link| (link.name, link.creation_order.unwrap_or(0))),
            Self::Attributes => Ok((Attribute::parse(entry.message.clone(), 0)?.name().into(), entry.order)),
        }
    }

    fn by_order(self) -> RecordLayout {
        match self {
            Self::Links => RecordLayout { kind: 6, size: 15, id: 8..15, hash: 0..0, order: 0..8 },
            Self::Attributes => RecordLayout { kind: 9, size: 13, id: 0..8, hash: 0..0, order: 9..13 },
        }
    }
}

/// A link or attribute message.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub message: Bytes,
    /// An attribute's creation order. A link's is in its message.
    pub order: u64,
}

/// Whether creation orders all differ and lie below `next`, as their index needs. Some writers
/// neglect this while the messages are in the header.
pub(crate) fn orders_are_sound(orders: impl Iterator<Item = u64>, next: u64) -> bool {
    let mut orders: smallvec::SmallVec<[u64; 16]> = orders.collect();
    orders.sort_unstable();
    orders.push(next);
    orders.is_sorted_by(|a, b| a < b)
}

#[derive(Debug)]
pub(crate) struct Dense {
    contents: Contents,
    heap: FractalHeap,
    names: BTree2,
    order_index: Option<Address>,
}

impl Dense {
    /// The storage that `info` points to, if any.
    pub fn open(source: &dyn Source, contents: Contents, info: &DenseInfo) -> Result<Option<Self>> {
        let Some((heap, names)) = info.heap.zip(info.name_index) else { return Ok(None) };
        let (heap, names) = (FractalHeap::read(source, heap)?, contents.by_name().open_index(source, names)?);
        Ok(Some(Self { contents, heap, names, order_index: info.order_index }))
    }

    fn open_order_index(&self, source: &dyn Source) -> Result<Option<BTree2>> {
        self.order_index.map(|address| self.contents.by_order().open_index(source, address)).transpose()
    }

    /// Whether a record's ID is for the file's heap of shared messages.
    fn is_shared(&self, record: &[u8]) -> bool {
        self.contents == Contents::Attributes && record[8] & SHARED != 0
    }

    fn entry(&self, pass: &mut HeapPass, record: &[u8]) -> Result<Entry> {
        let layout = self.contents.by_name();
        let message = if self.is_shared(record) {
            resolve_heap_id(pass.source, MessageKind::ATTRIBUTE, &record[layout.id])?
        } else {
            self.heap.object(pass, &record[layout.id])?
        };
        pass.budget.spend(self.heap.address, message.len() as u64)?;
        Ok(Entry { message, order: little_endian(&record[layout.order]) })
    }

    /// Compares a record by name with `name`, leaving in `seen` the last entry that this had to read.
    fn compare<'a>(
        &'a self,
        source: &'a dyn Source,
        name: &'a [u8],
        seen: &'a mut Option<Entry>,
    ) -> impl FnMut(&[u8]) -> Result<Ordering> + 'a {
        let (hash, start) = (lookup3(name), self.contents.by_name().hash.start);
        move |record| match (little_endian(&record[start..start + 4]) as u32).cmp(&hash) {
            Ordering::Equal => {
                let entry = seen.insert(self.entry(&mut HeapPass::new(source), record)?);
                Ok(self.contents.identify(source, entry)?.0[..].cmp(name))
            }
            unequal => Ok(unequal),
        }
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Entry>> {
        let mut seen = None;
        let found = self.names.find(source, &mut self.compare(source, name, &mut seen))?;
        Ok(found.and(seen))
    }

    pub fn count(&self) -> u64 {
        self.names.len
    }

    pub fn list(&self, source: &dyn Source) -> Result<Vec<Entry>> {
        let (mut entries, mut pass) = (Vec::new(), HeapPass::new(source));
        self.names.for_each(source, &mut |record| {
            Ok(memory::push(&mut entries, self.entry(&mut pass, record)?)?)
        })?;
        Ok(entries)
    }

    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        self.heap.for_each_extent(source, visit)?;
        self.names.for_each_extent(source, visit)?;
        self.open_order_index(source)?.map_or(Ok(()), |index| index.for_each_extent(source, visit))
    }
}
