//! Positioned reads and writes, file locks and atomic commits. `docs/commits.md` argues the protocol.
//!
//! | To | Use |
//! |---|---|
//! | read a file that cannot change | [`last_commit`] |
//! | read one commit of a file that may change | [`CommitReader`] |
//! | change a file | [`Transaction::open`] |
//! | make a file | [`NewFile`] and [`Transaction::create`] |
//!
//! Offsets count from the start of the storage, user block included. Errors from the storage pass
//! through unchanged. Damage is [`InvalidData`](std::io::ErrorKind::InvalidData), and a caller's mistake
//! [`InvalidInput`](std::io::ErrorKind::InvalidInput).

mod backend;
mod change_map;
mod commit_reader;
mod file;
mod free_list;
mod journal;
mod memory;
mod new_file;
mod os;
mod pages;
mod process;
mod ranges;
mod record;
mod recover;
mod reservation;
mod revision;
mod seal;
mod stamp;
mod superblock;
mod swmr;
mod tail;
mod transaction;

pub use backend::{Medium, Prefetched, Storage};
pub use commit_reader::{Changed, Checks, CommitReader};
pub use file::{Access, FileIdentity, FileStorage};
pub use memory::MemoryStorage;
pub use new_file::{IfExists, NewFile};
pub use pages::Contents;
pub use process::Process;
pub use recover::{Recovery, last_commit, recover};
pub use revision::Revision;
pub use seal::is_sealed;
pub use superblock::{SuperblockCodec, find_superblock};
pub use transaction::{EarlierFailure, Options, Transaction};
