//! Object headers: the messages that describe a group, a dataset or a named type.

mod create;
mod edit;
mod encode;
mod kind;
mod read;
mod shared;
#[cfg(test)]
mod tests;

pub use create::{HeaderOptions, NewMessage};
pub use kind::{MessageKind, ObjectKind};
pub use read::{CONSTANT, Message, ObjectHeader};
pub use shared::{SHARED, UNSHARABLE, shared_pointer};
pub(crate) use shared::{owner, resolve, resolve_heap_id};
