//! Reads the lines that say what the source's variables hold.

use super::{BodyParser, location_number};
use crate::text::lexer::{Lexer, Parsed};
use crate::{Computation, Condition, Holding, Note, NoteId, Opcode, Subject, Type};

fn note_number(lexer: &mut Lexer<'_>) -> Parsed<NoteId> {
    lexer.expect("^").and_then(|()| lexer.number()).map(NoteId)
}

fn computed(lexer: &mut Lexer<'_>) -> Parsed<Note> {
    let opcode = lexer.named("a note", Opcode::from_name)?;
    let condition =
        if opcode == Opcode::Compare { lexer.named("a condition", Condition::from_name)? } else { Condition::Equal };
    let (from, first) = (lexer.named("a value type", Type::from_name)?, note_number(lexer)?);
    let second = if opcode.operand_count() == 2 {
        lexer.expect(",").and_then(|()| note_number(lexer))?
    } else {
        NoteId::NOTHING
    };
    let to = lexer.expect_word("to").and_then(|()| lexer.named("a value type", Type::from_name))?;
    Ok(Note::Computed(Computation { opcode, condition, from, to }, [first, second]))
}

impl<'a> BodyParser<'a, '_> {
    pub(super) fn note_definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (start, id) = (lexer.offset, note_number(lexer)?);
        let note = lexer.expect("=").and_then(|()| self.note(lexer))?;
        match self.function.bindings.get_or_insert_default().add_checked(note) {
            Ok(next) if next == id => Ok(()),
            Ok(next) => Err((start, format!("expected `{next}`: notes are numbered in order"))),
            Err(message) => Err((start, message.into())),
        }
    }

    /// It makes no constant of the function, whose values are then numbered as they would be without it.
    fn note(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Note> {
        Ok(match lexer.peek() {
            Some(b'%') => Note::Value(self.operand(lexer)?),
            Some(b'@') => Note::Symbol(self.outer.module.symbol_named(&lexer.symbol_name()?).bare(), lexer.addend()?),
            _ if lexer.eat("$") => {
                Note::Slot(lexer.named("a slot defined above", |name| self.slots.get(name).copied())?, lexer.addend()?)
            }
            _ if lexer.eat_word("both") => {
                Note::Both(note_number(lexer)?, lexer.expect(",").and_then(|()| note_number(lexer))?)
            }
            _ if lexer.eat_word("bind") => {
                let (variable, holding) =
                    (location_number(lexer)?, lexer.named("a kind of binding", Holding::from_name)?);
                Note::Binding(Subject { variable, holding, offset: lexer.number()? }, note_number(lexer)?)
            }
            _ => match lexer.eat_named(Type::from_name) {
                Some(ty) => lexer.sign_and_magnitude().map(|(is_negative, magnitude)| {
                    let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
                    Note::Constant(ty, [bits as u64, (bits >> 64) as u64])
                })?,
                None => computed(lexer)?,
            },
        })
    }

    /// Reads from after the word `shows`.
    pub(super) fn snapshot(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let start = lexer.offset;
        let location = (!lexer.eat_word("entry")).then(|| location_number(lexer)).transpose()?;
        let (snapshot, bindings) = (note_number(lexer)?, self.function.bindings.get_or_insert_default());
        match location {
            None => bindings.entry = snapshot,
            Some(location) if location.index() < self.function.locations.len() => bindings.set(location, snapshot),
            Some(_) => return Err((start, "expected a location defined above".into())),
        }
        Ok(())
    }
}
