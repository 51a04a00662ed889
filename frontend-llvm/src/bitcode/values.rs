//! The table of values: symbols, the module's constants, and then a function's parameters, constants and results.
//!
//! A constant may name one that comes later, so its text has a hole for each operand, which is filled at each use.

use super::Read;
use super::text::{Budget, entry, put};
use super::types::{Type, Types};
use std::ops::Range;

/// The hole for an operand with its type. No other text has such a character, since strings have it escaped.
pub(super) const HOLE: char = '\x01';
/// How deeply constants may nest.
const MOST_DEPTH: u32 = 200;

enum Kind {
    Local,
    Constant { text: Range<usize>, operands: Range<usize> },
}

/// How much the table held before a function.
#[derive(Clone, Copy, Default)]
struct Mark {
    values: usize,
    text: usize,
    operands: usize,
}

/// The types and the values, which are all that it takes to spell an operand.
pub(super) struct Values {
    pub types: Types,
    pub budget: Budget,
    entries: Vec<(Type, Kind)>,
    text: String,
    operands: Vec<u64>,
    module: Mark,
}

impl Values {
    pub fn new(budget: Budget) -> Self {
        let (types, entries, text, operands, module) = Default::default();
        Self { types, budget, entries, text, operands, module }
    }

    /// The number of the next value.
    #[inline]
    pub fn count(&self) -> u64 {
        self.entries.len() as u64
    }

    #[inline]
    pub fn type_of(&self, value: u64) -> Read<Type> {
        entry(&self.entries, value, "value").map(|entry| entry.0)
    }

    pub fn add_constant(&mut self, ty: Type, text: &str, operands: &[u64]) {
        let (first_byte, first_operand) = (self.text.len(), self.operands.len());
        self.text += text;
        self.operands.extend(operands);
        let (text, operands) = (first_byte..self.text.len(), first_operand..self.operands.len());
        self.entries.push((ty, Kind::Constant { text, operands }));
    }

    /// Adds a parameter or a result, and gives the number in its name.
    #[inline]
    pub fn add_local(&mut self, ty: Type) -> usize {
        self.entries.push((ty, Kind::Local));
        self.entries.len() - 1 - self.module.values
    }

    pub fn start_function(&mut self) {
        self.module = Mark { values: self.entries.len(), text: self.text.len(), operands: self.operands.len() };
    }

    pub fn end_function(&mut self) {
        self.entries.truncate(self.module.values);
        self.text.truncate(self.module.text);
        self.operands.truncate(self.module.operands);
    }

    /// The text of a constant that has no operands.
    pub fn plain_text(&self, value: u64) -> Option<&str> {
        match self.entries.get(value as usize)? {
            (_, Kind::Constant { text, operands }) if operands.is_empty() => Some(&self.text[text.clone()]),
            _ => None,
        }
    }

    #[inline]
    pub fn write_type(&self, out: &mut String, ty: Type) -> Read<()> {
        self.types.write(out, ty, &self.budget)
    }

    /// Appends a value after its type. One that is not in the table yet is a later result.
    #[inline]
    pub fn write_typed(&self, out: &mut String, (ty, value): (Type, u64)) -> Read<()> {
        self.write_type(out, ty)?;
        out.push(' ');
        self.write(out, value)
    }

    #[inline]
    pub fn write(&self, out: &mut String, value: u64) -> Read<()> {
        self.write_within(out, value, MOST_DEPTH)
    }

    fn write_within(&self, out: &mut String, value: u64, depth: u32) -> Read<()> {
        let Some((_, Kind::Constant { text, operands })) = self.entries.get(value as usize) else {
            put!(*out, "%{}", value.saturating_sub(self.module.values as u64));
            return Ok(());
        };
        let text = &self.text[text.clone()];
        if operands.is_empty() {
            return self.budget.append(out, text);
        }
        let depth =
            depth.checked_sub(1).ok_or_else(|| format!("a constant nests deeper than the limit of {MOST_DEPTH}"))?;
        let mut operands = self.operands[operands.clone()].iter();
        for piece in text.split(HOLE) {
            self.budget.append(out, piece)?;
            if let Some(&operand) = operands.next() {
                self.write_type(out, self.type_of(operand)?)?;
                out.push(' ');
                self.write_within(out, operand, depth)?;
            }
        }
        Ok(())
    }
}
