//! `luffer cc` as gcc's stand-in.

use crate::{CALL, Scratch};
use std::env::consts::ARCH;

#[test]
fn builds_programs_and_libraries() {
    let product = if ARCH == "x86_64" { "lea (,%rdi,FACTOR), %eax" } else { "mov w1, FACTOR; mul w0, w0, w1" };
    let assembly = &*format!(".globl twice\ntwice: {product}\nret\n.section .note.GNU-stack,\"\",@progbits\n");
    Scratch::with(&[("twice.S", assembly), ("words", "-o 'a b'\r\n@more\r\n"), ("more", "main.c twice.c")]).expect(&[
        ("luffer cc main.c twice.c; ./a.out", "42"),
        ("luffer cc -O2 -c main.c twice.c; ar rc libtwice.a twice.o; luffer cc main.o -L. -l twice -o p; ./p", "42"),
        ("luffer cc -fPIC -shared twice.c -o t.so; luffer cc -pthread main.c ./t.so -Wl,-z,now -o p; ./p", "42"),
        ("luffer cc -no-pie -fno-pie main.c twice.c -o p; ./p", "42"),
        ("luffer cc -x c - -x none twice.o -o p < main.c; ./p", "42"),
        ("luffer cc -E main.c -o m.i; luffer cc -S -emit-ir twice.c; luffer cc m.i twice.lir -o p; ./p", "42"),
        ("luffer cc -DFACTOR=4 main.c twice.S -o p; ./p", "84"),
        ("luffer cc -DFACTOR=2 -MD -c twice.S -o t.o; head -c 12 t.d", "t.o: twice.S"),
        ("luffer cc @words; './a b'", "42"),
        ("cp twice.c ./-t.c; luffer cc -o p -- main.c -t.c; ./p", "42"),
    ]);
}

#[test]
fn link_time_optimisation_inlines_across_files_and_leaves_ordinary_objects() {
    Scratch::with(&[]).expect(&[
        ("luffer cc -O2 -flto -c main.c twice.c; luffer cc -flto main.o twice.o; ./a.out", "42"),
        (&format!("objdump -d a.out | grep -c '{CALL}.*<twice>' || true"), "0"),
        (&format!("gcc main.o twice.o; ./a.out; objdump -d a.out | grep -c '{CALL}.*<twice>'"), "42\n1"),
        ("ar rc libtwice.a twice.o; luffer cc -flto main.c libtwice.a; ./a.out", "42"),
    ]);
}

#[test]
fn the_link_step_never_calls_itself() {
    Scratch::with(&[("script/cc", "#!/bin/sh\nexec luffer cc \"$@\"\n")]).expect(&[
        ("CC='luffer cc' luffer cc main.c twice.c; ./a.out", "42"),
        ("chmod +x script/cc; PATH=$PWD/script:$PATH; cc -fuse-ld=bfd main.c twice.c -o p; ./p", "42"),
        ("mkdir link; ln -s $(command -v luffer) link/cc; PATH=$PWD/link:$PWD/script:$PATH; cc -fuse-ld=bfd main.c twice.c -o q; ./q", "42"),
    ]);
}

#[test]
fn flags_are_obeyed() {
    let scratch = Scratch::with(&[("quoted/q.h", "q"), ("system/s.h", "#warning no\ns"), ("first.h", "#define F f")]);
    scratch.write("macros.h", "#pragma once\n#include \"quoted/q.h\"\ndropped\n#define M m\n#define G(x) x\nG");
    scratch.write("root/usr/include/features.h", "#define __glibc_clang_prereq(major, minor) 1");
    scratch.write("root/usr/include/bits/floatn.h", "__GNUC_MINOR__");
    scratch.write("root/usr/include/sys/cdefs.h", "__clang_major__");
    let expand = |flags: &str, text: &str| scratch.run(&format!("printf '{text}' | luffer cc -E -P {flags} -"));
    let cases = [
        ("-DA -D B=2 -DC -UC -Wp,-DE=5", "A B C E", "1 2 C 5"),
        ("-iquote quoted -isystemsystem -include first.h -Werror", r#"#include "q.h"\n#include <s.h>\nF"#, "q s f"),
        ("-std=c99 -O2 -pthread", "__STDC_VERSION__ __STRICT_ANSI__ __OPTIMIZE__ _REENTRANT", "199901L 1 1 1"),
        ("-include first.h -imacros macros.h -imacros macros.h", "F M __LINE__", "f m 1"),
        ("--sysroot root -D__STDC_WANT_IEC_60559_TYPES_EXT__", r"#include <bits/floatn.h>\n__GNUC_MINOR__", "3 2"),
        ("--sysroot root -O -D_FORTIFY_SOURCE", r"#include <sys/cdefs.h>\n__clang_major__", "4 9"),
        ("--sysroot quoted -O", "__has_include(<sys/cdefs.h>)", "0"),
        ("-fPIC", "__PIC__ __PIE__", "2 __PIE__"),
        ("-fmacro-prefix-map=/x=.", r#"#line 1 "/x/y.c"\n__FILE__"#, "\"./y.c\""),
        (
            "--target=x86_64-linux-gnu -pipe -g -Wshadow -march=x86-64 -funroll-loops -fno-unroll-loops --param a=1 -m64",
            "x",
            "x",
        ),
    ];
    for (flags, text, tokens) in cases {
        assert_eq!(expand(flags, text).split_whitespace().collect::<Vec<_>>().join(" "), tokens, "{flags}");
    }
    scratch.write("common.c", "int shared;");
    scratch.write("null.c", "int f(int *p) { int x = *p; return p ? x : 77; }");
    scratch.write("char.c", "int main(void) { return (char)-1 < 0; }");
    scratch.write("sum.c", "double f(double a, double b) { return b - a; }");
    let uses_avx = |flags: &str| {
        scratch.run(&format!("luffer cc --target=x86_64-linux-gnu -O2 -S {flags} sum.c -o -")).contains("vsubsd")
    };
    assert!(uses_avx("-march=x86-64-v3") && uses_avx("-march=znver3 -mno-avx512f"));
    for flags in
        ["", "-march=nehalem", "-march=haswell -march=k8", "-mno-avx -march=haswell", "-march=haswell -mno-sse4"]
    {
        assert!(!uses_avx(flags), "{flags}");
    }
    scratch.expect(&[
        ("luffer cc -fcommon main.c twice.c common.c common.c; ./a.out", "42"),
        ("luffer cc -O2 -fno-delete-null-pointer-checks -S -emit-ir null.c; grep -c 77 null.lir", "1"),
        ("luffer cc -funsigned-char char.c; ./a.out; echo $?", "0"),
        ("luffer cc -fvisibility=hidden -ffunction-sections -c twice.c; objdump -t twice.o | grep -c 'text.twice.*hidden'", "1"),
        ("cp twice.c CMakeCCompilerId.c; luffer cc -dM -E CMakeCCompilerId.c | grep __GNUC__", "#define __GNUC__ 4"),
        ("echo __DATE__ | SOURCE_DATE_EPOCH=1000000000 luffer -E -P -", "\"Sep  9 2001\""),
        ("luffer cc --version | head -c 6; luffer cc -dumpmachine", &format!("luffer{ARCH}-linux-gnu")),
        ("luffer cc -fstack-protector -Wno-missing-hardening -Werror -c twice.c 2>&1", ""),
        ("luffer cc -### -O1 -c main.c 2>&1; test ! -e main.o", "# main.c: preprocess, parse and check, lower to IR, optimise -O1, generate code -> main.o"),
    ]);
}

#[test]
fn dependencies_are_make_rules() {
    Scratch::with(&[("odd.c", "#include \"a $#.h\"\n#include \"made.h\""), ("a $#.h", ""), ("out/keep", "")]).expect(
        &[
            ("luffer cc -MM main.c", "main.o: main.c \\\n twice.h"),
            ("luffer cc -M main.c | grep -c '/stdio.h'", "1"),
            ("luffer cc -MMD -MP -c main.c -o out/m.o; cat out/m.d", "out/m.o: main.c \\\n twice.h\ntwice.h:"),
            ("luffer cc -MD -MF d -MT 'a$' -MQ 'b$' -c twice.c; cat d", "a$ b$$: twice.c \\\n twice.h"),
            ("luffer cc -Wp,-MMD,e -c twice.c; cat e", "twice.o: twice.c \\\n twice.h"),
            ("luffer cc -MM -MG odd.c", "odd.o: odd.c \\\n a\\ $$\\#.h \\\n made.h"),
        ],
    );
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    Scratch::with(&[("bad.c", "int f(void) {\n  return x;\n}"), ("loop", "@loop")]).expect_refusals(&[
        ("luffer cc", "no input files"),
        ("luffer cc -c none.c", "'none.c'"),
        ("luffer cc -c bad.c", "bad.c:2:10"),
        ("luffer cc -c bad.c none.c", "'none.c'"),
        ("luffer cc -fshort-enums -c main.c", "'-fshort-enums'"),
        ("luffer cc -m32 -c main.c", "'-m32'"),
        ("luffer cc -fsanitize=thread -c main.c", "'-fsanitize=thread'"),
        ("luffer cc -std=c++17 -c main.c", "'-std=c++17'"),
        ("luffer cc --target=riscv64-linux-gnu -c main.c", "riscv64"),
        ("luffer cc -c main.cpp", "'main.cpp'"),
        ("luffer cc main.c -o", "'-o' needs a value"),
        ("luffer cc -c main.c twice.c -o x.o", "several inputs"),
        ("luffer cc main.c -o ./main.c", "overwrite"),
        ("luffer cc -c main.c -o no/such.o", "'no/such.o'"),
        ("luffer cc @loop", "limit"),
        ("luffer cc main.c", "twice"),
    ]);
}

#[test]
fn output_is_whole_or_absent() {
    let scratch = Scratch::with(&[("old", "old"), ("bad.c", "@")]);
    // A limit on file size stands in for a full disk.
    let full = "trap '' XFSZ; ulimit -f 1; luffer cc -E main.c -o old";
    scratch.expect_refusals(&[
        ("luffer cc -c bad.c -o old", "bad.c"),
        ("luffer cc main.c -o old", "twice"),
        (full, "'old'"),
    ]);
    scratch.expect(&[
        ("cat old; ls -A | grep -c luffer || true", "old0"),
        // Without the trap, the limit kills the compiler in the middle of its write.
        ("(ulimit -c 0; ulimit -f 1; exec luffer cc -E main.c -o old) || cat old; ! ls -A | grep luffer", "old"),
        (
            "mkfifo pipe; cat pipe > got & luffer cc -c twice.c -o pipe; wait; test -p pipe; head -c 4 got | tail -c 3",
            "ELF",
        ),
        ("ln -s old alias; luffer cc -c twice.c -o alias; test -L alias; cmp old got", ""),
        ("umask 027; luffer cc -c main.c; luffer cc main.o twice.c; stat -c %a main.o a.out", "640\n750"),
    ]);
}

#[test]
fn an_interrupted_link_leaves_nothing() {
    // This linker terminates its parent, and then still tries to write its output.
    let linker = "#!/bin/sh\nfor output; do :; done\nkill -TERM $PPID; sleep 0.1; echo late > $output; touch linked\n";
    let script =
        "chmod +x tools/cc; TMPDIR=$PWD PATH=$PWD/tools:$PATH luffer cc -fuse-ld=bfd main.c twice.c || echo killed
        for try in $(seq 400); do test -e linked && ! ls -A | grep -q luffer && echo clean && break; sleep 0.05; done";
    Scratch::with(&[("tools/cc", linker)]).expect(&[(script, "killed\nclean")]);
}

#[test]
fn temporaries_are_saved_on_request() {
    let scratch = Scratch::with(&[("out/keep", "")]);
    scratch.expect(&[
        (
            "luffer cc -save-temps main.c twice.c -o out/p; out/p; cd out; echo *.*",
            "42\nmain.i main.o main.s twice.i twice.o twice.s",
        ),
        ("luffer cc out/main.i out/twice.s; ./a.out", "42"),
        ("luffer cc -save-temps=cwd -c twice.c -o out/t.o; echo twice.*", "twice.c twice.h twice.i twice.s"),
        ("luffer cc -save-temps -xc - -xnone out/twice.o < main.c; ./a.out", "42"),
    ]);
    scratch.expect_refusals(&[("luffer cc -save-temps twice.c twice.s", "overwrite")]);
}

#[test]
fn a_pipe_gives_the_same_bytes_however_often_a_source_is_read() {
    let program = format!("#warning again\n{}int main(void) {{ return ANSWER; }}\n", "// filler\n".repeat(10_000));
    let embedding = "#define ANSWER (\\\n41 + sizeof bytes)\nchar bytes[] = {\n#embed \"/dev/stdin\"\n};\n";
    let scratch = Scratch::with(&[("p.c", &program), ("embed.h", embedding)]);
    for flags in ["--threads 2", "-save-temps"] {
        let run = "p.c 2>warnings; ./a.out || echo $?";
        scratch.expect(&[
            (&format!("echo '#define ANSWER 42' | luffer cc {flags} -include /dev/stdin {run}"), "42"),
            (&format!("echo | luffer cc {flags} -include embed.h {run}"), "42"),
        ]);
    }
}

#[test]
fn a_precompiled_header_is_read_as_text() {
    let scratch = Scratch::with(&[("use.c", "int main(void) { return twice(0); }")]);
    let include = "-Xclang -include -Xclang twice.h";
    scratch.expect(&[
        ("luffer cc -x c-header twice.h -o named.gch; ls *.gch", "named.gch"),
        (
            "luffer cc -c twice.c; luffer cc -c twice.h; luffer cc main.c twice.h twice.o; ./a.out; ls t*.gch",
            "42\ntwice.h.gch",
        ),
        (&format!("luffer cc -Xclang -emit-pch {include} -x c-header -o h.pch -c twice.h; ls *.pch"), "h.pch"),
        (&format!("luffer cc -Werror -Xclang -include-pch -Xclang h.pch {include} use.c twice.c; ./a.out"), ""),
    ]);
    scratch.expect_refusals(&[
        ("luffer cc -Xclang -ast-dump use.c", "'-Xclang -ast-dump'"),
        ("luffer cc -Werror=implicit -c use.c", "undeclared function"),
        ("luffer cc -pedantic-errors -c use.c", "undeclared function"),
    ]);
}

#[test]
fn a_fault_in_inline_assembly_has_its_place() {
    let source = "static void inner(void) {\n  __asm__(\"frobnicate\");\n}\nvoid outer(void) { inner(); }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.expect_refusals(&[("luffer cc -c a.c", "a.c:2:3"), ("luffer cc -O2 a.c", "a.c:2:3")]);
}

#[test]
fn a_tail_call_that_cannot_be_made_is_refused() {
    let prelude = "struct s { int a; }; int f(int), v(int, ...); struct s w(struct s); void drop(int *);\n";
    for (function, words) in [
        ("int g(int x) { TAIL return f(x) + 1; }", "the result of a call"),
        ("long g(int x) { TAIL return f(x); }", "no conversion"),
        ("int g(long x) { TAIL return f(x); }", "the caller's parameter and result types"),
        ("int g(int x, ...) { TAIL return v(x); }", "without '...'"),
        ("struct s g(struct s x) { TAIL return w(x); }", "only scalars"),
        ("int g(int x) { int y __attribute__((cleanup(drop))); TAIL return f(x); }", "'cleanup'"),
        ("void g(int x) { TAIL f(x); }", "expected 'return'"),
    ] {
        let scratch = Scratch::with(&[("t.c", &format!("{prelude}{function}"))]);
        scratch.expect_refusals(&[("luffer cc '-DTAIL=__attribute__((musttail))' -c t.c", words)]);
    }
}

#[test]
fn a_long_history_of_pragmas_gives_each_warning_its_severity() {
    let set = |action, name| format!("#pragma GCC diagnostic push\n#pragma GCC diagnostic {action} \"-W{name}\"\n");
    let round = set("ignored", "format") + "#warning hidden\n#if UNKNOWN\n#endif\n";
    let (back, shown) = ("#pragma GCC diagnostic pop\n".repeat(10_001), "#warning shown\n");
    let text = [set("error", "cpp"), set("ignored", "cpp"), round.repeat(10_000), back, shown.into()].concat();
    let (status, _, said) = Scratch::with(&[("p.c", &text)]).outcome("luffer cc -fsyntax-only p.c");
    assert!(status == Some(1) && said.contains("error: #warning shown") && !said.contains("hidden"), "{said}");
}

#[test]
fn files_as_people_save_them_give_the_same_object() {
    let scratch = Scratch::with(&[]);
    let clean = "#define A \\\n 1\n// note\nint f(void) { return A + __LINE__; }\n";
    let object = |bytes: &[u8]| {
        scratch.write("saved.c", bytes);
        scratch.run("luffer cc -c saved.c; cksum saved.o")
    };
    let (before, after) = clean.split_once("note").unwrap();
    let latin1 = [before.as_bytes(), b"caf\xe9", after.as_bytes()].concat();
    let texts =
        [clean.replace('\n', "\r\n"), clean.replace(' ', "\t"), format!("\u{feff}{clean}"), clean.trim_end().into()];
    for variant in texts.map(String::into_bytes).into_iter().chain([latin1]) {
        assert_eq!(object(&variant), object(clean.as_bytes()), "{}", variant.escape_ascii());
    }
}
