//! A struct as a global and on the stack, with field addresses, passed by value.

use luffer::{Constant, F64, I32, Jit, Module, Signature};

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("structs");
    let item = module.types.struct_of([I32, F64])?;
    let standard = module.global("standard", item, [Constant::Int(3), Constant::Float(1.5)])?;

    // A struct parameter arrives as the address of this call's own copy.
    let cost = module.define("cost", Signature::new([item], [F64]), |b| {
        let count = b.load(I32, b.field(item, b.param(0), 0));
        let price = b.load(F64, b.field(item, b.param(0), 1));
        b.ret([b.mul(b.convert(count, F64), price)]);
    })?;
    let total = module.define("total", Signature::new([I32], [F64]), |b| {
        let order = b.slot(item);
        b.copy(item, order, b.address(standard));
        b.store(b.field(item, order, 0), b.param(0));
        b.ret([b.add(b.call(cost, [order]), b.call(cost, [b.address(standard)]))]);
    })?;

    let total = Jit::host()?.load(module)?.get::<extern "C" fn(i32) -> f64>(total)?;
    // SAFETY: the function touches only its own frame and its module's global.
    assert_eq!(unsafe { total.call((10,)) }, 19.5);
    Ok(())
}
