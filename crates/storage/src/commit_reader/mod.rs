//! Reading one commit of a file while others follow it.

mod state;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use crate::journal::commits_in_this_process;
use crate::ranges::RangeSet;
use crate::{FileStorage, Medium, Process, Storage, SuperblockCodec, os};
use state::{Source, State};

/// What changed in this many commits is likely to change again.
const RECENT_COMMITS: u64 = 8;
/// The most to copy of what is likely to change, and of what earlier reads have lost.
const MOST_LIKELY_BYTES: u64 = 256 << 10;
const MOST_LOST_BYTES: u64 = 8 << 20;
const MOST_LOSSES: usize = 512;

/// Bytes of an earlier commit are gone. It travels inside an [`io::Error`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Changed(pub(crate) &'static str);

impl Changed {
    pub fn is_behind(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|inner| inner.is::<Self>())
    }
}

impl From<Changed> for io::Error {
    fn from(changed: Changed) -> Self {
        Self::other(changed)
    }
}

/// When a snapshot has to make sure of what it reads.
pub enum Checks {
    /// Always, for a writer of ours.
    Live,
    /// Always, for any writer.
    Unlocked,
    /// This process holds the lock of this file. So only in a forked child, whose parent may let go of it.
    Locked(Arc<FileStorage>),
}

enum Trust {
    Never,
    Always,
    InProcess(Process, Arc<FileStorage>),
    /// Only this process can write its memory.
    UntilCommit(u64),
}

/// The latest state seen, and the bytes of the snapshot's commit that are gone by then.
struct Progress {
    latest: Arc<State>,
    gone: Arc<RangeSet>,
}

/// One commit of a file that may be written at any moment, for reading only.
///
/// A read gives that commit's bytes, or fails with [`Changed`] if later commits have changed or freed some of them.
pub struct CommitReader {
    source: Source,
    base: Arc<State>,
    trust: Trust,
    progress: ArcSwap<Progress>,
    /// Copies that stand in for bytes which are gone.
    copies: BTreeMap<u64, Box<[u8]>>,
    copied: RangeSet,
    /// The reads that have failed. Never waited for, because a fork may leave it locked.
    losses: Mutex<Vec<Range<u64>>>,
}

impl CommitReader {
    /// Finds the last commit, without waiting for a writer that has stalled or died in mid-commit.
    pub fn take(
        file: Arc<dyn Storage>,
        superblock_offset: u64,
        codec: SuperblockCodec,
        checks: Checks,
    ) -> io::Result<Self> {
        let minds_time = !matches!(checks, Checks::Live);
        let mut trust = match checks {
            Checks::Locked(file) => Trust::InProcess(Process::current(), file),
            Checks::Unlocked if file.medium() == Medium::Memory => {
                Trust::UntilCommit(commits_in_this_process())
            }
            _ => Trust::Never,
        };
        let source = Source { file, superblock_offset, codec, minds_time };
        let mut locked = match &trust {
            // A failure may be a write under our eyes. If it is not, it comes again.
            Trust::InProcess(_, file) => {
                State::glimpse(&source, &|| file.modified_at_opening).unwrap_or(None)
            }
            _ => None,
        };
        // A writer in SWMR mode shares the lock.
        if matches!(trust, Trust::InProcess(..)) && locked.as_ref().is_none_or(|state| state.is_swmr) {
            (trust, locked) = (Trust::Never, None);
        }
        let base =
            Arc::new(locked.map_or_else(|| State::take(&source, |_| Ok(())).map(|found| found.0), Ok)?);
        let progress = ArcSwap::from_pointee(Progress { latest: base.clone(), gone: Arc::default() });
        let (copies, copied, losses) = Default::default();
        Ok(Self { source, base, trust, progress, copies, copied, losses })
    }

    /// The commit's superblock, unmarked and without a reservation.
    pub fn superblock(&self) -> &[u8] {
        self.base.superblock()
    }

    /// Ends the checks, for a writer that keeps what it has flushed readable by its own means.
    pub fn trust_the_writer(&mut self) {
        self.trust = Trust::Always;
    }

    fn is_trusted(&self) -> bool {
        match self.trust {
            Trust::Never => false,
            Trust::Always => true,
            Trust::InProcess(process, _) => process.is_current(),
            Trust::UntilCommit(count) => count == commits_in_this_process(),
        }
    }

    /// Whether this is still the last commit.
    pub fn is_last(&self) -> io::Result<bool> {
        if self.is_trusted() {
            return Ok(true);
        }
        let mut progress = self.progress.load_full();
        if progress.gone.is_empty() && !progress.latest.is_current(&self.source)? {
            progress = self.catch_up(&progress)?;
        }
        Ok(progress.gone.is_empty())
    }

    fn catch_up(&self, known: &Progress) -> io::Result<Arc<Progress>> {
        let (latest, map) = State::take(&self.source, |state| state.change_map(&self.source))?;
        let (mut gone, end) = (known.gone.clone(), self.base.end());
        let mut lose = |range: Range<u64>| {
            if !gone.covers(&range) {
                Arc::make_mut(&mut gone).insert(range);
            }
        };
        match known.latest.counter_before(&latest).zip(map) {
            Some((seen, map)) => {
                map.stretches(end).filter(|(_, last)| *last > seen).for_each(|(range, _)| lose(range))
            }
            None if known.latest.is_same_commit(&latest) => {}
            // The parent still keeps writers out, so the file was only touched.
            None if matches!(&self.trust, Trust::InProcess(_, file) if os::holds_lock(file.file())) => {}
            None => lose(0..end),
        }
        // Another thread may have got further. Each one's findings are whole in themselves.
        let progress = Arc::new(Progress { latest: Arc::new(latest), gone });
        self.progress.store(progress.clone());
        Ok(progress)
    }

    /// The reads that have failed, and those that it was asked to [`keep`](Self::keep). The latest come first.
    pub fn losses(&self) -> Vec<Range<u64>> {
        self.losses.try_lock().map(|losses| losses.iter().rev().cloned().collect()).unwrap_or_default()
    }

    /// Copies `wanted`, and then what the last commits have changed, before the next ones change it again.
    pub fn keep(&mut self, wanted: &[Range<u64>]) -> io::Result<()> {
        let map = self.base.change_map(&self.source).ok().flatten();
        let mut likely: Vec<_> = (map.iter().zip(self.base.counter()))
            .flat_map(|(map, now)| {
                map.stretches(self.base.end())
                    .filter(move |(_, last)| now.saturating_sub(*last) < RECENT_COMMITS)
            })
            .map(|(range, _)| range)
            .collect();
        let end = self.base.end();
        likely.sort_by_key(|range| range.end - range.start);
        for (ranges, mut budget) in [(wanted, MOST_LOST_BYTES), (&likely, MOST_LIKELY_BYTES)] {
            for range in ranges.iter().map(|range| range.start..range.end.min(end)) {
                let length = range.end.saturating_sub(range.start);
                if (1..=budget).contains(&length) && !self.copied.covers(&range) {
                    budget -= length;
                    self.copy(range)?;
                }
            }
        }
        *self.losses.get_mut() = wanted.iter().take(MOST_LOSSES / 2).rev().cloned().collect();
        Ok(())
    }

    fn copy(&mut self, range: Range<u64>) -> io::Result<()> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match self.read_at(range.start, &mut bytes) {
            Ok(count) if count == bytes.len() => {}
            Err(error) if !Changed::is_behind(&error) => return Err(error),
            _ => return Ok(()),
        }
        let mut new = RangeSet::default();
        new.insert(range.clone());
        self.copied.overlapping(range.clone()).for_each(|known| new.remove(known));
        for part in new.iter() {
            self.copies.insert(part.start, bytes[within(&part, range.start)].into());
        }
        self.copied.insert(range);
        Ok(())
    }

    fn check(&self, gone: &RangeSet, range: &Range<u64>) -> io::Result<()> {
        if gone.overlapping(range.clone()).all(|member| self.copied.covers(&intersection(&member, range))) {
            return Ok(());
        }
        if let Some(mut losses) = self.losses.try_lock().filter(|losses| losses.len() < MOST_LOSSES) {
            losses.push(range.clone());
        }
        Err(Changed("a writer has changed this part of the file since the commit that is being read").into())
    }

    fn overlay_copies(&self, offset: u64, buffer: &mut [u8]) {
        let range = offset..offset + buffer.len() as u64;
        for (&start, bytes) in self.copies.range(..range.end).rev() {
            let shared = intersection(&(start..start + bytes.len() as u64), &range);
            if shared.is_empty() {
                break;
            }
            buffer[within(&shared, offset)].copy_from_slice(&bytes[within(&shared, start)]);
        }
    }
}

fn intersection(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Where `range` is in a buffer that starts at `offset`.
fn within(range: &Range<u64>, offset: u64) -> Range<usize> {
    (range.start - offset) as usize..(range.end - offset) as usize
}

impl Storage for CommitReader {
    /// The file's size while this is its last commit, and never less than the commit needs afterwards.
    fn size(&self) -> io::Result<u64> {
        let size = self.base.view(&self.source).size()?;
        Ok(if self.is_last()? { size } else { size.max(self.base.end()) })
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_trusted() {
            return self.base.read_at(&self.source, offset, buffer);
        }
        let range = offset..offset.saturating_add(buffer.len() as u64);
        let mut progress = self.progress.load_full();
        let count = loop {
            self.check(&progress.gone, &range)?;
            let state = progress.latest.clone();
            let count = state.read_at(&self.source, offset, buffer);
            if state.is_current(&self.source)? {
                break count?;
            }
            progress = self.catch_up(&progress)?;
            // Bytes that no commit has touched were right in their place at any moment.
            if count.is_ok() && !state.redirects(range.clone()) {
                self.check(&progress.gone, &range)?;
                break count?;
            }
        };
        if progress.gone.is_empty() {
            return Ok(count);
        }
        // The file may be shorter now. What is missing is gone, and so has a copy.
        let count = self.base.end().saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.overlay_copies(offset, &mut buffer[..count]);
        Ok(count)
    }

    fn medium(&self) -> Medium {
        self.source.file.medium()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.base.view(&self.source).modified()
    }
}
