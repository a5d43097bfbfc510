//! The loops that put values into running statistics.

use hyperslab_memory::Instructions;

use crate::{Invalid, Running, Scalar, values};

/// Where their order matters, values take turns among this many states, which vectors update together.
const WAYS: usize = 32;

/// Which values to leave out. The loops test one range themselves, and get flags for anything more.
#[derive(Clone, Copy)]
pub enum Rejected<'a> {
    None,
    Values(Invalid),
    Flagged(&'a [u8]),
}

impl Rejected<'_> {
    /// The same for the values from `first` on.
    #[inline(always)]
    pub fn skip(self, first: usize) -> Self {
        match self {
            Self::Flagged(flags) => Self::Flagged(&flags[first..]),
            other => other,
        }
    }
}

/// A statistic of all the values that it is given.
pub struct Fold<T, S: Running<T>>([S::State; WAYS]);

impl<T: Scalar, S: Running<T>> Fold<T, S> {
    pub const EMPTY: Self = Self([S::EMPTY; WAYS]);

    /// The statistic of just these values.
    pub fn of(bytes: &[u8], rejected: Rejected) -> S::State {
        let mut fold = Self::EMPTY;
        fold.add(bytes, rejected);
        fold.finish()
    }

    pub fn add(&mut self, bytes: &[u8], rejected: Rejected) {
        Instructions::Best.run(
            #[inline(always)]
            || {
                // The compiler may reorder these, and with several states it would gather each one's values.
                if S::IS_EXACT {
                    self.0[0] = add_all::<T, S>(self.0[0], bytes, rejected);
                    return;
                }
                let (mut states, runs) = (self.0, bytes.chunks_exact(WAYS * size_of::<T>()));
                let rest = runs.remainder();
                let done = runs.len() * WAYS;
                // Each case has a loop of its own, so that the states stay in registers.
                match rejected {
                    Rejected::None => {
                        for run in runs {
                            add_each::<T, S>(&mut states, run, Rejected::None);
                        }
                    }
                    Rejected::Values(invalid) => {
                        for run in runs {
                            add_each::<T, S>(&mut states, run, Rejected::Values(invalid));
                        }
                    }
                    Rejected::Flagged(flags) => {
                        for (run, flags) in runs.zip(flags.chunks_exact(WAYS)) {
                            add_each::<T, S>(&mut states, run, Rejected::Flagged(flags));
                        }
                    }
                }
                self.0 = states;
                add_each::<T, S>(&mut self.0, rest, rejected.skip(done));
            },
        );
    }

    pub fn finish(&self) -> S::State {
        self.0.into_iter().fold(S::EMPTY, S::merge)
    }
}

#[inline(always)]
fn add_all<T: Scalar, S: Running<T>>(mut state: S::State, bytes: &[u8], rejected: Rejected) -> S::State {
    match rejected {
        Rejected::Flagged(flags) => {
            for (value, &flag) in values::<T>(bytes).zip(flags) {
                state = S::merge(state, if flag == 0 { S::add(S::EMPTY, value) } else { S::EMPTY });
            }
        }
        Rejected::Values(invalid) => {
            let keeps = invalid.keeps();
            for value in values::<T>(bytes) {
                state = S::merge(state, if keeps(value) { S::add(S::EMPTY, value) } else { S::EMPTY });
            }
        }
        Rejected::None => {
            for value in values::<T>(bytes) {
                state = S::add(state, value);
            }
        }
    }
    state
}

/// Adds each value to its own state.
#[inline(always)]
pub fn add_each<T: Scalar, S: Running<T>>(states: &mut [S::State], bytes: &[u8], rejected: Rejected) {
    let pairs = states.iter_mut().zip(values::<T>(bytes));
    match rejected {
        Rejected::Flagged(flags) => {
            for ((state, value), &flag) in pairs.zip(flags) {
                *state = if flag == 0 { S::add(*state, value) } else { *state };
            }
        }
        Rejected::Values(invalid) => {
            let keeps = invalid.keeps();
            pairs.for_each(|(state, value)| {
                *state = if keeps(value) { S::add(*state, value) } else { *state }
            });
        }
        Rejected::None => pairs.for_each(|(state, value)| *state = S::add(*state, value)),
    }
}
