//! Checking links and attributes. Each must be found by its name as well as in a listing.

use foldhash::HashSet;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Error, ErrorKind, Reader, Result, SCALE_USERS};
use hyperslab_format::message::{Attribute, Datatype, Link, LinkTarget};

use super::pointers::Pointers;
use super::{Depth, Verifier};

fn not_indexed() -> Error {
    Error::damaged("it is listed, but not found by its name")
}

impl Verifier<'_> {
    pub(super) fn links(&mut self, group: &Reader) -> Result<()> {
        for link in group.object.links(group.snapshot)?.list(group.snapshot)? {
            host::check_interrupt()?;
            let name = String::from_utf8_lossy(&link.name);
            if let LinkTarget::Hard(address) = link.target {
                let path = [self.path.strip_suffix(b"/").unwrap_or(&self.path), &link.name].join(&b'/');
                self.reach(address, 1, || path);
            }
            if self.depth == Depth::Everything {
                self.check(format_args!("the link {name:?}"), |_| check_link(group, &link))?;
            }
        }
        Ok(())
    }

    pub(super) fn attributes(&mut self, owner: &Reader) -> Result<()> {
        let attributes = owner.object.attributes(owner.snapshot)?.list(owner.snapshot)?;
        let mut names = HashSet::default();
        for attribute in &attributes {
            host::check_interrupt()?;
            let name = String::from_utf8_lossy(attribute.name());
            self.check(format_args!("the attribute {name:?}"), |verifier| {
                match names.insert(attribute.name()) {
                    true => verifier.attribute(owner, attribute),
                    false => Err(Error::damaged("another has the same name")),
                }
            })?;
        }
        Ok(())
    }

    fn attribute(&mut self, owner: &Reader, attribute: &Attribute) -> Result<()> {
        let snapshot = owner.snapshot;
        owner.object.attributes(snapshot)?.find(snapshot, attribute.name())?.ok_or_else(not_indexed)?;
        let datatype = Datatype::parse(&attribute.datatype(snapshot)?)?;
        attribute.shared_owner(snapshot.widths())?.into_iter().for_each(|named| self.reach_unnamed(named, 1));
        let value =
            attribute.value(attribute.dataspace(snapshot)?.count().saturating_mul(datatype.size as u64))?;
        let pointers = Pointers::new(owner, &datatype);
        pointers.follow(&datatype, &value)?;
        if attribute.name() == SCALE_USERS { Ok(()) } else { self.take_in(pointers) }
    }
}

fn check_link(group: &Reader, link: &Link) -> Result<()> {
    if group.object.links(group.snapshot)?.find(group.snapshot, &link.name)?.as_ref() != Some(link) {
        return Err(not_indexed());
    }
    if matches!(link.target, LinkTarget::Hard(_)) {
        return Ok(());
    }
    // What is wrong beyond the link is found in its turn, or is another file's fault.
    group.get(&link.name).map(drop).map_err(|error| match error.kind() {
        ErrorKind::Damaged | ErrorKind::Io(_) => Error::new(ErrorKind::NotFound, error.to_string()),
        _ => error,
    })
}
