//! The one scheduler: it decides which threads do the tasks of a read, and in what order.
//!
//! A task is a chunk, a run of blocks, a window of a flat array or a virtual mapping.

use std::ops::Range;
use std::sync::Mutex;

use super::prefetch::{self, RangesOf};
use crate::Result;
use crate::runtime::{lock, pool, settings};
use crate::snapshot::Disk;

/// Decoding less than this is done before another thread would wake.
const PARALLEL_COST: usize = 96 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// The threads take turns, so the tasks start in order and the first failure is the one reported.
    InTurn,
    /// Each thread keeps to a lane of its own while that lasts. From a cold page cache this is twice as fast for one
    /// long array, because the system reads ahead only of a reader that goes straight on.
    Lanes,
}

pub(super) struct Tasks {
    pub numbers: Range<usize>,
    /// About how many bytes each delivers.
    pub bytes: usize,
    /// How many bytes could be decoded in the time that all of them take.
    pub cost: usize,
    pub order: Order,
}

/// Does the tasks with these numbers.
type Work<'a> = dyn Fn(Range<usize>) -> Result<()> + Sync + 'a;

impl Tasks {
    /// Hands `work` the tasks in stretches: all at once if they are cheap, and otherwise on all idle threads.
    pub fn run(&self, work: &Work) -> Result<()> {
        if self.cost < PARALLEL_COST || self.numbers.len() == 1 {
            return work(self.numbers.clone());
        }
        self.spread(self.numbers.clone(), work)
    }

    /// Like [`run`](Self::run), for tasks that read these ranges of `disk`. A remote file fetches them ahead.
    pub fn run_on(&self, disk: &Disk, ranges_of: &RangesOf, work: &Work) -> Result<()> {
        if !disk.is_remote() {
            return self.run(work);
        }
        prefetch::in_batches(disk, self.numbers.clone(), ranges_of, &|batch| self.spread(batch, work))
    }

    fn spread(&self, numbers: Range<usize>, work: &Work) -> Result<()> {
        let (count, range) = pool::ranges(numbers, pool::STRETCH_BYTES / self.bytes.max(1));
        let run = |stretch| work(range(stretch));
        if self.order == Order::InTurn {
            return pool::for_each(count, run);
        }
        let length = count.div_ceil(settings::threads()).max(1);
        let lane_from = |first: usize| Lane { left: first..count.min(first + length), users: 0 };
        let lanes = Mutex::new((0..count).step_by(length).map(lane_from).collect::<Vec<_>>());
        pool::for_each(count, |_| {
            let Some((lane, stretch)) = Lane::enter(&mut lock(&lanes)) else { return Ok(()) };
            run(stretch).map(|()| lock(&lanes)[lane].users -= 1)
        })
    }
}

/// Work that does its tasks one by one, and can be interrupted between them.
pub(super) fn each(task: impl Fn(usize) -> Result<()> + Sync) -> impl Fn(Range<usize>) -> Result<()> + Sync {
    move |numbers| pool::for_each_here(numbers.len(), |number| task(numbers.start + number))
}

struct Lane {
    left: Range<usize>,
    users: usize,
}

impl Lane {
    /// The least used lane that has a stretch left, and that stretch.
    fn enter(lanes: &mut [Self]) -> Option<(usize, usize)> {
        let open = lanes.iter_mut().enumerate().filter(|(_, lane)| !lane.left.is_empty());
        let (index, lane) = open.min_by_key(|(_, lane)| lane.users)?;
        lane.users += 1;
        Some((index, lane.left.next()?))
    }
}
