//! Tests that need more than Rust and gcc.

use crate::unwinding::exception_module;
use crate::{Unary, for_each_jit, is_alone, objects, parse, run_alone, run_in, text_of};
use luffer::{Jit, JitOptions, Level};

#[test]
#[ignore = "needs lld-22 and g++"]
fn lld_links_objects() {
    let linker = "-B/usr/lib/llvm-22/bin -fuse-ld=lld";
    objects::link_everything(linker);
    objects::link_with_cxx_exceptions(linker);
}

#[test]
#[ignore = "needs g++"]
fn cxx_exceptions_pass_through_objects() {
    objects::link_with_cxx_exceptions("");
}

#[test]
#[ignore = "needs g++"]
fn cxx_exceptions_pass_through_the_jit() {
    let source = r#"
        static long cleanups;
        extern "C" long host(long value) { throw value; }
        extern "C" void note(long) { cleanups++; }
        extern "C" long drive(long (*function)(long)) {
            cleanups = 0;
            try { return function(40); } catch (long value) { return value + cleanups; }
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("host.cc"), source).unwrap();
    run_in(folder.path(), "c++ -shared -fPIC host.cc -o libhost.so");
    for_each_jit(|jit| unsafe {
        jit.add_library(folder.path().join("libhost.so")).unwrap();
        let code = jit.load(exception_module(0)).unwrap();
        let drive: extern "C" fn(*mut u8) -> i64 = std::mem::transmute(jit.address("drive").unwrap());
        assert_eq!(drive(code.address("attempt").unwrap()), 41);
    });
}

/// Runs the tests of walks and unwinding with one of the unwinders that `.ci/unwinders` unpacks.
fn with_unwinder(library: &str) {
    let library = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("target/unwinders").join(library);
    assert!(library.exists(), "`.ci/unwinders` makes {}", library.display());
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        tests.args(["--include-ignored", "walks::", "unwinding::"]).env("LD_PRELOAD", library).output().unwrap();
    assert!(output.status.success() && !text_of(&output).contains(" 0 passed"), "{}", text_of(&output));
}

#[test]
#[ignore = "needs libgcc 13.3"]
fn libgcc_13_passes_through_generated_code() {
    with_unwinder("libgcc-13.3.0/lib/libgcc_s.so.1");
}

#[test]
#[ignore = "needs libgcc 14.2"]
fn libgcc_14_passes_through_generated_code() {
    with_unwinder("libgcc-14.2.0/lib/libgcc_s.so.1");
}

#[test]
#[ignore = "needs LLVM's libunwind"]
fn llvms_unwinder_passes_through_generated_code() {
    with_unwinder("llvm/usr/lib/llvm-19/lib/libunwind.so.1");
}

const SPIN: &str = r#"
global @spin_limit i64 = "\07"
function @inner_spin (i64) -> (i64) never_inline {
entry(%n: i64):
    jump top(%n)
top(%left: i64):
    store volatile @spin_limit, %left !0
    %next: i64 = sub %left, i64 1 !0
    %more: bool = cmp sgt %next, i64 0 !0
    branch %more, top(%next), end !0
end:
    return %n
    !0 = "spin.x":12:1
}
function @outer_spin (i64) -> (i64) {
entry(%n: i64):
    %v: i64 = call @inner_spin(%n)
    %w: i64 = add %v, %n
    return %w
}"#;

fn spin(options: JitOptions, rounds: i64) {
    let jit = Jit::with(Level::O2, options).unwrap();
    drop(jit.load(crate::constant_function("freed_early", 0)).unwrap());
    let outer = jit.load(parse(SPIN)).unwrap().get::<Unary>("outer_spin").unwrap();
    assert_eq!(unsafe { outer.call((rounds,)) }, 2 * rounds);
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_in_generated_code_and_walks_out_of_it() {
    if is_alone() {
        return spin(JitOptions { debugger: true, ..JitOptions::default() }, 1);
    }
    // Under qemu nothing can be traced, but qemu itself serves a debugger.
    let is_emulated = std::env::var_os("LUFFER_TEST_EMULATED").is_some();
    let commands = [
        "set breakpoint pending on",
        "break inner_spin",
        if is_emulated { "continue" } else { "run" },
        "backtrace",
        "print (long) spin_limit",
        "info address freed_early",
        "continue",
    ];
    let flags: String = commands.map(|command| format!(" -ex '{command}'")).concat();
    let flags = format!("-nx -batch -iex 'set debuginfod enabled off' -ex 'set language c'{flags}");
    let script = match is_emulated {
        true => format!(
            r#"cd "$0"; QEMU_GDB=socket "$@" & while [ ! -S socket ] && kill -0 $!; do sleep 0.1; done
            gdb-multiarch -ex "set sysroot $QEMU_LD_PREFIX" -ex 'target remote socket' {flags} "$1" || kill -9 $!; wait"#
        ),
        false => format!(r#"gdb {flags} --args "$@""#),
    };
    let folder = tempfile::tempdir().unwrap();
    let output = text_of(&run_alone(&["sh", "-c", &script, folder.path().to_str().unwrap()]));
    for expected in [
        "#0  inner_spin () at ",
        "spin.x:12\n#1 ",
        " in outer_spin ()\n#2 ",
        "walks_out_of_it::",
        "$1 = 7",
        "No symbol \"freed_early\"",
        "1 passed",
    ] {
        assert!(output.contains(expected), "{expected}\n{output}");
    }
}

#[test]
#[ignore = "needs perf"]
fn perf_names_generated_code_and_its_lines_and_walks_out_of_it() {
    if is_alone() {
        return spin(JitOptions { perf_directory: Some(".".into()), ..JitOptions::default() }, 500_000_000);
    }
    let folder = tempfile::tempdir().unwrap();
    let record =
        "cd \"$0\" && HOME=$0 perf record -o perf.data -k mono -e cpu-clock:u -F 200 --call-graph dwarf \"$@\"";
    let output = run_alone(&["sh", "-c", record, folder.path().to_str().unwrap()]);
    assert!(output.status.success(), "{}", text_of(&output));
    let report = "export HOME=$PWD; perf inject --jit -i perf.data -o jit.data && perf report -i jit.data --stdio --no-children -g none";
    let report = run_in(folder.path(), &format!("{report} --symbols inner_spin --sort symbol,srcline"));
    assert!(report.lines().any(|line| line.contains("spin.x:12")), "{report}");
    let stacks = run_in(folder.path(), "HOME=$PWD perf script -i jit.data -F ip,sym --no-inline");
    let names = Vec::from_iter(stacks.lines().map(|line| line.split_whitespace().nth(1).unwrap_or_default()));
    assert!(names.windows(3).any(|it| it[..2] == ["inner_spin", "outer_spin"] && !it[2].is_empty()), "{stacks}");
}
