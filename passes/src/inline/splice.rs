//! Replaces one call by a copy of its callee.

use crate::cursor::Cursor;
use crate::transplant::{Locations, Transplant};
use luffer_ir::{
    BOOL, Block, Definition, Edge, Flags, Function, HandleMap, Inst, InstData, Module, Opcode, PTR, Slot, SlotData,
    Type, Value, call_results,
};
use smallvec::SmallVec;

type ValueVector = SmallVec<[Value; 8]>;

/// How much likelier a call is to return than to unwind.
const RETURN_WEIGHT: u32 = 1 << 20;

/// The function to copy.
#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    pub(super) body: &'a Function,
    /// Its reachable blocks, each after its dominators.
    pub(super) order: &'a [Block],
    pub(super) has_alloca: bool,
    /// Whether its locations say where they were inlined, or all become the call's.
    pub(super) keeps_locations: bool,
    /// Whether its own calls have been considered for inlining.
    pub(super) is_finished: bool,
}

/// Scratch memory for splicing.
#[derive(Default)]
pub(super) struct Splicer {
    transplant: Transplant,
    /// The blocks where the copy returns.
    exits: Vec<Block>,
    calls: Vec<Inst>,
    has_lifetime: HandleMap<Slot, bool>,
    /// The addresses of the slots that live no longer than the call.
    frame: Vec<Value>,
}

impl Splicer {
    /// Inlines `call`, in time proportional to the callee and to what follows the call in its block. The direct
    /// calls that no inliner has seen yet, such as those that were indirect, are added to `revealed`.
    pub(super) fn splice(
        &mut self,
        function: &mut Function,
        module: &Module,
        call: Inst,
        callee: Callee<'_>,
        revealed: &mut Vec<Inst>,
    ) {
        function.resolve_operands(call);
        let (block, opcode, location) = (function.block_of(call), function.opcode(call), function.location(call));
        let arguments = self.pass_arguments(function, module, call, callee.body);
        let mark = (callee.has_alloca && opcode != Opcode::TailCall)
            .then(|| Cursor::before(function, call).value(InstData::new(Opcode::StackSave, &[]), PTR));

        let rule = if callee.keeps_locations { Locations::InlinedAt(location) } else { Locations::Replaced(location) };
        let (first_inst, entry) = (function.inst_count() as u32, function.add_block());
        self.transplant.start(callee.body, &arguments, rule);
        self.transplant.copy_blocks(callee.body, callee.order, function, entry);
        self.review_copy(function, first_inst, callee, revealed);
        self.start_lifetimes(function, call, callee.body);

        // A tail call's copy returns and makes tail calls for its caller.
        if opcode != Opcode::TailCall {
            self.find_exits(function, module, entry);
            let after = function.next(call).expect("a call is not a terminator");
            let mut cursor = Cursor::before(function, after);
            self.frame.iter().for_each(|&slot| cursor.effect(Opcode::LifetimeEnd, &[slot]));
            if let Some(mark) = mark {
                cursor.effect(Opcode::StackRestore, &[mark]);
            }
            self.join_exits(function, call);
        }
        function.remove(call);
        function.move_tail(function.first_inst(entry).expect("a block has a terminator"), block);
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
    fn review_copy(&mut self, function: &mut Function, first: u32, callee: Callee<'_>, revealed: &mut Vec<Inst>) {
        self.calls.clear();
        self.has_lifetime.reset(callee.body.slots.len(), false);
        let originals = callee.order.iter().flat_map(|&block| callee.body.insts(block));
        for (copy, original) in (first..).map(Inst).zip(originals) {
            let data = function.data_mut(copy);
            data.flags = data.flags.without(Flags::READ_ONLY);
            if data.opcode.is_call() {
                self.calls.push(copy);
                let is_new = !callee.is_finished || callee.body.direct_callee(original).is_none();
                if is_new && function.direct_callee(copy).is_some() {
                    revealed.push(copy);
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

    /// Moves what follows the call to where the copy returns.
    fn join_exits(&mut self, function: &mut Function, call: Inst) {
        let results: ValueVector = function.results(call).collect();
        let after = function.next(call).expect("a call is not a terminator");
        let catches = function.opcode(call) == Opcode::TryCall;
        if let ([exit], false) = (&self.exits[..], catches) {
            let terminator = function.terminator(*exit);
            for (index, &result) in results.iter().enumerate() {
                function.replace(result, function.operands(terminator)[index]);
            }
            function.remove(terminator);
            return function.move_tail(after, *exit);
        }
        let join = function.add_block();
        function.move_tail(after, join);
        function.attach_parameters(join, &results);
        for &exit in &self.exits {
            let mut values = ValueVector::from_slice(function.operands(function.terminator(exit)));
            let returned = values.len();
            values.extend(results[returned..].iter().map(|&result| function.constant(function.type_of(result), 0)));
            let edge = function.make_edge(join, &values);
            function.set_jump(exit, edge);
        }
        if catches {
            for &inner in self.calls.iter().rev() {
                if function.opcode(inner) == Opcode::Call {
                    catch_unwinding(function, inner, join);
                }
            }
        }
    }
}

/// Makes a call in the copy a `try_call` that goes to `join`, as if the inlined call had unwound.
fn catch_unwinding(function: &mut Function, call: Inst, join: Block) {
    let mut data = *function.data(call);
    data.opcode = Opcode::TryCall;
    let mut types: SmallVec<[Type; 8]> = function.results(call).map(|result| function.type_of(result)).collect();
    types.extend([BOOL, PTR, luffer_ir::I32]);
    let catching = Cursor::before(function, call).inst(data, &types);
    let results: ValueVector = function.results(catching).collect();
    function.results(call).zip(&results).for_each(|(old, &new)| function.replace(old, new));
    let (block, normal) = (function.block_of(call), function.add_block());
    function.move_tail(call, normal);
    function.remove(call);

    let outcome = &results[results.len() - 3..];
    let mut arguments = ValueVector::from_slice(function.parameters(join));
    arguments.truncate(arguments.len() - 3);
    arguments.iter_mut().for_each(|value| *value = function.constant(function.type_of(*value), 0));
    arguments.extend_from_slice(outcome);
    let unwind = Edge { weight: 1, ..function.make_edge(join, &arguments) };
    let edges = [unwind, Edge { weight: RETURN_WEIGHT, ..Edge::to(normal) }];
    function.set_terminator(block, InstData::new(Opcode::Branch, &outcome[..1]), &edges);
}
