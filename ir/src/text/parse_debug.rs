//! Reads the lines that describe the source to debuggers.

use super::lexer::{Lexer, Parsed};
use crate::{DebugId, DebugItem, DebugKind, Module};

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
