//! Allocation that fails with an error. Rust's own ends the process.
//!
//! Whatever has a size that comes from data is allocated through the functions here. All other allocations are
//! small, and under [`Allocator`] they fall back on a reserve, which lasts until the next [`check`].

mod processor;
mod reserve;
mod scratch;

use std::io::{Error, ErrorKind, Result};

use bytemuck::Zeroable;
pub use processor::{CACHE_LINE, Instructions, prefetch};
pub use reserve::{Allocator, keep_reserve, spend_reserve};
pub use scratch::{Scratch, in_loop, recycled};

/// Up to this size a request may use the reserve, so that a change or a commit under way can end.
const SMALL_BYTES: usize = 4 << 20;

#[cold]
pub fn exhausted() -> Error {
    Error::new(ErrorKind::OutOfMemory, "there is not enough memory")
}

/// Fails if memory has run short, and still is. Work that can stop safely calls it now and then.
#[inline]
pub fn check() -> Result<()> {
    if reserve::missing() == 0 { Ok(()) } else { Err(exhausted()) }
}

/// Like [`check`], but passes until half of the reserve is gone, so that what a check has stopped can be undone.
#[inline]
pub fn check_leniently() -> Result<()> {
    if reserve::missing() <= reserve::PIECES / 2 { Ok(()) } else { Err(exhausted()) }
}

#[inline]
fn request<T, R>(count: usize, allocate: impl FnOnce() -> Option<R>) -> Result<R> {
    let bytes = count.saturating_mul(size_of::<T>());
    let made = if bytes <= SMALL_BYTES { allocate() } else { reserve::without(allocate) };
    made.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {bytes} bytes")))
}

/// Fails unless `bytes` are to be had. It goes before code that cannot fail gently, such as a sort.
#[inline]
pub fn ensure(bytes: usize) -> Result<()> {
    if bytes <= SMALL_BYTES {
        return Ok(());
    }
    // The compiler would drop an allocation that nothing uses.
    with_capacity::<u8>(bytes).map(|room| drop(std::hint::black_box(room)))
}

/// Zeros, whose pages are not touched until they are used.
#[inline]
pub fn zeroed<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    request::<T, _>(count, || bytemuck::allocation::try_zeroed_vec(count).ok())
}

#[inline]
pub fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    request::<T, _>(count, || items.try_reserve_exact(count).ok()).map(|()| items)
}

/// Makes room for `more` items.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if more <= items.capacity() - items.len() {
        return Ok(());
    }
    request::<T, _>(items.len().saturating_add(more), || items.try_reserve(more).ok())
}

#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1).map(|()| items.push(item))
}

#[inline]
pub fn extend<T: Clone>(items: &mut Vec<T>, more: &[T]) -> Result<()> {
    reserve(items, more.len()).map(|()| items.extend_from_slice(more))
}

#[inline]
pub fn resize<T: Clone>(items: &mut Vec<T>, count: usize, value: T) -> Result<()> {
    reserve(items, count.saturating_sub(items.len())).map(|()| items.resize(count, value))
}

#[inline]
pub fn copied<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    concat(&[items])
}

#[inline]
pub fn concat<T: Clone>(parts: &[impl AsRef<[T]>]) -> Result<Vec<T>> {
    let mut all = with_capacity(parts.iter().map(|part| part.as_ref().len()).sum())?;
    parts.iter().for_each(|part| all.extend_from_slice(part.as_ref()));
    Ok(all)
}

#[inline]
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = with_capacity(items.len())?;
    all.extend(items);
    Ok(all)
}

/// Like [`collect`], for items that can fail and whose number need not be known.
#[inline]
pub fn try_collect<T, E: From<Error>>(
    items: impl Iterator<Item = std::result::Result<T, E>>,
) -> std::result::Result<Vec<T>, E> {
    let mut all = Vec::new();
    for item in items {
        push(&mut all, item?)?;
    }
    Ok(all)
}
