//! Setting and deleting attributes.

use hyperslab_convert::Conversion;
use hyperslab_format::message::{Attribute, Dataspace, Datatype};
use hyperslab_format::{Attributes, NewAttribute};
use hyperslab_memory as memory;

use super::delete::skip_damage;
use super::{Editor, Elements, StoredType};
use crate::error::quoted;
use crate::runtime::lock;
use crate::scales::SCALE_NUMBER;
use crate::snapshot::no_attribute;
use crate::{Error, Object, Result, Snapshot};

impl Editor<'_> {
    /// Creates or replaces an attribute. Without `elements` its value is zeros.
    pub fn set_attribute(
        &self,
        name: &[u8],
        stored: &StoredType,
        space: &Dataspace,
        elements: Option<Elements>,
    ) -> Result<()> {
        if name.is_empty() || name.contains(&0) {
            return Err(Error::invalid(format!("{} cannot be an attribute's name", quoted(name))));
        }
        space.check_fits(self.snapshot.widths())?;
        let size = space.count().saturating_mul(stored.datatype.size as u64) as usize;
        let mut value = crate::runtime::buffer::zeroed(size)?;
        if let Some(elements) = elements {
            elements.check(space.count() as usize, stored.datatype.size)?;
            elements.conversion.apply(elements.bytes, &mut value);
        }
        self.snapshot.find_space(size as u64)?;
        if name == SCALE_NUMBER {
            lock(&self.writer.scales).free_number = None;
        }
        let datatype = stored.message(self.snapshot)?;
        let new = NewAttribute {
            name,
            datatype: &datatype,
            shared_type: stored.named.is_some(),
            dataspace: space,
            value: &value,
        };
        self.indivisibly(|| {
            let replaced = self
                .snapshot
                .update(self.address(), |header| Ok(Attributes::set(self.snapshot, header, new)?))?;
            stored.named.map_or(Ok(()), |named| self.snapshot.add_link_to(named))?;
            replaced.map_or(Ok(()), |replaced| self.snapshot.release_attribute(&replaced))
        })
    }

    /// Gives this object the attributes of `source`, an object of the same file, except those in `skipped`.
    pub fn inherit_attributes(&self, source: &Object, skipped: &[&[u8]]) -> Result<()> {
        for attribute in source.attributes(self.snapshot)?.list(self.snapshot)? {
            if skipped.contains(&attribute.name()) {
                continue;
            }
            let datatype = Datatype::parse(&attribute.datatype(self.snapshot)?)?;
            let space = attribute.dataspace(self.snapshot)?;
            let mut bytes =
                memory::copied(&attribute.value(space.count().saturating_mul(datatype.size as u64))?)?;
            self.unshare(&datatype, &mut bytes)?;
            let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes: &bytes };
            self.set_attribute(attribute.name(), &datatype.into(), &space, Some(elements))?;
        }
        Ok(())
    }

    pub fn delete_attribute(&self, name: &[u8]) -> Result<()> {
        self.reader()?.object.attribute(self.snapshot, name)?;
        self.indivisibly(|| {
            let removed = self
                .snapshot
                .update(self.address(), |header| Ok(Attributes::remove(self.snapshot, header, name)?))?;
            self.snapshot.release_attribute(&removed.ok_or_else(|| no_attribute(name))?)
        })
    }
}

impl Snapshot {
    /// Frees what an attribute that is gone held outside itself.
    pub(crate) fn release_attribute(&self, attribute: &Attribute) -> Result<()> {
        if let Some((datatype, mut value)) = skip_damage(self.heap_value_of(attribute))?.flatten() {
            self.free_in_heap(&datatype, &mut value)?;
        }
        attribute.shared_owner(self.widths())?.map_or(Ok(()), |named| self.drop_link_to(named))
    }

    /// An attribute's type and stored elements, if they point into the heap.
    pub(super) fn heap_value_of(&self, attribute: &Attribute) -> Result<Option<(Datatype, Vec<u8>)>> {
        let datatype = Datatype::parse(&attribute.datatype(self)?)?;
        if !datatype.holds_pointers() {
            return Ok(None);
        }
        let value =
            attribute.value(attribute.dataspace(self)?.count().saturating_mul(datatype.size as u64))?;
        Ok(Some((datatype, memory::copied(&value)?)))
    }
}
