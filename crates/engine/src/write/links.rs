//! Making, moving and deleting links.

use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::message::LinkTarget;
use hyperslab_format::{Address, HeaderOptions, Links, ObjectHeader, ObjectKind};

use super::Editor;
use crate::error::quoted;
use crate::file::{components, join};
use crate::{Error, ErrorKind, Node, Reader, Result};

/// A name that is free: the last group on its path that exists, and the names from there on.
struct Vacancy<'p> {
    group: Node,
    names: Vec<&'p [u8]>,
}

fn taken(path: &[u8]) -> Error {
    Error::invalid(format!("the name {} already exists", quoted(path)))
}

impl Reader<'_> {
    /// The last group that exists on the way to `path`, which must be free. It may be in another file.
    pub fn nearest_group(&self, path: &[u8]) -> Result<Node> {
        self.vacancy(path).map(|vacancy| vacancy.group)
    }

    fn vacancy<'p>(&self, path: &'p [u8]) -> Result<Vacancy<'p>> {
        let mut names: Vec<&[u8]> = components(path).collect();
        if path.is_empty() || path.contains(&0) {
            return Err(Error::invalid(format!("{} cannot be a name", quoted(path))));
        }
        let mut group = if path.starts_with(b"/") { self.get(b"/")? } else { self.node.clone() };
        while let [name, rest @ ..] = &names[..] {
            let next = group.read_beside(self, |group| match group.object.link(group.snapshot, name)? {
                _ if group.object.kind != ObjectKind::Group => Err(Error::invalid(format!(
                    "{} leads through something that is not a group",
                    quoted(path)
                ))),
                None => Ok(None),
                Some(_) if rest.is_empty() => Err(taken(path)),
                Some(_) => group.get(name).map(Some),
            })?;
            let Some(next) = next else { return Ok(Vacancy { group, names }) };
            group = next;
            names.remove(0);
        }
        Err(taken(path))
    }
}

impl Editor<'_> {
    /// Runs `make`, which gives an object with a link count of one, and links that at `path`. Without a
    /// path the object lasts as long as its node.
    pub fn place(&self, path: Option<&[u8]>, make: impl FnOnce(&Editor) -> Result<Address>) -> Result<Node> {
        let Some(path) = path else {
            let node = self.reader()?.dereference(make(self)?)?;
            self.snapshot.drop_link_to(node.address())?;
            return Ok(node);
        };
        let Vacancy { group, names } = self.reader()?.vacancy(path)?;
        self.beside(&group, |editor| {
            let address = make(editor)?;
            editor.indivisibly(|| editor.insert(&names, &LinkTarget::Hard(address)))?;
            let path = group.known_path().map(|parent| join(parent, &names.join(&b'/')));
            let mut node = editor.reader()?.node_at(editor.snapshot.object(address)?, path);
            node.renames = group.renames;
            Ok(node)
        })
    }

    /// Adds a link below this group, through a new group for each name but the last.
    fn insert(&self, names: &[&[u8]], target: &LinkTarget) -> Result<()> {
        self.snapshot.notice_link(self.address(), names[0]);
        let mut target = target.clone();
        // As in libhdf5, the new groups list their members the way this one does.
        let track_order = names.len() > 1 && self.reader()?.object.links(self.snapshot)?.tracks_order();
        for name in names[1..].iter().rev() {
            let group = self.new_group(track_order)?;
            self.snapshot.update(group, |header| Ok(Links::insert(self.snapshot, header, name, &target)?))?;
            target = LinkTarget::Hard(group);
        }
        let inserted = self
            .snapshot
            .update(self.address(), |header| Ok(Links::insert(self.snapshot, header, names[0], &target)?))?;
        if inserted { Ok(()) } else { Err(taken(names[0])) }
    }

    /// An empty group with a link count of one, for [`place`](Self::place).
    pub fn new_group(&self, track_order: bool) -> Result<Address> {
        let header = ObjectHeader::create_group(self.snapshot, HeaderOptions { track_order, links: 1 })?;
        Ok(self.snapshot.adopt(header)?.address())
    }

    /// Adds a soft or external link.
    pub fn link(&self, path: &[u8], target: &LinkTarget) -> Result<()> {
        if matches!(target, LinkTarget::Hard(_)) {
            return Err(Error::invalid("a hard link needs a node"));
        }
        target.check()?;
        let Vacancy { group, names } = self.reader()?.vacancy(path)?;
        self.beside(&group, |editor| editor.indivisibly(|| editor.insert(&names, target)))
    }

    pub fn link_hard(&self, path: &[u8], target: &Node) -> Result<()> {
        let Vacancy { group, names } = self.reader()?.vacancy(path)?;
        if !group.shares_file_with(target) || !target.file().is_open() {
            return Err(Error::io(
                std::io::ErrorKind::CrossesDevices,
                "a hard link cannot lead to another file",
            ));
        }
        self.beside(&group, |editor| {
            target.reader(editor.snapshot)?;
            editor.indivisibly(|| {
                editor.insert(&names, &LinkTarget::Hard(target.address()))?;
                editor.snapshot.add_link_to(target.address())
            })
        })
    }

    /// Takes a link out of this group, and returns where it pointed.
    fn remove(&self, name: &[u8]) -> Result<LinkTarget> {
        let missing = || Error::new(ErrorKind::NotFound, format!("{} does not exist", quoted(name)));
        self.reader()?.object.link(self.snapshot, name)?.ok_or_else(missing)?;
        self.writer.renames.fetch_add(1, Relaxed);
        let link =
            self.snapshot.update(self.address(), |header| Ok(Links::remove(self.snapshot, header, name)?))?;
        Ok(link.ok_or_else(missing)?.target)
    }

    pub fn unlink(&self, path: &[u8]) -> Result<()> {
        let (group, name) = self.reader()?.parent_of(path)?;
        self.beside(&group, |editor| {
            editor.indivisibly(|| match editor.remove(name)? {
                LinkTarget::Hard(address) => editor.snapshot.drop_link_to(address),
                _ => Ok(()),
            })
        })
    }

    pub fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        let reader = self.reader()?;
        let target = reader
            .link(from)
            .map_err(|error| if error.is_absence() { Error::invalid(error.to_string()) } else { error })?;
        let ((old_group, name), Vacancy { group, names }) = (reader.parent_of(from)?, reader.vacancy(to)?);
        if !group.shares_file_with(&old_group) {
            return Err(Error::invalid("a link cannot move to another file"));
        }
        self.beside(&group, |editor| {
            if let LinkTarget::Hard(moved) = target
                && !editor.stays_reachable(moved, old_group.address(), name)?
            {
                return Err(Error::invalid(format!("{} cannot move into itself", quoted(from))));
            }
            editor.indivisibly(|| {
                editor.insert(&names, &target)?;
                editor.beside(&old_group, |old| old.remove(name).map(drop))
            })
        })
    }

    /// Whether the root still leads to this group without the link `name` of `parent`, which is to `moved`.
    fn stays_reachable(&self, moved: Address, parent: Address, name: &[u8]) -> Result<bool> {
        let reaches = |start: Address| {
            let (mut pending, mut seen) = (vec![start], foldhash::HashSet::default());
            while let Some(address) = pending.pop() {
                if address == self.address() {
                    return Ok(true);
                }
                let object = self.snapshot.object(address)?;
                if object.kind == ObjectKind::Group && seen.insert(address) {
                    let links = object
                        .listing(self.snapshot)?
                        .by_name()
                        .filter(|link| (address, link.0) != (parent, name));
                    pending.extend(links.filter_map(|(_, address)| address));
                }
            }
            Ok::<_, Error>(false)
        };
        Ok([parent, self.snapshot.superblock.root].contains(&self.address())
            || !reaches(moved)?
            || reaches(self.snapshot.superblock.root)?)
    }
}
