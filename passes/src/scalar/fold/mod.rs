//! Rewrites one instruction into something simpler, by rules that look a few definitions up.
//!
//! **Why it ends.** Each rule gives an existing value, uses operands that were defined earlier than before, moves a
//! constant to the right or outwards, or picks a cheaper operation, and no rule undoes one of these. Instructions that
//! a rule makes are folded in turn, to a fixed depth.
//!
//! **Promises.** An operand's definition has run, so its promise may be relied on. A rewritten instruction keeps a
//! promise only where the rule shows that it still holds.
//!
//! In the comments, `c` and `k` are constants, and `w` is the width.

/// Wraps what a rule gives, so that the tests can tell which rules they have seen at work.
macro_rules! rule {
    ($outcome:expr) => {{
        #[cfg(test)]
        super::tests::note_rule(file!(), line!());
        Some(Folded::from($outcome))
    }};
}

mod address;
mod arithmetic;
mod bits;
mod bytes;
mod compare;
mod convert;
mod divide;
mod float;
mod lanes;
mod masks;
mod overflow;
mod select;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod vector_tests;
mod vectors;

use super::numbers::{Computation, Numbers};
use crate::Context;
use crate::analysis::{Facts, Range, possible_ones};
use luffer_ir::evaluate::evaluate;
use luffer_ir::{Condition, Definition, Effect, Flags, Function, Inst, InstData, Opcode, Type, Value};

/// How deeply the instructions that rules make are folded in turn.
const MOST_DEPTH: u32 = 8;
const NSW: Flags = Flags::NO_SIGNED_WRAP;

/// What a rule makes of an instruction.
#[derive(Clone, Copy)]
pub(super) enum Folded {
    /// Its result is this value.
    Value(Value),
    /// It becomes this.
    Inst(InstData),
}

impl From<Value> for Folded {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<InstData> for Folded {
    fn from(data: InstData) -> Self {
        Self::Inst(data)
    }
}

#[inline]
fn unary(opcode: Opcode, a: Value) -> InstData {
    InstData::new(opcode, &[a])
}

#[inline]
fn binary(opcode: Opcode, a: Value, b: Value) -> InstData {
    InstData::new(opcode, &[a, b])
}

/// The same, with its two operands exchanged.
#[inline]
fn exchanged(data: &InstData) -> InstData {
    binary(data.opcode, data.operand(1), data.operand(0)).with_flags(data.flags()).with_detail(data.detail)
}

/// A value's definition, laid out for matching. One that is not an operation on values has no `op`.
#[derive(Clone, Copy)]
struct Shape {
    op: Option<Opcode>,
    flags: Flags,
    detail: u16,
    a: Value,
    b: Value,
    c: Value,
    /// The second operand, if it is a constant of at most 64 bits.
    k: Option<i64>,
}

impl Shape {
    fn condition(&self) -> Condition {
        Condition::ALL[usize::from(self.detail)]
    }
}

/// The value of an operation, by all the rules of `simplify`: a constant, a value that the function has, or the result
/// of what this puts before `before`. Where no rule fits, that is the operation itself.
///
/// # Panics
///
/// If the operation reads or writes memory, or does not have one result.
pub fn fold(function: &mut Function, context: &Context<'_>, before: Inst, mut data: InstData, ty: Type) -> Value {
    let computes = matches!(data.opcode.effect(), Effect::Pure | Effect::Trap);
    assert!(computes && data.opcode.without_overflow().is_none(), "`{}` cannot be folded", data.opcode.name());
    for index in 0..data.opcode.operand_count().into() {
        data.set_operand(index, function.resolve(data.operand(index)));
    }
    // Nothing is known of this place, nor of what dominates it.
    let (facts, numbers) = (&mut Facts::default(), &mut Numbers::default());
    numbers.table.reset(0);
    Folder { function, context, facts, numbers, at: before, lowers: false, depth: 0 }.emit(data, ty)
}

/// Folds and numbers instructions at one place.
pub(super) struct Folder<'a> {
    pub(super) function: &'a mut Function,
    pub(super) context: &'a Context<'a>,
    pub(super) facts: &'a mut Facts,
    pub(super) numbers: &'a mut Numbers,
    /// New instructions go before this one.
    pub(super) at: Inst,
    /// Whether to apply the rules that make code faster but harder for other passes to read.
    pub(super) lowers: bool,
    pub(super) depth: u32,
}

impl Folder<'_> {
    /// Applies rules to an operation with one result, until none fits. `None` if none did.
    #[inline]
    pub(super) fn fold(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let mut folded = self.fold_once(data, ty)?;
        for _ in 0..MOST_DEPTH {
            let Folded::Inst(data) = folded else { break };
            let Some(next) = self.fold_once(&data, ty) else { break };
            folded = next;
        }
        Some(folded)
    }

    fn fold_once(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        use Opcode::*;
        if self.raises_flag(data.opcode) {
            return None;
        }
        let a = data.operand(0);
        if ty.is_vector() || self.function.type_of(a).is_vector() {
            return self.vector(data, ty);
        }
        if let Some(bits) = self.function.constant_bits(a) {
            if let Some([result, _]) = self.evaluate(data, bits, ty) {
                return Some(self.function.constant(ty, result).into());
            }
            if data.opcode.is_commutative() && self.function.constant_bits(data.operand(1)).is_none() {
                return Some(exchanged(data).into());
            }
        }
        match data.opcode {
            PtrAdd => self.pointer_add(a, data.operand(1)),
            Compare => self.compare(data.condition(), a, data.operand(1)),
            FloatCompare
                if let Some(holds) = self.facts.decide_floats(data.float_condition(), (a, data.operand(1))) =>
            {
                Some(self.function.constant(ty, holds.into()).into())
            }
            Select => self.select(a, data.operand(1), data.operand(2), ty),
            ZeroExtend | SignExtend | Truncate | Bitcast | PtrToInt | IntToPtr => self.convert(data.opcode, a, ty),
            FloatAdd | FloatSub | FloatMul | FloatDiv | FloatNeg | FloatAbs | FloatCompare | FloatConvert
            | SignedToFloat | UnsignedToFloat => self.float(data, ty),
            // The answer stays open until the last chance for it to be yes has passed.
            IsConstant => {
                let is_known = self.function.constant_bits(a).is_some();
                (is_known || self.lowers).then(|| self.function.constant(ty, is_known.into()).into())
            }
            Floor | Ceiling | RoundTowardZero | RoundToEven => self.round(data.opcode, a, ty),
            _ if ty.bits() > 64 => self.wide(data, ty),
            Add => self.add(a, data.operand(1), data.flags(), ty),
            Sub => self.subtract(a, data.operand(1), data.flags(), ty),
            Mul => self.multiply(a, data.operand(1), data.flags(), ty),
            Neg => self.negate(a, data.flags()),
            SignedDiv | UnsignedDiv | SignedRem | UnsignedRem => self.divide(data, ty),
            And => self.and(a, data.operand(1), ty),
            Or => self.or(a, data.operand(1), ty),
            Xor => self.xor(a, data.operand(1), ty),
            Not => self.not(a, ty),
            ShiftLeft | SignedShiftRight | UnsignedShiftRight | RotateLeft | RotateRight => self.shift(data, ty),
            ByteSwap => self.byte_swap(a, ty),
            _ => None,
        }
    }

    /// The results of an operation whose operands are all constants, the first with these bits. A trap is left to
    /// happen; a broken promise is treated as if it had not been made.
    fn evaluate(&self, data: &InstData, first: u128, ty: Type) -> Option<[u128; 2]> {
        let mut bits = [first, 0, 0];
        for (index, &operand) in self.function.operands_of(data).iter().enumerate().skip(1) {
            bits[index] = self.function.constant_bits(operand)?;
        }
        evaluate(&data.with_flags(Flags::NONE), self.function.type_of(data.operand(0)), ty, &bits).ok()
    }

    /// The first result of an equal computation that dominates this place.
    #[inline]
    pub(super) fn find_number(&self, data: &InstData, ty: Type) -> Option<Value> {
        let key = canonical(data);
        if self.numbers.has_new_operand(self.function.operands_of(&key)) || self.raises_flag(data.opcode) {
            return None;
        }
        let found = self.numbers.table.find(hash(&key), |(other, value)| {
            *other == Computation::Operation(key) && self.function.type_of(*value) == ty
        });
        found.map(|&(_, value)| value)
    }

    /// Makes a computation known to those that it dominates.
    #[inline]
    pub(super) fn add_number(&mut self, data: &InstData, result: Value) {
        let key = canonical(data);
        self.numbers.note_operands(self.function.operands_of(&key));
        self.numbers.table.insert(hash(&key), (Computation::Operation(key), result));
    }

    /// The result of an equal call that dominates this one, which must use no memory and have one result. If there is
    /// none, this one becomes known to those that it dominates.
    pub(super) fn number_call(&mut self, call: Inst) -> Option<Value> {
        let function = &*self.function;
        let (operands, result) = (function.operands(call), function.result(call));
        let key = operands.iter().fold(0u64, |key, operand| key.rotate_left(20) ^ u64::from(operand.0));
        let is_equal = |&(other, value): &(Computation, Value)| {
            matches!(other, Computation::Call(other) if function.operands(other) == operands)
                && function.type_of(value) == function.type_of(result)
        };
        let found = self.numbers.table.find(key, is_equal).map(|&(_, value)| value);
        if found.is_none() {
            self.numbers.table.insert(key, (Computation::Call(call), result));
        }
        found
    }

    /// As [`Folder::number_call`], for a `pure_asm` and its first result.
    pub(super) fn number_assembly(&mut self, inst: Inst) -> Option<Value> {
        let function = &*self.function;
        let text = |inst| &function.assembly[function.data(inst).immediate() as usize];
        let types = |inst| function.results(inst).map(|result| function.type_of(result));
        let operands = function.operands(inst);
        let parts = text(inst).template.bytes().map(u32::from).chain(operands.iter().map(|operand| operand.0));
        let key = parts.fold(0u64, |key, part| key.wrapping_mul(31).wrapping_add(part.into()));
        let is_equal = |&(other, _): &(Computation, Value)| {
            let Computation::Assembly(other) = other else { return false };
            function.operands(other) == operands && text(other) == text(inst) && types(other).eq(types(inst))
        };
        let found = self.numbers.table.find(key, is_equal).map(|&(_, value)| value);
        if found.is_none() {
            self.numbers.table.insert(key, (Computation::Assembly(inst), function.result(inst)));
        }
        found
    }

    /// The value of a computation without effects: folded, found, or else made here.
    pub(super) fn emit(&mut self, mut data: InstData, ty: Type) -> Value {
        if self.depth < MOST_DEPTH {
            self.depth += 1;
            let folded = self.fold(&data, ty);
            self.depth -= 1;
            match folded {
                Some(Folded::Value(value)) => return value,
                Some(Folded::Inst(simpler)) => data = simpler,
                None => {}
            }
        }
        self.find_number(&data, ty).unwrap_or_else(|| {
            let value = self.function.emit_before(self.at, data, ty);
            self.add_number(&data, value);
            value
        })
    }

    #[inline]
    fn raises_flag(&self, opcode: Opcode) -> bool {
        super::raises_flag(self.function, self.context, opcode)
    }

    /// Emits `a op b`.
    fn apply(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.emit(binary(opcode, a, b), self.function.type_of(a))
    }

    /// Emits `a op k`.
    fn apply_constant(&mut self, opcode: Opcode, a: Value, k: i64) -> Value {
        let data = self.with_constant(opcode, a, k);
        self.emit(data, self.function.type_of(a))
    }

    /// `a op k`, not emitted.
    fn with_constant(&mut self, opcode: Opcode, a: Value, k: i64) -> InstData {
        binary(opcode, a, self.int(self.function.type_of(a), k))
    }

    #[inline(never)]
    fn int(&mut self, ty: Type, k: i64) -> Value {
        self.function.int(ty, k)
    }

    #[inline]
    fn constant(&self, value: Value) -> Option<i64> {
        self.function.signed_constant(value)
    }

    #[inline]
    fn shape(&self, value: Value) -> Shape {
        let leaf = Shape { op: None, flags: Flags::NONE, detail: 0, a: value, b: value, c: value, k: None };
        let Definition::Result(inst) = self.function.definition(value) else { return leaf };
        let data = self.function.data(inst);
        let shape = Shape { op: Some(data.opcode), flags: data.flags(), detail: data.detail, ..leaf };
        match data.opcode.operand_count() {
            1 => Shape { a: data.operand(0), ..shape },
            2 => Shape { a: data.operand(0), b: data.operand(1), k: self.constant(data.operand(1)), ..shape },
            3 => Shape { a: data.operand(0), b: data.operand(1), c: data.operand(2), ..shape },
            _ => leaf,
        }
    }

    fn ones(&self, value: Value) -> u64 {
        possible_ones(self.function, value)
    }

    fn range(&self, value: Value) -> Range {
        self.facts.range(self.function, value)
    }

    fn is_non_negative(&self, value: Value) -> bool {
        let is_ordered = |Shape { op, flags, a, b, .. }| {
            let holds =
                || self.facts.decide(self.function, self.context.module, Condition::SignedGreaterOrEqual, (a, b));
            op == Some(Opcode::Sub) && flags.has(NSW) && holds() == Some(true)
        };
        self.range(value).signed.0 >= 0 || is_ordered(self.shape(value))
    }
}

/// A constant's bits, as the unsigned number of this type.
#[inline]
fn unsigned(ty: Type, k: i64) -> u64 {
    k as u64 & ty.mask() as u64
}

/// Whether a number is a signed value of this type.
#[inline]
fn fits(ty: Type, number: i128) -> bool {
    ty.sign_extend(number as u128) == number
}

/// The form under which equal computations meet: no promises, and operands in order where they may be exchanged.
/// The one that dominates keeps its promises, since it has run by then.
#[inline(always)]
fn canonical(data: &InstData) -> InstData {
    match data.opcode {
        Opcode::Compare if data.operand(0) > data.operand(1) => {
            InstData::compare(data.condition().swapped(), data.operand(1), data.operand(0))
        }
        opcode if opcode.is_commutative() && data.operand(0) > data.operand(1) => {
            exchanged(data).with_flags(Flags::NONE)
        }
        _ => data.with_flags(Flags::NONE),
    }
}

#[inline]
fn hash(data: &InstData) -> u64 {
    let second = if data.opcode.operand_count() > 1 { data.operand(1).0 } else { 0 };
    let operands = u64::from(data.operand(0).0) << 32 | u64::from(second ^ data.immediate().rotate_left(16));
    operands.rotate_left(5) ^ (u64::from(data.detail) << 8 | data.opcode as u64).wrapping_mul(0x2545_f491_4f6c_dd1d)
}
