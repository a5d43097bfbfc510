//! A chunk's hash: SHA-256 of its elements in C order, cut at the dataset's edge, and then of its shape.
//!
//! A variable-length value counts as its length in 8 bytes and then its items.

use hyperslab_engine::{Reader, Result};
use hyperslab_format::message::Datatype;
use sha2::{Digest, Sha256};

use crate::values::{self, Part};

pub type Hash = [u8; 32];

/// The shape as Python prints a tuple.
fn shape_text(shape: &[u64]) -> String {
    let lengths = shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    if shape.len() == 1 { format!("({lengths},)") } else { format!("({lengths})") }
}

pub fn of_chunk(reader: &Reader, datatype: &Datatype, elements: &[u8], shape: &[u64]) -> Result<Hash> {
    let mut hasher = Sha256::new();
    values::walk(reader, datatype, elements, &mut |part| match part {
        Part::Plain(bytes) => hasher.update(bytes),
        Part::Pointer(sequence) => hasher.update(u64::from(sequence.count).to_le_bytes()),
    })?;
    Ok(hasher.chain_update(shape_text(shape)).finalize().into())
}

/// Another hash for a second slot with the same chunk, as versioned-hdf5 fails on a repeated one.
pub fn of_duplicate(hash: &Hash, slot: u64) -> Hash {
    Sha256::new().chain_update(hash).chain_update(slot.to_le_bytes()).finalize().into()
}

/// Whether every element is `fill`. Every empty variable-length value is as good as another.
pub fn is_all_fill(reader: &Reader, datatype: &Datatype, elements: &[u8], fill: &[u8]) -> Result<bool> {
    if !datatype.holds_pointers() {
        return Ok(
            elements.starts_with(fill) && elements[fill.len()..] == elements[..elements.len() - fill.len()]
        );
    }
    let mut is_fill = true;
    for element in elements.chunks_exact(datatype.size) {
        values::walk(reader, datatype, element, &mut |part| match part {
            Part::Plain(bytes) => is_fill &= bytes.iter().all(|&byte| byte == 0),
            Part::Pointer(sequence) => is_fill &= sequence.count == 0,
        })?;
        if !is_fill {
            break;
        }
    }
    Ok(is_fill)
}
