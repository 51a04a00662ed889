//! What is refused, and where.

use luffer_frontend_llvm::{parse, parse_for};
use luffer_ir::TargetInfo;

const REFUSED: &[(&str, &str)] = &[
    ("BC\u{c0}", "1:3: error: unexpected byte"),
    ("target triple = \"aarch64_be-linux-gnu\"", "1:17: error: the target `aarch64_be-linux-gnu` is not supported"),
    ("target triple = \"arm64-apple-macosx\"", "1:17: error: the target `arm64-apple-macosx` is not supported"),
    (
        "target triple = \"aarch64-linux\"\ndefine void @f(ptr byval(i64) %p) {\nret void\n}",
        "2:13: error: passing a `byval`",
    ),
    (
        "target triple = \"aarch64-linux\"\ndefine void @f(<4 x i8> %v) {\nret void\n}",
        "2:13: error: passing a vector of",
    ),
    (
        "target triple = \"aarch64-linux\"\ndefine void @f(i8, ptr sret(i8)) {\nret void\n}",
        "2:13: error: passing an `sret`",
    ),
    (
        "target triple = \"aarch64-linux\"\ndefine void @f() {\ncall void @llvm.x86.sse2.pause()\nret void\n}",
        "3:1: error: the intrinsic",
    ),
    (
        "target triple = \"aarch64-linux\"\nattributes #0 = { \"target-features\"=\"-neon\" }",
        "2:19: error: the target feature `-neon`",
    ),
    (
        "define void @f(ptr %p, ...) {\nmusttail call void (ptr, ...) @f(ptr %p, ...)\nret void\n}",
        "2:42: error: `musttail` in a variadic function is not supported",
    ),
    ("@f = ifunc void (), ptr null", "1:21: error: an `ifunc` must name a function"),
    ("@g = global ptr addrspace(1) null", "1:17: error: an address space is not supported"),
    ("@g = global ptr @h", "1:17: error: `@h` is not declared"),
    ("@g = global [2 x i8] c\"abc\"", "1:22: error: the string does not fit its type"),
    ("%t = type { %t }\n@g = global %t zeroinitializer", "2:1: error: the type holds itself"),
    ("%a = type i8\n%a = type <2 x %a>\n@g = global %a undef", "2:11: error: the type `%a` is already defined"),
    ("declare void @f() naked", "1:19: error: `naked` is not supported"),
    ("declare void @f(ptr newly_invented)", "1:21: error: `newly_invented` is not supported"),
    ("declare void @f(i64 alignstack(16))", "1:17: error: `alignstack` on a parameter is not supported"),
    ("attributes #0 = { nounwind safestack }", "1:28: error: `safestack` is not supported"),
    ("attributes #0 = { alignstack=32 }", "1:19: error: `alignstack` of more than 16 bytes is not supported"),
    ("attributes #0 = { \"split-stack\" }", "1:19: error: the attribute `\"split-stack\"` is not supported"),
    ("attributes #0 = { \"use-soft-float\"=\"true\" }", "1:19: error: the attribute `\"use-soft-float\"` is not"),
    ("attributes #0 = { \"target-features\"=\"+cx8,-sse2\" }", "1:19: error: the target feature `-sse2` is not"),
    ("@g = global i8 0, code_model \"large\"", "1:19: error: `code_model` is not supported"),
    ("@g = global i8 0, !exclude !{}", "1:19: error: the metadata `!exclude` is not supported"),
    ("@g = global i8 0, comdat($h)", "1:26: error: the comdat `$h` is not defined"),
    ("$g = comdat largest", "1:13: error: a comdat of the kind `largest` is not supported"),
    ("!llvm.dependent-libraries = !{!0}\n!0 = !{!\"m\"}", "1:29: error: the metadata `!llvm.dependent-libraries` is"),
    (
        "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 4}",
        "2:16: error: the module flag `Code Model` is",
    ),
    ("define coldcc void @f() {\nret void\n}", "1:20: error: a `coldcc` function that is not internal is not"),
    (
        "define void @f(<6 x float> %x) \"target-features\"=\"+avx\" {\nret void\n}",
        "1:13: error: passing a vector of this length and lane, except to and from an internal function, is not",
    ),
    (
        "define void @f(<8 x i64> %x) \"target-cpu\"=\"x86-64-v4\" \"min-legal-vector-width\"=\"0\" {\nret void\n}",
        "1:13: error: passing a vector whose registers depend on how the processor is tuned, except",
    ),
    ("define <{i8, i64, i64, i64}> @f() {\nunreachable\n}", "1:30: error: passing a result that is too large"),
    (
        "declare void @g() returns_twice\ndefine void @f() personality ptr @g {\n  invoke void @g() to label %a unwind label %b\n\
         a:\n  ret void\nb:\n  %e = landingpad { ptr, i32 } cleanup\n  ret void\n}",
        "3:3: error: an `invoke` of a function that returns twice is not supported",
    ),
    ("define void @f() {\n  call void @llvm.scmp(i8 1, i8 2)\n}", "2:3: error: expected a result of at least two bits"),
    (
        "define void @f() {\n  %x = bitcast <4096 x i64> undef to <2048 x i128>\n}",
        "2:8: error: a vector that is cast or passed is wider than the limit of 4096 bits",
    ),
    ("@a = alias i8, ptr @a", "1:1: error: an alias must name a function or global"),
    ("define ghccc void @f() {\nret void\n}", "1:8: error: the calling convention `ghccc` is not supported"),
    ("define half @f() {\nunreachable\n}", "1:13: error: a value of the type `half` is not supported"),
    (
        "define void @f() {\n  call void @llvm.x86.xend()\n  ret void\n}",
        "2:3: error: the intrinsic `llvm.x86.xend` is not supported",
    ),
    ("define i32 @f(i8 %x) {\n  ret i32 %x\n}", "2:11: error: this value does not have the type that is given for it"),
    ("define i32 @f() {\n  ret i32 %x\n}", "2:11: error: `%x` is not defined before this use"),
    (
        "define void @f(i8 %x) {\n  %y = fadd i8 %x, 1\n  ret void\n}",
        "2:3: error: this instruction is not valid: expected floats, found i8",
    ),
    ("define void @f() {\n  br label %nowhere\n}", "2:12: error: there is no such block"),
    ("define void @f() {\n  %x = add i8 1, 1\n}", "3:1: error: expected an instruction, found `}`"),
];

#[test]
fn an_error_names_the_place_and_the_construct() {
    for (text, expected) in REFUSED {
        let error = parse_for(&TargetInfo::X86_64_LINUX, "bad.ll", text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad.ll:{expected}")), "{text}\ngave {error}");
    }
}

#[test]
fn metadata_may_go_on_the_next_line() {
    let text = |gap| format!("define void @f() {{\n  ret void{gap}, !unknown !0\n}}\n!0 = !{{}}");
    assert_eq!(parse("a.ll", text("\n")).unwrap().to_string(), parse("a.ll", text("")).unwrap().to_string());
}

const BITCODE: &[u8] = include_bytes!("../../tests/llvm/bitcode/sample-22.bc");

#[test]
fn bitcode_that_is_cut_short_is_refused_with_its_place() {
    assert!(parse("a.bc", BITCODE).is_ok());
    for length in (4..BITCODE.len()).step_by(7) {
        let error = parse("a.bc", &BITCODE[..length]).map(drop).map_err(|error| error.to_string());
        assert!(error.is_err_and(|error| error.starts_with("a.bc: error: at byte ") && error.is_ascii()), "{length}");
    }
}

#[test]
fn an_error_in_the_meaning_of_bitcode_names_the_function() {
    let mut bytes = include_bytes!("../../tests/llvm/bitcode/sample-14.bc").to_vec();
    let name = bytes.windows(6).position(|window| window == b"printf").unwrap();
    bytes[name..name + 6].copy_from_slice(b"llvm.X");
    let error = parse("a.bc", bytes).unwrap_err().to_string();
    assert!(error.starts_with("a.bc: error: in the function `describe`: ") && error.contains("llvm.X"), "{error}");
}

#[test]
fn deep_nesting_is_refused() {
    let text = format!("@g = external global {}i8{}", "[1 x ".repeat(100_000), "]".repeat(100_000));
    assert_eq!(parse("deep.ll", text).unwrap_err().message, "this nests deeper than the limit of 200");
}

#[test]
fn a_file_as_windows_saves_it_reads_alike() {
    let text = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 1 ; one more\n  ret i32 %y\n}\n";
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n").replace("  ", "\t").trim_end());
    assert_eq!(parse("a.ll", saved).unwrap().to_string(), parse("a.ll", text).unwrap().to_string());
}

#[test]
fn a_module_with_no_triple_is_for_the_target_that_is_named_or_else_the_host() {
    for target in [TargetInfo::X86_64_LINUX, TargetInfo::AARCH64_LINUX] {
        for text in ["", "target triple = \"\""] {
            assert_eq!(parse_for(&target, "a.ll", text).unwrap().target(), Some(&target));
        }
        let own = parse_for(&target, "a.ll", "target triple = \"x86_64-linux\"").unwrap();
        assert_eq!(own.target(), Some(&TargetInfo::X86_64_LINUX));
    }
    assert!(parse("a.ll", "").unwrap().target().unwrap().name.starts_with(std::env::consts::ARCH));
}
