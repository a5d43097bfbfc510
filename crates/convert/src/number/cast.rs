//! Converting runs of numbers by the fastest means that their layouts allow.

use hyperslab_format::message::{ByteOrder, Datatype};

use super::layout::{Layout, Number};
use super::machine::{Kernel, Test};
use super::value::{Magnitude, Value};
use crate::error::describe;
use crate::step::Operation;
use crate::{Error, NATIVE, Repeat, is_boolean, strided};

/// How many spaced or swapped numbers are packed at a time for a kernel.
const BATCH: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Cast {
    from: Number,
    to: Number,
    kernel: Option<Kernel>,
    target_name: String,
}

impl Cast {
    /// `None` unless both types are numbers.
    pub fn plan(source: &Datatype, target: &Datatype) -> Option<Operation> {
        let (from, mut to) = (Number::of(source)?, Number::of(target)?);
        if let (Layout::Integer(int), true) = (to.layout, is_boolean(target)) {
            to.layout = Layout::Boolean(int);
        }
        let is_vax = from.order() == ByteOrder::Vax || to.order() == ByteOrder::Vax;
        if !is_vax && from.with_order(to.order()) == to {
            return Some(if from == to || to.size == 1 { Operation::Copy } else { Operation::Swap });
        }
        let kernel = Kernel::between(from, to).filter(|_| !is_vax);
        Some(Operation::Number(Self { from, to, kernel, target_name: describe(target) }))
    }

    pub fn can_lose(&self) -> bool {
        !self.from.extremes().into_iter().all(|value| self.to.holds(value))
    }

    pub fn apply(&self, source: &[u8], target: &mut [u8], run: Repeat) {
        let (from, to) = (&self.from, &self.to);
        let Some(kernel) = self.kernel else {
            return strided::zip((source, from.size), (target, to.size), run, |source, target| {
                to.store(from.load(source), target);
            });
        };
        let target_is_ready = is_ready(to, run.to_stride, run.count);
        self.batches(source, run, target_is_ready, |numbers, first, count| {
            let target = &mut target[first * run.to_stride..];
            if target_is_ready {
                return (kernel.convert)(numbers, &mut target[..count * to.size]);
            }
            let mut packed = [0; BATCH * 8];
            (kernel.convert)(numbers, &mut packed);
            transfer(to, &packed, target, Repeat { count, from_stride: to.size, ..run });
        });
    }

    pub fn check(&self, source: &[u8], run: Repeat) -> Result<(), Error> {
        let found = self.find(source, run, |kernel| kernel.holds, |value| !self.to.holds(value));
        found.map_or(Ok(()), |value| Err(self.refusal(value)))
    }

    pub fn check_fractions(&self, source: &[u8], run: Repeat) -> Result<(), Error> {
        if !matches!(
            (self.from.layout, self.to.layout),
            (Layout::Float(_) | Layout::Timeval(_), Layout::Integer(_))
        ) {
            return Ok(());
        }
        let found = self.find(source, run, |kernel| kernel.are_whole, Value::has_fraction);
        found.map_or(Ok(()), |value| {
            Err(Error::Lossy(format!("{value} would lose its fraction as {}", self.target_name)))
        })
    }

    /// The first value that `is_bad`, unless a kernel's quicker test passes them all.
    fn find(
        &self,
        source: &[u8],
        run: Repeat,
        test: impl Fn(Kernel) -> Test,
        is_bad: impl Fn(Value) -> bool,
    ) -> Option<Value> {
        if let Some(test) = self.kernel.map(test) {
            let mut passes = true;
            self.batches(source, run, true, |numbers, _, _| passes &= test(numbers));
            if passes {
                return None;
            }
        }
        strided::items(source, self.from.size, run)
            .map(|item| self.from.load(item))
            .find(|&value| is_bad(value))
    }

    fn refusal(&self, value: Value) -> Error {
        match (value.magnitude, self.to.layout) {
            (Magnitude::Finite { .. }, Layout::Integer(_)) => {
                Error::Overflow(format!("the number {value} is out of range for {}", self.target_name))
            }
            _ => Error::Lossy(format!("{value} cannot be stored as {}", self.target_name)),
        }
    }

    /// Visits the source as packed native numbers, with the index of the first and their count.
    #[inline]
    fn batches(
        &self,
        source: &[u8],
        run: Repeat,
        any_count: bool,
        mut visit: impl FnMut(&[u8], usize, usize),
    ) {
        let size = self.from.size;
        let source_is_ready = is_ready(&self.from, run.from_stride, run.count);
        if source_is_ready && any_count {
            return visit(&source[..run.count * size], 0, run.count);
        }
        let mut packed = [0; BATCH * 8];
        for first in (0..run.count).step_by(BATCH) {
            let count = BATCH.min(run.count - first);
            let mut numbers = &source[first * run.from_stride..];
            if !source_is_ready {
                transfer(&self.from, numbers, &mut packed, Repeat { count, to_stride: size, ..run });
                numbers = &packed;
            }
            visit(&numbers[..count * size], first, count);
        }
    }
}

fn is_native(number: &Number) -> bool {
    number.size == 1 || number.order() == NATIVE
}

/// Whether a kernel can use the numbers where they lie.
fn is_ready(number: &Number, stride: usize, count: usize) -> bool {
    is_native(number) && (stride == number.size || count == 1)
}

/// Moves numbers between their own byte order and the machine's.
fn transfer(number: &Number, source: &[u8], target: &mut [u8], run: Repeat) {
    let transfer = if is_native(number) { strided::copy } else { strided::swap };
    transfer(source, target, number.size, run);
}
