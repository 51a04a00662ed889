//! The gcc flags that Luffer takes without acting on them itself. One that is neither here nor obeyed is refused.
//!
//! In these tables a final `*` matches any ending.

/// Whether `flag` matches an entry of `table`, whose entries are apart by white space.
pub fn is_in(table: &str, flag: &str) -> bool {
    table
        .split_ascii_whitespace()
        .any(|entry| entry.strip_suffix('*').map_or(entry == flag, |stem| flag.starts_with(stem)))
}

/// Flags that only tune, permit or report something, so that neither they nor their `-fno-` forms can change what a
/// right program does.
const TUNING: &str = "
    -falign-* -fassociative-math -fasynchronous-unwind-tables -fcaret-diagnostics -fcx-limited-range 
    -fdebug-macro -fdebug-types-section -fdebug-default-version=* -fdebug-compilation-dir=*
    -fdefer-pop -fdiagnostics-* -fdwarf2-cfi-asm -feliminate-unused-debug-* -ferror-limit=* -fexpensive-optimizations
    -ffast-math -ffat-lto-objects -ffinite-math-only -ffp-contract=* -fgcse* -fident -finline*
    -fintegrated-as -fipa-* -fjump-tables -flto-* -fmacro-backtrace-limit=* -fmax-errors=* -fmerge-constants
    -fmessage-length=* -foptimize-sibling-calls -fpeel-loops -fplt -frandom-seed=* -freciprocal-math -frecord-gcc-switches
    -frename-registers -freorder-blocks* -fschedule-insns* -fshow-column -fsigned-zeros -fslp-vectorize -fstack-clash-protection
    -fstrength-reduce -fstrict-enums -fstrict-flex-arrays* -ftabstop=* -ftrack-macro-expansion* -ftrapping-math -ftree-*
    -funit-at-a-time -funroll-* -funsafe-math-optimizations -funswitch-loops -funwind-tables -fuse-linker-plugin
    -fvar-tracking* -fvectorize -fverbose-asm -fvisibility-inlines-hidden -fworking-directory -fzero-initialized-in-bss
    -ftls-model=* -faddrsig -fbracket-depth=* -fcrossjumping -fstandalone-debug -flimit-debug-info
    -fpch-instantiate-templates
";

/// Flags that ask for what Luffer does anyway, or allow instructions that it need not use.
const NO_CHANGE: &str = "
    -pipe -pedantic --pedantic -Qunused-arguments -no-canonical-prefixes --param=* -m64 -mtune=* -mcmodel=small
    -mfpmath=sse -masm=att -mred-zone -momit-leaf-frame-pointer -mno-omit-leaf-frame-pointer -mmmx -msse* -mssse3 -mavx*
    -mno-avx* -mno-mmx -mfma -mno-fma -mbmi* -mpopcnt -mlzcnt -maes -mpclmul -msha -mcrc32
    -mcx16 -mf16c -madx -mmovbe -mrdrnd -mxsave -mieee-fp -mno-ms-bitfields -mabi=sysv
    -fno-stack-protector -fno-stack-check -fcf-protection=none -fno-sanitize* -fno-non-call-exceptions
    -fno-short-enums -fno-short-wchar -fno-trapv -fno-signaling-nans -fno-ms-extensions -fno-openmp
    -fno-profile-* -fno-test-coverage -fno-instrument-functions -fno-merge-all-constants
    -fmerge-all-constants -fsigned-bitfields -fdollars-in-identifiers -fasm -fgnu-keywords
    -fexcess-precision=standard -fexcess-precision=fast -ffloat-store -finput-charset=UTF-8 -finput-charset=utf-8
    -fexec-charset=UTF-8 -fexec-charset=utf-8 -fextended-identifiers -ftrivial-auto-var-init=uninitialized
";

/// Defences that change no right program. Luffer has none of them, and says so, since somebody may rely on one.
pub const HARDENING: &str = "-fstack-protector* -fcf-protection* -fstack-check -fzero-call-used-regs=*";

/// Flags for the link step.
pub const LINKING: &str = "
    -Wl,* -shared -static -static-pie -static-libgcc -shared-libgcc -pie -no-pie -rdynamic -r -s -nostdlib -nostartfiles
    -nodefaultlibs -nolibc -fuse-ld=*
";

/// Flags for the link step whose value may be the next word.
pub const LINKING_WITH_VALUE: [&str; 8] = ["-Xlinker", "-l", "-L", "-T", "-u", "-z", "-e", "-B"];

/// Questions about the tool chain, which the system's compiler answers.
pub const SYSTEM_QUESTIONS: &str = "-print-* --print-*";

/// Whether `flag` can be dropped without a word.
pub fn is_harmless(flag: &str) -> bool {
    let positive = flag.strip_prefix("-fno-").map(|rest| format!("-f{rest}"));
    is_in(NO_CHANGE, flag) || is_in(TUNING, positive.as_deref().unwrap_or(flag))
}
