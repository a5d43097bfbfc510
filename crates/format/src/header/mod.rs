//! Object headers: the messages that describe a group, a dataset or a named type.

mod kind;
mod read;
mod shared;

pub use kind::{MessageKind, ObjectKind};
pub use read::{Message, ObjectHeader};
pub(crate) use shared::{SHARED, resolve, resolve_heap_id};
