//! Choosing operands, and the statements that are one operation on values.

use super::Generator;
use luffer::ir::{Family, Opcode, TypeRule};
use luffer::{BOOL, Condition, F80, FloatCondition, I32, I128, PTR, Type, Value};

/// Choosing types and operands.
impl Generator<'_, '_> {
    pub fn any_type(&mut self) -> Type {
        if self.choices.one_in(12) { PTR } else { self.choices.pick(&self.plan.types) }
    }

    /// One of the module's types that passes the test, or else `i32`.
    pub fn type_where(&mut self, test: impl Fn(Type) -> bool) -> Type {
        let types: Vec<Type> = self.plan.types.iter().copied().filter(|&ty| test(ty)).collect();
        if types.is_empty() { I32 } else { self.choices.pick(&types) }
    }

    pub fn int_type(&mut self) -> Type {
        self.type_where(Type::is_int)
    }

    /// An integer type of at most 64 bits.
    pub fn word_type(&mut self) -> Type {
        self.type_where(|ty| ty.is_int() && ty != I128)
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        if ty == PTR {
            return self.global_pointer();
        }
        let lane = ty.lane();
        let mut bits = |_| match lane.is_float() {
            true => luffer::ir::evaluate::float_bits(lane, self.choices.float()),
            false => self.choices.integer(lane.bits()),
        };
        let mut lanes: Vec<u128> = (0..ty.lanes()).map(&mut bits).collect();
        if ty.is_vector() && self.choices.one_in(2) {
            lanes = vec![lanes[0]; lanes.len()];
        }
        let narrow: Vec<u64> = lanes.iter().map(|&each| each as u64).collect();
        if ty.is_vector() { self.b.vector(ty, &narrow) } else { self.b.bits(ty, lanes[0]) }
    }

    /// A value that the optimiser cannot know, newly made.
    pub fn fresh(&mut self, ty: Type) -> Value {
        match ty {
            PTR => self.new_pointer(),
            BOOL => self.new_condition(),
            _ if ty.is_float() && (ty == F80 || !self.choices.one_in(4)) => {
                let source = self.word_type();
                self.b.convert(self.fresh(source), ty)
            }
            _ => self.load_plain(ty),
        }
    }

    /// A value that is at hand, most often a recent one, so that operations form deep trees.
    pub fn value(&mut self, ty: Type) -> Value {
        let b = self.b;
        let values: Vec<Value> = self.values.iter().rev().copied().filter(|&value| b.type_of(value) == ty).collect();
        let variables: Vec<_> = self.variables.iter().filter(|each| each.1 == ty).map(|each| each.0).collect();
        match self.choices.below(8) {
            0..=3 if !values.is_empty() => self.choices.pick(&values[..values.len().min(2)]),
            4 | 5 if !values.is_empty() => self.choices.pick(&values),
            0..=6 if !variables.is_empty() => b.get(self.choices.pick(&variables)),
            _ => self.fresh(ty),
        }
    }

    /// A value or a constant.
    pub fn operand(&mut self, ty: Type) -> Value {
        if self.choices.one_in(3) { self.constant(ty) } else { self.value(ty) }
    }

    /// An integer of this type from 0 to `most`, which the type must hold.
    pub fn bounded(&mut self, ty: Type, most: i64) -> Value {
        if self.choices.one_in(3) {
            return self.b.int(ty, self.choices.between(0, most));
        }
        let (b, value) = (self.b, self.value(ty));
        match self.choices.below(4) {
            0 => b.rem_unsigned(value, b.bits(ty, most as u128 + 1)),
            1 => b.select(b.lt_unsigned(value, b.int(ty, most)), value, b.int(ty, most)),
            _ => b.and(value, b.int(ty, (1 << (most + 1).ilog2()) - 1)),
        }
    }

    pub fn condition(&mut self) -> Value {
        let condition = if self.choices.one_in(3) { self.value(BOOL) } else { self.new_condition() };
        self.values.push(condition);
        condition
    }

    fn new_condition(&mut self) -> Value {
        let ty = self.type_where(|ty| !ty.is_vector() && ty != BOOL);
        if ty.is_int() && self.choices.one_in(4) {
            let (value, mask) = (self.value(ty), self.constant(ty));
            return self.b.ne(self.b.and(value, mask), self.b.int(ty, 0));
        }
        self.compare(ty)
    }

    pub fn compare(&mut self, ty: Type) -> Value {
        let (first, second) = self.operands(ty);
        if ty.lane().is_float() {
            return self.b.compare_float(self.choices.pick(FloatCondition::ALL), first, second);
        }
        // Pointers into different objects are unequal, but have no defined order.
        let conditions = if ty == PTR { &Condition::ALL[..2] } else { Condition::ALL };
        self.b.compare(self.choices.pick(conditions), first, second)
    }

    fn operands(&mut self, ty: Type) -> (Value, Value) {
        let first = if self.choices.one_in(8) { self.constant(ty) } else { self.value(ty) };
        (first, self.operand(ty))
    }
}

/// Statements.
impl Generator<'_, '_> {
    pub fn arithmetic(&mut self) {
        let ty = self.choices.pick(&self.plan.types);
        let (first, second) = self.operands(ty);
        let result = self.combine(first, second);
        self.values.push(result);
    }

    /// Some operation on one or both of two values of one type, giving that type.
    pub fn combine(&mut self, first: Value, second: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(first));
        let applies = |opcode: &Opcode| match opcode.info().rule {
            TypeRule::Integer if ty == I128 => !matches!(opcode.family(), Family::HighProduct(_)),
            TypeRule::Integer => ty.lane().is_int(),
            TypeRule::ScalarInteger | TypeRule::Overflow => ty.is_int(),
            TypeRule::Bitwise => ty.lane().is_int() || ty == BOOL,
            TypeRule::Float if ty == F80 || ty == luffer::F128 => {
                matches!(opcode.family(), Family::FloatBinary(_) | Family::FloatSign(_))
            }
            TypeRule::Float => ty.lane().is_float(),
            _ => false,
        };
        let mut opcodes: Vec<Opcode> = Opcode::ALL.iter().copied().filter(applies).collect();
        if ty.is_int() && !self.choices.one_in(3) {
            // Most rewrite rules are about these.
            opcodes.retain(|opcode| {
                matches!(opcode.family(), Family::IntegerBinary(_) | Family::IntegerUnary(_) | Family::Shift(_))
            });
        }
        if opcodes.is_empty() {
            return b.select(self.condition(), first, second);
        }
        match self.choices.pick(&opcodes) {
            opcode if opcode.info().rule == TypeRule::Overflow => self.with_overflow(opcode, first, second),
            opcode if opcode.effect() == luffer::ir::Effect::Trap => {
                b.apply(opcode, &[first, self.divisor(first, second)])
            }
            Opcode::CopySign => b.copy_sign(first, self.without_nan(second)),
            Opcode::FusedMulAdd => b.mul_add(first, second, self.operand(ty)),
            opcode => b.apply(opcode, &[first, second][..opcode.operand_count().into()]),
        }
    }

    fn with_overflow(&mut self, opcode: Opcode, first: Value, second: Value) -> Value {
        let (result, overflowed) = match opcode {
            Opcode::SignedAddOverflow => self.b.add_overflow(first, second),
            Opcode::UnsignedAddOverflow => self.b.add_overflow_unsigned(first, second),
            Opcode::SignedSubOverflow => self.b.sub_overflow(first, second),
            Opcode::UnsignedSubOverflow => self.b.sub_overflow_unsigned(first, second),
            Opcode::SignedMulOverflow => self.b.mul_overflow(first, second),
            _ => self.b.mul_overflow_unsigned(first, second),
        };
        self.values.push(overflowed);
        result
    }

    /// A divisor that traps only now and then, since a trap ends the program.
    fn divisor(&mut self, dividend: Value, divisor: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(divisor));
        let is_safe = b.constant_bits(divisor).is_some_and(|bits| bits != 0 && bits != ty.mask());
        if is_safe || self.choices.one_in(40) {
            return divisor;
        }
        let overflows = b.and(b.eq(divisor, b.int(ty, -1)), b.eq(dividend, b.bits(ty, 1 << (ty.bits() - 1))));
        b.select(b.or(b.eq(divisor, b.int(ty, 0)), overflows), b.int(ty, 3), divisor)
    }

    pub fn conversion(&mut self) {
        let (b, from) = (self.b, self.choices.pick(&self.plan.types));
        let value = self.value(from);
        let result = if from.is_vector() && !self.choices.one_in(3) {
            self.convert_lanes(value)
        } else if from.is_vector() || (from != BOOL && from != F80 && self.choices.one_in(6)) {
            let alike: Vec<Type> = Type::value_types().filter(|&to| to.bits() == from.bits() && to != PTR).collect();
            b.bitcast(self.without_nan(value), self.choices.pick(&alike))
        } else {
            let to = self.type_where(|to| !to.is_vector());
            match self.choices.below(3) {
                0 if from.is_float() && to.is_int() && matches!(to.bits(), 32 | 64) => b.convert_or_minimum(value, to),
                1 => b.convert_unsigned(value, to),
                _ => b.convert(value, to),
            }
        };
        self.values.push(result);
    }

    pub fn comparison(&mut self) {
        let ty = self.any_type();
        let result = self.compare(ty);
        self.values.push(result);
    }

    pub fn selection(&mut self) {
        let ty = self.any_type();
        let (condition, first, second) = (self.condition(), self.operand(ty), self.operand(ty));
        self.values.push(self.b.select(condition, first, second));
    }
}
