//! The right to change a file, for as long as one operation takes.

use hyperslab_format::Address;
use hyperslab_memory as memory;

use crate::file::TxnGuard;
use crate::runtime::passes::Access;
use crate::transaction::Writer;
use crate::{Dataset, Error, ErrorKind, Node, Reader, Result, Snapshot, WriteTxn, hook};

/// How many deleted objects are looked at with each edit, to see whether their last node has gone.
const ORPHANS_PER_EDIT: usize = 2;

/// What an editor's changes are to the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The caller's one change, which may let go of the file's lock while it compresses.
    Unlocking,
    /// Such a change, which has failed because another thread resized the dataset meanwhile.
    Overtaken,
    /// The caller's own changes, which the hooks follow.
    Outermost,
    /// Steps of a larger change.
    Nested,
}

/// Changes one object. Each method happens whole or not at all; if it cannot keep that promise, because
/// the disk fails or the file turns out to be damaged, nothing more is committed until a rollback.
pub struct Editor<'a> {
    pub node: &'a Node,
    pub snapshot: &'a Snapshot,
    pub(crate) writer: &'a Writer,
    pub(crate) txn: &'a mut TxnGuard,
    pub(super) role: Role,
}

impl Node {
    /// Runs `work` while no other thread uses the file.
    pub fn edit<T>(&self, work: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        self.edit_structure(Role::Outermost, work)
    }

    pub(super) fn edit_structure<T>(
        &self,
        role: Role,
        work: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<T> {
        self.edit_as(role, |editor| {
            editor.snapshot.refuse_in_swmr("any change but writing to datasets and growing them")?;
            work(editor)
        })
    }

    /// Like [`edit`](Self::edit), for `work` that ends in one write, append or resize. Other threads use the file
    /// while that compresses. If one resizes the dataset meanwhile, `work` runs again and keeps them out.
    pub fn edit_elements<T>(&self, mut work: impl FnMut(&mut Editor) -> Result<T>) -> Result<T> {
        self.edit_as(Role::Unlocking, |editor| match work(editor) {
            Err(_) if editor.role == Role::Overtaken => work(&mut editor.with(self, Role::Outermost)),
            result => result,
        })
    }

    fn edit_as<T>(&self, role: Role, work: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        let edit = |txn: &mut TxnGuard| Editor::run(self, txn, role, work);
        self.check_editable()
            .and_then(|()| self.file().change(Access::Write, edit))
            .map_err(|error| self.explain(error))
    }

    pub(super) fn check_editable(&self) -> Result<()> {
        match self.is_read_only() {
            true => Err(Error::new(ErrorKind::ReadOnly, "a committed version is read-only")),
            false => Ok(()),
        }
    }

    /// Like [`read`](Self::read), with all of the dataset's chunks in its index.
    pub fn read_stored<T>(&self, mut work: impl FnMut(&Reader, &Dataset) -> Result<T>) -> Result<T> {
        loop {
            let done = self.read(|reader| {
                let dataset = reader.dataset()?;
                let is_stored = reader.snapshot.waiting_positions(dataset.address).is_empty();
                is_stored.then(|| work(reader, &dataset)).transpose()
            })?;
            if let Some(result) = done {
                return Ok(result);
            }
            let store =
                |txn: &mut _| Editor::run(self, txn, Role::Unlocking, |editor| editor.store_waiting_chunks());
            self.file().exclusively(Access::Write, store).map_err(|error| self.explain(error))?;
        }
    }
}

impl<'a> Editor<'a> {
    fn run<T>(
        node: &Node,
        txn: &mut TxnGuard,
        role: Role,
        work: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<T> {
        let writer = &*txn.writer.clone();
        txn.check_not_poisoned()?;
        memory::check_leniently()?;
        node.reader(&writer.snapshot)?;
        writer.pending().edits.add(1);
        txn.delete_unused_orphans(ORPHANS_PER_EDIT)?;
        txn.find_space(0)?;
        work(&mut Editor { node, snapshot: &writer.snapshot, writer, txn, role })
    }

    pub(super) fn with<'b>(&'b mut self, node: &'b Node, role: Role) -> Editor<'b> {
        Editor { node, snapshot: self.snapshot, writer: self.writer, txn: self.txn, role }
    }

    /// An editor of the same object, for steps of this one's change.
    pub(crate) fn nested(&mut self) -> Editor<'_> {
        self.with(self.node, Role::Nested)
    }

    /// The object as it is now.
    pub fn reader(&self) -> Result<Reader<'a>> {
        self.node.reader(self.snapshot)
    }

    pub fn txn(&mut self) -> &mut WriteTxn {
        self.txn
    }

    /// Changes another object, which may be in another file.
    pub fn beside<T>(&mut self, node: &Node, work: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        self.beside_as(node, Role::Nested, work)
    }

    pub(super) fn beside_as<T>(
        &mut self,
        node: &Node,
        role: Role,
        work: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<T> {
        if !node.shares_file_with(self.node) {
            return node.edit_as(role, work);
        }
        node.reader(self.snapshot)?;
        work(&mut self.with(node, role))
    }

    /// Runs several changes that must not be committed in part.
    pub fn indivisibly<T>(&mut self, steps: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        let role = if self.role == Role::Unlocking { Role::Outermost } else { self.role };
        WriteTxn::indivisibly_through(&mut self.with(self.node, role), |editor| editor.txn, steps)
    }

    /// Runs writes that the hooks should take for one change of this dataset.
    pub fn as_one_change(&mut self, steps: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        self.change(false, steps)
    }

    pub(super) fn change(
        &mut self,
        is_resize: bool,
        steps: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<()> {
        if self.role == Role::Nested {
            return steps(self);
        }
        let (before, editor) = (self.reader()?.dataset()?, &mut self.nested());
        hook::all().try_for_each(|hook| hook.before_change(editor, &before))?;
        steps(editor)?;
        hook::all().try_for_each(|hook| hook.after_change(editor, &before, is_resize))
    }

    /// Runs `work`, which only fills new space, without the file's lock if this editor may let go of it.
    pub(super) fn unlocked<T: Send>(&mut self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.role == Role::Unlocking { self.node.file().unlocked(self.txn, work) } else { work() }
    }

    /// Runs `upkeep`, which follows a change that is complete and can as well follow the next.
    pub fn if_memory_allows(&mut self, upkeep: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match upkeep(self) {
            Err(error) if error.is_out_of_memory() && self.txn.check_not_poisoned().is_ok() => Ok(()),
            result => result,
        }
    }

    /// Makes every node on this object fail from now on, so that none keeps it past its last link.
    pub fn expire(&mut self) {
        self.snapshot.objects.remove(self.address());
    }

    pub(super) fn address(&self) -> Address {
        self.node.address()
    }
}
