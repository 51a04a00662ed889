//! The backward walk, which picks tiles.
//!
//! Blocks are visited in postorder and instructions last to first, so every use of a value is seen before its
//! definition. Each use says which kinds of instruction it could absorb ([`Folds`]). An instruction that all its
//! users can absorb is *deferred*: it leaves the schedule, and the forward walk's rules look through it. One whose
//! results nobody uses is dropped.
//!
//! Deferring is never needed for correctness: a rule that cannot absorb an operand after all just asks for it in a
//! register, which emits it there. So this walk need only make sure that emitting it there would be right. For a
//! load that takes an unchanged *epoch*, which advances at every write to memory and at every block's start.
//!
//! A load that may trap is deferred too, though it passes no other that may. It keeps its place in the schedule, where
//! it emits nothing, and its rule notes the source location for the instruction that will fault in its stead.

use crate::{Environment, VReg, is_scalar_integer};
use luffer_ir::family::{Checked, FrameOperation, Terminator, Variadic};
use luffer_ir::{
    Block, Cfg, Definition, Family, Flags, FlowGraph, Function, HandleMap, I128, Inst, InstData, Module, Opcode, Type,
    Value,
};

/// A set of the kinds of instruction that a use can absorb. The target gives each bit its meaning.
pub type Folds = u16;

/// No kind of instruction.
pub const NOTHING: Folds = 0;

/// How many deferred instructions a tile may stack, which bounds both repeated work and recursion.
const MAX_DEPTH: u8 = 5;
/// How far a load that may trap looks for its user.
const MOST_BEFORE_USER: usize = 8;
/// Where the count of a value's uses stops.
const MANY: u8 = 2;

/// What a target's instructions may absorb. These look for patterns, and "nothing" is right for any operation.
pub trait Tiles {
    /// The kinds of fold by which a removable instruction could be absorbed. `state` is that of its result. A load is
    /// offered only if it has one use, and nothing between them writes.
    fn absorbed_as(&self, walk: &Walk<'_>, data: &InstData, result: Value, state: ValueState) -> Folds;

    /// Calls [`Walk::read`] for each operand of a removable instruction, which its users absorb as `absorbed`.
    fn read_pure_operands(&self, walk: &mut Walk<'_>, data: &InstData, result: Value, absorbed: Folds);

    /// What the first three operands of an instruction that is not removable may absorb.
    fn effect_folds(&self, function: &Function, data: &InstData) -> [Folds; 3];

    /// Whether the rules for a removable instruction are sure to read every byte of a load that they absorb, and to
    /// record a trap there if it [may trap](luffer_ir::Flags::MAY_TRAP).
    fn absorbs_faults(&self, _function: &Function, _user: &InstData) -> bool {
        false
    }

    /// Whether a checked operation needs its result in a particular register.
    fn has_fixed_result(&self, operation: Checked, ty: Type) -> bool;
}

/// What selection knows of one value.
#[derive(Clone, Copy)]
pub struct ValueState {
    /// Its register, once it has one. An `i128` has a [`Pair`](super::Pair) instead.
    pub vreg: VReg,
    /// The epoch of its last use.
    epoch: u32,
    /// The block of the use that was seen last.
    last_block: Block,
    /// What all its uses can absorb.
    pub folds: Folds,
    /// 0, 1, or 2 for more.
    pub uses: u8,
    /// The most deferred instructions between it and an instruction of the schedule.
    depth: u8,
    /// Its instruction is left to its users.
    pub deferred: bool,
    /// It is zero-extended to 64 bits somewhere, which is free if its register keeps its upper half.
    pub wide: bool,
    /// It is sign-extended to 64 bits somewhere.
    pub signed: bool,
    /// It is an argument of an edge of the block that defines it.
    passed: bool,
}

const UNUSED: ValueState = ValueState {
    vreg: VReg::NONE,
    epoch: u32::MAX,
    last_block: Block(u32::MAX),
    folds: Folds::MAX,
    uses: 0,
    depth: 0,
    deferred: false,
    wide: false,
    signed: false,
    passed: false,
};

/// The outcome of the backward walk.
#[derive(Default)]
pub struct Plan {
    pub(super) values: HandleMap<Value, ValueState>,
    /// The instructions to emit, last first.
    pub(super) schedule: Vec<Inst>,
    /// For each block in postorder, whether it stops the program or calls a function that is declared cold. From
    /// these and the edges' weights, [`luffer_ir::Frequencies`] finds how often each block runs.
    pub(super) cold: Vec<bool>,
    /// For a single pass, each use of a value outside its block: the value, where it is defined and where it is used.
    pub(super) crossings: Vec<(Value, Block, Block)>,
    /// The scheduled instructions that the frame must know of: calls, and those that name the stack.
    pub notable: Vec<Inst>,
    /// The markers of slots' lifetimes, last first.
    pub lifetimes: Vec<Inst>,
}

impl Plan {
    /// Plans a function. For a single pass, tiles stay within blocks and crossings are listed.
    pub fn compute(&mut self, environment: &Environment<'_>, cfg: &Cfg, tiles: &impl Tiles) {
        let (module, function) = (environment.module, environment.function);
        let is_single_pass = environment.is_single_pass();
        self.lifetimes.clear();
        self.values.reset(function.value_count(), UNUSED);
        self.schedule.clear();
        self.cold.clear();
        self.crossings.clear();
        self.notable.clear();
        let (block, site) = (Block::ENTRY, Site::scheduled(0));
        let mut walk = Walk { plan: self, module, function, is_single_pass, block, block_epoch: 0, epoch: 0, site };
        for &block in cfg.order().iter().rev() {
            walk.visit_block(block, tiles);
        }
        if is_single_pass {
            // A debugger shows an aggregate parameter even if the code never looks at it.
            let parameters = super::calls::own_parameters(environment);
            parameters.filter(|(each, _)| each.ty.is_aggregate()).for_each(|(_, parts)| walk.read(parts[0], NOTHING));
        }
    }

    /// Whether any instruction that will be emitted uses the value.
    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.values[value].uses != 0
    }

    /// The instructions that are selected on their own, in order.
    pub fn roots(&self) -> Vec<Inst> {
        self.schedule.iter().rev().copied().collect()
    }
}

/// Where the operands of the instruction being visited will really be read.
#[derive(Clone, Copy)]
struct Site {
    epoch: u32,
    /// [`MANY`] if the instruction may be emitted more than once.
    uses: u8,
    depth: u8,
}

impl Site {
    /// That of an instruction which is emitted where it stands.
    #[inline]
    fn scheduled(epoch: u32) -> Site {
        Site { epoch, uses: 1, depth: 0 }
    }
}

/// The backward walk, at one instruction.
pub struct Walk<'a> {
    /// The function that it walks.
    pub function: &'a Function,
    plan: &'a mut Plan,
    module: &'a Module,
    is_single_pass: bool,
    block: Block,
    /// The first epoch of this block. Uses in other blocks have earlier ones.
    block_epoch: u32,
    epoch: u32,
    site: Site,
}

/// What [`Tiles`] may ask and say.
impl Walk<'_> {
    /// Counts a use of a value, which can absorb these kinds of instruction.
    #[inline(always)]
    pub fn read(&mut self, value: Value, folds: Folds) {
        let state = &mut self.plan.values[value];
        let is_first_here = std::mem::replace(&mut state.last_block, self.block) != self.block;
        state.epoch = state.epoch.min(self.site.epoch);
        state.folds &= folds;
        state.uses = (state.uses + self.site.uses).min(MANY);
        state.depth = state.depth.max(self.site.depth);
        if self.is_single_pass && is_first_here {
            self.note_crossing(value);
        }
    }

    /// Counts a use of each operand.
    #[inline]
    pub fn read_all(&mut self, data: &InstData, folds: Folds) {
        self.function.operands_of(data).iter().for_each(|&operand| self.read(operand, folds));
    }

    /// Counts the use of a `zext`'s or `sext`'s operand, and notes if that is best made extended in the first place.
    #[inline]
    pub fn read_extended(&mut self, data: &InstData, result: Value, folds: Folds) {
        self.read(data.operand(0), folds);
        let ValueState { wide, signed, .. } = self.plan.values[result];
        let is_wide = self.function.type_of(result).bits() >= 64 || wide || signed;
        let state = &mut self.plan.values[data.operand(0)];
        state.wide |= data.opcode == Opcode::ZeroExtend && is_wide;
        state.signed |= data.opcode == Opcode::SignExtend && is_wide;
    }

    /// What all uses of a value so far can absorb.
    #[inline]
    pub fn folds(&self, value: Value) -> Folds {
        self.plan.values[value].folds
    }

    /// Whether all uses of a value are in this block.
    #[inline]
    pub fn is_local(&self, state: ValueState) -> bool {
        state.epoch >= self.block_epoch
    }

    /// Whether a value is at hand anyway wherever `other` is used, as far as the order of the blocks tells.
    pub fn outlives(&self, value: Value, other: ValueState) -> bool {
        match self.function.definition(value) {
            Definition::Slot(..) => true,
            Definition::Result(_) | Definition::Parameter(_) => self.plan.values[value].epoch <= other.epoch,
            _ => false,
        }
    }
}

impl Walk<'_> {
    fn visit_block(&mut self, block: Block, tiles: &impl Tiles) {
        let function = self.function;
        self.epoch += 1;
        (self.block, self.block_epoch) = (block, self.epoch);
        self.plan.cold.push(function.stops(block));
        self.site = Site::scheduled(self.epoch);
        for edge in function.edges(block) {
            for &argument in function.list(edge.arguments) {
                self.read(argument, NOTHING);
                if !self.is_single_pass && function.defining_block(argument) == Some(block) {
                    self.plan.values[argument].passed = true;
                }
            }
        }
        for inst in function.insts_backward(block) {
            let data = function.data(inst);
            match data.opcode.family() {
                _ if !data.is_removable() => self.visit_effect(inst, data, tiles),
                Family::Calling(_) if function.results(inst).all(|result| !self.plan.is_used(result)) => {}
                Family::Calling(_) => self.visit_effect(inst, data, tiles),
                Family::Checked(operation) => self.visit_checked(inst, operation, tiles),
                _ => self.visit_pure(inst, data, tiles),
            }
        }
    }

    #[inline(never)]
    fn note_crossing(&mut self, value: Value) {
        if let Some(home) = self.function.defining_block(value).filter(|&home| home != self.block) {
            self.plan.crossings.push((value, home, self.block));
        }
    }

    #[inline]
    fn visit_pure(&mut self, inst: Inst, data: &InstData, tiles: &impl Tiles) {
        let result = self.function.result(inst);
        let state = self.plan.values[result];
        if state.uses == 0 {
            return;
        }
        let may_defer = state.folds != NOTHING
            && state.depth < MAX_DEPTH
            && (self.is_local(state) || !self.is_single_pass)
            && (data.opcode.effect() == luffer_ir::Effect::Pure || self.may_move(data, state));
        let absorbed = if may_defer { tiles.absorbed_as(self, data, result, state) & state.folds } else { NOTHING };
        if absorbed != NOTHING {
            self.plan.values[result].deferred = true;
            self.site = Site { epoch: state.epoch, uses: state.uses, depth: state.depth + 1 };
        } else if state.passed && self.is_step(data, result) {
            // A loop's step waits for its first use, so that the old value is dead by then and can be overwritten.
            self.plan.values[result].deferred = true;
            self.site = Site { epoch: self.block_epoch, uses: MANY, depth: MAX_DEPTH };
        } else {
            self.plan.schedule.push(inst);
            self.site = Site::scheduled(self.epoch);
        }
        tiles.read_pure_operands(self, data, result, absorbed);
    }

    /// Whether an instruction that is not pure may move to its use: it must run once, and see the same memory.
    #[inline]
    fn may_move(&self, data: &InstData, state: ValueState) -> bool {
        data.opcode == Opcode::Load && state.uses == 1 && state.epoch == self.epoch
    }

    /// Leaves a load that may trap to its user, if that can be done, and says where it then runs.
    #[inline(never)]
    fn defer_trapping_load(&mut self, load: Inst, tiles: &impl Tiles) -> Option<Site> {
        let (function, data, result) = (self.function, self.function.data(load), self.function.result(load));
        let state = self.plan.values[result];
        if state.depth >= MAX_DEPTH || !self.may_move(data, state) {
            return None;
        }
        let is_user = |&inst: &Inst| function.operands(inst).contains(&result);
        let later = std::iter::successors(function.next(load), |&inst| function.next(inst));
        let user = later.take(MOST_BEFORE_USER).find(is_user)?;
        let is_absorbed = function.data(user).is_removable()
            && tiles.absorbs_faults(function, function.data(user))
            && self.plan.is_used(function.result(user))
            && tiles.absorbed_as(self, data, result, state) & state.folds != NOTHING;
        self.plan.values[result].deferred = is_absorbed;
        is_absorbed.then_some(Site { epoch: state.epoch, uses: 1, depth: state.depth + 1 })
    }

    /// An overflow check is absorbed by its block's branch, if nothing else wants its flag. If the result is wanted
    /// before that, or the flag not at all, the result is the plain operation's.
    fn visit_checked(&mut self, inst: Inst, operation: Checked, tiles: &impl Tiles) {
        let function = self.function;
        let (data, (result, flag)) = (function.data(inst), result_and_flag(function, inst));
        self.site = Site::scheduled(self.epoch);
        if !self.plan.is_used(flag) {
            if self.plan.is_used(result) {
                self.plan.schedule.push(inst);
                tiles.read_pure_operands(self, &wrapping(data), result, NOTHING);
            }
            return;
        }
        let (ty, terminator) = (function.type_of(result), function.terminator(self.block));
        let is_last = function.next(inst) == Some(terminator);
        // A single pass may have promised the result a register, and nothing can copy to it after the branch.
        let is_absorbed = ty != I128
            && (!self.is_single_pass || is_last && !tiles.has_fixed_result(operation, ty))
            && self.plan.values[flag].uses == 1
            && function.opcode(terminator) == Opcode::Branch
            && function.operands(terminator)[0] == flag;
        self.plan.values[flag].deferred = is_absorbed;
        let mut later = std::iter::successors(function.next(inst), |&inst| function.next(inst));
        if !is_absorbed || self.plan.is_used(result) && later.any(|inst| function.operands(inst).contains(&result)) {
            self.plan.schedule.push(inst);
        }
        self.read_all(data, NOTHING);
    }

    fn is_step(&self, data: &InstData, result: Value) -> bool {
        matches!(data.opcode, Opcode::Add | Opcode::PtrAdd)
            && is_scalar_integer(self.function.type_of(result))
            && matches!(self.function.definition(data.operand(0)), Definition::Parameter(_))
            && self.function.unsigned_constant(data.operand(1)).is_some()
    }

    fn visit_effect(&mut self, inst: Inst, data: &InstData, tiles: &impl Tiles) {
        let function = self.function;
        if matches!(data.opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
            return self.plan.lifetimes.push(inst);
        }
        let is_trapping_load = data.opcode == Opcode::Load && !data.flags().has(Flags::VOLATILE);
        let absorbed_at = if is_trapping_load { self.defer_trapping_load(inst, tiles) } else { None };
        self.epoch += 1;
        self.site = absorbed_at.unwrap_or(Site::scheduled(self.epoch));
        self.plan.schedule.push(inst);
        if concerns_frame(data.opcode) {
            self.plan.notable.push(inst);
        }
        if data.opcode.is_call() {
            if function.direct_callee(inst).is_some_and(|callee| self.module.symbol(callee).attributes().cold) {
                *self.plan.cold.last_mut().expect("the block has its entry") = true;
            }
        } else if data.opcode == Opcode::Switch {
            // Its value will index a table.
            self.plan.values[data.operand(0)].wide = true;
        } else if data.opcode == Opcode::Return
            && self.module.signature(function.signature).aggregate_result().is_some()
        {
            // The address of an aggregate result is returned too.
            self.read(function.parameters(Block::ENTRY)[0], NOTHING);
        }
        let folds = tiles.effect_folds(function, data);
        for (index, &operand) in function.operands_of(data).iter().enumerate() {
            self.read(operand, folds.get(index).copied().unwrap_or(NOTHING));
        }
    }
}

/// Whether the frame's plan must know of an operation.
#[inline]
fn concerns_frame(opcode: Opcode) -> bool {
    use Terminator::*;
    match opcode.family() {
        Family::Calling(_) | Family::Variadic(Variadic::VaStart) | Family::Terminator(TailCall) => true,
        Family::FrameOperation(operation) => operation != FrameOperation::Pinned,
        Family::Variadic(Variadic::VaArg | Variadic::VaArgAggregate)
        | Family::Terminator(Jump | Branch | Switch | IndirectJump | Return | Trap | Unreachable)
        | Family::IntegerBinary(_)
        | Family::IntegerUnary(_)
        | Family::Division(_)
        | Family::HighProduct(_)
        | Family::Shift(_)
        | Family::BitOperation(_)
        | Family::Checked(_)
        | Family::IntegerCompound(_)
        | Family::FloatBinary(_)
        | Family::FloatUnary(_)
        | Family::FloatSign(_)
        | Family::Comparison(_)
        | Family::Choice(_)
        | Family::Query(_)
        | Family::Resize(_)
        | Family::ToFloat(_)
        | Family::ToInteger(_)
        | Family::Cast(_)
        | Family::Addressing(_)
        | Family::LaneOperation(_)
        | Family::Rounding(_)
        | Family::FloatExtreme(_)
        | Family::Fused(_)
        | Family::Substitute(_)
        | Family::LaneTest(_)
        | Family::Narrowing(_)
        | Family::Pairwise(_)
        | Family::Reduction(_)
        | Family::MaskedAccess(_)
        | Family::MemoryOperation(_)
        | Family::Atomic(_) => false,
    }
}

/// The two results of a checked operation.
#[inline]
pub(super) fn result_and_flag(function: &Function, checked: Inst) -> (Value, Value) {
    let mut results = function.results(checked);
    results.next().zip(results.next()).expect("a checked operation has two results")
}

/// The operation that gives a checked one's result, and no flag.
pub(super) fn wrapping(checked: &InstData) -> InstData {
    let (opcode, _) = checked.opcode.without_overflow().expect("the operation is a checked one");
    InstData::new(opcode, &[checked.operand(0), checked.operand(1)])
}
