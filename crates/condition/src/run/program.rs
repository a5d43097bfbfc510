//! The steps that work out one value of the graph.

use std::collections::{BTreeMap, HashMap};

use hyperslab_memory::Instructions;

use super::lane::Register;
use super::rows::{Batch, Rows};
use super::step::Step;
use super::text::Texts;
use crate::graph::{Graph, NodeId, Op};
use crate::{Kind, Number};

pub(super) struct Program {
    steps: Vec<Step>,
    pub registers: usize,
    /// The register and kind of the value.
    pub result: (usize, Kind),
}

impl Program {
    pub fn new(graph: &Graph, root: NodeId) -> Self {
        let mut uses = BTreeMap::from([(root, 1usize)]);
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            for &operand in &graph[id].operands {
                if *uses.entry(operand).and_modify(|count| *count += 1).or_insert(1) == 1 {
                    pending.push(operand);
                }
            }
        }
        let mut program = Self { steps: Vec::new(), registers: 0, result: (0, graph[root].kind) };
        let (mut homes, mut free) = (HashMap::new(), Vec::new());
        // Depth first, so that a value is worked out just before its first use and few are alive at once.
        let mut pending = vec![(root, 0)];
        while let Some((id, done)) = pending.pop() {
            let node = &graph[id];
            if let Some(&operand) = node.operands.get(done) {
                pending.push((id, done + 1));
                pending.extend((!homes.contains_key(&operand)).then_some((operand, 0)));
                continue;
            }
            let result = free.pop().unwrap_or(program.registers);
            program.registers = program.registers.max(result + 1);
            homes.insert(id, result);
            let operands =
                node.operands.iter().map(|operand| (homes[operand], graph[*operand].kind)).collect();
            for operand in &node.operands {
                if *uses.entry(*operand).and_modify(|count| *count -= 1).or_default() == 0 {
                    free.push(homes[operand]);
                }
            }
            program.steps.push(Step { op: node.op.clone(), kind: node.kind, operands, result });
            program.result.0 = result;
        }
        program
    }

    /// An operation without operands.
    pub fn single(op: Op, kind: Kind) -> Self {
        Self {
            steps: vec![Step { op, kind, operands: Vec::new(), result: 0 }],
            registers: 1,
            result: (0, kind),
        }
    }

    /// Those of the columns that it reads.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let offsets = self.steps.iter().flat_map(|step| match &step.op {
            Op::Load(column) => [Some(column.offset), None],
            Op::Prefix(column) => [Some(column.offset), None],
            other => super::text::columns(other).map(|column| Some(column?.offset)),
        });
        offsets.flatten()
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// About the time for a row, in tenths of a nanosecond.
    pub fn cost(&self) -> f32 {
        self.steps.iter().map(Step::cost).sum()
    }

    pub fn run(&self, simd: Instructions, batch: &Batch<'_>, texts: Texts<'_>, registers: &mut [Register]) {
        self.steps.iter().for_each(|step| step.run(simd, batch, texts, registers));
    }
}

/// The value of a node that reads no column, from the kernels that rows go through, unless it overflows.
pub(crate) fn evaluate_constant(graph: &Graph, id: NodeId) -> Option<Number> {
    let program = Program::new(graph, id);
    let mut registers: Vec<_> = (0..program.registers).map(|_| Register::with_room(1)).collect();
    let batch = Batch { rows: Rows::records(&[0], 1), picked: None };
    program.run(Instructions::Portable, &batch, &mut |_| {}, &mut registers);
    let result = &registers[program.result.0];
    result.overflowed.is_none().then(|| result.first(program.result.1))
}
