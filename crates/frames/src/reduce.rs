//! Statistics of each pixel over the frames, or of each frame over its pixels.

use std::marker::PhantomData;

use hyperslab_engine::runtime::settings;
use hyperslab_engine::{ChunkContents as Frame, Error, Result};
use hyperslab_memory::Instructions;
use hyperslab_reduce::{
    Count, Extreme, Fold, Moments, Rejected, Running, Scalar, ScalarType, Sum, add_each, with_scalar,
};

use crate::screen::Screens;
use crate::window::{tiles, with_windows};
use crate::{Screen, Stack, TILE, tasks};

/// The most pixels in one task: their states stay in cache while the frames of a round go by.
const SPAN: usize = 16 * TILE;

/// What is computed, and the state that holds it. Sums are exact for up to 2^31 integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// `i64`.
    Count,
    /// `f64` for floats, and `i64` for integers; for 64-bit ones, an `i64` for their upper halves and one for
    /// their lower halves.
    Sum,
    /// The frames' own type.
    Min,
    Max,
    /// Three `f64`: the count, the mean, and the sum of squared differences from it.
    Moments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// A state for each pixel, which goes on from the value that it has.
    Frames,
    /// A state for each frame, which is overwritten.
    Pixels,
}

/// Computes statistics in one pass. Each comes with the bytes of its states, aligned for their type.
/// The frames take the `screens` in turn.
pub fn reduce(
    stack: &Stack,
    along: Along,
    screens: &[Screen],
    outputs: Vec<(Statistic, &mut [u8])>,
) -> Result<()> {
    let count = if along == Along::Frames { stack.pixels } else { stack.count() };
    let mut outputs: Vec<_> =
        outputs.into_iter().map(|(statistic, states)| (reducer(statistic, stack.pixel), states)).collect();
    if !outputs.iter().all(|(reducer, states)| reducer.fits(states, count)) {
        return Err(Error::invalid(format!("the results are not {count} aligned states")));
    }
    let (pixel_size, screens) = (stack.pixel.size(), Screens::new(screens, stack.pixels)?);
    stack.for_each_round(0, |round, frames| match along {
        Along::Frames => {
            let span = span(stack, frames);
            tasks::for_each(cut(&mut outputs, 0, count, span), |index, outputs| {
                let (first, mut flags) = (index * span, [0; TILE]);
                frames.chunks(1).zip(round.clone()).try_for_each(|(frame, number)| {
                    let screen = screens.of(number);
                    with_windows(frame, pixel_size, |windows| {
                        for tile in tiles(first..count.min(first + span)) {
                            let bytes = windows[0].tile(tile.clone())?;
                            let rejected = screen.apply(stack.pixel, tile.clone(), bytes, &mut flags);
                            for (reducer, states) in outputs.iter_mut() {
                                reducer.update(
                                    bytes,
                                    rejected,
                                    &mut states[(tile.start - first) * reducer.state_size()..],
                                );
                            }
                        }
                        Ok(())
                    })
                })
            })
        }
        Along::Pixels => tasks::for_each(cut(&mut outputs, round.start, round.end, 1), |index, outputs| {
            let mut folds: Vec<_> = outputs.iter().map(|(reducer, _)| reducer.start_fold()).collect();
            let (screen, mut flags) = (screens.of(round.start + index), [0; TILE]);
            with_windows(&frames[index..=index], pixel_size, |windows| {
                tiles(0..stack.pixels).try_for_each(|tile| {
                    let bytes = windows[0].tile(tile.clone())?;
                    let rejected = screen.apply(stack.pixel, tile, bytes, &mut flags);
                    folds.iter_mut().for_each(|fold| fold.add(bytes, rejected));
                    Ok(())
                })
            })?;
            folds.iter().zip(outputs).for_each(|(fold, (_, state))| fold.finish(state));
            Ok(())
        }),
    })
}

/// The pixels in a task: few enough for all threads to have some, but whole blocks where there are any.
fn span(stack: &Stack, frames: &[Frame]) -> usize {
    let block = frames.iter().find_map(|frame| match frame {
        Frame::Blocks(encoded) => Some(encoded.block_bytes().div_ceil(stack.pixel.size())),
        Frame::Decoded(_) => None,
    });
    (stack.pixels / (4 * settings::threads())).clamp(TILE, SPAN).next_multiple_of(block.unwrap_or(TILE))
}

type Output<'a> = (&'static dyn Reducer, &'a mut [u8]);

/// The states from `first` to `end` of every output, in runs of `step`.
fn cut<'a>(outputs: &'a mut [Output], first: usize, end: usize, step: usize) -> Vec<Vec<Output<'a>>> {
    let mut parts: Vec<_> = (first..end).step_by(step).map(|_| Vec::new()).collect();
    for (reducer, states) in outputs {
        let size = reducer.state_size();
        let runs = states[first * size..end * size].chunks_mut(step * size);
        parts.iter_mut().zip(runs).for_each(|(part, run)| part.push((*reducer, run)));
    }
    parts
}

fn reducer(statistic: Statistic, pixel: ScalarType) -> &'static dyn Reducer {
    with_scalar!(pixel, T => match statistic {
        Statistic::Count => &Typed::<T, Count>(PhantomData),
        Statistic::Sum => &Typed::<T, Sum>(PhantomData),
        Statistic::Min => &Typed::<T, Extreme<false>>(PhantomData),
        Statistic::Max => &Typed::<T, Extreme<true>>(PhantomData),
        Statistic::Moments => &Typed::<T, Moments>(PhantomData),
    })
}

/// A statistic of one number type, on bytes.
trait Reducer: Sync {
    fn state_size(&self) -> usize;
    fn fits(&self, states: &[u8], count: usize) -> bool;
    /// Adds each value to its own state.
    fn update(&self, bytes: &[u8], rejected: Rejected, states: &mut [u8]);
    fn start_fold(&self) -> Box<dyn Folder>;
}

/// A [`Fold`] of any type.
trait Folder {
    fn add(&mut self, bytes: &[u8], rejected: Rejected);
    fn finish(&self, state: &mut [u8]);
}

struct Typed<T, S>(PhantomData<fn() -> (T, S)>);

impl<T: Scalar, S: Running<T> + 'static> Reducer for Typed<T, S> {
    fn state_size(&self) -> usize {
        size_of::<S::State>()
    }

    fn fits(&self, states: &[u8], count: usize) -> bool {
        bytemuck::try_cast_slice::<_, S::State>(states)
            .map_or(states.is_empty() && count == 0, |states| states.len() == count)
    }

    fn update(&self, bytes: &[u8], rejected: Rejected, states: &mut [u8]) {
        let states = bytemuck::cast_slice_mut(states);
        Instructions::Best.run(
            #[inline(always)]
            || add_each::<T, S>(states, bytes, rejected),
        );
    }

    fn start_fold(&self) -> Box<dyn Folder> {
        Box::new(Fold::<T, S>::EMPTY)
    }
}

impl<T: Scalar, S: Running<T>> Folder for Fold<T, S> {
    fn add(&mut self, bytes: &[u8], rejected: Rejected) {
        Fold::add(self, bytes, rejected);
    }

    fn finish(&self, state: &mut [u8]) {
        state.copy_from_slice(bytemuck::bytes_of(&Fold::finish(self)));
    }
}
