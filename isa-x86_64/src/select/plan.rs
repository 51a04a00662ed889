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

use super::{is_scalar_integer, ordered_operands};
use crate::Features;
use crate::environment::Environment;
use luffer_codegen::VReg;
use luffer_ir::{
    BOOL, Block, Cfg, Condition, Definition, F32, F64, F80, Flags, Function, HandleMap, I8, I32, I64, I128, Inst,
    InstData, Module, Opcode, Value,
};

/// A set of the kinds of instruction that a use can absorb.
type Folds = u16;

const NOTHING: Folds = 0;
/// A load, as a memory operand.
const LOAD: Folds = 1;
/// The addition of a constant, as a displacement.
const OFFSET: Folds = 2;
/// Any addition, as a base and an index.
const SUM: Folds = 4;
/// A multiplication by 2, 4 or 8, as a scale.
const SCALE: Folds = 8;
/// A comparison or its negation, as flags.
const CONDITION: Folds = 16;
/// An `and`, as a `test`.
const MASK: Folds = 32;
/// A shift that picks one bit, as a `bt`.
const BIT: Folds = 64;
/// An extension, by working on its operand.
const EXTENSION: Folds = 128;
/// An operation on what is at the address being stored to.
const UPDATE: Folds = 256;
/// A vector with one value in all lanes, as a shift count.
const SPLAT: Folds = 512;
/// An inversion, as half of an `andn`.
const INVERSION: Folds = 1024;
/// A negation, by subtracting.
const NEGATION: Folds = 2048;
/// A mask or a subtraction from a constant, where only the low five or six bits of a shift count matter.
const COUNT: Folds = 4096;
/// A count of leading zeros, perhaps truncated, that is taken from or flipped by a constant, as a bit's position.
const POSITION: Folds = 8192;
/// An extended unsigned comparison, as the carry of a sum or a difference.
const CARRY: Folds = 16384;
const ADDRESS: Folds = OFFSET | SUM;

/// How many deferred instructions a tile may stack, which bounds both repeated work and recursion.
const MAX_DEPTH: u8 = 5;

/// What selection knows of one value.
#[derive(Clone, Copy)]
pub(super) struct ValueState {
    /// Its register, once it has one. For an `i128`, the index of its pair.
    pub vreg: VReg,
    /// The epoch of its last use.
    epoch: u32,
    /// The block of the use that was seen last.
    last_block: Block,
    folds: Folds,
    /// 0, 1, or 2 for more.
    pub uses: u8,
    /// The most deferred instructions between it and an instruction of the schedule.
    depth: u8,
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
pub(crate) struct Plan {
    pub(super) values: HandleMap<Value, ValueState>,
    /// The instructions to emit, last first.
    pub(super) schedule: Vec<Inst>,
    /// For each block in postorder, whether it is cold.
    pub(super) cold: Vec<bool>,
    /// If asked for, each use of a value outside its block: the value, where it is defined and where it is used.
    pub(super) crossings: Vec<(Value, Block, Block)>,
    /// The scheduled instructions that the frame must know of: calls, and those that name the stack.
    pub notable: Vec<Inst>,
    /// The markers of slots' lifetimes, last first.
    pub lifetimes: Vec<Inst>,
}

impl Plan {
    /// Plans a function. For a single pass, tiles stay within blocks and crossings are listed.
    pub fn compute(&mut self, environment: &Environment<'_>, cfg: &Cfg) {
        let (module, function, outline) = (environment.module, environment.function, environment.is_single_pass());
        self.lifetimes.clear();
        self.values.reset(function.value_count(), UNUSED);
        self.schedule.clear();
        self.cold.clear();
        self.crossings.clear();
        self.notable.clear();
        let start = Site { epoch: 0, uses: 1, depth: 0 };
        let mut walk = Walk {
            plan: self,
            module,
            function,
            outline,
            features: environment.features,
            block: Block::ENTRY,
            block_epoch: 0,
            epoch: 0,
            site: start,
        };
        for &block in cfg.order().iter().rev() {
            walk.visit_block(block);
        }
        if outline {
            // A debugger shows an aggregate parameter even if the code never looks at it.
            let values = function.parameters(Block::ENTRY).iter().rev();
            let parameters = values.zip(environment.signature().parameters.iter().rev());
            parameters.filter(|(_, each)| each.ty.is_aggregate()).for_each(|(&value, _)| walk.read(value, NOTHING));
        }
    }

    /// Whether any instruction that will be emitted uses the value.
    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.values[value].uses != 0
    }
}

/// Where the operands of the instruction being visited will really be read.
#[derive(Clone, Copy)]
struct Site {
    epoch: u32,
    /// 2 if the instruction may be emitted more than once.
    uses: u8,
    depth: u8,
}

struct Walk<'a> {
    plan: &'a mut Plan,
    module: &'a Module,
    function: &'a Function,
    outline: bool,
    features: Features,
    block: Block,
    /// The first epoch of this block. Uses in other blocks have earlier ones.
    block_epoch: u32,
    epoch: u32,
    site: Site,
}

impl Walk<'_> {
    fn visit_block(&mut self, block: Block) {
        let function = self.function;
        self.epoch += 1;
        (self.block, self.block_epoch) = (block, self.epoch);
        let terminator = function.terminator(block);
        self.plan.cold.push(matches!(function.opcode(terminator), Opcode::Trap | Opcode::Unreachable));
        self.site = Site { epoch: self.epoch, uses: 1, depth: 0 };
        for edge in function.edges(block) {
            for &argument in function.list(edge.arguments) {
                self.read(argument, NOTHING);
                if !self.outline && function.defining_block(argument) == Some(block) {
                    self.plan.values[argument].passed = true;
                }
            }
        }
        for inst in function.insts_backward(block) {
            self.visit(inst, function.data(inst));
        }
    }

    #[inline(always)]
    fn read(&mut self, value: Value, folds: Folds) {
        let state = &mut self.plan.values[value];
        let is_first_here = std::mem::replace(&mut state.last_block, self.block) != self.block;
        state.epoch = state.epoch.min(self.site.epoch);
        state.folds &= folds;
        state.uses = (state.uses + self.site.uses).min(2);
        state.depth = state.depth.max(self.site.depth);
        if self.outline && is_first_here {
            self.note_crossing(value);
        }
    }

    #[inline(never)]
    fn note_crossing(&mut self, value: Value) {
        if let Some(home) = self.function.defining_block(value).filter(|&home| home != self.block) {
            self.plan.crossings.push((value, home, self.block));
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst, data: &InstData) {
        if !data.is_removable() {
            if matches!(data.opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
                return self.plan.lifetimes.push(inst);
            }
            self.epoch += 1;
            self.site = Site { epoch: self.epoch, uses: 1, depth: 0 };
            self.plan.schedule.push(inst);
            return self.read_effect_operands(inst, data);
        }
        let result = self.function.result(inst);
        if is_overflow(data.opcode) {
            return self.visit_overflow(inst, data, result);
        }
        let state = self.plan.values[result];
        if state.uses == 0 {
            return;
        }
        let is_local = state.epoch >= self.block_epoch;
        let may_defer = state.folds != NOTHING && state.depth < MAX_DEPTH && (is_local || !self.outline);
        let absorbed = if may_defer { self.absorbed_as(data, result, state, is_local) } else { NOTHING };
        if absorbed != NOTHING {
            self.plan.values[result].deferred = true;
            self.site = Site { epoch: state.epoch, uses: state.uses, depth: state.depth + 1 };
        } else if state.passed && self.is_step(data, result) {
            // A loop's step waits for its first use, so that the old value is dead by then and can be overwritten.
            self.plan.values[result].deferred = true;
            self.site = Site { epoch: self.block_epoch, uses: 2, depth: MAX_DEPTH };
        } else {
            self.plan.schedule.push(inst);
            self.site = Site { epoch: self.epoch, uses: 1, depth: 0 };
        }
        self.read_pure_operands(data, result, absorbed);
    }

    /// An overflow check is absorbed by its block's branch, if nothing else wants its flag. If the result is wanted
    /// before that, or the flag not at all, the result is the plain operation's.
    fn visit_overflow(&mut self, inst: Inst, data: &InstData, result: Value) {
        let (function, flag) = (self.function, Value(result.0 + 1));
        self.site = Site { epoch: self.epoch, uses: 1, depth: 0 };
        if !self.plan.is_used(flag) {
            if self.plan.is_used(result) {
                self.plan.schedule.push(inst);
                self.read_pure_operands(&wrapping(data), result, NOTHING);
            }
            return;
        }
        let (ty, terminator) = (function.type_of(result), function.terminator(self.block));
        let is_last = function.next(inst) == Some(terminator);
        let has_fixed_result =
            data.opcode == Opcode::UnsignedMulOverflow || data.opcode == Opcode::SignedMulOverflow && ty == I8;
        let is_absorbed = ty != I128
            && (!self.outline || is_last && !has_fixed_result)
            && self.plan.values[flag].uses == 1
            && function.opcode(terminator) == Opcode::Branch
            && function.operands(terminator)[0] == flag;
        self.plan.values[flag].deferred = is_absorbed;
        let mut later = std::iter::successors(function.next(inst), |&inst| function.next(inst));
        if !is_absorbed || self.plan.is_used(result) && later.any(|inst| function.operands(inst).contains(&result)) {
            self.plan.schedule.push(inst);
        }
        self.read(data.operand(0), NOTHING);
        self.read(data.operand(1), NOTHING);
    }

    fn is_step(&self, data: &InstData, result: Value) -> bool {
        matches!(data.opcode, Opcode::Add | Opcode::PtrAdd)
            && is_scalar_integer(self.function.type_of(result))
            && matches!(self.function.definition(data.operand(0)), Definition::Parameter(_))
            && self.function.unsigned_constant(data.operand(1)).is_some()
    }

    /// The kind of fold by which every user absorbs this instruction, if there is one.
    #[inline]
    fn absorbed_as(&self, data: &InstData, result: Value, state: ValueState, is_local: bool) -> Folds {
        let function = self.function;
        let ty = function.type_of(result);
        let is_only_use = state.uses == 1 && is_local;
        let kinds = match data.opcode {
            Opcode::Load if is_only_use && state.epoch == self.epoch => {
                // SSE wants a whole vector in memory to be aligned.
                let fits = is_scalar_integer(ty) || ty == F32 || ty == F64 || (ty.is_vector() && self.features.avx);
                if fits { LOAD } else { NOTHING }
            }
            Opcode::Splat => SPLAT,
            Opcode::Not if is_local && (ty.is_vector() || (self.features.bmi1 && (ty == I32 || ty == I64))) => {
                INVERSION
            }
            _ if !is_scalar_integer(ty) => NOTHING,
            Opcode::Compare if function.type_of(data.operand(0)) != I128 => CONDITION,
            Opcode::FloatCompare if is_local && function.type_of(data.operand(0)) != F80 => CONDITION,
            Opcode::Not if ty == BOOL => CONDITION,
            Opcode::Neg if is_only_use && state.folds & UPDATE == 0 => NEGATION,
            Opcode::ZeroExtend if is_only_use && state.folds & CARRY != 0 && self.is_carry(data.operand(0)) => CARRY,
            Opcode::ZeroExtend | Opcode::SignExtend if is_only_use || state.folds & COUNT != 0 => EXTENSION,
            Opcode::LeadingZeros | Opcode::Truncate if is_only_use && self.is_bit_scan(data) => POSITION,
            _ if state.folds & UPDATE != 0 && is_only_use => UPDATE,
            Opcode::Add | Opcode::PtrAdd => {
                let (base, addend) = ordered_operands(function, data);
                match function.signed_constant(addend) {
                    Some(addend) if super::address::is_near(addend) => OFFSET,
                    None if self.is_negation(addend) => NOTHING,
                    // Folded into another block, a sum must not keep two registers busy in place of one.
                    None if is_local || self.outlives(base, state) || self.outlives(addend, state) => SUM,
                    _ => NOTHING,
                }
            }
            Opcode::ShiftLeft | Opcode::Mul if super::address::scale_of(function, data).is_some() => SCALE,
            Opcode::Mul if is_only_use && super::address::partial_scale_of(function, data).is_some() => SCALE,
            Opcode::ShiftLeft if is_only_use && function.unsigned_constant(data.operand(0)) == Some(1) => BIT,
            Opcode::UnsignedShiftRight | Opcode::SignedShiftRight if is_only_use => BIT,
            Opcode::And
                if state.folds & COUNT != 0
                    && function.unsigned_constant(data.operand(1)).is_some_and(|mask| mask & 31 == 31) =>
            {
                COUNT
            }
            Opcode::Sub
                if is_only_use && function.unsigned_constant(data.operand(0)).is_some_and(|from| from & 31 == 0) =>
            {
                COUNT
            }
            Opcode::And if is_local || function.is_constant(data.operand(1)) => MASK,
            _ => NOTHING,
        };
        kinds & state.folds
    }

    #[inline]
    fn read_pure_operands(&mut self, data: &InstData, result: Value, absorbed: Folds) {
        use Opcode::*;
        let function = self.function;
        match data.opcode {
            Load => self.read(data.operand(0), ADDRESS),
            And | Sub if absorbed == COUNT => {
                function.operands_of(data).iter().for_each(|&operand| self.read(operand, EXTENSION | COUNT))
            }
            Add | PtrAdd if is_scalar_integer(function.type_of(result)) => self.read_sum(data, result, absorbed),
            ShiftLeft | Mul if absorbed == SCALE => {
                let (scaled, factor) = ordered_operands(function, data);
                self.read(scaled, if super::address::scale_of(function, data).is_some() { OFFSET } else { NOTHING });
                self.read(factor, NOTHING);
            }
            And if absorbed == MASK => {
                let (a, b) = ordered_operands(function, data);
                let folds = match function.unsigned_constant(b) {
                    Some(1) => LOAD | EXTENSION | BIT,
                    Some(_) => LOAD | EXTENSION,
                    None => LOAD | self.bit_if_shifted_one(a),
                };
                self.read(a, folds);
                self.read(b, LOAD | self.bit_if_shifted_one(b));
            }
            Compare => {
                let (a, b) = ordered_operands(function, data);
                let folds = match function.unsigned_constant(b) {
                    Some(0) if data.condition().is_equality() => LOAD | EXTENSION | MASK,
                    Some(_) => LOAD | EXTENSION,
                    None => LOAD,
                };
                self.read(a, folds);
                self.read(b, LOAD);
            }
            Select => {
                self.read(data.operand(0), CONDITION);
                self.read(data.operand(1), NOTHING);
                self.read(data.operand(2), NOTHING);
            }
            Not if absorbed == CONDITION => self.read(data.operand(0), CONDITION),
            ShiftLeft | SignedShiftRight | UnsignedShiftRight | RotateLeft | RotateRight => {
                self.read(data.operand(0), if absorbed == UPDATE { LOAD } else { NOTHING });
                self.read(data.operand(1), EXTENSION | SPLAT | COUNT);
            }
            ZeroExtend if absorbed == CARRY => self.read(data.operand(0), CONDITION),
            ZeroExtend | SignExtend if absorbed == EXTENSION && self.plan.values[result].folds & COUNT != 0 => {
                self.read(data.operand(0), LOAD | CONDITION | COUNT);
            }
            ZeroExtend | SignExtend => {
                let operand = data.operand(0);
                self.read(operand, if absorbed == EXTENSION { LOAD | CONDITION } else { LOAD });
                let ValueState { wide, signed, .. } = self.plan.values[result];
                let (is_wide, state) = (
                    !matches!(
                        function.type_of(result),
                        luffer_ir::BOOL | luffer_ir::I8 | luffer_ir::I16 | luffer_ir::I32
                    ) || wide
                        || signed,
                    &mut self.plan.values[operand],
                );
                state.wide |= data.opcode == ZeroExtend && is_wide;
                state.signed |= data.opcode == SignExtend && is_wide;
            }
            Truncate if absorbed == POSITION => self.read(data.operand(0), POSITION),
            Sub | Xor if absorbed == NOTHING && function.is_constant(data.operand(usize::from(data.opcode == Xor))) => {
                function.operands_of(data).iter().for_each(|&operand| self.read(operand, LOAD | POSITION));
            }
            Sub if absorbed == NOTHING && is_scalar_integer(function.type_of(result)) => {
                self.read(data.operand(0), NOTHING);
                self.read(data.operand(1), LOAD | CARRY);
            }
            Sub | FloatSub | FloatDiv | SignedDiv | UnsignedDiv | SignedRem | UnsignedRem if absorbed != UPDATE => {
                self.read(data.operand(0), NOTHING);
                self.read(data.operand(1), LOAD);
            }
            And if absorbed != UPDATE => {
                let folds = if function.is_constant(data.operand(1)) { LOAD } else { LOAD | INVERSION };
                function.operands_of(data).iter().for_each(|&operand| self.read(operand, folds));
            }
            Not if absorbed == INVERSION => self.read(data.operand(0), NOTHING),
            Add | Sub | Mul | And | Or | Xor | Not | Neg | FloatAdd | FloatMul | FloatCompare | Bitcast => {
                function.operands_of(data).iter().for_each(|&operand| self.read(operand, LOAD));
            }
            _ => function.operands_of(data).iter().for_each(|&operand| self.read(operand, NOTHING)),
        }
    }

    /// Whether a value is at hand anyway wherever `other` is used, as far as the order of the blocks tells.
    fn outlives(&self, value: Value, other: ValueState) -> bool {
        match self.function.definition(value) {
            Definition::Slot(..) => true,
            Definition::Result(_) | Definition::Parameter(_) => self.plan.values[value].epoch <= other.epoch,
            _ => false,
        }
    }

    /// Whether a `bool` is what one comparison of registers leaves in the carry flag.
    fn is_carry(&self, value: Value) -> bool {
        let function = self.function;
        function.defining_inst(value).map(|inst| function.data(inst)).is_some_and(|data| {
            data.opcode == Opcode::Compare
                && matches!(data.condition(), Condition::UnsignedLess | Condition::UnsignedGreater)
                && is_scalar_integer(function.type_of(data.operand(0)))
        })
    }

    /// Whether an instruction is, or truncates, a count of leading zeros that `bsr` gives but for an `xor`.
    fn is_bit_scan(&self, data: &InstData) -> bool {
        let function = self.function;
        let truncated = function.defining_inst(data.operand(0)).filter(|_| data.opcode == Opcode::Truncate);
        let count = truncated.map_or(data, |inst| function.data(inst));
        count.opcode == Opcode::LeadingZeros
            && count.flags.has(Flags::IN_RANGE)
            && !self.features.lzcnt
            && [I32, I64].contains(&function.type_of(count.operand(0)))
    }

    fn is_negation(&self, value: Value) -> bool {
        self.function.defining_inst(value).is_some_and(|inst| self.function.opcode(inst) == Opcode::Neg)
    }

    fn bit_if_shifted_one(&self, value: Value) -> Folds {
        let inst = self.function.defining_inst(value);
        if inst.is_some_and(|inst| self.function.opcode(inst) == Opcode::ShiftLeft) { BIT } else { NOTHING }
    }

    fn read_sum(&mut self, data: &InstData, result: Value, absorbed: Folds) {
        let (base, index) = super::address::split_sum(self.function, data);
        let (for_base, for_index) = match absorbed {
            UPDATE => (LOAD, LOAD),
            OFFSET => (self.plan.values[result].folds & (ADDRESS | SCALE), NOTHING),
            SUM => (OFFSET, OFFSET | SCALE),
            _ if self.function.unsigned_constant(index).is_some() => (ADDRESS | SCALE, NOTHING),
            _ if self.is_negation(index) => (NOTHING, NEGATION),
            _ => (LOAD | OFFSET | CARRY, LOAD | OFFSET | SCALE | CARRY),
        };
        self.read(base, for_base);
        self.read(index, for_index);
    }

    fn read_effect_operands(&mut self, inst: Inst, data: &InstData) {
        use Opcode::*;
        let function = self.function;
        let operands = function.operands_of(data);
        let (first, second) = match data.opcode {
            Store if updated_operand(function, data).is_some() => (ADDRESS, UPDATE),
            Load | Store | Prefetch | AtomicLoad | AtomicStore | AtomicUpdate | CompareExchange | Fill => {
                (ADDRESS, NOTHING)
            }
            Copy => (ADDRESS, ADDRESS),
            Branch => (CONDITION, NOTHING),
            IndirectJump => (LOAD, NOTHING),
            Switch => {
                self.plan.values[operands[0]].wide = true;
                (LOAD, NOTHING)
            }
            Call | TryCall | TailCall => {
                self.plan.notable.push(inst);
                let callee = function.direct_callee(inst);
                if callee.is_some_and(|callee| self.module.symbol(callee).attributes().cold) {
                    self.plan.cold.pop();
                    self.plan.cold.push(true);
                }
                (LOAD, NOTHING)
            }
            Return => {
                // The address of an aggregate result is returned too.
                if self.module.signature(function.signature).aggregate_result().is_some() {
                    self.read(function.parameters(Block::ENTRY)[0], NOTHING);
                }
                (NOTHING, NOTHING)
            }
            Alloca | StackSave | StackRestore | Roots | SetPinned | FrameAddress | ReturnAddress | VaStart
            | InlineAssembly => {
                self.plan.notable.push(inst);
                (NOTHING, NOTHING)
            }
            _ => (NOTHING, NOTHING),
        };
        for (index, &operand) in operands.iter().enumerate() {
            self.read(operand, [first, second, NOTHING][index.min(2)]);
        }
    }
}

/// The operation that gives a checked one's result, and no flag.
pub(super) fn wrapping(checked: &InstData) -> InstData {
    let (opcode, _) = checked.opcode.without_overflow().expect("the operation is a checked one");
    InstData::new(opcode, &[checked.operand(0), checked.operand(1)])
}

fn is_overflow(opcode: Opcode) -> bool {
    (Opcode::SignedAddOverflow..=Opcode::UnsignedMulOverflow).contains(&opcode)
}

/// If a store writes back the outcome of an operation on a load of the same address, that operand's index.
pub(super) fn updated_operand(function: &Function, store: &InstData) -> Option<usize> {
    let operation = function.data(function.defining_inst(store.operand(1))?);
    let candidates = match operation.opcode {
        Opcode::Add | Opcode::And | Opcode::Or | Opcode::Xor => 2,
        Opcode::Sub | Opcode::PtrAdd | Opcode::Neg | Opcode::Not => 1,
        Opcode::ShiftLeft | Opcode::SignedShiftRight | Opcode::UnsignedShiftRight => {
            usize::from(function.is_constant(operation.operand(1)))
        }
        _ => return None,
    };
    if store.flags() != Flags::NONE || function.type_of(store.operand(1)) == BOOL {
        return None;
    }
    (0..candidates).find(|&index| {
        let load = function.defining_inst(operation.operand(index)).map(|load| function.data(load));
        load.is_some_and(|load| {
            load.opcode == Opcode::Load && load.operand(0) == store.operand(0) && load.offset() == store.offset()
        })
    })
}
