//! Copies blocks within a function, and repairs SSA afterwards.
//!
//! A copied value has several definitions. The blocks that are copied together form a *region*. Inside it, and inside
//! each copy, a use means the definition there; any other use gets whichever definition ran last. A pass copies all
//! its regions, which must not overlap, and then repairs once, so that its cost does not grow with their number.

use crate::{Context, Preserved};
use luffer_ir::{
    Block, Cfg, Definition, Dominators, Edge, Function, HandleMap, Inst, InstData, Opcode, SsaBuilder, Type, Value,
};
use smallvec::SmallVec;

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

/// The regions and copies of one run of a pass. Using it again reuses the memory.
#[derive(Default)]
pub(crate) struct Duplicator {
    values: HandleMap<Value, Original>,
    /// Each block's region, and its latest copy.
    blocks: HandleMap<Block, (u32, Block)>,
    region_count: u32,
    /// An extension of a parameter is computed again where it is used, and not carried there, so that a counter stays
    /// one value. This is right only where whole blocks are copied.
    pub(super) repeats_extensions: bool,
    /// An original, a block, and the value that stands for the original from the start of that block.
    definitions: Vec<(Value, Block, Value)>,
    reads: Vec<(u32, Block, Value)>,
    ssa: SsaBuilder,
}

impl Duplicator {
    /// Makes these blocks the region that the following copies are of.
    pub(crate) fn start_region(&mut self, function: &Function, blocks: &[Block]) {
        if self.region_count == 0 {
            self.values.clear();
            self.blocks.clear();
        }
        self.values.grow(function.value_count(), Original { region: NONE, copy: Value(NONE), variable: NONE });
        self.blocks.grow(function.block_count(), (NONE, Block::ENTRY));
        self.region_count += 1;
        for &block in blocks {
            self.blocks[block].0 = self.region_count;
            let results = function.insts(block).flat_map(|inst| function.results(inst));
            for value in function.parameters(block).iter().copied().chain(results) {
                self.values[value].region = self.region_count;
                self.definitions.push((value, block, value));
            }
        }
    }

    /// What stands for a value in the latest copy.
    #[inline]
    pub(crate) fn value(&self, value: Value) -> Value {
        self.values.get(value).filter(|original| original.region == self.region_count).map_or(value, |each| each.copy)
    }

    /// Makes `copy` stand for one of the region's values in the instructions that are copied next.
    pub(crate) fn substitute(&mut self, original: Value, copy: Value) {
        self.values[original].copy = copy;
    }

    /// The latest copy of one of the region's blocks.
    pub(crate) fn block(&self, block: Block) -> Block {
        self.blocks[block].1
    }

    /// Notes that a parameter or result of `block` is another definition of one of the region's values.
    pub(crate) fn redefine(&mut self, original: Value, block: Block, value: Value) {
        self.definitions.push((original, block, value));
    }

    /// Copies the region, whose blocks each follow their dominators. Edges within it lead to the copies.
    pub(crate) fn copy(&mut self, function: &mut Function, blocks: &[Block]) {
        blocks.iter().for_each(|&block| self.blocks[block].1 = function.add_block());
        for &block in blocks {
            let copy = self.block(block);
            for index in 0..function.parameters(block).len() {
                let parameter = function.parameters(block)[index];
                self.values[parameter].copy = function.add_parameter(copy, function.type_of(parameter));
                self.redefine(parameter, copy, self.value(parameter));
            }
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                let new = self.copy_inst(function, inst);
                function.append(copy, new);
                function.results(inst).for_each(|result| self.redefine(result, copy, self.value(result)));
                next = function.next(inst);
            }
            let mut edges = SmallVec::<[Edge; 2]>::from_slice(function.edges(block));
            for edge in &mut edges {
                edge.arguments = function.copy_list(edge.arguments, &[]);
                function.list_mut(edge.arguments).iter_mut().for_each(|value| *value = self.value(*value));
                if self.blocks.get(edge.target).is_some_and(|&(region, _)| region == self.region_count) {
                    edge.target = self.block(edge.target);
                }
            }
            function.set_edges(copy, &edges);
        }
    }

    /// A copy of one of the region's instructions, in no block yet.
    pub(crate) fn copy_inst(&mut self, function: &mut Function, inst: Inst) -> Inst {
        let old = *function.data(inst);
        let operands: SmallVec<[Value; 8]> = function.operands(inst).iter().map(|&value| self.value(value)).collect();
        let mut data = function.make(old.opcode, &operands).with_flags(old.flags).with_detail(old.detail);
        if old.opcode == Opcode::Switch {
            data = data.with_immediate(function.case_tables.len() as u32);
            function.case_tables.push(function.cases(inst).to_vec());
        } else if old.opcode.operand_count() != 3 {
            data = data.with_immediate(old.immediate());
        }
        let types: SmallVec<[Type; 8]> = function.results(inst).map(|result| function.type_of(result)).collect();
        let new = function.create(data, &types, function.location(inst));
        function.results(inst).zip(function.results(new)).for_each(|(old, new)| self.values[old].copy = new);
        new
    }

    /// Gives each use outside a region the definition that reaches it, and leaves the graph's analyses fresh.
    pub(crate) fn repair(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if std::mem::take(&mut self.region_count) == 0 {
            return Preserved::Everything;
        }
        context.invalidate(Preserved::Nothing);
        let cfg = context.analysis::<Cfg>(function);
        cfg.order().iter().for_each(|&block| self.find_reads(function, block));
        for (original, block, value) in self.definitions.drain(..) {
            if self.values[original].variable != NONE {
                self.ssa.write(self.values[original].variable, block, value);
            }
        }
        if !self.reads.is_empty() {
            self.reads.drain(..).for_each(|(variable, block, value)| self.ssa.read(variable, block, value));
            self.ssa.finish(function, &cfg, &context.analysis::<Dominators>(function));
        }
        Preserved::Graph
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
