//! Traps as errors.

use crate::{Unary, for_each_jit, parse};
use luffer::{Function, I64, Module, Signature, TrapCode};

pub const TRAPS: &str = r#"
function @explicit (i64) -> (i64) {
entry(%n: i64):
    trap 42 !0
    !0 = "a.x":1:2
}
function @divide (i64) -> (i64) {
entry(%n: i64):
    %q: i64 = sdiv i64 -9223372036854775808, %n !0
    return %q
    !0 = "a.x":3:4
}
function @read (i64) -> (i64) {
entry(%n: i64):
    %p: ptr = inttoptr %n
    %v: i64 = load may_trap %p !0
    return %v
    !0 = "b.x":5:0
}
function @wild (i64) -> (i64) {
entry(%n: i64):
    %p: ptr = inttoptr %n
    %v: i64 = load volatile %p
    return %v
}
function @recurse (i64) -> (i64) never_inline {
    $0 = slot 200 align 8
entry(%n: i64):
    store volatile $0, %n
    %v: i64 = call @recurse(%n)
    store volatile $0, %v
    return %v
}
function @large (i64) -> (i64) {
    $0 = slot 100000000 align 8
entry(%n: i64):
    store volatile $0, %n
    return %n
}
function @dynamic (i64) -> (i64) {
entry(%n: i64):
    %p: ptr = alloca align 16 %n
    store volatile %p, %n
    return %n
}
function @outer (i64) -> (i64) {
entry(%n: i64):
    %v: i64 = call @divide(%n) !0
    %w: i64 = add %v, %n
    return %w
    !0 = "a.x":9:1
}"#;

#[test]
fn each_kind_of_trap_comes_back_with_its_function_and_place() {
    let cases = [
        ("explicit", 0, "trap (code 42) in `explicit` at a.x:1:2"),
        ("divide", 0, "trap (division by zero) in `divide` at a.x:3:4"),
        ("divide", -1, "trap (division overflow) in `divide` at a.x:3:4"),
        ("read", 8, "trap (memory fault) in `read` at b.x:5"),
        ("read", 1 << 60, "trap (memory fault) in `read` at b.x:5"),
        ("recurse", 0, "trap (stack overflow) in `recurse`"),
        ("large", 0, "trap (stack overflow) in `large`"),
        ("dynamic", 1 << 32, "trap (stack overflow) in `dynamic`"),
        ("dynamic", -100, "trap (stack overflow) in `dynamic`"),
        ("dynamic", i64::MIN, "trap (stack overflow) in `dynamic`"),
    ];
    for_each_jit(|jit| {
        let code = jit.load(parse(TRAPS)).unwrap();
        let attempt = |name, argument| unsafe { code.get::<Unary>(name).unwrap().try_call((argument,)) };
        for (name, argument, message) in cases.repeat(2) {
            assert_eq!(attempt(name, argument).unwrap_err().to_string(), message);
        }
        let inlined = format!("{:?}", attempt("outer", 0).unwrap_err());
        assert_eq!(inlined, "trap (division by zero) in `divide` at a.x:3:4\n  called from `outer` at a.x:9:1");
        assert_eq!(attempt("divide", i64::MIN), Ok(1));
    });
}

/// `busy` fills every register before it calls `host(n)` and divides by the result.
fn busy_module() -> Module {
    let mut module = Module::new("busy");
    let unary = || Signature::new([I64], [I64]);
    module
        .define("busy", unary(), |b| {
            let (host, labs) = (b.declare("host", unary()), b.declare("llabs", unary()));
            let values: Vec<_> = (1..=10).map(|index| b.call(labs, [b.add(b.param(0), b.int(I64, index))])).collect();
            let quotient = b.div(values[0], b.call(host, [b.param(0)]));
            b.ret([values.into_iter().fold(quotient, |sum, value| b.add(sum, b.call(labs, [value])))]);
        })
        .unwrap();
    module
}

#[test]
fn a_trap_restores_the_registers_that_generated_callers_rely_on_and_catches_nest() {
    thread_local!(static BUSY: std::cell::RefCell<Option<Function<Unary>>> = const { std::cell::RefCell::new(None) });
    extern "C" fn host(depth: i64) -> i64 {
        if depth == 0 {
            return 0;
        }
        match BUSY.with_borrow(|busy| unsafe { busy.as_ref().unwrap().try_call((depth - 1,)) }) {
            Err(trap) => i64::from(depth == 1 && trap.code == TrapCode::DIVISION_BY_ZERO),
            Ok(sum) => i64::from(sum == depth + 10 * (depth - 1) + 55),
        }
    }
    for_each_jit(|jit| {
        jit.add_symbol("host", host as *const ());
        let busy = jit.load(busy_module()).unwrap().get::<Unary>("busy").unwrap();
        BUSY.set(Some(busy.clone()));
        assert_eq!(unsafe { busy.try_call((3,)) }, Ok(4 + 30 + 55));
        BUSY.set(None);
    });
}

#[test]
fn threads_trap_at_once() {
    for_each_jit(|jit| {
        let divide = jit.load(parse(TRAPS)).unwrap().get::<Unary>("divide").unwrap();
        let work = || (0..200).all(|round| unsafe { divide.try_call((round % 2,)) }.is_ok() == (round % 2 == 1));
        std::thread::scope(|scope| {
            assert!([(); 4].map(|()| scope.spawn(work)).into_iter().all(|it| it.join().unwrap()))
        });
    });
}

#[test]
fn an_overflow_is_a_trap_even_if_every_level_calls_the_host_or_uses_a_thread_local() {
    extern "C" fn hungry() {
        std::hint::black_box(&mut [0u8; 10_000]);
    }
    for step in ["call @hungry()", "%p: ptr = thread_local @depth\nstore volatile %p, %n"] {
        let text = format!(
            "function @hungry ()\nglobal @depth i64 thread_local = \"\"\nfunction @f (i64) -> (i64) never_inline {{\n\
             $0 = slot 200 align 8\nentry(%n: i64):\n{step}\n%v: i64 = call @f(%n)\nstore volatile $0, %v\nreturn %v\n}}"
        );
        for_each_jit(|jit| {
            jit.add_symbol("hungry", hungry as *const ());
            let f = jit.load(parse(&text)).unwrap().get::<Unary>("f").unwrap();
            assert_eq!(unsafe { f.try_call((0,)) }.unwrap_err().to_string(), "trap (stack overflow) in `f`");
        });
    }
}

#[test]
fn a_trap_is_caught_in_code_that_follows_a_function_that_pops_its_arguments() {
    let types = if cfg!(target_arch = "x86_64") { &["f80"][..] } else { &["i64"; 9] };
    let parameters: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!("%x{index}: {ty}")).collect();
    let (types, parameters) = (types.join(", "), parameters.join(", "));
    let text = format!(
        "function @pops tail ({types}) {{\nentry({parameters}):\nreturn\n}}\n\
         function @f (i64) -> (i64) {{\nentry(%n: i64):\ntrap 2\n}}"
    );
    for_each_jit(|jit| {
        let f = jit.load(parse(&text)).unwrap().get::<Unary>("f").unwrap();
        assert_eq!(unsafe { f.try_call((0,)) }.unwrap_err().code, TrapCode(2));
    });
}

#[test]
fn a_function_that_moves_its_return_address_does_not_confuse_the_next_one() {
    let (types, values) = (["i64"; 10].join(", "), ["%n"; 10].join(", "));
    let text = format!(
        "function @wide tail ({types}) -> (i64) weak\n\
         function @narrow tail (i64) -> (i64) {{\nentry(%n: i64):\ntail_call @wide({values})\n}}\n\
         function @next (i64) -> (i64) {{\nentry(%n: i64):\ntrap 1\n}}"
    );
    for_each_jit(|jit| {
        let next = jit.load(parse(&text)).unwrap().get::<Unary>("next").unwrap();
        assert_eq!(unsafe { next.try_call((0,)) }.unwrap_err().code, TrapCode(1));
    });
}

#[test]
fn an_overflow_is_a_trap_in_the_destructor_of_a_thread_local() {
    struct Overflows(luffer::Function<Unary>);
    impl Drop for Overflows {
        fn drop(&mut self) {
            assert_eq!(unsafe { self.0.try_call((0,)) }.unwrap_err().code, TrapCode::STACK_OVERFLOW);
        }
    }
    thread_local!(static RUNTIME: std::cell::OnceCell<Overflows> = const { std::cell::OnceCell::new() });
    let recurse = luffer::Jit::host().unwrap().load(parse(TRAPS)).unwrap().get("recurse").unwrap();
    let work = || RUNTIME.with(|it| unsafe { it.get_or_init(|| Overflows(recurse)).0.try_call((0,)) }.is_err());
    assert!(std::thread::spawn(work).join().unwrap());
}

#[test]
fn a_trap_is_caught_in_the_code_of_another_jit() {
    let (callee, jit) = (luffer::Jit::host().unwrap().load(parse(TRAPS)).unwrap(), luffer::Jit::host().unwrap());
    jit.add_symbol("divide", callee.address("divide").unwrap());
    let text = "function @divide (i64) -> (i64)\nfunction @f (i64) -> (i64) {\nentry(%n: i64):\n%r: i64 = call @divide(%n)\n%s: i64 = add %r, %n\nreturn %s\n}";
    let trap = unsafe { jit.load(parse(text)).unwrap().get::<Unary>("f").unwrap().try_call((0,)) }.unwrap_err();
    assert_eq!((trap.code, &*trap.function, &*trap.callers[0].function), (TrapCode::DIVISION_BY_ZERO, "divide", "f"));
}
