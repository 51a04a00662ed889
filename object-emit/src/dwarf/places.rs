//! Where variables are: an expression for one that stays in a place, and a list for one that moves.

use super::{Writer, address};
use gimli::Register;
use gimli::write::{AttributeValue, Expression, Location, LocationList, UnitEntryId};
use hashbrown::HashMap;
use luffer_codegen::{CompiledFunction, Place, PlaceId, PlaceRecord, VariablePlaces, VariableRecord};
use luffer_ir::{Computation, Condition, DebugId, DebugKind, Holding, Opcode, Symbol};
use std::collections::BTreeSet;
use std::ops::Range;

/// A variable of one region.
type Key = (usize, DebugId, Holding);

/// Each expression with the code where it holds, in order.
type Stretches = Vec<(Range<u32>, Expression)>;

/// Where the variables of a function's regions are.
pub(super) struct Variables<'a> {
    function: &'a CompiledFunction,
    /// One that is claimed to be in two places is in none.
    homes: HashMap<Key, Option<VariableRecord>>,
    records: HashMap<Key, Vec<&'a PlaceRecord>>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(function: &'a CompiledFunction, region_of: impl Fn(luffer_ir::Location) -> usize) -> Self {
        let mut this = Self { function, homes: HashMap::new(), records: HashMap::new() };
        let key = |variable, holding| Some((region_of(variable), function.locations[variable].scope?, holding));
        for &record in &function.variables {
            let Some(key) = key(record.variable, record.holding) else { continue };
            this.homes.entry(key).and_modify(|home| *home = None).or_insert(Some(record));
        }
        for record in function.places.iter().flat_map(|places| &places.records) {
            let Some(key) = key(record.subject.variable, record.subject.holding) else { continue };
            this.records.entry(key).or_default().push(record);
        }
        this
    }
}

fn memory(register: u16, offset: i32) -> Expression {
    let mut expression = Expression::new();
    expression.op_breg(Register(register), offset.into());
    expression
}

fn word_in(record: VariableRecord) -> Expression {
    let mut expression = memory(record.register, record.offset);
    expression.op_deref();
    expression
}

/// A mirror is given as a value and not as memory, so that a debugger refuses a change that the code would not see.
fn mirrored_value(record: VariableRecord, bytes: u64) -> Expression {
    let mut expression = word_in(record);
    expression.op(gimli::DW_OP_stack_value);
    if bytes > 8 {
        expression.op_piece(8);
        expression.op_breg(Register(record.register), i64::from(record.offset) + 8);
        expression.op_deref();
        expression.op(gimli::DW_OP_stack_value);
        expression.op_piece(bytes - 8);
    }
    expression
}

/// The parts of `range` that are in `code`, which is in order.
fn within(range: Range<u32>, code: &[Range<u32>]) -> impl Iterator<Item = Range<u32>> {
    let Range { start, end } = range;
    let parts = code[code.partition_point(|part| part.end <= start)..].iter().take_while(move |part| part.start < end);
    parts.map(move |part| part.start.max(start)..part.end.min(end))
}

/// Cuts the code wherever a record starts or ends, and gives each stretch with the records that hold there.
fn overlay<'a>(records: &[&'a PlaceRecord], mut visit: impl FnMut(Range<u32>, &[&'a PlaceRecord])) {
    let cuts = BTreeSet::from_iter(records.iter().flat_map(|record| [record.code.start, record.code.end]));
    let (mut pending, mut open) = (records.iter().peekable(), Vec::<&PlaceRecord>::new());
    for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
        open.retain(|record| record.code.end > start);
        open.extend(std::iter::from_fn(|| pending.next_if(|record| record.code.start == start)));
        open.sort_by_key(|record| record.subject.offset);
        if !open.is_empty() {
            visit(start..end, &open);
        }
    }
}

/// Writes the expressions for a function's places.
struct Spelling<'a> {
    places: &'a VariablePlaces,
    has_address: &'a dyn Fn(Symbol) -> bool,
    out: Expression,
}

impl Spelling<'_> {
    /// Says where a variable of `bytes` is, from the places of its parts.
    fn variable(&mut self, parts: &[&PlaceRecord], bytes: u64) -> Option<()> {
        if let [whole] = parts
            && whole.subject.offset == 0
            && u64::from(whole.bytes) >= bytes
        {
            return self.location(whole);
        }
        let mut done = 0;
        for part in parts.iter().filter(|part| u64::from(part.subject.offset) < bytes) {
            let start = u64::from(part.subject.offset);
            // Parts that overlap have come by different ways, and it is not known which is the later.
            let gap = start.checked_sub(done)?;
            if gap > 0 {
                self.out.op_piece(gap);
            }
            self.location(part)?;
            done = bytes.min(start + u64::from(part.bytes));
            self.out.op_piece(done - start);
        }
        if (1..bytes).contains(&done) {
            self.out.op_piece(bytes - done);
        }
        (done > 0).then_some(())
    }

    fn location(&mut self, record: &PlaceRecord) -> Option<()> {
        // A value may be in several places, or serve several variables. At `-O0` a user would trust a change to take
        // effect, so there it is given as a value, which a debugger refuses to change.
        let is_value = self.places.is_single_pass && record.bytes <= 8;
        match self.places.places[record.place.0 as usize] {
            Place::Register(number) if !is_value => self.out.op_reg(Register(number)),
            Place::VectorRegister(number) => self.out.op_reg(Register(number)),
            Place::Memory(base, offset, _) if !is_value => self.out.op_breg(Register(base), offset.into()),
            Place::Constant([low, high]) if record.bytes > 8 => {
                self.out.op_implicit_value((u128::from(high) << 64 | u128::from(low)).to_le_bytes().into());
            }
            _ => {
                self.value(record.place)?;
                self.out.op(gimli::DW_OP_stack_value);
            }
        }
        Some(())
    }

    /// Pushes a word whose low bits are the value.
    fn value(&mut self, place: PlaceId) -> Option<()> {
        match self.places.places[place.0 as usize] {
            Place::Register(number) => self.out.op_breg(Register(number), 0),
            Place::VectorRegister(_) => return None,
            Place::Address(base, offset) => self.out.op_breg(Register(base), offset.into()),
            Place::Memory(base, offset, bytes) => {
                self.out.op_breg(Register(base), offset.into());
                if bytes < 8 { self.out.op_deref_size(bytes as u8) } else { self.out.op_deref() }
            }
            Place::Constant([bits, _]) if (bits as i64) < 0 => self.out.op_consts(bits as i64),
            Place::Constant([bits, _]) => self.out.op_constu(bits),
            Place::Symbol(symbol, offset) => {
                self.out.op_addr(address((self.has_address)(symbol).then_some(symbol)?, 0));
                if offset != 0 {
                    self.with(offset, gimli::DW_OP_plus);
                }
            }
            Place::Computed(computation, first, second) => self.computed(computation, first, second)?,
        }
        Some(())
    }

    fn with(&mut self, number: i64, operation: gimli::DwOp) {
        if number < 0 {
            self.out.op_consts(number)
        } else {
            self.out.op_constu(number as u64)
        }
        self.out.op(operation);
    }

    /// Pushes a value of so many bits as an unsigned word. A signed one is raised by half its range, which keeps the order.
    ///
    /// gdb takes a word for signed, and lldb mostly for unsigned. So no operation is used whose result depends on that.
    fn unsigned(&mut self, place: PlaceId, bits: u32, is_signed: bool) -> Option<()> {
        self.value(place)?;
        if bits < 64 {
            self.with(i64::MAX >> (63 - bits), gimli::DW_OP_and);
        }
        if is_signed {
            self.with(1 << (bits - 1), gimli::DW_OP_xor);
        }
        Some(())
    }

    fn apply(&mut self, operations: &[gimli::DwOp]) {
        operations.iter().for_each(|&operation| self.out.op(operation));
    }

    fn computed(&mut self, computation: Computation, first: PlaceId, second: Option<PlaceId>) -> Option<()> {
        use Opcode::*;
        let (Computation { opcode, condition, to, .. }, bits) = (computation, computation.from.bits());
        match opcode {
            Compare => return self.comparison(condition, [first, second?], bits),
            ZeroExtend | UnsignedShiftRight => self.unsigned(first, bits, false)?,
            SignExtend | SignedShiftRight => self.unsigned(first, bits, true)?,
            _ => self.value(first)?,
        }
        if let Some(second) = second {
            let is_count = matches!(opcode, ShiftLeft | SignedShiftRight | UnsignedShiftRight);
            self.unsigned(second, if is_count { bits.ilog2() } else { 64 }, false)?;
        }
        // Both take away what the operand was raised by, which a shift has shifted too.
        if matches!(opcode, SignExtend | SignedShiftRight) {
            self.out.op_constu(1 << (bits - 1));
        }
        if opcode == SignedShiftRight {
            use gimli::{DW_OP_over, DW_OP_rot, DW_OP_shr, DW_OP_swap};
            self.apply(&[DW_OP_over, DW_OP_shr, DW_OP_rot, DW_OP_shr, DW_OP_swap]);
        }
        let operation = match opcode {
            Add | PtrAdd => Some(gimli::DW_OP_plus),
            Sub | SignExtend | SignedShiftRight => Some(gimli::DW_OP_minus),
            Mul => Some(gimli::DW_OP_mul),
            And => Some(gimli::DW_OP_and),
            Or => Some(gimli::DW_OP_or),
            Xor => Some(gimli::DW_OP_xor),
            Not => Some(gimli::DW_OP_not),
            Neg => Some(gimli::DW_OP_neg),
            ShiftLeft => Some(gimli::DW_OP_shl),
            UnsignedShiftRight => Some(gimli::DW_OP_shr),
            ZeroExtend | Truncate | PtrToInt | IntToPtr | Restrict => None,
            _ => return None,
        };
        operation.into_iter().for_each(|operation| self.out.op(operation));
        // A debugger reads a whole byte of a `bool`.
        if to.bits() == 1 {
            self.with(1, gimli::DW_OP_and);
        }
        Some(())
    }

    fn comparison(&mut self, condition: Condition, mut operands: [PlaceId; 2], bits: u32) -> Option<()> {
        use Condition::*;
        use gimli::{DW_OP_and, DW_OP_minus, DW_OP_not, DW_OP_over, DW_OP_rot, DW_OP_shr, DW_OP_swap};
        // Each order is "less", with its operands swapped or its result negated.
        let (is_swapped, is_negated) = match condition {
            Equal | SignedLess | UnsignedLess => (false, false),
            NotEqual | SignedGreaterOrEqual | UnsignedGreaterOrEqual => (false, true),
            SignedGreater | UnsignedGreater => (true, false),
            SignedLessOrEqual | UnsignedLessOrEqual => (true, true),
        };
        if is_swapped {
            operands.reverse();
        }
        for operand in operands {
            self.unsigned(operand, bits, condition.is_signed())?;
        }
        if condition.is_equality() {
            self.out.op(gimli::DW_OP_eq);
        } else if bits < 64 {
            self.out.op(gimli::DW_OP_lt);
        } else {
            // The sign of `a / 2 - b / 2 - (~a & b & 1)`, which cannot overflow.
            self.apply(&[DW_OP_over, DW_OP_not, DW_OP_over, DW_OP_and]);
            self.with(1, DW_OP_and);
            self.out.op(DW_OP_rot);
            for _ in operands {
                self.with(1, DW_OP_shr);
                self.out.op(DW_OP_swap);
            }
            self.apply(&[DW_OP_minus, DW_OP_swap, DW_OP_minus]);
            self.with(63, DW_OP_shr);
        }
        if is_negated {
            self.with(1, gimli::DW_OP_xor);
        }
        Some(())
    }
}

impl Writer<'_> {
    /// Says where a variable is within `code`, that of its region.
    pub(super) fn set_places(
        &mut self,
        entry: UnitEntryId,
        variables: &Variables<'_>,
        (region, variable): (usize, DebugId),
        code: &[Range<u32>],
    ) {
        let Some(ty) = self.module.debug_items()[variable].ty else { return };
        let (bytes, function) = (self.known[ty].bytes, variables.function.symbol);
        let stretches = |holding| self.stretches(variables, (region, variable, holding), bytes, code);
        let ways = [Holding::Object, Holding::Mirror, Holding::Address].map(stretches);
        let length = stretches(Holding::Length);
        let mut all = Vec::from_iter(ways.into_iter().flatten());
        all.sort_by_key(|stretch| stretch.0.start);
        self.set_location(entry, function, all, code);
        let array = &self.module.debug_items()[ty];
        if array.kind == DebugKind::Array && !length.is_empty() {
            // The length is in this frame, so the variable needs a type of its own.
            let parent = self.dwarf.unit.get(entry).parent().unwrap_or(self.root());
            let count = self.count(parent, function, length, code);
            let own = self.declare(parent, array);
            let bounds = self.dwarf.unit.add(own, gimli::DW_TAG_subrange_type);
            self.set(bounds, gimli::DW_AT_count, count);
            self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(own));
        }
    }

    /// An array's length. One that moves is a nameless variable, since a count cannot be a list.
    fn count(
        &mut self,
        scope: UnitEntryId,
        function: Symbol,
        length: Stretches,
        code: &[Range<u32>],
    ) -> AttributeValue {
        let (word, variable) =
            (self.dwarf.unit.add(scope, gimli::DW_TAG_base_type), self.dwarf.unit.add(scope, gimli::DW_TAG_variable));
        self.set_number(word, gimli::DW_AT_byte_size, 8u8);
        self.set(word, gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DW_ATE_unsigned));
        self.set(variable, gimli::DW_AT_type, AttributeValue::UnitRef(word));
        self.set(variable, gimli::DW_AT_artificial, AttributeValue::FlagPresent);
        self.set_location(variable, function, length, code);
        AttributeValue::UnitRef(variable)
    }

    fn stretches(&self, variables: &Variables<'_>, key: Key, bytes: u64, code: &[Range<u32>]) -> Stretches {
        let (mut stretches, places, holding) = (Stretches::new(), variables.function.places.as_deref(), key.2);
        if let Some(&Some(home)) = variables.homes.get(&key) {
            let expression = match holding {
                Holding::Object | Holding::Length => memory(home.register, home.offset),
                Holding::Mirror => mirrored_value(home, bytes),
                Holding::Address => word_in(home),
            };
            let framed = places.map_or(code, |places| &places.framed);
            let parts = code.iter().flat_map(|part| within(part.clone(), framed));
            return parts.map(|part| (part, expression.clone())).collect();
        }
        let (Some(places), Some(records)) = (places, variables.records.get(&key)) else { return stretches };
        let has_address = &|symbol| self.has_address(symbol);
        overlay(records, |range, parts| {
            let mut spelling = Spelling { places, has_address, out: Expression::new() };
            let outcome = match (holding, parts) {
                (Holding::Address, [only]) if only.subject.offset == 0 && only.bytes == 8 => spelling.value(only.place),
                (Holding::Address, _) => None,
                _ => spelling.variable(parts, if holding == Holding::Length { 8 } else { bytes }),
            };
            stretches
                .extend(within(range, code).filter(|_| outcome.is_some()).map(|part| (part, spelling.out.clone())));
        });
        stretches
    }

    /// Whether it is data that these sections can hold the address of.
    fn has_address(&self, symbol: Symbol) -> bool {
        self.module.contains(symbol)
            && self.module.symbol(symbol).global().is_some_and(|global| !global.thread_local)
            && self.module.symbol(symbol).is_defined()
            && !self.module.symbol(symbol).may_differ()
            && (self.destination.is_placed)(symbol)
    }

    fn set_location(&mut self, entry: UnitEntryId, function: Symbol, stretches: Stretches, code: &[Range<u32>]) {
        let Some((_, first)) = stretches.first() else { return };
        if stretches.iter().map(|stretch| &stretch.0).eq(code) && stretches.iter().all(|stretch| stretch.1 == *first) {
            return self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(first.clone()));
        }
        let is_assembly = self.destination.is_assembly;
        let base = (!is_assembly).then(|| Location::BaseAddress { address: address(function, 0) });
        let entries = stretches.into_iter().map(|(Range { start, end }, data)| match is_assembly {
            true => Location::StartEnd { begin: address(function, start), end: address(function, end), data },
            false => Location::OffsetPair { begin: start.into(), end: end.into(), data },
        });
        let list = self.dwarf.unit.locations.add(LocationList(base.into_iter().chain(entries).collect()));
        self.set(entry, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
    }
}
