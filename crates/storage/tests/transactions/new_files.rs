//! A new file takes its name whole, or not at all.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hyperslab_storage::{Access, FileStorage, IfExists, NewFile, Storage, Transaction};
use tempfile::TempDir;

use crate::toy::*;

fn place() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file.h5");
    (directory, path)
}

fn entries(directory: &TempDir) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn committed(path: &Path, if_exists: IfExists) -> NewFile {
    let new = NewFile::create(path, if_exists, true).unwrap();
    let transaction =
        Transaction::create(new.storage().clone(), Some(&new), 0, SUPERBLOCK_SIZE, CODEC, TIGHT).unwrap();
    store(&transaction, b"new");
    commit(&transaction);
    new
}

fn is_new(path: &Path) -> bool {
    fs::read(path).unwrap().get(32..35) == Some(b"new")
}

fn refusal(path: &Path, if_exists: IfExists) -> ErrorKind {
    NewFile::create(path, if_exists, true).unwrap_err().kind()
}

#[cfg(target_os = "linux")]
#[test]
fn the_old_file_stays_locked_and_whole_until_the_new_one_is_published() {
    let (directory, path) = place();
    fs::write(&path, "old").unwrap();
    assert_eq!(refusal(&path, IfExists::Fail), ErrorKind::AlreadyExists);
    drop(committed(&path, IfExists::Replace));
    assert_eq!((fs::read(&path).unwrap(), entries(&directory).len()), (b"old".to_vec(), 1));

    let new = committed(&path, IfExists::Replace);
    let late_writer = FileStorage::open(&path, Access::Write).unwrap();
    assert_eq!(new.replaces().unwrap().identity(), late_writer.identity());
    assert_eq!(late_writer.lock(Access::Write).unwrap_err().kind(), ErrorKind::WouldBlock);
    new.publish(true).unwrap();
    assert!(is_new(&path) && entries(&directory).len() == 1);
    assert_eq!(late_writer.lock(Access::Write).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_file_in_use_is_not_replaced() {
    let (directory, path) = place();
    let first = committed(&path, IfExists::Fail);
    assert!(!path.exists());
    assert_eq!(refusal(&path, IfExists::Replace), ErrorKind::WouldBlock);
    assert_eq!(NewFile::remove_abandoned(&path).unwrap_err().kind(), ErrorKind::WouldBlock);
    let writer = first.storage().clone();
    first.publish(false).unwrap();
    assert_eq!(refusal(&path, IfExists::Replace), ErrorKind::WouldBlock);
    assert_eq!(entries(&directory), [path]);
    assert!(writer.size().unwrap() > 0);
}

#[test]
fn a_name_taken_meanwhile_is_respected_and_the_draft_kept() {
    for (if_exists, kind) in
        [(IfExists::Fail, ErrorKind::AlreadyExists), (IfExists::Replace, ErrorKind::WouldBlock)]
    {
        let (directory, path) = place();
        let new = committed(&path, if_exists);
        let draft = entries(&directory).remove(0);
        fs::write(&path, "theirs").unwrap();
        let theirs = FileStorage::open(&path, Access::Write).unwrap();
        theirs.lock(Access::Write).unwrap();
        assert_eq!(new.publish(false).unwrap_err().kind(), kind);
        assert!(contents(&theirs) == b"theirs" && !is_new(&path) && is_new(&draft));
    }
}

#[test]
fn a_draft_left_by_a_kill_is_cleared_away() {
    let (directory, path) = place();
    let new = committed(&path, IfExists::Fail);
    let draft = entries(&directory).remove(0);
    drop(new);
    fs::write(&draft, "left over").unwrap();
    assert!(NewFile::remove_abandoned(&path).unwrap() && !NewFile::remove_abandoned(&path).unwrap());
    fs::write(&draft, "left over").unwrap();
    committed(&path, IfExists::Fail).publish(true).unwrap();
    assert!(is_new(&path) && entries(&directory).len() == 1);
}

#[test]
fn without_locking_others_may_open_the_published_file() {
    let (_directory, path) = place();
    let new = NewFile::create(&path, IfExists::Replace, false).unwrap();
    let _writer = new.storage().clone();
    new.publish(false).unwrap();
    FileStorage::open(&path, Access::Write).unwrap().lock(Access::Write).unwrap();
}

#[test]
fn every_hard_link_sees_the_new_file() {
    let (directory, path) = place();
    let link = directory.path().join("link");
    fs::write(&path, plain_file(b"old")).unwrap();
    fs::hard_link(&path, &link).unwrap();
    committed(&path, IfExists::Replace).publish(false).unwrap();
    assert!(is_new(&path) && is_new(&link) && entries(&directory).len() == 2);
}

#[cfg(unix)]
#[test]
fn symlinks_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (directory, path) = place();
    let link = directory.path().join("link");
    symlink("file.h5", &link).unwrap();
    assert_eq!(refusal(&link, IfExists::Fail), ErrorKind::AlreadyExists);
    committed(&link, IfExists::Replace).publish(false).unwrap();
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    committed(&link, IfExists::Replace).publish(false).unwrap();
    assert!(link.is_symlink() && is_new(&path));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn impossible_names_are_refused() {
    let (directory, path) = place();
    assert_eq!(refusal(&path.join("below"), IfExists::Replace), ErrorKind::NotFound);
    assert!(NewFile::create(&directory, IfExists::Replace, true).is_err());
    assert!(entries(&directory).is_empty());
}
