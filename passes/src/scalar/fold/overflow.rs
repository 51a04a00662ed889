//! Rules for arithmetic that also says whether it overflowed. Each gives the result and the flag.

use super::{Folder, NSW, binary, unsigned};
use luffer_ir::Opcode::*;
use luffer_ir::{BOOL, Condition, Flags, InstData, Type, Value};

impl Folder<'_> {
    pub(in crate::scalar) fn fold_overflow(&mut self, data: &InstData, ty: Type) -> Option<[Value; 2]> {
        let ((plain, is_signed), mut x, mut y) = (data.opcode.without_overflow()?, data.operand(0), data.operand(1));
        if let Some([bits, flag]) = self.function.constant_bits(x).and_then(|bits| self.evaluate(data, bits, ty)) {
            return Some([self.function.constant(ty, bits), self.function.constant(BOOL, flag)]);
        }
        if ty.bits() > 64 {
            return None;
        }
        if plain != Sub && self.constant(x).is_some() {
            (x, y) = (y, x);
        }
        let borrows = || self.facts.decide(self.function, self.context.module, Condition::UnsignedLess, (x, y));
        let (flag, promise) = match (plain, is_signed, self.constant(y)) {
            _ if self.range(x).never_overflows(ty, plain, is_signed, self.range(y)) => {
                (self.int(BOOL, 0), if is_signed { NSW } else { Flags::NONE })
            }
            (Sub, false, _) if let Some(borrows) = borrows() => (self.int(BOOL, borrows.into()), Flags::NONE),
            // A product by a constant overflows past a constant, which is cheaper to test and says more.
            (Mul, false, Some(k)) if k != 0 => {
                let highest = self.int(ty, (ty.mask() as u64 / unsigned(ty, k)) as i64);
                (self.emit(InstData::compare(Condition::UnsignedGreater, x, highest), BOOL), Flags::NONE)
            }
            _ => return None,
        };
        Some([self.emit(binary(plain, x, y).with_flags(promise), ty), flag])
    }
}
