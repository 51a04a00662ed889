//! `-g`: it leaves the code alone, it survives the stored forms, and debuggers understand it.

use crate::Scratch;

const SOURCE: &str = include_str!("debugging.c");

fn scratch() -> Scratch {
    Scratch::with(&[("a.c", SOURCE)])
}

/// The place of the line that a comment marks.
fn place(mark: &str) -> String {
    format!("a.c:{}", SOURCE.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap() + 1)
}

/// Runs a command line under gdb, and checks that what each of gdb's commands prints has the words paired with it.
#[track_caller]
fn debug(scratch: &Scratch, program: &str, session: &[(&str, &str)]) {
    let commands: String = session.iter().map(|(command, _)| format!(" -ex 'echo ===' -ex '{command}'")).collect();
    let settings = "-iex 'set debuginfod enabled off' -iex 'set auto-load off' -ex 'set breakpoint pending on'";
    let (_, printed, _) = scratch.outcome(&format!("gdb -nx -batch {settings}{commands} --args {program} 2>&1"));
    assert_eq!(printed.matches("===").count(), session.len(), "{printed}");
    for ((command, words), answer) in session.iter().zip(printed.split("===").skip(1)) {
        assert!(words.split('…').all(|part| answer.contains(part)), "`{command}` lacks `{words}`:\n{printed}");
    }
}

/// What an unoptimised program that keeps its variables shows, however it was made.
fn debug_unoptimized(scratch: &Scratch, program: &str) {
    let [in_loop, shadow, inlined, end] = ["LOOP", "SHADOW", "INLINED", "END"].map(place);
    let session = [
        (&*format!("break {in_loop} if i == 3"), ""),
        (&format!("break {shadow}"), ""),
        (&format!("break {inlined}"), ""),
        (&format!("break {end}"), ""),
        ("run", "sum += square;"),
        (
            "backtrace 2",
            &format!("measure (ignored=..., big=..., rounds=4, scale=0.5) at …{in_loop}…in main (argc=1, "),
        ),
        ("info locals", "square = 9…i = 3…sum = 5…calls = 41"),
        ("print ignored", "{x = 1.5, y = -2}"),
        ("print big", r#""first"…<last>, small = -2, flag = 1, colour = GREEN, grid = {{1, 2}, {3, 4}}}"#),
        ("print big.next->name", r#""last""#),
        ("print total", "= 7"),
        ("set var sum = 1", "not an lvalue"),
        ("continue", "SHADOW"),
        ("print sum", "120 'x'"),
        ("print squares", "{0, 1, 4, 9}"),
        ("print square", "No symbol"),
        ("continue", "INLINED"),
        ("backtrace 4", "#0  report (value=5)…#1  relay (value=4)…in measure (…in main ("),
        ("print doubled", "= 10"),
        ("continue", "END"),
        ("info locals", "precise = 0.25…wide = 18446744073709551616…truth = true…dead = 123…<measure>…result = 25"),
        ("print point", "{x = 1.5, y = -2}"),
        ("whatis point", "Point"),
        ("print/d either.bytes", "{1, 2, 3, 4}"),
        ("print BLUE + 0", "-1"),
        ("whatis function", "long (*)(Point, struct node, int, float)"),
    ];
    debug(scratch, program, &session);
}

fn debug_optimized(scratch: &Scratch, program: &str) {
    let inlined = place("INLINED");
    let session = [
        ("break printf", ""),
        ("run", ""),
        ("backtrace 5", &format!("report (value=…) at {inlined}…relay (…measure (…main (")),
        ("up", "INLINED"),
        ("print doubled", "= 10"),
        ("frame 3", "return sum + relay(rounds);"),
        ("print sum", "= 14"),
        ("print total", "= 8"),
    ];
    debug(scratch, program, &session);
}

#[test]
fn debugging_information_leaves_the_code_alone() {
    // Its two lines of errors are the same code.
    let tails = "void note(int), fail(int); int f(int a, int b) {\nif (a) { note(1); fail(2); return 3; }
        note(b);\nif (b) { note(1); fail(2); return 3; }\nreturn 0; }";
    let source = SOURCE.replace("#include <stdio.h>", "int printf(const char *, ...);");
    let scratch = Scratch::with(&[("a.c", &source), ("tails.c", tails)]);
    for level in 0..=2 {
        for (file, target) in [("a.c", ""), ("tails.c", ""), ("a.c", "--target=aarch64-linux-gnu")] {
            let build = |flag| format!("luffer cc -O{level} {target} {flag} -c {file} -o a.o");
            let contents = |flag| scratch.run(&format!("{}; readelf -x .text -x .data -x .eh_frame a.o", build(flag)));
            assert_eq!(contents("-g0"), contents("-g"), "{}", build(""));
        }
    }
    scratch.expect(&[
        ("luffer cc -c a.c; readelf -S a.o | grep -c debug_ || true", "0"),
        ("luffer cc -g a.c -o a; readelf --debug-dump=info a | grep -m1 Version | tr -d ' '; ./a", "Version:5\n10"),
    ]);
}

#[test]
fn descriptions_survive_the_stored_forms() {
    let listing = "readelf --debug-dump=info,decodedline";
    scratch().run(&format!(
        "luffer cc -g -c a.c; {listing} a.o > direct
        luffer cc -g -S -emit-ir a.c -o a.lir; luffer as a.lir -o a.lirb; luffer dis a.lirb | diff - a.lir
        luffer compile -O0 a.lirb -o a.o; {listing} a.o > stored
        for word in DW_AT_location DW_TAG_lexical_block DW_TAG_inlined_subroutine DW_TAG_member; do
            test $(grep -c $word stored) = $(grep $word direct | wc -l); grep -q $word stored
        done"
    ));
}

#[test]
fn optimising_forgets_the_homes_that_it_could_make_stale() {
    let count = |passes| format!("luffer opt {passes} a.lir | grep -c '^ *home ' || true");
    let source = "void use(int *, int *); void f(void) { int a = 1, b = 2; a = 3; use(&a, &b); }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("luffer cc -g -S -emit-ir a.c -o a.lir");
    scratch.expect(&[(&count("--passes compact"), "2"), (&count("--passes dse"), "1")]);
}

#[test]
fn a_prefix_map_hides_the_directory() {
    let script = |flag| format!("luffer cc -g {flag} -c $PWD/a.c; strings a.o | grep -c \"$PWD\" || true");
    let scratch = scratch();
    // The symbol table still names the source file as it was given.
    assert_ne!(scratch.run(&script("")), "1\n");
    scratch.expect(&[(&script("-fdebug-prefix-map=$PWD=/source"), "1")]);
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_every_variable_of_an_unoptimised_program() {
    let scratch = scratch();
    for build in ["a.c", "-S a.c; cc a.s", "-O0 -flto twice.c a.c"] {
        scratch.run(&format!("luffer cc -g -fextend-variable-liveness {build}"));
        debug_unoptimized(&scratch, "./a.out");
        debug(&scratch, "./a.out", &[("break measure", ""), ("run", "rounds=4…long sum = 0;"), ("print own", "= 99")]);
    }
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_every_variable_in_the_jit() {
    let scratch = scratch();
    scratch.run("luffer cc -g -fextend-variable-liveness -S -emit-ir a.c -o a.lir");
    debug_unoptimized(&scratch, "luffer run -O0 -g a.lir");
    let session = [("break measure", ""), ("run", "rounds=4"), ("print big.grid", "{3, 4}")];
    debug(&scratch, "luffer run -O0 -g --lazy a.c", &session);
}

/// Each of its variables is still needed after the call.
const LIVE: &str = r#"struct pair { int low; double high; };
__attribute__((noinline)) int leaf(int x, int unused) { __asm__ volatile("" ::: "memory"); return x + 1; }
static inline int relay(int value) { int twice = 2 * value; return leaf(twice, 5) * twice + value; }
__attribute__((noinline)) void fill(long *cells) { __asm__ volatile("" : : "r"(cells) : "memory"); }
__attribute__((noinline)) int work(int count) {
    struct pair pair = { count + 2, count * 0.5 };
    long cells[2] = { count, 11 };
    int scaled = count * 3, fixed = 42;
    long double precise = count * 0.25L;
    fill(cells);
    int more = relay(scaled);
    return more * scaled + count + pair.low * pair.high + cells[1] + fixed + precise;
}
int main(int argc, char **argv) { return work(6 + argc) == 0; }"#;

fn debug_live_variables(scratch: &Scratch, program: &str) {
    let session = [
        ("break leaf", ""),
        ("run", "leaf (x=42"),
        ("backtrace 3", "relay (value=21)…work (count=7)"),
        ("up", ""),
        ("info locals", "twice = 42"),
        ("up", ""),
        ("info locals", "pair = {low = 9, high = 3.5}…cells = {7, 11}…scaled = 21…fixed = 42…precise = 1.75"),
    ];
    debug(scratch, program, &session);
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_live_variables_at_every_level() {
    let scratch = Scratch::with(&[("a.c", LIVE)]);
    for build in ["-O0 a.c", "-O1 a.c", "-O2 a.c", "-O2 -S a.c; cc a.s", "-O2 -flto a.c"] {
        scratch.run(&format!("luffer cc -g {build}"));
        debug_live_variables(&scratch, "./a.out");
    }
    debug_live_variables(&scratch, "luffer run -O2 -g a.c");
}

#[test]
#[ignore = "needs gdb, clang-14 and clang-22"]
fn tools_gdb_shows_the_variables_of_llvm_ir() {
    let scratch = Scratch::with(&[("a.c", LIVE)]);
    let unoptimized = "-O2 -Xclang -disable-llvm-passes";
    for (clang, flags, level) in [(22, "-O0", 0), (22, unoptimized, 2), (22, "-O2", 2), (14, "-O0", 0), (14, "-O2", 2)]
    {
        scratch.run(&format!("clang-{clang} -g {flags} -S -emit-llvm a.c; luffer cc -O{level} a.ll"));
        debug_live_variables(&scratch, "./a.out");
    }
}

#[test]
#[ignore = "needs lldb-22"]
fn tools_lldb_shows_live_variables() {
    let scratch = Scratch::with(&[("a.c", LIVE)]);
    let commands = "-o 'breakpoint set -n leaf' -o run -o 'frame variable' -o 'up 2' -o 'frame variable' -o bt";
    for level in [0, 2] {
        let printed = scratch.run(&format!("luffer cc -O{level} -g a.c; lldb-22 -x -b {commands} a.out 2>&1"));
        let wanted = "x = 42…unused = 5…count = 7…low = 9, high = 3.5…[1] = 11…scaled = 21…fixed = 42…relay(value=21)";
        assert!(wanted.split('…').all(|part| printed.contains(part)), "{printed}");
    }
}

/// lldb's words are unsigned where gdb's are signed.
#[test]
#[ignore = "needs gdb and lldb-22"]
fn tools_debuggers_agree_on_what_is_computed_from_negative_values() {
    let source = r#"__attribute__((weak)) void stop(void) {}
        volatile int ints; volatile long longs;
        __attribute__((noinline)) long work(int a, long b, long c, int n) {
            long wide = a, shifted = b >> n, zero = c >> 63;
            int narrow = a >> n, less = a < n, more = a > n, below = b < c, most = c <= b, least = c >= b;
            int above = (unsigned long)b > (unsigned long)c, next = b < b + 1, same = b < (b | 1), differs = b != c;
            stop();
            ints = a, longs = b, longs = c, ints = n;
            return 1;
        }
        int main(int n, char **v) { return work(-21 * n, -43 * n, 5 * n, n + 1) == 0; }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("luffer cc -O2 -g a.c");
    let wanted = "wide = -21…shifted = -11…zero = 0…narrow = -6…less = 1…more = 0…below = 1…most = 0…least = 1…\
        above = 1…next = 1…same = 0…differs = 1";
    debug(&scratch, "./a.out", &[("break stop", ""), ("run", ""), ("up", ""), ("info locals", wanted)]);
    let printed = scratch.run("lldb-22 -x -b -o 'breakpoint set -n stop' -o run -o up -o 'frame variable' a.out 2>&1");
    assert!(wanted.split('…').all(|part| printed.contains(part)), "{printed}");
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_no_memory_of_a_frame_that_is_not_there() {
    let source = "int work(void) {\nint cells[2] = {7, 8};\nreturn cells[1]; }\nint main(void) { return work() != 8; }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("luffer cc -g a.c");
    let session = [
        ("break *work", ""),
        ("break 3", ""),
        // The last instruction of the function.
        (if cfg!(target_arch = "x86_64") { "break *work + SIZE - 1" } else { "break *work + SIZE - 4" }, ""),
        ("run", ""),
        ("print cells", "optimized out"),
        ("continue", ""),
        ("print cells", "{7, 8}"),
        ("continue", ""),
        ("print cells", "optimized out"),
    ];
    let size = scratch.run("readelf -sW a.out | awk '$8 == \"work\" { printf $3 }'");
    let commands = session.map(|(command, _)| command.replace("SIZE", &size));
    debug(&scratch, "./a.out", &Vec::from_iter(commands.iter().zip(session).map(|(command, it)| (&**command, it.1))));
}

#[test]
fn the_line_table_gives_an_absolute_path_as_a_directory_and_a_name() {
    let scratch = Scratch::with(&[("a.c", "int f(void) { return 1; }")]);
    let table =
        scratch.run("luffer cc -g -fdebug-prefix-map=$PWD/=/source/ -c $PWD/a.c; readelf --debug-dump=rawline a.o");
    assert!(table.contains("\t/source\n") && table.contains("\t1\ta.c\n") && !table.contains("/a.c"), "{table}");
}

#[test]
fn a_module_gives_its_language_and_its_variables() {
    let scratch = Scratch::for_x86(&[("a.ll", include_str!("debugging.ll"))]);
    scratch.run("luffer opt -O2 a.ll -o a.lir; luffer as a.lir -o a.lirb; luffer compile a.lirb -o a.o");
    let printed = scratch.run("readelf --debug-dump=info,loc a.o");
    let wanted = "(Rust)…: pair…: second…: ITEMS…DW_OP_addr…: left…: right…(rdi)…(rsi)…DW_OP_piece: 8";
    assert!(wanted.split('…').all(|part| printed.contains(part)), "{printed}");
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_steps_from_line_to_line() {
    let source = "int main(int n, char **v) {\nint a = n;\nwhile (a < 9) {\nif (a > 1)\nbreak;\na++;\n}\nreturn a;\n}";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("luffer cc -g -fextend-variable-liveness a.c");
    let lines = ["while", "if (a", "a++", "while", "if (a", "break;", "return a"].map(|line| ("next", line));
    debug(&scratch, "./a.out", &[&[("start", "int a = n")], &lines[..]].concat());
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_stops_at_a_jump_only_when_it_is_taken() {
    let source = "int main(void) {\nfor (int i = 0; i < 3; i++) {\nif (i == 1)\ncontinue;\nif (i == 7)\ngoto end;\n}\nend: return 0;\n}";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("luffer cc -g a.c");
    let session =
        [("break 4", ""), ("break 6", ""), ("run", "continue;"), ("print i", "= 1"), ("continue", "exited normally")];
    debug(&scratch, "./a.out", &session);
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_inlined_frames() {
    let scratch = scratch();
    for build in ["luffer cc -O2 -g a.c", "luffer cc -O2 -g -S a.c; cc a.s"] {
        scratch.run(build);
        debug_optimized(&scratch, "./a.out");
    }
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_tells_apart_the_statics_of_linked_files() {
    let scratch = Scratch::with(&[
        ("a.c", "static int n = 1; int other(void);\nint main(void) {\nn++;\nreturn other() + n; }"),
        ("b.c", "static int n = 20; int other(void) {\nreturn n++; }"),
    ]);
    let session = [("break b.c:2", ""), ("run", "b.c:2"), ("print n", "= 20"), ("up", "a.c:4"), ("print n", "= 2\n")];
    debug(&scratch, "luffer run -O0 -g a.c b.c", &session);
}

#[test]
#[ignore = "needs llvm-dwarfdump-22 and clang-22"]
fn tools_llvm_verifies_the_dwarf() {
    scratch().run(
        "for flags in -O0 -O2 '-O2 -ffunction-sections'; do
            luffer cc -g $flags -c a.c; luffer cc -g $flags -S a.c; cc -c a.s -o gnu.o; clang-22 -c a.s -o clang.o
            cc a.o; llvm-dwarfdump-22 --verify a.o gnu.o clang.o a.out
        done",
    );
}
