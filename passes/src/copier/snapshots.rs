//! Renames the values that debuggers are told of, within a function.

use hashbrown::HashMap;
use luffer_ir::{Bindings, Block, Cfg, Function, Inst, Location, NoteId, Rewrite, Value};

/// How many notes may be looked at: so many, and so many more for each of the function's instructions. Past that,
/// snapshots are emptied, which keeps the work linear where thousands of variables meet thousands of copies.
const BUDGET: (usize, usize) = (1 << 20, 512);

/// What one renaming has made of notes and locations, and the work that all have taken since the last repair.
#[derive(Default)]
pub(super) struct Snapshots {
    notes: HashMap<NoteId, NoteId>,
    locations: HashMap<Location, Location>,
    work: usize,
}

impl Snapshots {
    /// Renames the snapshots of some instructions. Where `name` gives nothing, a value is unknown.
    pub(super) fn rename(&mut self, function: &mut Function, insts: &[Inst], name: impl Fn(Value) -> Option<Value>) {
        let Some(mut bindings) = function.bindings.take() else { return };
        insts.iter().for_each(|&inst| self.rename_one(function, &mut bindings, inst, &name));
        self.forget();
        function.bindings = Some(bindings);
    }

    /// Renames all snapshots. Blocks of one class agree on all names.
    pub(super) fn rename_by_block(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        class: impl Fn(Block) -> (u32, u32),
        name: impl Fn(Block, Value) -> Option<Value>,
    ) {
        let Some(mut bindings) = function.bindings.take() else { return };
        let mut blocks = Vec::from_iter(cfg.order().iter().map(|&block| (class(block), block)));
        blocks.sort_unstable();
        for of_class in blocks.chunk_by(|a, b| a.0 == b.0) {
            for &(_, block) in of_class {
                let mut next = function.first_inst(block);
                while let Some(inst) = next {
                    self.rename_one(function, &mut bindings, inst, |value| name(block, value));
                    next = function.next(inst);
                }
            }
            self.forget();
        }
        (self.work, function.bindings) = (0, Some(bindings));
    }

    fn rename_one(
        &mut self,
        function: &mut Function,
        bindings: &mut Bindings,
        inst: Inst,
        renaming: impl Fn(Value) -> Option<Value>,
    ) {
        let old = function.location(inst);
        let new = *self.locations.entry(old).or_insert_with(|| {
            let is_affordable = self.work < BUDGET.0 + BUDGET.1 * function.inst_count();
            let snapshot = if is_affordable { bindings.at(old) } else { NoteId::NOTHING };
            let done = &mut self.notes;
            let snapshot = Rewrite { function, source: None, target: bindings, done, renaming }.note(snapshot);
            bindings.relocate(function, old, snapshot)
        });
        function.set_location(inst, new);
    }

    /// Clearing a table costs its capacity, which one large renaming must not pass on to many small ones.
    fn forget(&mut self) {
        const KEPT: usize = 256;
        self.work += self.notes.len();
        self.notes.clear();
        self.notes.shrink_to(KEPT);
        self.locations.clear();
        self.locations.shrink_to(KEPT);
    }
}
