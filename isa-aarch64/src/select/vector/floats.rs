//! Rules for arithmetic on lanes of floats.

use crate::encode::neon::*;
use crate::select::Selector;
use crate::select::float::may_signal;
use luffer_codegen::VReg;
use luffer_codegen::select::*;
use luffer_ir::{InstData, Opcode, Value};

impl Selector<'_, '_> {
    #[inline(never)]
    pub(in crate::select) fn float_lanes(&mut self, data: &InstData) -> VReg {
        let ty = self.function.type_of(data.operand(0));
        let product = |index| Some((self.deferred_as(data.operand(index), Opcode::FloatMul)?, data.operand(1 - index)));
        match data.opcode {
            Opcode::FloatAdd
                if data.freedom().fuse
                    && let Some((product, addend)) = product(1).or(product(0)) =>
            {
                self.add_product(false, product, addend)
            }
            Opcode::FloatSub
                if data.freedom().fuse
                    && let Some((product, addend)) = product(1) =>
            {
                self.add_product(true, product, addend)
            }
            Opcode::FusedMulAdd => self.add_product(false, data, data.operand(2)),
            Opcode::CopySign => {
                let [a, b] = [0, 1].map(|index| self.reg(data.operand(index)));
                let sign = self.in_each_lane(ty, 1 << (ty.lane().bits() - 1));
                self.onto(BIT, a, &[b, sign])
            }
            Opcode::FloatMinNumber | Opcode::FloatMaxNumber => {
                let [a, b] = [0, 1].map(|index| self.quiet(data.operand(index)));
                self.of_two(lanes(if data.opcode == Opcode::FloatMinNumber { FMINNM } else { FMAXNM }, ty), a, b)
            }
            _ => self.by_table(data),
        }
    }

    /// Adds or subtracts the product of an instruction's first two operands, and rounds once.
    fn add_product(&mut self, mut subtracts: bool, product: &InstData, addend: Value) -> VReg {
        let factors = [product.operand(0), product.operand(1)].map(|factor| {
            let negation = self.deferred_as(factor, Opcode::FloatNeg);
            subtracts ^= negation.is_some();
            self.reg(negation.map_or(factor, |negation| negation.operand(0)))
        });
        let (total, ty) = (self.reg(addend), self.function.type_of(addend));
        self.onto(lanes(if subtracts { FMLS } else { FMLA }, ty), total, &factors)
    }

    /// A vector with no signalling NaN, against which a number would lose.
    pub(super) fn quiet(&mut self, value: Value) -> VReg {
        let (a, ty) = (self.reg(value), self.function.type_of(value));
        if may_signal(self.function, value) { self.of_two(lanes(FMINNM, ty), a, a) } else { a }
    }
}
