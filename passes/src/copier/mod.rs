//! Copies code. What a copy is made of is said once, here; a [`Mapping`] says what its values and blocks become.
//!
//! [`Copier`] copies within a function and repairs SSA. [`Transplant`] copies from one function into another.

mod across;
mod snapshots;
mod within;

pub(crate) use across::{Locations, Transplant};
pub use within::Copier;

use luffer_ir::{Block, Edge, Function, Inst, Location, Opcode, Type, Value};
use smallvec::SmallVec;

/// What stands for the parts of some code in its copy.
trait Mapping {
    /// The function that has the originals, which may be the one that gets the copies.
    fn source<'a>(&'a self, target: &'a Function) -> &'a Function;
    fn value(&mut self, original: Value, target: &mut Function) -> Value;
    fn block(&self, original: Block) -> Block;
    fn location(&mut self, original: Location, target: &mut Function) -> Location;
    /// Notes the copy of a parameter or result.
    fn define(&mut self, original: Value, copy: Value);
}

/// Gives a block's copy its parameters.
fn copy_parameters(mapping: &mut impl Mapping, block: Block, target: &mut Function) {
    for index in 0..mapping.source(target).parameters(block).len() {
        let source = mapping.source(target);
        let original = source.parameters(block)[index];
        let ty = source.type_of(original);
        mapping.define(original, target.add_parameter(mapping.block(block), ty));
    }
}

/// Gives a block's copy its instructions and edges. The blocks that dominate it must have been copied.
fn copy_body(mapping: &mut impl Mapping, block: Block, target: &mut Function) {
    let (copy, mut next) = (mapping.block(block), mapping.source(target).first_inst(block));
    while let Some(inst) = next {
        next = mapping.source(target).next(inst);
        let new = copy_inst(mapping, inst, target);
        target.append(copy, new);
    }
    let mut edges = SmallVec::<[Edge; 2]>::from_slice(mapping.source(target).edges(block));
    for edge in &mut edges {
        let mut arguments = SmallVec::<[Value; 8]>::from_slice(mapping.source(target).list(edge.arguments));
        map_values(mapping, &mut arguments, target);
        (edge.target, edge.arguments) = (mapping.block(edge.target), target.add_list(&arguments));
    }
    target.set_edges(copy, &edges);
}

/// A copy of an instruction, in no block yet. It has its own operands, cases and assembly text.
#[inline]
fn copy_inst(mapping: &mut impl Mapping, inst: Inst, target: &mut Function) -> Inst {
    let mut data = *mapping.source(target).data(inst);
    if data.opcode.operand_count() == Opcode::VARIABLE {
        let mut operands = SmallVec::<[Value; 8]>::from_slice(mapping.source(target).operands(inst));
        map_values(mapping, &mut operands, target);
        let made = target.make(data.opcode, &operands);
        data = made.with_flags(data.flags()).with_detail(data.detail).with_immediate(data.immediate());
    } else {
        for index in 0..data.opcode.operand_count().into() {
            data.set_operand(index, mapping.value(data.operand(index), target));
        }
    }
    if data.opcode == Opcode::Switch {
        let cases = mapping.source(target).cases(inst).to_vec();
        data = data.with_immediate(target.case_tables.len() as u32);
        target.case_tables.push(cases);
    } else if matches!(data.opcode, Opcode::InlineAssembly | Opcode::PureAssembly) {
        let text = mapping.source(target).assembly[data.immediate() as usize].clone();
        data = data.with_immediate(target.assembly.len() as u32);
        target.assembly.push(text);
    }
    let location = mapping.location(mapping.source(target).location(inst), target);
    let (mut types, first) = (SmallVec::<[Type; 8]>::new(), target.value_count() as u32);
    for (number, result) in (first..).zip(mapping.source(target).results(inst)) {
        types.push(mapping.source(target).type_of(result));
        mapping.define(result, Value(number));
    }
    let new = target.create(data, &types, location);
    debug_assert!(types.is_empty() || target.result(new) == Value(first), "results take the next numbers");
    new
}

fn map_values(mapping: &mut impl Mapping, values: &mut [Value], target: &mut Function) {
    values.iter_mut().for_each(|value| *value = mapping.value(*value, target));
}
