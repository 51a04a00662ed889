//! Prints and reads the lines that describe the source to debuggers.

use super::lexer::{Lexer, Parsed};
use super::print_module::Quoted;
use crate::{DebugId, DebugItem, DebugKind, Module};
use std::fmt::{self, Write};

pub(super) fn write_items(out: &mut impl Write, module: &Module) -> fmt::Result {
    for (id, item) in module.debug_items().iter() {
        write!(out, "debug {id} = {}", item.kind.name())?;
        if !item.name.is_empty() {
            write!(out, " {}", Quoted(item.name.as_bytes()))?;
        }
        item.parent.map_or(Ok(()), |parent| write!(out, " in {parent}"))?;
        item.ty.map_or(Ok(()), |ty| write!(out, " type {ty}"))?;
        item.size.map_or(Ok(()), |size| write!(out, " size {size}"))?;
        if item.value != 0 {
            write!(out, " value {}", item.value)?;
        }
        if let Some((file, line)) = item.source {
            write!(out, " at {}:{line}", Quoted(module.files()[file].as_bytes()))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// `word #N`, if the word is next.
pub(super) fn reference(lexer: &mut Lexer<'_>, word: &str) -> Parsed<Option<DebugId>> {
    lexer.eat_word(word).then(|| lexer.expect("#").and_then(|()| lexer.number()).map(DebugId)).transpose()
}

/// Reads from after the word `debug`.
pub(super) fn read_item(lexer: &mut Lexer<'_>, module: &mut Module) -> Parsed<()> {
    let (start, next) = (lexer.offset, module.debug_items().len());
    if lexer.expect("#").and_then(|()| lexer.number::<usize>())? != next {
        return Err((start, format!("expected `#{next}`: items are numbered in order")));
    }
    let kind = lexer.expect("=").and_then(|()| lexer.named("a kind of item", DebugKind::from_name))?;
    let mut item = DebugItem {
        kind,
        name: if lexer.peek() == Some(b'"') { lexer.string()?.into() } else { "".into() },
        parent: reference(lexer, "in")?,
        ty: reference(lexer, "type")?,
        size: lexer.eat_word("size").then(|| lexer.number()).transpose()?,
        value: if lexer.eat_word("value") { lexer.number()? } else { 0 },
        source: None,
    };
    if lexer.eat_word("at") {
        let file = module.intern_file(&lexer.string()?);
        item = item.at(file, lexer.expect(":").and_then(|()| lexer.number())?);
    }
    module.describe(item).map(drop).map_err(|error| (start, error.message))
}
