//! Builds the tree by precedence climbing, with Python's precedences.

use super::token::{self, Token};
use super::{Expr, Form, Relation};
use crate::error::Span;
use crate::graph::{Binary, Comparison};
use crate::{DEEPEST, DEEPEST_NESTING, Error, Result};

const NOT: u8 = 3;
const RELATION: u8 = 4;
const SIGN: u8 = 11;

pub(crate) fn parse(text: &str) -> Result<Expr> {
    let mut parser = Parser { tokens: token::split(text)?, at: 0, nesting: 0 };
    let tree = parser.expression(0)?;
    match parser.peek() {
        Token::End => Ok(tree),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser {
    tokens: Vec<(Token, Span)>,
    at: usize,
    nesting: usize,
}

impl Parser {
    fn peek(&self) -> &Token {
        &self.tokens[self.at].0
    }

    fn span(&self) -> Span {
        self.tokens[self.at].1.clone()
    }

    fn symbol(&self) -> &'static str {
        if let Token::Symbol(symbol) = self.peek() { symbol } else { "" }
    }

    fn take(&mut self, symbol: &str) -> bool {
        let found = self.symbol() == symbol;
        self.at += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Error {
        let word = if let Token::Name(name) = self.peek() { name.to_lowercase() } else { String::new() };
        // SQL's words.
        let advice = match &word[..] {
            "and" | "or" | "not" | "in" => format!("; write '{word}' in lower case"),
            "between" => "; write a range as 1 <= x <= 9".into(),
            "like" | "ilike" => "; use startswith(x, 'start') or 'part' in x".into(),
            _ => String::new(),
        };
        Error::syntax(format!("expected {what}{advice}")).at(&self.span())
    }

    /// Takes the operators that bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Result<Expr> {
        self.nesting += 1;
        if self.nesting > DEEPEST_NESTING {
            return Err(
                Error::syntax(format!("a condition may nest {DEEPEST_NESTING} deep")).at(&self.span())
            );
        }
        let mut left = self.operand()?;
        loop {
            let (symbol, span) = (self.symbol(), self.span());
            if least <= RELATION && relation(symbol).is_some() {
                left = self.chain(left)?;
                continue;
            }
            if least <= RELATION && self.take_word(&["is"]) {
                left = self.null_test(left, span)?;
                continue;
            }
            let Some((level, form)) = infix(symbol).filter(|(level, _)| *level >= least) else { break };
            let mut operands = vec![left];
            while self.take(symbol) {
                operands.push(self.expression(if symbol == "**" { SIGN } else { level + 1 })?);
            }
            left = node(form, operands, span)?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    /// These are no keywords, so that columns can have such names.
    fn take_word(&mut self, words: &[&str]) -> bool {
        let found =
            matches!(self.peek(), Token::Name(name) if words.iter().any(|it| name.eq_ignore_ascii_case(it)));
        self.at += usize::from(found);
        found
    }

    /// What follows `is`.
    fn null_test(&mut self, subject: Expr, span: Span) -> Result<Expr> {
        let is_negated = self.take("not") || self.take_word(&["not"]);
        if !self.take_word(&["null", "none"]) {
            return Err(self.expected("'null' or 'not null'"));
        }
        let test = node(Form::IsNull, vec![subject], span.clone())?;
        if is_negated { node(Form::Not, vec![test], span) } else { Ok(test) }
    }

    fn chain(&mut self, first: Expr) -> Result<Expr> {
        let (mut operands, mut relations, span) = (vec![first], Vec::new(), self.span());
        while let Some(relation) = relation(self.symbol()) {
            relations.push((relation, self.span()));
            self.at += 1;
            if matches!(relation, Relation::NotIn) && !self.take("in") {
                return Err(self.expected("'in'"));
            }
            operands.push(self.expression(RELATION + 1)?);
        }
        // Python reads `a > 1 & b < 2` as `a > (1 & b) < 2`, which nobody means.
        let is_slip = |inner: &&Expr| {
            !inner.bracketed && matches!(inner.form, Form::Binary(Binary::And | Binary::Or | Binary::Xor))
        };
        if let Some(slip) = operands[1..relations.len()].iter().find(is_slip) {
            let message = "this binds more tightly than the comparisons; put each of them in brackets";
            return Err(Error::syntax(message).at(&slip.span));
        }
        node(Form::Chain(relations), operands, span)
    }

    fn operand(&mut self) -> Result<Expr> {
        let span = self.span();
        let (form, level) = match self.symbol() {
            "not" => (Form::Not, NOT),
            "-" => (Form::Minus, SIGN),
            "+" => (Form::Plus, SIGN),
            "~" => (Form::Invert, SIGN),
            _ => return self.atom().and_then(|atom| self.suffixes(atom)),
        };
        self.at += 1;
        node(form, vec![self.expression(level)?], span)
    }

    fn atom(&mut self) -> Result<Expr> {
        let (token, span) = self.tokens[self.at].clone();
        self.at += 1;
        match token {
            Token::Literal(value) => node(Form::Literal(value), Vec::new(), span),
            Token::Quoted(path) => node(Form::Quoted(path), Vec::new(), span),
            Token::Name(name) if self.take("(") => node(Form::Call(name), self.items(")")?.0, span),
            Token::Name(name) => node(Form::Name(name), Vec::new(), span),
            Token::Symbol("[") => node(Form::List, self.items("]")?.0, span),
            Token::Symbol("(") => match self.items(")")? {
                (mut items, false) if items.len() == 1 => Ok(Expr { bracketed: true, ..items.remove(0) }),
                (items, _) => node(Form::List, items, span),
            },
            _ => Err(Error::syntax("expected a column, a variable or a value").at(&span)),
        }
    }

    fn suffixes(&mut self, mut whole: Expr) -> Result<Expr> {
        loop {
            let span = self.span();
            if self.take("[") {
                let operands = [whole].into_iter().chain(self.items("]")?.0).collect();
                whole = node(Form::Element, operands, span)?;
            } else if self.take(".") {
                let (Token::Name(name) | Token::Quoted(name)) = self.peek() else {
                    return Err(self.expected("a field's name"));
                };
                let (name, span) = (name.clone(), self.span());
                self.at += 1;
                whole = match self.take("(") {
                    true => {
                        node(Form::Call(name), [whole].into_iter().chain(self.items(")")?.0).collect(), span)?
                    }
                    false => node(Form::Field(name), vec![whole], span)?,
                };
            } else {
                return Ok(whole);
            }
        }
    }

    /// The expressions before a closing bracket, and whether a comma ends them.
    fn items(&mut self, close: &str) -> Result<(Vec<Expr>, bool)> {
        let (mut items, mut comma) = (Vec::new(), true);
        while !self.take(close) {
            if !comma {
                return Err(self.expected(&format!("an operator or '{close}'")));
            }
            items.push(self.expression(0)?);
            comma = self.take(",");
        }
        Ok((items, comma))
    }
}

fn node(form: Form, operands: Vec<Expr>, span: Span) -> Result<Expr> {
    let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
    if depth > DEEPEST {
        return Err(Error::syntax(format!("a condition may be {DEEPEST} operations deep")).at(&span));
    }
    Ok(Expr { form, operands, span, depth, bracketed: false })
}

fn relation(symbol: &str) -> Option<Relation> {
    Some(Relation::Compare(match symbol {
        "<" => Comparison::Less,
        "<=" => Comparison::AtMost,
        "==" => Comparison::Equal,
        "!=" => Comparison::Unequal,
        ">=" => Comparison::AtLeast,
        ">" => Comparison::Greater,
        "in" => return Some(Relation::In),
        "not" => return Some(Relation::NotIn),
        _ => return None,
    }))
}

fn infix(symbol: &str) -> Option<(u8, Form)> {
    let (level, operator) = match symbol {
        "or" => return Some((1, Form::Or)),
        "and" => return Some((2, Form::And)),
        "|" => (5, Binary::Or),
        "^" => (6, Binary::Xor),
        "&" => (7, Binary::And),
        "<<" => (8, Binary::ShiftLeft),
        ">>" => (8, Binary::ShiftRight),
        "+" => (9, Binary::Add),
        "-" => (9, Binary::Subtract),
        "*" => (10, Binary::Multiply),
        "/" => (10, Binary::Divide),
        "//" => (10, Binary::FloorDivide),
        "%" => (10, Binary::Modulo),
        "**" => (12, Binary::Power),
        _ => return None,
    };
    Some((level, Form::Binary(operator)))
}
