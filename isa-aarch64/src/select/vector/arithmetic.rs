//! Rules for arithmetic on integer lanes.

use super::halves::{long_operands, wide_operands};
use super::made_by;
use super::shifts::fixed_count;
use crate::encode::neon::*;
use crate::select::Selector;
use luffer_codegen::VReg;
use luffer_codegen::select::*;
use luffer_ir::family::{BitOperation, HighProduct, Pairwise};
use luffer_ir::{Function, I8, I16, I32, I64, InstData, Opcode, Type, Value};

/// For the greater of two less the lesser, whether they are signed, and the two.
pub(super) fn distance(function: &Function, difference: &InstData) -> Option<(bool, [Value; 2])> {
    use Opcode::*;
    [(true, SignedMax, SignedMin), (false, UnsignedMax, UnsignedMin)].into_iter().find_map(|(signed, max, min)| {
        let operands = |index, opcode| {
            made_by(function, difference.operand(index), opcode).map(|data| [data.operand(0), data.operand(1)])
        };
        let ([a, b], lesser) = (operands(0, max)?, operands(1, min)?);
        (lesser == [a, b] || lesser == [b, a]).then_some((signed, [a, b]))
    })
}

/// The lanes of at least a byte that are narrower than those of a type, narrowest first.
fn narrower(ty: Type) -> impl Iterator<Item = Type> {
    [I8, I16, I32].into_iter().filter(move |lane| lane.bits() < ty.lane().bits())
}

impl Selector<'_, '_> {
    /// Selects an `add` or a `sub`.
    pub(super) fn add_lanes(&mut self, data: &InstData) -> VReg {
        let (function, adds) = (self.function, data.opcode == Opcode::Add);
        if let Some(operands) = long_operands(function, data) {
            let [a, b] = self.long_registers(operands);
            return self.of_two(operands.first.word(if adds { SADDL } else { SSUBL }), a, b);
        }
        if let Some((wide, narrow)) = wide_operands(function, data) {
            return self.of_values(narrow.word(if adds { SADDW } else { SSUBW }), [wide, narrow.half.vector]);
        }
        if !adds && let Some((signed, operands)) = distance(function, data) {
            return self.of_values(lanes(signed_if(signed, SABD), function.type_of(operands[0])), operands);
        }
        let mut terms = [1, 0].into_iter().take(1 + usize::from(adds));
        let sum = terms.find_map(|index| self.accumulate(adds, data.operand(1 - index), data.operand(index)));
        sum.unwrap_or_else(|| self.by_table(data))
    }

    /// Adds or subtracts a term by the last instruction that makes it, if that was left to its user.
    fn accumulate(&mut self, adds: bool, total: Value, term: Value) -> Option<VReg> {
        let (data, ty) = (self.deferred(term)?, self.function.type_of(term));
        let (word, operands): (u32, &[VReg]) = match data.opcode {
            Opcode::Mul if let Some(operands) = long_operands(self.function, data) => {
                (operands.first.word(if adds { SMLAL } else { SMLSL }), &self.long_registers(operands))
            }
            Opcode::Mul if ty.lane() != I64 => {
                (lanes(if adds { MLA } else { MLS }, ty), &[0, 1].map(|index| self.reg(data.operand(index))))
            }
            _ if !adds => return None,
            Opcode::SignedShiftRight | Opcode::UnsignedShiftRight => {
                let count = fixed_count(self.function, data).filter(|&count| count > 0)?;
                let opcode = signed_if(data.opcode == Opcode::SignedShiftRight, SSRA);
                (right_by(opcode, ty, count), &[self.reg(data.operand(0))])
            }
            Opcode::SignedAddPairs | Opcode::UnsignedAddPairs => {
                let opcode = signed_if(data.opcode == Opcode::SignedAddPairs, SADALP);
                (lanes(opcode, ty.narrowed()?), &[self.reg(data.operand(0))])
            }
            Opcode::SumOfDistances => (lanes(signed_if(false, SADALP), I32), &[self.sum_distances(data, I32)]),
            _ => return None,
        };
        let total = self.reg(total);
        Some(self.onto(word, total, operands))
    }

    pub(super) fn multiply_lanes(&mut self, data: &InstData) -> VReg {
        if let Some(operands) = long_operands(self.function, data) {
            let [a, b] = self.long_registers(operands);
            return self.of_two(operands.first.word(SMULL), a, b);
        }
        if self.function.type_of(data.operand(0)).lane() != I64 {
            return self.by_table(data);
        }
        // Each one's upper 32 bits meet the other's lower ones, and then the lower ones meet.
        let [a, b] = [0, 1].map(|index| self.reg(data.operand(index)));
        let swapped = self.of_one(reverse(I32, 8), b);
        let crossed = self.of_two(lanes(MUL, I32), a, swapped);
        let sum = self.of_one(lanes(signed_if(false, SADDLP), I32), crossed);
        let upper = self.of_one(left_by(SHL, I64, 32), sum);
        let lower = [a, b].map(|factor| self.of_one(lanes(XTN, I32), factor));
        self.onto(lanes(signed_if(false, SMLAL), I32), upper, &lower)
    }

    /// The whole products of the operands' lower halves, and of their upper halves.
    fn whole_products(&mut self, signed: bool, data: &InstData) -> [VReg; 2] {
        let word = lanes(signed_if(signed, SMULL), self.function.type_of(data.operand(0)));
        [false, true].map(|is_upper| self.of_values(upper_if(is_upper, word), [data.operand(0), data.operand(1)]))
    }

    pub(super) fn high_halves(&mut self, operation: HighProduct, data: &InstData) -> VReg {
        let [lower, upper] = match operation {
            HighProduct::SignedMulHigh => self.whole_products(true, data),
            HighProduct::UnsignedMulHigh => self.whole_products(false, data),
        };
        self.of_two(lanes(UZP1 | SECOND, self.function.type_of(data.operand(0))), lower, upper)
    }

    pub(super) fn combine_pairs(&mut self, operation: Pairwise, data: &InstData) -> VReg {
        let ty = self.function.type_of(data.operand(0));
        match operation {
            Pairwise::SignedAddPairs | Pairwise::UnsignedAddPairs => self.by_table(data),
            Pairwise::SignedMulEven | Pairwise::UnsignedMulEven => {
                let [a, b] = [0, 1].map(|index| self.of_value(lanes(XTN, ty), data.operand(index)));
                self.of_two(lanes(signed_if(operation == Pairwise::SignedMulEven, SMULL), ty), a, b)
            }
            Pairwise::SignedDot => {
                let [lower, upper] = self.whole_products(true, data);
                self.of_two(lanes(ADDP, ty.widened().expect("its result has such lanes")), lower, upper)
            }
            Pairwise::SumOfDistances => self.sum_distances(data, I64),
        }
    }

    fn sum_distances(&mut self, data: &InstData, to: Type) -> VReg {
        let distances = self.of_values(signed_if(false, SABD), [data.operand(0), data.operand(1)]);
        self.sum_bytes(distances, to)
    }

    /// The sum of the unsigned bytes in each lane of a type.
    fn sum_bytes(&mut self, bytes: VReg, to: Type) -> VReg {
        narrower(to).fold(bytes, |sums, lane| self.of_one(lanes(signed_if(false, SADDLP), lane), sums))
    }

    pub(super) fn bits_of_lanes(&mut self, operation: BitOperation, data: &InstData) -> VReg {
        let (a, ty) = (self.reg(data.operand(0)), self.function.type_of(data.operand(0)));
        match operation {
            BitOperation::LeadingZeros => self.by_table(data),
            BitOperation::ByteSwap if ty.lane() == I8 => a,
            BitOperation::ByteSwap => self.of_one(reverse(I8, ty.lane().bytes()), a),
            BitOperation::TrailingZeros => {
                let swapped = self.bits_of_lanes(BitOperation::ByteSwap, data);
                let reversed = self.of_one(RBIT, swapped);
                self.of_one(lanes(CLZ, ty), reversed)
            }
            BitOperation::CountOnes => {
                let counts = self.of_one(CNT, a);
                self.sum_bytes(counts, ty)
            }
        }
    }
}
