//! Tail calls, the pinned register and stack maps.

use crate::{Nullary, Unary, call, for_each_jit};
use luffer::{Builder, Compiler, Convention, I32, I64, Inlining, Level, Module, PTR, Roots, Signature, Symbol};
use std::process::Command;

#[test]
fn ten_million_mutual_tail_calls_take_no_stack() {
    let mut module = Module::new("parity");
    // The two have different numbers of arguments on the stack.
    let signature = |count: usize| Signature::new(vec![I64; count], [I64]).with_convention(Convention::Tail);
    let [even, odd] = [("even", 1), ("odd", 9)].map(|(name, count)| module.declare(name, signature(count)).unwrap());
    for (this, other, count, answer) in [(even, odd, 9, 1), (odd, even, 1, 0)] {
        module.symbol_mut(this).attributes_mut().unwrap().inlining = Inlining::Never;
        let body = |b: &Builder| {
            b.if_then(b.eq(b.param(0), b.int(I64, 0)), || b.ret([b.int(I64, answer)]));
            b.tail_call(other, vec![b.sub(b.param(0), b.int(I64, 1)); count]);
        };
        module.define_declared(this, body).unwrap();
    }
    module.define("is_even", Signature::new([I64], [I64]), |b| b.ret([b.call(even, [b.param(0)])])).unwrap();
    for_each_jit(|jit| {
        let is_even = jit.load(&module).unwrap().get::<Unary>("is_even").unwrap();
        assert_eq!(unsafe { [10_000_000, 10_000_001].map(|number| is_even.try_call((number,)).unwrap()) }, [1, 0]);
    });
}

#[test]
fn a_pinned_pointer_lasts_as_long_as_the_function_that_set_it() {
    let mut module = Module::new("pinned");
    let nullary = || Signature::new([], [I64]);
    let [outer, inner] = [("outer", 1), ("inner", 20)].map(|(name, value)| module.global(name, I64, value).unwrap());
    let read = module.define("read", nullary(), |b| b.ret([b.load(I64, b.pinned())])).unwrap();
    let crowded = module.define("crowded", nullary(), |b| {
        let values: Vec<_> = (0..16).map(|_| b.call(read, [])).collect();
        b.ret([values.into_iter().rev().reduce(|sum, value| b.add(sum, value)).unwrap()]);
    });
    module.symbol_mut(read).attributes_mut().unwrap().inlining = Inlining::Never;
    let nested = module.define("nested", nullary(), |b| {
        b.set_pinned(b.address(inner));
        b.ret([b.call(crowded.unwrap(), [])]);
    });
    let entry = |b: &Builder| {
        b.set_pinned(b.address(outer));
        b.ret([b.add(b.call(nested.unwrap(), []), b.call(read, []))]);
    };
    module.define("entry", nullary(), entry).unwrap();
    for_each_jit(|jit| {
        let _code = jit.load(&module).unwrap();
        assert_eq!(call(&jit, "entry"), 321);
    });
}

/// A collection moves every root to a fresh copy of its 16 bytes, spoils the old ones, and counts the roots.
fn add_collector(module: &mut Module) -> (Symbol, Symbol) {
    let (roots, seen) = (Roots::new(module).unwrap(), module.global("seen", I64, 0).unwrap());
    let malloc = module.declare("malloc", Signature::new([I64], [PTR])).unwrap();
    let forward = module.define("forward", Signature::new([PTR, PTR], []), |b| {
        let (old, new, size) = (b.load(PTR, b.param(0)), b.call(malloc, [b.int(I64, 16)]), b.int(I64, 16));
        b.copy(b.array_of(I64, 2), new, old);
        b.fill(old, b.int(I32, 0xee), size);
        b.store(b.param(0), new);
        b.store(b.param(1), b.add(b.load(I64, b.param(1)), b.int(I64, 1)));
        b.ret([]);
    });
    let allocate = module.define("allocate", Signature::new([I64], [PTR]), |b| {
        roots.visit(b, b.address(forward.unwrap()), b.address(seen));
        let object = b.call(malloc, [b.int(I64, 16)]);
        b.store(b.offset(object, 8), b.param(0));
        b.ret([object]);
    });
    (allocate.unwrap(), seen)
}

/// Its `result` is the sum of the objects' numbers, times a thousand, plus the roots seen.
fn collected_program() -> Module {
    let mut module = Module::new("collected");
    let (allocate, seen) = add_collector(&mut module);
    let sum = module.define("sum", Signature::new([I64], [I64]), |b| {
        b.if_then(b.eq(b.param(0), b.int(I64, 0)), || b.ret([b.param(0)]));
        let new = |number| b.reference(b.call(allocate, [number]));
        let (kept, _dead) = (b.variable(new(b.param(0))), new(b.int(I64, 0)));
        b.for_range(b.int(I64, 0), b.int(I64, 2), |_| b.set(kept, new(b.load(I64, b.offset(b.get(kept), 8)))));
        let field = b.offset(b.get(kept), 8);
        let rest = b.call(b.function(), [b.sub(b.param(0), b.int(I64, 1))]);
        b.ret([b.add(b.load(I64, field), rest)]);
    });
    let result = module.define("result", Signature::new([], [I64]), |b| {
        let total = b.mul(b.call(sum.unwrap(), [b.int(I64, 4)]), b.int(I64, 1000));
        b.ret([b.add(total, b.load(I64, b.address(seen)))]);
    });
    let main = |b: &Builder| b.ret([b.convert(b.ne(b.call(result.unwrap(), []), b.int(I64, COLLECTED)), I32)]);
    module.define("main", Signature::new([], [I32]), main).unwrap();
    module
}

/// At each of four depths, four collections see the callers' objects, and one sees this frame's too.
const COLLECTED: i64 = 10 * 1000 + 4 * (1 + 2 + 3) + 4;

#[test]
fn a_collector_sees_exactly_the_live_references_and_moves_them() {
    for_each_jit(|jit| {
        assert_eq!(
            unsafe { jit.load(collected_program()).unwrap().get::<Nullary>("result").unwrap().call(()) },
            COLLECTED
        )
    });
    for level in [Level::O0, Level::O2] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("a.o"),
            Compiler::new(level).unwrap().object(&mut collected_program()).unwrap(),
        )
        .unwrap();
        assert!(Command::new("sh").args(["-c", "cc a.o && ./a.out"]).current_dir(&folder).status().unwrap().success());
    }
}

#[test]
fn a_pointer_follows_a_reference_that_is_its_offset() {
    let mut module = Module::new("offsets");
    let (allocate, _) = add_collector(&mut module);
    let defined = module.define("f", Signature::new([I64], [I64]), |b| {
        let new = |number| b.reference(b.convert(b.call(allocate, [b.int(I64, number)]), I64));
        let from_base = b.offset(b.add_bytes(b.convert(b.param(0), PTR), new(40)), 4);
        let from_null = b.add_bytes(b.null(), b.add(b.and(new(2), b.int(I64, -8)), b.int(I64, 8)));
        new(0);
        b.ret([b.add(b.load(I64, from_base), b.load(I64, from_null))]);
    });
    defined.unwrap();
    for_each_jit(|jit| assert_eq!(unsafe { jit.load(&module).unwrap().get::<Unary>("f").unwrap().call((4,)) }, 42));
}

#[test]
fn an_interior_pointer_in_a_variable_cannot_cross_a_call() {
    let error = Module::new("interior").define("f", Signature::new([PTR], [I64]), |b| {
        let cursor = b.variable(b.reference(b.param(0)));
        b.for_range(b.int(I64, 0), b.int(I64, 9), |_| {
            b.call(b.declare("collect", Signature::new([], [])), []);
            b.set(cursor, b.offset(b.get(cursor), 8));
        });
        b.ret([b.load(I64, b.get(cursor))]);
    });
    assert!(error.unwrap_err().message.contains("kept across this call"));
}

#[test]
fn a_sum_with_a_reference_in_a_variable_cannot_cross_a_call() {
    let define = |untags: bool, variables: usize| {
        Module::new("offsets").define("f", Signature::new([PTR, I64], [I64]), |b| {
            let tagged = b.reference(b.param(1));
            let offset = if untags { b.shift_right(tagged, b.int(I64, 1)) } else { tagged };
            let cursors: Vec<_> = (0..variables).map(|_| b.variable(b.add_bytes(b.param(0), offset))).collect();
            b.for_range(b.int(I64, 0), b.int(I64, 9), |_| {
                b.call(b.declare("collect", Signature::new([], [])), []);
                cursors.iter().for_each(|&cursor| b.set(cursor, b.offset(b.get(cursor), 8)));
            });
            b.ret([b.load(I64, b.get(cursors[0]))]);
        })
    };
    for variables in [1, 2000] {
        assert!(define(false, variables).unwrap_err().message.contains("kept across this call"));
        define(true, variables).unwrap();
    }
}
