//! The instructions that a `switch` is made of.

use crate::encode::opcode::*;
use crate::encode::{Assembler, Branch, Condition, Reg, immediate};
use luffer_codegen::Size;
use luffer_codegen::code::Label;
use luffer_codegen::switch::{Relation, Tests};

pub(super) struct Switch {
    pub size: Size,
    pub value: Reg,
    /// Holds an offset of the value.
    pub index: Reg,
}

impl Switch {
    /// `opcode` with a number for its second operand.
    fn with_number(&self, asm: &mut Assembler, opcode: u32, number: u64) {
        let opcode = sized(opcode, self.size);
        let word = immediate::arithmetic(opcode, self.size.sign_extend(number as i64)).unwrap_or_else(|| {
            asm.move_immediate(Reg::SCRATCH, number);
            opcode | Reg::SCRATCH.m()
        });
        asm.word(word);
    }
}

impl Tests<Assembler> for Switch {
    type Register = Reg;

    fn offset(&self, asm: &mut Assembler, low: u64) -> Reg {
        if low == 0 {
            return self.value;
        }
        self.with_number(asm, SUB | self.index.d() | self.value.n(), low);
        self.index
    }

    fn compare(&self, asm: &mut Assembler, number: Reg, relation: Relation, bound: u64) -> Branch {
        let condition = match relation {
            Relation::Equal if bound == 0 => return Branch::if_zero(self.size, number),
            Relation::Equal => Condition::EQ,
            Relation::AtMost => Condition::LS,
            Relation::AtLeast => Condition::HS,
            Relation::Above => Condition::HI,
        };
        self.with_number(asm, CMP | number.n(), bound);
        Branch::on(condition)
    }

    fn test_bit(&self, asm: &mut Assembler, index: Reg, mask: u64) -> Branch {
        let bits = Reg::SCRATCH;
        asm.move_immediate(bits, mask);
        asm.word(wide(Shift::Lsr.variable()) | bits.d() | bits.n() | index.m());
        Branch::if_clear(0, bits).negated()
    }

    fn jump_through(&self, asm: &mut Assembler, table: Label, index: Reg) {
        let (target, base) = (Reg::SCRATCH, Reg::SECOND_SCRATCH);
        asm.address_table(table);
        let entry = Transfer::load_signed(Size::Long).indexed(Extend { signed: false, from: self.size }, true);
        asm.word(entry | target.d() | base.n() | index.m());
        asm.word(wide(ADD) | target.d() | base.n() | target.m());
        asm.word(BR | target.n());
    }
}
