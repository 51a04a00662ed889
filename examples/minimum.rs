//! The lesser of two numbers, by a branch and by `select`.

use luffer::{I32, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("minimum");
    let by_branch = module.define("by_branch", Signature::new([I32, I32], [I32]), |b| {
        let (x, y) = (b.param(0), b.param(1));
        b.ret([b.if_value(b.lt(x, y), || x, || y)]);
    })?;
    let by_select = module.define("by_select", Signature::new([I32, I32], [I32]), |b| {
        let (x, y) = (b.param(0), b.param(1));
        b.ret([b.select(b.lt(x, y), x, y)]);
    })?;

    let code = Jit::host()?.load(module)?;
    for symbol in [by_branch, by_select] {
        let minimum = code.get::<extern "C" fn(i32, i32) -> i32>(symbol)?;
        // SAFETY: the function touches no memory.
        assert_eq!(unsafe { (minimum.call((-4, 9)), minimum.call((7, 2))) }, (-4, 2));
    }
    Ok(())
}
