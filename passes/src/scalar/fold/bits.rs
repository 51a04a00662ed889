//! Rules for bitwise operations, shifts and rotations. A `bool` is an integer of one bit here, and true is -1.

use super::{Folded, Folder, NSW, Shape, binary, fits, unary, unsigned};
use luffer_ir::Opcode::{self, *};
use luffer_ir::{BOOL, Flags, FloatCondition, I8, InstData, Type, Value};

/// An operand of `left` that is related to one of `right`, with the other operand of each.
fn factor(left: &Shape, right: &Shape, is_related: impl Fn(Value, Value) -> bool) -> Option<[Value; 3]> {
    let orders = |shape: &Shape| [(shape.a, shape.b), (shape.b, shape.a)];
    orders(left)
        .into_iter()
        .find_map(|(a, b)| orders(right).into_iter().find(|&(other, _)| is_related(a, other)).map(|(_, d)| [a, b, d]))
}

impl Folder<'_> {
    pub(super) fn and(&mut self, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let Some(k) = self.constant(y) else {
            return self.joined_floats(And, x, y).or_else(|| self.bitwise(And, x, y, ty));
        };
        let (inner, mask, ones) = (self.shape(x), unsigned(ty, k), self.ones(x));
        match (inner.op, inner.k) {
            // x & k = 0, if they share no ones
            _ if ones & mask == 0 => rule!(self.int(ty, 0)),
            // x & k = x, if k has all the ones of x
            _ if ones & !mask == 0 => rule!(x),
            // (a & c) & k = a & (c & k)
            (Some(And), Some(c)) => rule!(self.with_constant(And, inner.a, c & k)),
            // (a | c) & k = k, if c has all the ones of k
            (Some(Or), Some(c)) if c & k == k => rule!(y),
            // (a | b) & k = a & k, if b and k share no ones; so too for xor
            (Some(Or | Xor), _) if self.ones(inner.b) & mask == 0 => rule!(binary(And, inner.a, y)),
            // (a | b) & k = b & k, if a and k share no ones; so too for xor
            (Some(Or | Xor), _) if self.ones(inner.a) & mask == 0 => rule!(binary(And, inner.b, y)),
            // (a | b) & k = (a & k) | b, if k has all the ones of b, and a has a mask for k to merge with
            (Some(Or), _) if self.ones(inner.b) & !mask == 0 && self.is_masked(inner.a) => {
                rule!(binary(Or, self.apply(And, inner.a, y), inner.b))
            }
            // sext(a) & k = zext(a) & k, if k has no ones above a
            (Some(SignExtend), _) if u128::from(mask) <= self.function.type_of(inner.a).mask() => {
                rule!(binary(And, self.emit(unary(ZeroExtend, inner.a), ty), y))
            }
            // (a >>s c) & k = (a >>u c) & k, if k has no ones where the sign came in
            (Some(SignedShiftRight), Some(c @ 0..64)) if mask & !(ty.mask() as u64 >> c) == 0 => {
                rule!(binary(And, self.apply(UnsignedShiftRight, inner.a, inner.b), y))
            }
            _ => None,
        }
    }

    /// Whether a value is another with some fields cleared, and perhaps one of them set.
    fn is_masked(&self, value: Value) -> bool {
        let shape = self.shape(value);
        let shape = if shape.op == Some(Or) { self.shape(shape.a) } else { shape };
        shape.op == Some(And) && shape.k.is_some()
    }

    pub(super) fn or(&mut self, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let Some(k) = self.constant(y) else {
            return self.joined_floats(Or, x, y).or_else(|| self.bitwise(Or, x, y, ty));
        };
        let inner = self.shape(x);
        match (inner.op, inner.k) {
            // x | 0 = x
            _ if k == 0 => rule!(x),
            // x | k = k, if k has all the ones of x
            _ if self.ones(x) & !unsigned(ty, k) == 0 => rule!(y),
            // (a | c) | k = a | (c | k)
            (Some(Or), Some(c)) => rule!(self.with_constant(Or, inner.a, c | k)),
            // (a & c) | k = a | k, if k has all that c clears
            (Some(And), Some(c)) if c | k == -1 => rule!(binary(Or, inner.a, y)),
            _ => None,
        }
    }

    pub(super) fn xor(&mut self, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let Some(k) = self.constant(y) else { return self.bitwise(Xor, x, y, ty) };
        let inner = self.shape(x);
        match (k, inner.op, inner.k) {
            // x ^ 0 = x
            (0, ..) => rule!(x),
            // (a ^ c) ^ k = a ^ (c ^ k)
            (_, Some(Xor), Some(c)) => rule!(self.with_constant(Xor, inner.a, c ^ k)),
            // x ^ -1 = !x
            (-1, ..) => rule!(unary(Not, x)),
            // !a ^ k = a ^ !k
            (_, Some(Not), _) => rule!(self.with_constant(Xor, inner.a, !k)),
            // zext(a) ^ 1 = zext(!a), for a bool
            (1, Some(ZeroExtend), _) if self.function.type_of(inner.a) == BOOL => {
                rule!(unary(ZeroExtend, self.emit(unary(Not, inner.a), BOOL)))
            }
            _ => None,
        }
    }

    /// `and`, `or` or `xor` of two values that are not constants.
    fn bitwise(&mut self, op: Opcode, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let (left, right) = (self.shape(x), self.shape(y));
        let is_bool = |value: Value| self.function.type_of(value) == BOOL;
        match (left.op, right.op) {
            // x ^ x = 0, and x & x = x | x = x
            _ if x == y => rule!(if op == Xor { self.int(ty, 0) } else { x }),
            // x & !x = 0, and x | !x = x ^ !x = -1
            _ if (left.op == Some(Not) && left.a == y) || (right.op == Some(Not) && right.a == x) => {
                rule!(self.int(ty, if op == And { 0 } else { -1 }))
            }
            (Some(And | Or | Xor), _) if left.a == y || left.b == y => self.absorb(op, x, &left, y),
            (_, Some(And | Or | Xor)) if right.a == x || right.b == x => self.absorb(op, y, &right, x),
            // (a & b) op (a & d) = a & (b op d)
            (Some(And), Some(And)) if let Some([a, b, d]) = factor(&left, &right, |a, other| a == other) => {
                rule!(binary(And, a, self.apply(op, b, d)))
            }
            // (a & b) | (!a & d) = ((b ^ d) & a) ^ d, and so for xor
            (Some(And), Some(And))
                if op != And
                    && ty != BOOL
                    && let Some([a, b, d]) = self.choice(&left, &right).or_else(|| self.choice(&right, &left)) =>
            {
                let difference = self.apply(Xor, b, d);
                rule!(binary(Xor, self.apply(And, difference, a), d))
            }
            // zext(a) op zext(b) = zext(a op b), for bools
            (Some(ZeroExtend), Some(ZeroExtend)) if is_bool(left.a) && is_bool(right.a) => {
                rule!(unary(ZeroExtend, self.apply(op, left.a, right.a)))
            }
            (Some(Compare), Some(Compare)) if op != Xor => self.join_comparisons(op, &left, &right),
            _ if op == And || ty == BOOL => None,
            _ => self.rotation(op, &left, &right, ty).or_else(|| self.gather_bytes(op, x, y, ty)),
        }
    }

    /// Reads two `and`s as `a & b` and `!a & d`.
    fn choice(&self, set: &Shape, clear: &Shape) -> Option<[Value; 3]> {
        factor(
            set,
            clear,
            |a, other| matches!(self.shape(other), Shape { op: Some(Not), a: inverted, .. } if inverted == a),
        )
    }

    /// `whole op part`, where `part` is an operand of `whole`.
    fn absorb(&mut self, op: Opcode, whole: Value, shape: &Shape, part: Value) -> Option<Folded> {
        match (shape.op, op) {
            // (a ^ b) ^ a = b
            (Some(Xor), Xor) => rule!(if shape.a == part { shape.b } else { shape.a }),
            // (a & b) & a = a & b, and so for or
            (Some(And), And) | (Some(Or), Or) => rule!(whole),
            // (a & b) | a = (a | b) & a = a
            (Some(And), Or) | (Some(Or), And) => rule!(part),
            _ => None,
        }
    }

    pub(super) fn not(&mut self, x: Value, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match (inner.op, inner.k) {
            // !!a = a
            (Some(Not), _) => rule!(inner.a),
            // !(a < b) = a >= b, and so on
            (Some(Compare), _) => rule!(InstData::compare(inner.condition().inverse(), inner.a, inner.b)),
            // The same for floats, whose conditions include their inverses.
            (Some(FloatCompare), _) if !self.raises_flag(FloatCompare) => {
                let condition = FloatCondition::ALL[usize::from(inner.detail)];
                rule!(InstData::float_compare(condition.inverse(), inner.a, inner.b))
            }
            // !(a ^ c) = a ^ !c
            (Some(Xor), Some(c)) => rule!(self.with_constant(Xor, inner.a, !c)),
            // !(a + c) = !c - a
            (Some(Add), Some(c)) => rule!(binary(Sub, self.int(ty, !c), inner.a)),
            _ => None,
        }
    }

    pub(super) fn shift(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (op, x, count, last) = (data.opcode, data.operand(0), data.operand(1), i64::from(ty.bits() - 1));
        let amount = self.shape(count);
        match self.constant(count) {
            // x shifted by 0 = x
            Some(0) => rule!(x),
            // Counts are modulo the width.
            Some(k) if k & last != k => rule!(self.with_constant(op, x, k & last).with_flags(data.flags())),
            Some(k) => self.shift_by_constant(data, k, ty),
            // -1 >> n = -1
            None if op == SignedShiftRight && self.constant(x) == Some(-1) => rule!(x),
            // 0 shifted = 0
            None if self.constant(x) == Some(0) => rule!(x),
            // x shifted by (a & c) = x shifted by a, if c keeps all the bits that count
            None if amount.op == Some(And) && amount.k.is_some_and(|c| c & last == last) => {
                rule!(binary(op, x, amount.a).with_flags(data.flags()))
            }
            None => None,
        }
    }

    fn shift_by_constant(&mut self, data: &InstData, k: i64, ty: Type) -> Option<Folded> {
        let (op, x, count, width) = (data.opcode, data.operand(0), data.operand(1), i64::from(ty.bits()));
        let inner = self.shape(x);
        let earlier = inner.k.filter(|c| (0..width).contains(c));
        match (op, inner.op, earlier) {
            // x rotated right by k = x rotated left by w - k
            (RotateRight, ..) => rule!(self.with_constant(RotateLeft, x, width - k)),
            // Two shifts of a kind add up, and rotations wrap.
            (_, _, Some(c)) if inner.op == Some(op) && (c + k < width || op == RotateLeft) => {
                rule!(self.with_constant(op, inner.a, c + k).with_flags(data.flags() & inner.flags))
            }
            // (a >>s c) >>s k = a >>s (w - 1), past the width
            (SignedShiftRight, Some(SignedShiftRight), Some(_)) => rule!(self.with_constant(op, inner.a, width - 1)),
            // (a >> k) << k = a & (-1 << k)
            (ShiftLeft, Some(SignedShiftRight | UnsignedShiftRight), Some(c)) if c == k => {
                rule!(self.with_constant(And, inner.a, -1 << k))
            }
            // (a >>u c) << k = a << (k - c), if a has no ones below c
            (ShiftLeft, Some(UnsignedShiftRight), Some(c))
                if c < k && self.ones(inner.a).trailing_zeros() >= c as u32 =>
            {
                rule!(self.with_constant(ShiftLeft, inner.a, k - c))
            }
            // (a * c) << k = a * (c << k)
            (ShiftLeft, Some(Mul), _)
                if let Some(c) = inner.k.filter(|&c| !(self.lowers && self.is_cheap_index(c, k))) =>
            {
                let flags = if fits(ty, i128::from(c) << k) { data.flags() & inner.flags } else { Flags::NONE };
                rule!(self.with_constant(Mul, inner.a, c << k).with_flags(flags))
            }
            // ((a >>u n) & c) << k = (a >>u (n - k)) & (c << k), where no address could do the shift
            (ShiftLeft, Some(And | ZeroExtend), _)
                if self.lowers
                    && k > 3
                    && let Some(field) = self.shifted_field(x, k) =>
            {
                rule!(field)
            }
            // (a << k) >>u k = a & (-1 >>u k)
            (UnsignedShiftRight, Some(ShiftLeft), Some(c)) if c == k => {
                rule!(self.with_constant(And, inner.a, (ty.mask() >> k) as i64))
            }
            // (a << k) >>s k = a, if nothing was shifted out
            (SignedShiftRight, Some(ShiftLeft), Some(c)) if c == k && inner.flags.has(NSW) => rule!(inner.a),
            // (a << k) >>s k = sext(trunc(a)), where w - k is a type's width
            (SignedShiftRight, Some(ShiftLeft), Some(c))
                if c == k
                    && let Some(narrow) = Type::int_with_bits((width - k) as u32) =>
            {
                rule!(unary(SignExtend, self.emit(unary(Truncate, inner.a), narrow)))
            }
            // x >>s k = x >>u k, if the sign is clear
            (SignedShiftRight, ..) if self.ones(x) >> (width - 1) == 0 => rule!(binary(UnsignedShiftRight, x, count)),
            // (a | b) >>u k = a >>u k, if b has no ones from k up
            (UnsignedShiftRight, Some(Or), _) if let Some(high) = self.rest_of_or(&inner, u64::MAX << k) => {
                rule!(binary(op, high, count))
            }
            // x >>u k = 0, if x has no ones from k up
            (UnsignedShiftRight, ..) if self.ones(x) >> k == 0 => rule!(self.int(ty, 0)),
            _ => None,
        }
    }

    /// The operand of an `or` that gives all its `bits`, because the other has no ones there.
    pub(super) fn rest_of_or(&self, or: &Shape, bits: u64) -> Option<Value> {
        [(or.a, or.b), (or.b, or.a)].into_iter().find(|&(_, other)| self.ones(other) & bits == 0).map(|(rest, _)| rest)
    }

    /// `x << k` without that shift, if `x` is a field of some value, perhaps extended, that lies at bit `k` or above.
    fn shifted_field(&mut self, x: Value, k: i64) -> Option<Value> {
        let narrow = Some(self.shape(x)).filter(|shape| shape.op == Some(ZeroExtend)).map_or(x, |shape| shape.a);
        let (masked, ty) = (self.shape(narrow), self.function.type_of(narrow));
        let (mask, source) = (masked.k.filter(|_| masked.op == Some(And))?, self.shape(masked.a));
        let n = source.k.filter(|n| source.op == Some(UnsignedShiftRight) && (k..ty.bits().into()).contains(n))?;
        let moved = self.apply_constant(UnsignedShiftRight, source.a, n - k);
        let field = self.apply_constant(And, moved, (mask & (ty.mask() >> n) as i64) << k);
        Some(if narrow == x { field } else { self.emit(unary(ZeroExtend, field), self.function.type_of(x)) })
    }

    /// Finds a rotation in the `or`, `xor` or sum of two shifts.
    pub(super) fn rotation(&mut self, op: Opcode, left: &Shape, right: &Shape, ty: Type) -> Option<Folded> {
        let (up, down) = match (left.op, right.op) {
            (Some(ShiftLeft), Some(UnsignedShiftRight)) if left.a == right.a => (left, right),
            (Some(UnsignedShiftRight), Some(ShiftLeft)) if left.a == right.a => (right, left),
            _ => return None,
        };
        match (up.k, down.k) {
            // (a << c) op (a >> (w - c)) = a rotated left by c
            (Some(c @ 1..64), Some(k @ 1..64)) if c + k == ty.bits().into() => rule!(binary(RotateLeft, up.a, up.b)),
            // (a << n) | (a >> -n) = a rotated left by n
            _ if op == Or && self.is_negated_count(down.b, up.b, ty) => rule!(binary(RotateLeft, up.a, up.b)),
            // (a >> n) | (a << -n) = a rotated right by n
            _ if op == Or && self.is_negated_count(up.b, down.b, ty) => rule!(binary(RotateRight, up.a, down.b)),
            _ => None,
        }
    }

    /// Whether `negated` is `-count` modulo the width of `ty`.
    fn is_negated_count(&self, negated: Value, count: Value, ty: Type) -> bool {
        let last = i64::from(ty.bits() - 1);
        let core = |mut value: Value| {
            for _ in 0..3 {
                let shape = self.shape(value);
                value = match shape.op {
                    Some(ZeroExtend | SignExtend) if self.function.type_of(shape.a) != BOOL => shape.a,
                    Some(And) if shape.k.is_some_and(|c| c & last == last) => shape.a,
                    _ => break,
                };
            }
            value
        };
        let shape = self.shape(core(negated));
        match shape.op {
            Some(Neg) => core(shape.a) == core(count),
            Some(Sub) => self.constant(shape.a).is_some_and(|c| c & last == 0) && core(shape.b) == core(count),
            _ => false,
        }
    }

    pub(super) fn byte_swap(&mut self, x: Value, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match inner.op {
            // One byte is its own reverse.
            _ if ty == I8 => rule!(x),
            // bswap(bswap(a)) = a
            Some(ByteSwap) => rule!(inner.a),
            _ => None,
        }
    }
}
