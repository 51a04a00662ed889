//! ELF objects, linked by the system's linker and run.

use crate::loading::LABELS;
use crate::unwinding::exception_module;
use crate::{parse, run_in};
use luffer::{Compiler, Level, Module, Options, RelocationModel};
use std::path::Path;

const EVERYTHING: &str = r#"
type text = [i8, 6]
type large = [i8, 1000000]
global @.Lstring.1 text read_only internal = "hello"
global @.Lstring.2 text read_only internal = "he\00lo"
global @greeting ptr read_only = "", @.Lstring.1 + 1 at 0
global @broken ptr read_only = "", @.Lstring.2 + 3 at 0
global @zeros large = ""
global @merged i64 common = ""
global @overridden i64 weak = "\01"
global @absent i64 weak
global @from_c i64
global @never_used i64
global @secret i64 hidden = "\02"
global @guarded i64 protected align 64 = "\03"
global @item i64 internal keep section "items" = "\04"
global @mine i64 thread_local = "\05"
global @.Lprivate i64 thread_local internal = ""
global @theirs i64 thread_local
function @note (i64)
function @sum () -> (i64) {
entry:
    %mine: ptr = thread_local @mine
    %private: ptr = thread_local @.Lprivate
    %theirs: ptr = thread_local @theirs
    store volatile %private, i64 1000
    %a: i64 = load %mine
    %b: i64 = load volatile %private
    %c: i64 = load %theirs
    %d: i64 = load @overridden
    %e: i64 = load @from_c
    %f: i64 = load volatile @secret
    %g: i64 = load @guarded
    %h: i64 = load @merged
    %i: i64 = ptrtoint @absent
    %j: i64 = call @rare()
    %s1: i64 = add %a, %b
    %s2: i64 = add %s1, %c
    %s3: i64 = add %s2, %d
    %s4: i64 = add %s3, %e
    %s5: i64 = add %s4, %f
    %s6: i64 = add %s5, %g
    %s7: i64 = add %s6, %h
    %s8: i64 = add %s7, %i
    %s9: i64 = add %s8, %j
    return %s9
}
function @rare () -> (i64) internal cold never_inline {
entry:
    %letter: i8 = load volatile @.Lstring.1 + 4
    %wide: i64 = zext %letter
    return %wide
}
alias @total of @sum
function @early () internal {
entry:
    call @note(i64 1)
    return
}
function @late () internal section "late_code" {
entry:
    call @note(i64 2)
    return
}
constructor @late priority 65535
constructor @early priority 200
destructor @early priority 200
destructor @late priority 65535
"#;

const DRIVER: &str = r#"
#include <stdio.h>
extern const char *const greeting, *const broken;
extern char zeros[1000000];
extern __thread long mine;
long sum(void), total(void), pick(long);
long overridden = 10, from_c = 20, merged = 30;
__thread long theirs = 40;
void note(long event) { printf("%ld ", event); }
int main(void) {
    mine++;
    printf("%s %s %d %ld %ld %ld ", greeting, broken, zeros[999999], sum(), total(), pick(0) + pick(1));
}"#;

fn write_object(folder: &Path, mut module: Module, options: Options) {
    std::fs::write(folder.join("ours.o"), Compiler::new(options).unwrap().object(&mut module).unwrap()).unwrap();
}

/// Links `ours.o` and `driver.o` in each way, with no warning, and checks what the program prints.
fn link_and_run(module: &Module, driver: &str, source: &str, linker: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(driver), source).unwrap();
    let cc = if driver.ends_with(".c") { "cc" } else { "c++" };
    run_in(folder.path(), &format!("{cc} -c -fPIC {driver} -o driver.o"));
    let link = format!("{cc} {linker} -Wl,--fatal-warnings,-z,text");
    let executable = |flags| format!("{link} {flags} driver.o ours.o -o program");
    let shared = format!("{link} -shared ours.o -o libours.so && {link} driver.o ./libours.so -o program");
    let (fixed, apart) =
        (RelocationModel::Executable, Options { function_sections: true, data_sections: true, ..Options::default() });
    let ways = [
        (Level::O0.into(), executable("-pie")),
        (Level::O2.into(), shared),
        (Options { relocation_model: fixed, ..Options::default() }, executable("-no-pie")),
        (Options { relocation_model: fixed, ..Level::O0.into() }, executable("-pie")),
        (apart, executable("-pie -Wl,--gc-sections")),
    ];
    for (options, command) in ways {
        write_object(folder.path(), module.clone(), options);
        assert_eq!(run_in(folder.path(), &format!("{command} && ./program")), expected, "{command}");
    }
}

pub fn link_everything(linker: &str) {
    link_and_run(
        &parse(&format!("{EVERYTHING}{LABELS}")),
        "driver.c",
        DRIVER,
        linker,
        "1 2 ello lo 0 1222 1222 30 2 1 ",
    );
    let driver = r#"
        #include <stdio.h>
        long attempt(long);
        long host(long value) { return value; }
        void note(long value) { printf("cleanup %ld, ", value); }
        int main(void) { printf("%ld", attempt(2) * attempt(3)); }"#;
    link_and_run(&exception_module(0), "driver.c", driver, linker, "cleanup 3, -6");
}

pub fn link_with_cxx_exceptions(linker: &str) {
    let driver = r#"
        #include <stdio.h>
        extern "C" long attempt(long), guarded(long);
        extern "C" long host(long value) { if (value < 0) throw value; return value; }
        extern "C" void note(long value) { printf("cleanup %ld, ", value); }
        int main() {
            try { attempt(-2); } catch (long value) { printf("caught %ld, ", value); }
            try { guarded(1); } catch (...) { printf("caught theirs"); }
        }"#;
    link_and_run(&exception_module(0), "driver.cc", driver, linker, "cleanup -2, caught -2, cleanup 1, caught theirs");
}

#[test]
fn every_kind_of_symbol_links_into_programs_and_libraries() {
    link_everything("");
}

#[test]
fn symbols_and_sections_are_as_linkers_expect() {
    let folder = tempfile::tempdir().unwrap();
    write_object(folder.path(), parse(EVERYTHING), Level::O0.into());
    let listing = run_in(folder.path(), "readelf -SsW ours.o");
    let lines: Vec<String> =
        listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        ("8 OBJECT GLOBAL HIDDEN", "secret"),
        ("8 OBJECT GLOBAL PROTECTED", "guarded"),
        ("8 OBJECT GLOBAL DEFAULT COM", "merged"),
        ("8 OBJECT WEAK", "overridden"),
        ("NOTYPE WEAK DEFAULT UND", "absent"),
        ("TLS GLOBAL DEFAULT UND", "theirs"),
        ("FUNC LOCAL", "rare"),
        ("FUNC GLOBAL", "total"),
        (".rodata.str1.1 PROGBITS", "000006 01 AMS 0 0 1"),
        (".data.rel.ro PROGBITS", "000010 00 WA 0 0 8"),
        (".bss NOBITS", "0f4240 00 WA 0 0 1"),
        ("items PROGBITS", "000008 00 WAR 0 0 8"),
        (".init_array.00200 INIT_ARRAY", "08 WA 0 0 8"),
        (".note.GNU-stack PROGBITS", "00 0 0 1"),
    ];
    for (middle, end) in expected {
        assert!(lines.iter().any(|line| line.contains(middle) && line.ends_with(end)), "{middle} {end}\n{listing}");
    }
    assert!(!listing.contains("never_used") && !listing.contains(".Lstring.2"));
}

#[test]
fn more_sections_than_a_header_can_count_still_link() {
    let mut module = Module::new("many");
    for index in 0..66_000 {
        module.global(&format!("g{index}"), luffer::I32, index).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    write_object(folder.path(), module, Options { data_sections: true, check: None, ..Level::O0.into() });
    std::fs::write(folder.path().join("main.c"), "extern int g65999; int main(void) { return g65999 != 65999; }")
        .unwrap();
    run_in(folder.path(), "cc main.c ours.o -Wl,--gc-sections -o program && ./program");
}

#[test]
fn what_an_object_cannot_hold_is_an_error() {
    let cases = [
        ("type t = [i8, 4000000000]\nglobal @x t = \"a\"", "the section `.data` would pass its limit"),
        ("global @x i8 section \".bss.x\" = \"a\"", "the section `.bss.x` holds only zeros"),
        (
            "function @f () section \"s\" {\nentry:\n return\n}\nglobal @x i8 section \"s\" = \"\"",
            "the section `s` already holds",
        ),
        ("global @c i8 common = \"\"\nalias @x of @c", "it is an alias of a common global"),
    ];
    for (text, cause) in cases {
        let error = Compiler::new(Level::O0).unwrap().object(&mut parse(text)).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot write `x` to an object: {cause}")), "{error}");
    }
}
