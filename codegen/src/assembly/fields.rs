//! The bytes whose value is known only once labels and symbols have places.

use super::{Assembled, Value, fits, value_of};
use crate::{Access, InstructionSet, RelocationKind};

/// How a value is put in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// As it is.
    Number {
        /// Its size: 1, 2, 4 or 8.
        bytes: u8,
        /// Whether its user extends it with its sign.
        is_signed: bool,
    },
    /// As a relocation of compiled code would put it, so that the JIT can fill it too.
    Code(RelocationKind, Access),
    /// By a relocation that leads to a thread-local.
    ThreadLocal(RelocationKind),
    /// As one byte of its distance from the field, which no linker can fill.
    ShortDistance,
}

/// Bytes that hold the value of an expression.
#[derive(Clone, Debug)]
pub struct Field {
    /// Where they are in their function or section.
    pub offset: u32,
    /// How the value is put there.
    pub shape: Shape,
    /// Its text, in which every name means the same throughout the module.
    pub expression: String,
    /// What to add to it.
    pub addend: i64,
}

impl Field {
    /// Its value, given what each name means.
    pub fn value<'a>(&'a self, meaning: &dyn Fn(&'a str) -> Option<Value<'a>>) -> Option<Value<'a>> {
        value_of(&self.expression, meaning).map(|it| Value { number: it.number.wrapping_add(self.addend), ..it })
    }

    /// Fills it if that takes no linker, and says whether it did. It starts `bytes`, which is at `place`.
    pub fn fill(
        &self,
        value: Value<'_>,
        (section, offset): (usize, u64),
        bytes: &mut [u8],
        instruction_set: &dyn InstructionSet,
    ) -> Assembled<bool> {
        let near = value.plus.filter(|it| it.is_local && value.minus.is_none()).and_then(|it| it.place);
        let does_fit = match (self.shape, value.constant(), near) {
            (Shape::Number { bytes: size, is_signed }, Some(number), _) => {
                let (size, bits) = (usize::from(size), 8 * u32::from(size));
                bytes[..size].copy_from_slice(&number.to_le_bytes()[..size]);
                if is_signed { matches!(number >> (bits - 1), 0 | -1) } else { fits(number, bits) }
            }
            (Shape::Code(kind, Access::Direct | Access::Call), _, Some((home, target)))
                if home == section && instruction_set.is_distance(kind) =>
            {
                instruction_set.patch(kind, bytes, offset, target.wrapping_add_signed(value.number))
            }
            (Shape::ShortDistance, ..) if let Some((home, target)) = value.plus.and_then(|it| it.place) => {
                let distance = i8::try_from(target.wrapping_sub(offset).wrapping_add_signed(value.number) as i64);
                distance.map(|distance| bytes[0] = distance as u8).is_ok() && home == section && value.minus.is_none()
            }
            _ => return Ok(false),
        };
        if does_fit { Ok(true) } else { Err(format!("`{}` does not fit its field", self.expression)) }
    }
}
