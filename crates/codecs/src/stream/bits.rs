//! Bit streams, most significant bit first, as szip, n-bit and scale-offset pack them.
//!
//! Neither side fails at the end of its buffer, so that inner loops stay simple. Callers ask afterwards.

/// The most bits that one unaligned 8-byte access is sure to cover, in whole bytes.
pub(super) const WINDOW: u32 = 56;

/// Reads zeros past the end of its input.
#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// Whether more bits were read than the input has.
    pub fn overran(&self) -> bool {
        self.position.div_ceil(8) > self.bytes.len() as u64
    }

    /// At least [`WINDOW`] bits from `position` on, at the top of a word.
    #[inline(always)]
    fn window(&self, position: u64) -> u64 {
        let start = (position / 8) as usize;
        let word = match self.bytes.get(start..start + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(word) => *word,
            None => padded_tail(self.bytes, start),
        };
        u64::from_be_bytes(word) << (position % 8)
    }

    /// Reads a number of up to [`WINDOW`] bits.
    #[inline(always)]
    pub fn read(&mut self, count: u32) -> u64 {
        let value = self.window(self.position) >> 1 >> (63 - count);
        self.position += u64::from(count);
        value
    }

    /// Reads a number of up to 64 bits.
    #[inline(always)]
    pub fn read_wide(&mut self, count: u32) -> u64 {
        if count <= WINDOW { self.read(count) } else { self.read(count - 32) << 32 | self.read(32) }
    }

    /// Fills `counts` with the lengths of runs of zeros, each closed by a one. Stops if the input ends.
    #[inline(always)]
    pub fn read_unary(&mut self, counts: &mut [u32]) {
        // In reverse order, finding and clearing the next one are the cheapest of instructions.
        let ones_at = |position| (self.window(position) & !0xff).reverse_bits();
        let (mut base, mut start) = (self.position, self.position);
        let mut ones = ones_at(base);
        for count in counts {
            while ones == 0 {
                base += u64::from(WINDOW);
                if base / 8 > self.bytes.len() as u64 {
                    self.position = base;
                    return;
                }
                ones = ones_at(base);
            }
            let one = base + u64::from(ones.trailing_zeros());
            ones &= ones - 1;
            *count = (one - start) as u32;
            start = one + 1;
        }
        self.position = start;
    }
}

#[cold]
fn padded_tail(bytes: &[u8], start: usize) -> [u8; 8] {
    std::array::from_fn(|i| bytes.get(start + i).copied().unwrap_or(0))
}

/// Drops what does not fit in its output. Bytes past the last one written may change.
pub(super) struct BitWriter<'a> {
    out: &'a mut [u8],
    whole_bytes: usize,
    /// Its low `pending_count` bits belong to the byte after the whole ones.
    pending: u64,
    pending_count: u32,
}

impl<'a> BitWriter<'a> {
    pub fn new(out: &'a mut [u8]) -> Self {
        Self { out, whole_bytes: 0, pending: 0, pending_count: 0 }
    }

    /// Writes `value`, which fits in `count` bits, for a `count` up to [`WINDOW`].
    #[inline(always)]
    pub fn write(&mut self, value: u64, count: u32) {
        self.pending = self.pending << count | value;
        self.pending_count += count;
        let word = (self.pending << 1 << (63 - self.pending_count)).to_be_bytes();
        match self.out.get_mut(self.whole_bytes..self.whole_bytes + 8) {
            Some(room) => room.copy_from_slice(&word),
            None => write_tail(self.out, self.whole_bytes, word),
        }
        self.whole_bytes += (self.pending_count / 8) as usize;
        self.pending_count %= 8;
    }

    /// Writes `value`, which fits in `count` bits, for a `count` up to 64.
    #[inline(always)]
    pub fn write_wide(&mut self, value: u64, count: u32) {
        if count <= WINDOW {
            self.write(value, count);
        } else {
            self.write(value >> 32, count - 32);
            self.write(value & 0xffff_ffff, 32);
        }
    }

    /// Writes `zeros` zeros and a one.
    #[inline(always)]
    pub fn write_unary(&mut self, mut zeros: u32) {
        while zeros >= WINDOW {
            self.write(0, WINDOW);
            zeros -= WINDOW;
        }
        self.write(1, zeros + 1);
    }

    /// The bytes written so far, the last one padded with zeros, or `None` if they do not fit.
    pub fn size(&self) -> Option<usize> {
        let size = self.whole_bytes + usize::from(self.pending_count > 0);
        (size <= self.out.len()).then_some(size)
    }
}

#[cold]
fn write_tail(out: &mut [u8], start: usize, word: [u8; 8]) {
    for (place, byte) in out.iter_mut().skip(start).zip(word) {
        *place = byte;
    }
}
