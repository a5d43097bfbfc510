//! Copying objects within a file and between files.
//!
//! An object is copied in two steps: a header, so that links and references have an address to point at,
//! and later its attributes and contents. So cycles need no recursion. All links are copied before any
//! attribute or element, so that by then it is known which objects have one.

mod attributes;
mod copier;
mod dataset;
mod group;
mod pointers;
mod raw;
mod recode;
mod revised;
mod scales;
mod tiles;
mod unlinked;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::message::{Filter, LinkTarget};
use hyperslab_format::{Address, Dims, Links};

use crate::file::FileLock;
use crate::runtime::passes::Access;
use crate::runtime::{PerProcess, host};
use crate::{Editor, Error, Node, Result};
use copier::Copier;
pub use unlinked::LinkedSpace;

/// Held by a copy that may wait for a second writable file, so that two never wait for each other.
static TURN: PerProcess<FileLock> = PerProcess::new();

/// libhdf5's choices for a copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    /// Whether the groups below the source are left empty.
    pub shallow: bool,
    /// Whether these links, unless they dangle, become copies of what they lead to.
    pub expand_soft: bool,
    pub expand_external: bool,
    /// Whether referenced objects are copied too. If not, references that leave their file become null,
    /// except those between the scales and the datasets of the copy.
    pub expand_refs: bool,
    pub without_attrs: bool,
}

/// How to store a dataset's copy.
#[derive(Clone)]
pub struct Recipe {
    pub chunks: Dims,
    /// The axes that lose their limit.
    pub unlimited: Vec<usize>,
    /// With the user's options as parameters, or `None` to keep the filters.
    pub filters: Option<Vec<Filter>>,
    /// A dataset of the same shape and type to take the elements from.
    pub elements: Option<Node>,
}

/// What only the copy of a whole file does.
#[derive(Default)]
pub struct Repack<'a> {
    /// By the source dataset's address.
    pub recipes: HashMap<Address, Recipe>,
    /// The objects whose links are left out.
    pub without: HashSet<Address>,
    /// The folder that the copy is going to be moved to.
    pub destination: Option<std::path::PathBuf>,
    /// Whether to go on without what cannot be read.
    pub salvage: bool,
    /// A group of a third file, for data on its way between very unlike chunk shapes.
    pub staging: Option<Node>,
    /// Told of the bytes of elements that are done.
    pub progress: Option<&'a (dyn Fn(u64) -> Result<()> + Sync)>,
}

/// Something wrong with one part of an object.
#[derive(Clone, Debug)]
pub struct Finding {
    pub path: Vec<u8>,
    pub part: String,
    pub cause: String,
}

impl Finding {
    /// What stands for the path of an object that was not reached by a link.
    pub fn unnamed(address: Address) -> Vec<u8> {
        format!("<the object at {address}>").into_bytes()
    }
}

/// What a repack has to tell.
#[derive(Debug, Default)]
pub struct Repacked {
    /// What a salvage left out.
    pub lost: Vec<Finding>,
    /// The paths of the objects in which references that dangle became null.
    pub nulled: Vec<Vec<u8>>,
    /// The names of the other files that the copy uses, each with the path of one user.
    pub other_files: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Node {
    /// Copies `source`, of any file, to `path` below this group.
    pub fn copy(&self, source: &Self, path: &[u8], options: CopyOptions) -> Result<()> {
        // The path may lead through an external link, and so to any file.
        let is_writable = source.file().read(|snapshot| Ok(snapshot.is_writable()))?;
        let _turn =
            (is_writable || options.expand_external).then(|| TURN.get().write(Access::Write)).transpose()?;
        let make = |editor: &mut Editor| {
            let (address, unlinked) = run(editor, source, options, &Repack::default(), |copier| {
                let address = copier.copy_top()?;
                Ok((address, copier.finish()?))
            })?;
            editor.link_at_root(&unlinked).map(|()| address)
        };
        self.edit(|editor| editor.place(Some(path), make)).map(drop)
    }

    /// Gives this empty group all that the group `source` of a read-only file has.
    /// After a failure this file must be discarded.
    pub fn repack(&self, source: &Self, repack: &Repack) -> Result<Repacked> {
        if source.file().is_writable() {
            return Err(Error::invalid("only a read-only file can be repacked"));
        }
        let options = CopyOptions { expand_refs: true, ..CopyOptions::default() };
        let has_run = AtomicBool::new(false);
        self.edit(|editor| {
            run(editor, source, options, repack, |copier| {
                if has_run.swap(true, Relaxed) {
                    return Err(Error::changed("the file changed while it was repacked"));
                }
                copier.copy_top_into(self.address());
                copier.finish()?;
                Ok(std::mem::take(&mut copier.outcome))
            })
        })
    }
}

/// Runs `work` on one state of `source`. The objects of a run that fails, or that a live writer
/// overtakes, are deleted.
fn run<T: Send>(
    editor: &mut Editor,
    source: &Node,
    options: CopyOptions,
    repack: &Repack,
    work: impl Fn(&mut Copier) -> Result<T> + Sync,
) -> Result<T> {
    host::detached(|| {
        let mut created = Vec::new();
        let result = source.read_beside(&editor.reader()?, |source| {
            editor.txn.delete_all(&std::mem::take(&mut created))?;
            let mut copier = Copier::new(editor.nested(), source, options, repack);
            let result = work(&mut copier);
            created = copier.created;
            result
        });
        // After a failed disk this fails too, and the first error is the one to tell.
        result.inspect_err(|_| drop(editor.txn.delete_all(&created)))
    })
}

impl Editor<'_> {
    /// Links the objects that only references name, as libhdf5 does.
    fn link_at_root(&mut self, objects: &[Address]) -> Result<()> {
        objects.iter().try_for_each(|&address| {
            self.txn.update(self.snapshot.superblock.root, |writer, header| {
                let mut name = format!("~obj_pointed_by_{}", address.0);
                while !Links::insert(writer, header, name.as_bytes(), &LinkTarget::Hard(address))? {
                    name.push('_');
                }
                Ok(())
            })
        })
    }
}
