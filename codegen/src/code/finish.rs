//! Makes a [`CompiledFunction`] of a draft and its records.

use super::buffer::Buffer;
use super::encoding::Encoding;
use super::records::Catch;
use crate::compiled::{CompiledFunction, FrameRecord, LandingPad, LineRecord, Relocation, TrapRecord, VariableRecord};
use luffer_ir::{Function, Holding, Home, HomeMemory};

impl<E: Encoding> Buffer<E> {
    /// Lays out the code of `function`, and moves each record to where its instruction ends up.
    pub fn finish_function(&mut self, function: &Function) -> CompiledFunction {
        let mut compiled = CompiledFunction::new(function.symbol);
        let mut layout = self.finish(&mut compiled.bytes);
        let records = &layout.buffer.records;
        compiled.code_length = layout.code_length;
        compiled.alignment = compiled.alignment.max(layout.buffer.alignment);
        compiled.jump_tables.extend(layout.jump_tables());
        compiled.stack_map = records.stack_map;
        compiled.exceptions.clone_from(&function.exceptions);
        if !records.lines.is_empty() {
            compiled.locations = function.locations.clone();
        }

        let CompiledFunction { labels, relocations, frame, traps, lines, landing_pads, .. } = &mut compiled;
        labels.extend(function.labels.iter().zip(&records.addresses).map(|(&symbol, &at)| (symbol, layout.label(at))));
        relocations.extend(records.relocations.iter().map(|&it| Relocation { offset: layout.offset(it.offset), ..it }));
        frame.extend(records.frame.iter().map(|&rule| FrameRecord { offset: layout.offset(rule.offset), ..rule }));
        traps.extend(records.traps.iter().map(|&trap| TrapRecord { offset: layout.offset(trap.offset), ..trap }));
        lines.extend(records.lines.iter().map(|&line| LineRecord { offset: layout.offset(line.offset), ..line }));
        landing_pads.extend(records.catches.iter().map(|&Catch { return_offset, pad, action }| LandingPad {
            return_offset: layout.offset(return_offset),
            pad_offset: layout.label(pad),
            action,
        }));
        compiled.annexes.extend(records.annexes.iter().map(|draft| draft.placed(&mut layout)));
        compiled
    }
}

impl CompiledFunction {
    /// Records where the function's variables are, for debuggers. `locate` gives a home's address in the finished
    /// frame, if it has one, as a register's DWARF number and an offset, and what is there.
    pub fn place_variables(
        &mut self,
        function: &Function,
        locate: impl Fn(HomeMemory, Holding) -> Option<((u16, i32), Holding)>,
    ) {
        // A variable is found through the locations, which only a function with lines keeps.
        if self.lines.is_empty() {
            return;
        }
        self.variables.extend(function.homes.iter().filter_map(|&Home { variable, holding, memory }| {
            locate(memory, holding).map(|((register, offset), holding)| VariableRecord {
                variable,
                holding,
                register,
                offset,
            })
        }));
    }
}
