//! Filters that turn a whole chunk into one stream.
