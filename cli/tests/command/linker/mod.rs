//! Luffer's own linker: what it makes, what it refuses, and when the system's takes over.

use crate::Scratch;

/// In a script, `own` is `luffer cc` with no other program to call.
const OWN: &str = "LUFFER=$(command -v luffer); own() { PATH=/nowhere $LUFFER cc $TARGET \"$@\"; }
    by() { if grep -q 'Luffer linker' ${1:-a.out}; then echo own; else echo system; fi; }\n";
const FOR_AARCH64: &str =
    "TARGET=--target=aarch64-linux-gnu GCC=aarch64-linux-gnu-gcc RUN='qemu-aarch64 -L /usr/aarch64-linux-gnu';";
const FOR_HOST: &str = "GCC=gcc;";

const FLAGS: [&str; 4] = [
    "-O0 -g",
    "-O2 -fPIC -Wl,-z,now",
    "-O2 -no-pie -s",
    "-O1 -g -ffunction-sections -fdata-sections -Wl,--gc-sections",
];

fn scratch(files: &[(&str, &str)]) -> Scratch {
    let sources = [
        ("program.c", include_str!("program.c")),
        ("other.c", include_str!("other.c")),
        ("library.c", include_str!("library.c")),
        ("plugin.c", include_str!("plugin.c")),
        ("foreign.c", include_str!("foreign.c")),
    ];
    Scratch(Scratch::with(&[&sources, files].concat()).0, OWN)
}

/// Builds and runs the program that uses everything. `then` is a script that follows each build.
fn check_program(target: &str, compiler: &str, then: &str) {
    let scratch = scratch(&[]);
    for flags in FLAGS {
        let for_library = flags.replace("-no-pie", "").replace("-Wl,-z,now", "");
        let script = format!(
            "{target} {compiler} {for_library} -shared library.c -Wl,-soname,libsum.so -o libsum.so
             {compiler} {for_library} -shared plugin.c -o plugin.so
             {compiler} {flags} -fcommon program.c other.c -L. -lsum -Wl,-rpath,'$ORIGIN' -pthread -ldl -o program
             $RUN ./program; {then}"
        );
        assert_eq!(scratch.run(&script), include_str!("program.expected"), "{flags}");
    }
}

#[test]
fn programs_and_libraries_need_no_toolchain() {
    check_program(FOR_HOST, "own", "");
}

#[test]
fn the_systems_linker_gives_the_same_behaviour() {
    check_program(FOR_HOST, "luffer cc -fuse-ld=bfd", "test $(by program) = system");
}

/// A script that fails if the ELF tools have anything to say of these files.
fn inspection(files: &str) -> String {
    format!(
        "for file in {files}; do
            eu-elflint --gnu-ld --quiet $file; readelf -a -W --debug-dump $file 2>&1 >/dev/null
            readelf -lW $file | grep -q 'GNU_STACK.* RW '; readelf -n $file | grep -q 'Build ID: [0-9a-f]*[1-9a-f]'
        done"
    )
}

#[test]
#[ignore = "needs elfutils and qemu"]
fn tools_find_nothing_wrong_on_either_target() {
    for target in [FOR_HOST, FOR_AARCH64] {
        check_program(target, "own", &inspection("program libsum.so plugin.so"));
    }
}

/// Functions with resolvers, versions, copied variables and the protection of branches.
fn check_foreign(target: &str, protection: &str, note: &str, then: &str) {
    let scratch = scratch(&[("versions", "OLD {}; NEW {};")]);
    for (compile, link) in [("-fPIC", ""), ("-fPIE", "-Wl,-z,now"), ("-fno-pic", "-no-pie")] {
        for protection in ["", protection] {
            let script = format!(
                "{target} $GCC -O1 -shared -fPIC -DLIBRARY foreign.c -Wl,--version-script=versions -o libforeign.so
                 $GCC -O1 -g -c {compile} {protection} foreign.c; own {link} foreign.o ./libforeign.so; $RUN ./a.out
                 readelf -n a.out | grep -c '{note}' || true; {then}"
            );
            let notes = u8::from(!protection.is_empty());
            assert_eq!(scratch.run(&script), format!("3 20 10 1 1 LINKED=yes\n{notes}\n"), "{compile} {protection}");
        }
    }
    // One object without the protection takes it from all.
    let mixed =
        format!("{target} own foreign.o twice.c -no-pie ./libforeign.so; readelf -n a.out | grep -c '{note}' || true");
    assert_eq!(scratch.run(&mixed), "0\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn resolvers_versions_copies_and_protections() {
    check_foreign(FOR_HOST, "-fcf-protection", "IBT, SHSTK", "");
}

#[test]
#[ignore = "needs the cross gcc and qemu"]
fn tools_resolvers_versions_copies_and_protections_on_aarch64() {
    check_foreign(FOR_AARCH64, "-mbranch-protection=standard", "BTI, PAC", "");
}

#[test]
#[ignore = "needs the cross gcc and qemu"]
fn tools_the_sequence_that_a_cortex_a53_gets_wrong_is_broken_up() {
    let source = ".text\n.globl main\n.balign 4096\n.skip 4088\nmain: adrp x0, value\nldr x1, [sp]
        ldr w0, [x0, :lo12:value]\nret\n.data\n.balign 4\nvalue: .word 42\n";
    let script = format!(
        "{FOR_AARCH64} $GCC -c main.s; own main.o; $RUN ./a.out || echo $?
         aarch64-linux-gnu-objdump -d a.out | grep -A3 '<main>:' | tail -n 3 | cut -f 3"
    );
    assert_eq!(scratch(&[("main.s", source)]).run(&script), "42\nadrp\nldr\nb\n");
}

#[test]
#[ignore = "needs g++"]
fn tools_exceptions_pass_through_one_definition_functions() {
    let shared = "#include <cstdio>\ninline int &count() { static int n; return n; }
        template <class T> __attribute__((noinline)) void raise(T value) { count()++; throw value; }\n";
    let first = format!("{shared} int other() {{ try {{ raise(1); }} catch (int n) {{ return n; }} return 0; }}");
    let second = format!(
        "{shared} int other(); int main() {{ try {{ raise(other() + 39); }} catch (int n) {{ printf(\"%d\", n + count()); }} }}"
    );
    let scratch = scratch(&[("first.cc", &first), ("second.cc", &second)]);
    scratch.run("g++ -O1 -g -ffunction-sections -c first.cc second.cc");
    for flag in ["", "-Wl,--gc-sections"] {
        let script = format!("own {flag} first.o second.o -l:libstdc++.so.6; ./a.out; {}", inspection("a.out"));
        assert_eq!(scratch.run(&script), "42");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_stack_can_be_walked_from_every_instruction_of_a_stub() {
    let scratch = scratch(&[("stepping.c", include_str!("stepping.c"))]);
    for flag in ["", "-fcf-protection"] {
        assert_eq!(scratch.run(&format!("own -O1 {flag} stepping.c; ./a.out")), "0 lost, in stubs 1\n", "{flag}");
    }
}

/// The same features as in `check_foreign`, where Luffer makes every object.
#[test]
fn luffers_own_objects_have_resolvers_versions_and_assembly() {
    let table = r#"__asm__(".pushsection list, \"aw\"\n.balign 8\n.quad twice\n.popsection");
        extern int (*__start_list[])(int); int through_list(void) { return __start_list[0](21); }"#;
    let user = "int through_list(void); int main(void) { return through_list() - 42; }";
    scratch(&[("versions", "OLD {}; NEW {};"), ("table.c", table), ("user.c", user)]).expect(&[
        (
            "luffer cc -O2 -shared -DLIBRARY foreign.c -Wl,--version-script=versions -o libforeign.so
             own -O2 foreign.c ./libforeign.so; ./a.out",
            "3 20 10 1 1 LINKED=yes",
        ),
        ("own -shared table.c twice.c -o libtable.so; own user.c ./libtable.so; ./a.out", ""),
    ]);
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_reads_the_dwarf_of_every_object() {
    let said = scratch(&[]).run("own -g main.c twice.c; gdb -batch -ex 'break twice' -ex run -ex bt ./a.out");
    assert!(said.contains("twice (x=21) at twice.c:2") && said.contains("in main () at main.c:3"), "{said}");
}

#[test]
fn the_output_is_the_same_each_time_and_its_id_follows_its_content() {
    scratch(&[]).expect(&[
        ("own -g main.c twice.c -o a; own -g main.c twice.c -o b; cmp a b; umask 027; own main.c twice.c; stat -c %a a.out", "750"),
        ("for file in a b a.out; do readelf -n $file | grep 'Build ID'; done | sort -u | wc -l", "2"),
        ("own main.c -o a 2>/dev/null || cmp a b; ls -A | grep -c luffer || true", "0"),
        ("own -O2 -flto main.c twice.c; ./a.out; own -v main.c twice.c 2>&1 | tail -n 1", "42\n# link -> a.out"),
    ]);
}

/// Sources that call one another in a ring, and a user of the first.
const RING: [(&str, &str); 6] = [
    ("a.c", "int b(void); int a(void) { return b(); }"),
    ("b.c", "int c(void); int b(void) { return c(); }"),
    ("c.c", "int c(void) { return 0; }"),
    (
        "loud.c",
        "#include <stdio.h>\nint value = 5; __attribute__((constructor)) static void f(void) { puts(\"loud\"); }",
    ),
    ("user.c", "int a(void); int main(void) { return a(); }"),
    ("common.c", "int value; int main(void) { return value; }"),
];

#[test]
fn links_succeed_and_fail_as_the_systems_do() {
    let more = [
        ("errno.c", "extern int errno; int main(void) { return errno; }"),
        ("math.c", "char cbrt(); int main(int n) { return n > 5 && cbrt(); }"),
        ("dead.c", "void gone(void); void dead(void) { gone(); } int main(void) {}"),
        ("weak.c", "int c(void) __attribute__((weak)); int main(void) { return !!c; }"),
        ("hidden.c", "__attribute__((visibility(\"hidden\"))) int c(void) { return 0; }"),
        ("compat.c", "extern char *sys_errlist[]; int main(void) { return !sys_errlist[0]; }"),
        ("tmpnam.c", "char *tmpnam(char *); int main(void) { return !tmpnam(0); }"),
        ("libscript.so", "/* both */ GROUP(libac.a -lb)"),
    ];
    let scratch = scratch(&[&RING[..], &more].concat());
    scratch.run(
        "own -w -c -fPIC -fcommon -ffunction-sections a.c b.c c.c loud.c user.c common.c errno.c math.c dead.c weak.c \
            hidden.c compat.c tmpnam.c
         ar rc libac.a a.o c.o; ar rc libb.a b.o; ar rcT libthin.a c.o b.o a.o loud.o; ar rc libmain.a user.o
         mkdir far; own -shared c.o -o far/libsc.so; own -shared b.o -o libsb.so; own -shared loud.o -o libsloud.so
         own -shared b.o -Lfar -lsc -o libsbc.so; own -shared a.o -L. -lsb -o libsab.so",
    );
    let cases = [
        ("user.o -lac -lb", "no"),
        ("user.o -lac -lb -lac", "0"),
        ("user.o -Wl,--start-group -lac -lb -Wl,--end-group", "0"),
        ("user.o -lscript", "0"),
        ("-lthin user.o", "no"),
        ("-lmain -lthin", "0"),
        ("user.o -Wl,--whole-archive -lthin -Wl,--no-whole-archive", "loud\n0"),
        ("user.o -u value -Wl,-Bstatic -lthin -Wl,-Bdynamic", "loud\n0"),
        ("common.o -lthin", "loud\n5"),
        ("weak.o -lthin", "0"),
        ("user.o a.o b.o c.o c.o", "no"),
        ("user.o a.o -lsb", "no"),
        ("user.o a.o -lsb c.o", "0"),
        ("user.o a.o -lsb hidden.o", "no"),
        ("user.o a.o -lsb -lthin", "0"),
        ("user.o -lsab -Wl,-rpath-link,. c.o", "0"),
        ("user.o -lsab c.o", "no"),
        ("user.o a.o -lsbc", "no"),
        ("user.o a.o -lsbc -Wl,-rpath-link,far", "0"),
        ("weak.o -Wl,--no-as-needed -lsloud", "loud\n0"),
        ("weak.o -Wl,--as-needed -lsloud", "0"),
        ("weak.o -lnowhere", "no"),
        ("math.o", "no"),
        ("math.o -lm", "0"),
        ("errno.o", "no"),
        ("compat.o", "no"),
        ("dead.o", "no"),
        ("dead.o -Wl,--gc-sections", "0"),
        ("dead.o -rdynamic -Wl,--gc-sections", "no"),
        ("tmpnam.o", "0"),
        ("tmpnam.o -Wl,--fatal-warnings", "no"),
        ("-shared a.o -Wl,-z,defs", "no"),
        ("c.o", "no"),
    ];
    for (arguments, outcome) in cases {
        for linker in ["own", "gcc"] {
            let run = "{ LD_LIBRARY_PATH=.:far ./a.out && echo 0 || echo $?; }";
            let script = format!("{linker} -L. {arguments} && {run} || echo no");
            assert_eq!(scratch.run(&script).trim_end(), outcome, "{script}");
        }
    }
}

/// A library, a program, the flags of its link, and the status that it ends with.
const BINDINGS: [(&str, &str, &str, &str); 10] = [
    ("extern int end; int f(void) { return end; }", "int end = 7, f(void); int main(void) { return f(); }", "", "7"),
    (
        "extern WEAK int __start_list[]; int f(void) { return __start_list ? *__start_list : 1; }",
        "__attribute__((section(\"list\"))) int x = 9; int f(void); int main(void) { return f(); }",
        "-Wl,--gc-sections",
        "9",
    ),
    (
        "extern WEAK char __data_start[], _end[]; int f(char *p) { return __data_start && __data_start <= p && p < _end; }",
        "char x = 1; int f(char *); int main(void) { return f(&x); }",
        "",
        "1",
    ),
    ("", "void *dlsym(void *, char *); int main(void) { return !!dlsym(0, \"_end\"); }", "-rdynamic", "1"),
    ("int value = 5;", "int value; int main(void) { return value; }", "-fcommon", "5"),
    // Only the loader finds these, in a library that the library needs.
    (RELAY, "WEAK int far(void); int f(void); int main(void) { return f() + (far ? far() : 0); }", "-no-pie", "8"),
    (RELAY, "WEAK int far(void); int f(void), (*p)(void) = far; int main(void) { return f() + !!p; }", "-no-pie", "5"),
    (RELAY, "WEAK int gone(void); int main(void) { return gone ? gone() : 3; }", "-no-pie -fno-pic", "3"),
    ("int far(void) { return 1; }", HIDDEN_USER, "libfar.a", "4"),
    ("int far(void) { return 1; }", HIDDEN_USER, "-Wl,--no-as-needed -lnear user.o libfar.a", "4"),
];
const RELAY: &str = "int far(void); int f(void) { return far(); }";
const HIDDEN_USER: &str = "__attribute__((visibility(\"hidden\"))) int far(void); int main(void) { return far(); }";

#[test]
fn names_bind_across_libraries_as_with_the_systems_linker() {
    let scratch = scratch(&[("far.c", "int far(void) { return 4; }"), ("user.c", RELAY)]);
    scratch.run("own -fPIC -c far.c user.c; own -shared far.o -o libfar.so; ar rc libfar.a far.o");
    for (library, program, flags, status) in BINDINGS {
        scratch.write("near.c", library);
        scratch.write("first.c", program);
        for linker in ["own", "luffer cc -fuse-ld=bfd"] {
            let link = format!("{linker} '-DWEAK=__attribute__((weak))' -L. -Wl,-rpath,.");
            let script = format!(
                "{link} -shared -fPIC near.c -lfar -o libnear.so; {link} first.c -lnear {flags}; ./a.out || echo $?"
            );
            assert_eq!(scratch.run(&script).trim_end(), status, "{linker}: {program}");
        }
    }
    let late = "own -shared far.c -o libnear.so; own -c first.c; own user.o ./libnear.so first.o libfar.a";
    // gcc builds the address into the code.
    scratch.write("fixed.c", "extern int gone __attribute__((weak)); int main(void) { return &gone ? gone : 3; }");
    scratch.expect(&[
        (&format!("{late}; ./a.out || echo $?"), "4"),
        ("gcc -fno-pic -c fixed.c; own -no-pie fixed.o; ./a.out || echo $?", "3"),
    ]);
}

/// The loader runs the resolver to fill a slot and a variable, and the resolver calls through a stub.
fn check_resolver_that_calls(target: &str, then: &str) {
    let source = "#include <sys/auxv.h>
        static int one(void) { return 1; }
        static void *choose(void) { return getauxval(AT_PAGESZ) ? one : 0; }
        static int chosen(void) __attribute__((ifunc(\"choose\")));
        int (*in_data)(void) = chosen;
        int twice(int x) { int (*volatile in_code)(void) = chosen; return x * (in_code() + in_data()) * chosen(); }";
    let scratch = scratch(&[("chooser.c", source)]);
    for flags in ["", "-Wl,-z,now"] {
        let script = format!(
            "{target} own {flags} main.c chooser.c; $RUN ./a.out; {then}
             own {flags} -shared -fPIC chooser.c -o libchooser.so; own main.c ./libchooser.so; $RUN ./a.out"
        );
        assert_eq!(scratch.run(&script), "42\n42\n", "{flags}");
    }
}

#[test]
fn a_resolver_may_call_the_c_library() {
    check_resolver_that_calls(FOR_HOST, "");
}

#[test]
#[ignore = "needs elfutils and qemu"]
fn tools_a_resolver_may_call_the_c_library_on_either_target() {
    // elfutils does not know AArch64's relocation for a resolver, in GNU ld's output either.
    let inspects = if cfg!(target_arch = "x86_64") { inspection("a.out") } else { String::new() };
    check_resolver_that_calls(FOR_HOST, &inspects);
    check_resolver_that_calls(FOR_AARCH64, "");
}

#[test]
fn errors_name_their_place_and_cause() {
    let table = "void gone(void); void (*table[])(void) = {0, gone}; int main(void) {}";
    scratch(&[("table.c", table), ("threads.c", "_Thread_local int own; int get(void) { return own; }")])
        .expect_refusals(&[
            ("luffer cc main.c", "undefined reference to `twice` from `main` in 'main.c'"),
            ("own table.c", "undefined reference to `gone` from `table` in 'table.c'"),
            ("own -c main.c; ar rc lib.a main.o; own lib.a", "from `main` in 'lib.a(main.o)'"),
            (
                "own -shared twice.c -o libtwice.so; own ./libtwice.so main.c",
                "'./libtwice.so' has it, and must be named after",
            ),
            (
                "own -c twice.c; own main.c twice.c twice.o",
                "multiple definitions of `twice`, in 'twice.c' and in 'twice.o'",
            ),
            ("own main.c -lnowhere", "'-lnowhere': there is no such library"),
            ("own main.c twice.c -static", "does not take '-static', and no cc"),
            ("luffer cc -fuse-ld=luffer main.c twice.c -Wl,--wrap=twice", "does not take '--wrap=twice'"),
            ("own -c threads.c; own -shared threads.o", "`get` refers to `own`"),
            ("head -c 200 twice.o > cut.o; own main.c cut.o", "'cut.o': it is damaged"),
            ("echo 'SECTIONS {}' > script; own main.c script", "'script': it is not an object"),
            ("echo 'INPUT(loop)' > loop; own main.c loop", "it is not an object"),
        ]);
}

#[test]
fn the_system_links_what_is_not_luffers_own() {
    scratch(&[]).expect(&[
        ("luffer cc -O2 main.c twice.c -lm -Wl,-O1,-z,relro -Xlinker --as-needed; by", "own"),
        ("luffer cc -c twice.c; ar rc own.a twice.o; luffer cc main.c own.a; by", "own"),
        ("gcc -shared -fPIC twice.c -o libtwice.so; luffer cc main.c -L. -ltwice; by", "own"),
        ("gcc -c twice.c; luffer cc main.c twice.o; by; ./a.out", "system\n42"),
        ("ar rc other.a twice.o; luffer cc main.c other.a; by; ./a.out", "system\n42"),
        ("luffer cc -fuse-ld=luffer main.c other.a; by; ./a.out", "own\n42"),
        ("echo 'void __helper(void); void f(void) { __helper(); }' > f.c; luffer cc -shared f.c; by", "system"),
        ("luffer cc main.c twice.c -Wl,-z,execstack; by", "system"),
        ("luffer cc main.c twice.c -fuse-ld=bfd; by; ./a.out", "system\n42"),
        ("luffer cc main.c twice.c -fuse-ld=bfd -fuse-ld=luffer; by", "own"),
        ("luffer cc main.c twice.c -fuse-ld=luffer -fuse-ld=bfd; by", "system"),
    ]);
}
