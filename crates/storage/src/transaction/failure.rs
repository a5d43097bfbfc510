//! What a transaction remembers of a failed write.

use std::io;

/// Why a transaction refuses to write. It travels inside an [`io::Error`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("an earlier write failed ({cause}); reopen the file")]
pub struct EarlierFailure {
    cause: String,
    os_error: Option<i32>,
}

impl EarlierFailure {
    pub(super) fn new(error: &io::Error) -> Self {
        Self { cause: error.to_string(), os_error: error.raw_os_error() }
    }

    /// The failure that `error` tells of, if it is such a refusal.
    pub fn behind(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    /// The system's number for the cause, by which callers know a full disk.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.os_error
    }
}
