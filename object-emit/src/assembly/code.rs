//! One function as assembly: its statements, with labels, frame rules and source lines between them, and then its
//! constants, jump tables and call-site table.

use super::names::Spellings;
use super::{Writer, put};
use crate::Exceptions;
use crate::actions::Actions;
use crate::dwarf::lines::{self, Row};
use crate::unwind::CLEANUP_PERSONALITY;
use gimli::{DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use luffer_codegen::{CompiledFunction, Disassembler, FrameRule, Names, Referent};
use object::elf;
use std::collections::{BTreeMap, BTreeSet};

/// A 32-bit distance, and one to a pointer.
const RELATIVE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
const INDIRECT: u8 = DW_EH_PE_indirect.0 | RELATIVE;

/// Names the offsets of one function, and remembers which need a label.
struct Labels {
    stem: String,
    wanted: BTreeSet<u32>,
}

impl Labels {
    fn at(&mut self, offset: u32) -> String {
        self.wanted.insert(offset);
        format!("{}{offset:x}", self.stem)
    }
}

struct FunctionNames<'a, 'm>(&'a mut Labels, &'a mut Spellings<'m>);

impl Names for FunctionNames<'_, '_> {
    fn label(&mut self, offset: u32) -> String {
        self.0.at(offset)
    }

    fn referent(&mut self, referent: Referent) -> String {
        self.1.referent(referent)
    }
}

/// The parts of a function's text. At one offset, they come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Frame,
    EndOfCode,
    DataAlignment,
    Label,
    Line,
    Statement,
}

type Parts = BTreeMap<(u32, Part), String>;

fn add(parts: &mut Parts, offset: u32, part: Part, line: &str) {
    parts.entry((offset, part)).or_default().extend([line, "\n"]);
}

fn frame_directive(rule: FrameRule) -> String {
    match rule {
        FrameRule::Address(register, offset) => format!("\t.cfi_def_cfa {register}, {offset}"),
        FrameRule::AddressOffset(offset) => format!("\t.cfi_def_cfa_offset {offset}"),
        FrameRule::Saved(register, offset) => format!("\t.cfi_offset {register}, {offset}"),
        FrameRule::Restored(register) => format!("\t.cfi_restore {register}"),
        FrameRule::Remember => "\t.cfi_remember_state".into(),
        FrameRule::Recall => "\t.cfi_restore_state".into(),
    }
}

/// Adds the data after the code. Constants keep their distances from each other and their alignment, so a label
/// anywhere among them is right, and the entries of jump tables become differences of labels.
fn add_data(function: &CompiledFunction, labels: &mut Labels, parts: &mut Parts) {
    let (end, bytes) = (function.bytes.len() as u32, &function.bytes);
    let Some(&start) = labels.wanted.range(function.code_length..end).next() else { return };
    let alignment = start.trailing_zeros().min(function.alignment.ilog2());
    add(parts, start, Part::DataAlignment, &format!("\t.p2align {alignment}"));
    let tables =
        function.jump_tables.iter().flat_map(|table| table.clone().step_by(4).map(|entry| (entry, table.start)));
    let tables: BTreeMap<u32, u32> = tables.collect();
    for (offset, word) in (start..).step_by(4).zip(bytes[start as usize..].chunks(4)) {
        let value = word.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        let text = match tables.get(&offset) {
            Some(&table) => format!("\t.long {}-{}", labels.at(table.wrapping_add(value)), labels.at(table)),
            None => format!("\t.long {value:#x}"),
        };
        add(parts, offset, Part::Statement, &text);
    }
}

impl Writer<'_> {
    pub(super) fn function(&mut self, function: &CompiledFunction, disassemble: Disassembler, padding: u8) {
        let symbol = function.symbol;
        let mut labels = Labels { stem: format!("{}{}_", self.names.prefix, symbol.index()), wanted: BTreeSet::new() };
        let mut parts = Parts::new();
        for statement in disassemble(function, &mut FunctionNames(&mut labels, &mut self.names)) {
            add(&mut parts, statement.offset, Part::Statement, &format!("\t{}", statement.text));
        }
        add_data(function, &mut labels, &mut parts);
        for record in &function.frame {
            add(&mut parts, record.offset, Part::Frame, &frame_directive(record.rule));
        }
        for Row { offset, file, line, column, ends_prologue } in lines::rows(self.module, function) {
            let mark = if ends_prologue { " prologue_end" } else { "" };
            add(&mut parts, offset, Part::Line, &format!("\t.loc {} {line} {column}{mark}", self.file_numbers[file]));
        }
        labels.wanted.extend(self.debug_offsets[symbol].iter().filter(|&&offset| offset < function.code_length));
        let (start, end) = (labels.at(0), format!("{}end", labels.stem));
        add(&mut parts, function.code_length, Part::EndOfCode, &format!("{end}:\n\t.cfi_endproc"));
        let sites = self.call_sites(function, &mut labels);

        self.define(symbol, "function", function.alignment.max(self.module.alignment(symbol)));
        put!(self, "\t.cfi_startproc");
        if !sites.is_empty() {
            let own = function.exceptions.as_ref().map(|table| table.personality);
            let routine = own.or_else(|| self.module.lookup(Exceptions::PERSONALITY));
            let routine = self.names.referent(routine.map_or(Referent::Helper(CLEANUP_PERSONALITY), Referent::Symbol));
            put!(self, "\t.cfi_personality {INDIRECT:#x}, {}", self.pointer_to(routine));
            put!(self, "\t.cfi_lsda {RELATIVE:#x}, {}sites", labels.stem);
        }
        let places: hashbrown::HashMap<_, _> = function.labels.iter().copied().collect();
        let named = std::mem::take(&mut self.labels[symbol]).into_iter();
        let named = named.map(|label| (places.get(&label).copied().unwrap_or(0), self.names.declared(label)));
        let numbered = labels.wanted.iter().map(|&offset| (offset, format!("{}{offset:x}", labels.stem)));
        for (offset, name) in named.chain(numbered) {
            add_label(function, offset, &name, &mut parts);
        }
        self.text.extend(parts.into_values());
        if function.bytes.is_empty() {
            // Even a function with no code has an address of its own.
            put!(self, "\t.byte {padding:#x}");
        }
        self.set_size(symbol, &format!("{end}-{start}"));
        if !sites.is_empty() {
            self.enter_in(self.placement.group_of(symbol), ".gcc_except_table", elf::SHT_PROGBITS, elf::SHF_ALLOC);
            put!(self, "{}", sites.join("\n"));
        }
    }

    /// The lines of the table that [`CallSiteTable`](crate::unwind::CallSiteTable) would be, or none.
    fn call_sites(&mut self, function: &CompiledFunction, labels: &mut Labels) -> Vec<String> {
        if !function.has_call_sites() {
            return Vec::new();
        }
        let (stem, start, exceptions) = (labels.stem.clone(), labels.at(0), function.exceptions.as_deref());
        let byte_line = |byte: &u8| format!("\t.byte {byte}");
        let mut lines: Vec<String> = crate::unwind::stack_map_bytes(function.stack_map).iter().map(byte_line).collect();
        lines.push(format!("{stem}sites:\n\t.byte {:#x}", DW_EH_PE_omit.0));
        lines.push(match exceptions {
            Some(_) => format!("\t.byte {INDIRECT:#x}\n\t.uleb128 {stem}types-{stem}body\n{stem}body:"),
            None => format!("\t.byte {:#x}", DW_EH_PE_omit.0),
        });
        lines.push(format!("\t.byte {:#x}\n\t.uleb128 {stem}actions-{stem}calls\n{stem}calls:", DW_EH_PE_uleb128.0));
        let (mut covered, actions) = (start.clone(), Actions::new(exceptions));
        for pad in &function.landing_pads {
            let (returns, lands) = (labels.at(pad.return_offset), labels.at(pad.pad_offset));
            lines.extend(exceptions.map(|_| format!("\t.uleb128 {covered}-{start}, {returns}-{covered}-1, 0, 0")));
            lines.push(format!("\t.uleb128 {returns}-{start}-1, 1, {lands}-{start}, {}", actions.field(pad.action)));
            covered = returns;
        }
        lines.extend(exceptions.map(|_| format!("\t.uleb128 {covered}-{start}, {stem}end-{covered}, 0, 0")));
        lines.push(format!("{stem}actions:"));
        let Some(exceptions) = exceptions else { return lines };
        lines.extend(actions.records.iter().map(byte_line));
        for ty in exceptions.types.iter().rev() {
            let target = ty.map(|ty| self.names.used(ty));
            lines.push(target.map_or("\t.long 0".into(), |target| format!("\t.long {}-.", self.pointer_to(target))));
        }
        lines.push(format!("{stem}types:"));
        lines.extend(actions.filters.iter().map(byte_line));
        lines
    }
}

/// Defines a label. One that falls inside a statement counts from that statement's start, unless that is padding.
fn add_label(function: &CompiledFunction, offset: u32, name: &str, parts: &mut Parts) {
    let is_boundary = offset == function.code_length || offset == function.bytes.len() as u32;
    let mut before = parts.range(..=(offset, Part::Statement)).rev().filter(|((_, part), _)| *part == Part::Statement);
    match before.next().map(|(&(start, _), text)| (start, text.contains(".p2align"))) {
        Some((start, false)) if start < offset && !is_boundary => {
            add(parts, start, Part::Label, &format!("\t.set {name}, .+{}", offset - start));
        }
        _ => add(parts, offset, Part::Label, &format!("{name}:")),
    }
}
