//! What is not ours, or not whole, is reported and left alone.

use std::io::ErrorKind;
use std::sync::Arc;

use hyperslab_storage::{Options, Recovery, Transaction, last_commit, recover};

use crate::faults::RecordingStorage;
use crate::toy::*;

/// The file just as a small change begins to be applied.
fn marked(before: Vec<u8>, generation: u64) -> Vec<u8> {
    let disk = Arc::new(RecordingStorage::new(before));
    let transaction = open(disk.clone(), Options::default());
    transaction.write_at(40, b"changed").unwrap();
    transaction.commit(|end| superblock(end, generation)).unwrap();
    (0..disk.operations())
        .map(|count| disk.after_kill(count).unwrap().to_vec())
        .find(|image| image[8] == 0x82)
        .unwrap()
}

fn recovered(image: &[u8]) -> Vec<u8> {
    let file = memory(image);
    recover(&*file, 0, CODEC).unwrap();
    file.to_vec()
}

fn assert_refused(image: &[u8]) -> ErrorKind {
    let file = memory(image);
    let kind = recover(&*file, 0, CODEC).unwrap_err().kind();
    assert_eq!(last_commit(file.clone(), 0).err().unwrap().kind(), kind);
    assert_eq!(live(file.clone(), 0).err().unwrap().kind(), kind);
    assert!(Transaction::open(file.clone(), 0, CODEC, Options::default()).is_err());
    assert!(file.to_vec() == image);
    kind
}

#[test]
fn a_mark_without_its_whole_journal_is_damage() {
    let image = marked(plain_file(&[7; 100]), 1);
    let journal_start = recovered(&image).len();
    for at in journal_start..image.len() {
        assert_eq!(assert_refused(&image[..at]), ErrorKind::InvalidData);
        let mut flipped = image.clone();
        flipped[at] ^= 2;
        let is_version = at == image.len() - 1;
        assert_eq!(
            assert_refused(&flipped),
            if is_version { ErrorKind::Unsupported } else { ErrorKind::InvalidData }
        );
    }
}

#[test]
fn the_journal_of_another_commit_is_not_replayed() {
    // These commits have equal sizes and superblocks, and differ only in their records.
    let first = (0..3).fold(plain_file(&[7; 100]), |before, _| recovered(&marked(before, 0)));
    let stale = marked(first.clone(), 0);
    let third = recovered(&marked(recovered(&stale), 0));
    assert_eq!(first[..32], third[..32]);
    let mut image = [&third, &stale[third.len()..]].concat();
    image[8] |= 0x80;
    assert_eq!(assert_refused(&image), ErrorKind::InvalidData);

    // Another library changed the superblock.
    let mut image = marked(plain_file(&[7; 100]), 1);
    image[24] = 9;
    assert_eq!(assert_refused(&image), ErrorKind::InvalidData);
}

#[test]
fn a_damaged_file_can_be_replaced() {
    let mut image = plain_file(&[7; 100]);
    image[8] |= 0x80;
    let file = memory(&image);
    commit(&create(file.clone(), Options::default()));
    assert_eq!(recover(&*file, 0, CODEC).unwrap(), Recovery::NothingToDo);
}

#[test]
fn a_truncated_file_is_refused() {
    let file = memory(&plain_file(&[7; 100])[..90]);
    assert_eq!(recover(&*file, 0, CODEC).unwrap_err().kind(), ErrorKind::InvalidData);
    assert_eq!(Transaction::open(file, 0, CODEC, TIGHT).err().unwrap().kind(), ErrorKind::InvalidData);
}

#[test]
fn a_file_cut_short_under_a_transaction_gives_errors_and_not_zeros() {
    use hyperslab_storage::Storage;
    let file = memory(&plain_file(&[7; 50_000]));
    let transaction = open(file.clone(), TIGHT);
    let offset = store(&transaction, &[1; 50_000]);
    file.set_size(offset + 10_000).unwrap();
    assert!(transaction.read_at(offset, &mut [0; 50_000]).is_err());
    assert!(transaction.read_at(offset + 20_000, &mut [0; 8]).is_err());
    assert!(transaction.commit(|end| superblock(end, 0)).is_err());
}

#[test]
fn another_programs_tail_is_kept() {
    let image = [plain_file(&[7; 100]), b"appended".to_vec()].concat();
    let file = memory(&image);
    assert_eq!(recover(&*file, 0, CODEC).unwrap(), Recovery::KeptForeignTail { bytes: 8 });
    let transaction = open(file.clone(), TIGHT);
    store(&transaction, &[1; 50_000]);
    transaction.rollback().unwrap();
    assert_eq!(file.to_vec(), image);
    store(&transaction, &[1; 50_000]);
    commit(&transaction);
    assert_eq!(read(&*file, 132, 8), b"appended");
}

#[test]
fn a_few_zeros_after_the_end_stay_until_a_commit() {
    let image = [plain_file(&[7; 100]), vec![0; 13]].concat();
    let file = memory(&image);
    assert_eq!(recover(&*file, 0, CODEC).unwrap(), Recovery::NothingToDo);
    let transaction = open(file.clone(), TIGHT);
    assert_eq!(store(&transaction, b"x"), 132);
    assert_eq!(file.to_vec(), image);
    commit(&transaction);
    assert_eq!(end_of(&file.to_vec()).unwrap(), file.to_vec().len() as u64);
}

#[test]
fn a_record_stored_as_data_is_not_taken_for_the_files_own() {
    let inner = memory(&[]);
    commit(&create(inner.clone(), TIGHT));
    let outer = memory(&plain_file(&inner.to_vec()));
    let transaction = open(outer.clone(), TIGHT);
    store(&transaction, &[1; 100]);
    commit(&transaction);
    assert!(outer.to_vec()[SUPERBLOCK_SIZE as usize..].starts_with(&inner.to_vec()));
}

#[test]
fn a_damaged_change_map_does_not_hide_a_change() {
    use hyperslab_storage::{Changed, Storage};
    let file = memory(&plain_file(&[7; 50_000]));
    let transaction = open(file.clone(), UNSYNCED);
    commit(&transaction);
    let snapshot = live(file.clone(), 0).unwrap();
    transaction.write_at(30_000, b"changed!").unwrap();
    commit(&transaction);

    // Each stretch now claims that it has never changed. The map's stamp and the commit record follow them.
    let stamp = file.size().unwrap() - 72;
    for stretch in 0..number(&read(&*file, stamp, 8)) {
        file.write_at(stamp - 16 * stretch - 8, &[0; 8]).unwrap();
    }
    assert!(Changed::is_behind(&snapshot.read_at(30_000, &mut [0; 8]).unwrap_err()));
}
