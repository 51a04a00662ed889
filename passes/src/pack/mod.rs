//! Vectorises straight-line code: neighbouring stores of like computations become vector stores, and like sums that a
//! loop carries become one vector.
//!
//! **Needs** `dce` afterwards. **Guarantees** the same bits in each lane. Stores move down to the last of their group
//! and loads up to the first of theirs, past nothing that may touch their bytes or trap. A load reads only bytes that lie
//! between others that were read. The width is the one that the target prices lowest, if any saves enough. **Costs** a
//! walk over the function, and a bounded search for each run of stores that fills a vector.
//!
//! Within a [`stretch`] of instructions, a [`graph`] of vectors is planned back from the stores or the [`carried`]
//! sums. [`join`] widens its parts where that pays, and [`emit`] prices and writes it.

mod carried;
mod emit;
mod graph;
mod join;
mod stretch;

use crate::analysis::{Base, UseCounts};
use crate::{Context, FunctionPass, Preserved};
use emit::Plan;
use graph::Planner;
use luffer_ir::{Block, Cfg, Family, Function, Inst, Opcode, Type, Value};
use smallvec::SmallVec;
use stretch::{Stretch, address, is_plain_access};

/// The bits of the narrowest vectors that are worth a group.
const NARROWEST: u32 = 128;
/// The most stores that are planned together.
const LONGEST_RUN: usize = 64;

type Lanes<T> = SmallVec<[T; 8]>;

/// The `pack` pass.
#[derive(Default)]
pub(crate) struct Pack {
    stores: Vec<Seed>,
    uses: Counts,
}

/// The uses that are left once the scalars that have been replaced are gone. They are counted when first needed.
#[derive(Default)]
struct Counts {
    counts: UseCounts,
    is_fresh: bool,
}

impl Counts {
    fn get(&mut self, function: &Function, context: &Context<'_>) -> &mut UseCounts {
        if !std::mem::replace(&mut self.is_fresh, true) {
            self.counts.count(function, &context.analysis::<Cfg>(function));
        }
        &mut self.counts
    }
}

/// A store of something computed.
#[derive(Clone, Copy)]
struct Seed {
    store: Inst,
    base: Base,
    offset: i64,
    ty: Type,
}

impl FunctionPass for Pack {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if context.costs().vector_bits() < NARROWEST {
            return Preserved::Everything;
        }
        let (cfg, mut changed) = (context.analysis::<Cfg>(function), false);
        self.uses.is_fresh = false;
        for &block in cfg.order() {
            self.stores.clear();
            self.stores.extend(function.insts(block).filter_map(|inst| seed(function, inst)));
            if self.stores.len() > 1 && !runs(&mut self.stores).is_empty() {
                changed |= self.pack_block(function, context, &cfg, block);
            }
        }
        let mut preserved = Preserved::Graph.when(changed);
        context.invalidate(preserved);
        for &block in cfg.order().iter().filter(|_| cfg.has_cycle()) {
            preserved = preserved.and(Preserved::Nothing.when(carried::pack_loop(function, context, &cfg, block)));
        }
        preserved
    }
}

/// Whether an operation works on each lane of vectors as it does on scalars.
fn is_lanewise(opcode: Opcode) -> bool {
    use Family::*;
    match opcode.family() {
        IntegerBinary(_) | IntegerUnary(_) | Shift(_) | BitOperation(_) | IntegerCompound(_) | Resize(_) => true,
        FloatBinary(_) | FloatUnary(_) | FloatSign(_) | Rounding(_) | FloatExtreme(_) | Fused(_) => true,
        ToFloat(_) | ToInteger(_) => true,
        _ => opcode == Opcode::Select,
    }
}

fn seed(function: &Function, store: Inst) -> Option<Seed> {
    let data = Some(function.data(store)).filter(|data| data.opcode == Opcode::Store)?;
    let (source, ty) = (function.defining_inst(data.operand(1))?, function.type_of(data.operand(1)));
    let is_lane = !ty.is_vector() && Type::vector(ty, NARROWEST / ty.bits()).is_some();
    (is_lanewise(function.opcode(source)) && is_lane && is_plain_access(function, store)).then(|| {
        let (base, offset) = address(function, store);
        Seed { store, base, offset, ty }
    })
}

/// Sorts stores, and gives the runs of neighbours that fill a vector.
fn runs(stores: &mut [Seed]) -> Vec<&[Seed]> {
    stores.sort_unstable_by_key(|seed| (seed.base, seed.offset, seed.store));
    let follows =
        |a: &Seed, b: &Seed| (a.base, a.ty, a.offset.wrapping_add(a.ty.bytes().into())) == (b.base, b.ty, b.offset);
    let runs = stores.chunk_by(follows).flat_map(|run| run.chunks(LONGEST_RUN));
    runs.filter(|run| run.len() >= fewest_lanes(run[0].ty)).collect()
}

/// Two words are as quick in their own registers, and are often written one by one just before they are read.
fn fewest_lanes(ty: Type) -> usize {
    (NARROWEST / ty.bits()).max(if ty.is_float() { 2 } else { 4 }) as usize
}

/// The numbers of lanes that are worth a try for this many scalars, from the most.
fn widths(context: &Context<'_>, ty: Type, count: usize) -> impl Iterator<Item = usize> + use<> {
    let (most, fewest) = (count.min((context.costs().vector_bits() / ty.bits()) as usize), fewest_lanes(ty));
    (1..=most.max(1).ilog2()).rev().map(|power| 1 << power).filter(move |&lanes| lanes >= fewest)
}

impl Pack {
    fn pack_block(&mut self, function: &mut Function, context: &Context<'_>, cfg: &Cfg, block: Block) -> bool {
        let (mut next, mut replaced) = (function.first_inst(block), Vec::new());
        while let Some(first) = next {
            let insts = Stretch::starting_at(function, first);
            next = function.next(insts[insts.len() - 1]);
            self.stores.clear();
            self.stores.extend(insts.iter().filter_map(|&inst| seed(function, inst)));
            let mut pending = runs(&mut self.stores);
            if pending.is_empty() {
                continue;
            }
            let (mut stretch, uses) = (Stretch::new(function, cfg, insts), self.uses.get(function, context));
            while let Some(run) = pending.pop() {
                let plan = |lanes: usize| {
                    plan_stores(function, context, &stretch, uses, &run[..run.len() / lanes * lanes], lanes)
                };
                let (fewest, ty) = (fewest_lanes(run[0].ty), run[0].ty);
                match widths(context, ty, run.len()).filter_map(plan).max_by_key(|plan| plan.saved) {
                    Some(plan) => {
                        let taken = plan.stores().count();
                        replaced.extend(plan.stores());
                        plan.emit(function, &mut stretch, uses, None);
                        pending.extend((run.len() >= taken + fewest).then(|| &run[taken..]));
                    }
                    // A part may do, where the whole does not.
                    None if run.len() >= 2 * fewest => {
                        let (low, high) = run.split_at(run.len().next_power_of_two() / 2);
                        pending.extend([high, low]);
                    }
                    None if run.len() > fewest => pending.push(&run[run.len() - fewest..]),
                    None => {}
                }
            }
        }
        // They have marked places until now.
        replaced.iter().for_each(|&store| function.remove(store));
        !replaced.is_empty()
    }
}

/// A plan that pays for a run of stores, in vectors of so many lanes.
fn plan_stores(
    function: &Function,
    context: &Context<'_>,
    stretch: &Stretch,
    uses: &UseCounts,
    run: &[Seed],
    lanes: usize,
) -> Option<Plan> {
    let groups: Vec<Lanes<Inst>> = run.chunks(lanes).map(|group| group.iter().map(|it| it.store).collect()).collect();
    let mut planner = Planner::new(function, context, stretch, &[]);
    groups.iter().try_for_each(|group| planner.sink(group))?;
    let stored = |group: &Lanes<Inst>| group.iter().map(|&store| function.operands(store)[1]).collect::<Lanes<Value>>();
    let roots: Vec<_> = groups.iter().map(|group| planner.plan(stored(group), 0)).collect::<Option<_>>()?;
    Plan::of_stores(planner, uses, roots, groups).filter(|plan| plan.saved >= run.len() as i32)
}
