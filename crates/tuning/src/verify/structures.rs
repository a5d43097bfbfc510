//! Checking links and attributes. Each must be found by its name as well as in a listing.

use hyperslab_engine::runtime::host;
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_format::message::{Attribute, Datatype, Link, LinkTarget};

use super::Verifier;
use super::pointers::Pointers;

fn not_indexed() -> Error {
    Error::damaged("it is listed, but not found by its name")
}

impl Verifier<'_> {
    pub(super) fn links(&mut self, group: &Reader) -> Result<()> {
        for link in group.object.links(group.view)?.list(group.view)? {
            host::check_interrupt()?;
            let name = String::from_utf8_lossy(&link.name);
            if let LinkTarget::Hard(address) = link.target {
                let path = format!("{}/{name}", self.path.trim_end_matches('/'));
                self.reach(address, 1, || path);
            }
            self.check(format_args!("the link {name:?}"), |_| check_link(group, &link))?;
        }
        Ok(())
    }

    pub(super) fn attributes(&mut self, owner: &Reader) -> Result<()> {
        for attribute in owner.object.attributes(owner.view)?.list(owner.view)? {
            host::check_interrupt()?;
            let name = String::from_utf8_lossy(attribute.name());
            self.check(format_args!("the attribute {name:?}"), |verifier| {
                verifier.attribute(owner, &attribute)
            })?;
        }
        Ok(())
    }

    fn attribute(&mut self, owner: &Reader, attribute: &Attribute) -> Result<()> {
        let view = owner.view;
        owner.object.attributes(view)?.find(view, attribute.name())?.ok_or_else(not_indexed)?;
        let datatype = Datatype::parse(&attribute.datatype(view)?)?;
        attribute.shared_owner(view.widths())?.into_iter().for_each(|named| self.reach_unnamed(named, 1));
        let value =
            attribute.value(attribute.dataspace(view)?.count().saturating_mul(datatype.size as u64))?;
        let pointers = Pointers::new(owner, &datatype);
        pointers.follow(&datatype, &value)?;
        self.referenced(pointers)
    }
}

fn check_link(group: &Reader, link: &Link) -> Result<()> {
    if group.object.links(group.view)?.find(group.view, &link.name)?.as_ref() != Some(link) {
        return Err(not_indexed());
    }
    match link.target {
        LinkTarget::Hard(_) => Ok(()),
        _ => group.get(&link.name).map(drop),
    }
}
