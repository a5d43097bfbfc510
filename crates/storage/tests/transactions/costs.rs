//! Work counted in calls to the storage.

use std::sync::Arc;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{IfExists, NewFile, Options, Transaction};

use crate::faults::{Operation, RecordingStorage};
use crate::toy::*;

fn calls(disk: &RecordingStorage) -> u64 {
    disk.operations() as u64 + disk.queries()
}

#[test]
fn small_writes_and_rereads_stay_in_memory_and_leave_together() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 10_000])));
    let transaction = open(disk.clone(), Options::default());
    read_own(&transaction, 5000, 5000);
    let before = calls(&disk);
    for round in 0..10_000 {
        store(&transaction, &[1; 100]);
        transaction.write_at(5000 + round % 500, &[2; 16]).unwrap();
        read_own(&transaction, 5000, 2000);
    }
    assert_eq!(calls(&disk), before);
    commit(&transaction);
    assert!(calls(&disk) - before < 20);
}

#[test]
fn a_small_commit_takes_few_calls() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 100_000])));
    let transaction = open(disk.clone(), UNSYNCED);
    let add_and_commit = || {
        let before = calls(&disk);
        store(&transaction, &[1; 300]);
        transaction.write_at(50_000, &[2; 500]).unwrap();
        commit(&transaction);
        calls(&disk) - before
    };
    add_and_commit();
    assert!((0..50).all(|_| add_and_commit() <= 12));
}

fn syncs(disk: &RecordingStorage) -> usize {
    disk.log().iter().filter(|operation| **operation == Operation::Sync).count()
}

#[test]
fn a_small_commit_takes_two_syncs() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 100_000])));
    let transaction = open(disk.clone(), Options::default());
    commit(&transaction);
    for size in [1, 300, 5000, 400_000] {
        let before = syncs(&disk);
        store(&transaction, &pattern(1, size));
        transaction.write_at(50_000, &[2; 500]).unwrap();
        commit(&transaction);
        assert_eq!(syncs(&disk) - before, 2);
    }
}

#[test]
fn a_run_of_small_commits_leaves_the_files_size_alone_until_the_end() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 100_000])));
    let transaction = open(disk.clone(), Options::default());
    for round in 0..100 {
        transaction.write_at(50_000, &[round; 500]).unwrap();
        commit(&transaction);
    }
    transaction.settle().unwrap();
    assert_eq!(disk.log().iter().filter(|operation| matches!(operation, Operation::SetSize(_))).count(), 3);
    assert_eq!(end_of(&contents(&*disk)).unwrap(), contents(&*disk).len() as u64);
}

#[test]
fn a_draft_takes_one_sync() {
    let directory = tempfile::tempdir().unwrap();
    let draft = NewFile::create(directory.path().join("file"), IfExists::Fail, true).unwrap();
    let disk = Arc::new(RecordingStorage::new(Vec::new()));
    let transaction =
        Transaction::create(disk.clone(), Some(&draft), 0, SUPERBLOCK_SIZE, CODEC, Options::default())
            .unwrap();
    store(&transaction, &pattern(1, 2_000_000));
    commit(&transaction);
    transaction.settle().unwrap();
    assert_eq!((syncs(&disk), disk.log().last()), (1, Some(&Operation::Sync)));
}

#[test]
fn new_data_is_written_once_and_new_zeros_not_at_all() {
    let disk = Arc::new(RecordingStorage::new(Vec::new()));
    let transaction = create(disk.clone(), Options::default());
    store(&transaction, &pattern(1, 2_000_000));
    let zeros = transaction.allocate(5_000_000, Raw).unwrap();
    transaction.write_zeros(zeros, 5_000_000).unwrap();
    commit(&transaction);
    let length = |operation| if let Operation::Write { bytes, .. } = operation { bytes.len() } else { 0 };
    assert!(disk.log().into_iter().map(length).sum::<usize>() < 2_020_000);
    assert!(read(&*disk, zeros, 5_000_000).iter().all(|&byte| byte == 0));
}

#[test]
fn a_large_overwrite_goes_to_the_spill_area_in_one_write() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&vec![7; 3_000_000])));
    let (transaction, mut expected) = (open(disk.clone(), UNSYNCED), vec![7; 2_900_000]);
    // The first write would count those of the reservation too.
    store(&transaction, &vec![1; 8 << 20]);
    // The third covers pages that are spilled, that wait in memory, and that are untouched.
    for (seed, start, size, writes) in
        [(1, 700_001, 600_000, 1), (2, 50_000, 10_000, 0), (3, 7, 2_000_000, 3)]
    {
        let (before, bytes) = (disk.operations(), pattern(seed, size));
        transaction.write_at(1000 + start as u64, &bytes).unwrap();
        expected[start..][..bytes.len()].copy_from_slice(&bytes);
        assert_eq!(disk.operations() - before, writes);
        assert!(read_own(&transaction, 1000, 2_900_000) == expected);
    }
    assert!(read(&*disk, 1000, 2_900_000).iter().all(|&byte| byte == 7));
    commit(&transaction);
    assert!(read(&*disk, 1000, 2_900_000) == expected);
}

#[test]
fn the_edges_of_large_writes_do_not_wait_for_the_commit() {
    const STEP: u64 = 40_001;
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 10_000])));
    let transaction = open(disk.clone(), Options { sync: false, memory_budget: 1 << 20, page_size: None });
    let offsets: Vec<u64> = (0..200).map(|seed| store(&transaction, &pattern(seed, STEP))).collect();
    let before = disk.operations();
    commit(&transaction);
    assert!(disk.operations() - before < 30);
    assert!((0..).zip(offsets).all(|(seed, offset)| read(&*disk, offset, STEP) == pattern(seed, STEP)));
}
