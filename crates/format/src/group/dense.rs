//! Links in a fractal heap, indexed by the hash of their names (section III.A.2, record type 5).
//!
//! ```text
//! record: hash(4) heap ID(7)
//! ```

use std::cmp::Ordering;

use crate::btree::BTree2;
use crate::checksum::lookup3;
use crate::cursor::little_endian;
use crate::heap::FractalHeap;
use crate::message::Link;
use crate::{Address, Result, Source};

const HASH_SIZE: usize = 4;

#[derive(Debug)]
pub(super) struct DenseLinks {
    heap: FractalHeap,
    names: BTree2,
}

impl DenseLinks {
    pub fn open(source: &dyn Source, heap: Address, names: Address) -> Result<Self> {
        Ok(Self {
            heap: FractalHeap::read(source, heap)?,
            names: BTree2::read(source, names, HASH_SIZE + 1)?,
        })
    }

    fn link(&self, source: &dyn Source, record: &[u8]) -> Result<Link> {
        Link::parse(&self.heap.object(source, &record[HASH_SIZE..])?, source.widths())
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Link>> {
        let hash = u64::from(lookup3(name));
        let mut last = None;
        let found =
            self.names.find(source, &mut |record| match little_endian(&record[..HASH_SIZE]).cmp(&hash) {
                Ordering::Equal => Ok(last.insert(self.link(source, record)?).name[..].cmp(name)),
                unequal => Ok(unequal),
            })?;
        Ok(found.and(last))
    }

    pub fn count(&self) -> u64 {
        self.names.len
    }

    pub fn list(&self, source: &dyn Source) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        self.names.for_each(source, &mut |record| self.link(source, record).map(|link| links.push(link)))?;
        Ok(links)
    }
}
