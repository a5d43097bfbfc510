//! Looking after whole files.

mod verify;

pub use verify::{Report, used_bytes, verify};
