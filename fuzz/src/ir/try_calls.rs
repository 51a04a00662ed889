//! Every way to use the results of a `try_call`. The builder writes only one: a branch on the flag, straight after the
//! call, to a block of its own. So finished bodies are rewritten. Nothing here unwinds; the target `runtime` does that.

use crate::choices::Choices;
use luffer::ir::{Block, Case, Cfg, Edge, Function, Inst, InstData, Opcode, Value};
use luffer::{BOOL, I32};

pub(super) fn vary(function: &mut Function, choices: &mut Choices<'_>) {
    for &block in Cfg::new(function).order() {
        let call = function.previous(function.terminator(block));
        if let Some(call) = call.filter(|&call| function.opcode(call) == Opcode::TryCall) {
            vary_call(function, call, choices);
        }
    }
}

fn vary_call(function: &mut Function, call: Inst, choices: &mut Choices<'_>) {
    let (block, results) = (function.block_of(call), function.results(call).collect::<Vec<_>>());
    let (values, unwound) = (&results[..results.len() - 3], results[results.len() - 3]);
    let (branch, &[mut unwind, mut normal]) = (function.terminator(block), function.edges(block)) else { return };
    let mut passed = Vec::new();
    if choices.one_in(2) {
        passed = values.iter().copied().filter(|_| !choices.one_in(4)).collect();
        let used = choices.one_in(4).then(|| passed.pop()).flatten();
        pass_on_edge(function, block, normal, &passed);
        // One more is passed too, to a parameter that nothing uses.
        passed.extend(used.inspect(|&value| _ = function.add_parameter(normal.target, function.type_of(value))));
        normal.arguments = function.add_list(&passed);
    }
    let mut terminator = InstData::new(Opcode::Branch, &[unwound]);
    let edges = match choices.below(8) {
        // The flag is not read.
        0 => {
            function.set_jump(block, normal);
            return;
        }
        // Both edges go to one block.
        1 => {
            let zeros: Vec<_> = passed.iter().map(|&value| function.constant(function.type_of(value), 0)).collect();
            [Edge { weight: 1, ..function.make_edge(normal.target, &zeros) }, normal]
        }
        2 => {
            terminator.set_operand(0, function.emit_before(branch, InstData::new(Opcode::Not, &[unwound]), BOOL));
            [normal, unwind]
        }
        3 => {
            let number = function.emit_before(branch, InstData::new(Opcode::ZeroExtend, &[unwound]), I32);
            function.case_tables.push(vec![Case { low: 0, high: 0, edge: 1 }]);
            terminator = InstData::new(Opcode::Switch, &[number]).with_immediate(function.case_tables.len() as u32 - 1);
            [unwind, normal]
        }
        // The flag chooses the results, and is tested as well.
        4 => {
            let choose = |&value: &Value| {
                let ty = function.type_of(value);
                let zero = function.constant(ty, 0);
                function.emit_before(branch, InstData::new(Opcode::Select, &[unwound, zero, value]), ty)
            };
            let chosen: Vec<_> = passed.iter().map(choose).collect();
            [unwind, Edge { arguments: function.add_list(&chosen), ..normal }]
        }
        // All the results go on the edge that is not taken.
        5 => {
            let middle = function.add_block();
            results.iter().for_each(|&value| _ = function.add_parameter(middle, function.type_of(value)));
            function.set_jump(middle, unwind);
            unwind = function.make_edge(middle, &results);
            [unwind, normal]
        }
        // The flag is tested in a later block.
        6 => {
            let later = function.add_block();
            let flag = function.add_parameter(later, BOOL);
            function.set_terminator(later, InstData::new(Opcode::Branch, &[flag]), &[unwind, normal]);
            let edge = function.make_edge(later, &[unwound]);
            function.set_jump(block, edge);
            return;
        }
        _ => [unwind, normal],
    };
    function.set_terminator(block, terminator, &edges);
}

/// Gives the edge's target a parameter for each value, which all code after the call's block uses instead.
fn pass_on_edge(function: &mut Function, home: Block, edge: Edge, values: &[Value]) {
    let parameters: Vec<_> =
        values.iter().map(|&value| function.add_parameter(edge.target, function.type_of(value))).collect();
    let others = function.all_blocks().filter(|&block| block != home);
    for inst in others.flat_map(|block| function.insts(block)).collect::<Vec<_>>() {
        function
            .map_uses(inst, |_, used| values.iter().position(|&value| value == used).map_or(used, |at| parameters[at]));
    }
}
