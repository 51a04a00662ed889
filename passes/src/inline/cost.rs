//! What inlining a function would add to its caller, in units of about one machine instruction.

use super::exceptions::Handling;
use crate::Context;
use crate::analysis::ColdBlocks;
use luffer_ir::evaluate::evaluate;
use luffer_ir::{Block, Cfg, Definition, Flags, Function, HandleMap, Inst, Opcode, Slot, Value};
use smallvec::SmallVec;

/// What it is worth that an indirect call becomes direct, and can be inlined in its turn.
const DIRECT_CALL: u32 = 40;
/// Code that rarely runs takes room, but neither time nor registers. This much of it counts as one.
const COLD_DIVISOR: u32 = 3;

/// What is true of a function wherever it is called.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub(super) size: u32,
    /// The instructions that a copy takes, free ones included.
    pub(super) length: u32,
    /// The bytes of its slots.
    pub(super) frame: u64,
    /// It has labels, `va_start` or a returns-twice call, which belong to one frame.
    pub(super) is_impossible: bool,
    /// It calls itself, grows its frame or asks who called it, so it is inlined only on demand.
    pub(super) is_unwise: bool,
    pub(super) has_alloca: bool,
    pub(super) has_loop: bool,
    /// Something from its first loop on writes memory.
    pub(super) writes_in_loop: bool,
    pub(super) handling: Handling,
    /// Its range of the estimator's blocks.
    start: u32,
    end: u32,
}

impl Summary {
    fn take_in(&mut self, function: &Function, inst: Inst, is_counted: &mut HandleMap<Slot, bool>) {
        let data = function.data(inst);
        self.length += 1;
        self.is_impossible |= data.flags().has(Flags::RETURNS_TWICE)
            || matches!(data.opcode, Opcode::VaStart | Opcode::IndirectJump | Opcode::Roots | Opcode::SetPinned);
        self.has_alloca |= data.opcode == Opcode::Alloca;
        self.is_unwise |= matches!(data.opcode, Opcode::Alloca | Opcode::ReturnAddress)
            || (data.opcode.is_call() && function.direct_callee(inst) == Some(function.symbol));
        if !function.slots.is_empty() {
            function.for_each_use(inst, |value| {
                if let Definition::Slot(slot, _) = function.definition(value)
                    && !std::mem::replace(&mut is_counted[slot], true)
                {
                    self.frame = self.frame.saturating_add(function.slots[slot].size);
                }
            });
        }
    }
}

/// What is known of a callee's value at one call.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    /// A parameter that no edge has reached yet.
    Unreached,
    Nothing,
    Bits(u64),
    /// An address in one of the caller's slots, whose accesses are likely to vanish.
    SlotAddress,
    /// The address of a symbol, and whether that is a constant's.
    SymbolAddress(bool),
}

#[derive(Clone, Copy)]
struct BlockKind {
    is_cold: bool,
    is_header: bool,
}

/// A size, with the part that rarely runs kept apart.
#[derive(Default)]
struct Size {
    warm: u32,
    cold: u32,
}

impl Size {
    fn add(&mut self, kind: BlockKind, size: u32) {
        *(if kind.is_cold { &mut self.cold } else { &mut self.warm }) += size;
    }

    fn total(&self) -> u32 {
        self.warm + self.cold / COLD_DIVISOR
    }
}

/// The blocks of every callee so far, and scratch memory for estimates.
#[derive(Default)]
pub(super) struct Estimator {
    orders: Vec<Block>,
    kinds: Vec<BlockKind>,
    cfg: Cfg,
    cold: ColdBlocks,
    known: HandleMap<Value, Known>,
    is_live: HandleMap<Block, bool>,
    is_counted: HandleMap<Slot, bool>,
    bonus: u32,
}

impl Estimator {
    /// Forgets every summary.
    pub(super) fn clear(&mut self) {
        self.orders.clear();
        self.kinds.clear();
    }

    /// A callee's reachable blocks, each after its dominators.
    pub(super) fn order(&self, summary: &Summary) -> &[Block] {
        &self.orders[summary.start as usize..summary.end as usize]
    }

    pub(super) fn summarize(&mut self, function: &Function, context: &Context<'_>) -> Summary {
        let Self { cfg, cold, orders, kinds, is_counted, .. } = self;
        cfg.compute(function);
        cold.find(function, cfg);
        let mut summary = Summary {
            is_impossible: !function.labels.is_empty(),
            has_loop: cfg.has_cycle(),
            handling: Handling::of(function, context, cfg.order()),
            start: orders.len() as u32,
            end: (orders.len() + cfg.order().len()) as u32,
            ..Summary::default()
        };
        orders.extend_from_slice(cfg.order());
        is_counted.reset(function.slots.len(), false);
        let (mut size, mut has_met_loop) = (Size::default(), false);
        for &block in cfg.order() {
            let is_header = cfg.predecessors(block).iter().any(|edge| cfg.position(edge.block) >= cfg.position(block));
            let kind = BlockKind { is_cold: cold.contains(block), is_header };
            kinds.push(kind);
            has_met_loop |= is_header;
            for inst in function.insts(block) {
                size.add(kind, context.costs().size(function, inst));
                summary.writes_in_loop |= has_met_loop && !kind.is_cold && function.data(inst).writes_memory();
                summary.take_in(function, inst, is_counted);
            }
        }
        Summary { size: size.total(), ..summary }
    }

    /// The callee's size once what these arguments of `caller` decide is folded away. `None` if it is sure to exceed
    /// `limit`.
    pub(super) fn folded_size(
        &mut self,
        context: &Context<'_>,
        (caller, arguments): (&Function, &[Value]),
        (callee, summary): (&Function, &Summary),
        limit: u32,
    ) -> Option<u32> {
        self.known.reset(callee.value_count(), Known::Unreached);
        for (&parameter, &argument) in callee.parameters(Block::ENTRY).iter().zip(arguments) {
            self.known[parameter] = match caller.definition(argument) {
                Definition::Constant(bits) => Known::Bits(bits),
                Definition::Slot(..) => Known::SlotAddress,
                Definition::Symbol(symbol, _) => {
                    Known::SymbolAddress(context.module.symbol(symbol).global().is_some_and(|global| global.read_only))
                }
                _ => Known::Nothing,
            };
        }
        self.is_live.reset(callee.block_count(), false);
        (self.is_live[Block::ENTRY], self.bonus) = (true, 0);
        let mut size = Size::default();
        for index in summary.start as usize..summary.end as usize {
            let (block, kind) = (self.orders[index], self.kinds[index]);
            if !self.is_live[block] {
                continue;
            }
            if kind.is_header {
                callee.parameters(block).iter().for_each(|&parameter| self.known[parameter] = Known::Nothing);
            }
            for inst in callee.insts(block) {
                if !self.folds(callee, inst) {
                    size.add(kind, context.costs().size(callee, inst));
                }
            }
            if size.total() > limit + DIRECT_CALL {
                return None;
            }
        }
        Some(size.total().saturating_sub(self.bonus))
    }

    fn value(&self, function: &Function, value: Value) -> Known {
        match (function.unsigned_constant(value), self.known[value]) {
            (Some(bits), _) => Known::Bits(bits),
            (None, Known::Unreached) => Known::Nothing,
            (None, known) => known,
        }
    }

    /// Notes where a terminator leads and what it passes, and says whether it goes away.
    fn follow(&mut self, function: &Function, inst: Inst, test: Known) -> bool {
        let edges = function.edges(function.block_of(inst));
        let taken = match (function.opcode(inst), test) {
            (Opcode::Branch, Known::Bits(bits)) => Some(usize::from(bits == 0)),
            (Opcode::Switch, Known::Bits(bits)) => Some(function.switch_edge(inst, bits)),
            _ => None,
        };
        for edge in taken.map_or(edges, |taken| &edges[taken..=taken]) {
            self.is_live[edge.target] = true;
            for (&parameter, &argument) in function.parameters(edge.target).iter().zip(function.list(edge.arguments)) {
                let (old, new) = (self.known[parameter], self.value(function, argument));
                self.known[parameter] = if old == Known::Unreached || old == new { new } else { Known::Nothing };
            }
        }
        taken.is_some()
    }

    /// Notes what an instruction gives or where it leads, and says whether it goes away.
    fn folds(&mut self, function: &Function, inst: Inst) -> bool {
        let (data, operands) = (function.data(inst), function.operands(inst));
        let first = operands.first().map_or(Known::Nothing, |&operand| self.value(function, operand));
        if data.opcode.is_call() && matches!(first, Known::SymbolAddress(_)) {
            self.bonus = DIRECT_CALL;
        }
        if data.opcode.is_terminator() {
            return self.follow(function, inst, first);
        }
        let operand = |index: usize| self.value(function, operands[index]);
        let result = match (data.opcode, first) {
            (Opcode::Load | Opcode::Store | Opcode::Copy | Opcode::Fill, Known::SlotAddress) => return true,
            (Opcode::Load, Known::SymbolAddress(true)) => Known::SymbolAddress(false),
            (Opcode::Select, Known::Bits(bits)) => {
                self.known[function.result(inst)] = operand(2 - bits as usize);
                return true;
            }
            (Opcode::PtrAdd, Known::SlotAddress | Known::SymbolAddress(_)) if matches!(operand(1), Known::Bits(_)) => {
                first
            }
            (Opcode::Compare, Known::SlotAddress | Known::SymbolAddress(_))
                if operand(1) == Known::Bits(0) && data.condition().is_equality() =>
            {
                Known::Bits(data.condition().holds(std::cmp::Ordering::Greater).into())
            }
            (_, Known::Bits(_)) => self.evaluate(function, inst).map_or(Known::Nothing, Known::Bits),
            _ => Known::Nothing,
        };
        if result != Known::Nothing {
            self.known[function.result(inst)] = result;
        }
        result != Known::Nothing
    }

    fn evaluate(&self, function: &Function, inst: Inst) -> Option<u64> {
        let (operands, result) = (function.operands(inst), function.results(inst).next()?);
        let bits = operands.iter().map(|&operand| match self.value(function, operand) {
            Known::Bits(bits) => Some(u128::from(bits)),
            _ => None,
        });
        let bits: SmallVec<[u128; 3]> = bits.collect::<Option<_>>()?;
        let (from, to) = (function.type_of(operands[0]), function.type_of(result));
        let is_arithmetic = matches!(function.opcode(inst).effect(), luffer_ir::Effect::Pure | luffer_ir::Effect::Trap);
        let [bits, _] = is_arithmetic.then(|| evaluate(function.data(inst), from, to, &bits))?.ok()?;
        bits.try_into().ok()
    }
}
