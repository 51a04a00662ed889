//! The operations that only compute: integers, floats, conversions and vectors.

use super::translate::{Translated, Translator};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use luffer::ir::{Family, Inst, Opcode};
use luffer::{BOOL, Condition, Flags, FloatCondition};

fn condition(condition: Condition) -> IntCC {
    match condition {
        Condition::Equal => IntCC::Equal,
        Condition::NotEqual => IntCC::NotEqual,
        Condition::SignedLess => IntCC::SignedLessThan,
        Condition::SignedGreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        Condition::SignedGreater => IntCC::SignedGreaterThan,
        Condition::SignedLessOrEqual => IntCC::SignedLessThanOrEqual,
        Condition::UnsignedLess => IntCC::UnsignedLessThan,
        Condition::UnsignedGreaterOrEqual => IntCC::UnsignedGreaterThanOrEqual,
        Condition::UnsignedGreater => IntCC::UnsignedGreaterThan,
        Condition::UnsignedLessOrEqual => IntCC::UnsignedLessThanOrEqual,
    }
}

fn float_condition(condition: FloatCondition) -> FloatCC {
    match condition {
        FloatCondition::Equal => FloatCC::Equal,
        FloatCondition::NotEqual => FloatCC::NotEqual,
        FloatCondition::Less => FloatCC::LessThan,
        FloatCondition::NotLess => FloatCC::UnorderedOrGreaterThanOrEqual,
        FloatCondition::Greater => FloatCC::GreaterThan,
        FloatCondition::NotGreater => FloatCC::UnorderedOrLessThanOrEqual,
        FloatCondition::LessOrEqual => FloatCC::LessThanOrEqual,
        FloatCondition::NotLessOrEqual => FloatCC::UnorderedOrGreaterThan,
        FloatCondition::GreaterOrEqual => FloatCC::GreaterThanOrEqual,
        FloatCondition::NotGreaterOrEqual => FloatCC::UnorderedOrLessThan,
        FloatCondition::Ordered => FloatCC::Ordered,
        FloatCondition::Unordered => FloatCC::Unordered,
    }
}

impl Translator<'_> {
    pub fn arithmetic(&mut self, inst: Inst) -> Translated<Vec<clif::Value>> {
        use Opcode::*;
        let (opcode, inputs) = (self.function.opcode(inst), self.function.operands(inst));
        let (operands, ty) =
            (self.values(if opcode == Shuffle { &inputs[..2] } else { inputs })?, self.result_type(inst)?);
        let divides = matches!(opcode, SignedDiv | UnsignedDiv | SignedRem | UnsignedRem);
        let converts = matches!(opcode, SignedToFloat | UnsignedToFloat | FloatToSigned | FloatToUnsigned);
        if (converts || opcode == FloatConvert) && ty.lane_count() != self.type_of(operands[0]).lane_count() {
            return Err("a conversion of half a vector");
        }
        let is_for_scalars =
            matches!(opcode.family(), Family::HighProduct(_) | Family::BitOperation(_) | Family::Resize(_));
        if ty.is_vector()
            && (is_for_scalars || matches!(opcode, RotateLeft | RotateRight) || converts && ty.lane_bits() == 64)
        {
            return Err("an operation on lanes that Cranelift has only for scalars");
        }
        let is_wide = ty == types::I128 || self.type_of(operands[0]) == types::I128;
        if is_wide && (divides || converts || matches!(opcode, SignedMulOverflow | UnsignedMulOverflow)) {
            return Err("`i128` division, checked product or conversion");
        }
        let (result, overflowed) = match (opcode, operands.as_slice()) {
            (SignedAddOverflow, &[x, y]) => self.b.ins().sadd_overflow(x, y),
            (UnsignedAddOverflow, &[x, y]) => self.b.ins().uadd_overflow(x, y),
            (SignedSubOverflow, &[x, y]) => self.b.ins().ssub_overflow(x, y),
            (UnsignedSubOverflow, &[x, y]) => self.b.ins().usub_overflow(x, y),
            (SignedMulOverflow, &[x, y]) => self.b.ins().smul_overflow(x, y),
            (UnsignedMulOverflow, &[x, y]) => self.b.ins().umul_overflow(x, y),
            (Select, &[condition, x, y]) => return Ok(vec![self.b.ins().select(condition, x, y)]),
            (Shuffle, &[x, y]) => return Ok(vec![self.shuffle(inst, x, y, ty)]),
            (FusedMulAdd, &[x, y, z]) => return Ok(vec![self.b.ins().fma(x, y, z)]),
            (_, &[x, y]) => return Ok(vec![self.binary(inst, x, y)?]),
            _ => return Ok(vec![self.unary(inst, operands[0], ty)?]),
        };
        Ok(vec![result, overflowed])
    }

    fn takes_bool(&self, inst: Inst) -> bool {
        self.function.type_of(self.function.operands(inst)[0]) == BOOL
    }

    fn binary(&mut self, inst: Inst, x: clif::Value, y: clif::Value) -> Translated<clif::Value> {
        use Opcode::*;
        let (data, is_vector, takes_bool) =
            (self.function.data(inst), self.type_of(x).is_vector(), self.takes_bool(inst));
        let ins = self.b.ins();
        Ok(match data.opcode {
            Add | PtrAdd => ins.iadd(x, y),
            Sub => ins.isub(x, y),
            Mul => ins.imul(x, y),
            SignedDiv => ins.sdiv(x, y),
            UnsignedDiv => ins.udiv(x, y),
            SignedRem => ins.srem(x, y),
            UnsignedRem => ins.urem(x, y),
            SignedMulHigh => ins.smulhi(x, y),
            UnsignedMulHigh => ins.umulhi(x, y),
            SignedMin => ins.smin(x, y),
            SignedMax => ins.smax(x, y),
            UnsignedMin => ins.umin(x, y),
            UnsignedMax => ins.umax(x, y),
            And => ins.band(x, y),
            Or => ins.bor(x, y),
            Xor => ins.bxor(x, y),
            ShiftLeft | SignedShiftRight | UnsignedShiftRight if is_vector => self.vector_shift(inst, x, y),
            ShiftLeft | SignedShiftRight | UnsignedShiftRight => self.shift(data.opcode, x, y),
            RotateLeft => ins.rotl(x, y),
            RotateRight => ins.rotr(x, y),
            FloatAdd => ins.fadd(x, y),
            FloatSub => ins.fsub(x, y),
            FloatMul => ins.fmul(x, y),
            FloatDiv => ins.fdiv(x, y),
            CopySign if is_vector => self.by_lanes(x, y, |this, x, y| this.b.ins().fcopysign(x, y)),
            CopySign => ins.fcopysign(x, y),
            // As a signed number, true is -1.
            Compare if takes_bool && data.condition().is_signed() => ins.icmp(condition(data.condition()), y, x),
            Compare => ins.icmp(condition(data.condition()), x, y),
            FloatCompare => ins.fcmp(float_condition(data.float_condition()), x, y),
            InsertLane => ins.insertlane(x, y, data.lane() as u8),
            other => return Err(other.info().name),
        })
    }

    fn unary(&mut self, inst: Inst, x: clif::Value, ty: clif::Type) -> Translated<clif::Value> {
        use Opcode::*;
        let (data, takes_bool) = (self.function.data(inst), self.takes_bool(inst));
        let ins = self.b.ins();
        Ok(match data.opcode {
            Neg => ins.ineg(x),
            Not if takes_bool => ins.icmp_imm_u(IntCC::Equal, x, 0),
            Not => ins.bnot(x),
            LeadingZeros => ins.clz(x),
            TrailingZeros => ins.ctz(x),
            CountOnes => ins.popcnt(x),
            ByteSwap if ty == types::I8 => x,
            ByteSwap => ins.bswap(x),
            FloatNeg => ins.fneg(x),
            FloatAbs => ins.fabs(x),
            Sqrt => ins.sqrt(x),
            Floor => ins.floor(x),
            Ceiling => ins.ceil(x),
            RoundTowardZero => ins.trunc(x),
            RoundToEven => ins.nearest(x),
            IsConstant => ins.iconst(ty, 0),
            ObjectSize => ins.iconst(ty, -1),
            SignExtend if takes_bool => ins.bmask(ty, x),
            SignExtend => self.resized(x, ty, true),
            ZeroExtend | Truncate => self.resized(x, ty, false),
            FloatConvert if ty == types::F64 => ins.fpromote(ty, x),
            FloatConvert => ins.fdemote(ty, x),
            SignedToFloat => ins.fcvt_from_sint(ty, x),
            UnsignedToFloat => ins.fcvt_from_uint(ty, x),
            FloatToSigned | FloatToUnsigned if ty.bits() < 32 && !data.flags().has(Flags::IN_RANGE) => {
                return Err("a saturating conversion to a narrow integer");
            }
            FloatToSigned | FloatToUnsigned if ty.bits() < 32 => {
                let wide = ins.fcvt_to_sint_sat(types::I32, x);
                self.resized(wide, ty, false)
            }
            FloatToSigned => ins.fcvt_to_sint_sat(ty, x),
            FloatToUnsigned => ins.fcvt_to_uint_sat(ty, x),
            Bitcast => self.bitcast(x, ty),
            PtrToInt | IntToPtr | Restrict => x,
            LaneBits => ins.vhigh_bits(ty, x),
            FloatToSignedOrMinimum if !ty.is_vector() => {
                // Saturation is right below the range, and gives zero for a NaN.
                let (saturated, float) = (ins.fcvt_to_sint_sat(ty, x), self.type_of(x));
                let least = self.b.ins().iconst(ty, 1 << (ty.bits() - 1));
                let bound = self.b.ins().fcvt_from_uint(float, least);
                let fits = self.b.ins().fcmp(clif::condcodes::FloatCC::LessThan, x, bound);
                self.b.ins().select(fits, saturated, least)
            }
            Splat => ins.splat(ty, x),
            ExtractLane => ins.extractlane(x, data.lane() as u8),
            other => return Err(other.info().name),
        })
    }

    pub fn resized(&mut self, value: clif::Value, ty: clif::Type, is_signed: bool) -> clif::Value {
        match self.type_of(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.b.ins().ireduce(ty, value),
            std::cmp::Ordering::Less if is_signed => self.b.ins().sextend(ty, value),
            std::cmp::Ordering::Less => self.b.ins().uextend(ty, value),
        }
    }

    fn bitcast(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.type_of(value) == ty { value } else { self.b.ins().bitcast(ty, flags, value) }
    }

    fn shift(&mut self, opcode: Opcode, value: clif::Value, count: clif::Value) -> clif::Value {
        match opcode {
            Opcode::ShiftLeft => self.b.ins().ishl(value, count),
            Opcode::SignedShiftRight => self.b.ins().sshr(value, count),
            _ => self.b.ins().ushr(value, count),
        }
    }

    /// Cranelift shifts all lanes by one count.
    fn vector_shift(&mut self, inst: Inst, value: clif::Value, counts: clif::Value) -> clif::Value {
        let (function, lane) = (self.function, self.type_of(value).lane_type());
        let (opcode, original) = (function.opcode(inst), function.operands(inst)[1]);
        let count = match function.constant_bits(original) {
            Some(bits) if bits == bits.rotate_left(lane.bits()) => self.number(lane, bits >> (128 - lane.bits())),
            _ if function.defining_inst(original).is_some_and(|inst| function.opcode(inst) == Opcode::Splat) => {
                self.b.ins().extractlane(counts, 0)
            }
            _ => return self.by_lanes(value, counts, |this, value, count| this.shift(opcode, value, count)),
        };
        self.shift(opcode, value, count)
    }

    fn by_lanes(
        &mut self,
        x: clif::Value,
        y: clif::Value,
        operation: impl Fn(&mut Self, clif::Value, clif::Value) -> clif::Value,
    ) -> clif::Value {
        (0..self.type_of(x).lane_count() as u8).fold(x, |result, lane| {
            let [x, y] = [x, y].map(|vector| self.b.ins().extractlane(vector, lane));
            let value = operation(self, x, y);
            self.b.ins().insertlane(result, value, lane)
        })
    }

    fn shuffle(&mut self, inst: Inst, x: clif::Value, y: clif::Value, ty: clif::Type) -> clif::Value {
        let choice = self
            .function
            .shuffle_bytes(self.function.data(inst), self.function.type_of(self.function.result(inst)))
            .low();
        let choice = self.b.func.dfg.immediates.push(choice.to_le_bytes().as_slice().into());
        let [x, y] = [x, y].map(|vector| self.bitcast(vector, types::I8X16));
        let bytes = self.b.ins().shuffle(x, y, choice);
        self.bitcast(bytes, ty)
    }
}
