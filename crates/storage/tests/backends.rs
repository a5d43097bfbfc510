//! Files and memory behave alike, and files lock as libhdf5's do.

use std::io::ErrorKind;

use hyperslab_storage::{Access, FileStorage, MemoryStorage, Storage, find_superblock};
use tempfile::NamedTempFile;

#[test]
fn files_and_memory_keep_the_storage_contract() {
    let path = NamedTempFile::new().unwrap();
    let file = FileStorage::open(&path, Access::Write).unwrap();
    for storage in [&file as &dyn Storage, &MemoryStorage::default()] {
        storage.write_at(3, b"abc").unwrap();
        storage.write_at(100, b"").unwrap();
        assert_eq!(storage.size().unwrap(), 6);
        let mut buffer = [9; 8];
        assert_eq!(storage.read_at(1, &mut buffer).unwrap(), 5);
        assert_eq!(&buffer[..5], b"\0\0abc");
        storage.set_size(4).unwrap();
        storage.set_size(8).unwrap();
        storage.sync().unwrap();
        assert_eq!(storage.read_at(0, &mut buffer).unwrap(), 8);
        assert_eq!(&buffer, b"\0\0\0a\0\0\0\0");
        for offset in [8, i64::MAX as u64 - 1, u64::MAX] {
            assert_eq!(storage.read_at(offset, &mut buffer).unwrap(), 0);
        }
        assert!(storage.write_at(u64::MAX - 1, b"abc").is_err());
        assert!(storage.set_size(u64::MAX).is_err());
    }
}

#[test]
fn readers_share_the_lock_and_a_writer_excludes_all() {
    let path = NamedTempFile::new().unwrap();
    let locked = |access| {
        let file = FileStorage::open(&path, access).unwrap();
        file.lock(access).map(|()| file).map_err(|error| error.kind())
    };
    let readers = (locked(Access::Read).unwrap(), locked(Access::Read).unwrap());
    assert_eq!(locked(Access::Write).err(), Some(ErrorKind::WouldBlock));
    drop(readers);
    let writer = locked(Access::Write).unwrap();
    assert_eq!(locked(Access::Read).err(), Some(ErrorKind::WouldBlock));
    assert_eq!(locked(Access::Write).err(), Some(ErrorKind::WouldBlock));
    drop(writer);
    locked(Access::Write).unwrap();
}

#[test]
fn identity_follows_the_file_and_not_its_name() {
    let directory = tempfile::tempdir().unwrap();
    let [first, link, other] = ["first", "link", "other"].map(|name| directory.path().join(name));
    std::fs::write(&first, b"x").unwrap();
    std::fs::write(&other, b"x").unwrap();
    std::fs::hard_link(&first, &link).unwrap();
    let identity = |path| FileStorage::open(path, Access::Read).unwrap().identity();
    assert_eq!(identity(&first), identity(&link));
    assert_ne!(identity(&first), identity(&other));
}

#[cfg(unix)]
#[test]
fn directories_and_fifos_are_refused_at_once() {
    #![allow(unsafe_code)]
    let directory = tempfile::tempdir().unwrap();
    let fifo = directory.path().join("fifo");
    let name = std::ffi::CString::new(fifo.to_str().unwrap()).unwrap();
    // SAFETY: `name` is a valid C string.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    for access in [Access::Read, Access::Write] {
        assert_eq!(FileStorage::open(&directory, access).unwrap_err().kind(), ErrorKind::IsADirectory);
        assert_eq!(FileStorage::open(&fifo, access).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn the_superblock_is_found_only_where_hdf5_allows_it() {
    for (offset, allowed) in [(0, true), (256, false), (512, true), (1536, false), (4096, true)] {
        let storage = MemoryStorage::default();
        storage.write_at(offset, b"\x89HDF\r\n\x1a\n").unwrap();
        assert_eq!(find_superblock(&storage).unwrap(), allowed.then_some(offset));
    }
    assert_eq!(find_superblock(&MemoryStorage::default()).unwrap(), None);
}
