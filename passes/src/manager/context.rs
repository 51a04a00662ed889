//! What a function pass can see besides its function: the module, the options and the cached analyses.

use crate::analysis::CallGraph;
use crate::{Analysis, Preserved};
use luffer_ir::{Function, Linkage, Module, RegisterPassing, Symbol, Visibility};
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::Arc;

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Only what the program's meaning asks for.
    O0,
    /// What pays most for its compile time.
    O1,
    /// Everything.
    #[default]
    O2,
}

/// What passes need to know of the target and the output.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// How far the passes that have a choice should go.
    pub level: Level,
    /// The target's way of passing aggregates. Without it, signatures stay as they are.
    pub register_passing: Option<&'a dyn RegisterPassing>,
    /// The output is for a shared library, where the loader may replace any external symbol of default visibility.
    pub interposition: bool,
    /// An access through a pointer is not taken as proof that it is not null.
    pub keep_null_checks: bool,
    /// No loop becomes a call of `memset` or `memcpy`.
    pub keep_memory_loops: bool,
    /// How many threads may run independent passes. The result is the same with any number, and 0 means 1.
    pub threads: usize,
}

impl Options<'_> {
    /// Whether the program may end up with a definition of this symbol other than the module's.
    #[inline]
    pub fn is_replaceable(&self, module: &Module, symbol: Symbol) -> bool {
        let data = module.symbol(symbol);
        data.is_replaceable()
            || (self.interposition && data.linkage == Linkage::External && data.visibility == Visibility::Default)
    }
}

struct Entry {
    kind: TypeId,
    reads_only_the_graph: bool,
    is_valid: bool,
    result: Option<Arc<dyn Any + Send + Sync>>,
}

/// One result of each analysis that was ever asked for. A stale one keeps its memory for the next.
#[derive(Default)]
pub(super) struct Cache(RefCell<Vec<Entry>>);

/// The surroundings of the function that a pass is changing.
pub struct Context<'a> {
    /// The module, less this function's body.
    pub module: &'a Module,
    /// The options of this run.
    pub options: Options<'a>,
    /// The call graph as it was before this run of consecutive function passes. An independent pass may find it
    /// without edges.
    pub call_graph: &'a CallGraph,
    pub(super) symbol: Symbol,
    pub(super) cache: &'a Cache,
}

impl<'a> Context<'a> {
    /// An analysis of the function that is being changed, computed unless it is cached.
    pub fn analysis<A: Analysis>(&self, function: &Function) -> Arc<A> {
        let (index, is_valid, previous) = {
            let mut entries = self.cache.0.borrow_mut();
            let index = entries.iter().position(|entry| entry.kind == TypeId::of::<A>()).unwrap_or_else(|| {
                let (kind, reads_only_the_graph) = (TypeId::of::<A>(), A::READS_ONLY_THE_GRAPH);
                entries.push(Entry { kind, reads_only_the_graph, is_valid: false, result: None });
                entries.len() - 1
            });
            let entry = &mut entries[index];
            (index, entry.is_valid, if entry.is_valid { entry.result.clone() } else { entry.result.take() })
        };
        let mut result: Arc<A> = previous.and_then(|any| any.downcast().ok()).unwrap_or_default();
        if !is_valid {
            match Arc::get_mut(&mut result) {
                Some(unshared) => unshared.compute(function, self),
                None => {
                    let mut fresh = A::default();
                    fresh.compute(function, self);
                    result = Arc::new(fresh);
                }
            }
            let entry = &mut self.cache.0.borrow_mut()[index];
            entry.result = Some(result.clone());
            entry.is_valid = true;
        }
        result
    }

    /// Drops the analyses that a change has made stale. The manager does so after each pass; a pass that needs fresh
    /// ones halfway calls it too, and lets go of the old ones first so that their memory is reused.
    pub fn invalidate(&self, preserved: Preserved) {
        if preserved != Preserved::Everything {
            for entry in self.cache.0.borrow_mut().iter_mut() {
                entry.is_valid &= preserved == Preserved::Graph && entry.reads_only_the_graph;
            }
        }
    }

    /// The body of a function that these passes have finished with, and that nothing can replace.
    pub fn finished_body(&self, callee: Symbol) -> Option<&'a Function> {
        let is_finished = self.call_graph.position(callee) < self.call_graph.position(self.symbol);
        self.module.body(callee).filter(|_| is_finished && !self.is_replaceable(callee))
    }

    /// Whether the program may end up with a definition of this symbol other than the module's.
    #[inline]
    pub fn is_replaceable(&self, symbol: Symbol) -> bool {
        self.options.is_replaceable(self.module, symbol)
    }
}
