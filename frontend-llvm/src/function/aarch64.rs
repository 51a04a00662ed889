//! The intrinsics that need AArch64 instructions, which the IR has no operation for.

use super::{Made, Translator};
use luffer_ir::AssemblyRole::Output;
use luffer_ir::builder::Value;
use luffer_ir::{I32, I64, PTR, Type};

impl Translator<'_, '_> {
    /// The outer `None` means that there is no such intrinsic, and the inner no result.
    pub(super) fn aarch64_intrinsic(&mut self, words: &[&str], operands: &[Value]) -> Made<Option<Option<Value>>> {
        let b = self.b;
        Ok(Some(match (words, operands) {
            (["clear_cache", ..], [_, _]) => {
                let void = self.void().ty;
                self.call_library("__clear_cache", operands, void).map(|_| None)?
            }
            (["aarch64", name @ ("hint" | "isb" | "dmb" | "dsb")], &[option]) => {
                let option = b.constant_bits(option).ok_or("the operand must be a constant")?;
                self.machine_code(&format!("{name} #{option}"), &[], &[], &[]).first().copied()
            }
            (["debugtrap"], []) => self.machine_code("brk #0xf000", &[], &[], &[]).first().copied(),
            (["readcyclecounter" | "readsteadycounter"], []) => Some(self.system_register("cntvct_el0", I64)),
            (["thread", "pointer", ..], []) => Some(self.system_register("tpidr_el0", PTR)),
            // Bits 22 and 23 count from rounding to nearest, and C's `FLT_ROUNDS` from the mode before that.
            (["get", "rounding"] | ["flt", "rounds"], []) => {
                let mode = b.shift_right(b.convert(self.system_register("fpcr", I64), I32), b.int(I32, 22));
                Some(b.and(b.add(mode, b.int(I32, 1)), b.int(I32, 3)))
            }
            _ => return Ok(None),
        }))
    }

    fn system_register(&self, name: &str, ty: Type) -> Value {
        self.machine_code(&format!("mrs %0, {name}"), &[(Output, "r")], &[], &[ty]).value(0)
    }
}
