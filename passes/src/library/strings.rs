//! Functions of strings, where one is a constant or little is asked of the result.

use super::known::Kind;
use super::{Call, Outcome, Plan, cursor_in};
use crate::Cursor;
use luffer_ir::{Block, Condition, Definition, Edge, Function, I8, Inst, Odds, Opcode, Value};

/// The most characters that are compared in line, one at a time.
const MOST_CHARACTERS: usize = 3;

impl<'context> Call<'_, 'context> {
    /// The bytes that are spelt out in a constant, from where an argument points.
    pub(super) fn constant_bytes(&self, argument: usize) -> Option<&'context [u8]> {
        self.constant_behind(argument).map(|(bytes, _)| bytes)
    }

    /// The same, and whether zeros follow them.
    fn constant_behind(&self, argument: usize) -> Option<(&'context [u8], bool)> {
        let Definition::Symbol(symbol, start) = self.function.definition(self.arguments[argument]) else { return None };
        let module = self.context.module;
        let global =
            module.symbol(symbol).global().filter(|it| it.read_only && !self.context.is_replaceable(symbol))?;
        let bytes = &global.data.as_ref().filter(|data| data.addresses.is_empty())?.bytes;
        Some((bytes.get(usize::try_from(start).ok()?..)?, (bytes.len() as u64) < module.types.size(global.ty)))
    }

    /// The characters of a constant string, without its terminator.
    pub(super) fn string(&self, argument: usize) -> Option<&'context [u8]> {
        let (bytes, zeros_follow) = self.constant_behind(argument)?;
        Some(&bytes[..bytes.iter().position(|&byte| byte == 0).or(zeros_follow.then_some(bytes.len()))?])
    }

    pub(super) fn length(&mut self) -> Option<Outcome> {
        match self.string(0) {
            Some(text) => self.give_number(text.len() as i64),
            None if self.is_only_tested() => self.differs_from(self.arguments[0], &[0]),
            None => None,
        }
    }

    pub(super) fn copy_string(&mut self) -> Option<Outcome> {
        let (length, to, from) = (self.string(1)?.len(), self.arguments[0], self.arguments[1]);
        let end = if self.callee.known.kind == Kind::CopyStringToEnd { length } else { 0 };
        self.cursor().copy(to, from, length as u64 + 1);
        let result = self.cursor().binary_with(Opcode::PtrAdd, to, end as i64);
        self.give(result)
    }

    /// Compares at most `limit` characters.
    pub(super) fn compare_strings(&mut self, limit: u64) -> Option<Outcome> {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let cut = |text: &'context [u8]| &text[..limit.min(text.len())];
        let (known, other) = match (self.string(0).map(cut), self.string(1).map(cut)) {
            _ if limit == 0 => return self.give_number(0),
            (Some(left), Some(right)) => return self.give_number(left.cmp(right) as i64),
            (Some(known), None) => (known, self.arguments[1]),
            (None, known) => (known?, self.arguments[0]),
        };
        let count = limit.min(known.len() + 1);
        if count > MOST_CHARACTERS || !self.is_only_tested() {
            return None;
        }
        self.differs_from(other, &[known, &[0]].concat()[..count])
    }

    fn differs_from(&mut self, text: Value, bytes: &[u8]) -> Option<Outcome> {
        let &[only] = bytes else { return Some(Outcome::Branches(Plan::Differs { text, bytes: bytes.into() })) };
        let differs = byte_differs(&mut self.cursor(), text, 0, only);
        self.give_truth(differs)
    }
}

fn byte_differs(cursor: &mut Cursor<'_>, text: Value, offset: usize, byte: u8) -> Value {
    let (found, expected) = (cursor.load(I8, text, offset as u32), cursor.function.constant(I8, byte.into()));
    cursor.compare(Condition::NotEqual, found, expected)
}

/// Goes from `block` to `join` with whether a string differs. It is read no further than the first difference, where
/// it may end.
pub(super) fn branch_on_bytes(
    function: &mut Function,
    call: Inst,
    [mut block, join]: [Block; 2],
    text: Value,
    bytes: &[u8],
) {
    let (text, ty) = (function.resolve(text), function.type_of(function.parameters(join)[0]));
    for (offset, &byte) in bytes.iter().enumerate() {
        let mut cursor = cursor_in(function, block, call);
        let differs = byte_differs(&mut cursor, text, offset, byte);
        if offset + 1 == bytes.len() {
            let result = cursor.unary(Opcode::ZeroExtend, differs, ty);
            let edge = function.make_edge(join, &[result]);
            function.set_jump(block, edge);
        } else {
            let (next, one) = (function.add_block(), function.int(ty, 1));
            let edges = [function.make_edge(join, &[one]), Edge::to(next)];
            function.set_branch(std::mem::replace(&mut block, next), differs, edges, Odds::UNKNOWN);
        }
    }
}
