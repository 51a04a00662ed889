//! The example plug-ins, which `cargo test` builds, under each command that loads one.

use crate::{LUFFER, Scratch};
use std::path::Path;

fn scratch() -> Scratch {
    let scratch = Scratch::with(&[
        ("old.c", "unsigned luffer_plugin(unsigned version, void *request) { return 2; }"),
        ("liar.c", "unsigned luffer_plugin(unsigned version, void *request) { return 1; }"),
    ]);
    for name in ["count_calls", "function_names"] {
        let built = Path::new(LUFFER).with_file_name(format!("examples/lib{name}.so"));
        assert!(built.exists(), "run `cargo test` in the workspace, which builds {}", built.display());
        std::os::unix::fs::symlink(built, scratch.path(&format!("{name}.so"))).unwrap();
    }
    scratch
}

#[test]
fn a_plug_in_runs_in_opt_cc_and_run() {
    scratch().expect(&[
        ("luffer opt --load function_names.so twice.c -o twice.lir 2>&1", "twice"),
        ("luffer opt --load function_names.so --passes simplify twice.c -o twice.lir 2>&1", ""),
        ("luffer opt --load function_names.so --passes names,names twice.c -o twice.lir 2>&1", "twice\ntwice"),
        (
            "luffer opt --load function_names.so --list-passes | tail -n 1 | tr -s ' '",
            "names prints each function's name",
        ),
        ("luffer cc -c twice.c; luffer cc -O2 --load count_calls.so main.c twice.o; ./a.out", "42\n2 calls"),
        (
            "luffer run --load count_calls.so --load function_names.so main.c twice.c 2>names; wc -l <names",
            "42\n2 calls\n3",
        ),
        ("luffer run --interpret --load count_calls.so main.c twice.c", "42\n2 calls"),
    ]);
}

#[test]
fn a_library_that_is_no_plug_in_is_refused() {
    scratch().expect_refusals(&[
        ("luffer opt --load missing.so twice.c", "cannot load the plug-in `missing.so`"),
        (
            "gcc -shared -fPIC twice.c -o plain.so; luffer opt --load plain.so twice.c",
            "does not use `luffer::export_passes!`",
        ),
        ("gcc -shared -fPIC old.c -o old.so; luffer opt --load old.so twice.c", "another plug-in interface"),
        ("gcc -shared -fPIC liar.c -o liar.so; luffer opt --load liar.so twice.c", "cannot load the plug-in `liar.so`"),
        ("luffer opt --load count_calls.so --passes count-calls,count-calls twice.c", "the pass `count-calls` failed"),
    ]);
}
