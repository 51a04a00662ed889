//! Rules for `i128`, which lives in two general registers. Nothing here calls a library.

use super::build::{Draft, FRESH, Test, def_in, read_in};
use super::condition::condition_of;
use super::integer::{alu_of, shift_of};
use super::{Selector, ordered_operands};
use crate::encode::Size::{Byte, Long, Quad};
use crate::encode::{Alu, Condition, Reg, Shift, opcode};
use crate::inst::{Form, Inst, Then, allocated};
use luffer_codegen::{Effects, Kind, Operand, RegSet, VReg};
use luffer_ir::{Flags, InstData, Opcode, Value};

/// The halves of an `i128`.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub low: VReg,
    pub high: VReg,
}

impl Selector<'_, '_> {
    pub(super) fn wide_integer(&mut self, bits: u128) -> Pair {
        Pair { low: self.integer(bits as u64), high: self.integer((bits >> 64) as u64) }
    }

    pub(super) fn widen(&mut self, signed: bool, low: VReg) -> Pair {
        Pair { low, high: if signed { self.sign_of(low) } else { self.integer(0) } }
    }

    /// All ones if the register is negative, and zero if not.
    pub(super) fn sign_of(&mut self, half: VReg) -> VReg {
        self.shift_immediate(FRESH, Shift::RightSigned, Quad, half, 63)
    }

    fn is_zero(&self, half: VReg) -> bool {
        self.significant(half) == 0
    }

    /// Selects an operation whose operands and result are all `i128`.
    pub(super) fn wide_operation(&mut self, data: &InstData) -> Pair {
        use Opcode::*;
        let a = self.pair(data.operand(0));
        match data.opcode {
            Neg => {
                let zero = self.wide_integer(0);
                self.wide_add(Alu::Sub, zero, a, Then::Nothing)
            }
            Not => Pair {
                low: self.modify(FRESH, opcode::NOT, Quad, a.low),
                high: self.modify(FRESH, opcode::NOT, Quad, a.high),
            },
            ByteSwap => Pair { low: self.byte_swap(Quad, a.high), high: self.byte_swap(Quad, a.low) },
            LeadingZeros | TrailingZeros | CountOnes => {
                let count = self.wide_count(data.opcode, a);
                self.widen(false, count)
            }
            ShiftLeft | SignedShiftRight | UnsignedShiftRight | RotateLeft | RotateRight => {
                match self.function.constant_bits(data.operand(1)) {
                    Some(count) => self.wide_shift_immediate(shift_of(data.opcode), a, count as u32 & 127),
                    None => {
                        let count = self.pair(data.operand(1)).low;
                        self.wide_shift(shift_of(data.opcode), a, count)
                    }
                }
            }
            _ => {
                let b = self.pair(data.operand(1));
                match data.opcode {
                    Add | Sub => self.wide_add(alu_of(data.opcode), a, b, Then::Nothing),
                    And | Or | Xor => self.wide_bitwise(alu_of(data.opcode), a, b),
                    Mul if self.is_sign_extension(data.operand(0)) && self.is_sign_extension(data.operand(1)) => {
                        self.full_product(true, a.low, b.low)
                    }
                    Mul => self.wide_multiply(a, b),
                    _ => self.wide_divide(data, a, b),
                }
            }
        }
    }

    fn wide_bitwise(&mut self, operation: Alu, a: Pair, b: Pair) -> Pair {
        let mut half = |a, b| match (operation, self.is_zero(a), self.is_zero(b)) {
            (Alu::And, true, _) | (Alu::Or | Alu::Xor, _, true) => a,
            (Alu::And, _, true) | (Alu::Or | Alu::Xor, true, _) => b,
            _ => self.alu(FRESH, operation, Quad, a, b),
        };
        Pair { low: half(a.low, b.low), high: half(a.high, b.high) }
    }

    /// Adds or subtracts. `then` may keep the flags of the whole.
    pub(super) fn wide_add(&mut self, operation: Alu, a: Pair, b: Pair, then: Then) -> Pair {
        let (low, high) = (self.fresh(Kind::Int64), self.fresh(Kind::Int64));
        let carrying = if operation == Alu::Add { Alu::AddCarry } else { Alu::SubBorrow };
        self.emit(Draft::sized(Form::Alu(operation), Quad).tied(low, a.low).rm(b.low).then(Then::Keep));
        let draft = if self.is_zero(b.high) {
            Draft::sized(Form::AluImmediate(carrying), Quad).tied(high, a.high)
        } else {
            Draft::sized(Form::Alu(carrying), Quad).tied(high, a.high).rm(b.high)
        };
        self.emit(draft.then(then));
        Pair { low, high }
    }

    /// Negates `a` if `sign` is all ones.
    pub(super) fn with_sign(&mut self, a: Pair, sign: VReg) -> Pair {
        let sign = Pair { low: sign, high: sign };
        let flipped = self.wide_bitwise(Alu::Xor, a, sign);
        self.wide_add(Alu::Sub, flipped, sign, Then::Nothing)
    }

    fn is_sign_extension(&self, value: Value) -> bool {
        self.function.defining_inst(value).is_some_and(|inst| self.function.opcode(inst) == Opcode::SignExtend)
    }

    fn full_product(&mut self, signed: bool, a: VReg, b: VReg) -> Pair {
        let (draft, low, high) = self.widening_multiply(signed, Quad, a, b);
        self.emit(draft);
        Pair { low, high }
    }

    fn wide_multiply(&mut self, a: Pair, b: Pair) -> Pair {
        let mut product = self.full_product(false, a.low, b.low);
        for (high, low) in [(a.high, b.low), (b.high, a.low)] {
            if !self.is_zero(high) {
                let cross = self.multiply(FRESH, Quad, high, low);
                product.high = self.alu(FRESH, Alu::Add, Quad, product.high, cross);
            }
        }
        product
    }

    fn wide_divide(&mut self, data: &InstData, mut a: Pair, mut b: Pair) -> Pair {
        let signed = matches!(data.opcode, Opcode::SignedDiv | Opcode::SignedRem);
        if signed && !data.flags().has(Flags::NO_TRAP) {
            let (least, minus_one) = (self.wide_integer(1 << 127), self.wide_integer(u128::MAX));
            let (a, b) = (self.difference(a, least), self.difference(b, minus_one));
            let either = self.alu(FRESH, Alu::Or, Quad, a, b);
            self.emit(Test::zero(Quad, either, Condition::Equal).draft.then(Then::TrapOverflow(Condition::Equal)));
        }
        let signs = signed.then(|| (self.sign_of(a.high), self.sign_of(b.high)));
        if let Some(signs) = signs {
            (a, b) = (self.with_sign(a, signs.0), self.with_sign(b, signs.1));
        }
        let quotient = Pair { low: self.fresh(Kind::Int64), high: self.fresh(Kind::Int64) };
        let operands = [
            def_in(quotient.low, Reg::RAX),
            def_in(quotient.high, Reg::RDX),
            read_in(a.low, Reg::RDI),
            read_in(a.high, Reg::RSI),
            read_in(b.low, Reg::R8),
            read_in(b.high, Reg::R9),
        ];
        let clobbers = [Reg::RAX, Reg::RCX, Reg::RDX, Reg::RSI, Reg::RDI, Reg::R10].map(allocated);
        self.emit_with(Inst::of(Form::DivideWide), &operands, Effects::clobbering(RegSet::of(&clobbers)));
        if matches!(data.opcode, Opcode::SignedDiv | Opcode::UnsignedDiv) {
            let Some(signs) = signs else { return quotient };
            let sign = self.alu(FRESH, Alu::Xor, Quad, signs.0, signs.1);
            return self.with_sign(quotient, sign);
        }
        let product = self.wide_multiply(quotient, b);
        let remainder = self.wide_add(Alu::Sub, a, product, Then::Nothing);
        signs.map_or(remainder, |signs| self.with_sign(remainder, signs.0))
    }

    /// Zero exactly if the two are equal.
    fn difference(&mut self, a: Pair, b: Pair) -> VReg {
        let Pair { low, high } = self.wide_bitwise(Alu::Xor, a, b);
        self.alu(FRESH, Alu::Or, Quad, low, high)
    }

    pub(super) fn wide_compare(&mut self, data: &InstData) -> Test {
        let (a, b) = (self.pair(data.operand(0)), self.pair(data.operand(1)));
        let (a, b, condition) = match condition_of(data.condition()) {
            condition @ (Condition::Equal | Condition::NotEqual) => {
                return Test::zero(Quad, self.difference(a, b), condition);
            }
            // After `sbb` the zero flag speaks only of the upper half.
            condition @ (Condition::Above | Condition::BelowEqual | Condition::Greater | Condition::LessEqual) => {
                (b, a, condition.swapped())
            }
            condition => (a, b, condition),
        };
        self.emit(Test::compare(Quad, a.low, condition, b.low).draft.then(Then::Keep));
        let unused = self.fresh(Kind::Int64);
        Test { draft: Draft::sized(Form::Alu(Alu::SubBorrow), Quad).tied(unused, a.high).rm(b.high), condition }
    }

    /// Chooses by a test that defines nothing, and so can be repeated.
    pub(super) fn wide_choose(&mut self, test: Test, if_true: Pair, if_false: Pair) -> Pair {
        let low = self.choose(FRESH, test, Quad, if_true.low, if_false.low);
        Pair { low, high: self.choose(FRESH, test, Quad, if_true.high, if_false.high) }
    }

    pub(super) fn wide_count(&mut self, opcode: Opcode, a: Pair) -> VReg {
        if opcode == Opcode::CountOnes {
            let (low, high) = (self.count_ones(Quad, a.low), self.count_ones(Quad, a.high));
            return self.alu(FRESH, Alu::Add, Long, low, high);
        }
        let (first, near, far) = match opcode {
            Opcode::LeadingZeros => {
                (a.high, self.leading_zeros(Quad, a.high, true), self.leading_zeros(Quad, a.low, false))
            }
            _ => (a.low, self.trailing_zeros(Quad, a.low, true), self.trailing_zeros(Quad, a.high, false)),
        };
        let far = self.alu_immediate(FRESH, Alu::Add, Long, far, 64);
        self.choose(FRESH, Test::zero(Quad, first, Condition::Equal), Long, far, near)
    }

    /// `shld` or `shrd`: shifts `half`, filling it from `other`. The count is a constant or in a register.
    fn funnel(&mut self, left: bool, half: VReg, other: VReg, count: Result<u32, VReg>) -> VReg {
        let to = self.fresh(Kind::Int64);
        let start = |form, opcode: opcode::Opcode| Draft::new(form, opcode.wide()).read(other).rm_next().tied(to, half);
        self.emit(match count {
            Ok(0) => return half,
            Ok(count) => start(Form::RegByte, if left { opcode::SHLD } else { opcode::SHRD }).immediate(count as i32),
            Err(count) => start(Form::Reg, if left { opcode::SHLD_CL } else { opcode::SHRD_CL })
                .with(Operand::read(count).fixed(allocated(Reg::RCX))),
        });
        to
    }

    fn rotate_halves(&mut self, shift: Shift, a: Pair, count: Result<u32, VReg>) -> Pair {
        let left = shift == Shift::RotateLeft;
        Pair { low: self.funnel(left, a.low, a.high, count), high: self.funnel(left, a.high, a.low, count) }
    }

    fn wide_shift_immediate(&mut self, shift: Shift, a: Pair, count: u32) -> Pair {
        let (crosses, count) = (count >= 64, count & 63);
        if matches!(shift, Shift::RotateLeft | Shift::RotateRight) {
            return self.rotate_halves(shift, if crosses { Pair { low: a.high, high: a.low } } else { a }, Ok(count));
        }
        let outer = if shift == Shift::Left { a.low } else { a.high };
        let shifted = if count == 0 { outer } else { self.shift_immediate(FRESH, shift, Quad, outer, count) };
        match (shift, crosses) {
            (Shift::Left, true) => Pair { low: self.integer(0), high: shifted },
            (Shift::Left, false) => Pair { low: shifted, high: self.funnel(true, a.high, a.low, Ok(count)) },
            (_, true) => self.widen(shift == Shift::RightSigned, shifted),
            (_, false) => Pair { low: self.funnel(false, a.low, a.high, Ok(count)), high: shifted },
        }
    }

    /// Shifts or rotates by the low seven bits of `count`.
    pub(super) fn wide_shift(&mut self, shift: Shift, a: Pair, count: VReg) -> Pair {
        let (near, far) = match shift {
            Shift::RotateLeft | Shift::RotateRight => {
                let near = self.rotate_halves(shift, a, Err(count));
                (near, Pair { low: near.high, high: near.low })
            }
            Shift::Left => {
                let high = self.funnel(true, a.high, a.low, Err(count));
                let low = self.shift(FRESH, shift, Quad, a.low, count);
                (Pair { low, high }, Pair { low: self.integer(0), high: low })
            }
            _ => {
                let low = self.funnel(false, a.low, a.high, Err(count));
                let high = self.shift(FRESH, shift, Quad, a.high, count);
                (Pair { low, high }, self.widen(shift == Shift::RightSigned, high))
            }
        };
        let draft = Draft::sized(Form::TestImmediate, Byte).rm(count).immediate(64);
        self.wide_choose(Test { draft, condition: Condition::NotEqual }, far, near)
    }

    /// Selects a checked operation on `i128`, and gives its result and flag.
    pub(super) fn wide_overflow(&mut self, data: &InstData) -> (Pair, VReg) {
        use Opcode::*;
        let (a, b): (Value, Value) = ordered_operands(self.function, data);
        let (a, b) = (self.pair(a), self.pair(b));
        match data.opcode {
            UnsignedMulOverflow => self.checked_product(a, b),
            SignedMulOverflow => {
                let signs = (self.sign_of(a.high), self.sign_of(b.high));
                let (a, b) = (self.with_sign(a, signs.0), self.with_sign(b, signs.1));
                let (magnitude, too_large) = self.checked_product(a, b);
                let sign = self.alu(FRESH, Alu::Xor, Quad, signs.0, signs.1);
                let product = self.with_sign(magnitude, sign);
                // A product that is not zero must have the sign that its factors give it.
                let any = self.alu(FRESH, Alu::Or, Quad, product.low, product.high);
                let wrong = self.alu(FRESH, Alu::Xor, Quad, product.high, sign);
                let wrong = self.shift_immediate(FRESH, Shift::Right, Quad, wrong, 63);
                let wrong = self.choose(FRESH, Test::zero(Quad, any, Condition::Equal), Long, any, wrong);
                (product, self.alu(FRESH, Alu::Or, Long, too_large, wrong))
            }
            _ => {
                let signed = matches!(data.opcode, SignedAddOverflow | SignedSubOverflow);
                let result = self.wide_add(alu_of(data.opcode), a, b, Then::Keep);
                (result, self.set(FRESH, Test::kept(if signed { Condition::Overflow } else { Condition::Below })))
            }
        }
    }

    /// The wrapped unsigned product, and whether it overflowed.
    fn checked_product(&mut self, a: Pair, b: Pair) -> (Pair, VReg) {
        let mut product = self.full_product(false, a.low, b.low);
        // Gathers everything that falls off the top, starting with a sign that both upper halves are in use.
        let mut lost = self.choose(FRESH, Test::zero(Quad, a.high, Condition::Equal), Quad, a.high, b.high);
        for (high, low) in [(a.high, b.low), (b.high, a.low)] {
            let (cross, sum) = (self.full_product(false, high, low), self.fresh(Kind::Int64));
            let draft = Draft::sized(Form::Alu(Alu::Add), Quad).tied(sum, product.high).rm(cross.low);
            let carry = self.set(FRESH, Test { draft, condition: Condition::Below });
            product.high = sum;
            lost = self.alu(FRESH, Alu::Or, Quad, lost, cross.high);
            lost = self.alu(FRESH, Alu::Or, Quad, lost, carry);
        }
        (product, self.set(FRESH, Test::zero(Quad, lost, Condition::NotEqual)))
    }
}
