//! The options of each function: the unit's, as changed by its attributes and the pragmas before it.

use std::borrow::Cow;

use super::Shared;
use crate::ast::Global;
use crate::options::Options;
use crate::source::Position;
use crate::types::{Kind, Type};

impl<'a> Shared<'a> {
    pub(super) fn options_of(&self, function: &Global) -> Cow<'a, Options> {
        let mut options = Cow::Borrowed(self.options);
        for flag in function.extras.iter().flat_map(|extras| extras.pragma_flags.iter().chain(&extras.flags)) {
            match flag.strip_prefix("-O") {
                Some(level) => options.to_mut().unoptimized = level == "0",
                None => _ = options.to_mut().obey(flag),
            }
        }
        options
    }

    /// Under AVX, other compilers pass a wide vector in one register, and Luffer passes it in memory. So it is refused
    /// where their code may be on the other side.
    pub(super) fn check_passing(&mut self, options: &Options, passed: impl IntoIterator<Item = Type>, place: Position) {
        if options.processor.has_avx()
            && let Some(wide) = passed.into_iter().find(|&ty| self.is_wide_vector(ty))
        {
            let bytes = self.unit.types.bytes(wide);
            self.fail(place, format!("passing a vector of {bytes} bytes by value is not supported under AVX"));
        }
    }

    /// As [`Self::check_passing`], for a function that code outside the unit may call.
    pub(super) fn check_entry(&mut self, function: &Global) {
        if let (crate::ast::Definition::Function(_), Some(signature)) =
            (&function.definition, self.unit.types.signature(function.ty))
        {
            let passed = signature.parameters.iter().copied().chain([signature.result]);
            self.check_passing(&self.options_of(function), passed, function.position);
        }
    }

    /// Whether a type is a vector of 32 or 64 bytes, or wraps one with nothing more.
    fn is_wide_vector(&self, ty: Type) -> bool {
        let types = &self.unit.types;
        let fills = |part: Type| types.bytes(part) == types.bytes(ty) && self.is_wide_vector(part);
        matches!(types.bytes(ty), 32 | 64)
            && match types.kind(ty) {
                Kind::Vector(..) => true,
                Kind::Array(element, _) => fills(element),
                Kind::Record(_) => types.fields(ty).iter().any(|field| fills(field.ty)),
                _ => false,
            }
    }
}
