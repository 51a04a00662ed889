//! The pinned value, at tail calls and between modules.

use crate::{LEVELS, Unary, unary};
use luffer::{Builder, Compiler, I32, I64, Jit, Module, PTR, Signature};
use std::process::Command;

fn read(b: &Builder) {
    b.ret([b.convert(b.pinned(), I64)]);
}

#[test]
fn a_tail_call_gives_the_old_value_back() {
    let mut module = Module::new("tail");
    let read = module.define("read", unary(), read).unwrap();
    let set = module.define("set", unary(), |b| {
        b.set_pinned(b.null());
        b.tail_call(read, [b.param(0)]);
    });
    let run = |b: &Builder| {
        b.set_pinned(b.convert(b.param(0), PTR));
        b.ret([b.call(set.unwrap(), [b.param(0)])]);
    };
    module.define("run", unary(), run).unwrap();
    let run = |level| Jit::new(level).unwrap().load(&module).unwrap().get::<Unary>("run").unwrap();
    assert_eq!(LEVELS.map(|level| unsafe { run(level).call((5,)) }), [5; 3]);
}

/// `main` pins 3, and checks the twelve reads that a module which never names the register makes.
fn three_modules() -> [Module; 3] {
    let [mut reader, mut between, mut setter] = ["reader", "between", "setter"].map(Module::new);
    reader.define("read", unary(), read).unwrap();
    let crowded = |b: &Builder| {
        let values: Vec<_> = (0..12).map(|_| b.call(b.declare("read", unary()), [b.param(0)])).collect();
        let doubled = values.into_iter().rev().reduce(|sum, value| b.add(b.shift_left(sum, b.int(I64, 1)), value));
        b.ret([doubled.unwrap()]);
    };
    between.define("crowded", unary(), crowded).unwrap();
    let main = |b: &Builder| {
        b.set_pinned(b.convert(b.int(I64, 3), PTR));
        let sum = b.call(b.declare("crowded", unary()), [b.int(I64, 0)]);
        b.ret([b.convert(b.ne(sum, b.int(I64, 3 * ((1 << 12) - 1))), I32)]);
    };
    setter.define("main", Signature::new([], [I32]), main).unwrap();
    [reader, between, setter]
}

#[test]
fn a_module_that_does_not_pin_passes_the_value_on() {
    for level in LEVELS {
        let jit = Jit::new(level).unwrap();
        let [_reader, _between, setter] = three_modules().map(|module| jit.load(module).unwrap());
        assert_eq!(unsafe { setter.run_main(&["main"]) }.unwrap(), 0);

        let folder = tempfile::tempdir().unwrap();
        for mut module in three_modules() {
            let object = Compiler::new(level).unwrap().object(&mut module).unwrap();
            std::fs::write(folder.path().join(format!("{}.o", module.name)), object).unwrap();
        }
        assert!(Command::new("sh").args(["-c", "cc *.o && ./a.out"]).current_dir(&folder).status().unwrap().success());
    }
}
