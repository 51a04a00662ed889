//! Turns a branch whose arms compute little and meet again at once into `select`s.
//!
//! Both arms then always run, so they may hold only cheap instructions without effects, and lose their promises.

use super::SimplifyCfg;
use luffer_ir::{BOOL, Block, Edge, Flags, FloatCondition, Function, Inst, InstData, Opcode, PTR, Value};

/// What the two arms and the `select`s may cost together, in simple instructions.
const BUDGET: u32 = 6;
/// A branch that goes one way this many times as often as the other is well predicted, and stays.
const LOPSIDED: u32 = 16;

/// One way from the branch to the meeting: the block on the way, if any, and the edge that arrives.
#[derive(Clone, Copy)]
struct Arm {
    through: Option<Block>,
    arrival: Edge,
    cost: u32,
}

fn speculation_cost(function: &Function, inst: Inst) -> Option<u32> {
    use Opcode::*;
    let is_narrow = |value: Value| function.type_of(value).bits() <= 64;
    let cost = match function.opcode(inst) {
        Truncate => 0,
        Add | Sub | Neg | And | Or | Xor | Not | ShiftLeft | SignedShiftRight | UnsignedShiftRight | RotateLeft
        | RotateRight | Compare | ZeroExtend | SignExtend | PtrAdd | PtrToInt | IntToPtr | Select | FloatCompare => 1,
        Mul => 2,
        _ => return None,
    };
    (is_narrow(function.result(inst)) && function.operands(inst).iter().all(|&value| is_narrow(value))).then_some(cost)
}

/// Whether a `select` of two floats is their minimum or maximum, which machines have an instruction for.
fn picks_extreme(function: &Function, test: Value, yes: Value, no: Value) -> bool {
    let Some(data) = function.defining_inst(test).map(|inst| function.data(inst)) else { return false };
    data.opcode == Opcode::FloatCompare
        && matches!(data.float_condition(), FloatCondition::Less | FloatCondition::Greater)
        && [[yes, no], [no, yes]].contains(&[data.operand(0), data.operand(1)])
}

impl SimplifyCfg {
    pub(super) fn convert_diamond(&mut self, function: &mut Function, block: Block) {
        let branch = function.terminator(block);
        let (test, edges) = (function.data(branch).operand(0), [0, 1].map(|index| function.edges(block)[index]));
        let [yes, no] = edges.map(|edge| self.arm(function, edge));
        let (light, heavy) = (edges[0].weight.min(edges[1].weight), edges[0].weight.max(edges[1].weight));
        if yes.arrival.target != no.arrival.target || heavy / LOPSIDED > light {
            return;
        }
        let pair = |function: &Function, index: usize| {
            [yes, no].map(|arm| function.resolve(function.list(arm.arrival.arguments)[index]))
        };
        let mut cost = yes.cost + no.cost;
        for [a, b] in (0..yes.arrival.arguments.len()).map(|index| pair(function, index)).filter(|[a, b]| a != b) {
            let ty = function.type_of(a);
            let is_cheap =
                ty.bits() <= 64 && (ty.is_int() || ty == PTR || ty == BOOL || picks_extreme(function, test, a, b));
            cost += if is_cheap { 1 } else { BUDGET + 1 };
        }
        if cost > BUDGET {
            return;
        }
        [yes, no].iter().filter_map(|arm| arm.through).for_each(|arm| speculate(function, arm, branch));
        self.values.clear();
        for index in 0..yes.arrival.arguments.len() {
            let [a, b] = pair(function, index);
            let select = InstData::new(Opcode::Select, &[test, a, b]);
            let value = if a == b { a } else { function.emit_before(branch, select, function.type_of(a)) };
            [test, a, b, value].into_iter().for_each(|value| self.uses.add(value, 1));
            self.values.push(value);
        }
        self.incoming[yes.arrival.target] += 1;
        edges.iter().for_each(|edge| self.release(function, edge.target));
        let edge = function.make_edge(yes.arrival.target, &self.values);
        function.set_jump(block, edge);
    }

    fn arm(&self, function: &Function, edge: Edge) -> Arm {
        let (block, direct) = (edge.target, Arm { through: None, arrival: edge, cost: 0 });
        let jump = function.terminator(block);
        if self.incoming[block] != 1 || function.opcode(jump) != Opcode::Jump || !edge.arguments.is_empty() {
            return direct;
        }
        let mut body = function.insts(block).take_while(|&inst| inst != jump);
        let cost =
            body.try_fold(0, |sum, inst| Some(sum + speculation_cost(function, inst)?).filter(|&sum| sum <= BUDGET));
        cost.map_or(direct, |cost| Arm { through: Some(block), arrival: function.edges(block)[0], cost })
    }
}

/// Moves an arm's instructions before the branch.
fn speculate(function: &mut Function, arm: Block, branch: Inst) {
    while let Some(inst) = function.first_inst(arm).filter(|&inst| inst != function.terminator(arm)) {
        function.remove(inst);
        function.insert_before(branch, inst);
        let data = function.data_mut(inst);
        data.flags = data.flags.without(Flags::PROMISES);
    }
}
