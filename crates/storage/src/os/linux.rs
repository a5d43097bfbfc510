//! What only Linux can be asked.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FallocateFlags, RenameFlags, StatxFlags, XattrFlags};
use rustix::io::Errno;

/// The most that Linux allows for a list of extended attributes, and for a value.
const MAX_ATTRIBUTE_SIZE: usize = 64 << 10;

pub(crate) fn start_write_back(file: &File) {
    // SAFETY: it takes no memory, only a descriptor that is open. The next sync reports any failure.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Whether the file is on ext4, where a large write takes a quarter less time if its blocks exist already.
pub(crate) fn gains_by_preallocating(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| i128::from(system.f_type) == 0xEF53)
}

/// The write that follows reports any failure.
pub(crate) fn preallocate(file: &File, offset: u64, length: u64) {
    let _ = rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, offset, length);
}

/// Swaps two names, if the file system can. Unlike a rename, that does not make ext4 write the file out at once.
pub(crate) fn exchange(a: &Path, b: &Path) -> bool {
    rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).is_ok()
}

/// Makes the name of `file` survive a power loss, for one who may not open its directory.
pub(crate) fn sync_name(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// Whether only the name leads to `old`, and it holds something to keep until its successor is whole.
pub(crate) fn suits_a_rename(old: &File) -> io::Result<bool> {
    let found = old.metadata()?;
    let is_old = |entry: fs::DirEntry| {
        entry.file_name() != *old.as_raw_fd().to_string()
            && fs::metadata(entry.path())
                .is_ok_and(|open| (open.dev(), open.ino()) == (found.dev(), found.ino()))
    };
    let is_open_here = || fs::read_dir("/proc/self/fd").map_or(true, |entries| entries.flatten().any(is_old));
    Ok(found.len() > 0 && found.nlink() == 1 && !is_open_here())
}

/// Gives `new` the owner, permissions and extended attributes of `old`. False if a rename cannot make it `old`.
pub(crate) fn impersonate(new: &File, old: &File) -> io::Result<bool> {
    let (wanted, found) = (old.metadata()?, new.metadata()?);
    let same_owner = (wanted.uid(), wanted.gid()) == (found.uid(), found.gid());
    Ok(wanted.dev() == found.dev()
        && mount_of(old).is_some_and(|mount| mount_of(new) == Some(mount))
        && (same_owner || fchown(new, Some(wanted.uid()), Some(wanted.gid())).is_ok())
        && copy_attributes(new, old).is_ok()
        && (wanted.mode() == new.metadata()?.mode() || new.set_permissions(wanted.permissions()).is_ok()))
}

fn mount_of(file: &File) -> Option<u64> {
    match rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID) {
        Ok(found) if found.stx_mask & StatxFlags::MNT_ID.bits() != 0 => Some(found.stx_mnt_id),
        // Before Linux 5.8.
        _ => descriptor_field(file, "mnt_id:")?.parse().ok(),
    }
}

/// Whether this descriptor, or a forked copy of it, has a lock.
pub(crate) fn holds_lock(file: &File) -> bool {
    descriptor_field(file, "lock:").is_some()
}

fn descriptor_field(file: &File, label: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(label)?.trim().to_owned()))
}

/// Access control lists are among them, also one that `new` has inherited from its directory.
fn copy_attributes(new: &File, old: &File) -> rustix::io::Result<()> {
    let (wanted, found) = (attributes(old)?, attributes(new)?);
    for name in found.keys().filter(|name| !wanted.contains_key(*name)) {
        rustix::fs::fremovexattr(new, &name[..])?;
    }
    for (name, value) in wanted.iter().filter(|(name, value)| found.get(*name) != Some(value)) {
        rustix::fs::fsetxattr(new, &name[..], value, XattrFlags::empty())?;
    }
    Ok(())
}

fn attributes(file: &File) -> rustix::io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut buffer = vec![0; MAX_ATTRIBUTE_SIZE];
    let length = match rustix::fs::flistxattr(file, &mut buffer[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = buffer[..length].to_vec();
    let read = |name: &[u8]| {
        let length = rustix::fs::fgetxattr(file, name, &mut buffer[..])?;
        Ok((name.to_vec(), buffer[..length].to_vec()))
    };
    names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(read).collect()
}
