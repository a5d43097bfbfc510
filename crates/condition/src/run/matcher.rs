//! Runs the tests in the order that has lately been cheapest, each only on the rows still in question.

use hyperslab_memory::Instructions;

use super::BATCH;
use super::lane::{Register, with_lane};
use super::mask::{Mask, Membership};
use super::overflow::{Overflowed, union};
use super::plan::{Plan, Shape};
use super::program::Program;
use super::rows::{Batch, Rows};
use super::text::Texts;
use crate::Kind;

/// How many batches pass between two sortings of a group's terms.
const SORT_EVERY: u32 = 16;
/// The cost of listing a row and fetching its bytes alone, in the units of [`Program::cost`].
const PICK_COST: f32 = 30.0;

/// Whether this row matches depends on an integer of more than 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow {
    pub row: usize,
}

/// A row that overflows in one term can still be settled by another, so the order of the terms never shows.
struct Verdict {
    passed: Mask,
    /// Rows that neither passed nor failed.
    overflowed: Overflowed,
}

impl Verdict {
    #[inline(always)]
    fn new(passed: Mask, overflowed: Option<Mask>) -> Self {
        match overflowed {
            Some(rows) if rows.count() > 0 => {
                Self { passed: passed.without(&rows), overflowed: Some(rows.into()) }
            }
            _ => Self { passed, overflowed: None },
        }
    }
}

/// A term, and how it has done on this thread.
struct Trial<'a> {
    plan: &'a Plan,
    terms: Vec<Trial<'a>>,
    batches: u32,
    rows_seen: f32,
    /// The rows that it spared the later terms of its group.
    rows_settled: f32,
}

impl<'a> Trial<'a> {
    fn new(plan: &'a Plan) -> Self {
        let terms = match &plan.shape {
            Shape::Group { terms, .. } => terms.iter().map(Self::new).collect(),
            Shape::Test(..) => Vec::new(),
        };
        Self { plan, terms, batches: 0, rows_seen: 0.0, rows_settled: 0.0 }
    }

    /// The cost of settling a row. A term that has seen none is taken to settle half.
    fn price(&self) -> f32 {
        self.plan.cost * (self.rows_seen + 2.0) / (self.rows_settled + 1.0)
    }

    /// Judges the `open` rows, `count` in number.
    fn run(&mut self, work: &mut Work<'_, '_>, open: &Mask, mut count: usize) -> Verdict {
        let all = match &self.plan.shape {
            Shape::Test(program, test) => return work.test(program, test, self.plan.cost, open, count),
            Shape::Group { all, .. } => *all,
        };
        let (mut unsettled, mut overflowed) = (*open, Overflowed::None);
        for term in &mut self.terms {
            if count == 0 {
                break;
            }
            let verdict = term.run(work, &unsettled, count);
            unsettled = match (all, &verdict.overflowed) {
                (true, None) => verdict.passed,
                (true, Some(rows)) => verdict.passed.or(rows),
                (false, _) => unsettled.without(&verdict.passed),
            };
            overflowed = union(overflowed, verdict.overflowed);
            let before = std::mem::replace(&mut count, unsettled.count());
            term.rows_seen += before as f32;
            term.rows_settled += (before - count) as f32;
        }
        self.batches = (self.batches + 1) % SORT_EVERY;
        if self.batches == 1 {
            self.terms.sort_by(|a, b| a.price().total_cmp(&b.price()));
            for term in &mut self.terms {
                (term.rows_seen, term.rows_settled) = (term.rows_seen * 0.9, term.rows_settled * 0.9);
            }
        }
        let passed = if all { unsettled } else { open.without(&unsettled) };
        Verdict::new(passed, overflowed.map(|rows| rows.and(&unsettled)))
    }
}

struct Work<'a, 'b> {
    simd: Instructions,
    rows: Rows<'a>,
    texts: Texts<'b>,
    registers: &'a mut [Register],
    picked: &'a mut Vec<u16>,
}

impl Work<'_, '_> {
    fn test(
        &mut self,
        program: &Program,
        test: &Membership,
        cost: f32,
        open: &Mask,
        count: usize,
    ) -> Verdict {
        let pick = count as f32 * (cost + PICK_COST) < self.rows.len() as f32 * cost;
        if pick {
            self.picked.clear();
            open.for_each(|row| self.picked.push(row as u16));
        }
        let batch = Batch { rows: self.rows, picked: pick.then_some(self.picked) };
        program.run(self.simd, &batch, self.texts, self.registers);
        let (register, kind) = program.result;
        let passed =
            with_lane!(kind, T => test.test::<T>(self.simd, self.registers[register].get(batch.len())));
        let open_rows = |places: Mask| {
            if !pick {
                return places.and(open);
            }
            let mut rows = Mask::default();
            places.for_each(|at| rows.set(batch.row(at)));
            rows
        };
        let overflowed = self.registers[register].overflowed.as_deref().copied();
        Verdict::new(open_rows(passed), overflowed.map(open_rows))
    }
}

/// Tests blocks of rows against a condition, and learns from each which terms to try first.
pub struct Matcher<'a> {
    root: Trial<'a>,
    simd: Instructions,
    registers: Vec<Register>,
    picked: Vec<u16>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        let registers = (0..plan.registers).map(|_| Register::with_room(BATCH)).collect();
        Self { root: Trial::new(plan), simd: Instructions::Best, registers, picked: Vec::new() }
    }

    /// Without the instructions that only some processors have. The results are the same.
    pub fn portable(self) -> Self {
        Self { simd: Instructions::Portable, ..self }
    }

    /// Appends the positions of the matching rows, ascending. There are fewer than 2^32 rows.
    pub fn find(&mut self, rows: &Rows<'_>, texts: Texts<'_>, hits: &mut Vec<u32>) -> Result<(), Overflow> {
        for start in (0..rows.len()).step_by(BATCH) {
            let len = BATCH.min(rows.len() - start);
            let (rows, registers) = (rows.slice(start..start + len), &mut self.registers);
            let mut work = Work { simd: self.simd, rows, texts, registers, picked: &mut self.picked };
            let Verdict { passed, overflowed } = self.root.run(&mut work, &Mask::first(len), len);
            if let Some(overflowed) = overflowed {
                return Err(Overflow {
                    row: start + (0..len).take_while(|&row| !overflowed.has(row)).count(),
                });
            }
            passed.for_each(|row| hits.push((start + row) as u32));
        }
        Ok(())
    }
}
