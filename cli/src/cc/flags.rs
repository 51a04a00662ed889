//! The gcc flags that Luffer takes without acting on them itself, each under the reason why. Those about the code of a
//! function are in [`luffer::c::flags`]. A flag that is in neither place, and is not obeyed, is refused.
//!
//! In these tables a final `*` matches any ending.

pub use luffer::c::flags::is_in;
use luffer::c::flags::positive_form;

/// These, and their `-fno-` forms, change what is reported, or the comments of an object or of assembly.
const REPORTING: &str = "
    -pedantic --pedantic -Qunused-arguments -fcaret-diagnostics -fdiagnostics-* -ferror-limit=* -fmax-errors=*
    -fmessage-length=* -fmacro-backtrace-limit=* -fshow-column -ftabstop=* -ftrack-macro-expansion* -fpermissive
    -fspell-checking -fworking-directory -fverbose-asm -fident -frecord-gcc-switches -frecord-command-line -Qn -Qy
    -Rpass* -Rno-* -fopt-info* -fansi-escape-codes -fcrash-diagnostics* -fshow-source-location -fspell-checking-limit=*
    -fcaret-diagnostics-max-lines=* -freport-bug --start-no-unused-arguments --end-no-unused-arguments
    -fpreserve-as-comments -fcanonical-system-headers -flarge-source-files -fheinous-gnu-extensions
";

/// These change how much a debugger is told, or in what form.
const DEBUGGING: &str = "
    -fdebug-macro -fdebug-types-section -fdebug-default-version=* -fdwarf2-cfi-asm -feliminate-unused-debug-*
    -flimit-debug-info -fstandalone-debug -fmerge-debug-strings -fvar-tracking*
    -gz* -gno-* -gcolumn-info -gstrict-dwarf -grecord-* -gpubnames -ggnu-pubnames -gsplit-dwarf -gsplit-dwarf=*
    -gas-loc* -gdescribe-dies -ginline-points -ginternal-reset-location-views -gstatement-frontiers -gvariable-location-views
    -gcall-site-info -gkey-instructions -gdwarf-aranges -femit-struct-debug-* -femit-class-debug-always -feliminate-dwarf2-dups
    -fdebug-info-for-profiling -fdebug-ranges-base-address -fsplit-dwarf-inlining -fforce-dwarf-frame
";

/// These say how another compiler is to go about its work, and leave the result alone.
const PROCEDURE: &str = "
    -pipe -no-canonical-prefixes --param=* -fintegrated-as -fbracket-depth=* -frandom-seed=* -ffat-lto-objects -flto-*
    -fuse-linker-plugin -faddrsig -frandom-seed -fintegrated-cc1 -fintegrated-objemitter -ftemp-file -fchecking*
    -fdiscard-value-names -fglobal-isel -fexperimental-new-pass-manager -flegacy-pass-manager -fverify-intermediate-code
    -fsplit-lto-unit -funified-lto -fwhole-program -fconstexpr-depth=* -fconstexpr-steps=* -fbinutils-version=*
    -integrated-as -no-integrated-as -no-integrated-cpp -pass-exit-codes -ffile-reproducible
    --no-default-config -fpch-deps -fpch-preprocess -fpch-validate-input-files-content -fpch-codegen -fpch-debuginfo
    -fprofile-correction -fprofile-partial-training -fprofile-values -fbranch-probabilities -fvpt
";

/// These choose between things that no right program tells apart: when a call into a library is bound, and whether
/// equal constants share their space.
const INDIFFERENT: &str = "
    -fplt -fmerge-constants -fmerge-all-constants -fdirect-access-external-data -mdirect-extern-access -fsection-anchors
";

/// These are about C++ alone.
const FOR_OTHER_LANGUAGES: &str = "
    -fvisibility-inlines-hidden* -fpch-instantiate-templates -flifetime-dse* -frtti -fthreadsafe-statics -fuse-cxa-atexit
    -fcheck-new -fgnu-unique -fsized-deallocation -faligned-new* -faligned-allocation -felide-constructors -foperator-names
    -ftemplate-* -fcxx-exceptions -fstrict-return -fstrict-vtable-pointers -fwhole-program-vtables -fabi-version=*
    -fenforce-eh-specs -fimplicit-templates -fchar8_t -nostdinc++ -nostdlib++ -stdlib=* --stdlib=* -static-libstdc++
";

/// Exactly these forms ask for what Luffer always does.
const ALREADY_SO: &str = "
    -fno-sanitize* -shared-libasan -shared-libsan -fveclib=none -fgnuc-version=4.2.1 -mno-outline
    -flax-vector-conversions -flax-vector-conversions=all -fno-openmp -fno-openmp-simd -fno-profile-* -fno-test-coverage -fsigned-bitfields
    -fno-unsigned-bitfields -fdollars-in-identifiers -fextended-identifiers -finput-charset=UTF-8
    -finput-charset=utf-8 -fexec-charset=UTF-8 -fexec-charset=utf-8 -fno-keep-inline-functions
    -fno-leading-underscore -fno-blocks -fdigraphs -fuse-init-array -fno-emulated-tls -fno-ms-compatibility -fno-declspec
    -fno-keep-static-consts -fno-keep-static-functions -funique-section-names -fno-openacc -fno-plan9-extensions -mglibc
    -fno-coverage-mapping -fno-analyzer -fno-modules -fno-autolink -rtlib=libgcc --rtlib=libgcc -unwindlib=libgcc
    --unwindlib=libgcc -fwide-exec-charset=UTF-32LE -finput-charset=utf8 -finput-charset=UTF8
";

/// The assembler's options that C can do without: they tune, report, allow instructions, or ask for what holds anyway.
const FOR_THE_ASSEMBLER: &str = "
    --noexecstack --64 -O* -I* -W -q -v --warn --no-warn --fatal-warnings -g --gdwarf* --gsframe* --compress-debug-sections*
    --nocompress-debug-sections -march=* -mtune=* -mrelax-relocations=* -mx86-used-note=* -malign-branch*
    -mbranches-within-32B-boundaries -muse-unaligned-vector-move --generate-missing-build-notes=*
";

/// Flags that overrule one another, though their names differ.
const RIVALS: [&str; 5] = [
    "-m64 -m32 -m16 -mx32",
    "-fsigned-bitfields -funsigned-bitfields",
    "-freg-struct-return -fpcc-struct-return",
    "-mhard-float -msoft-float -m80387 -mno-80387",
    "-mlong-double-*",
];

/// Flags for the link step.
pub const LINKING: &str = "
    -Wl,* -shared -static -static-pie -static-libgcc -shared-libgcc -pie -no-pie -rdynamic -r -s -nostdlib -nostartfiles
    -nodefaultlibs -nolibc -fuse-ld=* -static-libasan -static-liblsan -static-libubsan -symbolic -t -R/*
";

/// Flags for the link step whose value may be the next word.
pub const LINKING_WITH_VALUE: [&str; 8] = ["-Xlinker", "-l", "-L", "-T", "-u", "-z", "-e", "-B"];

/// Questions about the tool chain, which the system's compiler answers.
pub const SYSTEM_QUESTIONS: &str = "-print-* --print-*";

/// Whether `flag` can be dropped without a word.
pub fn is_harmless(flag: &str) -> bool {
    let tables = [REPORTING, DEBUGGING, PROCEDURE, INDIFFERENT, FOR_OTHER_LANGUAGES];
    let positive = positive_form(flag).0;
    is_in(ALREADY_SO, flag) || tables.iter().any(|table| is_in(table, &positive))
}

/// Whether an option for the assembler can be dropped for a file that never goes through one.
pub fn is_harmless_without_assembler(option: &str) -> bool {
    is_in(FOR_THE_ASSEMBLER, option)
}

/// Whether a flag that is accepted leaves nothing of an earlier one that is not.
pub fn overrules(later: &str, earlier: &str) -> bool {
    let name = |flag: &str| positive_form(flag.split('=').next().unwrap_or(flag)).0;
    let (later_name, earlier_name) = (name(later), name(earlier));
    is_in("-f* -m*", later) && later_name == earlier_name
        || RIVALS.iter().any(|rivals| is_in(rivals, later) && is_in(rivals, earlier))
}
