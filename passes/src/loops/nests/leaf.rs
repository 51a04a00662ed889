//! Writes an innermost loop. The dependences say more than alias analysis could find again, so it is here that copies
//! share their loads, and that memory stays in values: through the whole loop, or from one round to the next.

use super::emit::{Ahead, Emitter, Open, shifted};
use super::polynomial::{Polynomial, Variable};
use super::tree::{Base, Loop, Step, position_or_push};
use crate::Cursor;
use luffer_ir::{Block, Inst, InstData, Odds, Opcode, Value};

/// One copy's load or store.
struct Touch<'a> {
    access: usize,
    ahead: &'a Ahead,
    cell: usize,
}

/// The bytes that some touches of a round have in common.
#[derive(Default)]
struct Cell {
    /// Which of the round's bases it counts from.
    base: usize,
    offset: Polynomial,
    /// The access that touches it first.
    first: usize,
    is_stored: bool,
    /// Whether some access of it has a condition.
    is_conditional: bool,
    /// The other cells whose stores may change it within a round.
    changed_by: Vec<usize>,
    /// Whether it may meet another cell in any round, and any cell in another round, where one of the two is stored.
    meets_others: bool,
    crosses_rounds: bool,
    /// Whether it stays in a value throughout the loop.
    is_held: bool,
    /// What it is known to hold, and the store of that if nothing has read it from memory.
    value: Option<Value>,
    unread: Option<Inst>,
}

struct Round {
    variable: Variable,
    bases: Vec<Value>,
    cells: Vec<Cell>,
    /// The addresses so far, less their constants.
    rows: Vec<(usize, Polynomial, Value)>,
}

impl Round {
    /// Keeps the stores that a load from memory may need.
    fn note_load(&mut self, cell: usize) {
        self.cells[cell].changed_by.clone().into_iter().chain([cell]).for_each(|it| self.cells[it].unread = None);
    }

    fn note_store(&mut self, cell: usize, value: Option<Value>) {
        self.cells.iter_mut().filter(|other| other.changed_by.contains(&cell)).for_each(|other| other.value = None);
        self.cells[cell].value = value;
    }
}

impl Emitter<'_> {
    pub(super) fn leaf(&mut self, this: &Loop, bounds: [Value; 2], copies: &[Ahead], odds: Odds) {
        let steps = this.as_leaf().expect("it is a leaf");
        let mut round = Round { variable: this.variable, bases: Vec::new(), cells: Vec::new(), rows: Vec::new() };
        let touches = self.find_cells(&mut round, steps, copies);
        self.find_meetings(&mut round, &touches);
        let open = self.open(this, bounds, copies);
        let sources = self.start_cells(&mut round, &open, bounds[0]);

        let mut cells = touches.iter().map(|touch| touch.cell);
        for (ahead, step) in copies.iter().flat_map(|ahead| steps.iter().map(move |step| (ahead, step))) {
            match (step, step.access().and_then(|_| cells.next())) {
                (&Step::Load(_, result), Some(cell)) => {
                    let value = self.load_cell(&mut round, &open, cell);
                    self.define(result, ahead, value);
                }
                (&Step::Store(access, value), Some(cell)) => {
                    let value = self.operand(value, ahead, Some(&open));
                    self.store_cell(&mut round, &open, cell, value, self.model.accesses[access].inst);
                }
                (Step::If(_, _, inner), Some(cell)) => {
                    match **inner {
                        Step::Load(..) => round.note_load(cell),
                        _ => round.note_store(cell, None),
                    }
                    let at = self.cell_address(&mut round, &open, cell);
                    self.access(step, at, ahead, Some(&open));
                }
                _ => self.step(step, ahead, Some(&open)),
            }
        }

        if round.cells.iter().all(|cell| cell.is_held || !cell.crosses_rounds) {
            self.independent.push(open.header);
        }
        let last = |cell: &Cell| cell.value.expect("nothing else changes the cell");
        let nexts: Vec<Value> = sources.iter().map(|&source| last(&round.cells[source])).collect();
        self.close(open, &this.step, &nexts, odds, &mut |this| {
            for cell in round.cells.iter().filter(|cell| cell.is_held && cell.is_stored) {
                let data = InstData::store(
                    this.fixed_address(this.block, round.bases[cell.base], &cell.offset),
                    0,
                    last(cell),
                );
                this.push(this.block, data, None, this.model.accesses[cell.first].inst);
            }
        });
    }

    fn find_cells<'t>(&mut self, round: &mut Round, steps: &[Step], copies: &'t [Ahead]) -> Vec<Touch<'t>> {
        let (mut touches, accesses) = (Vec::new(), &self.model.accesses);
        for (ahead, step) in copies.iter().flat_map(|ahead| steps.iter().map(move |step| (ahead, step))) {
            let Some(access) = step.access() else { continue };
            let (base, offset) = (self.base(accesses[access].base, ahead), shifted(&accesses[access].offset, ahead));
            let base = position_or_push(&mut round.bases, base);
            let is_same =
                |it: &Cell| it.base == base && it.offset == offset && accesses[it.first].ty == accesses[access].ty;
            let cell = round.cells.iter().position(is_same).unwrap_or(round.cells.len());
            if cell == round.cells.len() {
                round.cells.push(Cell { base, offset, first: access, ..Cell::default() });
            }
            round.cells[cell].is_stored |= accesses[access].is_store;
            round.cells[cell].is_conditional |= accesses[access].is_conditional;
            touches.push(Touch { access, ahead, cell });
        }
        touches
    }

    fn find_meetings(&self, round: &mut Round, touches: &[Touch<'_>]) {
        let (own, accesses) = (1 << round.variable, &self.model.accesses);
        let mut by_access = vec![Vec::new(); accesses.len()];
        touches.iter().for_each(|touch| by_access[touch.access].push(touch));
        let of = |access: usize| by_access[access].iter().copied();
        // A buffer has an element for each round, and no dependences are listed for it.
        for dependence in self.dependences {
            debug_assert!(matches!(accesses[dependence.source].base, Base::Pointer(_)));
            for (source, sink) in of(dependence.source).flat_map(|it| of(dependence.sink).map(move |sink| (it, sink))) {
                let ahead_of =
                    |a: &Ahead, b: &Ahead| (0..a.len()).fold(0, |set, it| set | u32::from(a[it] > b[it]) << it);
                if dependence.forward & !own != ahead_of(sink.ahead, source.ahead)
                    || dependence.backward & !own != ahead_of(source.ahead, sink.ahead)
                {
                    continue;
                }
                let crosses_rounds = dependence.moving() & own != 0;
                // A direction does not say how many copies apart the two are, but their rows do.
                let mut rows = accesses[source.access].subscripts.iter().zip(&accesses[sink.access].subscripts).skip(1);
                if rows.any(|(a, b)| {
                    let distance = shifted(a, source.ahead).minus(&shifted(b, sink.ahead)).as_constant();
                    distance.is_some_and(|distance| distance != 0) && !(crosses_rounds && a.mentions(round.variable))
                }) {
                    continue;
                }
                for (touch, other) in [(source, sink), (sink, source)] {
                    let cell = &mut round.cells[touch.cell];
                    cell.crosses_rounds |= crosses_rounds;
                    cell.meets_others |= touch.cell != other.cell;
                    if !crosses_rounds && touch.cell != other.cell && accesses[other.access].is_store {
                        cell.changed_by.push(other.cell);
                    }
                }
            }
        }
    }

    /// Loads, before the loop, the cells that stay in values or that the round before stores. Gives the cell that each
    /// new parameter of the header takes its next value from.
    fn start_cells(&mut self, round: &mut Round, open: &Open, start: Value) -> Vec<usize> {
        let (mut sources, counter) = (Vec::new(), self.symbols.variables[round.variable].replace(start));
        for index in 0..round.cells.len() {
            let (cell, accesses) = (&round.cells[index], &self.model.accesses);
            let stride = cell.offset.stride(round.variable);
            let is_held = stride.terms().is_empty() && !cell.meets_others && !cell.is_conditional;
            let is_source = |other: &Cell| {
                (other.base, accesses[other.first].ty) == (cell.base, accesses[cell.first].ty)
                    && other.is_stored
                    && !(other.is_conditional || cell.is_conditional)
                    && other.changed_by.is_empty()
                    && cell.changed_by.is_empty()
                    && other.offset == cell.offset.plus(&stride)
            };
            let source = round.cells.iter().position(is_source);
            let first = &accesses[cell.first];
            if !first.is_store && (is_held || source.is_some()) {
                let data = InstData::load(self.fixed_address(open.preheader, round.bases[cell.base], &cell.offset), 0);
                let load = self.push(open.preheader, data, Some(first.ty), first.inst);
                let mut value = self.function.result(load);
                if let Some(source) = source {
                    self.function.append_edge_arguments(open.preheader, 0, &[value]);
                    value = self.function.add_parameter(open.header, first.ty);
                    sources.push(source);
                }
                round.cells[index].value = Some(value);
            }
            round.cells[index].is_held = is_held;
        }
        self.symbols.variables[round.variable] = counter;
        sources
    }

    fn fixed_address(&mut self, block: Block, base: Value, offset: &Polynomial) -> Value {
        let offset = self.sum(block, offset);
        Cursor::at_end(self.function, block).binary(Opcode::PtrAdd, base, offset)
    }

    /// A cell's address in the round, and a constant to add.
    fn cell_address(&mut self, round: &mut Round, open: &Open, cell: usize) -> (Value, i32) {
        let Cell { base, ref offset, .. } = round.cells[cell];
        let constant = i32::try_from(offset.constant_term()).unwrap_or(0);
        let row = offset.offset(-i128::from(constant));
        if let Some(known) = round.rows.iter().find(|known| known.0 == base && known.1 == row) {
            return (known.2, constant);
        }
        let start = self.fixed_address(open.preheader, round.bases[base], &row.without(round.variable));
        let address = self.moved(open, &row.stride(round.variable)).map_or(start, |it| self.cursor().offset(start, it));
        round.rows.push((base, row, address));
        (address, constant)
    }

    fn load_cell(&mut self, round: &mut Round, open: &Open, index: usize) -> Value {
        if let Some(value) = round.cells[index].value {
            return value;
        }
        let (address, constant) = self.cell_address(round, open, index);
        let first = &self.model.accesses[round.cells[index].first];
        let load = self.push(self.block, InstData::load(address, constant), Some(first.ty), first.inst);
        round.note_load(index);
        *round.cells[index].value.insert(self.function.result(load))
    }

    fn store_cell(&mut self, round: &mut Round, open: &Open, index: usize, value: Value, like: Inst) {
        round.note_store(index, Some(value));
        if !round.cells[index].is_held {
            let (address, constant) = self.cell_address(round, open, index);
            let store = self.push(self.block, InstData::store(address, constant, value), None, like);
            round.cells[index].unread.replace(store).inspect(|&overwritten| self.function.remove(overwritten));
        }
    }
}
