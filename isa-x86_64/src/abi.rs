//! The System V calling convention: where each argument and result travels.
//!
//! An aggregate of at most 16 bytes is classified by the eightbyte, and goes in registers if there are enough for
//! all of it. Several results go in `rax` and `rdx`, `xmm0` and `xmm1`, and `st0` and `st1`. If they need more, all
//! go to memory, laid out and returned as a C struct of them would be. [`Convention::WideResults`] adds `rcx`, `xmm2`
//! and `xmm3`.

use crate::encode::Reg;
use luffer_codegen::RegSet;
use luffer_ir::{
    Convention, F32, F64, F80, I8, I8X16, I16, I32, I64, I128, PTR, Piece, Pieces, Shape, Signature, SignaturePieces,
    Type, Types,
};
use smallvec::{SmallVec, smallvec};

pub(crate) const INTEGER_ARGUMENTS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
pub(crate) const VECTOR_ARGUMENTS: u8 = 8;
const INTEGER_RESULTS: [Reg; 3] = [Reg::RAX, Reg::RDX, Reg::RCX];
/// Where the code after a `try_call` says whether it unwound. No result comes in it.
pub(crate) const UNWOUND: Reg = Reg::RSI;

/// `rbx`, `rbp` and `r12` to `r15`.
pub(crate) const CALLEE_SAVED: RegSet = RegSet::from_masks(0xf028, 0);
/// Everything else but `rsp`.
pub(crate) const CALLER_SAVED: RegSet = RegSet::from_masks(0x0fc7, 0xffff);

/// The size of the area where a variadic function keeps its argument registers, and of its integer part.
pub(crate) const SAVE_AREA: i32 = 176;
pub(crate) const SAVED_INTEGERS: i32 = 48;

/// Whether a value of this type travels in a vector register, if in any.
#[inline]
pub(crate) fn is_sse(ty: Type) -> bool {
    ty == F32 || ty == F64 || ty.is_vector()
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

struct Classifier<'a> {
    types: &'a Types,
    /// The classes of the aggregates met so far: nested unions can hold one type exponentially often.
    known: SmallVec<[(Type, u64, [Class; 2]); 8]>,
}

impl Classifier<'_> {
    /// The classes of the two eightbytes, as far as a member of type `ty` at `offset` decides them.
    fn classes(&mut self, ty: Type, offset: u64) -> [Class; 2] {
        let Some(aggregate) = self.types.aggregate(ty) else { return self.scalar_classes(ty, offset) };
        if let Some(&(.., classes)) = self.known.iter().find(|known| (known.0, known.1) == (ty, offset)) {
            return classes;
        }
        let count = match aggregate.shape {
            _ if aggregate.size == 0 => 0,
            Shape::Struct(ref fields) => fields.len(),
            Shape::Array { length, .. } => length as usize,
        };
        let mut classes = [Class::None; 2];
        for field in (0..count).filter_map(|index| self.types.field(ty, index)) {
            let member = self.classes(field.ty, offset + field.offset);
            classes = [classes[0].merge(member[0]), classes[1].merge(member[1])];
        }
        // The clean-up after merging applies to each member too, so no sibling can rescue half of an `f80`.
        if classes[1] == Class::X87Up && classes[0] != Class::X87 {
            classes = [Class::Memory; 2];
        }
        self.known.push((ty, offset, classes));
        classes
    }

    fn scalar_classes(&self, ty: Type, offset: u64) -> [Class; 2] {
        let class = match ty {
            _ if !offset.is_multiple_of(self.types.size(ty)) => Class::Memory,
            I128 => return [Class::Integer; 2],
            F80 => return [Class::X87, Class::X87Up],
            _ if ty.is_vector() => return [Class::Sse, Class::SseUp],
            F32 | F64 => Class::Sse,
            PTR => Class::Pointer,
            _ => Class::Integer,
        };
        if offset < 8 { [class, Class::None] } else { [Class::None, class] }
    }
}

/// The pieces in which a value of any type is returned, or `None` if that is in memory.
pub(crate) fn classify(types: &Types, ty: Type) -> Option<Pieces> {
    if ty.is_value() && ty != I128 {
        return Some(smallvec![Piece { ty, offset: 0 }]);
    }
    let size = types.size(ty);
    if size > 16 {
        return None;
    }
    let classes = Classifier { types, known: SmallVec::new() }.classes(ty, 0);
    let whole = |ty| Some(smallvec![Piece { ty, offset: 0 }]);
    match classes {
        [Class::X87, Class::X87Up] => return whole(F80),
        [Class::Sse, Class::SseUp] => return whole(I8X16),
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

/// As [`classify`], for an argument: an `f80` is returned in a register but never passed in one.
pub(crate) fn classify_argument(types: &Types, ty: Type) -> Option<Pieces> {
    classify(types, ty).filter(|pieces| pieces.iter().all(|piece| piece.ty != F80))
}

/// Where one argument goes.
pub(crate) enum Passing {
    /// A scalar or vector in one register.
    Register(Reg),
    /// An aggregate or an `i128`, in as many registers as it has pieces.
    Pieces(SmallVec<[(Piece, Reg); 2]>),
    /// On the stack, at this offset.
    Stack(u64),
}

/// Deals out registers and stack to the arguments of one call, from first to last.
#[derive(Clone, Copy)]
pub(crate) struct Arguments {
    pub integers: u8,
    pub vectors: u8,
    pub stack: u64,
    /// The alignment that the stack arguments need.
    pub alignment: u32,
}

impl Arguments {
    /// The state before the first argument. `hidden` says that the address of the results takes a register.
    #[inline]
    pub fn new(hidden: bool) -> Arguments {
        Arguments { integers: hidden.into(), vectors: 0, stack: 0, alignment: 16 }
    }

    /// The state after all the arguments of a signature.
    pub fn after(types: &Types, signature: &Signature) -> Arguments {
        let mut arguments = Arguments::new(Results::of(types, signature).in_memory());
        for parameter in &signature.parameters {
            arguments.next(types, parameter.ty);
        }
        arguments
    }

    /// The size of the stack arguments, with the padding that keeps the stack aligned.
    pub fn stack_size(&self) -> u64 {
        self.stack.next_multiple_of(16)
    }

    #[inline]
    pub fn next(&mut self, types: &Types, ty: Type) -> Passing {
        if ty.is_value() && ty != I128 && ty != F80 {
            return self.register(ty).map_or_else(|| self.on_stack(types, ty), Passing::Register);
        }
        self.next_in_pieces(types, ty)
    }

    fn next_in_pieces(&mut self, types: &Types, ty: Type) -> Passing {
        let mut trial = *self;
        let registers = classify_argument(types, ty)
            .and_then(|pieces| pieces.iter().map(|&piece| Some((piece, trial.register(piece.ty)?))).collect());
        let Some(registers) = registers else { return self.on_stack(types, ty) };
        *self = trial;
        Passing::Pieces(registers)
    }

    #[inline]
    fn register(&mut self, ty: Type) -> Option<Reg> {
        if !is_sse(ty) {
            let register = *INTEGER_ARGUMENTS.get(usize::from(self.integers))?;
            self.integers += 1;
            Some(register)
        } else if self.vectors < VECTOR_ARGUMENTS {
            self.vectors += 1;
            Some(Reg::xmm(self.vectors - 1))
        } else {
            None
        }
    }

    fn on_stack(&mut self, types: &Types, ty: Type) -> Passing {
        let alignment = types.alignment(ty).max(8);
        let offset = self.stack.next_multiple_of(alignment.into());
        // Past any frame's limit the exact size no longer matters, and must not overflow.
        self.stack = (offset + types.size(ty).next_multiple_of(8)).min(u32::MAX.into());
        self.alignment = self.alignment.max(alignment);
        Passing::Stack(offset)
    }
}

/// How a function gives its results.
pub(crate) enum Results {
    /// In registers, each value as one piece, or an `i128` as two. An `f80` has no register: it is on the x87 stack.
    Values(SmallVec<[Option<Reg>; 4]>),
    /// An aggregate in registers.
    Pieces(SmallVec<[(Piece, Option<Reg>); 2]>),
    /// An aggregate in memory that the caller names.
    Memory,
    /// Too many values, in memory that the caller names: see [`result_offsets`].
    Spilled,
}

impl Results {
    #[inline]
    pub fn of(types: &Types, signature: &Signature) -> Results {
        let count = match signature.results[..] {
            [] => 0,
            [result]
                if matches!(
                    result.ty,
                    luffer_ir::BOOL | luffer_ir::I8 | luffer_ir::I16 | luffer_ir::I32 | I64 | PTR
                ) =>
            {
                1
            }
            _ => return Results::of_any(types, signature),
        };
        Results::Values(SmallVec::from_buf_and_len([Some(Reg::RAX); 4], count))
    }

    fn of_any(types: &Types, signature: &Signature) -> Results {
        // How many integer, vector and x87 registers there are, and how many are needed.
        let limits = if signature.convention == Convention::WideResults { [3, 4, 2] } else { [2; 3] };
        let mut counts = [0; 3];
        let mut next = |ty: Type| {
            let file = if ty == F80 { 2 } else { usize::from(is_sse(ty)) };
            counts[file] += 1;
            let number = counts[file].min(limits[file]) - 1;
            [INTEGER_RESULTS.get(number).copied(), Some(Reg::xmm(number as u8)), None][file]
        };
        if let Some(ty) = signature.aggregate_result() {
            let Some(pieces) = classify(types, ty) else { return Results::Memory };
            return Results::Pieces(pieces.iter().map(|&piece| (piece, next(piece.ty))).collect());
        }
        let mut registers = SmallVec::new();
        for result in &signature.results {
            registers.push(next(result.ty));
            if result.ty == I128 {
                registers.push(next(I64));
            }
        }
        if (0..3).any(|file| counts[file] > limits[file]) { Results::Spilled } else { Results::Values(registers) }
    }

    #[inline]
    pub fn in_memory(&self) -> bool {
        matches!(self, Results::Memory | Results::Spilled)
    }

    /// How many results are on the x87 stack.
    pub fn x87_count(&self) -> u8 {
        match self {
            Results::Values(registers) => registers.iter().filter(|register| register.is_none()).count() as u8,
            Results::Pieces(pieces) => pieces.iter().filter(|(_, register)| register.is_none()).count() as u8,
            _ => 0,
        }
    }
}

/// Where each of a signature's results starts and ends when they are [`Results::Spilled`].
pub(crate) fn result_offsets(types: &Types, signature: &Signature) -> impl Iterator<Item = std::ops::Range<u64>> {
    signature.results.iter().scan(0u64, |end, result| {
        let size = types.size(result.ty);
        *end = end.next_multiple_of(size) + size;
        Some(*end - size..*end)
    })
}

/// Splits a signature's aggregates into the pieces that travel in registers.
pub(crate) fn pieces(types: &Types, signature: &Signature) -> SignaturePieces {
    let mut arguments = Arguments::new(Results::of(types, signature).in_memory());
    let split = |ty: Type| match arguments.next(types, ty) {
        Passing::Pieces(pieces) if ty.is_aggregate() => Some(pieces.iter().map(|&(piece, _)| piece).collect()),
        _ => None,
    };
    SignaturePieces {
        parameters: signature.parameters.iter().map(|parameter| parameter.ty).map(split).collect(),
        result: signature.aggregate_result().and_then(|ty| classify(types, ty)),
    }
}
