//! Calls: of the function itself, and of a Rust function.

use luffer::{I64, Jit, Module, Signature};

extern "C" fn double(number: i64) -> i64 {
    2 * number
}

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("call");
    let power = module.define("power_of_two", Signature::new([I64], [I64]), |b| {
        let (exponent, one) = (b.param(0), b.int(I64, 1));
        b.if_then(b.lt(exponent, one), || b.ret([one]));
        let half = b.call(b.function(), [b.sub(exponent, one)]);
        b.ret([b.call(b.declare("double", Signature::new([I64], [I64])), [half])]);
    })?;

    let jit = Jit::host()?;
    jit.add_symbol("double", double as *const ());
    let power = jit.load(module)?.get::<extern "C" fn(i64) -> i64>(power)?;
    // SAFETY: `double` has the signature that the module declares.
    assert_eq!(unsafe { power.call((10,)) }, 1024);
    Ok(())
}
