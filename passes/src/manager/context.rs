//! What a function pass can see besides its function: the module, the options and the cached analyses.

use super::stage::Stage;
use crate::analysis::CallGraph;
use crate::inline::{Deferred, History};
use crate::{Analysis, FunctionPass, Preserved};
use luffer_ir::{
    Attributes, Costs, Features, Function, Inst, Linkage, Module, NeutralCosts, RegisterPassing, Symbol, Visibility,
};
use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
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
    /// The target's costs. Without them, passes go by [`NeutralCosts`].
    pub costs: Option<&'a dyn Costs>,
    /// The processor's features, before a function's attributes change them.
    pub features: Features,
    /// The output is for a shared library, where the loader may replace any external symbol of default visibility.
    pub interposition: bool,
    /// An access through a pointer is not taken as proof that it is not null.
    pub keep_null_checks: bool,
    /// No loop becomes a call of `memset` or `memcpy`.
    pub keep_memory_loops: bool,
    /// How many threads may run passes. The result is the same with any number, and 0 means 1.
    pub threads: usize,
}

impl Options<'_> {
    /// The options of a function that has these attributes.
    pub(super) fn within(self, attributes: Attributes) -> Self {
        Self {
            keep_null_checks: self.keep_null_checks || attributes.null_is_valid,
            keep_memory_loops: self.keep_memory_loops || attributes.no_builtins,
            ..self
        }
    }

    /// The features that a function's code may use.
    #[inline]
    pub fn features_of(&self, module: &Module, function: Symbol) -> Features {
        module.symbol(function).attributes().features.apply(self.features)
    }

    /// Whether the program may end up with a definition of this symbol that does something else, or its
    /// users may not look into it.
    #[inline]
    pub fn is_replaceable(&self, module: &Module, symbol: Symbol) -> bool {
        let data = module.symbol(symbol);
        data.may_differ()
            || data.attributes().opaque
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

impl Cache {
    /// The index of an analysis, whether its result is valid, and that result. A stale one is taken out.
    #[inline]
    fn look_up(&self, kind: TypeId, reads_only_the_graph: bool) -> (usize, bool, Option<Arc<dyn Any + Send + Sync>>) {
        let mut entries = self.0.borrow_mut();
        let index = entries.iter().position(|entry| entry.kind == kind).unwrap_or_else(|| {
            entries.push(Entry { kind, reads_only_the_graph, is_valid: false, result: None });
            entries.len() - 1
        });
        let entry = &mut entries[index];
        (index, entry.is_valid, if entry.is_valid { entry.result.clone() } else { entry.result.take() })
    }

    #[inline(never)]
    fn store(&self, index: usize, result: Arc<dyn Any + Send + Sync>) {
        let entry = &mut self.0.borrow_mut()[index];
        (entry.result, entry.is_valid) = (Some(result), true);
    }
}

/// The surroundings of the function that a pass is changing.
pub struct Context<'a> {
    /// The module. Ask the context, not it, for functions' bodies and attributes.
    pub module: &'a Module,
    /// The options of this run.
    pub options: Options<'a>,
    /// The call graph as it was before this run of consecutive function passes. An independent pass may find it
    /// without edges.
    pub call_graph: &'a CallGraph,
    pub(super) symbol: Symbol,
    pub(super) cache: &'a Cache,
    pub(super) stage: &'a Stage,
    /// The functions with earlier turns count as finished.
    pub(super) turn: u32,
    pub(super) attributes: Cell<Attributes>,
    /// What has been inlined into the function.
    pub(crate) history: Cell<History>,
    /// The calls that `inline` has left for `inline-again`.
    pub(crate) deferred: RefCell<Vec<Deferred>>,
}

impl<'a> Context<'a> {
    /// An analysis of the function that is being changed, computed unless it is cached.
    pub fn analysis<A: Analysis>(&self, function: &Function) -> Arc<A> {
        let (index, is_valid, previous) = self.cache.look_up(TypeId::of::<A>(), A::READS_ONLY_THE_GRAPH);
        let mut result: Arc<A> = previous.and_then(|any| any.downcast().ok()).unwrap_or_default();
        if !is_valid {
            // A stale result's memory is reused, unless a pass still holds it.
            let unshared = loop {
                match Arc::get_mut(&mut result) {
                    Some(unshared) => break unshared,
                    None => result = Arc::default(),
                }
            };
            unshared.compute(function, self);
            self.cache.store(index, result.clone());
        }
        result
    }

    /// What operations cost on the processor of the function that is being changed.
    #[inline]
    pub fn costs(&self) -> &'a dyn Costs {
        self.options.costs.unwrap_or(&NeutralCosts)
    }

    /// Drops the analyses that a change has made stale. The manager does so after each pass; a pass that needs fresh
    /// ones halfway calls it too, and lets go of the old ones first so that their memory is reused.
    #[inline(never)]
    pub fn invalidate(&self, preserved: Preserved) {
        if preserved != Preserved::Everything {
            for entry in self.cache.0.borrow_mut().iter_mut() {
                entry.is_valid &= preserved == Preserved::Graph && entry.reads_only_the_graph;
            }
        }
    }

    /// Runs a pass as part of another, and does what the manager does after each.
    pub fn run(&self, pass: &mut dyn FunctionPass, function: &mut Function) -> Preserved {
        let preserved = pass.run(function, self);
        function.resolve_aliases();
        self.invalidate(preserved);
        preserved
    }

    /// The body of a function that these passes have finished with, and that nothing can replace.
    pub fn finished_body(&self, callee: Symbol) -> Option<&'a Function> {
        match self.stage.before(self.turn, callee) {
            _ if self.is_replaceable(callee) => None,
            Some(finished) => finished.body.as_deref(),
            None => self.module.body(callee).filter(|_| !self.stage.includes(callee)),
        }
    }

    /// The body of a small callee on the same cycle, as it was before these passes.
    pub(crate) fn draft_body(&self, callee: Symbol) -> Option<&'a Function> {
        self.module.body(callee).filter(|_| callee != self.symbol)
    }

    /// A function's attributes, with what these passes have found if they have finished with it.
    #[inline]
    pub fn attributes(&self, function: Symbol) -> Attributes {
        match self.stage.before(self.turn, function) {
            Some(finished) => finished.attributes,
            None if function == self.symbol => self.attributes.get(),
            None => self.module.symbol(function).attributes(),
        }
    }

    /// The attributes of what a call runs. Of an indirect call nothing is known.
    #[inline]
    pub fn callee_attributes(&self, function: &Function, call: Inst) -> Attributes {
        let Some(callee) = function.direct_callee(call) else { return Attributes::default() };
        let target = self.module.resolve_alias(callee);
        self.attributes(if target == callee || self.is_replaceable(callee) { callee } else { target })
    }

    /// Changes the attributes of the function that is being changed. Its callers then rely on them.
    pub fn set_attributes(&self, attributes: Attributes) {
        self.attributes.set(attributes);
    }

    /// What has been inlined into a finished function.
    pub(crate) fn history_of(&self, callee: Symbol) -> History {
        self.stage.before(self.turn, callee).map_or_else(History::default, |finished| finished.history)
    }

    /// The same for every finished function, from the one at `start` on.
    pub(crate) fn histories_from(&self, start: u32) -> impl Iterator<Item = History> {
        (start..self.turn).map(|turn| self.stage.at(turn).history)
    }

    /// Whether AddressSanitizer will check the function. A pass must then make no access that the program would not,
    /// even one that cannot fault, and should keep each one that may be wrong.
    #[inline]
    pub fn checks_addresses(&self) -> bool {
        self.module.symbol(self.symbol).sanitize.has(luffer_ir::Sanitizers::ADDRESS)
    }

    /// See [`Options::is_replaceable`].
    #[inline]
    pub fn is_replaceable(&self, symbol: Symbol) -> bool {
        self.options.is_replaceable(self.module, symbol)
    }
}
