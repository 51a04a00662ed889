//! Instruction selection: covers each block's dependence graph with tiles, and emits them to a [`Sink`].
//!
//! A backward walk ([`plan`]) decides which instructions their users absorb. The forward walk here visits the
//! rest in order, and the rules in the other files emit them. The same rules serve every level: only the sink
//! differs. Rules never make blocks; what needs a loop or a branch is one pseudo-instruction.

mod address;
mod assembly;
mod build;
mod call;
mod condition;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod output;
mod plan;
mod variadic;
mod vector;
mod wide;

pub(crate) use output::Output;
pub(crate) use plan::Plan;

use crate::encode::{Reg, Size, opcode};
use crate::environment::Environment;
use crate::frame::{FramePlan, Needs, PINNED};
use crate::inst::{Anchor, Form, Inst, Place};
use build::{Draft, FRESH, Facts, Source};
use luffer_codegen::{Effects, Kind, Operand, Sink, VReg};
use luffer_ir::{
    BOOL, Block, Cfg, F32, F64, Function, HandleMap, I8, I16, I32, I64, I128, InstData, Opcode, Ordering, PTR, Type,
    TypeRule, Value,
};
use plan::ValueState;
use smallvec::SmallVec;
use wide::Pair;

/// Whether values of this type live in one general register.
#[inline]
fn is_scalar_integer(ty: Type) -> bool {
    matches!(ty, BOOL | I8 | I16 | I32 | I64 | PTR)
}

/// The operand size of a type that fits a general register, and otherwise the widest.
#[inline]
fn size_of(ty: Type) -> Size {
    match ty {
        BOOL | I8 => Size::Byte,
        I16 => Size::Word,
        I32 | F32 => Size::Long,
        _ => Size::Quad,
    }
}

/// The kind of register for a type, or for each half of an `i128`.
#[inline]
fn kind_of(ty: Type) -> Kind {
    match ty {
        BOOL | I8 | I16 | I32 => Kind::Int32,
        I64 | I128 | PTR => Kind::Int64,
        F32 | F64 => Kind::Float,
        _ => Kind::Vector128,
    }
}

/// Two operands, with a number last if they may change places. For a `cmp` the caller must swap the condition.
#[inline]
fn ordered_operands(function: &Function, data: &InstData) -> (Value, Value) {
    let (a, b) = (data.operand(0), data.operand(1));
    let swaps =
        function.unsigned_constant(a).is_some() && (data.opcode.is_commutative() || data.opcode == Opcode::Compare);
    if swaps { (b, a) } else { (a, b) }
}

/// The forward walk's buffers, kept from one function to the next.
#[derive(Default)]
pub(crate) struct Buffers {
    facts: Vec<Facts>,
    pairs: Vec<Pair>,
    arguments: Vec<VReg>,
    blocks: Vec<control::BlockState>,
    raw_flags: Vec<VReg>,
}

impl Plan {
    /// The instructions that are selected on their own, in order.
    pub(crate) fn roots(&self) -> Vec<luffer_ir::Inst> {
        self.schedule.iter().rev().copied().collect()
    }

    /// The virtual registers that selection gave a value.
    pub(crate) fn registers_of(&self, function: &Function, buffers: &Buffers, value: Value) -> Vec<VReg> {
        match self.values[value].vreg {
            VReg::NONE => Vec::new(),
            pair if function.type_of(value) == I128 => {
                vec![buffers.pairs[pair.index()].low, buffers.pairs[pair.index()].high]
            }
            vreg => vec![vreg],
        }
    }
}

/// Emits a planned function to `sink`, and says what it turned out to need of the frame.
pub(crate) fn select(
    environment: &Environment<'_>,
    cfg: &Cfg,
    plan: &mut Plan,
    frame: &FramePlan,
    buffers: &mut Buffers,
    sink: Output<'_, '_>,
) -> Needs {
    let Buffers { mut facts, mut pairs, arguments, blocks, mut raw_flags } = std::mem::take(buffers);
    raw_flags.clear();
    facts.clear();
    pairs.clear();
    let mut selector = Selector {
        sink,
        environment,
        function: environment.function,
        cfg,
        frame,
        values: std::mem::take(&mut plan.values),
        facts,
        pairs,
        arguments,
        blocks,
        raw_flags,
        block: Block::ENTRY,
        frame_addresses: SmallVec::new(),
        filled: [VReg::NONE; 2],
        last_division: None,
        last_product: None,
        needs: Needs::default(),
    };
    if frame.has_aggregates {
        selector.find_aggregates();
    }
    selector.declare(plan);
    selector.fill_blocks(&plan.schedule);
    let Selector { sink, values, facts, pairs, arguments, blocks, raw_flags, mut needs, .. } = selector;
    needs.vectors = !sink.needs_outline() && facts.iter().any(|facts| facts.kind == Kind::Vector128);
    sink.finish();
    (plan.values, *buffers) = (values, Buffers { facts, pairs, arguments, blocks, raw_flags });
    needs
}

struct Selector<'a, 'b> {
    sink: Output<'a, 'b>,
    environment: &'a Environment<'a>,
    function: &'a Function,
    cfg: &'a Cfg,
    frame: &'a FramePlan,
    values: HandleMap<Value, ValueState>,
    /// What is known of each virtual register.
    facts: Vec<Facts>,
    /// The registers of `i128` values.
    pairs: Vec<Pair>,
    /// The arguments of the edges of the terminator at hand.
    arguments: Vec<VReg>,
    /// Indexed by position in the graph's order.
    blocks: Vec<control::BlockState>,
    /// By value, the register whose lowest bit is a `bool` result of a call with an unwind edge. Empty until there is one.
    raw_flags: Vec<VReg>,
    block: Block,
    /// The addresses that the first virtual registers are constants of.
    frame_addresses: SmallVec<[Place; 4]>,
    /// The vectors of all zeros and all ones, once made.
    filled: [VReg; 2],
    last_division: Option<integer::Twins>,
    last_product: Option<integer::Twins>,
    needs: Needs,
}

/// Values and their registers.
impl<'a> Selector<'a, '_> {
    /// The register that holds a value of any type but `i128`. A deferred instruction is emitted now.
    #[inline]
    fn reg(&mut self, value: Value) -> VReg {
        let vreg = self.values[value].vreg;
        if vreg != VReg::NONE { vreg } else { self.materialize(value) }
    }

    #[inline(never)]
    fn materialize(&mut self, value: Value) -> VReg {
        let Some(inst) = self.function.defining_inst(value) else { return self.constant(value) };
        if let Some(&raw) = self.raw_flags.get(value.index()).filter(|&&raw| raw != VReg::NONE) {
            return self.lowest_bit(raw);
        }
        debug_assert!(self.values[value].deferred, "{value} is used before it is defined");
        self.values[value].deferred = false;
        self.instruction(inst);
        let state = &mut self.values[value];
        let vreg = state.vreg;
        // This place comes before all later uses only if it is in the instruction's own block.
        if self.function.block_of(inst) != self.block {
            (state.vreg, state.deferred) = (VReg::NONE, true);
        }
        vreg
    }

    /// The instruction of a value that its users are to absorb.
    #[inline]
    fn deferred(&self, value: Value) -> Option<&'a InstData> {
        let function = self.function;
        if self.values[value].deferred { function.defining_inst(value).map(|inst| function.data(inst)) } else { None }
    }

    #[inline]
    fn is_folded_load(&self, value: Value) -> bool {
        self.deferred(value).is_some_and(|data| data.opcode == Opcode::Load)
    }

    /// A value as an `r/m` operand of which `size` is read.
    #[inline]
    fn source(&mut self, value: Value, size: Size) -> Source {
        match self.deferred(value) {
            Some(data) if data.opcode == Opcode::Load && size <= size_of(self.function.type_of(value)) => {
                self.accessed(data)
            }
            _ => self.reg(value).into(),
        }
    }

    /// A constant that an instruction of its size can hold.
    #[inline]
    fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.function.unsigned_constant(value)?;
        size_of(self.function.type_of(value)).sign_extend(bits as i64).try_into().ok()
    }

    /// The register in which to define a value of any type but `i128`.
    #[inline]
    fn result(&mut self, value: Value) -> VReg {
        let state = self.values[value];
        if state.vreg != VReg::NONE {
            return state.vreg;
        }
        let vreg =
            self.fresh(if state.wide || state.signed { Kind::Int64 } else { kind_of(self.function.type_of(value)) });
        self.values[value].vreg = vreg;
        vreg
    }

    /// Defines a value as what a register holds. They share it, unless the value was promised its own.
    #[inline]
    fn bind(&mut self, value: Value, vreg: VReg) {
        match self.values[value].vreg {
            VReg::NONE => self.values[value].vreg = vreg,
            own if own == vreg => {}
            own => self.sink.copy(own, vreg),
        }
    }

    /// The registers of an `i128`. One that is not yet defined is promised two of its own.
    fn pair(&mut self, value: Value) -> Pair {
        if self.values[value].vreg == VReg::NONE {
            let pair = match self.function.constant_bits(value) {
                Some(bits) => self.wide_integer(bits),
                None => Pair { low: self.fresh(Kind::Int64), high: self.fresh(Kind::Int64) },
            };
            self.bind_pair(value, pair);
        }
        self.pairs[self.values[value].vreg.index()]
    }

    fn bind_pair(&mut self, value: Value, pair: Pair) {
        if let Some(&own) = self.pairs.get(self.values[value].vreg.index()) {
            self.sink.copy(own.low, pair.low);
            self.sink.copy(own.high, pair.high);
        } else {
            self.values[value].vreg = VReg(self.pairs.len() as u32);
            self.pairs.push(pair);
        }
    }
}

/// The choice of a rule.
impl Selector<'_, '_> {
    /// Emits any instruction but a terminator.
    fn instruction(&mut self, inst: luffer_ir::Inst) {
        use Opcode::*;
        let function = self.function;
        let data = function.data(inst);
        match data.opcode {
            Load => {
                let memory = self.accessed(data);
                self.load(function.result(inst), memory);
            }
            Store => self.store_or_update(data),
            Call | TryCall => self.call(inst, data),
            Copy => self.copy(data),
            Fill => self.fill(data),
            IsConstant | ObjectSize => {
                let unknown = self.integer(if data.opcode == IsConstant { 0 } else { u64::MAX });
                self.bind(function.result(inst), unknown);
            }
            Prefetch => {
                let memory = self.memory(data.operand(0), 0);
                self.emit(Draft::new(Form::Digit, opcode::PREFETCH).rm(memory));
            }
            AtomicStore => self.atomic_store(data),
            Fence if data.ordering() == Ordering::SequentiallyConsistent => self.emit(Draft::of(Form::Fence)),
            Fence => {}
            StackRestore | SetPinned => {
                let (pointer, to) =
                    (self.reg(data.operand(0)), if data.opcode == SetPinned { PINNED } else { Reg::RSP });
                self.emit_with(Inst::of(Form::WriteRegister(to)), &[Operand::read(pointer)], Effects::FRAME);
            }
            Roots => {
                let slot = self.memory(data.operand(0), 0);
                self.emit(Draft::of(Form::Roots).rm(slot));
            }
            Pinned => {
                let to = self.result(function.result(inst));
                self.emit(Draft::of(Form::ReadRegister(PINNED)).def(to));
            }
            InlineAssembly => self.inline_assembly(inst),
            VaStart => self.va_start(data.operand(0)),
            VaArgAggregate => self.va_arg_aggregate(data),
            _ => self.computation(data, function.result(inst)),
        }
    }

    /// Emits an instruction that has a result.
    fn computation(&mut self, data: &InstData, result: Value) {
        use Opcode::*;
        let function = self.function;
        let ty = function.type_of(result);
        let operand_type = || function.type_of(data.operand(0));
        let vreg = match data.opcode {
            opcode if opcode <= ByteSwap || opcode == PtrAdd => match ty {
                _ if is_scalar_integer(ty) => self.integer_operation(data, result),
                I128 => {
                    let pair = self.wide_operation(data);
                    return self.bind_pair(result, pair);
                }
                _ => self.vector_operation(data, ty),
            },
            Compare | FloatCompare if ty != BOOL => {
                let mask = if data.opcode == Compare { self.vector_compare(data, ty) } else { self.float_mask(data) };
                self.note_mask(mask, ty.lane().bytes() as u8)
            }
            Compare if let Some(sign) = self.sign_bit(data, result) => sign,
            Compare | FloatCompare => {
                let test = match data.opcode {
                    FloatCompare => self.float_compare(data),
                    _ if operand_type() == I128 => self.wide_compare(data),
                    _ => self.compare(data),
                };
                let to = self.result(result);
                self.set(to, test)
            }
            Select if ty == I128 => {
                let (if_true, if_false) = (self.pair(data.operand(1)), self.pair(data.operand(2)));
                let test = self.test(data.operand(0));
                let chosen = self.wide_choose(test, if_true, if_false);
                return self.bind_pair(result, chosen);
            }
            Select => self.select(data, result),
            ZeroExtend | SignExtend => {
                let low = self.extension(data.opcode == SignExtend, data.operand(0), result, size_of(ty).widened());
                if ty == I128 {
                    let pair = self.widen(data.opcode == SignExtend, low);
                    return self.bind_pair(result, pair);
                }
                low
            }
            Truncate if operand_type() == I128 => self.pair(data.operand(0)).low,
            Truncate | PtrToInt | IntToPtr | Restrict => self.reg(data.operand(0)),
            FloatConvert | SignedToFloat | FloatToSigned | FloatToSignedOrMinimum if ty.is_vector() => {
                self.convert_lanes(data, ty)
            }
            FloatConvert => {
                let a = self.reg(data.operand(0));
                self.convert_float(operand_type(), ty, a)
            }
            SignedToFloat | UnsignedToFloat => self.integer_to_float(data, ty),
            FloatToSigned | FloatToUnsigned | FloatToSignedOrMinimum => return self.float_to_integer(data, result),
            Bitcast => return self.bitcast(data.operand(0), result),
            ThreadLocal => self.thread_local(data.operand(0)),
            Splat | ExtractLane | LaneBits | InsertLane | Shuffle => self.lane_operation(data, ty),
            AtomicLoad => {
                let memory = self.memory(data.operand(0), 0);
                return self.load(result, memory);
            }
            AtomicUpdate => return self.atomic_update(data, result),
            CompareExchange => return self.compare_exchange(data, result),
            VaArg => return self.va_arg(data.operand(0), result),
            Alloca | StackSave | FrameAddress | ReturnAddress => self.stack_operation(data),
            opcode if opcode.info().rule == TypeRule::Float => self.float_operation(data, result),
            _ => return self.checked_operation(data, result),
        };
        self.bind(result, vreg);
    }

    fn checked_operation(&mut self, data: &InstData, result: Value) {
        debug_assert_eq!(data.opcode.info().rule, TypeRule::Overflow);
        let (ty, flag) = (self.function.type_of(result), Value(result.0 + 1));
        if self.values[flag].uses == 0 || self.values[flag].deferred {
            return self.computation(&plan::wrapping(data), result);
        }
        if ty == I128 {
            let (pair, overflowed) = self.wide_overflow(data);
            self.bind_pair(result, pair);
            return self.bind(flag, overflowed);
        }
        let (test, wrapped) = self.overflow(FRESH, data, size_of(ty));
        let overflowed = self.set(FRESH, test);
        self.bind(result, wrapped);
        self.bind(flag, overflowed);
    }

    fn lane_operation(&mut self, data: &InstData, ty: Type) -> VReg {
        let first = self.reg(data.operand(0));
        match data.opcode {
            Opcode::Splat => self.splat(ty, first),
            Opcode::ExtractLane => self.extract_lane(self.function.type_of(data.operand(0)), first, data.lane()),
            Opcode::LaneBits => self.lane_bits(self.function.type_of(data.operand(0)), first),
            Opcode::InsertLane => {
                let value = self.reg(data.operand(1));
                self.insert_lane(ty, first, data.lane(), value)
            }
            _ => self.shuffle(data),
        }
    }

    fn stack_operation(&mut self, data: &InstData) -> VReg {
        let to = self.fresh(Kind::Int64);
        let draft = match data.opcode {
            Opcode::ReturnAddress => return self.load_register(to, PTR, Source::frame(Anchor::Incoming, -8)),
            Opcode::StackSave => Draft::of(Form::ReadRegister(Reg::RSP)).def(to),
            Opcode::FrameAddress => Draft::of(Form::ReadRegister(Reg::RBP)).def(to),
            _ => {
                let (size, scratch) = (self.reg(data.operand(0)), self.fresh(Kind::Int64));
                let draft = Draft::of(Form::Alloca).with(Operand::def_early(to)).with(Operand::temp(scratch));
                draft.read(size).immediate(data.immediate() as i32)
            }
        };
        self.emit_with(draft.inst, draft.operands(), Effects::FRAME);
        to
    }
}
