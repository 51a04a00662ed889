//! Every flag, attribute and pragma is a hint, or is obeyed, or is refused by name.

use crate::{CALL, Scratch};

#[test]
fn the_last_of_two_contrary_flags_wins() {
    let scratch = Scratch::for_x86(&[
        ("root.c", "double sqrt(double); double f(double x) { return sqrt(x); }"),
        ("clear.c", "void f(char *p, long n) { while (n--) *p++ = 0; }"),
        ("sum.c", "double f(double a, double b) { return b - a; } int g(int x) { return x + 1; }"),
    ]);
    for (file, first, second, sign_of_second) in [
        ("root.c", "-ffast-math", "-fno-fast-math", "ucomisd"),
        ("clear.c", "-fno-builtin", "-fbuiltin", "memset"),
        ("clear.c", "-ffreestanding", "-fhosted", "memset"),
        ("sum.c", "-march=haswell -mno-avx", "-march=haswell -mavx2", "vsubsd"),
        ("sum.c -emit-ir", "-fno-strict-overflow", "-fstrict-overflow", "nsw"),
        ("sum.c -emit-ir", "-fno-trapping-math", "-ftrapping-math", "trapping_math"),
    ] {
        let shows =
            |flags: String| scratch.run(&format!("luffer cc -O2 -S {flags} {file} -o -")).contains(sign_of_second);
        assert!(shows(format!("{first} {second}")) && !shows(format!("{second} {first}")), "{first} {second}");
    }
    for (refused, undoing) in [
        ("-fshort-enums", "-fno-short-enums"),
        ("-m32", "-m64"),
        ("-mcmodel=large", "-mcmodel=small"),
        ("-fsanitize=thread", "-fno-sanitize=all"),
    ] {
        scratch.run(&format!("luffer cc -c {refused} {undoing} sum.c"));
        scratch.expect_refusals(&[(&format!("luffer cc -c {undoing} {refused} sum.c"), refused)]);
    }
    scratch.expect(&[("luffer cc -c -fstack-protector-strong -fno-stack-protector sum.c 2>&1", "")]);
}

#[test]
fn what_is_in_no_table_is_refused() {
    let scratch = Scratch::for_x86(&[]);
    for (flags, text, words) in [
        ("-fno-toplevel-reorder", "", "'-fno-toplevel-reorder'"),
        ("-mno-sse2", "", "'-mno-sse2'"),
        ("-msseregparm", "", "'-msseregparm'"),
        ("-march=i386", "", "'-march=i386'"),
        ("-fsanitize=thread,memory -fno-sanitize=thread", "", "'-fsanitize=memory'"),
        ("-Wa,--noexecstack,--execstack", "", "'--execstack'"),
        ("", "int x __attribute__((noinit));", "'noinit'"),
        ("", "[[gnu::patchable_function_entry(2)]] void f(void);", "'patchable_function_entry'"),
        ("", "__attribute__((target(\"general-regs-only\"))) void f(void);", "'general-regs-only' in 'target'"),
        ("", "__attribute__((optimize(\"single-precision-constant\"))) void f(void);", "in 'optimize'"),
        ("", "#pragma STDC FENV_ROUND FE_UPWARD", "STDC FENV_ROUND"),
        ("", "#pragma clang section bss=\"mine\"", "clang section"),
        ("", "#pragma clang attribute push(__attribute__((weak)), apply_to = function)", "clang attribute"),
        ("", "#pragma options align=packed", "#pragma options"),
    ] {
        scratch.write("t.c", text);
        scratch.expect_refusals(&[(&format!("luffer cc -c {flags} t.c"), words)]);
    }
    let asked =
        ["noipa", "error", "tls_model", "nonnull", "stack_protect", "unavailable", "warning", "target", "noinit"];
    scratch.write("t.c", asked.map(|name| format!("__has_attribute({name}) ")).concat());
    assert_eq!(scratch.run("luffer cc -E -P t.c").trim(), "1 1 1 1 1 1 0 0 0");
}

#[test]
fn frames_stay_on_request() {
    let program = "#include <execinfo.h>
        #include <stdio.h>
        __attribute__((noinline)) int depth(void) { void *frames[32]; return backtrace(frames, 32); }
        static int inner(void) { return depth(); }
        static int outer(void) { return inner(); }
        int main(void) { printf(\"%d\", outer() - depth()); }";
    Scratch::with(&[("p.c", program)]).expect(&[
        ("luffer cc -O2 p.c; ./a.out", "0"),
        ("luffer cc -O2 -fno-inline p.c; ./a.out", "0"),
        ("luffer cc -O2 -fno-inline -fno-optimize-sibling-calls p.c; ./a.out", "2"),
        ("luffer cc -O2 -flto -fno-inline -fno-optimize-sibling-calls -c p.c; luffer cc -flto p.o; ./a.out", "2"),
        ("luffer cc -O0 -flto -c p.c; luffer cc -O2 -flto p.o; ./a.out", "2"),
    ]);
}

#[test]
fn symbols_get_what_their_attributes_ask() {
    let local = "static __thread int hits MODEL; int count(void) { return ++hits; }";
    let kept = "__attribute__((KEPT)) static char tag[] = \"needle\"; int main(void) { return 0; }";
    let calls_helper =
        "luffer cc -O2 -fPIC -c local.c \"$@\"; readelf -rW local.o | grep -c 'tls_get_addr\\|TLSDESC_CALL' || true";
    let survives = "luffer cc -fdata-sections -Wl,--gc-sections kept.c \"$@\"; grep -c needle a.out || true";
    Scratch::with(&[("local.c", local), ("kept.c", kept)]).expect(&[
        (&format!("set -- -DMODEL=; {calls_helper}"), "1"),
        (&format!("set -- -DMODEL= -ftls-model=initial-exec; {calls_helper}"), "0"),
        (&format!("set -- '-DMODEL=__attribute__((tls_model(\"initial-exec\")))'; {calls_helper}"), "0"),
        (&format!("set -- -DKEPT=used; {survives}"), "0"),
        (&format!("set -- -DKEPT=used,retain; {survives}"), "1"),
        ("echo 'int a = 0, b;' > z.c; luffer cc -fno-zero-initialized-in-bss -c z.c; nm z.o | cut -c18-", "D a\nB b"),
        ("luffer cc -falign-functions=200 -DKEPT= kept.c; nm a.out | grep -c '00 T main'", "1"),
    ]);
}

#[test]
fn a_forbidden_call_is_an_error_if_it_survives() {
    let source = "void bad(void) __attribute__((error(\"too large\")));
static inline void check(int n) { if (n > 8) bad(); }
void f(void) { check(N); }";
    let scratch = Scratch::with(&[("t.c", source)]);
    scratch.run("luffer cc -O2 -DN=8 -c t.c");
    scratch.expect_refusals(&[("luffer cc -O2 -DN=9 -c t.c", "t.c:2:46: `bad` must not be called: too large")]);
}

#[test]
fn fortified_functions_stop_an_overflow() {
    let program = "#define _GNU_SOURCE
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        char global[8], text[] = \"0123456789abcdef\";
        static void helper(char *to, int n) { memset(to, 1, n); }
        int main(int count, char **words) {
            int n = atoi(words[1]);
            char local[8], *heap = malloc(8), *varying = malloc(count + 6), *from = text + 17 - n;
            STATEMENT;
            printf(\"%.0s%.0s%.0s\", local, heap, varying);
        }";
    let scratch = Scratch::with(&[("p.c", program)]);
    for (level, statement) in [
        (1, "memcpy(global, text, n)"),
        (2, "memmove(local + 2, text, n - 2)"),
        (2, "strcpy(heap, from)"),
        (2, "sprintf(local, \"%s\", from)"),
        (2, "snprintf(heap, n, \"%d\", n)"),
        (2, "read(0, local, n)"),
        (2, "fread(global, 1, n, stdin)"),
        (2, "helper(local, n)"),
        (3, "mempcpy(varying, text, n)"),
    ] {
        scratch.run(&format!("luffer cc -O2 -g -D_FORTIFY_SOURCE={level} '-DSTATEMENT={statement}' p.c; ./a.out 8"));
        let (_, status, said) = scratch.outcome("ulimit -c 0; ./a.out 9 || echo $?");
        assert!(status == "134\n" && said.contains("buffer overflow detected"), "{statement}: {status}{said}");
    }
    let safe = "luffer cc -O2 -D_FORTIFY_SOURCE=2 '-DSTATEMENT=memcpy(local, words, 8), strcpy(*words, from)' -c p.c";
    scratch.expect(&[(&format!("{safe}; nm p.o | grep -o '[_a-z]*cpy.*'"), "strcpy")]);
}

#[test]
fn a_link_keeps_the_flags_of_each_object() {
    let null = "int f(int *p) { int x = *p; return p ? x : 77; }";
    // A function with one instruction of a later processor.
    let (function, processor, instruction, seventy_seven) = if cfg!(target_arch = "x86_64") {
        ("unsigned NAME(unsigned x, int n) { return x >> n; }", "haswell", "shrx", "$0x4d")
    } else {
        ("int NAME(int *p) { return __atomic_fetch_add(p, 1, 0); }", "armv8.1-a", "\\sldadd\\s", "#0x4d")
    };
    let library = "int one(void) { return 1; } int two(void) { return one() + 1; }";
    let count = |pattern: &str| format!("objdump -d l.so | grep -c '{pattern}' || true");
    let (compile, link) = ("luffer cc -O2 -fPIC -flto -c", "luffer cc -flto -shared -o l.so");
    let calls = count(&format!("{CALL}.*<one"));
    Scratch::with(&[("null.c", null), ("new.c", function), ("library.c", library)]).expect(&[
        (&format!("{compile} -fno-delete-null-pointer-checks null.c; {link} null.o; {}", count(seventy_seven)), "1"),
        (&format!("{compile} -DNAME=old new.c -o a.o; {compile} -DNAME=new -march={processor} new.c -o b.o"), ""),
        (&format!("{link} a.o b.o; {}; {link} -march={processor} a.o b.o; {0}", count(instruction)), "1\n1"),
        (&format!("{compile} -fsemantic-interposition library.c; {link} library.o; {calls}"), "1"),
    ]);
}

#[test]
fn the_linker_rebinds_names_under_link_time_optimisation() {
    let wrapper = "int __real_twice(int); int __wrap_twice(int x) { return __real_twice(x) + 100; }";
    Scratch::with(&[("wrap.c", wrapper), ("other.c", "int thrice(int x) { return 3 * x; }")]).expect(&[
        ("luffer cc -flto -Wl,--wrap=twice main.c twice.c wrap.c; ./a.out", "142"),
        (
            "luffer cc -O2 -flto -c *.c; luffer cc -flto -Xlinker --wrap -Xlinker twice main.o twice.o wrap.o; ./a.out",
            "142",
        ),
        ("echo --wrap=twice > options; luffer cc -flto -Wl,@options main.o twice.o wrap.o; ./a.out", "142"),
        ("luffer cc -flto -Wl,--defsym,twice=thrice main.o twice.o other.o; ./a.out", "63"),
    ]);
}

#[test]
fn both_sides_of_a_call_agree_on_where_a_wide_vector_goes() {
    let scratch = Scratch::for_x86(&[]);
    let compile = |flags: &str, text: &str| {
        let start = "typedef int V __attribute__((vector_size(32))); struct S { V v; }; V g;
            #define AVX __attribute__((target(\"avx\")))";
        scratch.write("t.c", format!("{start}\n{text}"));
        format!("luffer cc -c {flags} t.c")
    };
    for text in [
        "AVX int last(V); int f(void) { return last(g); }",
        "static int last(V v) { return v[7]; } AVX int f(void) { return last(g); }",
        "AVX struct S get(void) { return (struct S){g}; } int f(void) { return get().v[0]; }",
    ] {
        scratch.expect_refusals(&[(&compile("", text), "a vector of 32 bytes")]);
        scratch.run(&compile("-mavx2", text));
    }
    let inlined = "static inline __attribute__((always_inline)) int last(V v) { return v[7]; }";
    scratch.run(&compile("", &format!("{inlined} AVX int f(void) {{ return last(g); }}")));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn vectors_are_passed_as_gcc_passes_them() {
    let scratch = Scratch::with(&[("t.c", include_str!("vector-arguments.c"))]);
    for flag in ["sse2", "avx", "avx2", "avx512f"] {
        let can_run = luffer::ir::Feature::from_name(flag).is_none_or(|it| luffer::ir::Features::host().has(it));
        for (caller, callee) in [("gcc", "luffer cc"), ("luffer cc", "gcc")] {
            scratch.run(&format!("{callee} -m{flag} -O2 -DCALLEE -c t.c; {caller} -m{flag} -O0 t.c t.o"));
            if can_run {
                scratch.run("./a.out");
            } else {
                let note = format!("passing vectors is only compiled for {flag}, which this processor lacks\n");
                std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
            }
        }
    }
}

#[test]
fn floats_are_rearranged_only_by_leave() {
    let scratch = Scratch::for_x86(&[]);
    for (flags, before, freedom) in [
        ("-O3 -march=haswell", "", ""),
        ("-ffast-math", "", "reorder fuse "),
        ("-Ofast", "", "reorder fuse "),
        ("-Ofast -O2", "", ""),
        ("-fassociative-math", "", "reorder "),
        ("-funsafe-math-optimizations -fsigned-zeros", "", ""),
        ("-ffp-contract=fast", "", "fuse "),
        ("-ffp-contract=off -ffast-math", "", "reorder "),
        ("-ffast-math -fno-fast-math", "", ""),
        ("-ffast-math -ftrapping-math", "", ""),
        ("-ffast-math", "#pragma STDC FP_CONTRACT OFF", "reorder "),
        ("-ffast-math", "#pragma clang fp reassociate(off)", "fuse "),
        ("-ffast-math", "#pragma float_control(precise, on, push)", ""),
        ("-ffast-math", "__attribute__((optimize(\"no-fast-math\")))", ""),
        ("", "__attribute__((optimize(\"fast-math\")))", "reorder fuse "),
    ] {
        scratch.write("t.c", format!("{before}\ndouble f(double a, double b) {{ return a + b; }}"));
        let text = scratch.run(&format!("luffer cc -S -emit-ir {flags} t.c -o -"));
        assert!(text.contains(&format!("fadd {freedom}%")), "{flags} {before}: {text}");
    }
}

#[test]
fn macros_tell_of_the_features() {
    let scratch = Scratch::for_x86(&[("t.c", "__SSE2__ __SSE4_1__ __POPCNT__ __AVX2__ __BMI2__ __AVX512VL__")]);
    for (flags, defined) in [
        ("", "100000"),
        ("-msse4", "111000"),
        ("-mavx2 -mno-popcnt", "110100"),
        ("-mno-avx -march=haswell", "111010"),
        ("-march=x86-64-v4", "111111"),
        ("-mavx512vl -march=k8", "111101"),
    ] {
        let text = scratch.run(&format!("luffer cc -E -P {flags} t.c"));
        let found: String = text.split_whitespace().map(|word| if word == "1" { '1' } else { '0' }).collect();
        assert_eq!(found, defined, "{flags}");
    }
}

#[test]
fn one_part_of_avx512_brings_the_others() {
    let scratch =
        Scratch::for_x86(&[("t.c", "typedef long V __attribute__((vector_size(64))); void f(V *v) { *v *= v[1]; }")]);
    let uses_dq = |flags: &str| scratch.run(&format!("luffer cc -O2 -S {flags} t.c -o -")).contains("vpmullq");
    assert!(uses_dq("-mavx512bw") && !uses_dq("-mavx512f") && !uses_dq("-mno-avx512dq -mavx512vl"));
}

#[test]
fn only_x86_has_its_built_in_functions() {
    let scratch =
        Scratch::with(&[("t.c", "__has_builtin(__builtin_ia32_crc32qi) __has_builtin(__builtin_cpu_supports)")]);
    scratch.expect(&[
        ("luffer cc --target=x86_64-linux-gnu -E -P t.c", "1 1"),
        ("luffer cc --target=aarch64-linux-gnu -E -P t.c", "0 0"),
    ]);
}

#[test]
fn a_misused_intrinsic_is_named() {
    let scratch = Scratch::for_x86(&[]);
    for (body, words) in [
        ("_mm_shuffle_epi8(v, v)", "'_mm_shuffle_epi8' needs sse3, ssse3, which a flag such as -mssse3"),
        ("_mm_shuffle_epi32(v, n)", "argument 2 of '_mm_shuffle_epi32' must be a constant from 0 to 255"),
        ("_mm_extract_epi16(v, 8)", "a constant from 0 to 7"),
        ("_mm_add_epi32(v)", "too few arguments"),
        ("_mm_add_epi32(v, n)", "cannot convert 'int'"),
        ("_mm_add_ph(v, v)", "the intrinsic '_mm_add_ph' is not supported"),
        ("__builtin_cpu_supports(\"avx3\")", "the feature 'avx3'"),
    ] {
        scratch.write("t.c", format!("#include <immintrin.h>\nvoid f(__m128i v, int n) {{ {body}; }}"));
        scratch.expect_refusals(&[("luffer cc -c t.c", words)]);
    }
}

#[test]
fn unoptimised_a_local_keeps_its_value_between_rounds() {
    let program = "int main(void) {
        for (int round = 0; ; round++) {
            { int scalar, array[9]; if (round) return scalar + array[8]; scalar = 40, array[8] = 2; }
            { volatile int other[9] = {0}; }
        }
    }";
    Scratch::with(&[("p.c", program)]).expect(&[("luffer cc p.c; ./a.out || echo $?", "42")]);
}

#[test]
fn code_grows_in_proportion_to_cleanups_and_jumps() {
    let scratch = Scratch::with(&[]);
    let lines = |count: usize, flags: &str| {
        let step = |i| {
            format!("int v{i} __attribute__((cleanup(drop))) = get(); if (v{i} == 1) return {i}; if (v{i}) goto l{i};")
        };
        let (steps, labels): (String, String) = (0..count).map(|i| (step(i), format!("l{i}: get();"))).unzip();
        scratch.write(
            "t.c",
            format!("void drop(int *); int get(void); int f(void) {{ {{ {steps} }} {labels} return 0; }}"),
        );
        scratch.run(&format!("luffer cc -S -emit-ir {flags} t.c -o -")).lines().count()
    };
    for flags in ["-O0", "-O2", "-O2 -fexceptions"] {
        assert!(lines(200, flags) < lines(100, flags) * 5 / 2, "{flags}");
    }
}

#[test]
fn a_function_can_be_withheld_from_the_library() {
    let source = "unsigned long strlen(const char *); int abs(int);
        int f(void) { return strlen(\"abc\"); } int g(int x) { return abs(x); }";
    let called = |flags: &str| format!("luffer cc -O2 {flags} -c t.c; nm -u t.o | grep -o 'strlen\\|abs' | xargs");
    let own = "double round(double x) { return 7; } volatile float number = 1.5;
        int main(void) { return round(number); }";
    Scratch::with(&[("t.c", source), ("own.c", own)]).expect(&[
        (&called(""), ""),
        (&called("-fno-builtin-strlen"), "strlen"),
        (&called("-fno-builtin-abs"), "abs"),
        (&called("-fno-builtin"), "abs strlen"),
        ("luffer run --lazy own.c || echo $?", "7"),
    ]);
}
