//! A constant global, and a function that reads it.

use luffer::{I32, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("constant_global");
    let answer = module.constant("answer", I32, 42)?;
    let read = module.define("read", Signature::new([], [I32]), |b| {
        b.ret([b.load(I32, b.address(answer))]);
    })?;

    let read = Jit::host()?.load(module)?.get::<extern "C" fn() -> i32>(read)?;
    // SAFETY: the function reads only its own module's constant.
    assert_eq!(unsafe { read.call(()) }, 42);
    Ok(())
}
