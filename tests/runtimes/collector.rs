//! References, and the addresses that are made from them, under a collector that moves whatever it is shown.

use crate::{LEVELS, Unary, unary};
use luffer::{BuildError, Builder, I32, I64, Level, Module, PTR, Roots, Signature, Value};
use std::cell::Cell;

/// The second word of the object that each test starts with.
const FIELD: i64 = 7;
/// The low bits of a reference.
const TAG: i64 = 1;

thread_local!(static SHOWN: Cell<usize> = const { Cell::new(0) });

extern "C" fn make(field: i64) -> i64 {
    Box::into_raw(Box::new([0, field, 0, 0])) as i64 + TAG
}

/// Each root gets a copy of its own, so a test gives no object two of them.
extern "C" fn forward(root: &mut i64, _: *mut u8) {
    if *root != 0 {
        let (tag, old) = (*root & 7, (*root & !7) as *mut [i64; 4]);
        *root = Box::into_raw(Box::new(unsafe { old.replace([-1; 4]) })) as i64 + tag;
        SHOWN.set(SHOWN.get() + 1);
    }
}

pub fn collect(b: &Builder) {
    b.call(b.declare("collect", Signature::new([], [])), []);
}

pub fn new_object(b: &Builder, field: Value) -> Value {
    b.reference(b.call(b.declare("make", unary()), [field]))
}

pub fn field(b: &Builder, object: Value) -> Value {
    b.offset(b.convert(b.sub(object, b.int(I64, TAG)), PTR), 8)
}

/// A module whose `f` takes a reference.
pub fn module(build: impl FnOnce(&Builder, Value)) -> Result<Module, BuildError> {
    let mut module = Module::new("collected");
    let roots = Roots::new(&mut module)?;
    module.define("collect", Signature::new([], []), |b| {
        roots.visit(b, b.address(b.declare("forward", Signature::new([PTR, PTR], []))), b.null());
        b.ret([]);
    })?;
    module.define("f", unary(), |b| build(b, b.reference(b.param(0))))?;
    Ok(module)
}

/// What `f` gives for a new object, and how many references the collector was shown.
pub fn run(module: &Module, level: Level) -> (i64, usize) {
    let jit = crate::jit_for(module, level);
    jit.add_symbol("make", make as *const ());
    jit.add_symbol("forward", forward as *const ());
    let f = jit.load(module).unwrap().get::<Unary>("f").unwrap();
    (unsafe { f.call((make(FIELD),)) }, SHOWN.take())
}

#[track_caller]
fn expect(expected: (i64, usize), build: impl FnOnce(&Builder, Value)) {
    let module = module(build).unwrap();
    assert_eq!(LEVELS.map(|level| run(&module, level)), [expected; 3]);
}

#[test]
fn a_tail_call_ends_the_frame_s_roots() {
    expect((0, 1), |b, object| {
        let small = |b: &Builder| {
            collect(b);
            b.ret([b.int(I64, 0)]);
        };
        let small = b.with_module(|module| module.define("small", unary(), small)).unwrap();
        collect(b);
        b.tail_call(small, [object]);
    });
}

#[test]
fn a_second_return_finds_its_references_where_they_have_moved() {
    // The first collection is shown the object as one that may be jumped back to, and the other as one that is live.
    expect((FIELD, 3), |b, object| {
        let (set, buffer) = (b.declare("_setjmp", Signature::new([PTR], [I32])), b.slot_bytes(256, 16));
        b.with_module(|module| module.symbol_mut(set).attributes_mut().unwrap().returns_twice = true);
        b.if_then(b.eq(b.call(set, [buffer]), b.int(I32, 0)), || {
            let other = new_object(b, b.int(I64, 1));
            collect(b);
            b.call(b.declare("_longjmp", Signature::new([PTR, I32], [])), [buffer, b.load(I32, field(b, other))]);
            b.unreachable();
        });
        collect(b);
        b.ret([b.load(I64, field(b, object))]);
    });
}

#[test]
fn a_result_goes_to_where_its_object_has_moved() {
    for members in [2, 3] {
        expect((5, 1), |b, object| {
            let ty = b.array_of(I64, members);
            let make = |b: &Builder| {
                collect(b);
                b.ret([b.address(b.constant("value", ty, [5, 5]))]);
            };
            let make = b.with_module(|module| module.define("result", Signature::new([], [ty]), make)).unwrap();
            b.call_into(field(b, object), make, []);
            b.ret([b.load(I64, field(b, object))]);
        });
    }
}

#[test]
fn an_address_follows_its_object_however_it_was_untagged() {
    let ways: [fn(&Builder, Value) -> Value; 5] = [
        field,
        |b, object| b.add(object, b.int(I64, 8 - TAG)),
        |b, object| b.offset(b.convert(object, PTR), 8 - TAG),
        |b, object| b.add(b.int(I64, 8), b.and(object, b.int(I64, -8))),
        |b, object| b.offset(b.convert(b.shift_left(b.shift_right(object, b.int(I64, 3)), b.int(I64, 3)), PTR), 8),
    ];
    for way in ways {
        expect((FIELD, 1), |b, object| {
            let address = way(b, object);
            collect(b);
            b.ret([b.load(I64, b.convert(address, PTR))]);
        });
    }
}

#[test]
fn a_number_keeps_its_value_though_it_is_an_address_too() {
    expect((FIELD + 100, 1), |b, object| {
        let before = b.sub(object, b.int(I64, TAG));
        collect(b);
        let has_moved = b.ne(before, b.sub(object, b.int(I64, TAG)));
        let field = b.load(I64, b.offset(b.convert(before, PTR), 8));
        let bonus = b.select(has_moved, b.int(I64, 100), b.int(I64, 0));
        b.ret([b.add(field, bonus)]);
    });
}

#[test]
fn an_untagged_address_that_is_chosen_cannot_cross_a_call() {
    for ty in [I64, PTR] {
        let error = module(|b, object| {
            let [first, second] = [TAG, TAG - 8].map(|tag| b.convert(b.sub(object, b.int(I64, tag)), ty));
            let chosen = b.select(b.eq(object, b.int(I64, 0)), first, second);
            collect(b);
            b.ret([b.load(I64, b.convert(chosen, PTR))]);
        });
        assert!(error.err().unwrap().message.contains("kept across this call"));
    }
}
