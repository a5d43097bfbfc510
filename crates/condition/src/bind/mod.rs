//! Resolves names, gives every operation its type, and works out what is constant.

mod arithmetic;
mod categories;
mod compare;
mod complex;
mod decimals;
mod functions;
mod integers;
mod names;
mod nulls;
mod times;

use std::collections::HashMap;

use hyperslab_format::message::Datatype;

use crate::column::Clock;
use crate::graph::{Binary, Graph, NodeId, Op, Text};
use crate::range::Range;
use crate::syntax::{Expr, Form};
use crate::{Categories, Error, Kind, Meanings, Number, Result, TextColumn, Time, Value, Variables, run};

/// What a part of the condition stands for.
#[derive(Clone)]
enum Bound {
    Real(Real),
    Complex([Real; 2]),
    /// An integer, and how many of its digits are after the point.
    Decimal(Real, i32),
    /// A column of [long decimals](crate::Meaning::scale), and how many of their digits are after the point.
    LongDecimal(TextColumn, i32),
    Text(Text),
    Time(Time),
    Times(NodeId, Clock),
    List(Vec<Bound>),
}

#[derive(Clone, Copy)]
enum Real {
    Weak(Number),
    Node(NodeId),
}

impl Bound {
    fn describe(&self) -> &'static str {
        match self {
            Self::Real(_) | Self::Decimal(..) => "a number",
            Self::LongDecimal(..) => "a column of long decimals",
            Self::Complex(_) => "a complex number",
            Self::Text(_) => "a string",
            Self::Time(Time { is_duration: true, .. }) | Self::Times(_, Clock { is_duration: true, .. }) => {
                "a duration"
            }
            Self::Time(_) | Self::Times(..) => "a time",
            Self::List(_) => "a list",
        }
    }

    fn real(&self) -> Result<Real> {
        match self {
            Self::Real(real) => Ok(*real),
            Self::LongDecimal(..) => Err(decimals::too_long()),
            _ => Err(Error::mistyped(format!("this needs a real number, not {}", self.describe()))),
        }
    }
}

impl From<NodeId> for Bound {
    fn from(id: NodeId) -> Self {
        Self::Real(Real::Node(id))
    }
}

struct Binder<'a> {
    graph: Graph,
    /// Of the results of integer arithmetic.
    ranges: HashMap<NodeId, Range>,
    /// The node that says where a node is not null, unless that is everywhere.
    known: HashMap<NodeId, Option<NodeId>>,
    known_texts: HashMap<TextColumn, NodeId>,
    /// What [`Self::surely`] has given.
    sure: HashMap<(NodeId, bool), NodeId>,
    zones: HashMap<NodeId, &'a str>,
    /// By the offset of a column's values.
    categories: HashMap<usize, &'a Categories>,
    meanings: &'a Meanings<'a>,
    row: &'a Datatype,
    variables: &'a Variables,
}

/// The graph, and its boolean result.
pub(crate) fn bind(
    tree: &Expr,
    row: &Datatype,
    variables: &Variables,
    meanings: &Meanings,
) -> Result<(Graph, NodeId)> {
    let mut binder = Binder {
        graph: Graph::default(),
        ranges: HashMap::new(),
        known: HashMap::new(),
        known_texts: HashMap::new(),
        sure: HashMap::new(),
        zones: HashMap::new(),
        categories: HashMap::new(),
        meanings,
        row,
        variables,
    };
    let root =
        binder.bind(tree).and_then(|root| binder.boolean(&root)).map_err(|error| error.at(&tree.span))?;
    let root = binder.surely(root, true);
    Ok((binder.graph, root))
}

impl Binder<'_> {
    fn bind(&mut self, expr: &Expr) -> Result<Bound> {
        let mut operands = Vec::new();
        if !matches!(expr.form, Form::Field(_) | Form::Element | Form::IsNull) {
            for operand in &expr.operands {
                operands.push(self.bind(operand)?);
            }
        }
        self.apply(expr, operands).map_err(|error| error.at(&expr.span))
    }

    // Apart from `bind`, to keep that function's frame small: it recurses.
    #[inline(never)]
    fn apply(&mut self, expr: &Expr, mut operands: Vec<Bound>) -> Result<Bound> {
        match &expr.form {
            Form::Literal(value) => self.value(value),
            Form::Name(name) => self.name(name),
            Form::Quoted(_) | Form::Field(_) | Form::Element => self.column(expr),
            Form::Call(name) => {
                let arguments = operands.iter().map(|it| self.inexact(it)).collect::<Result<Vec<_>>>()?;
                self.call(name, &arguments)
            }
            Form::IsNull => self.null_test(&expr.operands[0]).map(Bound::from),
            Form::List => Ok(Bound::List(operands)),
            Form::Plus => self.parts(&operands[0]).map(|_| operands.remove(0)),
            Form::Minus => self.negate(&operands[0]),
            Form::Invert => self.invert(operands[0].real()?).map(Bound::Real),
            Form::Not => self.logical(Op::Not, expr, &operands),
            Form::And => self.logical(Op::All, expr, &operands),
            Form::Or => self.logical(Op::Any, expr, &operands),
            // One node for the whole run: folded, it would be as deep as it is long, and the logic recurses.
            Form::Binary(operator @ (Binary::And | Binary::Multiply | Binary::Or | Binary::Add))
                if operands.iter().all(|operand| self.boolean(operand).is_ok()) =>
            {
                let all = matches!(operator, Binary::And | Binary::Multiply);
                self.logical(if all { Op::All } else { Op::Any }, expr, &operands)
            }
            Form::Binary(operator) => {
                let first = operands.remove(0);
                operands.iter().try_fold(first, |left, right| self.binary(*operator, &left, right))
            }
            Form::Chain(relations) => {
                let mut links = Vec::new();
                let pairs = operands.windows(2).zip(&expr.operands[1..]);
                for ((relation, span), (pair, right)) in relations.iter().zip(pairs) {
                    let link = self.relate(*relation, &pair[0], &pair[1], right);
                    links.push(link.map_err(|error| error.at(span))?);
                }
                Ok(self.emit(Kind::Bool, Op::All, &links).into())
            }
        }
    }

    fn logical(&mut self, op: Op, expr: &Expr, operands: &[Bound]) -> Result<Bound> {
        let checked = operands.iter().zip(&expr.operands);
        let checked =
            checked.map(|(operand, source)| self.boolean(operand).map_err(|error| error.at(&source.span)));
        let operands = checked.collect::<Result<Vec<_>>>()?;
        Ok(self.emit(Kind::Bool, op, &operands).into())
    }

    fn value(&mut self, value: &Value) -> Result<Bound> {
        Ok(match value {
            Value::Weak(number) => Bound::Real(Real::Weak(*number)),
            Value::Typed(kind, number) => self.node(Real::Weak(*number), *kind).into(),
            Value::Complex(real, imaginary) => {
                Bound::Complex([real, imaginary].map(|&x| Real::Weak(Number::Float(x))))
            }
            Value::Decimal(digits, scale) => Bound::Decimal(Real::Weak(Number::Int(*digits)), *scale),
            Value::Text(text) => Bound::Text(Text::Constant(text.clone())),
            Value::Time(time) => Bound::Time(*time),
            Value::List(items) => {
                Bound::List(items.iter().map(|item| self.value(item)).collect::<Result<_>>()?)
            }
        })
    }

    fn boolean(&self, bound: &Bound) -> Result<NodeId> {
        match bound {
            Bound::Real(Real::Node(id)) if self.graph[*id].kind == Kind::Bool => Ok(*id),
            _ => Err(Error::mistyped(format!("this is {}, where true or false is needed", bound.describe()))),
        }
    }

    fn truth(&mut self, truth: bool) -> NodeId {
        self.node(Real::Weak(Number::Int(truth.into())), Kind::Bool)
    }

    /// Adds an operation, or its result if the operands are constant.
    fn emit(&mut self, kind: Kind, op: Op, operands: &[NodeId]) -> NodeId {
        if let (Op::All | Op::Any, &[only]) = (&op, operands) {
            return only;
        }
        let id = self.graph.push(kind, op, operands);
        if operands.is_empty() || operands.iter().any(|&operand| self.graph.constant(operand).is_none()) {
            return id;
        }
        run::evaluate_constant(&self.graph, id)
            .map_or(id, |value| self.graph.push(kind, Op::Constant(value), &[]))
    }

    /// The number as a node of `kind`, which is a float or holds its values.
    fn node(&mut self, real: Real, kind: Kind) -> NodeId {
        match real {
            Real::Weak(value) => self.graph.push(kind, Op::Constant(value.cast(kind)), &[]),
            Real::Node(id) if self.graph[id].kind == kind => id,
            Real::Node(id) => self.emit(kind, Op::Cast, &[id]),
        }
    }

    fn kind(&self, real: Real) -> Kind {
        match real {
            Real::Weak(value) => value.kind(),
            Real::Node(id) => self.graph[id].kind,
        }
    }

    fn constant(&self, real: Real) -> Option<Number> {
        match real {
            Real::Weak(value) => Some(value),
            Real::Node(id) => self.graph.constant(id),
        }
    }

    /// `numpy.result_type`, except that integers never become floats.
    fn common_kind(&self, a: Real, b: Real) -> Kind {
        let kind = match (a, b) {
            (Real::Weak(weak), Real::Node(id)) | (Real::Node(id), Real::Weak(weak)) => {
                self.graph[id].kind.adopt(weak)
            }
            _ => self.kind(a).promote(self.kind(b)),
        };
        if kind.is_float() && self.is_integer(a) && self.is_integer(b) { Kind::WIDE } else { kind }
    }
}
