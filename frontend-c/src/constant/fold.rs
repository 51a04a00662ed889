//! C's operators on the bits of numbers. Each is the IR operation that lowering would emit, asked of the IR's own
//! evaluator, so that an expression means the same whether or not it is constant.

use luffer_ir::evaluate::evaluate;
use luffer_ir::{self as ir, Condition, FloatCondition, InstData, Opcode};
use rustc_apfloat::ieee::{Half, Quad};
use rustc_apfloat::{Float, FloatConvert};

use crate::ast::{BinaryOp, Builtin, UnaryOp};
use crate::types::{Kind, Type, Types};

/// The operation for an operator that is no comparison.
#[inline]
pub(crate) fn opcode(op: BinaryOp, is_float: bool, is_signed: bool) -> Opcode {
    let by_sign = |signed, unsigned| if is_signed { signed } else { unsigned };
    match op {
        BinaryOp::Add if is_float => Opcode::FloatAdd,
        BinaryOp::Subtract if is_float => Opcode::FloatSub,
        BinaryOp::Multiply if is_float => Opcode::FloatMul,
        _ if is_float => Opcode::FloatDiv,
        BinaryOp::Add => Opcode::Add,
        BinaryOp::Subtract => Opcode::Sub,
        BinaryOp::Multiply => Opcode::Mul,
        BinaryOp::Divide => by_sign(Opcode::SignedDiv, Opcode::UnsignedDiv),
        BinaryOp::Remainder => by_sign(Opcode::SignedRem, Opcode::UnsignedRem),
        BinaryOp::ShiftLeft => Opcode::ShiftLeft,
        BinaryOp::ShiftRight => by_sign(Opcode::SignedShiftRight, Opcode::UnsignedShiftRight),
        BinaryOp::BitAnd => Opcode::And,
        BinaryOp::BitOr => Opcode::Or,
        _ => Opcode::Xor,
    }
}

/// The conditions for a comparison, on integers and on floats.
#[inline]
pub(crate) fn comparison(op: BinaryOp, is_signed: bool) -> (Condition, FloatCondition) {
    let (signed, float) = match op {
        BinaryOp::Equal => (Condition::Equal, FloatCondition::Equal),
        BinaryOp::NotEqual => (Condition::NotEqual, FloatCondition::NotEqual),
        BinaryOp::Less => (Condition::SignedLess, FloatCondition::Less),
        BinaryOp::LessEqual => (Condition::SignedLessOrEqual, FloatCondition::LessOrEqual),
        BinaryOp::Greater => (Condition::SignedGreater, FloatCondition::Greater),
        _ => (Condition::SignedGreaterOrEqual, FloatCondition::GreaterOrEqual),
    };
    (if is_signed { signed } else { signed.unsigned() }, float)
}

/// The evaluator takes the operands' bits separately, so an instruction for it may name any value.
const ANY: ir::Value = ir::Value(0);

fn apply(opcode: Opcode, from: ir::Type, to: ir::Type, operands: &[u128]) -> Option<u128> {
    evaluate(&InstData::new(opcode, &[ANY; 2][..operands.len()]), from, to, operands).ok().map(|results| results[0])
}

/// Where the parts of a floating type's bits are.
#[derive(Clone, Copy)]
pub(crate) struct FloatFormat {
    width: u32,
    fraction_bits: u32,
    /// The leading one of a normal number is stored, as in an `f80`.
    leading_one: u128,
}

impl FloatFormat {
    pub fn of(types: &Types, ty: Type) -> Self {
        match types.value_type(ty).expect("a floating type has one") {
            ir::I16 => Self { width: 16, fraction_bits: 10, leading_one: 0 },
            ir::F32 => Self { width: 32, fraction_bits: 23, leading_one: 0 },
            ir::F64 => Self { width: 64, fraction_bits: 52, leading_one: 0 },
            ir::F80 => Self { width: 80, fraction_bits: 63, leading_one: 1 << 63 },
            _ => Self { width: 128, fraction_bits: 112, leading_one: 0 },
        }
    }

    pub fn sign(self) -> u128 {
        1 << (self.width - 1)
    }

    pub fn infinity(self) -> u128 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub fn smallest_normal(self) -> u128 {
        (1 << self.fraction_bits) | self.leading_one << 1
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet(self) -> u128 {
        1 << (self.fraction_bits - 1)
    }

    pub fn nan(self, payload: u128, is_quiet: bool) -> u128 {
        let quiet = self.quiet();
        self.infinity()
            | match payload % quiet {
                payload if is_quiet => payload | quiet,
                0 => quiet >> 1,
                payload => payload,
            }
    }
}

impl Types {
    /// Cuts bits to the width of a real or pointer type. Those of a `_BitInt` are then extended to fill its carrier.
    pub fn truncate(&self, ty: Type, bits: u128) -> u128 {
        let bits = match self.precise_width(ty).map(|width| u128::BITS.saturating_sub(width)) {
            Some(spare) if self.is_signed(ty) => ((bits << spare) as i128 >> spare) as u128,
            Some(spare) => bits << spare >> spare,
            None => bits,
        };
        self.value_type(ty).map_or(bits, |ty| bits & ty.mask())
    }

    /// The number that an integer's bits stand for. The largest 128-bit ones wrap to negative numbers.
    pub fn integer_value(&self, ty: Type, bits: u128) -> i128 {
        self.value_type(ty).filter(|_| self.is_signed(ty)).map_or(bits as i128, |ty| ty.sign_extend(bits))
    }

    pub fn can_hold(&self, ty: Type, value: i128) -> bool {
        (value >= 0 || self.is_signed(ty)) && self.integer_value(ty, self.truncate(ty, value as u128)) == value
    }

    pub fn is_true(&self, ty: Type, bits: u128) -> bool {
        if let Kind::Float(ty) = self.kind(ty) { bits & !FloatFormat::of(self, ty).sign() != 0 } else { bits != 0 }
    }

    /// `None` unless both types are real or pointers.
    pub fn fold_conversion(&self, from: Type, to: Type, bits: u128) -> Option<u128> {
        let (source, target) = (self.value_type(from)?, self.value_type(to)?);
        let opcode = match (source.is_float(), target.is_float()) {
            _ if source.is_vector() || target.is_vector() => return None,
            _ if self.is_half(from) || self.is_half(to) => return self.fold_half_conversion(from, to, bits),
            _ if source == target => return Some(self.truncate(to, bits)),
            _ if target == ir::BOOL => return Some(self.is_true(from, bits).into()),
            (false, false) => return Some(self.truncate(to, self.integer_value(from, bits) as u128)),
            (true, true) => Opcode::FloatConvert,
            (true, false) if self.is_signed(to) => Opcode::FloatToSigned,
            (true, false) => Opcode::FloatToUnsigned,
            (false, true) if self.is_signed(from) => Opcode::SignedToFloat,
            (false, true) => Opcode::UnsignedToFloat,
        };
        apply(opcode, source, target, &[bits]).map(|bits| self.truncate(to, bits))
    }

    /// Goes through binary128, which holds every other float, and every integer that does not overflow a half.
    #[cold]
    fn fold_half_conversion(&self, from: Type, to: Type, bits: u128) -> Option<u128> {
        if self.is_half(from) && self.is_half(to) {
            return Some(bits);
        }
        if self.is_half(from) {
            let quad: Quad = Half::from_bits(bits).convert(&mut false).value;
            return self.fold_conversion(Type::FLOAT128, to, quad.to_bits());
        }
        let half: Half = Quad::from_bits(self.fold_conversion(from, Type::FLOAT128, bits)?).convert(&mut false).value;
        Some(half.to_bits())
    }

    pub fn fold_unary(&self, op: UnaryOp, ty: Type, bits: u128) -> u128 {
        match (op, self.kind(ty)) {
            (UnaryOp::Not, _) => (!self.is_true(ty, bits)).into(),
            (UnaryOp::Negate, Kind::Float(ty)) => bits ^ FloatFormat::of(self, ty).sign(),
            (UnaryOp::Negate, _) => self.truncate(ty, bits.wrapping_neg()),
            (UnaryOp::Complement, _) => self.truncate(ty, !bits),
        }
    }

    /// `None` if the operation would trap, or needs a size that is not constant.
    pub fn fold_binary(&self, op: BinaryOp, (left, a): (Type, u128), (right, b): (Type, u128)) -> Option<u128> {
        let (ty, is_signed) = (self.value_type(left)?, self.is_signed(left));
        if self.is_half(left) {
            let [a, b] = [a, b].map(|bits| self.fold_conversion(left, Type::FLOAT, bits));
            let result = self.fold_binary(op, (Type::FLOAT, a?), (Type::FLOAT, b?))?;
            return if op.is_comparison() { Some(result) } else { self.fold_conversion(Type::FLOAT, left, result) };
        }
        if op.is_comparison() {
            let (integer, float) = comparison(op, is_signed);
            let data = if ty.is_float() {
                InstData::float_compare(float, ANY, ANY)
            } else {
                InstData::compare(integer, ANY, ANY)
            };
            return evaluate(&data, ty, ir::BOOL, &[a, b]).ok().map(|results| results[0]);
        }
        let scaled = |count: u128, pointee| Some((count as u64).wrapping_mul(self.stride(pointee)?).into());
        let operands = match (self.pointee(left), self.pointee(right)) {
            (None, None) => {
                return apply(opcode(op, ty.is_float(), is_signed), ty, ty, &[a, b]).map(|it| self.truncate(left, it));
            }
            (Some(pointee), Some(_)) => {
                return Some(((a.wrapping_sub(b) as i64).checked_div(self.stride(pointee)? as i64)? as u64).into());
            }
            (Some(pointee), None) => [a, scaled(b, pointee)?],
            (None, Some(pointee)) => [scaled(a, pointee)?, b],
        };
        apply(opcode(op, false, false), ir::I64, ir::I64, &operands)
    }

    pub fn fold_builtin(&self, builtin: Builtin, ty: Type, operands: &[u128]) -> Option<u128> {
        if builtin == Builtin::FloatAbsolute {
            return Some(operands[0] & !FloatFormat::of(self, ty).sign());
        }
        apply(builtin.opcode()?, self.value_type(ty)?, self.value_type(ty)?, operands)
    }
}

impl Builtin {
    /// The operation, for a built-in function that is just one on operands of the result's type.
    pub fn opcode(self) -> Option<Opcode> {
        match self {
            Self::LeadingZeros => Some(Opcode::LeadingZeros),
            Self::TrailingZeros => Some(Opcode::TrailingZeros),
            Self::PopulationCount => Some(Opcode::CountOnes),
            Self::ByteSwap => Some(Opcode::ByteSwap),
            Self::RotateLeft => Some(Opcode::RotateLeft),
            Self::RotateRight => Some(Opcode::RotateRight),
            Self::FloatAbsolute => Some(Opcode::FloatAbs),
            _ => None,
        }
    }
}
