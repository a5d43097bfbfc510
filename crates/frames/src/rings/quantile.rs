//! The pixels of a bin between two weighted quantiles, found without sorting the others.

use hyperslab_engine::Result;
use hyperslab_memory as memory;

use super::ring::{Entries, Ring, Sums, Terms, WAYS};

/// So few are sorted.
const FEW: usize = 12;

/// The sums of the pixels that lie wholly between the two `shares` of the weight, or that span both.
#[inline(always)]
pub(super) fn between(
    ring: &Ring,
    entries: &[Entries],
    shares: [f64; 2],
    keys: &mut Vec<u64>,
) -> Result<Sums> {
    memory::resize(keys, entries.len() * WAYS, 0)?;
    let (mut count, mut total) = (0, [0.0; WAYS]);
    for (step, ((values, entry), terms)) in ring.values.iter().zip(entries).zip(&ring.terms).enumerate() {
        let ranks: [u32; WAYS] = std::array::from_fn(|way| rank(values[way] / entry.normalisation[way]));
        for way in 0..WAYS {
            keys[count] = u64::from(ranks[way]) << 32 | (step * WAYS + way) as u64;
            count += usize::from(terms.normalisation[way] != 0.0);
            total[way] += weight(terms, way);
        }
    }
    let total: f64 = total.iter().sum();
    let ends = shares.map(|share| (share as f32 as f64 * total) as f32);
    let mut search = Search { terms: &ring.terms, ends, sums: Sums::default() };
    search.visit(&mut keys[..count], 0.0, total);
    Ok(search.sums)
}

/// An integer that sorts as the number does.
#[inline(always)]
fn rank(value: f32) -> u32 {
    value.to_bits() ^ ((value.to_bits().cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

/// Weights and their running sums are rounded as in pyFAI, where that decides between two pixels.
#[inline(always)]
fn weight(terms: &Terms, way: usize) -> f64 {
    (terms.normalisation[way] as f32).abs().into()
}

struct Search<'a> {
    terms: &'a [Terms],
    ends: [f32; 2],
    sums: Sums,
}

impl Search<'_> {
    fn place(&self, key: u64) -> (&Terms, usize) {
        (&self.terms[key as u32 as usize / WAYS], key as usize % WAYS)
    }

    fn weight(&self, key: u64) -> f64 {
        let (terms, way) = self.place(key);
        weight(terms, way)
    }

    fn take(&mut self, key: u64) {
        let (&terms, way) = self.place(key);
        self.sums.signal += terms.signal[way];
        self.sums.normalisation += terms.normalisation[way];
        self.sums.variance += terms.variance[way];
        self.sums.squares += terms.normalisation[way] * terms.normalisation[way];
    }

    /// `keys` would take up the weight from `start` to `end` if all were sorted.
    fn visit(&mut self, keys: &mut [u64], mut start: f64, end: f64) {
        let [low, high] = self.ends;
        let is_within = |start: f64, end: f64| low <= start as f32 && end as f32 <= high;
        if (end as f32) < low || start as f32 > high {
            return;
        }
        if is_within(start, end) {
            return keys.iter().for_each(|&key| self.take(key));
        }
        if keys.len() <= FEW {
            keys.sort_unstable();
            for &key in &*keys {
                let end = start + self.weight(key);
                if is_within(start, end) || (start as f32 <= low && high <= end as f32) {
                    self.take(key);
                }
                start = end;
            }
            return;
        }
        // A cut just past the likely place of an end leaves it near the edge of its part, for the next cut.
        let wanted = f64::from(if start as f32 <= low { low } else { high });
        let share = (wanted - start) / (end - start);
        let share = if share < 0.5 { share + 0.06 } else { share - 0.06 };
        let cut = ((share * keys.len() as f64) as usize)
            .clamp(keys.len() / 16 + 1, keys.len() - keys.len() / 16 - 1);
        keys.select_nth_unstable(cut);
        let (lower, upper) = keys.split_at_mut(cut);
        let sum = |keys: &[u64]| keys.iter().map(|&key| self.weight(key)).sum::<f64>();
        let middle = if lower.len() < upper.len() { start + sum(lower) } else { end - sum(upper) };
        self.visit(lower, start, middle);
        self.visit(upper, middle, end);
    }
}
