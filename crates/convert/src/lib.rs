//! Converting elements from one datatype to another.
