//! Python bindings for the engine.
