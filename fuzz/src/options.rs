//! The options of a function that must not change what it computes.

use crate::choices::Choices;
use luffer::ir::Attributes;

pub(crate) fn vary(attributes: Attributes, choices: &mut Choices<'_>) -> Attributes {
    Attributes {
        cold: choices.one_in(10),
        sibling_calls: choices.one_in(2),
        frame_pointer: choices.one_in(10),
        realign_stack: choices.one_in(10),
        no_red_zone: choices.one_in(10),
        cpu_limit: choices.one_in(12).then(|| choices.between(1, 3) as u8),
        no_builtins: choices.one_in(12),
        trapping_math: choices.one_in(12),
        null_is_valid: choices.one_in(12),
        opaque: choices.one_in(20),
        unoptimized: choices.one_in(20),
        ..attributes
    }
}
