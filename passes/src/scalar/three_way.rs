//! Three-way comparisons, which give -1, 0 or 1: `zext(a > b) - zext(a < b)`.

use luffer_ir::{Condition, Function, InstData, Opcode, Value};

/// The operands of one.
#[derive(Clone, Copy)]
pub(super) struct ThreeWay {
    a: Value,
    b: Value,
    is_signed: bool,
}

fn definition(function: &Function, value: Value, opcode: Opcode) -> Option<&InstData> {
    Some(function.data(function.defining_inst(function.resolve(value))?)).filter(|data| data.opcode == opcode)
}

/// A value that is 1 where `a > b`, and else 0.
fn greater(function: &Function, value: Value) -> Option<ThreeWay> {
    let compare = definition(function, definition(function, value, Opcode::ZeroExtend)?.operand(0), Opcode::Compare)?;
    let ([a, b], condition) = ([0, 1].map(|index| function.resolve(compare.operand(index))), compare.condition());
    match condition.unsigned() {
        Condition::UnsignedGreater => Some(ThreeWay { a, b, is_signed: condition.is_signed() }),
        Condition::UnsignedLess => Some(ThreeWay { a: b, b: a, is_signed: condition.is_signed() }),
        _ => None,
    }
}

impl ThreeWay {
    /// The comparison whose outcome a value is, which may have been extended with its sign.
    pub(super) fn of_value(function: &Function, value: Value) -> Option<Self> {
        let narrow = definition(function, value, Opcode::SignExtend).map_or(value, |data| data.operand(0));
        let difference = definition(function, narrow, Opcode::Sub)?;
        Self::of_difference(function, difference.operand(0), difference.operand(1))
    }

    /// The comparison whose outcome is `x - y`.
    pub(super) fn of_difference(function: &Function, x: Value, y: Value) -> Option<Self> {
        let (up, down) = (greater(function, x)?, greater(function, y)?);
        ((up.a, up.b, up.is_signed) == (down.b, down.a, down.is_signed)).then_some(up)
    }

    /// The comparison that holds for just those outcomes that `accepts` does, unless that is all or none.
    pub(super) fn comparison(self, accepts: impl Fn(i64) -> bool) -> Option<InstData> {
        let wanted = [-1, 0, 1].map(accepts);
        let fits = |condition: &&Condition| {
            (condition.is_equality() || condition.is_signed() == self.is_signed)
                && [-1, 0, 1].map(|outcome| condition.holds(outcome.cmp(&0))) == wanted
        };
        Condition::ALL.iter().find(fits).map(|&condition| InstData::compare(condition, self.a, self.b))
    }
}
