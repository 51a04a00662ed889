//! The preprocessor's tests: tables of sources with the tokens or the diagnostics that they must give.

use std::fs;

use super::*;
use crate::options::{MacroOption, Standard};

fn start(options: &Options, path: &Path, source: &[u8]) -> Preprocessor {
    let features = Features {
        has_builtin: |name| name == "__builtin_trap",
        has_attribute: |name| name == "packed",
        has_c_attribute: |name| if name == "gnu::packed" { 7 } else { 0 },
    };
    Preprocessor::new(options, path, source.to_vec(), features)
}

/// The tokens, a space apart, and the diagnostics.
fn run_at(options: &Options, path: &Path, source: &[u8]) -> (String, String) {
    let mut preprocessor = start(options, path, source);
    let tokens: Vec<_> =
        std::iter::repeat_with(|| preprocessor.next()).take_while(|it| it.kind != TokenKind::End).collect();
    let spellings: Vec<_> = tokens.iter().map(|token| preprocessor.session.symbols.text(token.symbol)).collect();
    (spellings.join(" "), preprocessor.session.render_diagnostics(false))
}

fn run(source: impl AsRef<[u8]>) -> (String, String) {
    run_at(&Options::default(), Path::new("a.c"), source.as_ref())
}

const EXPANSIONS: &[(&str, &str)] = &[
    (
        "a+++++b->c...d<<=e%:%:<:1.e+5x .5 1'0 u8\"s\" L'\\''",
        r#"a ++ ++ + b -> c ... d <<= e %:%: <: 1.e+5x .5 1'0 u8"s" L'\''"#,
    ),
    ("in\\\nt x/\\\n* c *\\\n/y \"a\\ \r\nb\" // c \\\nd\ne", "int x y \"ab\" e"),
    ("\u{feff}#define A \\\r\n 1\r\nA\r#define B 2\rB", "1 2"),
    ("/*/ a */ b /**/ c", "b c"),
    ("#define caf\\u00e9 1\ncafé $x", "1 $x"),
    ("#define A A B\n#define B A B\nA", "A A B"),
    ("#define f(x) x*g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g"),
    ("#define f(x) x\nf f\n(1) f(f)(2) f(f(f(3)))", "f 1 f ( 2 ) 3"),
    ("#define f(x) [x]\n#define open f(open\nopen)", "[ open ]"),
    ("#define f() 1\n#define g (x) 2\nf() g", "1 ( x ) 2"),
    ("#define f(a,b) a b\nf(1,\n#if 0\n2\n#else\n3\n#endif\n)", "1 3"),
    ("#define s(x) #x\ns(  a  +\n\"b\\n\"'\"' ) s() s(\\n)", r#""a + \"b\\n\"'\"'" "" "\n""#),
    ("#define s(x) #x\n#define t(x) s(x)\n#define E\n#define p(a,b) [a b]\nt(1 E+) t(p(,2))", r#""1 +" "[ 2]""#),
    ("#define c(a,b,d) a##b##d\nc(1,2,3) c(,x,) c(,,) c(<,<,=) c(a b,,c d) c(L,,'x')", "123 x <<= a bc d L'x'"),
    ("#define A 1\n#define AB 2\n#define c(a,b) a##b a\nc(A,B)\n#define H # ## #\nH", "2 1 ##"),
    ("#define w(x) L ## #x\nw(a)", "L\"a\""),
    ("#define p(f,...) (f,##__VA_ARGS__)\np(1) p(1,) p(1,2,3)", "( 1 ) ( 1 , ) ( 1 , 2 , 3 )"),
    ("#define p(rest...) (0, ## rest) #rest\np() p(1, 2)", "( 0 ) \"\" ( 0 , 1 , 2 ) \"1, 2\""),
    ("#define E\n#define o(...) [__VA_OPT__((a) __VA_ARGS__)]\no() o(E) o(1)", "[ ] [ ] [ ( a ) 1 ]"),
    ("#define o(x,...) k##__VA_OPT__(a x##x)##b #__VA_OPT__(x  x)\no(,1) o(1) o(2,3)", r#"ka b "" kb "" ka 22b "2 2""#),
    ("#define d(x) x x\nd(__COUNTER__) __COUNTER__", "0 0 1"),
    (
        "#define L __LINE__\n\\\nL\n#line 40 \"x\\\\y.c\"\nL __FILE__\n# 7 \"z/w.c\" 2\nL __FILE_NAME__",
        r#"3 40 "x\\y.c" 7 "w.c""#,
    ),
    ("#if 0\ndon't\n#if 1\n#else\n#endif\n\"/*\"\n/*\n#else\n*/\n#elif 1\na\n#elif 1/0\n#else\nb\n#endif", "a"),
    ("#define A\n#ifdef B\n#elifndef A\n /**/ %: elifdef A\nyes\n#endif", "yes"),
    ("#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA _Pragma(\"pop_macro(\\\"A\\\")\") A", "A 1"),
    ("#define N 2\n#pragma omp for\n#define i(x) x\ni(a _Pragma(\"pack(N)\")) b", "a pack(2) pack ( 2 )  b"),
    ("__has_builtin(__builtin_trap) __has_attribute(__packed__) __has_c_attribute(gnu::__packed__)", "1 1 7"),
    ("__has_warning(\"-W\" \"x\") __has_declspec_attribute(x) __is_identifier(x) __is_identifier(int)", "0 0 1 0"),
    (
        "a.b..c.5 1.a 1+2 1e+2 0xe-1 <<1 >>=2 %:% %= %> :> -0 /=",
        "a . b . . c .5 1.a 1 + 2 1e+2 0xe-1 << 1 >>= 2 %: % %= %> :> - 0 /=",
    ),
    ("#define f(a,b) b a __LINE__\nf(__LINE__,\n__LINE__) \\\n__LINE__", "3 2 2 4"),
    ("__has_include(<stddef.h>) __has_include(\"no//ne.h\") __has_feature(c_atomic) __has_feature(x)", "1 0 1 0"),
    ("__is_target_os(linux) __is_target_os(darwin) __is_target_arch(mips) __is_target_environment(GNU)", "1 0 0 1"),
    ("#define H <iso646.h>\n#include H\n#\nand", "&&"),
];

#[test]
fn sources_give_their_tokens() {
    for (source, tokens) in EXPANSIONS {
        assert_eq!(run(source), (tokens.to_string(), String::new()), "{source}");
    }
}

#[test]
fn printed_text_reads_back_as_the_same_tokens() {
    let merging = "#define i(x) x\ni(+)i(+) i(a)i(b) i(1e)i(+) i(/)i(*) i(.)i(1) i(L)i('a') i(<)i(:)\ni(#) define X\nX";
    for source in EXPANSIONS.iter().map(|case| case.0).chain([merging]) {
        let printed = start(&Options::default(), Path::new("a.c"), source.as_bytes()).print(true);
        let options = Options { preprocessed: true, ..Options::default() };
        assert_eq!(run_at(&options, Path::new("a.i"), &printed), run(source), "{source}");
    }
}

#[test]
fn conditions_hold() {
    let conditions = [
        "1 + 2 * 3 == 7 && (1 | 6 & 3 ^ 8) == 11 && 7 - 2 - 1 == 4",
        "-1 < 0 && -1 > 0u && (1 ? -1 : 0u) > 0 && 0xffffffffffffffff > 0",
        "-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1u == -4 && 1 << 63 < 0 && 1 << 64 == 0",
        "(1 || 1 / 0) && !(0 && 1 % 0) && (0 ? 1 / 0 : 1 ? 2 : 3) == 2",
        "(-0x7fffffffffffffff - 1) / -1 < 0",
        "'\\377' == (defined __CHAR_UNSIGNED__ ? 255 : -1)",
        "'a' == 97 && '\\n' == 10 && 'ab' == 0x6162 && L'é' == 0xe9 && U'\\x100' == 256",
        "010 == 8 && 0b11 == 3 && 1'000ULL == 1000 && ~0 == -1",
        "defined __GNUC__ && !defined(nothing) && !nothing && !defined __SSE3__ && defined __has_include",
    ];
    for condition in conditions {
        assert_eq!(run(format!("#if {condition}\nyes\n#endif")), ("yes".into(), String::new()), "{condition}");
    }
}

#[test]
fn faults_are_reported_with_their_place() {
    let cases: &[(&[u8], &str, &str)] = &[
        (b"a\n /* b", "unterminated comment", "a.c:2:2"),
        (b"x \"abc", "missing terminating \" character", "a.c:1:3"),
        (b"a \\\n @", "stray '@'", "a.c:2:2"),
        (b"x\xe9", "stray '\\xe9'", "a.c:1:2"),
        (b"#if 1\n", "#if without #endif", "a.c:1:2"),
        (b"#endif", "#endif without #if", "a.c:1:2"),
        (b"#if 0\n#else\n#elif 1\n#endif", "#elif after #else", "a.c:3:2"),
        (b"#if 1 +\n#endif", "expected a value", "a.c:1:8"),
        (b"#if 1 / 0\n#endif", "division by zero", "a.c:1:7"),
        (b"#if 1.5\n#endif", "not an integer", "a.c:1:5"),
        (b"#frob", "unknown directive '#frob'", "a.c:1:2"),
        (b"#error don't", "#error don't", "a.c:1:2"),
        (b"#include <none.h>", "cannot find the header 'none.h'", "a.c:1:2"),
        (b"#define f(a,a)", "duplicate macro parameter", "a.c:1:13"),
        (b"#define f(a) #b", "'#' is not followed", "a.c:1:14"),
        (b"#define f a ##", "'##' cannot be", "a.c:1:15"),
        (b"#define f(a) a\nf(1", "unterminated call of macro 'f'", "a.c:2:1"),
        (b"#define f(a) a\nf(1,2)", "takes 1 argument, but is given 2", "a.c:2:1"),
        (b"#define f(a) a##+\nf(-)", "pasting '-' and '+'", "a.c:2:1"),
        (b"#define A 1\n#define A 2", "'A' is redefined", "a.c:2:9"),
        (b"#define A @\n#define B A\nB", "expanded from macro 'A'", "a.c:1:11"),
        (b"#line 9 \"b.y\"\n@", "stray", "b.y:9:1"),
    ];
    for (source, message, place) in cases {
        let (_, report) = run(source);
        assert!(report.contains(message) && report.contains(place), "{}:\n{report}", source.escape_ascii());
    }
}

#[test]
fn a_long_line_gives_a_short_report() {
    let (_, report) = run(" ".repeat(1 << 20) + "@" + &" ".repeat(1 << 20));
    assert!(report.contains("a.c:1:1048577") && report.len() < 1000, "{report}");
}

#[test]
fn limits_are_named() {
    let nest = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    let cases = [
        (format!("#define f(x) x\n{}", nest("f(", ")", 600)), "macro calls are nested past the limit"),
        (format!("#if {}\n#endif", nest("(", ")", 5000)), "condition is nested past the limit"),
        (nest("__has_attribute(", ")", 5000), "built-in macros are nested past the limit"),
        (
            format!("#define f(x) x x x x x x x x x x x x x x x x x\n{}", nest("f(", ")", 9)),
            "expansion exceeds the limit",
        ),
    ];
    for (source, message) in cases {
        let (_, report) = run(source);
        assert!(report.contains(message), "{message}: {report}");
    }
}

#[test]
fn warning_flags_and_pragmas_decide_severity() {
    let ignoring = "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wcpp\"\n";
    let cases: &[(&[&str], String, &str)] = &[
        (&[], "#warning w".into(), "warning: #warning w [-Wcpp]"),
        (&["error"], "#warning w".into(), "error: #warning w [-Wcpp]"),
        (&["no-error=cpp", "error"], "#warning w".into(), "warning: #warning w [-Wcpp]"),
        (&["no-cpp"], "#warning w".into(), ""),
        (&[], "#pragma x".into(), ""),
        (&["all"], "#pragma x".into(), "warning: unknown pragma 'x' is ignored [-Wunknown-pragmas]"),
        (&["no-unknown-pragmas", "all"], "#pragma x".into(), ""),
        (&[], format!("{ignoring}#warning 1\n#pragma GCC diagnostic pop\n#warning 2"), "warning: #warning 2 [-Wcpp]"),
        (&[], "# 1 \"system.h\" 3\n#warning w".into(), ""),
    ];
    for (flags, source, first_line) in cases {
        let options = Options { warnings: flags.iter().map(|flag| flag.to_string()).collect(), ..Options::default() };
        let (_, report) = run_at(&options, Path::new("a.c"), source.as_bytes());
        assert_eq!(report.lines().next().unwrap_or(""), *first_line, "{flags:?} {source}");
    }
}

#[test]
fn options_define_macros_and_choose_the_dialect() {
    let macros = ["A", "B=2", "f(x)=x=B", "C"].map(|text| MacroOption::Define(text.into()));
    let macros = macros.into_iter().chain([MacroOption::Undefine("C".into())]).collect();
    let options =
        Options { macros, standard: Standard::C99, strict: true, source_date: Some(86_399), ..Options::default() };
    let (tokens, _) = run_at(&options, Path::new("a.c"), b"A f(3) C linux ??( __STDC_VERSION__ __DATE__ __TIME__");
    assert_eq!(tokens, "1 3 = 2 C linux [ 199901L \"Jan  1 1970\" \"23:59:59\"");
    let c89 = Options { standard: Standard::C89, strict: true, ..Options::default() };
    assert_eq!(run_at(&c89, Path::new("a.c"), b"1 //**/ 2 // 3").0, "1 / 2");
    assert_eq!(start(&options, Path::new("a.c"), b"asm").next().kind, TokenKind::Identifier);
    assert_eq!(start(&Options::default(), Path::new("a.c"), b"asm").next().kind, TokenKind::Asm);
}

#[test]
fn files_are_found_and_read() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    let files = [
        ("one/x.h", "one\n#include_next <x.h>"),
        ("two/x.h", "two __INCLUDE_LEVEL__"),
        ("once.h", "#pragma once\nonce"),
        ("guard.h", "#if !defined(G)\n#define G\nguard\n#endif\n"),
        ("tail.h", "#ifndef T\n#define T\n#endif\ntail"),
        ("else.h", "#ifndef E\n#define E\n#else\nagain\n#endif"),
        ("forced.h", "#define FORCED forced"),
        ("self.h", "#include \"self.h\""),
        ("fork.h", "#if __INCLUDE_LEVEL__ < 99\n#include __FILE__\n#include __FILE__\n#endif"),
        ("data", "AB\n"),
        ("empty", ""),
    ];
    for (name, text) in files {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), text).unwrap();
    }
    let include_directories = vec![path("one"), path("one"), path("two")];
    let options = Options { include_directories, forced_includes: vec![path("forced.h")], ..Options::default() };
    let twice = |name: &str| format!("#include \"{name}\"\n#include \"one/../{name}\"\n");
    let cases = [
        ("FORCED\n#include <x.h>".to_owned(), "forced one two 2"),
        (twice("once.h"), "once"),
        (twice("guard.h") + "#undef G\n" + &twice("guard.h"), "guard guard"),
        (twice("tail.h") + &twice("else.h"), "tail tail again"),
        (
            "#embed \"data\" limit(1+1) prefix(0,) suffix(,(1))\n#embed \"empty\" if_empty(x)".into(),
            "0 , 65 , 66 , ( 1 ) x",
        ),
        (
            "__has_embed(\"data\") __has_embed(\"empty\") __has_embed(\"data\" a::b(1)) __has_embed(<data>)".into(),
            "1 2 0 0",
        ),
    ];
    for (source, tokens) in cases {
        assert_eq!(run_at(&options, &path("a.c"), source.as_bytes()), (tokens.into(), String::new()), "{source}");
    }
    assert!(run_at(&options, &path("a.c"), b"#include \"self.h\"").1.contains("past the limit of 200"));
    assert!(run_at(&options, &path("a.c"), b"#include \"fork.h\"").1.contains("past the limit of 100000"));
}

#[test]
fn any_soup_of_fragments_ends_without_a_panic() {
    let fragments: Vec<&str> = "\n|\n|\n#define f(x,...) |\n#define g |\n#if |\n#elif |\n#else|\n#endif|\n#line |\n#pragma |\
        \n#embed |\n#include |f|f(|g|x|(|)|)|,|#|##|__VA_OPT__(|__VA_ARGS__|_Pragma(|\"pack(g\"|__has_include(|__has_embed(|\
        limit(|defined |<|>|1|'|\"|\\|/*|*/|//| |\0|\r|é|__LINE__"
        .split('|')
        .collect();
    let mut state = 1u64;
    let mut pick = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        fragments[(state >> 33) as usize % fragments.len()]
    };
    for _ in 0..600 {
        let source: String = (0..40).map(|_| pick()).collect();
        let mut preprocessor = start(&Options::default(), Path::new("a.c"), source.as_bytes());
        assert!((0..100_000).any(|_| preprocessor.next().kind == TokenKind::End), "{source:?}");
        preprocessor.session.render_diagnostics(false);
    }
}
