//! Arithmetic, comparisons and conversions of scalars. The builder picks the operation by its operands' type.

use super::Translator;
use crate::traps;
use luffer::{BOOL, Builder as B, F32, F64, Flags, FloatCondition, I8, I16, I32, I64, Type, Value};
use wasmparser::Operator;

impl Translator<'_> {
    pub(super) fn number(&mut self, operator: &Operator<'_>) -> Option<()> {
        use Operator::*;
        match operator {
            I32Add | I64Add | F32Add | F64Add => self.binary(B::add),
            I32Sub | I64Sub | F32Sub | F64Sub => self.binary(B::sub),
            I32Mul | I64Mul | F32Mul | F64Mul => self.binary(B::mul),
            // Luffer's divisions trap, and its shifts take their counts, as WebAssembly's do.
            I32DivS | I64DivS | F32Div | F64Div => self.binary(B::div),
            I32DivU | I64DivU => self.binary(B::div_unsigned),
            I32RemS | I64RemS => self.binary(remainder),
            I32RemU | I64RemU => self.binary(B::rem_unsigned),
            I32And | I64And => self.binary(B::and),
            I32Or | I64Or => self.binary(B::or),
            I32Xor | I64Xor => self.binary(B::xor),
            I32Shl | I64Shl => self.binary(B::shift_left),
            I32ShrS | I64ShrS => self.binary(B::shift_right),
            I32ShrU | I64ShrU => self.binary(B::shift_right_unsigned),
            I32Rotl | I64Rotl => self.binary(B::rotate_left),
            I32Rotr | I64Rotr => self.binary(B::rotate_right),
            I32Clz | I64Clz => self.unary(B::leading_zeros),
            I32Ctz | I64Ctz => self.unary(B::trailing_zeros),
            I32Popcnt | I64Popcnt => self.unary(B::count_ones),

            F32Abs | F64Abs => self.unary(B::abs),
            F32Neg | F64Neg => self.unary(B::neg),
            F32Sqrt | F64Sqrt => self.unary(B::sqrt),
            F32Ceil | F64Ceil => self.unary(B::ceil),
            F32Floor | F64Floor => self.unary(B::floor),
            F32Trunc | F64Trunc => self.unary(B::trunc),
            F32Nearest | F64Nearest => self.unary(B::round_to_even),
            F32Min | F64Min => self.binary(B::min),
            F32Max | F64Max => self.binary(B::max),
            F32Copysign | F64Copysign => self.binary(B::copy_sign),

            I32Eqz | I64Eqz => {
                let [value] = self.pop_unsettled();
                self.push(self.b.not(self.b.convert(value, BOOL)));
            }
            I32Eq | I64Eq | F32Eq | F64Eq => self.binary(B::eq),
            I32Ne | I64Ne | F32Ne | F64Ne => self.binary(B::ne),
            I32LtS | I64LtS | F32Lt | F64Lt => self.binary(B::lt),
            I32LeS | I64LeS | F32Le | F64Le => self.binary(B::le),
            I32GtS | I64GtS | F32Gt | F64Gt => self.binary(B::gt),
            I32GeS | I64GeS | F32Ge | F64Ge => self.binary(B::ge),
            I32LtU | I64LtU => self.binary(B::lt_unsigned),
            I32LeU | I64LeU => self.binary(B::le_unsigned),
            I32GtU | I64GtU => self.binary(B::gt_unsigned),
            I32GeU | I64GeU => self.binary(B::ge_unsigned),

            I32WrapI64 | I32TruncSatF32S | I32TruncSatF64S => self.convert(B::convert, I32),
            I32TruncSatF32U | I32TruncSatF64U => self.convert(B::convert_unsigned, I32),
            I64ExtendI32S | I64TruncSatF32S | I64TruncSatF64S => self.convert(B::convert, I64),
            I64ExtendI32U | I64TruncSatF32U | I64TruncSatF64U => self.convert(B::convert_unsigned, I64),
            F32ConvertI32S | F32ConvertI64S | F32DemoteF64 => self.convert(B::convert, F32),
            F32ConvertI32U | F32ConvertI64U => self.convert(B::convert_unsigned, F32),
            F64ConvertI32S | F64ConvertI64S | F64PromoteF32 => self.convert(B::convert, F64),
            F64ConvertI32U | F64ConvertI64U => self.convert(B::convert_unsigned, F64),
            I32TruncF32S | I32TruncF64S => self.convert(truncate, I32),
            I32TruncF32U | I32TruncF64U => self.convert(truncate_unsigned, I32),
            I64TruncF32S | I64TruncF64S => self.convert(truncate, I64),
            I64TruncF32U | I64TruncF64U => self.convert(truncate_unsigned, I64),
            I32Extend8S | I64Extend8S => self.convert(extend, I8),
            I32Extend16S | I64Extend16S => self.convert(extend, I16),
            I64Extend32S => self.convert(extend, I32),
            I32ReinterpretF32 => self.convert(B::bitcast, I32),
            I64ReinterpretF64 => self.convert(B::bitcast, I64),
            F32ReinterpretI32 => self.convert(B::bitcast, F32),
            F64ReinterpretI64 => self.convert(B::bitcast, F64),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn unary(&mut self, method: impl FnOnce(&B, Value) -> Value) {
        let [x] = self.pop();
        self.push(method(self.b, x));
    }

    fn binary(&mut self, method: fn(&B, Value, Value) -> Value) {
        let [x, y] = self.pop();
        self.push(method(self.b, x, y));
    }

    fn convert(&mut self, method: fn(&B, Value, Type) -> Value, ty: Type) {
        self.unary(|b, x| method(b, x, ty));
    }
}

/// Luffer's remainder traps wherever its division does, but here the least integer's by -1 is zero, as any by 1 is.
fn remainder(b: &B, x: Value, y: Value) -> Value {
    let ty = b.type_of(y);
    b.rem(x, b.select(b.eq(y, b.int(ty, -1)), b.int(ty, 1), y))
}

fn extend(b: &B, x: Value, from: Type) -> Value {
    b.convert(b.convert(x, from), b.type_of(x))
}

fn truncate(b: &B, x: Value, to: Type) -> Value {
    let limit = 2f64.powi(to.bits() as i32 - 1);
    check_range(b, x, -limit, limit);
    b.promise(b.convert(x, to), Flags::IN_RANGE)
}

fn truncate_unsigned(b: &B, x: Value, to: Type) -> Value {
    check_range(b, x, 0.0, 2f64.powi(to.bits() as i32));
    b.promise(b.convert_unsigned(x, to), Flags::IN_RANGE)
}

/// Traps unless the whole part of `x` is at least `least` and less than `limit`.
fn check_range(b: &B, x: Value, least: f64, limit: f64) {
    let ty = b.type_of(x);
    // The greatest float that is too low. Where floats are sparse, `least - 1` rounds back to `least`.
    let below = match ty {
        F32 => (least as f32 - 1.0).min((least as f32).next_down()).into(),
        _ => (least - 1.0).min(least.next_down()),
    };
    b.trap_if(b.compare_float(FloatCondition::Unordered, x, x), traps::INVALID_CONVERSION);
    b.trap_if(b.le(x, b.float(ty, below)), traps::INTEGER_OVERFLOW);
    b.trap_if(b.ge(x, b.float(ty, limit)), traps::INTEGER_OVERFLOW);
}
