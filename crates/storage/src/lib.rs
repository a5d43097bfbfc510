//! Positioned reads and writes, file locks and atomic commits.

mod backend;

pub use backend::Storage;
