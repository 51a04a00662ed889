//! Rules for sums, differences and products.

use super::{Folded, Folder, NSW, Shape, binary, fits, unary, unsigned};
use luffer_ir::Opcode::*;
use luffer_ir::{Flags, I64, InstData, Type, Value};

/// The promise of an operation that merges two, if its merged constant has not wrapped.
fn merged_flags(ty: Type, outer: Flags, inner: Flags, constant: i128) -> Flags {
    if fits(ty, constant) { outer & inner & NSW } else { Flags::NONE }
}

/// A value as another times a constant, which may be 1.
fn multiple(value: Value, shape: &Shape) -> (Value, i64) {
    match (shape.op, shape.k) {
        (Some(Mul), Some(c)) => (shape.a, c),
        (Some(ShiftLeft), Some(c @ 1..=3)) => (shape.a, 1 << c),
        _ => (value, 1),
    }
}

impl Folder<'_> {
    pub(super) fn add(&mut self, x: Value, y: Value, flags: Flags, ty: Type) -> Option<Folded> {
        if let Some(k) = self.constant(y) {
            return self.add_constant(x, k, flags, ty);
        }
        let (left, right) = (self.shape(x), self.shape(y));
        match (left.op, right.op) {
            // x + x = x << 1
            _ if x == y => rule!(self.with_constant(ShiftLeft, x, 1).with_flags(flags)),
            // x + -b = x - b
            (_, Some(Neg)) => rule!(binary(Sub, x, right.a).with_flags(flags & right.flags)),
            // -a + y = y - a
            (Some(Neg), _) => rule!(binary(Sub, y, left.a).with_flags(flags & left.flags)),
            // (a - y) + y = a
            (Some(Sub), _) if left.b == y => rule!(left.a),
            // x + (a - x) = a
            (_, Some(Sub)) if right.b == x => rule!(right.a),
            // a * c + a * k = a * (c + k)
            _ if let ((a, c), (other, k)) = (multiple(x, &left), multiple(y, &right))
                && a == other =>
            {
                rule!(self.with_constant(Mul, a, c.wrapping_add(k)))
            }
            _ => self.rotation(Add, &left, &right, ty).or_else(|| self.gather_bytes(Add, x, y, ty)),
        }
    }

    fn add_constant(&mut self, x: Value, k: i64, flags: Flags, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match (inner.op, inner.k) {
            // x + 0 = x
            _ if k == 0 => rule!(x),
            // (a + c) + k = a + (c + k)
            (Some(Add), Some(c)) => {
                let flags = merged_flags(ty, flags, inner.flags, i128::from(c) + i128::from(k));
                rule!(self.with_constant(Add, inner.a, c.wrapping_add(k)).with_flags(flags))
            }
            // (c - b) + k = (c + k) - b
            (Some(Sub), _) if let Some(c) = self.constant(inner.a) => {
                rule!(binary(Sub, self.int(ty, c.wrapping_add(k)), inner.b))
            }
            // -a + k = k - a
            (Some(Neg), _) => rule!(binary(Sub, self.int(ty, k), inner.a)),
            // !a + k = (k - 1) - a
            (Some(Not), _) => rule!(binary(Sub, self.int(ty, k.wrapping_sub(1)), inner.a)),
            _ => None,
        }
    }

    pub(super) fn subtract(&mut self, x: Value, y: Value, flags: Flags, ty: Type) -> Option<Folded> {
        if let Some(k) = self.constant(y) {
            // x - k = x + -k
            let flags = merged_flags(ty, flags, flags, -i128::from(k));
            return rule!(self.with_constant(Add, x, k.wrapping_neg()).with_flags(flags));
        }
        let (left, right) = (self.shape(x), self.shape(y));
        match (left.op, right.op, self.constant(x)) {
            // x - x = 0
            _ if x == y => rule!(self.int(ty, 0)),
            // 0 - y = -y
            (_, _, Some(0)) => rule!(unary(Neg, y).with_flags(flags)),
            // -1 - y = !y
            (_, _, Some(-1)) => rule!(unary(Not, y)),
            // k - (a + c) = (k - c) - a
            (_, Some(Add), Some(k)) if let Some(c) = right.k => {
                rule!(binary(Sub, self.int(ty, k.wrapping_sub(c)), right.a))
            }
            // k - (c - b) = b + (k - c)
            (_, Some(Sub), Some(k)) if let Some(c) = self.constant(right.a) => {
                rule!(self.with_constant(Add, right.b, k.wrapping_sub(c)))
            }
            // x - -a = x + a
            (_, Some(Neg), _) => rule!(binary(Add, x, right.a).with_flags(flags & right.flags)),
            // (y + b) - y = b, and (a + y) - y = a
            (Some(Add), ..) if left.a == y || left.b == y => rule!(if left.a == y { left.b } else { left.a }),
            // x - (x + b) = -b, and x - (a + x) = -a
            (_, Some(Add), _) if right.a == x || right.b == x => {
                rule!(unary(Neg, if right.a == x { right.b } else { right.a }))
            }
            // x - (x - b) = b
            (_, Some(Sub), _) if right.a == x => rule!(right.b),
            // (y - b) - y = -b
            (Some(Sub), ..) if left.a == y => rule!(unary(Neg, left.b)),
            // (a + b) - (a + d) = b - d
            (Some(Add), Some(Add), _) if left.a == right.a => rule!(binary(Sub, left.b, right.b)),
            // address(p + i) - address(p + j) = i - j
            (Some(PtrToInt), Some(PtrToInt), _) if let Some((i, j)) = self.offsets_from_one_base(left.a, right.a) => {
                rule!(binary(Sub, i, j))
            }
            _ => None,
        }
    }

    pub(super) fn multiply(&mut self, x: Value, y: Value, flags: Flags, ty: Type) -> Option<Folded> {
        let (k, inner) = (self.constant(y)?, self.shape(x));
        match (k, inner.op, inner.k) {
            // x * 0 = 0
            (0, ..) => rule!(y),
            // x * 1 = x
            (1, ..) => rule!(x),
            // x * -1 = -x
            (-1, ..) => rule!(unary(Neg, x).with_flags(flags)),
            // (a * c) * k = a * (c * k)
            (_, Some(Mul), Some(c)) => {
                let flags = merged_flags(ty, flags, inner.flags, i128::from(c) * i128::from(k));
                rule!(self.with_constant(Mul, inner.a, c.wrapping_mul(k)).with_flags(flags))
            }
            // x * 2^c = x << c
            _ if unsigned(ty, k).is_power_of_two() => {
                let flags = if k > 0 { flags } else { Flags::NONE };
                rule!(self.with_constant(ShiftLeft, x, k.trailing_zeros().into()).with_flags(flags))
            }
            // (a << c) * k = a * (k << c)
            (_, Some(ShiftLeft), Some(c @ 0..64)) if c < ty.bits().into() => {
                let flags = merged_flags(ty, flags, inner.flags, i128::from(k) << c);
                rule!(self.with_constant(Mul, inner.a, k << c).with_flags(flags))
            }
            // -a * k = a * -k
            (_, Some(Neg), _) => rule!(self.with_constant(Mul, inner.a, k.wrapping_neg())),
            _ => None,
        }
    }

    pub(super) fn negate(&mut self, x: Value, flags: Flags) -> Option<Folded> {
        let inner = self.shape(x);
        match (inner.op, inner.k) {
            // -(-a) = a
            (Some(Neg), _) => rule!(inner.a),
            // -(a - b) = b - a
            (Some(Sub), _) => rule!(binary(Sub, inner.b, inner.a).with_flags(flags & inner.flags)),
            // -(a * c) = a * -c
            (Some(Mul), Some(c)) => rule!(self.with_constant(Mul, inner.a, c.wrapping_neg())),
            _ => None,
        }
    }

    /// The few rules for `i128`.
    pub(super) fn wide(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let &[x, y] = self.function.operands_of(data) else { return None };
        match (data.opcode, self.function.constant_bits(y)?) {
            // x op 0 = x
            (Add | Sub | Or | Xor | ShiftLeft | SignedShiftRight | UnsignedShiftRight, 0) => rule!(x),
            // x op 0 = 0
            (And | Mul, 0) => rule!(y),
            // x * 2^c = x << c, and x / 2^c = x >> c
            (Mul | UnsignedDiv, k) if k.is_power_of_two() => {
                let shift = if data.opcode == Mul { ShiftLeft } else { UnsignedShiftRight };
                rule!(self.with_constant(shift, x, k.trailing_zeros().into()))
            }
            // x % 2^c = x & (2^c - 1)
            (UnsignedRem, k) if k.is_power_of_two() => rule!(binary(And, x, self.function.constant(ty, k - 1))),
            _ => None,
        }
    }

    /// Splits an `i64` offset into a variable part and a constant that may be added afterwards.
    pub(super) fn split_constant(&mut self, offset: Value, depth: u32) -> Option<(Value, i64)> {
        let shape = self.shape(offset);
        match (shape.op, shape.k) {
            (Some(Add), Some(c)) => Some((shape.a, c)),
            (Some(ShiftLeft | Mul), Some(k)) if depth > 0 => {
                let (rest, c) = self.split_constant(shape.a, depth - 1)?;
                let scaled = if shape.op == Some(Mul) { c.wrapping_mul(k) } else { c.wrapping_shl(k as u32) };
                Some((self.apply(shape.op?, rest, shape.b), scaled))
            }
            (Some(SignExtend), _) => {
                let narrow = self.shape(shape.a);
                let c = narrow.k.filter(|_| narrow.op == Some(Add) && narrow.flags.has(NSW))?;
                Some((self.emit(unary(SignExtend, narrow.a), I64), c))
            }
            _ => None,
        }
    }
}
