//! Making, moving and deleting links.

use hyperslab_format::message::LinkTarget;
use hyperslab_format::{Address, HeaderOptions, Links, ObjectHeader, ObjectKind};

use super::Editor;
use super::editor::Role;
use crate::error::quoted;
use crate::file::{components, join};
use crate::{Error, Node, Reader, Result, hook};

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

impl Node {
    /// Like [`Editor::place`], for a dataset. Other threads use the file while its elements are compressed.
    pub fn place(
        &self,
        path: Option<&[u8]>,
        make: impl FnOnce(&mut Editor) -> Result<Address>,
    ) -> Result<Self> {
        let about = |error: Error| match path {
            Some(path) => error.during(format_args!("creating {}", quoted(path))),
            None => error,
        };
        self.edit_structure(Role::Unlocking, |editor| editor.place(path, make).map_err(about))
    }
}

impl Editor<'_> {
    /// Runs `make`, which gives an object with a link count of one, and links that at `path`. Without a
    /// path the object lasts as long as its node.
    pub fn place(
        &mut self,
        path: Option<&[u8]>,
        make: impl FnOnce(&mut Editor) -> Result<Address>,
    ) -> Result<Node> {
        let Some(path) = path else {
            let address = make(self)?;
            let node = self.reader()?.dereference(address)?;
            self.txn.drop_link_to(address)?;
            return Ok(node);
        };
        let (mut vacancy, edits) = (self.reader()?.vacancy(path)?, self.writer.pending().edits.get());
        let address = self.beside_as(&vacancy.group, self.role, make)?;
        if self.writer.pending().edits.get() != edits && vacancy.group.shares_file_with(self.node) {
            // Other threads have had the lock, and may have taken the name or moved its group.
            let again = self.reader().and_then(|reader| reader.vacancy(path));
            let again = again
                .and_then(|it| if it.group.shares_file_with(self.node) { Ok(it) } else { Err(taken(path)) });
            vacancy = again.inspect_err(|_| drop(self.txn.drop_link_to(address)))?;
        }
        let Vacancy { group, names } = vacancy;
        self.beside(&group, |editor| {
            editor.indivisibly(|editor| editor.insert(&names, &LinkTarget::Hard(address)))?;
            let path = group.known_path().map(|parent| join(parent, &names.join(&b'/')));
            let mut node = editor.reader()?.node_at(editor.snapshot.object(address)?, path);
            node.renames = group.renames;
            Ok(node)
        })
    }

    /// Adds a link below this group, through a new group for each name but the last.
    fn insert(&mut self, names: &[&[u8]], target: &LinkTarget) -> Result<()> {
        let (address, mut target) = (self.address(), target.clone());
        hook::all().for_each(|hook| hook.before_link(self.txn, address, names[0]));
        // As in libhdf5, the new groups list their members the way this one does.
        let track_order = names.len() > 1 && self.reader()?.object.links(self.snapshot)?.tracks_order();
        for name in names[1..].iter().rev() {
            let group = self.new_group(track_order)?;
            self.txn.update(group, |writer, header| Ok(Links::insert(writer, header, name, &target)?))?;
            target = LinkTarget::Hard(group);
        }
        let is_new = self
            .txn
            .update(address, |writer, header| Ok(Links::insert(writer, header, names[0], &target)?))?;
        if is_new { Ok(()) } else { Err(taken(names[0])) }
    }

    /// An empty group with a link count of one, for [`place`](Self::place).
    pub fn new_group(&mut self, track_order: bool) -> Result<Address> {
        self.txn.adopt(ObjectHeader::create_group(self.writer, HeaderOptions { track_order, links: 1 })?)
    }

    /// Adds a soft or external link.
    pub fn link(&mut self, path: &[u8], target: &LinkTarget) -> Result<()> {
        if matches!(target, LinkTarget::Hard(_)) {
            return Err(Error::invalid("a hard link needs a node"));
        }
        target.check()?;
        let Vacancy { group, names } = self.reader()?.vacancy(path)?;
        self.beside(&group, |editor| editor.indivisibly(|editor| editor.insert(&names, target)))
    }

    pub fn link_hard(&mut self, path: &[u8], target: &Node) -> Result<()> {
        let Vacancy { group, names } = self.reader()?.vacancy(path)?;
        if !group.shares_file_with(target) || !target.file().is_open() {
            return Err(Error::io(
                std::io::ErrorKind::CrossesDevices,
                "a hard link cannot lead to another file",
            ));
        }
        self.reassign(&group, &[(&group, names[0])], |editor| {
            target.reader(editor.snapshot)?;
            editor.insert(&names, &LinkTarget::Hard(target.address()))?;
            editor.txn.add_link_to(target.address())
        })
    }

    /// Runs `steps` on `group`, and tells the hooks of the names that they have given or taken.
    fn reassign(
        &mut self,
        group: &Node,
        names: &[(&Node, &[u8])],
        steps: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<()> {
        let names = if self.role == Role::Nested { &[] } else { names };
        self.beside(group, |editor| {
            editor.indivisibly(|editor| {
                steps(editor)?;
                let mut tell =
                    |&(group, name)| hook::all().try_for_each(|it| it.name_reassigned(editor, group, name));
                names.iter().try_for_each(&mut tell)
            })
        })
    }

    /// Takes a link out of this group, and returns where it pointed.
    fn remove(&mut self, name: &[u8]) -> Result<LinkTarget> {
        let missing = || Error::not_found(format!("{} does not exist", quoted(name)));
        self.reader()?.object.link(self.snapshot, name)?.ok_or_else(missing)?;
        self.writer.pending().renames.add(1);
        self.txn.remove_link(self.node.address(), name)?.ok_or_else(missing)
    }

    pub fn unlink(&mut self, path: &[u8]) -> Result<()> {
        let (group, name) = self.reader()?.parent_of(path)?;
        self.reassign(&group, &[(&group, name)], |editor| match editor.remove(name)? {
            LinkTarget::Hard(address) => editor.txn.drop_link_to(address),
            _ => Ok(()),
        })
    }

    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> Result<()> {
        let reader = self.reader()?;
        let target = reader
            .link(from)
            .map_err(|error| if error.is_absence() { Error::invalid(error.to_string()) } else { error })?;
        let ((old_group, name), Vacancy { group, names }) = (reader.parent_of(from)?, reader.vacancy(to)?);
        if !group.shares_file_with(&old_group) {
            return Err(Error::invalid("a link cannot move to another file"));
        }
        self.reassign(&group, &[(&group, names[0]), (&old_group, name)], |editor| {
            if let LinkTarget::Hard(moved) = target
                && !editor.stays_reachable(moved, old_group.address(), name)?
            {
                return Err(Error::invalid(format!("{} cannot move into itself", quoted(from))));
            }
            editor.insert(&names, &target)?;
            editor.beside(&old_group, |old| old.remove(name).map(drop))
        })
    }

    /// Whether the root still leads to this group without the link `name` of `parent`, which is to `moved`.
    fn stays_reachable(&self, moved: Address, parent: Address, name: &[u8]) -> Result<bool> {
        let (root, own) = (self.snapshot.superblock.root, self.address());
        let reaches =
            |start| self.snapshot.search(start, own, Some((parent, name))).map(|path| path.is_some());
        Ok(own == parent || own == root || !reaches(moved)? || reaches(root)?)
    }
}
