//! Generated code on stacks from `makecontext`, whose calls end in any order.

use crate::{Unary, for_each_jit, walks};
use luffer::{Exceptions, I64, Module, Signature, TrapCode};
use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

struct Coroutine<'a> {
    /// Its own, and that of whoever resumed it.
    contexts: [libc::ucontext_t; 2],
    stack: Vec<u8>,
    work: &'a dyn Fn(),
}

thread_local!(static CURRENT: Cell<*mut Coroutine<'static>> = const { Cell::new(null_mut()) });

extern "C" fn suspend() {
    unsafe { libc::swapcontext(&raw mut (*CURRENT.get()).contexts[0], &raw const (*CURRENT.get()).contexts[1]) };
}

impl<'a> Coroutine<'a> {
    fn new(work: &'a dyn Fn()) -> Box<Self> {
        extern "C" fn start() {
            unsafe { ((*CURRENT.get()).work)() }
        }
        let mut this = Box::new(Self { contexts: unsafe { std::mem::zeroed() }, stack: vec![0; 1 << 18], work });
        let [own, resumer] = &mut this.contexts;
        unsafe { libc::getcontext(own) };
        (own.uc_stack.ss_sp, own.uc_stack.ss_size, own.uc_link) =
            (this.stack.as_mut_ptr().cast(), this.stack.len(), resumer);
        unsafe { libc::makecontext(own, start, 0) };
        this
    }

    fn resume(&mut self) {
        CURRENT.set(std::ptr::from_mut(self).cast());
        unsafe { libc::swapcontext(&raw mut self.contexts[1], &raw const self.contexts[0]) };
    }
}

/// `task(n)` holds a reference and suspends. Then it traps for 0, throws for 1, or else counts the roots.
fn task() -> Module {
    let mut module = Module::new("task");
    let (exceptions, counter) = (Exceptions::new(&mut module).unwrap(), walks::add_counter(&mut module));
    let suspend = module.declare("suspend", Signature::new([], [])).unwrap();
    let defined = module.define("task", Signature::new([I64], [I64]), |b| {
        let held = b.reference(b.param(0));
        b.call(suspend, []);
        b.if_then(b.eq(held, b.int(I64, 1)), || exceptions.throw(b, held));
        let count = b.call(counter, []);
        b.ret([b.div(b.mul(count, b.int(I64, 100)), held)]);
    });
    defined.unwrap();
    module
}

#[test]
fn each_coroutine_gets_its_own_traps_and_roots() {
    for_each_jit(|jit| {
        jit.add_symbol("suspend", suspend as *const ());
        let task = jit.load(task()).unwrap().get::<Unary>("task").unwrap();
        let outcome = |n| [Err(TrapCode::DIVISION_BY_ZERO), Err(TrapCode::UNCAUGHT_EXCEPTION), Ok(50)][n];
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let (outcomes, task) = (&RefCell::new(Vec::new()), &task);
            let works = [0, 1, 2].map(|n| {
                move || {
                    let outcome = unsafe { task.try_call((n,)) }.map_err(|trap| trap.code);
                    outcomes.borrow_mut().push(outcome);
                }
            });
            let mut coroutines = works.each_ref().map(|work| Coroutine::new(work));
            [0, 1, 2].into_iter().chain(order).for_each(|index| coroutines[index].resume());
            assert_eq!(*outcomes.borrow(), order.map(outcome));
        }
    });
}
