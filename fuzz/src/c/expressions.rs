//! Expressions without side effects. Each knows its type and a bound on its value, so an operator is written plainly,
//! with C's own conversions, wherever it cannot overflow, and its operands are tamed only where it could.

use super::types::{BOOL, FLOATS, INT, INTEGERS, Leaf, Scalar};
use super::{ARRAY_LENGTH, Generator, Shape};

#[derive(Clone)]
pub(super) struct Expression {
    pub text: String,
    pub ty: Scalar,
    /// An integer's magnitude is at most two to this power.
    pub bound: u32,
}

impl Expression {
    fn any(text: String, ty: Scalar) -> Self {
        let bound = ty.bits - u32::from(ty.is_signed);
        match ty.widened() {
            Some(wider) => Self { text: format!("({}){text}", wider.name), ty: wider, bound },
            None => Self { text, ty, bound },
        }
    }

    fn truth(text: String) -> Self {
        Self { text, ty: INT, bound: 0 }
    }

    /// The value of an lvalue.
    pub fn of(place: &Leaf) -> Self {
        match place.width {
            None => Self::any(place.path.clone(), place.ty),
            // Compilers differ on the type of a bit-field that is declared wider than `int`.
            Some(width) if place.ty.bits > 32 => {
                Self { text: format!("({}){}", place.ty.name, place.path), ty: place.ty, bound: width }
            }
            Some(width) if place.ty.is_bit_precise() => {
                Self { bound: width, ..Self::any(place.path.clone(), place.ty) }
            }
            Some(width) => Self { text: place.path.clone(), ty: if width < 32 { INT } else { place.ty }, bound: width },
        }
    }

    /// The same, but safe to convert to `to`: a float is brought into the range of every integer of its signedness.
    pub fn fit_for(self, to: Scalar) -> Self {
        if !self.ty.is_float() || to.is_float() || to == BOOL {
            return self;
        }
        let limit = 2f64.powi(to.bits as i32 - 2);
        let lowest = if to.is_signed { -limit } else { 0.0 };
        Self { text: format!("({})clamp({}, {lowest:e}, {limit:e})", self.ty.name, self.text), ..self }
    }

    fn cast(self, to: Scalar) -> Self {
        let keeps_value = !self.ty.is_float() && self.bound < to.bits - 1 && (to.is_signed || !self.ty.is_signed);
        let (bound, cast) = (self.bound, Self::any(format!("({}){}", to.name, self.fit_for(to).text), to));
        if keeps_value { Self { bound, ..cast } } else { cast }
    }
}

impl Generator<'_, '_> {
    pub fn scalar(&mut self) -> Scalar {
        self.choices.pick(&self.scalars)
    }

    /// An lvalue: a number in some object.
    pub fn place(&mut self, depth: u32, is_written: bool) -> Leaf {
        let objects: Vec<_> = self.objects.iter().filter(|object| !(is_written && object.is_constant)).collect();
        let recent = if self.choices.one_in(2) { objects.len().saturating_sub(4) } else { 0 };
        let object = self.choices.pick(&objects[recent..]).clone();
        let name = self.element(&object, depth);
        let leaf = match object.shape {
            Shape::Scalar(ty) => Leaf::whole(ty),
            Shape::Record(index) => self.choices.pick(&self.records[index].leaves),
        };
        leaf.inside(&name)
    }

    /// The object, or one element of it if it is an array or a pointer.
    pub fn element(&mut self, object: &super::Object, depth: u32) -> String {
        match object.form {
            super::Form::Plain => object.name.clone(),
            super::Form::Pointer => format!("(*{})", object.name),
            super::Form::Array => {
                let index = self.index(depth);
                if self.choices.one_in(6) {
                    format!("(*({} + {index}))", object.name)
                } else {
                    format!("{}[{index}]", object.name)
                }
            }
        }
    }

    fn index(&mut self, depth: u32) -> String {
        let counters = self.counters.clone();
        match self.choices.below(6) {
            0..=2 if !counters.is_empty() => self.choices.pick(&counters),
            3 if !counters.is_empty() => format!("({} - {})", ARRAY_LENGTH - 1, self.choices.pick(&counters)),
            4 | 5 if depth > 0 => format!("((unsigned){} % {ARRAY_LENGTH})", self.integer(depth - 1).text),
            _ => self.choices.below(ARRAY_LENGTH).to_string(),
        }
    }

    pub fn integer(&mut self, depth: u32) -> Expression {
        let expression = self.expression(depth);
        if expression.ty.is_float() { expression.cast(self.choices.pick(&INTEGERS)) } else { expression }
    }

    /// An expression that may be assigned to a `to`.
    pub fn value_for(&mut self, to: Scalar, depth: u32) -> String {
        self.expression(depth).fit_for(to).text
    }

    pub fn expression(&mut self, depth: u32) -> Expression {
        let Some(depth) = depth.checked_sub(1) else { return self.primary(0) };
        match self.choices.below(16) {
            0 | 1 => self.primary(depth),
            2..=7 => {
                let operator = self.choices.pick(&["+", "+", "-", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]);
                let left = self.expression(depth);
                self.binary(operator, left, depth)
            }
            8..=10 => {
                let operator = self.choices.pick(&["<", "<=", ">", ">=", "==", "!=", "&&", "||"]);
                Expression::truth(format!(
                    "({} {operator} {})",
                    self.expression(depth).text,
                    self.expression(depth).text
                ))
            }
            11 => {
                let [condition, left, right] = [(); 3].map(|()| self.expression(depth));
                Expression::any(
                    format!("({} ? {} : {})", condition.text, left.text, right.text),
                    left.ty.common(right.ty),
                )
            }
            12 | 13 => self.expression(depth).cast(self.scalar()),
            14 => self.unary(depth),
            _ => self.builtin(depth),
        }
    }

    fn primary(&mut self, depth: u32) -> Expression {
        match self.choices.below(8) {
            0 => Expression { text: self.choices.below(17).to_string(), ty: INT, bound: 4 },
            1 => {
                let ty = self.scalar();
                Expression::any(ty.constant(self.choices), ty)
            }
            _ => Expression::of(&self.place(depth, false)),
        }
    }

    fn unary(&mut self, depth: u32) -> Expression {
        let operand = self.expression(depth);
        match self.choices.below(4) {
            0 => Expression::truth(format!("!{}", operand.text)),
            1 if !operand.ty.is_float() => Expression::any(format!("~{}", operand.text), operand.ty.promoted()),
            2 => Expression { text: format!("(int)sizeof(+{})", operand.text), ty: INT, bound: 5 },
            _ => {
                let ty = operand.ty.promoted();
                let operand = if ty.is_signed && !ty.is_float() { self.tamed(operand, ty.bits - 2) } else { operand };
                Expression::any(format!("(- {})", operand.text), ty)
            }
        }
    }

    fn builtin(&mut self, depth: u32) -> Expression {
        let operand = self.integer(depth).text;
        let name = self.choices.pick(&["popcount", "popcountl", "parity", "ffs", "ffsl", "clz", "ctzl", "clrsb"]);
        match self.choices.below(4) {
            0 => Expression::any(format!("__builtin_bswap32({operand})"), INTEGERS[1]),
            1 => Expression::any(format!("__builtin_fabs({})", self.expression(depth).text), FLOATS[1]),
            _ => Expression { text: format!("__builtin_{name}({operand} | 64)"), ty: INT, bound: 7 },
        }
    }

    /// An integer of the same promoted type, with a magnitude of at most two to the power of `bound`.
    fn tamed(&mut self, operand: Expression, bound: u32) -> Expression {
        if operand.bound <= bound {
            return operand;
        }
        let (ty, limit) = (operand.ty.promoted(), 1u64 << bound.min(30));
        let text = match self.choices.below(3) {
            0 if operand.bound - bound < ty.bits => format!("({} >> {})", operand.text, operand.bound - bound),
            1 => format!("({} % {})", operand.text, limit - u64::from(limit > 1)),
            _ => format!("({} & {})", operand.text, limit - 1),
        };
        Expression { text, ty, bound }
    }

    /// A right operand with which the operator is defined whatever `left` is, if there is such a one at hand.
    pub fn right_operand(&mut self, operator: &str, left: &Expression, depth: u32) -> Option<Expression> {
        let takes_floats = "+-*/".contains(operator);
        let right = if takes_floats && left.ty.is_float() { self.expression(depth) } else { self.integer(depth) };
        let (ty, own) = (left.ty.common(right.ty), left.ty.promoted());
        let room = (ty.bits - 2).checked_sub(left.bound);
        match operator {
            _ if left.ty.is_float() => takes_floats.then_some(right),
            "<<" if own.is_signed => None,
            "<<" | ">>" if self.choices.one_in(2) => {
                Some(Expression::truth(self.choices.below(own.bits as usize).to_string()))
            }
            "<<" | ">>" => Some(Expression { text: format!("({} & {})", right.text, own.bits - 1), ..right }),
            "/" | "%" if self.choices.one_in(2) => {
                let divisor = self.choices.pick(&[1, 2, 3, 7, 8, 10, 255, 641, 1 << 20, -2, -3, -64]);
                Some(Expression { text: format!("({divisor})"), ty: INT, bound: 20 })
            }
            // The divisor is even, so not -1, and has a bit set.
            "/" | "%" => Some(Expression::any(format!("(({} & ~1) | 2)", right.text), right.ty.promoted())),
            "+" | "-" if ty.is_signed => room.filter(|&room| room > 0).map(|_| self.tamed(right, ty.bits - 3)),
            "*" if ty.is_signed => room.map(|room| self.tamed(right, room)),
            _ => Some(right),
        }
    }

    fn binary(&mut self, operator: &str, mut left: Expression, depth: u32) -> Expression {
        let right = loop {
            if let Some(right) = self.right_operand(operator, &left, depth) {
                break right;
            }
            left = match left.ty {
                ty if ty.is_float() => left.cast(self.choices.pick(&INTEGERS)),
                ty if operator == "<<" || self.choices.one_in(2) => left.cast(ty.promoted().unsigned()),
                ty => self.tamed(left, (ty.promoted().bits / 2 - 1).min(ty.bits / 2)),
            };
        };
        let ty = if matches!(operator, "<<" | ">>") { left.ty.promoted() } else { left.ty.common(right.ty) };
        let result = Expression::any(format!("({} {operator} {})", left.text, right.text), ty);
        let bound = match operator {
            _ if !ty.is_signed || ty.is_float() => result.bound,
            "*" => left.bound + right.bound,
            "/" | "%" | ">>" => left.bound,
            _ => left.bound.max(right.bound) + 1,
        };
        Expression { bound: bound.min(result.bound), ..result }
    }
}
