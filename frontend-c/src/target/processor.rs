//! `-march`, the flags that add or take away one extension of the instruction set, and the macros that tell of them.
//!
//! As with gcc, those flags outweigh `-march` on either side of them.

use std::fmt::Write;

use luffer_ir::{Feature, FeatureChoice, Features};

use super::Architecture;
use crate::flags::is_in;

/// The extensions that every function may use, and that so cannot be taken away.
const REQUIRED: &str = "sse sse2 fxsr";
/// Extensions that Luffer has no instructions of, each group with the one that it builds on.
const UNUSED: [(&str, Option<Feature>); 4] = [
    ("avx512* avx10*", Some(Feature::Avx512f)),
    ("avxvnniint* avxneconvert", Some(Feature::Avx2)),
    ("fma4 xop sha512 sm3 sm4", Some(Feature::Avx)),
    (
        "3dnow 3dnowa amx-* cldemote clzero enqcmd evex512 hle hreset kl lwp mmx movdir64b movdiri mwait mwaitx pconfig
        pku prefetchi prefetchwt1 ptwrite rdpid rtm serialize sgx shstk tbm tsxldtrk uintr waitpkg wbnoinvd widekl xsaves",
        None,
    ),
];
/// A feature's macro promises its intrinsics, or for `cx16` an inline operation, and these have none here.
const UNANNOUNCED: &str = "sse4a cx16 sahf fsgsbase xsaveopt xsavec avxifma avx512bf16 avx512fp16";
/// The AArch64 processors that have no LSE, of those that `-mcpu` is known to name.
const WITHOUT_LSE: &str =
    "armv8-a generic cortex-a34 cortex-a35 cortex-a53 cortex-a57* cortex-a72* cortex-a73* thunderx";
/// Those that have it.
const WITH_LSE: &str = "armv8.* armv9* neoverse-* ampere1* apple-m* a64fx cortex-a55 cortex-a75* cortex-a76* cortex-a77 cortex-a78* cortex-x*";

/// The processors that a function must run on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Processor {
    /// The features of the last `-march`.
    pub model: Option<Features>,
    /// What the other flags add and take away.
    changes: FeatureChoice,
}

impl Processor {
    /// What these flags say of a function's features.
    ///
    /// Every processor with one of AVX-512's parts VL, BW and DQ has the others, and programs name only those whose
    /// intrinsics they call. Vectors of 512 bits need all three, so each brings the rest unless a flag takes it away.
    pub fn features(&self) -> FeatureChoice {
        let parts = [Feature::Avx512vl, Feature::Avx512bw, Feature::Avx512dq];
        let (assured, allowed) = (self.assured(), self.changes.apply(Features::ALL));
        let has_one = parts.iter().any(|&part| assured.has(part));
        parts.into_iter().filter(|&part| has_one && allowed.has(part)).fold(self.named(), FeatureChoice::with)
    }

    fn named(&self) -> FeatureChoice {
        self.model.map(FeatureChoice::exactly).unwrap_or_default().then(self.changes)
    }

    /// The features that the source may count on.
    pub(crate) fn assured(&self) -> Features {
        self.named().apply(Features::BASELINE)
    }

    /// A definition such as that of `__SSE4_1__` for each of those.
    pub(crate) fn macros(&self) -> String {
        let mut text = String::new();
        for name in self.assured().iter().map(Feature::name).filter(|name| !is_in(UNANNOUNCED, name)) {
            _ = match name {
                "lse" => writeln!(text, "#define __ARM_FEATURE_ATOMICS 1"),
                _ => writeln!(text, "#define __{}__ 1", name.to_uppercase().replace('.', "_")),
            };
        }
        text
    }

    /// Obeys `flag`, or unless `on` its `no-` form. False if it is none of this module's.
    pub(crate) fn obey(&mut self, architecture: Architecture, flag: &str, on: bool) -> bool {
        match architecture {
            Architecture::X86 => flag != "-mlse" && self.obey_on_x86(flag, on),
            Architecture::Aarch64 => on && self.obey_on_aarch64(flag).is_some(),
        }
    }

    /// A model and its changes, as in `-march=armv8-a+lse`, or changes alone from a `target` attribute. Extensions
    /// other than LSE only allow instructions that are never used, so they may come and go. Floats and NEON may not go.
    fn obey_on_aarch64(&mut self, flag: &str) -> Option<()> {
        let rest = flag.strip_prefix("-march=").or(flag.strip_prefix("-mcpu="));
        let mut parts = rest.or(flag.strip_prefix("-m").filter(|rest| rest.starts_with('+')))?.split('+');
        let mut features = match parts.next()? {
            "" => self.assured(),
            "native" if cfg!(target_arch = "aarch64") => Features::host(),
            name if is_in(WITHOUT_LSE, name) => Features::BASELINE,
            name => is_in(WITH_LSE, name).then_some(Features::of(&[Feature::Lse]))?,
        };
        for change in parts {
            features = match change {
                "lse" => features.with(Feature::Lse),
                "nolse" => features.without(Feature::Lse),
                "nofp" | "nosimd" | "nothing" | "" => return None,
                _ => features,
            };
        }
        self.model = Some(features);
        Some(())
    }

    fn obey_on_x86(&mut self, flag: &str, on: bool) -> bool {
        let name = match flag.strip_prefix("-m") {
            Some("sse4") if on => "sse4.2",
            Some("sse4") => "sse4.1",
            Some("abm") => return self.obey_on_x86("-mlzcnt", on) && (!on || self.obey_on_x86("-mpopcnt", on)),
            Some(name) => name,
            None => return false,
        };
        if let Some(name) = name.strip_prefix("arch=").filter(|_| on) {
            let model = if name == "native" { Some(Features::host()) } else { Features::of_processor(name) };
            self.model = model.or(self.model);
            return model.is_some();
        }
        match (Feature::from_name(name), UNUSED.iter().find(|row| is_in(row.0, name))) {
            (Some(feature), _) if !on => self.changes = self.changes.without(feature),
            (Some(feature), _) | (None, Some(&(_, Some(feature)))) if on => self.changes = self.changes.with(feature),
            (_, unused) => return unused.is_some() || on && is_in(REQUIRED, name),
        }
        true
    }
}
