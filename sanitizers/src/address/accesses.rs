//! Decides which accesses get a check, and which slots get red zones.
//!
//! An access needs none if it lies within a global or a living slot, or within bytes that have been checked on the only
//! way to it, with no call between. A slot needs none if all that mentions it is accesses of the second kind.

use crate::Sanitizers;
use luffer_ir::{Block, Cfg, Definition, Effect, Flags, Function, HandleMap, Inst, Module, Opcode, Slot, Value};
use smallvec::SmallVec;

/// How many checked ranges are remembered.
const MOST_KNOWN: usize = 24;
/// How many sums with a constant are followed to an address's base.
const MOST_STEPS: usize = 4;

/// The bytes that an access touches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Bytes(u64),
    /// As many as this `i64` says.
    Varying(Value),
    /// The instruction's lanes that are on.
    Lanes,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    pub base: Value,
    pub offset: i64,
    pub extent: Extent,
    pub is_write: bool,
}

pub(super) struct Plan {
    /// In the order of the instructions.
    pub checks: Vec<Access>,
    pub guarded: Vec<Slot>,
}

/// Bytes that are known to be addressable: a base, an offset and a size.
type Known = SmallVec<[(Value, i64, u64); 4]>;

pub(super) fn plan(module: &Module, function: &Function, cfg: &Cfg) -> Plan {
    let is_stray = function.slots_used_when_dead(cfg);
    // For each slot, its mentions less those that are sure to be right.
    let mut doubts = HandleMap::<Slot, i64>::filled(function.slots.len(), 0);
    let mut known_at_end = HandleMap::<Block, Known>::filled(function.block_count(), Known::new());
    let (mut checks, mut roots) = (Vec::new(), None);
    for &block in cfg.order() {
        let mut known = match cfg.predecessors(block) {
            [only] => known_at_end[only.block].clone(),
            _ => Known::new(),
        };
        for inst in function.insts(block) {
            if function.marked_slot(inst).is_none() {
                function.for_each_use(inst, |value| _ = slot_of(function, value).inspect(|&slot| doubts[slot] += 1));
            }
            if function.opcode(inst) == Opcode::Roots {
                roots = slot_of(function, function.operands(inst)[0]);
            }
            for access in accesses_of(module, function, inst) {
                let slot = slot_of(function, access.base);
                if is_within_object(module, function, &access) && slot.is_none_or(|slot| !is_stray[slot]) {
                    slot.inspect(|&slot| doubts[slot] -= 1);
                } else if !is_exempt(module, function, inst) && note(function, &mut known, access) {
                    checks.push(access);
                }
            }
            if may_change_shadow(function, inst) {
                known.clear();
            }
        }
        known_at_end[block] = known;
    }
    let is_guarded = |&slot: &Slot| doubts[slot] > 0 && Some(slot) != roots;
    Plan { checks, guarded: function.slots.keys().filter(is_guarded).collect() }
}

fn slot_of(function: &Function, address: Value) -> Option<Slot> {
    if let Definition::Slot(slot, _) = function.definition(address) { Some(slot) } else { None }
}

/// After an atomic operation, another thread may have freed what this one had checked.
fn may_change_shadow(function: &Function, inst: Inst) -> bool {
    function.opcode(inst).effect() == Effect::Barrier || function.opcode(inst) == Opcode::LifetimeEnd
}

/// An access that may trap means to meet wild addresses, and those have no shadow. Code keeps the exemption of the
/// function that it was written in.
fn is_exempt(module: &Module, function: &Function, inst: Inst) -> bool {
    let inlined = function.locations.get(function.location(inst)).and_then(|place| place.inlined);
    function.data(inst).flags().has(Flags::MAY_TRAP)
        || inlined.is_some_and(|from| module.symbol(from.function).no_sanitize.has(Sanitizers::ADDRESS))
}

fn accesses_of(module: &Module, function: &Function, inst: Inst) -> SmallVec<[Access; 2]> {
    use Opcode::*;
    let (data, operands) = (function.data(inst), function.operands(inst));
    let at = |index: usize, extent, is_write| Access { inst, base: operands[index], offset: 0, extent, is_write };
    let size_of = |value| Extent::Bytes(function.type_of(value).bytes().into());
    let length = || function.unsigned_constant(operands[2]).map_or(Extent::Varying(operands[2]), Extent::Bytes);
    let mut found = SmallVec::new();
    match data.opcode {
        Load | Store => {
            let access = at(0, size_of(function.accessed_value(inst)), data.opcode == Store);
            found.push(Access { offset: data.offset().into(), ..access });
        }
        AtomicLoad => found.push(at(0, size_of(function.result(inst)), false)),
        AtomicStore | AtomicUpdate | CompareExchange => found.push(at(0, size_of(operands[1]), true)),
        Copy => found.extend([at(1, length(), false), at(0, length(), true)]),
        Fill => found.push(at(0, length(), true)),
        MaskedLoad | MaskedStore | Gather => found.push(at(0, Extent::Lanes, data.opcode == MaskedStore)),
        Call | TryCall => {
            // The back end itself moves an aggregate that is passed or returned.
            let (signature, whole) = (module.signature(data.signature()), |ty| Extent::Bytes(module.types.size(ty)));
            let passed = signature.parameters.iter().zip(operands.len() - signature.parameters.len()..);
            found.extend(passed.filter(|it| it.0.ty.is_aggregate()).map(|(it, index)| at(index, whole(it.ty), false)));
            found.extend(signature.aggregate_result().map(|ty| at(1, whole(ty), true)));
        }
        _ => {}
    }
    found
}

fn is_within_object(module: &Module, function: &Function, access: &Access) -> bool {
    let Extent::Bytes(size) = access.extent else { return false };
    let thread_local = function.defining_data(access.base).filter(|data| data.opcode == Opcode::ThreadLocal);
    let (start, room) = match function.definition(thread_local.map_or(access.base, |data| data.operand(0))) {
        Definition::Slot(slot, start) => (start, function.slots[slot].size),
        Definition::Symbol(symbol, start) if !module.symbol(symbol).may_differ() => {
            (start, module.symbol(symbol).global().map_or(0, |global| module.types.size(global.ty)))
        }
        _ => return size == 0,
    };
    size == 0 || (start.wrapping_add(access.offset) as u64).checked_add(size).is_some_and(|end| end <= room)
}

/// Notes that an access is checked. False if an earlier check covers it.
fn note(function: &Function, known: &mut Known, Access { mut base, mut offset, extent, .. }: Access) -> bool {
    let Extent::Bytes(size) = extent else { return true };
    for _ in 0..MOST_STEPS {
        let sum = function.defining_data(base).filter(|data| data.opcode == Opcode::PtrAdd);
        let Some((inner, step)) = sum.and_then(|sum| Some((sum.operand(0), function.signed_constant(sum.operand(1))?)))
        else {
            break;
        };
        (base, offset) = (inner, offset.wrapping_add(step));
    }
    let covers = |&(other, start, room): &(Value, i64, u64)| {
        other == base && (offset.wrapping_sub(start) as u64).checked_add(size).is_some_and(|end| end <= room)
    };
    if known.iter().any(covers) {
        return false;
    }
    if known.len() == MOST_KNOWN {
        known.remove(0);
    }
    known.push((base, offset, size));
    true
}
