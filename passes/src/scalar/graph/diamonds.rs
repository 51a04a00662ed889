//! Turns a branch whose arms compute little, and then meet again or both return, into `select`s.
//!
//! Both arms then always run, so they may hold only cheap instructions without effects, and lose their promises.
//! The exception is one access in each: two stores to one address become a store of a selected value, and two loads
//! from one base become a load at a selected offset.

use super::common::{differences, is_alike};
use super::{Reach, SimplifyCfg, is_same_edge};
use crate::Cursor;
use luffer_ir::{
    BOOL, Block, Costs, Edge, Flags, FloatChoice, FloatCondition, Function, I64, Inst, InstData, Odds, Opcode, Value,
};
use smallvec::SmallVec;

/// A branch that goes one way this many times as often as the other is well predicted, and stays.
const LOPSIDED: u32 = 16;

/// How an arm ends. Two returns meet in the caller.
#[derive(Clone, Copy)]
enum Arrival {
    Edge(Edge),
    Return(Inst),
}

/// One way from the branch to the meeting.
#[derive(Clone, Copy)]
struct Arm {
    /// The block on the way, if any, with its load or store.
    through: Option<Block>,
    access: Option<Inst>,
    arrival: Arrival,
    cost: u32,
}

impl Arm {
    fn meeting(&self) -> Option<Block> {
        match self.arrival {
            Arrival::Edge(edge) => Some(edge.target),
            Arrival::Return(_) => None,
        }
    }

    fn values<'a>(&self, function: &'a Function) -> &'a [Value] {
        match self.arrival {
            Arrival::Edge(edge) => function.list(edge.arguments),
            Arrival::Return(exit) => function.operands(exit),
        }
    }
}

/// Two arms that can become one, and the pairs of values to select between. Those of the accesses come first.
struct Diamond {
    arms: [Arm; 2],
    pairs: SmallVec<[[Value; 2]; 8]>,
}

fn speculation_cost(function: &Function, costs: &dyn Costs, inst: Inst) -> Option<u32> {
    let is_narrow = |value: Value| function.type_of(value).bits() <= 64;
    let cost = function.data(inst).is_pure().then(|| costs.speculation(function.opcode(inst)))??;
    (is_narrow(function.result(inst)) && function.operands(inst).iter().all(|&value| is_narrow(value))).then_some(cost)
}

/// What a `select` of two floats would choose. Other choices of floats are left to a branch.
fn float_choice(function: &Function, test: Value, yes: Value, no: Value) -> Option<FloatChoice> {
    let data = Some(function.data(function.defining_inst(test)?)).filter(|data| data.opcode == Opcode::FloatCompare)?;
    match [data.operand(0), data.operand(1)] {
        _ if !matches!(data.float_condition(), FloatCondition::Less | FloatCondition::Greater) => None,
        compared if compared == [yes, no] || compared == [no, yes] => Some(FloatChoice::Extreme),
        [_, bound] => (bound == yes && function.is_constant(bound)).then_some(FloatChoice::Clamp),
    }
}

fn is_lopsided(function: &Function, block: Block) -> bool {
    let Odds { taken, other } = function.odds(block, 0);
    taken.max(other) / LOPSIDED > taken.min(other)
}

impl SimplifyCfg {
    pub(super) fn convert_diamond(&mut self, function: &mut Function, costs: &dyn Costs, block: Block) {
        if is_lopsided(function, block) {
            return;
        }
        self.merge_conditions(function, costs, block);
        let (branch, edges) = (function.terminator(block), [0, 1].map(|index| function.edges(block)[index]));
        let test = function.data(branch).operand(0);
        let Some(Diamond { arms, pairs }) = self.diamond(function, costs, Some(test), edges, [1, 1]) else { return };
        arms.iter().filter_map(|arm| arm.access).for_each(|access| function.remove(access));
        arms.iter().filter_map(|arm| arm.through).for_each(|arm| speculate(function, arm, branch));
        let mut pairs = &pairs[..];
        if let [Some(kept), Some(twin)] = arms.map(|arm| arm.access) {
            if function.opcode(kept) == Opcode::Store {
                let stored = self.choose(function, branch, pairs[0]);
                function.data_mut(kept).set_operand(1, stored);
                pairs = &pairs[1..];
            } else {
                self.select_offset(function, branch, kept, twin);
            }
            function.insert_before(branch, kept);
            function.join_line(kept, branch);
        }
        let values: SmallVec<[Value; 8]> = pairs.iter().map(|&pair| self.choose(function, branch, pair)).collect();
        if let Some(meeting) = arms[0].meeting() {
            self.incoming[meeting] += 1;
            let edge = function.make_edge(meeting, &values);
            function.set_jump(block, edge);
        } else {
            let exit = function.make(Opcode::Return, &values);
            function.set_terminator(block, exit, &[]);
        }
        edges.iter().for_each(|edge| self.release(function, edge.target));
    }

    /// The first of two values if the branch's test holds, and else the second.
    fn choose(&mut self, function: &mut Function, branch: Inst, pair: [Value; 2]) -> Value {
        let ([a, b], test) = (pair.map(|value| function.resolve(value)), function.data(branch).operand(0));
        let select = InstData::new(Opcode::Select, &[test, a, b]);
        let value = if a == b { a } else { function.emit_before(branch, select, function.type_of(a)) };
        [test, a, b, value].into_iter().for_each(|value| self.uses.add(value, 1));
        value
    }

    fn select_offset(&mut self, function: &mut Function, branch: Inst, kept: Inst, twin: Inst) {
        let offsets = [kept, twin].map(|load| function.int(I64, function.data(load).offset().into()));
        let (data, offset) = (*function.data(kept), self.choose(function, branch, offsets));
        let address = Cursor::before(function, branch).offset(data.operand(0), offset);
        let class = if data.alias_class() == function.data(twin).alias_class() { data.alias_class() } else { 0 };
        *function.data_mut(kept) = InstData::load(address, 0).with_detail(class);
        self.uses.add(address, 1);
        function.replace(function.result(twin), function.result(kept));
    }

    /// Whether two edges, whose targets have these numbers of ways in, make a diamond that is worth converting.
    /// `test` is their condition, if it exists yet.
    fn diamond(
        &self,
        function: &Function,
        costs: &dyn Costs,
        test: Option<Value>,
        edges: [Edge; 2],
        ways_in: [u32; 2],
    ) -> Option<Diamond> {
        let [yes, no] = [0, 1].map(|index| self.arm(function, costs, edges[index], ways_in[index]));
        if yes.meeting() != no.meeting() || edges[0].target == edges[1].target && yes.through.or(no.through).is_some() {
            return None;
        }
        let (mut pairs, mut cost, mut loaded) = (SmallVec::<[[Value; 2]; 8]>::new(), yes.cost + no.cost, None);
        match (yes.access, no.access) {
            (None, None) => {}
            (Some(first), Some(second)) if differences(function, first, second).next() == Some(0) => return None,
            (Some(first), Some(second)) if [first, second].map(|inst| function.opcode(inst)) == [Opcode::Load; 2] => {
                let results = [first, second].map(|load| function.result(load));
                // An offset that is not constant would keep a slot in memory.
                let is_apt = !function.is_constant(function.resolve(function.data(first).operand(0)))
                    && results.iter().all(|&result| self.uses.of(result) == 1)
                    && yes.values(function).iter().zip(no.values(function)).any(|(&a, &b)| [a, b] == results);
                (loaded, cost) = (Some(is_apt.then_some(results)?), cost + 1);
            }
            (Some(first), Some(second)) if is_alike(function, first, second) => {
                pairs.push([first, second].map(|store| function.data(store).operand(1)));
            }
            _ => return None,
        }
        pairs.extend(yes.values(function).iter().zip(no.values(function)).map(|(&a, &b)| [a, b]));
        for [a, b] in pairs.iter().map(|pair| pair.map(|value| function.resolve(value))) {
            cost += match function.type_of(a) {
                _ if a == b || Some([a, b]) == loaded => 0,
                // Once this is inlined, a constant result may decide the caller's next branch.
                _ if yes.meeting().is_none()
                    && self.reach < Reach::Lower
                    && function.is_constant(a) != function.is_constant(b) =>
                {
                    return None;
                }
                ty if ty.bits() > 64 => return None,
                ty if ty.is_float() => costs.float_choice(float_choice(function, test?, a, b)?)?,
                _ => 1,
            };
        }
        (cost <= costs.branch()).then_some(Diamond { arms: [yes, no], pairs })
    }

    fn arm(&self, function: &Function, costs: &dyn Costs, edge: Edge, ways_in: u32) -> Arm {
        let (block, direct) = (edge.target, Arm { through: None, access: None, arrival: Arrival::Edge(edge), cost: 0 });
        let (end, is_own) = (function.terminator(block), self.incoming[block] == ways_in);
        let arrival = match function.opcode(end) {
            _ if !edge.arguments.is_empty() => return direct,
            Opcode::Jump if is_own => Arrival::Edge(function.edges(block)[0]),
            Opcode::Return if is_own => Arrival::Return(end),
            Opcode::Return if function.previous(end).is_none() => {
                return Arm { arrival: Arrival::Return(end), ..direct };
            }
            _ => return direct,
        };
        let mut arm = Arm { through: Some(block), arrival, ..direct };
        for inst in function.insts(block).take_while(|&inst| inst != end) {
            let data = function.data(inst);
            let is_plain_access = matches!(data.opcode, Opcode::Load | Opcode::Store) && data.flags() == Flags::NONE;
            match speculation_cost(function, costs, inst) {
                _ if self.traps_on_floats && data.opcode == Opcode::FloatCompare => return direct,
                Some(cost) if arm.cost + cost <= costs.branch() => arm.cost += cost,
                None if is_plain_access && arm.access.is_none() => arm.access = Some(inst),
                _ => return direct,
            }
        }
        arm
    }

    /// Makes one branch of `a && b` or `a || b`, if that leaves a diamond.
    fn merge_conditions(&mut self, function: &mut Function, costs: &dyn Costs, block: Block) {
        for (onward, leaving) in [(0, 1), (1, 0)] {
            let (next, exit) = (function.edges(block)[onward].target, function.edges(block)[leaving]);
            let (branch, second) = (function.terminator(block), function.terminator(next));
            if function.opcode(second) != Opcode::Branch || next == block || !self.only_tests(function, next) {
                continue;
            }
            let Some(shared) = function.edges(next).iter().position(|&edge| is_same_edge(function, edge, exit)) else {
                continue;
            };
            let (staying, mut test) = (function.edges(next)[1 - shared], function.data(second).operand(0));
            if is_lopsided(function, next) || self.diamond(function, costs, None, [staying, exit], [1, 2]).is_none() {
                continue;
            }
            speculate(function, next, branch);
            let mut cursor = Cursor::before(function, branch);
            if shared != leaving {
                test = cursor.unary(Opcode::Not, test, BOOL);
            }
            let first = cursor.function.data(branch).operand(0);
            let merged = cursor.binary(if onward == 0 { Opcode::And } else { Opcode::Or }, first, test);
            [test, merged].into_iter().for_each(|value| self.uses.add(value, 1));
            function.data_mut(branch).set_operand(0, merged);
            let edges = self.join_branches(function, block, onward, shared);
            return function.set_edges(block, &edges);
        }
    }
}

/// Moves an arm's instructions before the branch.
fn speculate(function: &mut Function, arm: Block, branch: Inst) {
    while let Some(inst) = function.first_inst(arm).filter(|&inst| inst != function.terminator(arm)) {
        function.move_before(branch, inst);
        let data = function.data_mut(inst);
        debug_assert!(data.is_pure(), "only what has no effect may run on both ways");
        data.drop_flags(Flags::PROMISES);
    }
}
