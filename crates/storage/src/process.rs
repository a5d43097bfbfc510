//! Tells a process from its forked children.
#![allow(unsafe_code)]

#[cfg(unix)]
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The process that forked this one.
#[cfg(unix)]
static PARENT: AtomicU32 = AtomicU32::new(0);

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(u32);

impl Process {
    /// Costs no system call after the first, so every small write can ask.
    #[cfg(unix)]
    pub fn current() -> Self {
        /// Zero until the fork handler is in place. A `Once` could be inherited half-run.
        static ID: AtomicU32 = AtomicU32::new(0);
        extern "C" fn remember() {
            PARENT.store(ID.swap(std::process::id(), Relaxed), Relaxed);
        }

        match ID.load(Relaxed) {
            0 => {
                // SAFETY: the handler only calls `getpid` and stores to atomics, both of which are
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

    /// Whether this ancestor of the current process still runs.
    #[cfg(unix)]
    pub(crate) fn is_alive(self) -> bool {
        if PARENT.load(Relaxed) == self.0 {
            return std::os::unix::process::parent_id() == self.0;
        }
        let id = rustix::process::Pid::from_raw(self.0 as i32);
        id.is_some_and(|id| rustix::process::test_kill_process(id) != Err(rustix::io::Errno::SRCH))
    }

    #[cfg(not(unix))]
    pub(crate) fn is_alive(self) -> bool {
        true
    }
}

/// The answer to a child that tries to write its parent's file.
pub(crate) fn forked() -> std::io::Error {
    let message = "the file was opened for writing before a fork, and only the parent process may write it";
    std::io::Error::new(std::io::ErrorKind::PermissionDenied, message)
}
