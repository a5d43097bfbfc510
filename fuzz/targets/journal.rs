//! A file as a crash may leave it. Readers and recovery must agree on its last commit, or all refuse it.

#![no_main]

use std::io;
use std::sync::Arc;

use hyperslab_format::{Address, Superblock};
use hyperslab_fuzz as _;
use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{
    Checks, CommitReader, MemoryStorage, Options, Recovery, Storage, SuperblockCodec, Transaction,
    find_superblock, is_sealed, last_commit, recover,
};

/// The largest change map, and the commit record.
const MOST_ENDING: u64 = 16 * 1024 + 32 + 40;
const CODEC: SuperblockCodec = SuperblockCodec {
    end: |bytes, base| Ok(Superblock::parse(bytes).map_err(io::Error::other)?.end.plus(base).0),
    with_end: |bytes, base, end| Superblock::with_end(bytes, base, end),
    for_swmr: |bytes, base| Superblock::for_swmr(bytes, base).map_err(io::Error::other),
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

    let locked = last_commit(file.clone(), base).map(|view| contents(&*view));
    if let Ok(snapshot) = CommitReader::take(file.clone(), base, CODEC, Checks::Live) {
        assert!(snapshot.is_last().unwrap());
        assert_eq!(&contents(&snapshot), locked.as_ref().unwrap());
    }
    assert_eq!(file.to_vec(), input, "a reader wrote");

    let _ = Transaction::create(copy(), None, base, 48, CODEC, Options::default());
    let Ok(recovery) = recover(&*file, base, CODEC) else {
        // What it finished before it met the damage changes nothing for a reader.
        let view = last_commit(file.clone(), base);
        return assert!(
            file.to_vec() == input || view.is_ok() && locked.is_ok(),
            "a failed recovery did harm"
        );
    };
    let (locked, recovered) = (locked.unwrap(), file.to_vec());
    // Releasing a reservation changes the superblock too.
    let rest =
        |bytes: &[u8]| bytes.get(base as usize + Superblock::MAX_SIZE..recovered.len()).map(<[u8]>::to_vec);
    match recovery {
        Recovery::CutTail { .. } => assert_eq!(rest(&recovered), rest(&locked)),
        Recovery::FinishedCommit => assert!(locked.starts_with(&recovered)),
        _ => assert_eq!(recovered, locked),
    }

    let Some(Ok(superblock)) = recovered.get(base as usize..).map(Superblock::parse) else { return };
    let end = superblock.end.plus(base).0;
    let sealed = is_sealed(&*file, base, end, recovered.len() as u64).unwrap();
    let Ok(transaction) = Transaction::open(file.clone(), base, CODEC, Options::default()) else { return };
    let Ok(offset) = transaction.allocate(3, Raw) else { return };
    assert!(offset + MOST_ENDING >= end, "used space was handed out");
    transaction.write_at(offset, b"new").unwrap();
    let encode = |end: u64| {
        let end = Address(end - base);
        Superblock { end, ..superblock.clone() }.encode(Some(&recovered[base as usize..]), base)
    };
    if transaction.commit_and_seal(sealed, encode).is_ok() && superblock.widths.offset >= 4 {
        assert_eq!(recover(&*file, base, CODEC).unwrap(), Recovery::NothingToDo);
    }
});
