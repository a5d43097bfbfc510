//! The public API, in one binary.
#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod arrays;
mod foreign;
mod scales;
mod tables;
mod transactions;
mod versions;

use std::fmt::Debug;
use std::path::PathBuf;

use hyperslab::{File, Mode, Result};
use tempfile::TempDir;

struct Place(TempDir);

impl Place {
    fn path(&self) -> PathBuf {
        self.0.path().join("file.h5")
    }

    /// The names in the root group as of the last commit, which is what another process sees.
    fn committed(&self) -> Vec<String> {
        File::options(Mode::Read).live(true).open(self.path()).unwrap().names().unwrap()
    }
}

fn new_file() -> (Place, File) {
    let place = Place(tempfile::tempdir().unwrap());
    let file = File::options(Mode::CreateNew).sync(false).open(place.path()).unwrap();
    (place, file)
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn handles_cross_threads() {
    fn check<T: Send + Sync + Clone>() {}
    check::<(File, hyperslab::Group, hyperslab::Dataset, hyperslab::Table<*const u8>, hyperslab::History)>();
}
