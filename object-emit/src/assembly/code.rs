//! One function as assembly: its statements, with labels, frame rules and source lines between them, and then its
//! constants, jump tables and call-site table.

use super::names::Spellings;
use super::{Writer, put};
use crate::dwarf::lines::{self, Row};
use crate::unwind::call_sites::{self, Part as TablePart, Point, Pointers};
use crate::unwind::stack_map_bytes;
use gimli::{DW_EH_PE_indirect, DW_EH_PE_pcrel, DW_EH_PE_sdata4};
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

    /// An expression for how far one point is past another.
    fn distance(&mut self, from: Point, to: Point) -> String {
        let [(from, from_bias), (to, to_bias)] = [from, to].map(|point| match point {
            Point::At(offset) => (self.at(offset), 0),
            Point::Before(offset) => (self.at(offset), -1),
            Point::End => (format!("{}end", self.stem), 0),
        });
        match to_bias - from_bias {
            bias if from == to => bias.to_string(),
            0 => format!("{to}-{from}"),
            bias => format!("{to}-{from}{bias:+}"),
        }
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
        FrameRule::Escape(byte) => format!("\t.cfi_escape {byte:#x}"),
        FrameRule::Recall => "\t.cfi_restore_state".into(),
        FrameRule::FlipSigning => "\t.cfi_negate_ra_state".into(),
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
        let listed = super::written::without_annexes(function, padding);
        let statements = disassemble(&listed, &mut FunctionNames(&mut labels, &mut self.names));
        for statement in self.with_annexes(function, statements) {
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

        let kind = if self.module.symbol(symbol).is_resolver() { "gnu_indirect_function" } else { "function" };
        self.define(symbol, kind, function.alignment.max(self.module.alignment(symbol)));
        put!(self, "\t.cfi_startproc");
        if !sites.is_empty() {
            let routine = self.names.referent(call_sites::personality(self.module, function));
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

    /// The lines of the function's table of call sites, after its stack map, or none.
    fn call_sites(&mut self, function: &CompiledFunction, labels: &mut Labels) -> Vec<String> {
        let mut lines = Vec::new();
        if function.has_call_sites() {
            let table = call_sites::layout(&function.landing_pads, function.exceptions.as_deref(), Pointers::Relative);
            self.table_parts(&[TablePart::Bytes(stack_map_bytes(function.stack_map))], labels, &mut lines);
            lines.push(format!("{}sites:", labels.stem));
            self.table_parts(&table, labels, &mut lines);
        }
        lines
    }

    fn table_parts(&mut self, parts: &[TablePart], labels: &mut Labels, lines: &mut Vec<String>) {
        for part in parts {
            match *part {
                TablePart::Bytes(ref bytes) => lines.extend(bytes.iter().map(|byte| format!("\t.byte {byte:#x}"))),
                TablePart::Site { start, end, pad, action } => {
                    let (first, length) = (labels.distance(Point::At(0), start), labels.distance(start, end));
                    let pad = labels.distance(Point::At(0), Point::At(pad.unwrap_or(0)));
                    lines.push(format!("\t.uleb128 {first}, {length}, {pad}, {action}"));
                }
                TablePart::Type(None) => lines.push("\t.long 0".into()),
                TablePart::Type(Some(ty)) => {
                    let target = self.names.used(ty);
                    lines.push(format!("\t.long {}-.", self.pointer_to(target)));
                }
                TablePart::Counted(ref inner) => {
                    // The number of the line makes the labels unique.
                    let [start, end] = ["start", "stop"].map(|word| format!("{}{word}{}", labels.stem, lines.len()));
                    lines.push(format!("\t.uleb128 {end}-{start}\n{start}:"));
                    self.table_parts(inner, labels, lines);
                    lines.push(format!("{end}:"));
                }
            }
        }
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
