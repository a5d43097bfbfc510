//! Parallel loops whose tasks own something.

use std::sync::{Mutex, PoisonError};

use hyperslab_engine::Result;
use hyperslab_engine::runtime::pool;

/// Runs `task` on each item, on all threads.
pub(crate) fn for_each<T: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(usize, &mut T) -> Result<()> + Sync,
) -> Result<()> {
    let items: Vec<_> = items.into_iter().map(Mutex::new).collect();
    pool::for_each(items.len(), |index| {
        task(index, &mut items[index].lock().unwrap_or_else(PoisonError::into_inner))
    })
}

/// The results of `task` for each number below `count`, computed on all threads.
pub(crate) fn map<T: Send>(count: usize, task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut results: Vec<_> = (0..count).map(|_| None).collect();
    for_each(&mut results, |index, result| task(index).map(|value| **result = Some(value)))?;
    Ok(results.into_iter().flatten().collect())
}
