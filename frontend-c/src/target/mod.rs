//! The table of targets: all that the front end knows of a machine and its system.

pub(crate) mod processor;

use luffer_ir::TargetInfo;

use crate::types::Type;

/// A family of processors, which has flags and built-in functions of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    X86,
    Aarch64,
}

/// A machine and system that C is translated for.
#[derive(Debug)]
pub struct Target {
    /// Its name as `gcc -dumpmachine` gives it.
    pub triple: &'static str,
    /// What the module records, which has the sizes of the types.
    pub info: TargetInfo,
    pub(crate) architecture: Architecture,
    pub(crate) wide_char: Type,
    /// Whether a bit-field with no name, or no width, aligns its record as other members do.
    pub(crate) padding_aligns: bool,
    /// A vector is aligned to its size, up to this.
    pub(crate) most_vector_alignment: u32,
    /// The same for a `_BitInt`, whose size is a multiple of that.
    pub(crate) most_precise_alignment: u32,
    /// Whether `va_list` is an array of one struct, and not that struct itself.
    pub(crate) va_list_is_array: bool,
    /// Its predefined macros.
    pub(crate) macros: &'static str,
    /// The C library's headers, relative to the root.
    pub(crate) include_directories: &'static [&'static str],
    /// Its own built-in headers, each with its name.
    pub(crate) headers: &'static [(&'static str, &'static [u8])],
    /// The names of the members of its `va_list`.
    pub(crate) va_member_names: &'static [&'static str],
    /// The names of the stack pointer, of the frame pointer, and of the register that a call leaves its return address in.
    pub(crate) stack_pointer: &'static [&'static str],
    pub(crate) frame_pointer: &'static [&'static str],
    pub(crate) link_register: &'static [&'static str],
    /// The letters of an `asm` constraint that mean memory.
    pub(crate) memory_letters: &'static str,
    /// The `-m` flags that only tune, or that grant a liberty that Luffer does not take.
    pub(crate) hint_flags: &'static str,
    /// The `-m` flags that ask for what Luffer always does.
    pub(crate) flags_that_hold: &'static str,
}

/// x86-64 Linux.
pub static X86_64_LINUX: Target = Target {
    triple: "x86_64-linux-gnu",
    info: TargetInfo::X86_64_LINUX,
    architecture: Architecture::X86,
    wide_char: Type::INT,
    padding_aligns: false,
    most_vector_alignment: u32::MAX,
    most_precise_alignment: 8,
    va_list_is_array: true,
    macros: concat!(include_str!("../../include/x86/predefined.h"), include_str!("../../include/predefined-linux.h")),
    include_directories: &["usr/local/include", "usr/include/x86_64-linux-gnu", "usr/include"],
    headers: &[
        ("cet.h", include_bytes!("../../include/x86/cet.h")),
        ("cpuid.h", include_bytes!("../../include/x86/cpuid.h")),
        ("immintrin.h", include_bytes!("../../include/x86/immintrin.h")),
        ("mm_malloc.h", include_bytes!("../../include/x86/mm_malloc.h")),
        ("mmintrin.h", include_bytes!("../../include/x86/mmintrin.h")),
        ("pmmintrin.h", include_bytes!("../../include/x86/pmmintrin.h")),
        ("smmintrin.h", include_bytes!("../../include/x86/smmintrin.h")),
        ("x86gprintrin.h", include_bytes!("../../include/x86/x86gprintrin.h")),
        ("xmmintrin.h", include_bytes!("../../include/x86/xmmintrin.h")),
        ("emmintrin.h", b"#include <xmmintrin.h>\n"),
        ("tmmintrin.h", b"#include <pmmintrin.h>\n"),
        ("nmmintrin.h", b"#include <smmintrin.h>\n"),
        ("wmmintrin.h", b"#include <xmmintrin.h>\n"),
        ("popcntintrin.h", b"#include <x86gprintrin.h>\n"),
        ("x86intrin.h", b"#include <immintrin.h>\n"),
    ],
    va_member_names: &["gp_offset", "fp_offset", "overflow_arg_area", "reg_save_area"],
    stack_pointer: &["rsp", "esp", "sp"],
    frame_pointer: &["rbp", "ebp", "bp"],
    link_register: &[],
    memory_letters: "moV<>",
    hint_flags: "
    -m8bit-idiv -maccumulate-outgoing-args -malign-stringops -mavx256-split-* -mbranch-cost=* -mbranches-within-32B-boundaries
    -minline-all-stringops -minline-stringops-dynamically -mmemcpy-strategy=* -mmemset-strategy=* -mmove-max=*
    -mprefer-avx128 -mprefer-vector-width=* -mpush-args -mstore-max=* -msse2avx -mstringop-strategy=* -mstv -mtune=* -mtune-ctrl=*
    -mvzeroupper -mieee-fp -mrecip* -mcpu=* -malign-data=* -malign-jumps=* -malign-loops=* -malign-branch* -mfancy-math-387
    -mfused-madd -mrelax-all -mskip-rax-setup -mtls-dialect=gnu2 -mfpmath=both -mfpmath=sse,387 -mfpmath=sse+387 -mgather -mscatter
    ",
    flags_that_hold: "
    -m64 -mabi=sysv -masm=att -mcmodel=small -mfpmath=sse -m80387 -mhard-float -mfp-ret-in-387 -mlong-double-80
    -m128bit-long-double -mno-ms-bitfields -mpreferred-stack-boundary=4 -mincoming-stack-boundary=4 -mtls-dialect=gnu
    -mtls-direct-seg-refs -mindirect-branch=keep -mfunction-return=keep -mharden-sls=none -mno-cld -mstack-alignment=16 -malign-double -mpc80
    -mno-mpx -mno-fentry -mstack-protector-guard=tls
    ",
};

/// AArch64 Linux.
pub static AARCH64_LINUX: Target = Target {
    triple: "aarch64-linux-gnu",
    info: TargetInfo::AARCH64_LINUX,
    architecture: Architecture::Aarch64,
    wide_char: Type::UNSIGNED,
    padding_aligns: true,
    most_vector_alignment: 16,
    most_precise_alignment: 16,
    va_list_is_array: false,
    macros: concat!(
        include_str!("../../include/aarch64/predefined.h"),
        include_str!("../../include/predefined-linux.h")
    ),
    // The second is where a cross compiler's C library is.
    include_directories: &[
        "usr/local/include",
        "usr/aarch64-linux-gnu/include",
        "usr/include/aarch64-linux-gnu",
        "usr/include",
    ],
    headers: &[],
    va_member_names: &["__stack", "__gr_top", "__vr_top", "__gr_offs", "__vr_offs"],
    stack_pointer: &["sp"],
    frame_pointer: &["x29", "fp"],
    link_register: &["x30", "lr"],
    memory_letters: "moVQ<>",
    hint_flags: "-mtune=* -moutline-atomics -mpc-relative-literal-loads -mlow-precision-* -mtls-size=* -msve-vector-bits=*",
    flags_that_hold: "
    -mabi=lp64 -mlittle-endian -mcmodel=small -mno-strict-align -munaligned-access -mtls-dialect=desc
    -mstack-protector-guard=global -mharden-sls=none -mno-fix-cortex-a53-835769 -mno-fix-cortex-a53-843419
    ",
};

impl Target {
    /// The target for an architecture, as a triple names it.
    pub fn for_architecture(name: &str) -> Option<&'static Self> {
        [&X86_64_LINUX, &AARCH64_LINUX].into_iter().find(|target| target.triple.split('-').next() == Some(name))
    }
}

/// The host's architecture, or else x86-64.
impl Default for &'static Target {
    fn default() -> Self {
        Target::for_architecture(std::env::consts::ARCH).unwrap_or(&X86_64_LINUX)
    }
}
