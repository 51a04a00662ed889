//! Replaces one call by a copy of its callee.

use super::constant_count;
use super::exceptions::{self, Handling, Outer};
use crate::Context;
use crate::Cursor;
use crate::copier::{Locations, Transplant};
use luffer_ir::{
    BOOL, Block, Definition, Flags, Function, HandleMap, Inst, InstData, Module, Opcode, PTR, Slot, SlotData, Value,
    call_results,
};
use smallvec::SmallVec;

type ValueVector = SmallVec<[Value; 8]>;

/// The function to copy.
#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    pub(super) body: &'a Function,
    /// Its reachable blocks, each after its dominators.
    pub(super) order: &'a [Block],
    pub(super) has_alloca: bool,
    /// Whether its locations say where they were inlined, or all become the call's.
    pub(super) keeps_locations: bool,
    /// Whether its alias classes still hold.
    pub(super) keeps_classes: bool,
    /// The parameters whose no-alias promise its loops keep.
    pub(super) restricted: u64,
    pub(super) handling: Handling,
}

/// Scratch memory for splicing.
#[derive(Default)]
pub(super) struct Splicer {
    transplant: Transplant,
    /// The blocks where the copy returns.
    exits: Vec<Block>,
    /// The calls of the last copy.
    pub(super) calls: Vec<Inst>,
    /// Those that were direct already and have gained no constant argument, in order, with their callees.
    pub(super) unchanged_calls: Vec<(Inst, luffer_ir::Symbol)>,
    has_lifetime: HandleMap<Slot, bool>,
    /// The addresses of the slots that live no longer than the call.
    frame: Vec<Value>,
    /// The stack before the copy's `alloca`s.
    mark: Option<Value>,
}

impl Splicer {
    /// Inlines `call`, in time proportional to the callee and, if that has several blocks, to what follows the call in
    /// its block. `is_regular` is for a `try_call`: see [`RegularCalls`](exceptions::RegularCalls).
    pub(super) fn splice(
        &mut self,
        function: &mut Function,
        context: &Context<'_>,
        (call, is_regular): (Inst, bool),
        callee: Callee<'_>,
    ) {
        function.resolve_operands(call);
        let (block, opcode, location) = (function.block_of(call), function.opcode(call), function.location(call));
        let mut arguments = self.pass_arguments(function, context.module, call, callee.body);
        debug_assert!(opcode.is_call() && arguments.len() >= callee.body.parameters(Block::ENTRY).len());
        for (index, argument) in arguments.iter_mut().enumerate().take(64) {
            if callee.restricted >> index & 1 != 0 && !function.is_constant(*argument) {
                *argument = function.emit_before(call, InstData::new(Opcode::Restrict, &[*argument]), PTR);
            }
        }
        self.mark = (callee.has_alloca && opcode != Opcode::TailCall)
            .then(|| Cursor::before(function, call).value(InstData::new(Opcode::StackSave, &[]), PTR));

        let rule = if callee.keeps_locations { Locations::InlinedAt(location) } else { Locations::Replaced(location) };
        let (first_inst, entry) = (function.inst_count() as u32, function.add_block());
        self.transplant.start(callee.body, &arguments, rule);
        self.transplant.copy_blocks(callee.body, callee.order, function, entry);
        self.review_copy(function, first_inst, callee);
        self.start_lifetimes(function, call, callee.body);

        // A tail call's copy returns and makes tail calls for its caller.
        let mut outer = None;
        if opcode != Opcode::TailCall {
            self.find_exits(function, context.module, entry);
        }
        if opcode == Opcode::TryCall {
            let pad = self.join_outcomes(function, call, is_regular);
            outer = Some(Outer::new(function, call, pad));
        } else if opcode == Opcode::Call {
            self.leave_frame(function, function.next(call).expect("a call is not a terminator"));
            if self.exits == [entry] && callee.handling.pads == 0 {
                return move_before_call(function, entry, call);
            }
            self.join_exits(function, call);
        }
        function.remove(call);
        function.move_tail(function.first_inst(entry).expect("a block has a terminator"), block);
        if outer.is_some() || callee.handling.pads > 0 {
            exceptions::join_calls(function, context, (callee.body, callee.handling), outer, &mut self.calls);
        }
    }

    /// The values of the callee's parameters. It gets its own copy of each aggregate.
    fn pass_arguments(&mut self, function: &mut Function, module: &Module, call: Inst, body: &Function) -> ValueVector {
        self.frame.clear();
        let mut arguments = ValueVector::from_slice(&function.operands(call)[1..]);
        let signature = module.signature(body.signature);
        let passed = &mut arguments[usize::from(signature.aggregate_result().is_some())..];
        for (argument, parameter) in passed.iter_mut().zip(&signature.parameters) {
            if parameter.ty.is_aggregate() {
                let size = module.types.size(parameter.ty);
                let slot = function.slots.push(SlotData { size, alignment: module.types.alignment(parameter.ty) });
                let copy = function.slot_address(slot, 0);
                let mut cursor = Cursor::before(function, call);
                cursor.effect(Opcode::LifetimeStart, &[copy]);
                cursor.copy(copy, std::mem::replace(argument, copy), size);
                self.frame.push(copy);
            }
        }
        arguments
    }

    /// Drops the promises that held only for the callee's run, and notes the copy's calls and lifetimes.
    fn review_copy(&mut self, function: &mut Function, first: u32, callee: Callee<'_>) {
        self.calls.clear();
        self.unchanged_calls.clear();
        self.has_lifetime.reset(callee.body.slots.len(), false);
        let originals = callee.order.iter().flat_map(|&block| callee.body.insts(block));
        for (copy, original) in (first..).map(Inst).zip(originals) {
            let data = function.data_mut(copy);
            data.drop_flags(Flags::READ_ONLY);
            if !callee.keeps_classes && matches!(data.opcode, Opcode::Load | Opcode::Store) {
                data.detail = 0;
            } else if data.opcode.is_call() {
                self.calls.push(copy);
                if let Some(inner) = callee.body.direct_callee(original)
                    && constant_count(function, copy) <= constant_count(callee.body, original)
                {
                    self.unchanged_calls.push((copy, inner));
                }
            } else if data.opcode == Opcode::LifetimeStart
                && let Definition::Slot(slot, _) = callee.body.definition(callee.body.operands(original)[0])
            {
                self.has_lifetime[slot] = true;
            }
        }
    }

    fn start_lifetimes(&mut self, function: &mut Function, call: Inst, body: &Function) {
        for slot in body.slots.keys() {
            if let Some(copy) = self.transplant.slot(slot) {
                let address = function.slot_address(copy, 0);
                if !self.has_lifetime[slot] {
                    Cursor::before(function, call).effect(Opcode::LifetimeStart, &[address]);
                }
                self.frame.push(address);
            }
        }
    }

    /// Lists the blocks of the copy that return. A tail call becomes a call and a return.
    fn find_exits(&mut self, function: &mut Function, module: &Module, entry: Block) {
        self.exits.clear();
        for block in (entry.0..function.block_count() as u32).map(Block) {
            let exit = function.terminator(block);
            if function.opcode(exit) == Opcode::TailCall {
                let mut data = *function.data(exit);
                data.opcode = Opcode::Call;
                let types = call_results(Opcode::Call, module.signature(data.signature()));
                let call = Cursor::before(function, exit).inst(data, &types);
                let results: ValueVector = function.results(call).collect();
                *function.data_mut(exit) = function.make(Opcode::Return, &results);
                self.calls.push(call);
            }
            if function.opcode(exit) == Opcode::Return {
                self.exits.push(block);
            }
        }
    }

    /// Frees the copy's stack memory.
    fn leave_frame(&self, function: &mut Function, before: Inst) {
        let mut cursor = Cursor::before(function, before);
        self.frame.iter().for_each(|&slot| cursor.effect(Opcode::LifetimeEnd, &[slot]));
        self.mark.iter().for_each(|&mark| cursor.effect(Opcode::StackRestore, &[mark]));
    }

    /// Moves what follows a plain call to where the copy returns.
    fn join_exits(&mut self, function: &mut Function, call: Inst) {
        let after = function.next(call).expect("a call is not a terminator");
        if let [exit] = self.exits[..] {
            take_results(function, exit, call);
            return function.move_tail(after, exit);
        }
        let (join, results) = (function.add_block(), function.results(call).collect::<ValueVector>());
        function.move_tail(after, join);
        function.attach_parameters(join, &results);
        self.return_to(function, join);
    }

    fn return_to(&self, function: &mut Function, target: Block) {
        for &exit in &self.exits {
            let values = ValueVector::from_slice(function.operands(function.terminator(exit)));
            let edge = function.make_edge(target, &values);
            function.set_jump(exit, edge);
        }
    }

    /// Leads the copy's returns to what follows a `try_call`. Gives the block that leads its exceptions there.
    fn join_outcomes(&mut self, function: &mut Function, call: Inst, is_regular: bool) -> Block {
        let (block, results) = (function.block_of(call), function.results(call).collect::<ValueVector>());
        let (values, outcome) = results.split_at(results.len() - 3);
        let (returned, pad) = (function.add_block(), exceptions::new_pad(function));
        let after = function.next(call).expect("a call is not a terminator");
        let edges = if is_regular {
            function.attach_parameters(returned, values);
            (0..2).for_each(|index| function.replace(outcome[index + 1], function.parameters(pad)[index]));
            function.remove(after);
            [function.edges(block)[1], function.edges(block)[0]]
        } else {
            let join = function.add_block();
            function.move_tail(after, join);
            let zeros: ValueVector =
                results.iter().map(|&result| function.constant(function.type_of(result), 0)).collect();
            let (mut normal, mut unwound) = (zeros.clone(), zeros);
            normal[..values.len()]
                .iter_mut()
                .for_each(|value| *value = function.add_parameter(returned, function.type_of(*value)));
            unwound[values.len()] = function.constant(BOOL, 1);
            unwound[values.len() + 1..].copy_from_slice(function.parameters(pad));
            function.attach_parameters(join, &results);
            [normal, unwound].map(|arguments| function.make_edge(join, &arguments))
        };
        for (side, edge) in [returned, pad].into_iter().zip(edges) {
            let jump = function.set_jump(side, edge);
            function.set_location(jump, function.location(call));
            self.leave_frame(function, jump);
        }
        self.return_to(function, returned);
        pad
    }
}

/// Makes what the copy's only exit returns the results of the call, and leaves that block open.
fn take_results(function: &mut Function, exit: Block, call: Inst) {
    let terminator = function.terminator(exit);
    for (index, result) in function.results(call).enumerate() {
        function.replace(result, function.operands(terminator)[index]);
    }
    function.remove(terminator);
}

/// Puts a copy of one block in place of the call. What follows stays where it is, however many such calls it has.
fn move_before_call(function: &mut Function, copy: Block, call: Inst) {
    take_results(function, copy, call);
    while let Some(inst) = function.first_inst(copy) {
        function.remove_superseded(inst);
        function.insert_before(call, inst);
    }
    function.set_terminator(copy, InstData::new(Opcode::Unreachable, &[]), &[]);
    function.remove(call);
}
