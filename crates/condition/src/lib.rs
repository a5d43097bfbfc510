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
mod number;
mod range;
mod run;
mod syntax;
mod value;

use hyperslab_format::message::Datatype;

pub use column::{Column, NumberColumn, TextColumn, field};
pub use error::{Error, ErrorKind, Result};
pub use intervals::Intervals;
pub use key::NAN_KEY;
pub use logic::Logic;
pub use number::{Kind, Number};
pub use run::{Matcher, Overflow, Rows, Texts};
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
    zoneless: Vec<usize>,
}

impl Condition {
    /// `row` is the compound type as the file stores it.
    pub fn new(text: &str, row: &Datatype, variables: &Variables) -> Result<Self> {
        let tree = syntax::parse(text).map_err(|error| error.within(text))?;
        let (graph, root, zoneless) =
            bind::bind(&tree, row, variables).map_err(|error| error.within(text))?;
        let term = logic::Term::new(&graph, root);
        Ok(Self { logic: term.logic(&graph), plan: run::Plan::new(&graph, &term)?, zoneless })
    }

    /// The names in `text` that may stand for variables.
    pub fn names(text: &str) -> Result<Vec<String>> {
        syntax::names(text).map_err(|error| error.within(text))
    }

    /// The offsets of the columns of times that it compares with text which names no zone.
    pub fn zoneless_times(&self) -> &[usize] {
        &self.zoneless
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
