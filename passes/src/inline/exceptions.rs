//! Joins the exceptions of an inlined copy to its caller's.
//!
//! One frame has one list of clauses for each call. So a call in the copy gets its own clauses and then those of the
//! inlined `try_call`, and the code that follows it sorts out whose clause has matched:
//!
//! | the call's own clauses | an exception that matches only the outer ones |
//! | --- | --- |
//! | none, or no cleanup | goes straight to the outer pad |
//! | have a cleanup | enters the inner pad with selector zero. The real selector waits in a slot, and the pad's `resume` takes it to the outer pad |

use crate::Context;
use crate::Cursor;
use crate::unwinding::{Outcome, branch_on_outcome, ends_block, may_unwind, remake_call};
use luffer_ir::{
    BOOL, Block, CallClause, Cfg, Condition, Dominators, Edge, ExceptionTable, Function, HandleMap, I32, Inst,
    InstData, Module, Opcode, PTR, SlotData, Value,
};

/// What decides whether a callee's exceptions can be joined to a caller's.
#[derive(Clone, Copy, Default)]
pub(super) struct Handling {
    /// How many `try_call`s it has.
    pub(super) pads: u32,
    /// A cleanup hands its exception to a function that may resume it. If this frame had the handler, the unwinder
    /// would enter that cleanup again.
    needs_own_frame: bool,
    /// It has a filter that lets some types pass. Its selector would look like an outer filter's.
    has_filter: bool,
}

impl Handling {
    pub(super) fn of(function: &Function, context: &Context<'_>, order: &[Block]) -> Self {
        let (mut handling, mut is_exception) = (Self::default(), HandleMap::<Value, bool>::default());
        for inst in order.iter().flat_map(|&block| function.insts(block)) {
            let (data, is_known) = (function.data(inst), |value: &Value| is_exception.get(*value) == Some(&true));
            if data.opcode.is_call() {
                let takes_exception = handling.pads > 0 && function.operands(inst).iter().any(is_known);
                handling.needs_own_frame |=
                    takes_exception && !function.is_resume(context.module, inst) && may_unwind(function, context, inst);
            }
            if data.opcode == Opcode::TryCall {
                if handling.pads == 0 {
                    is_exception.reset(function.value_count(), false);
                }
                handling.pads += 1;
                let clauses = function.clauses(inst);
                handling.has_filter |=
                    clauses.iter().any(|it| matches!(it, CallClause::Filter(types) if !types.is_empty()));
                is_exception[Outcome::of(function, inst).exception] = clauses.contains(&CallClause::Cleanup);
            } else if handling.pads > 0 && data.opcode.is_terminator() {
                for edge in function.edges(function.block_of(inst)) {
                    for (&parameter, &argument) in
                        function.parameters(edge.target).iter().zip(function.list(edge.arguments))
                    {
                        is_exception[parameter] |= is_exception[argument];
                    }
                }
            }
        }
        handling
    }

    /// Whether the callee's exceptions can be handled by the caller's frame, at this call.
    pub(super) fn fits(
        self,
        module: &Module,
        (caller, call): (&Function, Inst),
        callee: &Function,
        frame: Routine,
    ) -> bool {
        let outer = if caller.opcode(call) == Opcode::TryCall { caller.clauses(call) } else { &[CallClause::Cleanup] };
        let has_room = action_count(callee) + action_count(caller) < MOST_ACTIONS;
        (!self.needs_own_frame || outer == [CallClause::Cleanup])
            && !(self.has_filter && outer.iter().any(|clause| matches!(clause, CallClause::Filter(_))))
            && (self.pads == 0 || (has_room && frame.join(module, Routine::of(callee, true)).is_some()))
    }
}

/// How many lists of clauses a function may have and still take in more.
const MOST_ACTIONS: usize = 1 << 10;
/// How many the callees of one round may bring. Each may be new once the outer clauses are added, and all are chosen
/// before any is inlined. With one more for each outer list and a cleanup, the sum is below the IR's limit.
pub(super) const MOST_ACTIONS_IN_A_ROUND: usize = 1 << 12;

pub(super) fn action_count(function: &Function) -> usize {
    function.exceptions.as_ref().map_or(0, |table| table.actions.len())
}

/// The personality routine that a frame needs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Routine {
    #[default]
    Any,
    /// That of `try_call`s with no table.
    Default,
    Named(luffer_ir::Symbol),
}

impl Routine {
    pub(super) fn of(function: &Function, has_pads: bool) -> Self {
        match &function.exceptions {
            _ if !has_pads => Self::Any,
            Some(table) => Self::Named(table.personality),
            None => Self::Default,
        }
    }

    /// The routine that serves both. Unless the module has its own, the default one only runs cleanups, as all do.
    pub(super) fn join(self, module: &Module, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Any, only) | (only, Self::Any) => Some(only),
            _ if self == other => Some(self),
            (Self::Default, named) | (named, Self::Default) => {
                module.lookup(ExceptionTable::MODULE_PERSONALITY).is_none().then_some(named)
            }
            _ => None,
        }
    }

    /// Makes this the function's routine.
    pub(super) fn install(self, function: &mut Function) {
        match self {
            Self::Named(routine) if Self::of(function, true) != self => {
                function.exceptions = Some(Box::new(ExceptionTable::new(routine)));
            }
            Self::Default => function.exceptions = None,
            _ => {}
        }
    }
}

/// The `try_call`s that end their blocks, and whose results are each used only on the side where they mean something.
/// The copy of such a call's callee can go straight along the two edges.
#[derive(Default)]
pub(super) struct RegularCalls(HandleMap<Inst, bool>);

impl RegularCalls {
    pub(super) fn contains(&self, call: Inst) -> bool {
        self.0.get(call) == Some(&true)
    }

    pub(super) fn find(&mut self, function: &Function, cfg: &Cfg, dominators: &Dominators) {
        self.0.reset(function.inst_count(), false);
        for &block in cfg.order() {
            for inst in function.insts(block) {
                function
                    .operands(inst)
                    .iter()
                    .for_each(|&value| self.check(function, cfg, dominators, value, (inst, None)));
                self.0[inst] = function.opcode(inst) == Opcode::TryCall && ends_block(function, inst);
            }
            for (index, edge) in function.edges(block).iter().enumerate() {
                let user = (function.terminator(block), Some(index));
                function
                    .list(edge.arguments)
                    .iter()
                    .for_each(|&value| self.check(function, cfg, dominators, value, user));
            }
        }
    }

    #[inline]
    fn check(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        dominators: &Dominators,
        value: Value,
        (user, edge): (Inst, Option<usize>),
    ) {
        let Some(call) = function.defining_inst(value).filter(|&call| self.0[call]) else { return };
        let (block, flag) = (function.block_of(call), Outcome::of(function, call).has_unwound);
        let side = usize::from(value < flag);
        let target = function.edges(block)[side].target;
        self.0[call] = match (function.block_of(user) == block, value == flag) {
            (is_branch, true) => is_branch && edge.is_none(),
            (true, false) => edge == Some(side),
            (false, false) => {
                cfg.predecessors(target).len() == 1 && dominators.dominates(target, function.block_of(user))
            }
        };
    }
}

/// The inlined `try_call`.
pub(super) struct Outer {
    clauses: Vec<CallClause>,
    action: u16,
    catches_all: bool,
    /// Where its exceptions go. The parameters are the exception and the selector.
    pad: Block,
    /// The slot where a selector waits during an inner cleanup, once there is one.
    waiting: Option<Value>,
}

impl Outer {
    pub(super) fn new(function: &Function, call: Inst, pad: Block) -> Self {
        let (clauses, action) = (function.clauses(call).to_vec(), function.data(call).action());
        Self { catches_all: function.catches_all(&clauses), clauses, action, pad, waiting: None }
    }

    fn waiting_selector(&mut self, function: &mut Function) -> Value {
        *self.waiting.get_or_insert_with(|| {
            let slot = function.slots.push(SlotData { size: 4, alignment: 4 });
            function.slot_address(slot, 0)
        })
    }

    /// Makes a plain call of the copy a `try_call`, as if the inlined call had unwound.
    fn guard(&self, function: &mut Function, call: Inst) -> Inst {
        let call = remake_call(function, call, Opcode::TryCall, self.action);
        let Outcome { exception, selector, .. } = Outcome::of(function, call);
        let unwind = function.make_edge(self.pad, &[exception, selector]);
        branch_on_outcome(function, call, Some(unwind));
        call
    }

    /// Turns a `resume` into a jump to the pad. It stays for an exception that the pad does not expect.
    fn resume(&mut self, function: &mut Function, call: Inst) {
        let (block, exception, zero) = (function.block_of(call), function.operands(call)[1], function.int(I32, 0));
        let slot = (self.action != 0).then(|| self.waiting_selector(function));
        let mut cursor = Cursor::before(function, call);
        let selector = slot.map_or(zero, |slot| cursor.load(I32, slot, 0));
        let is_expected = self.catches_all || self.clauses.contains(&CallClause::Cleanup);
        let has_matched = (!is_expected).then(|| cursor.compare(Condition::NotEqual, selector, zero));
        let (rest, to_pad) = (function.add_block(), function.make_edge(self.pad, &[exception, selector]));
        function.move_tail(call, rest);
        let exit = match has_matched {
            Some(test) => {
                function.set_terminator(block, InstData::new(Opcode::Branch, &[test]), &[to_pad, Edge::to(rest)])
            }
            None => function.set_jump(block, to_pad),
        };
        function.set_location(exit, function.location(call));
    }
}

/// Rewrites the calls of a copy of `callee`, which are given in order, and updates the list.
pub(super) fn join_calls(
    function: &mut Function,
    context: &Context<'_>,
    (callee, handling): (&Function, Handling),
    mut outer: Option<Outer>,
    calls: &mut [Inst],
) {
    // Going backwards moves each instruction to a new block at most once.
    for call in calls.iter_mut().rev() {
        match (function.opcode(*call), &mut outer) {
            (Opcode::TryCall, outer) => *call = join_clauses(function, callee, outer.as_mut(), *call),
            (Opcode::Call, Some(outer)) if handling.pads > 0 && function.is_resume(context.module, *call) => {
                outer.resume(function, *call);
            }
            (Opcode::Call, Some(outer)) if may_unwind(function, context, *call) => *call = outer.guard(function, *call),
            _ => {}
        }
    }
}

/// Gives a `try_call` of the copy its clauses in the caller's table, and then the outer ones. Returns the new call.
fn join_clauses(function: &mut Function, callee: &Function, outer: Option<&mut Outer>, call: Inst) -> Inst {
    let own = callee.action_clauses(function.data(call).action());
    let outer = outer.filter(|_| !callee.catches_all(own));
    let has_cleanup = own.contains(&CallClause::Cleanup);
    let outer_matters = outer.as_ref().is_some_and(|outer| outer.action != 0 || !has_cleanup);
    if own == [CallClause::Cleanup] && !outer_matters {
        return call;
    }
    let table = function.exceptions.as_mut().expect("a function with clauses has a table");
    let mut renumber = |&ty: &u32| table.number(callee.exceptions.as_ref().and_then(|own| own.types[ty as usize - 1]));
    let renumbered: Vec<CallClause> = own
        .iter()
        .map(|clause| match clause {
            CallClause::Catch(ty) => CallClause::Catch(renumber(ty)),
            CallClause::Filter(types) => CallClause::Filter(types.iter().map(&mut renumber).collect()),
            CallClause::Cleanup => CallClause::Cleanup,
        })
        .collect();
    let all = renumbered.iter().chain(outer.iter().flat_map(|outer| &outer.clauses)).cloned();
    let action = table.action(all).expect("the choice of calls left room");
    if renumbered == own && !outer_matters {
        function.data_mut(call).detail = action;
        return call;
    }
    let (old, call) = (Outcome::of(function, call), remake_call(function, call, Opcode::TryCall, action));
    let new = Outcome::of(function, call);
    function.replace(old.has_unwound, new.has_unwound);
    function.replace(old.exception, new.exception);
    if let Some(outer) = outer.filter(|_| outer_matters) {
        sort_out(function, outer, call, &renumbered);
    }
    let after = function.next(call).expect("a call is not a terminator");
    let selector = own_selector(&mut Cursor::before(function, after), new.selector, &renumbered, own);
    function.replace(old.selector, selector);
    call
}

/// Puts a block on a call's unwind edge for the exceptions that its own clauses do not match.
fn sort_out(function: &mut Function, outer: &mut Outer, call: Inst, own: &[CallClause]) {
    if !ends_block(function, call) {
        branch_on_outcome(function, call, None);
    }
    let Outcome { exception, selector, .. } = Outcome::of(function, call);
    let landing = function.split_edge(function.block_of(call), 0);
    let slot = own.contains(&CallClause::Cleanup).then(|| outer.waiting_selector(function));
    let mut cursor = Cursor::at_end(function, landing);
    let mut is_own = cursor.function.constant(BOOL, 0);
    for clause in own.iter().filter(|&clause| *clause != CallClause::Cleanup) {
        let has_matched = matches(&mut cursor, selector, clause);
        is_own = cursor.binary(Opcode::Or, has_matched, is_own);
    }
    if let Some(slot) = slot {
        // An exception that is caught within a cleanup must not disturb the one that the cleanup is for.
        let waiting = cursor.load(I32, slot, 0);
        let waiting = cursor.value(InstData::new(Opcode::Select, &[is_own, waiting, selector]), I32);
        cursor.store(slot, 0, waiting);
    } else {
        let edges = [function.edges(landing)[0], function.make_edge(outer.pad, &[exception, selector])];
        function.set_terminator(landing, InstData::new(Opcode::Branch, &[is_own]), &edges);
    }
}

fn matches(cursor: &mut Cursor<'_>, selector: Value, clause: &CallClause) -> Value {
    let (condition, number) = match *clause {
        CallClause::Catch(ty) => (Condition::Equal, ty),
        CallClause::Filter(_) => (Condition::SignedLess, 0),
        CallClause::Cleanup => (Condition::Equal, 0),
    };
    let number = cursor.function.int(I32, number.into());
    cursor.compare(condition, selector, number)
}

/// The selector that the callee's code would have got from its `original` clauses, which are now `renumbered`.
fn own_selector(cursor: &mut Cursor<'_>, selector: Value, renumbered: &[CallClause], original: &[CallClause]) -> Value {
    let mut result = None;
    // The pad is entered only if some clause applies, so the last needs no test.
    for (now, before) in renumbered.iter().zip(original).rev() {
        let value = match *before {
            CallClause::Catch(ty) => cursor.function.int(I32, ty.into()),
            CallClause::Filter(_) => selector,
            CallClause::Cleanup => cursor.function.int(I32, 0),
        };
        result = Some(result.map_or(value, |later| {
            let has_matched = matches(cursor, selector, now);
            cursor.value(InstData::new(Opcode::Select, &[has_matched, value, later]), I32)
        }));
    }
    result.expect("a list has a clause")
}

/// A block that takes an exception and a selector.
pub(super) fn new_pad(function: &mut Function) -> Block {
    let pad = function.add_block();
    [PTR, I32].into_iter().for_each(|ty| _ = function.add_parameter(pad, ty));
    pad
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, PassManager, Pipeline};
    use std::ops::Range;

    /// A function that calls another once for each of these types, and catches only that one.
    fn catching(header: &str, callee: &str, types: Range<usize>) -> String {
        let table = types.clone().map(|ty| format!("@type{ty}")).collect::<Vec<_>>().join(", ");
        let call = |n| format!("    %u{n}: bool, %e{n}: ptr, %s{n}: i32 = try_call [catch {n}] {callee}()\n");
        let calls: String = (1..=types.len()).map(call).collect();
        format!("function {header} {{\n    exceptions @personality [{table}]\nentry:\n{calls}    return\n}}\n")
    }

    #[test]
    fn one_round_brings_no_more_lists_than_a_function_can_have() {
        let (inner, outer) = (300, 230);
        assert!(inner * outer > usize::from(u16::MAX));
        let mut text = String::from("luffer 2\nfunction @personality ()\nfunction @work ()\n");
        text.extend((0..inner + outer).map(|ty| format!("global @type{ty} i8\n")));
        text += &catching("@inner () always_inline", "@work", 0..inner);
        text += &catching("@outer ()", "@inner", inner..inner + outer);
        let mut module = luffer_ir::parse("lists.lir", text.as_bytes()).unwrap();
        let pipeline = Pipeline::from_names("always-inline", &[]).unwrap();
        PassManager::new(&pipeline).run(&mut module, &Options::default()).unwrap();
        let lists = action_count(module.body(module.lookup("outer").unwrap()).unwrap());
        assert!((outer + inner..=outer + MOST_ACTIONS_IN_A_ROUND).contains(&lists), "{lists}");
    }
}
