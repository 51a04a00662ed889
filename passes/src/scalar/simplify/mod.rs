//! `simplify`: folding, value numbering, load elimination and store forwarding, in one walk down the dominator tree.
//!
//! **Needs** nothing. **Guarantees** that each instruction was folded with all that dominates it already simplified,
//! and with what the branches on the way to it say; that decided branches are jumps; that nothing follows a call that
//! never returns; and that a parameter which gets one value on every live edge is gone. It leaves unused instructions
//! to `dce`, and empty blocks to `simplify-cfg`.
//! **Costs** one visit of each instruction, and a bounded search for each load that has an earlier access.

mod access;
mod memory;
mod parameters;

use super::fold::{Folded, Folder};
use super::numbers::Numbers;
use crate::analysis::Aliases;
use crate::analysis::Facts;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{
    Block, Cfg, Dominators, Effect, Family, Function, HandleMap, Inst, InstData, Opcode, PTR, Predecessor, TypeRule,
    Value,
};
use memory::{Memory, Write};

/// Blocks with more parameters than this are not searched for equal ones, which is quadratic.
const MOST_COMPARED_PARAMETERS: usize = 12;

/// Which of a block's edges can be taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exits {
    Unvisited,
    None,
    Only(u32),
    /// None, since this call never returns.
    StopsAt(Inst),
    All,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Simplify {
    lowers: bool,
    facts: Facts,
    numbers: Numbers,
    memory: Memory,
    exits: HandleMap<Block, Exits>,
    /// For each depth in the tree, the lengths of the three tables when the walk was last about to enter it.
    scopes: Vec<[usize; 3]>,
    live_edges: Vec<Predecessor>,
    kept: Vec<bool>,
}

impl Simplify {
    /// The variant that also turns divisions by constants into multiplications, and the like.
    pub(crate) fn lowering() -> Self {
        Self { lowers: true, ..Self::default() }
    }
}

impl FunctionPass for Simplify {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let (cfg, dominators) = (context.analysis::<Cfg>(function), context.analysis::<Dominators>(function));
        let aliases = context.analysis::<Aliases>(function);
        let Self { lowers, facts, numbers, memory, exits, scopes, live_edges, kept } = self;
        numbers.reset(function);
        memory.reset(function);
        facts.truncate(0);
        exits.reset(function.block_count(), Exits::Unvisited);
        scopes.clear();
        let at = function.terminator(Block::ENTRY);
        let folder = Folder { function, context, facts, numbers, at, lowers: *lowers, depth: 0 };
        let (cfg, aliases, block) = (&*cfg, &*aliases, Block::ENTRY);
        let mut walk =
            Walk { folder, memory, cfg, aliases, exits, live_edges, kept, struct_bases: None, block, changed: false };
        for &block in dominators.preorder() {
            walk.enter_scope(scopes, dominators.depth(block) as usize);
            walk.visit_block(block, &dominators);
        }
        walk.finish()
    }
}

struct Walk<'a> {
    folder: Folder<'a>,
    memory: &'a mut Memory,
    cfg: &'a Cfg,
    aliases: &'a Aliases,
    exits: &'a mut HandleMap<Block, Exits>,
    live_edges: &'a mut Vec<Predecessor>,
    kept: &'a mut Vec<bool>,
    /// The pointers that fields are reached from, sorted. They are found when first needed.
    struct_bases: Option<Vec<Value>>,
    block: Block,
    changed: bool,
}

impl Walk<'_> {
    fn enter_scope(&mut self, scopes: &mut Vec<[usize; 3]>, depth: usize) {
        if let Some(&[facts, numbers, records]) = scopes.get(depth) {
            self.folder.facts.truncate(facts);
            self.folder.numbers.table.truncate(numbers);
            self.memory.records.truncate(records);
            scopes.truncate(depth + 1);
        } else {
            scopes.push([self.folder.facts.len(), self.folder.numbers.table.len(), self.memory.records.len()]);
        }
    }

    fn visit_block(&mut self, block: Block, dominators: &Dominators) {
        self.block = block;
        self.memory.enter(block);
        if block == Block::ENTRY || self.arrive(dominators) {
            let mut cursor = self.folder.function.first_inst(block);
            while let Some(inst) = cursor.filter(|_| self.exits[block] == Exits::Unvisited) {
                cursor = self.folder.function.next(inst);
                self.visit(inst);
            }
        } else {
            self.exits[block] = Exits::None;
        }
        self.memory.leave(block);
    }

    /// Takes in what the block's incoming edges say. False if none of them can be taken.
    fn arrive(&mut self, dominators: &Dominators) -> bool {
        self.live_edges.clear();
        let (mut entrances, mut entrance) = (0, None);
        for &edge in self.cfg.predecessors(self.block) {
            match self.exits[edge.block] {
                Exits::None | Exits::StopsAt(_) => continue,
                Exits::Only(taken) if taken != edge.edge => continue,
                Exits::Unvisited if dominators.dominates(self.block, edge.block) => {}
                Exits::Unvisited => entrances += 1,
                _ => (entrances, entrance) = (entrances + 1, Some(edge)),
            }
            self.live_edges.push(edge);
        }
        if entrance.is_some() && !self.folder.function.parameters(self.block).is_empty() {
            self.merge_parameters();
            self.narrow_parameters();
        }
        if let (1, Some(edge)) = (entrances, entrance) {
            let (function, module) = (&*self.folder.function, self.folder.context.module);
            self.folder.facts.assume_edge(function, edge);
            if let &[first, latch] = &self.live_edges[..]
                && first == edge
            {
                self.folder.facts.assume_counters(function, module, (self.cfg, dominators), [edge, latch]);
            }
        }
        entrances > 0
    }

    /// Replaces each parameter that gets only one value besides itself, or the same values as an earlier one.
    fn merge_parameters(&mut self) {
        let (function, block) = (&mut *self.folder.function, self.block);
        let count = function.parameters(block).len();
        self.kept.clear();
        for index in 0..count {
            let parameter = function.parameters(block)[index];
            let arguments = |index: usize| {
                let function = &*function;
                self.live_edges
                    .iter()
                    .map(move |edge| function.resolve(function.edge_arguments(edge.block, edge.edge as usize)[index]))
            };
            let mut others = arguments(index).filter(|&argument| argument != parameter);
            let only = others.next().filter(|&first| others.all(|argument| argument == first));
            let same = only.or_else(|| {
                let mut earlier = 0..if count <= MOST_COMPARED_PARAMETERS { index } else { 0 };
                let twin = earlier.find(|&other| self.kept[other] && arguments(other).eq(arguments(index)))?;
                Some(function.parameters(block)[twin])
            });
            drop(others);
            same.inspect(|&value| function.replace(parameter, value));
            self.kept.push(same.is_none());
        }
        if self.kept.contains(&false) {
            self.changed = true;
            super::retain_parameters(function, self.cfg, block, self.kept);
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst) {
        self.folder.at = inst;
        self.update_operands(inst);
        match self.folder.function.opcode(inst) {
            Opcode::Load => self.load(inst),
            Opcode::Store => self.store(inst),
            Opcode::Call => self.call(inst),
            Opcode::Copy | Opcode::Fill => self.block_write(inst),
            Opcode::MaskedLoad | Opcode::MaskedStore => self.masked_access(inst),
            Opcode::Gather => self.gather(inst),
            Opcode::Prefetch => {}
            Opcode::Restrict => self.restrict(inst),
            opcode if matches!(opcode.family(), Family::IntegerCompound(_)) && !self.gives_vector(inst) => {
                self.expand(inst)
            }
            opcode => match opcode.effect() {
                Effect::Pure | Effect::Trap => self.compute(inst),
                Effect::Opaque => self.number_assembly(inst),
                Effect::Terminator => self.exits[self.block] = self.decide_exits(inst),
                Effect::Write => self.memory.write(Write::Place(self.aliases.place(self.folder.function, inst))),
                Effect::Read | Effect::Barrier => self.memory.write(Write::Barrier(inst)),
            },
        }
    }

    fn gives_vector(&self, inst: Inst) -> bool {
        self.folder.function.type_of(self.folder.function.result(inst)).is_vector()
    }

    /// The other passes know a compound operation on scalars by its parts, which fold in their turn.
    fn expand(&mut self, inst: Inst) {
        let first = self.folder.function.inst_count() as u32;
        luffer_ir::expand::expand(self.folder.function, inst).expect("each of the family has an expansion");
        self.changed = true;
        (first..self.folder.function.inst_count() as u32).for_each(|part| self.visit(Inst(part)));
    }

    /// Resolves aliases, and puts in the constants that branches have shown. Edges keep their variables, since
    /// a constant there would make a redundant parameter look needed.
    #[inline]
    fn update_operands(&mut self, inst: Inst) {
        let function = &mut *self.folder.function;
        for index in 0..function.operands(inst).len() {
            let old = function.operands(inst)[index];
            let mut new = self.folder.facts.chosen(function, self.folder.context.module, function.resolve(old));
            // A pointer that equals a number keeps its object, unless it is null.
            if let Some(bits) = self.folder.facts.bits(new)
                && !function.is_constant(new)
                && (bits == 0 || function.type_of(new) != PTR)
            {
                new = function.constant(function.type_of(new), bits.into());
            }
            if new != old {
                function.operands_mut(inst)[index] = new;
                self.changed = true;
            }
        }
    }

    fn compute(&mut self, inst: Inst) {
        let mut data = *self.folder.function.data(inst);
        let result = self.folder.function.result(inst);
        let ty = self.folder.function.type_of(result);
        if data.opcode.info().rule == TypeRule::Overflow {
            return self.compute_with_overflow(inst);
        }
        match self.folder.fold(&data, ty) {
            Some(Folded::Value(value)) => return self.replace(inst, value),
            Some(Folded::Inst(simpler)) => {
                (data, self.changed) = (simpler, true);
                *self.folder.function.data_mut(inst) = simpler;
            }
            None => {}
        }
        match self.folder.find_number(&data, ty) {
            Some(value) => self.replace(inst, value),
            None => self.folder.add_number(&data, result),
        }
    }

    fn compute_with_overflow(&mut self, inst: Inst) {
        let (data, result) = (*self.folder.function.data(inst), self.folder.function.result(inst));
        let ty = self.folder.function.type_of(result);
        let numbered = |folder: &Folder<'_>| folder.find_number(&data, ty).map(|value| [value, Value(value.0 + 1)]);
        let Some([value, flag]) = self.folder.fold_overflow(&data, ty).or_else(|| numbered(&self.folder)) else {
            return self.folder.add_number(&data, result);
        };
        self.folder.function.replace(Value(result.0 + 1), flag);
        self.replace(inst, value);
    }

    fn number_assembly(&mut self, inst: Inst) {
        let Some(first) = self.folder.number_assembly(inst) else { return };
        for (result, earlier) in self.folder.function.results(inst).zip(first.0..) {
            self.folder.function.replace(result, Value(earlier));
        }
        self.remove(inst);
    }

    fn decide_exits(&self, terminator: Inst) -> Exits {
        let function = &*self.folder.function;
        let data = function.data(terminator);
        let bits = || function.unsigned_constant(data.operand(0));
        // A comparison in this block has been folded with the same facts.
        let holds = || {
            let is_earlier = function.defining_block(data.operand(0)) != Some(self.block);
            is_earlier.then(|| self.folder.facts.holds(function, self.folder.context.module, data.operand(0)))?
        };
        match data.opcode {
            Opcode::Branch if let Some(bits) = bits() => Exits::Only((bits == 0).into()),
            Opcode::Branch if let Some(holds) = holds() => Exits::Only((!holds).into()),
            Opcode::Switch if let Some(bits) = bits() => Exits::Only(function.switch_edge(terminator, bits) as u32),
            _ => Exits::All,
        }
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        debug_assert_eq!(
            self.folder.function.type_of(self.folder.function.result(inst)),
            self.folder.function.type_of(value)
        );
        self.folder.function.replace(self.folder.function.result(inst), value);
        self.remove(inst);
    }

    fn remove(&mut self, inst: Inst) {
        self.folder.function.remove_superseded(inst);
        self.changed = true;
    }

    /// Turns decided branches into jumps, now that nothing reads the graph any more.
    fn finish(self) -> Preserved {
        let mut preserved = Preserved::Graph.when(self.changed);
        for &block in self.cfg.order() {
            let function = &mut *self.folder.function;
            match self.exits[block] {
                Exits::Only(taken) => function.set_jump(block, function.edges(block)[taken as usize]),
                Exits::StopsAt(call) => {
                    while let Some(next) = function.next(call) {
                        function.remove(next);
                    }
                    function.set_terminator(block, InstData::new(Opcode::Unreachable, &[]), &[])
                }
                _ => continue,
            };
            preserved = Preserved::Nothing;
        }
        preserved
    }
}
