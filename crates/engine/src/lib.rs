//! The tree, selections and the parallel chunk engine.
