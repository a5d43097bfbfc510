//! Buffers whose sizes come from a file: allocation can fail, and scratch space is reused.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use hyperslab_memory as memory;

use crate::Result;

/// How much scratch space a thread keeps between uses.
const KEPT_BYTES: usize = 96 << 20;
const KEPT_BUFFERS: usize = 8;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Zeros, whose pages are not touched until they are used.
pub fn zeroed(size: usize) -> Result<Vec<u8>> {
    Ok(memory::zeroed(size)?)
}

/// Bytes with arbitrary contents: a spare of just this size if there is one, whose pages exist already.
pub(crate) fn recycled(size: usize) -> Result<Vec<u8>> {
    let spare = SPARE.with_borrow_mut(|spare| {
        spare.iter().position(|buffer| buffer.len() == size).map(|at| spare.remove(at))
    });
    spare.map_or_else(|| zeroed(size), Ok)
}

/// Bytes with arbitrary contents, which go back to this thread's spares when dropped.
pub struct Scratch {
    buffer: Vec<u8>,
    size: usize,
}

impl Scratch {
    pub fn new(size: usize) -> Result<Self> {
        let spare = SPARE.with_borrow_mut(|spare| {
            let smallest_that_fits = spare.partition_point(|buffer| buffer.len() < size);
            (smallest_that_fits < spare.len()).then(|| spare.remove(smallest_that_fits))
        });
        // Stored chunks differ a little in size, so some slack saves allocations.
        Ok(Self { buffer: spare.map_or_else(|| zeroed(size.saturating_add(size / 8)), Ok)?, size })
    }
}

impl From<Vec<u8>> for Scratch {
    fn from(buffer: Vec<u8>) -> Self {
        Self { size: buffer.len(), buffer }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        SPARE.with_borrow_mut(|spare| {
            spare.insert(spare.partition_point(|other| other.len() < buffer.len()), buffer);
            while spare.iter().map(Vec::len).sum::<usize>() > KEPT_BYTES {
                spare.pop();
            }
            if spare.len() > KEPT_BUFFERS {
                spare.remove(0);
            }
        });
    }
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[..self.size]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.size]
    }
}
