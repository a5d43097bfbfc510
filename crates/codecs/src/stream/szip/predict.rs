//! Differences between neighbours, folded into the samples' own range.
//!
//! Steps of 0, -1, 1, -2, 2 and so on become 0, 1, 2, 3, 4. Once one direction would leave the range, the
//! numbers that remain go in order to the steps in the other.

use std::hint::select_unpredictable;

/// Fills `out` with the folded step to each sample, 0 for the first.
pub(super) fn differences(samples: &[u32], max: u32, out: &mut [u32]) {
    out[0] = 0;
    for ((out, &before), &sample) in out[1..].iter_mut().zip(samples).zip(&samples[1..]) {
        // Samples have at most 24 bits, and older processors compare vectors only as signed.
        let (before, sample, max) = (before as i32, sample as i32, max as i32);
        let (step, room) = ((sample - before).abs(), before.min(max - before));
        *out = if step <= room { 2 * step - i32::from(sample < before) } else { room + step } as u32;
    }
}

/// Turns a reference sample and folded steps, none above `max`, back into samples.
pub(super) fn restore(line: &mut [u32], max: u32) {
    let Some((&mut mut sample, steps)) = line.split_first_mut() else { return };
    let (groups, rest) = steps.as_chunks_mut::<16>();
    for group in groups {
        let reach: u32 = group.iter().map(|&folded| size(folded)).sum();
        if reach == 0 {
            group.fill(sample);
        } else if reach <= sample.min(max - sample) {
            // No step can come to an end of the range.
            for place in group {
                sample = sample.wrapping_add(step(*place));
                *place = sample;
            }
        } else {
            sample = restore_near_ends(sample, group, max);
        }
    }
    restore_near_ends(sample, rest, max);
}

/// Restores the `steps` that follow `sample`, and returns the last sample.
#[inline(always)]
fn restore_near_ends(mut sample: u32, steps: &mut [u32], max: u32) -> u32 {
    for place in steps {
        let folded = *place;
        let unless_high =
            select_unpredictable(sample < size(folded), folded, sample.wrapping_add(step(folded)));
        sample = select_unpredictable(sample > max - size(folded), max - folded, unless_high);
        *place = sample;
    }
    sample
}

fn size(folded: u32) -> u32 {
    (folded + 1) >> 1
}

/// In two's complement.
fn step(folded: u32) -> u32 {
    (folded >> 1) ^ (folded & 1).wrapping_neg()
}
