//! `CC="luffer cc"` under the tools that drive a C compiler.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Child;
use std::time::Duration;

use crate::Scratch;

#[test]
#[ignore = "needs make"]
fn make_builds_and_tracks_headers() {
    let makefile = "CFLAGS = -O2 -Wall -MMD -MP\nmain: main.o twice.o\n-include *.d\n";
    Scratch::with(&[("Makefile", makefile)]).expect(&[
        ("CC='luffer cc' make -s; ./main; make -q", "42"),
        ("CC='luffer cc' make -W twice.h | grep -c '^luffer cc .* -c '", "2"),
    ]);
}

#[test]
#[ignore = "needs cmake and make"]
fn cmake_configures_and_builds() {
    let project = r#"
        cmake_minimum_required(VERSION 3.21)
        project(demo C)
        include(CheckCCompilerFlag)
        include(CheckSymbolExists)
        include(CheckTypeSize)
        find_package(Threads REQUIRED)
        find_library(MATH m REQUIRED)
        check_c_compiler_flag(-fshort-enums SHORT_ENUMS)
        check_symbol_exists(printf stdio.h PRINTF)
        check_symbol_exists(frobnicate stdio.h FROBNICATE)
        check_type_size(long LONG)
        file(WRITE ${CMAKE_BINARY_DIR}/found "${SHORT_ENUMS},${PRINTF},${FROBNICATE},${LONG},${CMAKE_SIZEOF_VOID_P}")
        set(CMAKE_C_STANDARD 23)
        set(CMAKE_C_STANDARD_REQUIRED ON)
        add_library(twice SHARED twice.c)
        add_executable(main main.c)
        target_compile_features(main PRIVATE c_std_11 c_std_17 c_static_assert)
        target_link_libraries(main twice Threads::Threads ${MATH})
    "#;
    Scratch::with(&[("CMakeLists.txt", project)]).expect(&[
        ("CC='luffer cc' cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo >&2; cat build/found", ",1,,8,8"),
        ("cmake --build build >&2; build/main", "42"),
    ]);
}

#[test]
#[ignore = "needs meson"]
fn meson_configures_and_builds() {
    let project = "project('demo', 'c', default_options: ['c_std=c17', 'warning_level=3', 'buildtype=debugoptimized'])
        compiler = meson.get_compiler('c')
        assert(compiler.get_id() == 'clang' and compiler.sizeof('long') == 8)
        assert(compiler.has_argument('-fwrapv') and not compiler.has_argument('-fpcc-struct-return'))
        assert(compiler.has_function('printf') and not compiler.has_function('frobnicate'))
        executable('main', 'main.c', link_with: shared_library('twice', 'twice.c'), c_pch: 'pch/early.h')";
    let scratch = Scratch::with(&[("meson.build", project), ("pch/early.h", "#include <stdio.h>\n")]);
    scratch.expect(&[("CC='luffer cc' meson setup build >&2; ninja -C build >&2; build/main", "42")]);
}

#[test]
#[ignore = "needs the cc crate from the registry"]
fn the_cc_crate_builds_a_library() {
    let manifest = "[package]\nname = 'demo'\nedition = '2024'\n[build-dependencies]\ncc = '1'\n[workspace]\n";
    let build = r#"fn main() {
        let mut build = cc::Build::new();
        assert!(build.is_flag_supported("-fwrapv").unwrap() && !build.is_flag_supported("-fshort-enums").unwrap());
        build.file("twice.c").file("ours.c").compile("twice");
    }"#;
    let main = r#"unsafe extern "C" { safe fn twice(x: i32) -> i32; } fn main() { println!("{}", twice(21)); }"#;
    let files =
        [("Cargo.toml", manifest), ("build.rs", build), ("src/main.rs", main), ("ours.c", "int ours = __luffer__;")];
    let outcome = Scratch::with(&files).outcome("CC='luffer cc' cargo run -q --target-dir target");
    assert_eq!(outcome, (Some(0), "42\n".into(), String::new()));
}

#[test]
#[ignore = "needs ccache"]
fn ccache_hits_and_sees_a_changed_header() {
    let scratch = Scratch::with(&[]);
    let build = || {
        scratch.run(
            "export CCACHE_DIR=$PWD/cache CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime
            ccache -z >&2
            ccache luffer cc -O2 -MD -c main.c -o main.o
            ccache luffer cc main.o twice.c
            ./a.out
            ccache --print-stats | grep -E '^(direct_cache_hit|cache_miss).1' | cut -f1",
        )
    };
    assert_eq!(build(), "42\ncache_miss\n");
    assert_eq!(build(), "42\ndirect_cache_hit\n");
    scratch.write("twice.h", "#ifdef EOF\n#define twice(x) 7\n#endif\n");
    assert_eq!(build(), "7\ncache_miss\n");
}

/// A daemon that is asked to stop, so that it stops its workers too.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = std::process::Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs distcc"]
fn distcc_compiles_on_a_server() {
    let scratch = Scratch::with(&[]);
    // A server started by root becomes another user, who must be able to run the compiler and nothing else.
    scratch
        .run("chmod 755 .; mkdir -m 1777 server; cp $(command -v luffer) .; echo $PWD/luffer > commands; chmod a+rX *");
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let serve = format!(
        "TMPDIR=$PWD/server DISTCC_CMDLIST=$PWD/commands exec distccd --daemon --no-detach --jobs 1 \
         --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --log-file $PWD/server/log"
    );
    let mut daemon = Daemon(scratch.shell(&serve).spawn().unwrap());
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
        assert!(daemon.0.try_wait().unwrap().is_none(), "distccd did not start");
        std::thread::sleep(Duration::from_millis(20));
    }
    let build = format!(
        "export DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:{port} DISTCC_FALLBACK=0
        for name in main twice; do distcc luffer cc -O2 -g -MD -c $name.c -o $name.o; done
        luffer cc main.o twice.o
        ./a.out"
    );
    scratch.expect(&[(&build, "42")]);
    drop(daemon);
    scratch.expect(&[("grep -c 'COMPILE_OK.* main.c' server/log", "1")]);
}

#[test]
fn a_time_limit_stops_each_kind_of_endless_program() {
    let scratch = Scratch::with(&[
        ("goto.c", "int main(int n, char **v) { void *to[] = {&&a, &&b}; a: goto *to[n & 1]; b: goto *to[~n & 1]; }"),
        ("jump.c", "#include <setjmp.h>\njmp_buf again; int main(void) { setjmp(again); longjmp(again, 1); }"),
    ]);
    for program in ["goto.c", "-O2 goto.c", "jump.c", "-O2 jump.c"] {
        let (status, _, errors) = scratch.outcome(&format!("luffer run --time-limit 0.01 {program}"));
        assert_eq!((status, &*errors), (Some(1), "luffer: error: trap (interrupted) in `main`\n"), "{program}");
    }
    assert_eq!(scratch.run("luffer run --time-limit 600 main.c twice.c"), "42\n");
}
