//! Counting links, and deleting an object once it has neither a link nor a node.

use hyperslab_format::message::{Datatype, Layout, LinkTarget};
use hyperslab_format::{Address, HeapId, MessageKind, ObjectKind, Sink, object_extents};

use crate::scales::Ties;
use crate::{Error, ErrorKind, Object, Result, Snapshot};

/// How the header of a deleted object starts.
const ERASED: [u8; 4] = [0; 4];

/// What deleting one object gives back.
#[derive(Default)]
struct Remains {
    extents: Vec<(Address, u64)>,
    /// The objects that it links to or shares a type with.
    held: Vec<Address>,
    /// The values of its variable-length attributes.
    values: Vec<(Datatype, Vec<u8>)>,
    mappings: Option<HeapId>,
}

impl Snapshot {
    pub(super) fn add_link_to(&self, address: Address) -> Result<()> {
        self.update(address, |header| {
            let count = header
                .link_count()
                .checked_add(1)
                .ok_or_else(|| Error::invalid("the object has too many links"))?;
            Ok(header.set_link_count(self, count)?)
        })?;
        self.changing()?.lifetimes().orphans.retain(|&orphan| orphan != address);
        Ok(())
    }

    /// Takes one link from an object, and deletes whatever that leaves unused.
    pub(super) fn drop_link_to(&self, address: Address) -> Result<()> {
        self.drop_links(vec![address], Ties::default())
    }

    fn drop_links(&self, mut pending: Vec<Address>, mut ties: Ties) -> Result<()> {
        let writer = self.changing()?;
        writer.indivisibly(|| {
            while let Some(address) = pending.pop() {
                let Some(object) = skip_damage(self.object(address))? else { continue };
                // Some writers do not count a named type's users. Only a walk can tell that it has none.
                let is_kept = address == self.superblock.root
                    || (object.kind == ObjectKind::Datatype && writer.first_superblock.is_some());
                let left = object.header.link_count().saturating_sub(1).max(u32::from(is_kept));
                if left == 0 && self.objects.slot_in_use(address).is_none() {
                    pending.extend(self.delete(&object, &mut ties)?);
                    continue;
                }
                self.update(address, |header| Ok(header.set_link_count(self, left)?))?;
                if left == 0 && object.header.link_count() > 0 {
                    writer.lifetimes().orphans.push(address);
                }
            }
            ties.cut(self)
        })
    }

    /// Looks at up to `most` of the objects that have no link, and deletes those whose last node has gone.
    pub(super) fn delete_unused_orphans(&self, most: usize) -> Result<()> {
        let writer = self.changing()?;
        let mut lifetimes = writer.lifetimes();
        let orphans = &mut lifetimes.orphans;
        if orphans.is_empty() {
            return Ok(());
        }
        let count = most.min(orphans.len());
        let (unused, used): (Vec<_>, Vec<_>) =
            orphans.drain(..count).partition(|&at| self.objects.slot_in_use(at).is_none());
        orphans.extend(used);
        drop(lifetimes);
        unused.into_iter().try_for_each(|address| {
            let mut ties = Ties::default();
            writer.indivisibly(|| self.drop_links(self.delete(&*self.object(address)?, &mut ties)?, ties))
        })
    }

    /// Frees objects that link only to one another, and that nothing else links to.
    pub(crate) fn delete_all(&self, objects: &[Address]) -> Result<()> {
        let mut ties = Ties::default();
        self.changing()?.indivisibly(|| {
            objects.iter().try_for_each(|&at| self.delete(&*self.object(at)?, &mut ties).map(drop))?;
            ties.cut(self)
        })
    }

    /// Frees an object, and returns the objects that have lost a link by that.
    fn delete(&self, object: &Object, ties: &mut Ties) -> Result<Vec<Address>> {
        let mut remains = skip_damage(self.remains(object, ties))?.unwrap_or_default();
        remains.held.extend(skip_damage(self.unwatch(object.address()))?.unwrap_or_default());
        self.changing()?.changed.discard(object.address());
        self.changing()?.borrowers.close_account(object.address());
        self.objects.remove(object.address());
        remains.mappings.map_or(Ok(()), |id| self.free_heap_object(id))?;
        for (datatype, mut value) in remains.values {
            self.free_in_heap(&datatype, &mut value)?;
        }
        for (mut address, mut size) in remains.extents {
            if address == object.address() {
                // Else a reference would still open the object, and read and write space that others now use.
                // Freeing these bytes apart keeps the write from being dropped with a whole page.
                Sink::write(self, address, &ERASED)?;
                let erased = ERASED.len() as u64;
                Sink::free(self, address, erased)?;
                (address, size) = (address.plus(erased), size.saturating_sub(erased));
            }
            Sink::free(self, address, size)?;
        }
        Ok(remains.held)
    }

    fn remains(&self, object: &Object, ties: &mut Ties) -> Result<Remains> {
        let mut remains = Remains::default();
        object_extents(self, &object.header, &mut |address, size| {
            remains.extents.push((address, size));
            Ok(())
        })?;
        for message in &object.header.messages {
            remains.held.extend(message.shared_owner(self.widths())?);
        }
        for attribute in object.attributes(self)?.list(self)? {
            remains.held.extend(attribute.shared_owner(self.widths())?);
            ties.note(self, object.address(), &attribute)?;
            remains.values.extend(self.heap_value_of(&attribute)?);
        }
        if let Some(layout) = object.header.body(self, MessageKind::LAYOUT)?
            && let Layout::Virtual(Some(id)) = Layout::parse(&layout, self.widths())?
        {
            remains.mappings = id.read(self).map(|_| Some(id))?;
        }
        if object.kind == ObjectKind::Group {
            let links = object.links(self)?.list(self)?;
            remains.held.extend(
                links
                    .iter()
                    .filter_map(|link| if let LinkTarget::Hard(to) = link.target { Some(to) } else { None }),
            );
        }
        Ok(remains)
    }
}

/// A damaged object can lose its link like any other. Its space is then left alone, as its extent is not known.
pub(crate) fn skip_damage<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => Ok(None),
        result => result.map(Some),
    }
}
