//! `-march`, and the flags that add or take away one extension of the instruction set.
//!
//! Luffer chooses instructions by level, so an extension that is added is leave that it need not use, and one that is
//! taken away lowers the level to one without it. As with gcc, these flags outweigh `-march` on either side of them.

use crate::flags::is_in;
use luffer_ir::{Feature, FeatureChoice, Features};

/// Each group of processors, with its level and whether it has AVX.
const MODELS: [(&str, u8, bool); 4] = [
    (
        "x86-64 nocona core2 penryn bonnell atom k8* opteron* athlon64* athlon-fx amdfam10 barcelona btver1 eden-x* nano*",
        1,
        false,
    ),
    ("x86-64-v2 nehalem corei7 westmere silvermont slm goldmont* tremont lujiazui", 2, false),
    ("corei7-avx sandybridge ivybridge core-avx-i bdver* btver2", 2, true),
    (
        "x86-64-v3 x86-64-v4 haswell core-avx2 broadwell skylake* skx cascadelake cooperlake cannonlake icelake*
        tigerlake rocketlake alderlake raptorlake meteorlake arrowlake* lunarlake pantherlake gracemont sierraforest
        grandridge clearwaterforest sapphirerapids emeraldrapids graniterapids* diamondrapids knl knm znver* yongfeng",
        3,
        true,
    ),
];

/// The extensions that every function may use, and that so cannot be taken away.
const REQUIRED: &str = "sse sse2 fxsr";
/// Those that each level brings. Each of the first builds on the one before.
const VECTOR_CHAIN: [&str; 6] = ["sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2"];
const LEVEL_2: &str = "sse3 ssse3 sse4.1 sse4.2 popcnt";
const LEVEL_3: &str = "avx avx2 xsave bmi bmi2 lzcnt abm";
/// Those that Luffer uses at no level. The first kind builds on AVX.
const UNUSED_WITH_AVX: &str = "avx512* avx10* avxvnni* avxifma avxneconvert fma fma4 f16c xop";
const UNUSED: &str = "
    3dnow 3dnowa adx aes amx-* cldemote clflushopt clwb clzero crc32 cx16 enqcmd evex512 fsgsbase gfni hle hreset kl lwp
    mmx movbe movdir64b movdiri mwait mwaitx pclmul pconfig pku prefetchi prefetchwt1 prfchw ptwrite rdpid rdrnd rdseed
    rtm sahf serialize sgx sha sha512 shstk sm3 sm4 sse4a tbm tsxldtrk uintr vaes vpclmulqdq waitpkg wbnoinvd widekl
    xsavec xsaveopt xsaves
";

/// What `-march` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The machine that runs the compiler.
    Native,
    /// A level of x86-64, from 1 to 3.
    Level(u8),
}

/// The processors that a function must run on.
#[derive(Clone, Debug, Default)]
pub struct Processor {
    /// The last `-march`.
    pub model: Option<Model>,
    model_has_avx: bool,
    /// The extensions of the levels that have been taken away.
    forbidden: Vec<String>,
    /// Whether a flag other than `-march` has asked for AVX.
    asks_for_avx: bool,
}

impl Processor {
    /// The features that these flags give a function.
    pub fn features(&self) -> FeatureChoice {
        let model = self.model.map(|model| match model {
            Model::Native => Features::host(),
            Model::Level(3..) => Features::LEVEL_3,
            Model::Level(2) => Features::LEVEL_2,
            Model::Level(_) => Features::BASELINE,
        });
        let names = self.forbidden.iter().map(|name| if name == "abm" { "lzcnt" } else { name });
        names
            .filter_map(Feature::from_name)
            .fold(model.map(FeatureChoice::exactly).unwrap_or_default(), FeatureChoice::without)
    }

    /// Whether other compilers, with these flags, may pass vectors in the registers of AVX.
    pub(crate) fn has_avx(&self) -> bool {
        let rules_it_out = |name: &String| name == "xsave" || VECTOR_CHAIN[..5].contains(&name.as_str());
        (self.asks_for_avx || self.model_has_avx) && !self.forbidden.iter().any(rules_it_out)
    }

    /// Obeys `flag`, or unless `on` its `no-` form. False if it is none of this module's.
    pub(crate) fn obey(&mut self, flag: &str, on: bool) -> bool {
        let name = match flag.strip_prefix("-m") {
            Some("sse4") if on => "sse4.2",
            Some("sse4") => "sse4.1",
            Some(name) => name,
            None => return false,
        };
        if let Some(model) = name.strip_prefix("arch=") {
            return on && self.choose(model);
        }
        let is_of_a_level = is_in(LEVEL_2, name) || is_in(LEVEL_3, name);
        if on {
            self.allow(if is_in(UNUSED_WITH_AVX, name) { "avx" } else { name });
        } else if is_of_a_level {
            self.forbidden.push(name.into());
        }
        is_of_a_level || is_in(UNUSED_WITH_AVX, name) || is_in(UNUSED, name) || on && is_in(REQUIRED, name)
    }

    fn choose(&mut self, name: &str) -> bool {
        let (model, has_avx) = match MODELS.iter().find(|row| is_in(row.0, name)) {
            Some(&(_, level, has_avx)) => (Model::Level(level), has_avx),
            None if name == "native" => (Model::Native, true),
            None => return false,
        };
        (self.model, self.model_has_avx) = (Some(model), has_avx);
        true
    }

    /// Gives back an extension, and those that it builds on.
    fn allow(&mut self, name: &str) {
        let implied = &VECTOR_CHAIN[..VECTOR_CHAIN.iter().position(|&link| link == name).map_or(0, |at| at + 1)];
        let has_avx = implied.contains(&"avx");
        self.asks_for_avx |= has_avx;
        self.forbidden
            .retain(|other| other != name && !implied.contains(&other.as_str()) && !(has_avx && other == "xsave"));
    }
}
