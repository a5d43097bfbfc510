//! Shuffles, and filters that store a chunk as blocks which decode independently.
