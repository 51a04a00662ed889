//! Symbols, types and signatures in a module that they are not of.

use crate::{Unary, unary};
use luffer::ir::{Field, Initializer, link, to_binary};
use luffer::{Builder, Callee, F32, F64, I8, I32, I64, Jit, Module, PTR, Signature, Symbol, Type};

/// A module with so many functions and types, and the last of each.
fn filled(count: u64) -> (Module, Symbol, Type) {
    let mut module = Module::new("filled");
    let mut add = |index| {
        let symbol = module.define(&format!("f{index}"), unary(), |b| b.ret([b.param(0)])).unwrap();
        (symbol, module.types.array_of(I8, index).unwrap())
    };
    let (symbol, ty) = (0..count).map(&mut add).reduce(|_, last| last).unwrap();
    (module, symbol, ty)
}

fn accepts(module: &mut Module, use_it: impl FnOnce(&Builder)) -> bool {
    let body = |b: &Builder| {
        use_it(b);
        b.ret([]);
    };
    module.define(&module.unique_name("user"), Signature::new([], []), body).is_ok()
}

#[test]
fn another_module_refuses_them_whatever_their_number() {
    for count in [1, 2, 3, 9, 300] {
        let ((_, symbol, ty), (mut module, own_symbol, own_type)) = (filled(count), filled(count));
        for (symbol, ty, is_own) in [(symbol, ty, false), (own_symbol, own_type, true)] {
            assert_eq!(accepts(&mut module, |b| _ = b.call(symbol, [b.int(I64, 0)])), is_own);
            assert_eq!(accepts(&mut module, |b| _ = b.size_of(ty)), is_own);
            assert_eq!(module.global("pointer", PTR, symbol).is_ok(), is_own);
            assert_eq!(module.declare("taking", Signature::new([ty], [])).is_ok(), is_own);
            assert_eq!(module.types.struct_of([ty]).is_ok(), is_own);
            assert_eq!(module.edit(symbol, |_, _| ()).is_ok(), is_own);
        }
        module.constructors.push(Initializer { function: symbol, priority: 0 });
        assert!(luffer::ir::verify(&module).is_err());
    }
}

#[test]
fn loaded_code_refuses_another_module_s_symbol() {
    let ((_, foreign, _), (module, own, _)) = (filled(2), filled(2));
    let code = Jit::host().unwrap().load(&module).unwrap();
    assert!(code.get::<Unary>(own).is_ok() && code.address(own).is_ok());
    assert!(code.get::<Unary>(foreign).is_err() && code.address(foreign).is_err());
}

#[test]
fn a_signature_is_of_one_module_too() {
    let (mut signature, mut first, mut second) = (None, Module::new("first"), Module::new("second"));
    assert!(accepts(&mut first, |b| signature = Some(b.signature(Signature::new([], [])))));
    let call = |b: &Builder| _ = b.call(Callee::Address(b.null(), signature.unwrap()), []);
    assert!(accepts(&mut first, call) && !accepts(&mut second, call));
}

#[test]
fn a_clone_accepts_only_what_was_made_before_it() {
    let (mut original, symbol, ty) = filled(5);
    let mut clone = original.clone();
    let add = |module: &mut Module| (module.declare("later", unary()).unwrap(), module.types.struct_of([ty]).unwrap());
    let (ours, theirs) = (add(&mut original), add(&mut clone));
    assert!(clone.contains(symbol) && clone.types.contains(ty));
    assert!(!clone.contains(ours.0) && !clone.types.contains(ours.1));
    assert!(!original.contains(theirs.0) && !original.types.contains(theirs.1));
}

#[test]
fn stored_forms_do_not_depend_on_which_module_it_is() {
    let make = || {
        let (mut module, symbol, ty) = filled(3);
        let pair = module.types.struct_of([PTR, ty]).unwrap();
        module.global("pair", pair, [symbol]).unwrap();
        let body = |b: &Builder| b.ret([b.call(symbol, [b.load(I64, b.va_arg(pair, b.param(1)))])]);
        module.define("g", Signature::new([ty, PTR], [I64]), body).unwrap();
        (to_binary(&module), module.to_string())
    };
    assert_eq!(make(), make());
}

#[test]
fn linking_refuses_a_struct_that_is_passed_differently() {
    let module = |members: &[(Type, u64)], size, is_result: bool| {
        let mut module = Module::new("side");
        let fields = members.iter().map(|&(ty, offset)| Field { ty, offset });
        let ty = module.types.explicit_struct(fields, size, 8).unwrap();
        module.declare("f", if is_result { Signature::new([], [ty]) } else { Signature::new([ty], []) }).unwrap();
        module
    };
    for is_result in [false, true] {
        let links = |other: &[(Type, u64)], size| {
            link("both", vec![module(&[(I64, 0), (F64, 8)], size, is_result), module(other, size, is_result)]).is_ok()
        };
        assert!(links(&[(F32, 0), (I32, 4), (F32, 8), (F32, 12)], 16) && links(&[(F64, 0), (I64, 16)], 24));
        assert!(!links(&[(F64, 0), (I64, 8)], 16) && !links(&[(I32, 1), (F64, 8)], 16));
    }
}
