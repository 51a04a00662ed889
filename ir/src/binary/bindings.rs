//! What the source's variables hold, in the binary form. It follows the functions, whose values it names by number.

use super::read::{Read, Reader};
use super::write::Writer;
use crate::{
    Bindings, Block, Cfg, Computation, Condition, Function, HandleMap, Holding, Module, Note, NoteId, Opcode, Slot,
    Subject, Value,
};

const VALUE: u32 = 0;
const CONSTANT: u32 = 1;
const SYMBOL: u32 = 2;
const SLOT: u32 = 3;
const COMPUTED: u32 = 4;
const BINDING: u32 = 5;
const BOTH: u32 = 6;

/// Parameters and results, in the order that the file numbers them.
fn defined_in(function: &Function, blocks: impl Iterator<Item = Block>) -> impl Iterator<Item = Value> {
    blocks.flat_map(|block| {
        function.parameters(block).iter().copied().chain(function.insts(block).flat_map(|inst| function.results(inst)))
    })
}

/// Whether a module has anything for this part of the file.
pub(super) fn is_needed(module: &Module) -> bool {
    module.debug_language.is_some() || module.bodies().any(|body| body.bindings.is_some())
}

impl Writer<'_> {
    pub(super) fn all_bindings(&mut self, module: &Module) {
        self.option(module.debug_language, Self::number);
        let bodies = module.bodies().filter(|body| body.bindings.is_some());
        self.list(Vec::from_iter(bodies), Self::bindings);
    }

    fn bindings(&mut self, function: &Function) {
        let (cfg, mut numbers) = (Cfg::new(function), HandleMap::filled(function.value_count(), 0));
        defined_in(function, cfg.order().iter().copied()).zip(0..).for_each(|(value, number)| numbers[value] = number);
        let bindings = function.tidy_bindings(&cfg).unwrap_or_default();
        self.symbol(function.symbol);
        self.list(Vec::from_iter(bindings.notes()), |out, (_, note)| out.note(note, &numbers));
        self.number(bindings.entry.0);
        self.list(Vec::from_iter(bindings.snapshots()), |out, (location, id)| {
            out.location(location);
            out.number(id.0);
        });
    }

    fn note(&mut self, note: Note, numbers: &HandleMap<Value, u32>) {
        match note {
            Note::Nothing => unreachable!("tidy bindings have no empty note"),
            Note::Value(value) => self.numbers([VALUE, numbers[value]]),
            Note::Constant(ty, [low, high]) => self.numbers([CONSTANT.into(), ty.0.into(), low, high]),
            Note::Symbol(symbol, offset) => self.numbers([SYMBOL.into(), symbol.index() as u64, offset as u64]),
            Note::Slot(slot, offset) => self.numbers([SLOT.into(), slot.0.into(), offset as u64]),
            Note::Computed(Computation { opcode, condition, from, to }, [first, second]) => {
                self.numbers([COMPUTED, opcode as u32, condition as u32, from.0, to.0, first.0, second.0]);
            }
            Note::Binding(Subject { variable, holding, offset }, term) => {
                self.number(BINDING);
                self.location(variable);
                self.numbers([holding as u32, offset, term.0]);
            }
            Note::Both(first, second) => self.numbers([BOTH, first.0, second.0]),
        }
    }
}

impl Reader<'_> {
    pub(super) fn all_bindings(&mut self) -> Read<()> {
        self.module.debug_language = self.option(Self::number)?;
        self.each(Self::bindings)
    }

    fn bindings(&mut self) -> Read<()> {
        let symbol = self.symbol()?;
        let function = self.module.body(symbol).ok_or("only a function with a body can have variables")?;
        let (values, locations) =
            (Vec::from_iter(defined_in(function, function.all_blocks())), function.locations.len());
        let mut bindings = Box::new(Bindings::default());
        self.each(|reader| Ok(bindings.add_checked(reader.note(&values)?).map(drop)?))?;
        bindings.entry = self.note_id()?;
        self.each(|reader| match (reader.location()?, reader.note_id()?) {
            (location, _) if location.index() >= locations => Err(format!("there is no location {}", location.0)),
            (location, snapshot) => {
                bindings.set(location, snapshot);
                Ok(())
            }
        })?;
        self.module.body_mut(symbol).expect("it was there above").bindings = Some(bindings);
        Ok(())
    }

    fn note_id(&mut self) -> Read<NoteId> {
        self.number().map(NoteId)
    }

    fn note(&mut self, values: &[Value]) -> Read<Note> {
        Ok(match self.number()? {
            VALUE => Note::Value(self.one_of(values, "value")?),
            CONSTANT => Note::Constant(self.value_type()?, [self.number()?, self.number()?]),
            SYMBOL => Note::Symbol(self.any_symbol()?.bare(), self.number::<u64>()? as i64),
            SLOT => Note::Slot(Slot(self.number()?), self.number::<u64>()? as i64),
            COMPUTED => {
                let (opcode, condition): (Opcode, _) = (self.opcode()?, self.one_of(Condition::ALL, "condition")?);
                let computation = Computation { opcode, condition, from: self.value_type()?, to: self.value_type()? };
                Note::Computed(computation, [self.note_id()?, self.note_id()?])
            }
            BINDING => {
                let (variable, holding) = (self.location()?, self.one_of(Holding::ALL, "kind of binding")?);
                Note::Binding(Subject { variable, holding, offset: self.number()? }, self.note_id()?)
            }
            BOTH => Note::Both(self.note_id()?, self.note_id()?),
            other => return Err(format!("there is no kind of note {other}")),
        })
    }
}
