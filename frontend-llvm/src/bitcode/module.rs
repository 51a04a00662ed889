//! The module's block: its tables, and then the body of each function.

use super::attributes::Attributes;
use super::metadata::Metadata;
use super::stream::{Block, Entry, Record, Stream};
use super::symbols::{Kind, Symbol};
use super::text::{Budget, Name, Quoted, pick, put};
use super::types::Shape;
use super::values::Values;
use super::{Read, block, constants, function};

pub(super) struct Module<'a> {
    pub values: Values,
    pub attributes: Attributes,
    pub metadata: Metadata,
    pub sections: Vec<Vec<u8>>,
    pub comdats: Vec<String>,
    pub bundle_tags: Vec<String>,
    /// The file's table of names.
    names: &'a [u8],
    /// Each with its name, until they are all known and have become values.
    symbols: Vec<(Symbol, &'a [u8])>,
    are_values: bool,
    bodies: Vec<Block>,
    text: String,
}

pub(super) fn read<'a>(stream: &mut Stream<'a>, block: Block, names: &'a [u8]) -> Read<String> {
    let (values, attributes) = (Values::new(Budget::for_file_of(stream.size())), Attributes::new());
    let (metadata, sections, comdats, bundle_tags, symbols, are_values, bodies, text) = Default::default();
    let mut module = Module {
        values,
        attributes,
        metadata,
        sections,
        comdats,
        bundle_tags,
        names,
        symbols,
        are_values,
        bodies,
        text,
    };
    let (mut open, mut record) = (stream.enter(block), Record::default());
    while let Some(entry) = stream.next(&mut open, &mut record)? {
        match entry {
            Entry::Record => module.read_record(&mut record)?,
            Entry::Block(inner) => module.read_block(stream, inner)?,
        }
    }
    module.finish(stream)
}

impl<'a> Module<'a> {
    fn read_block(&mut self, stream: &mut Stream<'a>, inner: Block) -> Read<()> {
        let values = &mut self.values;
        match inner.number {
            block::TYPES => stream.each_record(inner, |record| values.types.read(record, &values.budget))?,
            block::ATTRIBUTE_GROUPS => {
                stream.each_record(inner, |record| self.attributes.read_group(record, values))?
            }
            block::ATTRIBUTE_LISTS => stream.each_record(inner, |record| self.attributes.read_list(record))?,
            block::METADATA_KINDS => stream.each_record(inner, |record| self.metadata.read_kind(record))?,
            block::BUNDLE_TAGS => stream.each_record(inner, |record| {
                record.bytes().map(|tag| self.bundle_tags.push(Quoted(&tag).to_string()))
            })?,
            block::CONSTANTS => self.name_symbols().and_then(|()| constants::read(stream, inner, &mut self.values))?,
            block::METADATA => {
                self.name_symbols()?;
                for (value, pairs) in self.metadata.read(stream, inner, &self.values)? {
                    let symbol = self.symbols.get_mut(value as usize).ok_or("metadata is attached to no symbol")?;
                    symbol.0.attachments.extend(pairs);
                }
            }
            block::FUNCTION => self.bodies.push(inner),
            _ => {}
        }
        stream.skip(inner);
        Ok(())
    }

    fn read_record(&mut self, record: &mut Record<'a>) -> Read<()> {
        match record.code {
            1 if record.fields != [2] => return Err("the module is of a version that Luffer cannot read".into()),
            2 => put!(self.text, "target triple = {}\n", Quoted(&record.bytes()?)),
            3 => put!(self.text, "target datalayout = {}\n", Quoted(&record.bytes()?)),
            4 => {
                let text = record.bytes()?;
                for line in text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n') {
                    put!(self.text, "module asm {}\n", Quoted(line));
                }
            }
            5 => self.sections.push(record.bytes()?),
            12 => {
                const KINDS: [&str; 6] = ["none", "any", "exactmatch", "largest", "nodeduplicate", "samesize"];
                let name = format!("${}", Name(self.name(record)?));
                let kind = pick(&KINDS, record.next()?, "kind of comdat")?;
                self.values.budget.append(&mut self.text, &format!("{name} = comdat {kind}\n"))?;
                self.comdats.push(name);
            }
            16 => put!(self.text, "source_filename = {}\n", Quoted(&record.bytes()?)),
            7 => self.declare(Kind::Global, record)?,
            8 => self.declare(Kind::Function, record)?,
            14 => self.declare(Kind::Alias, record)?,
            18 => self.declare(Kind::Resolved, record)?,
            // The version, and what only helps other readers: names of collectors, offsets and a hash.
            1 | 11 | 13 | 17 => {}
            code => return Err(format!("a module has no record with the code {code}")),
        }
        Ok(())
    }

    fn name(&self, record: &mut Record<'_>) -> Read<&'a [u8]> {
        let (start, length) = (record.next()? as usize, record.next()? as usize);
        self.names.get(start..).and_then(|rest| rest.get(..length)).ok_or("a name is outside the table of names".into())
    }

    fn declare(&mut self, kind: Kind, record: &mut Record<'_>) -> Read<()> {
        if self.are_values {
            return Err("a symbol is declared after the constants".into());
        }
        let (name, value) = (self.name(record)?, self.symbols.len() as u64);
        self.symbols.push((Symbol { kind, value, fields: record.padded(), attachments: Vec::new() }, name));
        Ok(())
    }

    /// The symbols' indices, in the order of the text.
    fn in_order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.symbols.len());
        order.sort_by_key(|&index| self.symbols[index].0.kind);
        order
    }

    /// Makes the symbols the first values.
    fn name_symbols(&mut self) -> Read<()> {
        if std::mem::replace(&mut self.are_values, true) {
            return Ok(());
        }
        let mut numbers = vec![0; self.symbols.len()];
        for (number, index) in self.in_order().into_iter().filter(|&index| self.symbols[index].1.is_empty()).enumerate()
        {
            numbers[index] = number;
        }
        let pointer = self.values.types.make(Shape::Pointer(None), &self.values.budget)?;
        for (&(_, name), number) in self.symbols.iter().zip(numbers) {
            let (spelled, mut text) =
                (if name.is_empty() { number.to_string() } else { Name(name).to_string() }, "@".into());
            self.values.budget.append(&mut text, &spelled)?;
            self.values.add_constant(pointer, &text, &[]);
        }
        Ok(())
    }

    fn finish(mut self, stream: &mut Stream<'a>) -> Read<String> {
        self.name_symbols()?;
        let (order, symbols) = (self.in_order(), std::mem::take(&mut self.symbols));
        let (mut text, mut bodies) = (std::mem::take(&mut self.text), std::mem::take(&mut self.bodies).into_iter());
        text += &self.values.types.definitions;
        for symbol in order.into_iter().map(|index| &symbols[index].0) {
            if symbol.kind != Kind::Function {
                self.write_data(&mut text, symbol)?;
                continue;
            }
            self.write_function(&mut text, symbol)?;
            if symbol.has_body() {
                let body = bodies.next().ok_or("a function's body is missing")?;
                function::read(stream, body, &mut self, symbol.fields[0], &mut text)?;
            }
            text.push('\n');
        }
        Ok(text + &self.attributes.definitions + &self.metadata.definitions)
    }
}
