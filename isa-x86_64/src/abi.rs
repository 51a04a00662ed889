//! The System V calling convention: where each argument and result travels.
//!
//! An aggregate is classified by the eightbyte. It goes in registers if it has at most 16 bytes or is one vector, and
//! there are enough for all of it. Several results go in `rax` and `rdx`, `xmm0` and `xmm1`, and `st0` and `st1`. If they need more, all
//! go to memory, laid out and returned as a C struct of them would be. [`Convention::WideResults`] adds `rcx`, `xmm2`
//! and `xmm3`.

use crate::encode::{Opcode, Reg, opcode};
use crate::inst::allocated;
use luffer_codegen::convention::{CallingConvention, ResultRegisters, WindowsRegisters, travels_in_vector};
use luffer_codegen::{PReg, RegSet};
use luffer_ir::{Convention, F32, F64, F80, I8, I16, I32, I64, I128, PTR, Piece, Pieces, Shape, Type, Types};
use smallvec::{SmallVec, smallvec};

pub(crate) const INTEGER_ARGUMENTS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
pub(crate) const VECTOR_ARGUMENTS: [PReg; 8] = all_allocated([
    Reg::xmm(0),
    Reg::xmm(1),
    Reg::xmm(2),
    Reg::xmm(3),
    Reg::xmm(4),
    Reg::xmm(5),
    Reg::xmm(6),
    Reg::xmm(7),
]);
const INTEGER_RESULTS: [PReg; 3] = all_allocated([Reg::RAX, Reg::RDX, Reg::RCX]);
/// Where the code after a `try_call` says whether it unwound. No result comes in it.
pub(crate) const UNWOUND: Reg = Reg::RSI;

/// `rbx`, `rbp` and `r12` to `r15`.
pub(crate) const CALLEE_SAVED: RegSet = RegSet::from_bits(0xf028);
/// Everything else but `rsp`.
pub(crate) const CALLER_SAVED: RegSet = RegSet::from_bits(0xff_ffff_ffff_0fc7);

/// `xmm16` to `xmm31`, `k0`, and `k1` to `k7`, which only AVX-512 has. `k0` cannot mask an operation.
pub(crate) const HIGH_VECTORS: RegSet = RegSet::run(32, 16);
pub(crate) const K0: RegSet = RegSet::run(48, 1);
pub(crate) const MASKS: RegSet = RegSet::run(49, 7);

/// The opcode of a call or a return that passes a `ymm` or `zmm`, and so must have no `vzeroupper` before it.
pub(crate) const PASSES_WIDE: Opcode = opcode::MOVUPS;

const fn all_allocated<const N: usize>(registers: [Reg; N]) -> [PReg; N] {
    let (mut all, mut index) = ([allocated(Reg::RAX); N], 0);
    while index < N {
        all[index] = allocated(registers[index]);
        index += 1;
    }
    all
}

/// `xmm6` to `xmm15`, `rsi` and `rdi`.
const KEPT_BY_WINDOWS: [(PReg, Type); 12] = {
    let (mut kept, mut index) = ([(allocated(Reg::RSI), I64); 12], 0);
    while index < 10 {
        kept[index] = (allocated(Reg::xmm(6 + index as u8)), luffer_ir::I8X16);
        index += 1;
    }
    kept[11].0 = allocated(Reg::RDI);
    kept
};

/// The convention.
pub(crate) struct SystemV;

impl CallingConvention for SystemV {
    const INTEGER_ARGUMENTS: &'static [PReg] = &all_allocated(INTEGER_ARGUMENTS);
    const VECTOR_ARGUMENTS: &'static [PReg] = &VECTOR_ARGUMENTS;
    const RESULT_ADDRESS: PReg = allocated(Reg::RDI);
    const RETURNED_ADDRESS: Option<PReg> = Some(allocated(Reg::RAX));
    const VECTOR_COUNT: Option<PReg> = Some(allocated(Reg::RAX));
    const EXCEPTION: [PReg; 2] = all_allocated([Reg::RAX, Reg::RDX]);
    const UNWOUND: PReg = allocated(UNWOUND);
    const CALLER_SAVED: RegSet = CALLER_SAVED;
    const CALLEE_SAVED: RegSet = CALLEE_SAVED;
    const WINDOWS: Option<WindowsRegisters> = Some(WindowsRegisters {
        integers: &all_allocated([Reg::RCX, Reg::RDX, Reg::R8, Reg::R9]),
        kept: &KEPT_BY_WINDOWS,
    });

    #[inline]
    fn result_registers(convention: Convention) -> ResultRegisters {
        let (integers, vectors) = if convention == Convention::WideResults { (3, 4) } else { (2, 2) };
        ResultRegisters { integers: &INTEGER_RESULTS[..integers], vectors: &VECTOR_ARGUMENTS[..vectors], stacked: 2 }
    }

    fn result_pieces(types: &Types, ty: Type) -> Option<Pieces> {
        classify(types, ty)
    }

    /// An `f80` is returned in a register but never passed in one.
    fn argument_pieces(types: &Types, ty: Type) -> Option<Pieces> {
        classify(types, ty).filter(|pieces| pieces.iter().all(|piece| piece.ty != F80))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    None,
    Pointer,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    fn merge(self, other: Class) -> Class {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (None, class) | (class, None) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer | Pointer, _) | (_, Integer | Pointer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

/// The classes of the eightbytes of the widest register.
type Classes = [Class; 8];

struct Classifier<'a> {
    types: &'a Types,
    /// The classes of the aggregates met so far: nested unions can hold one type exponentially often.
    known: SmallVec<[(Type, u64, Classes); 8]>,
}

impl Classifier<'_> {
    /// The classes of the eightbytes, as far as a member of type `ty` at `offset` decides them.
    fn classes(&mut self, ty: Type, offset: u64) -> Classes {
        let Some(aggregate) = self.types.aggregate(ty).filter(|_| !self.types.is_half_float(ty)) else {
            return self.scalar_classes(ty, offset);
        };
        if let Some(&(.., classes)) = self.known.iter().find(|known| (known.0, known.1) == (ty, offset)) {
            return classes;
        }
        let count = match aggregate.shape {
            _ if aggregate.size == 0 => 0,
            Shape::Struct(ref fields) => fields.len(),
            Shape::Array { length, .. } => length as usize,
        };
        let mut classes = [Class::None; 8];
        for field in (0..count).filter_map(|index| self.types.field(ty, index)) {
            let member = self.classes(field.ty, offset + field.offset);
            classes = std::array::from_fn(|index| classes[index].merge(member[index]));
        }
        // The clean-up after merging applies to each member too, so no sibling can rescue half of an `f80`.
        let is_large = aggregate.size > 16 && !is_one_vector(&classes[offset as usize / 8..], aggregate.size);
        if is_large || classes[1] == Class::X87Up && classes[0] != Class::X87 {
            classes = [Class::Memory; 8];
        }
        self.known.push((ty, offset, classes));
        classes
    }

    fn scalar_classes(&self, ty: Type, offset: u64) -> Classes {
        let (first, rest) = match ty {
            _ if !offset.is_multiple_of(self.types.size(ty)) => return [Class::Memory; 8],
            F80 => (Class::X87, Class::X87Up),
            _ if travels_in_vector(ty) || self.types.is_half_float(ty) => (Class::Sse, Class::SseUp),
            PTR => (Class::Pointer, Class::None),
            _ => (Class::Integer, Class::Integer),
        };
        let (mut classes, start) = ([Class::None; 8], offset as usize / 8);
        classes[start..][..self.types.size(ty).div_ceil(8) as usize].fill(rest);
        classes[start] = first;
        classes
    }
}

/// Whether the first `size` bytes are a vector that a register can hold.
fn is_one_vector(classes: &[Class], size: u64) -> bool {
    matches!(size, 16 | 32 | 64)
        && classes[0] == Class::Sse
        && classes[1..size as usize / 8].iter().all(|&class| class == Class::SseUp)
}

/// The pieces in which a value of any type is returned, or `None` if that is in memory.
pub(crate) fn classify(types: &Types, ty: Type) -> Option<Pieces> {
    if ty.is_value() && ty != I128 {
        return Some(smallvec![Piece { ty, offset: 0 }]);
    }
    let size = types.size(ty);
    if size > 16 && size != 32 && size != 64 {
        return None;
    }
    let classes = Classifier { types, known: SmallVec::new() }.classes(ty, 0);
    let whole = |ty| Some(smallvec![Piece { ty, offset: 0 }]);
    match classes {
        [Class::X87, Class::X87Up, ..] => return whole(F80),
        _ if is_one_vector(&classes, size) => return Type::vector(I8, size as u32).and_then(whole),
        _ => {}
    }
    let mut pieces = Pieces::new();
    for (offset, class) in [0, 8].into_iter().zip(classes) {
        let ty = match (class, size.saturating_sub(offset.into())) {
            (Class::None, _) => continue,
            (Class::Memory | Class::X87 | Class::X87Up, _) => return None,
            (Class::Sse | Class::SseUp, ..=4) => F32,
            (Class::Sse | Class::SseUp, _) => F64,
            (Class::Pointer, _) => PTR,
            (Class::Integer, ..=1) => I8,
            (Class::Integer, 2) => I16,
            (Class::Integer, 3..=4) => I32,
            (Class::Integer, _) => I64,
        };
        pieces.push(Piece { ty, offset });
    }
    Some(pieces)
}
