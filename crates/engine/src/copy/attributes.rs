//! Copying an object's attributes.

use foldhash::HashSet;
use hyperslab_format::message::Attribute;
use hyperslab_format::{Attributes, NewAttribute};

use super::copier::Copier;
use super::pointers::{refit, type_message};
use crate::error::quoted;
use crate::runtime::host;
use crate::transaction::scales::{SCALE_USERS, Users};
use crate::{Error, Reader, Result};

impl Copier<'_> {
    pub(super) fn copy_attributes(&mut self, source: &Reader) -> Result<()> {
        let attributes = source.object.attributes(source.snapshot)?.list(source.snapshot)?;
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
        let (from, into, name) = (source.snapshot, self.editor.snapshot, attribute.name());
        if name.is_empty() {
            return Err(Error::damaged("it has no name"));
        }
        if self.copy_scale_attribute(source, attribute)? {
            return Ok(());
        }
        let (datatype, mut dataspace, mut value) = from.attribute_value(attribute)?;
        if name == SCALE_USERS
            && let Some(mut users) = Users::parse(from, attribute)?
            && users.retain(|user| self.target_of(user).is_some())
        {
            // Like libhdf5 when it detaches a scale's last user.
            if users.len() == 0 {
                return Ok(());
            }
            (dataspace, value) = (users.space(), users.entries.into());
        }
        if datatype.holds_pointers() {
            value = self.translated(source, &datatype, &refit(&datatype, from, into), &value)?.into();
        }
        let named = attribute.shared_owner(from.widths())?;
        let datatype = &match named {
            Some(named) => self.share_type(from, self.task.file, named)?,
            None => type_message(&attribute.datatype(from)?, from, into)?,
        };
        let new = NewAttribute {
            name,
            datatype,
            shared_type: named.is_some(),
            dataspace: &dataspace,
            value: &value,
        };
        self.editor
            .txn
            .update(self.task.target, |writer, header| Ok(Attributes::set(writer, header, new).map(drop)?))
    }
}
