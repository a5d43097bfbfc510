//! The seal is there exactly when the last commit asked for it and nothing has been written since.

use std::sync::Arc;

use hyperslab_storage::{Access, FileStorage, Recovery, Storage, is_sealed, recover};

use crate::toy::*;

fn sealed(storage: &dyn Storage) -> bool {
    is_sealed(storage, 0, end_of(&read(storage, 0, SUPERBLOCK_SIZE)).unwrap(), storage.size().unwrap())
        .unwrap()
}

fn sealed_file() -> Arc<FileStorage> {
    let storage =
        Arc::new(FileStorage::open(tempfile::NamedTempFile::new().unwrap(), Access::Write).unwrap());
    let first = create(storage.clone(), TIGHT);
    store(&first, b"data");
    first.commit_and_seal(true, |end| superblock(end, 0)).unwrap();
    assert!(sealed(&*storage));
    storage
}

#[test]
fn follows_commits_and_rollbacks() {
    let storage = sealed_file();
    let committed = contents(&*storage);
    assert_eq!(recover(&*storage, 0, CODEC).unwrap(), Recovery::NothingToDo);

    let transaction = open(storage.clone(), TIGHT);
    assert!(sealed(&*storage));
    store(&transaction, &pattern(1, 100_000));
    assert!(!sealed(&*storage));
    transaction.rollback().unwrap();
    assert!(contents(&*storage) == committed && sealed(&*storage));

    store(&transaction, &pattern(2, 10));
    commit(&transaction);
    assert!(!sealed(&*storage));
    store(&transaction, &pattern(3, 100_000));
    transaction.rollback().unwrap();
    assert!(!sealed(&*storage));
}

#[test]
fn a_write_in_place_breaks_it_however_soon() {
    let storage = sealed_file();
    storage.write_at(SUPERBLOCK_SIZE, b"D").unwrap();
    assert!(!sealed(&*storage));
}

#[test]
fn bytes_without_their_time_are_not_sealed() {
    assert!(!sealed(&*memory(&contents(&*sealed_file()))));
}

#[test]
fn zeros_after_another_library_are_no_seal() {
    let storage = sealed_file();
    for padding in 0..100 {
        storage.set_size(0).unwrap();
        storage.write_at(0, &[plain_file(&pattern(0, 100)), vec![0; padding]].concat()).unwrap();
        assert!(!sealed(&*storage));
    }
}
