//! Lists such as `x86-64-v2,+avx2,-popcnt`, which change or replace a set of features.

use super::{BASES, Feature, Features, processors};
use std::fmt;

/// How a function's features differ from those that it is compiled for. The default is not at all.
///
/// As text, it is a list with commas that is read from the left. `+name` adds a feature, and `-name` takes one away.
/// The name of a level or a processor, such as `x86-64-v3`, stands for exactly its features.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FeatureChoice {
    added: Features,
    /// It shares nothing with `added`, and with each feature it has all that build on it.
    removed: u64,
}

/// An entry of a list of features that names nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownFeature {
    /// The entry.
    pub entry: String,
}

impl std::error::Error for UnknownFeature {}

impl fmt::Display for UnknownFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entry.strip_prefix(['+', '-']) {
            Some(name) => write!(f, "there is no feature `{name}`; there are {}", super::NAMES.join(", ")),
            None => {
                write!(f, "expected `+feature`, `-feature` or a processor such as `x86-64-v3`; found `{}`", self.entry)
            }
        }
    }
}

impl FeatureChoice {
    /// These features and no others.
    pub const fn exactly(features: Features) -> Self {
        Self { added: features, removed: Features::ALL.0 & !features.0 }
    }

    /// Whether it leaves nothing to the compiler's options.
    pub fn is_exact(self) -> bool {
        self == Self::exactly(self.added)
    }

    /// What it makes of a set.
    #[inline]
    pub const fn apply(self, features: Features) -> Features {
        Features((features.0 | self.added.0) & !self.removed)
    }

    /// This choice, and then a later one.
    #[must_use]
    pub const fn then(self, later: Self) -> Self {
        Self { added: later.apply(self.added), removed: self.removed & !later.added.0 | later.removed }
    }

    /// Adds a feature as [`Features::with`] does, but `popcnt` and `crc32` stay away once they are taken away.
    #[must_use]
    pub fn with(self, feature: Feature) -> Self {
        let had_companions = self.added.has(Feature::Sse42) || !self.is_exact();
        let declined = if had_companions { self.removed & !BASES[feature as usize] } else { 0 };
        self.then(Self { added: Features(Features::BASELINE.with(feature).0 & !declined), removed: 0 })
    }

    /// Takes away a feature, and those that build on it.
    #[must_use]
    pub fn without(self, feature: Feature) -> Self {
        self.then(Self { added: Features::BASELINE, removed: Features::ALL.0 & !Features::ALL.without(feature).0 })
    }

    /// This choice, and then the entries of a list.
    pub fn change(mut self, list: &str) -> Result<Self, UnknownFeature> {
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let changed = match entry.split_at_checked(1) {
                Some(("+", name)) => Feature::from_name(name).map(|feature| self.with(feature)),
                Some(("-", name)) => Feature::from_name(name).map(|feature| self.without(feature)),
                _ => Features::of_processor(entry).map(Self::exactly),
            };
            self = changed.ok_or_else(|| UnknownFeature { entry: entry.into() })?;
        }
        Ok(self)
    }
}

impl std::str::FromStr for FeatureChoice {
    type Err = UnknownFeature;

    fn from_str(list: &str) -> Result<Self, UnknownFeature> {
        Self::default().change(list)
    }
}

/// A short list that reads as the same choice.
impl fmt::Display for FeatureChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut so_far, mut entries) = (Self::default(), Vec::new());
        if self.is_exact()
            && let Some(&(name, level)) = processors::LEVELS.iter().rfind(|level| self.added.contains(level.1))
        {
            so_far = Self::exactly(level);
            entries.push(name.to_owned());
        }
        for &feature in Feature::ALL.iter().rev() {
            if self.added.has(feature) && !so_far.added.has(feature) {
                so_far = so_far.with(feature);
                entries.push(format!("+{}", feature.name()));
            }
        }
        for &feature in Feature::ALL {
            if self.removed & !so_far.removed & feature.bit() != 0 {
                so_far = so_far.without(feature);
                entries.push(format!("-{}", feature.name()));
            }
        }
        f.write_str(&entries.join(","))
    }
}

impl fmt::Debug for FeatureChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}
