//! A superblock of a signature, a version, the file's end and a generation, and helpers around it.

use std::io;
use std::sync::Arc;

use hyperslab_storage::Contents::Raw;
use hyperslab_storage::{
    Checks, CommitReader, MemoryStorage, Options, Storage, SuperblockCodec, Transaction,
};

pub const SUPERBLOCK_SIZE: u64 = 32;
/// Four pages, so that small tests evict and spill.
pub const TIGHT: Options = Options { sync: false, memory_budget: 0, page_size: None };

pub const UNSYNCED: Options = Options { sync: false, memory_budget: 32 << 20, page_size: None };

pub fn superblock(end: u64, generation: u64) -> Vec<u8> {
    [&b"\x89HDF\r\n\x1a\n\x02\0\0\0\0\0\0\0"[..], &end.to_le_bytes(), &generation.to_le_bytes()].concat()
}

pub fn number(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes[..8].try_into().unwrap())
}

pub fn end_of(superblock: &[u8]) -> io::Result<u64> {
    assert!(superblock[8] <= 3, "a superblock was parsed while marked");
    Ok(number(&superblock[16..]))
}

pub const CODEC: SuperblockCodec = SuperblockCodec {
    end: |bytes, _| end_of(bytes),
    with_end: |bytes, _, end| Some([&bytes[..9], &superblock(end, number(&bytes[24..]))[9..]].concat()),
    for_swmr: |bytes, _| Ok([&bytes[..8], &[3, 0, 0, 7], &bytes[12..]].concat()),
};

pub fn live(storage: Arc<dyn Storage>, superblock_offset: u64) -> io::Result<CommitReader> {
    CommitReader::take(storage, superblock_offset, CODEC, Checks::Live)
}

pub fn read(storage: &dyn Storage, offset: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0xEE; length as usize];
    assert_eq!(storage.read_at(offset, &mut bytes).unwrap(), bytes.len());
    bytes
}

pub fn contents(storage: &dyn Storage) -> Vec<u8> {
    read(storage, 0, storage.size().unwrap())
}

pub fn read_own(transaction: &Transaction, offset: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0xEE; length as usize];
    assert_eq!(transaction.read_at(offset, &mut bytes).unwrap(), bytes.len());
    bytes
}

/// Bytes that differ from place to place and from seed to seed.
pub fn pattern(seed: u64, length: u64) -> Vec<u8> {
    (0..length).map(|at| (((seed << 24) + at + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8).collect()
}

pub fn store(transaction: &Transaction, bytes: &[u8]) -> u64 {
    let offset = transaction.allocate(bytes.len() as u64, Raw).unwrap();
    transaction.write_at(offset, bytes).unwrap();
    offset
}

pub fn commit(transaction: &Transaction) {
    transaction.commit(|end| superblock(end, 0)).unwrap();
}

pub fn create(storage: Arc<dyn Storage>, options: Options) -> Transaction {
    Transaction::create(storage, None, 0, SUPERBLOCK_SIZE, CODEC, options).unwrap()
}

pub fn open(storage: Arc<dyn Storage>, options: Options) -> Transaction {
    Transaction::open(storage, 0, CODEC, options).unwrap()
}

/// A file as another library would write it, with `data` after the superblock and no commit record.
pub fn plain_file(data: &[u8]) -> Vec<u8> {
    [&superblock(SUPERBLOCK_SIZE + data.len() as u64, 0), data].concat()
}

pub fn memory(bytes: &[u8]) -> Arc<MemoryStorage> {
    Arc::new(MemoryStorage::new(bytes.to_vec()))
}
