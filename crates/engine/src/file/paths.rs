//! From a path to its object, and back.

use std::cell::Cell;

use foldhash::HashSet;
use hyperslab_format::message::LinkTarget;
use hyperslab_format::{Address, ObjectKind};

use super::{Node, Reader};
use crate::error::quoted;
use crate::file::Relation;
use crate::runtime::host;
use crate::{Error, Result, Snapshot};

/// How many soft and external links one path may cross.
const MAX_LINKS: u32 = 64;

/// The names in a path, without the empty ones and `.`.
pub(crate) fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.']))
}

/// `path` below the absolute path `parent`.
pub(crate) fn join(parent: &[u8], path: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(parent.len() + path.len() + 1);
    joined.extend_from_slice(parent);
    for name in components(path) {
        if joined != b"/" {
            joined.push(b'/');
        }
        joined.extend_from_slice(name);
    }
    joined
}

/// The path of the group that holds a path's last link, and that link's name.
fn split_last(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let name = components(path).next_back()?;
    Some((&path[..name.as_ptr().addr() - path.as_ptr().addr()], name))
}

impl Reader<'_> {
    /// The object at `path`, which is absolute or starts here.
    pub fn get(&self, path: &[u8]) -> Result<Node> {
        let found = match path {
            [] => Err(Error::not_found("an empty name names nothing")),
            _ => self.follow(path, &Cell::new(MAX_LINKS)),
        };
        found.map_err(|error| self.object.explain_absence(path, error))
    }

    fn path_of(&self, path: &[u8]) -> Option<Vec<u8>> {
        if path.starts_with(b"/") {
            Some(join(b"/", path))
        } else {
            Some(join(self.node.path.as_deref()?, path))
        }
    }

    fn follow(&self, path: &[u8], links_left: &Cell<u32>) -> Result<Node> {
        let absolute = path.starts_with(b"/");
        let mut object =
            if absolute { self.snapshot.object(self.snapshot.superblock.root)? } else { self.object.clone() };
        for name in components(path) {
            let (done, rest) = path.split_at(name.as_ptr().addr() - path.as_ptr().addr() + name.len());
            let target = if rest.is_empty() {
                object.link(self.snapshot, name)
            } else {
                object.passage(self.snapshot, name)
            };
            let target =
                target?.ok_or_else(|| Error::not_found(format!("{} does not exist", quoted(done))))?;
            if let LinkTarget::Hard(address) = target {
                object = self.snapshot.object(address).map_err(|error| error.during(quoted(done)))?;
                continue;
            }
            let group = self.node_at(object, None);
            let mut found = group.reader(self.snapshot)?.cross(&target, links_left).map_err(|error| {
                match error.is_absence() {
                    true if links_left.get() == 0 => error,
                    true => Error::not_found(format!("the link {} dangles: {error}", quoted(done))),
                    false => error,
                }
            })?;
            // As with libhdf5, an object in another file goes by its path there.
            if matches!(target, LinkTarget::Soft(_)) && found.shares_file_with(self.node) {
                found.path = self.path_of(done);
            }
            let rest = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
            return found.read_beside(self, |found| found.follow(rest, links_left));
        }
        let mut node = self.node_at(object, self.path_of(path));
        if !absolute {
            node.renames = self.node.renames;
        }
        Ok(node)
    }

    /// Follows a link of this group that is not hard.
    fn cross(&self, target: &LinkTarget, links_left: &Cell<u32>) -> Result<Node> {
        let too_many =
            || Error::not_found(format!("the path crosses more than {MAX_LINKS} links, or they form a loop"));
        links_left.set(links_left.get().checked_sub(1).ok_or_else(too_many)?);
        match target {
            LinkTarget::Hard(address) => self.dereference(*address),
            LinkTarget::Soft(path) => self.follow(path, links_left),
            LinkTarget::External { file, path } => {
                let root = self.related_root(Relation::Link, file)?;
                root.read_beside(self, |root| root.follow(path, links_left))
            }
            LinkTarget::UserDefined { kind, .. } => {
                Err(Error::not_found(format!("only its author can follow a link of kind {kind}")))
            }
        }
    }

    /// The root group of the file that this one calls `name`.
    pub(crate) fn related_root(&self, relation: Relation, name: &[u8]) -> Result<Node> {
        let file = self.node.file().open_related(relation, name)?;
        if std::sync::Arc::ptr_eq(&file.shared, &self.node.file().shared) {
            self.get(b"/")
        } else {
            file.note_referrer(self.node.file());
            file.root()
        }
    }

    /// The group that holds the last link of `path`, and that link's name.
    pub fn parent_of<'p>(&self, path: &'p [u8]) -> Result<(Node, &'p [u8])> {
        let (parent, name) =
            split_last(path).ok_or_else(|| Error::not_found(format!("{} names no link", quoted(path))))?;
        Ok((self.follow(parent, &Cell::new(MAX_LINKS))?, name))
    }

    /// The last link of `path`, not followed. The paths `/` and `.` count as hard links.
    pub fn link(&self, path: &[u8]) -> Result<LinkTarget> {
        let found = match split_last(path) {
            None => return Ok(LinkTarget::Hard(self.get(path)?.address())),
            Some(([], name)) => self.object.link(self.snapshot, name)?,
            Some(_) => {
                let (parent, name) = self.parent_of(path)?;
                parent.read_beside(self, |parent| parent.object.link(parent.snapshot, name))?
            }
        };
        found.ok_or_else(|| Error::not_found(format!("{} does not exist", quoted(path))))
    }

    /// An absolute path to this object: the one that led here if it still does, else the first by name.
    pub fn path(&self) -> Result<Option<Vec<u8>>> {
        let is_unchanged =
            self.snapshot.pending().is_none_or(|pending| pending.renames.get() == self.node.renames);
        let leads_here = |path| {
            self.get(path).is_ok_and(|found| {
                found.shares_file_with(self.node) && found.address() == self.object.address()
            })
        };
        match &self.node.path {
            Some(path) if is_unchanged || leads_here(path) => Ok(Some(path.clone())),
            _ => self.snapshot.search(self.snapshot.superblock.root, self.object.address(), None),
        }
    }
}

impl Snapshot {
    /// The first path by name from `start` to `goal`, over hard links other than a group's `avoided` one.
    pub(crate) fn search(
        &self,
        start: Address,
        goal: Address,
        avoided: Option<(Address, &[u8])>,
    ) -> Result<Option<Vec<u8>>> {
        let (mut pending, mut seen) = (vec![(b"/".to_vec(), start)], HashSet::default());
        while let Some((path, address)) = pending.pop() {
            if address == goal {
                return Ok(Some(path));
            }
            host::check_interrupt()?;
            let object = self.object(address)?;
            if object.kind == ObjectKind::Group && seen.insert(address) {
                let links = object.listing(self)?.by_name().filter(|link| Some((address, link.0)) != avoided);
                pending.extend(links.rev().filter_map(|(name, address)| Some((join(&path, name), address?))));
            }
        }
        Ok(None)
    }
}
