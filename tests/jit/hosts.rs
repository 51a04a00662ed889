//! Hosts that restrict the process, or have habits of their own.

use crate::traps::TRAPS;
use crate::{Nullary, Unary, alone, call, constant_function, for_each_jit, parse};
use luffer::{Cpu, Jit, Level, Options, Strategy};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// Makes these system calls fail for the rest of this process.
fn refuse(calls: &[libc::c_long]) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        filter.push(step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32));
        filter.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    }
    filter.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) }, 0);
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program) }, 0);
}

fn forbid_files() {
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) }, 0);
}

/// Runs code in slots, in slots that are used again, and in pages.
fn use_every_kind_of_memory() {
    for_each_jit(|jit| {
        for (value, size) in [(1, 8), (2, 8), (3, 100_000)] {
            let mut module = constant_function("f", value);
            let bytes = module.types.array_of(luffer::I8, size).unwrap();
            module.constant("bytes", bytes, "a").unwrap();
            assert_eq!(unsafe { jit.load(module).unwrap().get::<Nullary>("f").unwrap().try_call(()) }, Ok(value));
        }
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn it_needs_no_memfd_no_file_and_no_membarrier() {
    alone(|| {
        refuse(&[libc::SYS_memfd_create, libc::SYS_membarrier]);
        forbid_files();
        use_every_kind_of_memory();
    });
}

#[test]
fn it_needs_no_mremap_and_with_no_way_left_says_so() {
    alone(|| {
        refuse(&[libc::SYS_mremap]);
        use_every_kind_of_memory();
        forbid_files();
        let jit = Jit::host().unwrap();
        let error = jit.load(constant_function("f", 1)).unwrap_err().to_string();
        assert!(error.starts_with("cannot make") && error.contains("File too large"), "{error}");
        assert_eq!(jit.usage(), Default::default());
    });
}

#[test]
#[ignore = "needs Linux 6.3"]
fn it_never_makes_memory_executable_where_that_is_forbidden() {
    alone(|| {
        const PR_SET_MDWE: c_int = 65;
        assert_eq!(unsafe { libc::prctl(PR_SET_MDWE, 1usize, 0usize, 0usize, 0usize) }, 0);
        use_every_kind_of_memory();
    });
}

#[test]
fn a_thread_that_blocks_signals_catches_traps_and_keeps_its_mask() {
    let code = Jit::host().unwrap().load(parse(TRAPS)).unwrap();
    let all_trap = move || {
        ["explicit", "divide", "read", "recurse"]
            .map(|name| unsafe { code.get::<Unary>(name).unwrap().try_call((0,)) }.is_err())
    };
    let work = move || unsafe {
        let (before, mut mask) = (all_trap(), zeroed());
        libc::sigfillset(&mut mask);
        libc::pthread_sigmask(libc::SIG_BLOCK, &mask, null_mut());
        let after = all_trap();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
        (before, after, libc::sigismember(&mask, libc::SIGSEGV))
    };
    assert_eq!(std::thread::spawn(work).join().unwrap(), ([true; 4], [true; 4], 1));
}

#[test]
fn an_earlier_handler_gets_the_stack_and_the_context_that_it_would_have() {
    extern "C" fn earlier(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        std::hint::black_box(&mut [0u8; 300_000]);
        unsafe {
            let mut mask = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
            assert_eq!([libc::SIGSEGV, libc::SIGUSR1, libc::SIGUSR2].map(|it| libc::sigismember(&mask, it)), [1, 1, 0]);
            libc::mprotect((*info).si_addr(), 1, libc::PROT_READ);
        }
    }
    alone(|| unsafe {
        let mut action =
            libc::sigaction { sa_sigaction: earlier as *const () as usize, sa_flags: libc::SA_SIGINFO, ..zeroed() };
        libc::sigaddset(&mut action.sa_mask, libc::SIGUSR1);
        libc::sigaction(libc::SIGSEGV, &action, null_mut());
        // The float is in a register as the load faults.
        let text = "function @add (f64, ptr) -> (f64) {\nentry(%x: f64, %p: ptr):\n%y: f64 = load %p\n%z: f64 = fadd %x, %y\nreturn %z\n}";
        let code = Jit::host().unwrap().load(parse(&format!("{text}{TRAPS}"))).unwrap();
        let add = code.get::<extern "C" fn(f64, *mut c_void) -> f64>("add").unwrap();
        let touch = || add.call((1.5, libc::mmap(null_mut(), 1, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)));
        for _ in 0..2 {
            assert!(code.get::<Unary>("recurse").unwrap().try_call((0,)).is_err());
            assert_eq!(touch(), 1.5);
        }
        // This one has only the small signal stack that Rust gives it.
        assert_eq!(std::thread::scope(|scope| scope.spawn(touch).join().unwrap()), 1.5);
    });
}

#[test]
fn compiling_neither_obeys_nor_changes_the_floating_point_mode() {
    const UPWARD: c_int = if cfg!(target_arch = "x86_64") { 0x800 } else { 0x40_0000 };
    const ALL_FLAGS: c_int = if cfg!(target_arch = "x86_64") { 0x3d } else { 0x1f };
    let text = "
        function @fesetround (i32) -> (i32)
        function @feclearexcept (i32) -> (i32)
        function @fetestexcept (i32) -> (i32)
        function @third () -> (f64) never_inline {
        entry:
            %third: f64 = fdiv f64 1.0, f64 3.0
            return %third
        }
        function @f () -> (i32) {
        entry:
            %upward: i32 = call @fesetround(i32 UPWARD)
            %cleared: i32 = call @feclearexcept(i32 ALL_FLAGS)
            %address: ptr = load volatile @pointer
            %third: f64 = call %address() as () -> (f64)
            %flags: i32 = call @fetestexcept(i32 ALL_FLAGS)
            %nearest: i32 = call @fesetround(i32 0)
            return %flags
        }
        global @pointer ptr = \"\", @third at 0";
    let text = &text.replace("UPWARD", &UPWARD.to_string()).replace("ALL_FLAGS", &ALL_FLAGS.to_string());
    let code = Jit::with(Level::O2, Strategy::Lazy).unwrap().load(parse(text)).unwrap();
    assert_eq!(unsafe { code.get::<extern "C" fn() -> i32>("f").unwrap().call(()) }, 0);
    assert_eq!(unsafe { code.get::<extern "C" fn() -> f64>("third").unwrap().call(()) }, 1.0 / 3.0);

    let rounding: extern "C" fn(c_int) -> c_int =
        unsafe { std::mem::transmute(Jit::host().unwrap().address("fesetround").unwrap()) };
    let [nearest, upward] = [0, UPWARD].map(|mode| {
        let (mut compiler, mut module) = (luffer::Compiler::new(Level::O2).unwrap(), parse(text));
        rounding(mode);
        let object = compiler.object(&mut module);
        rounding(0);
        object.unwrap()
    });
    assert!(nearest == upward);
}

#[test]
fn a_signal_handler_that_interrupts_malloc_can_use_a_new_thread_local() {
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    let text = "
        function @signal (i32, ptr) -> (ptr)
        global @handled i64
        global @step i64 thread_local = \"\\01\"
        function @count () never_inline {
        entry:
            %address: ptr = thread_local @step
            %step: i64 = load volatile %address
            %old: i64 = load volatile @handled
            %new: i64 = add %old, %step
            store volatile @handled, %new
            return
        }
        function @handler (i32) {
        entry(%number: i32):
            call @count()
            return
        }
        function @install () -> (i64) {
        entry:
            %old: ptr = call @signal(i32 10, @handler)
            return i64 0
        }";
    alone(|| {
        unsafe { libc::alarm(100) };
        for_each_jit(|jit| {
            jit.add_symbol("handled", HANDLED.as_ptr());
            let _code = jit.load(parse(text)).unwrap();
            call(&jit, "install");
            for _ in 0..10 {
                let (before, is_busy) = (HANDLED.load(SeqCst), std::sync::Arc::new(AtomicBool::new(false)));
                let flag = is_busy.clone();
                let thread = std::thread::spawn(move || {
                    while HANDLED.load(SeqCst) == before {
                        (0..100).for_each(|_| unsafe { libc::free(std::hint::black_box(libc::malloc(5000))) });
                        flag.store(true, SeqCst);
                    }
                });
                while !is_busy.load(SeqCst) {
                    std::thread::yield_now();
                }
                unsafe {
                    libc::pthread_kill(std::os::unix::thread::JoinHandleExt::as_pthread_t(&thread), libc::SIGUSR1)
                };
                thread.join().unwrap();
            }
        });
    });
}

#[test]
fn the_working_memory_of_a_large_module_is_given_back() {
    alone(|| {
        let in_use = || unsafe { libc::mallinfo() }.uordblks as i64 + unsafe { libc::mallinfo() }.hblkhd as i64;
        let (jit, mut module) = (Jit::new(Level::O0).unwrap(), luffer::Module::new("large"));
        drop(jit.load(constant_function("f", 1)).unwrap());
        let before = in_use();
        let sum = |b: &luffer::Builder| b.ret([(0..100_000).fold(b.param(0), |sum, _| b.add(sum, b.param(0)))]);
        module.define("f", luffer::Signature::new([luffer::I64], [luffer::I64]), sum).unwrap();
        drop(jit.load(module).unwrap());
        assert!(in_use() - before < 200_000, "{} bytes stay", in_use() - before);
        drop((0..20_000).map(|_| jit.load(luffer::Module::new("empty")).unwrap()).collect::<Vec<_>>());
        assert!(in_use() - before < 700_000, "{} bytes stay", in_use() - before);
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_processor_is_the_one_that_was_asked_for() {
    const POPCNT: [u8; 4] = [0xf3, 0x48, 0x0f, 0xb8];
    let text = "function @f (i64) -> (i64) {\nentry(%n: i64):\n%bits: i64 = popcount %n\nreturn %bits\n}";
    for (cpu, expected) in [(Cpu::Baseline, false), (Cpu::Automatic, is_x86_feature_detected!("popcnt"))] {
        let f = Jit::new(Options { cpu, ..Options::default() })
            .unwrap()
            .load(parse(text))
            .unwrap()
            .get::<Unary>("f")
            .unwrap();
        let has_popcnt = unsafe { std::slice::from_raw_parts(f.address(), 16) }.windows(4).any(|it| it == POPCNT);
        assert_eq!((has_popcnt, unsafe { f.call((7,)) }), (expected, 3));
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn the_processor_is_the_one_that_was_asked_for() {
    let text = "function @f (ptr) -> (i64) {\nentry(%p: ptr):\n%old: i64 = atomic_update add seq_cst %p, i64 2\nreturn %old\n}";
    for (cpu, expected) in [(Cpu::Baseline, false), (Cpu::Automatic, std::arch::is_aarch64_feature_detected!("lse"))] {
        let code = Jit::new(Options { cpu, ..Options::default() }).unwrap().load(parse(text)).unwrap();
        let (f, mut number) = (code.get::<extern "C" fn(*mut i64) -> i64>("f").unwrap(), 7);
        let words = unsafe { std::slice::from_raw_parts(f.address().cast::<u32>(), 4) };
        let has_ldaddal = words.iter().any(|word| word & 0xffe0_fc00 == 0xf8e0_0000);
        assert_eq!((has_ldaddal, unsafe { f.call((&raw mut number,)) }, number), (expected, 7, 9));
    }
}

/// LLVM's and Wasmtime's JITs define these too, so this program links only if ours give way.
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: [usize; 3] = [1, 0, 0];

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

#[test]
fn a_debugger_hears_of_code_through_another_jits_names_and_that_ones_list_is_left_alone() {
    let jit = Jit::with(Level::O0, luffer::JitOptions { debugger: true, ..Default::default() }).unwrap();
    let _code = jit.load(constant_function("f", 1)).unwrap();
    let [_, relevant, first] = unsafe { (&raw const __jit_debug_descriptor).read_volatile() };
    assert!(relevant != 0 && first == 0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_a_function_may_have_features_that_the_host_lacks() {
    use luffer::ir::{Feature, Features};
    // No processor has both AMD's first and Intel's second.
    let list = "+sse4a,+avx512fp16";
    let lacking = if Features::host().has(Feature::Sse4a) { "avx512fp16" } else { "sse4a" };
    let error = Jit::new(Options { cpu: Cpu::Automatic.with(list).unwrap(), ..Options::default() }).err().unwrap();
    assert!(error.to_string().contains(lacking), "{error}");

    let mut module = luffer::Module::new("dispatch");
    let newer =
        module.define("newer", luffer::Signature::default(), |b| b.trap(luffer::TrapCode::MEMORY_FAULT)).unwrap();
    module.set_features(newer, list).unwrap();
    module
        .define("older", luffer::Signature::default(), |b| {
            b.call(newer, []);
            b.ret([]);
        })
        .unwrap();
    drop(Jit::host().unwrap().load(&module).unwrap());

    module.symbol_mut(newer).attributes_mut().unwrap().inlining = luffer::Inlining::Always;
    for level in [Level::O0, Level::O2] {
        let error = Jit::new(level).unwrap().load(&module).err().unwrap().to_string();
        assert!(["`older`", "`newer` must be inlined", lacking].iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_function_with_fewer_features_calls_what_cannot_be_inlined_under_every_strategy() {
    let mut module = luffer::Module::new("fewer");
    let signature = luffer::Signature::new([], [luffer::I64]);
    let pins = module.define("pins", signature.clone(), |b| {
        b.set_pinned(b.null());
        b.ret([b.int(luffer::I64, 7)]);
    });
    let pins = pins.unwrap();
    module.symbol_mut(pins).attributes_mut().unwrap().inlining = luffer::Inlining::Always;
    let caller = module.define("f", signature, |b| b.ret([b.call(pins, [])])).unwrap();
    module.set_features(caller, "-sse3").unwrap();
    for strategy in [Strategy::Eager, Strategy::Lazy] {
        let jit = Jit::with(Level::O2, luffer::JitOptions { strategy, ..Default::default() }).unwrap();
        let code = jit.load(&module).unwrap();
        assert_eq!(unsafe { code.get::<Nullary>("f").unwrap().try_call(()) }.unwrap(), 7);
    }
}
