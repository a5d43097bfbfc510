//! The files that this process has open for writing, so that a second handle shares the first one's state.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use hyperslab_storage::FileIdentity;
use smallvec::SmallVec;

use super::handle::Shared;
use crate::Result;
use crate::runtime::Guarded;

/// A new file answers to its own identity and to that of the file that it is going to replace.
pub(super) type Identities = SmallVec<[FileIdentity; 2]>;

static WRITERS: Guarded<Vec<(Identities, Weak<Shared>)>> = Guarded::new();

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
    let candidates: Vec<_> = WRITERS
        .lock()
        .iter()
        .filter(|(known, _)| known.contains(&identity))
        .filter_map(|(_, shared)| shared.upgrade())
        .collect();
    candidates.into_iter().find(|shared| {
        // Once replaced, a file's identity is free for the system to give to another.
        let answers = identity.key() == shared.identity
            || shared
                .view
                .load()
                .as_ref()
                .and_then(|view| view.writer())
                .is_some_and(|writer| writer.is_unpublished());
        answers && shared.handles.fetch_update(SeqCst, SeqCst, |count| (count > 0).then(|| count + 1)).is_ok()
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
