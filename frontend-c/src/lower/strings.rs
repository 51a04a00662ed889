//! Calls of `memcmp`, `strcmp`, `strncmp` and `strlen` whose results are only tested for zero. Short ones become loads.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, I8};

use super::Lowering;
use super::library::Expansion;
use crate::ast::{Expr, ExprKind};

/// The most bytes that are compared in line: of memory in pieces, and of a string one at a time.
const MOST_BYTES: u128 = 32;
const MOST_CHARACTERS: usize = 3;

impl Lowering<'_, '_> {
    /// A `bool` that tells whether a call's result is not zero, if that is quicker to find than the result.
    pub(super) fn call_truth(&mut self, call: Expr) -> Option<Value> {
        let unit = self.unit;
        let ExprKind::Call(callee, arguments) = unit[call].kind else { return None };
        let arguments = unit.arguments(arguments);
        let has_pointers = arguments.iter().take(2).all(|&argument| self.types.is_pointer(self.ty(argument)));
        if !self.shared.options.optimize || !has_pointers || !self.types.is_integer(self.ty(call)) {
            return None;
        }
        let count = |count: Expr| unit.constant(count).filter(|_| unit.types.is_integer(unit[count].ty));
        match (self.expansion(callee, arguments), arguments) {
            (Expansion::Length, &[text]) => Some(self.differs_from(text, b"\0")),
            (Expansion::CompareMemory, &[left, right, size]) => {
                let size = count(size).filter(|size| (1..=MOST_BYTES).contains(size))?;
                Some(self.memory_differs([left, right], size as u32))
            }
            (Expansion::CompareStrings, &[left, right]) => self.strings_differ([left, right], usize::MAX),
            (Expansion::ComparePrefixes, &[left, right, limit]) => {
                self.strings_differ([left, right], count(limit)?.try_into().ok()?)
            }
            _ => None,
        }
    }

    /// Compares equal pieces, of which the last may overlap the one before.
    fn memory_differs(&mut self, operands: [Expr; 2], size: u32) -> Value {
        let (b, addresses) = (self.b, operands.map(|operand| self.value(operand)));
        let width = 1 << size.ilog2().min(3);
        let ty = ir::Type::int_with_bits(8 * width).expect("a power of two up to 64");
        let differences = (0..size).step_by(width as usize).map(|offset| {
            let [left, right] = addresses.map(|address| b.load(ty, b.offset(address, offset.min(size - width).into())));
            b.xor(left, right)
        });
        b.ne(differences.fold(b.int(ty, 0), |all, difference| b.or(all, difference)), b.int(ty, 0))
    }

    fn strings_differ(&mut self, [left, right]: [Expr; 2], limit: usize) -> Option<Value> {
        let unit = self.unit;
        let literal = |(literal, other): (Expr, Expr)| Some((unit.string_behind(literal)?, other));
        let (literal, text) = [(right, left), (left, right)].into_iter().find_map(literal)?;
        let count = limit.min(literal.len() + 1);
        (1..=MOST_CHARACTERS).contains(&count).then(|| self.differs_from(text, &[literal, b"\0"].concat()[..count]))
    }

    /// Reads no further than the first difference, where the string may end.
    fn differs_from(&mut self, text: Expr, characters: &[u8]) -> Value {
        let (b, address) = (self.b, self.value(text));
        let differs = |at: usize| b.ne(b.load(I8, b.offset(address, at as i64)), b.bits(I8, characters[at].into()));
        let (join, [result]) = b.block_with([ir::BOOL]);
        for at in 0..characters.len() - 1 {
            let next = b.block();
            b.branch(differs(at), join.with([b.bool(true)]), next);
            b.switch_to(next);
        }
        b.jump(join.with([differs(characters.len() - 1)]));
        b.switch_to(join);
        result
    }
}
