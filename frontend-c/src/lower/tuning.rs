//! The options of each function: the unit's, as changed by its attributes and the pragmas before it.

use std::borrow::Cow;

use luffer_ir::{Features, FloatFreedom};

use super::Shared;
use crate::ast::{Definition, Flags, Global};
use crate::options::Options;
use crate::source::Position;
use crate::types::{Kind, Type};

impl<'a> Shared<'a> {
    pub(super) fn options_of(&self, function: &Global) -> Cow<'a, Options> {
        let mut options = Cow::Borrowed(self.options);
        for flag in function.extras.iter().flat_map(|extras| extras.pragma_flags.iter().chain(&extras.flags)) {
            match flag.strip_prefix("-O") {
                Some(level) => {
                    options.to_mut().unoptimized = level == "0";
                    if level == "fast" {
                        options.to_mut().obey("-ffast-math");
                    }
                }
                None => _ = options.to_mut().obey(flag),
            }
        }
        options
    }

    /// What the flags allow of a function's float arithmetic, and no pragma forbids.
    pub(super) fn float_freedom(&self, options: &Options) -> FloatFreedom {
        let left = if self.pins_floats { FloatFreedom::NONE } else { self.unit.float_freedom };
        let given = options.float_freedom();
        FloatFreedom { reorder: given.reorder && left.reorder, fuse: given.fuse && left.fuse }
    }

    /// A wide vector goes in a register where the function has one, and otherwise in memory. So a call is refused if
    /// the `target` of one side makes them disagree.
    #[inline]
    pub(super) fn check_passing(&mut self, caller: &Options, callee: &Global, place: Position) {
        if callee.extras.is_some() || !std::ptr::eq(caller, self.options) {
            self.compare_passing(caller, callee, place);
        }
    }

    fn compare_passing(&mut self, caller: &Options, callee: &Global, place: Position) {
        let types = &self.unit.types;
        let Some(signature) = types.signature(callee.ty) else { return };
        let passed = signature.parameters.iter().copied().chain([signature.result]);
        let wide: Vec<u64> = passed.filter(|&ty| self.is_wide_vector(ty)).map(|ty| types.bytes(ty)).collect();
        // Another unit may define it under other flags.
        if wide.is_empty() || !matches!(callee.definition, Definition::Function(_)) && callee.extras.is_none() {
            return;
        }
        let [ours, theirs] = [caller, &self.options_of(callee)].map(|options| options.processor.assured());
        let is_inlined = callee.flags.has(Flags::ALWAYS_INLINE) && ours.contains(theirs);
        let fits = |features: Features, bytes: u64| bytes * 8 <= features.register_bits().into();
        if let Some(bytes) = wide.into_iter().find(|&bytes| !is_inlined && fits(ours, bytes) != fits(theirs, bytes)) {
            let feature = if bytes == 32 { "avx" } else { "avx512f" };
            self.fail(
                place,
                format!("passing a vector of {bytes} bytes needs '{feature}' on both sides of a call, or on neither"),
            );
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
