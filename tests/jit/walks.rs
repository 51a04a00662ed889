//! Traps, exceptions and root walks through code of every layout, and past every kind of host frame.

use crate::{Unary, alone, for_each_jit, run_in};
use luffer::{
    Access, Builder, Clause, Compiler, Exceptions, Flags, I32, I64, Inlining, Jit, Level, Module, PTR, Roots,
    Signature, Symbol, TrapCode,
};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// What the bottom of a [`chain`] does.
const TRAP: i64 = 0;
const THROW: i64 = 1;
const PANIC: i64 = 2;
const COUNT_ROOTS: i64 = 3;

fn unary() -> Signature {
    Signature::new([I64], [I64])
}

fn keep_apart(module: &mut Module, function: Symbol) -> Symbol {
    module.symbol_mut(function).attributes_mut().unwrap().inlining = Inlining::Never;
    function
}

/// A function that gives the number of references on the stack.
pub fn add_counter(module: &mut Module) -> Symbol {
    let roots = Roots::new(module).unwrap();
    let count = module.define("count", Signature::new([PTR, PTR], []), |b| {
        b.store(b.param(1), b.add(b.load(I64, b.param(1)), b.int(I64, 1)));
        b.ret([]);
    });
    let counter = module.define("counter", Signature::new([], [I64]), |b| {
        let total = b.slot(I64);
        b.store(total, b.int(I64, 0));
        roots.visit(b, b.address(count.unwrap()), total);
        b.ret([b.load(I64, total)]);
    });
    counter.unwrap()
}

/// `top(what)` calls down through one function for each of `sizes`, which has that many stores before and after its
/// call, holds a reference, and counts its cleanups in `cleanups`. It gives minus the payload that it catches.
fn chain(sizes: &[usize]) -> Module {
    let mut module = Module::new("chain");
    let (exceptions, counter) = (Exceptions::new(&mut module).unwrap(), add_counter(&mut module));
    let cleanups = module.global("cleanups", I64, 0).unwrap();
    let bottom = module.define("bottom", unary(), |b| {
        let is = |what| b.eq(b.param(0), b.int(I64, what));
        b.trap_if(is(TRAP), TrapCode(7));
        b.if_then(is(THROW), || exceptions.throw(b, b.int(I64, 5)));
        b.if_then(is(PANIC), || _ = b.call(b.declare("panic", Signature::new([], [])), []));
        b.ret([b.call(counter, [])]);
    });
    let mut callee = keep_apart(&mut module, bottom.unwrap());
    for (index, &size) in sizes.iter().enumerate() {
        let link = module.define(&format!("link{index}"), unary(), |b| {
            let (held, slot) = (b.reference(b.address(cleanups)), b.slot(I64));
            let fill =
                || (0..size as i64).for_each(|it| b.store_with(slot, b.int(I64, it), Access::with(Flags::VOLATILE)));
            let held = b.reference(b.add_bytes(held, b.sub(b.param(0), b.param(0))));
            let (pad, [exception, _]) = b.block_with([PTR, I32]);
            let start = b.block();
            b.jump(start);
            // The pad comes first, so that it may lie in an earlier stretch than its call.
            b.switch_to(pad);
            b.store(held, b.add(b.load(I64, held), b.int(I64, 1)));
            exceptions.rethrow(b, exception);
            b.switch_to(start);
            fill();
            let result = b.try_call(callee, [b.param(0)], pad).value(0);
            fill();
            b.ret([result]);
        });
        callee = keep_apart(&mut module, link.unwrap());
    }
    let top = module.define("top", unary(), |b| {
        let (pad, [exception, _]) = b.block_with([PTR, I32]);
        b.ret([b.try_call(callee, [b.param(0)], pad).value(0)]);
        b.switch_to(pad);
        b.ret([b.neg(exceptions.catch(b, exception, I64))]);
    });
    top.unwrap();
    module
}

fn add_panic(jit: &Jit) {
    extern "C-unwind" fn panic() {
        resume_unwind(Box::new(()));
    }
    jit.add_symbol("panic", panic as *const ());
}

fn check_chain(code: &luffer::Code, links: usize) {
    let (top, cleanups) = (code.get::<Unary>("top").unwrap(), code.address("cleanups").unwrap().cast::<usize>());
    unsafe {
        let trap = top.try_call((TRAP,)).unwrap_err();
        assert_eq!((trap.code, trap.callers.len(), cleanups.replace(0)), (TrapCode(7), links + 1, 0));
        assert_eq!((top.call((THROW,)), cleanups.replace(0)), (-5, links));
        assert!(catch_unwind(AssertUnwindSafe(|| top.call((PANIC,)))).is_err());
        assert_eq!((cleanups.replace(0), top.call((COUNT_ROOTS,))), (links, links as i64));
    }
}

#[test]
fn everything_passes_through_functions_that_span_cells_and_granules() {
    for_each_jit(|jit| {
        add_panic(&jit);
        for sizes in [&[0][..], &[0, 1, 9, 30, 2], &[700, 0, 700], &[9000, 3]] {
            check_chain(&jit.load(chain(sizes)).unwrap(), sizes.len());
        }
    });
}

#[test]
fn everything_passes_through_code_where_other_code_was() {
    let jit = Jit::new(Level::O0).unwrap();
    add_panic(&jit);
    // Constants make the sizes differ, as they cost no time to compile.
    let load = |round: u64| {
        let (mut module, mixed) = (chain(&[round as usize % 5]), round.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40);
        let bytes = module.types.array_of(luffer::I8, 1 + mixed % 200_000).unwrap();
        module.constant("bytes", bytes, "a").unwrap();
        let bottom = module.lookup("bottom").unwrap();
        module.symbol_mut(bottom).alignment = Some(1 << (4 + mixed % 13));
        (mixed as usize, jit.load(module).unwrap())
    };
    let mut live: Vec<_> = (0..40).map(|round| load(round).1).collect();
    for round in 40..400 {
        let (mixed, code) = load(round);
        check_chain(&code, 1);
        live[mixed % 40] = code;
    }
    live.iter().for_each(|code| check_chain(code, 1));
}

/// Some conventions keep floats in registers that a callee saves.
#[test]
fn floats_outlast_the_frames_that_a_trap_or_an_exception_ends() {
    extern "C" fn attempt(function: &luffer::Function<Unary>) -> i64 {
        unsafe { function.try_call((TRAP,)) }.is_err().into()
    }
    let mut module = chain(&[]);
    let (exceptions, bottom) = (Exceptions::new(&mut module).unwrap(), module.lookup("bottom").unwrap());
    let attempt_symbol = module.declare("attempt", unary()).unwrap();
    // Gives the sum of twelve floats from `first` up, which are live across `call`.
    let holding = |b: &Builder, first: i64, call: &dyn Fn()| {
        let (slot, volatile) = (b.slot(luffer::F64), Access::with(Flags::VOLATILE));
        let make = |number| {
            b.store_with(slot, b.convert(b.int(I64, number), luffer::F64), volatile);
            b.load_with(luffer::F64, slot, volatile)
        };
        let held: Vec<_> = (first..first + 12).map(make).collect();
        call();
        b.ret([b.convert(held.into_iter().fold(make(0), |sum, next| b.add(sum, next)), I64)]);
    };
    let inner = module.define("inner", unary(), |b| holding(b, 100, &|| _ = b.call(bottom, [b.param(0)])));
    let inner = keep_apart(&mut module, inner.unwrap());
    module.define("traps", unary(), |b| holding(b, 1, &|| _ = b.call(attempt_symbol, [b.param(0)]))).unwrap();
    let catches = module.define("catches", unary(), |b| {
        holding(b, 1, &|| {
            let (pad, [exception, _]) = b.block_with([PTR, I32]);
            b.ret([b.try_call(inner, [b.int(I64, THROW)], pad).value(0)]);
            b.switch_to(pad);
            exceptions.catch(b, exception, I64);
        })
    });
    catches.unwrap();
    for_each_jit(|jit| {
        add_panic(&jit);
        jit.add_symbol("attempt", attempt as *const ());
        let code = jit.load(&module).unwrap();
        let [inner, traps, catches] = ["inner", "traps", "catches"].map(|name| code.get::<Unary>(name).unwrap());
        assert_eq!(unsafe { [traps.call((&raw const inner as i64,)), catches.call((0,))] }, [78; 2]);
    });
}

#[test]
fn modules_with_stack_maps_and_exception_tables_share_their_pages() {
    alone(|| {
        let mut module = Module::new("small");
        let routine = module.declare("__gcc_personality_v0", Signature::new([], [])).unwrap();
        let callee = module.declare("sched_yield", Signature::new([], [I32])).unwrap();
        for name in ["first", "second"] {
            let body = |b: &Builder| {
                b.set_personality(routine);
                let (held, (pad, [exception, _])) = (b.reference(b.param(0)), b.block_with([PTR, I32]));
                b.try_call_catching(callee, [], pad, &[Clause::Cleanup]);
                b.ret([held]);
                b.switch_to(pad);
                b.resume(exception);
            };
            module.define(name, unary(), body).unwrap();
        }
        let jit = Jit::new(Level::O0).unwrap();
        let all: Vec<_> = (0..100).map(|_| jit.load(&module).unwrap()).collect();
        assert!(jit.usage().code_bytes <= 1024 * all.len(), "{:?}", jit.usage());
        assert_eq!(unsafe { all[99].get::<Unary>("second").unwrap().call((3,)) }, 3);
    });
}

/// `outer()` holds a reference and gives `through(inner)`, and `inner()` holds another and counts them.
fn sandwich() -> Module {
    let mut module = Module::new("sandwich");
    let (counter, zero) = (add_counter(&mut module), module.global("zero", PTR, luffer::Constant::Zero).unwrap());
    let through = module.declare("through", Signature::new([PTR], [I64])).unwrap();
    let holding = |b: &Builder, call: &dyn Fn() -> luffer::Value| {
        let held = b.reference(b.load(I64, b.address(zero)));
        let count = call();
        b.ret([b.add(count, held)]);
    };
    let inner = module.define("inner", Signature::new([], [I64]), |b| holding(b, &|| b.call(counter, []))).unwrap();
    module.define("outer", Signature::new([], [I64]), |b| holding(b, &|| b.call(through, [b.address(inner)]))).unwrap();
    module
}

/// Host frames with a realigned stack, a signal's frame, and one of the C library's.
const THROUGH: &str = "
    #include <signal.h>
    #include <stdlib.h>
    static long (*function)(void);
    static volatile long result;
    static void handler(int number) { result = function(); }
    static int compare(const void *a, const void *b) { return raise(SIGUSR2); }
    long through(long (*f)(void)) {
        _Alignas(64) volatile char aligned[64] = {0};
        char varying[2 + result % 2];
        function = f;
        signal(SIGUSR2, handler);
        qsort(varying, 2, 1, compare);
        return result + aligned[0];
    }";
const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
/// Signs return addresses, as many distributions do.
const HARDENED: &str = if cfg!(target_arch = "aarch64") { "-mbranch-protection=pac-ret+b-key" } else { "" };

#[test]
fn a_walk_in_the_jit_is_whole_or_traps() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("through.c"), THROUGH).unwrap();
    run_in(
        folder.path(),
        &format!(
            "cc -O2 -shared -fPIC {HARDENED} through.c -o with.so && \
             cc -O2 -shared -fPIC {NO_TABLES} through.c -o without.so"
        ),
    );
    for_each_jit(|jit| unsafe {
        jit.add_library(folder.path().join("with.so")).unwrap();
        assert_eq!(jit.load(sandwich()).unwrap().get::<crate::Nullary>("outer").unwrap().call(()), 2);
    });

    thread_local!(static INNER: std::cell::OnceCell<(Jit, luffer::Function<crate::Nullary>)> = const { std::cell::OnceCell::new() });
    extern "C" fn attempt() -> i64 {
        INNER.with(|inner| {
            let (jit, inner) = inner.get().unwrap();
            let code = unsafe { inner.try_call(()) }.map_err(|trap| trap.code);
            i64::from(
                code == Err(TrapCode::INCOMPLETE_WALK) && jit.backtrace().pop().is_some_and(|it| it.function == "?"),
            )
        })
    }
    let jit = Jit::host().unwrap();
    unsafe { jit.add_library(folder.path().join("without.so")) }.unwrap();
    let through: extern "C" fn(extern "C" fn() -> i64) -> i64 =
        unsafe { std::mem::transmute(jit.address("through").unwrap()) };
    let inner = jit.load(sandwich()).unwrap().get("inner").unwrap();
    INNER.with(|cell| cell.set((jit, inner)).ok());
    assert_eq!(through(attempt), 1);
}

#[test]
fn a_walk_in_an_object_is_whole_or_traps() {
    let folder = tempfile::tempdir().unwrap();
    let main = "
        #include <pthread.h>
        #include <ucontext.h>
        long outer(void);
        static void *count(void *unused) { return (void *)outer(); }
        static long in_coroutine;
        static void coroutine(void) { in_coroutine = outer(); }
        int main(int count_of_arguments, char **arguments) {
            pthread_t thread;
            void *counted;
            pthread_create(&thread, 0, count, 0);
            pthread_join(thread, &counted);
            static char stack[1 << 18];
            ucontext_t here, there;
            getcontext(&there);
            there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            there.uc_link = &here;
            makecontext(&there, coroutine, 0);
            if (count_of_arguments > 1) swapcontext(&here, &there);
            return 50 * in_coroutine + 10 * (long)counted + outer();
        }";
    let object = Compiler::new(Level::O2).unwrap().object(&mut sandwich()).unwrap();
    for (name, contents) in [("through.c", THROUGH.as_bytes()), ("main.c", main.as_bytes()), ("a.o", &object)] {
        std::fs::write(folder.path().join(name), contents).unwrap();
    }
    // A shell gives 128 plus the signal's number.
    for (flags, status) in [("", 22), ("-static-libgcc", 22), (NO_TABLES, 128 + libc::SIGILL)] {
        let build =
            format!("cc -O2 -c {flags} through.c && cc -pthread {} main.c through.o a.o", flags.replace(NO_TABLES, ""));
        run_in(folder.path(), &format!("{build} && {{ ulimit -c 0; ./a.out; [ $? = {status} ]; }}"));
        if flags != NO_TABLES {
            // LLVM's unwinder does not show where a context ends.
            run_in(folder.path(), "env -u LD_PRELOAD ./a.out coroutine; [ $? = 122 ]");
        }
    }
}

#[test]
fn an_overflow_is_a_trap_inside_a_throw_a_walk_and_a_first_call() {
    const FUNCTIONS: i64 = 40;
    let mut module = Module::new("deep");
    let (exceptions, counter) = (Exceptions::new(&mut module).unwrap(), add_counter(&mut module));
    let fail = module.define("fail", unary(), |b| exceptions.throw(b, b.param(0))).unwrap();
    let cold: Vec<_> = (0..FUNCTIONS)
        .map(|index| {
            let function = module.define(&format!("cold{index}"), unary(), |b| b.ret([b.param(0)])).unwrap();
            keep_apart(&mut module, function)
        })
        .collect();
    for (name, work) in ["throws", "walks", "calls"].into_iter().zip(0..) {
        let body = |b: &Builder| {
            let (slot, volatile) = (b.slot_bytes(3000, 8), Access::with(Flags::VOLATILE));
            b.store_with(slot, b.param(0), volatile);
            match work {
                0 => {
                    let (pad, [exception, _]) = b.block_with([PTR, I32]);
                    b.ret([b.try_call(fail, [b.param(0)], pad).value(0)]);
                    b.switch_to(pad);
                    exceptions.catch(b, exception, I64);
                }
                1 => _ = b.call(counter, []),
                _ => b.match_int(b.param(0), 0..FUNCTIONS, |depth| {
                    depth
                        .into_iter()
                        .for_each(|it| b.store_with(slot, b.call(cold[it as usize], [b.param(0)]), volatile))
                }),
            }
            b.call(b.function(), [b.add(b.param(0), b.int(I64, 1))]);
            b.ret([b.load_with(I64, slot, volatile)]);
        };
        let function = module.define(name, unary(), body).unwrap();
        keep_apart(&mut module, function);
    }
    for_each_jit(|jit| {
        let code = jit.load(&module).unwrap();
        for name in ["throws", "walks", "calls"] {
            let function = code.get::<Unary>(name).unwrap();
            let thread = std::thread::Builder::new().stack_size(3000 * FUNCTIONS as usize);
            let trap = thread.spawn(move || unsafe { function.try_call((0,)) }).unwrap().join().unwrap();
            assert_eq!(trap.unwrap_err().code, TrapCode::STACK_OVERFLOW, "{name}");
        }
    });
}

#[test]
fn a_child_can_trap_throw_and_walk_whatever_other_threads_were_doing() {
    crate::alone(|| {
        let (jit, done) = (Jit::host().unwrap(), std::sync::atomic::AtomicBool::new(false));
        add_panic(&jit);
        let top = jit.load(chain(&[0])).unwrap().get::<Unary>("top").unwrap();
        let work =
            || unsafe { top.try_call((TRAP,)).is_err() && top.call((THROW,)) == -5 && top.call((COUNT_ROOTS,)) == 1 };
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !done.load(std::sync::atomic::Ordering::Relaxed) {
                        assert!(work())
                    }
                });
            }
            let all_fine = (0..100).all(|_| crate::process::fork(|| unsafe { libc::alarm(60) } == 0 && work())());
            done.store(true, std::sync::atomic::Ordering::Relaxed);
            assert!(all_fine);
        });
    });
}
