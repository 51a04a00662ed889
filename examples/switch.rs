//! A `switch`: the days in a month.

use luffer::{I32, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("switch");
    let days = module.define("days", Signature::new([I32], [I32]), |b| {
        let days = b.declare_variable(I32);
        b.match_int(b.param(0), [2, 4, 6, 9, 11], |month| match month {
            Some(2) => b.set(days, b.int(I32, 28)),
            Some(_) => b.set(days, b.int(I32, 30)),
            None => b.set(days, b.int(I32, 31)),
        });
        b.ret([b.get(days)]);
    })?;

    let days = Jit::host()?.load(module)?.get::<extern "C" fn(i32) -> i32>(days)?;
    // SAFETY: the function touches no memory.
    assert_eq!((1..=12).map(|month| unsafe { days.call((month,)) }).sum::<i32>(), 365);
    Ok(())
}
