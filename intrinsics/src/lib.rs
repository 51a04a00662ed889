//! The x86 intrinsics, as one table that the C and LLVM front ends share. `docs/intrinsics.md` has its notation.
//!
//! ```
//! use luffer_intrinsics::{Intrinsic, Operand};
//! use luffer_ir::{Feature, I32X8};
//!
//! let add = Intrinsic::named("_mm256_add_epi32").unwrap();
//! assert_eq!(add.result, Some(Operand::Vector(I32X8)));
//! assert!(add.features.has(Feature::Avx2));
//! ```
//!
//! `table` reads the rows and finds one by name, `shape` gives its letters their types for one width and one kind of
//! lane, `syntax` parses its meaning, and `evaluate` makes IR of that. Nothing is read before the first look-up.

#![forbid(unsafe_code)]

mod assembly;
mod evaluate;
mod llvm;
mod processor;
mod shape;
mod syntax;
mod table;

pub use evaluate::vector_of;
pub use llvm::llvm;
use luffer_ir::builder::{Builder, Value};
use luffer_ir::{Features, Type};
pub use processor::Question;
use shape::Shape;
use table::{Masking, Row};

/// What an intrinsic takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A signed integer or a float.
    Number(Type),
    /// An unsigned integer.
    Unsigned(Type),
    /// An unsigned integer with a bit for each lane.
    Mask(Type),
    /// A vector. In C, those of one size with integer lanes are all one type.
    Vector(Type),
    /// An address of anything.
    Pointer,
    /// An `i32` that must be a constant.
    Immediate(Immediate),
}

/// The values that a constant operand may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    /// Any eight bits, signed or not.
    Byte,
    /// From zero to less than this.
    Below(u32),
    /// The factor of an index: 1, 2, 4 or 8.
    Scale,
    /// 4 for the current rounding mode, or 8 to 11 for another with no exceptions.
    Rounding,
    /// 4, or 8 to raise no exceptions.
    Exceptions,
}

impl Operand {
    /// The type of the value that stands for it.
    pub fn ty(self) -> Type {
        match self {
            Self::Number(ty) | Self::Unsigned(ty) | Self::Mask(ty) | Self::Vector(ty) => ty,
            Self::Pointer => luffer_ir::PTR,
            Self::Immediate(_) => luffer_ir::I32,
        }
    }
}

impl Immediate {
    /// Whether it may be `value`.
    pub fn allows(self, value: i64) -> bool {
        match self {
            Self::Byte => (-128..256).contains(&value),
            Self::Below(limit) => (0..limit.into()).contains(&value),
            Self::Scale => matches!(value, 1 | 2 | 4 | 8),
            Self::Rounding => matches!(value, 4 | 8..=11),
            Self::Exceptions => matches!(value, 4 | 8),
        }
    }
}

impl std::fmt::Display for Immediate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Byte => f.write_str("a constant from 0 to 255"),
            Self::Below(limit) => write!(f, "a constant from 0 to {}", limit - 1),
            Self::Scale => f.write_str("the constant 1, 2, 4 or 8"),
            Self::Rounding => f.write_str("the constant 4, 8, 9, 10 or 11"),
            Self::Exceptions => f.write_str("the constant 4 or 8"),
        }
    }
}

/// One intrinsic: a row of the table at one width, kind of lane and masked form.
pub struct Intrinsic {
    /// Its name in C.
    pub name: String,
    /// What it takes.
    pub parameters: Vec<Operand>,
    /// What it gives.
    pub result: Option<Operand>,
    /// What a function that uses it must have.
    pub features: Features,
    row: &'static Row,
    shape: Shape,
    masking: Masking,
}

impl Intrinsic {
    /// The one that has this name in C.
    pub fn named(name: &str) -> Option<Self> {
        table::find(name)
    }

    /// Every one, in the order of their names.
    pub fn all() -> Vec<Self> {
        table::all()
    }

    /// Builds it in a function that has the `available` features. A vector argument may have any lanes.
    pub fn emit(&self, b: &Builder, available: Features, arguments: &[Value]) -> Result<Option<Value>, String> {
        let name = &self.name;
        if !available.contains(self.features) {
            // As in gcc and clang, a name of AVX-512's also serves for the same instruction in AVX's encoding.
            let twin = name.rsplit_once('_').and_then(|(stem, lanes)| Self::named(&format!("{stem}_avx_{lanes}")));
            if let Some(twin) = twin.filter(|twin| available.contains(twin.features)) {
                return twin.emit(b, available, arguments);
            }
            let missing = available.missing(self.features);
            let last = missing.rsplit(' ').next().unwrap_or_default();
            return Err(format!(
                "'{name}' needs {missing}, which a flag such as -m{last} or the function's 'target' attribute gives"
            ));
        }
        if arguments.len() != self.parameters.len() {
            return Err(format!("'{name}' takes {} arguments, not {}", self.parameters.len(), arguments.len()));
        }
        evaluate::emit(self, b, available, arguments)
    }
}
