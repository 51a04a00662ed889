//! `naked`: a function that is only its `asm` statements, with no frame. It becomes assembly outside any function.

use std::fmt::Write;

use luffer_ir::Visibility;

use super::{Parsed, Parser};
use crate::ast::{Definition, Flags, Global, GlobalId, Linkage, Stmt, StmtKind};
use crate::symbol::Symbol;

impl Parser<'_> {
    #[cold]
    pub(super) fn define_naked(&mut self, function: GlobalId, body: Stmt) -> Parsed<()> {
        let instructions = self.naked_instructions(body)?;
        let Global { name, position, linkage, flags, align, ref extras, .. } = self.unit[function];
        let extras = extras.as_deref().cloned().unwrap_or_default();
        let name = extras.assembly_name.unwrap_or_else(|| self.text(name.unwrap_or(Symbol::EMPTY)));
        let section = extras.section.unwrap_or(".text".into());
        let is_name = |text: &str| !text.is_empty() && text.bytes().all(luffer_ir::assembly::is_name_byte);
        if !is_name(&name) || !is_name(&section) {
            return Err(self.unsupported(position, "a 'naked' function whose symbol or section is not a plain name"));
        }
        let text = &mut self.unit.outside_assembly;
        _ = writeln!(text, ".pushsection {section}, \"ax\", %progbits\n.balign {}", align.max(16));
        if linkage == Linkage::External {
            // Every unit that sees an `inline` one has a copy, since none can be inlined.
            let is_weak = flags.has(Flags::WEAK) || flags.has(Flags::INLINE);
            _ = writeln!(text, "{} {name}", if is_weak { ".weak" } else { ".globl" });
            match extras.visibility.unwrap_or(self.options.visibility) {
                Visibility::Default => {}
                Visibility::Hidden => _ = writeln!(text, ".hidden {name}"),
                Visibility::Protected => _ = writeln!(text, ".protected {name}"),
            }
        }
        _ = writeln!(text, ".type {name}, %function\n{name}:\n{instructions}.size {name}, . - {name}\n.popsection");
        for (table, priority) in [(".init_array", extras.constructor), (".fini_array", extras.destructor)] {
            let Some(priority) = priority else { continue };
            let suffix = if priority == u16::MAX { String::new() } else { format!(".{priority:05}") };
            _ = writeln!(text, ".pushsection {table}{suffix}, \"aw\"\n.balign 8\n.quad {name}\n.popsection");
        }
        for version in &extras.versions {
            _ = writeln!(text, ".symver {name}, {version}");
        }
        self.unit[function].definition = Definition::Absent;
        Ok(())
    }

    fn naked_instructions(&mut self, body: Stmt) -> Parsed<String> {
        let StmtKind::Block { statements, .. } = self.unit[body].kind else { return Ok(String::new()) };
        let mut text = String::new();
        for statement in self.unit.children(statements).to_vec() {
            match self.unit[statement].kind {
                StmtKind::Assembly(id) if self.unit[id].inputs.is_empty() && self.unit[id].outputs.is_empty() => {
                    _ = writeln!(text, "{}", plain_text(&self.unit[id].template, statement.index()));
                }
                _ => {
                    let message = "a 'naked' function can hold only 'asm' statements with no operands";
                    return Err(self.error(self.unit[statement].position, message));
                }
            }
        }
        Ok(text)
    }
}

/// What a template with no operands stands for, where `%=` is `unique`.
fn plain_text(template: &str, unique: usize) -> String {
    let (mut text, mut characters) = (String::new(), template.chars().peekable());
    while let Some(character) = characters.next() {
        match characters.next_if(|&next| character == '%' && "%{|}=".contains(next)) {
            Some('=') => text += &unique.to_string(),
            escaped => text.push(escaped.unwrap_or(character)),
        }
    }
    text
}
