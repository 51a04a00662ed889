//! A variadic call: `printf` with a double.

use luffer::{F64, I32, Jit, Module, PTR, Signature};

/// A program that prints the square root of two.
pub fn program() -> Result<Module, luffer::Error> {
    let mut module = Module::new("printf");
    module.define("main", Signature::new([], [I32]), |b| {
        let printf = b.declare("printf", Signature::new([PTR], [I32]).variadic());
        let written = b.call(printf, [b.string("%s %.5f\n"), b.string("root"), b.sqrt(b.float(F64, 2.0))]);
        b.ret([b.convert(b.ne(written, b.int(I32, 13)), I32)]);
    })?;
    Ok(module)
}

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let main = Jit::host()?.load(program()?)?.get::<extern "C" fn() -> i32>("main")?;
    // SAFETY: the format matches the arguments.
    assert_eq!(unsafe { main.call(()) }, 0);
    Ok(())
}
