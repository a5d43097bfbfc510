//! A forked child leaves its parent's file, lock and draft alone.
#![allow(unsafe_code)]

use std::io::ErrorKind;

use hyperslab_storage::{Access, FileStorage, IfExists, NewFile};

use crate::toy::*;

#[test]
fn a_forked_child_can_only_read() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file");
    let new = NewFile::create(&path, IfExists::Fail, true).unwrap();
    let file = new.storage().clone();
    let transaction = create(file.clone(), TIGHT);
    let data = pattern(1, 30_000);
    let offset = store(&transaction, &data);
    let before = contents(&*file);

    // SAFETY: the child uses only the allocator, which `fork` prepares, and objects that no other
    // thread knows. It leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // A panic would only end the child's one thread, and the child with it, as if all were well.
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let mut byte = [0];
        let behaved = (0..30_000)
            .all(|at| transaction.read_at(offset + at, &mut byte).is_ok() && byte[0] == data[at as usize])
            && !transaction.is_dirty()
            && transaction.write_at(offset, b"x").is_err()
            && transaction.commit(|end| superblock(end, 0)).is_err()
            && transaction.rollback().is_err()
            && new.publish(false).is_err();
        drop((transaction, file));
        // SAFETY: ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(i32::from(!behaved)) };
    }
    let mut status = -1;
    // SAFETY: `status` is a valid place for the result.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);

    assert!(contents(&*file) == before);
    commit(&transaction);
    new.publish(false).unwrap();
    let other = FileStorage::open(&path, Access::Read).unwrap();
    assert_eq!(other.lock(Access::Read).unwrap_err().kind(), ErrorKind::WouldBlock);
}
