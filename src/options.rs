//! What an embedder may choose about compilation.

use crate::ir::{FeatureChoice, Features, UnknownFeature};
use crate::profile::Profile;
use crate::{Level, Pipeline, RelocationModel, Triple};
use std::sync::Arc;

/// Which processors the code must run on: a set of features, of which some have names.
///
/// ```
/// use luffer::Cpu;
/// use luffer::ir::Feature;
///
/// let cpu = Cpu::Level3.with("+aes,-bmi2")?;
/// assert!(cpu.features().has(Feature::Aes) && !cpu.features().has(Feature::Bmi2));
/// assert!(cpu.with("+avx3").is_err());
/// # Ok::<(), luffer::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// [`Cpu::Host`] in the JIT, and otherwise [`Cpu::Baseline`].
    #[default]
    Automatic,
    /// Every processor of the target.
    Baseline,
    /// Those of the level x86-64-v2, with SSE4.2 and `popcnt`.
    Level2,
    /// Those of the level x86-64-v3, with AVX2 and BMI2.
    Level3,
    /// Those of the level x86-64-v4, with AVX-512.
    Level4,
    /// Those with all the features of this machine's.
    Host,
    /// What a list of features makes of [`Cpu::Automatic`]. [`Cpu::with`] gives this.
    Chosen(FeatureChoice),
}

impl Cpu {
    /// Adds and takes away features, as in `"+avx2,-bmi2"`. A name such as `x86-64-v3` or `znver4` replaces them all.
    pub fn with(self, list: &str) -> Result<Self, UnknownFeature> {
        self.choice().change(list).map(Self::Chosen)
    }

    /// Its features, outside the JIT.
    pub fn features(self) -> Features {
        self.choice().apply(Features::BASELINE)
    }

    /// The same as a function's attribute.
    pub fn choice(self) -> FeatureChoice {
        FeatureChoice::exactly(match self {
            Self::Automatic => return FeatureChoice::default(),
            Self::Chosen(choice) => return choice,
            Self::Baseline => Features::BASELINE,
            Self::Level2 => Features::LEVEL_2,
            Self::Level3 => Features::LEVEL_3,
            Self::Level4 => Features::LEVEL_4,
            Self::Host => Features::host(),
        })
    }
}

impl From<Features> for Cpu {
    fn from(features: Features) -> Self {
        Self::Chosen(FeatureChoice::exactly(features))
    }
}

/// What [`Options::check`] runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Checks {}

impl Checks {
    /// Verifies every body before it is compiled, and proves each register allocation. The builder and the readers
    /// check what they make, so this is for IR that was edited directly, and for finding faults in Luffer.
    pub const ALL: Self = Self {};
}

/// How to compile. The default is `-O2`, position independent, for any processor of the host's kind.
#[derive(Clone)]
pub struct Options {
    /// How hard to optimise. It chooses the passes and the register allocator.
    pub level: Level,
    /// The passes to run, in place of the level's.
    pub pipeline: Option<Pipeline>,
    /// Counts of earlier runs, which each module gets before its passes. To learn which functions have changed since,
    /// call [`Profile::apply`] instead.
    pub profile: Option<Arc<Profile>>,
    /// The checks that the code makes as it runs. A set of [`Sanitizers`](crate::ir::Sanitizers) converts into this, and
    /// so do flags such as `"-fsanitize=address"`, by `parse`.
    #[cfg(feature = "sanitizers")]
    pub sanitizers: crate::sanitizers::Options,
    /// The machine to compile for.
    pub triple: Triple,
    /// The processors to compile for. A function's attributes may name others.
    pub cpu: Cpu,
    /// Where the code is going to live.
    pub relocation_model: RelocationModel,
    /// Another library's definition may replace an external symbol at run time, so none is inlined or analysed.
    pub interposition: bool,
    /// An access through a pointer is not taken as proof that it is not null.
    pub keep_null_checks: bool,
    /// No loop becomes a call of `memset` or `memcpy`. This is for code that has no C library, or is one.
    pub keep_memory_loops: bool,
    /// Every frame is linked to its caller's through the frame pointer.
    pub frame_pointers: bool,
    /// Each function of an object has a section of its own, which a linker can drop.
    pub function_sections: bool,
    /// Each global of an object has a section of its own.
    pub data_sections: bool,
    /// Prefixes to replace in the paths that an object tells debuggers, as old and new. The last match wins.
    pub debug_prefix_map: Vec<(String, String)>,
    /// Checks that cost compile time. By default a debug build makes them, and a release build does not.
    pub check: Option<Checks>,
    /// How many threads may work on one module. The output is the same bytes with any number.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: Level::O2,
            pipeline: None,
            profile: None,
            #[cfg(feature = "sanitizers")]
            sanitizers: Default::default(),
            triple: Triple::host(),
            cpu: Cpu::Automatic,
            relocation_model: RelocationModel::Shared,
            interposition: false,
            keep_null_checks: false,
            keep_memory_loops: false,
            frame_pointers: false,
            function_sections: false,
            data_sections: false,
            debug_prefix_map: Vec::new(),
            check: if cfg!(debug_assertions) { Some(Checks::ALL) } else { None },
            threads: 1,
        }
    }
}

impl From<Level> for Options {
    fn from(level: Level) -> Self {
        Self { level, ..Self::default() }
    }
}

#[cfg(doctest)]
#[doc = include_str!("../docs/processors.md")]
struct Manual;
