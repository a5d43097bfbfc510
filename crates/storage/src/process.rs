//! Tells a process from its forked children.
#![allow(unsafe_code)]

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(u32);

impl Process {
    /// Costs no system call after the first, so every small write can ask.
    #[cfg(unix)]
    pub fn current() -> Self {
        use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

        /// Zero until the fork handler is in place. A `Once` could be inherited half-run.
        static ID: AtomicU32 = AtomicU32::new(0);
        extern "C" fn remember() {
            ID.store(std::process::id(), Relaxed);
        }

        match ID.load(Relaxed) {
            0 => {
                // SAFETY: the handler only calls `getpid` and stores to an atomic, both of which are
                // allowed in a forked child. Registering it twice in a race is harmless.
                if unsafe { libc::pthread_atfork(None, None, Some(remember)) } == 0 {
                    remember();
                }
                Self(std::process::id())
            }
            id => Self(id),
        }
    }

    #[cfg(not(unix))]
    pub fn current() -> Self {
        Self(std::process::id())
    }

    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// The answer to a child that tries to write its parent's file.
pub(crate) fn forked() -> std::io::Error {
    let message = "the file was opened for writing before a fork, and only the parent process may write it";
    std::io::Error::new(std::io::ErrorKind::PermissionDenied, message)
}
