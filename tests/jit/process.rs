//! What the JIT does to the process: its mappings, its signals and its forks.

use crate::traps::TRAPS;
use crate::{Nullary, Unary, alone, call, constant_function, for_each_jit, is_alone, parse, run_alone, text_of};
use luffer::{Function, Jit, Level};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn mappings() -> Vec<(std::ops::Range<usize>, String)> {
    let mapping = |line: &str| {
        let mut words = line.split([' ', '-']).map(|word| usize::from_str_radix(word, 16));
        (words.next().unwrap().unwrap()..words.next().unwrap().unwrap(), line.split(' ').nth(1).unwrap().into())
    };
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().map(mapping).collect()
}

fn permissions(address: *const u8) -> Option<String> {
    mappings().into_iter().find(|(range, _)| range.contains(&(address as usize))).map(|(_, flags)| flags[..3].into())
}

#[test]
fn nothing_is_writable_and_executable_and_everything_is_unmapped_at_the_end() {
    alone(|| {
        for_each_jit(|jit| {
            let mut addresses = Vec::new();
            for size in [8, 100_000] {
                let data = format!("type t = [i8, {size}]\nglobal @v t = \"a\"\nglobal @c t read_only = \"a\"");
                let code = jit.load(parse(&format!("{data}{TRAPS}"))).unwrap();
                unsafe { code.get::<Unary>("divide").unwrap().call((2,)) };
                let [variable, constant, function] = ["v", "c", "divide"].map(|name| code.address(name).unwrap());
                assert_eq!([variable, function].map(|address| permissions(address).unwrap()), ["rw-", "r-x"]);
                assert!(permissions(constant).unwrap().starts_with("r-"));
                assert!(mappings().iter().all(|(_, flags)| !flags.starts_with("rwx")));
                addresses.extend([variable, function]);
            }
            drop(jit);
            assert!(addresses.into_iter().all(|address| permissions(address).is_none()));
        });
    });
}

#[test]
fn rounds_of_load_call_and_free_add_no_mappings() {
    alone(|| {
        let jit = Jit::new(Level::O0).unwrap();
        let round = |value: i64| {
            let mut module = constant_function("f", value);
            let bytes = module.types.array_of(luffer::I8, 1 << (value % 18)).unwrap();
            module.global("bytes", bytes, "a").unwrap();
            assert_eq!(unsafe { jit.load(module).unwrap().get::<Nullary>("f").unwrap().call(()) }, value);
        };
        (0..100).for_each(round);
        let before = mappings().len();
        (100..2000).for_each(round);
        assert_eq!(mappings().len(), before);
    });
}

#[test]
fn a_mapping_that_the_system_refuses_is_an_error() {
    alone(|| {
        let jit = Jit::host().unwrap();
        let set_limit = |rlim_cur| unsafe {
            libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur, rlim_max: libc::RLIM_INFINITY })
        };
        assert_eq!(set_limit(1 << 29), 0);
        let error = jit.define(parse("type t = [i8, 1000000000]\nglobal @v t = \"\"")).unwrap_err().to_string();
        assert!(error.starts_with("cannot map") && error.contains("Cannot allocate memory"), "{error}");
        assert_eq!((jit.usage(), set_limit(libc::RLIM_INFINITY)), (Default::default(), 0));
        jit.define(constant_function("f", 2)).unwrap();
        assert_eq!(call(&jit, "f"), 2);
    });
}

/// Runs `work` in a forked child, and gives what says whether it returned true.
pub fn fork<W: FnOnce() -> bool>(work: W) -> Box<dyn FnOnce() -> bool> {
    let child = unsafe { libc::fork() };
    if child == 0 {
        let is_fine = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or(false);
        unsafe { libc::_exit(i32::from(!is_fine)) };
    }
    Box::new(move || {
        let mut status = 0;
        unsafe { libc::waitpid(child, &mut status, 0) == child && status == 0 }
    })
}

#[test]
fn after_a_fork_neither_process_sees_the_code_of_the_other() {
    alone(|| {
        let jit = Jit::host().unwrap();
        let load = |value| jit.load(constant_function("f", value)).unwrap().get::<Nullary>("f").unwrap();
        let value = |function: &Function<Nullary>| unsafe { function.call(()) };
        let mut first = Some(load(1));
        // The child frees the slot and fills it again.
        assert!(fork(|| first.take().is_some_and(|it| value(&it) == 1) && value(&load(2)) == 2)());
        assert_eq!(first.as_ref().map(value), Some(1));
        // The parent does, while the child waits.
        let (mut reader, writer) = std::io::pipe().unwrap();
        let child = fork(|| std::io::Read::read(&mut reader, &mut [0]).is_ok() && first.as_ref().map(value) == Some(1));
        drop(first);
        assert_eq!(value(&load(3)), 3);
        std::io::Write::write_all(&mut &writer, &[0]).unwrap();
        assert!(child());
    });
}

#[test]
fn a_child_can_use_a_jit_that_other_threads_were_using() {
    alone(|| {
        let (jit, done) = (Jit::new(Level::O0).unwrap(), AtomicBool::new(false));
        jit.define(constant_function("f", 1)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let _inside = jit.enter();
                    drop(jit.load(constant_function("g", 0)).unwrap());
                }
            });
            let in_child = || {
                jit.define(constant_function("f", 2)).is_ok() && call(&jit, "f") == 2 && jit.usage().awaiting_calls == 0
            };
            let all_fine = (0..30).all(|_| fork(in_child)());
            done.store(true, Relaxed);
            assert!(all_fine);
        });
        assert_eq!(call(&jit, "f"), 1);
    });
}

#[test]
fn a_fault_that_is_no_trap_goes_to_the_earlier_handler() {
    extern "C" fn earlier(_: i32) {
        unsafe { libc::_exit(77) };
    }
    if !is_alone() {
        return assert_eq!(run_alone(&[]).status.code(), Some(77));
    }
    unsafe { libc::signal(libc::SIGSEGV, earlier as *const () as usize) };
    let code = Jit::host().unwrap().load(parse(TRAPS)).unwrap();
    let attempt = |name| unsafe { code.get::<Unary>(name).unwrap().try_call((8,)) };
    assert!(attempt("read").is_err());
    assert!(attempt("wild").is_ok());
}

#[test]
fn a_trap_never_skips_a_host_frame() {
    extern "C" fn between(function: Unary) -> i64 {
        std::hint::black_box(function(0))
    }
    if !is_alone() {
        let output = run_alone(&["sh", "-c", "ulimit -c 0; exec \"$@\"", "sh"]);
        return assert_eq!(output.status.signal(), Some(libc::SIGILL), "{}", text_of(&output));
    }
    let jit = Jit::host().unwrap();
    jit.add_symbol("between", between as *const ());
    let text = "function @between (ptr) -> (i64)\nfunction @f () -> (i64) {\nentry:\n%v: i64 = call @between(@explicit)\nreturn %v\n}";
    let f = jit.load(parse(&format!("{text}{TRAPS}"))).unwrap().get::<Nullary>("f").unwrap();
    assert!(unsafe { f.try_call(()) }.is_ok());
}

#[test]
fn a_program_gives_its_constructors_the_arguments_and_may_outlive_its_main_thread() {
    let text = r#"
        type name = [i8, 4]
        global @bye name read_only = "bye"
        function @puts (ptr) -> (i32)
        function @atexit (ptr) -> (i32)
        function @pthread_exit (ptr) no_return
        function @last () internal {
        entry:
            %printed: i32 = call @puts(@bye)
            return
        }
        function @first (i32, ptr) internal {
        entry(%count: i32, %arguments: ptr):
            %name: ptr = load %arguments
            %printed: i32 = call @puts(%name)
            %registered: i32 = call @atexit(@last)
            return
        }
        function @main () -> (i32) {
        entry:
            call @pthread_exit(@bye)
            unreachable
        }
        constructor @first priority 65535"#;
    if !is_alone() {
        let output = run_alone(&[]);
        return assert!(output.status.success() && text_of(&output).contains("name\nbye\n"), "{}", text_of(&output));
    }
    // In the child this is the only thread, so its end is the process's.
    assert!(fork(|| unsafe { Jit::host().unwrap().run_program(parse(text), &["name"]) }.is_ok_and(|_| false))());
}
