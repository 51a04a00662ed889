//! The function's IR after each pass that changed it, with the changes marked.

use super::{Escaped, column, keys_of, row};
use crate::Module;
use crate::ir::{Cfg, Function, FunctionText, Line, Symbol};
use crate::passes::Observer;
use std::collections::HashMap;
use std::fmt::Write;

/// One line of the function at one stage.
#[derive(PartialEq)]
struct Entry {
    line: Line,
    text: String,
    keys: String,
}

pub(super) struct Recorder {
    symbol: Symbol,
    /// Each stage's title and rows.
    stages: Vec<(String, String)>,
    last: Vec<Entry>,
    /// A pass that leaves fewer handles than it found has renumbered them.
    inst_count: usize,
    numbering: u32,
}

/// An instruction's text, less the number of its location, which the keys stand for.
pub(super) fn without_location(text: &str) -> &str {
    text.rsplit_once(" !").filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(text, |(before, _)| before)
}

/// A line of IR in which each value and block can be clicked.
pub(super) fn with_names_marked(text: &str, numbering: u32) -> String {
    let mut html = String::new();
    // Quoted text holds no names, and has its own quotes escaped.
    for (index, part) in text.split('"').enumerate() {
        html += if index == 0 { "" } else { "&#34;" };
        for word in part.split_inclusive([' ', ',', ':', '(', ')']) {
            let (name, after) = word.split_at(word.trim_end_matches([' ', ',', ':', '(', ')']).len());
            let number = |prefix: &str| name.strip_prefix(prefix)?.parse::<u32>().ok().filter(|_| index % 2 == 0);
            _ = match number("%").map(|number| ('v', number)).or(number("block").map(|number| ('b', number))) {
                Some((kind, number)) => write!(html, "<b data-keys=\"{kind}{numbering}.{number}\">{name}</b>{after}"),
                None => write!(html, "{}", Escaped(word)),
            };
        }
    }
    html
}

impl Recorder {
    pub(super) fn new(module: &Module, function: &Function) -> Self {
        let mut recorder =
            Self { symbol: function.symbol, stages: Vec::new(), last: Vec::new(), inst_count: 0, numbering: 0 };
        recorder.record("as built".into(), module, function);
        recorder
    }

    /// Appends the columns, of which the first and the last are open, and gives the last numbering.
    pub(super) fn finish(self, columns: &mut String) -> u32 {
        for (index, (title, rows)) in self.stages.iter().enumerate() {
            *columns += &column(title, index == 0 || index + 1 == self.stages.len(), rows);
        }
        self.numbering
    }

    fn record(&mut self, title: String, module: &Module, function: &Function) {
        let is_renumbered = std::mem::replace(&mut self.inst_count, function.inst_count()) > function.inst_count();
        self.numbering += u32::from(is_renumbered);
        let entries = self.entries(module, function);
        if entries != self.last {
            let rows = self.rows(&entries, !is_renumbered && !self.stages.is_empty());
            self.stages.push((title, rows));
            self.last = entries;
        }
    }

    fn entries(&self, module: &Module, function: &Function) -> Vec<Entry> {
        let (text, cfg) = (FunctionText::new(module, function).with_handles(), Cfg::new(function));
        let lines = cfg
            .order()
            .iter()
            .flat_map(|&block| [Line::Block(block)].into_iter().chain(function.insts(block).map(Line::Inst)));
        let entry = |line: Line| {
            let keys = match line {
                Line::Header => String::new(),
                Line::Block(block) => format!("b{}.{}", self.numbering, block.0),
                Line::Inst(inst) => keys_of(function, inst, self.numbering),
            };
            Entry { line, text: without_location(&text.line(line)).into(), keys }
        };
        [Line::Header].into_iter().chain(lines).map(entry).collect()
    }

    /// A line that is gone is shown after the last line before it that is still there.
    fn rows(&self, entries: &[Entry], marks_changes: bool) -> String {
        let previous = if marks_changes { &self.last[..] } else { entries };
        let (old, new): (HashMap<_, _>, HashMap<_, _>) =
            (previous.iter().map(by_line).collect(), entries.iter().map(by_line).collect());
        let (mut gone, mut anchor): (HashMap<Line, Vec<&Entry>>, _) = (HashMap::new(), Line::Header);
        for entry in previous {
            if new.contains_key(&entry.line) {
                anchor = entry.line
            } else {
                gone.entry(anchor).or_default().push(entry)
            }
        }
        let show = |entry: &Entry, mark: &str| {
            let indentation = if matches!(entry.line, Line::Inst(_)) { "    " } else { "" };
            row(mark, &entry.keys, format_args!("{indentation}{}", with_names_marked(&entry.text, self.numbering)))
        };
        let mut rows = String::new();
        for entry in entries {
            rows += &show(entry, if old.get(&entry.line) == Some(&&*entry.text) { "" } else { "changed" });
            rows.extend(gone.get(&entry.line).into_iter().flatten().map(|entry| show(entry, "removed")));
        }
        rows
    }
}

fn by_line(entry: &Entry) -> (Line, &str) {
    (entry.line, &entry.text)
}

impl Observer for Recorder {
    fn after(&mut self, pass: &str, module: &Module, function: Option<&Function>) -> Result<(), String> {
        let own = || module.contains(self.symbol).then(|| module.body(self.symbol)).flatten();
        if let Some(function) = function.or_else(own).filter(|function| function.symbol == self.symbol) {
            self.record(format!("after {pass}"), module, function);
        }
        Ok(())
    }
}
