//! One program through every stage and every way of running it, and the commands that work on modules.

use crate::Scratch;

const SUM: &str = r#"
#include <stdio.h>
#define COUNT 10
struct pair { int whole; double part; };
struct pair halve(int);
static int square(int x) { return x * x; }
int main(void) {
    long sum = 0;
    for (int i = 0; i < COUNT; i++) sum += square(i);
    struct pair half = halve(sum);
    printf("%ld %d %.1f\n", sum, half.whole, half.part);
}
"#;

const HALVE: &str = "
struct pair { int whole; double part; };
static int square(int x) { return x / 2; }
struct pair halve(int x) { return (struct pair){ square(x), x % 2 / 2.0 }; }
";

#[test]
fn every_stage_agrees() {
    let answer = "285 142 0.5";
    Scratch::with(&[("sum.c", SUM), ("halve.c", HALVE)]).expect(&[
        ("luffer cc -dump-tokens sum.c | grep \"'10' sum\"", "number     '10' sum.c:9:25"),
        ("luffer cc -dump-ast sum.c | grep -q square; luffer cc -fsyntax-only sum.c", ""),
        ("luffer cc -S -emit-ir sum.c; luffer cc -c -emit-ir halve.c; luffer verify sum.lir halve.lirb", ""),
        (
            "luffer opt -O2 sum.lir -o fast.lir; grep -c 'call @square' sum.lir fast.lir || true",
            "sum.lir:1\nfast.lir:0",
        ),
        ("luffer as fast.lir -o fast.lirb; luffer dis fast.lirb | cmp - fast.lir", ""),
        ("luffer link fast.lirb halve.lirb -o all.lir; luffer run --interpret all.lir", answer),
        ("luffer run -O0 - < all.lir", answer),
        ("luffer run sum.c halve.lirb", answer),
        ("luffer compile all.lir -o all.o; gcc all.o; ./a.out", answer),
        ("luffer compile -S all.lir -o all.s; gcc all.s -o assembled; ./assembled", answer),
    ]);
}

#[test]
fn run_behaves_as_the_program_would() {
    let echo = r#"
        #include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void last(void) { printf("end"); }
        int main(int count, char **words) {
            atexit(last);
            printf("%s %s %g %c ", words[1], WORD, cbrt(count + 5), getchar());
            return 7;
        }"#;
    let endless = "#include <stdio.h>\nint main(void) { for (;;) puts(\"y\"); }";
    let scratch = Scratch::with(&[("echo.c", echo), ("endless.c", endless)]);
    for mode in ["-O0", "-O2", "--interpret"] {
        let script = format!("echo x | luffer run {mode} -lm -DWORD='\"w\"' echo.c -- -a b");
        assert_eq!(scratch.outcome(&script), (Some(7), "-a w 2 x end".into(), String::new()), "{mode}");
    }
    scratch.expect(&[
        ("cp main.c MAIN.C; luffer run MAIN.C twice.c", "42"),
        ("luffer run endless.c | head -1", "y"),
        ("gcc -shared -fPIC twice.c -o libtwice.so; luffer run -L. -ltwice main.c", "42"),
        ("luffer run --interpret -L . -l twice main.c", "42"),
    ]);
    scratch.expect_refusals(&[
        ("luffer run twice.c", "main"),
        ("luffer run main.c", "twice"),
        ("luffer run -lnone main.c", "none"),
    ]);
}

#[test]
fn passes_can_be_watched() {
    Scratch::with(&[]).expect(&[
        ("seq 40 | sed 's/.*/int f&(int x) { return x % &; }/' > many.c; luffer cc -O2 -c many.c", ""),
        ("luffer cc -O2 --threads 3 -c many.c -o t.o; cmp many.o t.o", ""),
        ("luffer run --interpret --passes dce --time-passes main.c twice.c 2>&1 | grep -c -e dce -e ^42", "2"),
        ("luffer opt --list-passes | grep -c '^dce '", "1"),
        ("luffer opt --passes dce --print-before dce --print-after=dce twice.c -o t.lir 2>&1 | grep -c 'function @twice'", "2"),
        ("luffer cc -O2 -c --verify-each --time-passes twice.c 2>&1 | grep -c ' dce'", "1"),
        ("luffer opt --passes none twice.c > none.lir; luffer opt --passes slots,simplify,dce --skip-passes dce,simplify,slots twice.c -o t.lir; cmp t.lir none.lir", ""),
        ("luffer opt --passes none twice.c > none.lir; luffer opt --pass-limit 0 twice.c -o t.lir; cmp t.lir none.lir", ""),
    ]);
}

#[test]
fn bad_modules_are_errors() {
    let scratch = Scratch::with(&[("bad.lir", "luffer 1\nfunction @f () {\nblock0:\n    frob\n}\n")]);
    scratch.expect_refusals(&[
        ("luffer verify bad.lir", "bad.lir:4:5"),
        ("luffer opt - < bad.lir", "<stdin>:4:5"),
        ("luffer as twice.c -o t.lirb; head -c 30 t.lirb > cut.lirb; luffer dis cut.lirb", "cut.lirb"),
        ("cp twice.c again.c; luffer link twice.c again.c -o x.lir", "again.c"),
        ("luffer opt --passes frob twice.c", "frob"),
        ("luffer opt --print-after frob twice.c", "frob"),
        ("luffer opt twice.c -o twice.c", "overwrite"),
        ("luffer compile none.lir -o x.o", "none.lir"),
    ]);
}
