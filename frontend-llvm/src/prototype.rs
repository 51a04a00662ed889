//! A function's type with the attributes that change how it is called, and the signature that passes its arguments and
//! results as LLVM does.

use crate::aapcs::{self, Placer};
use crate::attributes::{Fact, Groups, Words};
use crate::module::Context;
use crate::target::Target;
use crate::tokens::{Cursor, Parsed};
use crate::types::{Shape, TypeId, Types};
use luffer_ir::{
    Convention, Extension, F80, F128, Field, I16, I128, Module, PTR, Parameter, Signature, SignatureId, Type,
};
use smallvec::SmallVec;

/// The fewest bytes that can hold a misaligned member. A smaller `byval` argument is padded to them.
pub(crate) const LEAST_BY_VALUE: u64 = 3;
pub(crate) const LEAST_REGISTER_BITS: u32 = 128;
pub(crate) const ODD_VECTOR: &str = "a vector of this length and lane";
const VECTOR_ARGUMENTS: usize = 8;

/// A parameter, argument or result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Passed {
    pub(crate) ty: TypeId,
    pub(crate) extension: Option<Extension>,
    pub(crate) is_result_address: bool,
    /// What `byval` copies, and its alignment if that is given.
    pub(crate) by_value: Option<(TypeId, Option<u32>)>,
    /// The width of the registers that its vectors are cut to.
    pub(crate) register_bits: u32,
    /// Its `alignstack`.
    pub(crate) stack_alignment: Option<u8>,
    /// For an array that a [`Placer`] has put on the stack, how many unused arguments go before it.
    pub(crate) padding: Option<u8>,
}

impl Passed {
    pub(crate) fn plain(ty: TypeId) -> Self {
        Self {
            ty,
            extension: None,
            is_result_address: false,
            by_value: None,
            register_bits: LEAST_REGISTER_BITS,
            stack_alignment: None,
            padding: None,
        }
    }

    /// Reads a type and the attributes after it.
    pub(crate) fn read<'a>(cursor: &mut Cursor<'a>, types: &mut Types<'a>, groups: &Groups<'a>) -> Parsed<Self> {
        Self::read_with_words(cursor, types, groups).map(|(passed, _)| passed)
    }

    /// Also gives the attributes that do not change how it is passed.
    pub(crate) fn read_with_words<'a>(
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        groups: &Groups<'a>,
    ) -> Parsed<(Self, Words)> {
        let (start, (ty, pointee), mut words) = (*cursor, types.read_with_pointee(cursor)?, Words::default());
        words.read(cursor, types, groups, pointee)?;
        let is_array = || types.target == Target::Aarch64 && matches!(types.shape(ty), Shape::Array(..));
        if words.has(Fact::RealignStack) && !is_array() {
            return start.unsupported("`alignstack` on a parameter");
        }
        let by_value = words.by_value.map(|ty| (ty, words.alignment));
        Ok((
            Self {
                extension: words.extension,
                is_result_address: words.has(Fact::ResultAddress),
                by_value,
                stack_alignment: words.stack_alignment,
                ..Self::plain(ty)
            },
            words,
        ))
    }

    /// Notes how wide the processor's registers are, and says whether that may matter to it.
    pub(crate) fn use_registers(&mut self, bits: u32, types: &mut Types<'_>) -> bool {
        let matters = bits > LEAST_REGISTER_BITS
            && types.parts(self.ty).is_ok_and(|parts| parts.iter().any(|part| part.bits() > LEAST_REGISTER_BITS));
        if matters {
            self.register_bits = bits;
        }
        matters
    }

    /// Takes the attributes that it lacks from the callee's declaration.
    fn inherit(&mut self, declared: Self) {
        self.extension = self.extension.or(declared.extension);
        self.is_result_address |= declared.is_result_address;
        self.by_value = self.by_value.or(declared.by_value);
        self.stack_alignment = self.stack_alignment.or(declared.stack_alignment);
        if let (Some((_, alignment @ None)), Some((_, given))) = (&mut self.by_value, declared.by_value) {
            *alignment = given;
        }
    }

    /// How many IR values carry it.
    pub(crate) fn carrier_count(&self, types: &mut Types<'_>) -> Result<usize, String> {
        if types.plain(self.ty).is_some() {
            return Ok(1);
        }
        Ok(self.fillers(types)?.count() + self.carriers(types)?.len())
    }

    /// The types of the IR values that hold it.
    pub(crate) fn carriers(&self, types: &mut Types<'_>) -> Result<SmallVec<[Type; 4]>, String> {
        let (ty, mut carriers) = (self.travelling_type(types)?, SmallVec::new());
        for (_, carrier) in types.passed_as(ty, self.extension, self.register_bits)? {
            carriers.extend_from_slice(&types.parts(carrier)?);
        }
        Ok(carriers)
    }

    /// Appends the IR parameters that carry it.
    fn lower(&self, types: &mut Types<'_>, module: &mut Module, list: &mut Vec<Carrier>) -> Result<(), String> {
        if let Some((ty, alignment)) = self.by_value {
            let layout = types.layout(ty)?;
            let alignment = alignment.unwrap_or(layout.alignment as u32);
            // `byval` always goes on the stack, which a misaligned member demands of the C convention.
            let member = (layout.size > 0).then_some(Field { ty: I16, offset: 1 });
            let size = member.map_or(0, |_| layout.size.max(LEAST_BY_VALUE));
            let aggregate = module.types.explicit_struct(member, size, alignment).map_err(|error| error.message)?;
            list.push(Carrier { parameter: aggregate.into(), member: self.ty });
            return Ok(());
        }
        list.extend(self.fillers(types)?.map(|ty| Carrier { parameter: ty.into(), member: self.ty }));
        let ty = self.travelling_type(types)?;
        for (member, carrier) in types.passed_as(ty, self.extension, self.register_bits)? {
            let member = if types.is_passed_by_members(member)? { types.lanes(member).1 } else { member };
            let parameter = |ty| match self.extension {
                Some(Extension::Sign) => Parameter::signed(ty),
                Some(_) => Parameter::unsigned(ty),
                None => ty.into(),
            };
            list.extend(types.parts(carrier)?.iter().map(|&ty| Carrier { parameter: parameter(ty), member }));
        }
        Ok(())
    }
}

/// An IR parameter or result, and the type of the scalar or vector that it is all or part of.
#[derive(Clone, Copy)]
struct Carrier {
    parameter: Parameter,
    member: TypeId,
}

impl Carrier {
    fn is_in_vector_register(&self) -> bool {
        self.parameter.ty.is_vector() || self.parameter.ty.is_float() && self.parameter.ty != F80
    }

    /// Whether it is a vector that passes for a `double`, which is the same in the first registers.
    fn is_short_vector(&self, types: &Types<'_>) -> bool {
        self.is_in_vector_register() && !self.parameter.ty.is_vector() && !types.is_scalar(self.member)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Prototype {
    pub(crate) convention: Convention,
    pub(crate) result: Passed,
    pub(crate) parameters: SmallVec<[Passed; 6]>,
    pub(crate) fixed_parameters: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lowered {
    pub(crate) signature: SignatureId,
    /// What in it LLVM would pass in another way.
    difference: Option<&'static str>,
    /// The width of its widest vector.
    widest: u32,
    /// It has a vector of more than 128 bits whose lanes do not number a power of two.
    has_odd_vector: bool,
}

impl Lowered {
    /// Refuses to meet code that LLVM may have compiled, unless both would pass everything alike. `own` are the
    /// attributes of the function that is being translated.
    pub(crate) fn check_agreement(&self, own: &Words, place: &Cursor<'_>) -> Parsed<()> {
        let is_odd = self.has_odd_vector && own.processor.register_bits() > LEAST_REGISTER_BITS;
        let wide = match own.processor.is_unsure_of(self.widest) {
            true => Some("a vector whose registers depend on how the processor is tuned"),
            false => is_odd.then_some(ODD_VECTOR),
        };
        match self.difference.or(wide) {
            Some(what) => place.unsupported(format_args!("passing {what}, except to and from an internal function,")),
            None => Ok(()),
        }
    }
}

impl Prototype {
    pub(crate) fn new(ty: TypeId, words: &Words, fixed_parameters: Option<u32>) -> Self {
        let result = Passed { extension: words.extension, ..Passed::plain(ty) };
        Self { convention: words.convention, result, parameters: SmallVec::new(), fixed_parameters }
    }

    /// As [`Passed::use_registers`], for all that it passes.
    pub(crate) fn use_registers(&mut self, bits: u32, types: &mut Types<'_>) -> bool {
        let all = self.parameters.iter_mut().chain([&mut self.result]);
        all.fold(false, |matters, passed| passed.use_registers(bits, types) | matters)
    }

    /// Notes what the target's convention puts before each argument.
    pub(crate) fn place(&mut self, types: &mut Types<'_>) {
        if types.target == Target::Aarch64 {
            let mut placer = Placer::default();
            self.parameters.iter_mut().for_each(|passed| placer.place(passed, types));
        }
    }

    /// A direct call has its callee's attributes as well as its own, if they agree in type.
    pub(crate) fn inherit(&mut self, declared: &Self) {
        let fixed = self.fixed_parameters.map_or(self.parameters.len(), |count| count as usize);
        let types = self.parameters.iter().take(fixed).map(|each| each.ty);
        if (self.result.ty, self.fixed_parameters) == (declared.result.ty, declared.fixed_parameters)
            && types.eq(declared.parameters.iter().map(|each| each.ty))
        {
            self.result.inherit(declared.result);
            self.parameters.iter_mut().zip(&declared.parameters).for_each(|(own, &declared)| own.inherit(declared));
        }
    }

    /// The index of the `sret` parameter, if the convention also returns its value. Only C's callers may expect that.
    pub(crate) fn result_address(&self, types: &Types<'_>) -> Option<usize> {
        self.sret(types).filter(|_| types.target == Target::X86)
    }

    /// The index of the `sret` parameter, if that is all the result of a function in C's convention.
    fn sret(&self, types: &Types<'_>) -> Option<usize> {
        let position = self.parameters.iter().position(|parameter| parameter.is_result_address);
        position.filter(|_| *types.shape(self.result.ty) == Shape::Void && self.convention == Convention::C)
    }

    fn lower(&self, types: &mut Types<'_>, module: &mut Module) -> Result<Lowered, String> {
        let (mut parameters, mut results, mut fixed_parameters) = (Vec::new(), Vec::new(), None);
        for (index, parameter) in (0..).zip(&self.parameters) {
            if self.fixed_parameters == Some(index) {
                fixed_parameters = Some(parameters.len() as u32);
            }
            parameter.lower(types, module, &mut parameters)?;
        }
        self.result.lower(types, module, &mut results)?;
        let mut placed = results.clone();
        let mut signature = Signature::default().with_convention(self.convention);
        let mut difference = None;
        let convention = match types.target {
            Target::X86 => place_results(types, &mut placed),
            Target::Aarch64 if self.sret(types) == Some(0) => Some(Convention::ResultFirst),
            Target::Aarch64 => aapcs::place_results(results.iter().map(|each| each.parameter.ty)),
        };
        match convention {
            // Only Luffer's code uses the tail convention.
            _ if self.convention == Convention::Tail => {}
            // It has one result, and its copies are the front end's to make.
            _ if self.convention == Convention::Windows => {}
            Some(convention) => (signature.convention, results) = (convention, placed),
            None if lies_as_a_struct_of(types, self.result, &results, module)? => {}
            None => difference = Some("a result that is too large for registers and is packed, nested or padded"),
        }
        let in_vectors = parameters.iter().filter(|each| each.is_in_vector_register());
        if types.target == Target::Aarch64 {
            let is_stray =
                |(index, each): (usize, &Passed)| each.is_result_address && (index, self.sret(types)) != (0, Some(0));
            let stray = self.parameters.iter().enumerate().any(is_stray) && self.convention == Convention::C;
            let odd = self.parameters.iter().chain([&self.result]).find_map(|each| aapcs::difference(each, types));
            difference =
                difference.or(odd).or(stray.then_some("an `sret` that is not first, or has a result beside it"));
        } else if in_vectors.skip(VECTOR_ARGUMENTS).any(|each| each.is_short_vector(types)) {
            difference = Some("a vector of less than 128 bits on the stack");
        }
        let vectors = || parameters.iter().chain(&results).filter(|each| types.lanes(each.member).0.is_some());
        let is_usual = |ty: TypeId| match types.packing(ty) {
            Some(packing) => !packing.is_mask || packing.length <= 16,
            None => types.bits(types.lanes(ty).1).is_ok_and(|bits| bits >= 8 && bits.is_power_of_two()),
        };
        if !vectors().all(|each| is_usual(each.member)) {
            difference = Some(ODD_VECTOR);
        }
        let widest = vectors().filter_map(|each| types.bits(each.member).ok()).max().unwrap_or(0);
        let has_odd_vector =
            self.parameters.iter().chain([&self.result]).any(|each| types.has_wide_odd_vector(each.ty));
        signature.fixed_parameters = self.fixed_parameters.map(|_| fixed_parameters.unwrap_or(parameters.len() as u32));
        signature.parameters.extend(parameters.iter().map(|each| each.parameter));
        signature.results.extend(results.iter().map(|each| each.parameter));
        signature.results.extend(self.result_address(types).map(|_| PTR.into()));
        let signature = module.intern_signature(signature).map_err(|error| error.message)?;
        Ok(Lowered { signature, difference, widest, has_odd_vector })
    }
}

/// If LLVM returns these in registers, gives the convention that does so too. LLVM has three integer registers and four
/// for vectors. A scalar float may have one of the first two of those, and after them it is one of two `f80`s.
fn place_results(types: &Types<'_>, results: &mut [Carrier]) -> Option<Convention> {
    let (mut integers, mut vectors, mut extended) = (0, 0, 0);
    for result in results {
        if result.is_in_vector_register() && vectors >= 2 && types.is_scalar(result.member) {
            if result.parameter.ty == F128 {
                return None;
            }
            result.parameter = F80.into();
        }
        match result.parameter.ty {
            F80 => extended += 1,
            I128 => integers += 2,
            _ if result.is_in_vector_register() => vectors += 1,
            _ => integers += 1,
        }
    }
    let convention = if integers > 2 || vectors > 2 { Convention::WideResults } else { Convention::C };
    (integers <= 3 && vectors <= 4 && extended <= 2).then_some(convention)
}

/// Whether a value lies in memory as a C struct of its carriers would, which is how the IR returns them there.
fn lies_as_a_struct_of(
    types: &mut Types<'_>,
    Passed { ty, register_bits, .. }: Passed,
    carriers: &[Carrier],
    module: &Module,
) -> Result<bool, String> {
    let (mut starts, mut end) = (Vec::new(), 0u64);
    types.carrier_offsets(ty, 0, register_bits, &mut starts)?;
    let offsets = carriers.iter().map(|carrier| {
        let size = module.types.size(carrier.parameter.ty);
        end = end.next_multiple_of(size) + size;
        end - size
    });
    Ok(offsets.eq(starts) && end <= types.layout(ty)?.size)
}

impl Context<'_> {
    pub(crate) fn lower(&mut self, prototype: &Prototype, module: &mut Module) -> Result<Lowered, String> {
        if let Some(&known) = self.signatures.get(prototype) {
            return Ok(known);
        }
        let lowered = prototype.lower(&mut self.types, module)?;
        self.signatures.insert(prototype.clone(), lowered);
        Ok(lowered)
    }
}
