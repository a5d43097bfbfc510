//! The files that this process has open for writing, so that a second handle shares the first one's state.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hyperslab_storage::FileIdentity;
use smallvec::SmallVec;

use super::handle::Shared;
use crate::Result;
use crate::runtime::Guarded;

/// A new file answers to its own identity and to that of the file that it is going to replace.
pub(super) type Identities = SmallVec<[FileIdentity; 2]>;

static WRITERS: Guarded<Vec<(Identities, Weak<Shared>)>> = Guarded::new();

/// The paths that threads are opening for writing.
static OPENING: Guarded<Vec<PathBuf>> = Guarded::new();

const PAUSE: Duration = Duration::from_micros(200);
/// How often to look whether a closing handle, which no longer holds the lock or does not yet, is done.
const CLOSING_CHECKS: usize = 5000;

/// Keeps a second thread from meeting the file's lock before the first has got to [`remember`].
pub(super) fn open_alone<T>(path: &Path, open: impl FnOnce() -> T) -> T {
    loop {
        let mut opening = OPENING.lock();
        if opening.iter().all(|known| known != path) {
            opening.push(path.into());
            break;
        }
        drop(opening);
        std::thread::sleep(PAUSE);
    }
    scopeguard::defer!(OPENING.lock().retain(|known| known != path));
    open()
}

pub(super) fn remember(identities: Identities, shared: &Arc<Shared>) {
    WRITERS.lock().push((identities, Arc::downgrade(shared)));
}

pub(super) fn forget(shared: &Shared) {
    WRITERS.lock().retain(|(_, known)| !std::ptr::eq(known.as_ptr(), shared));
}

/// Whether this process, and not a parent of it, opened the file.
pub(super) fn is_ours(shared: &Shared) -> bool {
    WRITERS.lock().iter().any(|(_, known)| std::ptr::eq(known.as_ptr(), shared))
}

/// The state of this file if it is open for writing, counting one more handle on it.
pub(super) fn join(identity: FileIdentity) -> Option<Arc<Shared>> {
    for _ in 0..CLOSING_CHECKS {
        let shared = find(identity)?;
        if shared.handles.fetch_update(SeqCst, SeqCst, |count| (count > 0).then(|| count + 1)).is_ok() {
            return Some(shared);
        }
        // Its last handle is closing, and keeps the file's lock until that is done.
        drop(shared.lock.get().read().ok()?);
        std::thread::sleep(PAUSE);
    }
    None
}

fn find(identity: FileIdentity) -> Option<Arc<Shared>> {
    let candidates: Vec<_> = WRITERS
        .lock()
        .iter()
        .filter(|(known, _)| known.contains(&identity))
        .filter_map(|(_, shared)| shared.upgrade())
        .collect();
    candidates.into_iter().find(|shared| {
        // Once replaced, a file's identity is free for the system to give to another.
        identity.key() == shared.identity || shared.is_pending_and(|pending| pending.is_draft.load(SeqCst))
    })
}

/// Commits and closes every file that is open for writing, and returns the first failure.
pub fn close_all() -> Result<()> {
    let all: Vec<_> = WRITERS.lock().iter().filter_map(|(_, shared)| shared.upgrade()).collect();
    let close = |shared: &Arc<Shared>| {
        let name = shared.path.as_ref().map_or("a file object".into(), |path| path.to_string_lossy());
        shared.close().map_err(|error| error.at(&name, None))
    };
    all.iter().map(close).collect::<Vec<_>>().into_iter().collect()
}
