//! Inlining, from the bottom of the call graph up, so that a callee is copied as its own passes left it.
//!
//! **Needs** nothing. **Guarantees** that an `always_inline` function is inlined wherever that is possible, and that
//! no `never_inline` or replaceable one is, nor one with a processor feature that its caller lacks, or
//! whose calls would then pass a vector in another place.
//! `always-inline` also takes trivial one-definition functions, of which generic code has layers upon layers.
//! `inline` also takes the calls that its cost model likes: those no larger
//! than the call itself, the only call of an internal function, and those under a limit that depends on how hot the
//! call is, after what constant arguments fold away. **Costs** the size of what it copies. Budgets on each caller's
//! growth, on the depth of copies within copies, and on the module's growth keep that linear.

mod again;
mod cost;
mod exceptions;
mod splice;

use crate::analysis::{ColdBlocks, Heat};
use crate::{Context, FunctionPass, Level, Preserved};
pub(crate) use again::Again;
use cost::{Estimator, Summary};
use exceptions::{RegularCalls, Routine};
use luffer_ir::{
    Attributes, Block, Cfg, Dominators, Flags, Function, HandleMap, Inlining, Inst, Linkage, Loops, Module, Opcode,
    RegisterPassing, Signature, Symbol,
};
use splice::{Callee, Splicer};

/// The size up to which a callee is inlined at an ordinary call, and at one in a loop if the callee has none.
const LIMIT: u32 = 24;
const LIMIT_IN_LOOP: u32 = 60;
/// The same for a function that asks to be inlined.
const HINTED_LIMIT: u32 = 60;
const HINTED_LIMIT_IN_LOOP: u32 = 120;
/// A callee with more calls than this gains nothing from a loop that inlining has brought its call into.
const MOST_CALLS_IF_COPIED: u32 = 8;
/// At a call that a profile finds hot, the limit starts here. It grows with the square root of the heat, up to the second.
const LIMIT_IF_HOT: f32 = 120.0;
const LIMIT_IF_HOTTEST: u32 = 500;
/// `-O1` allows this much less.
const O1_DIVISOR: u32 = 3;
/// The size up to which a function moves into its only caller, at an ordinary call and at one in a loop.
const ONLY_CALL_LIMIT: u32 = 300;
const ONLY_CALL_LIMIT_IN_LOOP: u32 = 1500;
/// The same for a one-definition function, which other modules may have copies of.
const ONLY_CALL_LIMIT_IF_SHARED: u32 = 150;
/// How many times one piece of code moves into its only caller. Each move optimises it again.
const MOST_MOVES: u32 = 6;
/// The instructions and the bytes of slots up to which a one-definition function is trivial.
const TRIVIAL_LENGTH: u32 = 48;
const TRIVIAL_FRAME: u64 = 128;
/// The largest callee that is examined for what constant arguments fold away.
const LARGEST_EXAMINED: u32 = 600;
/// The bytes of slots that a callee may bring along, to any caller and to a recursive one.
const LARGEST_FRAME: u64 = 2048;
const LARGEST_FRAME_IN_RECURSION: u64 = 256;
/// A caller may grow by this many instructions, and by [`GROWTH_FACTOR`] times its own.
const GROWTH: usize = 3000;
const GROWTH_FACTOR: usize = 3;
/// Demanded copies may add [`GROWTH`] and this many times a caller's own size. Beyond that, all callers together may
/// add [`MODULE_GROWTH`] and this many times the module's size.
const DEMANDED_GROWTH_FACTOR: usize = 20;
const MODULE_GROWTH: usize = 1 << 20;
/// The longest chain of calls that a source location records.
const DEEPEST_LOCATION: u32 = 32;
/// How often the calls that inlining reveals are considered in turn.
const MOST_ROUNDS: usize = 4;

/// What has been inlined into a function.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    /// The longest chain of calls, and the most moves among them.
    pub depth: u32,
    pub moves: u32,
    /// How many instructions it took from the module's budget.
    pub overdraft: usize,
}

/// A call that was not inlined, but may be once more of its operands are constants.
#[derive(Clone, Copy)]
pub(crate) struct Deferred {
    call: Inst,
    constants: u32,
}

impl Deferred {
    fn new(function: &Function, call: Inst) -> Self {
        Self { call, constants: constant_count(function, call) }
    }
}

fn constant_count(function: &Function, call: Inst) -> u32 {
    function.operands(call).iter().filter(|&&operand| function.is_constant(operand)).count() as u32
}

/// How many more instructions may be copied into the function in hand.
struct Budgets {
    small: usize,
    demanded: usize,
}

/// Why a call is inlined.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Demanded,
    Small,
    OnlyCall,
}

/// The `inline` and `always-inline` passes.
#[derive(Default)]
pub(crate) struct Inliner {
    only_on_demand: bool,
    /// For each callee so far, as a draft and finished.
    summaries: HandleMap<Symbol, [Option<Summary>; 2]>,
    /// What is left after this many functions.
    module_budget: usize,
    functions_charged: u32,
    /// The size of the function in hand, before any inlining.
    caller_size: u32,
    /// It has a stack map or a pinned value, which end at a tail call. A copy of that callee would still see them.
    has_frame_state: bool,
    /// The candidates came with inlined code, so the call graph has not counted them.
    are_calls_copies: bool,
    /// Some of the candidates were made by a function with merged objects.
    are_objects_merged: bool,
    /// The routine that the function in hand needs, with all that has been chosen.
    routine: Routine,
    /// How many more lists of clauses the callees of this round may bring.
    actions_left: usize,
    regular_calls: RegularCalls,
    estimator: Estimator,
    splicer: Splicer,
    candidates: Vec<Inst>,
    chosen: Vec<(Inst, Symbol)>,
}

impl Inliner {
    /// An inliner that takes only `always_inline` functions, and trivial ones.
    pub(crate) fn on_demand() -> Self {
        Self { only_on_demand: true, ..Self::default() }
    }
}

fn may_be_taken_on_demand(module: &Module, callee: Symbol) -> bool {
    match module.symbol(callee).attributes().inlining {
        Inlining::Always => true,
        inlining => inlining != Inlining::Never && module.symbol(callee).linkage == Linkage::OneDefinition,
    }
}

impl FunctionPass for Inliner {
    fn begin(&mut self, module: &Module) -> bool {
        if self.only_on_demand && !module.bodies().any(|body| may_be_taken_on_demand(module, body.symbol)) {
            return false;
        }
        self.summaries.reset(module.symbol_count(), [None; 2]);
        self.estimator.clear();
        self.module_budget =
            MODULE_GROWTH + DEMANDED_GROWTH_FACTOR * module.bodies().map(Function::inst_count).sum::<usize>();
        self.functions_charged = 0;
        true
    }

    fn concerns(&self, function: &Function, module: &Module) -> bool {
        let is_wanted =
            |symbol| module.contains(symbol) && may_be_taken_on_demand(module, module.resolve_alias(symbol));
        !self.only_on_demand || function.symbols().any(is_wanted)
    }

    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if !self.only_on_demand && context.call_graph.callees(function.symbol).is_empty() {
            return Preserved::Everything;
        }
        self.inline_calls(function, context, false, |_| true)
    }
}

impl Inliner {
    /// Considers the calls that `is_candidate` accepts, and then those that come with inlined code.
    fn inline_calls(
        &mut self,
        function: &mut Function,
        context: &Context<'_>,
        are_calls_new: bool,
        is_candidate: impl Fn(Inst) -> bool,
    ) -> Preserved {
        self.candidates.clear();
        let mut has_pads = false;
        (self.caller_size, self.has_frame_state) = (0, false);
        for &block in context.analysis::<Cfg>(function).order() {
            for inst in function.insts(block) {
                self.caller_size += context.costs().size(function, inst);
                self.has_frame_state |= matches!(function.opcode(inst), Opcode::Roots | Opcode::SetPinned);
                has_pads |= function.opcode(inst) == Opcode::TryCall;
                self.candidates.extend((function.opcode(inst).is_call() && is_candidate(inst)).then_some(inst));
            }
        }
        self.routine = Routine::of(function, has_pads);
        let [small, demanded] =
            [GROWTH_FACTOR, DEMANDED_GROWTH_FACTOR].map(|factor| GROWTH + factor * function.inst_count());
        let mut budgets = Budgets { small, demanded };
        let mut preserved = Preserved::Everything;
        for round in 0..MOST_ROUNDS {
            self.are_calls_copies = are_calls_new || round > 0;
            self.actions_left = exceptions::MOST_ACTIONS_IN_A_ROUND;
            self.are_objects_merged = context.attributes(function.symbol).merged_objects;
            self.choose(function, context, &mut budgets);
            if self.chosen.is_empty() {
                break;
            }
            self.splice_chosen(function, context);
            preserved = Preserved::Nothing;
            context.invalidate(preserved);
        }
        preserved
    }

    /// Inlines the chosen calls. The calls in their copies that are worth another look become the candidates.
    fn splice_chosen(&mut self, function: &mut Function, context: &Context<'_>) {
        self.routine.install(function);
        if self.chosen.iter().any(|&(call, _)| function.opcode(call) == Opcode::TryCall) {
            self.regular_calls.find(
                function,
                &context.analysis::<Cfg>(function),
                &context.analysis::<Dominators>(function),
            );
        }
        // Going backwards moves each of the caller's instructions to a new block at most once.
        while let Some((call, symbol)) = self.chosen.pop() {
            let Some((body, is_finished)) = visible_body(context, symbol) else { continue };
            let summary = self.summary(context, body, is_finished);
            let (order, keeps_locations) =
                (self.estimator.order(&summary), context.history_of(symbol).depth < DEEPEST_LOCATION);
            let is_worth_promises = summary.writes_in_loop && !self.only_on_demand;
            let restricted = if is_worth_promises { scoped_parameters(body, context.attributes(symbol)) } else { 0 };
            let callee = Callee {
                body,
                order,
                has_alloca: summary.has_alloca,
                keeps_locations,
                keeps_classes: !self.are_objects_merged,
                restricted,
                handling: summary.handling,
            };
            self.splicer.splice(function, context, (call, self.regular_calls.contains(call)), callee);
            // A finished callee has turned these down. Only generic code is layered enough to repay another look,
            // and what needs other features, which this function may have.
            let unchanged = if is_finished { &self.splicer.unchanged_calls[..] } else { &[] };
            let is_settled = |call: &Inst| {
                unchanged.binary_search_by_key(call, |each| each.0).is_ok_and(|index| {
                    let inner = context.module.symbol(unchanged[index].1);
                    inner.linkage != Linkage::OneDefinition
                        && inner.attributes().inlining != Inlining::Always
                        && inner.attributes().features == context.module.symbol(symbol).attributes().features
                })
            };
            self.candidates.extend(self.splicer.calls.iter().rev().filter(|call| !is_settled(call)));
        }
        self.candidates.reverse();
        function.resolve_aliases();
    }

    /// Moves the candidates that are to be inlined to `chosen`, and forgets the rest.
    fn choose(&mut self, function: &Function, context: &Context<'_>, budgets: &mut Budgets) {
        let mut candidates = std::mem::take(&mut self.candidates);
        // A copy's `resume` may be gone, and its tail call has become another call.
        let cfg = context.analysis::<Cfg>(function);
        let is_there = |&call: &Inst| {
            function.is_placed(call) && function.opcode(call).is_call() && cfg.is_reachable(function.block_of(call))
        };
        for call in candidates.drain(..).filter(is_there) {
            let Some(symbol) = fixed_callee(function, context, call) else {
                if !self.only_on_demand && function.direct_callee(call).is_none() {
                    context.deferred.borrow_mut().push(Deferred::new(function, call));
                }
                continue;
            };
            let Some((reason, routine)) = self.consider(function, context, (call, symbol), budgets) else { continue };
            let (inner, mut outer) = (context.history_of(symbol), context.history.get());
            outer.depth = outer.depth.max(inner.depth + 1);
            if reason == Reason::OnlyCall {
                outer.moves = outer.moves.max(inner.moves + 1);
            }
            context.history.set(outer);
            let (own, callee) = (context.attributes(function.symbol), context.attributes(symbol));
            let merged_objects = own.merged_objects || callee.merged_objects;
            context.set_attributes(Attributes { merged_objects, ..with_options_of(own, callee) });
            self.routine = routine;
            self.chosen.push((call, symbol));
        }
        self.candidates = candidates;
    }

    /// Why a call is to be inlined, and the routine that the caller then needs. It pays from the budgets.
    fn consider(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        (call, symbol): (Inst, Symbol),
        budgets: &mut Budgets,
    ) -> Option<(Reason, Routine)> {
        let (module, own) = (context.module, context.attributes(function.symbol));
        let attributes = module.symbol(symbol).attributes();
        let is_unwelcome = (self.only_on_demand && !may_be_taken_on_demand(module, symbol))
            || own.unoptimized
            || attributes.unoptimized
            || attributes.inlining == Inlining::Never
            || module.symbol(symbol).sanitize != module.symbol(function.symbol).sanitize
            || with_options_of(own, attributes) != own;
        let must_leave_frame = self.has_frame_state && function.opcode(call) == Opcode::TailCall;
        if must_leave_frame || (is_unwelcome && attributes.inlining != Inlining::Always) {
            return None;
        }
        let (callee, is_finished) = visible_body(context, symbol)?;
        let [has, needs] = [own, attributes].map(|each| each.features.apply(context.options.features));
        let is_passed_alike =
            |target: &dyn RegisterPassing| target.disputed_call(module, callee, [has, needs]).is_none();
        if !(has.contains(needs) || attributes.follows_caller(callee))
            || has.register_bits() != needs.register_bits()
                && !context.options.register_passing.is_some_and(is_passed_alike)
        {
            return None;
        }
        let signature = function.data(call).signature();
        if signature != callee.signature
            && !is_compatible(module.signature(signature), module.signature(callee.signature))
        {
            return None;
        }
        let summary = self.summary(context, callee, is_finished);
        if summary.is_impossible || !summary.handling.fits(module, (function, call), callee, self.routine) {
            return None;
        }
        let actions_left = self.actions_left.checked_sub(exceptions::action_count(callee))?;
        let length = summary.length as usize;
        let reason = match attributes.inlining {
            Inlining::Always => self.pay_for_demand(context, length, budgets).then_some(Reason::Demanded)?,
            _ if summary.is_unwise => return None,
            _ if self.only_on_demand => {
                let is_trivial = summary.length <= TRIVIAL_LENGTH && summary.frame <= TRIVIAL_FRAME;
                (is_trivial && is_finished).then_some(Reason::Small)?
            }
            _ => self.judge(function, context, call, (callee, is_finished))?,
        };
        if reason == Reason::Small {
            // Once the budget is spent, what is no larger than its call is still taken.
            let growth = length.saturating_sub(context.costs().size(function, call) as usize);
            budgets.small = budgets.small.checked_sub(growth)?;
        }
        self.actions_left = actions_left;
        Some((reason, self.routine.join(module, Routine::of(callee, summary.handling.pads > 0))?))
    }

    /// The module's budget comes last, since to know what is left of it is to wait for every earlier function.
    fn pay_for_demand(&mut self, context: &Context<'_>, length: usize, budgets: &mut Budgets) -> bool {
        if let Some(left) = budgets.demanded.checked_sub(length) {
            budgets.demanded = left;
            return true;
        }
        for earlier in context.histories_from(self.functions_charged) {
            self.module_budget -= earlier.overdraft;
            self.functions_charged += 1;
        }
        let overdraft = context.history.get().overdraft + length;
        if overdraft <= self.module_budget {
            context.history.set(History { overdraft, ..context.history.get() });
        }
        overdraft <= self.module_budget
    }

    fn summary(&mut self, context: &Context<'_>, callee: &Function, is_finished: bool) -> Summary {
        *self.summaries[callee.symbol][usize::from(is_finished)]
            .get_or_insert_with(|| self.estimator.summarize(callee, context))
    }

    /// The cost model.
    fn judge(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        call: Inst,
        (callee, is_finished): (&Function, bool),
    ) -> Option<Reason> {
        let summary = self.summary(context, callee, is_finished);
        let (graph, symbol) = (context.call_graph, context.module.symbol(callee.symbol));
        let is_recursive = graph.is_recursive(function.symbol);
        if summary.frame > if is_recursive { LARGEST_FRAME_IN_RECURSION } else { LARGEST_FRAME } {
            return None;
        }
        let saved = context.costs().size(function, call);
        // Free instructions take time to copy too, and a chain of calls could pile them up without end.
        let is_within = |limit: u32| summary.size <= limit && summary.length <= 4 * limit;
        if is_within(saved) {
            return Some(Reason::Small);
        }
        if function.observed.is_some() && is_worth_its_heat(function, context, call, &summary, is_finished) {
            return Some(Reason::Small);
        }
        // On a cycle the callee may still be waiting for its passes, and its own calls for their turn.
        if !is_finished && !is_within(saved + LIMIT) {
            return None;
        }
        // Each round would take in another turn of the cycle.
        if self.are_calls_copies && graph.is_recursive(callee.symbol) && !is_within(saved + LIMIT) {
            return None;
        }
        let is_only_call = (symbol.linkage == Linkage::Internal || (symbol.linkage == Linkage::OneDefinition && is_within(ONLY_CALL_LIMIT_IF_SHARED)))
            && !self.are_calls_copies
            // Each copy of a caller that is always inlined would bring the callee along.
            && context.attributes(function.symbol).inlining != Inlining::Always
            && !symbol.keep
            && graph.calls(callee.symbol) == 1
            && !graph.is_address_taken(callee.symbol)
            && context.history_of(callee.symbol).moves < MOST_MOVES;
        let arguments = &function.operands(call)[1..];
        let may_fold = is_within(LARGEST_EXAMINED) && arguments.iter().any(|&value| function.is_constant(value));
        let defer = || {
            let is_examined = is_within(LARGEST_EXAMINED);
            context.deferred.borrow_mut().extend(is_examined.then(|| Deferred::new(function, call)));
            None
        };
        if !is_only_call && !may_fold && !is_within(saved + HINTED_LIMIT_IN_LOOP) {
            return defer();
        }

        let (block, attributes) = (function.block_of(call), context.attributes(callee.symbol));
        let is_cold =
            attributes.cold || attributes.no_return || context.analysis::<ColdBlocks>(function).contains(block);
        // Finding loops is dear, so it is left until they decide.
        let is_in_loop = || {
            if function.observed.is_some() {
                return context.analysis::<Heat>(function).is_hot(block);
            }
            !is_cold
                && context.analysis::<Cfg>(function).has_cycle()
                && context.analysis::<Loops>(function).depth(block) > 0
        };
        // A small caller is mostly a fast path round the callee. It should stay small enough to be inlined itself.
        let is_wrapper =
            || self.caller_size <= LIMIT && graph.calls(function.symbol) > 1 && block != Block::ENTRY && !is_in_loop();
        if is_only_call
            && !is_cold
            && (is_within(ONLY_CALL_LIMIT) || (is_within(ONLY_CALL_LIMIT_IN_LOOP) && is_in_loop()))
            && !is_wrapper()
        {
            return Some(Reason::OnlyCall);
        }
        // A helper that much of the program uses would come along with every copy of each small wrapper round it.
        let is_common_helper = self.are_calls_copies
            && symbol.linkage != Linkage::OneDefinition
            && graph.calls(callee.symbol) > MOST_CALLS_IF_COPIED;
        let growths = match attributes.inlining == Inlining::Hint {
            _ if is_cold => [0, 0],
            true => [HINTED_LIMIT, HINTED_LIMIT_IN_LOOP],
            false => [LIMIT, if is_common_helper { LIMIT } else { LIMIT_IN_LOOP }],
        };
        let divisor = if context.options.level == Level::O2 { 1 } else { O1_DIVISOR };
        let [usual, in_loop] = growths.map(|growth| saved + growth / divisor);
        let limit = if summary.has_loop { usual } else { in_loop };
        let fits = |limit: u32, folded: Option<u32>| is_within(limit) || folded.is_some_and(|size| size <= limit);
        let folded = (may_fold && !is_within(usual))
            .then(|| self.estimator.folded_size(context, (function, arguments), (callee, &summary), limit))
            .flatten();
        if fits(usual, folded) || (fits(limit, folded) && is_in_loop()) { Some(Reason::Small) } else { defer() }
    }
}

/// Whether a profile finds a call hot enough for a callee of this size.
fn is_worth_its_heat(
    function: &Function,
    context: &Context<'_>,
    call: Inst,
    callee: &Summary,
    is_finished: bool,
) -> bool {
    let (heat, block) = (context.analysis::<Heat>(function), function.block_of(call));
    let divisor = if context.options.level == Level::O2 { 1 } else { O1_DIVISOR };
    let limit = ((LIMIT_IF_HOT * heat.of(block).sqrt()) as u32).min(LIMIT_IF_HOTTEST) / divisor;
    is_finished && heat.is_hot(block) && callee.size <= limit && callee.length <= 4 * limit
}

/// The parameters that nothing else reaches while the callee runs, and that its caller sees no copy of afterwards.
fn scoped_parameters(callee: &Function, attributes: Attributes) -> u64 {
    let parameters = callee.parameters(Block::ENTRY).iter().enumerate().take(64);
    let pointers: u64 = parameters.map(|(index, &it)| u64::from(callee.type_of(it) == luffer_ir::PTR) << index).sum();
    pointers & attributes.no_alias_parameters & attributes.no_escape_parameters & !attributes.result_parameter_set()
}

/// A caller's attributes, with the options that a callee's code must not lose.
fn with_options_of(caller: Attributes, callee: Attributes) -> Attributes {
    Attributes {
        frame_pointer: caller.frame_pointer || callee.frame_pointer,
        hardening: caller.hardening.after_inlining(callee.hardening),
        no_red_zone: caller.no_red_zone || callee.no_red_zone,
        no_builtins: caller.no_builtins || callee.no_builtins,
        trapping_math: caller.trapping_math || callee.trapping_math,
        null_is_valid: caller.null_is_valid || callee.null_is_valid,
        ..caller
    }
}

/// The function that a call is sure to run.
fn fixed_callee(function: &Function, context: &Context<'_>, call: Inst) -> Option<Symbol> {
    let named = function.direct_callee(call)?;
    let symbol = context.module.resolve_alias(named);
    let is_replaceable = context.is_replaceable(named) || context.is_replaceable(symbol);
    (!is_replaceable && !function.data(call).flags().has(Flags::RETURNS_TWICE)).then_some(symbol)
}

/// A callee's body, and whether its passes have finished.
fn visible_body<'a>(context: &Context<'a>, callee: Symbol) -> Option<(&'a Function, bool)> {
    context.finished_body(callee).map(|body| (body, true)).or_else(|| Some((context.draft_body(callee)?, false)))
}

/// Whether a call with one signature gives a function with another all that it takes, as C's calls without a
/// prototype, and those of variadic functions, do.
fn is_compatible(call: &Signature, callee: &Signature) -> bool {
    let types = |list: &[luffer_ir::Parameter]| list.iter().map(|each| each.ty).collect::<Vec<_>>();
    call.convention == callee.convention
        && types(&call.parameters).starts_with(&types(&callee.parameters))
        && types(&call.results) == types(&callee.results)
}
