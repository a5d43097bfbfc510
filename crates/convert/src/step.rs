//! What is done to one part of each element.

use hyperslab_format::message::Padding;

use crate::enums::Renumbering;
use crate::number::Cast;
use crate::strings::clear_after_terminator;
use crate::{Error, Loss, Place, Repeat, check_string, read_string, strided, write_string};

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Copy,
    Swap,
    Zero,
    Number(Cast),
    Renumber(Renumbering),
    String { from: Padding, to: Padding },
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub operation: Operation,
    pub place: Place,
    pub from_size: usize,
    pub to_size: usize,
    /// The fields that hold the part, innermost first, for messages.
    pub path: Vec<Vec<u8>>,
}

impl Step {
    pub fn new(operation: Operation, from_size: usize, to_size: usize) -> Self {
        Self { operation, place: Place::default(), from_size, to_size, path: Vec::new() }
    }

    pub fn is_plain_copy(&self) -> bool {
        matches!(self.operation, Operation::Copy) && self.place.repeats.is_empty()
    }

    pub fn can_lose(&self) -> bool {
        match &self.operation {
            Operation::Copy | Operation::Swap | Operation::Zero => false,
            Operation::Number(cast) => cast.can_lose(),
            Operation::Renumber(_) => true,
            Operation::String { from, to } => {
                self.to_size < self.from_size || (*to == Padding::Terminated && from != to)
            }
        }
    }

    pub fn apply(&self, source: &[u8], target: &mut [u8], elements: Repeat) {
        self.place
            .runs(elements, &mut |from, to, run| self.apply_run(&source[from..], &mut target[to..], run));
    }

    fn apply_run(&self, source: &[u8], target: &mut [u8], run: Repeat) {
        let (from_size, size) = (self.from_size, self.to_size);
        match &self.operation {
            Operation::Copy => strided::copy(source, target, size, run),
            Operation::Swap => strided::swap(source, target, size, run),
            Operation::Zero => strided::zero(target, size, run),
            Operation::Number(cast) => cast.apply(source, target, run),
            Operation::Renumber(names) => {
                strided::zip((source, from_size), (target, size), run, |from, to| names.apply(from, to));
            }
            // How every string of a PyTables table is read.
            Operation::String { from: Padding::Terminated, to: Padding::Nuls } if from_size == size => {
                strided::copy(source, target, size, run);
                (0..run.count).for_each(|i| clear_after_terminator(&mut target[i * run.to_stride..][..size]));
            }
            Operation::String { from, to } => {
                strided::zip((source, from_size), (target, size), run, |source, target| {
                    write_string(read_string(source, *from), target, *to);
                });
            }
        }
    }

    pub fn check(&self, source: &[u8], elements: Repeat, loss: Loss) -> Result<(), Error> {
        let mut result = Ok(());
        self.place.runs(elements, &mut |from, _, run| {
            if result.is_ok() {
                result = self.check_run(&source[from..], run, loss);
            }
        });
        result.map_err(|error| self.path.iter().fold(error, |error, name| error.in_field(name)))
    }

    fn check_run(&self, source: &[u8], run: Repeat, loss: Loss) -> Result<(), Error> {
        let mut items = strided::items(source, self.from_size, run);
        match &self.operation {
            Operation::Copy | Operation::Swap | Operation::Zero => Ok(()),
            Operation::Number(cast) if loss == Loss::RefuseFractions => {
                cast.check(source, run).and_then(|()| cast.check_fractions(source, run))
            }
            Operation::Number(cast) => cast.check(source, run),
            Operation::Renumber(names) => items.try_for_each(|item| names.check(item)),
            Operation::String { from, to } => {
                items.try_for_each(|item| check_string(read_string(item, *from), self.to_size, *to))
            }
        }
    }
}
