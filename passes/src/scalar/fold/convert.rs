//! Rules for extensions, truncations and casts that keep the bits.

use super::{Folded, Folder, binary, unary};
use luffer_ir::Opcode::{self, *};
use luffer_ir::{Condition, I32, I64, Type, Value};

impl Folder<'_> {
    pub(super) fn convert(&mut self, op: Opcode, x: Value, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        let source = self.function.type_of(inner.a);
        match (op, inner.op) {
            // Two steps of a kind are one, and so is sext(zext(a)).
            (ZeroExtend | SignExtend, Some(ZeroExtend))
            | (SignExtend, Some(SignExtend))
            | (Truncate, Some(Truncate)) => {
                rule!(unary(inner.op?, inner.a))
            }
            // A cast there and back gives what it started from.
            (Bitcast, Some(Bitcast))
            | (PtrToInt, Some(IntToPtr))
            | (IntToPtr, Some(PtrToInt))
            | (Truncate, Some(ZeroExtend | SignExtend))
                if source == ty =>
            {
                rule!(inner.a)
            }
            // bitcast(bitcast(a)) = bitcast(a)
            (Bitcast, Some(Bitcast)) => rule!(unary(Bitcast, inner.a)),
            // trunc(ext(a)) = ext(a) or trunc(a), whichever way the width goes
            (Truncate, Some(ZeroExtend | SignExtend)) => {
                rule!(unary(if source.bits() < ty.bits() { inner.op? } else { Truncate }, inner.a))
            }
            // ext(trunc(a)) = a, resized, if the truncation lost nothing
            (ZeroExtend | SignExtend, Some(Truncate)) if self.survives(op, inner.a, self.function.type_of(x)) => {
                rule!(self.resized(op, inner.a, ty))
            }
            // sext(x) = zext(x), if x is not negative. Loop passes prefer the former, and machines the latter.
            (SignExtend, _) if self.lowers && self.is_non_negative(x) => rule!(unary(ZeroExtend, x)),
            // zext(a != 0) = a >> n, resized, if only bit n of a can be set
            (ZeroExtend, Some(Compare))
                if inner.k == Some(0)
                    && inner.condition() == Condition::NotEqual
                    && source.is_int()
                    && self.ones(inner.a).is_power_of_two() =>
            {
                let bit = self.apply_constant(UnsignedShiftRight, inner.a, self.ones(inner.a).trailing_zeros().into());
                rule!(self.resized(op, bit, ty))
            }
            // zext(a < 0) = a >>u (w - 1), and sext(a < 0) = a >>s (w - 1)
            (ZeroExtend | SignExtend, Some(Compare))
                if inner.k == Some(0) && inner.condition() == Condition::SignedLess && source == ty && self.lowers =>
            {
                let shift = if op == ZeroExtend { UnsignedShiftRight } else { SignedShiftRight };
                rule!(self.with_constant(shift, inner.a, (ty.bits() - 1).into()))
            }
            // trunc(a & c) = trunc(a), if c keeps all those bits
            (Truncate, Some(And)) if inner.k.is_some_and(|c| !c as u128 & ty.mask() == 0) => {
                rule!(unary(Truncate, inner.a))
            }
            // trunc(a | b) = trunc(a), if b has no ones there
            (Truncate, Some(Or))
                if source.bits() <= 64
                    && let Some(low) = self.rest_of_or(&inner, ty.mask() as u64) =>
            {
                rule!(unary(Truncate, low))
            }
            // The low half of wide arithmetic is there for nothing, beside the high half that it is wide for.
            (Truncate, Some(Add | Sub | Mul)) if source.bits() > 64 => None,
            // trunc(a op b) = trunc(a) op trunc(b), if those truncations cost nothing
            (Truncate, Some(Add | Sub) | Some(Mul | And) | Some(Or | Xor))
                if self.narrows(inner.a, ty, 2) && self.narrows(inner.b, ty, 2) =>
            {
                let [a, b] = [inner.a, inner.b].map(|operand| self.emit(unary(Truncate, operand), ty));
                rule!(binary(inner.op?, a, b))
            }
            // The same for one operand.
            (Truncate, Some(Not | Neg)) if self.narrows(inner.a, ty, 2) => {
                rule!(unary(inner.op?, self.emit(unary(Truncate, inner.a), ty)))
            }
            _ => None,
        }
    }

    /// Whether truncating a value to `narrow` and extending it again by `op` gives it back.
    fn survives(&self, op: Opcode, value: Value, narrow: Type) -> bool {
        if self.function.type_of(value).bits() > 64 {
            return false;
        }
        let (range, limits) = (self.range(value), crate::analysis::Range::full(narrow));
        match op {
            ZeroExtend => range.unsigned.1 <= limits.unsigned.1,
            SignExtend => range.signed.0 >= limits.signed.0 && range.signed.1 <= limits.signed.1,
            _ => false,
        }
    }

    /// The value as a `ty`: truncated, extended by `op`, or as it is.
    fn resized(&self, op: Opcode, value: Value, ty: Type) -> Folded {
        match self.function.type_of(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => unary(op, value).into(),
            std::cmp::Ordering::Equal => value.into(),
            std::cmp::Ordering::Greater => unary(Truncate, value).into(),
        }
    }

    /// Whether truncating a value to `ty` would fold away.
    fn narrows(&self, value: Value, ty: Type, depth: u32) -> bool {
        let shape = self.shape(value);
        match shape.op {
            Some(ZeroExtend | SignExtend) => {
                let source = self.function.type_of(shape.a);
                source == ty || (matches!(ty, I32 | I64) && source.bits() < ty.bits())
            }
            Some(And | Or) | Some(Xor | Add) if depth > 0 && shape.k.is_some() => self.narrows(shape.a, ty, depth - 1),
            Some(Not) if depth > 0 => self.narrows(shape.a, ty, depth - 1),
            _ => self.function.constant_bits(value).is_some(),
        }
    }
}
