//! AAPCS64, the procedure call standard: where each argument and result travels.
//!
//! An aggregate of one to four floats or vectors of one size goes in as many vector registers. Any other of at most 16
//! bytes goes in one or two integer registers, and a larger one by the address of a copy. Several results go in `x0`
//! and `x1` and in `v0` to `v3`; [`Convention::WideResults`] gives them eight of each.

use crate::encode::Reg;
use hashbrown::HashSet;
use luffer_codegen::convention::{CallingConvention, ResultRegisters, travels_in_vector};
use luffer_codegen::{PReg, RegSet};
use luffer_ir::{Convention, F32, F64, I8X16, I64, I128, PTR, Piece, Pieces, Shape, Type, Types};

/// The most members of a homogeneous aggregate.
const MOST_MEMBERS: u64 = 4;
/// Where the code after a `try_call` says whether it unwound.
pub(crate) const UNWOUND: Reg = Reg::x(9);
/// `v8` to `v15`, of which a callee saves the low halves.
pub(crate) const HALF_SAVED: RegSet = RegSet::run(Reg::v(8).0, 8);

const fn eight_from(first: Reg) -> [PReg; 8] {
    let (mut all, mut index) = ([first.allocated(); 8], 0);
    while index < 8 {
        all[index] = PReg::new(first.0 + index as u8);
        index += 1;
    }
    all
}

/// The convention.
pub(crate) struct Aapcs64;

impl CallingConvention for Aapcs64 {
    const INTEGER_ARGUMENTS: &'static [PReg] = &eight_from(Reg::x(0));
    const VECTOR_ARGUMENTS: &'static [PReg] = &eight_from(Reg::v(0));
    const RESULT_ADDRESS: PReg = Reg::x(8).allocated();
    const RETURNED_ADDRESS: Option<PReg> = None;
    const VECTOR_COUNT: Option<PReg> = None;
    const EXCEPTION: [PReg; 2] = [Reg::x(0).allocated(), Reg::x(1).allocated()];
    const UNWOUND: PReg = UNWOUND.allocated();
    /// `x0` to `x15`, `x18`, `v0` to `v7` and `v16` to `v31`. The emitter keeps `x16`, `x17` and `x30` for itself.
    const CALLER_SAVED: RegSet = RegSet::from_bits(0xffff_00ff_0004_ffff);
    /// `x19` to `x29`, and [`HALF_SAVED`].
    const CALLEE_SAVED: RegSet = RegSet::from_bits(0x0000_ff00_3ff8_0000);
    const TAKES_REGISTERS_IN_ORDER: bool = true;

    #[inline]
    fn result_registers(convention: Convention) -> ResultRegisters {
        let (integers, vectors) = if convention == Convention::WideResults { (8, 8) } else { (2, 4) };
        let (integers, vectors) = (&Self::INTEGER_ARGUMENTS[..integers], &Self::VECTOR_ARGUMENTS[..vectors]);
        ResultRegisters { integers, vectors, stacked: 0 }
    }

    fn result_pieces(types: &Types, ty: Type) -> Option<Pieces> {
        classify(types, ty)
    }

    fn argument_pieces(types: &Types, ty: Type) -> Option<Pieces> {
        classify(types, ty)
    }

    #[inline]
    fn is_passed_by_address(types: &Types, ty: Type) -> bool {
        if ty.is_value() { ty.bits() > 128 } else { types.size(ty) > 16 && homogeneous_member(types, ty).is_none() }
    }

    /// The standard's natural alignment is that of the members, whatever the aggregate as a whole asks for.
    fn argument_alignment(types: &Types, ty: Type) -> u32 {
        let natural = match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Struct(fields)) => fields.iter().map(|field| types.alignment(field.ty)).max().unwrap_or(1),
            _ => 16,
        };
        natural.min(types.alignment(ty)).min(16)
    }
}

/// The pieces in which a value of any type travels, or `None` if that is in memory.
pub(crate) fn classify(types: &Types, ty: Type) -> Option<Pieces> {
    let size = types.size(ty);
    let in_steps = |ty: Type| (0..size as u32).step_by(ty.bytes() as usize).map(move |offset| Piece { ty, offset });
    if ty.is_value() {
        return Some(in_steps(if ty == I128 { I64 } else { ty }).collect());
    }
    if let Some(bytes) = homogeneous_member(types, ty) {
        // A half is the low bits of an `f32`, so those pieces overlap, and are stored from first to last.
        let ty = match bytes {
            2 | 4 => F32,
            8 => F64,
            _ => I8X16,
        };
        return Some((0..size as u32).step_by(bytes as usize).map(|offset| Piece { ty, offset }).collect());
    }
    let fitted = |Piece { offset, .. }| {
        let bits = 8 * (size as u32 - offset).min(8).next_power_of_two();
        let is_pointer = holds_pointer_at(types, ty, offset.into());
        Piece { ty: if is_pointer { PTR } else { Type::int_with_bits(bits).expect("it is of 8 to 64 bits") }, offset }
    };
    (size <= 16).then(|| in_steps(I64).map(fitted).collect())
}

/// Calls `visit` with the type and offset of each scalar and empty array of a small aggregate, while it agrees.
fn all_leaves(types: &Types, ty: Type, mut visit: impl FnMut(Type, u64) -> bool) -> bool {
    // Nested unions can hold one type exponentially often.
    let (mut waiting, mut seen): (smallvec::SmallVec<[_; 8]>, _) = (smallvec::smallvec![(ty, 0)], HashSet::new());
    let whole = ty;
    while let Some((ty, offset)) = waiting.pop() {
        let count = match types.passed_shape(ty) {
            None | Some(Shape::Array { length: 0, .. }) if !visit(ty, offset) => return false,
            None => 0,
            Some(_) if ty != whole && !seen.insert((ty, offset)) => 0,
            Some(Shape::Struct(fields)) => fields.len(),
            Some(&Shape::Array { length, .. }) => length.min(types.size(ty).max(1)) as usize,
        };
        let members = (0..count).filter_map(|index| types.field(ty, index));
        waiting.extend(members.map(|member| (member.ty, offset + member.offset)));
    }
    true
}

/// Whether a pointer, and nothing else, is in the eight bytes at `start`.
fn holds_pointer_at(types: &Types, ty: Type, start: u64) -> bool {
    let mut found = false;
    let is_alone = all_leaves(types, ty, |ty, offset| {
        let is_pointer = ty == PTR && offset == start;
        found |= is_pointer;
        is_pointer || offset >= start + 8 || offset + types.size(ty) <= start
    });
    found && is_alone
}

/// For a homogeneous aggregate, the size of each member. Vectors of one size count as one type.
fn homogeneous_member(types: &Types, ty: Type) -> Option<u64> {
    let size = types.size(ty);
    let (mut first, mut covered) = (None, 0u64);
    let is_homogeneous = size <= 16 * MOST_MEMBERS
        && all_leaves(types, ty, |ty, offset| {
            let bytes = types.size(ty);
            let fits =
                (travels_in_vector(ty) || types.is_half_float(ty)) && bytes <= 16 && offset.is_multiple_of(bytes);
            covered |= if fits { 1 << (offset / bytes) } else { 0 };
            fits && *first.get_or_insert((ty.is_vector(), bytes)) == (ty.is_vector(), bytes)
        });
    let (_, bytes) = first.filter(|_| is_homogeneous)?;
    let has_padding = u64::from(covered.count_ones()) * bytes != size;
    (!has_padding && size <= MOST_MEMBERS * bytes).then_some(bytes)
}
