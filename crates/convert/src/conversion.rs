//! A planned conversion, and running it over many elements.

use std::sync::Arc;

use hyperslab_format::message::Datatype;

use crate::plan::Plan;
use crate::step::{Operation, Step};
use crate::{Error, Place, Repeat, Slot};

/// Each step runs over this many bytes before the next one does, so that they share the first-level cache.
const BLOCK_BYTES: usize = 16 << 10;

/// What to do about a value that the target cannot hold. Rounding a float is no loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Integers saturate, NaN becomes 0, floats overflow to infinity and strings are cut.
    Allow,
    /// [`Conversion::check`] names the first such value. An integer still drops a fraction, as in NumPy.
    Refuse,
    /// Also refuses a fraction that an integer would drop.
    RefuseFractions,
}

/// How elements of one datatype become elements of another. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Conversion {
    from_size: usize,
    to_size: usize,
    /// `None` for the identity.
    work: Option<Arc<Work>>,
}

#[derive(Debug)]
struct Work {
    plan: Plan,
    /// The steps that `check` looks at.
    checked: Vec<usize>,
    loss: Loss,
    block_elements: usize,
}

impl Conversion {
    pub fn identity(size: usize) -> Self {
        Self { from_size: size, to_size: size, work: None }
    }

    pub fn between(from: &Datatype, to: &Datatype, loss: Loss) -> Result<Self, Error> {
        if from == to && !from.holds_pointers() {
            return Ok(Self::identity(from.size));
        }
        Ok(Self::new(from.size, to.size, Plan::between(from, to)?, loss))
    }

    fn new(from_size: usize, to_size: usize, plan: Plan, loss: Loss) -> Self {
        if plan.is_identity(from_size, to_size) {
            return Self::identity(to_size);
        }
        let is_checked = |&index: &usize| loss != Loss::Allow && plan.steps[index].can_lose();
        let checked = (0..plan.steps.len()).filter(is_checked).collect();
        let block_elements = (BLOCK_BYTES / (from_size + to_size).max(1)).max(4);
        Self { from_size, to_size, work: Some(Arc::new(Work { plan, checked, loss, block_elements })) }
    }

    /// The conversion between two buffers of target elements that copies the parts that this one covers, slots too.
    #[must_use]
    pub fn overlay(&self) -> Self {
        let Some(Work { plan, .. }) = self.work.as_deref().filter(|work| work.plan.keeps_target) else {
            return Self::identity(self.to_size);
        };
        let copy = |(place, size): (&Place, usize)| {
            let repeats =
                place.repeats.iter().map(|&repeat| Repeat { from_stride: repeat.to_stride, ..repeat });
            let place = Place { from: place.to, to: place.to, repeats: repeats.collect() };
            Step { place, ..Step::new(Operation::Copy, size, size) }
        };
        let parts = plan.steps.iter().map(|step| (&step.place, step.to_size));
        let steps =
            parts.chain(plan.slots.iter().map(|slot| (&slot.place, slot.to.size))).map(copy).collect();
        Self::new(
            self.to_size,
            self.to_size,
            Plan { steps, slots: Vec::new(), keeps_target: true },
            Loss::Allow,
        )
    }

    pub fn from_size(&self) -> usize {
        self.from_size
    }

    pub fn to_size(&self) -> usize {
        self.to_size
    }

    /// Whether [`apply`](Self::apply) is a plain copy.
    pub fn is_identity(&self) -> bool {
        self.work.is_none()
    }

    /// Whether the target has fields that the source lacks, which [`apply`](Self::apply) leaves alone.
    pub fn keeps_target(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.plan.keeps_target)
    }

    /// The variable-length and reference parts, which [`apply`](Self::apply) skips even between equal types.
    pub fn slots(&self) -> &[Slot] {
        self.work.as_ref().map_or(&[], |work| &work.plan.slots)
    }

    /// Whether [`check`](Self::check) can fail.
    pub fn can_refuse(&self) -> bool {
        self.work.as_ref().is_some_and(|work| !work.checked.is_empty())
    }

    /// Fails if losses are refused and an element of `source` would suffer one.
    pub fn check(&self, source: &[u8]) -> Result<(), Error> {
        let Some(work) = self.work.as_deref().filter(|work| !work.checked.is_empty()) else { return Ok(()) };
        source.chunks(work.block_elements * self.from_size).try_for_each(|block| {
            let elements = self.elements(block.len() / self.from_size);
            work.checked
                .iter()
                .try_for_each(|&index| work.plan.steps[index].check(block, elements, work.loss))
        })
    }

    /// Converts the whole elements of `source`, which need no alignment. Every byte of them in `target` is
    /// written but for kept fields and slots; padding is zeroed, or copied where the layouts agree.
    ///
    /// # Panics
    /// If `target` has room for fewer elements.
    #[inline]
    pub fn apply(&self, source: &[u8], target: &mut [u8]) {
        match &self.work {
            None => target[..source.len()].copy_from_slice(source),
            Some(work) => self.apply_steps(work, source, target),
        }
    }

    fn apply_steps(&self, work: &Work, source: &[u8], target: &mut [u8]) {
        let count = source.len().checked_div(self.from_size).unwrap_or(0);
        let mut done = 0;
        while done < count {
            let elements = self.elements(work.block_elements.min(count - done));
            let (source, target) = (&source[done * self.from_size..], &mut target[done * self.to_size..]);
            work.plan.steps.iter().for_each(|step| step.apply(source, target, elements));
            done += elements.count;
        }
    }

    fn elements(&self, count: usize) -> Repeat {
        Repeat { count, from_stride: self.from_size, to_stride: self.to_size }
    }
}
