//! What the passes that change `try_call`s share.

use crate::Context;
use crate::Cursor;
use luffer_ir::{BOOL, Block, Edge, Function, I32, Inst, Odds, Opcode, PTR, Type, Value};
use smallvec::SmallVec;

/// The last three results of a `try_call`.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub has_unwound: Value,
    pub exception: Value,
    pub selector: Value,
}

impl Outcome {
    pub fn of(function: &Function, call: Inst) -> Self {
        debug_assert_eq!(function.opcode(call), Opcode::TryCall);
        let end = function.result(call).0 + function.results(call).len() as u32;
        Self { has_unwound: Value(end - 3), exception: Value(end - 2), selector: Value(end - 1) }
    }
}

/// Whether an exception may come out of a call's callee.
pub(crate) fn may_unwind(function: &Function, context: &Context<'_>, call: Inst) -> bool {
    !context.callee_attributes(function, call).no_unwind
}

/// Whether a `try_call` is followed at once by the branch on its outcome, whose first edge is the unwind edge.
pub(crate) fn ends_block(function: &Function, call: Inst) -> bool {
    let next = function.data(function.next(call).expect("a call is not a terminator"));
    next.opcode == Opcode::Branch && function.resolve(next.operand(0)) == Outcome::of(function, call).has_unwound
}

/// Puts a `call` or `try_call` in place of another call. The callee's results carry over; the outcome does not.
pub(crate) fn remake_call(function: &mut Function, call: Inst, opcode: Opcode, action: u16) -> Inst {
    let mut data = function.data(call).with_detail(action);
    let count = function.results(call).len() - if data.opcode == Opcode::TryCall { 3 } else { 0 };
    let mut types: SmallVec<[Type; 8]> = function.results(call).take(count).map(|old| function.type_of(old)).collect();
    if opcode == Opcode::TryCall {
        types.extend([BOOL, PTR, I32]);
    }
    data.opcode = opcode;
    let new = Cursor::before(function, call).inst(data, &types);
    function.results(call).zip(function.results(new)).take(count).for_each(|(old, new)| function.replace(old, new));
    function.remove(call);
    new
}

/// Ends a block at a `try_call`. What followed it goes to a new block, and an exception takes `unwind`, or else goes
/// there too.
pub(crate) fn branch_on_outcome(function: &mut Function, call: Inst, unwind: Option<Edge>) -> Block {
    let (block, rest) = (function.block_of(call), function.add_block());
    function.move_tail(function.next(call).expect("a call is not a terminator"), rest);
    let edges = [unwind.unwrap_or(Edge::to(rest)), Edge::to(rest)];
    let branch = function.set_branch(block, Outcome::of(function, call).has_unwound, edges, Odds::UNWINDING);
    function.set_location(branch, function.location(call));
    rest
}
