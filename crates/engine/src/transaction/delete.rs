//! Counting links, and deleting an object once it has neither a link nor a node.

use hyperslab_format::message::{Attribute, Datatype, Layout, LinkTarget};
use hyperslab_format::{Address, HeapId, MessageKind, ObjectKind, Sink, object_extents};
use hyperslab_memory as memory;

use super::scales::Ties;
use super::{WriteTxn, Writer};
use crate::{Error, ErrorKind, Object, Result, Snapshot, hook};

/// How the header of a deleted object starts.
const ERASED: [u8; 4] = [0; 4];

/// What deleting one object gives back.
#[derive(Default)]
struct Remains {
    extents: Vec<(Address, u64)>,
    /// The objects that it links to or shares a type with.
    held: Vec<Address>,
    /// The elements of its variable-length attributes.
    values: Vec<(Datatype, Vec<u8>)>,
    mappings: Option<HeapId>,
}

impl WriteTxn {
    pub(crate) fn add_link_to(&mut self, address: Address) -> Result<()> {
        self.update(address, |writer, header| {
            let count = header.link_count().checked_add(1);
            Ok(header.set_link_count(
                writer,
                count.ok_or_else(|| Error::invalid("the object has too many links"))?,
            )?)
        })?;
        self.orphans.retain(|&orphan| orphan != address);
        Ok(())
    }

    /// Takes one link from an object, and deletes whatever that leaves unused.
    pub(crate) fn drop_link_to(&mut self, address: Address) -> Result<()> {
        self.drop_links(vec![address], Ties::default())
    }

    fn drop_links(&mut self, mut pending: Vec<Address>, mut ties: Ties) -> Result<()> {
        self.indivisibly(|txn| {
            while let Some(address) = pending.pop() {
                let Some(object) = skip_damage(txn.snapshot().object(address))? else { continue };
                // Some writers do not count a named type's users. Only a walk can tell that it has none.
                let is_kept = address == txn.snapshot().superblock.root
                    || (object.kind == ObjectKind::Datatype && txn.first_superblock.is_some());
                let left = object.header.link_count().saturating_sub(1).max(u32::from(is_kept));
                if left == 0 && txn.snapshot().objects.slot_in_use(address).is_none() {
                    pending.extend(txn.delete(address, &mut ties)?);
                    continue;
                }
                txn.update(address, |writer, header| Ok(header.set_link_count(writer, left)?))?;
                if left == 0 && object.header.link_count() > 0 {
                    txn.orphans.push(address);
                }
            }
            ties.cut(txn)
        })
    }

    /// Looks at up to `most` of the objects that have no link, and deletes those whose last node has gone.
    pub(crate) fn delete_unused_orphans(&mut self, most: usize) -> Result<()> {
        if self.orphans.is_empty() {
            return Ok(());
        }
        let (count, objects) = (most.min(self.orphans.len()), &self.writer.snapshot.objects);
        let (unused, used): (Vec<_>, Vec<_>) =
            self.orphans.drain(..count).partition(|&at| objects.slot_in_use(at).is_none());
        self.orphans.extend(used);
        unused.into_iter().try_for_each(|address| {
            self.indivisibly(|txn| {
                let mut ties = Ties::default();
                let held = txn.delete(address, &mut ties)?;
                txn.drop_links(held, ties)
            })
        })
    }

    /// Frees objects that link only to one another, and that nothing else links to.
    pub(crate) fn delete_all(&mut self, objects: &[Address]) -> Result<()> {
        let mut ties = Ties::default();
        self.indivisibly(|txn| {
            objects.iter().try_for_each(|&address| txn.delete(address, &mut ties).map(drop))?;
            ties.cut(txn)
        })
    }

    /// Frees an object, and returns the objects that have lost a link by that.
    fn delete(&mut self, object: Address, ties: &mut Ties) -> Result<Vec<Address>> {
        let mut remains = skip_damage(self.snapshot().remains(&*self.snapshot().object(object)?, ties))?
            .unwrap_or_default();
        for hook in hook::all() {
            remains.held.extend(skip_damage(hook.before_delete(self, object))?.unwrap_or_default());
        }
        let writer = &*self.writer;
        let release_values = || {
            let found = writer.snapshot.object(object)?;
            let dataset = (found.kind == ObjectKind::Dataset).then(|| found.plain_dataset(&writer.snapshot));
            let owner = dataset.transpose()?.filter(|dataset| dataset.owns_values(writer));
            owner.map_or(Ok(()), |dataset| writer.release_all_values(&dataset))
        };
        skip_unreadable(release_values())?;
        writer.pending().discard_chunks(object);
        writer.snapshot.objects.remove(object);
        writer.free_heap_objects(remains.mappings.into_iter().collect())?;
        remains.values.into_iter().try_for_each(|value| writer.release_attribute_value(value))?;
        for (mut address, mut size) in remains.extents {
            if address == object {
                // Else a reference would still open the object, and read and write space that others now use.
                // Freeing these bytes apart keeps the write from being dropped with a whole page.
                writer.write(address, &ERASED)?;
                let erased = ERASED.len() as u64;
                writer.free(address, erased)?;
                (address, size) = (address.plus(erased), size.saturating_sub(erased));
            }
            writer.free(address, size)?;
        }
        Ok(remains.held)
    }

    /// Frees what an attribute that is gone held outside itself.
    pub(crate) fn release_attribute(&mut self, attribute: &Attribute) -> Result<()> {
        if let Some(value) = skip_damage(self.snapshot().heap_value_of(attribute))?.flatten() {
            self.writer.release_attribute_value(value)?;
        }
        attribute.shared_owner(self.snapshot().widths())?.map_or(Ok(()), |named| self.drop_link_to(named))
    }
}

impl Writer {
    fn release_attribute_value(&self, (datatype, mut elements): (Datatype, Vec<u8>)) -> Result<()> {
        let mut values = Vec::new();
        skip_damage(self.find_values(&datatype, &mut elements, &mut values))?;
        self.release_values(values)
    }
}

impl Snapshot {
    /// An attribute's type and stored elements, if they point into the heap.
    fn heap_value_of(&self, attribute: &Attribute) -> Result<Option<(Datatype, Vec<u8>)>> {
        let datatype = Datatype::parse(&attribute.datatype(self)?)?;
        if !datatype.holds_pointers() {
            return Ok(None);
        }
        let value =
            attribute.value(attribute.dataspace(self)?.count().saturating_mul(datatype.size as u64))?;
        Ok(Some((datatype, memory::copied(&value)?)))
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

/// Elements that cannot be read can still be replaced or deleted. Their values then keep their space.
pub(crate) fn skip_unreadable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_out_of_memory() || matches!(error.kind(), ErrorKind::MissingFilter) => {
            Ok(None)
        }
        result => skip_damage(result),
    }
}
