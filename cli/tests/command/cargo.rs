//! `luffer cargo`, on a workspace with a macro, a build script, C, a library and a program.

use crate::Scratch;

const WORKSPACE: [(&str, &str); 8] = [
    (
        "Cargo.toml",
        "[workspace]\n[package]\nname = 'sums'\nedition = '2024'\n[dependencies]\nword = { path = 'word' }
         [lib]\ncrate-type = ['lib', 'cdylib']\n[profile.release]\ndebug = 1\nlto = true",
    ),
    ("word/Cargo.toml", "[package]\nname = 'word'\nedition = '2024'\n[lib]\nproc-macro = true"),
    (
        "word/src/lib.rs",
        "#[proc_macro] pub fn word(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"21\".parse().unwrap() }",
    ),
    (
        "build.rs",
        r#"fn main() {
            let script = "luffer cc -c twice.c -o $OUT_DIR/twice.o && ar rcs $OUT_DIR/libtwice.a $OUT_DIR/twice.o";
            assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());
            println!("cargo::rerun-if-changed=twice.c\ncargo::rustc-link-lib=static=twice");
            println!("cargo::rustc-link-search={}", std::env::var("OUT_DIR").unwrap());
        }"#,
    ),
    (
        "src/lib.rs",
        "unsafe extern \"C\" { safe fn twice(x: i32) -> i32; }
         /// ```\n/// assert_eq!(sums::answer(1), 42);\n/// ```
         #[inline(never)] pub fn answer(count: usize) -> i32 {
             twice([0, word::word!()][count])
         }
         #[test] #[should_panic] fn too_far() { answer(2); }",
    ),
    (
        "src/main.rs",
        "struct Loud;
         impl Drop for Loud { fn drop(&mut self) { println!(\"dropped\") } }
         fn main() { let _loud = Loud; println!(\"{}\", sums::answer(std::env::args().count())) }",
    ),
    ("newer", "#!/bin/sh\nrustc \"$@\" | sed 's/^LLVM version: .*/LLVM version: 99.1.0/'"),
    (".cargo/config.toml", "[net]\noffline = true"),
];

fn workspace() -> Scratch {
    Scratch(
        Scratch::with(&WORKSPACE).0,
        "unset CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR RUSTFLAGS CARGO_PROFILE_DEV_DEBUG\n",
    )
}

fn builds_and_runs(flag: &str, profile: &str) {
    let scratch = workspace();
    let rebuilt = format!("luffer cargo build {flag} 2>&1 | grep Compiling | awk '{{ print $2 }}'");
    scratch.expect(&[(&format!("luffer cargo run -q {flag}"), "42\ndropped"), ("ls target", "luffer"), (&rebuilt, "")]);
    let makers =
        scratch.run(&format!("readelf --debug-dump=info target/luffer/{profile}/libsums.rlib | grep producer"));
    assert!(makers.to_lowercase().contains("luffer"), "{makers}");
    let (status, printed, said) = scratch.outcome(&format!("RUST_BACKTRACE=1 luffer cargo run -q {flag} -- more"));
    assert_eq!((status, printed.as_str()), (Some(101), "dropped\n"));
    assert!(said.contains("sums::answer") && said.contains("src/main.rs:3"), "{said}");
    assert_eq!(scratch.run(&format!("luffer cargo test {flag}")).matches("ok. 1 passed").count(), 2);
    scratch.expect(&[(&format!("touch src/main.rs; {rebuilt}"), "sums")]);
    // Another build of Luffer trusts nothing of this one's.
    scratch.expect(&[(&format!("cp \"$(command -v luffer)\" .; ./{rebuilt} | sort | xargs"), "sums word")]);
}

#[test]
fn a_debug_build_runs_unwinds_and_tests() {
    builds_and_runs("", "debug");
}

#[test]
fn a_release_build_runs_unwinds_and_tests() {
    builds_and_runs("--release", "release");
}

#[test]
fn what_needs_llvm_is_refused() {
    let scratch = workspace();
    for (script, words) in [
        ("chmod +x newer; RUSTC=$PWD/newer luffer cargo build", "this rustc has LLVM 99.1.0"),
        ("RUSTFLAGS=-Cinstrument-coverage luffer cargo build", "'-Cinstrument-coverage' is not supported"),
    ] {
        let (status, _, said) = scratch.outcome(script);
        assert!(status == Some(101) && said.contains(words), "{script}: {said}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn tools_bitcode_is_found_in_archives_and_objects() {
    Scratch::with(&[]).expect(&[
        ("clang-22 -O1 -flto -c main.c twice.c; luffer cc -O2 main.o twice.o; ./a.out", "42"),
        ("ar rcS libtwice.a twice.o; luffer cc main.c libtwice.a; ./a.out", "42"),
        ("ar rcST thin.a twice.o main.o; luffer run thin.a", "42"),
        ("clang-22 -fembed-bitcode -c main.c; luffer run main.o libtwice.a", "42"),
        ("clang-22 -O1 -flto -ffat-lto-objects -c twice.c; ar rcS both.a main.o twice.o; luffer run both.a", "42"),
        (
            "clang-22 -c twice.c; ar rcS both.a twice.o; luffer run both.a 2>&1 || true",
            "luffer: error: 'both.a(twice.o)' holds no bitcode",
        ),
    ]);
}
