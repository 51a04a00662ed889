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
        "3dnow 3dnowa amx-* cldemote clzero cmpccxadd invpcid movrs raoint rdpru usermsr
        enqcmd evex512 hle hreset kl lwp mmx movdir64b movdiri mwait mwaitx pconfig
        pku prefetchi prefetchwt1 ptwrite rdpid rtm serialize sgx shstk tbm tsxldtrk uintr waitpkg wbnoinvd widekl xsaves",
        None,
    ),
];
/// A feature's macro promises its intrinsics, or for `cx16` an inline operation, and these have none here.
const UNANNOUNCED: &str = "sse4a cx16 sahf fsgsbase xsaveopt xsavec avxifma avx512bf16 avx512fp16";
/// The versions of AArch64 that `-march` names and that have LSE. The other is `armv8-a`.
const VERSIONS: &str =
    "armv8.1-a armv8.2-a armv8.3-a armv8.4-a armv8.5-a armv8.6-a armv8.7-a armv8.8-a armv8.9-a armv9-a
    armv9.1-a armv9.2-a armv9.3-a armv9.4-a armv9.5-a armv9.6-a armv9.7-a";
/// The AArch64 processors that have no LSE, of those that `-mcpu` is known to name.
const WITHOUT_LSE: &str =
    "generic apple-a7 apple-a8 apple-a9 apple-a10 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a57.*
    cortex-a72 cortex-a72.* cortex-a73 cortex-a73.* cyclone exynos-m3 falkor kryo thunderx thunderxt8*";
/// Those of the rest that have it.
const WITH_LSE: &str = "a64fx ampere1* apple-a1* apple-m* c1-* carmel cobalt-100 cortex-a320 cortex-a510 cortex-a520*
    cortex-a55 cortex-a65* cortex-a7* cortex-r82* cortex-x* exynos-m4 exynos-m5 fujitsu-monaka gb10 grace neoverse-* olympus
    oryon-1 saphira thunderx2t99 thunderx3t110 tsv110";
/// AArch64's extensions that only allow instructions which are never used.
const UNUSED_ON_AARCH64: &str = "aes bf16 brbe bti* cmh cmpbr cpa crc crypto cssc d128 dit dotprod f16* f32mm f64mm f8*
    faminmax fcma flagm* fp16* fp8* fprcvt frintts gcie gcs hbc i8mm ite jscvt ls64 lscp lse128 lsfe lsui lut memtag mops*
    mpamv2 mtetc occmo pauth* pcdphint pmuv3 poe2 pops predres* profile ras* rcpc* rdm rdma rng sb sha2 sha3 sm4 sme* ssbs
    ssve-* sve* tev the tlbid tlbiw tme wfxt xs";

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

    /// A model and its changes, as in `-march=armv8-a+lse`, or changes alone from a `target` attribute, where clang
    /// needs no first `+`. Floats and NEON may not go.
    fn obey_on_aarch64(&mut self, flag: &str) -> Option<()> {
        let flag = flag.strip_prefix("-m")?;
        let (model, changes) = flag.split_at(if flag.contains('=') { flag.find('+').unwrap_or(flag.len()) } else { 0 });
        let with_lse = Features::of(&[Feature::Lse]);
        let mut features = match model.split_once('=') {
            None if !changes.is_empty() => self.assured(),
            Some(("arch" | "cpu", "native")) if cfg!(target_arch = "aarch64") => Features::host(),
            Some(("arch", "armv8-a")) => Features::BASELINE,
            Some(("arch", name)) if is_in(VERSIONS, name) => with_lse,
            Some(("cpu", name)) if is_in(WITHOUT_LSE, name) => Features::BASELINE,
            Some(("cpu", name)) if is_in(WITH_LSE, name) => with_lse,
            _ => return None,
        };
        for change in changes.split('+').skip(usize::from(changes.is_empty() || changes.starts_with('+'))) {
            features = match change {
                "lse" => features.with(Feature::Lse),
                "nolse" => features.without(Feature::Lse),
                "fp" | "simd" => features,
                _ => is_in(UNUSED_ON_AARCH64, change.strip_prefix("no").unwrap_or(change)).then_some(features)?,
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
