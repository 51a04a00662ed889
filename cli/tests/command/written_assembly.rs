//! Assembly that people write: outside functions, in versions of symbols, and in files of its own.

use crate::Scratch;

const OUTSIDE: &str = include_str!("../../../tests/c/gnu/assembly-outside-functions.c");

#[test]
fn assembly_outside_functions_survives_every_form() {
    let scratch = Scratch::with(&[("a.c", OUTSIDE)]);
    scratch.run("luffer cc -O2 -S a.c; cc a.s -o p; ./p");
    scratch.run("luffer cc -S -emit-ir a.c; luffer cc -O1 -c -emit-ir a.lir; luffer cc -g -fPIC a.lirb -o p; ./p");
    scratch.run("luffer cc -O2 -flto -ffunction-sections -c a.c; luffer cc -O2 -flto a.o -o p; ./p");
    scratch.expect_refusals(&[("luffer run a.c", "assembly outside functions")]);
}

/// Each file has a `value` and a `table` of its own, and one names what only the other defines.
#[test]
fn joined_modules_keep_their_private_names_apart() {
    let file = |name: &str, number: u32, more: &str| {
        format!(
            "static int value = {number}; extern int *const table[]; {more}
             __asm__(\".data; .balign 8; table: .quad value, shared\");
             int {name}(void) {{ return *table[0] + *table[1]; }}"
        )
    };
    let (first, second) = (file("first", 1, ""), file("second", 20, "int shared = 300;"));
    let main = "int printf(const char *, ...), first(void), second(void); int main(void) { printf(\"%d %d\", first(), second()); }";
    Scratch::with(&[("a.c", &first), ("b.c", &second), ("m.c", main)]).expect(&[
        ("luffer cc -O2 -flto a.c b.c m.c -o p; ./p", "301 320"),
        (
            "luffer cc -c -emit-ir a.c b.c; luffer link a.lirb b.lirb -o j.lirb; luffer cc -O2 j.lirb m.c -o p; ./p",
            "301 320",
        ),
    ]);
}

#[test]
fn symbols_have_versions() {
    let library = "int old(void) { return 1; } __asm__(\".symver old, get@V1\");
                   __attribute__((symver(\"get@V1\"))) int old(void);
                   __attribute__((symver(\"get@@V2\"))) int new(void) { return 2; }";
    let user = "int get(void), get_old(void); __asm__(\".symver get_old, get@V1\");
                int main(void) { return 10 * get_old() + get(); }";
    let scratch =
        Scratch::with(&[("l.c", library), ("u.c", user), ("map", "V1 { global: get; local: *; }; V2 { get; } V1;")]);
    for flags in ["-O0", "-O2 -flto"] {
        let script = format!(
            "luffer cc {flags} -fPIC -shared l.c -Wl,--version-script=map -o libl.so
             luffer cc {flags} u.c ./libl.so -o p; ./p || echo $?"
        );
        scratch.expect(&[(&script, "12")]);
    }
    scratch.write("bad.c", "__attribute__((symver(\"f@V; .byte 0\"))) void f(void) {}");
    scratch.expect_refusals(&[("luffer cc -c bad.c", "expected 'name@version'")]);
}

#[test]
fn wrong_assembly_is_an_error_with_its_cause() {
    let scratch = Scratch::for_x86(&[]);
    for (text, cause) in [
        ("f: ret", "`f` is defined twice"),
        ("jmp .Lnowhere", "the label `.Lnowhere` is not defined"),
        ("jmp 1f", "no label `1` follows"),
        (".macro m; m; .endm; m", "pass the limit"),
        (".rept 1 << 40; .endr", "pass the limit"),
        (".if 1", "expected `.endif`"),
        (".set a, b; .set b, a; .quad a", "`a` is set to what no symbol can be"),
        (".quad a * b", "has no value that a linker could compute"),
        (".bss; .byte 1", "holds only zeros"),
        (".zero 1 << 40", "would pass its limit"),
        (".cfi_startproc", "expected `.cfi_endproc`"),
        (".popsection", "no section has been pushed"),
        ("1: .skip 200; loop 1b", "does not fit its field"),
        (".code16", "the directive `.code16` is not supported"),
    ] {
        scratch.write("a.c", format!("void f(void) {{}} __asm__(\"{text}\");"));
        scratch.expect_refusals(&[("luffer cc -c a.c", cause)]);
    }
}

#[test]
fn the_jit_names_what_only_an_object_holds() {
    let scratch = Scratch::with(&[("a.c", "int main(void) { __asm__(\".pushsection x; .byte 1; .popsection\"); }")]);
    scratch.expect_refusals(&[("luffer run a.c", "the directive `.pushsection` is not supported in the JIT")]);
}

/// Build systems find the sizes of structures this way.
#[test]
fn assembly_text_shows_strings_with_their_operands() {
    Scratch::with(&[("a.c", r#"void f(void) { __asm__("\n.ascii \"->SIZE %c0\"" : : "i"(sizeof(long))); }"#)])
        .expect(&[("luffer cc -O2 -S a.c; grep -o -e '->SIZE [0-9]*' a.s", "->SIZE 8")]);
}

#[test]
fn assembly_files_see_the_macros_of_c() {
    let text = "#if !defined __luffer__ || !defined __ASSEMBLER__ || defined __STDC_VERSION__\n#error\n#endif\n\
                #define N 4\n#define ADD(r, n) add r, r, #n; sub r, r, #1; b .L##n##.end\n\
                # it's a comment\nmov $N, %eax; N\\name:\nADD(x0,\n 3) + 1\n";
    Scratch::with(&[("a.S", text)]).expect(&[(
        "luffer cc -E a.S | grep -v '^# [0-9]' | grep .",
        " # it's a comment\nmov $4, %eax; 4\\name:\nadd x0, x0, \"3\"; sub x0, x0, #1; b .L3.end + 1",
    )]);
}

/// The first fails only once its register is known, since the trial has another.
#[test]
fn a_statement_sets_symbols_and_may_fail_late() {
    let late = r#"int f(int x) { __asm__(".ifnc %0, %%r15d; .ifnc %0, %%r14d; .error; .endif; .endif" : "+r"(x)); return x; }"#;
    let sets = r#"void f(void) { __asm__(".globl size; .equ size, %c0" : : "i"(sizeof(long))); }"#;
    let scratch = Scratch::for_x86(&[("late.c", late), ("sets.c", sets)]);
    scratch.expect_refusals(&[("luffer cc -O2 -c late.c", "the text asks for an error")]);
    scratch.expect(&[("luffer cc -c sets.c; readelf -sW sets.o | grep -c '0008 .* GLOBAL .* ABS size'", "1")]);
}
