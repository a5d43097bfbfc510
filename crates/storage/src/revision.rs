//! Telling one state of a storage's bytes from another without reading them.

use std::fs::Metadata;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::FileIdentity;

const SECOND: i128 = 1_000_000_000;
/// More than a tick of the clock that dates files, which is 16 ms at most.
const TICK: Duration = Duration::from_millis(20);
/// The tick of a file system that keeps whole seconds, as FAT keeps even ones.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Revision {
    /// The times are in nanoseconds. A program can set `modified` back, but that moves `changed` on.
    File { identity: u128, size: u64, modified: i128, changed: i128 },
    /// A name that no other bytes ever have, such as a URL with its entity tag.
    Tagged(String),
}

fn nanoseconds(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}

impl Revision {
    pub(crate) fn of_file(identity: FileIdentity, metadata: &Metadata) -> Option<Self> {
        let modified = nanoseconds(metadata.modified().ok()?);
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            i128::from(metadata.ctime()) * SECOND + i128::from(metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = modified;
        Some(Self::File { identity: identity.key(), size: metadata.len(), modified, changed })
    }

    /// Whether the bytes were written between the two. A new name or owner alone makes a new revision too.
    pub fn was_written_since(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::File { size, modified, .. }, Self::File { size: old_size, modified: old_time, .. }) => {
                (size, modified) != (old_size, old_time)
            }
            _ => self != earlier,
        }
    }

    /// A write within the same tick as the last leaves the revision as it is. This is how long that can still
    /// happen, or `None` if it is too long to wait for.
    pub fn time_to_settle(&self) -> Option<Duration> {
        let Self::File { changed, .. } = self else { return Some(Duration::ZERO) };
        let age = (nanoseconds(SystemTime::now()) - changed).clamp(0, u64::MAX.into()) as u64;
        let tick = if changed % SECOND == 0 { COARSE_TICK } else { TICK };
        Some(tick.saturating_sub(Duration::from_nanos(age))).filter(|&left| left <= TICK)
    }
}
