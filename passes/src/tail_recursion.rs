//! Turns a function's last call of itself into a jump back to its start.
//!
//! **Needs** promoted slots, and the function's consent: `sibling_calls`. **Guarantees** that `return f(..)` becomes a
//! loop, and so does `return x + f(..)` or `x * f(..)` on integers, through a parameter that gathers the `x`s. A function
//! that has stack memory, which an argument might point into, is left alone. **Costs** a walk over each function that
//! mentions itself.

use crate::Cursor;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Definition, Edge, Flags, Function, Inst, Opcode, Value};
use smallvec::SmallVec;

/// How many blocks may lie between a call and its return, and how many instructions.
const MOST_JUMPS: usize = 4;
const MOST_BETWEEN: usize = 8;

/// A call after which the function only returns.
struct Site {
    call: Inst,
    /// The `add` or `mul` of the call's result and another value, and that value.
    pending: Option<(Inst, Value)>,
}

/// The `tail-recursion` pass.
#[derive(Default)]
pub(crate) struct TailRecursion;

impl FunctionPass for TailRecursion {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let signature = context.module.signature(function.signature);
        if !context.call_graph.is_recursive(function.symbol)
            || !context.attributes(function.symbol).sibling_calls
            || context.is_replaceable(function.symbol)
            || signature.is_variadic()
            || signature.parameters.iter().chain(&signature.results).any(|each| each.ty.is_aggregate())
        {
            return Preserved::Everything;
        }
        let cfg = context.analysis::<Cfg>(function);
        let mut sites: Vec<Site> = cfg.order().iter().filter_map(|&block| find_site(function, block)).collect();
        let insts = || cfg.order().iter().flat_map(|&block| function.insts(block));
        if sites.is_empty() || insts().any(|inst| is_tied_to_its_frame(function, inst)) {
            return Preserved::Everything;
        }
        let operation = |site: &Site| site.pending.map(|(inst, _)| function.opcode(inst));
        let gathering = sites.iter().find_map(operation);
        sites.retain(|site| site.pending.is_none() || operation(site) == gathering);
        let exits: Vec<Inst> = cfg.order().iter().map(|&block| function.terminator(block)).collect();
        make_loop(function, &sites, gathering, &exits);
        Preserved::Nothing
    }
}

fn is_tied_to_its_frame(function: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let mut mentions_slot = false;
    function.for_each_use(inst, |value| mentions_slot |= matches!(function.definition(value), Definition::Slot(..)));
    mentions_slot
        || function.data(inst).flags().has(Flags::RETURNS_TWICE | Flags::READ_ONLY)
        || matches!(function.opcode(inst), Alloca | FrameAddress | ReturnAddress | SetPinned | TailCall)
}

/// The values that are returned once a block's end is reached, if nothing else happens on the way.
fn returned(function: &Function, mut block: Block) -> Option<SmallVec<[Value; 8]>> {
    let mut passed: SmallVec<[(Value, Value); 8]> = SmallVec::new();
    for _ in 0..=MOST_JUMPS {
        let source = |value: &Value| passed.iter().rfind(|pair| pair.0 == *value).map_or(*value, |pair| pair.1);
        let exit = function.terminator(block);
        if function.opcode(exit) == Opcode::Return {
            return Some(function.operands(exit).iter().map(source).collect());
        }
        let &[edge] = function.edges(block) else { return None };
        let arguments: SmallVec<[Value; 8]> = function.list(edge.arguments).iter().map(source).collect();
        passed.extend(function.parameters(edge.target).iter().copied().zip(arguments));
        block = edge.target;
        if function.opcode(exit) != Opcode::Jump || function.first_inst(block) != function.last_inst(block) {
            return None;
        }
    }
    None
}

fn find_site(function: &Function, block: Block) -> Option<Site> {
    let mut tail = function.insts_backward(block).skip(1).take(MOST_BETWEEN);
    let call = tail.find(|&inst| !function.data(inst).is_pure())?;
    let calls_itself = function.opcode(call) == Opcode::Call
        && function.direct_callee(call) == Some(function.symbol)
        && function.data(call).signature() == function.signature;
    let returned = calls_itself.then(|| returned(function, block))??;
    let is_result = |value: &Value| function.results(call).any(|result| result == *value);
    let between = std::iter::successors(function.next(call), |&inst| function.next(inst));
    let mut users =
        between.filter(|&inst| function.data(inst).is_pure() && function.operands(inst).iter().any(is_result));
    match (users.next(), users.next()) {
        (None, _) => function.results(call).eq(returned).then_some(Site { call, pending: None }),
        (Some(user), None) if matches!(function.opcode(user), Opcode::Add | Opcode::Mul) => {
            let other = *function.operands(user).iter().find(|value| !is_result(value))?;
            let is_returned = returned[..] == [function.result(user)] && function.type_of(other).is_int();
            is_returned.then_some(Site { call, pending: Some((user, other)) })
        }
        _ => None,
    }
}

fn make_loop(function: &mut Function, sites: &[Site], gathering: Option<Opcode>, exits: &[Inst]) {
    function.homes.clear();
    let (header, mut parameters) = (function.add_block(), function.parameters(Block::ENTRY).to_vec());
    function.move_tail(function.first_inst(Block::ENTRY).expect("a block has a terminator"), header);
    function.retain_parameters(Block::ENTRY, |_| false);
    function.attach_parameters(header, &parameters);
    parameters.iter_mut().for_each(|value| *value = function.add_parameter(Block::ENTRY, function.type_of(*value)));
    let gathered = gathering.zip(sites.iter().find_map(|site| site.pending)).map(|(opcode, (_, term))| {
        parameters.push(function.int(function.type_of(term), (opcode == Opcode::Mul).into()));
        (opcode, function.add_parameter(header, function.type_of(term)))
    });
    let entry: Edge = function.make_edge(header, &parameters);
    function.set_jump(Block::ENTRY, entry);

    for site in sites {
        let (block, mut arguments) = (function.block_of(site.call), function.operands(site.call)[1..].to_vec());
        // What follows the call now runs before the deeper calls, whose results the later lines would show.
        let rest = Vec::from_iter(function.insts_backward(block).take_while(|&inst| inst != site.call));
        rest.into_iter().for_each(|inst| function.join_line(inst, site.call));
        if let Some((user, term)) = site.pending {
            // Whatever else used it is dead, but must still have an operand.
            function.replace(function.result(user), term);
            function.remove(user);
        }
        arguments.extend(gathered.map(|(opcode, so_far)| match site.pending {
            Some((_, term)) => Cursor::at_end(function, block).binary(opcode, so_far, term),
            None => so_far,
        }));
        function.remove(site.call);
        let again = function.make_edge(header, &arguments);
        function.set_jump(block, again);
    }
    for &exit in exits {
        if let (Some((opcode, so_far)), Opcode::Return) = (gathered, function.opcode(exit)) {
            let last = function.operands(exit)[0];
            function.operands_mut(exit)[0] = Cursor::before(function, exit).binary(opcode, so_far, last);
        }
    }
}
