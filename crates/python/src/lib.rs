//! Python bindings for the engine.

mod elements;
