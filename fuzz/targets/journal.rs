//! A file as a crash may leave it. Readers and recovery must agree on its last commit, or all refuse it.

#![no_main]

use std::io;
use std::sync::Arc;

use hyperslab_format::Superblock;
use hyperslab_fuzz as _;
use hyperslab_storage::{
    MemoryStorage, Options, Recovery, Snapshot, Storage, Transaction, find_superblock, is_sealed,
    last_commit, recover,
};

fn contents(storage: &dyn Storage) -> Vec<u8> {
    let mut bytes = vec![0; storage.size().unwrap() as usize];
    assert_eq!(storage.read_at(0, &mut bytes).unwrap(), bytes.len());
    bytes
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let copy = || Arc::new(MemoryStorage::new(input.to_vec()));
    let file = copy();
    let Some(base) = find_superblock(&*file).unwrap() else { return };
    let end_of = |bytes: &[u8]| Ok(Superblock::parse(bytes).map_err(io::Error::other)?.end.plus(base).0);

    let locked = last_commit(file.clone(), base).map(|view| contents(&*view));
    if let Ok(snapshot) = Snapshot::take(file.clone(), base, end_of) {
        assert!(snapshot.is_current().unwrap());
        assert_eq!(&contents(&**snapshot.storage()), locked.as_ref().unwrap());
    }
    assert_eq!(file.to_vec(), input, "a reader wrote");

    let _ = Transaction::create(copy(), base, 48, Options::default());
    let Ok(recovery) = recover(&*file, base, end_of) else {
        return assert_eq!(file.to_vec(), input, "a recovery that failed wrote");
    };
    let (locked, recovered) = (locked.unwrap(), file.to_vec());
    match recovery {
        Recovery::CutTail { bytes } => assert_eq!(recovered, locked[..locked.len() - bytes as usize]),
        _ => assert_eq!(recovered, locked),
    }

    let Some(Ok(superblock)) = recovered.get(base as usize..).map(Superblock::parse) else { return };
    let end = superblock.end.plus(base).0;
    let sealed = is_sealed(&*file, base, end).unwrap();
    let Ok(transaction) = Transaction::open(file.clone(), base, end, Options::default()) else { return };
    let Ok(offset) = transaction.allocate(3) else { return };
    assert!(offset + 40 >= end, "used space was handed out");
    transaction.write_at(offset, b"new").unwrap();
    let encode = |end: u64| {
        let end = hyperslab_format::Address(end - base);
        Superblock { end, ..superblock.clone() }.encode(Some(&recovered[base as usize..]), base)
    };
    if transaction.commit_and_seal(sealed, encode).is_ok() && superblock.widths.offset >= 4 {
        assert_eq!(recover(&*file, base, end_of).unwrap(), Recovery::NothingToDo);
    }
});
