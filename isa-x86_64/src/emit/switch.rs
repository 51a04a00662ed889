//! The instructions that a `switch` is made of.

use super::{Emitter, register};
use crate::encode::{Alu, Assembler, Condition, Label, Mem, Reg, Size, opcode};
use crate::inst::Inst;
use luffer_codegen::Site;
use luffer_codegen::switch::{Relation, Tests};

struct Switch {
    size: Size,
    value: Reg,
    /// The value can serve as an index as it is.
    is_extended: bool,
    /// Holds an offset of the value.
    index: Reg,
    /// Holds a constant or an address.
    scratch: Reg,
}

impl Emitter<'_> {
    pub(super) fn switch(&mut self, inst: &Inst, is_extended: bool, site: &Site<'_>) {
        let [value, index, scratch] = [0, 1, 2].map(|index| register(site.locations[index]));
        let switch = Switch { size: inst.opcode.size(), value, is_extended, index, scratch };
        self.switches.write(self.asm, &switch, self.environment.function, luffer_ir::Inst(inst.immediate as u32), site);
    }
}

impl Tests<Assembler> for Switch {
    type Register = Reg;

    fn offset(&self, asm: &mut Assembler, low: u64) -> Reg {
        let addend = self.size.sign_extend(low.wrapping_neg() as i64);
        let sum = match i32::try_from(addend) {
            Ok(0) => return self.value,
            Ok(addend) => Mem::at(self.value, addend),
            Err(_) => {
                asm.move_immediate(self.index, addend);
                Mem::indexed(self.index, self.value, 0)
            }
        };
        asm.binary(opcode::LEA.sized(self.size), self.index, sum);
        self.index
    }

    fn compare(&self, asm: &mut Assembler, number: Reg, relation: Relation, bound: u64) -> Condition {
        match i32::try_from(self.size.sign_extend(bound as i64)) {
            Ok(0) => asm.binary(opcode::TEST.sized(self.size), number, number),
            Ok(bound) => asm.alu_immediate(Alu::Compare, self.size, number, bound),
            Err(_) => {
                asm.move_immediate(self.scratch, bound as i64);
                asm.binary(Alu::Compare.load(self.size), number, self.scratch);
            }
        }
        match relation {
            Relation::Equal => Condition::Equal,
            Relation::AtMost => Condition::BelowEqual,
            Relation::AtLeast => Condition::AboveEqual,
            Relation::Above => Condition::Above,
        }
    }

    fn test_bit(&self, asm: &mut Assembler, index: Reg, mask: u64) -> Condition {
        asm.move_immediate(self.scratch, mask as i64);
        asm.binary(opcode::BT.wide(), index, self.scratch);
        Condition::Below
    }

    fn jump_through(&self, asm: &mut Assembler, table: Label, mut index: Reg) {
        let (target, base) = (self.index, self.scratch);
        if index == self.value && !self.is_extended {
            asm.copy(Size::Long, target, index);
            index = target;
        }
        asm.lea(base, Mem::label(table));
        asm.binary(opcode::sign_extend(Size::Long, Size::Quad), target, Mem::indexed(base, index, 2));
        asm.binary(Alu::Add.load(Size::Quad), target, base);
        if asm.marks_targets() {
            // The table cannot be written, so its targets need no marks.
            const NO_TRACK: u8 = 0x3e;
            asm.bytes(&[NO_TRACK]);
        }
        asm.unary(opcode::JUMP, target);
    }
}
