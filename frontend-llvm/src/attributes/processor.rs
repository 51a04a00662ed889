//! `"target-cpu"` and `"target-features"`, as the features of a function's processor.

use luffer_ir::{Feature, FeatureChoice, Features};

/// The starts of the features that take away what all code here uses, or that ask for hardening or for a register.
const REFUSED: [&str; 7] = ["+soft-float", "+retpoline", "+lvi-", "+seses", "+harden-sls", "+reserve-", "+tagged-"];
const NEEDED: [&str; 5] = ["sse", "sse2", "x87", "cmov", "64bit"];

/// What is said of a function's processor.
#[derive(Clone, Copy, Default)]
pub(crate) struct Processor {
    named: Option<Features>,
    /// It has the name of a product that is not known, and so perhaps more than `named` says.
    is_unknown: bool,
    changes: FeatureChoice,
}

impl Processor {
    pub(super) fn name(&mut self, name: &str) {
        let known = Features::of_processor(name);
        self.is_unknown = known.is_none() && !matches!(name, "" | "generic");
        self.named = Some(known.unwrap_or_default());
    }

    /// Takes a list such as `+avx,-bmi2`, or gives the feature that cannot be obeyed.
    pub(super) fn change<'a>(&mut self, features: &'a str) -> Result<(), &'a str> {
        for entry in features.split(',') {
            let Some((sign, name)) = entry.split_at_checked(1) else { continue };
            if sign == "-" && NEEDED.contains(&name) || REFUSED.iter().any(|start| entry.starts_with(start)) {
                return Err(entry);
            }
            self.changes = match (sign, Feature::from_name(name)) {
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
        }
    }

    pub(crate) fn features(self) -> FeatureChoice {
        self.named.map(FeatureChoice::exactly).unwrap_or_default().then(self.changes)
    }

    /// Whether LLVM may pass its vectors in registers of more than 128 bits.
    pub(crate) fn has_wide_vectors(self) -> bool {
        // A front end that lists features lists those of the product too.
        self.is_unknown && self.changes == FeatureChoice::default()
            || self.features().apply(Features::BASELINE).has(Feature::Avx)
    }
}
