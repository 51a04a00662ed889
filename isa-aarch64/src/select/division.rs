//! Rules for quotients and remainders. The machine's divisions never trap, so checks come first.

use super::Selector;
use super::build::{Draft, Test};
use crate::encode::Condition;
use crate::encode::opcode::*;
use luffer_codegen::select::*;
use luffer_codegen::{Size, VReg, size_of};
use luffer_ir::family::Division;
use luffer_ir::{Block, Flags, InstData, TrapCode, Value};

/// A division that has been emitted, which a remainder of the same operands can use.
#[derive(Clone, Copy)]
pub(super) struct Quotient {
    question: (Block, bool, Value, Value),
    /// The dividend, the divisor and the quotient.
    registers: [VReg; 3],
}

impl Selector<'_, '_> {
    pub(super) fn divide(&mut self, operation: Division, data: &InstData, result: Value) -> VReg {
        let signed = matches!(operation, Division::SignedDiv | Division::SignedRem);
        let size = size_of(self.function.type_of(result));
        let question = (self.block, signed, data.operand(0), data.operand(1));
        let registers @ [a, b, quotient] = match self.last_quotient {
            Some(last) if last.question == question => last.registers,
            _ => self.quotient(data, signed, size),
        };
        self.last_quotient = Some(Quotient { question, registers });
        match operation {
            Division::SignedDiv | Division::UnsignedDiv => quotient,
            Division::SignedRem | Division::UnsignedRem => {
                let (to, significant) = (self.result(result), if signed { 64 } else { self.significant(b, size) });
                let word = sized(MADD | SUBTRACTS_PRODUCT, size);
                self.compute(to, size, significant, Draft::new(word).n(quotient).m(b).a(a))
            }
        }
    }

    fn quotient(&mut self, data: &InstData, signed: bool, size: Size) -> [VReg; 3] {
        let [a, b] = [0, 1].map(|index| self.widened_value(signed, data.operand(index)));
        let divisor = self.function.signed_constant(data.operand(1));
        let may_be = |number| !data.flags().has(Flags::NO_TRAP) && divisor.is_none_or(|divisor| divisor == number);
        if may_be(0) {
            self.trap_if(Test::with_zero(size, b, Condition::EQ), TrapCode::DIVISION_BY_ZERO);
        }
        if signed && may_be(-1) {
            // Only the least integer overflows when one is taken from it.
            let top = if size < Size::Long { self.shift_by(FRESH, Shift::Lsl, size, a, 32 - size.bits()) } else { a };
            let tests = [(b, Condition::EQ, -1), (top, Condition::VS, 1)];
            let [first, second] = tests.map(|(it, holds, n)| Test::immediate(size, it, holds, n).expect("it is small"));
            let both = self.both(first, second);
            self.trap_if(both, TrapCode::DIVISION_OVERFLOW);
        }
        let (opcode, significant) = if signed { (SDIV, 64) } else { (UDIV, self.significant(a, size)) };
        [a, b, self.compute(FRESH, size, significant, Draft::new(sized(opcode, size)).n(a).m(b))]
    }
}
