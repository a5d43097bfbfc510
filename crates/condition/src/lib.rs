//! Conditions on a table's rows. No I/O and no threads.
//!
//! ```text
//! text --syntax--> tree --bind--> typed graph --logic--> AND/OR of tests --run--> row numbers
//! ```
//! Floats have NumPy 2's types and results. Integer arithmetic, and comparisons with an integer, are exact.

mod bind;
mod column;
mod error;
mod graph;
mod intervals;
mod key;
mod logic;
mod meaning;
mod number;
mod range;
mod run;
mod syntax;
mod value;

use hyperslab_format::message::Datatype;

pub use column::{Column, NumberColumn, TextColumn, field, paths};
pub use error::{Error, ErrorKind, Result};
pub use intervals::Intervals;
pub use key::NAN_KEY;
pub use logic::Logic;
pub use meaning::{Categories, Meaning, Meanings, NullMark, UtcOffset};
pub use number::{Kind, Number};
pub use run::{Cells, Matcher, Overflow, Rows, Texts};
pub use value::{Time, Value, Variables};

/// The longest condition, in bytes. A long list belongs in a variable.
pub const LONGEST: usize = 1 << 16;
/// How deep brackets, calls and signs may nest.
pub const DEEPEST_NESTING: usize = 100;
/// How many operations may lie between a column and the result. A run of one operator counts as one.
pub const DEEPEST: usize = 400;

/// A condition, bound to a type of row and to the values of its variables.
pub struct Condition {
    logic: Logic,
    plan: run::Plan,
}

impl Condition {
    /// `row` is the compound type as the file stores it.
    pub fn new(text: &str, row: &Datatype, variables: &Variables) -> Result<Self> {
        Self::with_meanings(text, row, variables, &Meanings::default())
    }

    pub fn with_meanings(
        text: &str,
        row: &Datatype,
        variables: &Variables,
        meanings: &Meanings,
    ) -> Result<Self> {
        let tree = syntax::parse(text).map_err(|error| error.within(text))?;
        let (graph, root) =
            bind::bind(&tree, row, variables, meanings).map_err(|error| error.within(text))?;
        let term = logic::Term::new(&graph, root);
        Ok(Self { logic: term.logic(&graph), plan: run::Plan::new(&graph, &term)? })
    }

    /// The names in `text` that may stand for variables.
    pub fn names(text: &str) -> Result<Vec<String>> {
        syntax::names(text, false).map_err(|error| error.within(text))
    }

    /// The names and paths in `text` that may stand for columns.
    pub fn paths(text: &str) -> Result<Vec<String>> {
        syntax::names(text, true).map_err(|error| error.within(text))
    }

    /// The offsets in the row at which it reads, ascending.
    pub fn offsets(&self) -> Vec<usize> {
        let mut offsets = self.plan.offsets();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }

    /// What an index can know of the condition.
    pub fn logic(&self) -> &Logic {
        &self.logic
    }

    /// The working memory with which one thread tests rows.
    pub fn matcher(&self) -> Matcher<'_> {
        Matcher::new(&self.plan)
    }
}
