//! Blocks of code in which reads stay on one commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};

use arc_swap::ArcSwap;

use crate::runtime::{caller, changes};
use crate::{Error, Result, Snapshot};

/// The open blocks of a handle, which it shares with the files that it opens. A forked child keeps them.
#[derive(Default)]
pub(super) struct Pins {
    count: AtomicUsize,
    blocks: ArcSwap<Vec<Arc<Block>>>,
}

struct Block {
    thread: ThreadId,
    /// Whether it holds for threads that have no block of their own.
    is_shared: bool,
    /// Each file's state, from its first use in the block.
    files: ArcSwap<Vec<(u128, Pinned)>>,
    has_met_a_change: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Pinned {
    /// A live reader's snapshot, which it would otherwise leave behind.
    pub snapshot: Option<Arc<Snapshot>>,
    pub generation: (u64, u64),
}

/// Ends its block when it is dropped.
pub struct Pin {
    pins: Arc<Pins>,
    block: Arc<Block>,
}

impl Pins {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    pub fn open(self: &Arc<Self>, is_shared: bool) -> Pin {
        let block = Arc::new(Block {
            thread: thread::current().id(),
            is_shared,
            files: ArcSwap::default(),
            has_met_a_change: false.into(),
        });
        self.blocks.rcu(|blocks| [&blocks[..], std::slice::from_ref(&block)].concat());
        self.count.fetch_add(1, SeqCst);
        // What an iterator has read ahead may be of another commit.
        changes::note();
        Pin { pins: self.clone(), block }
    }

    /// The blocks of this thread and of the one that it works for, or else those that hold for all threads.
    fn blocks_here(&self) -> Vec<Arc<Block>> {
        let (blocks, threads) = (self.blocks.load(), [thread::current().id(), caller::thread()]);
        let is_own = |block: &Block| threads.contains(&block.thread);
        let has_own = blocks.iter().any(|block| is_own(block));
        blocks.iter().filter(|block| if has_own { is_own(block) } else { block.is_shared }).cloned().collect()
    }

    pub fn holds_here(&self) -> bool {
        self.is_active() && !self.blocks_here().is_empty()
    }

    pub fn note_change(&self) {
        self.blocks_here().iter().for_each(|block| block.has_met_a_change.store(true, SeqCst));
    }

    /// The state in which this thread has to read the file `identity`, if any. `latest` gives it at the first use.
    /// A block inside another takes it from the outer one.
    pub fn state_of(&self, identity: u128, latest: impl Fn() -> Result<Pinned>) -> Result<Option<Pinned>> {
        let mut state: Option<Pinned> = None;
        for block in self.blocks_here() {
            let found = block.state_of(identity, || state.clone().map_or_else(&latest, Ok))?;
            if state.replace(found.clone()).is_some_and(|other| other.generation != found.generation) {
                return Err(Error::changed("other threads have snapshots of different commits"));
            }
        }
        Ok(state)
    }
}

impl Block {
    fn state_of(&self, identity: u128, first: impl FnOnce() -> Result<Pinned>) -> Result<Pinned> {
        let find = |files: &[(u128, Pinned)]| {
            files.iter().find(|file| file.0 == identity).map(|file| file.1.clone())
        };
        if let Some(state) = find(&self.files.load()) {
            return Ok(state);
        }
        let new = (identity, first()?);
        // If two threads add the file at once, both find the earlier entry.
        let before = self.files.rcu(|files| [&files[..], std::slice::from_ref(&new)].concat());
        Ok(find(&before).unwrap_or(new.1))
    }
}

impl Pin {
    /// Whether a read in this block has failed because the file had changed.
    pub(super) fn has_met_a_change(&self) -> bool {
        self.block.has_met_a_change.load(SeqCst)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let others = |blocks: &Arc<Vec<Arc<Block>>>| {
            blocks.iter().filter(|block| !Arc::ptr_eq(block, &self.block)).cloned().collect::<Vec<_>>()
        };
        self.pins.blocks.rcu(others);
        self.pins.count.fetch_sub(1, SeqCst);
        changes::note();
    }
}
