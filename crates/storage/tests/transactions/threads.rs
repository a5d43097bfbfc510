//! Writers that share a transaction, and readers that take no lock.

use std::io;
use std::sync::Arc;
use std::thread;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{Access, Changed, FileStorage, MemoryStorage, Options, Storage, Transaction};
use parking_lot::Mutex;

use crate::faults::RecordingStorage;
use crate::toy::*;

#[test]
fn threads_write_neighbouring_chunks_while_commits_go_on() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let file = Arc::new(FileStorage::open(&path, Access::Write).unwrap());
    let transaction = &create(file.clone(), Options { sync: false, memory_budget: 40_000, page_size: None });
    let write = |thread: u64| {
        let chunk = |round: u64| {
            let bytes =
                pattern(thread * 1000 + round, [90, 33_001, 5000, 41_234][((thread + round) % 4) as usize]);
            let offset = store(transaction, &bytes);
            if thread == 0 && round.is_multiple_of(20) {
                commit(transaction);
            }
            assert!(read_own(transaction, offset, bytes.len() as u64) == bytes);
            (offset, bytes)
        };
        (0..200).map(chunk).collect::<Vec<_>>()
    };
    let chunks = thread::scope(|scope| {
        [0, 1, 2, 3].map(|thread| scope.spawn(move || write(thread))).map(|thread| thread.join().unwrap())
    });
    commit(transaction);
    assert!(
        chunks.iter().flatten().all(|(offset, bytes)| read(&*file, *offset, bytes.len() as u64) == *bytes)
    );
}

/// Each thread allocates, overwrites, zeroes, frees and reads its own blocks, which share pages with the others'.
fn churn(transaction: &Transaction, blocks: &mut Vec<(u64, Vec<u8>)>, mut seed: u64) {
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % bound
    };
    for _ in 0..120 {
        if blocks.len() < 3 || below(4) == 0 {
            let most = [300, 9000, 70_000, 200_000][below(4) as usize];
            let bytes = pattern(below(1000), 1 + below(most));
            blocks.push((store(transaction, &bytes), bytes));
        }
        let chosen = below(blocks.len() as u64) as usize;
        let (offset, bytes) = &mut blocks[chosen];
        let start = below(bytes.len() as u64);
        let length = 1 + below(bytes.len() as u64 - start);
        let (place, part) = (*offset + start, &mut bytes[start as usize..][..length as usize]);
        match below(8) {
            0 | 1 => {
                transaction.free(*offset, bytes.len() as u64).unwrap();
                blocks.swap_remove(chosen);
            }
            2 | 3 => {
                part.copy_from_slice(&pattern(below(1000), length));
                transaction.write_at(place, part).unwrap();
            }
            4 => {
                part.fill(0);
                transaction.write_zeros(place, length).unwrap();
            }
            5 => assert!(read_own(transaction, *offset, bytes.len() as u64) == *bytes),
            // A read ahead, into bytes that other threads are writing.
            _ => {
                let mut ahead = [0; 6000];
                transaction.read_at(place, &mut ahead).unwrap();
                assert!(ahead.iter().zip(part).all(|(found, expected)| found == expected));
            }
        }
    }
}

#[test]
fn threads_allocate_write_read_and_free_between_commits_and_rollbacks() {
    for seed in 0..12 {
        let path = tempfile::NamedTempFile::new().unwrap();
        let file = Arc::new(FileStorage::open(&path, Access::Write).unwrap());
        let memory_budget = [0, 100_000, 1 << 20, 32 << 20][seed as usize % 4];
        let transaction = &create(file.clone(), Options { sync: false, memory_budget, page_size: None });
        let mut committed = vec![Vec::new(); 4];
        for round in 0..5 {
            let mut blocks = committed.clone();
            thread::scope(|scope| {
                for (thread, blocks) in (0..).zip(&mut blocks) {
                    scope.spawn(move || churn(transaction, blocks, seed * 100 + round * 10 + thread));
                }
            });
            if round == 2 {
                transaction.rollback().unwrap();
            } else {
                commit(transaction);
                committed = blocks;
            }
            for (offset, bytes) in committed.iter().flatten() {
                assert!(read(&*file, *offset, bytes.len() as u64) == *bytes, "seed {seed}");
                assert!(read_own(transaction, *offset, bytes.len() as u64) == *bytes, "seed {seed}");
            }
        }
    }
}

/// Two places, far apart, that each commit overwrites with its generation and the offset of its data.
const ROOTS: [u64; 2] = [1000, 11_000];
const DATA_SIZE: u64 = 9000;

fn blank_file() -> Vec<u8> {
    plain_file(&[0; 12_000])
}

/// The superblock is the same in many commits, and freed space is soon reused.
fn write_generations(transaction: &Transaction, count: u64) {
    let mut data = 0;
    for generation in 1..=count {
        // Every third commit overwrites in place, and leaves the size alone.
        if generation % 3 != 0 {
            if data != 0 {
                transaction.free(data, DATA_SIZE).unwrap();
            }
            data = transaction.allocate(DATA_SIZE, Raw).unwrap();
        }
        transaction.write_at(data, &pattern(generation, DATA_SIZE)).unwrap();
        for root in ROOTS {
            transaction.write_at(root, &[generation.to_le_bytes(), data.to_le_bytes()].concat()).unwrap();
        }
        commit(transaction);
    }
}

/// The generation that a live reader finds, or None if it has to try again.
fn read_generation(file: Arc<dyn Storage>) -> Option<u64> {
    let read = || {
        let snapshot = live(file, 0)?;
        let attempt = |offset, length| {
            let mut bytes = vec![0; length];
            snapshot.read_at(offset, &mut bytes).map(|_| bytes)
        };
        let first = attempt(ROOTS[0], 16)?;
        let generation = number(&first);
        let is_whole = generation == 0
            || attempt(number(&first[8..]), DATA_SIZE as usize)? == pattern(generation, DATA_SIZE);
        assert!(is_whole && first == attempt(ROOTS[1], 16)?, "a read mixed two commits");
        io::Result::Ok(generation)
    };
    read().inspect_err(|error| assert!(Changed::is_behind(error), "{error}")).ok()
}

#[test]
fn live_readers_never_mix_two_commits() {
    const COUNT: u64 = 3000;
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, blank_file()).unwrap();
    let transaction = open(Arc::new(FileStorage::open(&path, Access::Write).unwrap()), TIGHT);
    let writer = thread::spawn(move || write_generations(&transaction, COUNT));
    let follow = || {
        let file = Arc::new(FileStorage::open(&path, Access::Read).unwrap());
        let mut last = 0;
        while !writer.is_finished() {
            let found = read_generation(file.clone()).unwrap_or(last);
            assert!(found >= last);
            last = found;
        }
        assert_eq!(read_generation(file), Some(COUNT));
    };
    thread::scope(|scope| {
        scope.spawn(follow);
        follow();
    });
    writer.join().unwrap();
}

/// A file whose writer moves on before each of the reader's calls, by as many steps as a schedule says.
struct Interleaved {
    states: Arc<Vec<MemoryStorage>>,
    position: Mutex<(usize, std::vec::IntoIter<usize>)>,
}

impl Interleaved {
    fn advance(&self) -> &MemoryStorage {
        let (state, schedule) = &mut *self.position.lock();
        *state = (*state + schedule.next().unwrap_or(0)).min(self.states.len() - 1);
        &self.states[*state]
    }
}

impl Storage for Interleaved {
    fn size(&self) -> io::Result<u64> {
        self.advance().size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.advance().read_at(offset, buffer)
    }

    fn write_at(&self, _: u64, _: &[u8]) -> io::Result<()> {
        panic!("a reader wrote")
    }

    fn set_size(&self, _: u64) -> io::Result<()> {
        panic!("a reader resized")
    }

    fn sync(&self) -> io::Result<()> {
        panic!("a reader synced")
    }
}

#[test]
fn no_interleaving_with_the_writer_mixes_two_commits() {
    let disk = Arc::new(RecordingStorage::new(blank_file()));
    write_generations(&open(disk.clone(), Options::default()), 6);
    let states =
        Arc::new((0..=disk.operations()).map(|count| disk.after_kill(count).unwrap()).collect::<Vec<_>>());
    let read_with = |start, schedule: Vec<usize>| {
        read_generation(Arc::new(Interleaved {
            states: states.clone(),
            position: Mutex::new((start, schedule.into_iter())),
        }))
    };
    for start in 0..states.len() {
        assert!(read_with(start, Vec::new()).is_some(), "a stalled writer stopped the reader");
        // The writer jumps ahead twice: first before any call and by any distance, then soon after.
        for (call, jump) in (1..30).flat_map(|call| (1..14).map(move |jump| (call, jump))) {
            for (delay, second_jump) in
                [(0, 0), (0, 1), (0, 6), (1, 2), (3, 1), (3, 9), (9, 9), (14, 8), (20, 9)]
            {
                read_with(start, [vec![0; call], vec![jump], vec![0; delay], vec![second_jump]].concat());
            }
        }
    }
}

#[test]
fn a_snapshot_ends_with_every_commit_and_only_then() {
    let (file, mut earlier) = (memory(&blank_file()), Vec::new());
    for _ in 0..5 {
        let snapshot = live(file.clone(), 0).unwrap();
        let transaction = open(file.clone(), TIGHT);
        store(&transaction, &[1; 50_000]);
        assert!(snapshot.is_last().unwrap());
        transaction.rollback().unwrap();
        assert!(snapshot.is_last().unwrap());
        commit(&transaction);
        earlier.push(snapshot);
        assert!(earlier.iter().all(|snapshot| !snapshot.is_last().unwrap()));
    }
}

#[test]
fn what_no_commit_touches_stays_readable_however_many_there_are() {
    let file = memory(&blank_file());
    let transaction = open(file.clone(), UNSYNCED);
    let pairs: Vec<_> = (0..300)
        .map(|seed| (store(&transaction, &pattern(seed, 20_000)), store(&transaction, &[0; 8])))
        .collect();
    let large = store(&transaction, &pattern(0, 3_000_000));
    commit(&transaction);
    let (busy, asleep) = (live(file.clone(), 0).unwrap(), live(file.clone(), 0).unwrap());
    for round in 0..2000 {
        transaction.write_at(pairs[round * 7 % 300].1, &round.to_le_bytes()).unwrap();
        store(&transaction, &[1; 100]);
        commit(&transaction);
        let seed = round * 11 % 300;
        assert!(read(&busy, pairs[seed].0, 20_000) == pattern(seed as u64, 20_000));
    }
    assert!(read(&asleep, large, 3_000_000) == pattern(0, 3_000_000));
    for snapshot in [busy, asleep] {
        assert!(Changed::is_behind(&snapshot.read_at(pairs[5].1, &mut [0; 8]).unwrap_err()));
    }
}

#[test]
fn a_copy_stands_in_for_what_changes_all_the_time() {
    let file = memory(&blank_file());
    let transaction = open(file.clone(), UNSYNCED);
    write_generations(&transaction, 20);
    let mut snapshot = live(file.clone(), 0).unwrap();
    snapshot.keep(&Vec::from_iter(Some(5000..5008))).unwrap();
    transaction.write_at(5000, b"changed!").unwrap();
    write_generations(&transaction, 5);
    assert_eq!(ROOTS.map(|root| number(&read(&snapshot, root, 8))), [20, 20]);
    assert_eq!(read(&snapshot, 4990, 30), [0; 30]);
}
