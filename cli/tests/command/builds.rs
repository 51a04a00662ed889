//! What build systems ask of a compiler besides code: who it is, preprocessed text, and the other spellings of flags.

use crate::Scratch;

const LAID_OUT: &str = r#"/* head
 * and more */
#define WRAP(...) __VA_ARGS__
#define ENTRY(name, n) name n
#define NOTHING
#define SECTIONS *(.data..percpu) a\b 'x'y
WRAP(ENTRY(name, 1))
   WRAP(a,
     b) c
NOTHING   x
  NOTHING NOTHING y /* between */ z
a \
b
q /* across
 */ r // to the end
SECTIONS a..b x"y" -NOTHING- +WRAP(+)
	tab __LINE__
#include "part.h"
WRAP /* no call */ ;
#if 0
/* skipped */
#endif
end /* tail */
"#;

#[test]
fn preprocessed_text_is_laid_out_as_by_gcc() {
    let scratch = Scratch::with(&[("t.c", LAID_OUT), ("part.h", "\n  inner /* last */\n")]);
    for flags in ["", "-P", "-C", "-C -P"] {
        // Only gcc marks its own sources of macros, which it numbers from 0.
        let text = |compiler| scratch.run(&format!("{compiler} -E -nostdinc {flags} t.c | grep -v '^# 0'"));
        assert_eq!(text("luffer cc"), text("gcc"), "{flags}");
    }
}

#[test]
fn line_markers_name_files_that_exist() {
    let names = r#"luffer cc -E main.c | sed -n 's/^# [0-9]* "\(.*\)".*/\1/p' | sort -u"#;
    let script = format!("for name in $({names}); do test -f $name || echo $name; done");
    Scratch::with(&[]).expect(&[(&script, "<built-in>")]);
}

#[test]
fn definitions_are_shown_in_their_place() {
    let scratch = Scratch::with(&[("t.c", "#define A(x, y) x  +y\nA(1, 2)\n#undef A\nA linux __STDC__\n")]);
    scratch.expect(&[
        ("luffer cc -E -P -dD t.c | tail -4", "#define A(x,y) x +y\n1 +2\n#undef A\nA 1 1"),
        ("luffer cc -E -dD -DB=7 t.c | grep -c 'define B 7\\|define __luffer__'", "2"),
        ("luffer cc -E -P -undef t.c | tail -1; luffer cc -E -dM -undef t.c | grep -v __STDC || true", "A linux 1"),
        ("luffer cc -E -dD main.c -o m.i; luffer cc -C -dD m.i twice.c; ./a.out", "42"),
    ]);
}

#[test]
fn every_answer_names_one_version_of_clang() {
    let macros = "echo __clang_major__.__clang_minor__.__clang_patchlevel__ | luffer cc -E -P - | tr -d ' '";
    let scratch = Scratch::with(&[]);
    let version = scratch.run(macros);
    let first_number = "grep -m1 'clang version' | grep -o '[0-9][0-9.]*' | head -1";
    scratch.expect(&[
        (&format!("luffer cc --version | {first_number}"), version.trim()),
        (&format!("luffer cc -v 2>&1 | {first_number}"), version.trim()),
        ("luffer cc -dumpversion", version.trim()),
        (concat!("luffer cc --version | grep -c 'Luffer ", env!("CARGO_PKG_VERSION"), "'"), "1"),
    ]);
}

#[test]
fn flags_have_their_other_spellings() {
    let scratch = Scratch::with(&[
        ("root/inner/a.h", "found"),
        ("first.h", "#define F f"),
        ("site.cfg", "# -DA=3 is out\n-DA=1 \\\n  -DB=2\n"),
    ]);
    let expand = |flags: &str, text: &str| scratch.run(&format!("printf '{text}' | luffer cc -E -P {flags} -"));
    let headers = "__has_include(<stdarg.h>) __has_include(<stdio.h>)";
    for (flags, text, tokens) in [
        ("--define-macro A=1 --define-macro=B --undefine-macro B --include first.h", "A B F", "1 B f"),
        ("--include-directory=root/inner --std c99", "#include <a.h>\\n__STDC_VERSION__", "found\n199901L"),
        ("--sysroot=root -I=/inner", "#include <a.h>", "found"),
        ("-iprefix root/ -iwithprefix inner", "#include <a.h>", "found"),
        ("-iprefix root/in -iwithprefixbefore ner", "#include <a.h>", "found"),
        ("-nostdinc -iwithprefix include", headers, "1 0"),
        ("-nostdlibinc", headers, "1 0"),
        ("-nobuiltininc", headers, "0 1"),
        ("--config ./site.cfg -UB", "A B", "1 B"),
        ("-Os", "__OPTIMIZE_SIZE__", "1"),
        ("-Os --optimize=2", "__OPTIMIZE_SIZE__ __OPTIMIZE__", "__OPTIMIZE_SIZE__ 1"),
        ("-ffp-model=fast", "__FAST_MATH__", "1"),
        ("-ffast-math -ffp-model=precise", "__FAST_MATH__", "__FAST_MATH__"),
        ("-pthreads", "_REENTRANT", "1"),
        ("-fno-asm", "__is_identifier(asm) __is_identifier(__asm__) __is_identifier(inline)", "1 0 0"),
        ("-ftrigraphs", "??(", "["),
    ] {
        assert_eq!(expand(flags, text).trim(), tokens, "{flags}");
    }
    scratch.expect(&[(
        "luffer cc main.c twice.c -rpath /opt/here --output p -static-libstdc++; ./p; readelf -d p | grep -c /opt/here",
        "42\n1",
    )]);
    scratch.expect_refusals(&[
        ("luffer cc main.c --output", "'--output' needs a value"),
        ("luffer cc -c main.c -iwithprefix other", "'-iprefix'"),
        ("luffer cc -c main.c --config=./none.cfg", "none.cfg"),
    ]);
}

#[test]
fn headers_are_listed_by_depth() {
    let scratch = Scratch::with(&[("t.c", "#include \"a.h\"\n#include \"twice.h\""), ("a.h", "#include \"twice.h\"")]);
    let listed = ". a.h\n.. twice.h\n. twice.h";
    scratch.expect(&[("luffer cc -H -c t.c 2>&1", listed), ("luffer cc -H -E t.c 2>&1 >/dev/null", listed)]);
}

#[test]
fn one_intrinsic_serves_both_encodings_of_vnni() {
    let source = "#include <immintrin.h>\n__m256i f(__m256i a, __m256i b) { return _mm256_dpbusd_epi32(a, a, b); }";
    let scratch = Scratch::for_x86(&[("t.c", source)]);
    let encoding = |flags| format!("luffer cc -O2 {flags} -S t.c -o - | grep -o '[^\t]*vpdpbusd'");
    scratch.expect(&[(&encoding("-mavxvnni"), "{vex} vpdpbusd"), (&encoding("-mavx512vnni -mavx512vl"), "vpdpbusd")]);
    scratch.expect_refusals(&[("luffer cc -mavx2 -c t.c", "avx512vnni")]);
}

#[test]
fn the_linker_tells_its_version() {
    Scratch::with(&[]).expect(&[("luffer cc -Wl,--version > said; head -c 6 said; test ! -e a.out", "GNU ld")]);
}

#[test]
fn flags_that_change_layout_do_as_in_gcc() {
    let program = r#"#include <stddef.h>
        #include <stdint.h>
        int printf(const char *, ...);
        struct inner { char c; long l; };
        typedef union { short s; } named;
        struct outer { char first; struct inner; named; int last; };
        #pragma pack(4)
        struct four { char c; long l; };
        #pragma pack()
        struct after { char c; long l; };
        int main(void) {
            wchar_t text[] = L"a\U0001F600";
            printf("%zu %zu %zu %zu ", sizeof(struct outer), offsetof(struct outer, last), sizeof(struct four), sizeof(struct after));
            printf("%zu %zu %x %ld %d", sizeof text, sizeof L'a', text[1], (long)WCHAR_MAX, __SIZEOF_WCHAR_T__);
        #ifdef LENT
            struct outer o = {.l = 7, .s = 8};
            printf(" %ld %d", o.l, o.s);
        #endif
        }"#;
    let scratch = Scratch::with(&[("p.c", program), ("open.c", "struct a; struct b { struct a; };")]);
    for flags in ["", "-fms-extensions -DLENT", "-fshort-wchar", "-fpack-struct=2", "-fshort-wchar -fno-short-wchar"] {
        let printed = |compiler| scratch.run(&format!("{compiler} -w {flags} p.c; ./a.out"));
        assert_eq!(printed("luffer cc"), printed("gcc"), "{flags}");
    }
    scratch.expect_refusals(&[
        ("luffer cc -fms-extensions -c open.c", "incomplete type"),
        ("luffer cc -fpack-struct=3 -c p.c", "'-fpack-struct=3'"),
    ]);
}

#[test]
fn a_precompiled_header_is_found_from_anywhere() {
    let scratch = Scratch::with(&[("out/use.c", "int main(void) { return twice(0); }")]);
    let script = "luffer cc -c twice.h -o out/twice.h.pch; cd out
        luffer cc -Werror -include-pch twice.h.pch -MD -c use.c; grep -c '/twice.h$' use.d";
    scratch.expect(&[(script, "1")]);
}
