//! State that a forked child makes anew.
//!
//! A child inherits every lock as it was, without the threads that would release them. So it never
//! touches its parent's locks, caches or pool: it leaves them and starts from the default.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hyperslab_storage::Process;
use once_cell::race::OnceBox;

#[derive(Default)]
pub struct PerProcess<T> {
    first: OnceBox<Generation<T>>,
}

struct Generation<T> {
    process: Process,
    value: Option<T>,
    later: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self { first: OnceBox::new() }
    }
}

impl<T: Default> PerProcess<T> {
    #[inline]
    pub fn get(&self) -> &T {
        let process = Process::current();
        let mut link = self;
        loop {
            let generation = link.first.get_or_init(|| {
                Box::new(Generation { process, value: Some(T::default()), later: Self::new() })
            });
            match &generation.value {
                Some(value) if generation.process == process => return value,
                _ => link = &generation.later,
            }
        }
    }
}

impl<T> Drop for Generation<T> {
    fn drop(&mut self) {
        // A thread that the fork left behind may have been halfway through changing the value.
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A value behind a lock that is held only briefly, and never during I/O.
pub type Guarded<T> = PerProcess<Mutex<T>>;

impl<T: Default> Guarded<T> {
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(self.get())
    }
}

#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
