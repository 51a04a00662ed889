//! A comparison of floats, which is false if either is a NaN.

use luffer::{BOOL, F64, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("float_comparison");
    let is_close = module.define("is_close", Signature::new([F64, F64], [BOOL]), |b| {
        let distance = b.abs(b.sub(b.param(0), b.param(1)));
        b.ret([b.lt(distance, b.float(F64, 1e-9))]);
    })?;

    let is_close = Jit::host()?.load(module)?.get::<extern "C" fn(f64, f64) -> bool>(is_close)?;
    for (a, b, expected) in [(0.1 + 0.2, 0.3, true), (1.0, 1.1, false), (f64::NAN, f64::NAN, false)] {
        // SAFETY: the function touches no memory.
        assert_eq!(unsafe { is_close.call((a, b)) }, expected);
    }
    Ok(())
}
