//! Blocks of metadata. Strings, values and expressions are written where they are used, and other nodes get numbers.

use super::Read;
use super::nodes;
use super::stream::{Block, Record, Stream};
use super::text::{Name, Quoted, entry, put};
use super::types::Type;
use super::values::Values;
use hashbrown::HashMap;

pub(super) enum Item {
    /// With its quotes.
    String(String),
    Value(Type, u64),
    /// An expression's text.
    InPlace(String),
    /// The items of a `DIArgList`.
    Arguments(Vec<u64>),
    /// The number in its name.
    Node(u64),
}

#[derive(Default)]
pub(super) struct Metadata {
    /// The module's, and then the function's.
    items: Vec<Item>,
    module_items: usize,
    kinds: HashMap<u64, String>,
    nodes: u64,
    /// The node of each line, column, scope and inlined call of the function.
    locations: HashMap<[u64; 4], u64>,
    pub definitions: String,
}

/// The records of a block that may name later items, and so are written at its end.
#[derive(Default)]
struct Waiting {
    nodes: Vec<(u64, u64, Vec<u64>)>,
    lists: Vec<(Vec<u8>, Vec<u64>)>,
    /// Each symbol's pairs of a kind and a node.
    attachments: Vec<(u64, Vec<u64>)>,
}

impl Metadata {
    pub fn read_kind(&mut self, record: &mut Record<'_>) -> Read<()> {
        self.kinds.insert(record.next()?, format!("!{} ", Name(&record.bytes()?)));
        Ok(())
    }

    /// Reads a block, and gives what it attaches to symbols.
    pub fn read(&mut self, stream: &mut Stream<'_>, block: Block, values: &Values) -> Read<Vec<(u64, Vec<u64>)>> {
        let mut waiting = Waiting::default();
        stream.each_record(block, |record| self.read_record(record, &mut waiting))?;
        let mut text = std::mem::take(&mut self.definitions);
        for (name, operands) in waiting.lists {
            put!(text, "!{} = !{{", Name(&name));
            self.write_list(&mut text, values, operands.into_iter().map(Some))?;
            text += "}\n";
        }
        for (number, code, fields) in waiting.nodes {
            put!(text, "!{number} = ");
            nodes::write(&mut text, self, values, code, &fields)?;
            text.push('\n');
        }
        self.definitions = text;
        Ok(waiting.attachments)
    }

    fn read_record(&mut self, record: &mut Record<'_>, waiting: &mut Waiting) -> Read<()> {
        match record.code {
            35 => self.read_strings(record)?,
            2 => self.items.push(Item::Value(record.next()?, record.next()?)),
            29 => self.items.push(Item::InPlace(nodes::expression(record.fields.get(1..).unwrap_or_default()))),
            46 => self.items.push(Item::Arguments(record.fields.clone())),
            4 => waiting.lists.push((record.bytes()?, Vec::new())),
            10 => waiting.lists.last_mut().ok_or("a list of metadata has no name")?.1.clone_from(&record.fields),
            36 => waiting.attachments.push((record.next()?, record.rest().into())),
            6 => self.read_kind(record)?,
            // An index, for readers that load only some.
            38 | 39 => {}
            code => {
                waiting.nodes.push((self.nodes, code, record.fields.clone()));
                self.items.push(Item::Node(self.nodes));
                self.nodes += 1;
            }
        }
        Ok(())
    }

    /// The blob has the strings' lengths as a stream of its own, and then their bytes.
    fn read_strings(&mut self, record: &mut Record<'_>) -> Read<()> {
        const OUTSIDE: &str = "a string of metadata is outside its blob";
        let (count, start) = (record.next()?, record.next()?);
        let (lengths, mut bytes) = record.blob.split_at_checked(start as usize).ok_or(OUTSIDE)?;
        let mut lengths = Stream::new(lengths, 0);
        for _ in 0..count {
            let string = bytes.split_off(..lengths.variable(6)? as usize).ok_or(OUTSIDE)?;
            self.items.push(Item::String(Quoted(string).to_string()));
        }
        Ok(())
    }

    pub fn start_function(&mut self) {
        self.module_items = self.items.len();
    }

    pub fn end_function(&mut self) {
        self.items.truncate(self.module_items);
        self.locations = HashMap::new();
    }

    pub fn item(&self, number: u64) -> Read<&Item> {
        entry(&self.items, number, "item of metadata")
    }

    pub fn write(&self, out: &mut String, values: &Values, number: u64) -> Read<()> {
        match self.item(number)? {
            Item::String(text) => {
                out.push('!');
                values.budget.append(out, text)?
            }
            &Item::Value(ty, value) => values.write_typed(out, (ty, value))?,
            Item::InPlace(text) => values.budget.append(out, text)?,
            Item::Arguments(items) if items.iter().all(|&item| matches!(self.item(item), Ok(Item::Value(..)))) => {
                *out += "!DIArgList(";
                self.write_list(out, values, items.iter().copied().map(Some))?;
                *out += ")";
            }
            Item::Arguments(_) => return Err("a list of arguments has something other than values".into()),
            Item::Node(number) => put!(*out, "!{number}"),
        }
        Ok(())
    }

    pub fn write_list(&self, out: &mut String, values: &Values, items: impl Iterator<Item = Option<u64>>) -> Read<()> {
        for (index, item) in items.enumerate() {
            *out += if index == 0 { "" } else { ", " };
            match item {
                Some(item) => self.write(out, values, item)?,
                None => *out += "null",
            }
        }
        Ok(())
    }

    pub fn write_attachments(&self, out: &mut String, values: &Values, separator: &str, pairs: &[u64]) -> Read<()> {
        for &[kind, node] in pairs.as_chunks().0 {
            *out += separator;
            values
                .budget
                .append(out, self.kinds.get(&kind).ok_or_else(|| format!("there is no kind of metadata {kind}"))?)?;
            self.write(out, values, node)?;
        }
        Ok(())
    }

    /// The number of the node for an instruction's line, column, scope and inlined call.
    pub fn location(&mut self, values: &Values, place: [u64; 4]) -> Read<u64> {
        if let Some(&known) = self.locations.get(&place) {
            return Ok(known);
        }
        let ([line, column, scope, inlined], number) = (place, self.nodes);
        let mut text = std::mem::take(&mut self.definitions);
        put!(text, "!{number} = ");
        nodes::write(&mut text, self, values, nodes::LOCATION, &[0, line, column, scope.wrapping_sub(1), inlined])?;
        (self.definitions, self.nodes) = (text + "\n", number + 1);
        self.locations.insert(place, number);
        Ok(number)
    }
}
