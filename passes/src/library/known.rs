//! The functions of the C library that the passes know, and how a module's symbols are recognised as those.

use luffer_ir::{
    Convention, F32, F64, F80, I32, I64, Linkage, MemoryUse, Opcode, PTR, Parameter, Signature, SymbolData, Type,
};

/// What a function does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Copy,
    Move,
    /// `mempcpy`.
    CopyToEnd,
    /// `bcopy`.
    MoveFrom,
    Fill,
    Zero,
    CopyString,
    /// `stpcpy`.
    CopyStringToEnd,
    CompareMemory,
    /// `bcmp`.
    MemoryDiffers,
    CompareStrings,
    ComparePrefixes,
    Length,
    Absolute,
    CopySign,
    SquareRoot,
    Power,
    /// `round`, whose `float` form gives the same for a `float`.
    Round,
    /// It is this operation on its arguments, and leaves `errno` alone.
    Operation(Opcode),
    /// It gives a new object, whose size is the product of the arguments from this one on.
    Allocate(u8),
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Known {
    pub kind: Kind,
    /// The result and then the parameters: `v`oid, `p`tr, `i`32, `l` for i64, `f`32, `d` for f64 and `x` for f80.
    types: &'static str,
    pub memory: MemoryUse,
    /// It is `__NAME_chk`, which takes the size of its destination after the parameters of `NAME`.
    pub is_checked: bool,
}

#[rustfmt::skip]
fn unchecked(name: &str) -> Option<Known> {
    use {Kind::*, MemoryUse::{Any, Read}};
    let (kind, types, memory) = match name {
        "memcpy" => (Copy, "pppl", Any),
        "memmove" => (Move, "pppl", Any),
        "mempcpy" => (CopyToEnd, "pppl", Any),
        "bcopy" => (MoveFrom, "vppl", Any),
        "memset" => (Fill, "ppil", Any),
        "bzero" => (Zero, "vpl", Any),
        "strcpy" => (CopyString, "ppp", Any),
        "stpcpy" => (CopyStringToEnd, "ppp", Any),
        "strcat" => (Other, "ppp", Any),
        "strncpy" | "stpncpy" | "strncat" => (Other, "pppl", Any),
        "memcmp" => (CompareMemory, "ippl", Read),
        "bcmp" => (MemoryDiffers, "ippl", Read),
        "strcmp" => (CompareStrings, "ipp", Read),
        "strncmp" => (ComparePrefixes, "ippl", Read),
        "strlen" => (Length, "lp", Read),
        "strnlen" => (Other, "lpl", Read),
        "strspn" | "strcspn" => (Other, "lpp", Read),
        "memchr" | "memrchr" => (Other, "ppil", Read),
        "strchr" | "strrchr" => (Other, "ppi", Read),
        "strstr" | "strpbrk" => (Other, "ppp", Read),
        "malloc" => (Allocate(0), "pl", Any),
        "calloc" => (Allocate(0), "pll", Any),
        "realloc" => (Allocate(1), "ppl", Any),
        "aligned_alloc" => (Allocate(1), "pll", Any),
        "free" => (Other, "vp", Any),
        "abs" => (Absolute, "ii", MemoryUse::None),
        "labs" | "llabs" | "imaxabs" => (Absolute, "ll", MemoryUse::None),
        "fabs" => (Absolute, "dd", MemoryUse::None),
        "fabsf" => (Absolute, "ff", MemoryUse::None),
        "fabsl" => (Absolute, "xx", MemoryUse::None),
        "copysign" => (CopySign, "ddd", MemoryUse::None),
        "copysignf" => (CopySign, "fff", MemoryUse::None),
        "copysignl" => (CopySign, "xxx", MemoryUse::None),
        "round" => (Round, "dd", MemoryUse::None),
        "roundf" => (Round, "ff", MemoryUse::None),
        "floor" => (Operation(Opcode::Floor), "dd", MemoryUse::None),
        "floorf" => (Operation(Opcode::Floor), "ff", MemoryUse::None),
        "ceil" => (Operation(Opcode::Ceiling), "dd", MemoryUse::None),
        "ceilf" => (Operation(Opcode::Ceiling), "ff", MemoryUse::None),
        "trunc" => (Operation(Opcode::RoundTowardZero), "dd", MemoryUse::None),
        "truncf" => (Operation(Opcode::RoundTowardZero), "ff", MemoryUse::None),
        "fmin" => (Operation(Opcode::FloatMinNumber), "ddd", MemoryUse::None),
        "fminf" => (Operation(Opcode::FloatMinNumber), "fff", MemoryUse::None),
        "fmax" => (Operation(Opcode::FloatMaxNumber), "ddd", MemoryUse::None),
        "fmaxf" => (Operation(Opcode::FloatMaxNumber), "fff", MemoryUse::None),
        // These follow the processor's rounding mode, as their operations do unless they are folded or moved.
        "rint" | "nearbyint" => (Operation(Opcode::RoundToEven), "dd", Any),
        "rintf" | "nearbyintf" => (Operation(Opcode::RoundToEven), "ff", Any),
        "fma" => (Operation(Opcode::FusedMulAdd), "dddd", Any),
        "fmaf" => (Operation(Opcode::FusedMulAdd), "ffff", Any),
        // These may set `errno`.
        "sqrt" => (SquareRoot, "dd", Any),
        "sqrtf" => (SquareRoot, "ff", Any),
        "pow" => (Power, "ddd", Any),
        "powf" => (Power, "fff", Any),
        _ => return None,
    };
    Some(Known { kind, types, memory, is_checked: false })
}

fn checked_name(name: &str) -> Option<&str> {
    name.strip_prefix("__")?.strip_suffix("_chk")
}

fn type_of(letter: u8) -> Option<Type> {
    [(b'p', PTR), (b'i', I32), (b'l', I64), (b'f', F32), (b'd', F64), (b'x', F80)]
        .into_iter()
        .find_map(|(other, ty)| (other == letter).then_some(ty))
}

impl Known {
    pub(super) fn named(name: &str) -> Option<Self> {
        match checked_name(name) {
            Some(plain) => unchecked(plain).map(|known| Self { is_checked: true, memory: MemoryUse::Any, ..known }),
            None => unchecked(name),
        }
    }

    /// What a symbol is, if the module leaves it to the library.
    pub(super) fn of(data: &SymbolData) -> Option<Self> {
        let is_declared = data.signature().is_some() && data.linkage == Linkage::External && !data.is_defined();
        let is_withheld = data.attributes().no_builtins || data.attributes().opaque;
        (is_declared && !is_withheld).then(|| Self::named(data.name())).flatten()
    }

    /// Whether it gives another result, or its operation does, once the program has chosen another way to round.
    pub(super) fn follows_rounding_mode(self) -> bool {
        matches!(self.kind, Kind::Operation(Opcode::RoundToEven | Opcode::FusedMulAdd))
    }

    /// Whether it is `floor` or one of its kin.
    pub(super) fn rounds(self) -> bool {
        matches!(self.kind, Kind::Round | Kind::Operation(Opcode::Floor | Opcode::Ceiling | Opcode::RoundTowardZero))
    }

    fn results(self) -> impl Iterator<Item = Type> {
        type_of(self.types.as_bytes()[0]).into_iter()
    }

    fn parameters(self) -> impl Iterator<Item = Type> {
        self.types.bytes().skip(1).filter_map(type_of).chain(self.is_checked.then_some(I64))
    }

    pub(super) fn signature(self) -> Signature {
        Signature::new(self.parameters().collect::<Vec<_>>(), self.results().collect::<Vec<_>>())
    }

    /// Whether a call or declaration with this signature is one of the library's function.
    pub(super) fn fits(self, signature: &Signature) -> bool {
        let ty = |each: &Parameter| each.ty;
        signature.convention == Convention::C
            && signature.parameters.iter().map(ty).eq(self.parameters())
            && signature.results.iter().map(ty).eq(self.results())
    }

    /// The name of the cheaper function that some calls of this one become calls of.
    pub(super) fn substitute(self, name: &str) -> Option<String> {
        match self.kind {
            Kind::Round if self.types == "dd" => Some(format!("{name}f")),
            Kind::CopyString | Kind::CopyStringToEnd | Kind::Other => checked_name(name).map(String::from),
            _ => None,
        }
    }
}
