//! Jumps and returns that leave guarded scopes, and so run `cleanup` functions and free arrays on their way.
//!
//! A jump that leaves a few guards does their work where it stands. Longer ways out share one block for each guard,
//! so that many jumps from under many guards make code in proportion to their sum. Such a jump notes where it is
//! going in a variable, and after each guard a `switch` lets off those that have arrived.

use std::collections::{BTreeMap, BTreeSet};

use luffer_ir::I32;
use luffer_ir::builder::{Block, Cases, Value, Variable};

use super::Lowering;
use super::place::Storage;
use crate::ast::{Exit, GuardId, LabelId};

/// The most guards that a jump deals with by itself.
const MOST_REPEATED: usize = 6;
/// The destination of a `return`. That of any other jump is its label's index.
const RETURN: i64 = -1;

/// The shared ways out of one function.
#[derive(Default)]
pub(super) struct Exits {
    destination: Option<Variable>,
    /// What a `return` carries along, if one comes this way.
    results: Option<Vec<Variable>>,
    /// The block of each guard that is still to be filled, and the outermost guard that its jumps are bound for.
    unfilled: BTreeMap<GuardId, (Block, Option<GuardId>)>,
    /// The labels that jumps are bound for, by their guard.
    arrivals: BTreeMap<Option<GuardId>, BTreeSet<LabelId>>,
}

impl Lowering<'_, '_> {
    /// Does what the guards ask on a way out from under `from` to under `to`.
    pub(super) fn leave(&mut self, from: Option<GuardId>, to: Option<GuardId>) {
        for guard in self.unit.guards_left(from, to) {
            match self.unit[guard].exit {
                Exit::Nothing => {}
                Exit::Call(call) => self.effect(call),
                Exit::Release(array) => {
                    if let Storage::Dynamic { mark, .. } = self.storage(array) {
                        self.b.stack_restore(self.b.get(mark));
                    }
                }
            }
        }
    }

    /// The guard `from`, if the way from under it to under `to` is one to share.
    fn long_way(&self, from: Option<GuardId>, to: Option<GuardId>) -> Option<GuardId> {
        self.unit.guards_left(from, to).nth(MOST_REPEATED).and(from)
    }

    /// Goes to a label by the shared way, if it is far enough.
    pub(super) fn jump_far(&mut self, label: LabelId, from: Option<GuardId>) -> bool {
        let to = self.unit[label].guard;
        let Some(first) = self.long_way(from, to) else { return false };
        self.block_of(label);
        self.exits.arrivals.entry(to).or_default().insert(label);
        self.set_out(first, to, label.index() as i64);
        true
    }

    /// Returns from under a guard.
    pub(super) fn return_from(&mut self, guard: Option<GuardId>, results: &[Value]) {
        let (b, guard) = (self.b, guard.filter(|_| self.unit.cleanup(guard).is_some()));
        let Some(first) = self.long_way(guard, None) else {
            self.leave(guard, None);
            return b.ret(results);
        };
        let declare = || results.iter().map(|&result| b.declare_variable(b.type_of(result))).collect();
        for (&variable, &result) in self.exits.results.get_or_insert_with(declare).iter().zip(results) {
            b.set(variable, result);
        }
        self.set_out(first, None, RETURN);
    }

    fn set_out(&mut self, first: GuardId, to: Option<GuardId>, destination: i64) {
        let b = self.b;
        b.set(*self.exits.destination.get_or_insert_with(|| b.declare_variable(I32)), b.int(I32, destination));
        b.jump(self.exit_block(first, to));
    }

    fn exit_block(&mut self, guard: GuardId, to: Option<GuardId>) -> Block {
        let (block, furthest) = self.exits.unfilled.entry(guard).or_insert_with(|| (self.b.block(), to));
        *furthest = to.min(*furthest);
        *block
    }

    /// Fills the shared blocks. A guard is newer than those around it, so all its jumps are known when its turn comes.
    pub(super) fn fill_exits(&mut self) {
        let (b, mut junctions) = (self.b, BTreeMap::new());
        let Some(destination) = self.exits.destination else { return };
        while let Some((guard, (block, furthest))) = self.exits.unfilled.pop_last() {
            let parent = self.unit[guard].parent;
            b.switch_to(block);
            self.locate(self.unit[guard].position);
            self.leave(Some(guard), parent);
            let junction = junctions.entry(parent).or_insert_with(|| (b.block(), None));
            b.jump(junction.0);
            if let Some(outer) = parent.filter(|_| furthest < parent) {
                junction.1 = Some(self.exit_block(outer, furthest));
            }
        }
        for (guard, (block, onward)) in junctions {
            let (mut cases, end) = (Cases::default(), b.block());
            for label in self.exits.arrivals.remove(&guard).unwrap_or_default() {
                cases.add(label.index() as i128, label.index() as i128, self.block_of(label));
            }
            b.switch_to(block);
            b.switch_ranges(b.get(destination), &cases, end);
            b.switch_to(end);
            match (onward, &self.exits.results) {
                (Some(onward), _) => b.jump(onward),
                (None, Some(results)) if guard.is_none() => {
                    b.ret(results.iter().map(|&result| b.get(result)).collect::<Vec<_>>())
                }
                _ => b.unreachable(),
            }
        }
    }
}
