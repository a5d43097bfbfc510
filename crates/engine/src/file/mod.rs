//! An open file: its handles and its lock, the nodes that name its objects, and the other files that it names.

mod detect;
mod file_lock;
mod follow;
mod handle;
mod lock_guard;
mod mappings;
mod node;
mod open;
mod paths;
mod pins;
pub(crate) mod raw_files;
mod reader;
mod referrer;
mod registry;
mod related;
mod sources;
#[cfg(test)]
mod tests;
mod writing;

pub use detect::{is_hdf5, recover};
pub(crate) use file_lock::FileLock;
pub use handle::File;
pub use lock_guard::LockGuard;
pub use node::Node;
pub use open::Origin;
pub(crate) use paths::{components, join};
pub use pins::Pin;
pub use reader::Reader;
pub use registry::close_all;
pub(crate) use related::Relation;
pub(crate) use sources::{find_source, in_source, open_needed_source};
pub(crate) use writing::TxnGuard;
