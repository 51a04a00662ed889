//! The walk that replaces each vector of a width that the target does not compute on by its parts.

use super::Rules;
use super::parts::{Layout, Vector, is_short};
use super::writer::Writer;
use crate::{Bits, Block, Cfg, Cursor, Family, Function, HandleMap, Inst, Opcode, Slot, Type, Value};

/// Whether a type is a vector that a target with vectors of up to `bits` does not have.
#[inline]
pub(super) fn is_odd(ty: Type, bits: u32) -> bool {
    ty.is_vector() && !(128..=bits).contains(&ty.bits())
}

/// The operands that are computed on: all but the indices of a `shuffle`.
fn inputs(function: &Function, inst: Inst) -> &[Value] {
    let operands = function.operands(inst);
    if function.opcode(inst) == Opcode::Shuffle { &operands[..2] } else { operands }
}

fn touches_odd_width(function: &Function, inst: Inst, bits: u32) -> bool {
    inputs(function, inst).iter().copied().chain(function.results(inst)).any(|it| is_odd(function.type_of(it), bits))
}

pub(super) fn has_odd_width(function: &Function, bits: u32) -> bool {
    let mut parameters = function.all_blocks().flat_map(|block| function.parameters(block));
    let mut insts = function.all_blocks().flat_map(|block| function.insts(block));
    // The types alone are quicker to read, though some are of values that nothing uses any more.
    (0..function.value_count() as u32).any(|value| is_odd(function.type_of(Value(value)), bits))
        && (parameters.any(|&parameter| is_odd(function.type_of(parameter), bits))
            || insts.any(|inst| touches_odd_width(function, inst, bits)))
}

pub(super) fn cut(function: &mut Function, rules: &dyn Rules, scratch: &mut Option<Slot>) -> Result<(), String> {
    let (cfg, parts) = (Cfg::new(function), HandleMap::filled(function.value_count(), Vec::new()));
    let mut cutter = Cutter { function, rules, scratch, bits: rules.vector_bits(), parts };
    for block in cutter.function.all_blocks().filter(|&block| !cfg.is_reachable(block)) {
        while let Some(inst) = cutter.function.first_inst(block) {
            cutter.function.remove(inst);
        }
        cutter.function.set_terminator(block, crate::InstData::new(Opcode::Unreachable, &[]), &[]);
    }
    // In this order each value is cut before its uses are.
    for &block in cfg.order() {
        let insts: Vec<Inst> = cutter.function.insts(block).collect();
        if block == Block::ENTRY {
            cutter.cut_entry()
        } else {
            _ = cutter.cut_parameters(block, cutter.bits)
        }
        insts.into_iter().try_for_each(|inst| cutter.cut_instruction(inst))?;
        cutter.cut_edges(block);
    }
    function.resolve_aliases();
    Ok(())
}

pub(super) struct Cutter<'a> {
    pub function: &'a mut Function,
    pub rules: &'a dyn Rules,
    scratch: &'a mut Option<Slot>,
    /// The width of the widest parts.
    pub bits: u32,
    /// The parts of each value that has been cut.
    parts: HandleMap<Value, Vec<Value>>,
}

impl Cutter<'_> {
    pub fn before(&mut self, inst: Inst) -> Writer<'_> {
        Writer::new(Cursor::before(self.function, inst), self.rules, self.scratch)
    }

    pub fn parts_of(&mut self, value: Value) -> Vec<Value> {
        let (value, ty) = (self.function.resolve(value), self.function.type_of(value));
        if !is_odd(ty, self.bits) {
            return vec![value];
        }
        let Some(bits) = self.function.vector_bits(value) else { return self.parts[value].clone() };
        // A spare half repeats the other, so that a constant whose lanes are all equal stays such.
        let (layout, own) = (Layout::new(ty, self.bits), &bits.bytes()[..ty.bytes() as usize]);
        let bytes = own.repeat(if ty.bits() < layout.part.bits() { 2 } else { 1 });
        let each = bytes.chunks(layout.part.bytes() as usize);
        each.map(|part| self.function.vector_constant(layout.part, &Bits::from_bytes(part))).collect()
    }

    pub fn define(&mut self, value: Value, parts: Vec<Value>) {
        if is_odd(self.function.type_of(value), self.bits) {
            self.parts[value] = parts;
        } else {
            self.function.replace(value, parts[0]);
        }
    }

    /// Gives a block parameters of at most `bits`, and returns the old ones that this has replaced.
    pub fn cut_parameters(&mut self, block: Block, bits: u32) -> Vec<Value> {
        let (mut all, mut replaced) = (Vec::new(), Vec::new());
        for parameter in self.function.parameters(block).to_vec() {
            let ty = self.function.type_of(parameter);
            if !is_odd(ty, self.bits) {
                all.push(parameter);
                continue;
            }
            let layout = Layout::new(ty, bits);
            self.parts[parameter] = (0..layout.count).map(|_| self.function.placeholder(layout.part)).collect();
            all.extend(&self.parts[parameter]);
            replaced.push(parameter);
        }
        if !replaced.is_empty() {
            self.function.retain_parameters(block, |_| false);
            self.function.attach_parameters(block, &all);
        }
        replaced
    }

    fn cut_edges(&mut self, block: Block) {
        for edge in 0..self.function.edges(block).len() {
            let arguments = self.function.edge_arguments(block, edge);
            if arguments.iter().any(|&argument| is_odd(self.function.type_of(argument), self.bits)) {
                let arguments = arguments.to_vec();
                let parts: Vec<Value> = arguments.into_iter().flat_map(|argument| self.parts_of(argument)).collect();
                self.function.edges_mut(block)[edge].arguments = self.function.add_list(&parts);
            }
        }
    }

    fn cut_instruction(&mut self, inst: Inst) -> Result<(), String> {
        if !touches_odd_width(self.function, inst, self.bits) {
            return Ok(());
        }
        self.function.resolve_operands(inst);
        let (data, result) = (*self.function.data(inst), self.function.results(inst).next());
        match data.opcode.family() {
            Family::Variadic(_) if result.is_some_and(|it| is_short(self.function.type_of(it))) => {
                self.cut_short_argument(inst)
            }
            Family::Calling(_) | Family::Terminator(_) | Family::Variadic(_) => return self.cut_call(inst),
            _ => {
                let inputs = inputs(self.function, inst).to_vec();
                let cut = |value| Vector { ty: self.function.type_of(value), parts: self.parts_of(value) };
                let operands: Vec<Vector> = inputs.into_iter().map(cut).collect();
                let to = Layout::new(result.map_or(operands[0].ty, |result| self.function.type_of(result)), self.bits);
                let parts = self.before(inst).in_parts(&data, &operands, to);
                result.into_iter().for_each(|result| self.define(result, parts.clone()));
            }
        }
        self.function.remove(inst);
        Ok(())
    }
}
