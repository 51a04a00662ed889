//! What a module knows of the machine that it is for.

use crate::{F80, I32, I64, PTR, Type};
use std::borrow::Cow;

/// A machine and system, with what C's types are there. A module that has one compiles for, and links with, no other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetInfo {
    /// The architecture and the system, which together fix the calling convention.
    pub name: Cow<'static, str>,
    /// Whether C's plain `char` has a sign.
    pub char_is_signed: bool,
    /// C's `long`.
    pub long: Type,
    /// C's `long double`.
    pub long_double: Type,
    /// The members of C's `va_list`.
    pub va_list: Cow<'static, [VaMember]>,
}

/// A target that is not valid, or is not the module's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetError {
    /// What was expected and what was found.
    pub message: String,
}

impl std::error::Error for TargetError {}

impl std::fmt::Display for TargetError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// One member of a `va_list`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VaMember {
    /// The address of the next argument in memory.
    Next,
    /// The address of the arguments that came in registers.
    Saved,
    /// An `i32` that counts through those. It has this value once they are used up.
    Counter(i32),
}

impl VaMember {
    /// The member's type.
    pub fn ty(self) -> Type {
        if let Self::Counter(_) = self { I32 } else { PTR }
    }
}

impl TargetInfo {
    /// x86-64 Linux, with the System V convention.
    pub const X86_64_LINUX: Self = Self {
        name: Cow::Borrowed("x86_64-linux"),
        char_is_signed: true,
        long: I64,
        long_double: F80,
        va_list: Cow::Borrowed(&[VaMember::Counter(48), VaMember::Counter(176), VaMember::Next, VaMember::Saved]),
    };

    /// AArch64 Linux, with the AAPCS64 convention.
    pub const AARCH64_LINUX: Self = Self {
        name: Cow::Borrowed("aarch64-linux"),
        char_is_signed: false,
        long: I64,
        long_double: crate::F128,
        va_list: Cow::Borrowed(&[
            VaMember::Next,
            VaMember::Saved,
            VaMember::Saved,
            VaMember::Counter(0),
            VaMember::Counter(0),
        ]),
    };

    /// Each member of a `va_list` with its offset.
    pub fn va_members(&self) -> impl Iterator<Item = (VaMember, u64)> + Clone {
        self.va_list.iter().scan(0, |end: &mut u64, &member| {
            let offset = end.next_multiple_of(member.ty().bytes().into());
            *end = offset + u64::from(member.ty().bytes());
            Some((member, offset))
        })
    }

    /// The size of a `va_list` in bytes.
    pub fn va_list_size(&self) -> u64 {
        let end = self.va_members().last().map_or(0, |(member, offset)| offset + u64::from(member.ty().bytes()));
        end.next_multiple_of(PTR.bytes().into())
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let has_one_next = self.va_list.iter().filter(|&&member| member == VaMember::Next).count() == 1;
        if matches!(self.long, I32 | I64) && self.long_double.is_float() && has_one_next {
            Ok(())
        } else {
            Err(format!("expected a `long` of i32 or i64, a float as `long_double`, and one `next`; found {self}"))
        }
    }
}

/// The target that a module takes when it needs one and has none: Linux on this processor.
impl Default for TargetInfo {
    fn default() -> Self {
        if cfg!(target_arch = "aarch64") { Self::AARCH64_LINUX } else { Self::X86_64_LINUX }
    }
}

/// As in the text form, after the name.
impl std::fmt::Display for TargetInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let spell = |member: &VaMember| match member {
            VaMember::Next => "next".into(),
            VaMember::Saved => "saved".into(),
            VaMember::Counter(end) => end.to_string(),
        };
        let (sign, members) = (if self.char_is_signed { "signed" } else { "unsigned" }, self.va_list.iter().map(spell));
        let members = members.collect::<Vec<String>>().join(", ");
        write!(f, "char {sign} long {} long_double {} va_list [{members}]", self.long, self.long_double)
    }
}
