//! Arithmetic that also says whether it overflowed.

use super::writer::{Writer, sign_bit};
use crate::family::Checked;
use crate::{BOOL, Condition, Opcode, Value};
use Opcode::{And, Or, Xor};

impl Writer<'_> {
    pub(super) fn checked(&mut self, operation: Checked, a: Value, b: Value) -> [Value; 2] {
        let (opcode, _) = Opcode::from(operation).without_overflow().expect("each of the family has a plain twin");
        let wrapped = self.apply(opcode, a, b);
        let flag = match operation {
            Checked::UnsignedAddOverflow => self.cursor.compare(Condition::UnsignedLess, wrapped, a),
            Checked::UnsignedSubOverflow => self.cursor.compare(Condition::UnsignedLess, a, b),
            Checked::SignedAddOverflow | Checked::SignedSubOverflow => {
                let overflow = self.signed_overflow(opcode, [a, b, wrapped]);
                self.compare_constant(Condition::SignedLess, overflow, 0)
            }
            Checked::UnsignedMulOverflow => self.product_overflows(false, [a, b, wrapped]),
            Checked::SignedMulOverflow => self.product_overflows(true, [a, b, wrapped]),
        };
        [wrapped, flag]
    }

    /// Has its top bit set where an `add` or `sub` overflowed. A sum does if its sign is that of neither term.
    pub(super) fn signed_overflow(&mut self, opcode: Opcode, [a, b, wrapped]: [Value; 3]) -> Value {
        let (sum, term) = if opcode == Opcode::Add { (wrapped, a) } else { (a, wrapped) };
        let (first, second) = (self.apply(Xor, sum, term), self.apply(Xor, sum, b));
        self.apply(And, first, second)
    }

    fn product_overflows(&mut self, is_signed: bool, [a, b, product]: [Value; 3]) -> Value {
        if self.width(a) <= 64 {
            let high = self.apply(if is_signed { Opcode::SignedMulHigh } else { Opcode::UnsignedMulHigh }, a, b);
            let expected = if is_signed { self.signs(product) } else { self.constant_like(a, 0) };
            return self.cursor.compare(Condition::NotEqual, high, expected);
        }
        // Dividing by `b` gives `a` back unless the product wrapped. Zero would trap, and so might a signed -1.
        let is_zero = self.compare_constant(Condition::Equal, b, 0);
        let is_minus_one =
            if is_signed { self.compare_constant(Condition::Equal, b, u128::MAX) } else { self.constant(BOOL, 0) };
        let (is_special, one) = (self.apply(Or, is_zero, is_minus_one), self.constant_like(a, 1));
        let divisor = self.choose(is_special, one, b);
        let quotient = self.apply(if is_signed { Opcode::SignedDiv } else { Opcode::UnsignedDiv }, product, divisor);
        let differs = self.cursor.compare(Condition::NotEqual, quotient, a);
        let is_least = self.compare_constant(Condition::Equal, a, sign_bit(self.type_of(a)));
        let negates_least = self.apply(And, is_minus_one, is_least);
        self.choose(is_special, negates_least, differs)
    }
}
