//! Vector types for scalars, and the shuffles that widen, narrow, reverse and choose lanes.

use crate::Cursor;
use luffer_ir::{Condition, I8X16, Opcode, Type, Value};
use smallvec::SmallVec;

/// The vectors that stand for one scalar, with the rounds in the order of the first access's addresses.
pub(super) type Vectors = SmallVec<[Value; 8]>;

pub(super) fn integers(width: u32) -> Type {
    Type::int_with_bits(width).and_then(Type::vector_of).expect("a plan has only widths of lanes")
}

/// The vector type that holds `width` bits of each of a scalar's values.
pub(super) fn vector_for(scalar: Type, width: u32) -> Type {
    Type::vector_of(scalar).filter(|_| scalar.is_float()).unwrap_or_else(|| integers(width))
}

/// What fills the upper half of a lane that is widened.
#[derive(Clone, Copy)]
pub(super) enum Filling {
    Zeros,
    Sign,
    Itself,
}

/// Picks each byte of the result from the 32 of `a` and `b`, and reads it as a `ty`.
pub(super) fn shuffle(cursor: &mut Cursor<'_>, [a, b]: [Value; 2], ty: Type, source: impl Fn(u32) -> u32) -> Value {
    let [a, b] = [a, b].map(|vector| cursor.reinterpret(vector, I8X16));
    let shuffled = cursor.shuffle(a, b, &std::array::from_fn::<_, 16, _>(|byte| source(byte as u32) as u8));
    cursor.reinterpret(shuffled, ty)
}

pub(super) fn widen(cursor: &mut Cursor<'_>, vector: Value, filling: Filling) -> [Value; 2] {
    let ty = cursor.function.type_of(vector);
    let (size, zeros) = (ty.lane().bytes(), cursor.function.constant(ty, 0));
    let upper = match filling {
        Filling::Zeros => zeros,
        Filling::Sign => cursor.compare(Condition::SignedGreater, zeros, vector),
        Filling::Itself => vector,
    };
    let interleave = |half: u32, byte: u32| half + byte / (2 * size) * size + byte % size + byte / size % 2 * 16;
    [0, 8].map(|half| shuffle(cursor, [vector, upper], integers(16 * size), |byte| interleave(half, byte)))
}

/// The first of each two pieces of `size` bytes, in half as many vectors of type `ty`.
pub(super) fn every_other(cursor: &mut Cursor<'_>, vectors: &[Value], size: u32, ty: Type) -> Vectors {
    let source = |byte: u32| byte / size * 2 * size + byte % size;
    vectors.chunks(2).map(|pair| shuffle(cursor, [pair[0], pair[1]], ty, source)).collect()
}

/// The same lanes of `size` bytes, last to first.
pub(super) fn reversed(cursor: &mut Cursor<'_>, vectors: &[Value], size: u32) -> Vectors {
    let reverse =
        |&vector: &Value| shuffle(cursor, [vector; 2], cursor.function.type_of(vector), |byte| byte ^ (16 - size));
    vectors.iter().rev().map(reverse).collect()
}

/// `chosen` where the mask is set, and `other` elsewhere.
pub(super) fn blend(cursor: &mut Cursor<'_>, mask: Value, chosen: Value, other: Value) -> Value {
    let (ty, bits) = (cursor.function.type_of(chosen), cursor.function.type_of(mask));
    // `if c { a + x } else { a }` is `a + (x & c)`.
    if let Some(sum) = cursor.function.defining_inst(chosen).map(|inst| *cursor.function.data(inst))
        && matches!(sum.opcode, Opcode::Add | Opcode::Or | Opcode::Xor)
        && let Some(side) = (0..2).find(|&side| sum.operand(side) == other)
    {
        let masked = cursor.binary(Opcode::And, sum.operand(1 - side), mask);
        return cursor.binary(sum.opcode, other, masked);
    }
    let [chosen, other] = [chosen, other].map(|value| cursor.reinterpret(value, bits));
    let inverse = cursor.unary(Opcode::Not, mask, bits);
    let (kept, rest) = (cursor.binary(Opcode::And, chosen, mask), cursor.binary(Opcode::And, other, inverse));
    let blended = cursor.binary(Opcode::Or, kept, rest);
    cursor.reinterpret(blended, ty)
}
