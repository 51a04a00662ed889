//! What a statement of inline assembly leaves besides its bytes.

use super::fields::{Field, Shape};
use super::frames::Step;
use super::lines::split_word;
use super::{Assembled, Value};
use crate::code::{Encoding, Label, Layout};
use crate::{CompiledFunction, InstructionSet, Relocation, RelocationModel};
use luffer_ir::{Module, sort_by_number};
use std::ops::Range;

/// The part of a statement that reaches beyond its own instructions. Offsets count from the function's start.
#[derive(Clone, Debug, Default)]
pub struct Annex {
    /// Where its bytes are.
    pub code: Range<u32>,
    /// The lines that they were made of.
    pub text: String,
    /// Its lines for other sections and about symbols, which are assembled after the module's own assembly.
    pub outside: String,
    /// The labels among its bytes.
    pub labels: Vec<(String, u32)>,
    /// The fields that are left to the object's writer.
    pub fields: Vec<Field>,
    pub(super) frame: Vec<(u32, Step)>,
    /// An error that showed only once the operands had their places.
    pub(super) fault: Option<String>,
}

/// An annex whose offsets are still those of the draft.
pub(crate) struct Draft {
    pub(super) annex: Annex,
    pub(super) labels: Vec<(String, Label)>,
}

impl Draft {
    pub fn placed<E: Encoding>(&self, layout: &mut Layout<'_, E>) -> Annex {
        let mut annex = self.annex.clone();
        annex.code = layout.offset(annex.code.start)..layout.offset(annex.code.end);
        annex.labels.extend(self.labels.iter().map(|(name, label)| (name.clone(), layout.label(*label))));
        annex.fields.iter_mut().for_each(|field| field.offset = layout.offset(field.offset));
        annex.frame.iter_mut().for_each(|(offset, _)| *offset = layout.offset(*offset));
        annex
    }
}

impl Annex {
    /// What it needs an object file for, if anything.
    fn need_of_object(&self) -> Option<String> {
        let first_line =
            self.outside.lines().map(str::trim).find(|line| !line.starts_with(".if") && !line.starts_with(".set"));
        let first_line = first_line.or(self.outside.lines().next().map(str::trim));
        (first_line.map(|line| format!("the directive `{}`", split_word(line).0)))
            .or_else(|| self.fields.first().map(|field| format!("this use of `{}`", field.expression)))
            .or_else(|| self.frame.first().map(|_| "a `.cfi` directive".into()))
    }
}

impl CompiledFunction {
    /// Fills the fields of inline assembly that depend only on their statement, and makes relocations of those that
    /// reach the module's symbols as compiled code does.
    pub(crate) fn settle_annexes(
        &mut self,
        module: &Module,
        model: RelocationModel,
        instruction_set: &dyn InstructionSet,
    ) -> Assembled {
        for annex in &mut self.annexes {
            annex.fault.take().map_or(Ok(()), Err)?;
            let labels: hashbrown::HashMap<&str, u32> = annex.labels.iter().map(|(name, at)| (&**name, *at)).collect();
            for field in std::mem::take(&mut annex.fields) {
                let place = |name: &str| labels.get(name).map(|&offset| (0, offset.into()));
                let value = field.value(&|name| Some(Value::address(name, place(name), place(name).is_some())));
                let (offset, bytes) = (field.offset, &mut self.bytes[field.offset as usize..]);
                match (value, field.shape) {
                    (Some(value), _) if field.fill(value, (0, offset.into()), bytes, instruction_set)? => {}
                    (Some(Value { plus: Some(target), minus: None, number: addend }), Shape::Code(kind, access))
                        if let Some(symbol) = module.lookup(target.name).filter(|_| target.place.is_none()) =>
                    {
                        self.relocations.push(Relocation { offset, kind, access, referent: symbol.into(), addend });
                    }
                    _ => annex.fields.push(field),
                }
            }
            if let Some(need) = annex.need_of_object().filter(|_| model == RelocationModel::Jit) {
                return Err(format!("{need} is not supported in the JIT, only in an object"));
            }
        }
        sort_by_number(&mut self.relocations, |relocation| relocation.offset);
        Ok(())
    }
}
