//! Where LLVM's calls on AArch64 differ from passing each member as the IR would.

use crate::prototype::Passed;
use crate::types::{Shape, TypeId, Types};
use luffer_ir::{Convention, F32, F64, I64, I128, PTR, Type};

/// How many registers of each kind hold arguments, and as many hold results.
const REGISTERS: u32 = 8;
const WORD: u32 = 8;

/// Follows the arguments of one call into the registers and onto the stack.
///
/// An array of one kind of member, as C's small structs become, is wholly in registers or wholly on the stack, and in
/// that case leaves no register of its kind to later arguments. So unused arguments go before it, to take those.
#[derive(Default)]
pub(crate) struct Placer {
    /// The registers that are taken, general and vector.
    taken: [u32; 2],
    stack: u32,
}

impl Placer {
    /// Places the next argument, and notes in it what must go before it.
    pub(crate) fn place(&mut self, passed: &mut Passed, types: &mut Types<'_>) {
        // A type that cannot be passed is refused where that is tried.
        let Ok(carriers) = passed.carriers(types) else { return };
        if passed.is_result_address || passed.by_value.is_some() {
            return;
        }
        let Some(member) = block_member(passed.ty, &carriers, types) else {
            return carriers.into_iter().for_each(|carrier| self.place_one(carrier));
        };
        let (taken, count) = (&mut self.taken[usize::from(member != I64)], carriers.len() as u32);
        if *taken + count <= REGISTERS {
            *taken += count;
            return;
        }
        let alignment = passed.stack_alignment.map_or(member.bytes(), u32::from).max(WORD);
        let start = self.stack.next_multiple_of(alignment);
        passed.padding = Some((REGISTERS - *taken + (start - self.stack) / WORD) as u8);
        (*taken, self.stack) = (REGISTERS, (start + count * member.bytes()).next_multiple_of(WORD));
    }

    fn place_one(&mut self, carrier: Type) {
        let (taken, count) = (&mut self.taken[usize::from(is_in_vector(carrier))], if carrier == I128 { 2 } else { 1 });
        *taken = taken.next_multiple_of(count) + count;
        if *taken > REGISTERS {
            let size = carrier.bytes().max(WORD);
            (*taken, self.stack) = (REGISTERS, self.stack.next_multiple_of(size) + size);
        }
    }
}

fn is_in_vector(carrier: Type) -> bool {
    carrier.is_vector() || carrier.is_float()
}

/// What carries each member of an array that LLVM keeps together.
fn block_member(ty: TypeId, carriers: &[Type], types: &Types<'_>) -> Option<Type> {
    let mut members = carriers.iter().map(|&carrier| if carrier == PTR { I64 } else { carrier });
    let first = members.next().filter(|_| matches!(types.shape(ty), Shape::Array(..)))?;
    ((first == I64 || is_in_vector(first)) && members.all(|member| member == first)).then_some(first)
}

impl Passed {
    /// The types of the unused arguments that go before it.
    pub(crate) fn fillers(&self, types: &mut Types<'_>) -> Result<impl Iterator<Item = Type> + use<>, String> {
        let is_float = self.padding.is_some() && Passed::plain(self.ty).carriers(types)?.into_iter().any(is_in_vector);
        Ok(std::iter::repeat_n(if is_float { F64 } else { I64 }, self.padding.unwrap_or(0).into()))
    }

    /// The type that it is passed as. On the stack, the `float`s of an array lie two to a word.
    pub(crate) fn travelling_type(&self, types: &mut Types<'_>) -> Result<TypeId, String> {
        if self.padding.is_none() || types.parts(self.ty)?[0] != F32 || self.holds_vector(types)? {
            return Ok(self.ty);
        }
        let (words, double) = (types.parts(self.ty)?.len().div_ceil(2), types.intern(Shape::Float(F64)));
        Ok(types.intern(Shape::Array(words as u64, double)))
    }

    fn holds_vector(&self, types: &mut Types<'_>) -> Result<bool, String> {
        let members = types.passed_as(self.ty, None, self.register_bits)?;
        Ok(members.iter().any(|&(member, _)| !types.is_scalar(member)))
    }
}

/// If LLVM returns values of these types in registers, gives the convention that does so too.
pub(crate) fn place_results(results: impl Iterator<Item = Type>) -> Option<Convention> {
    let mut counts = [0; 2];
    results.for_each(|ty| counts[usize::from(is_in_vector(ty))] += if ty == I128 { 2 } else { 1 });
    let convention = if counts[0] > 2 || counts[1] > 4 { Convention::WideResults } else { Convention::C };
    counts.iter().all(|&count| count <= REGISTERS).then_some(convention)
}

/// What in a parameter or result LLVM would pass in another way.
pub(crate) fn difference(passed: &Passed, types: &mut Types<'_>) -> Option<&'static str> {
    match passed.by_value {
        Some(_) => Some("a `byval` argument"),
        None if types.is_empty(passed.ty).unwrap_or(true) => None,
        None => odd_member(passed.ty, false, types),
    }
}

fn odd_member(ty: TypeId, is_in_array: bool, types: &mut Types<'_>) -> Option<&'static str> {
    let is_wide = |bits: u32| bits >= 64 && bits.is_power_of_two();
    match types.shape(ty).clone() {
        _ if types.is_empty(ty).unwrap_or(true) => None,
        Shape::Integer(129..) => Some("an integer of more than 128 bits"),
        Shape::Integer(65..) if is_in_array => Some("an array of integers of more than 64 bits"),
        // LLVM widens the lanes of a shorter one.
        Shape::Vector(_, lane) => {
            let is_usual = types.plain(lane).is_some_and(|lane| lane.bits() <= 64) && types.bits(ty).is_ok_and(is_wide);
            (!is_usual).then_some(crate::prototype::ODD_VECTOR)
        }
        Shape::Array(_, element) => odd_member(element, true, types),
        Shape::Struct { fields, .. } => fields.iter().find_map(|&field| odd_member(field, is_in_array, types)),
        _ => None,
    }
}
