//! Where selected instructions go. The rules are the largest part of the back end, so they are compiled once and
//! branch here, instead of being generic over the sink.

use crate::{Block, Edge, Effects, Emitter, Kind, MachineFunction, Operand, RegSet, Sink, SpotSink, VReg};

/// The sink of either allocator.
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
pub enum Output<'a, E: Emitter> {
    /// Keeps the function for the global allocator.
    Machine(&'a mut MachineFunction<E::Inst>),
    /// Allocates and encodes on the spot.
    Spot(SpotSink<'a, E>),
}

impl<E: Emitter> Output<'_, E> {
    /// Ends the function, once every block is filled.
    pub fn finish(self) {
        if let Output::Spot(sink) = self {
            sink.finish();
        }
    }
}

/// Defines methods that call the same method of the sink.
macro_rules! forward {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        fn $name(&mut self, $($argument: $ty),*) $(-> $result)? {
            match self {
                Output::Machine(sink) => sink.$name($($argument),*),
                Output::Spot(sink) => sink.$name($($argument),*),
            }
        }
    )*};
}

impl<E: Emitter> Sink for Output<'_, E> {
    type Inst = E::Inst;

    #[inline]
    fn needs_outline(&self) -> bool {
        matches!(self, Output::Spot(_))
    }

    forward! {
        #[inline] fn new_vreg(kind: Kind) -> VReg;
        #[inline] fn constant(kind: Kind, inst: E::Inst, needs_frame: bool) -> VReg;
        #[inline] fn declare_block(parameters: &[VReg], cold: bool) -> Block;
        #[inline] fn declare_edge(from: Block, to: Block);
        #[inline] fn declare_use(vreg: VReg, defined_in: Block, used_in: Block);
        #[inline] fn declare_returns_twice();
        #[inline] fn declare_registers(registers: RegSet);
        #[inline] fn start_block(block: Block);
        #[inline] fn set_source(source: u32);
        #[inline] fn inst_with(inst: E::Inst, operands: &[Operand], effects: Effects);
        #[inline(never)] fn copy(to: VReg, from: VReg);
        #[inline] fn jump(target: Block, arguments: &[VReg]);
        #[inline] fn terminator(inst: E::Inst, operands: &[Operand], effects: Effects, edges: &[Edge<'_>]);
    }
}
