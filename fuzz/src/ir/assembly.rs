//! Pure assembly, which the passes merge, move and drop.

use super::Generator;
use luffer::ir::AssemblyRole::{self, EarlyOutput, Input, InputOutput, Output};
use luffer::ir::{AssemblyOperand, InlineAssembly};
use luffer::{I64, Type};

/// Texts for any x86-64 processor that take two `i64`s, with their operands.
const TEXTS: &[(&str, &[(AssemblyRole, &str)])] = &[
    ("subq %1, %0", &[(InputOutput, "r"), (Input, "r")]),
    ("xorq %1, %0", &[(InputOutput, "r"), (Input, "re")]),
    ("leaq 7(%1,%2,4), %0", &[(Output, "r"), (Input, "r"), (Input, "r")]),
    ("movq %1, %0; notq %0; addq %2, %0", &[(EarlyOutput, "r"), (Input, "r"), (Input, "r")]),
    ("mulq %2", &[(InputOutput, "a"), (Output, "d"), (Input, "r")]),
    ("cmpq %2, %1", &[(Output, "@ccb"), (Input, "r"), (Input, "r")]),
    ("paddb %1, %0", &[(InputOutput, "x"), (Input, "x")]),
];

impl Generator<'_, '_> {
    /// Up to three statements on the same values, so that some are equal and some only look so.
    pub fn pure_assembly(&mut self) {
        let inputs = [self.value(I64), self.operand(I64)];
        for _ in 0..=self.choices.below(3) {
            let (template, operands) = self.choices.pick(TEXTS);
            let outputs: Vec<Type> = operands.iter().filter(|(role, _)| role.gives_result()).map(|_| I64).collect();
            let operands = operands.iter().map(|&(role, letters)| AssemblyOperand { role, constraint: letters.into() });
            let assembly =
                InlineAssembly { template: template.into(), operands: operands.collect(), clobbers: Vec::new() };
            self.values.extend(self.b.pure_assembly(assembly, &inputs, &outputs).iter());
        }
    }
}
