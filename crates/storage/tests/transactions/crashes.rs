//! Every operation of a run, and of each recovery from it, goes wrong in turn.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{
    Options, Recovery, Storage, SuperblockCodec, Transaction, find_superblock, last_commit, recover,
};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::faults::{FailingStorage, Fault, Operation, RecordingStorage};
use crate::model::{Contents, Edit, Model, edit};
use crate::toy::*;

struct Script {
    edits: Vec<Edit>,
    superblock_offset: u64,
    options: Options,
}

fn scripts(sync: bool) -> Vec<Script> {
    let overwrite = |object, length| Edit::Overwrite { object, start: 0, length, zeros: false };
    let free = |object| Edit::Free { object, keep: 0 };
    let grow_spill_and_shrink = [
        vec![Edit::Add(40_000), Edit::Commit],
        vec![overwrite(1, 40_000), Edit::Add(60_000), overwrite(0, 9), Edit::Commit],
        vec![overwrite(0, 100), Edit::Commit],
        vec![free(2), overwrite(1, 30_000), Edit::Commit],
        vec![free(0), Edit::Commit, Edit::Add(4000), Edit::Commit],
        vec![Edit::Add(9), Edit::Commit, Edit::AddZeros(20_000), Edit::Commit, free(1), Edit::Commit],
    ];
    let mut runner = TestRunner::deterministic();
    let random = proptest::collection::vec(edit(), 25);
    let random =
        (0..6).map(|_| [random.new_tree(&mut runner).unwrap().current(), vec![Edit::Commit]].concat());
    let plain = grow_spill_and_shrink.concat();
    let swmr = [&[Edit::Add(9), Edit::StartSwmr, Edit::Commit], &plain[..], &[Edit::Settle]].concat();
    let all = [plain.clone(), plain, swmr.clone(), swmr].into_iter().chain(random);
    let script = |(at, edits): (usize, _)| Script {
        edits,
        superblock_offset: [0, 512, 0][at % 3],
        options: Options { sync, memory_budget: [0, 32 << 20][at % 2], page_size: None },
    };
    all.enumerate().map(script).collect()
}

struct Run {
    disk: Arc<RecordingStorage>,
    superblock_offset: u64,
    commits: Vec<Contents>,
    /// For each commit, the number of operations when it began and when it returned.
    spans: Vec<(usize, usize)>,
}

impl Run {
    fn record(script: &Script) -> Self {
        let disk = Arc::new(RecordingStorage::new(Model::first_file(script.superblock_offset)));
        let mut model = Model::new(disk.clone(), script.superblock_offset, script.options).unwrap();
        let mut spans = Vec::new();
        for edit in &script.edits {
            let before = disk.operations();
            model.apply(edit).unwrap();
            if matches!(edit, Edit::Commit) {
                spans.push((before, disk.operations()));
            }
        }
        Self { disk, superblock_offset: script.superblock_offset, commits: model.commits, spans }
    }

    /// The generations that a crash after `count` operations may leave.
    fn allowed(&self, count: usize) -> RangeInclusive<usize> {
        let returned = self.spans.iter().filter(|span| span.1 <= count).count();
        returned..=self.spans.iter().filter(|span| span.0 < count).count()
    }

    fn check(&self, image: Vec<u8>, allowed: RangeInclusive<usize>) -> (usize, Recovery) {
        check(image, self.superblock_offset, &self.commits, allowed)
    }
}

/// Asserts that every way of opening `image` finds the same allowed commit, whole.
fn check(
    image: Vec<u8>,
    offset: u64,
    commits: &[Contents],
    allowed: RangeInclusive<usize>,
) -> (usize, Recovery) {
    let generation_of = |storage: &dyn Storage| {
        let superblock = read(storage, offset, SUPERBLOCK_SIZE);
        assert!(end_of(&superblock).unwrap() <= storage.size().unwrap());
        let generation = number(&superblock[24..]) as usize;
        assert!(allowed.contains(&generation), "found commit {generation}, not one of {allowed:?}");
        commits[generation].assert_in(|offset, length| read(storage, offset, length));
        generation
    };
    let file = memory(&image);
    assert_eq!(find_superblock(&*file).unwrap(), Some(offset));
    // An unmarked file is read as it stands, which is how libhdf5 would read it.
    let generation = generation_of(&*last_commit(file.clone(), offset).unwrap());
    let snapshot = live(file.clone(), offset).unwrap();
    assert_eq!(generation_of(&snapshot), generation);
    assert!(snapshot.is_last().unwrap() && file.to_vec() == image);

    let recovery = recover(&*file, offset, CODEC).unwrap();
    assert_eq!(generation_of(&*file), generation);
    assert_eq!(read(&*file, offset + 11, 1), [0], "it is still in SWMR mode");
    let again = recover(&*file, offset, CODEC).unwrap();
    assert!(matches!(again, Recovery::NothingToDo | Recovery::KeptForeignTail { .. }));
    (generation, recovery)
}

fn assert_tidy((_, recovery): (usize, Recovery)) {
    assert!(!matches!(recovery, Recovery::KeptForeignTail { .. }), "a kill left a tail that stays");
}

/// Every kill and tear of a log, with the number of operations that were begun.
fn kills_and_tears(disk: &RecordingStorage) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let kills = (0..=disk.operations()).map(|count| (count, disk.after_kill(count).unwrap().to_vec()));
    let tears = disk.log().into_iter().enumerate().flat_map(move |(count, operation)| {
        let length = if let Operation::Write { bytes, .. } = operation { bytes.len() } else { 0 };
        let cuts = [1, 18, length / 2, length.saturating_sub(1)]
            .into_iter()
            .filter(move |&cut| 0 < cut && cut < length);
        cuts.map(move |cut| (count, disk.after_tear(count, cut).unwrap().to_vec()))
    });
    kills.chain(tears)
}

fn power_losses(disk: &RecordingStorage, seeds: u64) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..=disk.operations()).flat_map(move |count| {
        let seeds = count as u64 * seeds..(count as u64 + 1) * seeds;
        seeds.map(move |seed| (count, disk.after_power_loss(count, seed).unwrap().to_vec()))
    })
}

#[test]
fn a_kill_or_a_torn_write_leaves_the_old_commit_or_the_new() {
    for run in [scripts(false), scripts(true)].iter().flatten().map(Run::record) {
        for (count, image) in kills_and_tears(&run.disk) {
            // libhdf5 would take what follows the end for the unwritten part of its next dataset.
            let superblock = &image[run.superblock_offset as usize..];
            assert!(
                superblock[8] > 127
                    || superblock[11] != 0
                    || image[end_of(superblock).unwrap() as usize..].iter().all(|&byte| byte == 0)
            );
            assert_tidy(run.check(image, run.allowed(count)));
        }
    }
}

#[test]
fn with_sync_a_power_loss_leaves_the_old_commit_or_the_new() {
    for run in scripts(true).iter().map(Run::record) {
        for (count, image) in power_losses(&run.disk, 8) {
            run.check(image, run.allowed(count));
        }
    }
}

#[test]
fn a_recovery_can_be_interrupted_anywhere() {
    let mut finished = 0;
    for run in scripts(false).iter().take(5).map(Run::record) {
        for count in 0..=run.disk.operations() {
            let image = run.disk.after_kill(count).unwrap().to_vec();
            let (generation, recovery) = run.check(image.clone(), run.allowed(count));
            finished += u32::from(recovery == Recovery::FinishedCommit);

            let disk = RecordingStorage::new(image.clone());
            recover(&disk, run.superblock_offset, CODEC).unwrap();
            for (_, image) in kills_and_tears(&disk) {
                assert_tidy(run.check(image, generation..=generation));
            }
            for (_, image) in power_losses(&disk, 2) {
                run.check(image, generation..=generation);
            }
            for (count, fault) in
                (0..disk.operations() as u64).flat_map(|count| Fault::ALL.map(|fault| (count, fault)))
            {
                let file = memory(&image);
                let failing = FailingStorage::new(file.clone());
                failing.fail_after(count, fault);
                assert!(recover(&failing, run.superblock_offset, CODEC).is_err());
                assert_tidy(run.check(file.to_vec(), generation..=generation));
            }
        }
    }
    assert!(finished > 20);
}

#[test]
fn the_power_can_fail_in_the_recovery_from_a_kill() {
    for run in scripts(true).iter().take(4).map(Run::record) {
        for count in 0..=run.disk.operations() {
            // What the killed writer had not synced is still at risk.
            let disk = run.disk.up_to(count).unwrap();
            recover(&disk, run.superblock_offset, CODEC).unwrap();
            for (lost_at, seed) in (count + 1..=disk.operations()).flat_map(|at| [(at, 0), (at, 1)]) {
                run.check(disk.after_power_loss(lost_at, seed).unwrap().to_vec(), run.allowed(count));
            }
        }
    }
}

#[test]
fn after_a_failure_only_reading_works_and_no_more_data_is_written() {
    for script in scripts(true).iter().take(5) {
        let run = Run::record(script);
        for (count, fault) in
            (0..run.disk.operations()).flat_map(|count| Fault::ALL.map(|fault| (count, fault)))
        {
            let file = memory(&Model::first_file(script.superblock_offset));
            let disk = Arc::new(FailingStorage::new(file.clone()));
            disk.fail_after(count as u64, fault);
            let mut model = Model::new(disk.clone(), script.superblock_offset, script.options).unwrap();
            let Some(failed) = script.edits.iter().find(|edit| model.apply(edit).is_err()) else {
                // A reservation makes do with less room.
                assert!(fault == Fault::NoSpace && matches!(run.disk.log()[count], Operation::SetSize(_)));
                continue;
            };

            if !matches!(failed, Edit::Abandon) {
                let transaction = &model.transaction;
                model.current.assert_in(|offset, length| read_own(transaction, offset, length));
                assert!(transaction.allocate(1, Raw).is_err() && transaction.write_at(0, b"x").is_err());
                assert!(
                    transaction.commit(|end| superblock(end, 0)).is_err() && transaction.rollback().is_err()
                );
            }
            drop(model);
            // Before the commit point, it still tries to cut off its tail and clear the mark.
            assert!(disk.operations() <= count as u64 + 3);
            assert_tidy(
                run.check(file.to_vec(), *run.allowed(count).start()..=*run.allowed(count + 1).end()),
            );
        }
    }
}

#[test]
fn a_new_file_replaces_what_the_storage_held_in_one_step() {
    let (old, new) = (pattern(1, 30_000), pattern(2, 50_000));
    // What was there, the new user block, and whether the old file must last until the new one is whole.
    let cases = [
        (plain_file(&old), 0, true),
        (Vec::new(), 0, false),
        (old.clone(), 0, false),
        (plain_file(&old), 512, false),
    ];
    for (before, offset, atomic) in cases {
        let disk = Arc::new(RecordingStorage::new(before.clone()));
        let transaction = Transaction::create(
            disk.clone(),
            None,
            offset,
            SUPERBLOCK_SIZE,
            CODEC,
            Options { sync: true, ..TIGHT },
        )
        .unwrap();
        store(&transaction, &pattern(3, 70_000));
        transaction.rollback().unwrap();
        assert!(contents(&*disk) == before);
        store(&transaction, &new);
        let kept = contents(&*disk);
        assert!(before.iter().zip(&kept).skip(SUPERBLOCK_SIZE as usize).all(|(old, new)| old == new));
        transaction.commit(|end| superblock(end, 1)).unwrap();

        let after = contents(&*disk);
        assert!(after.starts_with(
            &[vec![0; offset as usize], superblock(after.len() as u64, 1), new.clone()].concat()
        ));
        for (_, image) in kills_and_tears(&disk).chain(power_losses(&disk, 4)) {
            let file = memory(&image);
            let Some(found) = find_superblock(&*file).unwrap() else {
                assert!(!atomic);
                continue;
            };
            recover(&*file, found, CODEC).unwrap();
            let image = file.to_vec();
            assert!(
                image.starts_with(&after)
                    || (before.starts_with(b"\x89HDF") && image[32..].starts_with(&before[32..]))
            );
        }
    }
}

#[test]
fn recovery_cuts_off_a_reservation_exactly() {
    for before in [plain_file(&[7; 5000]), [plain_file(&[7; 5000]), b"appended".to_vec()].concat()] {
        let file = memory(&before);
        let transaction = open(file.clone(), TIGHT);
        for seed in 0..20 {
            store(&transaction, &pattern(seed, 40_000));
        }
        assert!(matches!(recover(&*file, 0, CODEC).unwrap(), Recovery::CutTail { bytes: 800_000.. }));
        assert!(file.to_vec() == before);
    }
}

#[test]
fn a_settled_file_needs_no_recovery_after_a_power_loss() {
    let disk = Arc::new(RecordingStorage::new(plain_file(&[7; 100])));
    let transaction = open(disk.clone(), Options::default());
    store(&transaction, b"new");
    commit(&transaction);
    transaction.settle().unwrap();
    assert!(
        (0..8)
            .all(|seed| disk.after_power_loss(disk.operations(), seed).unwrap().to_vec() == contents(&*disk))
    );
}

#[test]
fn past_what_its_addresses_reach_a_file_stays_marked() {
    let narrow = SuperblockCodec {
        with_end: |bytes, offset, end| (CODEC.with_end)(bytes, offset, end).filter(|_| end < 1 << 17),
        ..CODEC
    };
    let (before, new) = (plain_file(&[7; 120_000]), pattern(1, 120_000));
    let disk = Arc::new(RecordingStorage::new(before.clone()));
    let transaction = Transaction::open(disk.clone(), 0, narrow, TIGHT).unwrap();
    transaction.write_at(SUPERBLOCK_SIZE, &new).unwrap();
    transaction.rollback().unwrap();
    assert!(contents(&*disk) == before);
    transaction.write_at(SUPERBLOCK_SIZE, &new).unwrap();
    commit(&transaction);
    for (_, image) in kills_and_tears(&disk) {
        assert!(image[8] > 127 || end_of(&image).unwrap() == image.len() as u64);
        let file = memory(&image);
        recover(&*file, 0, narrow).unwrap();
        assert!(file.to_vec() == before || read(&*file, SUPERBLOCK_SIZE, 120_000) == new);
    }
    assert!(read(&*disk, SUPERBLOCK_SIZE, 120_000) == new);
}
