//! Positioned reads and writes, file locks and atomic commits.

mod backend;
mod file;
mod memory;
mod os;
mod process;
mod superblock;

pub use backend::Storage;
pub use file::{Access, FileIdentity, FileStorage};
pub use memory::MemoryStorage;
pub use superblock::find_superblock;
