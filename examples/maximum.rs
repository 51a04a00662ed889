//! The greater of two numbers, with raw blocks. A block parameter does the work of a phi.

use luffer::{I32, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("maximum");
    let maximum = module.define("maximum", Signature::new([I32, I32], [I32]), |b| {
        let (x, y) = (b.param(0), b.param(1));
        let (done, [greater]) = b.block_with([I32]);
        b.branch(b.gt(x, y), done.with([x]), done.with([y]));
        b.switch_to(done);
        b.ret([greater]);
    })?;

    let maximum = Jit::host()?.load(module)?.get::<extern "C" fn(i32, i32) -> i32>(maximum)?;
    // SAFETY: the function touches no memory.
    assert_eq!(unsafe { (maximum.call((-4, 9)), maximum.call((7, 2))) }, (9, 7));
    Ok(())
}
