//! Bob Jenkins's lookup3 hash, which checks metadata and hashes names (section I.A).

use crate::{Address, Error, Result};

/// The size of a stored checksum.
pub(crate) const SIZE: usize = 4;

/// The hash of `bytes` with a seed of zero.
pub(crate) fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    if bytes.is_empty() {
        return state[2];
    }
    let (body, tail) = bytes.split_at((bytes.len() - 1) / 12 * 12);
    for group in body.as_chunks::<12>().0 {
        absorb(&mut state, group);
        for (round, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let (x, y, z) = (round % 3, (round + 1) % 3, (round + 2) % 3);
            state[x] = state[x].wrapping_sub(state[z]) ^ state[z].rotate_left(turn);
            state[z] = state[z].wrapping_add(state[y]);
        }
    }
    let mut last = [0; 12];
    last[..tail.len()].copy_from_slice(tail);
    absorb(&mut state, &last);
    for (round, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (x, y) = ((round + 2) % 3, (round + 1) % 3);
        state[x] = (state[x] ^ state[y]).wrapping_sub(state[y].rotate_left(turn));
    }
    state[2]
}

#[inline]
fn absorb(state: &mut [u32; 3], group: &[u8; 12]) {
    for (lane, word) in state.iter_mut().zip(group.as_chunks::<4>().0) {
        *lane = lane.wrapping_add(u32::from_le_bytes(*word));
    }
}

/// Checks that `stored` is the hash of `body`.
pub(crate) fn compare(structure: &'static str, address: Address, body: &[u8], stored: u32) -> Result<()> {
    // A fuzzer cannot forge checksums, and would get no further.
    let computed = if cfg!(fuzzing) { stored } else { lookup3(body) };
    if computed == stored {
        return Ok(());
    }
    Err(Error::damaged(
        structure,
        address,
        format!("its checksum is {stored:#010x}, its bytes give {computed:#010x}"),
    ))
}

/// Checks a structure that ends in its checksum.
pub(crate) fn verify(structure: &'static str, address: Address, bytes: &[u8]) -> Result<()> {
    match bytes.split_last_chunk::<SIZE>() {
        Some((body, stored)) => compare(structure, address, body, u32::from_le_bytes(*stored)),
        None => Err(Error::damaged(structure, address, "it is too short for a checksum")),
    }
}

#[cfg(test)]
mod tests {
    use super::lookup3;

    #[test]
    fn matches_the_published_vectors() {
        assert_eq!(lookup3(b""), 0xdead_beef);
        assert_eq!(lookup3(b"Four score and seven years ago"), 0x1777_0551);
    }
}
