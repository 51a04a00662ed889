//! The README's program.

use luffer::{I64, Jit, Module, Signature};

fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("demo");
    let factorial = module.define("factorial", Signature::new([I64], [I64]), |b| {
        let product = b.variable(b.int(I64, 1));
        b.for_range(b.int(I64, 0), b.param(0), |i| {
            b.set(product, b.mul(b.get(product), b.add(i, b.int(I64, 1))));
        });
        b.ret([b.get(product)]);
    })?;
    let code = Jit::host()?.load(&module)?;
    let factorial = code.get::<extern "C" fn(i64) -> i64>(factorial)?;
    println!("{}", unsafe { factorial.call((10,)) });
    Ok(())
}
