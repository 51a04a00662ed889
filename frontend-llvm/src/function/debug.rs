//! A function's source locations, and its debug records or the older intrinsics that say where variables are.
//!
//! Each piece of a variable that records give values to is one of the builder's variables, which is set and never read.

use super::{Translator, is_operation};
use crate::descriptions::{DEEPEST, Describer, attachment};
use crate::tokens::{Cursor, Kind};
use hashbrown::{HashMap, HashSet};
use luffer_ir::builder::{Local, Value, Variable};
use luffer_ir::{InlinedFrom, Location, PTR, SourceLocation, Type};
use std::ops::Range;

/// Past this many pieces, a variable's further ones are not shown. Each record looks at all.
const MOST_PIECES: usize = 64;

/// What the records have said of one variable.
struct Recorded<'a> {
    declaration: Location,
    /// The bits of each piece, with its type.
    pieces: Vec<(Range<u64>, Type, Variable)>,
    /// Where it is throughout, if it is in memory.
    address: Option<Local>,
    /// The stores that memory must still have if it is to be right.
    assignments: Vec<&'a [u8]>,
    /// Memory has been given up somewhere.
    has_values: bool,
    /// Something else may write it while a record gives it a value.
    is_shared: bool,
}

#[derive(Default)]
pub(super) struct Debug<'a> {
    is_described: bool,
    locations: HashMap<&'a [u8], Option<Location>>,
    /// Indices into `variables`, by node and by the call that each was inlined through.
    known: HashMap<(&'a [u8], Option<&'a [u8]>), usize>,
    variables: Vec<Recorded<'a>>,
    /// The `!DIAssignID` of each instruction that has one.
    pub(super) stores: HashSet<&'a [u8]>,
}

/// Where each operand of a record or an intrinsic starts. `cursor` is at the `(`.
fn operands(mut cursor: Cursor<'_>) -> Option<Vec<Cursor<'_>>> {
    let mut operands = Vec::new();
    while cursor.eat("(") || cursor.eat(",") {
        cursor.eat("metadata");
        operands.push(cursor);
        while !(cursor.is(",") || cursor.is(")")) {
            cursor.skip_item().ok()?;
        }
    }
    Some(operands)
}

/// The bits of the variable that a `DIExpression` is about, and whether it does nothing else.
fn read_expression(start: Cursor<'_>) -> (Range<u64>, bool) {
    let (mut cursor, mut is_plain) = (start.ahead().ahead(), start.text() == b"DIExpression");
    while !cursor.is(")") && !cursor.starts_line() {
        if cursor.eat("DW_OP_LLVM_fragment") {
            let mut number = || cursor.expect(",").and_then(|()| cursor.number::<u32>()).ok().map(u64::from);
            return number().zip(number()).map_or((0..u64::MAX, false), |(at, size)| (at..at + size, is_plain));
        }
        is_plain &= cursor.is(",") || cursor.is("DW_OP_stack_value");
        cursor.step();
    }
    (0..u64::MAX, is_plain)
}

impl<'a> Translator<'a, '_> {
    fn describe<R>(&mut self, work: impl FnOnce(&mut Describer<'a, '_>) -> R) -> R {
        let (metadata, made) = (&self.context.metadata, &mut self.context.descriptions);
        self.b.with_module(|module| work(&mut Describer { metadata, made, module }))
    }

    pub(super) fn describe_function(&mut self) {
        let Some(node) = attachment(self.header.name) else { return };
        if self.context.metadata.kind(node) == Some(b"DISubprogram") {
            let item = self.describe(|describer| describer.function(node));
            let id = self.b.describe_function(item);
            self.debug.is_described = self.b.error().is_none();
            if self.debug.is_described {
                self.describe(|describer| describer.open_scope((node, true), id));
            }
        }
    }

    /// Code on line 0 goes on with the line before it.
    pub(super) fn locate(&mut self, node: &'a [u8]) {
        if self.context.metadata.number(node, "line").is_some_and(|line: u32| line != 0)
            && let Some(location) = self.location(node, 0)
        {
            self.b.at_location(location);
        }
    }

    fn location(&mut self, node: &'a [u8], depth: u32) -> Option<Location> {
        if let Some(&known) = self.debug.locations.get(node) {
            return known;
        }
        let location = self.place(node, depth).map(|place| self.b.add_location(place));
        *self.debug.locations.entry(node).or_insert(location)
    }

    fn place(&mut self, node: &'a [u8], depth: u32) -> Option<SourceLocation> {
        let metadata = &self.context.metadata;
        let [line, column] = ["line", "column"].map(|field| metadata.number(node, field).unwrap_or(0));
        let (scope, call) =
            (metadata.node(node, "scope").filter(|_| depth < DEEPEST)?, metadata.node(node, "inlinedAt"));
        let inlined = match call {
            Some(call) => {
                let call = self.location(call, depth + 1)?;
                Some(InlinedFrom { call, function: self.describe(|describer| describer.symbol_around(scope))? })
            }
            None => None,
        };
        let (file, scope) = self.describe(|it| (it.file_of(scope), it.scope((scope, call.is_none()), 0)));
        Some(SourceLocation { file: file?, line, column, position: None, scope, inlined })
    }

    /// Reads a record of this kind, such as `value`, or a call of the intrinsic. `cursor` is at the `(`.
    pub(super) fn read_record(&mut self, kind: &[u8], cursor: Cursor<'a>) -> Option<()> {
        let operands = operands(cursor).filter(|_| self.debug.is_described && !self.blocks.has_indirect_branch)?;
        let &[value, variable, expression, ref rest @ ..] = &operands[..] else { return None };
        let location = attachment(cursor).or_else(|| rest.last().map(Cursor::text))?;
        let (index, (bits, is_plain)) = (self.recorded(variable.text(), location)?, read_expression(expression));
        let (value, is_whole) = (self.plain_value(value).filter(|_| is_plain), is_plain && bits.end == u64::MAX);
        match (kind, rest) {
            (b"declare", _) => {
                self.debug.variables[index].address = value.filter(|_| is_whole).and_then(|it| self.memory_at(it))
            }
            (b"assign", &[id, address, offset, ..]) => {
                let (address, is_direct) = (self.plain_value(address), read_expression(offset).1);
                let memory = address.filter(|_| is_whole && is_direct).and_then(|address| self.memory_at(address));
                let recorded = &mut self.debug.variables[index];
                recorded.address = recorded.address.or(memory);
                recorded.assignments.push(id.text());
                *(if address.is_some() { &mut recorded.is_shared } else { &mut recorded.has_values }) = true;
                self.assign(index, bits, value);
            }
            _ => {
                self.debug.variables[index].has_values = true;
                self.assign(index, bits, value.filter(|_| kind == b"value"));
            }
        }
        Some(())
    }

    fn recorded(&mut self, variable: &'a [u8], location: &'a [u8]) -> Option<usize> {
        let call = self.context.metadata.node(location, "inlinedAt");
        if let Some(&index) = self.debug.known.get(&(variable, call)) {
            return Some(index);
        }
        let scope = Some(self.describe(|describer| describer.variable((variable, call.is_none())))?);
        let place = self.place(location, 0)?;
        let declaration = self.b.add_location(SourceLocation { scope, ..place });
        let (pieces, address, assignments, has_values, is_shared) = Default::default();
        self.debug.variables.push(Recorded { declaration, pieces, address, assignments, has_values, is_shared });
        Some(*self.debug.known.entry((variable, call)).or_insert(self.debug.variables.len() - 1))
    }

    /// An operand that is one defined value, and takes no instruction to make.
    fn plain_value(&mut self, mut cursor: Cursor<'a>) -> Option<Value> {
        let ty = self
            .read_type(&mut cursor)
            .ok()
            .filter(|&ty| self.context.types.is_scalar(ty) || cursor.kind() == Kind::Local)?;
        if matches!(cursor.word(), "undef" | "poison" | "blockaddress") || is_operation(cursor.word_bytes()) {
            return None;
        }
        let value = self.operand(&mut cursor, ty).ok()?.single().ok()?;
        // An integer of an odd width has a wider part.
        let (bits, own) = (self.context.types.bits(ty).ok()?, self.b.type_of(value));
        (own == PTR || bits == own.bits()).then_some(value)
    }

    fn memory_at(&self, address: Value) -> Option<Local> {
        let is_slot = self.slots.binary_search(&address.raw()).is_ok();
        (self.b.type_of(address) == PTR)
            .then(|| if is_slot { address.into() } else { Local::Behind(self.b.variable(address)) })
    }

    fn assign(&mut self, index: usize, bits: Range<u64>, value: Option<Value>) {
        let (b, pieces) = (self.b, &mut self.debug.variables[index].pieces);
        let overlaps = |other: &Range<u64>| other.start < bits.end && bits.start < other.end;
        pieces.iter().filter(|piece| overlaps(&piece.0)).for_each(|piece| b.discard(piece.2));
        let Some((value, ty)) = value.map(|value| (value, b.type_of(value))) else { return };
        let fits = bits.start.is_multiple_of(8) && bits.end - bits.start >= u64::from(8 * ty.bytes());
        match pieces.iter().find(|piece| (&piece.0, piece.1) == (&bits, ty)) {
            Some(piece) => b.set(piece.2, value),
            None if fits && pieces.len() < MOST_PIECES => pieces.push((bits, ty, b.variable(value))),
            None => {}
        }
    }

    /// Says where each variable is, now that all its records are known.
    pub(super) fn place_variables(&mut self) {
        let b = self.b;
        for Recorded { declaration, pieces, address, assignments, has_values, is_shared } in &self.debug.variables {
            let is_current = !has_values && assignments.iter().all(|id| self.debug.stores.contains(id));
            match address.filter(|_| is_current) {
                Some(memory) => b.place_local(*declaration, 0, memory),
                None if *is_shared => {}
                None => {
                    pieces.iter().for_each(|piece| b.place_local(*declaration, (piece.0.start / 8) as u32, piece.2))
                }
            }
        }
    }
}
