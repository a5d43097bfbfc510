//! A condition's tests, compiled.

use super::mask::Membership;
use super::program::Program;
use crate::graph::{Graph, Op};
use crate::key::signed_key;
use crate::logic::Term;
use crate::{Error, Intervals, Kind, Result, TextColumn};

/// Each test works out what it needs by itself, so a short condition could ask for very many steps.
const MOST_STEPS: usize = 1 << 18;
const MOST_REGISTERS: usize = 1 << 12;

pub(crate) struct Plan {
    pub(super) cost: f32,
    pub(super) registers: usize,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Group { all: bool, terms: Vec<Plan> },
    Test(Program, Membership),
}

impl Plan {
    pub fn new(graph: &Graph, term: &Term) -> Result<Self> {
        Self::of(graph, term, &mut 0)
    }

    fn of(graph: &Graph, term: &Term, steps: &mut usize) -> Result<Self> {
        Ok(match term {
            Term::Group { all, terms } => Self::group(
                *all,
                terms.iter().map(|term| Self::of(graph, term, steps)).collect::<Result<_>>()?,
            ),
            Term::Numbers(id, set) => {
                let program = Program::new(graph, *id);
                *steps += program.len();
                if *steps > MOST_STEPS || program.registers > MOST_REGISTERS {
                    return Err(Error::syntax(format!(
                        "a condition may take {MOST_STEPS} steps and hold {MOST_REGISTERS} values at once"
                    )));
                }
                Self::test(program, set)
            }
            Term::Texts(column, set) => Self::texts(*column, set),
        })
    }

    pub fn offsets(&self) -> Vec<usize> {
        match &self.shape {
            Shape::Group { terms, .. } => terms.iter().flat_map(Self::offsets).collect(),
            Shape::Test(program, _) => program.offsets().collect(),
        }
    }

    fn group(all: bool, mut terms: Vec<Self>) -> Self {
        terms.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let cost = terms.iter().map(|term| term.cost).sum();
        let registers = terms.iter().map(|term| term.registers).max().unwrap_or(0);
        Self { cost, registers, shape: Shape::Group { all, terms } }
    }

    fn test(program: Program, set: &Intervals<u64>) -> Self {
        let test = Membership::new(set);
        Self {
            cost: program.cost() + test.cost(),
            registers: program.registers,
            shape: Shape::Test(program, test),
        }
    }

    /// Prefixes settle most rows, and only the rest have their whole strings compared.
    fn texts(column: TextColumn, set: &Intervals<Vec<u8>>) -> Self {
        let prefix = |set: &_| Self::test(Program::single(Op::Prefix(column), Kind::Unsigned(8)), set);
        let whole = || {
            let program = Program::single(Op::TextWithin(column, set.clone()), Kind::Bool);
            Self::test(program, &Intervals::between(signed_key(1), None))
        };
        match column.prefixes(set).zip(column.prefixes(&set.clone().complement())) {
            None => whole(),
            Some(((inside, true), _)) => prefix(&inside),
            Some(((maybe_inside, _), (maybe_outside, _))) => {
                let inside = Self::group(false, vec![prefix(&maybe_outside.complement()), whole()]);
                Self::group(true, vec![prefix(&maybe_inside), inside])
            }
        }
    }
}
