//! Answers `object_size`, by following a pointer back to the slot, global or allocation that it was made from.

use super::Library;
use super::known::Kind;
use crate::Context;
use crate::Cursor;
use luffer_ir::{Block, Cfg, Condition, Definition, Function, I64, Inlining, Inst, InstData, Opcode, Value};
use smallvec::{SmallVec, smallvec};

/// How many values one question may look at. A pointer that goes round a loop uses them up.
const BUDGET: u32 = 32;

/// An object, whose size is the product of `factors`, and a place in it, which is the sum of `offsets`.
struct Extent {
    factors: SmallVec<[Value; 2]>,
    offsets: SmallVec<[Value; 2]>,
}

/// Why there is no extent.
enum Unknown {
    Forever,
    /// The pointer comes from a parameter, or from memory that may yet become a value.
    SoFar,
}

struct Search<'a> {
    library: &'a Library,
    function: &'a mut Function,
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    budget: u32,
}

/// Replaces the question by its answer, unless a later run may have a better one.
pub(super) fn answer(library: &Library, function: &mut Function, context: &Context<'_>, cfg: &Cfg, inst: Inst) -> bool {
    let data = *function.data(inst);
    let may_compute = function.unsigned_constant(data.operand(1)) == Some(1);
    let mut search = Search { library, function, context, cfg, budget: BUDGET };
    let size = match search.extent(data.operand(0)) {
        Ok(extent) if may_compute || search.is_constant(&extent) => {
            Some(compute(&mut Cursor::before(function, inst), &extent))
        }
        Ok(_) | Err(Unknown::SoFar) if !library.is_last => return false,
        Ok(extent) => search.bound(&extent).map(|bytes| function.constant(I64, bytes.into())),
        Err(_) => None,
    };
    let size = size.unwrap_or_else(|| function.int(I64, -1));
    function.replace(function.result(inst), size);
    function.remove(inst);
    true
}

/// A place before the object or after it leaves no bytes.
fn compute(cursor: &mut Cursor<'_>, extent: &Extent) -> Value {
    let mut combine = |opcode, values: &[Value]| values.iter().copied().reduce(|a, b| cursor.binary(opcode, a, b));
    let (size, offset) = (combine(Opcode::Mul, &extent.factors), combine(Opcode::Add, &extent.offsets));
    let size = size.expect("an object has a size");
    let Some(offset) = offset.filter(|&offset| cursor.function.unsigned_constant(offset) != Some(0)) else {
        return size;
    };
    let (is_outside, rest) =
        (cursor.compare(Condition::UnsignedLess, size, offset), cursor.binary(Opcode::Sub, size, offset));
    let zero = cursor.function.int(I64, 0);
    cursor.value(InstData::new(Opcode::Select, &[is_outside, zero, rest]), I64)
}

impl Search<'_> {
    fn is_constant(&self, extent: &Extent) -> bool {
        extent.factors.iter().chain(&extent.offsets).all(|&value| self.function.is_constant(value))
    }

    /// The most bytes that can follow the place.
    fn bound(&self, extent: &Extent) -> Option<u64> {
        let number = |value: &Value| self.function.unsigned_constant(*value);
        let size = extent.factors.iter().try_fold(1u64, |size, factor| size.checked_mul(number(factor)?))?;
        let offset = extent.offsets.iter().try_fold(0i64, |sum, offset| Some(sum.wrapping_add(number(offset)? as i64)));
        Some(size.saturating_sub_signed(offset.unwrap_or(0)))
    }

    fn fixed(&mut self, size: u64, offset: i64) -> Extent {
        Extent {
            factors: smallvec![self.function.constant(I64, size.into())],
            offsets: smallvec![self.function.int(I64, offset)],
        }
    }

    fn extent(&mut self, pointer: Value) -> Result<Extent, Unknown> {
        let mut offsets = SmallVec::<[Value; 2]>::new();
        let root = self.strip_offsets(pointer, &mut offsets)?;
        let mut extent = match self.function.definition(root) {
            Definition::Slot(slot, offset) => self.fixed(self.function.slots[slot].size, offset),
            Definition::Symbol(symbol, offset) => {
                let (module, data) = (self.context.module, self.context.module.symbol(symbol));
                let global = data.global().filter(|_| data.is_defined() && !self.context.is_replaceable(symbol));
                self.fixed(module.types.size(global.ok_or(Unknown::Forever)?.ty), offset)
            }
            Definition::Parameter(Block::ENTRY) => {
                let is_final = self.context.attributes(self.function.symbol).inlining == Inlining::Never;
                return Err(if is_final { Unknown::Forever } else { Unknown::SoFar });
            }
            Definition::Parameter(block) => return self.largest(&self.arguments_for(block, root), &offsets),
            Definition::Result(inst) => match *self.function.operands(inst) {
                [_, yes, no] if self.function.opcode(inst) == Opcode::Select => {
                    return self.largest(&[yes, no], &offsets);
                }
                _ => self.made_by(inst)?,
            },
            _ => return Err(Unknown::Forever),
        };
        extent.offsets.extend(offsets);
        Ok(extent)
    }

    fn strip_offsets(&mut self, mut pointer: Value, offsets: &mut SmallVec<[Value; 2]>) -> Result<Value, Unknown> {
        loop {
            self.budget = self.budget.checked_sub(1).ok_or(Unknown::Forever)?;
            pointer = self.function.resolve(pointer);
            let Some(data) = self.function.defining_inst(pointer).map(|inst| self.function.data(inst)) else { break };
            if data.opcode != Opcode::PtrAdd {
                break;
            }
            offsets.push(self.function.resolve(data.operand(1)));
            pointer = data.operand(0);
        }
        Ok(pointer)
    }

    fn made_by(&mut self, inst: Inst) -> Result<Extent, Unknown> {
        let (function, operands) = (&*self.function, self.function.operands(inst));
        let factors = match function.opcode(inst) {
            Opcode::Alloca => operands,
            Opcode::Call => match self.library.callee(function, self.context, inst).map(|callee| callee.known.kind) {
                Some(Kind::Allocate(first)) => &operands[1 + usize::from(first)..],
                _ => return Err(Unknown::Forever),
            },
            Opcode::Load if matches!(function.definition(operands[0]), Definition::Slot(..)) => {
                return Err(Unknown::SoFar);
            }
            Opcode::ThreadLocal => return self.extent(operands[0]),
            _ => return Err(Unknown::Forever),
        };
        Ok(Extent {
            factors: factors.iter().map(|&factor| function.resolve(factor)).collect(),
            offsets: SmallVec::new(),
        })
    }

    /// What the edges into a block give one of its parameters. More than the budget would be of no use.
    fn arguments_for(&self, block: Block, parameter: Value) -> Vec<Value> {
        let index = self.function.parameters(block).iter().position(|&other| other == parameter);
        let index = index.expect("a parameter is one of its block's");
        let edges = self.cfg.predecessors(block).iter().take(BUDGET as usize + 1);
        edges.map(|edge| self.function.edge_arguments(edge.block, edge.edge as usize)[index]).collect()
    }

    /// The most room that any of several pointers has, once it is moved by `offsets`.
    fn largest(&mut self, pointers: &[Value], offsets: &[Value]) -> Result<Extent, Unknown> {
        let (mut room, mut whole) = (0, 0);
        for &pointer in pointers {
            let mut extent = self.extent(pointer)?;
            extent.offsets.extend_from_slice(offsets);
            room = room.max(self.bound(&extent).ok_or(Unknown::SoFar)?);
            extent.offsets.clear();
            whole = whole.max(self.bound(&extent).ok_or(Unknown::SoFar)?);
        }
        // A merge further on may move the pointer back, so the extent keeps what may lie before it.
        let size = whole.checked_add(room).filter(|&size| size <= i64::MAX as u64).ok_or(Unknown::Forever)?;
        Ok(self.fixed(size, whole as i64))
    }
}
