//! Gives a rule any value in a register, and emits what the plan deferred when no rule absorbs it.

use super::state::{Pair, Selection};
use crate::{Effects, Emitter, Operand, Sink, VReg};
use luffer_ir::{Inst, Value};
use std::ops::DerefMut;

/// The machine instruction of a selector.
pub(super) type InstOf<'a, S> = <<S as Values<'a>>::Emitter as Emitter>::Inst;

/// A target's selector: a [`Selection`], and whatever more its own rules keep.
pub trait Values<'a>: DerefMut<Target = Selection<'a, <Self as Values<'a>>::Emitter>> + Sized {
    /// The target's emitter, which names its machine instruction.
    type Emitter: Emitter + 'a;

    /// An instruction that encodes nothing, and only defines its operands.
    const NOTHING: InstOf<'a, Self>;

    /// Emits an instruction, by [`Operations::operation`](super::Operations::operation).
    fn instruction(&mut self, inst: Inst);

    /// The register of a constant that has none yet. One that every block may use should be bound to the value.
    fn constant(&mut self, value: Value) -> VReg;

    /// An integer that the allocators make wherever they need it.
    fn integer(&mut self, bits: u64) -> VReg;

    /// The lowest bit of a register, extended with zeros.
    fn lowest_bit(&mut self, raw: VReg) -> VReg;

    /// Adds a machine instruction.
    #[inline(never)]
    fn emit_with(&mut self, inst: InstOf<'a, Self>, operands: &[Operand], effects: Effects) {
        self.sink.inst_with(inst, operands, effects);
    }

    /// The register that holds a value of any type but `i128`. A deferred instruction is emitted now.
    #[inline]
    fn reg(&mut self, value: Value) -> VReg {
        let vreg = self.values[value].vreg;
        if vreg != VReg::NONE { vreg } else { materialize(self, value) }
    }

    /// The registers of an `i128`. One that is not yet defined is promised two of its own.
    fn pair(&mut self, value: Value) -> Pair {
        self.known_pair(value).unwrap_or_else(|| {
            let pair = match self.function.constant_bits(value) {
                Some(bits) => self.wide_integer(bits),
                None => self.fresh_pair(),
            };
            self.bind_pair(value, pair);
            pair
        })
    }

    /// An `i128` that the allocators make wherever they need it.
    fn wide_integer(&mut self, bits: u128) -> Pair {
        Pair { low: self.integer(bits as u64), high: self.integer((bits >> 64) as u64) }
    }
}

#[inline(never)]
fn materialize<'a>(selector: &mut impl Values<'a>, value: Value) -> VReg {
    let Some(inst) = selector.function.defining_inst(value) else { return selector.constant(value) };
    if let Some(raw) = selector.raw_flag(value) {
        return selector.lowest_bit(raw);
    }
    debug_assert!(selector.values[value].deferred, "{value} is used before it is defined");
    selector.values[value].deferred = false;
    selector.instruction(inst);
    // This place comes before all later uses only if it is in the instruction's own block.
    let serves_later_uses = selector.function.block_of(inst) == selector.block;
    let state = &mut selector.values[value];
    let vreg = state.vreg;
    if !serves_later_uses {
        (state.vreg, state.deferred) = (VReg::NONE, true);
    }
    vreg
}
