//! What inlining a function would add to its caller, in units of about one machine instruction.

use luffer_ir::evaluate::evaluate;
use luffer_ir::{Block, Cfg, Definition, Flags, Function, HandleMap, Inst, Opcode, Slot, Value};
use smallvec::SmallVec;

/// What a call costs besides its arguments: the instruction, and the registers that it makes the caller save.
const CALL: u32 = 4;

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
}

/// What an instruction adds to the machine code.
pub(crate) fn size_of(function: &Function, inst: Inst) -> u32 {
    use Opcode::*;
    let data = function.data(inst);
    match data.opcode {
        LifetimeStart | LifetimeEnd | PtrToInt | IntToPtr | Truncate | Jump | Return | Unreachable => 0,
        PtrAdd if function.is_constant(data.operand(1)) => 0,
        Call | TryCall | TailCall => CALL + function.operands(inst).len() as u32 - 1,
        Copy | Fill | InlineAssembly => CALL,
        Switch => 2 + function.cases(inst).len() as u32,
        _ => 1,
    }
}

/// What is known of a callee's value at one call.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Bits(u64),
    /// An address in one of the caller's slots, whose accesses are likely to vanish.
    SlotAddress,
    /// The address of a symbol.
    SymbolAddress,
}

/// Scratch memory for estimates.
#[derive(Default)]
pub(super) struct Estimator {
    known: HandleMap<Value, Known>,
    is_live: HandleMap<Block, bool>,
    is_counted: HandleMap<Slot, bool>,
}

impl Estimator {
    pub(super) fn summarize(&mut self, function: &Function, cfg: &Cfg) -> Summary {
        let is_impossible = !function.labels.is_empty() || function.exceptions.is_some();
        let mut summary = Summary { is_impossible, ..Summary::default() };
        summary.has_loop = cfg.has_cycle();
        self.is_counted.reset(function.slots.len(), false);
        for inst in cfg.order().iter().flat_map(|&block| function.insts(block)) {
            let data = function.data(inst);
            summary.size += size_of(function, inst);
            summary.length += 1;
            summary.is_impossible |= data.flags.has(Flags::RETURNS_TWICE)
                || matches!(data.opcode, Opcode::VaStart | Opcode::IndirectJump | Opcode::Roots | Opcode::SetPinned);
            summary.has_alloca |= data.opcode == Opcode::Alloca;
            summary.is_unwise |= matches!(data.opcode, Opcode::Alloca | Opcode::ReturnAddress)
                || (data.opcode.is_call() && function.direct_callee(inst) == Some(function.symbol));
            if !function.slots.is_empty() {
                function.for_each_use(inst, |value| {
                    if let Definition::Slot(slot, _) = function.definition(value)
                        && !std::mem::replace(&mut self.is_counted[slot], true)
                    {
                        summary.frame = summary.frame.saturating_add(function.slots[slot].size);
                    }
                });
            }
        }
        summary
    }

    /// Whether the callee's size is at most `limit`, once what these arguments of `caller` decide is folded away.
    pub(super) fn fits(
        &mut self,
        (caller, arguments): (&Function, &[Value]),
        (callee, order): (&Function, &[Block]),
        limit: u32,
    ) -> bool {
        self.known.reset(callee.value_count(), Known::Nothing);
        for (&parameter, &argument) in callee.parameters(Block::ENTRY).iter().zip(arguments) {
            self.known[parameter] = match caller.definition(argument) {
                Definition::Constant(bits) => Known::Bits(bits),
                Definition::Slot(..) => Known::SlotAddress,
                Definition::Symbol(..) => Known::SymbolAddress,
                _ => Known::Nothing,
            };
        }
        self.is_live.reset(callee.block_count(), false);
        self.is_live[Block::ENTRY] = true;
        let mut size = 0;
        for &block in order {
            if !self.is_live[block] {
                continue;
            }
            for inst in callee.insts(block) {
                if !self.folds(callee, inst) {
                    size += size_of(callee, inst);
                }
                if size > limit {
                    return false;
                }
            }
        }
        true
    }

    fn value(&self, function: &Function, value: Value) -> Known {
        function.unsigned_constant(value).map_or(self.known[value], Known::Bits)
    }

    /// Notes what an instruction gives or where it leads, and says whether it goes away.
    fn folds(&mut self, function: &Function, inst: Inst) -> bool {
        let (data, operands) = (function.data(inst), function.operands(inst));
        let first = operands.first().map_or(Known::Nothing, |&operand| self.value(function, operand));
        if data.opcode.is_terminator() {
            let edges = function.edges(function.block_of(inst));
            let taken = match (data.opcode, first) {
                (Opcode::Branch, Known::Bits(bits)) => Some(usize::from(bits == 0)),
                (Opcode::Switch, Known::Bits(bits)) => Some(function.switch_edge(inst, bits)),
                _ => None,
            };
            taken.map_or(edges, |taken| &edges[taken..=taken]).iter().for_each(|edge| self.is_live[edge.target] = true);
            return taken.is_some();
        }
        let second = || self.value(function, operands[1]);
        let result = match (data.opcode, first) {
            (Opcode::Load | Opcode::Store, Known::SlotAddress) | (Opcode::Select, Known::Bits(_)) => return true,
            (Opcode::PtrAdd, Known::SlotAddress) if matches!(second(), Known::Bits(_)) => Known::SlotAddress,
            (Opcode::Compare, Known::SlotAddress | Known::SymbolAddress)
                if second() == Known::Bits(0) && data.condition().is_equality() =>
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
