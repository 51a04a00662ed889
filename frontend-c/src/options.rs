//! What the command line, or an embedder, can tell the C front end.

use std::path::PathBuf;

/// An edition of the C standard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standard {
    /// C89, also called C90.
    C89,
    /// C99.
    C99,
    /// C11.
    C11,
    /// C17.
    #[default]
    C17,
    /// C23.
    C23,
}

/// A `-D` or a `-U`. They take effect in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// `NAME`, `NAME=BODY` or `NAME(PARAMETERS)=BODY`.
    Define(String),
    /// The name of a macro to remove.
    Undefine(String),
}

/// How to read a translation unit. The default is GNU C17 with the system's headers.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The machine and system to translate for.
    pub target: &'static crate::target::Target,
    /// The edition of C.
    pub standard: Standard,
    /// `-std=cNN` rather than `-std=gnuNN`: `asm`, `typeof`, `linux` and `unix` are plain names, and trigraphs work.
    pub strict: bool,
    /// `asm` and `typeof` are plain names in a GNU dialect too (`-fno-asm`).
    pub no_gnu_keywords: bool,
    /// Replace trigraphs in a GNU dialect too (`-trigraphs`).
    pub trigraphs: bool,
    /// The `-D` and `-U` options.
    pub macros: Vec<MacroOption>,
    /// Directories for `#include "..."` alone (`-iquote`).
    pub quote_directories: Vec<PathBuf>,
    /// Directories for both forms of `#include` (`-I`).
    pub include_directories: Vec<PathBuf>,
    /// Directories of system headers, searched before the standard ones (`-isystem`).
    pub system_directories: Vec<PathBuf>,
    /// Directories of system headers, searched last (`-idirafter`).
    pub late_directories: Vec<PathBuf>,
    /// Directories for `#embed` (`--embed-dir`).
    pub embed_directories: Vec<PathBuf>,
    /// Search neither the built-in nor the standard directories (`-nostdinc`).
    pub no_standard_includes: bool,
    /// Whether to search the built-in headers, whatever that says (`-nostdlibinc`, `-nobuiltininc`).
    pub built_in_headers: Option<bool>,
    /// Predefine only the macros whose names start with `__STDC` (`-undef`).
    pub only_standard_macros: bool,
    /// The diagnostics start with each header that was entered, after a dot for each level (`-H`).
    pub trace_includes: bool,
    /// The preprocessor prints the comments that are outside directives (`-C`).
    pub keep_comments: bool,
    /// The preprocessor prints each `#define` and `#undef` (`-dD`).
    pub keep_definitions: bool,
    /// The directory that stands for `/` in the standard directories (`--sysroot`).
    pub sysroot: Option<PathBuf>,
    /// Files to read before the first line (`-include`).
    pub forced_includes: Vec<PathBuf>,
    /// Files to read before those, for their macros alone (`-imacros`).
    pub macro_files: Vec<PathBuf>,
    /// The input is the output of `-E`: no macro is predefined or expanded.
    pub preprocessed: bool,
    /// The input is assembly, which only the preprocessor can read.
    pub assembly: bool,
    /// A header that cannot be found counts as a dependency, not as an error (`-MG`).
    pub allow_missing_headers: bool,
    /// Prefixes to replace in `__FILE__`, as old and new (`-fmacro-prefix-map`). The last match wins.
    pub macro_prefix_map: Vec<(String, String)>,
    /// Seconds since 1970 for `__DATE__` and `__TIME__`, instead of the clock.
    pub source_date: Option<u64>,
    /// The code will be optimised, so `__OPTIMIZE__` is defined.
    pub optimize: bool,
    /// `__OPTIMIZE_SIZE__` is defined too (`-Os`).
    pub favours_size: bool,
    /// There is no C library: library functions are not built in, and `main` is not special (`-ffreestanding`).
    pub freestanding: bool,
    /// Plain `char` is unsigned (`-funsigned-char`).
    pub unsigned_char: bool,
    /// Plain `char` is signed, even if the target's is not.
    pub signed_char: bool,
    /// `wchar_t` is `unsigned short` (`-fshort-wchar`).
    pub short_wchar: bool,
    /// The most alignment of a member where no `#pragma pack` gives one, a power of two (`-fpack-struct=`).
    pub pack: Option<u32>,
    /// A member with no name may have any structure's or union's type, and lends its members (`-fms-extensions`).
    pub unnamed_tagged_members: bool,
    /// `inline` has its GNU C89 meaning in a later standard too (`-fgnu89-inline`).
    pub gnu89_inline: bool,
    /// Library functions such as `memcpy` are always called, never expanded (`-fno-builtin`).
    pub no_builtins: bool,
    /// The same for only these functions (`-fno-builtin-NAME`).
    pub not_built_in: Vec<String>,
    /// No loop becomes a call of `memset` or `memcpy` (`-fno-tree-loop-distribute-patterns`).
    pub keep_memory_loops: bool,
    /// `sqrt` need not set `errno` (`-fno-math-errno`).
    pub no_math_errno: bool,
    /// The program may change the rounding mode and test the exception flags (`-frounding-math`).
    pub float_environment: bool,
    /// Floating operations raise exceptions only where they stand, since one may trap (`-ftrapping-math`).
    pub trapping_math: bool,
    /// Sums and products of floats may be taken in any order (`-fassociative-math`).
    pub associative_math: bool,
    /// Whether a product and a sum may be fused (`-ffp-contract=`). If that is not given, `-ffast-math` decides.
    pub contraction: Option<bool>,
    /// `-ffast-math` is in force.
    pub fast_math: bool,
    /// No pass optimises the functions, even after a link with others.
    pub unoptimized: bool,
    /// Only `always_inline` functions are inlined (`-fno-inline`).
    pub no_inlining: bool,
    /// Only functions that are marked `inline` are (`-fno-inline-functions`).
    pub inlines_only_marked: bool,
    /// No call becomes a jump unless it is `musttail` (`-fno-optimize-sibling-calls`).
    pub no_sibling_calls: bool,
    /// An access through a pointer is no proof that it is not null (`-fno-delete-null-pointer-checks`).
    pub keep_null_checks: bool,
    /// Every frame is linked through the frame pointer (`-fno-omit-frame-pointer`).
    pub frame_pointers: bool,
    /// Callers may leave the stack misaligned (`-mstackrealign`).
    pub realign_stack: bool,
    /// Nothing is kept below the stack pointer (`-mno-red-zone`).
    pub no_red_zone: bool,
    /// The defences against wrong programs (`-fstack-protector`, `-fcf-protection` and their kin).
    pub hardening: luffer_ir::Hardening,
    /// `-fstack-protector` also guards buffers of less than 8 bytes (`--param=ssp-buffer-size=`).
    pub protects_small_buffers: bool,
    /// From 1 to 3, how few of the arrays that end a struct may be used past their length (`-fstrict-flex-arrays=`).
    pub strict_flexible_arrays: u8,
    /// The least alignment of a function, in bytes (`-falign-functions=`).
    pub function_alignment: Option<u32>,
    /// The processors that the functions must run on (`-march=`, `-mno-avx` and their kin).
    pub processor: crate::flags::Processor,
    /// The model of the thread-locals that name none (`-ftls-model=`).
    pub tls_model: luffer_ir::TlsModel,
    /// `cleanup` functions run when an exception or a thread's cancellation unwinds the frame (`-fexceptions`).
    pub exceptions: bool,
    /// Signed arithmetic wraps (`-fwrapv`).
    pub wrapping: bool,
    /// Signed arithmetic that overflows traps (`-ftrapv`).
    pub traps_overflow: bool,
    /// Accesses of different types promise not to overlap (`-fstrict-aliasing`).
    pub strict_aliasing: bool,
    /// What the code checks as it runs (`-fsanitize=`). Reports of wrong addresses name lines and locals only with `locations`.
    pub sanitizers: luffer_sanitizers::Options,
    /// Tentative definitions merge with those of other units (`-fcommon`).
    pub common: bool,
    /// A variable that is initialised with zeros has them in the object file (`-fno-zero-initialized-in-bss`).
    pub stores_zeros: bool,
    /// The visibility of definitions that give none (`-fvisibility`).
    pub visibility: luffer_ir::Visibility,
    /// Give each instruction its place in the source, and describe types, functions and variables (`-g`).
    pub locations: bool,
    /// Unoptimised code stores each value of a named local, so that a debugger shows it after its last use
    /// (`-fextend-variable-liveness`).
    pub keeps_variables: bool,
    /// The warning options in order, less the `-W`: `all`, `no-unused-variable`, `error`, `error=format`.
    pub warnings: Vec<String>,
    /// Report no warnings (`-w`).
    pub no_warnings: bool,
    /// With more than one, a large file is preprocessed on a thread of its own, beside the parser.
    pub threads: usize,
    /// Show diagnostics with ANSI colours.
    pub color: bool,
    /// What has been included or embedded from pipes. Every translation under these options sees the same bytes.
    pub streams: crate::Streams,
}

impl Options {
    /// What may be done to float arithmetic. Nothing may be where the program looks at its exceptions or modes.
    pub(crate) fn float_freedom(&self) -> luffer_ir::FloatFreedom {
        let is_free = !self.trapping_math && !self.float_environment;
        let fuse = self.contraction.unwrap_or(self.fast_math);
        luffer_ir::FloatFreedom { reorder: is_free && self.associative_math, fuse: is_free && fuse }
    }

    pub(crate) fn wide_char(&self) -> crate::types::Type {
        if self.short_wchar { crate::types::Type::UNSIGNED_SHORT } else { self.target.wide_char }
    }

    pub(crate) fn char_is_signed(&self) -> bool {
        (self.target.info.char_is_signed || self.signed_char) && !self.unsigned_char
    }
}
