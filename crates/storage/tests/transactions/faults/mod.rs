//! Disks for crash tests: one that fails on cue, and one that can show every state it passed through.

mod failing;
mod recording;

pub use failing::{FailingStorage, Fault};
pub use recording::{Operation, RecordingStorage};
