//! The stream filters, through their public functions.

#![cfg(test)]

mod cases;
mod damage;
mod known_chunks;
mod options;
mod round_trip;
