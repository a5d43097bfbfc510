//! An object's attributes: messages in its header, or in dense storage.

mod edit;

use hyperslab_memory as memory;

use crate::dense::{Contents, Dense, Entry};
use crate::message::{Attribute, DenseInfo};
use crate::source::WalkBudget;
use crate::{MessageKind, ObjectHeader, Result, Source, VisitExtent};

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

fn attribute(entry: Entry) -> Result<Attribute> {
    Attribute::parse(entry.message, entry.order as u32)
}

fn read_info(source: &dyn Source, header: &ObjectHeader) -> Result<DenseInfo> {
    // libhdf5 ignores an attribute info message in a version 1 header.
    match header.body(source, MessageKind::ATTRIBUTE_INFO)? {
        Some(bytes) if header.version > 1 => DenseInfo::parse_for_attributes(&bytes, source.widths()),
        _ => Ok(DenseInfo::new(header.tracks_attribute_order(), header.indexes_attribute_order())),
    }
}

fn compact_entries(source: &dyn Source, header: &ObjectHeader) -> impl Iterator<Item = Result<Entry>> {
    // Shared messages lie elsewhere, and many could name one that is large.
    let mut budget = WalkBudget::new("attribute", source);
    header.all(MessageKind::ATTRIBUTE).map(move |message| {
        let body = message.body(source)?;
        budget.spend(header.address, body.len() as u64)?;
        Ok(Entry { message: body, order: message.creation_order.into() })
    })
}

impl Attributes {
    pub fn open(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        let store = match Dense::open(source, Contents::Attributes, &read_info(source, header)?)? {
            Some(dense) => Store::Dense(Box::new(dense)),
            None => Store::Compact(
                compact_entries(source, header).map(|entry| attribute(entry?)).collect::<Result<_>>()?,
            ),
        };
        Ok(Self { store, tracks_order: header.tracks_attribute_order() })
    }

    pub fn count(&self) -> u64 {
        match &self.store {
            Store::Compact(attributes) => attributes.len() as u64,
            Store::Dense(dense) => dense.count(),
        }
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Attribute>> {
        match &self.store {
            Store::Compact(attributes) => {
                Ok(attributes.iter().find(|attribute| attribute.name() == name).cloned())
            }
            Store::Dense(dense) => dense.find(source, name)?.map(attribute).transpose(),
        }
    }

    /// Visits the storage outside the object's header.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        match &self.store {
            Store::Compact(_) => Ok(()),
            Store::Dense(dense) => dense.for_each_extent(source, visit),
        }
    }

    /// Every attribute, in creation order if that is tracked, else by name.
    pub fn list(&self, source: &dyn Source) -> Result<Vec<Attribute>> {
        let mut all = match &self.store {
            Store::Compact(attributes) => attributes.clone(),
            Store::Dense(dense) => memory::try_collect(dense.list(source)?.into_iter().map(attribute))?,
        };
        memory::ensure(size_of_val(&all[..]))?;
        if self.tracks_order {
            all.sort_by_key(|attribute| attribute.creation_order);
        } else {
            all.sort_by(|a, b| a.name().cmp(b.name()));
        }
        Ok(all)
    }
}
