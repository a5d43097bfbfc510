//! The lazy tree: objects load on first use, and paths resolve one link at a time.

mod cache;
mod freshness;
mod listing;
mod node;
mod object;
mod paths;
mod reader;

pub(crate) use cache::{ObjectCache, Slot};
pub use freshness::Freshness;
pub use listing::Listing;
pub use node::Node;
pub use object::Object;
pub(crate) use object::no_attribute;
pub(crate) use paths::{components, join};
pub use reader::Reader;
