//! Prints a function's body. It copes with invalid operands, because the verifier's errors show them.

use super::print_module::{Addend, Name, Quoted, separated, write_declaration};
use crate::{
    BOOL, Bindings, Bits, Block, CallClause, Cfg, Computation, Definition, F32, F64, Flags, Function, HandleMap, Home,
    HomeMemory, Inst, Location, Module, Note, NoteId, Opcode, PTR, Payload, Slot, Type, Value, sort_by_number,
};
use std::fmt::{self, Display, Write};

const UNNUMBERED: u32 = u32::MAX;

/// What a line of a function's text shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    /// The function's name, signature and attributes.
    Header,
    /// A block's name and parameters.
    Block(Block),
    /// An instruction.
    Inst(Inst),
}

/// A function's text, whole through `Display` or by [`Line`]. Blocks come in reverse postorder.
pub struct FunctionText<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: Cfg,
    shows_handles: bool,
    values: HandleMap<Value, u32>,
    slots: HandleMap<Slot, u32>,
    locations: HandleMap<Location, u32>,
    bindings: Option<Bindings>,
}

/// Numbers the entries that are marked, in their order.
fn number_marked(entries: &mut [u32]) {
    entries.iter_mut().filter(|entry| **entry != UNNUMBERED).zip(0..).for_each(|(entry, number)| *entry = number);
}

/// Marks a location and the calls that it was inlined through.
fn mark_location(function: &Function, marks: &mut HandleMap<Location, u32>, mut location: Location) {
    while marks.get(location) == Some(&UNNUMBERED) {
        marks[location] = 0;
        location = function.locations[location].inlined.map_or(Location::NONE, |inlined| inlined.call);
    }
}

fn is_in_use(home: &Home, slots: &HandleMap<Slot, u32>) -> bool {
    match home.memory {
        HomeMemory::Slot(slot) => slots.get(slot).is_some_and(|&number| number != UNNUMBERED),
        HomeMemory::Parameter(_) => true,
    }
}

impl<'a> FunctionText<'a> {
    /// Numbers values and blocks in the order that they are printed, so that equal functions give equal text.
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        let mut text = Self {
            module,
            function,
            cfg: Cfg::new(function),
            shows_handles: false,
            values: HandleMap::filled(function.value_count(), UNNUMBERED),
            slots: HandleMap::filled(function.slots.len(), UNNUMBERED),
            locations: HandleMap::filled(function.locations.len(), UNNUMBERED),
            bindings: None,
        };
        text.bindings = function.tidy_bindings(&text.cfg);
        text.number_everything();
        text
    }

    /// Shows values and blocks by their handles, which stay the same from one pass to the next.
    pub fn with_handles(self) -> Self {
        Self { shows_handles: true, ..self }
    }

    fn number_everything(&mut self) {
        let (function, mut numbers) = (self.function, 0..);
        for &block in self.cfg.order() {
            let results = function.insts(block).flat_map(|inst| function.results(inst));
            for (value, number) in function.parameters(block).iter().copied().chain(results).zip(&mut numbers) {
                self.values[value] = number;
            }
            for inst in function.insts(block) {
                function.for_each_use(inst, |value| match self.values.get(value).map(|_| function.definition(value)) {
                    Some(Definition::Slot(slot, _)) if slot.index() < self.slots.len() => self.slots[slot] = 0,
                    _ => {}
                });
                mark_location(function, &mut self.locations, function.location(inst));
            }
        }
        for home in function.homes.iter().filter(|home| is_in_use(home, &self.slots)) {
            mark_location(function, &mut self.locations, home.variable);
        }
        for (_, note) in self.bindings.iter().flat_map(Bindings::notes) {
            if let Note::Binding(subject, _) = note {
                mark_location(function, &mut self.locations, subject.variable);
            }
        }
        number_marked(self.slots.values_mut());
        number_marked(self.locations.values_mut());
    }

    /// One line, without its indentation.
    pub fn line(&self, line: Line) -> String {
        let mut text = String::new();
        match line {
            Line::Header => write_declaration(&mut text, self.module, self.function.symbol),
            Line::Block(block) => self.write_block_header(&mut text, block),
            Line::Inst(inst) => self.write_inst(&mut text, inst),
        }
        .expect("writing to a string does not fail");
        text
    }

    /// A value as an operand.
    pub fn value(&self, value: Value) -> String {
        let mut text = String::new();
        self.write_value(&mut text, value).expect("writing to a string does not fail");
        text
    }

    fn write_value(&self, out: &mut impl Write, value: Value) -> fmt::Result {
        let Some(&number) = self.values.get(value) else { return write!(out, "%?{}", value.0) };
        if let Some(bits) = self.function.vector_bits(value) {
            return write_constant(out, self.function.type_of(value), &bits);
        }
        match self.function.definition(value) {
            Definition::Symbol(symbol, offset) => write!(out, "{}{}", Name(self.module, symbol), Addend(offset)),
            Definition::Slot(slot, offset) => {
                write!(out, "${}{}", self.slots.get(slot).unwrap_or(&slot.0), Addend(offset))
            }
            _ if number == UNNUMBERED => write!(out, "%?{}", value.0),
            _ => write!(out, "%{}", if self.shows_handles { value.0 } else { number }),
        }
    }

    fn write_values(&self, out: &mut impl Write, values: &[Value]) -> fmt::Result {
        separated(out, values, |out, &value| self.write_value(out, value))
    }

    fn write_definitions(&self, out: &mut impl Write, values: impl Iterator<Item = Value>) -> fmt::Result {
        separated(out, values, |out, value| {
            self.write_value(out, value)?;
            write!(out, ": {}", self.function.type_of(value))
        })
    }

    fn write_block_name(&self, out: &mut impl Write, block: Block) -> fmt::Result {
        write!(out, "block{}", if self.shows_handles { block.index() } else { self.cfg.position(block) })
    }

    fn write_block_header(&self, out: &mut impl Write, block: Block) -> fmt::Result {
        self.write_block_name(out, block)?;
        if !self.function.parameters(block).is_empty() {
            out.write_char('(')?;
            self.write_definitions(out, self.function.parameters(block).iter().copied())?;
            out.write_char(')')?;
        }
        out.write_char(':')
    }

    fn write_inst(&self, out: &mut impl Write, inst: Inst) -> fmt::Result {
        let (data, operands) = (self.function.data(inst), self.function.operands(inst));
        if self.function.results(inst).len() > 0 {
            self.write_definitions(out, self.function.results(inst))?;
            out.write_str(" = ")?;
        }
        out.write_str(data.opcode.name())?;
        Flags::NAMES
            .iter()
            .filter(|(flag, _)| data.flags.has(*flag))
            .try_for_each(|(_, name)| write!(out, " {name}"))?;
        self.write_payload(out, inst)?;
        out.write_str(if operands.is_empty() { "" } else { " " })?;
        if data.opcode.is_call() && !operands.is_empty() {
            self.write_call(out, inst)?
        } else {
            self.write_values(out, operands)?
        }
        if data.opcode.is_terminator() {
            self.write_edges(out, inst)?;
        }
        self.locations.get(self.function.location(inst)).map_or(Ok(()), |number| write!(out, " !{number}"))
    }

    fn write_payload(&self, out: &mut impl Write, inst: Inst) -> fmt::Result {
        let data = self.function.data(inst);
        if crate::typing::check_payload(self.module, self.function, data).is_err() {
            return out.write_str(" ?");
        }
        match data.opcode.info().payload {
            Payload::Signature if data.action() != 0 => write_clauses(out, self.function.clauses(inst)),
            Payload::None | Payload::Signature | Payload::Cases => Ok(()),
            Payload::Condition => write!(out, " {}", data.condition().name()),
            Payload::FloatCondition => write!(out, " {}", data.float_condition().name()),
            Payload::Lane => write!(out, " lane {}", data.lane()),
            Payload::Routine => write!(out, " {}", data.routine().name()),
            Payload::Scale => write!(out, " scale {}", data.scale()),
            Payload::Freedom => {
                out.write_str(if data.freedom().reorder { " reorder" } else { "" })?;
                out.write_str(if data.freedom().fuse { " fuse" } else { "" })
            }
            Payload::Access => {
                let parts = [("offset", data.offset()), ("class", data.alias_class().into())];
                parts.iter().filter(|part| part.1 != 0).try_for_each(|(word, number)| write!(out, " {word} {number}"))
            }
            Payload::Ordering => write!(out, " {}", data.ordering().name()),
            Payload::Update => write!(out, " {} {}", data.atomic_operation().name(), data.ordering().name()),
            Payload::Alignment => write!(out, " align {}", data.immediate()),
            Payload::Type => write!(out, " {}", data.aggregate_type()),
            Payload::TrapCode => write!(out, " {}", data.immediate()),
            Payload::Assembly => {
                let assembly = &self.function.assembly[data.immediate() as usize];
                write!(out, " {} (", Quoted(assembly.template.as_bytes()))?;
                separated(out, &assembly.operands, |out, operand| {
                    write!(out, "{} {}", operand.role.name(), Quoted(operand.constraint.as_bytes()))
                })?;
                out.write_str(") [")?;
                separated(out, &assembly.clobbers, |out, clobber| write!(out, "{}", Quoted(clobber.as_bytes())))?;
                out.write_char(']')
            }
        }
    }

    /// The signature is left out where it is the callee's own.
    fn write_call(&self, out: &mut impl Write, inst: Inst) -> fmt::Result {
        let (operands, signature) = (self.function.operands(inst), self.function.data(inst).signature());
        self.write_value(out, operands[0])?;
        out.write_char('(')?;
        self.write_values(out, &operands[1..])?;
        out.write_char(')')?;
        let callee = self.values.get(operands[0]).and_then(|_| self.function.direct_callee(inst));
        let own = callee
            .filter(|&callee| self.module.contains(callee))
            .and_then(|callee| self.module.symbol(callee).signature());
        match self.module.signatures().get(signature) {
            Some(written) if own != Some(signature) => write!(out, " as {written}"),
            _ => Ok(()),
        }
    }

    fn write_edges(&self, out: &mut impl Write, inst: Inst) -> fmt::Result {
        let (function, data) = (self.function, self.function.data(inst));
        let table = function.case_tables.get(data.immediate() as usize).filter(|_| data.opcode == Opcode::Switch);
        let mut cases = table.cloned().unwrap_or_default();
        sort_by_number(&mut cases, |case| case.edge);
        let mut groups = cases.chunk_by(|a, b| a.edge == b.edge).peekable();
        for (index, edge) in (0..).zip(function.edges(function.block_of(inst))) {
            out.write_str(if index == 0 && function.operands(inst).is_empty() { " " } else { ", " })?;
            self.write_block_name(out, edge.target)?;
            if !edge.arguments.is_empty() {
                out.write_char('(')?;
                self.write_values(out, function.list(edge.arguments))?;
                out.write_char(')')?;
            }
            if let Some(group) = groups.next_if(|group| group[0].edge == index) {
                out.write_str(" [")?;
                separated(out, group, |out, case| match case.high == case.low {
                    true => write!(out, "{}", case.low),
                    false => write!(out, "{} to {}", case.low, case.high),
                })?;
                out.write_char(']')?;
            }
            if edge.weight != 0 {
                write!(out, " weight {}", edge.weight)?;
            }
        }
        Ok(())
    }

    fn write_location(&self, out: &mut impl Write, location: Location) -> fmt::Result {
        let source = self.function.locations[location];
        let path = Quoted(self.module.files()[source.file].as_bytes());
        write!(out, "    !{} = {path}:{}:{}", self.locations[location], source.line, source.column)?;
        source.position.map_or(Ok(()), |position| write!(out, " position {position}"))?;
        source.scope.map_or(Ok(()), |scope| write!(out, " scope {scope}"))?;
        if let Some(inlined) = source.inlined {
            write!(out, " in {}", Quoted(self.module.symbol(inlined.function).name().as_bytes()))?;
            self.locations.get(inlined.call).map_or(Ok(()), |call| write!(out, " from !{call}"))?;
        }
        writeln!(out)
    }
}

fn write_constant(out: &mut impl Write, ty: Type, bits: &Bits) -> fmt::Result {
    match bits.uniform(ty) {
        Some(truth) if ty == BOOL => write!(out, "{}", truth != 0),
        Some(0) if ty == PTR => out.write_str("null"),
        Some(lane) => {
            write!(out, "{ty} {}", if ty.is_vector() { "splat " } else { "" })?;
            write_number(out, ty.lane(), lane)
        }
        None => {
            write!(out, "{ty} [")?;
            separated(out, bits.lanes(ty), |out, lane| write_number(out, ty.lane(), lane))?;
            out.write_char(']')
        }
    }
}

fn write_number(out: &mut impl Write, ty: Type, bits: u128) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        F32 if !single.is_nan() => write!(out, "{single:?}"),
        F64 if !double.is_nan() => write!(out, "{double:?}"),
        _ if ty.is_int() => write!(out, "{}", ty.sign_extend(bits)),
        _ => write!(out, "{bits:#x}"),
    }
}

impl Display for FunctionText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_declaration(f, self.module, self.function.symbol)?;
        f.write_str(" {\n")?;
        for (slot, number) in self.slots.iter().filter(|(_, number)| **number != UNNUMBERED) {
            writeln!(
                f,
                "    ${number} = slot {} align {}",
                self.function.slots[slot].size, self.function.slots[slot].alignment
            )?;
        }
        for &label in &self.function.labels {
            writeln!(f, "    label {}", Name(self.module, label))?;
        }
        if let Some(table) = &self.function.exceptions {
            write!(f, "    exceptions {} [", Name(self.module, table.personality))?;
            separated(f, &table.types, |f, ty| match *ty {
                Some(ty) => Name(self.module, ty).fmt(f),
                None => f.write_str("null"),
            })?;
            writeln!(f, "]")?;
        }
        if let Some(observed) = &self.function.observed {
            write!(f, "    observed {:#x} calls {} hot {} [", observed.id, observed.calls, observed.hot)?;
            separated(f, &observed.targets, |f, it| {
                write!(f, "{} {:#x} {} {}", it.site, it.callee, it.odds.taken, it.odds.other)
            })?;
            writeln!(f, "]")?;
        }
        for &block in self.cfg.order() {
            self.write_block_header(f, block)?;
            for inst in self.function.insts(block) {
                f.write_str("\n    ")?;
                self.write_inst(f, inst)?;
            }
            writeln!(f)?;
        }
        for (location, _) in self.locations.iter().filter(|(_, number)| **number != UNNUMBERED) {
            self.write_location(f, location)?;
        }
        for home in self.function.homes.iter().filter(|home| is_in_use(home, &self.slots)) {
            write!(
                f,
                "    home !{} {}",
                self.locations.get(home.variable).unwrap_or(&UNNUMBERED),
                home.holding.name()
            )?;
            match home.memory {
                HomeMemory::Slot(slot) => writeln!(f, " ${}", self.slots[slot])?,
                HomeMemory::Parameter(index) => writeln!(f, " parameter {index}")?,
            }
        }
        self.bindings.as_ref().map_or(Ok(()), |bindings| self.write_bindings(f, bindings))?;
        writeln!(f, "}}")
    }
}

/// What the source's variables hold.
impl FunctionText<'_> {
    fn write_bindings(&self, out: &mut impl Write, bindings: &Bindings) -> fmt::Result {
        for (id, note) in bindings.notes() {
            write!(out, "    {id} = ")?;
            self.write_note(out, note)?;
            writeln!(out)?;
        }
        if bindings.entry != NoteId::NOTHING {
            writeln!(out, "    shows entry {}", bindings.entry)?;
        }
        bindings
            .snapshots()
            .try_for_each(|(location, id)| writeln!(out, "    shows !{} {id}", self.locations[location]))
    }

    fn write_note(&self, out: &mut impl Write, note: Note) -> fmt::Result {
        match note {
            Note::Nothing => unreachable!("tidy bindings have no empty note"),
            Note::Value(value) => self.write_value(out, value),
            Note::Constant(ty, [low, high]) => write!(out, "{ty} {:#x}", u128::from(high) << 64 | u128::from(low)),
            Note::Symbol(symbol, offset) => write!(out, "{}{}", Name(self.module, symbol), Addend(offset)),
            Note::Slot(slot, offset) => write!(out, "${}{}", self.slots[slot], Addend(offset)),
            Note::Computed(Computation { opcode, condition, from, to }, operands) => {
                write!(out, "{} ", opcode.name())?;
                if opcode == Opcode::Compare {
                    write!(out, "{} ", condition.name())?;
                }
                write!(out, "{from} ")?;
                separated(out, &operands[..opcode.operand_count().into()], |out, id| write!(out, "{id}"))?;
                write!(out, " to {to}")
            }
            Note::Binding(subject, term) => {
                let variable = self.locations.get(subject.variable).unwrap_or(&UNNUMBERED);
                write!(out, "bind !{variable} {} {} {term}", subject.holding.name(), subject.offset)
            }
            Note::Both(first, second) => write!(out, "both {first}, {second}"),
        }
    }
}

fn write_clauses(out: &mut impl Write, clauses: &[CallClause]) -> fmt::Result {
    out.write_str(" [")?;
    separated(out, clauses, |out, clause| match clause {
        CallClause::Catch(ty) => write!(out, "catch {ty}"),
        CallClause::Filter(types) => write!(out, "filter {types:?}"),
        CallClause::Cleanup => out.write_str("cleanup"),
    })?;
    out.write_str("]")
}
