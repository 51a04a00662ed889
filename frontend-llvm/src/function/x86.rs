//! The intrinsics that need x86 instructions, which the IR has no operation for. This is the reader's table for that
//! target, with `attributes/processor.rs`.

use super::{Made, Translator, Typed};
use crate::types::TypeId;
use luffer_ir::AssemblyRole::{Memory, Output};
use luffer_ir::builder::Value;
use luffer_ir::{I16, I32, I64, PTR};

impl Translator<'_, '_> {
    /// One of `llvm.x86.*`, from the table that C's intrinsics are in.
    pub(super) fn shared_intrinsic(&mut self, words: &[&str], operands: &[Value], ty: TypeId) -> Made<Option<Typed>> {
        let results = self.context.types.parts(ty)?;
        let values = luffer_intrinsics::llvm(self.b, words, operands, &results).transpose()?;
        Ok(values.map(|values| Typed { ty, parts: values.into_iter().collect() }))
    }

    /// The outer `None` means that there is no such intrinsic, and the inner no result.
    pub(super) fn x86_intrinsic(&self, words: &[&str], operands: &[Value]) -> Option<Option<Value>> {
        let b = self.b;
        Some(match (words, operands) {
            // The processor keeps its instruction cache coherent.
            (["clear_cache", ..], _) => None,
            (["x86", "sse", name @ ("ldmxcsr" | "stmxcsr")], [_]) => {
                self.machine_code(&format!("{name} %0"), &[(Memory, "m")], operands, &[]).first().copied()
            }
            (["debugtrap"], []) => self.machine_code("int3", &[], &[], &[]).first().copied(),
            (["readcyclecounter"], []) => {
                let halves = self.machine_code("rdtsc", &[(Output, "a"), (Output, "d")], &[], &[I64, I64]);
                Some(b.or(halves.value(0), b.shift_left(halves.value(1), b.int(I64, 32))))
            }
            (["thread", "pointer", ..], []) => {
                Some(self.machine_code("mov %%fs:0, %0", &[(Output, "r")], &[], &[PTR]).value(0))
            }
            (["get", "rounding"] | ["flt", "rounds"], []) => Some(self.rounding_mode()),
            _ => return None,
        })
    }

    /// C's `FLT_ROUNDS`, from bits 10 and 11 of the x87 control word.
    fn rounding_mode(&self) -> Value {
        /// Two bits for each of the processor's modes: to nearest, down, up and towards zero, from the lowest.
        const NUMBERS: i64 = 0b00_10_11_01;
        let (b, word) = (self.b, self.b.slot(I16));
        self.machine_code("fnstcw %0", &[(Memory, "m")], &[word], &[]);
        let position = b.and(b.shift_right(b.convert(b.load(I16, word), I32), b.int(I32, 9)), b.int(I32, 6));
        b.and(b.shift_right(b.int(I32, NUMBERS), position), b.int(I32, 3))
    }
}
