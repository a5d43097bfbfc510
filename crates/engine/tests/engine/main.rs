//! The engine through its public names. One binary, because each costs a link.

#![allow(clippy::unwrap_used, clippy::panic)]

mod hooks;
mod layers;
mod support;
mod transactions;
mod unlocked_writes;
