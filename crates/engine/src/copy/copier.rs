//! The state of one copy: which objects have a header in the target, and which still lack their contents.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hyperslab_format::{Address, Collection, HeaderOptions, MessageKind, ObjectHeader, ObjectKind};

use super::pointers::type_message;
use super::scales::PendingScales;
use super::{CopyOptions, Finding, LinkedSpace, Repack, Repacked};
use crate::runtime::host;
use crate::{Editor, Error, ErrorKind, Node, Reader, Result, Snapshot};

/// An object to copy, and where.
#[derive(Clone)]
pub(super) struct Task {
    /// The number of its file among those reached.
    pub file: usize,
    pub source: Address,
    pub target: Address,
    pub path: Vec<u8>,
}

/// How a copied object is used.
#[derive(Default)]
struct Copied {
    target: Address,
    /// Hard links, and uses as a type.
    links: u32,
}

pub(super) struct Copier<'a> {
    pub editor: Editor<'a>,
    pub options: CopyOptions,
    pub repack: &'a Repack<'a>,
    top: &'a Reader<'a>,
    /// A node of each file reached, the top object's first.
    files: Vec<Node>,
    copied: HashMap<(usize, Address), Copied>,
    /// The groups that lack their links, and the objects that lack the rest.
    unlisted: VecDeque<Task>,
    unfilled: VecDeque<Task>,
    pub is_whole_file: bool,
    /// Known once a reference has named an object without a link.
    linked_space: Option<LinkedSpace>,
    deleted: HashSet<Address>,
    /// The object being copied.
    pub task: Task,
    /// The heap collection that was read last, with its file and address.
    pub collection: Option<((usize, Address), Arc<Collection>)>,
    pub created: Vec<Address>,
    pub scales: PendingScales,
    pub outcome: Repacked,
}

impl<'a> Copier<'a> {
    pub fn new(editor: Editor<'a>, top: &'a Reader<'a>, options: CopyOptions, repack: &'a Repack) -> Self {
        let path = top.node.known_path().unwrap_or_default().to_vec();
        Self {
            editor,
            options,
            repack,
            top,
            files: vec![top.node.clone()],
            copied: HashMap::default(),
            unlisted: VecDeque::new(),
            unfilled: VecDeque::new(),
            is_whole_file: false,
            linked_space: None,
            deleted: HashSet::default(),
            task: Task { file: 0, source: top.object.address(), target: Address::default(), path },
            collection: None,
            created: Vec::new(),
            scales: PendingScales::default(),
            outcome: Repacked::default(),
        }
    }

    pub fn copy_top(&mut self) -> Result<Address> {
        self.link_to(self.top.snapshot, 0, self.task.source, self.task.path.clone())
    }

    pub fn copy_top_into(&mut self, target: Address) {
        self.copied.insert((0, self.task.source), Copied { target, links: 1 });
        self.is_whole_file = true;
        self.schedule(ObjectKind::Group, Task { target, ..self.task.clone() });
    }

    fn schedule(&mut self, kind: ObjectKind, task: Task) {
        if kind == ObjectKind::Group {
            self.unlisted.push_back(task.clone());
        }
        self.unfilled.push_back(task);
    }

    pub fn is_at_top(&self) -> bool {
        (self.task.file, self.task.source) == (0, self.top.object.address())
    }

    /// Copies all that is pending. Returns the copies that nothing links to, which have a link count of one.
    pub fn finish(&mut self) -> Result<Vec<Address>> {
        loop {
            if let Some(group) = self.unlisted.pop_front() {
                self.work_on(&group, |copier, source| {
                    copier.or_lose("its members", |copier| copier.copy_links(source)).map(drop)
                })?;
            } else if let Some(task) = self.unfilled.pop_front() {
                self.work_on(&task, Self::copy_contents)?;
            } else {
                break;
            }
        }
        std::mem::take(&mut self.scales).write(self.editor.txn)?;
        let mut uncommon: Vec<_> = self.copied.values().filter(|copied| copied.links != 1).collect();
        uncommon.sort_unstable_by_key(|copied| copied.target);
        for copied in uncommon.iter().filter(|copied| copied.links > 1) {
            self.editor
                .txn
                .update(copied.target, |writer, header| Ok(header.set_link_count(writer, copied.links)?))?;
        }
        Ok(uncommon.iter().filter(|copied| copied.links == 0).map(|copied| copied.target).collect())
    }

    fn work_on(&mut self, task: &Task, work: impl Fn(&mut Self, &Reader) -> Result<()>) -> Result<()> {
        host::check_interrupt()?;
        self.task = task.clone();
        self.in_file(task.file, |copier, file| {
            let node = file.dereference(task.source)?;
            work(copier, &node.reader(file.snapshot)?)
        })
        .map_err(|error| error.at(&self.files[task.file].file().name(), Some(&task.path)))
    }

    /// Runs `work` with some object of a file that has been reached.
    fn in_file<T>(
        &mut self,
        file: usize,
        mut work: impl FnMut(&mut Self, &Reader) -> Result<T>,
    ) -> Result<T> {
        if file == 0 {
            return work(self, self.top);
        }
        let (node, target) = (self.files[file].clone(), self.editor.reader()?);
        node.read_beside(&target, |reader| work(self, reader))
    }

    fn copy_contents(&mut self, source: &Reader) -> Result<()> {
        if let Some(comment) = source.object.header.find(MessageKind::COMMENT) {
            self.editor.txn.replace_message(self.task.target, comment.kind, &comment.stored)?;
        }
        if !self.options.without_attrs {
            self.or_lose("its attributes", |copier| copier.copy_attributes(source))?;
        }
        if source.object.kind == ObjectKind::Dataset {
            self.or_lose("its elements", |copier| copier.copy_elements(source))?;
        }
        Ok(())
    }

    /// The copy of an object of the current file, if it has one.
    pub fn target_of(&self, source: Address) -> Option<Address> {
        self.copied.get(&(self.task.file, source)).map(|copied| copied.target)
    }

    /// What a reference to `address` becomes. One that dangles becomes null.
    pub fn referenced(&mut self, source: &Reader, address: Address) -> Result<Option<Address>> {
        if !self.options.expand_refs {
            return Ok(source.node.shares_file_with(self.editor.node).then_some(address));
        }
        if self.target_of(address).is_some() || !self.dangles(source.snapshot, address)? {
            return self
                .copy_of(source.snapshot, self.task.file, address, Finding::unnamed(address))
                .map(Some);
        }
        if self.outcome.nulled.last() != Some(&self.task.path) {
            self.outcome.nulled.push(self.task.path.clone());
        }
        Ok(None)
    }

    fn dangles(&mut self, snapshot: &Snapshot, address: Address) -> Result<bool> {
        if self.deleted.contains(&address)
            || snapshot.object(address).is_err_and(|error| is_unreadable(&error))
        {
            return Ok(true);
        }
        // To a salvage, part of an object is better than none.
        if !self.is_whole_file || self.repack.salvage {
            return Ok(false);
        }
        let linked = || LinkedSpace::of(snapshot, self.copied.keys().map(|(_, source)| *source));
        let space = self.linked_space.take().map_or_else(linked, Ok)?;
        Ok(self.linked_space.insert(space).has_displaced(snapshot, address)? && self.deleted.insert(address))
    }

    /// Notes that the object at `path` needs another file.
    pub fn uses_file(&mut self, name: &[u8], path: &[u8]) {
        if !self.outcome.other_files.contains_key(name) {
            self.outcome.other_files.insert(name.to_vec(), path.to_vec());
        }
    }

    /// The address of an object's copy, which is begun if need be.
    pub fn copy_of(
        &mut self,
        snapshot: &Snapshot,
        file: usize,
        source: Address,
        path: Vec<u8>,
    ) -> Result<Address> {
        if let Some(copied) = self.copied.get(&(file, source)) {
            return Ok(copied.target);
        }
        let object = snapshot.object(source)?;
        let track_order = object.header.tracks_attribute_order();
        let into = self.editor.writer;
        let header = match object.kind {
            ObjectKind::Group => {
                let track_order =
                    track_order || object.links(snapshot).is_ok_and(|links| links.tracks_order());
                ObjectHeader::create_group(into, HeaderOptions { track_order, links: 1 })?
            }
            ObjectKind::Dataset => self.dataset_header(snapshot, file, &path, &object.header)?,
            ObjectKind::Datatype => {
                let message = object.header.required(snapshot, MessageKind::DATATYPE)?;
                into.write_type_header(&type_message(&message, snapshot, &into.snapshot)?, track_order)?
            }
        };
        let target = self.editor.txn.adopt(header)?;
        self.created.push(target);
        self.copied.insert((file, source), Copied { target, links: 0 });
        self.schedule(object.kind, Task { file, source, target, path });
        Ok(target)
    }

    /// Like [`copy_of`](Self::copy_of), and counts a link.
    pub fn link_to(
        &mut self,
        snapshot: &Snapshot,
        file: usize,
        source: Address,
        path: Vec<u8>,
    ) -> Result<Address> {
        let target = self.copy_of(snapshot, file, source, path)?;
        self.copied.entry((file, source)).and_modify(|copied| copied.links = copied.links.saturating_add(1));
        Ok(target)
    }

    /// Like [`link_to`](Self::link_to), for an object of any file.
    pub fn link_to_node(&mut self, node: &Node, path: &[u8]) -> Result<Address> {
        let is_same = |known: &Node| known.file().identity() == node.file().identity();
        let file = self.files.iter().position(is_same).unwrap_or_else(|| {
            self.files.push(node.clone());
            self.files.len() - 1
        });
        self.in_file(file, |copier, reader| {
            copier.link_to(reader.snapshot, file, node.address(), path.to_vec())
        })
    }

    /// The pointer to the copy of a named type, which gains a user.
    pub fn share_type(&mut self, snapshot: &Snapshot, file: usize, named: Address) -> Result<Vec<u8>> {
        if snapshot.object(named)?.kind != ObjectKind::Datatype {
            return Err(Error::damaged(format!("its type at {named} is not a named type")));
        }
        let target = self.link_to(snapshot, file, named, Finding::unnamed(named))?;
        Ok(hyperslab_format::shared_pointer(self.editor.snapshot.widths(), target))
    }

    /// Runs `work`. If that cannot read its part of the current object, a salvage notes the loss.
    pub fn or_lose<T>(
        &mut self,
        part: impl std::fmt::Display,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        work(self).map(Some).or_else(|error| self.lose(part, error).map(|()| None))
    }

    /// Notes a loss, or fails with its cause if this is no salvage or the source is not to blame.
    pub fn lose(&mut self, part: impl std::fmt::Display, error: Error) -> Result<()> {
        if !(self.repack.salvage && is_unreadable(&error)) {
            return Err(error);
        }
        let (path, part) = (self.task.path.clone(), part.to_string());
        self.outcome.lost.push(Finding { path, part, cause: error.cause().to_owned() });
        Ok(())
    }

    pub fn report(&self, bytes: u64) -> Result<()> {
        self.repack.progress.map_or(Ok(()), |progress| progress(bytes))
    }
}

pub(super) fn is_unreadable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported | ErrorKind::MissingFilter)
}
