//! Compiles C programs against the header and the libraries, and runs them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[derive(Clone, Copy)]
enum Library {
    Static,
    Shared,
}

/// Cargo puts the libraries beside this test.
fn built(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn gcc() -> Command {
    let mut gcc = Command::new("gcc");
    gcc.args(["-Wall", "-Wextra", "-Werror"]);
    gcc
}

/// The workspace's tests have built the command. Without them, it is built here.
fn luffer_cc() -> Command {
    let mut path = built("../luffer");
    if !path.exists() {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("command");
        run(Command::new(env!("CARGO")).args(["build", "--package", "luffer-cli", "--target-dir"]).arg(&folder));
        path = folder.join("debug/luffer");
    }
    let mut command = Command::new(path);
    command.args(["cc", "-O2"]);
    command
}

fn compile_and_run(mut compiler: Command, source: impl AsRef<OsStr>, library: Library, arguments: &[&Path]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    compiler.arg("-Iinclude").arg(source).arg("-o").arg(&program);
    match library {
        Library::Static => {
            compiler.arg(built("libluffer_capi.a")).args(["-lpthread", "-ldl", "-lm", "-Wl,--gc-sections,-S"])
        }
        Library::Shared => compiler.arg("-L").arg(built("")).arg("-lluffer_capi"),
    };
    run(&mut compiler);
    run(Command::new(program).args(arguments).env("LD_LIBRARY_PATH", built("")))
}

/// Runs the example, and then a program that is linked with the object that it wrote.
fn example(compiler: Command, library: Library) {
    let folder = tempfile::tempdir().unwrap();
    let [object, source, program] = ["factorial.o", "main.c", "main"].map(|name| folder.path().join(name));
    let output = compile_and_run(compiler, "examples/factorial.c", library, &[&object]);
    assert!(output.starts_with("10! = 3628800\n21! traps with 7 at demo.x:3\nluffer 2\n"), "{output}");
    fs::write(&source, "long factorial(long); int main(void) { return factorial(5) != 120; }").unwrap();
    run(gcc().args([&source, &object]).arg("-o").arg(&program));
    run(&mut Command::new(program));
}

#[test]
fn the_example_by_gcc() {
    [Library::Static, Library::Shared].into_iter().for_each(|library| example(gcc(), library));
}

#[test]
fn the_example_by_luffer() {
    [Library::Static, Library::Shared].into_iter().for_each(|library| example(luffer_cc(), library));
}

#[test]
fn operations() {
    compile_and_run(gcc(), "tests/c_api/operations.c", Library::Shared, &[]);
}

#[test]
fn executables_and_shared_libraries() {
    let folder = tempfile::tempdir().unwrap();
    let [library, program] = ["libbase.so", "program"].map(|name| folder.path().join(name));
    let output = compile_and_run(gcc(), "tests/c_api/linking.c", Library::Shared, &[&library, &program]);
    assert_eq!(output, "undefined reference to `base` from `middle` in 'middle'\n42\n");
}

#[test]
fn what_a_virtual_machine_needs() {
    for library in [Library::Static, Library::Shared] {
        compile_and_run(gcc(), "tests/c_api/machines.c", library, &[]);
    }
}

#[test]
fn operations_with_a_static_libgcc() {
    let mut gcc = gcc();
    gcc.arg("-static-libgcc");
    compile_and_run(gcc, "tests/c_api/operations.c", Library::Static, &[]);
}

#[test]
#[ignore = "needs g++"]
fn tools_exceptions_pass_through_the_jit_with_two_unwinders_in_the_process() {
    for flags in [&["-static-libgcc"][..], &["-static-libgcc", "-static-libstdc++"]] {
        let mut compiler = Command::new("g++");
        compiler.args(flags);
        compile_and_run(compiler, "tests/c_api/unwinders.cc", Library::Static, &[]);
    }
}

#[test]
fn the_shared_library_exports_what_gdb_looks_for() {
    let symbols = run(Command::new("nm").arg("-D").arg(built("libluffer_capi.so")));
    assert!(symbols.contains(" V __jit_debug_descriptor\n") && symbols.contains(" W __jit_debug_register_code\n"));
}

#[test]
fn descriptions_for_debuggers() {
    compile_and_run(gcc(), "tests/c_api/debug.c", Library::Shared, &[]);
}

#[test]
fn misuse() {
    compile_and_run(gcc(), "tests/c_api/misuse.c", Library::Shared, &[]);
}

#[test]
fn the_shared_library_is_never_unloaded() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("unload");
    run(gcc().args(["tests/c_api/unload.c", "-ldl", "-o"]).arg(&program));
    run(Command::new(program).arg(built("libluffer_capi.so")));
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut header);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write("include/luffer.h", &header).unwrap();
    }
    let is_current = fs::read("include/luffer.h").unwrap() == header;
    assert!(is_current, "run `UPDATE_HEADER=1 cargo test -p luffer-capi header`");
}

#[test]
fn the_pages_excerpts_are_in_the_example() {
    let flat = |text: &str| text.split_whitespace().collect::<String>();
    let (page, example) = (include_str!("../../../docs/c-api.md"), flat(include_str!("../../examples/factorial.c")));
    let excerpts: Vec<_> = page.split("```").filter_map(|part| part.strip_prefix("c\n")).collect();
    assert!(!excerpts.is_empty());
    excerpts.into_iter().for_each(|excerpt| assert!(example.contains(&flat(excerpt)), "{excerpt}"));
}

#[test]
#[ignore = "needs g++"]
fn tools_the_header_is_cpp() {
    run(Command::new("g++").args(["-Wall", "-Werror", "-fsyntax-only", "-xc++", "include/luffer.h"]));
}
