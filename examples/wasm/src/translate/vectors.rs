//! SIMD. Nearly every instruction is one method of the builder, on lanes of the right type.

use super::memory::width;
use super::{Translator, V128};
use luffer::{Builder as B, F32X4, F64X2, I8X8, I8X16, I16X4, I16X8, I32, I32X2, I32X4, I64X2, Type, Value};
use wasmparser::{MemArg, Operator, Operator::*};

type Unary = fn(&B, Value) -> Value;
type Binary = fn(&B, Value, Value) -> Value;

impl Translator<'_> {
    pub(super) fn vector(&mut self, operator: &Operator<'_>) -> Option<()> {
        let b = self.b;
        let result = if let Some((ty, method)) = binary(operator) {
            let [x, y] = self.pop_vectors(ty);
            method(b, x, y)
        } else if let Some((ty, method)) = unary(operator) {
            let [x] = self.pop_vectors(ty);
            method(b, x)
        } else if let Some((ty, method)) = shift(operator) {
            let ([count], [x]) = (self.pop(), self.pop_vectors(ty));
            method(b, x, count)
        } else if let Some((ty, widen)) = widening_product(operator) {
            let [x, y] = self.pop_vectors(ty);
            b.mul(widen(b, x), widen(b, y))
        } else {
            return self.lanes(operator).or_else(|| self.vector_access(operator));
        };
        self.push(result);
        Some(())
    }

    fn pop_vectors<const COUNT: usize>(&mut self, ty: Type) -> [Value; COUNT] {
        self.pop_unsettled().map(|value| self.b.bitcast(value, ty))
    }

    fn lanes(&mut self, operator: &Operator<'_>) -> Option<()> {
        let b = self.b;
        let result = match *operator {
            I8x16Splat => self.splat(I8X16),
            I16x8Splat => self.splat(I16X8),
            I32x4Splat => self.splat(I32X4),
            I64x2Splat => self.splat(I64X2),
            F32x4Splat => self.splat(F32X4),
            F64x2Splat => self.splat(F64X2),
            I8x16ExtractLaneS { lane } => b.convert(self.extract(I8X16, lane), I32),
            I8x16ExtractLaneU { lane } => b.convert_unsigned(self.extract(I8X16, lane), I32),
            I16x8ExtractLaneS { lane } => b.convert(self.extract(I16X8, lane), I32),
            I16x8ExtractLaneU { lane } => b.convert_unsigned(self.extract(I16X8, lane), I32),
            I32x4ExtractLane { lane } => self.extract(I32X4, lane),
            I64x2ExtractLane { lane } => self.extract(I64X2, lane),
            F32x4ExtractLane { lane } => self.extract(F32X4, lane),
            F64x2ExtractLane { lane } => self.extract(F64X2, lane),
            I8x16ReplaceLane { lane } => self.replace(I8X16, lane),
            I16x8ReplaceLane { lane } => self.replace(I16X8, lane),
            I32x4ReplaceLane { lane } => self.replace(I32X4, lane),
            I64x2ReplaceLane { lane } => self.replace(I64X2, lane),
            F32x4ReplaceLane { lane } => self.replace(F32X4, lane),
            F64x2ReplaceLane { lane } => self.replace(F64X2, lane),
            I8x16Shuffle { lanes } => {
                let [x, y] = self.pop_vectors(I8X16);
                b.shuffle(x, y, &lanes)
            }
            V128Bitselect => {
                let [x, y, mask] = self.pop_vectors(V128);
                b.or(b.and(x, mask), b.and(y, b.not(mask)))
            }
            _ => return None,
        };
        self.push(result);
        Some(())
    }

    fn splat(&mut self, ty: Type) -> Value {
        let [value] = self.pop();
        self.b.splat(self.b.convert(value, ty.lane()))
    }

    fn extract(&mut self, ty: Type, lane: u8) -> Value {
        let [vector] = self.pop_vectors(ty);
        self.b.extract_lane(vector, lane)
    }

    fn replace(&mut self, ty: Type, lane: u8) -> Value {
        let ([value], [vector]) = (self.pop(), self.pop_vectors(ty));
        self.b.insert_lane(vector, lane, self.b.convert(value, ty.lane()))
    }

    #[rustfmt::skip]
    fn vector_access(&mut self, operator: &Operator<'_>) -> Option<()> {
        match *operator {
            V128Load { memarg } => self.load(memarg, V128, |_, vector| vector),
            V128Store { memarg } => self.store(memarg, |_, vector| vector),
            V128Load8x8S { memarg } => self.load(memarg, I8X8, |b, half| b.convert(half, I16X8)),
            V128Load8x8U { memarg } => self.load(memarg, I8X8, |b, half| b.convert_unsigned(half, I16X8)),
            V128Load16x4S { memarg } => self.load(memarg, I16X4, |b, half| b.convert(half, I32X4)),
            V128Load16x4U { memarg } => self.load(memarg, I16X4, |b, half| b.convert_unsigned(half, I32X4)),
            V128Load32x2S { memarg } => self.load(memarg, I32X2, |b, half| b.convert(half, I64X2)),
            V128Load32x2U { memarg } => self.load(memarg, I32X2, |b, half| b.convert_unsigned(half, I64X2)),
            V128Load8Splat { memarg } | V128Load16Splat { memarg }
            | V128Load32Splat { memarg } | V128Load64Splat { memarg } => self.load(memarg, width(memarg), B::splat),
            V128Load32Zero { memarg } | V128Load64Zero { memarg } => {
                self.load(memarg, width(memarg), |b, value| b.insert_lane(b.int(lanes_of(memarg), 0), 0, value));
            }
            V128Load8Lane { memarg, lane } | V128Load16Lane { memarg, lane }
            | V128Load32Lane { memarg, lane } | V128Load64Lane { memarg, lane } => {
                let [vector] = self.pop_vectors(lanes_of(memarg));
                self.load(memarg, width(memarg), |b, value| b.insert_lane(vector, lane, value));
            }
            V128Store8Lane { memarg, lane } | V128Store16Lane { memarg, lane }
            | V128Store32Lane { memarg, lane } | V128Store64Lane { memarg, lane } => {
                self.store(memarg, |b, vector| b.extract_lane(b.bitcast(vector, lanes_of(memarg)), lane));
            }
            _ => return None,
        }
        Some(())
    }
}

/// The vector whose lanes are as wide as an access.
fn lanes_of(argument: MemArg) -> Type {
    [I8X16, I16X8, I32X4, I64X2][usize::from(argument.max_align)]
}

/// The type of the operands, and what is done to them. The other tables are alike.
#[rustfmt::skip]
fn binary(operator: &Operator<'_>) -> Option<(Type, Binary)> {
    Some(match operator {
        V128And => (V128, B::and), V128Or => (V128, B::or), V128Xor => (V128, B::xor),
        V128AndNot => (V128, |b, x, y| b.and(x, b.not(y))),
        I8x16Add => (I8X16, B::add), I16x8Add => (I16X8, B::add), I32x4Add => (I32X4, B::add),
        I64x2Add => (I64X2, B::add), F32x4Add => (F32X4, B::add), F64x2Add => (F64X2, B::add),
        I8x16Sub => (I8X16, B::sub), I16x8Sub => (I16X8, B::sub), I32x4Sub => (I32X4, B::sub),
        I64x2Sub => (I64X2, B::sub), F32x4Sub => (F32X4, B::sub), F64x2Sub => (F64X2, B::sub),
        I16x8Mul => (I16X8, B::mul), I32x4Mul => (I32X4, B::mul), I64x2Mul => (I64X2, B::mul),
        F32x4Mul => (F32X4, B::mul), F64x2Mul => (F64X2, B::mul),
        F32x4Div => (F32X4, B::div), F64x2Div => (F64X2, B::div),
        I8x16AddSatS => (I8X16, B::add_saturating), I16x8AddSatS => (I16X8, B::add_saturating),
        I8x16AddSatU => (I8X16, B::add_saturating_unsigned), I16x8AddSatU => (I16X8, B::add_saturating_unsigned),
        I8x16SubSatS => (I8X16, B::sub_saturating), I16x8SubSatS => (I16X8, B::sub_saturating),
        I8x16SubSatU => (I8X16, B::sub_saturating_unsigned), I16x8SubSatU => (I16X8, B::sub_saturating_unsigned),
        I8x16AvgrU => (I8X16, B::average_unsigned), I16x8AvgrU => (I16X8, B::average_unsigned),
        I8x16MinS => (I8X16, B::min), I16x8MinS => (I16X8, B::min), I32x4MinS => (I32X4, B::min),
        I8x16MaxS => (I8X16, B::max), I16x8MaxS => (I16X8, B::max), I32x4MaxS => (I32X4, B::max),
        I8x16MinU => (I8X16, B::min_unsigned), I16x8MinU => (I16X8, B::min_unsigned),
        I32x4MinU => (I32X4, B::min_unsigned),
        I8x16MaxU => (I8X16, B::max_unsigned), I16x8MaxU => (I16X8, B::max_unsigned),
        I32x4MaxU => (I32X4, B::max_unsigned),
        F32x4Min => (F32X4, B::min), F64x2Min => (F64X2, B::min),
        F32x4Max => (F32X4, B::max), F64x2Max => (F64X2, B::max),
        F32x4PMin => (F32X4, lesser), F64x2PMin => (F64X2, lesser),
        F32x4PMax => (F32X4, greater), F64x2PMax => (F64X2, greater),
        I8x16Eq => (I8X16, B::eq), I16x8Eq => (I16X8, B::eq), I32x4Eq => (I32X4, B::eq), I64x2Eq => (I64X2, B::eq),
        F32x4Eq => (F32X4, B::eq), F64x2Eq => (F64X2, B::eq),
        I8x16Ne => (I8X16, B::ne), I16x8Ne => (I16X8, B::ne), I32x4Ne => (I32X4, B::ne), I64x2Ne => (I64X2, B::ne),
        F32x4Ne => (F32X4, B::ne), F64x2Ne => (F64X2, B::ne),
        I8x16LtS => (I8X16, B::lt), I16x8LtS => (I16X8, B::lt), I32x4LtS => (I32X4, B::lt), I64x2LtS => (I64X2, B::lt),
        I8x16LtU => (I8X16, B::lt_unsigned), I16x8LtU => (I16X8, B::lt_unsigned), I32x4LtU => (I32X4, B::lt_unsigned),
        F32x4Lt => (F32X4, B::lt), F64x2Lt => (F64X2, B::lt),
        I8x16LeS => (I8X16, B::le), I16x8LeS => (I16X8, B::le), I32x4LeS => (I32X4, B::le), I64x2LeS => (I64X2, B::le),
        I8x16LeU => (I8X16, B::le_unsigned), I16x8LeU => (I16X8, B::le_unsigned), I32x4LeU => (I32X4, B::le_unsigned),
        F32x4Le => (F32X4, B::le), F64x2Le => (F64X2, B::le),
        I8x16GtS => (I8X16, B::gt), I16x8GtS => (I16X8, B::gt), I32x4GtS => (I32X4, B::gt), I64x2GtS => (I64X2, B::gt),
        I8x16GtU => (I8X16, B::gt_unsigned), I16x8GtU => (I16X8, B::gt_unsigned), I32x4GtU => (I32X4, B::gt_unsigned),
        F32x4Gt => (F32X4, B::gt), F64x2Gt => (F64X2, B::gt),
        I8x16GeS => (I8X16, B::ge), I16x8GeS => (I16X8, B::ge), I32x4GeS => (I32X4, B::ge), I64x2GeS => (I64X2, B::ge),
        I8x16GeU => (I8X16, B::ge_unsigned), I16x8GeU => (I16X8, B::ge_unsigned), I32x4GeU => (I32X4, B::ge_unsigned),
        F32x4Ge => (F32X4, B::ge), F64x2Ge => (F64X2, B::ge),
        I8x16Swizzle => (I8X16, B::swizzle),
        I8x16NarrowI16x8S => (I16X8, B::narrow), I8x16NarrowI16x8U => (I16X8, B::narrow_unsigned),
        I16x8NarrowI32x4S => (I32X4, B::narrow), I16x8NarrowI32x4U => (I32X4, B::narrow_unsigned),
        I16x8Q15MulrSatS => (I16X8, fixed_point_product),
        I32x4DotI16x8S => (I16X8, B::dot),
        _ => return None,
    })
}

#[rustfmt::skip]
fn unary(operator: &Operator<'_>) -> Option<(Type, Unary)> {
    Some(match operator {
        V128Not => (V128, B::not), V128AnyTrue => (I8X16, B::any),
        I8x16Abs => (I8X16, B::abs), I16x8Abs => (I16X8, B::abs), I32x4Abs => (I32X4, B::abs),
        I64x2Abs => (I64X2, B::abs), F32x4Abs => (F32X4, B::abs), F64x2Abs => (F64X2, B::abs),
        I8x16Neg => (I8X16, B::neg), I16x8Neg => (I16X8, B::neg), I32x4Neg => (I32X4, B::neg),
        I64x2Neg => (I64X2, B::neg), F32x4Neg => (F32X4, B::neg), F64x2Neg => (F64X2, B::neg),
        I8x16Popcnt => (I8X16, B::count_ones),
        F32x4Sqrt => (F32X4, B::sqrt), F64x2Sqrt => (F64X2, B::sqrt),
        F32x4Ceil => (F32X4, B::ceil), F64x2Ceil => (F64X2, B::ceil),
        F32x4Floor => (F32X4, B::floor), F64x2Floor => (F64X2, B::floor),
        F32x4Trunc => (F32X4, B::trunc), F64x2Trunc => (F64X2, B::trunc),
        F32x4Nearest => (F32X4, B::round_to_even), F64x2Nearest => (F64X2, B::round_to_even),
        I8x16AllTrue => (I8X16, B::all), I16x8AllTrue => (I16X8, B::all), I32x4AllTrue => (I32X4, B::all),
        I64x2AllTrue => (I64X2, B::all),
        I8x16Bitmask => (I8X16, B::lane_bits), I16x8Bitmask => (I16X8, B::lane_bits),
        I32x4Bitmask => (I32X4, B::lane_bits), I64x2Bitmask => (I64X2, B::lane_bits),
        I16x8ExtendLowI8x16S => (I8X16, B::widen_low),
        I16x8ExtendLowI8x16U => (I8X16, B::widen_low_unsigned),
        I16x8ExtendHighI8x16S => (I8X16, B::widen_high),
        I16x8ExtendHighI8x16U => (I8X16, B::widen_high_unsigned),
        I32x4ExtendLowI16x8S => (I16X8, B::widen_low),
        I32x4ExtendLowI16x8U => (I16X8, B::widen_low_unsigned),
        I32x4ExtendHighI16x8S => (I16X8, B::widen_high),
        I32x4ExtendHighI16x8U => (I16X8, B::widen_high_unsigned),
        I64x2ExtendLowI32x4S => (I32X4, B::widen_low),
        I64x2ExtendLowI32x4U => (I32X4, B::widen_low_unsigned),
        I64x2ExtendHighI32x4S => (I32X4, B::widen_high),
        I64x2ExtendHighI32x4U => (I32X4, B::widen_high_unsigned),
        I16x8ExtAddPairwiseI8x16S => (I8X16, B::add_pairs), I16x8ExtAddPairwiseI8x16U => (I8X16, B::add_pairs_unsigned),
        I32x4ExtAddPairwiseI16x8S => (I16X8, B::add_pairs), I32x4ExtAddPairwiseI16x8U => (I16X8, B::add_pairs_unsigned),
        // A conversion takes the low lanes that both types have, and leaves the rest zero.
        I32x4TruncSatF32x4S => (F32X4, |b, x| b.convert(x, I32X4)),
        I32x4TruncSatF32x4U => (F32X4, |b, x| b.convert_unsigned(x, I32X4)),
        I32x4TruncSatF64x2SZero => (F64X2, |b, x| b.convert(x, I32X4)),
        I32x4TruncSatF64x2UZero => (F64X2, |b, x| b.convert_unsigned(x, I32X4)),
        F32x4ConvertI32x4S => (I32X4, |b, x| b.convert(x, F32X4)),
        F32x4ConvertI32x4U => (I32X4, |b, x| b.convert_unsigned(x, F32X4)),
        F64x2ConvertLowI32x4S => (I32X4, |b, x| b.convert(x, F64X2)),
        F64x2ConvertLowI32x4U => (I32X4, |b, x| b.convert_unsigned(x, F64X2)),
        F32x4DemoteF64x2Zero => (F64X2, |b, x| b.convert(x, F32X4)),
        F64x2PromoteLowF32x4 => (F32X4, |b, x| b.convert(x, F64X2)),
        _ => return None,
    })
}

#[rustfmt::skip]
fn shift(operator: &Operator<'_>) -> Option<(Type, Binary)> {
    Some(match operator {
        I8x16Shl => (I8X16, B::shift_left), I16x8Shl => (I16X8, B::shift_left), I32x4Shl => (I32X4, B::shift_left),
        I64x2Shl => (I64X2, B::shift_left),
        I8x16ShrS => (I8X16, B::shift_right), I16x8ShrS => (I16X8, B::shift_right),
        I32x4ShrS => (I32X4, B::shift_right), I64x2ShrS => (I64X2, B::shift_right),
        I8x16ShrU => (I8X16, B::shift_right_unsigned), I16x8ShrU => (I16X8, B::shift_right_unsigned),
        I32x4ShrU => (I32X4, B::shift_right_unsigned), I64x2ShrU => (I64X2, B::shift_right_unsigned),
        _ => return None,
    })
}

/// How both factors are widened.
fn widening_product(operator: &Operator<'_>) -> Option<(Type, Unary)> {
    Some(match operator {
        I16x8ExtMulLowI8x16S => (I8X16, B::widen_low),
        I16x8ExtMulLowI8x16U => (I8X16, B::widen_low_unsigned),
        I16x8ExtMulHighI8x16S => (I8X16, B::widen_high),
        I16x8ExtMulHighI8x16U => (I8X16, B::widen_high_unsigned),
        I32x4ExtMulLowI16x8S => (I16X8, B::widen_low),
        I32x4ExtMulLowI16x8U => (I16X8, B::widen_low_unsigned),
        I32x4ExtMulHighI16x8S => (I16X8, B::widen_high),
        I32x4ExtMulHighI16x8U => (I16X8, B::widen_high_unsigned),
        I64x2ExtMulLowI32x4S => (I32X4, B::widen_low),
        I64x2ExtMulLowI32x4U => (I32X4, B::widen_low_unsigned),
        I64x2ExtMulHighI32x4S => (I32X4, B::widen_high),
        I64x2ExtMulHighI32x4U => (I32X4, B::widen_high_unsigned),
        _ => return None,
    })
}

fn lesser(b: &B, x: Value, y: Value) -> Value {
    b.select(b.lt(y, x), y, x)
}

fn greater(b: &B, x: Value, y: Value) -> Value {
    b.select(b.lt(x, y), y, x)
}

/// The rounded product of numbers that have 15 bits after the point.
fn fixed_point_product(b: &B, x: Value, y: Value) -> Value {
    let half = |widen: Unary| {
        let product = b.mul(widen(b, x), widen(b, y));
        b.shift_right(b.add(product, b.int(I32X4, 1 << 14)), b.int(I32, 15))
    };
    b.narrow(half(B::widen_low), half(B::widen_high))
}
