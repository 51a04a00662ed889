//! Instructions of one block that all run if the first does, and how their loads and stores may move among them.

use crate::Context;
use crate::analysis::{Aliases, Base, Place};
use crate::loops::may_stop;
use hashbrown::HashMap;
use luffer_ir::{Block, Cfg, Flags, Function, Inst, Opcode, Value};

/// A stretch ends after this many instructions that touch memory.
const MOST_ACCESSES: usize = 256;

/// An instruction's number in its stretch. What is put *at* a position goes before that instruction.
pub(super) type Position = u32;

/// An instruction that touches memory, which it does somewhere from `first` to `last`: those differ once it has moved.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) inst: Inst,
    pub(super) first: Position,
    pub(super) last: Position,
}

pub(super) struct Stretch {
    pub(super) insts: Vec<Inst>,
    positions: HashMap<Inst, Position>,
    pub(super) accesses: Vec<Access>,
    /// For each base of loads, the first byte that is read and the end of the last.
    hulls: Vec<(Base, i64, i64)>,
    block: Block,
    /// If the block is a loop, the terminator that enters it.
    pub(super) entry: Option<Inst>,
}

/// The address of a load or store.
pub(super) fn address(function: &Function, access: Inst) -> (Base, i64) {
    let data = function.data(access);
    let (base, start) = Base::of(function, data.operand(0));
    (base, start.wrapping_add(data.offset().into()))
}

/// Whether a load or store may move, and is so near its base that sums of offsets fit.
pub(super) fn is_plain_access(function: &Function, access: Inst) -> bool {
    !function.data(access).flags().has(Flags::VOLATILE | Flags::MAY_TRAP)
        && address(function, access).1.unsigned_abs() < 1 << 28
        && function.data(access).offset().unsigned_abs() < 1 << 28
}

fn touches_memory(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Load || function.data(inst).writes_memory()
}

impl Stretch {
    /// The instructions up to the next that may stop, with that one.
    pub(super) fn starting_at(function: &Function, first: Inst) -> Vec<Inst> {
        let mut accesses = 0;
        let next = |&inst: &Inst| {
            accesses += usize::from(touches_memory(function, inst));
            function.next(inst).filter(|_| accesses < MOST_ACCESSES && !may_stop(function, inst))
        };
        std::iter::successors(Some(first), next).collect()
    }

    pub(super) fn new(function: &Function, cfg: &Cfg, insts: Vec<Inst>) -> Self {
        let (block, mut accesses) = (function.block_of(insts[0]), Vec::new());
        let mut hulls: Vec<(Base, i64, i64)> = Vec::new();
        for (position, &inst) in (0..).zip(&insts).filter(|&(_, &inst)| touches_memory(function, inst)) {
            accesses.push(Access { inst, first: position, last: position });
            if function.opcode(inst) == Opcode::Load && is_plain_access(function, inst) {
                let (base, start) = address(function, inst);
                let end = start + i64::from(function.type_of(function.result(inst)).bytes());
                match hulls.iter_mut().find(|hull| hull.0 == base) {
                    Some(hull) => *hull = (base, hull.1.min(start), hull.2.max(end)),
                    None => hulls.push((base, start, end)),
                }
            }
        }
        let entry = match cfg.predecessors(block) {
            [entry, latch] if latch.block == block => Some(function.terminator(entry.block)),
            _ => None,
        };
        Self { positions: insts.iter().copied().zip(0..).collect(), insts, accesses, hulls, block, entry }
    }

    pub(super) fn position(&self, inst: Inst) -> Option<Position> {
        self.positions.get(&inst).copied()
    }

    /// The instruction here that gives a value.
    pub(super) fn source(&self, function: &Function, value: Value) -> Option<(Inst, Position)> {
        function.defining_inst(value).and_then(|inst| Some((inst, self.position(inst)?)))
    }

    /// Whether the block is a loop that does not change a value.
    pub(super) fn is_invariant(&self, function: &Function, value: Value) -> bool {
        self.entry.is_some() && function.defining_block(value) != Some(self.block)
    }

    /// The start of `length` bytes that include `start..end` and may be read: all lie between bytes of one object that
    /// are. Where it can, it picks one of a row of such windows, so that loads share them.
    pub(super) fn window(&self, base: Base, (start, end): (i64, i64), length: i64) -> Option<i64> {
        let &(_, first, last) = self.hulls.iter().find(|hull| hull.0 == base)?;
        let in_row = start - (start - first) % length;
        let chosen = if in_row + length >= end { in_row } else { start };
        Some(chosen.min(last - length)).filter(|&chosen| chosen >= first && chosen + length >= end)
    }
}

/// The accesses of a stretch, as a plan would leave them.
#[derive(Clone)]
pub(super) struct Order(pub(super) Vec<Access>);

impl Order {
    /// Whether a load may move up to a position, or a store down.
    pub(super) fn may_move(
        &self,
        function: &Function,
        context: &Context<'_>,
        inst: Inst,
        [from, to]: [Position; 2],
    ) -> bool {
        let (aliases, is_store) = (context.analysis::<Aliases>(function), function.opcode(inst) == Opcode::Store);
        let place = aliases.place(function, inst);
        // A store of another class may give the same bytes a new type, so none is moved past it.
        let place = Place { class: if is_store { 0 } else { place.class }, ..place };
        let mut passed =
            self.0.iter().filter(|it| it.inst != inst && it.first <= from.max(to) && it.last >= from.min(to));
        !passed.any(|other| {
            aliases.may_write(function, context, other.inst, &place)
                || (is_store && aliases.may_read(function, context, other.inst, &place))
        })
    }

    pub(super) fn note_move(&mut self, inst: Inst, to: Position) {
        for access in self.0.iter_mut().filter(|access| access.inst == inst) {
            (access.first, access.last) = (access.first.min(to), access.last.max(to));
        }
    }
}
