//! What values an integer, `bool` or pointer of at most 64 bits can have: its possible ones, and its range.
//!
//! Both look a few definitions deep and keep no table, so they are right at any moment of a pass. [`derive`] has the
//! rule for each operation. `Facts` adds what is known at some place, and the vectoriser a table for one loop.

use luffer_ir::{Condition, Definition, Flags, Function, InstData, Opcode, Type, Value};

/// How many definitions deep a question goes.
const DEPTH: u32 = 4;

#[inline]
fn mask(ty: Type) -> u64 {
    u64::MAX >> (64 - ty.bits())
}

/// Every bit up to the highest one of `bits`.
#[inline]
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// The bits of a value that may be one. All others are certainly zero.
#[inline]
pub fn possible_ones(function: &Function, value: Value) -> u64 {
    ones_within(function, value, DEPTH)
}

fn ones_within(function: &Function, value: Value, depth: u32) -> u64 {
    use Opcode::*;
    let ty = function.type_of(value);
    let data = match function.definition(value) {
        Definition::Constant(bits) => return bits,
        Definition::Result(inst) if depth > 0 => function.data(inst),
        _ => return mask(ty),
    };
    let ones = |index: usize| ones_within(function, data.operand(index), depth - 1);
    let count = || function.unsigned_constant(data.operand(1)).map(|count| count as u32 & (ty.bits() - 1));
    let source = || function.type_of(data.operand(0));
    let from_bit = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
    let bits = match data.opcode {
        And => ones(0) & ones(1),
        Or | Xor => ones(0) | ones(1),
        Select => ones(1) | ones(2),
        ZeroExtend => ones(0),
        SignExtend => source().sign_extend(ones(0).into()) as u64,
        Truncate if source().bits() <= 64 => ones(0),
        ShiftLeft => count().map_or(u64::MAX, |count| ones(0) << count),
        UnsignedShiftRight => count().map_or_else(|| smear(ones(0)), |count| ones(0) >> count),
        SignedShiftRight => count().map_or(u64::MAX, |count| (ty.sign_extend(ones(0).into()) >> count) as u64),
        Add => {
            let (a, b) = (ones(0), ones(1));
            smear(a.saturating_add(b)) & from_bit((a | b).trailing_zeros())
        }
        Mul => {
            let (a, b) = (ones(0), ones(1));
            smear(a.saturating_mul(b)) & from_bit(a.trailing_zeros() + b.trailing_zeros())
        }
        UnsignedDiv => smear(ones(0) / function.unsigned_constant(data.operand(1)).unwrap_or(1).max(1)),
        UnsignedRem => smear(ones(1)),
        LeadingZeros | TrailingZeros if data.flags().has(Flags::IN_RANGE) => u64::from(ty.bits()) - 1,
        LeadingZeros | TrailingZeros | CountOnes => smear(ty.bits().into()),
        LaneBits => !from_bit(source().lanes()),
        _ => u64::MAX,
    };
    bits & mask(ty)
}

/// Inclusive bounds on a value, read both ways. Where no execution reaches, a lower bound may exceed its upper one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The least and greatest value as an unsigned number.
    pub unsigned: (u64, u64),
    /// The least and greatest value as a signed number.
    pub signed: (i64, i64),
}

impl Range {
    /// Every value of a type.
    #[inline]
    pub fn full(ty: Type) -> Self {
        let highest = (mask(ty) >> 1) as i64;
        Self { unsigned: (0, mask(ty)), signed: (!highest, highest) }
    }

    /// The values between two unsigned bounds.
    #[inline]
    pub fn from_unsigned(ty: Type, low: u64, high: u64) -> Self {
        let unused = 64 - ty.bits();
        let signed = ((low << unused) as i64 >> unused, (high << unused) as i64 >> unused);
        Self { unsigned: (low, high), signed: if signed.0 <= signed.1 { signed } else { Self::full(ty).signed } }
    }

    /// The values between two signed bounds.
    #[inline]
    pub fn from_signed(ty: Type, low: i64, high: i64) -> Self {
        let unsigned = (low as u64 & mask(ty), high as u64 & mask(ty));
        Self { signed: (low, high), unsigned: if unsigned.0 <= unsigned.1 { unsigned } else { (0, mask(ty)) } }
    }

    /// The least and greatest value, read in one of the two ways.
    #[inline]
    pub(crate) fn bounds(self, is_signed: bool) -> (i128, i128) {
        match is_signed {
            true => (self.signed.0.into(), self.signed.1.into()),
            false => (self.unsigned.0.into(), self.unsigned.1.into()),
        }
    }

    /// What the whole numbers between two bounds wrap to.
    #[inline]
    fn wrapping(ty: Type, (low, high): (i128, i128)) -> Self {
        if high.checked_sub(low).is_none_or(|span| span >= mask(ty).into()) {
            return Self::full(ty);
        }
        let [low, high] = [low, high].map(|bound| bound as u64 & mask(ty));
        let range = Self::from_unsigned(ty, low, high);
        if low <= high { range } else { Self { unsigned: (0, mask(ty)), ..range } }
    }

    /// The results of an `add`, `sub` or `mul`.
    fn of_arithmetic(ty: Type, opcode: Opcode, flags: Flags, a: Self, b: Self) -> Self {
        let full = Self::full(ty);
        let read = |is_signed: bool| exact(opcode, a.bounds(is_signed), b.bounds(is_signed));
        let signed = match read(true) {
            Some((low, high)) if flags.has(Flags::NO_SIGNED_WRAP) => {
                let (least, greatest) = full.bounds(true);
                Self::from_signed(ty, low.clamp(least, greatest) as i64, high.clamp(least, greatest) as i64)
            }
            bounds => bounds.map_or(full, |bounds| Self::wrapping(ty, bounds)),
        };
        read(false).map_or(signed, |bounds| signed.intersect(Self::wrapping(ty, bounds)))
    }

    /// Whether an `add`, `sub` or `mul` of any of these values and any of `other` gives what the type can hold.
    pub(crate) fn never_overflows(self, ty: Type, opcode: Opcode, is_signed: bool, other: Self) -> bool {
        let (least, greatest) = Self::full(ty).bounds(is_signed);
        exact(opcode, self.bounds(is_signed), other.bounds(is_signed))
            .is_some_and(|(low, high)| least <= low && high <= greatest)
    }

    /// The values in both.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self {
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
        }
    }

    /// Those of these values that stand in this relation to some value of `other`.
    pub fn given(self, ty: Type, condition: Condition, other: Self) -> Self {
        use Condition::*;
        let (mut unsigned, mut signed) = (self.unsigned, self.signed);
        match condition {
            Equal => return self.intersect(other),
            NotEqual if other.unsigned.0 != other.unsigned.1 => return self,
            NotEqual => {
                let (bits, number) = (other.unsigned.0, other.signed.0);
                unsigned.0 = unsigned.0.saturating_add((unsigned.0 == bits).into());
                unsigned.1 = unsigned.1.saturating_sub((unsigned.1 == bits).into());
                signed.0 = signed.0.saturating_add((signed.0 == number).into());
                signed.1 = signed.1.saturating_sub((signed.1 == number).into());
            }
            SignedLess => signed.1 = signed.1.min(other.signed.1.saturating_sub(1)),
            SignedLessOrEqual => signed.1 = signed.1.min(other.signed.1),
            SignedGreater => signed.0 = signed.0.max(other.signed.0.saturating_add(1)),
            SignedGreaterOrEqual => signed.0 = signed.0.max(other.signed.0),
            UnsignedLess => unsigned.1 = unsigned.1.min(other.unsigned.1.saturating_sub(1)),
            UnsignedLessOrEqual => unsigned.1 = unsigned.1.min(other.unsigned.1),
            UnsignedGreater => unsigned.0 = unsigned.0.max(other.unsigned.0.saturating_add(1)),
            UnsignedGreaterOrEqual => unsigned.0 = unsigned.0.max(other.unsigned.0),
        }
        Self::from_unsigned(ty, unsigned.0, unsigned.1).intersect(Self::from_signed(ty, signed.0, signed.1))
    }

    /// The result of comparing any of these values with any of `other`, if it is always the same.
    #[inline]
    pub fn decide(self, condition: Condition, other: Self) -> Option<bool> {
        use Condition::*;
        fn less<T: Ord>(a: (T, T), b: (T, T)) -> Option<bool> {
            if a.1 < b.0 { Some(true) } else { (a.0 >= b.1).then_some(false) }
        }
        match condition {
            Equal | NotEqual => {
                let both = self.intersect(other);
                if both.unsigned.0 > both.unsigned.1 || both.signed.0 > both.signed.1 {
                    return Some(condition == NotEqual);
                }
                (self.unsigned.0 == self.unsigned.1 && self.unsigned == other.unsigned).then_some(condition == Equal)
            }
            SignedLess => less(self.signed, other.signed),
            SignedGreater => less(other.signed, self.signed),
            UnsignedLess => less(self.unsigned, other.unsigned),
            UnsignedGreater => less(other.unsigned, self.unsigned),
            SignedGreaterOrEqual => less(self.signed, other.signed).map(|holds| !holds),
            SignedLessOrEqual => less(other.signed, self.signed).map(|holds| !holds),
            UnsignedGreaterOrEqual => less(self.unsigned, other.unsigned).map(|holds| !holds),
            UnsignedLessOrEqual => less(other.unsigned, self.unsigned).map(|holds| !holds),
        }
    }
}

/// The range of a value, wherever it is used.
pub fn range(function: &Function, value: Value) -> Range {
    range_given(function, value, &|_, range| range)
}

/// The range of a value at some place, where `narrow` adds what is known there of it and of its operands.
#[inline]
pub fn range_given(function: &Function, value: Value, narrow: &impl Fn(Value, Range) -> Range) -> Range {
    range_within(function, value, narrow, DEPTH / 2)
}

fn range_within(function: &Function, value: Value, narrow: &impl Fn(Value, Range) -> Range, depth: u32) -> Range {
    let ty = function.type_of(value);
    let data = match function.definition(value) {
        Definition::Constant(bits) => return Range::from_unsigned(ty, bits, bits),
        Definition::Slot(_, 0..=0x7fff_ffff) => return Range::from_unsigned(ty, 1, u64::MAX),
        Definition::Result(inst) if depth > 0 => function.data(inst),
        _ => return narrow(value, Range::full(ty)),
    };
    narrow(value, derive(function, value, data, |operand| range_within(function, operand, narrow, depth - 1)))
}

/// The range of an instruction's result, where `range_of` gives those of its operands.
#[inline]
pub(crate) fn derive(function: &Function, result: Value, data: &InstData, range_of: impl Fn(Value) -> Range) -> Range {
    use Opcode::*;
    let ty = function.type_of(result);
    let operand = |index: usize| range_of(data.operand(index));
    let constant = || function.signed_constant(data.operand(1));
    let count = || constant().map(|count| count as u32 & (ty.bits() - 1));
    let by_bits = || Range::from_unsigned(ty, 0, possible_ones(function, result));
    let at_most = |highest: u64| Range::from_unsigned(ty, 0, highest.min(possible_ones(function, result)));
    let arithmetic = |opcode: Opcode, a: Range, b: Range| Range::of_arithmetic(ty, opcode, data.flags(), a, b);
    match data.opcode {
        Load | Call | TryCall | PtrAdd => Range::full(ty),
        ZeroExtend => {
            let (low, high) = operand(0).unsigned;
            Range::from_unsigned(ty, low, high)
        }
        SignExtend => {
            let (low, high) = operand(0).signed;
            Range::from_signed(ty, low, high)
        }
        Truncate if function.type_of(data.operand(0)).bits() <= 64 => {
            Range::wrapping(ty, operand(0).bounds(true)).intersect(by_bits())
        }
        Add | Sub | Mul => arithmetic(data.opcode, operand(0), operand(1)),
        Neg => arithmetic(Sub, Range::from_unsigned(ty, 0, 0), operand(0)),
        ShiftLeft if let Some(count) = count().filter(|count| count + 1 < ty.bits()) => {
            arithmetic(Mul, operand(0), Range::from_unsigned(ty, 1 << count, 1 << count)).intersect(by_bits())
        }
        Select => {
            let (mut a, mut b) = (operand(1), operand(2));
            if let Some(condition) = comparison_of_arms(function, data) {
                (a, b) = (a.given(ty, condition, b), b.given(ty, condition.inverse().swapped(), a));
            }
            let unsigned = (a.unsigned.0.min(b.unsigned.0), a.unsigned.1.max(b.unsigned.1));
            Range { unsigned, signed: (a.signed.0.min(b.signed.0), a.signed.1.max(b.signed.1)) }
        }
        And if constant().is_none() => at_most(operand(0).unsigned.1.min(operand(1).unsigned.1)),
        UnsignedShiftRight if let Some(count) = count() => at_most(operand(0).unsigned.1 >> count),
        UnsignedDiv => at_most(operand(0).unsigned.1 / operand(1).unsigned.0.max(1)),
        UnsignedRem => Range::from_unsigned(ty, 0, operand(1).unsigned.1.saturating_sub(1)),
        SignedRem if let Some(divisor @ 1..) = constant() => Range::from_signed(ty, 1 - divisor, divisor - 1),
        SignedShiftRight if let Some(count) = count() => {
            let (low, high) = operand(0).signed;
            Range::from_signed(ty, low >> count, high >> count)
        }
        _ => by_bits(),
    }
}

/// How a `select`'s first choice stands to its second where it is chosen, if its test compares the two.
pub(crate) fn comparison_of_arms(function: &Function, select: &InstData) -> Option<Condition> {
    let test = Some(function.data(function.defining_inst(select.operand(0))?))
        .filter(|test| test.opcode == Opcode::Compare)?;
    match (test.operand(0), test.operand(1)) {
        compared if compared == (select.operand(1), select.operand(2)) => Some(test.condition()),
        compared if compared == (select.operand(2), select.operand(1)) => Some(test.condition().swapped()),
        _ => None,
    }
}

/// The bounds of an `add`, `sub` or `mul` of whole numbers, unless they are too large to compute.
#[inline]
fn exact(opcode: Opcode, (a, b): (i128, i128), (c, d): (i128, i128)) -> Option<(i128, i128)> {
    match opcode {
        Opcode::Add => Some((a + c, b + d)),
        Opcode::Sub => Some((a - d, b - c)),
        Opcode::Mul => {
            let corners = [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
            corners.into_iter().min().zip(corners.into_iter().max())
        }
        _ => None,
    }
}
