//! The traits that a pass or an analysis implements, and the description that puts a pass in a pipeline.

use crate::{Context, Options};
use luffer_ir::builder::Builder;
use luffer_ir::{Block, Function, Module, Opcode, Symbol};
use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

/// What a pass left as it was, which decides the analyses that stay cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preserved {
    /// Blocks or edges changed.
    Nothing,
    /// Instructions, parameters or arguments changed, but every block still has edges to the same targets.
    Graph,
    /// Nothing changed.
    Everything,
}

impl Preserved {
    /// This if `changed`, and otherwise [`Preserved::Everything`].
    #[inline]
    pub fn when(self, changed: bool) -> Self {
        if changed { self } else { Self::Everything }
    }

    /// What is left after both.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        self.min(other)
    }
}

/// Changes one function at a time. One value serves many functions, so it can keep its scratch memory.
pub trait FunctionPass: Send {
    /// Called before the first function of each module. False skips the pass for that module.
    fn begin(&mut self, _module: &Module) -> bool {
        true
    }

    /// Whether the pass may have work in a function. One that no consecutive function pass has work in is left out,
    /// of the call graph too.
    fn concerns(&self, _function: &Function, _module: &Module) -> bool {
        true
    }

    /// Changes the function. The manager resolves the aliases that [`Function::replace`] leaves.
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved;
}

/// Why a pass gave up, which ends the pipeline.
pub type PassFailure = Box<dyn std::error::Error + Send + Sync>;

/// Changes a whole module.
pub trait ModulePass: Send {
    /// Changes the module. The manager resolves the aliases that [`Function::replace`] leaves.
    fn run(&mut self, module: &mut Module, options: &Options<'_>) -> Result<(), PassFailure>;
}

/// Facts about a function, which [`Context::analysis`] computes on demand and caches.
pub trait Analysis: Any + Default + Send + Sync {
    /// Whether it survives a pass that returns [`Preserved::Graph`].
    const READS_ONLY_THE_GRAPH: bool = false;

    /// Becomes the facts of this function. It may hold those of another, whose memory it can reuse.
    fn compute(&mut self, function: &Function, context: &Context<'_>);
}

struct Editing<F>(F);

impl<F: Fn(&Builder, &Function) + Send> ModulePass for Editing<F> {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        let functions: Vec<Symbol> = module.bodies().map(|body| body.symbol).collect();
        Ok(functions.into_iter().try_for_each(|function| module.edit(function, &self.0))?)
    }
}

pub(crate) enum Instance {
    Function(Box<dyn FunctionPass>),
    Module(Box<dyn ModulePass>),
}

/// What a pass's work on one function may owe to other functions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dependence {
    Nothing,
    /// What its context tells of finished ones.
    Callees,
    Anything,
}

/// What a function must have for a pass to find work in it. Whatever has branches counts as having all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Arithmetic,
    Effects,
    Branches,
}

impl Subject {
    pub(super) fn of(function: &Function) -> Self {
        let is_plain = |inst| function.data(inst).is_pure() || function.opcode(inst) == Opcode::Return;
        match function.block_count() {
            1 if function.insts(Block::ENTRY).all(is_plain) => Self::Arithmetic,
            1 => Self::Effects,
            _ => Self::Branches,
        }
    }
}

/// A pass's name and description, and the way to make one.
#[derive(Clone)]
pub struct Pass {
    /// What lists of passes call it.
    pub name: Cow<'static, str>,
    /// What it does, in a line.
    pub summary: Cow<'static, str>,
    /// The passes that must run before it.
    pub predecessors: Vec<Cow<'static, str>>,
    pub(super) dependence: Dependence,
    pub(crate) subject: Subject,
    /// It only optimises, so it leaves an `unoptimized` function alone.
    pub(crate) is_optional: bool,
    /// It leaves alone a function whose addresses are to be checked.
    pub(crate) blurs_accesses: bool,
    pub(super) make: Arc<dyn Fn() -> Instance + Send + Sync>,
}

impl Pass {
    #[inline(never)]
    pub(crate) fn new(
        name: Cow<'static, str>,
        summary: Cow<'static, str>,
        make: Arc<dyn Fn() -> Instance + Send + Sync>,
    ) -> Self {
        Self {
            name,
            summary,
            predecessors: Vec::new(),
            dependence: Dependence::Anything,
            subject: Subject::Arithmetic,
            is_optional: false,
            blurs_accesses: false,
            make,
        }
    }

    /// Describes a function pass. Each manager makes its own.
    pub fn function<P: FunctionPass + 'static>(
        name: impl Into<Cow<'static, str>>,
        summary: impl Into<Cow<'static, str>>,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into(), summary.into(), Arc::new(move || Instance::Function(Box::new(make()))))
    }

    /// Describes a module pass. Each manager makes its own.
    pub fn module<P: ModulePass + 'static>(
        name: impl Into<Cow<'static, str>>,
        summary: impl Into<Cow<'static, str>>,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into(), summary.into(), Arc::new(move || Instance::Module(Box::new(make()))))
    }

    /// Describes a pass that changes each function through the builder, as [`Module::edit`] does.
    pub fn editing(
        name: impl Into<Cow<'static, str>>,
        summary: impl Into<Cow<'static, str>>,
        edit: impl Fn(&Builder, &Function) + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::module(name, summary, move || Editing(edit.clone()))
    }

    /// The same, promising that what it does to one function owes nothing to its earlier runs. It may then run on
    /// several threads, callees first.
    pub fn concurrent(self) -> Self {
        Self { dependence: Dependence::Callees, ..self }
    }

    /// As [`Pass::concurrent`], promising too that it reads no other function's body. It may then run in any order.
    pub fn independent(self) -> Self {
        Self { dependence: Dependence::Nothing, ..self }
    }

    /// The same, asking that the pass of this name has run before it.
    pub fn after(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.predecessors.push(name.into());
        self
    }
}
