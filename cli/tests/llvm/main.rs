//! What clang and rustc really emit, compiled by Luffer and run.

mod aarch64;
mod bitcode;
mod vectors;
mod written;

use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const LUFFER: &str = env!("CARGO_BIN_EXE_luffer");

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/llvm/sources").join(name)
}

/// Runs a command line, whose words have no spaces, with one more argument, and gives what it prints.
fn run(folder: &TempDir, line: &str, file: impl AsRef<Path>) -> String {
    let mut words = line.split(' ').map(|word| if word == "luffer" { LUFFER } else { word });
    let output =
        Command::new(words.next().unwrap()).arg(file.as_ref()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Compiles `in.ll`, links it by a command, and gives what the program prints.
fn compile_and_run(folder: &TempDir, level: &str, linker: &str, other_input: &Path) -> String {
    run(folder, &format!("luffer {level} in.ll -o in.o"), "compile");
    run(folder, &format!("{linker} in.o -o program"), other_input);
    run(folder, "./program", "")
}

#[test]
fn a_rust_library_is_called_from_c() {
    let folder = TempDir::new().unwrap();
    run(
        &folder,
        &format!(
            "rustc --target {} --edition 2024 --crate-type staticlib -O -Clto -Cpanic=abort -g --emit=llvm-ir -o in.ll",
            luffer::Triple::host()
        ),
        source("library.rs"),
    );
    let expected = format!("{} -1\n", (2u128.pow(9) + 3u128.pow(9)) * 7u128.pow(9) % 1_000_000_007 * 2);
    for level in ["-O0", "-O2"] {
        assert_eq!(compile_and_run(&folder, level, "gcc", &source("caller.c")), expected);
    }
}

/// Links two copies of a module, one of which has been through assembly text, in both orders.
fn links_groups_once(linker: &str) {
    let folder = TempDir::new().unwrap();
    std::fs::copy(source("groups.ll"), folder.path().join("in.ll")).unwrap();
    for level in ["-O0", "-O2", "-O2 -ffunction-sections -fdata-sections"] {
        run(&folder, &format!("luffer {level} -c in.ll -o direct.o"), "cc");
        run(&folder, &format!("luffer {level} -S in.ll -o text.s"), "cc");
        run(&folder, "gcc -c", "text.s");
        for objects in ["direct.o text.o", "text.o direct.o -Wl,--gc-sections"] {
            run(&folder, &format!("{linker} -Wl,--fatal-warnings {objects} -pthread -o program"), source("groups.c"));
            assert_eq!(run(&folder, "./program", ""), "1 4 2 11111\n", "{level} {objects}");
        }
    }
}

#[test]
fn a_linker_keeps_one_of_each_group() {
    links_groups_once("gcc");
}

#[test]
fn linking_modules_keeps_one_of_each_group() {
    let folder = TempDir::new().unwrap();
    for name in ["first.ll", "second.ll"] {
        std::fs::copy(source("groups.ll"), folder.path().join(name)).unwrap();
    }
    run(&folder, "gcc -c -o main.o", source("groups.c"));
    run(&folder, "luffer -O2 -flto first.ll second.ll main.o -pthread -o program", "cc");
    assert_eq!(run(&folder, "./program", ""), "1 4 2 11111\n");
}

#[test]
#[ignore = "needs lld-22"]
fn tools_lld_keeps_one_of_each_group() {
    links_groups_once("gcc -B/usr/lib/llvm-22/bin -fuse-ld=lld");
}

/// The program prints the same through Luffer as clang's own build does, whichever of the two optimises.
fn agrees_with_clang(driver: &str, file: &Path) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    run(&folder, &format!("{driver} -w -o reference -lm"), file);
    let expected = run(&folder, "./reference", "");
    for (theirs, ours) in [("-O0", "-O2"), ("-O2 -Xclang -disable-llvm-passes", "-O2"), ("-O2", "-O0"), ("-O2", "-O2")]
    {
        run(&folder, &format!("{driver} -w {theirs} -g -S -emit-llvm -o in.ll"), file);
        assert_eq!(
            compile_and_run(&folder, ours, driver, Path::new("-lm")),
            expected,
            "{} at {theirs} {ours}",
            file.display()
        );
    }
    (folder, expected)
}

#[test]
#[ignore = "needs clang-22"]
fn tools_a_cpp_program_catches_by_type() {
    let (folder, expected) = agrees_with_clang("clang++-22", &source("exceptions.cpp"));
    assert!(expected.ends_with("logic=1 number=42 other=1 rethrown=1 start=1 4\n"), "{expected}");
    assert_eq!(run(&folder, "luffer -l:libstdc++.so.6 in.ll", "run"), expected);
}

#[test]
#[ignore = "needs clang-22"]
fn tools_exceptions_pass_through_inlined_cleanups_and_handlers() {
    let expected = agrees_with_clang("clang++-22", &source("nested.cpp")).1;
    assert!(expected.contains("2: ~3 ~2 inner ~1\n3: ~3 ~2 ~1 outer\n"), "{expected}");
}

#[test]
#[ignore = "needs clang-22 and libomp-22-dev"]
fn tools_an_openmp_loop_runs_in_parallel() {
    assert_eq!(agrees_with_clang("clang-22 -fopenmp", &source("parallel.c")).1, "333283335000 1429 1428 5000\n");
}

#[test]
#[ignore = "needs clang-14"]
fn tools_typed_pointers_are_read() {
    agrees_with_clang("clang++-14 -std=c++17", &source("exceptions.cpp"));
}
