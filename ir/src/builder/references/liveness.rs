//! Finds the calls that each reference is live across, by walking up from its uses.

use super::kinds::{Kind, Kinds};
use crate::budget::{Budget, MOVE};
use crate::{Block, Cfg, Function, HandleMap, Inst, Value};
use std::ops::Range;

/// What must be shown to the collector.
pub(super) struct Liveness {
    /// Every call that returns, in the graph's order, with the references to keep across it.
    pub calls: Vec<(Inst, Vec<Value>)>,
    /// The references that would cost too much to save at each call. They are in none of those lists.
    pub in_memory: Vec<Value>,
}

struct Walk<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// How many calls precede each instruction, so that a part of a block is a range of calls.
    calls_before: HandleMap<Inst, usize>,
    /// The blocks where the value is live, and the call at which it ends in each.
    blocks: Vec<Block>,
    ends: HandleMap<Block, Option<usize>>,
}

/// An error is a call that an interior pointer is live across.
pub(super) fn find(function: &Function, cfg: &Cfg, kinds: &Kinds) -> Result<Liveness, Inst> {
    let (mut calls, mut uses, mut in_memory) = (Vec::new(), Vec::new(), Vec::new());
    let mut calls_before = HandleMap::filled(function.inst_count(), 0);
    for inst in cfg.order().iter().flat_map(|&block| function.insts(block)) {
        calls_before[inst] = calls.len();
        if function.opcode(inst).is_call() && !function.opcode(inst).is_terminator() {
            calls.push((inst, Vec::new()));
        }
        let is_tracked = |value| matches!(kinds.get(value), Some(Kind::Reference | Kind::Interior));
        function.for_each_use(inst, |value| uses.extend(is_tracked(value).then_some((value, inst))));
    }
    uses.sort_unstable();
    let ends = HandleMap::filled(function.block_count(), None);
    let (mut walk, mut budget) =
        (Walk { function, cfg, calls_before, blocks: Vec::new(), ends }, Budget::new(function));
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = uses[0].0;
        budget.start(uses.len());
        if kinds[value] == Kind::Interior {
            let crossed = walk.crossed(uses, &mut { Budget::UNLIMITED });
            crossed.into_iter().flatten().flatten().next().map_or(Ok(()), |call| Err(calls[call].0))?;
        } else if let Some(crossed) = walk.crossed(uses, &mut budget) {
            crossed.into_iter().flatten().for_each(|call| calls[call].1.push(value));
        } else {
            in_memory.push(value);
        }
    }
    Ok(Liveness { calls, in_memory })
}

impl Walk<'_> {
    /// The calls that the value of these uses is live across, if the budget can pay for finding and wrapping them.
    fn crossed(&mut self, uses: &[(Value, Inst)], budget: &mut Budget) -> Option<Vec<Range<usize>>> {
        let (function, value) = (self.function, uses[0].0);
        self.blocks.drain(..).for_each(|block| self.ends[block] = None);
        uses.iter().for_each(|&(_, user)| self.reach(user));
        let (home, mut next) = (function.defining_block(value), 0);
        while let Some(&block) = self.blocks.get(next) {
            next += 1;
            if Some(block) != home {
                // A join may need a parameter for what the calls on the way to it gave back.
                let predecessors = self.cfg.predecessors(block);
                budget.spend(if predecessors.len() > 1 { MOVE * predecessors.len() } else { 1 }).then_some(())?;
                predecessors.iter().for_each(|edge| self.reach(function.terminator(edge.block)));
            }
        }
        let range = |&block: &Block| {
            let after_definition = function.defining_inst(value).filter(|_| Some(block) == home);
            let first = after_definition.map_or(function.first_inst(block), |inst| function.next(inst))?;
            Some(self.calls_before[first]..self.ends[block]?).filter(|range| !range.is_empty())
        };
        let crossed: Vec<_> = self.blocks.iter().filter_map(range).collect();
        budget.spend(MOVE * crossed.iter().map(Range::len).sum::<usize>()).then_some(crossed)
    }

    /// Notes that the value is live just before an instruction.
    fn reach(&mut self, inst: Inst) {
        let block = self.function.block_of(inst);
        self.blocks.extend(self.ends[block].is_none().then_some(block));
        self.ends[block] = self.ends[block].max(Some(self.calls_before[inst]));
    }
}
