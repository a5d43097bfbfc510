//! Conversions, checked against Rust's own casts and against element-by-element models.

#![cfg(test)]

mod numbers;
mod records;
mod strings;

use hyperslab_convert::{Conversion, Error, Loss};
use hyperslab_format::message::Datatype;
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// What a target holds before it is written.
const STALE: u8 = 0xa5;

fn convert(from: &Datatype, to: &Datatype, source: &[u8]) -> Vec<u8> {
    let mut target = vec![STALE; source.len() / from.size * to.size];
    Conversion::between(from, to, Loss::Allow).unwrap().apply(source, &mut target);
    target
}

fn check(from: &Datatype, to: &Datatype, source: &[u8]) -> Result<(), Error> {
    Conversion::between(from, to, Loss::Refuse)?.check(source)
}
