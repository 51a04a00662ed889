//! References of a moving collector, and the pinned register.
//!
//! When a function with references ends, each call in it is wrapped: the references that are live afterwards go into
//! the function's one slot of roots, and come back out. From then on they are plain stores and loads of an escaped slot,
//! so no pass needs to know that objects move.

use super::editing::Cursor;
use super::{Builder, Value};
use crate::{
    self as ir, Block, Cfg, Dominators, Function, HandleMap, I64, Inst, InstData, Opcode, Order, PTR, SlotData,
    SsaBuilder,
};

/// What language runtimes need.
impl Builder {
    /// Marks a `ptr` or `i64` as a reference that a collector may move during any call, and returns it.
    ///
    /// Mark each where it arises: a parameter, a call's result, a load. Variables, block parameters and `select` pass
    /// the mark on. An address inside the object, from [`Builder::field`] and its kin, is made afresh at each use. One
    /// that has gone through a variable or `select` cannot be, so keeping it across a call is an error. Whatever is
    /// computed from a reference in another way, such as its address as a number, does not follow the object.
    #[track_caller]
    pub fn reference(&self, value: Value) -> Value {
        self.run("reference", |state| match state.type_of(value)? {
            _ if !matches!(state.cursor, Cursor::Building) => Err("an edit cannot add references".into()),
            PTR | I64 => {
                state.references.push(value.raw);
                state.keep_references = Some(keep_across_calls);
                Ok(value)
            }
            other => Err(format!("expected ptr or i64, found {other}")),
        })
    }

    /// The pointer in the pinned register. It sets [`Module::pins_register`](crate::Module::pins_register).
    #[track_caller]
    pub fn pinned(&self) -> Value {
        self.run("pinned", |state| {
            state.module.pins_register = true;
            state.emit_value(InstData::new(Opcode::Pinned, &[]), PTR)
        })
    }

    /// Puts a pointer in the pinned register, for this function and all that it calls. The old one comes back when
    /// this function ends, so the host may call it. It is never inlined.
    #[track_caller]
    pub fn set_pinned(&self, pointer: Value) {
        self.run("set_pinned", |state| {
            state.module.pins_register = true;
            state.emit(InstData::new(Opcode::SetPinned, &[state.value(pointer)?]), &[]).map(drop)
        });
    }
}

/// A value's kind only ever rises, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Plain,
    Reference,
    /// A `ptradd` of a reference or of another of its kind.
    Derived,
    /// Inside some object, with no way back to its reference.
    Interior,
}

struct Lowering<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    kinds: HandleMap<ir::Value, Kind>,
}

pub(super) type KeepAcrossCalls =
    fn(&mut Function, &[ir::Value], &Cfg, &Dominators, &mut SsaBuilder) -> Result<(), Inst>;

/// Wraps the calls of a function in SSA form. An error is a call that an interior pointer is live across.
fn keep_across_calls(
    function: &mut Function,
    marked: &[ir::Value],
    cfg: &Cfg,
    dominators: &Dominators,
    ssa: &mut SsaBuilder,
) -> Result<(), Inst> {
    let mut lowering = Lowering { kinds: HandleMap::filled(function.value_count(), Kind::Plain), function, cfg };
    lowering.classify(marked);
    lowering.derive_at_uses();
    let roots = lowering.live_across_calls();
    if let Some((call, _)) =
        roots.iter().find(|(_, live)| live.iter().any(|&value| lowering.kinds[value] == Kind::Interior))
    {
        return Err(call);
    }
    if roots.values().iter().any(|live| !live.is_empty()) {
        lowering.wrap_calls(&roots, ssa);
        ssa.finish(function, cfg, dominators);
    }
    Ok(())
}

impl Lowering<'_> {
    fn insts(&self) -> Vec<Inst> {
        self.cfg.order().iter().flat_map(|&block| self.function.insts(block)).collect()
    }

    fn is_tracked(&self, value: ir::Value) -> bool {
        matches!(self.kinds.get(value), Some(Kind::Reference | Kind::Interior))
    }

    fn classify(&mut self, marked: &[ir::Value]) {
        // Where each value flows, and whether that is through `ptradd`.
        let (function, mut flows) = (&*self.function, HandleMap::filled(self.kinds.len(), Vec::new()));
        for inst in self.insts() {
            match (function.opcode(inst), function.operands(inst)) {
                (Opcode::PtrAdd, &[base, _]) => flows[base].push((function.result(inst), true)),
                (Opcode::Select, &[_, a, b]) => {
                    [a, b].into_iter().for_each(|choice| flows[choice].push((function.result(inst), false)))
                }
                _ => {}
            }
        }
        for edge in self.cfg.order().iter().flat_map(|&block| function.edges(block)) {
            function
                .list(edge.arguments)
                .iter()
                .zip(function.parameters(edge.target))
                .for_each(|(&from, &to)| flows[from].push((to, false)));
        }
        let marked = marked.iter().map(|&value| function.resolve(value)).filter(|&value| !function.is_constant(value));
        let mut waiting: Vec<(ir::Value, Kind)> = marked.map(|value| (value, Kind::Reference)).collect();
        while let Some((value, kind)) = waiting.pop() {
            if kind > self.kinds[value] {
                self.kinds[value] = kind;
                waiting.extend(flows[value].iter().map(|&(to, is_offset): &(ir::Value, bool)| match kind {
                    Kind::Reference | Kind::Derived if is_offset => (to, Kind::Derived),
                    Kind::Reference => (to, Kind::Reference),
                    _ => (to, Kind::Interior),
                }));
            }
        }
    }

    /// Replaces each use of a derived pointer by its chain of `ptradd`s, just before the use.
    fn derive_at_uses(&mut self) {
        let (insts, mut offsets) = (self.insts(), Vec::new());
        let is_derived = |value: ir::Value| self.kinds.get(value) == Some(&Kind::Derived);
        let is_original = |function: &Function, inst: Inst| function.results(inst).any(is_derived);
        for &inst in &insts {
            if is_original(self.function, inst) {
                continue;
            }
            self.function.map_uses(inst, |function, mut value| {
                while let Some(step) = function.defining_inst(value).filter(|_| is_derived(value)) {
                    offsets.push(function.operands(step)[1]);
                    value = function.operands(step)[0];
                }
                offsets.drain(..).rev().fold(value, |base, offset| {
                    function.emit_before(inst, InstData::new(Opcode::PtrAdd, &[base, offset]), PTR)
                })
            });
        }
        for inst in insts {
            if is_original(self.function, inst) {
                self.function.remove(inst);
            }
        }
    }

    /// For each block, the tracked values that are live at its end, found by walking up from each use.
    fn live_out(&self) -> HandleMap<Block, Vec<ir::Value>> {
        let (function, mut uses) = (&*self.function, Vec::new());
        for inst in self.insts() {
            function.for_each_use(inst, |value| {
                uses.extend(self.is_tracked(value).then_some((value, function.block_of(inst))))
            });
        }
        uses.order();
        let (mut live_out, mut waiting) =
            (HandleMap::<Block, Vec<ir::Value>>::filled(function.block_count(), Vec::new()), Vec::new());
        let mut last_live_in = HandleMap::filled(function.block_count(), None);
        for (value, used_in) in uses {
            waiting.push(used_in);
            while let Some(block) = waiting.pop() {
                if function.defining_block(value) == Some(block) || last_live_in[block].replace(value) == Some(value) {
                    continue;
                }
                for predecessor in self.cfg.predecessors(block) {
                    if live_out[predecessor.block].last() != Some(&value) {
                        live_out[predecessor.block].push(value);
                        waiting.push(predecessor.block);
                    }
                }
            }
        }
        live_out
    }

    fn live_across_calls(&self) -> HandleMap<Inst, Vec<ir::Value>> {
        let (function, live_out) = (&*self.function, self.live_out());
        let mut roots = HandleMap::filled(function.inst_count(), Vec::new());
        for &block in self.cfg.order() {
            let mut live: std::collections::BTreeSet<ir::Value> = live_out[block].iter().copied().collect();
            for inst in function.insts_backward(block) {
                function.results(inst).for_each(|result| _ = live.remove(&result));
                if function.opcode(inst).is_call() {
                    roots[inst] = live.iter().copied().collect();
                }
                function.for_each_use(inst, |value| live.extend(self.is_tracked(value).then_some(value)));
            }
        }
        roots
    }

    /// Each root becomes a variable, which its definition and every call that it lives across write.
    fn wrap_calls(&mut self, roots: &HandleMap<Inst, Vec<ir::Value>>, ssa: &mut SsaBuilder) {
        let (function, mut variables) = (&mut *self.function, HandleMap::filled(self.kinds.len(), None));
        for &root in roots.values().iter().flatten() {
            variables[root].get_or_insert_with(|| ssa.add_variable(function.type_of(root)));
        }
        let variable = |value: ir::Value| variables.get(value).copied().flatten();
        let most = roots.values().iter().map(Vec::len).max().unwrap_or(0);
        let slot = function.slots.push(SlotData { size: 8 * (1 + most as u64), alignment: 8 });
        let address = function.slot_address(slot, 0);
        for &block in self.cfg.order() {
            function
                .parameters(block)
                .iter()
                .for_each(|&value| variable(value).into_iter().for_each(|variable| ssa.write(variable, block, value)));
            for inst in function.insts(block).collect::<Vec<_>>() {
                let mut read = |function: &mut Function, value: ir::Value| {
                    let Some(variable) = variable(value) else { return value };
                    let current = function.placeholder(function.type_of(value));
                    ssa.read(variable, block, current);
                    current
                };
                function.map_uses(inst, &mut read);
                if let (true, Some(after)) = (function.opcode(inst).is_call(), function.next(inst)) {
                    let count = function.int(I64, roots[inst].len() as i64);
                    for (offset, value) in (0..).step_by(8).zip([count].into_iter().chain(roots[inst].iter().copied()))
                    {
                        let value = read(function, value);
                        insert_before(function, inst, InstData::store(address, offset, value));
                    }
                    for (offset, &root) in (8..).step_by(8).zip(&roots[inst]) {
                        let moved =
                            function.emit_before(after, InstData::load(address, offset), function.type_of(root));
                        ssa.write(variable(root).expect("every root has a variable"), block, moved);
                    }
                }
                function.results(inst).for_each(|value| {
                    variable(value).into_iter().for_each(|variable| ssa.write(variable, block, value))
                });
            }
        }
        let first = function.first_inst(Block::ENTRY).expect("the entry has a terminator");
        insert_before(function, first, InstData::new(Opcode::Roots, &[address]));
    }
}

fn insert_before(function: &mut Function, before: Inst, data: InstData) {
    let inst = function.create(data, &[], function.location(before));
    function.insert_before(before, inst);
}
