//! A function's block.
//!
//! An instruction's line, the debug records that go before it and its other metadata all come after it in the file. So
//! its text waits for the next instruction, and the other metadata is spliced in at the end.

use super::module::Module;
use super::stream::{Block, Entry, Record, Stream};
use super::text::put;
use super::types::{Shape, Type};
use super::{Read, block, constants};

pub(super) struct Function<'a, 'file> {
    pub module: &'a mut Module<'file>,
    /// The instruction in hand, less the name of its result.
    pub line: String,
    /// The operand bundles of the next call.
    pub bundles: String,
    /// The number in the name of the result in hand.
    result: Option<usize>,
    text: String,
    /// Where each instruction's line ends in the text.
    ends: Vec<usize>,
    /// How many blocks have been started, and whether the last has ended.
    blocks: u64,
    pub has_ended: bool,
    location: Option<u64>,
    /// The function's own metadata, and that of each instruction by its number.
    attachments: String,
    instruction_attachments: Vec<(u64, String)>,
}

/// Appends what follows the header of a function of the type `ty`.
pub(super) fn read<'file>(
    stream: &mut Stream<'file>,
    body: Block,
    module: &mut Module<'file>,
    ty: Type,
    out: &mut String,
) -> Read<()> {
    module.values.start_function();
    module.metadata.start_function();
    if let Shape::Function { parameters, .. } = module.values.types.shape(ty)?.clone() {
        parameters.iter().for_each(|&parameter| _ = module.values.add_local(parameter));
    }
    let (line, bundles, result, text, ends, blocks, location, attachments, instruction_attachments) =
        Default::default();
    let mut function = Function {
        module,
        line,
        bundles,
        result,
        text,
        ends,
        blocks,
        has_ended: true,
        location,
        attachments,
        instruction_attachments,
    };
    let (mut open, mut record) = (stream.enter(body), Record::default());
    while let Some(entry) = stream.next(&mut open, &mut record)? {
        match entry {
            Entry::Record => function.read_record(&mut record)?,
            Entry::Block(inner) => function.read_block(stream, inner)?,
        }
    }
    function.finish(out)?;
    module.values.end_function();
    module.metadata.end_function();
    Ok(())
}

impl<'file> Function<'_, 'file> {
    fn read_block(&mut self, stream: &mut Stream<'file>, inner: Block) -> Read<()> {
        let Module { values, metadata, .. } = self.module;
        match inner.number {
            block::CONSTANTS => constants::read(stream, inner, values),
            block::METADATA => metadata.read(stream, inner, values).map(drop),
            // A record of odd length starts with an instruction's number.
            block::ATTACHMENTS => stream.each_record(inner, |record| {
                if record.fields.len().is_multiple_of(2) {
                    return metadata.write_attachments(&mut self.attachments, values, " ", &record.fields);
                }
                let (instruction, mut text) = (record.next()?, String::new());
                metadata.write_attachments(&mut text, values, ", ", record.rest())?;
                self.instruction_attachments.push((instruction, text));
                Ok(())
            }),
            _ => {
                stream.skip(inner);
                Ok(())
            }
        }
    }

    fn read_record(&mut self, record: &mut Record<'_>) -> Read<()> {
        match record.code {
            // The count of blocks, and who takes their addresses.
            1 | 60 => {}
            code @ (33 | 35) => {
                if code == 35 {
                    self.location = Some(self.module.metadata.location(&self.module.values, record.padded())?);
                }
                put!(self.line, ", !dbg !{}", self.location.ok_or("a location is repeated before the first")?);
            }
            55 => self.read_bundle(record)?,
            61..=66 => self.read_debug_record(record)?,
            _ => {
                self.flush();
                if std::mem::take(&mut self.has_ended) {
                    put!(self.text, "b{}:\n", self.blocks);
                    self.blocks += 1;
                }
                let ty = self.instruction(record)?;
                let has_value =
                    ty.map(|ty| self.module.values.types.shape(ty)).transpose()?.is_some_and(|it| *it != Shape::Void);
                self.result = ty.filter(|_| has_value).map(|ty| self.module.values.add_local(ty));
            }
        }
        Ok(())
    }

    fn flush(&mut self) {
        if !self.line.is_empty() {
            self.result.inspect(|number| put!(self.text, "%{number} = "));
            self.text += &self.line;
            self.line.clear();
            self.ends.push(self.text.len());
            self.text.push('\n');
        }
    }

    /// The location comes first here and last in the text, and the value the other way round.
    fn read_debug_record(&mut self, record: &mut Record<'_>) -> Read<()> {
        let name = ["value", "declare", "assign", "value", "label", "declare_value"][record.code as usize - 61];
        let (location, variable) = (record.next()?, record.next()?);
        put!(self.text, "#dbg_{name}(");
        let mut items = vec![variable];
        if record.code == 64 {
            items.push(record.next()?);
            let value = self.typed_operand(record)?;
            self.module.values.write_typed(&mut self.text, value)?;
            self.text += ", ";
        } else if let &[expression, value, ref more @ ..] = record.rest() {
            items = vec![value, variable, expression];
            items.extend(
                more.first_chunk().into_iter().flat_map(|&[link, expression, address]| [link, address, expression]),
            );
        }
        let items = items.into_iter().chain([location]).map(Some);
        self.module.metadata.write_list(&mut self.text, &self.module.values, items)?;
        self.text += ")\n";
        Ok(())
    }

    /// An operand that is counted back from the next value. A later one wraps round.
    #[inline]
    pub fn operand(&self, record: &mut Record<'_>) -> Read<u64> {
        Ok((self.module.values.count() as u32).wrapping_sub(record.next()? as u32).into())
    }

    /// The same with its type, which follows it in the record if it is a later one.
    #[inline]
    pub fn typed_operand(&self, record: &mut Record<'_>) -> Read<(Type, u64)> {
        let (value, values) = (self.operand(record)?, &self.module.values);
        Ok((if value < values.count() { values.type_of(value)? } else { record.next()? }, value))
    }

    fn finish(mut self, out: &mut String) -> Read<()> {
        self.flush();
        put!(*out, "{} {{\n", self.attachments);
        let mut copied = 0;
        for (instruction, text) in &self.instruction_attachments {
            let end = self.ends.get(*instruction as usize).filter(|&&end| end >= copied);
            let &end = end.ok_or("metadata is attached to no instruction, or out of order")?;
            out.extend([&self.text[std::mem::replace(&mut copied, end)..end], text]);
        }
        out.extend([&self.text[copied..], "}"]);
        Ok(())
    }
}
