//! `-fsanitize=`: wrong programs are caught at their line, and right ones raise no alarm.

use crate::Scratch;

const FILES: [(&str, &str); 5] = [
    ("addresses.c", include_str!("addresses.c")),
    ("magic.c", include_str!("magic.c")),
    ("promises.lir", include_str!("promises.lir")),
    ("right.c", include_str!("right.c")),
    ("undefined.c", include_str!("undefined.c")),
];
const AFTER_RETURN: &str = "ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=1";
const ON_STACK: &str = "ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
const RIGHT_SUM: &str = "73";

/// Runs `program` for each of a file's cases that `is_chosen` by its words, and holds the report to its line and words.
fn expect_reports(scratch: &Scratch, file: &str, program: &str, is_chosen: impl Fn(&str) -> bool) {
    let source = FILES.iter().find(|row| row.0 == file).unwrap().1;
    let cases = (1..).zip(source.lines()).filter(|(_, text)| text.starts_with("    CASE"));
    let cases: Vec<_> =
        cases.map(|(line, text)| (line, text.rsplit_once("// ").unwrap().1)).filter(|it| is_chosen(it.1)).collect();
    assert!(cases.len() > 3);
    let mut missed = String::new();
    for (line, words) in cases {
        let (status, _, said) = scratch.outcome(&format!("{program} {line}"));
        let place = format!("{file}:{line}");
        if status != Some(1) || !words.split("; ").chain([&*place]).all(|words| said.contains(words)) {
            missed += &format!("line {line}: {status:?}, without `{words}`\n{}\n", &said[..said.len().min(1500)]);
        }
    }
    assert!(missed.is_empty(), "{program}\n{missed}");
    scratch.run(&format!("{program} 0"));
}

#[test]
fn wrong_addresses_are_caught_at_every_level() {
    let scratch = Scratch::with(&FILES);
    for level in 0..=2 {
        scratch.run(&format!("luffer cc -w -O{level} -fsanitize=address addresses.c -o O{level}"));
        expect_reports(&scratch, "addresses.c", &format!("{AFTER_RETURN} ./O{level}"), |_| true);
    }
    let is_in_frame = |words: &str| words.starts_with("stack-buffer") || words.contains("scope");
    expect_reports(&scratch, "addresses.c", &format!("{ON_STACK} ./O2"), is_in_frame);
}

#[test]
fn a_right_program_raises_no_alarm() {
    let scratch = Scratch::with(&FILES);
    for flags in [
        "-O0",
        "-O1",
        "-O2",
        "-O2 -flto -ftrivial-auto-var-init=pattern -fstack-protector-all",
        "-O2 -march=native -fno-sanitize=pointer-overflow,null,alignment",
    ] {
        scratch.run(&format!("luffer cc -fsanitize=address,undefined -fno-sanitize-recover=all {flags} right.c"));
        scratch.expect(&[("./a.out", RIGHT_SUM), (&format!("{AFTER_RETURN} ./a.out"), RIGHT_SUM)]);
    }
}

#[test]
fn undefined_behaviour_is_reported_at_its_line_without_debugging_information() {
    let scratch = Scratch::with(&FILES);
    for level in [0, 2] {
        scratch
            .run(&format!("luffer cc -w -O{level} -fsanitize=undefined -fno-sanitize-recover undefined.c -o O{level}"));
        expect_reports(&scratch, "undefined.c", &format!("./O{level}"), |_| true);
    }
}

#[test]
fn flags_choose_the_checks_and_what_follows_a_report() {
    let source = "
        #include <stdio.h>
        #include <stdlib.h>
        __attribute__((returns_nonnull)) static char *give(char *p) { return p; }
        int main(int n, char **words) {
            char *volatile small = malloc(1), two[2], *near = two;
            for (int i = 0; i < 2; i++) printf(\"%d \", 2147483647 + n);
            volatile double sink = 1.0 / (n - 1) + !give(words[1]) + (1 << (n + 31)) + small[1] + *(int *)near;
            free(small);
        }";
    let scratch = Scratch::with(&[("several.c", source)]);
    let reports = |flags: &str| {
        let (status, _, said) = scratch.outcome(&format!("luffer cc -w -O1 {flags} several.c; ./a.out || exit $?"));
        (status, said.matches("runtime error").count() + said.matches("ERROR: Address").count())
    };
    assert_eq!(reports("-fsanitize=signed-integer-overflow"), (Some(0), 1));
    assert_eq!(reports("-fsanitize=signed-integer-overflow -fwrapv"), (Some(0), 0));
    assert_eq!(reports("-fsanitize=returns-nonnull-attribute,float-divide-by-zero,object-size"), (Some(0), 3));
    assert_eq!(reports("-fsanitize=undefined -fno-sanitize=shift,object-size,alignment"), (Some(0), 2));
    assert_eq!(reports("-fsanitize=undefined -fno-sanitize-recover=returns-nonnull-attribute"), (Some(1), 2));
    assert_eq!(reports("-fsanitize=undefined -fsanitize-trap"), (Some(128 + libc::SIGILL), 0));
    assert_eq!(reports("-fsanitize=address,undefined -fno-sanitize=all"), (Some(0), 0));
    scratch.run("luffer cc -w -fsanitize=address -fsanitize-recover=address several.c");
    scratch.expect(&[("ASAN_OPTIONS=halt_on_error=0 ./a.out 2>&1 | grep -c 'ERROR: Address'", "2")]);
}

#[test]
fn any_front_ends_promises_are_checked() {
    let scratch = Scratch::with(&FILES);
    let words =
        ["2147483647 + 1", "left shift", "clz()", "outside the range", "load of value 2", "overlap", "unreachable"];
    let linked =
        "luffer compile -fsanitize=undefined promises.lir -o promises.o; gcc -fsanitize=undefined promises.o; ./a.out";
    for script in [
        linked,
        "luffer run -fsanitize=undefined promises.lir",
        "luffer run --tiered -fsanitize=undefined promises.lir",
    ] {
        let (status, _, said) = scratch.outcome(script);
        let reports: Vec<&str> = said.lines().filter(|line| line.starts_with("main: runtime error")).collect();
        let is_each_there =
            reports.len() == words.len() && reports.iter().zip(words).all(|(line, word)| line.contains(word));
        assert!(status == Some(1) && is_each_there, "{script}\n{said}");
    }
    let (status, ..) = scratch.outcome("luffer run -fsanitize=undefined -fsanitize-trap promises.lir || exit $?");
    assert_eq!(status, Some(128 + libc::SIGILL));
}

#[test]
fn stored_ir_keeps_what_is_still_to_be_checked_and_is_checked_once() {
    let scratch = Scratch::with(&FILES);
    scratch.run(
        "luffer cc -w -O2 -flto -fsanitize=address -c addresses.c; luffer cc -O2 -flto -c twice.c
        luffer cc -flto -fsanitize=address addresses.o twice.o -o joined
        luffer dis -g addresses.c -w -o plain.lir; luffer opt -fsanitize=address plain.lir -o once.lir
        luffer opt --passes none -fsanitize=address once.lir -o twice.lir
        test $(grep -c __asan_report once.lir) = $(grep -c __asan_report twice.lir)
        luffer compile -S twice.lir -o twice.s; gcc -fsanitize=address twice.s -o assembled",
    );
    for program in ["joined", "assembled"] {
        expect_reports(&scratch, "addresses.c", &format!("./{program}"), |words| {
            words.contains("global") || words.contains("'local'")
        });
    }
}

#[test]
fn code_from_gcc_and_ours_check_each_others_objects() {
    let library = "int shared[4]; int get(int *p, int i) { return p[i]; }";
    let user = "extern int shared[]; int get(int *, int);
        int main(int n, char **w) { int mine[2] = {0}; return n == 1 ? get(mine, 1) : n == 2 ? get(mine, 2) : shared[n + 1]; }";
    let scratch = Scratch::with(&[("library.c", library), ("user.c", user)]);
    for (first, second) in [("gcc", "luffer cc"), ("luffer cc", "gcc")] {
        scratch.run(&format!(
            "{first} -O1 -fsanitize=address -c library.c; {second} -O1 -fsanitize=address user.c library.o; ./a.out
            ./a.out 2 2>&1 | grep -q \"'mine'\"; ./a.out 2 3 2>&1 | grep -q \"'shared'\"
            {first} -fsanitize=address -shared -fPIC library.c -o lib.so; {second} -fsanitize=address user.c ./lib.so; ./a.out"
        ));
    }
}

#[test]
fn coverage_calls_the_programs_own_hooks() {
    let hooks = "
        #include <stdio.h>
        static unsigned points, seen;
        void __sanitizer_cov_trace_pc_guard_init(unsigned *at, unsigned *end) { while (at < end && !*at) *at++ = ++points; }
        void __sanitizer_cov_trace_pc_guard(unsigned *guard) { seen |= 1 << *guard; }
        void __sanitizer_cov_trace_const_cmp4(unsigned a, unsigned b) { printf(\"%u=%u \", a, b); }
        void __sanitizer_cov_trace_div4(unsigned divisor) { printf(\"/%u \", divisor); }
        int pick(int);
        int main(void) { for (int i = 6; i < 8; i++) { pick(i); printf(\"%d/%u \", __builtin_popcount(seen), points); } }";
    let picking = "int pick(int x) { if (x == 7) x = 9 / x; return x; }
        __attribute__((no_sanitize(\"coverage\"))) int unseen(int x) { return x == 3; }";
    let scratch = Scratch::with(&[("hooks.c", hooks), ("pick.c", picking)]);
    let build = |list| format!("luffer cc -c -fsanitize-coverage={list} pick.c; luffer cc hooks.c pick.o; ./a.out");
    scratch.expect(&[
        (&build("trace-pc-guard,no-prune,trace-cmp,trace-div"), "7=6 3/4 7=7 /7 4/4"),
        (&build("func"), "1/1 1/1"),
    ]);
}

#[test]
#[ignore = "needs libFuzzer"]
fn libfuzzer_finds_a_fault_behind_magic_numbers() {
    let scratch = Scratch::with(&FILES);
    for flags in ["-O0", "-O2 -Wl,--gc-sections"] {
        let script =
            format!("luffer cc {flags} -fsanitize=fuzzer,address magic.c; ./a.out -seed=1 -runs=3000000 -max_len=16");
        let (_, _, said) = scratch.outcome(&script);
        assert!(said.contains("heap-buffer-overflow") && said.contains("magic.c:13"), "{said}");
    }
    scratch
        .run("luffer cc -fsanitize=fuzzer-no-link -c magic.c; clang-22 -fsanitize=fuzzer magic.o; ./a.out -runs=100");
    scratch.run("luffer cc -fsanitize=fuzzer magic.o; ./a.out -runs=100");
}

#[test]
#[ignore = "needs clang"]
fn clangs_library_serves_too() {
    let scratch = Scratch::with(&FILES);
    scratch.run(
        "luffer cc -w -O2 -fsanitize=address,undefined -c right.c; clang-22 -fsanitize=address,undefined right.o -o right
        luffer cc -w -O2 -fsanitize=address -c addresses.c; clang-22 -fsanitize=address addresses.o",
    );
    scratch.expect(&[("./right 2>&1", RIGHT_SUM)]);
    expect_reports(&scratch, "addresses.c", "./a.out", |words| words.contains('\''));
}

#[test]
#[ignore = "needs clang"]
fn llvm_ir_is_checked_through_exceptions_and_masks() {
    let source = "
        #include <immintrin.h>
        #include <cstdlib>
        #include <cstring>
        void *volatile kept;
        struct Guard { char bytes[24]; Guard() { kept = bytes; } ~Guard() { bytes[3] = 0; } };
        __attribute__((noinline)) void dive(int n) { Guard guard; if (n == 0) throw 1; dive(n - 1); }
        __attribute__((noinline)) int sweep() { char all[9000]; memset(kept = all, 0, sizeof all); return all[5]; }
        int main(int n, char **) {
            try { dive(9); } catch (int) {}
            int *three = (int *)(kept = calloc(3, 4));
            __m128i lanes = _mm_setr_epi32(0, 1, 2, 3), on = _mm_cmpgt_epi32(_mm_set1_epi32(n == 2 ? 4 : 3), lanes);
            _mm_maskstore_epi32(three, on, lanes);
            __m128i got = _mm_mask_i32gather_epi32(lanes, three, _mm_add_epi32(lanes, _mm_set1_epi32(n == 3)), on, 4);
            free(three);
            return sweep() + _mm_cvtsi128_si32(got);
        }";
    let scratch = Scratch::with(&[("both.cpp", source)]);
    scratch.run(
        "clang-22 -O1 -mavx2 -gline-tables-only -S -emit-llvm both.cpp; luffer compile -fsanitize=address both.ll -o both.o
        gcc -fsanitize=address both.o -l:libstdc++.so.6",
    );
    if is_x86_feature_detected!("avx2") {
        scratch.run("./a.out; ./a.out 2 2>&1 | grep -q 'WRITE of size 4'; ./a.out 2 3 2>&1 | grep -q 'READ of size 4'");
    }
}

#[test]
#[ignore = "needs qemu and gcc for AArch64"]
fn aarch64_has_the_same_checks() {
    let scratch = Scratch::with(&FILES);
    let build = "luffer cc --target=aarch64-linux-gnu -w -fno-sanitize-recover=all";
    scratch.run(&format!(
        "{build} -O2 -fsanitize=address,undefined right.c -o right; {build} -O0 -fsanitize=address,undefined right.c -o slow
        {build} -O2 -fsanitize=address addresses.c -o addresses; {build} -O2 -fsanitize=undefined undefined.c -o undefined"
    ));
    scratch.expect(&[
        (&format!("{AFTER_RETURN} {QEMU} ./right"), RIGHT_SUM),
        (&format!("{ON_STACK} {QEMU} ./slow"), RIGHT_SUM),
    ]);
    let is_chosen = |words: &str| ["'local'", "'gone'", "'table'", "size 16"].iter().any(|it| words.contains(it));
    expect_reports(&scratch, "addresses.c", &format!("{AFTER_RETURN} {QEMU} ./addresses"), is_chosen);
    expect_reports(&scratch, "undefined.c", &format!("{QEMU} ./undefined"), |words| words.contains("type"));
}

#[test]
fn assembly_keeps_its_registers_and_a_resolver_runs_before_the_shadow_exists() {
    let pressure = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/c/gnu/assembly-pressure.c");
    let source = "
        static int choices[2], *volatile choice = choices;
        static int zero(void) { return 0; }
        static int (*choose(void))(void) { return *choice ? 0 : zero; }
        int chosen(void) __attribute__((ifunc(\"choose\")));
        int main(void) { return chosen(); }";
    let scratch = Scratch::with(&[("chosen.c", source)]);
    for (file, level) in [(pressure, 0), (pressure, 2), ("chosen.c", 0), ("chosen.c", 2)] {
        scratch.run(&format!("luffer cc -w -O{level} -fsanitize=address -Wl,-z,now '{file}'; ./a.out"));
    }
}

#[test]
fn what_cannot_be_obeyed_is_refused_by_name() {
    Scratch::with(&FILES).expect_refusals(&[
        ("luffer cc -fsanitize=address,memory -c main.c", "'-fsanitize=memory'"),
        ("luffer cc -fsanitize=all -c main.c", "'-fsanitize=all'"),
        ("luffer cc -fsanitize-trap=address -c main.c", "'-fsanitize-trap=address'"),
        ("luffer cc -fsanitize-coverage=stack-depth -c main.c", "'-fsanitize-coverage=stack-depth'"),
        ("luffer cc -fsanitize-ignorelist=list -c main.c", "'-fsanitize-ignorelist=list'"),
        ("luffer compile -fsanitize=thread promises.lir -o out.o", "'-fsanitize=thread'"),
        ("luffer compile -fnothing promises.lir -o out.o", "'-fnothing'"),
        ("luffer run -fsanitize=address promises.lir", "`address` is not supported in the JIT"),
        ("luffer dis promises.lir | sed 's/^function.*)/& sanitize \"address\"/' | luffer run -", "`address` is not"),
        ("luffer run --interpret -fsanitize=undefined promises.lir", "'--interpret'"),
    ]);
}
