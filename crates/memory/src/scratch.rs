//! The one way in which working buffers are reused. Each thread keeps a few spares.

use std::cell::RefCell;
use std::io::Result;
use std::ops::{Deref, DerefMut};

use crate::CACHE_LINE;

/// What a thread may keep when it is idle, with the codecs' contexts, is 16 MiB. This is the spares' share.
const KEPT_BYTES: usize = 10 << 20;
const KEPT_BUFFERS: usize = 12;

struct Spares {
    /// The last to come back is last.
    buffers: Vec<Vec<u8>>,
    bytes: usize,
    /// How many calls of [`in_loop`] this thread is inside.
    loops: usize,
}

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares { buffers: Vec::new(), bytes: 0, loops: 0 }) };
}

/// `None` only while the thread exits.
#[inline]
fn with_spares<T>(work: impl FnOnce(&mut Spares) -> T) -> Option<T> {
    SPARES.try_with(|spares| work(&mut spares.borrow_mut())).ok()
}

impl Spares {
    /// A buffer of at least `least` bytes, and of at most `most`.
    #[inline]
    fn take(&mut self, least: usize, most: usize) -> Option<Vec<u8>> {
        // Codecs ask for the same sizes block after block, and find them on top.
        let is_snug =
            |buffer: &mut Vec<u8>| (least..=most.min(least.saturating_mul(2))).contains(&buffer.len());
        let buffer = self.buffers.pop_if(is_snug).or_else(|| self.search(least, most))?;
        self.bytes -= buffer.len();
        Some(buffer)
    }

    fn search(&mut self, least: usize, most: usize) -> Option<Vec<u8>> {
        let sizes = self.buffers.iter().map(Vec::len).zip(0..);
        let Some((_, place)) = sizes.filter(|(size, _)| (least..=most).contains(size)).min() else {
            // So a loop holds no more than it once had in use, and what an idle thread may.
            self.trim();
            return None;
        };
        Some(self.buffers.remove(place))
    }

    #[inline]
    fn put(&mut self, buffer: Vec<u8>) {
        self.bytes += buffer.len();
        self.buffers.push(buffer);
        if self.buffers.len() > KEPT_BUFFERS {
            self.bytes -= self.buffers.remove(0).len();
        }
        if self.bytes > KEPT_BYTES && self.loops == 0 {
            self.trim();
        }
    }

    fn trim(&mut self) {
        while self.bytes > KEPT_BYTES
            && let Some((size, place)) = self.buffers.iter().map(Vec::len).zip(0..).max()
        {
            self.buffers.remove(place);
            self.bytes -= size;
        }
    }
}

/// Runs a loop over chunks. Until it ends, the buffers for one chunk are kept for the next however large they are.
pub fn in_loop<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            with_spares(|spares| {
                spares.loops -= 1;
                if spares.loops == 0 {
                    spares.trim();
                }
            });
        }
    }
    with_spares(|spares| spares.loops += 1);
    let _leave = Leave;
    work()
}

/// Bytes with arbitrary contents, to keep: a spare of just this size if there is one, whose pages exist already.
pub fn recycled(size: usize) -> Result<Vec<u8>> {
    with_spares(|spares| spares.take(size, size)).flatten().map_or_else(|| crate::zeroed(size), Ok)
}

/// Bytes with arbitrary contents, which go back to this thread's spares when dropped.
pub struct Scratch {
    buffer: Vec<u8>,
    start: usize,
    size: usize,
}

impl Scratch {
    /// It starts on a cache line.
    #[inline]
    pub fn new(size: usize) -> Result<Self> {
        Self::with(size, crate::zeroed)
    }

    /// Like [`new`](Self::new), for a small size that does not come from data.
    #[inline]
    pub fn small(size: usize) -> Self {
        let Ok(scratch) = Self::with(size, |size| Ok::<_, std::convert::Infallible>(vec![0; size]));
        scratch
    }

    #[inline]
    fn with<E>(
        size: usize,
        allocate: impl FnOnce(usize) -> std::result::Result<Vec<u8>, E>,
    ) -> std::result::Result<Self, E> {
        let needed = size.saturating_add(CACHE_LINE);
        let spare = with_spares(|spares| spares.take(needed, usize::MAX)).flatten();
        // Stored chunks differ a little in size, so some slack saves allocations.
        let buffer = spare.map_or_else(|| allocate(needed.saturating_add(size / 8)), Ok)?;
        Ok(Self { start: buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE, buffer, size })
    }
}

impl From<Vec<u8>> for Scratch {
    fn from(buffer: Vec<u8>) -> Self {
        Self { start: 0, size: buffer.len(), buffer }
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        with_spares(|spares| spares.put(std::mem::take(&mut self.buffer)));
    }
}

impl Deref for Scratch {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[self.start..][..self.size]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..][..self.size]
    }
}
