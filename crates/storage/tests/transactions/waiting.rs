//! One thread is stopped in its I/O, and another uses the same transaction meanwhile.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{MemoryStorage, Options, Storage, Transaction};

use crate::toy::*;

/// Turns a deadlock into a failure.
const GIVE_UP: Duration = Duration::from_secs(120);
const OLD: u64 = 200_000;

thread_local! {
    static STOPS: RefCell<Option<(Sender<()>, Receiver<()>)>> = const { RefCell::new(None) };
}

/// Stops the thread of [`in_steps`] before and after each call.
struct Stopping(MemoryStorage);

fn stopping<T>(call: impl FnOnce() -> T) -> T {
    let stop = || {
        STOPS.with_borrow(|stops| {
            if let Some((stopped, resume)) = stops {
                stopped.send(()).unwrap();
                resume.recv_timeout(GIVE_UP).unwrap();
            }
        });
    };
    stop();
    let result = call();
    stop();
    result
}

impl Storage for Stopping {
    fn size(&self) -> io::Result<u64> {
        stopping(|| self.0.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        stopping(|| self.0.read_at(offset, buffer))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        stopping(|| self.0.write_at(offset, bytes))
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        stopping(|| self.0.set_size(size))
    }

    fn sync(&self) -> io::Result<()> {
        stopping(|| self.0.sync())
    }
}

/// Runs `slow` on a thread, and `meanwhile` at each of its stops, with the stop's number. Returns their count.
fn in_steps(slow: impl FnOnce() + Send, meanwhile: impl FnMut(usize)) -> usize {
    thread::scope(|scope| {
        let ((stopped, stops), (resume, resumed)) = (channel(), channel());
        scope.spawn(move || {
            STOPS.set(Some((stopped, resumed)));
            slow();
        });
        (0..).zip(stops).map(|(stop, ())| stop).map(meanwhile).map(|()| resume.send(()).unwrap()).count()
    })
}

/// Runs `meanwhile` at one stop only.
fn at_stop(when: usize, mut meanwhile: impl FnMut()) -> impl FnMut(usize) {
    move |stop| {
        if stop == when {
            meanwhile();
        }
    }
}

/// A transaction with room for `pages`, and its bytes.
fn begin(pages: usize) -> (Transaction, Vec<u8>) {
    let bytes = plain_file(&pattern(0, OLD - SUPERBLOCK_SIZE));
    let disk = Arc::new(Stopping(MemoryStorage::new(bytes.clone())));
    (open(disk, Options { sync: true, memory_budget: pages * 4096, page_size: None }), bytes)
}

fn overwrite(transaction: &Transaction, model: &mut [u8], seed: u64, offset: u64, length: u64) {
    let bytes = pattern(seed, length);
    transaction.write_at(offset, &bytes).unwrap();
    model[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
}

fn assert_reads(transaction: &Transaction, model: &[u8], offset: u64, length: u64) {
    assert!(read_own(transaction, offset, length) == model[offset as usize..][..length as usize]);
}

#[test]
fn reads_go_on_while_a_writer_evicts_spills_reserves_and_commits() {
    for pages in [4, 16, 8192] {
        let (transaction, mut model) = begin(pages);
        overwrite(&transaction, &mut model, 1, 10_000, 50_000);
        overwrite(&transaction, &mut model, 2, 70_000, 100);
        let write = || {
            (0..20).for_each(|page| transaction.write_at(100_000 + page * 4096, &[1; 100]).unwrap());
            transaction.write_at(110_000, &[2; 80_000]).unwrap();
            store(&transaction, &pattern(3, 1_000_000));
            commit(&transaction);
            store(&transaction, &pattern(4, 1_000_000));
            commit(&transaction);
        };
        let stops = in_steps(write, |stop| {
            assert!(transaction.size().unwrap() >= OLD && transaction.is_dirty());
            assert_reads(&transaction, &model, 100, 99_900);
            assert_reads(&transaction, &model, 100 + stop as u64 * 7919 % 90_000, 5000);
        });
        assert!(stops > 50);
    }
}

/// What may happen to a page while a thread is fetching it.
const UPHEAVALS: [fn(&Transaction, &mut [u8]); 4] = [
    // Its other half is written, and it is evicted again.
    |transaction, model| {
        overwrite(transaction, model, 5, 19_000, 100);
        (0..10).for_each(|page| overwrite(transaction, model, 6, 100_000 + page * 4096, 100));
    },
    // The spill area moves, and new data takes its place.
    |transaction, _| _ = store(transaction, &[9; 1_000_000]),
    // The spill area is cut off.
    |transaction, _| commit(transaction),
    // It is cut off, and new data takes its place.
    |transaction, _| {
        commit(transaction);
        store(transaction, &[9; 1_000_000]);
    },
];

#[test]
fn a_slow_read_holds_up_nobody_and_is_right_whatever_happens_meanwhile() {
    for (upheaval, spilled) in
        UPHEAVALS.into_iter().flat_map(|upheaval| [(upheaval, false), (upheaval, true)])
    {
        for (length, when) in [(1000, 0), (1000, 1), (30_000, 0), (30_000, 1)] {
            let (transaction, mut model) = begin(8);
            if spilled {
                overwrite(&transaction, &mut model, 1, 8192, 40_960);
            }
            let (offset, before) = (17_500 - length / 2, model.clone());
            let length = length.min(19_000 - offset);
            let stops = in_steps(
                || assert_reads(&transaction, &before, offset, length),
                at_stop(when, || upheaval(&transaction, &mut model)),
            );
            assert!(stops > when);
            assert_reads(&transaction, &model, 16_384, 4096);
        }
    }
}

#[test]
fn a_write_that_fetches_its_page_holds_up_no_other_and_undoes_none() {
    for (upheaval, when) in UPHEAVALS[..2].iter().flat_map(|upheaval| [(upheaval, 0), (upheaval, 1)]) {
        let (transaction, mut model) = begin(8);
        overwrite(&transaction, &mut model, 1, 8192, 40_960);
        let stops = in_steps(
            || transaction.write_at(17_000, b"slow").unwrap(),
            at_stop(when, || upheaval(&transaction, &mut model)),
        );
        assert!(stops > when);
        model[17_000..17_004].copy_from_slice(b"slow");
        commit(&transaction);
        assert_reads(&transaction, &model, 100, OLD - 100);
    }
}

#[test]
fn a_slow_read_of_the_last_page_outlasts_the_cut() {
    let (transaction, model) = begin(8192);
    let offset = transaction.allocate(2_000_000, Raw).unwrap();
    transaction.write_at(offset + 1_000_000, &[1; 1_000_000]).unwrap();
    let stops = in_steps(
        || assert_reads(&transaction, &model, OLD - 100, 100),
        at_stop(0, || transaction.rollback().unwrap()),
    );
    assert_eq!(stops, 4);
}
