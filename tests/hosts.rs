//! What holds on every host. `.ci/hosts` also runs this on one that has no JIT.

use luffer::{Compiler, I64, Jit, Module, Options, Signature, Triple};

#[test]
fn an_object_is_written_for_the_triple_that_is_named() {
    let mut module = Module::new("demo");
    module.define("twice", Signature::new([I64], [I64]), |b| b.ret([b.add(b.param(0), b.param(0))])).unwrap();
    let options = Options { triple: "x86_64-unknown-linux-gnu".parse().unwrap(), ..Options::default() };
    let object = Compiler::new(options).unwrap().object(&mut module).unwrap();
    const EM_X86_64: [u8; 2] = [62, 0];
    assert_eq!((&object[..4], &object[18..20]), (&b"\x7fELF"[..], &EM_X86_64[..]));
}

#[test]
fn a_host_has_a_jit_or_is_named() {
    let has_jit =
        cfg!(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux", target_env = "gnu"));
    let refusal = (!has_jit).then(|| format!("there is no JIT for this host, `{}`", Triple::host()));
    assert_eq!(Jit::host().err().map(|error| error.to_string()), refusal);
}
