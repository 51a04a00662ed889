//! Terminators, and the hints that keep cold blocks out of the way.

use super::translate::{Translated, Translator};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, condcodes::IntCC, types};
use luffer::ir::{Block, Case, Cfg, HandleMap, Inst, Opcode};

/// A block and its arguments.
type Target = (clif::Block, Vec<BlockArg>);

/// An edge is cold if its block's edges together weigh this many times as much, for each of them.
const COLD_RATIO: u64 = 8;
/// Fewer cases than this are compared one by one.
const FEWEST_TABLE_CASES: usize = 4;
/// A table may have this many entries for each case, as in LLVM.
const ENTRIES_PER_CASE: u64 = 10;

impl Translator<'_> {
    /// Cranelift has no weights, only this mark. It goes to blocks that stop, or that only cold edges lead to.
    pub fn mark_cold_blocks(&mut self, cfg: &Cfg) {
        let function = self.function;
        let mut is_warm = HandleMap::filled(function.block_count(), false);
        for &block in cfg.order() {
            let stops = matches!(function.opcode(function.terminator(block)), Opcode::Trap | Opcode::Unreachable);
            if block != Block::ENTRY && (stops || !is_warm[block]) {
                self.b.set_cold_block(self.block(block));
                continue;
            }
            let edges = function.edges(block);
            let total: u64 = edges.iter().map(|edge| u64::from(edge.weight)).sum();
            for edge in edges {
                is_warm[edge.target] |= u64::from(edge.weight) * COLD_RATIO * edges.len() as u64 >= total;
            }
        }
    }

    pub fn terminator(&mut self, inst: Inst) -> Translated<()> {
        let function = self.function;
        let operands = self.values(function.operands(inst))?;
        let mut targets: Vec<Target> = Vec::new();
        for edge in function.edges(function.block_of(inst)) {
            let arguments = self.values(function.list(edge.arguments))?;
            targets.push((self.block(edge.target), arguments.into_iter().map(BlockArg::from).collect()));
        }
        match (function.opcode(inst), targets.as_slice()) {
            (Opcode::Return, _) => _ = self.b.ins().return_(&operands),
            (Opcode::Jump, [target]) => _ = self.b.ins().jump(target.0, &target.1),
            (Opcode::Branch, [then, otherwise]) => self.branch(operands[0], then, otherwise),
            (Opcode::Switch, _) => self.switch(operands[0], function.cases(inst), &targets),
            (Opcode::IndirectJump, [first, ..]) => {
                let number = self.b.ins().ireduce(types::I32, operands[0]);
                self.table(number, first, [first].into_iter().chain(&targets));
            }
            (Opcode::Trap | Opcode::Unreachable | Opcode::IndirectJump, _) => {
                _ = self.b.ins().trap(clif::TrapCode::unwrap_user(1))
            }
            (other, _) => return Err(other.info().name),
        }
        Ok(())
    }

    fn branch(&mut self, condition: clif::Value, then: &Target, otherwise: &Target) {
        self.b.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1);
    }

    fn table<'t>(&mut self, index: clif::Value, default: &'t Target, entries: impl Iterator<Item = &'t Target>) {
        let mut call = |target: &Target| self.b.func.dfg.block_call(target.0, &target.1);
        let (default, entries) = (call(default), entries.map(call).collect::<Vec<_>>());
        let table = self.b.create_jump_table(clif::JumpTableData::new(default, &entries));
        self.b.ins().br_table(index, table);
    }

    /// A binary search, down to tables or short chains. `cranelift_frontend::Switch` makes a table only of cases with
    /// no gap, which would be slower, and has no ranges.
    fn switch(&mut self, value: clif::Value, cases: &[Case], targets: &[Target]) {
        let default = &targets[0];
        let (Some(first), Some(last)) = (cases.first(), cases.last()) else {
            self.b.ins().jump(default.0, &default.1);
            return;
        };
        if cases.len() < FEWEST_TABLE_CASES {
            let next = if cases.len() > 1 { &(self.b.create_block(), Vec::new()) } else { default };
            let is_inside = self.is_within(value, first.low, first.high);
            self.branch(is_inside, &targets[first.edge as usize], next);
            if cases.len() > 1 {
                self.b.switch_to_block(next.0);
                self.switch(value, &cases[1..], targets);
            }
        } else if last.high - first.low < ENTRIES_PER_CASE * cases.len() as u64 {
            self.dense_switch(value, cases, targets);
        } else {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let halves = [lower, upper].map(|half| (half, (self.b.create_block(), Vec::new())));
            let is_lower = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, value, upper[0].low as i64);
            self.branch(is_lower, &halves[0].1, &halves[1].1);
            for (half, (block, _)) in halves {
                self.b.switch_to_block(block);
                self.switch(value, half, targets);
            }
        }
    }

    fn is_within(&mut self, value: clif::Value, low: u64, high: u64) -> clif::Value {
        if low == high {
            return self.b.ins().icmp_imm_u(IntCC::Equal, value, low as i64);
        }
        let distance = self.moved(value, (low as i64).wrapping_neg());
        self.b.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, distance, (high - low) as i64)
    }

    fn dense_switch(&mut self, value: clif::Value, cases: &[Case], targets: &[Target]) {
        let (low, high) = (cases[0].low, cases[cases.len() - 1].high);
        if self.type_of(value) == types::I64 {
            let (is_inside, inside) = (self.is_within(value, low, high), self.b.create_block());
            self.branch(is_inside, &(inside, Vec::new()), &targets[0]);
            self.b.switch_to_block(inside);
        }
        let distance = self.moved(value, (low as i64).wrapping_neg());
        let index = self.resized(distance, types::I32, false);
        let mut entries = vec![&targets[0]; (high - low) as usize + 1];
        for case in cases {
            entries[(case.low - low) as usize..=(case.high - low) as usize].fill(&targets[case.edge as usize]);
        }
        self.table(index, &targets[0], entries.into_iter());
    }
}
