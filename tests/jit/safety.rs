//! Nothing that safe code gives the JIT corrupts the process.

use crate::{alone, for_each_jit, parse};
use luffer::passes::{self, ExtensionPoint, ModulePass, Pass, PassFailure};
use luffer::{I8, Jit, Level, Module, Options, Pipeline};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

fn jit_with<P: ModulePass + 'static>(make: fn() -> P) -> Jit {
    let pipeline = Pipeline::extended(Level::O2, &[(ExtensionPoint::End, Pass::module("mischief", "", make))]).unwrap();
    Jit::new(Options { pipeline: Some(pipeline), check: None, ..Options::default() }).unwrap()
}

struct Edit(fn(&mut Module));

impl ModulePass for Edit {
    fn run(&mut self, module: &mut Module, _: &passes::Options<'_>) -> Result<(), PassFailure> {
        self.0(module);
        Ok(())
    }
}

#[test]
fn what_a_pass_leaves_is_checked() {
    let shrinks = || Edit(|module| module.symbol_mut(module.lookup("t").unwrap()).global_mut().unwrap().ty = I8);
    for kind in ["thread_local", "read_only", ""] {
        let error = jit_with(shrinks).load(parse(&format!("global @t i64 {kind} = \"abcdefgh\""))).unwrap_err();
        assert!(error.to_string().contains("its data is larger than its type"), "{error}");
    }
    let empties = || Edit(|module| *module = Module::new("other"));
    assert!(jit_with(empties).load(parse("global @t i64 = \"\"")).is_err());
    assert!(jit_with(|| Edit(break_a_body)).load(parse(SQUARE)).is_err());
}

const SQUARE: &str = "function @f (i64) -> (i64) {\nentry(%n: i64):\n%square: i64 = mul %n, %n\nreturn %square\n}";

fn break_a_body(module: &mut Module) {
    let body = module.body_mut(module.lookup("f").unwrap()).unwrap();
    body.remove(body.first_inst(luffer::ir::Block::ENTRY).unwrap());
}

#[test]
fn a_body_that_was_edited_directly_is_checked_in_any_build() {
    let mut module = parse(SQUARE);
    assert!(!module.has_raw_edits() && !crate::unwinding::exception_module(0).has_raw_edits());
    break_a_body(&mut module);
    for strategy in [luffer::Strategy::Eager, luffer::Strategy::Lazy] {
        let jit = Jit::with(Options { check: None, ..Options::default() }, strategy).unwrap();
        assert!(jit.load(&module).unwrap_err().to_string().starts_with("invalid IR in `f`"));
    }
}

#[test]
fn no_module_runs_the_hosts_exit_handlers() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler() {
        HAS_RUN.store(true, SeqCst);
    }
    unsafe extern "C" {
        static __dso_handle: *const u8;
    }
    alone(|| {
        unsafe { libc::atexit(handler) };
        for_each_jit(|jit| {
            for linkage in ["weak", ""] {
                let text = format!("function @__dso_handle () {linkage}\nglobal @p ptr = \"\", @__dso_handle at 0");
                drop(jit.load(parse(&text)).ok());
                jit.add_symbol("__dso_handle", unsafe { __dso_handle });
            }
        });
        assert!(!HAS_RUN.load(SeqCst));
    });
}

#[test]
fn a_plain_address_is_not_taken_for_a_thread_local() {
    static PLAIN: i64 = 0;
    let jit = Jit::host().unwrap();
    jit.add_symbol("t", &PLAIN);
    let text = "global @t i64 thread_local\nfunction @f () -> (ptr) {\nentry:\n%p: ptr = thread_local @t\nreturn %p\n}";
    assert_eq!(jit.load(parse(text)).unwrap_err().to_string(), "`t` is a plain address, not a thread-local");
}
