//! Shapes that chance would seldom make: those that rewrite rules and tiles look for, or nearly so, and operations
//! whose promises hold only where they stand.

use super::Generator;
use luffer::ir::Opcode;
use luffer::{BOOL, Condition, Flags, I8, I64, I128, Type, Value};

impl Generator<'_, '_> {
    pub fn idiom(&mut self) {
        let (b, ty) = (self.b, self.int_type());
        let (x, y, first, second) = (self.value(ty), self.operand(ty), self.constant(ty), self.constant(ty));
        let (width, zero, one) = (i64::from(ty.bits()), b.int(ty, 0), b.int(ty, 1));
        let [condition, other] = [(); 2].map(|()| self.choices.pick(Condition::ALL));
        let logic = self.choices.pick(&[Opcode::Or, Opcode::And, Opcode::Xor]);
        let shifts = [Opcode::ShiftLeft, Opcode::UnsignedShiftRight, Opcode::SignedShiftRight];
        let [shift, next_shift] = [(); 2].map(|()| self.choices.pick(&shifts));
        let count = self.choices.between(0, width - 1);
        let near = self.choices.pick(&[0, 0, 0, 1, -1]);
        let result = match self.choices.below(29) {
            0 => {
                let inner = self.combine(x, first);
                self.combine(inner, second)
            }
            1 => b.compare(condition, self.combine(x, first), second),
            2 => b.apply(logic, &[b.compare(condition, x, first), b.compare(other, x, b.add(first, b.int(ty, near)))]),
            3 => b.apply(logic, &[b.compare(condition, x, y), b.compare(other, self.choices.pick(&[x, y]), second)]),
            4 => b.select(b.compare(condition, x, y), self.choices.pick(&[x, y]), self.choices.pick(&[x, y])),
            5 => b.select(b.compare(condition, x, b.int(ty, near)), b.neg(x), x),
            6 => b.apply(
                logic,
                &[b.shift_left(x, b.int(ty, count)), b.apply(shift, &[x, b.int(ty, width - count + near)])],
            ),
            7 => {
                b.apply(logic, &[b.apply(shift, &[x, y]), b.apply(next_shift, &[x, b.sub(b.int(ty, width + near), y)])])
            }
            8 => b.apply(next_shift, &[b.apply(shift, &[x, b.int(ty, count)]), b.int(ty, count + near)]),
            9 => b.apply(shift, &[x, b.and(y, b.int(ty, self.choices.pick(&[width - 1, width / 2 - 1, 31, 63])))]),
            10 => b.apply(logic, &[x, self.choices.pick(&[b.shift_left(one, y), b.not(y), b.sub(x, one), b.neg(x)])]),
            11 => b.add(b.add(b.shift_left(x, b.int(ty, count % 5)), y), first),
            12 => b.compare(condition, b.and(b.apply(shift, &[x, y]), self.choices.pick(&[one, first])), zero),
            13 => {
                let (left, right) = (self.combine(x, y), self.combine(x, y));
                let shared = self.choices.pick(&[x, y, right]);
                self.combine(left, shared)
            }
            14 => {
                let flag = b.convert(self.condition(), ty);
                self.combine(flag, y)
            }
            15 => self.across_widths(x, y),
            16 => self.assembled_from_bytes(),
            17 => {
                let (word, flag) = (self.word_type(), b.compare(condition, x, y));
                let (sum, carry) = (self.value(word), b.convert_unsigned(flag, word));
                b.apply(self.choices.pick(&[Opcode::Add, Opcode::Sub]), &[sum, carry])
            }
            18 => self.highest_bit(near),
            19 => self.halves_of_product(),
            20 => {
                let divisor = b.int(ty, self.choices.between(2, 120));
                let operation = self.choices.pick(&[Opcode::SignedRem, Opcode::UnsignedRem]);
                let multiple = b.mul(b.and(x, b.int(ty, self.choices.pick(&[-1, 1, 15]))), divisor);
                b.eq(b.apply(operation, &[self.choices.pick(&[x, multiple, b.neg(multiple)]), divisor]), zero)
            }
            _ => self.chain(x, count),
        };
        self.values.push(result);
    }

    /// A few operations with constants that all come from one bit's position, or from a neighbour's, so that the
    /// conditions of rewrite rules are just met or just missed.
    fn chain(&mut self, mut value: Value, position: i64) -> Value {
        use Opcode::*;
        let b = self.b;
        for _ in 0..self.choices.between(2, 4) {
            let (ty, near) = (b.type_of(value), self.choices.pick(&[0, 0, 1, -1]));
            let width = i64::from(ty.bits());
            let count = (self.choices.pick(&[position, position, width - position]) + near).rem_euclid(width);
            let bit = 1u128 << count;
            let constant = b.bits(ty, self.choices.pick(&[bit - 1, bit - 1, bit, bit.wrapping_neg(), !bit]));
            value = match self.choices.below(8) {
                0..=2 => {
                    let shift = self.choices.pick(&[ShiftLeft, SignedShiftRight, UnsignedShiftRight]);
                    b.apply(shift, &[value, b.int(ty, count)])
                }
                3..=5 => b.apply(self.choices.pick(&[And, And, And, Or, Xor, Add, Mul]), &[value, constant]),
                6 => {
                    let to = self.int_type();
                    self.extend(value, to)
                }
                _ => b.convert(b.compare(self.choices.pick(Condition::ALL), value, constant), ty),
            };
        }
        self.observe(value);
        value
    }

    fn highest_bit(&mut self, near: i64) -> Value {
        let (b, ty, narrow) = (self.b, self.word_type(), self.word_type());
        let count = b.promise(b.apply(Opcode::LeadingZeros, &[b.or(self.value(ty), b.int(ty, 1))]), Flags::IN_RANGE);
        let (count, last) = (b.convert_unsigned(count, narrow), b.int(narrow, i64::from(ty.bits()) - 1 + near));
        if self.choices.one_in(2) { b.sub(last, count) } else { b.xor(count, last) }
    }

    fn halves_of_product(&mut self) -> Value {
        let (b, x, y) = (self.b, self.value(I64), self.operand(I64));
        let [first, second, third] = [(); 3].map(|()| {
            let operation = self.choices.pick(&[Opcode::Mul, Opcode::SignedMulHigh, Opcode::UnsignedMulHigh]);
            b.apply(operation, &self.choices.pick(&[[x, y], [y, x], [x, x]]))
        });
        self.values.extend([first, second]);
        b.add(b.xor(first, second), third)
    }

    fn extend(&mut self, value: Value, to: Type) -> Value {
        if self.choices.one_in(2) { self.b.convert(value, to) } else { self.b.convert_unsigned(value, to) }
    }

    /// An operation done at another width than that of its operands, as C's promotions make.
    fn across_widths(&mut self, x: Value, y: Value) -> Value {
        let (ty, other) = (self.b.type_of(x), self.int_type());
        let (x, y) = (self.extend(x, other), self.extend(y, other));
        match self.choices.below(4) {
            0 => self.b.compare(self.choices.pick(Condition::ALL), x, y),
            1 => self.b.shift_right_unsigned(self.b.mul(x, y), self.b.int(I64, ty.bits().into())),
            _ => {
                let result = self.combine(x, y);
                self.extend(result, ty)
            }
        }
    }

    /// A number put together from bytes of memory in either order, and perhaps taken apart again.
    fn assembled_from_bytes(&mut self) -> Value {
        let (b, ty) = (self.b, self.word_type());
        let (size, is_reversed) = (i64::from(ty.bytes()), self.choices.one_in(2));
        let shift = |index: i64| b.int(ty, 8 * if is_reversed { size - 1 - index } else { index });
        let (source, mut number) = (self.plain_address(size, 1), b.int(ty, 0));
        for index in 0..size {
            number =
                b.or(number, b.shift_left(b.convert_unsigned(b.load(I8, b.offset(source, index)), ty), shift(index)));
            if self.choices.one_in(24) {
                self.load_and_store();
            }
        }
        if self.choices.one_in(2) {
            let (target, value) = (self.plain_address(size, 1), self.value(ty));
            (0..size)
                .for_each(|index| b.store(b.offset(target, index), b.convert(b.shift_right(value, shift(index)), I8)));
        }
        number
    }

    /// An operation with a promise, behind the branch that makes it true.
    pub fn promise(&mut self) {
        let (b, ty) = (self.b, self.word_type());
        let (x, y, otherwise, zero) = (self.value(ty), self.operand(ty), self.operand(ty), b.int(ty, 0));
        let guarded = |holds: Value, flags: Flags, operation: &dyn Fn() -> Value| {
            b.if_value(holds, || b.promise(operation(), flags), || otherwise)
        };
        let float = self.type_where(Type::is_float);
        let result = match self.choices.below(6) {
            0 => {
                let opcode = self.choices.pick(&[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Neg]);
                let operation = |x: Value, y: Value| b.apply(opcode, &[x, y][..opcode.operand_count().into()]);
                let fits = b.eq(operation(b.convert(x, I128), b.convert(y, I128)), b.convert(operation(x, y), I128));
                guarded(fits, Flags::NO_SIGNED_WRAP, &|| operation(x, y))
            }
            1 => {
                let opcode = self.choices.pick(&[Opcode::SignedDiv, Opcode::UnsignedDiv, Opcode::SignedRem]);
                let flags = self.choices.pick(&[Flags::NO_TRAP, Flags::NONE]);
                guarded(b.gt(y, zero), flags, &|| b.apply(opcode, &[x, y]))
            }
            2 => {
                let opcode = self.choices.pick(&[Opcode::LeadingZeros, Opcode::TrailingZeros]);
                guarded(b.ne(x, zero), Flags::IN_RANGE, &|| b.apply(opcode, &[x]))
            }
            3 if float.is_float() => {
                let (value, is_signed) = (self.value(float), self.choices.one_in(2));
                let limit = 2f64.powi(ty.bits() as i32 - i32::from(is_signed));
                let lowest = b.float(float, if is_signed { -limit } else { -0.5 });
                let fits = b.and(b.ge(value, lowest), b.lt(value, b.float(float, limit)));
                let convert = || if is_signed { b.convert(value, ty) } else { b.convert_unsigned(value, ty) };
                guarded(fits, Flags::IN_RANGE, &convert)
            }
            _ => self.small_arithmetic(ty, x, y),
        };
        self.values.push(result);
    }

    /// Arithmetic on numbers that are too small to wrap, and a use that its promise lets the optimiser rewrite.
    fn small_arithmetic(&mut self, ty: Type, x: Value, y: Value) -> Value {
        let (b, spare) = (self.b, i64::from(ty.bits()) / 2 + 1);
        let (mut value, mut other) = (b.shift_right(x, b.int(ty, spare)), b.shift_right(y, b.int(ty, spare)));
        for _ in 0..2 {
            let opcode = self.choices.pick(&[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::ShiftLeft]);
            if opcode == Opcode::ShiftLeft {
                other = b.int(ty, self.choices.between(0, 2));
            }
            value = b.promise(b.apply(opcode, &[value, other]), Flags::NO_SIGNED_WRAP);
            other = b.int(ty, self.choices.between(-4, 4));
        }
        self.values.push(value);
        match self.choices.pick(&[BOOL, I64, ty]) {
            BOOL => b.compare(self.choices.pick(Condition::ALL), value, self.operand(ty)),
            to if to != ty => self.extend(value, to),
            _ => self.combine(value, other),
        }
    }
}
