//! Replacing and removing functions.

use crate::{Nullary, call, constant_function, for_each_jit, parse};
use luffer::{Jit, Level, TrapCode};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const CALLER: &str = "
function @caller () -> (i64) {
entry:
    %value: i64 = call @f()
    %more: i64 = add %value, i64 100
    return %more
}";

#[test]
fn every_caller_follows_a_redefinition() {
    for_each_jit(|jit| {
        jit.define(parse(&format!("function @f () -> (i64) {{\nentry:\n return i64 1\n}}{CALLER}"))).unwrap();
        let _other = jit.load(parse(&format!("function @f () -> (i64){}", CALLER.replace("caller", "other")))).unwrap();
        let (f, address) = (jit.get::<Nullary>("f").unwrap(), jit.address("f").unwrap());
        for value in 2..8 {
            jit.define(constant_function("f", value)).unwrap();
            assert_eq!(
                [unsafe { f.call(()) }, call(&jit, "caller"), call(&jit, "other")],
                [value, value + 100, value + 100]
            );
        }
        assert_eq!(jit.address("f").unwrap(), address);
    });
}

#[test]
fn a_global_keeps_its_value_and_a_constant_is_replaced() {
    let version = |step: u8| {
        parse(&format!(
            "global @count i64 = \"\"\nglobal @step i64 read_only = \"\\0{step}\"\nfunction @next () -> (i64) {{\nentry:\n\
             %old: i64 = load @count\n%step: i64 = load @step\n%new: i64 = add %old, %step\nstore @count, %new\nreturn %new\n}}"
        ))
    };
    for_each_jit(|jit| {
        for (step, expected) in [(1, 1), (5, 6), (2, 8)] {
            jit.define(version(step)).unwrap();
            assert_eq!((call(&jit, "next"), unsafe { *jit.address("step").unwrap() }), (expected, step));
        }
        ["count", "step", "next"].into_iter().try_for_each(|name| jit.remove(name)).unwrap();
        assert_eq!((jit.usage().code_bytes, jit.usage().data_bytes), (0, 0));
    });
}

#[test]
fn a_refused_definition_replaces_nothing() {
    for_each_jit(|jit| {
        jit.define(constant_function("f", 1)).unwrap();
        jit.define(constant_function("g", 2)).unwrap();
        let _fixed = jit.load(constant_function("fixed", 3)).unwrap();
        let before = jit.usage();
        let good = "function @f () -> (i64) {\nentry:\n return i64 9\n}\nfunction @new () {\nentry:\n return\n}\n";
        let refused = |bad: &str| jit.define(parse(&format!("{good}{bad}"))).unwrap_err().to_string();
        assert_eq!(
            refused("function @g () {\nentry:\n return\n}"),
            "`g` is a function () -> (i64), not a function () -> ()"
        );
        assert_eq!(refused("global @fixed i8 = \"\""), "`fixed` cannot come from both `load` and `define`");
        assert!(refused("global @lost i8\nglobal @p ptr = \"\", @lost at 0").contains("undefined symbol `lost`"));
        assert!(jit.load(constant_function("f", 4)).is_err() && jit.remove("fixed").is_err());
        assert_eq!(jit.usage(), before);
        assert_eq!((call(&jit, "f"), jit.address("new").is_err()), (1, true));
    });
}

#[test]
fn a_removed_function_traps_and_its_name_is_free() {
    for_each_jit(|jit| {
        jit.define(constant_function("f", 1)).unwrap();
        let caller =
            jit.load(parse(&format!("function @f () -> (i64){CALLER}"))).unwrap().get::<Nullary>("caller").unwrap();
        jit.remove("f").unwrap();
        let trap = unsafe { caller.try_call(()) }.unwrap_err();
        assert_eq!(trap.code, TrapCode::MISSING_FUNCTION);
        assert_eq!(format!("{trap:?}"), "trap (missing function) in `f`: it was removed\n  called from `caller`");
        drop(caller);
        assert_eq!(jit.usage().code_bytes, 0);
        jit.define(parse("function @f (f32) {\nentry(%x: f32):\n return\n}")).unwrap();
    });
}

#[test]
fn replaced_code_stays_until_the_call_inside_it_ends() {
    static MEETING: Barrier = Barrier::new(2);
    extern "C" fn pause() {
        MEETING.wait();
        MEETING.wait();
    }
    let (jit, unrelated) = (Jit::host().unwrap(), Jit::host().unwrap());
    jit.add_symbol("pause", pause as *const ());
    jit.define(parse("function @pause ()\nfunction @f () -> (i64) {\nentry:\n call @pause()\n return i64 1\n}"))
        .unwrap();
    std::thread::scope(|scope| {
        let inside = scope.spawn(|| call(&jit, "f"));
        MEETING.wait();
        for value in 2..10 {
            jit.define(constant_function("f", value)).unwrap();
            unrelated.define(constant_function("f", value)).unwrap();
        }
        let waiting = (jit.usage().awaiting_calls, unrelated.usage().awaiting_calls);
        MEETING.wait();
        assert_eq!((inside.join().unwrap(), waiting), (1, (8, 0)));
    });
    assert_eq!((jit.usage().awaiting_calls, jit.usage().code_bytes), (0, unrelated.usage().code_bytes));
}

#[test]
fn threads_see_the_old_or_the_new_while_another_redefines() {
    let (jit, done) = (Jit::new(Level::O0).unwrap(), AtomicBool::new(false));
    // Each version spins before it gives its number, so that threads are inside when it is replaced.
    let version = |number: i64| {
        parse(&format!(
            "function @f () -> (i64) {{\nentry:\n jump spin(i64 {number}, i64 500)\nspin(%value: i64, %left: i64):\n\
             %next: i64 = sub %left, i64 1\n%more: bool = cmp ne %next, i64 0\nbranch %more, spin(%value, %next), end\n\
             end:\n%zero: i64 = sub %value, i64 {number}\n%wrong: i64 = shl %zero, i64 32\n%result: i64 = add %wrong, %value\nreturn %result\n}}"
        ))
    };
    jit.define(version(1000)).unwrap();
    let (f, before) = (jit.get::<Nullary>("f").unwrap(), jit.usage());
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut last = 1000;
                while !done.load(Relaxed) {
                    let value = unsafe { f.call(()) };
                    assert!((last..2000).contains(&value), "{value} after {last}");
                    last = value;
                }
            });
        }
        let outcome = (1001..2000).try_for_each(|number| jit.define(version(number)).map(drop));
        done.store(true, Relaxed);
        outcome.unwrap();
    });
    assert_eq!(jit.usage(), before);
}
