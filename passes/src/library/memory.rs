//! Copies, fills and comparisons of memory, and the checks of `_FORTIFY_SOURCE` that cannot fail.

use super::known::Kind;
use super::{Call, Outcome};
use luffer_ir::{Condition, Flags, I8, I32, InstData, Opcode, Type, Value};

/// The most bytes that are tested for equality in line.
const MOST_COMPARED: u64 = 32;

/// Whether a call may become a `copy` or a `fill`.
pub(super) fn becomes_operation(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Copy | Move | CopyToEnd | MoveFrom | Fill | Zero | CopyString | CopyStringToEnd)
}

impl Call<'_, '_> {
    pub(super) fn write_memory(&mut self) -> Option<Outcome> {
        let (kind, arguments) = (self.callee.known.kind, self.arguments.clone());
        let (first, second, size) = (arguments[0], arguments[1], arguments[arguments.len() - 1]);
        let mut cursor = self.cursor();
        let data = match kind {
            Kind::Fill => InstData::new(Opcode::Fill, &[first, cursor.resize(second, I8), size]),
            Kind::Zero => InstData::new(Opcode::Fill, &[first, cursor.function.int(I8, 0), size]),
            Kind::Move => InstData::new(Opcode::Copy, &[first, second, size]),
            Kind::MoveFrom => InstData::new(Opcode::Copy, &[second, first, size]),
            Kind::Copy | Kind::CopyToEnd => {
                InstData::new(Opcode::Copy, &[first, second, size]).with_flags(Flags::NO_ALIAS)
            }
            _ => return None,
        };
        cursor.inst(data, &[]);
        let result = if kind == Kind::CopyToEnd { cursor.offset(first, size) } else { first };
        self.give(result)
    }

    /// Does what the plain function does, if the destination is large enough or of unknown size.
    pub(super) fn drop_check(&mut self) -> Option<Outcome> {
        let room = self.arguments.pop()?;
        let known_room = self.function.unsigned_constant(room);
        let fits = |size: Option<u64>| known_room.is_some_and(|room| size.unwrap_or(u64::MAX) <= room);
        match self.callee.known.kind {
            Kind::Copy | Kind::Move | Kind::CopyToEnd | Kind::Fill
                if self.arguments[2] == room || fits(self.number(2)) =>
            {
                self.write_memory()
            }
            Kind::CopyString | Kind::CopyStringToEnd
                if self.string(1).is_some_and(|text| fits(Some(text.len() as u64 + 1))) =>
            {
                self.copy_string()
            }
            _ if fits(None) => {
                let result = self.call_substitute(&self.arguments.clone())?;
                self.give(result)
            }
            _ => None,
        }
    }

    pub(super) fn compare_memory(&mut self) -> Option<Outcome> {
        let size = self.number(2)?;
        let [left, right] = [0, 1].map(|argument| self.constant_bytes(argument)?.get(..size.try_into().ok()?));
        match size {
            0 => self.give_number(0),
            _ if let Some((left, right)) = left.zip(right) => self.give_number(left.cmp(right) as i64),
            ..=MOST_COMPARED if self.callee.known.kind == Kind::MemoryDiffers || self.is_only_tested() => {
                let differs = self.memory_differs(size as u32);
                self.give_truth(differs)
            }
            1 | 2 | 4 | 8 => self.order_words(Type::int_with_bits(8 * size as u32)?),
            _ => None,
        }
    }

    /// Compares equal pieces, of which the last may overlap the one before.
    fn memory_differs(&mut self, size: u32) -> Value {
        let (addresses, width) = ([self.arguments[0], self.arguments[1]], 1 << size.ilog2().min(3));
        let ty = Type::int_with_bits(8 * width).expect("a power of two up to 64");
        let mut cursor = self.cursor();
        let zero = cursor.function.int(ty, 0);
        let differences = (0..size).step_by(width as usize).fold(zero, |all, offset| {
            let [left, right] = addresses.map(|address| cursor.load(ty, address, offset.min(size - width)));
            let difference = cursor.binary(Opcode::Xor, left, right);
            if all == zero { difference } else { cursor.binary(Opcode::Or, all, difference) }
        });
        cursor.compare(Condition::NotEqual, differences, zero)
    }

    /// With its first byte as its highest, a word is in the order of its bytes.
    fn order_words(&mut self, ty: Type) -> Option<Outcome> {
        let addresses = [self.arguments[0], self.arguments[1]];
        let mut cursor = self.cursor();
        let words = addresses.map(|address| cursor.load(ty, address, 0));
        let [more, less] = if ty == I8 {
            words
        } else {
            let [left, right] = words.map(|word| cursor.unary(Opcode::ByteSwap, word, ty));
            [(right, left), (left, right)].map(|(low, high)| cursor.compare(Condition::UnsignedLess, low, high))
        }
        .map(|side| cursor.unary(Opcode::ZeroExtend, side, I32));
        let order = cursor.binary(Opcode::Sub, more, less);
        self.give(order)
    }
}
