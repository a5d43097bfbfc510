//! Finds the raw files of a dataset with external storage, and decides which of them may be opened.
//!
//! Any bytes pass for raw data, so a file from someone else could otherwise name any file of this machine.

use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashSet;
use hyperslab_format::Address;
use hyperslab_format::message::ExternalFile;

use super::related::{path_of, prefixes};
use crate::error::quoted;
use crate::runtime::Guarded;
use crate::{Dataset, Error, File, FollowExternal, Result};

/// A dataset's file, unless that is a file object, its address, and what it names. The system gives a deleted
/// file's identity to another, so the names are part of it.
type Key = (Option<u128>, Address, Vec<ExternalFile>);

static CREATED_HERE: Guarded<HashSet<Key>> = Guarded::new();

/// The raw files of one dataset, for one read or write.
pub(crate) struct RawFiles<'a> {
    file: &'a File,
    dataset: &'a Dataset,
    /// The folders below which they must lie, or `None` if they may lie anywhere.
    roots: Option<Vec<PathBuf>>,
    found: Vec<OnceLock<PathBuf>>,
}

fn key(file: &File, address: Address, names: &[ExternalFile]) -> Key {
    (file.path().map(|_| file.identity()), address, names.to_vec())
}

/// Notes that this process chose the raw files of the dataset at `address`.
pub(crate) fn trust(file: &File, address: Address, names: &[ExternalFile]) {
    CREATED_HERE.lock().insert(key(file, address, names));
}

/// The path without symbolic links. Its end need not exist.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(resolve(path.parent()?)?.join(path.file_name()?)))
}

fn own_folder(file: &File) -> Option<PathBuf> {
    Some(resolve(file.path()?)?.parent()?.into())
}

fn prefix_folders(file: &File) -> Vec<PathBuf> {
    prefixes("HDF5_EXTFILE_PREFIX", own_folder(file).as_deref())
}

impl<'a> RawFiles<'a> {
    pub fn new(file: &'a File, dataset: &'a Dataset) -> Self {
        let is_trusted = file.options().follow_external == FollowExternal::Anywhere
            || CREATED_HERE.lock().contains(&key(file, dataset.address, &dataset.external));
        let roots = (!is_trusted).then(|| {
            let prefixes = prefix_folders(file).into_iter().filter_map(|prefix| prefix.canonicalize().ok());
            prefixes.chain(own_folder(file)).collect()
        });
        Self { file, dataset, roots, found: vec![OnceLock::new(); dataset.external.len()] }
    }

    /// Where the file of this number in the dataset's list is, or is to be made.
    pub fn path(&self, number: usize) -> Result<&Path> {
        if let Some(path) = self.found[number].get() {
            return Ok(path);
        }
        let name = &self.dataset.external[number].name;
        self.file.check_follows(name)?;
        if self.file.remote().is_some() {
            let message = format!("a remote file cannot keep raw data in another, such as {}", quoted(name));
            return Err(Error::io(std::io::ErrorKind::PermissionDenied, message));
        }
        let path = self.locate(name)?;
        Ok(self.found[number].get_or_init(|| path))
    }

    /// A copy keeps the names. It may open what the original may, and must not open what the original may not,
    /// even once its file has moved to the folder `destination`.
    pub fn pass_on(&self, mut copy: RawFiles, destination: Option<&Path>) -> Result<()> {
        if let Some(roots) = &mut copy.roots {
            roots.extend(destination.and_then(resolve));
        }
        if self.roots.is_none() {
            trust(copy.file, copy.dataset.address, &copy.dataset.external);
        }
        let mut names = self.dataset.external.iter().map(|file| &file.name);
        names.try_for_each(|name| copy.locate(name).map_or(Ok(()), |_| self.locate(name).map(drop)))
    }

    fn locate(&self, name: &[u8]) -> Result<PathBuf> {
        let (mut allowed, refused): (Vec<_>, Vec<_>) =
            self.candidates(&path_of(name)).into_iter().partition(|path| self.allows(path));
        match allowed.iter().position(|path| path.exists()) {
            Some(number) => Ok(allowed.swap_remove(number)),
            None if allowed.is_empty() || refused.iter().any(|path| path.exists()) => {
                let message = format!(
                    "its values are in the file {}, which is not below this file's directory or \
                    HDF5_EXTFILE_PREFIX; if you trust this file, open it with follow_external=\"anywhere\"",
                    quoted(name)
                );
                Err(Error::io(IoKind::PermissionDenied, message))
            }
            None => {
                let can_be_made = allowed.iter().position(|path| path.parent().is_some_and(Path::is_dir));
                Ok(allowed.swap_remove(can_be_made.unwrap_or(0)))
            }
        }
    }

    fn allows(&self, path: &Path) -> bool {
        let is_below = |roots: &Vec<PathBuf>| roots.iter().any(|root| path.starts_with(root));
        self.roots.as_ref().is_none_or(is_below)
    }

    /// Raw data has nothing to tell a namesake from the real file, so an absolute name is tried only as it is.
    fn candidates(&self, name: &Path) -> Vec<PathBuf> {
        let mut folders = prefix_folders(self.file);
        folders.push(PathBuf::new());
        folders.extend(self.file.path().and_then(Path::parent).map(PathBuf::from));
        folders.extend(own_folder(self.file));
        let places = folders.iter().filter_map(|folder| std::path::absolute(folder.join(name)).ok());
        // What cannot be resolved has a `..` that leads nowhere, or out of a folder that may yet be made.
        let keep = |path: PathBuf| resolve(&path).or(self.roots.is_none().then_some(path));
        places.filter_map(keep).collect()
    }
}
