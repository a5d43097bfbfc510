//! The language: Python's expressions, as far as they make sense for columns.

mod parse;
mod token;

pub(crate) use parse::parse;
use token::Token;

use crate::error::Span;
use crate::graph::{Binary, Comparison};
use crate::{Result, Value};

pub(crate) struct Expr {
    pub form: Form,
    pub operands: Vec<Expr>,
    /// The operator, name or literal.
    pub span: Span,
    depth: usize,
    pub bracketed: bool,
}

pub(crate) enum Form {
    Literal(Value),
    Name(String),
    /// A column's path between backticks.
    Quoted(String),
    Field(String),
    /// An array, then its subscripts.
    Element,
    Call(String),
    List,
    Plus,
    Minus,
    Invert,
    Not,
    IsNull,
    /// Folded from the left over two or more operands.
    Binary(Binary),
    And,
    Or,
    /// One relation between each operand and the next.
    Chain(Vec<(Relation, Span)>),
}

#[derive(Clone, Copy)]
pub(crate) enum Relation {
    Compare(Comparison),
    In,
    NotIn,
}

pub(crate) fn names(text: &str, with_quoted: bool) -> Result<Vec<String>> {
    let name = |(token, _)| match token {
        Token::Name(name) => Some(name),
        Token::Quoted(path) => with_quoted.then_some(path),
        _ => None,
    };
    Ok(token::split(text)?.into_iter().filter_map(name).collect())
}
