//! Setting and deleting attributes.

use hyperslab_convert::Conversion;
use hyperslab_format::message::{Dataspace, Datatype};
use hyperslab_format::{Attributes, NewAttribute};
use hyperslab_memory as memory;

use super::{Editor, Elements, StoredType};
use crate::error::quoted;
use crate::transaction::scales::SCALE_NUMBER;
use crate::{Error, Object, Result};

impl Editor<'_> {
    /// Creates or replaces an attribute. Without `elements` its value is zeros.
    pub fn set_attribute(
        &mut self,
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
        let mut value = memory::zeroed(size)?;
        if let Some(elements) = elements {
            elements.check(space.count() as usize, stored.datatype.size)?;
            elements.conversion.apply(elements.bytes, &mut value);
        }
        self.txn.find_space(size as u64)?;
        if name == SCALE_NUMBER {
            self.txn.scales.free_number = None;
        }
        let datatype = stored.message(self.snapshot)?;
        let new = NewAttribute {
            name,
            datatype: &datatype,
            shared_type: stored.named.is_some(),
            dataspace: space,
            value: &value,
        };
        let address = self.address();
        self.txn.indivisibly(|txn| {
            let replaced = txn.update(address, |writer, header| Ok(Attributes::set(writer, header, new)?))?;
            stored.named.map_or(Ok(()), |named| txn.add_link_to(named))?;
            replaced.map_or(Ok(()), |replaced| txn.release_attribute(&replaced))
        })
    }

    /// Like [`set_attribute`](Self::set_attribute), for elements that are in their stored form.
    pub fn set_stored_attribute(
        &mut self,
        name: &[u8],
        datatype: Datatype,
        space: &Dataspace,
        bytes: &[u8],
    ) -> Result<()> {
        let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes };
        self.set_attribute(name, &datatype.into(), space, Some(elements))
    }

    /// Gives this object the attributes of `source`, an object of the same file, except those in `skipped`.
    pub fn inherit_attributes(&mut self, source: &Object, skipped: &[&[u8]]) -> Result<()> {
        for attribute in source.attributes(self.snapshot)?.list(self.snapshot)? {
            if skipped.contains(&attribute.name()) {
                continue;
            }
            let (datatype, space, value) = self.snapshot.attribute_value(&attribute)?;
            let mut bytes = memory::copied(&value)?;
            self.unshare(&datatype, &mut bytes)?;
            self.set_stored_attribute(attribute.name(), datatype, &space, &bytes)?;
        }
        Ok(())
    }

    pub fn delete_attribute(&mut self, name: &[u8]) -> Result<()> {
        self.reader()?.object.attribute(self.snapshot, name)?;
        let address = self.address();
        self.txn.indivisibly(|txn| txn.discard_attribute(address, name))
    }
}
