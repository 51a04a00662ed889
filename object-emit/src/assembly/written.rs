//! What people have written in assembly goes into the text as they wrote it, where decoding its bytes would lose something.

use super::{Writer, put};
use luffer_codegen::{CompiledFunction, Statement};
use luffer_ir::assembly::{names, rewrite};
use std::borrow::Cow;

/// A function with filler in place of each statement that has an annex, so that a disassembler passes over it.
pub(super) fn without_annexes(function: &CompiledFunction, filler: u8) -> Cow<'_, CompiledFunction> {
    let mut function = Cow::Borrowed(function);
    if !function.annexes.is_empty() {
        let CompiledFunction { bytes, annexes, .. } = function.to_mut();
        annexes.iter().for_each(|annex| bytes[annex.code.start as usize..annex.code.end as usize].fill(filler));
    }
    function
}

impl Writer<'_> {
    /// Such a function's statements, with the text of each annex in place of its filler.
    pub(super) fn with_annexes(&mut self, function: &CompiledFunction, mut listed: Vec<Statement>) -> Vec<Statement> {
        let annexes = &function.annexes;
        let is_covered = |offset: u32| {
            annexes.get(annexes.partition_point(|it| it.code.end <= offset)).is_some_and(|it| it.code.contains(&offset))
        };
        listed.retain(|statement| !is_covered(statement.offset));
        let mut statements = Vec::new();
        for annex in annexes {
            // Copies of a statement have the same labels, and a label may have the name of a symbol.
            let is_defined =
                |name: &str| self.module.lookup(name).is_some_and(|it| self.module.symbol(it).is_defined());
            let labels = annex.labels.iter().map(|(name, _)| name.as_str());
            let taken: hashbrown::HashSet<&str> =
                labels.filter(|&name| !self.written_labels.insert(name.into()) || is_defined(name)).collect();
            let copy = format!("{}.{}", function.symbol.index(), statements.len());
            let text = rewrite(&annex.text, |word| taken.contains(word).then(|| format!("{word}.{copy}")));
            self.mark_used(&text);
            statements.push(Statement { offset: annex.code.start, text: text.trim().into() });
        }
        statements.extend(listed);
        statements
    }

    fn mark_used(&mut self, text: &str) {
        names(text).filter_map(|name| self.module.lookup(name)).for_each(|symbol| _ = self.names.used(symbol));
    }

    pub(super) fn outside_functions(&mut self, text: &str) {
        if !text.is_empty() {
            self.mark_used(text);
            self.section.clear();
            put!(self, "\n\t.text\n{}", text.trim_end());
        }
    }
}
