//! Copying an object's attributes.

use foldhash::HashSet;
use hyperslab_format::message::{Attribute, Class, Datatype, ReferenceKind};
use hyperslab_format::{Address, Attributes, NewAttribute};

use super::SCALE_USERS;
use super::copier::Copier;
use super::pointers::{refit, type_message};
use crate::error::quoted;
use crate::runtime::host;
use crate::{Error, Reader, Result};

impl Copier<'_> {
    pub(super) fn copy_attributes(&mut self, source: &Reader) -> Result<()> {
        let attributes = source.object.attributes(source.view)?.list(source.view)?;
        let mut names = HashSet::default();
        for attribute in &attributes {
            host::check_interrupt()?;
            let part = format_args!("the attribute {}", quoted(attribute.name()));
            self.or_lose(part, |copier| match names.insert(attribute.name()) {
                true => copier.copy_attribute(source, attribute),
                false => Err(Error::damaged("another has the same name")),
            })
            .map_err(|error| error.during(part))?;
        }
        Ok(())
    }

    fn copy_attribute(&mut self, source: &Reader, attribute: &Attribute) -> Result<()> {
        let (from, into, name) = (source.view, self.editor.view, attribute.name());
        if name.is_empty() {
            return Err(Error::damaged("it has no name"));
        }
        let (message, mut dataspace) = (attribute.datatype(from)?, attribute.dataspace(from)?);
        let datatype = Datatype::parse(&message)?;
        let mut value = attribute.value(dataspace.count().saturating_mul(datatype.size as u64))?;
        if self.is_whole_file
            && name == SCALE_USERS
            && let [count] = dataspace.shape[..]
            && let Some(users) = self.remaining_users(source, &datatype, &value)?
            && let left = (users.len() / datatype.size) as u64
            && left < count
        {
            // Like libhdf5 when it detaches a scale's last user.
            if left == 0 {
                return Ok(());
            }
            (dataspace.shape[0], dataspace.max_shape[0], value) = (left, left, users.into());
        }
        if datatype.holds_pointers() {
            value = self.translated(source, &datatype, &refit(&datatype, from, into), &value)?.into();
        }
        let named = attribute.shared_owner(from.widths())?;
        let datatype = &match named {
            Some(named) => self.share_type(from, self.task.file, named)?,
            None => type_message(&message, from, into)?,
        };
        let new = NewAttribute {
            name,
            datatype,
            shared_type: named.is_some(),
            dataspace: &dataspace,
            value: &value,
        };
        into.update(self.task.target, |header| Ok(Attributes::set(into, header, new).map(drop)?))
    }

    /// The entries of a dimension scale's list whose datasets have not been deleted, if it is such a list.
    fn remaining_users(&self, source: &Reader, datatype: &Datatype, list: &[u8]) -> Result<Option<Vec<u8>>> {
        let Class::Compound(fields) = &datatype.class else { return Ok(None) };
        let reference = Class::Reference(ReferenceKind::Object);
        let Some(field) = fields.iter().find(|field| field.datatype.class == reference) else {
            return Ok(None);
        };
        let mut remaining = Vec::new();
        for entry in list.chunks_exact(datatype.size) {
            let user = &entry[field.offset..][..field.datatype.size];
            if Address::parse_reference(user, source.view.widths())?.is_some_and(|user| self.has_copy(user)) {
                remaining.extend_from_slice(entry);
            }
        }
        Ok(Some(remaining))
    }
}
