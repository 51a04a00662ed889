//! Copies blocks within a function, and repairs SSA afterwards.

use super::Mapping;
use super::snapshots::Snapshots;
use crate::{Context, Preserved};
use luffer_ir::{
    Assignment, Block, Cfg, Definition, Dominators, Function, HandleMap, Inst, InstData, Location, Opcode, Reaching,
    SsaBuilder, Value,
};
use std::sync::Arc;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Original {
    /// The region that defines it, or `NONE`.
    region: u32,
    /// What stands for it in the latest copy.
    copy: Value,
    /// Its variable, once it is found to be used outside.
    variable: u32,
}

/// Copies blocks within a function, and repairs SSA afterwards. Using it again reuses the memory.
///
/// A copied value has several definitions. The blocks that are copied together form a *region*. Inside it, and inside
/// each copy, a use means the definition there; any other use gets whichever definition ran last. A pass copies all
/// its regions, which must not overlap, and then repairs once, so that its cost does not grow with their number.
#[derive(Default)]
pub struct Copier {
    values: HandleMap<Value, Original>,
    /// Each block's region, and its latest copy.
    blocks: HandleMap<Block, (u32, Block)>,
    region_count: u32,
    /// An extension of a parameter is computed again where it is used, and not carried there, so that a counter stays
    /// one value. This is right only where whole blocks are copied.
    pub(crate) repeats_extensions: bool,
    /// An original, a block, and the value that stands for the original from the start of that block.
    definitions: Vec<(Value, Block, Value)>,
    reads: Vec<(u32, Block, Value)>,
    ssa: SsaBuilder,
    snapshots: Snapshots,
}

/// A block's parameters and results.
fn defined_in(function: &Function, block: Block) -> impl Iterator<Item = Value> {
    function.parameters(block).iter().copied().chain(function.insts(block).flat_map(|inst| function.results(inst)))
}

impl Mapping for Copier {
    #[inline]
    fn source<'a>(&'a self, target: &'a Function) -> &'a Function {
        target
    }

    #[inline]
    fn value(&mut self, original: Value, _: &mut Function) -> Value {
        Copier::value(self, original)
    }

    #[inline]
    fn block(&self, original: Block) -> Block {
        Copier::block(self, original)
    }

    #[inline]
    fn location(&mut self, original: Location, _: &mut Function) -> Location {
        original
    }

    #[inline]
    fn define(&mut self, original: Value, copy: Value) {
        self.substitute(original, copy);
    }
}

impl Copier {
    /// Makes these blocks the region that the following copies are of.
    pub fn start_region(&mut self, function: &Function, blocks: &[Block]) {
        if self.region_count == 0 {
            self.values.clear();
            self.blocks.clear();
        }
        self.values.grow(function.value_count(), Original { region: NONE, copy: Value(NONE), variable: NONE });
        self.blocks.grow(function.block_count(), (NONE, Block::ENTRY));
        self.region_count += 1;
        for &block in blocks {
            self.blocks[block].0 = self.region_count;
            for value in defined_in(function, block) {
                self.values[value].region = self.region_count;
                self.definitions.push((value, block, value));
            }
        }
    }

    /// What stands for a value in the latest copy.
    #[inline]
    pub fn value(&self, value: Value) -> Value {
        self.values.get(value).filter(|original| original.region == self.region_count).map_or(value, |each| each.copy)
    }

    /// Makes `copy` stand for one of the region's values in the instructions that are copied next.
    pub fn substitute(&mut self, original: Value, copy: Value) {
        self.values[original].copy = copy;
    }

    /// The latest copy of one of the region's blocks. Any other block stands for itself.
    pub fn block(&self, block: Block) -> Block {
        self.blocks.get(block).filter(|&&(region, _)| region == self.region_count).map_or(block, |&(_, copy)| copy)
    }

    /// Notes that a parameter or result of `block` is another definition of one of the region's values.
    pub fn redefine(&mut self, original: Value, block: Block, value: Value) {
        self.definitions.push((original, block, value));
    }

    /// Copies the region, whose blocks each follow their dominators. Edges within it lead to the copies, and the others
    /// where they did. Nothing leads to the copy yet.
    pub fn copy(&mut self, function: &mut Function, blocks: &[Block]) {
        debug_assert!(blocks.iter().all(|&block| self.blocks[block].0 == self.region_count), "not the latest region");
        blocks.iter().for_each(|&block| self.blocks[block].1 = function.add_block());
        for &block in blocks {
            super::copy_parameters(self, block, function);
            super::copy_body(self, block, function);
            let copy = self.block(block);
            defined_in(function, block)
                .for_each(|original| self.redefine(original, copy, Copier::value(self, original)));
        }
        if function.bindings.is_some() {
            let copies = Vec::from_iter(blocks.iter().flat_map(|&block| function.insts(self.block(block))));
            self.rename_snapshots(function, &copies);
        }
    }

    /// A copy of one of the region's instructions, in no block yet.
    pub fn copy_inst(&mut self, function: &mut Function, inst: Inst) -> Inst {
        let copy = super::copy_inst(self, inst, function);
        if function.bindings.is_some() {
            self.rename_snapshots(function, &[copy]);
        }
        copy
    }

    /// Makes debuggers show the values of the latest copy at some of its instructions.
    fn rename_snapshots(&mut self, function: &mut Function, copies: &[Inst]) {
        let Self { values, region_count, snapshots, .. } = self;
        snapshots.rename(function, copies, |value| match values.get(value) {
            Some(original) if original.region == *region_count => Some(original.copy).filter(|copy| copy.0 != NONE),
            _ => Some(value),
        });
    }

    /// Gives each use outside a region the definition that reaches it, and leaves the graph's analyses fresh.
    pub fn repair(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if std::mem::take(&mut self.region_count) == 0 {
            return Preserved::Everything;
        }
        context.invalidate(Preserved::Nothing);
        self.repair_along(function, &context.analysis::<Cfg>(function), |function| context.analysis(function));
        Preserved::Graph
    }

    /// As [`Copier::repair`], where there is no pass to keep analyses for.
    pub fn repair_outside_passes(&mut self, function: &mut Function) {
        if std::mem::take(&mut self.region_count) > 0 {
            let cfg = Cfg::new(function);
            self.repair_along(function, &cfg, |_| Arc::new(Dominators::new(&cfg)));
        }
    }

    fn repair_along(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        dominators: impl FnOnce(&Function) -> Arc<Dominators>,
    ) {
        cfg.order().iter().for_each(|&block| self.find_reads(function, block));
        if function.bindings.is_some() {
            self.ssa.keep_joins();
        }
        for &(original, block, value) in &self.definitions {
            if self.values[original].variable != NONE {
                self.ssa.write(self.values[original].variable, block, value);
            }
        }
        if !self.reads.is_empty() {
            self.reads.drain(..).for_each(|(variable, block, value)| self.ssa.read(variable, block, value));
            self.ssa.finish(function, cfg, &dominators(function));
        }
        if function.bindings.is_some() {
            self.repair_snapshots(function, cfg);
        }
        self.definitions.clear();
    }

    /// Does for debuggers what has been done for uses, with the parameters that those have needed.
    fn repair_snapshots(&mut self, function: &mut Function, cfg: &Cfg) {
        let joins = self.ssa.take_joins();
        // The variables that have no use outside take the numbers after the others.
        let numbers = self.definitions.iter().map(|it| self.values[it.0].variable).filter(|&number| number != NONE);
        let mut unused = numbers.max().map_or(0, |last| last + 1)..;
        let mut assignments = joins;
        for &(original, block, value) in &self.definitions {
            let variable = &mut self.values[original].variable;
            if *variable == NONE {
                *variable = unused.next().expect("the range is endless");
            }
            assignments.push(Assignment { variable: *variable, block, after: None, value: Some(value) });
        }
        let Self { values, blocks, snapshots, .. } = self;
        let reaching = Reaching::new(cfg, &assignments);
        let own = |block| blocks.get(block).map_or(NONE, |&(region, _)| region);
        snapshots.rename_by_block(
            function,
            cfg,
            |block| (reaching.class(block), own(block)),
            |block, value| match values.get(value) {
                Some(it) if it.region != NONE && it.region != own(block) => reaching.value(block, it.variable),
                _ => Some(value),
            },
        );
    }

    fn find_reads(&mut self, function: &mut Function, block: Block) {
        let own = self.blocks.get(block).map_or(NONE, |&(region, _)| region);
        let is_foreign = |original: &Original| original.region != NONE && original.region != own;
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            next = function.next(inst);
            let mut uses_foreign = false;
            function.for_each_use(inst, |value| uses_foreign |= self.values.get(value).is_some_and(is_foreign));
            if !uses_foreign {
                continue;
            }
            function.map_uses(inst, |function, value| {
                if !self.values.get(value).is_some_and(is_foreign) {
                    return value;
                }
                match self.repeated_extension(function, value) {
                    Some(mut data) => {
                        data.set_operand(0, self.read(function, block, data.operand(0)));
                        function.emit_before(inst, data, function.type_of(value))
                    }
                    None => self.read(function, block, value),
                }
            });
        }
    }

    fn repeated_extension(&self, function: &Function, value: Value) -> Option<InstData> {
        let inst = function.defining_inst(value).filter(|_| self.repeats_extensions)?;
        let data =
            Some(*function.data(inst)).filter(|data| matches!(data.opcode, Opcode::SignExtend | Opcode::ZeroExtend))?;
        (function.definition(data.operand(0)) == Definition::Parameter(function.block_of(inst))).then_some(data)
    }

    fn read(&mut self, function: &mut Function, block: Block, value: Value) -> Value {
        if self.values[value].variable == NONE {
            self.values[value].variable = self.ssa.add_variable(function.type_of(value));
        }
        let read = function.placeholder(function.type_of(value));
        self.reads.push((self.values[value].variable, block, read));
        read
    }
}
