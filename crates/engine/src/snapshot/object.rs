//! An object's header, and the parts of it that have been asked for so far.

use std::any::Any;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use hyperslab_format::message::{Attribute, Dataspace, Datatype, LinkTarget};
use hyperslab_format::{Address, Attributes, Bytes, Links, MessageKind, ObjectHeader, ObjectKind};
use once_cell::race::OnceBox;

use super::Listing;
use crate::error::quoted;
use crate::{Dataset, Error, Result, Snapshot};

/// One state of an object. A change makes a new one.
pub struct Object {
    pub(crate) snapshot: u64,
    pub header: ObjectHeader,
    pub kind: ObjectKind,
    links: OnceBox<Links>,
    listing: OnceBox<Listing>,
    /// The first few hard links that paths have passed through, as deep paths do again and again.
    passages: [OnceBox<(Vec<u8>, Address)>; 4],
    attributes: OnceBox<Attributes>,
    pub(crate) dataset: OnceBox<Arc<Dataset>>,
    pub(crate) memo: ArcSwapOption<Memo>,
}

/// What a higher layer has worked out about an object, and in which [`Snapshot::generation`].
pub(crate) type Memo = ((u64, u64), Arc<dyn Any + Send + Sync>);

impl Object {
    pub(crate) fn new(snapshot: &Snapshot, header: ObjectHeader) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            snapshot: snapshot.id(),
            kind: header.kind()?,
            header,
            links: OnceBox::new(),
            listing: OnceBox::new(),
            passages: Default::default(),
            attributes: OnceBox::new(),
            dataset: OnceBox::new(),
            memo: ArcSwapOption::empty(),
        }))
    }

    pub fn address(&self) -> Address {
        self.header.address
    }

    pub fn links(&self, snapshot: &Snapshot) -> Result<&Links> {
        self.links.get_or_try_init(|| match self.kind {
            ObjectKind::Group => Ok(Box::new(Links::open(snapshot, &self.header)?)),
            _ => Err(Error::wrong_type("it is not a group")),
        })
    }

    pub fn listing(&self, snapshot: &Snapshot) -> Result<&Listing> {
        self.listing.get_or_try_init(|| {
            let links = self.links(snapshot)?;
            Ok(Box::new(Listing::new(&links.list(snapshot)?, links.tracks_order())?))
        })
    }

    pub fn link_count(&self, snapshot: &Snapshot) -> Result<u64> {
        match self.listing.get() {
            Some(listing) => Ok(listing.by_name().len() as u64),
            None => Ok(self.links(snapshot)?.count(snapshot)?),
        }
    }

    /// Where the link `name` points. Only a group has any.
    pub fn link(&self, snapshot: &Snapshot, name: &[u8]) -> Result<Option<LinkTarget>> {
        if self.kind != ObjectKind::Group {
            return Ok(None);
        }
        // A browse has just listed the group, and need not search the file again for each name.
        let listed = self.listing.get().and_then(|listing| listing.find(name));
        if let Some(Some(address)) = listed {
            return Ok(Some(LinkTarget::Hard(address)));
        }
        match self.links(snapshot)?.find(snapshot, name)? {
            None if listed.is_some() => Err(unreachable_name(name)),
            found => Ok(found.map(|link| link.target)),
        }
    }

    /// Like [`link`](Self::link), for a name in the middle of a path.
    pub(crate) fn passage(&self, snapshot: &Snapshot, name: &[u8]) -> Result<Option<LinkTarget>> {
        if let Some((_, address)) =
            self.passages.iter().map_while(OnceBox::get).find(|(known, _)| known == name)
        {
            return Ok(Some(LinkTarget::Hard(*address)));
        }
        let target = self.link(snapshot, name)?;
        if let (Some(LinkTarget::Hard(address)), Some(free)) =
            (&target, self.passages.iter().find(|it| it.get().is_none()))
        {
            free.get_or_init(|| Box::new((name.to_vec(), *address)));
        }
        Ok(target)
    }

    /// Turns "not found" into damage for a name that the group has listed, but that no path can spell.
    pub(crate) fn explain_absence(&self, path: &[u8], error: Error) -> Error {
        let is_odd = path.is_empty() || path.contains(&b'/');
        let is_listed = || self.listing.get().is_some_and(|listing| listing.find(path).is_some());
        if error.is_absence() && is_odd && is_listed() { unreachable_name(path) } else { error }
    }

    pub fn attributes(&self, snapshot: &Snapshot) -> Result<&Attributes> {
        self.attributes.get_or_try_init(|| Ok(Box::new(Attributes::open(snapshot, &self.header)?)))
    }

    pub(crate) fn find_attribute(&self, snapshot: &Snapshot, name: &[u8]) -> Result<Option<Attribute>> {
        Ok(self.attributes(snapshot)?.find(snapshot, name)?)
    }

    pub fn attribute(&self, snapshot: &Snapshot, name: &[u8]) -> Result<Attribute> {
        let missing = || Error::not_found(format!("it has no attribute {}", quoted(name)));
        self.find_attribute(snapshot, name)?.ok_or_else(missing)
    }

    /// A dataset's description, unless it is virtual and so depends on other objects.
    pub fn plain_dataset(&self, snapshot: &Snapshot) -> Result<Arc<Dataset>> {
        self.dataset
            .get()
            .map_or_else(|| Dataset::parse(snapshot, &self.header).map(Arc::new), |known| Ok(known.clone()))
    }

    /// The type of a dataset or a named type.
    pub fn datatype(&self, snapshot: &Snapshot) -> Result<Datatype> {
        if self.kind == ObjectKind::Group {
            return Err(Error::wrong_type("a group has no datatype"));
        }
        Ok(Datatype::parse(&self.header.required(snapshot, MessageKind::DATATYPE)?)?)
    }
}

impl Snapshot {
    /// An attribute's type, shape and stored elements.
    pub fn attribute_value(&self, attribute: &Attribute) -> Result<(Datatype, Dataspace, Bytes)> {
        let (datatype, space) = (Datatype::parse(&attribute.datatype(self)?)?, attribute.dataspace(self)?);
        let value = attribute.value(space.count().saturating_mul(datatype.size as u64))?;
        Ok((datatype, space, value))
    }
}

fn unreachable_name(name: &[u8]) -> Error {
    Error::damaged(format!("the group lists the name {}, which cannot be looked up", quoted(name)))
}
