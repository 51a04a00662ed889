//! The attributes that exempt a definition from sanitisers, and those whose promises a sanitiser checks.

use luffer_sanitizers::{Options, Sanitizers};

use super::attributes::Attributes;
use super::{Parsed, Parser};
use crate::token::TokenKind as T;

#[derive(Clone, Copy)]
pub(super) enum Sanitizing {
    Exempt(Sanitizers),
    /// `no_sanitize`, which names them.
    ExemptNamed,
    Nonnull,
    NonnullResult,
}

/// What such attributes have said of one function or variable.
#[derive(Clone, Copy, Default)]
pub(crate) struct Annotations {
    pub exempt: Sanitizers,
    /// Bit `i` is set if argument `i + 1` must not be null.
    pub nonnull: u64,
    pub has_nonnull_result: bool,
}

impl Annotations {
    pub fn and(self, other: Self) -> Self {
        Self {
            exempt: self.exempt | other.exempt,
            nonnull: self.nonnull | other.nonnull,
            has_nonnull_result: self.has_nonnull_result || other.has_nonnull_result,
        }
    }
}

impl Parser<'_> {
    /// The library's headers are full of promises, so those are read only where they will be checked.
    pub(super) fn sanitizing_attribute(
        &mut self,
        kind: Sanitizing,
        has_arguments: bool,
        into: &mut Attributes,
    ) -> Parsed<()> {
        let enabled = self.options.sanitizers.enabled;
        let mut said = Annotations::default();
        match kind {
            Sanitizing::Exempt(exempt) => said.exempt = exempt,
            Sanitizing::ExemptNamed => self.each_argument(|parser| {
                // A sanitiser that Luffer lacks touches nothing anyway.
                let named = |name| if name == "coverage" { Some(Sanitizers::COVERAGE) } else { Options::named(name) };
                parser.string_text()?.split(',').filter_map(named).for_each(|members| said.exempt |= members);
                Ok(())
            })?,
            Sanitizing::Nonnull if !enabled.has(Sanitizers::NONNULL_ARGUMENT) => return Ok(()),
            Sanitizing::Nonnull if !has_arguments => said.nonnull = u64::MAX,
            Sanitizing::Nonnull => self.each_argument(|parser| {
                said.nonnull |= 1u64.unbounded_shl(parser.count()?.wrapping_sub(1).try_into().unwrap_or(u32::MAX));
                Ok(())
            })?,
            Sanitizing::NonnullResult if !enabled.has(Sanitizers::NONNULL_RESULT) => return Ok(()),
            Sanitizing::NonnullResult => said.has_nonnull_result = true,
        }
        into.extras().sanitizing = into.extras().sanitizing.and(said);
        Ok(())
    }

    fn each_argument(&mut self, mut read: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.parenthesized(|parser| {
            read(parser)?;
            while parser.eat(T::Comma) {
                read(parser)?;
            }
            Ok(())
        })
    }
}
