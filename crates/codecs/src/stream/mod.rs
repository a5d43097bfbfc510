//! Filters that turn a whole chunk into one stream.

#[allow(dead_code)]
pub(crate) mod raw;
