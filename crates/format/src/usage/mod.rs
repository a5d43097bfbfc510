//! Which parts of a file are in use.

mod object;
mod references;
#[cfg(test)]
mod tests;
mod unused;

pub use object::object_extents;
pub use unused::unused_space;
