//! The built-in functions that read or disturb the processor's own state, each as a line of assembly.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, AssemblyRole, I32, I64, PTR};

use super::Lowering;
use crate::ast::Machine;
use crate::target::Architecture::{Aarch64, X86};

impl Lowering<'_, '_> {
    #[cold]
    pub(super) fn machine(&self, what: Machine) -> Value {
        let b = self.b;
        match (what, self.options.target.architecture) {
            (Machine::Breakpoint, X86) => self.instruction("int3", None, ""),
            (Machine::Breakpoint, Aarch64) => self.instruction("brk #0xf000", None, ""),
            (Machine::ThreadPointer, X86) => self.instruction("movq %%fs:0, %0", Some(("r", PTR)), ""),
            (Machine::ThreadPointer, Aarch64) => self.instruction("mrs %0, tpidr_el0", Some(("r", PTR)), ""),
            (Machine::CycleCounter, X86) => {
                self.instruction("rdtsc; shlq $32, %%rdx; orq %%rdx, %%rax", Some(("a", I64)), "rdx")
            }
            (Machine::CycleCounter, Aarch64) => self.instruction("mrs %0, cntvct_el0", Some(("r", I64)), ""),
            (Machine::SaveRegisters, X86) => self.instruction("", None, "rbx r12 r13 r14 r15"),
            (Machine::SaveRegisters, Aarch64) => self.instruction("", None, "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28"),
            (Machine::RoundingMode, X86) => {
                let slot = b.slot_bytes(4, 4);
                let operands = vec![ir::AssemblyOperand { role: AssemblyRole::Memory, constraint: "m".into() }];
                let assembly = ir::InlineAssembly { template: "stmxcsr %0".into(), operands, clobbers: Vec::new() };
                b.inline_assembly(assembly, &[slot], &[]);
                self.rounding_mode(b.load(I32, slot), 13, [1, 3, 2, 0])
            }
            (Machine::RoundingMode, Aarch64) => self.rounding_mode(
                b.convert(self.instruction("mrs %0, fpcr", Some(("r", I64)), ""), I32),
                22,
                [1, 2, 3, 0],
            ),
        }
    }

    fn instruction(&self, template: &str, output: Option<(&str, ir::Type)>, clobbers: &str) -> Value {
        let operand = output
            .map(|(constraint, _)| ir::AssemblyOperand { role: AssemblyRole::Output, constraint: constraint.into() });
        let (operands, clobbers) =
            (operand.into_iter().collect(), clobbers.split_whitespace().map(Into::into).collect());
        let assembly = ir::InlineAssembly { template: template.into(), operands, clobbers };
        let results = self.b.inline_assembly(assembly, &[], output.map(|(_, ty)| ty).as_slice());
        results.first().copied().unwrap_or(self.nothing)
    }

    /// `FLT_ROUNDS`, given what it is for each value of the two bits at `place` in a control register.
    fn rounding_mode(&self, control: Value, place: i64, meanings: [i64; 4]) -> Value {
        let (b, number) = (self.b, |number: i64| self.b.int(I32, number));
        let table = meanings.iter().rfold(0, |table, meaning| table << 2 | meaning);
        let twice_the_field = b.and(b.shift_right(control, number(place - 1)), number(6));
        b.and(b.shift_right(number(table), twice_the_field), number(3))
    }
}
