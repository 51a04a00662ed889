//! An array, read at an index that is checked first. A failed check comes back as an error.

use luffer::{I32, I64, Jit, Module, Signature, TrapCode};

const OUT_OF_BOUNDS: TrapCode = TrapCode(1);

/// Runs the example.
pub fn main() -> Result<(), luffer::Error> {
    let mut module = Module::new("array");
    let prime = module.define("prime", Signature::new([I64], [I32]), |b| {
        let primes = b.constant("primes", b.array_of(I32, 5), [2, 3, 5, 7, 11]);
        b.trap_if(b.ge_unsigned(b.param(0), b.int(I64, 5)), OUT_OF_BOUNDS);
        b.ret([b.load(I32, b.element(I32, b.address(primes), b.param(0)))]);
    })?;

    let prime = Jit::host()?.load(module)?.get::<extern "C" fn(i64) -> i32>(prime)?;
    // SAFETY: the function checks its index before it reads.
    let (inside, outside) = unsafe { (prime.try_call((3,)), prime.try_call((5,))) };
    assert_eq!(inside.ok(), Some(7));
    assert_eq!(outside.err().map(|trap| trap.code), Some(OUT_OF_BOUNDS));
    Ok(())
}
