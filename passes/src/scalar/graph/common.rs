//! Does once what several blocks each do: before the branch that leads to them, or after the jumps that leave them.

use super::SimplifyCfg;
use luffer_ir::{Block, Cfg, Effect, Flags, Function, Inst, Opcode, Value};
use smallvec::SmallVec;

/// How many instructions the arms of one branch give up at each end.
const MOST_MOVED: usize = 8;
/// Among how many of an arm's first instructions a twin is looked for.
const MOST_PASSED: usize = 4;

/// Whether two instructions are one operation, whatever their operands and promises.
pub(super) fn is_alike(function: &Function, first: Inst, second: Inst) -> bool {
    let (a, b) = (function.data(first), function.data(second));
    let types = |inst: Inst| {
        function.operands(inst).iter().copied().chain(function.results(inst)).map(|value| function.type_of(value))
    };
    a.opcode == b.opcode
        && (a.detail, a.flags().without(Flags::PROMISES)) == (b.detail, b.flags().without(Flags::PROMISES))
        && (a.opcode.operand_count() == 3 || a.immediate() == b.immediate())
        && !matches!(a.opcode.effect(), Effect::Barrier | Effect::Terminator)
        && types(first).eq(types(second))
        && (!a.may_trap() || traps_alike(function, first, second))
}

/// Whether one instruction's trap could stand for another's. A trap reports its position, which must be the true one.
fn traps_alike(function: &Function, first: Inst, second: Inst) -> bool {
    let [a, b] = [first, second].map(|inst| function.locations.get(function.location(inst)));
    a == b || a.into_iter().chain(b).all(|location| location.position.is_none())
}

/// The indices at which the operands of two like instructions differ.
pub(super) fn differences(function: &Function, first: Inst, second: Inst) -> impl Iterator<Item = usize> {
    let pairs = function.operands(first).iter().zip(function.operands(second)).enumerate();
    pairs.filter(|&(_, (&a, &b))| function.resolve(a) != function.resolve(b)).map(|(index, _)| index)
}

/// The instructions that could be a block's first: a few, up to the first that is not pure.
fn leading(function: &Function, block: Block) -> impl Iterator<Item = Inst> {
    let after = |&inst: &Inst| function.next(inst).filter(|_| function.data(inst).is_pure());
    std::iter::successors(function.first_inst(block), after).take(MOST_PASSED)
}

impl SimplifyCfg {
    /// Moves what both arms of a branch start with to before it.
    pub(super) fn hoist_common(&mut self, function: &mut Function, block: Block) {
        let arms = [0, 1].map(|index| function.edges(block)[index].target);
        if arms.iter().any(|&arm| self.incoming[arm] != 1 || !function.parameters(arm).is_empty()) {
            return;
        }
        for _ in 0..MOST_MOVED {
            let is_twin = |kept: Inst, twin: Inst| {
                is_alike(function, kept, twin) && differences(function, kept, twin).next().is_none()
            };
            // Operands that both arms have come from before the branch.
            let with_twin = |kept: Inst| Some((kept, leading(function, arms[1]).find(|&twin| is_twin(kept, twin))?));
            let Some((kept, twin)) = leading(function, arms[0]).find_map(with_twin) else { return };
            self.merge_twin(function, kept, twin);
            function.move_before(function.terminator(block), kept);
        }
    }

    fn merge_twin(&mut self, function: &mut Function, kept: Inst, twin: Inst) {
        for (old, new) in function.results(twin).zip(function.results(kept)) {
            self.uses.add(new, self.uses.of(old));
            function.replace(old, new);
        }
        let shared = function.data(kept).flags() & function.data(twin).flags();
        *function.data_mut(kept) = function.data(kept).with_flags(shared);
        function.remove(twin);
        self.changed = true;
    }

    /// Moves the stores that all ways into a block end with into it. Stored values that differ become a parameter.
    /// It runs before any edge has changed, so the graph is still right.
    pub(super) fn sink_common_stores(&mut self, function: &mut Function, cfg: &Cfg, block: Block) {
        let edges = cfg.predecessors(block);
        let is_plain = |edge: &luffer_ir::Predecessor| {
            function.opcode(function.terminator(edge.block)) == Opcode::Jump
                && cfg.position(edge.block) < cfg.position(block)
        };
        if edges.len() < 2 || !edges.iter().all(is_plain) {
            return;
        }
        for _ in 0..MOST_MOVED {
            let last_store = |block: Block| {
                function.previous(function.terminator(block)).filter(|&inst| function.opcode(inst) == Opcode::Store)
            };
            let Some(kept) = last_store(edges[0].block) else { return };
            let matches =
                |&store: &Inst| is_alike(function, kept, store) && differences(function, kept, store).next() != Some(0);
            let stores = edges.iter().map(|edge| last_store(edge.block).filter(matches));
            let Some(stores) = stores.collect::<Option<SmallVec<[Inst; 8]>>>() else { return };
            let stored = |function: &Function, store: Inst| -> Value { function.data(store).operand(1) };
            if stores.iter().any(|&store| stored(function, store) != stored(function, kept)) {
                for (edge, &store) in edges.iter().zip(&stores) {
                    function.append_edge_arguments(edge.block, 0, &[stored(function, store)]);
                }
                let parameter = function.add_parameter(block, function.type_of(stored(function, kept)));
                self.uses.add(parameter, 1);
                function.data_mut(kept).set_operand(1, parameter);
            }
            stores[1..].iter().for_each(|&twin| self.merge_twin(function, kept, twin));
            function.remove(kept);
            let first = function.first_inst(block).expect("a reachable block has a terminator");
            function.insert_before(first, kept);
            function.join_line(kept, first);
        }
    }
}
