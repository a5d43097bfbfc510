//! The files through whose external links a file was reached. They may describe what it holds.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;

use super::File;

/// It does not keep its file open.
#[derive(Clone)]
pub struct Referrer {
    file: Weak<File>,
    pub path: Option<PathBuf>,
}

pub(super) type Referrers = OnceBox<Vec<Referrer>>;

impl Referrer {
    /// The file, unless it has been closed.
    pub fn file(&self) -> Option<Arc<File>> {
        self.file.upgrade().filter(|file| file.is_open())
    }
}

impl File {
    /// From the one that the program opened to the one that links here.
    pub fn referrers(&self) -> &[Referrer] {
        self.referrers.get().map_or(&[], Vec::as_slice)
    }

    /// For a file that another process reached through these.
    pub fn restore_referrers(&self, paths: Vec<PathBuf>) {
        let closed = |path| Referrer { file: Weak::new(), path: Some(path) };
        self.referrers.get_or_init(|| Box::new(paths.into_iter().map(closed).collect()));
    }

    pub(crate) fn note_referrer(&self, parent: &Arc<Self>) {
        self.referrers.get_or_init(|| {
            let last = Referrer { file: Arc::downgrade(parent), path: parent.path().map(Into::into) };
            Box::new(parent.referrers().iter().cloned().chain([last]).collect())
        });
    }
}
