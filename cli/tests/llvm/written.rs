//! What Luffer writes as LLVM IR, read back and compiled by clang.

use crate::{run, source};
use tempfile::TempDir;

/// Writes `sample.c` at each level, and holds what `compiler` makes of the text to the ordinary build.
fn keeps_its_meaning(compiler: &str) {
    let folder = TempDir::new().unwrap();
    std::fs::copy(source("sample.c"), folder.path().join("in.c")).unwrap();
    run(&folder, "luffer in.c -o reference", "cc");
    let expected = run(&folder, "./reference", "");
    assert!(expected.starts_with("first 1.5"), "{expected}");
    for request in ["-O0 -g -S -emit-llvm in.c", "-O2 -S -emit-llvm in.c", "-O2 -g -c in.c -o in.ll"] {
        run(&folder, &format!("luffer {request}"), "cc");
        match compiler {
            "luffer" => run(&folder, "luffer -O2 in.ll -o program", "cc"),
            _ => run(&folder, &format!("{compiler} -w -O2 -o program"), "in.ll"),
        };
        assert_eq!(run(&folder, "./program", ""), expected, "{request}");
        std::fs::remove_file(folder.path().join("in.ll")).unwrap();
    }
}

#[test]
fn written_text_is_read_back() {
    keeps_its_meaning("luffer");
}

#[test]
#[ignore = "needs clang-22"]
fn tools_clang_compiles_written_text() {
    keeps_its_meaning("clang-22");
}

#[test]
#[ignore = "needs clang-22"]
fn tools_calls_of_maths_functions_keep_their_rounding_mode() {
    let source = "#include <fenv.h>\n#include <math.h>\n#include <stdio.h>\n#pragma STDC FENV_ACCESS ON
        int main(void) {
            volatile double given = 2.5;
            double x = given;
            fesetround(FE_DOWNWARD); double low = sqrt(x), down = nearbyint(x);
            fesetround(FE_UPWARD); double high = sqrt(x), up = nearbyint(x);
            fesetround(FE_TONEAREST); printf(\"%d %g %g\", low < high, down, up);
        }";
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("in.c"), source).unwrap();
    run(&folder, "luffer -S -emit-llvm in.c", "cc");
    run(&folder, "clang-22 -w -O2 -o program -lm", "in.ll");
    assert_eq!(run(&folder, "./program", ""), "1 2 3");
}
