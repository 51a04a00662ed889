//! The LLVM function type, with its attributes, that passes a signature's values where Luffer does.

use crate::types::{Lane, Ty, listed};
use crate::{Context, Written};
use luffer_ir::{BOOL, Convention, Extension, F64, F80, F128, I128, Parameter, Piece, Shape, Signature, Type};

/// A part of an aggregate that travels as a value, with its offset.
pub(crate) type Part = (Ty, u64);

/// How an argument travels.
#[derive(Clone)]
pub(crate) enum Passing {
    /// As a value of this type, which has its bits.
    Value(Ty),
    /// As an argument for each part.
    Parts(Vec<Part>),
    /// As one array of like parts, which LLVM keeps together, with its alignment on the stack.
    Array(Vec<Part>, u32),
    /// As bytes on the stack, which LLVM copies.
    OnStack,
    /// As the address of a copy that the caller makes.
    ByAddress,
}

/// How the results come back.
pub(crate) enum Returning {
    /// As values of these types: none, one, or a struct.
    Values(Vec<Ty>),
    /// An aggregate as its parts.
    Parts(Vec<Part>),
    /// In memory whose address is the first argument. For values, these are their offsets.
    Memory { size: u64, alignment: u32, offsets: Vec<u64> },
}

pub(crate) struct Lowered<'a> {
    pub signature: &'a Signature,
    pub returning: Returning,
    pub passings: Vec<Passing>,
    /// LLVM's parameters, each a type and its attributes.
    pub parameters: Vec<(String, String)>,
    /// How many of them come before a `...`.
    fixed: Option<usize>,
}

fn extension(parameter: Parameter) -> &'static str {
    match parameter.effective_extension() {
        Extension::None => "",
        Extension::Sign => " signext",
        Extension::Zero => " zeroext",
    }
}

pub(crate) fn is_for_vector_register(ty: Ty) -> bool {
    ty.count.is_some() || matches!(ty.lane, Lane::Float(_) | Lane::Half) && ty != F80.into()
}

impl Lowered<'_> {
    pub fn result_types(&self) -> Vec<Ty> {
        match &self.returning {
            Returning::Values(types) => types.clone(),
            Returning::Parts(parts) => parts.iter().map(|part| part.0).collect(),
            Returning::Memory { .. } => Vec::new(),
        }
    }

    pub fn result_type(&self) -> String {
        match &self.result_types()[..] {
            [] => "void".into(),
            [only] => only.to_string(),
            several => format!("{{ {} }}", listed(several)),
        }
    }

    /// The convention and the result's attributes, each after a space.
    pub fn prefix(&self) -> String {
        let convention = match self.signature.convention {
            Convention::Tail => " tailcc",
            Convention::Windows => " win64cc",
            Convention::C | Convention::WideResults | Convention::ResultFirst => "",
        };
        format!("{convention}{}", if let [only] = self.signature.results[..] { extension(only) } else { "" })
    }

    /// The fixed parameters as `spell` gives them, and any `...`, in brackets.
    pub fn parameter_list(&self, spell: impl Fn(usize, &(String, String)) -> String) -> String {
        let fixed = self.parameters.iter().take(self.fixed.unwrap_or(usize::MAX)).enumerate();
        format!("({})", listed(fixed.map(|(index, each)| spell(index, each)).chain(self.fixed.map(|_| "...".into()))))
    }
}

impl<'a> Context<'a> {
    /// `register_bits` is the width of the vector registers of the function that is being written.
    pub fn lower(&self, signature: &'a Signature, register_bits: u32) -> Written<Lowered<'a>> {
        let types = &self.module.types;
        if signature.convention == Convention::Windows && !self.is_x86 {
            return Err("the target has no Windows convention".into());
        }
        let (pieces, returning) = (self.passing.pieces(types, signature), self.returning(signature, register_bits));
        let (mut parameters, mut passings, mut fixed) = (Vec::new(), Vec::new(), None);
        if let Returning::Memory { size, alignment, .. } = returning {
            let words = format!(" sret([{size} x i8]) align {alignment}");
            parameters
                .push(("ptr".into(), if signature.convention == Convention::Tail { String::new() } else { words }));
        }
        for (index, &parameter) in (0..).zip(&signature.parameters) {
            if signature.fixed_parameters == Some(index) {
                fixed = Some(parameters.len());
            }
            let bits = if fixed.is_some() { 128 } else { register_bits };
            let passing =
                self.passing_of(signature.convention, parameter.ty, pieces.parameters[index as usize].as_deref(), bits);
            parameters.extend(self.spell(parameter, &passing));
            passings.push(passing);
        }
        if signature.starts_with_result_address() && !self.is_x86 {
            match returning {
                Returning::Memory { .. } => {}
                _ if signature.results.is_empty() => parameters[0].1 = " sret([0 x i8])".into(),
                _ => return Err("LLVM has no `result_first` with a result".into()),
            }
        }
        let fixed = fixed.or(signature.is_variadic().then_some(parameters.len()));
        Ok(Lowered { signature, returning, passings, parameters, fixed })
    }

    fn spell(&self, parameter: Parameter, passing: &Passing) -> Vec<(String, String)> {
        let (size, alignment) = (self.module.types.size(parameter.ty), self.module.types.alignment(parameter.ty));
        match passing {
            Passing::Value(ty) => vec![(ty.to_string(), extension(parameter).into())],
            Passing::Parts(parts) => parts.iter().map(|part| (part.0.to_string(), String::new())).collect(),
            Passing::Array(parts, alignment) => {
                vec![(format!("[{} x {}]", parts.len(), parts[0].0), format!(" alignstack({alignment})"))]
            }
            Passing::OnStack => vec![("ptr".into(), format!(" byval([{size} x i8]) align {}", alignment.max(8)))],
            Passing::ByAddress => vec![("ptr".into(), String::new())],
        }
    }

    /// The parts of an aggregate while there are registers enough.
    pub fn parts_of(&self, ty: Type) -> Option<Vec<Part>> {
        let pieces = self.passing.pieces(&self.module.types, &Signature::new([ty], [])).parameters.remove(0);
        pieces.map(|pieces| self.parts(&pieces))
    }

    /// Pieces that are two bytes apart are halves.
    fn parts(&self, pieces: &[Piece]) -> Vec<Part> {
        let are_halves = pieces.get(1).is_some_and(|second| second.offset == 2);
        let ty = |piece: &Piece| if are_halves { Ty { lane: Lane::Half, count: None } } else { piece.ty.into() };
        pieces.iter().map(|piece| (ty(piece), piece.offset.into())).collect()
    }

    /// What AAPCS64 aligns an argument to: its members' alignment, whatever it asks for as a whole.
    pub fn natural_alignment(&self, ty: Type) -> u32 {
        let types = &self.module.types;
        let members = match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Struct(fields)) => fields.iter().map(|field| types.alignment(field.ty)).max().unwrap_or(1),
            _ => 16,
        };
        members.min(types.alignment(ty)).clamp(8, 16)
    }

    /// `pieces` are those that the argument has in its place in the signature.
    pub fn passing_of(
        &self,
        convention: Convention,
        ty: Type,
        pieces: Option<&[Piece]>,
        register_bits: u32,
    ) -> Passing {
        let size = self.module.types.size(ty);
        let in_memory = if self.is_x86 { Passing::OnStack } else { Passing::ByAddress };
        let fits = |parts: &Vec<Part>| parts.iter().all(|part| part.0.lanes() * part.0.lane_bits() <= register_bits);
        match convention {
            Convention::Tail => Passing::Value(ty.into()),
            Convention::Windows if !Convention::is_windows_word(size) => Passing::ByAddress,
            Convention::Windows if ty.is_aggregate() => Passing::Parts(vec![(Ty::integer(8 * size as u32), 0)]),
            _ if ty.is_value() && ty.bits() > register_bits => in_memory,
            // On the stack LLVM would give a short vector 16 bytes.
            _ if ty.is_vector() && ty.bits() == 64 => Passing::Value(F64.into()),
            _ if ty.is_value() => Passing::Value(ty.into()),
            _ if self.is_x86 => pieces.map(|pieces| self.parts(pieces)).filter(fits).map_or(in_memory, Passing::Parts),
            _ => match self.parts_of(ty) {
                None => in_memory,
                Some(parts) if parts.is_empty() => Passing::Parts(parts),
                Some(parts) if is_for_vector_register(parts[0].0) => Passing::Array(parts, self.natural_alignment(ty)),
                Some(_) if self.natural_alignment(ty) == 16 => Passing::Parts(vec![(I128.into(), 0)]),
                Some(_) if size <= 8 => Passing::Parts(vec![(Ty::I64, 0)]),
                Some(_) => Passing::Array(vec![(Ty::I64, 0), (Ty::I64, 8)], 8),
            },
        }
    }

    fn returning(&self, signature: &Signature, register_bits: u32) -> Returning {
        let (types, is_windows) = (&self.module.types, signature.convention == Convention::Windows);
        if let Some(ty) = signature.aggregate_result() {
            let (size, alignment) = (types.size(ty), types.alignment(ty));
            let parts = match self.passing.pieces(types, signature).result {
                _ if is_windows => Convention::is_windows_word(size).then(|| vec![(Ty::integer(8 * size as u32), 0)]),
                pieces => pieces
                    .filter(|all| all.iter().all(|piece| piece.ty.bits() <= register_bits))
                    .map(|all| self.parts(&all)),
            };
            return parts.map_or(Returning::Memory { size, alignment, offsets: Vec::new() }, Returning::Parts);
        }
        let results = || signature.results.iter().map(|result| result.ty);
        let count = |is_counted: fn(Type) -> bool| {
            results().filter(|&ty| is_counted(ty)).map(|ty| 1 + usize::from(ty == I128)).sum::<usize>()
        };
        let (integers, vectors) =
            (count(|ty| !ty.is_float() && !ty.is_vector()), count(|ty| is_for_vector_register(ty.into())));
        let (most_integers, most_vectors) = match (self.is_x86, signature.convention == Convention::WideResults) {
            (true, false) => (2, 2),
            (true, true) => (3, 4),
            (false, false) => (2, 4),
            (false, true) => (8, 8),
        };
        let has_register = |ty: Type| ty.bits() <= register_bits && !(is_windows && matches!(ty, F80 | F128));
        if integers <= most_integers
            && vectors <= most_vectors
            && count(|ty| ty == F80) <= 2
            && results().all(has_register)
        {
            // A member of a struct cannot say how it is widened.
            let is_widened = |result: &Parameter| {
                signature.results.len() > 1 && (result.ty == BOOL || result.extension != Extension::None)
            };
            return Returning::Values(
                signature.results.iter().map(|it| if is_widened(it) { Ty::I32 } else { it.ty.into() }).collect(),
            );
        }
        let (mut size, mut offsets) = (0u64, Vec::new());
        for bytes in results().map(|ty| types.size(ty)) {
            offsets.push(size.next_multiple_of(bytes));
            size = size.next_multiple_of(bytes) + bytes;
        }
        Returning::Memory { size, alignment: results().map(|ty| types.alignment(ty)).max().unwrap_or(1), offsets }
    }
}
