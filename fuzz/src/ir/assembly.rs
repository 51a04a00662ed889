//! Pure assembly, which the passes merge, move and drop, and assembly that jumps.

use super::Generator;
use luffer::ir::AssemblyRole::{self, EarlyOutput, Input, InputOutput, Output};
use luffer::ir::{AssemblyOperand, InlineAssembly};
use luffer::{Block, I64, Type};

/// A text for any processor of its kind that takes two `i64`s, with its operands.
type Text = (&'static str, &'static [(AssemblyRole, &'static str)]);

const X86_64: &[Text] = &[
    ("subq %1, %0", &[(InputOutput, "r"), (Input, "r")]),
    ("xorq %1, %0", &[(InputOutput, "r"), (Input, "re")]),
    ("leaq 7(%1,%2,4), %0", &[(Output, "r"), (Input, "r"), (Input, "r")]),
    ("movq %1, %0; notq %0; addq %2, %0", &[(EarlyOutput, "r"), (Input, "r"), (Input, "r")]),
    ("mulq %2", &[(InputOutput, "a"), (Output, "d"), (Input, "r")]),
    ("cmpq %2, %1", &[(Output, "@ccb"), (Input, "r"), (Input, "r")]),
    ("paddb %1, %0", &[(InputOutput, "x"), (Input, "x")]),
];

const AARCH64: &[Text] = &[
    ("sub %0, %0, %1", &[(InputOutput, "r"), (Input, "r")]),
    ("eor %0, %0, %1", &[(InputOutput, "r"), (Input, "rL")]),
    ("add %0, %1, %x2, lsl #2", &[(Output, "r"), (Input, "r"), (Input, "rZ")]),
    ("mvn %0, %1; add %0, %0, %2", &[(EarlyOutput, "r"), (Input, "r"), (Input, "r")]),
    ("umulh %1, %0, %2; mul %0, %0, %2", &[(InputOutput, "r"), (EarlyOutput, "r"), (Input, "r")]),
    ("cmp %1, %2", &[(Output, "@cclo"), (Input, "r"), (Input, "r")]),
    ("fmov %d0, %d1", &[(InputOutput, "w"), (Input, "w")]),
];

/// These may jump to either of two labels, and give one result on every way.
const X86_64_JUMPS: &[Text] = &[
    ("subq %1, %0; jb %l0; js %l1", &[(InputOutput, "r"), (Input, "re")]),
    (
        "movq %1, %0; testb $1, %b0; jz %l1; .rept 2; addq %2, %0; .endr; jc %l0",
        &[(EarlyOutput, "r"), (Input, "r"), (Input, "r")],
    ),
    ("leaq 1f(%%rip), %%rcx; xorq %1, %0; jmp *%%rcx; jmp %l0; 1: jp %l1", &[(InputOutput, "a"), (Input, "d")]),
];

const AARCH64_JUMPS: &[Text] = &[
    ("subs %0, %0, %1; b.lo %l0; b.mi %l1", &[(InputOutput, "r"), (Input, "r")]),
    (
        "mov %0, %1; tbz %0, #0, %l1; .rept 2; add %0, %0, %2; .endr; cbz %0, %l0",
        &[(EarlyOutput, "r"), (Input, "r"), (Input, "r")],
    ),
    ("adr x1, 1f; eor %0, %0, %1; br x1; b %l0; 1: tbnz %0, #3, %l1", &[(InputOutput, "r"), (Input, "r")]),
];

fn statement((template, operands): Text) -> InlineAssembly {
    let operands = operands.iter().map(|&(role, letters)| AssemblyOperand { role, constraint: letters.into() });
    InlineAssembly { template: template.into(), operands: operands.collect(), clobbers: Vec::new() }
}

impl Generator<'_, '_> {
    /// Ends the block with assembly that goes to one of three.
    pub fn assembly_goto(&mut self, [next, labels @ ..]: [Block; 3]) {
        let inputs = [self.value(I64), self.operand(I64)];
        let mut assembly = statement(self.choices.pick(if crate::IS_X86 { X86_64_JUMPS } else { AARCH64_JUMPS }));
        assembly.clobbers.push(if crate::IS_X86 { "rcx" } else { "x1" }.into());
        self.values.extend(self.b.assembly_goto(assembly, &inputs, &[I64], next, &labels));
    }

    /// Up to three statements on the same values, so that some are equal and some only look so.
    pub fn pure_assembly(&mut self) {
        let inputs = [self.value(I64), self.operand(I64)];
        for _ in 0..=self.choices.below(3) {
            let (template, operands) = self.choices.pick(if crate::IS_X86 { X86_64 } else { AARCH64 });
            let outputs: Vec<Type> = operands.iter().filter(|(role, _)| role.gives_result()).map(|_| I64).collect();
            self.values.extend(self.b.pure_assembly(statement((template, operands)), &inputs, &outputs).iter());
        }
    }
}
