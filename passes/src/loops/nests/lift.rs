//! Takes instructions whose results do not change to before the nest.
//!
//! `hoist` has left those that are behind a guard, or that a store might change: the address and size of a matrix in a
//! struct, say. Such a load is *watched*: its bytes join the arrays that must be apart from all that is written.

use super::checks::Prelude;
use super::read::Reader;
use super::tree::Access;
use crate::analysis::Aliases;
use luffer_ir::{Block, Inst, InstData, Opcode, Value};

/// How many instructions before a nest are searched for a load.
const MOST_LOOKED_BACK: usize = 32;

impl Reader<'_> {
    /// An instruction with its operands resolved, if they do not change in the nest.
    fn invariant_form(&self, inst: Inst) -> Option<InstData> {
        let mut data = *self.indices.function.data(inst);
        (data.opcode == Opcode::Load || self.is_computation(inst)).then_some(())?;
        for index in 0..data.opcode.operand_count().into() {
            let operand = self.indices.resolve(data.operand(index));
            self.indices.is_outside(operand).then(|| data.set_operand(index, operand))?;
        }
        Some(data)
    }

    /// A value that has been lifted, and that this one repeats.
    pub(super) fn lifted_twin(&self, value: Value) -> Option<Value> {
        let function = self.indices.function;
        let data = self.invariant_form(function.defining_inst(value)?)?;
        let mut twins = self.indices.assumptions.prelude.iter().filter_map(|&earlier| match earlier {
            Prelude::Lifted(other, same) if same == data => Some(function.result(other)),
            _ => None,
        });
        twins.find(|&twin| function.type_of(twin) == function.type_of(value))
    }

    /// `None` if the instruction stays.
    pub(super) fn lift(&mut self, inst: Inst) -> Option<()> {
        let (function, data) = (self.indices.function, self.invariant_form(inst)?);
        let result = function.result(inst);
        if let Some(twin) = self.lifted_twin(result) {
            self.indices.twins.insert(result, twin);
            return Some(());
        }
        // Until the watch has been tested, a store may have sent the old nest another way.
        let has_stored = self.indices.model.accesses.iter().any(|access| access.is_store);
        let was_read = data.opcode == Opcode::Load && self.was_just_read(inst, &data);
        (was_read || (self.is_sure && (!has_stored || self.indices.model.watched.is_empty()))).then_some(())?;
        if data.opcode == Opcode::Load && self.may_change(inst) {
            let ty = function.type_of(result);
            (self.may_watch && (was_read || !has_stored) && !ty.is_float() && !ty.is_vector()).then_some(())?;
            let access = self.read_access(inst, result)?;
            self.indices.model.watched.push(access);
        }
        self.indices.assumptions.prelude.push(Prelude::Lifted(inst, data));
        self.indices.lifted.push(result);
        Some(())
    }

    /// Whether the same load ran just before the nest, as the copy of a rotated test does, so that it cannot fault.
    fn was_just_read(&self, load: Inst, data: &InstData) -> bool {
        let (function, nest) = (self.indices.function, self.indices.nest);
        let above = |&block: &Block| if let [only] = nest.cfg.predecessors(block) { Some(only.block) } else { None };
        let blocks = std::iter::successors(Some(nest.preheader(self.indices.root)), above);
        let insts = blocks.flat_map(|block| function.insts_backward(block)).take(MOST_LOOKED_BACK);
        let ty = |inst: Inst| function.type_of(function.result(inst));
        let mut unchanged =
            insts.take_while(|&it| function.opcode(it) == Opcode::Store || !function.data(it).writes_memory());
        unchanged.any(|earlier| function.data(earlier) == data && ty(earlier) == ty(load))
    }

    fn may_change(&self, load: Inst) -> bool {
        let (function, nest, root) = (self.indices.function, self.indices.nest, self.indices.root);
        let aliases = self.context.analysis::<Aliases>(function);
        let place = |inst| aliases.place_in_loop(function, inst, |block| nest.loops.contains(root, block));
        let mut stores = nest.insts(function, root).filter(|&inst| function.opcode(inst) == Opcode::Store);
        stores.any(|store| aliases.objects_may_overlap(&place(store), &place(load)))
    }

    /// Whether a watched load is in an array that is written, where no test of bases can keep it apart.
    pub(super) fn watches_in_vain(&self) -> bool {
        let accesses = &self.indices.model.accesses;
        let is_written = |watched: &Access| accesses.iter().any(|other| other.is_store && other.base == watched.base);
        self.indices.model.watched.iter().any(|&watched| is_written(&accesses[watched]))
    }
}
