//! What a function takes and gives, and the question that passes may ask a target about it.

use crate::condition::named_enum;
use crate::{BOOL, Features, Function, I8, I16, Inst, Module, PTR, TargetInfo, Type, Types};
use smallvec::SmallVec;
use std::fmt;

named_enum! {
    /// How the sender widens an `i8` or `i16` to 32 bits, as C code expects. A `bool` is always widened with zeros.
    Extension {
        /// The upper bits are unspecified.
        None = "none",
        /// With its sign: C's `signed char` and `short`.
        Sign = "sext",
        /// With zeros: C's `unsigned char` and `unsigned short`.
        Zero = "zext",
    }
}

named_enum! {
    /// A calling convention.
    #[derive(Default)]
    Convention {
        /// The target's C convention.
        #[default]
        C = "c",
        /// As C, but the callee pops its stack arguments, which lets any such function `tail_call` any other.
        /// It takes no aggregates and is never variadic.
        Tail = "tail",
        /// As C, but with more registers for several results: as many as LLVM returns the members of a struct in.
        WideResults = "wide_results",
        /// As C, but a first parameter of type `ptr` travels where the address of a result in memory would. It is for
        /// a result that the callee must build at that very address, such as a C++ object.
        ResultFirst = "result_first",
        /// That of Windows on x86-64, which C calls `ms_abi`. It has at most one result, and makes no `tail_call`. Its
        /// `va_start` writes one pointer, to arguments of 8 bytes each: see [`Convention::is_windows_word`].
        Windows = "windows",
    }
}

impl Convention {
    /// Whether [`Convention::Windows`] passes something of this many bytes itself, and not the address of a copy.
    pub fn is_windows_word(size: u64) -> bool {
        matches!(size, 1 | 2 | 4 | 8)
    }
}

/// A parameter or result. An aggregate is passed by value, and the IR handles it by address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// What is passed.
    pub ty: Type,
    /// How a narrow integer is widened.
    pub extension: Extension,
}

impl Parameter {
    /// A narrow integer that is widened with its sign.
    pub fn signed(ty: Type) -> Self {
        Self::extended(ty, Extension::Sign)
    }

    /// A narrow integer that is widened with zeros.
    pub fn unsigned(ty: Type) -> Self {
        Self::extended(ty, Extension::Zero)
    }

    fn extended(ty: Type, extension: Extension) -> Self {
        Self { ty, extension: if matches!(ty, I8 | I16) { extension } else { Extension::None } }
    }

    /// The type of the value that stands for it: `ptr` for an aggregate.
    #[inline]
    pub fn value_type(self) -> Type {
        if self.ty.is_aggregate() { PTR } else { self.ty }
    }

    /// How the sender really widens it.
    #[inline]
    pub fn effective_extension(self) -> Extension {
        if self.ty == BOOL { Extension::Zero } else { self.extension }
    }
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        Self { ty, extension: Extension::None }
    }
}

/// The type of a function or of a call.
///
/// An aggregate argument is the address of the bytes to pass, and the callee gets the address of its own copy.
/// An aggregate result must be the only one. It travels through an extra first argument, the address of memory
/// that the callee fills and that nothing else touches during the call. The builder hides that argument.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// What it takes. In a variadic call's signature, the extra arguments are listed too.
    pub parameters: SmallVec<[Parameter; 6]>,
    /// What it gives.
    pub results: SmallVec<[Parameter; 2]>,
    /// For a variadic function, the number of parameters before the `...`.
    pub fixed_parameters: Option<u32>,
    /// How they are passed.
    pub convention: Convention,
}

impl Signature {
    /// Whether [`Convention::ResultFirst`] has a parameter to apply to. One that `va_arg` takes is none.
    pub fn starts_with_result_address(&self) -> bool {
        self.convention == Convention::ResultFirst
            && self.fixed_parameters != Some(0)
            && self.parameters.first().is_some_and(|first| first.ty == PTR)
    }

    /// A signature in the C convention.
    pub fn new(parameters: impl IntoIterator<Item = Type>, results: impl IntoIterator<Item = Type>) -> Self {
        Self::with_extensions(parameters.into_iter().map(Into::into), results.into_iter().map(Into::into))
    }

    /// A signature in the C convention that says how its narrow integers are widened.
    pub fn with_extensions(
        parameters: impl IntoIterator<Item = Parameter>,
        results: impl IntoIterator<Item = Parameter>,
    ) -> Self {
        Self { parameters: parameters.into_iter().collect(), results: results.into_iter().collect(), ..Self::default() }
    }

    /// The same, taking any further arguments.
    pub fn variadic(self) -> Self {
        Self { fixed_parameters: Some(self.parameters.len() as u32), ..self }
    }

    /// The same in another convention.
    pub fn with_convention(self, convention: Convention) -> Self {
        Self { convention, ..self }
    }

    /// Whether it has a `...`.
    #[inline]
    pub fn is_variadic(&self) -> bool {
        self.fixed_parameters.is_some()
    }

    /// The result's type, if it is an aggregate.
    #[inline]
    pub fn aggregate_result(&self) -> Option<Type> {
        self.results.first().map(|result| result.ty).filter(|ty| ty.is_aggregate())
    }

    /// The types of a call's arguments and of the entry block's parameters.
    pub fn argument_types(&self) -> impl Iterator<Item = Type> + Clone {
        self.aggregate_result().map(|_| PTR).into_iter().chain(self.parameters.iter().map(|each| each.value_type()))
    }

    /// The types of a call's results and of a return's operands.
    pub fn value_results(&self) -> impl Iterator<Item = Type> + Clone {
        self.results.iter().map(|result| result.ty).filter(|ty| !ty.is_aggregate())
    }

    /// Checks that its types exist and that its parts fit together.
    pub fn check(&self, types: &Types) -> Result<(), String> {
        let all = || self.parameters.iter().chain(&self.results);
        for each in all() {
            types.check(each.ty)?;
            if each.extension != Extension::None && !matches!(each.ty, I8 | I16) {
                return Err(format!("only i8 and i16 are widened, found {}", each.ty));
            }
        }
        if self.results.len() > 1 && self.results.iter().any(|result| result.ty.is_aggregate()) {
            return Err("an aggregate result must be the only result".into());
        }
        if self.fixed_parameters.is_some_and(|fixed| fixed as usize > self.parameters.len()) {
            return Err("the signature has more fixed parameters than parameters".into());
        }
        if self.convention == Convention::Tail && (self.is_variadic() || all().any(|each| each.ty.is_aggregate())) {
            return Err("the tail convention takes no aggregates and is not variadic".into());
        }
        if self.convention == Convention::Windows { self.check_windows() } else { Ok(()) }
    }

    fn check_windows(&self) -> Result<(), String> {
        if let Some(short) = self.parameters.iter().find(|each| each.ty.is_vector() && each.ty.bits() < 128) {
            return Err(format!("the Windows convention cannot pass {}", short.ty));
        }
        match self.results[..] {
            [Parameter { ty, .. }] if ty == crate::I128 || ty.is_vector() && ty.bits() != 128 => {
                Err(format!("the Windows convention cannot return {ty}"))
            }
            [] | [_] => Ok(()),
            _ => Err("the Windows convention has at most one result".into()),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.extension {
            Extension::None => write!(f, "{}", self.ty),
            extension => write!(f, "{} {}", self.ty, extension.name()),
        }
    }
}

/// As in `(ptr, ..., f64) -> (i32)`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |list: &[Parameter]| list.iter().map(Parameter::to_string).collect::<Vec<_>>();
        let mut parameters = spell(&self.parameters);
        if let Some(fixed) = self.fixed_parameters {
            parameters.insert(parameters.len().min(fixed as usize), "...".into());
        }
        if self.convention != Convention::C {
            write!(f, "{} ", self.convention.name())?;
        }
        write!(f, "({})", parameters.join(", "))?;
        if self.results.is_empty() { Ok(()) } else { write!(f, " -> ({})", spell(&self.results).join(", ")) }
    }
}

/// The part of an aggregate that travels in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The value type that carries it. It may be wider than what is left of the aggregate.
    pub ty: Type,
    /// Where it starts in the aggregate.
    pub offset: u32,
}

/// The pieces of one aggregate.
pub type Pieces = SmallVec<[Piece; 2]>;

/// For each parameter, and for an aggregate result, the pieces that replace it, or `None` where it stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SignaturePieces {
    /// One entry for each of the signature's parameters.
    pub parameters: Vec<Option<Pieces>>,
    /// The entry for the aggregate result.
    pub result: Option<Pieces>,
}

/// A target's knowledge of which aggregates travel in registers, which lets a pass turn them into scalars.
pub trait RegisterPassing: Sync {
    /// The target whose convention this is.
    fn info(&self) -> TargetInfo;

    /// Splits a signature so that the one made of the pieces passes the same bits in the same places.
    fn pieces(&self, types: &Types, signature: &Signature) -> SignaturePieces;

    /// A vector of a signature that functions with these two sets of features would pass in different places.
    fn disputed_vector(&self, _types: &Types, _signature: &Signature, _features: [Features; 2]) -> Option<Type> {
        None
    }

    /// Such a vector in any call that a function makes, which so must not move from one of the two to the other.
    fn disputed_call(&self, module: &Module, function: &Function, features: [Features; 2]) -> Option<Type> {
        let all = (0..function.inst_count() as u32).map(Inst).filter(|&inst| function.is_placed(inst));
        let mut calls = all.map(|inst| function.data(inst)).filter(|data| data.opcode.is_call());
        calls.find_map(|call| self.disputed_vector(&module.types, module.signature(call.signature()), features))
    }
}
