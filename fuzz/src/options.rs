//! The options of a function that must not change what it computes.

use crate::choices::Choices;
use luffer::ir::{
    Attributes, ClearedRegisters, Feature, FeatureChoice, Hardening, Inlining, StackFill, StackProtector,
};

/// Takes a feature away, and so all that build on it. Where wide vectors are passed, it must leave the registers alone.
fn fewer_features(choices: &mut Choices<'_>, passes_wide: bool) -> FeatureChoice {
    use Feature::*;
    if !crate::IS_X86 {
        return FeatureChoice::default().without(Lse);
    }
    let features = [Popcnt, Fma, Bmi2, Avx512vl, Avx512bw, Avx512vbmi, Sse3, Sse41, Avx, Avx2, Avx512f];
    FeatureChoice::default().without(choices.pick(if passes_wide { &features[..6] } else { &features }))
}

fn hardening(choices: &mut Choices<'_>) -> Hardening {
    if !choices.one_in(4) {
        return Hardening::default();
    }
    Hardening {
        stack_protector: choices.pick(StackProtector::ALL),
        stack_fill: choices.pick(StackFill::ALL),
        cleared_registers: choices.pick(ClearedRegisters::ALL),
        marks_targets: choices.one_in(2),
        guards_returns: choices.one_in(2),
    }
}

pub(crate) fn vary(attributes: Attributes, passes_wide: bool, choices: &mut Choices<'_>) -> Attributes {
    let has_features = attributes.inlining != Inlining::Always && choices.one_in(12);
    Attributes {
        cold: choices.one_in(10),
        sibling_calls: choices.one_in(2),
        frame_pointer: choices.one_in(10),
        realign_stack: choices.one_in(10),
        no_red_zone: choices.one_in(10),
        features: if has_features { fewer_features(choices, passes_wide) } else { attributes.features },
        hardening: hardening(choices),
        no_builtins: choices.one_in(12),
        trapping_math: choices.one_in(12),
        null_is_valid: choices.one_in(12),
        opaque: choices.one_in(20),
        unoptimized: choices.one_in(20),
        ..attributes
    }
}
