//! `sink`: moves a computation down into the one arm of a branch that uses it.
//!
//! **Needs** `dce`. **Guarantees** that nothing runs more often than before: an instruction only passes into a block
//! with a single way in, and a load passes no write. **Costs** one backward walk.

use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Dominators, Function, HandleMap, Inst, Opcode, Value};

/// How many branches an instruction may pass, and how many edges each may have.
const MOST_STEPS: usize = 6;
const MOST_EDGES: usize = 32;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Sink {
    /// The least and greatest number, in the dominator tree's preorder, of the blocks that use each value.
    users: HandleMap<Value, (u32, u32)>,
    writes: HandleMap<Block, bool>,
}

impl FunctionPass for Sink {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        if cfg.order().len() == 1 {
            return Preserved::Everything;
        }
        let dominators = context.analysis::<Dominators>(function);
        self.users.reset(function.value_count(), (u32::MAX, 0));
        self.writes.reset(function.block_count(), false);
        let mut changed = false;
        for &block in cfg.order().iter().rev() {
            let mut cursor = function.last_inst(block);
            while let Some(inst) = cursor {
                cursor = function.previous(inst);
                self.writes[block] |= function.data(inst).writes_memory();
                let is_fixed = super::raises_flag(function, context, function.opcode(inst));
                let target = if is_fixed { block } else { self.destination(function, &cfg, &dominators, inst) };
                if let Some(first) = function.first_inst(target).filter(|_| target != block) {
                    function.move_before(first, inst);
                    changed = true;
                }
                let number = dominators.subtree(target).start as u32;
                function.for_each_use(inst, |value| {
                    let (least, greatest) = self.users[value];
                    self.users[value] = (least.min(number), greatest.max(number));
                });
            }
        }
        Preserved::Graph.when(changed)
    }
}

impl Sink {
    #[inline]
    fn destination(&self, function: &Function, cfg: &Cfg, dominators: &Dominators, inst: Inst) -> Block {
        let mut block = function.block_of(inst);
        if !function.data(inst).is_removable() || function.results(inst).len() != 1 {
            return block;
        }
        let (least, greatest) = self.users[function.result(inst)];
        for _ in 0..MOST_STEPS {
            let is_held = function.opcode(inst) == Opcode::Load && self.writes[block];
            if least as usize <= dominators.subtree(block).start || is_held || function.edges(block).len() > MOST_EDGES
            {
                break;
            }
            let holds_all_users = |target: &Block| {
                let subtree = dominators.subtree(*target);
                subtree.contains(&(least as usize)) && subtree.contains(&(greatest as usize))
            };
            match function.edges(block).iter().map(|edge| edge.target).find(holds_all_users) {
                Some(target) if cfg.predecessors(target).len() == 1 => block = target,
                _ => break,
            }
        }
        block
    }
}
