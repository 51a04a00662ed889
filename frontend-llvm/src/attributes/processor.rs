//! `"target-cpu"` and `"target-features"`, as the features of a function's processor.

use crate::target::Target;
use luffer_ir::{Feature, FeatureChoice, Features};

/// The starts of the features that take away what all code here uses, or that ask for hardening or for a register.
const REFUSED: [&str; 7] = ["+soft-float", "+retpoline", "+lvi-", "+seses", "+harden-sls", "+reserve-", "+tagged-"];
/// The same on AArch64 alone.
const REFUSED_ON_AARCH64: [&str; 5] = ["-neon", "-fp-armv8", "+strict-align", "+call-saved-", "+tpidr"];
const NEEDED: [&str; 5] = ["sse", "sse2", "x87", "cmov", "64bit"];

/// What is said of a function's processor.
#[derive(Clone, Copy, Default)]
pub(crate) struct Processor {
    named: Option<Features>,
    /// It has the name of a product that is not known, and so perhaps more than `named` says.
    is_unknown: bool,
    changes: FeatureChoice,
    /// It asks for less than 512 bits, so LLVM cuts such vectors in two if the processor is tuned for 256.
    pub(super) may_avoid_512: bool,
}

impl Processor {
    pub(super) fn name(&mut self, name: &str) {
        let known = Features::of_processor(name);
        self.is_unknown = known.is_none() && !matches!(name, "" | "generic");
        self.named = Some(known.unwrap_or_default());
    }

    /// Takes a list such as `+avx,-bmi2`, or gives the feature that cannot be obeyed.
    pub(super) fn change<'a>(&mut self, features: &'a str, target: Target) -> Result<(), &'a str> {
        for entry in features.split(',') {
            let Some((sign, name)) = entry.split_at_checked(1) else { continue };
            if sign == "-" && NEEDED.contains(&name) || REFUSED.iter().any(|start| entry.starts_with(start)) {
                return Err(entry);
            }
            self.changes = match (sign, Feature::from_name(name)) {
                _ if target == Target::Aarch64 => match entry {
                    _ if REFUSED_ON_AARCH64.iter().any(|start| entry.starts_with(start)) => return Err(entry),
                    "+lse" => self.changes.with(Feature::Lse),
                    "-lse" => self.changes.without(Feature::Lse),
                    _ => self.changes,
                },
                ("-", Some(feature)) => self.changes.without(feature),
                // To LLVM, AVX-512 builds on these too.
                ("+", _) if name.starts_with("avx512") || name.starts_with("avx10") => {
                    let feature = Feature::from_name(name).unwrap_or(Feature::Avx512f);
                    self.changes.with(feature).with(Feature::Fma).with(Feature::F16c)
                }
                ("+", Some(feature)) => self.changes.with(feature),
                ("+", None) if name.starts_with("avx") || matches!(name, "fma4" | "xop") => {
                    self.changes.with(Feature::Avx)
                }
                _ => self.changes,
            };
        }
        Ok(())
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            named: self.named.or(other.named),
            is_unknown: self.is_unknown || other.is_unknown,
            changes: other.changes.then(self.changes),
            may_avoid_512: self.may_avoid_512 || other.may_avoid_512,
        }
    }

    pub(crate) fn features(self) -> FeatureChoice {
        self.named.map(FeatureChoice::exactly).unwrap_or_default().then(self.changes)
    }

    /// The width of the registers that LLVM passes its vectors in.
    pub(crate) fn register_bits(&self) -> u32 {
        self.features().apply(Features::BASELINE).register_bits()
    }

    /// Whether LLVM may pass a vector of this width in other registers than those.
    pub(crate) fn is_unsure_of(&self, bits: u32) -> bool {
        // A front end that lists features lists those of the product too.
        let is_unknown = self.is_unknown && self.changes == FeatureChoice::default();
        bits > 128 && is_unknown || bits > 256 && self.may_avoid_512 && self.register_bits() == 512
    }
}
