//! Bitcode gives what its text gives.

use crate::{run, source};
use tempfile::TempDir;

/// Compiles the text `in.ll` and the bitcode `in.bc`, each under one name, and compares the objects.
fn assert_same_objects(folder: &TempDir, what: &str) {
    let objects = ["in.ll", "in.bc"].map(|name| {
        std::fs::copy(folder.path().join(name), folder.path().join("either.ll")).unwrap();
        run(folder, "luffer -O0 -g either.ll -o out.o", "compile");
        std::fs::read(folder.path().join("out.o")).unwrap()
    });
    assert!(objects[0] == objects[1], "{what}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn stored_bitcode_runs() {
    for version in [14, 22] {
        let folder = TempDir::new().unwrap();
        let stored = format!("{}/../tests/llvm/bitcode/sample-{version}.bc", env!("CARGO_MANIFEST_DIR"));
        let bare = std::fs::read(stored).unwrap();
        let header = [0x0b17_c0de, 0, 20, bare.len() as u32, 0].map(u32::to_le_bytes);
        for bytes in [bare.clone(), [header.as_flattened(), &bare, &[0; 12]].concat()] {
            std::fs::write(folder.path().join("in.bc"), bytes).unwrap();
            assert_eq!(run(&folder, "luffer in.bc", "run"), "first 1.5 -7\nond 2 -10\n");
        }
    }
}

#[test]
fn rustc_gives_the_same_in_both_forms() {
    let folder = TempDir::new().unwrap();
    let line = format!("rustc --target {} --edition 2024 --crate-type lib -O -g", luffer::Triple::host());
    run(&folder, &format!("{line} --emit=llvm-ir=in.ll,llvm-bc=in.bc"), source("library.rs"));
    assert_same_objects(&folder, "library.rs");
}

#[test]
#[ignore = "needs clang-14 and clang-22"]
fn tools_clang_gives_the_same_in_both_forms() {
    let folder = TempDir::new().unwrap();
    for clang in ["clang-14", "clang-22"] {
        for (file, flags) in [("sample.c", "-O0"), ("sample.c", "-O2 -fexceptions"), ("nested.cpp", "-O1")] {
            run(&folder, &format!("{clang} -w -g {flags} -emit-llvm -S -o in.ll"), source(file));
            run(&folder, &format!("{clang} -w -g {flags} -emit-llvm -c -o in.bc"), source(file));
            assert_same_objects(&folder, &format!("{clang} {flags} {file}"));
        }
    }
}
