//! Changing a function that already has a body: inserting through the builder, replacing and removing.

use super::state::{Outcome, State};
use super::{Builder, Value};
use crate::{self as ir, Definition, Edge, Inst};

/// Where an edit is writing.
#[derive(Clone, Copy)]
pub(super) enum Cursor {
    /// The function is new, and code goes at the end of the current block.
    Building,
    /// An edit has not chosen a place yet.
    Unplaced,
    /// Straight-line code goes before this instruction, and no block has been split.
    Before(Inst),
    /// The code has blocks of its own, and goes on to the rest of the split block, which is this one.
    Rejoining(ir::Block),
}

/// Editing, inside [`Module::edit`](crate::Module::edit). The handles are those of the function as it was.
impl Builder {
    /// Makes what follows run just before an instruction, at its source location. It may branch and loop.
    #[track_caller]
    pub fn insert_before(&self, inst: Inst) {
        self.run("insert_before", |state| {
            state.rejoin()?;
            state.move_before(state.old_inst(inst)?);
            Ok(())
        });
    }

    /// A value of the function as it was, for use in new code.
    #[track_caller]
    pub fn existing(&self, value: ir::Value) -> Value {
        self.run("existing", |state| {
            match (value.index() < state.function().value_count()).then(|| state.function().resolve(value)) {
                Some(value) if state.function().definition(value) != Definition::Placeholder => Ok(state.wrap(value)),
                _ => Err(format!("{value} is not a value of this function")),
            }
        })
    }

    /// Removes an instruction, and makes each use of one of its results mean the value in that position.
    #[track_caller]
    pub fn replace(&self, inst: Inst, values: impl AsRef<[Value]>) {
        let values = values.as_ref();
        self.run("replace", |state| {
            let (results, values) = (state.function().results(state.old_inst(inst)?), state.values(values)?);
            let function = state.function();
            let is_new = |&value: &ir::Value| function.defining_inst(function.resolve(value)) != Some(inst);
            if !results.clone().map(|old| function.type_of(old)).eq(values.iter().map(|&new| function.type_of(new)))
                || !values.iter().all(is_new)
            {
                return Err("expected another value of the same type for each result".into());
            }
            results.zip(values).for_each(|(old, new)| state.function_mut().replace(old, new));
            state.remove(inst)
        });
    }

    /// Removes an instruction whose results nothing uses.
    #[track_caller]
    pub fn remove(&self, inst: Inst) {
        self.run("remove", |state| state.remove(state.old_inst(inst)?));
    }
}

impl State {
    fn old_inst(&self, inst: Inst) -> Outcome<Inst> {
        let is_there = inst.index() < self.old_insts && self.function().is_placed(inst);
        if is_there { Ok(inst) } else { Err(format!("{inst} is not an instruction of the function being edited")) }
    }

    fn remove(&mut self, inst: Inst) -> Outcome<()> {
        let next = self.function().next(inst).ok_or("a terminator cannot be removed")?;
        if matches!(self.cursor, Cursor::Before(before) if before == inst) {
            self.cursor = Cursor::Before(next);
        }
        self.function_mut().remove(inst);
        Ok(())
    }

    /// Gives the code being inserted a block of its own, before anything that depends on the current block.
    #[inline]
    pub(super) fn make_room(&mut self) {
        if let Cursor::Before(inst) = self.cursor {
            self.split_before(inst);
        }
    }

    #[cold]
    fn split_before(&mut self, inst: Inst) {
        let (head, middle, tail) = (self.function().block_of(inst), self.add_block(), self.add_block());
        self.function_mut().move_tail(inst, tail);
        self.function_mut().set_jump(head, Edge::to(middle));
        self.enter(middle);
        self.cursor = Cursor::Rejoining(tail);
    }

    /// Ends the code being inserted.
    pub(super) fn rejoin(&mut self) -> Outcome<()> {
        match self.cursor {
            Cursor::Rejoining(tail) if !self.is_closed() => {
                self.terminate(ir::InstData::new(ir::Opcode::Jump, &[]), &[Edge::to(tail)])
            }
            _ => Ok(()),
        }
    }
}
