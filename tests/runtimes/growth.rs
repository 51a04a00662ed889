//! Functions with many values and many edges or calls: their size grows with the sum, and they still give the same.

use crate::collector::{self, collect, field, new_object};
use crate::{LEVELS, Unary, unary};
use luffer::ir::Cfg;
use luffer::{Builder, Compiler, I64, Level, Module, Options, Pipeline, Value};

/// The instructions of `f`, and the arguments on its edges.
fn size(module: &Module) -> usize {
    let body = module.body(module.lookup("f").unwrap()).unwrap();
    let arguments = |block| body.edges(block).iter().map(|edge| edge.arguments.len()).sum::<usize>();
    Cfg::new(body).order().iter().map(|&block| body.insts(block).count() + arguments(block)).sum()
}

#[track_caller]
fn expect_linear(make: impl Fn(usize) -> Module) {
    let [small, large] = [150, 600].map(|count| size(&make(count)));
    assert!(large <= 5 * small, "{small} and {large}");
}

/// Each step changes one of `count` places, and leaves if it is the parameter's. The result is a hash of all.
fn steps(b: &Builder, count: usize, get: impl Fn(usize) -> Value, set: impl Fn(usize, Value)) {
    let number = |index: usize| b.int(I64, index as i64);
    b.loop_forever(|| {
        for step in 0..2 * count {
            set(step * 7 % count, b.add(get((step + 1) % count), number(step)));
            b.if_then(b.eq(b.param(0), number(step)), || b.break_loop());
        }
        b.break_loop();
    });
    b.ret([(0..count).fold(number(0), |hash, index| b.add(b.mul(hash, number(31)), get(index)))]);
}

fn hash_after(count: usize, steps: usize) -> i64 {
    let mut places = vec![0i64; count];
    (0..steps).for_each(|step| places[step * 7 % count] = places[(step + 1) % count] + step as i64);
    places.into_iter().fold(0, |hash, place| hash.wrapping_mul(31).wrapping_add(place))
}

fn define(build: impl FnOnce(&Builder)) -> Module {
    let mut module = Module::new("large");
    module.define("f", unary(), build).unwrap();
    module
}

fn with_variables(count: usize) -> Module {
    define(|b| {
        let variables: Vec<_> = (0..count).map(|_| b.declare_variable(I64)).collect();
        steps(b, count, |index| b.get(variables[index]), |index, value| b.set(variables[index], value));
    })
}

fn with_slots(count: usize) -> Module {
    let mut module = define(|b| {
        let slots: Vec<_> = (0..count).map(|_| b.slot(I64)).collect();
        slots.iter().for_each(|&slot| b.store(slot, b.int(I64, 0)));
        steps(b, count, |index| b.load(I64, slots[index]), |index, value| b.store(slots[index], value));
    });
    let pipeline = Some(Pipeline::from_names("slots", &[]).unwrap());
    Compiler::new(Options { pipeline, ..Options::default() }).unwrap().optimize(&mut module).unwrap();
    module
}

#[test]
fn many_variables_or_slots_meet_on_many_edges() {
    for make in [with_variables, with_slots] {
        expect_linear(make);
        let module = make(120);
        let f = crate::jit_for(&module, Level::O0).load(module).unwrap().get::<Unary>("f").unwrap();
        [0, 57, 239]
            .into_iter()
            .for_each(|last| assert_eq!(unsafe { f.call((last as i64,)) }, hash_after(120, last + 1)));
    }
}

#[test]
fn many_variables_with_references_meet_on_many_edges() {
    let make = |count: usize| {
        let build = |b: &Builder, _| {
            let variables: Vec<_> = (0..count).map(|_| b.variable(new_object(b, b.int(I64, 0)))).collect();
            let set = |index: usize, value| {
                b.set(variables[index], new_object(b, value));
                collect(b);
            };
            steps(b, count, |index| b.load(I64, field(b, b.get(variables[index]))), set);
        };
        collector::module(build).unwrap()
    };
    expect_linear(make);
    assert_eq!(collector::run(&make(120), Level::O0).0, hash_after(120, 240));
}

#[test]
fn many_references_live_across_many_calls() {
    let make = |count: usize| {
        let build = |b: &Builder, _| {
            let objects: Vec<_> = (0..count).map(|index| new_object(b, b.int(I64, index as i64))).collect();
            (0..count).for_each(|_| collect(b));
            b.ret([objects.iter().fold(b.int(I64, 0), |sum, &object| b.add(sum, b.load(I64, field(b, object))))]);
        };
        collector::module(build).unwrap()
    };
    expect_linear(make);
    assert_eq!(collector::run(&make(160), Level::O0), (159 * 160 / 2, 160 * 160));
}

#[test]
fn a_long_chain_of_offsets_follows_its_object() {
    let make = |count: usize| {
        let build = |b: &Builder, object| {
            let stride = b.load(I64, field(b, object));
            let there_and_back = |address, _| {
                let away = b.add_bytes(address, stride);
                b.prefetch(away);
                b.convert(b.sub(b.convert(away, I64), stride), luffer::PTR)
            };
            let address = (0..count).fold(field(b, object), there_and_back);
            collect(b);
            b.ret([b.load(I64, address)]);
        };
        collector::module(build).unwrap()
    };
    expect_linear(make);
    assert_eq!(LEVELS.map(|level| collector::run(&make(50), level)), [(7, 1); 3]);
}
