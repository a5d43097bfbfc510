//! The seal is there exactly when the last commit asked for it and nothing has been written since.

use hyperslab_storage::{Recovery, Storage, is_sealed, recover};

use crate::toy::*;

fn sealed(storage: &dyn Storage) -> bool {
    is_sealed(storage, 0, end_of(&read(storage, 0, SUPERBLOCK_SIZE)).unwrap()).unwrap()
}

#[test]
fn follows_commits_and_rollbacks() {
    let storage = memory(&[]);
    let first = create(storage.clone(), TIGHT);
    first.commit_and_seal(true, |end| superblock(end, 0)).unwrap();
    let committed = contents(&*storage);
    assert_eq!(recover(&*storage, 0, end_of).unwrap(), Recovery::NothingToDo);

    let transaction = open(storage.clone(), TIGHT);
    assert!(sealed(&*storage));
    store(&transaction, &pattern(1, 100_000));
    assert!(!sealed(&*storage));
    transaction.rollback().unwrap();
    assert_eq!(contents(&*storage), committed);

    store(&transaction, &pattern(2, 10));
    commit(&transaction);
    assert!(!sealed(&*storage));
    store(&transaction, &pattern(3, 100_000));
    transaction.rollback().unwrap();
    assert!(!sealed(&*storage));
}

#[test]
fn zeros_after_another_library_are_no_seal() {
    for padding in 0..100 {
        assert!(!sealed(&*memory(&[plain_file(&pattern(0, 100)), vec![0; padding]].concat())));
    }
}
