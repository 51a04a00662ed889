//! The operations that work alike on scalars and on each lane of a vector.

use crate::code::Code;
use crate::types::{Operand, Ty};
use luffer_ir::evaluate::float_bits;
use luffer_ir::family::*;
use luffer_ir::{Flags, FloatCondition, InstData, Type};

fn no_wrap(flags: Flags) -> &'static str {
    if flags.has(Flags::NO_SIGNED_WRAP) { " nsw" } else { "" }
}

/// Integers.
impl Code<'_> {
    pub fn integer_binary(&mut self, operation: IntegerBinary, flags: Flags, a: &Operand, b: &Operand) -> Operand {
        use IntegerBinary::*;
        let (Add | Sub | Mul | And | Or | Xor) = operation;
        self.binary(format_args!("{}{}", luffer_ir::Opcode::from(operation).name(), no_wrap(flags)), a, b)
    }

    pub fn integer_unary(&mut self, operation: IntegerUnary, flags: Flags, a: &Operand) -> Operand {
        match operation {
            IntegerUnary::Neg => self.binary(format_args!("sub{}", no_wrap(flags)), &a.ty.constant(0), a),
            IntegerUnary::Not => self.binary_with("xor", a, -1),
        }
    }

    pub fn division(&mut self, operation: Division, flags: Flags, a: &Operand, b: &Operand) -> Operand {
        let is_signed = match operation {
            Division::SignedDiv | Division::SignedRem => true,
            Division::UnsignedDiv | Division::UnsignedRem => false,
        };
        if !flags.has(Flags::NO_TRAP) {
            let mut traps = self.compare_with("eq", b, 0);
            if is_signed {
                let (is_least, negates) =
                    (self.compare_with("eq", a, -1 << (a.ty.lane_bits() - 1)), self.compare_with("eq", b, -1));
                let overflows = self.binary("and", &is_least, &negates);
                traps = self.binary("or", &traps, &overflows);
            }
            self.trap_if(&traps);
        }
        self.binary(luffer_ir::Opcode::from(operation).name(), a, b)
    }

    /// Both operands at twice their width.
    pub fn widened(&mut self, operands: [&Operand; 2], is_signed: bool) -> [Operand; 2] {
        operands.map(|operand| self.resize(operand, 2 * operand.ty.lane_bits(), is_signed))
    }

    pub fn high_product(&mut self, operation: HighProduct, a: &Operand, b: &Operand) -> Operand {
        let (bits, [a, b]) = (a.ty.lane_bits(), self.widened([a, b], operation == HighProduct::SignedMulHigh));
        let product = self.binary("mul", &a, &b);
        let high = self.binary_with("lshr", &product, bits.into());
        self.resize(&high, bits, false)
    }

    pub fn shift(&mut self, operation: Shift, flags: Flags, a: &Operand, count: &Operand) -> Operand {
        let name = match operation {
            Shift::ShiftLeft => "shl",
            Shift::SignedShiftRight => "ashr",
            Shift::UnsignedShiftRight => "lshr",
            Shift::RotateLeft => return self.intrinsic("fshl", &[a, a, count]),
            Shift::RotateRight => return self.intrinsic("fshr", &[a, a, count]),
        };
        let count = self.binary_with("and", count, (a.ty.lane_bits() - 1).into());
        self.binary(format_args!("{name}{}", no_wrap(flags)), a, &count)
    }

    pub fn bit_operation(&mut self, operation: BitOperation, flags: Flags, a: &Operand) -> Operand {
        let is_not_zero = Ty::BOOL.constant(flags.has(Flags::IN_RANGE).into());
        match operation {
            BitOperation::LeadingZeros => self.intrinsic("ctlz", &[a, &is_not_zero]),
            BitOperation::TrailingZeros => self.intrinsic("cttz", &[a, &is_not_zero]),
            BitOperation::CountOnes => self.intrinsic("ctpop", &[a]),
            BitOperation::ByteSwap if a.ty.lane_bits() == 8 => a.clone(),
            BitOperation::ByteSwap => self.intrinsic("bswap", &[a]),
        }
    }

    pub fn checked(&mut self, operation: Checked, a: &Operand, b: &Operand) -> Vec<Operand> {
        let (name, pair) =
            (luffer_ir::Opcode::from(operation).name().replace('_', ".with."), format!("{{ {}, i1 }}", a.ty));
        let both = self.intrinsic_named(&pair, &format!("{name}.{}", a.ty.suffix()), &[a, b]);
        (0..)
            .zip([a.ty, Ty::BOOL])
            .map(|(index, ty)| self.value(ty, format_args!("extractvalue {pair} {both}, {index}")))
            .collect()
    }

    pub fn compound(&mut self, operation: IntegerCompound, a: &Operand, b: &Operand) -> Operand {
        use IntegerCompound::*;
        match operation {
            Abs => self.intrinsic("abs", &[a, &Ty::BOOL.constant(0)]),
            Average => {
                let (bits, [a, b]) = (a.ty.lane_bits(), self.widened([a, b], false));
                let sum = self.binary("add", &a, &b);
                let raised = self.binary_with("add", &sum, 1);
                let half = self.binary_with("lshr", &raised, 1);
                self.resize(&half, bits, false)
            }
            SignedMin | SignedMax | UnsignedMin | UnsignedMax | SignedAddSaturate | UnsignedAddSaturate
            | SignedSubSaturate | UnsignedSubSaturate => {
                self.intrinsic(&luffer_ir::Opcode::from(operation).name().replace('_', "."), &[a, b])
            }
        }
    }

    /// A vector's lanes become all ones or zero.
    pub fn comparison(&mut self, operation: Comparison, data: &InstData, a: &Operand, b: &Operand) -> Operand {
        let holds = match operation {
            Comparison::Compare => self.compare(format_args!("icmp {}", data.condition().name()), a, b),
            Comparison::FloatCompare => self.compare(format_args!("fcmp {}", predicate(data.float_condition())), a, b),
        };
        if a.ty.count.is_some() { self.resize(&holds, a.ty.lane_bits(), true) } else { holds }
    }
}

fn predicate(condition: FloatCondition) -> &'static str {
    use FloatCondition::*;
    match condition {
        Equal => "oeq",
        NotEqual => "une",
        Less => "olt",
        NotLess => "uge",
        Greater => "ogt",
        NotGreater => "ule",
        LessOrEqual => "ole",
        NotLessOrEqual => "ugt",
        GreaterOrEqual => "oge",
        NotGreaterOrEqual => "ult",
        Ordered => "ord",
        Unordered => "uno",
    }
}

/// Floats.
impl Code<'_> {
    pub fn float_binary(&mut self, data: &InstData, a: &Operand, b: &Operand) -> Operand {
        let [reorder, fuse] = [(data.freedom().reorder, " reassoc"), (data.freedom().fuse, " contract")]
            .map(|(is, word)| if is { word } else { "" });
        self.binary(format_args!("{}{reorder}{fuse}", data.opcode.name()), a, b)
    }

    pub fn rounding(&mut self, operation: Rounding, a: &Operand) -> Operand {
        let name = match operation {
            Rounding::Floor => "floor",
            Rounding::Ceiling => "ceil",
            Rounding::RoundTowardZero => "trunc",
            Rounding::RoundToEven => "rint",
        };
        self.intrinsic(name, &[a])
    }

    /// LLVM's `minnum` may give either zero, so a NaN is first replaced by the other operand.
    pub fn float_extreme(&mut self, operation: FloatExtreme, a: &Operand, b: &Operand) -> Operand {
        let mut number = |a: &Operand, b: &Operand| {
            let is_nan = self.compare("fcmp uno", a, a);
            self.select(&is_nan, b, a)
        };
        let (name, a, b) = match operation {
            FloatExtreme::FloatMin => ("minimum", a.clone(), b.clone()),
            FloatExtreme::FloatMax => ("maximum", a.clone(), b.clone()),
            FloatExtreme::FloatMinNumber => ("minimum", number(a, b), number(b, a)),
            FloatExtreme::FloatMaxNumber => ("maximum", number(a, b), number(b, a)),
        };
        self.intrinsic(name, &[&a, &b])
    }

    pub fn float_sign(&mut self, operation: FloatSign, a: &Operand, b: &Operand) -> Operand {
        match operation {
            FloatSign::FloatNeg => self.value(a.ty, format_args!("fneg {a}")),
            FloatSign::FloatAbs => self.intrinsic("fabs", &[a]),
            FloatSign::CopySign => self.intrinsic("copysign", &[a, b]),
        }
    }
}

/// Conversions.
impl Code<'_> {
    /// Converts the low lanes that both types have, and leaves the rest zero.
    pub fn convert(&mut self, a: &Operand, to: Ty, each: impl FnOnce(&mut Self, &Operand, Ty) -> Operand) -> Operand {
        let low = self.low_lanes(a, a.ty.lanes().min(to.lanes()));
        let converted = each(self, &low, Ty { count: low.ty.count, ..to });
        self.low_lanes(&converted, to.lanes())
    }

    pub fn round_to_float(&mut self, operation: ToFloat, a: &Operand, to: Ty) -> Operand {
        let name = match operation {
            ToFloat::FloatConvert if to.lane_bits() < a.ty.lane_bits() => "fptrunc",
            ToFloat::FloatConvert => "fpext",
            ToFloat::SignedToFloat => "sitofp",
            ToFloat::UnsignedToFloat => "uitofp",
        };
        self.cast(name, a, to)
    }

    /// `lane` is the float's type.
    pub fn drop_fraction(
        &mut self,
        (operation, flags): (ToInteger, Flags),
        (a, lane): (&Operand, Type),
        to: Ty,
    ) -> Operand {
        let name = if operation == ToInteger::FloatToUnsigned { "fptoui" } else { "fptosi" };
        match operation {
            _ if flags.has(Flags::IN_RANGE) => self.cast(name, a, to),
            ToInteger::FloatToSigned | ToInteger::FloatToUnsigned => {
                self.intrinsic_value(to, &format!("{name}.sat.{}.{}", to.suffix(), a.ty.suffix()), &[a])
            }
            // What is at most the least integer gives that either way.
            ToInteger::FloatToSignedOrMinimum => {
                let limit = float_bits(lane, 2f64.powi(to.lane_bits() as i32 - 1));
                let size = self.intrinsic("fabs", &[a]);
                let (fits, whole) =
                    (self.compare("fcmp olt", &size, &a.ty.constant(limit as i128)), self.cast(name, a, to));
                self.select(&fits, &whole, &to.constant(-1 << (to.lane_bits() - 1)))
            }
        }
    }
}
