//! The blocks that rarely run, by the program's own word: edge weights, traps and calls that never return.

use crate::{Analysis, Context};
use luffer_ir::{Block, Cfg, Function, HandleMap, Opcode};

/// An edge is unlikely if the block's edges together weigh this many times as much.
const UNLIKELY: u64 = 16;

/// Which blocks of a function rarely run. It is a hint, so it outlives changes to instructions.
#[derive(Default)]
pub struct ColdBlocks {
    is_cold: HandleMap<Block, bool>,
}

impl ColdBlocks {
    /// Whether the block rarely runs. One made since the analysis does not.
    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.is_cold.get(block) == Some(&true)
    }
}

impl Analysis for ColdBlocks {
    const READS_ONLY_THE_GRAPH: bool = true;

    fn compute(&mut self, function: &Function, context: &Context<'_>) {
        self.find(function, &context.analysis::<Cfg>(function));
    }
}

impl ColdBlocks {
    /// Becomes the cold blocks of any function, such as a callee.
    pub(crate) fn find(&mut self, function: &Function, cfg: &Cfg) {
        self.is_cold.reset(function.block_count(), false);
        // A block is cold if it leads only to cold ones...
        for &block in cfg.order().iter().rev() {
            let edges = function.edges(block);
            self.is_cold[block] = match function.opcode(function.terminator(block)) {
                Opcode::Trap | Opcode::Unreachable => true,
                _ => !edges.is_empty() && edges.iter().all(|edge| self.is_cold[edge.target]),
            };
        }
        // ...unless that is the function's only way, as in a `main` that ends with `exit`...
        if self.is_cold[Block::ENTRY] {
            self.is_cold.reset(function.block_count(), false);
        }
        // ...or if no likely edge from a warm one leads to it.
        let mut is_reached = HandleMap::filled(function.block_count(), false);
        is_reached[Block::ENTRY] = true;
        for &block in cfg.order() {
            self.is_cold[block] |= !is_reached[block];
            if !self.is_cold[block] {
                let edges = function.edges(block);
                let total: u64 = edges.iter().map(|edge| u64::from(edge.weight)).sum();
                for edge in edges {
                    is_reached[edge.target] |= u64::from(edge.weight) * UNLIKELY * edges.len() as u64 / 2 >= total;
                }
            }
        }
    }
}
