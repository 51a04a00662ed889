//! The functions of a stage on their way through its passes, on any number of threads.
//!
//! Each function has a *turn*. It sees the finished bodies and attributes of exactly those with earlier turns, and
//! waits if it asks for one that another thread is still at. Threads take the turns in order, so the earliest
//! unfinished function never waits, and the result is that of one thread.

use crate::analysis::CallGraph;
use crate::inline::History;
use luffer_ir::{Attributes, Function, HandleMap, Inlining, Module, Symbol};
use std::collections::BinaryHeap;
use std::sync::{Mutex, OnceLock};

const NO_TURN: u32 = u32::MAX;
/// The most instructions in a body that callers on its cycle may see before it is finished.
const LARGEST_DRAFT: usize = 160;
/// The number of threads that the turns are planned for. It is fixed, since the result depends on the turns.
const PLANNED_THREADS: usize = 4;

/// What a stage made of a function.
#[derive(Default)]
pub(super) struct Finished {
    /// There is none after a panic.
    pub body: Option<Box<Function>>,
    pub attributes: Attributes,
    pub history: History,
}

#[derive(Default)]
pub(super) struct Stage {
    turns: HandleMap<Symbol, u32>,
    /// The bodies that no thread has taken, the last turn first.
    #[expect(clippy::vec_box, reason = "the module keeps bodies in boxes")]
    waiting: Mutex<Vec<Box<Function>>>,
    finished: Vec<OnceLock<Finished>>,
}

/// A thread's claim to a function. Dropping it unfinished, as a panic does, releases those who wait.
pub(super) struct Turn<'a> {
    pub number: u32,
    outcome: &'a OnceLock<Finished>,
}

impl Turn<'_> {
    pub fn finish(self, finished: Finished) {
        self.outcome.get_or_init(|| finished);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.outcome.get_or_init(Finished::default);
    }
}

impl Stage {
    /// Takes these functions out of the module, and gives them their turns. A copy stays of each small one that a
    /// function with an earlier turn calls, so that it can be inlined there as a *draft*.
    pub fn start(&mut self, module: &mut Module, order: &[Symbol], graph: &CallGraph) {
        self.turns.reset(module.symbol_count(), NO_TURN);
        (0..).zip(order).for_each(|(turn, &symbol)| self.turns[symbol] = turn);
        self.finished.clear();
        self.finished.resize_with(order.len(), OnceLock::new);
        let mut bodies = std::mem::take(&mut self.waiting).into_inner().unwrap_or_default();
        bodies.clear();
        bodies.extend(order.iter().rev().filter_map(|&symbol| module.take_body(symbol)));
        for (turn, &caller) in order.iter().enumerate() {
            for &callee in graph.callees(caller) {
                if let Some(place) = (bodies.len() - 1).checked_sub(self.turns[callee] as usize)
                    && self.turns[callee] as usize > turn
                    && module.body(callee).is_none()
                    && (bodies[place].inst_count() <= LARGEST_DRAFT
                        || module.symbol(callee).attributes().inlining == Inlining::Always)
                {
                    module.set_body(bodies[place].clone());
                }
            }
        }
        self.waiting = Mutex::new(bodies);
    }

    /// The next function that no thread has taken.
    pub fn take(&self) -> Option<(Box<Function>, Turn<'_>)> {
        // The last turn is taken last. Once it is finished, there is no need to lock.
        self.finished.last().filter(|last| last.get().is_none())?;
        let body = self.waiting.lock().ok()?.pop()?;
        let number = self.turns[body.symbol];
        Some((body, Turn { number, outcome: &self.finished[number as usize] }))
    }

    /// Whether the stage's passes run on this symbol at all.
    pub fn includes(&self, symbol: Symbol) -> bool {
        self.turns[symbol] != NO_TURN
    }

    /// What became of a function, if its turn is before `turn`.
    #[inline]
    pub fn before(&self, turn: u32, symbol: Symbol) -> Option<&Finished> {
        let own = self.turns[symbol];
        (own < turn).then(|| self.at(own))
    }

    /// What became of the function that had this turn, once it is finished.
    pub fn at(&self, turn: u32) -> &Finished {
        self.finished[turn as usize].wait()
    }

    /// Puts every function back, finished or not.
    pub fn end(&mut self, module: &mut Module) {
        self.waiting.get_mut().into_iter().flat_map(|bodies| bodies.drain(..)).for_each(|body| module.set_body(body));
        for Finished { body, attributes, .. } in self.finished.drain(..).filter_map(OnceLock::into_inner) {
            let Some(body) = body else { continue };
            module.symbol_mut(body.symbol).attributes_mut().into_iter().for_each(|own| *own = attributes);
            module.set_body(body);
        }
    }
}

/// Orders the graph's functions so that callees come first, and seldom just before their callers, who would wait.
///
/// It plays the stage backwards, taking size for time. A function is ready when its callers are done, and the ready
/// one with the longest chain of callees under it goes first.
pub(super) fn plan_turns(module: &Module, graph: &CallGraph, order: &mut Vec<Symbol>) {
    let functions = graph.bottom_up();
    order.clear();
    if functions.len() <= PLANNED_THREADS {
        return order.extend_from_slice(functions);
    }
    let size = |index: usize| module.body(functions[index]).map_or(0, |body| body.inst_count() as i64);
    let callees = |index: usize| {
        let positions = graph.callees(functions[index]).iter().map(|&callee| graph.position(callee) as usize);
        positions.filter(move |&position| position < index)
    };
    let (mut chains, mut callers) = (vec![0; functions.len()], vec![0u32; functions.len()]);
    for index in 0..functions.len() {
        callees(index).for_each(|callee| callers[callee] += 1);
        chains[index] = size(index) + callees(index).map(|callee| chains[callee]).max().unwrap_or(0);
    }
    // Time runs down from zero, so that the top of `running` ends soonest.
    let (mut ready, mut running, mut now) = (BinaryHeap::new(), BinaryHeap::new(), 0);
    (0..functions.len()).filter(|&index| callers[index] == 0).for_each(|index| ready.push((chains[index], index)));
    loop {
        while running.len() < PLANNED_THREADS
            && let Some((_, index)) = ready.pop()
        {
            running.push((now - size(index), index));
        }
        let Some((end, index)) = running.pop() else { break };
        now = end;
        order.push(functions[index]);
        for callee in callees(index) {
            callers[callee] -= 1;
            if callers[callee] == 0 {
                ready.push((chains[callee], callee));
            }
        }
    }
    order.reverse();
}
