//! Reading storage that is slow to answer: it is told early what will be read, and fetches that meanwhile.

use std::ops::Range;

use hyperslab_storage::Announcement;

use crate::Result;
use crate::file::Disk;
use crate::runtime::host;

/// The stored bytes announced together. A read holds two such batches.
const BATCH_BYTES: u64 = 32 << 20;
/// How many tasks have their ranges looked up together.
const LOOKUP_TASKS: usize = 8192;
/// Looking up waits for the storage, not for a core, so it has threads of its own.
const LOOKUP_THREADS: usize = 16;
/// About the chunks in one node of an index.
const FEWEST_TASKS_A_THREAD: usize = 32;

/// Addresses.
pub(super) type Ranges = Vec<Range<u64>>;
type RangesOf<'a> = dyn Fn(usize) -> Result<Ranges> + Sync + 'a;

/// Calls `run` with stretches of `tasks`, in order, while the bytes of each and of the next are fetched.
pub(super) fn in_batches(
    disk: &Disk,
    tasks: Range<usize>,
    ranges_of: &RangesOf,
    run: &dyn Fn(Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut waiting: Option<(Range<usize>, Announcement)> = None;
    let (mut start, mut bytes, mut ranges) = (tasks.start, 0_u64, Ranges::new());
    for first in tasks.clone().step_by(LOOKUP_TASKS) {
        let stop = tasks.end.min(first.saturating_add(LOOKUP_TASKS));
        for (end, own) in (first + 1..).zip(look_up(first..stop, ranges_of)?) {
            bytes = own.iter().fold(bytes, |sum, range| sum.saturating_add(range.end - range.start));
            ranges.extend(own);
            if bytes >= BATCH_BYTES || end == stop {
                let next = (start..end, disk.announce(std::mem::take(&mut ranges))?);
                (start, bytes) = (end, 0);
                if let Some((batch, _held)) = waiting.replace(next) {
                    run(batch)?;
                }
            }
        }
    }
    waiting.map_or(Ok(()), |(batch, _held)| run(batch))
}

fn look_up(tasks: Range<usize>, ranges_of: &RangesOf) -> Result<Vec<Ranges>> {
    let share = tasks.len().div_ceil(LOOKUP_THREADS).max(FEWEST_TASKS_A_THREAD);
    let share_from =
        |first: usize| (first..tasks.end.min(first + share)).map(ranges_of).collect::<Result<Vec<_>>>();
    std::thread::scope(|scope| {
        let spawn = |first| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                host::become_worker();
                share_from(first)
            })
        };
        let others = tasks.clone().step_by(share).skip(1).map(spawn).collect::<std::io::Result<Vec<_>>>()?;
        let mut found = share_from(tasks.start)?;
        for other in others {
            found.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(found)
    })
}
