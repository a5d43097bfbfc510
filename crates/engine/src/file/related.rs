//! Finding and keeping the other files that a file names, as libhdf5 looks for them.

use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use hyperslab_format::{Address, Collection};

use super::{File, Origin};
use crate::error::quoted;
use crate::runtime::{Guarded, Lru};
use crate::{Error, ErrorKind, FollowExternal, Mode, Reader, Result};

/// How many virtual sources stay open between reads.
const OPEN_SOURCES: usize = 64;

/// A virtual dataset's variable-length elements point into their sources' heaps. On their way out, the
/// bits of each address from this one up are set to the number of the source.
const HEAP_OWNER_SHIFT: u32 = 48;

/// Why a file names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Link,
    VirtualSource,
    /// A virtual source that is being written to.
    VirtualTarget,
}

#[derive(Default)]
pub(super) struct Related {
    /// A linked file stays open only while some object of it is in use, as with libhdf5.
    linked: Guarded<HashMap<Vec<u8>, Weak<File>>>,
    sources: Guarded<Lru<Vec<u8>, Arc<File>>>,
    /// The sources whose global heaps hold values of this file's virtual datasets.
    heap_owners: Guarded<Vec<PathBuf>>,
}

impl Related {
    /// Lets go of the files, which the next use finds anew.
    pub fn close(&self) {
        self.linked.lock().clear();
        let sources = std::mem::take(&mut *self.sources.lock());
        drop(sources);
    }
}

/// Whether a file that could not be opened for writing will stay so, yet may be read.
fn is_only_readable(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Io(cause) => matches!(cause.kind(), IoKind::PermissionDenied | IoKind::ReadOnlyFilesystem),
        kind => matches!(kind, ErrorKind::Unsupported),
    }
}

impl File {
    /// Opens the file that this one calls `name`.
    pub(super) fn open_related(&self, relation: Relation, name: &[u8]) -> Result<Arc<File>> {
        let (related, key) = (&self.shared.related, name.to_vec());
        let known = match relation {
            Relation::Link => related.linked.lock().get(&key).and_then(Weak::upgrade),
            _ => related.sources.lock().get(&key).cloned(),
        };
        // Handles that share a writer share these files too, and need not trust alike.
        let follows = self.options().follow_external;
        if let Some(file) = known.filter(|file| file.is_open() && file.options().follow_external == follows) {
            return Ok(file);
        }
        let mode =
            if relation != Relation::VirtualSource && self.is_writable() { Mode::Edit } else { Mode::Read };
        let file = self.search(relation, name, |path| {
            let open = |mode| File::open(Origin::Path(path.into()), mode, *self.options());
            // Following a link must not turn an empty file into HDF5.
            if mode == Mode::Read || path.metadata().is_ok_and(|found| found.len() == 0) {
                return open(Mode::Read);
            }
            open(mode).or_else(|error| if is_only_readable(&error) { open(Mode::Read) } else { Err(error) })
        })?;
        file.pins.get_or_init(|| Box::new(self.pins().clone()));
        if relation == Relation::Link {
            related.linked.lock().insert(key, Arc::downgrade(&file));
        } else if !self.is_writable() {
            // A writer keeps none open: its program often goes on to write the sources too.
            let mut sources = related.sources.lock();
            sources.insert(key, file.clone(), 1);
            let evicted = (sources.len() > OPEN_SOURCES).then(|| sources.pop_oldest());
            drop(sources);
            drop(evicted);
        }
        Ok(file)
    }

    pub(crate) fn check_follows(&self, name: &[u8]) -> Result<()> {
        if self.options().follow_external == FollowExternal::Never {
            let message = format!("it names the file {}, and follow_external is off", quoted(name));
            return Err(Error::io(IoKind::PermissionDenied, message));
        }
        Ok(())
    }

    /// Opens the first of the places where the file `name` may be.
    fn search(
        &self,
        relation: Relation,
        name: &[u8],
        open: impl Fn(&Path) -> Result<Arc<File>>,
    ) -> Result<Arc<File>> {
        self.check_follows(name)?;
        // A file from elsewhere must not choose which files of this machine are read.
        if let Some(remote) = self.remote() {
            let (storage, name) = remote.neighbour(name)?;
            return File::open(Origin::Hosted(storage, name), Mode::Read, *self.options());
        }
        for path in self.candidates(relation, &path_of(name)) {
            match open(&path) {
                Err(error) if error.is_absence() => {}
                result => return result,
            }
        }
        Err(Error::io(IoKind::NotFound, format!("the file {} is missing", quoted(name))))
    }

    fn candidates(&self, relation: Relation, name: &Path) -> impl Iterator<Item = PathBuf> {
        let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut paths: Vec<PathBuf> = name.is_absolute().then(|| name.into()).into_iter().collect();
        let relative = if name.is_absolute() { name.file_name().map_or(name, Path::new) } else { name };
        let variable = match relation {
            Relation::Link => "HDF5_EXT_PREFIX",
            Relation::VirtualSource | Relation::VirtualTarget => "HDF5_VDS_PREFIX",
        };
        paths.extend(prefixes(variable, Some(folder)).iter().map(|prefix| prefix.join(relative)));
        paths.extend([folder.join(relative), relative.into()]);
        let relative = relative.to_path_buf();
        let beside_link_target = move || Some(self.path()?.canonicalize().ok()?.with_file_name(relative));
        paths.into_iter().chain(std::iter::once_with(beside_link_target).flatten())
    }

    /// The bits that mark a heap address as belonging to the virtual source `owner`.
    pub(crate) fn heap_mark(&self, owner: &File) -> Result<u64> {
        let path = owner.path().unwrap_or(Path::new(owner.given_name()));
        let mut owners = self.shared.related.heap_owners.lock();
        let number = owners.iter().position(|known| known == path).unwrap_or_else(|| {
            owners.push(path.into());
            owners.len() - 1
        });
        let number =
            u16::try_from(number + 1).map_err(|_| Error::unsupported("it has too many source files"))?;
        Ok(u64::from(number) << HEAP_OWNER_SHIFT)
    }
}

impl Reader<'_> {
    /// The global heap collection that one of this object's elements points to.
    pub fn collection(&self, address: Address) -> Result<Arc<Collection>> {
        let (file, number) = (self.node.file(), ((address.0 >> HEAP_OWNER_SHIFT) as usize).checked_sub(1));
        let owner = number.and_then(|number| file.shared.related.heap_owners.lock().get(number).cloned());
        let Some(owner) = owner else { return self.snapshot.own_collection(address) };
        let owner = file.open_related(Relation::VirtualSource, owner.as_os_str().as_encoded_bytes())?;
        owner.read(|snapshot| snapshot.own_collection(Address(address.0 & ((1 << HEAP_OWNER_SHIFT) - 1))))
    }
}

#[cfg(unix)]
pub(crate) fn path_of(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
pub(crate) fn path_of(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).into_owned().into()
}

/// The folders in an environment variable, in which `${ORIGIN}` stands for the folder of the file.
pub(crate) fn prefixes(variable: &str, origin: Option<&Path>) -> Vec<PathBuf> {
    let expand = |prefix: PathBuf| match prefix.strip_prefix("${ORIGIN}") {
        Ok(rest) => origin.map(|folder| folder.join(rest)),
        Err(_) => Some(prefix),
    };
    std::env::var_os(variable).iter().flat_map(std::env::split_paths).filter_map(expand).collect()
}
