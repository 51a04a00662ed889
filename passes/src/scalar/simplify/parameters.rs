//! The walk's part for parameters that only ever get a `bool`, widened.

use super::Walk;
use luffer_ir::{BOOL, Function, InstData, Opcode, Value};

/// Blocks with more parameters than this are left alone, since each change copies the lists.
const MOST_PARAMETERS: usize = 12;

/// The `bool` that a value extends with zeros.
fn widened_bool(function: &Function, value: Value) -> Option<Value> {
    let data = function.data(function.defining_inst(function.resolve(value))?);
    (data.opcode == Opcode::ZeroExtend && function.type_of(data.operand(0)) == BOOL).then(|| data.operand(0))
}

impl Walk<'_> {
    /// Passes such a `bool` as it is, and widens it in the block, where a test of it then folds.
    pub(super) fn narrow_parameters(&mut self) {
        let (function, block, edges) = (&mut *self.folder.function, self.block, self.cfg.predecessors(self.block));
        let count = function.parameters(block).len();
        for index in (0..count).rev().filter(|_| count <= MOST_PARAMETERS) {
            let arguments = || edges.iter().map(|edge| function.edge_arguments(edge.block, edge.edge as usize)[index]);
            let is_widened = |argument: Value| widened_bool(function, argument).is_some();
            let is_bit =
                |argument: Value| matches!(function.unsigned_constant(function.resolve(argument)), Some(0 | 1));
            if !arguments().all(|argument| is_bit(argument) || is_widened(argument)) || !arguments().any(is_widened) {
                continue;
            }
            for edge in edges {
                let argument = function.resolve(function.edge_arguments(edge.block, edge.edge as usize)[index]);
                let constant = function.constant_bits(argument).map(|bit| function.constant(BOOL, bit));
                let narrow = constant.or(widened_bool(function, argument)).expect("it is one or the other");
                function.append_edge_arguments(edge.block, edge.edge as usize, &[narrow]);
                function.retain_edge_arguments(edge.block, edge.edge as usize, |each| each != index);
            }
            let (old, new) = (function.parameters(block)[index], function.add_parameter(block, BOOL));
            function.retain_parameters(block, |each| each != index);
            let first = function.first_inst(block).expect("a reachable block has a terminator");
            let wide = function.emit_before(first, InstData::new(Opcode::ZeroExtend, &[new]), function.type_of(old));
            function.replace(old, wide);
            self.changed = true;
        }
    }
}
