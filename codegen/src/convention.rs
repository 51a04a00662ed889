//! Calling conventions: where each argument and result travels.
//!
//! A target names its registers and says how an aggregate splits into pieces. Here they are dealt out in order. An
//! argument goes in registers if there are enough for all of it, and otherwise on the stack. If several results need
//! more registers than there are, all go to memory, laid out and returned as a C struct of them would be.
//!
//! `register_bits` is the width of the vector registers of the function that is being compiled. A wider vector goes in
//! memory, and so does a variadic argument of more than 128 bits.

use crate::{PReg, RegSet};
use luffer_ir::{Convention, F32, F64, F80, I64, I128, PTR, Signature, Type, Types};
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::ops::Range;

pub use luffer_ir::{Piece, Pieces, SignaturePieces};

/// The alignment of the stack pointer at a call.
const STACK_ALIGNMENT: u32 = 16;
/// The least room, and the least alignment, of an argument on the stack.
const STACK_UNIT: u32 = 8;

/// The widths that vector registers may have.
const REGISTER_BITS: [u32; 3] = [128, 256, 512];

/// The registers of a target's calls, and its rule for aggregates.
pub trait CallingConvention {
    /// The registers of integer and pointer arguments, in order.
    const INTEGER_ARGUMENTS: &'static [PReg];
    /// The registers of float and vector arguments, in order.
    const VECTOR_ARGUMENTS: &'static [PReg];
    /// Where the address of results in memory is passed. It may be the first of the integer arguments.
    const RESULT_ADDRESS: PReg;
    /// Where the callee gives that address back, if it must.
    const RETURNED_ADDRESS: Option<PReg>;
    /// Where a variadic call says how many vector registers it fills, if it must.
    const VECTOR_COUNT: Option<PReg>;
    /// Where a landing pad finds the exception and the selector.
    const EXCEPTION: [PReg; 2];
    /// Where the code after a `try_call` says whether it unwound. No result may come in it.
    const UNWOUND: PReg;
    /// What a call destroys.
    const CALLER_SAVED: RegSet;
    /// What it keeps, less the stack pointer.
    const CALLEE_SAVED: RegSet;
    /// Arguments take registers as if those were memory: an aligned pair starts at an even one, and once an argument
    /// has found too few, no later one gets any of that kind.
    const TAKES_REGISTERS_IN_ORDER: bool = false;
    /// The bytes in which a variadic function keeps the integer argument registers. The vector ones follow.
    const SAVED_INTEGERS: i32 = 8 * Self::INTEGER_ARGUMENTS.len() as i32;
    /// The bytes in which it keeps both kinds.
    const SAVE_AREA: i32 = Self::SAVED_INTEGERS + 16 * Self::VECTOR_ARGUMENTS.len() as i32;

    /// The registers of [`Convention::Windows`], if the target has that.
    const WINDOWS: Option<WindowsRegisters> = None;

    /// Where a signature has the address of results in memory.
    #[inline]
    fn result_address(signature: &Signature) -> PReg {
        Self::windows(signature).map_or(Self::RESULT_ADDRESS, |windows| windows.integers[0])
    }

    /// The registers of a signature that has [`Convention::Windows`].
    #[inline]
    fn windows(signature: &Signature) -> Option<WindowsRegisters> {
        Self::WINDOWS.filter(|_| signature.convention == Convention::Windows)
    }

    /// Where the results of a signature with this convention go.
    fn result_registers(convention: Convention) -> ResultRegisters;

    /// The pieces in which a value of any type is returned, or `None` if that is in memory.
    fn result_pieces(types: &Types, ty: Type) -> Option<Pieces>;

    /// The pieces in which a value of any type is passed while there are registers, or `None` if it never is.
    fn argument_pieces(types: &Types, ty: Type) -> Option<Pieces>;

    /// Whether the caller makes a copy of an aggregate or a wide vector, and passes the address of that.
    #[inline]
    fn is_passed_by_address(_: &Types, _: Type) -> bool {
        false
    }

    /// The alignment of an argument on the stack.
    #[inline]
    fn argument_alignment(types: &Types, ty: Type) -> u32 {
        types.alignment(ty)
    }
}

/// In [`Convention::Windows`] each argument has a word of the stack. The first few travel in the register of that
/// position instead, which is one of these or one of the vector arguments.
#[derive(Clone, Copy)]
pub struct WindowsRegisters {
    /// For all but floats.
    pub integers: &'static [PReg],
    /// What the callee must keep, though C's convention lets it destroy them. Of a vector it keeps 16 bytes.
    pub kept: &'static [(PReg, Type)],
}

/// The registers of results, in order.
#[derive(Clone, Copy)]
pub struct ResultRegisters {
    /// For integers and pointers. There is at least one.
    pub integers: &'static [PReg],
    /// For floats and vectors.
    pub vectors: &'static [PReg],
    /// How many of type `f80` may be [`Returned::Stacked`].
    pub stacked: usize,
}

/// Whether a value of this type travels in a vector register, if in any.
#[inline]
pub fn travels_in_vector(ty: Type) -> bool {
    ty == F32 || ty == F64 || ty == luffer_ir::F128 || ty.is_vector()
}

/// Where one argument goes.
pub enum Passing {
    /// A scalar or vector in one register.
    Register(PReg),
    /// An aggregate or an `i128`, in as many registers as it has pieces.
    Pieces(SmallVec<[(Piece, PReg); 2]>),
    /// On the stack, at this offset.
    Stack(u64),
}

/// Deals out registers and stack to the arguments of one call, from first to last.
pub struct Arguments<C> {
    /// How many integer registers are taken.
    pub integers: u8,
    /// How many vector registers are taken.
    pub vectors: u8,
    /// How many bytes of stack are taken.
    pub stack: u64,
    /// The alignment that the stack arguments need.
    pub alignment: u32,
    register_bits: u32,
    /// How many more arguments are not variadic.
    fixed: u32,
    /// A copy would not outlast a tail call, so that convention passes everything by value.
    is_tail: bool,
    is_windows: bool,
    /// The next argument is the first of [`Convention::ResultFirst`].
    is_at_result: bool,
    convention: PhantomData<C>,
}

impl<C: CallingConvention> Arguments<C> {
    /// The state before the first argument of a signature, if it is known whether its results are in memory.
    #[inline]
    pub fn new(signature: &Signature, results_in_memory: bool, register_bits: u32) -> Self {
        let integers = u8::from(results_in_memory && C::RESULT_ADDRESS == C::INTEGER_ARGUMENTS[0]);
        let (alignment, fixed) = (STACK_ALIGNMENT, signature.fixed_parameters.unwrap_or(u32::MAX));
        let is_tail = signature.convention == Convention::Tail;
        let is_at_result = signature.starts_with_result_address() && !results_in_memory;
        let convention = PhantomData;
        let (is_windows, vectors) = (C::windows(signature).is_some(), 0);
        let stack = C::windows(signature).map_or(0, |windows| u64::from(STACK_UNIT) * windows.integers.len() as u64);
        Arguments {
            integers,
            vectors,
            stack,
            alignment,
            register_bits,
            fixed,
            is_tail,
            is_windows,
            is_at_result,
            convention,
        }
    }

    /// The state before the first argument of a signature.
    #[inline]
    pub fn before(types: &Types, signature: &Signature, register_bits: u32) -> Self {
        Self::new(signature, Results::of::<C>(types, signature, register_bits).in_memory(), register_bits)
    }

    /// The state after all the arguments of a signature.
    pub fn after(types: &Types, signature: &Signature, register_bits: u32) -> Self {
        let mut arguments = Self::before(types, signature, register_bits);
        for parameter in &signature.parameters {
            arguments.next(types, parameter.ty);
        }
        arguments
    }

    /// The size of the stack arguments, with the padding that keeps the stack aligned.
    pub fn stack_size(&self) -> u64 {
        self.stack.next_multiple_of(STACK_ALIGNMENT.into())
    }

    /// Whether what [`next`](Self::next) places for this type is the address of a copy.
    #[inline]
    pub fn is_by_address(&self, types: &Types, ty: Type) -> bool {
        match self.is_windows {
            true => !Convention::is_windows_word(types.size(ty)),
            false => C::is_passed_by_address(types, ty) && !self.is_tail,
        }
    }

    /// Places one more argument.
    #[inline]
    pub fn next(&mut self, types: &Types, ty: Type) -> Passing {
        match self.fixed.checked_sub(1) {
            Some(left) => self.fixed = left,
            None => self.register_bits = REGISTER_BITS[0],
        }
        if C::RESULT_ADDRESS != C::INTEGER_ARGUMENTS[0] && std::mem::take(&mut self.is_at_result) {
            return Passing::Register(C::RESULT_ADDRESS);
        }
        let ty = if self.is_by_address(types, ty) { PTR } else { ty };
        if let Some(windows) = C::WINDOWS.filter(|_| self.is_windows) {
            return self.next_by_position(windows, types, ty);
        }
        if ty.is_value() && ty != I128 && ty != F80 {
            return self.register(ty).map_or_else(|| self.on_stack(types, ty), Passing::Register);
        }
        self.next_in_pieces(types, ty)
    }

    /// The offset of the stack word of the next argument in [`Convention::Windows`], even if that has a register.
    pub fn next_word(&self) -> u64 {
        let has_register = C::WINDOWS.is_some_and(|windows| usize::from(self.integers) < windows.integers.len());
        if has_register { u64::from(STACK_UNIT) * u64::from(self.integers) } else { self.stack }
    }

    #[cold]
    fn next_by_position(&mut self, windows: WindowsRegisters, types: &Types, ty: Type) -> Passing {
        let position = usize::from(self.integers);
        let Some(&register) = windows.integers.get(position) else { return self.on_stack(types, ty) };
        self.integers += 1;
        match windows_piece(types, ty) {
            Some(piece) if ty.is_aggregate() => Passing::Pieces(smallvec::smallvec![(piece, register)]),
            _ => Passing::Register(if ty.is_float() { C::VECTOR_ARGUMENTS[position] } else { register }),
        }
    }

    fn next_in_pieces(&mut self, types: &Types, ty: Type) -> Passing {
        let pieces = C::argument_pieces(types, ty);
        let first = pieces.as_ref().and_then(|pieces| pieces.first()).filter(|_| C::TAKES_REGISTERS_IN_ORDER);
        let is_vector = first.map(|piece| travels_in_vector(piece.ty));
        if is_vector == Some(false) && C::argument_alignment(types, ty) > STACK_UNIT {
            self.integers = self.integers.next_multiple_of(2);
        }
        let mut trial = Self { ..*self };
        let registers =
            pieces.and_then(|pieces| pieces.iter().map(|&piece| Some((piece, trial.register(piece.ty)?))).collect());
        let Some(registers) = registers else {
            match is_vector {
                Some(true) => self.vectors = C::VECTOR_ARGUMENTS.len() as u8,
                Some(false) => self.integers = C::INTEGER_ARGUMENTS.len() as u8,
                None => {}
            }
            return self.on_stack(types, ty);
        };
        *self = trial;
        Passing::Pieces(registers)
    }

    #[inline]
    fn register(&mut self, ty: Type) -> Option<PReg> {
        let (registers, taken) = match travels_in_vector(ty) {
            true if ty.bits() > self.register_bits => return None,
            true => (C::VECTOR_ARGUMENTS, &mut self.vectors),
            false => (C::INTEGER_ARGUMENTS, &mut self.integers),
        };
        let register = *registers.get(usize::from(*taken))?;
        *taken += 1;
        Some(register)
    }

    fn on_stack(&mut self, types: &Types, ty: Type) -> Passing {
        let alignment = C::argument_alignment(types, ty).max(STACK_UNIT);
        let offset = self.stack.next_multiple_of(alignment.into());
        // Past any frame's limit the exact size no longer matters, and must not overflow.
        self.stack = (offset + types.size(ty).next_multiple_of(STACK_UNIT.into())).min(u32::MAX.into());
        self.alignment = self.alignment.max(alignment);
        Passing::Stack(offset)
    }
}

/// The integer that carries an aggregate in [`Convention::Windows`], whatever its members are.
fn windows_piece(types: &Types, ty: Type) -> Option<Piece> {
    let size = Some(types.size(ty)).filter(|&size| Convention::is_windows_word(size))?;
    Some(Piece { ty: Type::int_with_bits(8 * size as u32)?, offset: 0 })
}

/// Where one piece of the results is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Returned {
    /// In an integer register.
    Integer(PReg),
    /// In a vector register.
    Vector(PReg),
    /// On a stack of registers that the allocators know nothing of. The callee pushes it, and the caller pops it.
    Stacked,
}

/// How a function gives its results.
pub enum Results {
    /// In registers, each value as one piece, or an `i128` as two.
    Values(SmallVec<[Returned; 4]>),
    /// An aggregate in registers.
    Pieces(SmallVec<[(Piece, Returned); 2]>),
    /// An aggregate in memory that the caller names.
    Memory,
    /// Too many values or too wide a one, in memory that the caller names: see [`result_offsets`].
    Spilled,
}

impl Results {
    /// Those of a signature.
    #[inline]
    pub fn of<C: CallingConvention>(types: &Types, signature: &Signature, register_bits: u32) -> Results {
        let count = match signature.results[..] {
            [] => 0,
            [result] if crate::is_scalar_integer(result.ty) => 1,
            _ => return Results::of_any::<C>(types, signature, register_bits),
        };
        let first = Returned::Integer(C::result_registers(signature.convention).integers[0]);
        Results::Values(SmallVec::from_buf_and_len([first; 4], count))
    }

    fn of_any<C: CallingConvention>(types: &Types, signature: &Signature, register_bits: u32) -> Results {
        let ResultRegisters { integers, vectors, stacked } = C::result_registers(signature.convention);
        let (mut integers, mut vectors, mut stacked) = (integers.iter(), vectors.iter(), 0..stacked);
        let is_windows = C::windows(signature).is_some();
        let mut next = |ty: Type| match ty {
            F80 | luffer_ir::F128 if is_windows => None,
            F80 => stacked.next().map(|_| Returned::Stacked),
            _ if ty.bits() > register_bits => None,
            _ if travels_in_vector(ty) => vectors.next().copied().map(Returned::Vector),
            _ => integers.next().copied().map(Returned::Integer),
        };
        if let Some(ty) = signature.aggregate_result() {
            let whole = || windows_piece(types, ty).map(|piece| smallvec::smallvec![piece]);
            let placed = if is_windows { whole() } else { C::result_pieces(types, ty) }
                .and_then(|pieces| pieces.iter().map(|&piece| Some((piece, next(piece.ty)?))).collect());
            return placed.map_or(Results::Memory, Results::Pieces);
        }
        let pieces = |ty: Type| if ty == I128 { std::iter::repeat_n(I64, 2) } else { std::iter::repeat_n(ty, 1) };
        let places: Option<_> = signature.results.iter().flat_map(|result| pieces(result.ty)).map(next).collect();
        places.map_or(Results::Spilled, Results::Values)
    }

    /// Whether the caller passes their address.
    #[inline]
    pub fn in_memory(&self) -> bool {
        matches!(self, Results::Memory | Results::Spilled)
    }

    /// How many are [`Returned::Stacked`].
    pub fn stacked(&self) -> u8 {
        match self {
            Results::Values(places) => places.iter().filter(|&&place| place == Returned::Stacked).count() as u8,
            Results::Pieces(pieces) => pieces.iter().filter(|(_, place)| *place == Returned::Stacked).count() as u8,
            Results::Memory | Results::Spilled => 0,
        }
    }
}

/// Where each of a signature's results starts and ends when they are [`Results::Spilled`].
pub fn result_offsets(types: &Types, signature: &Signature) -> impl Iterator<Item = Range<u64>> {
    signature.results.iter().scan(0u64, |end, result| {
        let size = types.size(result.ty);
        *end = end.next_multiple_of(size) + size;
        Some(*end - size..*end)
    })
}

/// Takes room past `end` for an argument that is [passed by address](Arguments::is_by_address), and gives its offset.
/// The copies follow the stack arguments.
pub fn place_copy(end: &mut u64, types: &Types, ty: Type) -> u64 {
    let start = end.next_multiple_of(types.alignment(ty).max(STACK_UNIT).into());
    *end = (start + types.size(ty)).min(u32::MAX.into());
    start
}

/// Where [`Results::Spilled`] are in the caller's frame, above `stack_size` bytes of arguments, and their alignment.
pub fn spilled_area(types: &Types, signature: &Signature, stack_size: u64) -> (Range<u64>, u32) {
    let alignment = signature.results.iter().map(|result| types.alignment(result.ty)).fold(STACK_ALIGNMENT, u32::max);
    let start = stack_size.next_multiple_of(alignment.into());
    (start..start + result_offsets(types, signature).last().map_or(0, |last| last.end), alignment)
}

/// Splits a signature's aggregates into the pieces that travel in registers. The split holds for registers of any
/// width: an aggregate that is one wide vector becomes that vector, which goes wherever the aggregate would.
pub fn signature_pieces<C: CallingConvention>(types: &Types, signature: &Signature) -> SignaturePieces {
    if signature.convention == Convention::Windows {
        return SignaturePieces { parameters: vec![None; signature.parameters.len()], result: None };
    }
    let is_wide = |pieces: &Pieces| pieces.iter().any(|piece| piece.ty.bits() > REGISTER_BITS[0]);
    let is_its_piece = |ty: Type| u64::from(types.alignment(ty)) == types.size(ty);
    let mut arguments = REGISTER_BITS.map(|bits| Arguments::<C>::before(types, signature, bits));
    let split = |ty: Type| {
        let taken = arguments[0].integers;
        let passings = arguments.each_mut().map(|arguments| arguments.next(types, ty));
        let pieces = ty.is_aggregate().then(|| C::argument_pieces(types, ty))??;
        // Pieces of their own would not skip a register.
        let skips = usize::from(arguments[0].integers - taken) > pieces.len();
        let is_in_registers = !skips && passings.iter().all(|passing| matches!(passing, Passing::Pieces(_)));
        (is_in_registers || is_wide(&pieces) && is_its_piece(ty)).then_some(pieces)
    };
    let split_result = |ty: Type| C::result_pieces(types, ty).filter(|pieces| !is_wide(pieces) || is_its_piece(ty));
    SignaturePieces {
        parameters: signature.parameters.iter().map(|parameter| parameter.ty).map(split).collect(),
        result: signature.aggregate_result().and_then(split_result),
    }
}

/// A vector of a signature that is in a register for one of these widths of registers, and not for the other.
pub fn disputed_vector<C: CallingConvention>(types: &Types, signature: &Signature, widths: [u32; 2]) -> Option<Type> {
    let fixed = signature.parameters.iter().take(signature.fixed_parameters.map_or(usize::MAX, |fixed| fixed as usize));
    let passed = fixed.map(|each| C::argument_pieces(types, each.ty));
    let returned = signature.results.iter().map(|each| C::result_pieces(types, each.ty));
    let mut pieces = passed.chain(returned).flatten().flatten().map(|piece| piece.ty);
    pieces.find(|ty| (ty.bits() > widths[0]) != (ty.bits() > widths[1]))
}
