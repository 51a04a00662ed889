//! Compiling at the first call, and again when hot.

use crate::{Nullary, Unary, alone, parse};
use luffer::{Jit, JitOptions, Level, Strategy, TrapCode};

const FIBONACCI: &str = r#"
global @calls i64 internal keep = ""
function @count () internal {
entry:
    %old: i64 = load @calls
    %new: i64 = add %old, i64 1
    store @calls, %new
    return
}
function @fibonacci (i64) -> (i64) {
entry(%n: i64):
    call @count()
    %small: bool = cmp slt %n, i64 2
    branch %small, base, step
base:
    return %n
step:
    %a: i64 = sub %n, i64 1
    %b: i64 = sub %n, i64 2
    %x: i64 = call @fibonacci(%a)
    %y: i64 = call @fibonacci(%b)
    %sum: i64 = add %x, %y
    return %sum
}
function @own_address () -> (ptr) {
entry:
    return @own_address
}
function @spin (i64) -> (i64) {
entry(%n: i64):
    jump top(%n)
top(%left: i64):
    %next: i64 = sub %left, i64 1
    %more: bool = cmp sgt %next, i64 0
    branch %more, top(%next), end
end:
    return %n
}"#;

fn settled(jit: &Jit) -> usize {
    while jit.usage().awaiting_optimization > 0 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    jit.usage().optimized
}

#[test]
fn a_lazy_function_is_compiled_once_at_its_first_call() {
    alone(|| {
        let jit = Jit::with(Level::O2, Strategy::Lazy).unwrap();
        let fibonacci = jit.load(parse(FIBONACCI)).unwrap().get::<Unary>("fibonacci").unwrap();
        let loaded = jit.usage().code_bytes;
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(unsafe { fibonacci.call((10,)) }, 55))))
        });
        let called = jit.usage().code_bytes;
        assert_eq!(unsafe { fibonacci.call((11,)) }, 89);
        assert!(loaded < called && called == jit.usage().code_bytes);
    });
}

#[test]
fn the_first_call_keeps_every_argument() {
    let types = ["i64", "f64"].repeat(10);
    let parameters: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!("%p{index}: {ty}")).collect();
    let arguments: Vec<_> = (0..10).map(|index| format!("i64 {}, f64 {}.0", 2 * index, 2 * index + 1)).collect();
    let mut text = format!(
        "function @digits ({}) -> (i64) never_inline {{\nentry({}):\n",
        types.join(", "),
        parameters.join(", ")
    );
    text += "%s0: i64 = add i64 0, i64 0\n";
    for (index, ty) in types.iter().enumerate() {
        let value = if *ty == "f64" { format!("ftosi %p{index}") } else { format!("add %p{index}, i64 0") };
        text += &format!(
            "%v{index}: i64 = {value}\n%m{index}: i64 = mul %s{index}, i64 3\n%s{}: i64 = add %m{index}, %v{index}\n",
            index + 1
        );
    }
    text += &format!(
        "return %s20\n}}\nfunction @f () -> (i64) {{\nentry:\n%r: i64 = call @digits({})\nreturn %r\n}}",
        arguments.join(", ")
    );
    let f = Jit::with(Level::O2, Strategy::Lazy).unwrap().load(parse(&text)).unwrap().get::<Nullary>("f").unwrap();
    assert_eq!(unsafe { f.call(()) }, (0..20).fold(0, |sum, value| 3 * sum + value));
}

#[test]
fn calls_and_loops_make_a_function_hot_and_it_keeps_its_state_and_address() {
    let jit = Jit::with(Level::O2, Strategy::Tiered { threshold: 100 }).unwrap();
    let code = jit.load(parse(FIBONACCI)).unwrap();
    let [fibonacci, spin] = ["fibonacci", "spin"].map(|name| code.get::<Unary>(name).unwrap());
    let own_address = code.get::<extern "C" fn() -> *const u8>("own_address").unwrap();
    assert_eq!((unsafe { fibonacci.call((5,)) + spin.call((50,)) }, settled(&jit)), (55, 0));
    assert_eq!((unsafe { spin.call((60,)) }, settled(&jit)), (60, 1));
    assert_eq!((unsafe { fibonacci.call((10,)) }, settled(&jit)), (55, 3));
    assert_eq!((unsafe { fibonacci.call((10,)) }, settled(&jit)), (55, 3));
    assert_eq!(unsafe { *code.address("calls").unwrap().cast::<i64>() }, 15 + 2 * 177);
    for _ in 0..2 {
        assert!((0..100).all(|_| unsafe { own_address.call(()) } == own_address.address()));
        assert_eq!(settled(&jit), 4);
    }
}

#[test]
fn a_function_that_cannot_be_compiled_late_is_a_trap_with_the_cause() {
    let options = JitOptions { strategy: Strategy::Lazy, ..JitOptions::default() };
    let text = "function @f () -> (i64) {\n $0 = slot 1000000000000 align 8\nentry:\n %v: i64 = load volatile $0\n return %v\n}";
    let f = Jit::with(Level::O0, options).unwrap().load(parse(text)).unwrap().get::<Nullary>("f").unwrap();
    let trap = unsafe { f.try_call(()) }.unwrap_err();
    assert_eq!((trap.code, &trap.function[..]), (TrapCode::MISSING_FUNCTION, "f"));
    assert!(trap.cause.unwrap().starts_with("in function `f`"));
}

#[test]
fn a_child_optimizes_what_was_waiting_when_it_was_forked() {
    crate::alone(|| {
        let (jit, mut module) =
            (Jit::with(Level::O2, Strategy::Tiered { threshold: 2 }).unwrap(), luffer::Module::new("hot"));
        let defined = module.define("f", luffer::Signature::new([luffer::I64], [luffer::I64]), |b| {
            b.for_range(b.int(luffer::I64, 0), b.param(0), |_| {});
            b.ret([(0..2000).fold(b.param(0), |sum, _| b.mul(sum, b.param(0)))]);
        });
        let f = jit.load(module).unwrap().get::<crate::Unary>(defined.unwrap()).unwrap();
        unsafe { f.call((5,)) };
        let in_child = || unsafe {
            libc::alarm(60);
            while jit.usage().optimized == 0 {
                f.call((100_000,));
            }
            true
        };
        assert!(crate::process::fork(in_child)());
    });
}
