//! `call`, `invoke` and `callbr`.

use super::Read;
use super::attributes::{RESULT, write_convention};
use super::function::Function;
use super::instructions::FAST_MATH;
use super::stream::Record;
use super::text::{entry, flags, put};
use super::types::{Shape, Type};

const INVOKE: u64 = 13;
const CALL: u64 = 34;

impl Function<'_, '_> {
    pub(super) fn call(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let (attributes, bits) = (record.next()?, record.next()?);
        // The block that a return goes to, and the others.
        let mut blocks = Vec::new();
        match record.code {
            // The convention lies between the bit for `tail` and the rest.
            CALL => {
                let is_required = bits >> 14 & 1;
                flags(
                    &mut self.line,
                    &["tail ", "musttail ", "notail "],
                    bits & !is_required & 1 | is_required << 1 | bits >> 14 & 4,
                );
                self.line += "call";
                flags(&mut self.line, &FAST_MATH, if bits >> 17 & 1 != 0 { record.next()? } else { 0 });
            }
            INVOKE => {
                self.line += "invoke";
                blocks.extend([record.next()?, record.next()?]);
            }
            _ => {
                self.line += "callbr";
                blocks.push(record.next()?);
                for _ in 0..record.next()? {
                    blocks.push(record.next()?);
                }
            }
        }
        write_convention(&mut self.line, bits >> u32::from(record.code != INVOKE) & 0x3ff);
        let result = self.callee_and_arguments(attributes, record)?;
        self.module.attributes.write_own(&mut self.line, &self.module.values, attributes)?;
        if !self.bundles.is_empty() {
            put!(self.line, " [ {} ]", std::mem::take(&mut self.bundles));
        }
        self.has_ended = !blocks.is_empty();
        match blocks[..] {
            [returned, unwound] if record.code == INVOKE => {
                put!(self.line, "\nto label %b{returned} unwind label %b{unwound}")
            }
            [returned, ref others @ ..] => {
                put!(self.line, "\nto label %b{returned} ");
                self.labels(others);
            }
            [] => {}
        }
        Ok(result)
    }

    fn callee_and_arguments(&mut self, attributes: u64, record: &mut Record<'_>) -> Read<Type> {
        let ty = record.next()?;
        let Shape::Function { result, parameters, is_variadic } = self.module.values.types.shape(ty)?.clone() else {
            return Err("a call has another type than a function's".into());
        };
        self.module.attributes.write(&mut self.line, &self.module.values, (attributes, RESULT), result)?;
        let (_, callee) = self.typed_operand(record)?;
        self.typed(" ", (if is_variadic { ty } else { result }, callee))?;
        self.line.push('(');
        for index in 0.. {
            let (ty, value) = match parameters.get(index) {
                Some(&ty) if *self.module.values.types.shape(ty)? == Shape::Label => (ty, record.next()?),
                Some(&ty) => (ty, self.operand(record)?),
                None if record.rest().is_empty() => break,
                None => self.typed_operand(record)?,
            };
            self.ty(if index == 0 { "" } else { ", " }, ty)?;
            let (module, line) = (&*self.module, &mut self.line);
            module.attributes.write(line, &module.values, (attributes, index as u64 + 1), ty)?;
            line.push(' ');
            match module.values.types.shape(ty)? {
                Shape::Label => put!(*line, "%b{value}"),
                Shape::Metadata => module.metadata.write(line, &module.values, value)?,
                _ => module.values.write(line, value)?,
            }
        }
        self.line.push(')');
        Ok(result)
    }

    pub(super) fn read_bundle(&mut self, record: &mut Record<'_>) -> Read<()> {
        /// What comes before an operand that is metadata.
        const METADATA: u64 = 1 << 31;
        let (module, mut text) = (&*self.module, std::mem::take(&mut self.bundles));
        text += if text.is_empty() { "" } else { ", " };
        module.values.budget.append(&mut text, entry(&module.bundle_tags, record.next()?, "tag of a bundle")?)?;
        let mut before = "(";
        while let Some(&first) = record.rest().first() {
            text += std::mem::replace(&mut before, ", ");
            if first == METADATA {
                text += "metadata ";
                record.next()?;
                module.metadata.write(&mut text, &module.values, self.operand(record)?)?;
            } else {
                module.values.write_typed(&mut text, self.typed_operand(record)?)?;
            }
        }
        self.bundles = text + if before == "(" { "()" } else { ")" };
        Ok(())
    }
}
