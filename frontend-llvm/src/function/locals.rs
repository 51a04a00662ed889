//! The values that a function has named so far.

use super::Typed;
use crate::tokens::decimal;
use crate::types::TypeId;
use hashbrown::HashMap;
use luffer_ir::builder::Variable;

pub(super) enum Local {
    Direct(Typed),
    /// Where `indirectbr` is used. All of them share one dispatch block here, which changes what dominates what.
    InVariables(TypeId, Vec<Variable>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u64),
    Text(&'a [u8]),
}

impl<'a> From<&'a [u8]> for Name<'a> {
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        decimal(text).map_or(Self::Text(text), Self::Number)
    }
}

const UNDEFINED: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Locals<'a> {
    values: Vec<Local>,
    /// Indices into `values`, for the numbers that are as small as LLVM's own are.
    by_number: Vec<u32>,
    by_name: HashMap<Name<'a>, u32>,
}

impl<'a> Locals<'a> {
    /// Makes room for a function that has this many values and blocks.
    pub(super) fn for_about(count: usize) -> Self {
        Self { values: Vec::with_capacity(count), by_number: vec![UNDEFINED; count + 1], by_name: HashMap::new() }
    }

    /// Says whether the name was new.
    #[inline]
    pub(super) fn add(&mut self, name: Name<'a>, local: Local) -> bool {
        let index = self.values.len() as u32;
        self.values.push(local);
        if let Name::Number(number) = name
            && let Some(entry) = self.by_number.get_mut(number as usize)
        {
            return std::mem::replace(entry, index) == UNDEFINED;
        }
        if self.by_name.is_empty() {
            self.by_name.reserve(self.by_number.len());
        }
        self.by_name.insert(name, index).is_none()
    }

    #[inline]
    pub(super) fn get(&self, name: Name<'a>) -> Option<&Local> {
        let numbered = if let Name::Number(number) = name { self.by_number.get(number as usize) } else { None };
        self.values.get(*numbered.or_else(|| self.by_name.get(&name))? as usize)
    }
}
