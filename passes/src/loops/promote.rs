//! Keeps memory that a loop updates at a fixed address in a value instead.
//!
//! **Needs** `hoist` to have moved addresses out of loops. **Guarantees** that a place is promoted only if nothing
//! else in the loop may write it. Its loads become one before the loop. Its stores move to the exits only if one is
//! sure to run, so that no store is invented, and nothing in the loop can read the place, trap or call.
//! **Costs** a walk over each loop, a bounded number of alias questions, and SSA construction.

use super::hoist::is_always_readable;
use super::{Nest, may_stop, split_edge};
use crate::Cursor;
use crate::analysis::{Aliases, Place};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Dominators, Flags, Function, Inst, InstData, Loop, Opcode, SsaBuilder, Type};

/// A loop with more memory operations than this is left alone.
const MOST_ACCESSES: usize = 96;
/// The most places of one loop that are promoted, since each takes a register.
const MOST_PLACES: usize = 6;
/// The most exits that stores are copied to.
const MOST_EXITS: usize = 4;

#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    is_sure_to_run: bool,
}

/// The `promote` pass.
#[derive(Default)]
pub(crate) struct Promote {
    loops: Vec<Loop>,
    /// The loop's instructions that touch memory or may stop it.
    accesses: Vec<Access>,
    exits: Vec<(Block, usize)>,
    members: Vec<Inst>,
    ssa: SsaBuilder,
}

impl FunctionPass for Promote {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        let (mut changed, block_count) = (false, function.block_count());
        self.loops.extend(nest.affordable());
        // Outer loops go first, so that a place leaves as many loops as it can.
        while let Some(this) = self.loops.pop() {
            if self.survey(function, &nest, this) {
                changed |= self.promote_places(function, context, &nest, this);
            }
        }
        if !changed {
            return nest.preserved;
        }
        drop(nest);
        context.invalidate(if function.block_count() == block_count { Preserved::Graph } else { Preserved::Nothing });
        let (cfg, dominators) = (context.analysis::<Cfg>(function), context.analysis::<Dominators>(function));
        self.ssa.finish(function, &cfg, &dominators);
        Preserved::Graph
    }
}

/// The type that a plain load or store moves.
fn plain_type(function: &Function, inst: Inst) -> Option<Type> {
    let data = function.data(inst);
    match data.opcode {
        _ if data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) => None,
        Opcode::Load => Some(function.type_of(function.result(inst))),
        Opcode::Store => Some(function.type_of(data.operand(1))),
        _ => None,
    }
}

fn is_fixed_store(function: &Function, nest: &Nest, this: Loop, inst: Inst) -> bool {
    // An address that is read from a promoted place has no block until SSA is rebuilt.
    let is_placed = |address| function.defining_inst(address).is_none_or(|inst| function.is_placed(inst));
    function.is_placed(inst)
        && function.opcode(inst) == Opcode::Store
        && is_placed(function.operands(inst)[0])
        && nest.is_invariant(function, this, function.operands(inst)[0])
}

impl Promote {
    /// Lists the loop's accesses and exits. False if there is nothing to promote.
    fn survey(&mut self, function: &Function, nest: &Nest, this: Loop) -> bool {
        self.accesses.clear();
        self.exits.clear();
        let mut is_unbroken = true;
        for &block in nest.loops.blocks(this) {
            is_unbroken &= nest.loops.innermost(block) == Some(this);
            let is_on_every_path = is_unbroken && nest.runs_every_round(this, block);
            for inst in function.insts(block) {
                let data = function.data(inst);
                if data.opcode == Opcode::Load || data.writes_memory() || data.may_trap() {
                    self.accesses.push(Access { inst, is_sure_to_run: is_on_every_path && is_unbroken });
                    is_unbroken &= !may_stop(function, inst);
                }
            }
            for (index, edge) in function.edges(block).iter().enumerate() {
                if !nest.loops.contains(this, edge.target) {
                    self.exits.push((block, index));
                    is_unbroken = false;
                } else {
                    is_unbroken &= nest.cfg.position(edge.target) > nest.cfg.position(block);
                }
            }
            if self.accesses.len() > MOST_ACCESSES {
                return false;
            }
        }
        self.accesses.iter().any(|access| is_fixed_store(function, nest, this, access.inst))
    }

    fn promote_places(&mut self, function: &mut Function, context: &Context<'_>, nest: &Nest, this: Loop) -> bool {
        let aliases = context.analysis::<Aliases>(function);
        if aliases.returns_twice() {
            return false;
        }
        let (mut promoted, mut are_exits_split) = (0, false);
        for index in 0..self.accesses.len() {
            let store = self.accesses[index].inst;
            if promoted == MOST_PLACES || !is_fixed_store(function, nest, this, store) {
                continue;
            }
            let place = aliases.place_in_loop(function, store, |block| nest.loops.contains(this, block));
            let Some((place, moves_stores)) = self.examine(function, context, &aliases, (store, place)) else {
                continue;
            };
            if moves_stores && !std::mem::replace(&mut are_exits_split, true) {
                self.exits.iter_mut().for_each(|exit| exit.0 = split_edge(function, exit.0, exit.1));
            }
            let data = function.data(store).with_detail(place.class);
            self.rewrite(function, nest.preheader(this), data, moves_stores);
            promoted += 1;
        }
        promoted > 0
    }

    /// Collects the accesses of the store's place in `members`. If it can be promoted, says whether its stores move.
    fn examine(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        aliases: &Aliases,
        (store, mut place): (Inst, Place),
    ) -> Option<(Place, bool)> {
        let ty = plain_type(function, store)?;
        let is_member = |inst: Inst| {
            plain_type(function, inst) == Some(ty) && aliases.place(function, inst).distance_to(&place) == Some(0)
        };
        let remaining = || self.accesses.iter().filter(|access| function.is_placed(access.inst));
        self.members.clear();
        self.members.extend(remaining().map(|access| access.inst).filter(|&inst| is_member(inst)));
        if self.members.iter().any(|&member| function.data(member).alias_class() != place.class) {
            place.class = 0;
        }

        let mut is_readable = is_always_readable(function, context, &place);
        let (mut is_loaded, mut is_sure_to_store, mut is_observed) = (false, false, false);
        let mut members = self.members.iter().peekable();
        for &Access { inst, is_sure_to_run } in remaining() {
            if members.next_if_eq(&&inst).is_some() {
                let is_store = function.opcode(inst) == Opcode::Store;
                is_readable |= is_sure_to_run;
                is_loaded |= !is_store;
                is_sure_to_store |= is_store && is_sure_to_run;
            } else if aliases.may_write(function, context, inst, &place) {
                return None;
            } else {
                // A store of another class may give the same bytes a new type, so none is moved past it.
                is_observed |= aliases.may_read(function, context, inst, &place)
                    || aliases.may_write(function, context, inst, &Place { class: 0, ..place })
                    || may_stop(function, inst);
            }
        }
        let moves_stores = is_sure_to_store && !is_observed && (1..=MOST_EXITS).contains(&self.exits.len());
        // An alias class is a promise of the accesses that run, which an invented one must not make.
        place.class = if is_sure_to_store { place.class } else { 0 };
        (is_readable && (is_loaded || moves_stores)).then_some((place, moves_stores))
    }

    fn rewrite(&mut self, function: &mut Function, preheader: Block, store: InstData, moves_stores: bool) {
        let ty = function.type_of(store.operand(1));
        let variable = self.ssa.add_variable(ty);
        let load = InstData::load(store.operand(0), store.offset()).with_detail(store.alias_class());
        let first = function.emit_before(function.terminator(preheader), load, ty);
        self.ssa.write(variable, preheader, first);
        for &member in &self.members {
            let (block, is_load) = (function.block_of(member), function.opcode(member) == Opcode::Load);
            if is_load {
                self.ssa.read(variable, block, function.result(member));
            } else {
                self.ssa.write(variable, block, function.operands(member)[1]);
            }
            if is_load || moves_stores {
                function.remove(member);
            }
        }
        for &(exit, _) in self.exits.iter().filter(|_| moves_stores) {
            let (mut store, last) = (store, function.placeholder(ty));
            self.ssa.read(variable, exit, last);
            store.set_operand(1, last);
            Cursor::at_end(function, exit).inst(store, &[]);
        }
    }
}
