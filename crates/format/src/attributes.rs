//! An object's attributes: messages in its header, or in a fractal heap (section III.A.2, record type 8).
//!
//! ```text
//! record: heap ID(8) message flags(1) creation order(4) hash of the name(4)
//! ```

use std::cmp::Ordering;

use crate::btree::BTree2;
use crate::checksum::lookup3;
use crate::cursor::little_endian;
use crate::header::{SHARED, resolve_heap_id};
use crate::heap::FractalHeap;
use crate::message::{Attribute, DenseInfo};
use crate::{MessageKind, ObjectHeader, Result, Source};

const RECORD_SIZE: usize = 17;

/// The attributes of one object.
#[derive(Debug)]
pub struct Attributes {
    store: Store,
    tracks_order: bool,
}

#[derive(Debug)]
enum Store {
    Compact(Vec<Attribute>),
    Dense(Box<Dense>),
}

#[derive(Debug)]
struct Dense {
    heap: FractalHeap,
    names: BTree2,
}

impl Dense {
    fn attribute(&self, source: &dyn Source, record: &[u8]) -> Result<Attribute> {
        let message = match record[8] & SHARED {
            0 => self.heap.object(source, &record[..8])?,
            _ => resolve_heap_id(source, MessageKind::ATTRIBUTE, &record[..8])?,
        };
        Attribute::parse(message, little_endian(&record[9..13]) as u32)
    }

    fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Attribute>> {
        let hash = u64::from(lookup3(name));
        let mut last = None;
        let found =
            self.names.find(source, &mut |record| match little_endian(&record[13..17]).cmp(&hash) {
                Ordering::Equal => Ok(last.insert(self.attribute(source, record)?).name().cmp(name)),
                unequal => Ok(unequal),
            })?;
        Ok(found.and(last))
    }
}

impl Attributes {
    pub fn open(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        // libhdf5 ignores an attribute info message in a version 1 header.
        let info = match header.body(source, MessageKind::ATTRIBUTE_INFO)? {
            Some(bytes) if header.version > 1 => DenseInfo::parse_for_attributes(&bytes, source.widths())?,
            _ => DenseInfo::default(),
        };
        let store = match info.heap.zip(info.name_index) {
            Some((heap, names)) => Store::Dense(Box::new(Dense {
                heap: FractalHeap::read(source, heap)?,
                names: BTree2::read(source, names, RECORD_SIZE)?,
            })),
            None => {
                let messages = header.all(MessageKind::ATTRIBUTE);
                let parsed = messages
                    .map(|message| Attribute::parse(message.body(source)?, message.creation_order.into()));
                Store::Compact(parsed.collect::<Result<_>>()?)
            }
        };
        Ok(Self { store, tracks_order: header.tracks_attribute_order() })
    }

    pub fn count(&self) -> u64 {
        match &self.store {
            Store::Compact(attributes) => attributes.len() as u64,
            Store::Dense(dense) => dense.names.len,
        }
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Attribute>> {
        match &self.store {
            Store::Compact(attributes) => {
                Ok(attributes.iter().find(|attribute| attribute.name() == name).cloned())
            }
            Store::Dense(dense) => dense.find(source, name),
        }
    }

    /// Every attribute, in creation order if that is tracked, else by name.
    pub fn list(&self, source: &dyn Source) -> Result<Vec<Attribute>> {
        let mut all = Vec::new();
        match &self.store {
            Store::Compact(attributes) => all.clone_from(attributes),
            Store::Dense(dense) => {
                dense.names.for_each(source, &mut |record| {
                    dense.attribute(source, record).map(|one| all.push(one))
                })?;
            }
        }
        if self.tracks_order {
            all.sort_by_key(|attribute| attribute.creation_order);
        } else {
            all.sort_by(|a, b| a.name().cmp(b.name()));
        }
        Ok(all)
    }
}
