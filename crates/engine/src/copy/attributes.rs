//! Copying an object's attributes.

use hyperslab_format::message::{Attribute, Datatype};
use hyperslab_format::{Attributes, NewAttribute};

use super::copier::Copier;
use super::pointers::{refit, type_message};
use crate::error::quoted;
use crate::runtime::host;
use crate::{Error, Reader, Result};

impl Copier<'_> {
    pub(super) fn copy_attributes(&mut self, source: &Reader) -> Result<()> {
        for attribute in source.object.attributes(source.view)?.list(source.view)? {
            host::check_interrupt()?;
            let part = format_args!("the attribute {}", quoted(attribute.name()));
            self.or_lose(part, |copier| copier.copy_attribute(source, &attribute))
                .map_err(|error| error.during(part))?;
        }
        Ok(())
    }

    fn copy_attribute(&mut self, source: &Reader, attribute: &Attribute) -> Result<()> {
        let (from, into, name) = (source.view, self.editor.view, attribute.name());
        if name.is_empty() {
            return Err(Error::damaged("it has no name"));
        }
        let (message, dataspace) = (attribute.datatype(from)?, &attribute.dataspace(from)?);
        let datatype = Datatype::parse(&message)?;
        let mut value = attribute.value(dataspace.count().saturating_mul(datatype.size as u64))?;
        if datatype.holds_pointers() {
            value = self.translated(source, &datatype, &refit(&datatype, from, into), &value)?.into();
        }
        let named = attribute.shared_owner(from.widths())?;
        let datatype = &match named {
            Some(named) => self.share_type(from, self.task.file, named)?,
            None => type_message(&message, from, into)?,
        };
        let new = NewAttribute { name, datatype, shared_type: named.is_some(), dataspace, value: &value };
        into.update(self.task.target, |header| Ok(Attributes::set(into, header, new).map(drop)?))
    }
}
