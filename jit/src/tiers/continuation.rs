//! Turns a function into its [continuation](super::transfers) from one loop.

use super::slots::move_slots;
use super::transfers::{Transfers, load_all, store_all};
use luffer_ir::{
    Attributes, Block, Cfg, Condition, Cursor, Dominators, Edge, Flags, Function, HandleMap, I32, I64, InstData, Loops,
    MemoryUse, Opcode, PTR, SlotData, SsaBuilder, Value,
};
use luffer_passes::Copier;

/// How many of the loops around the entered one are peeled. Each may double the function.
const MOST_PEELED: usize = 3;

/// What a continuation can still promise. It has other parameters, and writes its state.
pub(super) fn attributes(mut of_function: Attributes) -> Attributes {
    of_function.parameter_sets().into_iter().for_each(|(_, set)| *set = 0);
    Attributes { memory: MemoryUse::default(), no_return: false, result_parameter: None, ..of_function }
}

/// Makes a function start at one of its headers, with the state as its parameter.
pub(super) fn start_at(function: &mut Function, transfers: &Transfers, header: usize) {
    let (block, live) = (transfers.headers[header].block, transfers.headers[header].live.as_deref());
    let live = live.expect("only a loop that a call can move at is reported");
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    function.homes.clear();
    function.bindings = None;
    let state = function.placeholder(PTR);
    redirect_exits(function, &cfg, transfers, state);

    // What comes before the loop is left where nothing reaches it.
    let (before, entry) = (function.add_block(), function.add_block());
    let start = function.set_jump(entry, Edge::to(block));
    let loaded = load_all(&mut Cursor::before(function, start), state, transfers.values_start(), live);
    let (from_above, arguments) = loaded.split_at(live.len() - function.parameters(block).len());
    function.append_edge_arguments(entry, 0, arguments);
    move_slots(function, &cfg, transfers, [entry, block], state);
    function.move_tail(function.first_inst(Block::ENTRY).expect("it has a terminator"), before);
    function.move_tail(function.first_inst(entry).expect("it has a terminator"), Block::ENTRY);
    function.set_terminator(entry, InstData::new(Opcode::Unreachable, &[]), &[]);
    function.retain_parameters(Block::ENTRY, |_| false);
    function.attach_parameters(Block::ENTRY, &[state]);

    define_at_entry(function, live, from_above);
    keep_frame_rules(function, before);
    peel(function, &loops, block);
}

/// Has each `return` and `tail_call` give its operands and its number to the quick code.
fn redirect_exits(function: &mut Function, cfg: &Cfg, transfers: &Transfers, state: Value) {
    let mut numbers = HandleMap::filled(function.inst_count(), 0);
    (0..).zip(&transfers.exits).for_each(|(number, &exit)| numbers[exit] = number);
    for &block in cfg.order() {
        let exit = function.terminator(block);
        if matches!(function.opcode(exit), Opcode::Return | Opcode::TailCall) {
            let (operands, number) = (function.operands(exit).to_vec(), function.int(I32, numbers[exit]));
            store_all(&mut Cursor::before(function, exit), state, 0, &operands);
            let data = function.make(Opcode::Return, &[number]);
            function.set_terminator(block, data, &[]);
        }
    }
}

/// Gives each of the first live values a second definition, from the state.
fn define_at_entry(function: &mut Function, live: &[Value], loaded: &[Value]) {
    let (cfg, mut ssa) = (Cfg::new(function), SsaBuilder::default());
    let mut variables = HandleMap::filled(function.value_count(), None);
    for (&value, &loaded) in live.iter().zip(loaded) {
        let (variable, home) = (ssa.add_variable(function.type_of(value)), function.defining_block(value));
        // One of the function's own parameters has no other definition left.
        let home = home.filter(|&home| home != Block::ENTRY);
        home.inspect(|&home| ssa.write(variable, home, value));
        ssa.write(variable, Block::ENTRY, loaded);
        variables[value] = Some((variable, home));
    }
    for &block in cfg.order() {
        for inst in function.insts(block).collect::<Vec<_>>() {
            function.map_uses(inst, |function, value| match variables.get(value) {
                Some(&Some((variable, home))) if home != Some(block) => {
                    let read = function.placeholder(function.type_of(value));
                    ssa.read(variable, block, read);
                    read
                }
                _ => value,
            });
        }
    }
    ssa.finish(function, &cfg, &Dominators::new(&cfg));
}

/// Makes up for the two frames that the function now has. `before` holds the code of its old entry.
fn keep_frame_rules(function: &mut Function, before: Block) {
    // The quick frame shows the references. An empty map here still stops a walk that finds them in registers.
    if function.insts(before).any(|inst| function.opcode(inst) == Opcode::Roots) {
        let slot = function.slots.push(SlotData { size: 8, alignment: 8 });
        let (roots, none) = (function.slot_address(slot, 0), function.int(I64, 0));
        let mut cursor = Cursor::before(function, function.first_inst(Block::ENTRY).expect("it has a terminator"));
        cursor.effect(Opcode::Roots, &[roots]);
        cursor.store(roots, 0, none);
    }
    // A mark that the quick code took lies above this frame, which must not be freed with it.
    let cfg = Cfg::new(function);
    let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
    let mut top = None;
    for restore in Vec::from_iter(insts.filter(|&inst| function.opcode(inst) == Opcode::StackRestore)) {
        let save = InstData::new(Opcode::StackSave, &[]);
        let top = *top.get_or_insert_with(|| function.emit_before(function.terminator(Block::ENTRY), save, PTR));
        let (mark, mut cursor) = (function.operands(restore)[0], Cursor::before(function, restore));
        let is_own = cursor.compare(Condition::UnsignedLess, mark, top);
        function.operands_mut(restore)[0] = cursor.value(InstData::new(Opcode::Select, &[is_own, mark, top]), PTR);
    }
}

/// Entering an inner loop would merge it with those around it. So the round of each that is under way gets a copy,
/// outermost first, and later rounds find the nest as it was. `loops` are those of the whole function.
fn peel(function: &mut Function, loops: &Loops, entered: Block) {
    let around = std::iter::successors(loops.innermost(entered), |&inner| loops.parent(inner));
    let around: Vec<_> = around.filter(|&this| loops.header(this) != entered).take(MOST_PEELED).collect();
    let (mut latest, mut copier) = (Vec::from_iter(function.all_blocks()), Copier::default());
    for &this in around.iter().rev() {
        let (cfg, rest) = (Cfg::new(function), loops.blocks(this).iter().filter(|&&it| it != loops.header(this)));
        let mut region = Vec::from_iter(rest.clone().map(|it| latest[it.index()]).filter(|&it| cfg.is_reachable(it)));
        region.sort_by_key(|&block| cfg.position(block));
        // Assembly text may define a label.
        let is_unique = |inst| {
            matches!(function.opcode(inst), Opcode::InlineAssembly | Opcode::IndirectJump)
                || function.data(inst).flags().has(Flags::RETURNS_TWICE)
        };
        if region.iter().any(|&block| function.insts(block).any(is_unique)) {
            return;
        }
        copier.start_region(function, &region);
        copier.copy(function, &region);
        rest.for_each(|block| latest[block.index()] = copier.block(latest[block.index()]));
        function.edges_mut(Block::ENTRY)[0].target = latest[entered.index()];
        copier.repair_outside_passes(function);
    }
}
