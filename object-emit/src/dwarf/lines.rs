//! The table of source lines.

use super::{Writer, address};
use luffer_codegen::CompiledFunction;
use luffer_ir::{FileId, Location, Module};
use std::ops::Range;

/// Where the code of a place in the source starts.
pub(crate) struct Row {
    pub offset: u32,
    pub file: FileId,
    pub line: u32,
    pub column: u32,
    /// A breakpoint on the function goes here, where the parameters are in their homes.
    pub ends_prologue: bool,
}

/// Each run of code with its location. Code that has none goes with the run before it.
pub(super) fn runs(function: &CompiledFunction) -> impl Iterator<Item = (Range<u32>, Location)> {
    let located = function.lines.iter().filter(|record| record.location != Location::NONE);
    let ends = located.clone().skip(1).map(|record| record.offset).chain([function.code_length]);
    let runs = located.zip(ends).map(|(record, end)| (record.offset..end.min(function.code_length), record.location));
    runs.filter(|(code, _)| !code.is_empty())
}

/// A function's rows. The first is at its start, and has the line that declares it.
pub(crate) fn rows(module: &Module, function: &CompiledFunction) -> Vec<Row> {
    let places = runs(function).map(|(code, location)| (code.start, function.locations[location]));
    let mut places = places.map(|(offset, at)| (offset, (at.file, at.line, at.column))).peekable();
    let declared = module.symbol(function.symbol).debug.and_then(|id| module.debug_items()[id].source);
    let first = places.peek().map(|&(_, (file, line, _))| (file, line));
    let Some((file, line)) = declared.or(first) else { return Vec::new() };
    let (mut rows, mut last) = (vec![Row { offset: 0, file, line, column: 0, ends_prologue: false }], (file, line, 0));
    // Optimised code may branch before its second row. Its parameters can be read at the very start.
    if !function.places.as_ref().map_or(!function.variables.is_empty(), |places| places.is_single_pass) {
        last = places.next_if(|&(offset, _)| offset == 0).map_or(last, |(_, place)| place);
        rows.push(Row { offset: 0, file: last.0, line: last.1, column: last.2, ends_prologue: true });
    }
    for (offset, place @ (file, line, column)) in places {
        if std::mem::replace(&mut last, place) != place {
            rows.push(Row { offset, file, line, column, ends_prologue: rows.len() == 1 });
        }
    }
    rows
}

impl Writer<'_> {
    pub(super) fn add_lines(&mut self, function: &CompiledFunction) {
        let (rows, program) = (rows(self.module, function), &mut self.dwarf.unit.line_program);
        if rows.is_empty() {
            return;
        }
        program.begin_sequence(Some(address(function.symbol, 0)));
        for Row { offset, file, line, column, ends_prologue } in rows {
            let row = program.row();
            (row.address_offset, row.file, row.prologue_end) = (offset.into(), self.files[file], ends_prologue);
            (row.line, row.column) = (line.into(), column.into());
            program.generate_row();
        }
        program.end_sequence(function.code_length.into());
    }
}
