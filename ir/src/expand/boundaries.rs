//! Vectors that go to other code or come from it. They travel in pieces as wide as a register, which may be wider than
//! the parts that are computed on.

use super::parts::Layout;
use super::widths::{Cutter, is_odd};
use crate::{Block, F64, HomeMemory, Inst, Opcode, Type, Value};

impl Cutter<'_> {
    fn pieces(&self, value: Value) -> Layout {
        Layout::new(self.function.type_of(value), self.rules.register_bits())
    }

    /// Defines a value by the pieces in which it has come.
    fn receive(&mut self, before: Inst, value: Value, mut parts: Vec<Value>) {
        while is_odd(self.function.type_of(parts[0]), self.bits) {
            parts = parts.iter().flat_map(|&part| self.before(before).halves(part)).collect();
        }
        self.define(value, parts);
    }

    /// The pieces in which a value goes.
    fn send(&mut self, before: Inst, value: Value) -> Vec<Value> {
        let (mut parts, count) = (self.parts_of(value), self.pieces(value).count as usize);
        while parts.len() > count {
            parts = parts.chunks(2).map(|pair| self.before(before).join([pair[0], pair[1]])).collect();
        }
        parts
    }

    pub fn cut_entry(&mut self) {
        let counts = Vec::from_iter(self.function.parameters(Block::ENTRY).iter().map(|&it| self.pieces(it).count));
        for home in &mut self.function.homes {
            if let HomeMemory::Parameter(index) = &mut home.memory {
                *index = counts[..*index as usize].iter().sum();
            }
        }
        // `roots` stays the first instruction.
        let first = self.function.insts(Block::ENTRY).find(|&inst| self.function.opcode(inst) != Opcode::Roots);
        for parameter in self.cut_parameters(Block::ENTRY, self.rules.register_bits()) {
            let pieces = self.parts_of(parameter);
            self.receive(first.expect("a block has a terminator"), parameter, pieces);
        }
    }

    /// A call of any kind, an `asm`, a `va_arg` or a `return`.
    pub fn cut_call(&mut self, inst: Inst) -> Result<(), String> {
        let (old, operands) = (*self.function.data(inst), self.function.operands(inst).to_vec());
        let results: Vec<Value> = self.function.results(inst).collect();
        if matches!(old.opcode, Opcode::InlineAssembly | Opcode::PureAssembly)
            && let Some(wide) = operands.iter().chain(&results).map(|&it| self.pieces(it)).find(|it| it.count > 1)
        {
            return Err(format!("no register of this processor holds the {} that is an operand of `asm`", wide.whole));
        }
        let operands: Vec<Value> = operands.into_iter().flat_map(|operand| self.send(inst, operand)).collect();
        let data = self.function.make(old.opcode, &operands);
        let data = data.with_flags(old.flags).with_detail(old.detail).with_immediate(old.immediate());
        if results.is_empty() {
            *self.function.data_mut(inst) = data;
            return Ok(());
        }
        let layouts = results.iter().map(|&result| self.pieces(result));
        let types: Vec<Type> = layouts.flat_map(|it| std::iter::repeat_n(it.part, it.count as usize)).collect();
        let new = self.before(inst).cursor.inst(data, &types);
        let mut pieces = self.function.results(new);
        for result in results {
            let own = pieces.by_ref().take(self.pieces(result).count as usize).collect();
            self.receive(inst, result, own);
        }
        self.function.remove(inst);
        Ok(())
    }

    /// A short vector is passed as an `f64` is.
    pub fn cut_short_argument(&mut self, inst: Inst) {
        let (data, result) = (*self.function.data(inst), self.function.result(inst));
        let (part, mut writer) = (self.pieces(result).part, self.before(inst));
        let bits = writer.cursor.value(data, F64);
        let parts = vec![writer.in_low_half(bits, part)];
        self.define(result, parts);
    }
}
