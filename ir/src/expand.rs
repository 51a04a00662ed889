//! Writes an operation as simpler ones, for a target that lacks it. A target starts with few rules, and adds the rest
//! for speed.
//!
//! No expansion makes a block. Each uses only operations that have no expansion, or that have one which does not lead
//! back to it. A vector operation that has nothing better is done lane by lane.

use crate::family::{BitOperation, Checked, Division, FloatSign, HighProduct, IntegerCompound, IntegerUnary, Shift};
use crate::{BOOL, Condition, Cursor, Family, Function, Inst, InstData, Opcode, Type, Value};
use Opcode::{Add, And, Mul, Or, ShiftLeft, Sub, UnsignedShiftRight, Xor};

/// A copy of a function without the operations that `has` denies, or `None` if it has no such. `has` gets an operation
/// and the type of its first operand. The error is an operation that it denies and that has no expansion.
pub fn without_lacking(
    function: &Function,
    has: impl Fn(Opcode, Type) -> bool,
) -> Result<Option<Function>, (Opcode, Type)> {
    let lacks = |function: &Function, inst: Inst| {
        let ty = function.type_of(*function.operands(inst).first()?);
        (!has(function.opcode(inst), ty) && function.is_placed(inst)).then_some((function.opcode(inst), ty))
    };
    let Some(first) = (0..function.inst_count() as u32).find(|&inst| lacks(function, Inst(inst)).is_some()) else {
        return Ok(None);
    };
    let (mut copy, mut inst) = (function.clone(), Inst(first));
    // What an expansion adds comes at the end, and has its own turn.
    while inst.index() < copy.inst_count() {
        if let Some(lacking) = lacks(&copy, inst) {
            expand(&mut copy, inst).ok_or(lacking)?;
        }
        inst.0 += 1;
    }
    copy.resolve_aliases();
    Ok(Some(copy))
}

/// Replaces an instruction by simpler ones, if there is a way.
pub fn expand(function: &mut Function, inst: Inst) -> Option<()> {
    function.resolve_operands(inst);
    let (data, operands) = (*function.data(inst), function.operands(inst));
    let (a, b) = (*operands.first()?, *operands.last()?);
    let (ty, result) = (function.type_of(a), function.results(inst).next()?);
    let mut writer = Writer { cursor: Cursor::before(function, inst), ty };
    let value = match data.opcode.family() {
        Family::IntegerUnary(operation) => Some(writer.unary(operation, a)),
        Family::Division(operation) => writer.remainder(operation, &data),
        Family::HighProduct(operation) => writer.high_product(operation, a, b),
        Family::Shift(operation) => writer.rotation(operation, a, b),
        Family::BitOperation(operation) => Some(writer.bit_operation(operation, a)),
        Family::Checked(operation) => {
            let [wrapped, flag] = writer.checked(operation, a, b);
            writer.cursor.function.replace(Value(result.0 + 1), flag);
            Some(wrapped)
        }
        Family::IntegerCompound(operation) => writer.compound(operation, a, b),
        Family::FloatSign(operation) => writer.with_sign(operation, a, b),
        Family::IntegerBinary(_) | Family::FloatBinary(_) | Family::FloatUnary(_) | Family::Comparison(_) => None,
        Family::Choice(_)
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
        | Family::LaneTest(_)
        | Family::Narrowing(_)
        | Family::Pairwise(_)
        | Family::Reduction(_)
        | Family::MaskedAccess(_)
        | Family::MemoryOperation(_)
        | Family::Atomic(_)
        | Family::FrameOperation(_)
        | Family::Variadic(_)
        | Family::Calling(_)
        | Family::Terminator(_) => return None,
    };
    let value = value.or_else(|| writer.lane_by_lane(&data, result))?;
    function.replace(result, value);
    function.remove(inst);
    Some(())
}

/// Writes operations on the type of the expanded one's first operand.
struct Writer<'a> {
    cursor: Cursor<'a>,
    ty: Type,
}

/// Tools.
impl Writer<'_> {
    /// A constant with these bits in each lane.
    fn constant(&mut self, bits: u128) -> Value {
        self.cursor.function.splat_constant(self.ty, bits)
    }

    fn apply(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.cursor.value(InstData::new(opcode, &[a, b]), self.ty)
    }

    fn apply_constant(&mut self, opcode: Opcode, a: Value, bits: u128) -> Value {
        let b = self.constant(bits);
        self.apply(opcode, a, b)
    }

    /// `a` where a comparison's result is true, and `b` elsewhere.
    fn choose(&mut self, test: Value, a: Value, b: Value) -> Value {
        if !self.ty.is_vector() {
            return self.cursor.value(InstData::new(Opcode::Select, &[test, a, b]), self.ty);
        }
        let difference = self.apply(Xor, a, b);
        let change = self.apply(And, difference, test);
        self.apply(Xor, b, change)
    }

    fn compare_constant(&mut self, condition: Condition, a: Value, bits: u128) -> Value {
        let b = self.constant(bits);
        self.cursor.compare(condition, a, b)
    }

    fn lane_by_lane(&mut self, data: &InstData, result: Value) -> Option<Value> {
        let to = Some(self.cursor.function.type_of(result)).filter(|_| self.ty.is_vector())?;
        let mut vector = self.cursor.function.constant(to, 0);
        for lane in 0..self.ty.lanes() as u16 {
            let mut scalar = *data;
            for index in 0..data.opcode.operand_count().into() {
                let extract = InstData::new(Opcode::ExtractLane, &[data.operand(index)]).with_detail(lane);
                scalar.set_operand(index, self.cursor.value(extract, self.ty.lane()));
            }
            let value = if let Family::Comparison(_) = data.opcode.family() {
                let holds = self.cursor.value(scalar, BOOL);
                self.cursor.unary(Opcode::SignExtend, holds, to.lane())
            } else {
                self.cursor.value(scalar, to.lane())
            };
            vector = self.cursor.value(InstData::new(Opcode::InsertLane, &[vector, value]).with_detail(lane), to);
        }
        Some(vector)
    }
}

/// The expansions.
impl Writer<'_> {
    fn unary(&mut self, operation: IntegerUnary, a: Value) -> Value {
        match operation {
            IntegerUnary::Neg => {
                let zero = self.constant(0);
                self.apply(Sub, zero, a)
            }
            IntegerUnary::Not => self.apply_constant(Xor, a, u128::MAX),
        }
    }

    /// The quotient traps exactly where the remainder does.
    fn remainder(&mut self, operation: Division, data: &InstData) -> Option<Value> {
        let mut division = *data;
        division.opcode = match operation {
            Division::SignedRem => Opcode::SignedDiv,
            Division::UnsignedRem => Opcode::UnsignedDiv,
            Division::SignedDiv | Division::UnsignedDiv => return None,
        };
        let quotient = self.cursor.value(division, self.ty);
        let product = self.apply(Mul, quotient, data.operand(1));
        Some(self.apply(Sub, data.operand(0), product))
    }

    fn high_product(&mut self, operation: HighProduct, a: Value, b: Value) -> Option<Value> {
        let wide = Type::int_with_bits(2 * self.ty.bits())?;
        let extension = match operation {
            HighProduct::SignedMulHigh => Opcode::SignExtend,
            HighProduct::UnsignedMulHigh => Opcode::ZeroExtend,
        };
        let [a, b] = [a, b].map(|operand| self.cursor.unary(extension, operand, wide));
        let product = self.cursor.binary(Mul, a, b);
        let high = self.cursor.binary_with(UnsignedShiftRight, product, self.ty.bits().into());
        Some(self.cursor.resize(high, self.ty))
    }

    /// Counts are taken modulo the width, so the other way's is the negated count, for zero too.
    fn rotation(&mut self, operation: Shift, a: Value, count: Value) -> Option<Value> {
        let (forward, back) = match operation {
            Shift::RotateLeft => (ShiftLeft, UnsignedShiftRight),
            Shift::RotateRight => (UnsignedShiftRight, ShiftLeft),
            Shift::ShiftLeft | Shift::SignedShiftRight | Shift::UnsignedShiftRight => return None,
        };
        let rest = self.unary(IntegerUnary::Neg, count);
        let (moved, wrapped) = (self.apply(forward, a, count), self.apply(back, a, rest));
        Some(self.apply(Or, moved, wrapped))
    }

    fn bit_operation(&mut self, operation: BitOperation, a: Value) -> Value {
        let width = self.ty.bits();
        let steps = move |first: u32| {
            std::iter::successors(Some(first), |step| Some(2 * step)).take_while(move |&step| step < width)
        };
        let ones_to_count = match operation {
            // Adds up neighbouring fields of 1, 2, 4... bits.
            BitOperation::CountOnes => return steps(1).fold(a, |sums, step| self.fold_fields(sums, step, None)),
            // Exchanges neighbouring fields of 1, 2, 4... bytes.
            BitOperation::ByteSwap => return steps(8).fold(a, |bytes, step| self.fold_fields(bytes, step, Some(step))),
            BitOperation::LeadingZeros => steps(1).fold(a, |smeared, step| {
                let lower = self.apply_constant(UnsignedShiftRight, smeared, step.into());
                self.apply(Or, smeared, lower)
            }),
            // `a | -a` has ones from the lowest one up.
            BitOperation::TrailingZeros => {
                let negated = self.unary(IntegerUnary::Neg, a);
                self.apply(Or, a, negated)
            }
        };
        let zeros = self.unary(IntegerUnary::Not, ones_to_count);
        self.cursor.unary(Opcode::CountOnes, zeros, self.ty)
    }

    /// In each pair of fields of `width` bits, the upper one plus the lower one, which may first move up.
    fn fold_fields(&mut self, a: Value, width: u32, raise: Option<u32>) -> Value {
        let lower_fields = u128::MAX / ((1 << width) + 1);
        let shifted = self.apply_constant(UnsignedShiftRight, a, width.into());
        let (upper, lower) =
            (self.apply_constant(And, shifted, lower_fields), self.apply_constant(And, a, lower_fields));
        let lower = raise.map_or(lower, |count| self.apply_constant(ShiftLeft, lower, count.into()));
        self.apply(Add, upper, lower)
    }

    fn checked(&mut self, operation: Checked, a: Value, b: Value) -> [Value; 2] {
        let (opcode, _) = Opcode::from(operation).without_overflow().expect("each of the family has a plain twin");
        let wrapped = self.apply(opcode, a, b);
        let flag = match operation {
            Checked::UnsignedAddOverflow => self.cursor.compare(Condition::UnsignedLess, wrapped, a),
            Checked::UnsignedSubOverflow => self.cursor.compare(Condition::UnsignedLess, a, b),
            // A sum overflows if its sign is that of neither term.
            Checked::SignedAddOverflow => self.has_neither_sign(wrapped, a, b),
            Checked::SignedSubOverflow => self.has_neither_sign(a, wrapped, b),
            Checked::UnsignedMulOverflow => self.product_overflows(false, [a, b, wrapped]),
            Checked::SignedMulOverflow => self.product_overflows(true, [a, b, wrapped]),
        };
        [wrapped, flag]
    }

    fn has_neither_sign(&mut self, sum: Value, a: Value, b: Value) -> Value {
        let (first, second) = (self.apply(Xor, sum, a), self.apply(Xor, sum, b));
        let both = self.apply(And, first, second);
        self.compare_constant(Condition::SignedLess, both, 0)
    }

    fn product_overflows(&mut self, is_signed: bool, [a, b, product]: [Value; 3]) -> Value {
        if self.ty.bits() <= 64 {
            let high = self.apply(if is_signed { Opcode::SignedMulHigh } else { Opcode::UnsignedMulHigh }, a, b);
            let expected = if is_signed {
                self.apply_constant(Opcode::SignedShiftRight, product, u128::MAX)
            } else {
                self.constant(0)
            };
            return self.cursor.compare(Condition::NotEqual, high, expected);
        }
        // Dividing by `b` gives `a` back unless the product wrapped. Zero would trap, and so might a signed -1.
        let is_zero = self.compare_constant(Condition::Equal, b, 0);
        let is_minus_one = if is_signed {
            self.compare_constant(Condition::Equal, b, u128::MAX)
        } else {
            self.cursor.function.constant(BOOL, 0)
        };
        let (is_special, one) = (self.cursor.binary(Or, is_zero, is_minus_one), self.constant(1));
        let divisor = self.choose(is_special, one, b);
        let quotient = self.apply(if is_signed { Opcode::SignedDiv } else { Opcode::UnsignedDiv }, product, divisor);
        let differs = self.cursor.compare(Condition::NotEqual, quotient, a);
        let is_least = self.compare_constant(Condition::Equal, a, 1 << (self.ty.bits() - 1));
        let negates_least = self.cursor.binary(And, is_minus_one, is_least);
        self.cursor.value(InstData::new(Opcode::Select, &[is_special, negates_least, differs]), BOOL)
    }

    fn compound(&mut self, operation: IntegerCompound, a: Value, b: Value) -> Option<Value> {
        let condition = match operation {
            IntegerCompound::SignedMin => Condition::SignedLess,
            IntegerCompound::SignedMax => Condition::SignedGreater,
            IntegerCompound::UnsignedMin => Condition::UnsignedLess,
            IntegerCompound::UnsignedMax => Condition::UnsignedGreater,
            _ => return None,
        };
        let is_first = self.cursor.compare(condition, a, b);
        Some(self.choose(is_first, a, b))
    }

    /// It works on integers of the same width, which an `f80` has none of.
    fn with_sign(&mut self, operation: FloatSign, a: Value, b: Value) -> Option<Value> {
        let (float, sign) = (self.ty, 1 << (self.ty.lane().bits() - 1));
        self.ty = if float.is_vector() { float.comparison() } else { Type::int_with_bits(float.bits())? };
        let bits = self.cursor.reinterpret(a, self.ty);
        let changed = match operation {
            FloatSign::FloatNeg => self.apply_constant(Xor, bits, sign),
            FloatSign::FloatAbs => self.apply_constant(And, bits, !sign),
            FloatSign::CopySign => {
                let other = self.cursor.reinterpret(b, self.ty);
                let (magnitude, sign) = (self.apply_constant(And, bits, !sign), self.apply_constant(And, other, sign));
                self.apply(Or, magnitude, sign)
            }
        };
        Some(self.cursor.reinterpret(changed, float))
    }
}
