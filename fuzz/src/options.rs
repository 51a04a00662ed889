//! The options of a function that must not change what it computes.

use crate::choices::Choices;
use luffer::ir::{Attributes, Feature, FeatureChoice};

/// Takes a feature away, and so all that build on it.
fn fewer_features(choices: &mut Choices<'_>) -> FeatureChoice {
    use Feature::*;
    let features = [Sse3, Sse41, Popcnt, Avx, Avx2, Fma, Bmi2, Avx512f, Avx512vl, Avx512vbmi];
    FeatureChoice::default().without(features[choices.between(0, 9) as usize])
}

pub(crate) fn vary(attributes: Attributes, choices: &mut Choices<'_>) -> Attributes {
    Attributes {
        cold: choices.one_in(10),
        sibling_calls: choices.one_in(2),
        frame_pointer: choices.one_in(10),
        realign_stack: choices.one_in(10),
        no_red_zone: choices.one_in(10),
        features: if choices.one_in(12) { fewer_features(choices) } else { attributes.features },
        no_builtins: choices.one_in(12),
        trapping_math: choices.one_in(12),
        null_is_valid: choices.one_in(12),
        opaque: choices.one_in(20),
        unoptimized: choices.one_in(20),
        ..attributes
    }
}
