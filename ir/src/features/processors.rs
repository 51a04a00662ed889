//! The features of the levels, of named processors and of the host.

use super::Feature::*;
use super::{Feature, Features};

/// The psABI's levels, from the lowest.
pub(super) const LEVELS: [(&str, Features); 4] = [
    ("x86-64", Features::BASELINE),
    ("x86-64-v2", Features::LEVEL_2),
    ("x86-64-v3", Features::LEVEL_3),
    ("x86-64-v4", Features::LEVEL_4),
];

const fn and(base: Features, more: &[Feature]) -> Features {
    base.union(Features::of(more))
}

const CORE_2: Features = Features::of(&[Ssse3, Cx16, Sahf]);
const WESTMERE: Features = and(Features::LEVEL_2, &[Pclmul]);
const SILVERMONT: Features = and(WESTMERE, &[Movbe, Rdrnd, Prfchw]);
const GOLDMONT: Features = and(SILVERMONT, &[Aes, Sha, Rdseed, Fsgsbase, Clflushopt, Xsaveopt, Xsavec]);
const SANDY_BRIDGE: Features = and(WESTMERE, &[Avx, Xsaveopt]);
const IVY_BRIDGE: Features = and(SANDY_BRIDGE, &[F16c, Rdrnd, Fsgsbase]);
const HASWELL: Features = IVY_BRIDGE.union(Features::LEVEL_3);
const BROADWELL: Features = and(HASWELL, &[Adx, Rdseed, Prfchw]);
const SKYLAKE: Features = and(BROADWELL, &[Aes, Clflushopt, Xsavec]);
const SKYLAKE_SERVER: Features = and(SKYLAKE, &[Clwb]).union(Features::LEVEL_4);
const CANNON_LAKE: Features = and(SKYLAKE, &[Sha, Avx512vbmi, Avx512ifma]).union(Features::LEVEL_4);
const ICE_LAKE: Features =
    and(CANNON_LAKE, &[Gfni, Vaes, Vpclmulqdq, Avx512vbmi2, Avx512vnni, Avx512bitalg, Avx512vpopcntdq]);
const SAPPHIRE_RAPIDS: Features = and(ICE_LAKE, &[Clwb, AvxVnni, Avx512bf16, Avx512fp16]);
const ALDER_LAKE: Features = and(SKYLAKE, &[Sha, Gfni, Vaes, Vpclmulqdq, Clwb, AvxVnni]);
const BARCELONA: Features = Features::of(&[Sse4a, Cx16, Popcnt, Sahf, Lzcnt, Prfchw]);
const BULLDOZER: Features = and(WESTMERE, &[Avx, Aes]).union(BARCELONA);

/// Each row's names have spaces between them.
const PROCESSORS: &[(&str, Features)] = &[
    ("k8 opteron athlon64 athlon-fx", Features::BASELINE),
    ("k8-sse3 opteron-sse3 athlon64-sse3 eden-x2", Features::of(&[Sse3])),
    ("nano nano-1000 nano-2000", Features::of(&[Ssse3])),
    ("nano-3000 nano-x2 nano-x4 eden-x4", Features::of(&[Sse41])),
    ("nocona", Features::of(&[Sse3, Cx16])),
    ("core2", CORE_2),
    ("penryn", and(CORE_2, &[Sse41])),
    ("bonnell atom", and(CORE_2, &[Movbe])),
    ("nehalem corei7 lujiazui", Features::LEVEL_2),
    ("westmere", WESTMERE),
    ("silvermont slm", SILVERMONT),
    ("goldmont goldmont-plus", GOLDMONT),
    ("tremont", and(GOLDMONT, &[Gfni, Clwb])),
    ("sandybridge corei7-avx", SANDY_BRIDGE),
    ("ivybridge core-avx-i", IVY_BRIDGE),
    ("yongfeng", Features::LEVEL_3),
    ("haswell core-avx2", HASWELL),
    ("broadwell", BROADWELL),
    ("skylake", SKYLAKE),
    ("skylake-avx512 skx", SKYLAKE_SERVER),
    ("cascadelake", and(SKYLAKE_SERVER, &[Avx512vnni])),
    ("cooperlake", and(SKYLAKE_SERVER, &[Avx512vnni, Avx512bf16])),
    ("cannonlake", CANNON_LAKE),
    ("icelake-client rocketlake", ICE_LAKE),
    ("icelake-server tigerlake", and(ICE_LAKE, &[Clwb])),
    ("sapphirerapids emeraldrapids graniterapids graniterapids-d", SAPPHIRE_RAPIDS),
    ("diamondrapids", and(SAPPHIRE_RAPIDS, &[AvxIfma])),
    ("alderlake raptorlake meteorlake gracemont", ALDER_LAKE),
    (
        "sierraforest grandridge clearwaterforest arrowlake arrowlake-s lunarlake pantherlake",
        and(ALDER_LAKE, &[AvxIfma]),
    ),
    ("knl", and(BROADWELL, &[Aes, Avx512cd])),
    ("knm", and(BROADWELL, &[Aes, Avx512cd, Avx512vpopcntdq])),
    ("amdfam10 barcelona", BARCELONA),
    ("btver1", and(BARCELONA, &[Ssse3])),
    ("btver2", and(BULLDOZER, &[Xsaveopt, F16c, Bmi, Movbe])),
    ("bdver1", BULLDOZER),
    ("bdver2", and(BULLDOZER, &[Fma, F16c, Bmi])),
    ("bdver3", and(BULLDOZER, &[Fma, F16c, Bmi, Fsgsbase, Xsaveopt])),
    ("bdver4", HASWELL.union(BULLDOZER)),
    ("znver1", and(SKYLAKE, &[Sse4a, Sha])),
    ("znver2", and(SKYLAKE, &[Sse4a, Sha, Clwb])),
    ("znver3", and(SKYLAKE, &[Sse4a, Sha, Clwb, Vaes, Vpclmulqdq])),
    ("znver4", and(ICE_LAKE, &[Sse4a, Clwb, Avx512bf16])),
    ("znver5", and(ICE_LAKE, &[Sse4a, Clwb, Avx512bf16, AvxVnni])),
];

pub(super) fn named(name: &str) -> Option<Features> {
    LEVELS.iter().chain(PROCESSORS).find(|row| row.0.split(' ').any(|known| known == name)).map(|row| row.1)
}

#[cfg(target_arch = "aarch64")]
pub(super) fn host() -> Features {
    Features::of(if std::arch::is_aarch64_feature_detected!("lse") { &[Lse] } else { &[] })
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn host() -> Features {
    Features::BASELINE
}

/// `cpuid` takes microseconds in a virtual machine, so it is asked once.
#[cfg(target_arch = "x86_64")]
pub(super) fn host() -> Features {
    static HOST: std::sync::LazyLock<Features> = std::sync::LazyLock::new(detect);
    *HOST
}

#[cfg(target_arch = "x86_64")]
fn detect() -> Features {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    macro_rules! detected {
        ($($feature:ident $name:tt)*) => { 0 $(| u64::from(is_x86_feature_detected!($name)) << $feature as u32)* };
    }
    // The standard library also checks that the system saves the wide registers.
    let mut present = detected! {
        Sse3 "sse3" Ssse3 "ssse3" Sse41 "sse4.1" Sse42 "sse4.2" Sse4a "sse4a" Popcnt "popcnt" Crc32 "sse4.2"
        Cx16 "cmpxchg16b" Xsave "xsave" Avx "avx" Avx2 "avx2" Fma "fma" F16c "f16c" Bmi "bmi1" Bmi2 "bmi2" Lzcnt "lzcnt"
        Movbe "movbe" Adx "adx" Aes "aes" Pclmul "pclmulqdq" Sha "sha" Gfni "gfni" Vaes "vaes" Vpclmulqdq "vpclmulqdq"
        Rdrnd "rdrand" Rdseed "rdseed" Xsaveopt "xsaveopt" Xsavec "xsavec" AvxVnni "avxvnni" AvxIfma "avxifma"
        Avx512f "avx512f" Avx512vl "avx512vl" Avx512bw "avx512bw" Avx512dq "avx512dq" Avx512cd "avx512cd"
        Avx512vbmi "avx512vbmi" Avx512vbmi2 "avx512vbmi2" Avx512vnni "avx512vnni" Avx512ifma "avx512ifma"
        Avx512bitalg "avx512bitalg" Avx512vpopcntdq "avx512vpopcntdq" Avx512bf16 "avx512bf16" Avx512fp16 "avx512fp16"
    };
    // It has no names for these. Every x86-64 has the first leaf, and every one with AVX2 the second.
    let extended = __cpuid(0x8000_0001).ecx;
    let structured = if is_x86_feature_detected!("avx2") || __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 };
    let bits = [(Sahf, extended), (Prfchw, extended >> 8), (Fsgsbase, structured)];
    for (feature, bit) in bits.into_iter().chain([(Clflushopt, structured >> 23), (Clwb, structured >> 24)]) {
        present |= u64::from(bit & 1) << feature as u32;
    }
    // A virtual machine may show a feature and hide one that it builds on.
    let absent = Feature::ALL.iter().filter(|feature| present & feature.bit() == 0);
    absent.fold(Features(present), |set, &feature| set.without(feature))
}
