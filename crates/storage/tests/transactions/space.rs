//! Where new bytes go, and how large the file gets.

use std::io::ErrorKind;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{Options, Storage};

use crate::toy::*;

const RECORD_SIZE: u64 = 40;

/// The size without the change map and the commit record.
fn used_size(file: &dyn Storage) -> u64 {
    let map_stamp = file.size().unwrap() - RECORD_SIZE - 32;
    let stretches = number(&read(file, map_stamp, 8));
    assert!(stretches < 60);
    map_stamp - 16 * stretches
}

#[test]
fn freed_space_is_reused_by_best_fit_and_only_when_safe() {
    let transaction = create(memory(&[]), TIGHT);
    let [large, _, small, _] = [300, 10, 100, 10].map(|size| store(&transaction, &vec![1; size]));
    commit(&transaction);
    transaction.free(large, 300).unwrap();
    transaction.free(small, 100).unwrap();
    let new = transaction.allocate(50, Raw).unwrap();
    assert!(new > small + 100);
    transaction.free(new, 50).unwrap();
    assert_eq!(transaction.allocate(80, Raw).unwrap(), new);
    commit(&transaction);
    assert_eq!([90, 90].map(|size| transaction.allocate(size, Raw).unwrap()), [small, large]);
}

#[test]
fn a_free_tail_shrinks_the_file_and_commits_leave_no_holes() {
    let file = memory(&[]);
    let transaction = create(file.clone(), TIGHT);
    for _ in 0..100 {
        store(&transaction, &[1; 10]);
        commit(&transaction);
    }
    assert_eq!(used_size(&*file), SUPERBLOCK_SIZE + 1000);
    let transaction = open(file.clone(), TIGHT);
    transaction.free(SUPERBLOCK_SIZE + 10, 990).unwrap();
    commit(&transaction);
    assert_eq!(used_size(&*file), SUPERBLOCK_SIZE + 10);
}

#[test]
fn spilled_overwrites_take_their_size_once_and_leave_no_hole() {
    let file = memory(&plain_file(&pattern(0, 1_000_000)));
    let transaction = open(file.clone(), TIGHT);
    for pass in 1..5 {
        transaction.write_at(SUPERBLOCK_SIZE, &pattern(pass, 1_000_000)).unwrap();
    }
    let written = contents(&*file).chunks(4096).filter(|page| page.iter().any(|&byte| byte != 0)).count();
    assert!((1_900_000..2_100_000).contains(&(written * 4096)));
    store(&transaction, &pattern(9, 500_000));
    commit(&transaction);
    assert_eq!(used_size(&*file), SUPERBLOCK_SIZE + 1_500_000);
    assert!(
        read(&*file, SUPERBLOCK_SIZE, 1_500_000) == [pattern(4, 1_000_000), pattern(9, 500_000)].concat()
    );
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    let transaction = open(memory(&plain_file(&[7; 1000])), TIGHT);
    let new = store(&transaction, &[1; 100]);
    transaction.free(100, 100).unwrap();
    transaction.free(new, 50).unwrap();
    for (offset, size) in [(100, 100), (50, 51), (199, 9), (new, 60), (new + 50, 51), (u64::MAX, 2)] {
        assert_eq!(transaction.free(offset, size).unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(
            transaction.write_at(offset, &vec![0; size as usize]).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
    assert!(transaction.free(0, 8).is_err());
    assert_eq!(transaction.allocate(u64::MAX, Raw).unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert!(transaction.commit(|_| b"nonsense".to_vec()).is_err());
    assert_eq!(transaction.read_at(u64::MAX, &mut [0; 4]).unwrap(), 0);
    commit(&transaction);
    assert_eq!(read_own(&transaction, 50, 50), [7; 50]);
    assert_eq!(read_own(&transaction, new + 50, 50), [1; 50]);
}

#[test]
fn only_changes_make_a_transaction_dirty() {
    let transaction = open(memory(&plain_file(&[7; 1000])), TIGHT);
    read_own(&transaction, 0, 1000);
    transaction.add_free_space(Some(100..200)).unwrap();
    assert!(!transaction.is_dirty());
    transaction.write_at(50, b"x").unwrap();
    assert!(transaction.is_dirty());
    transaction.rollback().unwrap();
    assert!(!transaction.is_dirty());
    transaction.free(50, 1).unwrap();
    assert!(transaction.is_dirty());
    commit(&transaction);
    assert!(!transaction.is_dirty());
}

#[test]
fn equal_writes_give_equal_files() {
    let [first, second] = [(); 2].map(|()| {
        let file = memory(&[]);
        let transaction = create(file.clone(), Options::default());
        store(&transaction, b"data");
        commit(&transaction);
        file.to_vec()
    });
    assert_eq!(first, second);
}
