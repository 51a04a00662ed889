//! One function through every stage, as a page of HTML that needs nothing beside it.
//!
//! Every line, node and value carries keys: its source line, and its values in one numbering of the function. A click
//! lights up whatever shares a key. All text goes through [`Escaped`].

mod back_end;
mod drawing;
mod stages;

use crate::ir::{FileId, Function, Inst, Location};
use crate::{Compiler, Error, Module};
use stages::Recorder;
use std::fmt::{self, Display, Write};

/// Text that stays text in an element or a quoted attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", character as u32),
            _ => f.write_char(character),
        })
    }
}

/// The file and line of the function's own source that a location belongs to: for inlined code, those of the call.
fn own_line(function: &Function, mut location: Location) -> Option<(FileId, u32)> {
    loop {
        let source = function.locations.get(location)?;
        match source.inlined {
            Some(inlined) => location = inlined.call,
            None => return Some((source.file, source.line)),
        }
    }
}

fn line_key((file, line): (FileId, u32)) -> String {
    format!("s{}.{line}", file.0)
}

/// The keys of an instruction: its source line, itself and its results. `numbering` tells apart the function's
/// handles before and after a pass has renumbered them.
fn keys_of(function: &Function, inst: Inst, numbering: u32) -> String {
    let mut keys = own_line(function, function.location(inst)).map(line_key).unwrap_or_default();
    _ = write!(keys, " i{numbering}.{}", inst.0);
    function.results(inst).for_each(|value| _ = write!(keys, " v{numbering}.{}", value.0));
    keys
}

fn row(class: &str, keys: &str, html: impl Display) -> String {
    format!("<div class=\"row {class}\" data-keys=\"{keys}\">{html}</div>")
}

fn column(title: &str, is_open: bool, html: impl Display) -> String {
    format!(
        "<details{}><summary>{}</summary><div class=\"body\">{html}</div></details>\n",
        if is_open { " open" } else { "" },
        Escaped(title)
    )
}

impl Compiler {
    /// Optimises a module, and gives a page that shows the function of this name at every stage: its source, its IR
    /// after each pass that changed it, its graph, its tiles, its registers and its assembly.
    /// `read_source` gives the text of a file that the function's locations name.
    pub fn explain(
        &mut self,
        module: &mut Module,
        name: &str,
        read_source: impl Fn(&str) -> Option<String>,
    ) -> Result<String, Error> {
        let missing = || Error::NoSuchFunction(name.into());
        let symbol = module.lookup(name).filter(|&symbol| module.symbol(symbol).is_defined()).ok_or_else(missing)?;
        // It must outlive being inlined everywhere.
        module.symbol_mut(symbol).keep = true;
        let original = module.body(symbol).ok_or_else(missing)?;
        let mut columns = source_column(module, original, read_source).unwrap_or_default();
        let mut recorder = Recorder::new(module, original);
        self.optimize_observed(module, &mut recorder)?;
        let function = module.contains(symbol).then(|| module.body(symbol)).flatten().ok_or_else(missing)?;
        let numbering = recorder.finish(&mut columns);
        columns += &back_end::columns(self, module, function, numbering)?;
        Ok(format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>{name} in Luffer</title><style>{}</style></head>\n\
             <body><header><h1>{name}</h1><p>Click a line or a value to light it up in every column, and a heading to fold \
             its column. <ins>New or changed</ins> <del>removed</del></p></header>\n<main>{columns}</main><script>{}</script></body></html>\n",
            include_str!("page.css"),
            include_str!("page.js"),
            name = Escaped(name),
        ))
    }
}

/// The lines from the function's first located instruction to its last, with a little around them.
fn source_column(module: &Module, function: &Function, read_source: impl Fn(&str) -> Option<String>) -> Option<String> {
    let file = function.locations.values().iter().find(|source| source.inlined.is_none())?.file;
    let lines = function
        .locations
        .values()
        .iter()
        .filter(|source| source.file == file && source.inlined.is_none())
        .map(|source| source.line);
    let shown = lines.clone().min()?.saturating_sub(2)..=lines.max()?.saturating_add(1);
    let text = read_source(&module.files()[file])?;
    let numbered = (1..).zip(text.lines()).filter(|(number, _)| shown.contains(number));
    let rows: String = numbered
        .map(|(number, line)| row("", &line_key((file, number)), format!("<i>{number:>4}</i> {}", Escaped(line))))
        .collect();
    Some(column(&module.files()[file], true, rows))
}
