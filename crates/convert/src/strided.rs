//! Moving evenly spaced items. Both buffers start at the first item.

use crate::Repeat;

/// Calls `visit` on each source item and its target.
#[inline(always)]
pub(crate) fn zip(
    (source, from_size): (&[u8], usize),
    (target, to_size): (&mut [u8], usize),
    run: Repeat,
    mut visit: impl FnMut(&[u8], &mut [u8]),
) {
    for i in 0..run.count {
        visit(&source[i * run.from_stride..][..from_size], &mut target[i * run.to_stride..][..to_size]);
    }
}

pub(crate) fn items(source: &[u8], size: usize, run: Repeat) -> impl Iterator<Item = &[u8]> {
    (0..run.count).map(move |i| &source[i * run.from_stride..][..size])
}

pub(crate) fn copy(source: &[u8], target: &mut [u8], size: usize, run: Repeat) {
    if run.from_stride == size && run.to_stride == size {
        return target[..run.count * size].copy_from_slice(&source[..run.count * size]);
    }
    match size {
        1 => copy_ends::<1>(source, target, 1, run),
        2 => copy_ends::<2>(source, target, 2, run),
        3 => copy_ends::<2>(source, target, 3, run),
        4 => copy_ends::<4>(source, target, 4, run),
        5..8 => copy_ends::<4>(source, target, size, run),
        8 => copy_ends::<8>(source, target, 8, run),
        9..16 => copy_ends::<8>(source, target, size, run),
        16..=32 => copy_ends::<16>(source, target, size, run),
        _ => zip((source, size), (target, size), run, |from, to| to.copy_from_slice(from)),
    }
}

/// Copies items of `N` to `2 * N` bytes as two overlapping words, which spares a call to `memcpy` for each.
#[inline(always)]
fn copy_ends<const N: usize>(source: &[u8], target: &mut [u8], size: usize, run: Repeat) {
    zip((source, size), (target, size), run, |from, to| {
        to[..N].copy_from_slice(&from[..N]);
        if size > N {
            to[size - N..].copy_from_slice(&from[size - N..]);
        }
    });
}

pub(crate) fn zero(target: &mut [u8], size: usize, run: Repeat) {
    if size <= 32 {
        return copy(&[0; 32], target, size, Repeat { from_stride: 0, ..run });
    }
    (0..run.count).for_each(|i| target[i * run.to_stride..][..size].fill(0));
}

/// Copies each item with its bytes reversed.
pub(crate) fn swap(source: &[u8], target: &mut [u8], size: usize, run: Repeat) {
    match size {
        2 => map(source, target, run, |bytes| u16::from_be_bytes(bytes).to_le_bytes()),
        4 => map(source, target, run, |bytes| u32::from_be_bytes(bytes).to_le_bytes()),
        8 => map(source, target, run, |bytes| u64::from_be_bytes(bytes).to_le_bytes()),
        _ => zip((source, size), (target, size), run, |from, to| {
            to.copy_from_slice(from);
            to.reverse();
        }),
    }
}

#[inline(always)]
fn map<const N: usize>(source: &[u8], target: &mut [u8], run: Repeat, change: impl Fn([u8; N]) -> [u8; N]) {
    if run.from_stride == N && run.to_stride == N {
        let pairs = source[..run.count * N].as_chunks().0.iter().zip(target.as_chunks_mut().0);
        return pairs.for_each(|(from, to)| *to = change(*from));
    }
    zip((source, N), (target, N), run, |from, to| to.copy_from_slice(&change(from.as_chunks().0[0])));
}
