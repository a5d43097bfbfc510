//! Where a part lies in a source element and in a target element.

use hyperslab_format::message::Datatype;

/// `count` items, a fixed number of bytes apart on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    pub count: usize,
    pub from_stride: usize,
    pub to_stride: usize,
}

/// The offsets of a part, and the arrays that repeat it, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub from: usize,
    pub to: usize,
    pub repeats: Vec<Repeat>,
}

/// A part that is variable-length or a reference on either side, and so is left to the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub place: Place,
    pub from: Datatype,
    pub to: Datatype,
}

impl Place {
    /// Visits the source and target offset of each occurrence, in order, in the elements that start at `from` and `to`.
    #[inline]
    pub fn try_each<E>(
        &self,
        from: usize,
        to: usize,
        visit: &mut impl FnMut(usize, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.repeats.as_slice() {
            [] => visit(from + self.from, to + self.to),
            repeats => each(repeats, from + self.from, to + self.to, visit),
        }
    }

    /// Covers the occurrences in all `elements` with few evenly spaced runs.
    #[inline]
    pub(crate) fn runs(&self, elements: Repeat, visit: &mut impl FnMut(usize, usize, Repeat)) {
        runs(&self.repeats, self.from, self.to, elements, visit);
    }
}

fn each<E>(
    repeats: &[Repeat],
    from: usize,
    to: usize,
    visit: &mut impl FnMut(usize, usize) -> Result<(), E>,
) -> Result<(), E> {
    let Some((outer, inner)) = repeats.split_last() else { return visit(from, to) };
    (0..outer.count)
        .try_for_each(|i| each(inner, from + i * outer.from_stride, to + i * outer.to_stride, visit))
}

fn runs(
    repeats: &[Repeat],
    from: usize,
    to: usize,
    run: Repeat,
    visit: &mut impl FnMut(usize, usize, Repeat),
) {
    let Some((&next, inner)) = repeats.split_last() else { return visit(from, to, run) };
    if next.count * next.from_stride == run.from_stride && next.count * next.to_stride == run.to_stride {
        return runs(inner, from, to, Repeat { count: run.count * next.count, ..next }, visit);
    }
    let (short, long) = if next.count < run.count { (next, run) } else { (run, next) };
    for i in 0..short.count {
        runs(inner, from + i * short.from_stride, to + i * short.to_stride, long, visit);
    }
}
