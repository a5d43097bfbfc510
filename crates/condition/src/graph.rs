//! The typed operations of a condition. Each comes after its operands.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::{Intervals, Kind, Number, NumberColumn, TextColumn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(usize);

#[derive(Clone)]
pub(crate) struct Node {
    pub kind: Kind,
    pub op: Op,
    pub operands: Vec<NodeId>,
}

/// Operands have the node's own kind, unless said otherwise.
#[derive(Clone)]
pub(crate) enum Op {
    Constant(Number),
    Load(NumberColumn),
    /// The first eight bytes of a fixed-length string, as a `uint64` that sorts as they do.
    Prefix(TextColumn),
    /// To a float, or to a kind that holds the operand's values.
    Cast,
    Unary(Unary),
    Binary(Binary),
    /// On integers, whose result may pass 64 bits.
    Checked(Binary),
    /// A function of one or two floats, worked out in double precision.
    Math(fn(f64, f64) -> f64),
    /// The second operand where the first, a boolean, is true, else the third.
    Choose,
    /// Of two numbers of one kind, or of any two kinds of 8 bytes or more.
    Compare(Comparison),
    /// Whether the key of a number of any kind is in the set.
    Within(Intervals<u64>),
    TextWithin(TextColumn, Intervals<Vec<u8>>),
    TextCompare(Comparison, [TextColumn; 2]),
    /// Whether the first holds the second.
    TextContains([Text; 2]),
    Not,
    All,
    Any,
}

#[derive(Clone)]
pub(crate) enum Text {
    Column(TextColumn),
    Constant(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unary {
    Negate,
    Absolute,
    Sign,
    SquareRoot,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    /// With the divisor's sign.
    Modulo,
    /// With the dividend's sign.
    Remainder,
    Power,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Minimum,
    Maximum,
    NextAfter,
}

impl Binary {
    /// Whether its result can lie outside an integer type that holds both operands.
    pub fn grows(self) -> bool {
        use Binary::*;
        matches!(self, Add | Subtract | Multiply | FloorDivide | Power | ShiftLeft)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    /// The same relation, with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            Self::Greater => Self::Less,
            Self::Equal | Self::Unequal => self,
        }
    }

    #[inline(always)]
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::Equal => order == Some(Ordering::Equal),
            Self::Unequal => order != Some(Ordering::Equal),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
            Self::Greater => order.is_some_and(Ordering::is_gt),
        }
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    loads: HashMap<NumberColumn, NodeId>,
}

impl Graph {
    pub fn push(&mut self, kind: Kind, op: Op, operands: &[NodeId]) -> NodeId {
        self.nodes.push(Node { kind, op, operands: operands.to_vec() });
        NodeId(self.nodes.len() - 1)
    }

    /// A column has one node, so that the tests of it can be merged.
    pub fn load(&mut self, column: NumberColumn) -> NodeId {
        if let Some(&id) = self.loads.get(&column) {
            return id;
        }
        let id = self.push(column.kind, Op::Load(column), &[]);
        self.loads.insert(column, id);
        id
    }

    pub fn constant(&self, id: NodeId) -> Option<Number> {
        if let Op::Constant(value) = self[id].op { Some(value) } else { None }
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}
