//! `partial-loads`: removes a load at a join when all its ways in, or all but one, already hold the value.
//!
//! The values meet in a new parameter, and the one way without a value gets the load. At a loop's header this keeps
//! what the last round stored in a register. **Needs** `simplify`. **Guarantees** that no path loads more than before.
//! **Costs** a bounded search back along each edge, for the first few instructions of each join.

use crate::analysis::{Aliases, Place};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Effect, Flags, Function, Inst, Opcode, Predecessor, Type, Value};
use smallvec::SmallVec;

const MOST_EDGES: usize = 8;
/// How many instructions of a join are looked at, and how many along each way into it.
const MOST_AHEAD: usize = 12;
const MOST_BEHIND: usize = 48;

/// The pass.
#[derive(Default)]
pub(crate) struct PartialLoads;

impl FunctionPass for PartialLoads {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        let is_join = |&block: &Block| (2..=MOST_EDGES).contains(&cfg.predecessors(block).len());
        if !cfg.order().iter().any(is_join) {
            return Preserved::Everything;
        }
        let aliases = context.analysis::<Aliases>(function);
        let mut search = Search { context, cfg: &cfg, aliases: &aliases, merged: Vec::new() };
        let mut changed = false;
        for block in cfg.order().iter().copied().filter(is_join) {
            let mut cursor = function.first_inst(block);
            for _ in 0..MOST_AHEAD {
                // Past anything that may not come back, a load is no longer certain to happen.
                let is_passable = |&inst: &Inst| {
                    let data = function.data(inst);
                    !data.may_trap()
                        && !data.flags().has(Flags::VOLATILE)
                        && !matches!(data.opcode.effect(), Effect::Barrier | Effect::Terminator)
                };
                let Some(inst) = cursor.filter(is_passable) else { break };
                cursor = function.next(inst);
                changed |= function.opcode(inst) == Opcode::Load && search.remove_load(function, block, inst).is_some();
            }
        }
        Preserved::Graph.when(changed)
    }
}

struct Search<'a> {
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    aliases: &'a Aliases,
    /// The loads that have become parameters, in the order of their blocks.
    merged: Vec<(Block, Place, Value)>,
}

impl Search<'_> {
    fn remove_load(&mut self, function: &mut Function, block: Block, load: Inst) -> Option<()> {
        let (data, result) = (*function.data(load), function.result(load));
        let (ty, address) = (function.type_of(result), data.operand(0));
        let position = function.parameters(block).iter().position(|&parameter| parameter == address);
        if position.is_none() && function.defining_block(address) == Some(block) {
            return None;
        }
        let (edges, mut missing) = (self.cfg.predecessors(block), None);
        let mut values = SmallVec::<[Option<Value>; MOST_EDGES]>::new();
        for &edge in edges {
            let address =
                position.map_or(address, |index| function.edge_arguments(edge.block, edge.edge as usize)[index]);
            let place = self.aliases.place_at(function, address, data.offset().into(), ty.bytes());
            values.push(self.held(function, edge, &Place { class: data.alias_class(), ..place }, ty));
            let can_load =
                function.edges(edge.block).len() == 1 && self.cfg.position(edge.block) < self.cfg.position(block);
            if values.last() == Some(&None) && (!can_load || missing.replace(address).is_some()) {
                return None;
            }
        }
        let place = self.aliases.place(function, load);
        let mut earlier = function.insts(block).take_while(|&inst| inst != load);
        if earlier.any(|inst| self.aliases.may_write(function, self.context, inst, &place)) {
            return None;
        }
        drop(earlier);
        for (edge, value) in edges.iter().zip(values) {
            let value = value.unwrap_or_else(|| {
                let mut moved = data;
                moved.set_operand(0, missing.unwrap_or(address));
                function.emit_before(function.terminator(edge.block), moved, ty)
            });
            function.append_edge_arguments(edge.block, edge.edge as usize, &[value]);
        }
        function.remove(load);
        function.attach_parameters(block, &[result]);
        self.merged.push((block, place, result));
        Some(())
    }

    /// The value that a place holds when an edge is taken, if an access on the only way there shows it.
    fn held(&self, function: &Function, edge: Predecessor, place: &Place, ty: Type) -> Option<Value> {
        let only_way_in =
            |&block: &Block| if let [only] = self.cfg.predecessors(block) { Some(only.block) } else { None };
        let blocks = std::iter::successors(Some(edge.block), only_way_in);
        let mut join = edge.block;
        for (count, inst) in blocks.flat_map(|block| function.insts_backward(block)).enumerate() {
            join = Some(function.block_of(inst)).filter(|_| count < MOST_BEHIND)?;
            let data = function.data(inst);
            let value = match data.opcode {
                Opcode::Load => Some(function.result(inst)),
                Opcode::Store => Some(data.operand(1)),
                _ => None,
            };
            if let Some(value) =
                value.filter(|&value| function.type_of(value) == ty && !data.flags().has(Flags::VOLATILE))
                && self.aliases.place(function, inst).covers(place)
            {
                return Some(value);
            }
            if self.aliases.may_write(function, self.context, inst, place) {
                return None;
            }
        }
        let first = self.merged.partition_point(|load| self.cfg.position(load.0) < self.cfg.position(join));
        let mut loads = self.merged[first..].iter().take_while(|load| load.0 == join);
        loads.find(|(_, loaded, value)| function.type_of(*value) == ty && loaded.covers(place)).map(|load| load.2)
    }
}
