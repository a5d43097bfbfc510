//! Looking after whole files.

mod verify;

pub use verify::{Finding, Report, verify};
