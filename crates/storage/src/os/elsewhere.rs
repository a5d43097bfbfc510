//! What stands in for `linux.rs` on other systems.

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) fn start_write_back(_: &File) {}

pub(crate) fn gains_by_preallocating(_: &File) -> bool {
    false
}

pub(crate) fn preallocate(_: &File, _offset: u64, _length: u64) {}

pub(crate) fn exchange(_: &Path, _: &Path) -> bool {
    false
}

pub(crate) fn sync_name(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(crate) fn holds_lock(_: &File) -> bool {
    false
}

/// Access control lists cannot be copied here, so an old file is always rewritten in place.
pub(crate) fn suits_a_rename(_: &File) -> io::Result<bool> {
    Ok(false)
}

pub(crate) fn impersonate(_new: &File, _old: &File) -> io::Result<bool> {
    Ok(false)
}
