//! `__attribute__((...))` and `[[...]]`.
//!
//! [`effect`] says what each asks for. One that it does not know is refused, unless C itself says to ignore it.

use super::advice::Advice;
use super::attribute_table::{Effect, bare, effect};
use super::{Parsed, Parser, warnings};
use luffer_ir::Visibility;

use crate::ast::{Extras, Flags};
use crate::flags::{MAX_ALIGNMENT, tls_model_named};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Type, Types};

/// The most lanes that a vector may have.
const MAX_LANES: u64 = 1024;

/// What the attributes of one declaration ask for.
#[derive(Default, Clone)]
pub(super) struct Attributes {
    pub flags: Flags,
    pub align: Option<u32>,
    pub cleanup: Option<Token>,
    vector_size: Option<(u64, Position)>,
    vector_lanes: Option<(u64, Position)>,
    mode: Option<Token>,
    pub extras: Option<Box<Extras>>,
    pub advice: Option<Box<Advice>>,
}

pub(super) fn visibility_named(name: &str) -> Option<Visibility> {
    match name {
        "default" => Some(Visibility::Default),
        "hidden" | "internal" => Some(Visibility::Hidden),
        "protected" => Some(Visibility::Protected),
        _ => None,
    }
}

impl Attributes {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub fn raise_alignment(&mut self, align: u32) {
        self.align = self.align.max(Some(align));
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn at_attribute(&mut self) -> bool {
        self.at(T::Attribute) || self.at(T::LeftBracket) && self.peek().kind == T::LeftBracket
    }

    /// Parses any number of attribute lists.
    #[inline(always)]
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Parsed<()> {
        if self.at(T::Attribute) || self.at(T::LeftBracket) { self.attribute_lists(into) } else { Ok(()) }
    }

    #[inline(never)]
    fn attribute_lists(&mut self, into: &mut Attributes) -> Parsed<()> {
        while self.at_attribute() {
            self.attribute_list(into)?;
        }
        Ok(())
    }

    fn attribute_list(&mut self, into: &mut Attributes) -> Parsed<()> {
        let (open, close) =
            if self.eat(T::Attribute) { (T::LeftParen, T::RightParen) } else { (T::LeftBracket, T::RightBracket) };
        self.expect(open)?;
        self.expect(open)?;
        loop {
            if self.token.kind.is_word() {
                self.attribute(into, open == T::LeftParen)?;
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.expect(close)?;
        self.expect(close).map(drop)
    }

    fn attribute(&mut self, into: &mut Attributes, mut is_gnu: bool) -> Parsed<()> {
        let mut name = self.advance();
        let mut is_foreign = false;
        if self.eat(T::Colon) {
            self.expect(T::Colon)?;
            is_gnu = matches!(bare(self.spelling(name.symbol)), b"gnu" | b"clang" | b"_Clang");
            is_foreign = !is_gnu;
            name = self.word()?;
        }
        let Some(effect) = effect(self.spelling(name.symbol)).filter(|_| !is_foreign) else {
            let text = self.text(name.symbol);
            if is_gnu {
                self.unsupported(name.position, &format!("the attribute '{text}'"));
            } else {
                self.warn(
                    warnings::UNKNOWN_ATTRIBUTES,
                    name.position,
                    format!("unknown attribute '{text}' is ignored"),
                );
            }
            return self.skip_arguments();
        };
        let has_arguments = self.at(T::LeftParen) && self.peek().kind != T::RightParen;
        match effect {
            Effect::Hint | Effect::Unclaimed => {}
            Effect::ClearedRegisters => {
                let option = format!("zero-call-used-regs={}", self.parenthesized(Self::string_text)?);
                into.extras().flags.extend(self.checked_flag(super::tuning::Tuning::Optimize, &option, name.position));
            }
            Effect::Resolver => {
                into.flags |= Flags::CHOSEN_BY_LOADER;
                into.extras().alias = Some(self.parenthesized(Self::string_text)?);
            }
            Effect::LikeFlag(flag) => into.extras().flags.push(flag.into()),
            Effect::Tuning(kind) => {
                let mut tokens = Vec::new();
                self.visit_arguments(|token| tokens.push(token))?;
                into.extras().flags.extend(self.tuning_flags(kind, &tokens, name.position));
            }
            Effect::Version => into.extras().versions.push(self.parenthesized(Self::versioned_name)?),
            Effect::Sanitizing(kind) => self.sanitizing_attribute(kind, has_arguments, into)?,
            Effect::CallError => into.extras().call_error = Some(self.parenthesized(Self::string_text)?),
            Effect::Deprecated | Effect::Unavailable | Effect::MustUse => {
                let message = if has_arguments { self.parenthesized(Self::advice_message)? } else { String::new() };
                let advice = into.advice.get_or_insert_default();
                advice.is_unavailable |= matches!(effect, Effect::Unavailable);
                let kind = if let Effect::MustUse = effect { &mut advice.must_use } else { &mut advice.deprecated };
                *kind = Some(message.into());
            }
            Effect::ThreadModel => {
                let text = self.parenthesized(Self::string_text)?;
                let model = tls_model_named(&text)
                    .ok_or_else(|| self.error(name.position, format!("unknown model of thread-locals '{text}'")))?;
                into.extras().tls_model = Some(model);
            }
            Effect::Flag(flag) => into.flags |= flag,
            Effect::Aligned if has_arguments => into.raise_alignment(self.parenthesized(Self::alignment)?.max(1)),
            Effect::Aligned => into.raise_alignment(16),
            Effect::VectorSize => into.vector_size = Some((self.parenthesized(Self::count)?, name.position)),
            Effect::VectorLanes => into.vector_lanes = Some((self.parenthesized(Self::count)?, name.position)),
            Effect::StorageOrder => match self.parenthesized(Self::string_text)?.as_str() {
                "big-endian" => into.flags |= Flags::BIG_ENDIAN,
                "little-endian" => {}
                _ => return Err(self.error(name.position, "the order is 'big-endian' or 'little-endian'")),
            },
            Effect::Copy => self.parenthesized(|parser| parser.copy_attributes(into))?,
            Effect::Mode => into.mode = Some(self.parenthesized(Self::word)?),
            Effect::Cleanup => into.cleanup = Some(self.parenthesized(|parser| parser.expect(T::Identifier))?),
            Effect::Alias => into.extras().alias = Some(self.parenthesized(Self::string_text)?),
            Effect::Section => into.extras().section = Some(self.parenthesized(Self::string_text)?),
            Effect::WeakReference => {
                into.flags |= Flags::WEAK_REFERENCE;
                if has_arguments {
                    into.extras().alias = Some(self.parenthesized(Self::string_text)?);
                }
            }
            Effect::Visibility => {
                let text = self.parenthesized(Self::string_text)?;
                let visibility = visibility_named(&text)
                    .ok_or_else(|| self.error(name.position, format!("unknown visibility '{text}'")))?;
                into.extras().visibility = Some(visibility);
            }
            Effect::Constructor => into.extras().constructor = Some(self.priority(has_arguments)?),
            Effect::Destructor => into.extras().destructor = Some(self.priority(has_arguments)?),
            Effect::Format => self.parenthesized(|parser| parser.format_attribute(into))?,
        }
        self.skip_arguments()
    }

    /// Takes the attributes of a function or variable, but for those about its symbol or its inlining.
    fn copy_attributes(&mut self, into: &mut Attributes) -> Parsed<()> {
        self.eat(T::Ampersand);
        let source = self.assignment()?;
        let crate::ast::ExprKind::Global(source) = self.unit[source].kind else {
            return Err(self.unsupported(self.unit[source].position, "'copy' of anything but a function or a global"));
        };
        let source = &self.unit[source];
        let copied =
            [Flags::NO_RETURN, Flags::COLD, Flags::NO_THROW, Flags::NO_MEMORY, Flags::ONLY_READS, Flags::RETURNS_TWICE];
        copied.into_iter().filter(|&flag| source.flags.has(flag)).for_each(|flag| into.flags |= flag);
        into.align = into.align.max(Some(source.align).filter(|&align| align > 0));
        if let Some(from) = &source.extras {
            let to = into.extras();
            to.section = to.section.take().or(from.section.clone());
            to.printf_format = to.printf_format.or(from.printf_format);
            to.flags.extend(from.flags.iter().cloned());
        }
        Ok(())
    }

    /// A message, which clang lets a replacement follow.
    fn advice_message(&mut self) -> Parsed<String> {
        let message = self.string_text()?;
        if self.eat(T::Comma) {
            self.string_text()?;
        }
        Ok(message)
    }

    fn word(&mut self) -> Parsed<Token> {
        if self.token.kind.is_word() { Ok(self.advance()) } else { Err(self.expected("a name")) }
    }

    fn skip_arguments(&mut self) -> Parsed<()> {
        self.visit_arguments(drop)
    }

    fn visit_arguments(&mut self, mut visit: impl FnMut(Token)) -> Parsed<()> {
        let mut open = usize::from(self.eat(T::LeftParen));
        while open > 0 {
            visit(self.token);
            match self.advance().kind {
                T::LeftParen => open += 1,
                T::RightParen => open -= 1,
                T::End => return Err(self.expected("')'")),
                _ => {}
            }
        }
        Ok(())
    }

    fn priority(&mut self, is_given: bool) -> Parsed<u16> {
        let position = self.token.position;
        let priority = if is_given { self.parenthesized(Self::count)? } else { u16::MAX.into() };
        u16::try_from(priority).map_err(|_| self.error(position, "a priority is at most 65535"))
    }

    fn format_attribute(&mut self, into: &mut Attributes) -> Parsed<()> {
        let style = self.word()?;
        self.expect(T::Comma)?;
        let format = self.count()?;
        self.expect(T::Comma)?;
        let first = self.count()?;
        if matches!(bare(self.spelling(style.symbol)), b"printf" | b"gnu_printf") {
            into.extras().printf_format = Some((format as u32, first as u32));
        }
        Ok(())
    }

    /// A constant that is a power of two, or zero.
    pub(super) fn alignment(&mut self) -> Parsed<u32> {
        let position = self.token.position;
        match self.count()? {
            align if align > MAX_ALIGNMENT => {
                Err(self.error(position, format!("an alignment is at most {MAX_ALIGNMENT}")))
            }
            align if align == 0 || align.is_power_of_two() => Ok(align as u32),
            align => Err(self.error(position, format!("the alignment {align} is not a power of two"))),
        }
    }

    /// Applies the attributes that change the type that a declarator starts from.
    #[inline]
    pub(super) fn retype(&mut self, mut ty: Type, attributes: &Attributes) -> Parsed<Type> {
        if let Some(mode) = attributes.mode {
            ty = self.with_mode(ty, mode)?.with(ty.qualifiers());
        }
        if let Some((size, position)) = attributes.vector_size {
            ty = self.vector_of(ty, size, position)?.with(ty.qualifiers());
        }
        if let Some((lanes, position)) = attributes.vector_lanes {
            let vector = self.vector_of(ty, lanes.saturating_mul(self.types().bytes(ty)), position)?;
            ty = self.unit.types.extended_vector(vector).with(ty.qualifiers());
        }
        if attributes.flags.has(Flags::BIG_ENDIAN) {
            return Err(self.unsupported(self.previous, "'scalar_storage_order' away from the definition of a record"));
        }
        if attributes.flags.has(Flags::MAY_ALIAS) {
            ty = self.unit.types.variant(ty, None, true);
        }
        Ok(ty)
    }

    pub(super) fn vector_of(&mut self, lane: Type, size: u64, position: Position) -> Parsed<Type> {
        let lane = self.types().standard(lane);
        if !self.types().is_real(lane) || lane == Type::BOOL || self.types().precise_width(lane).is_some() {
            return Err(self.error(position, format!("a vector cannot have lanes of type {}", self.show(lane))));
        }
        let lanes = size / self.types().bytes(lane);
        if !(1..=MAX_LANES).contains(&lanes) || !size.is_multiple_of(self.types().bytes(lane)) {
            return Err(self.error(position, format!("the size of a vector must be that of 1 to {MAX_LANES} lanes")));
        }
        Ok(self.unit.types.vector(lane, lanes as u32))
    }

    fn with_mode(&mut self, ty: Type, mode: Token) -> Parsed<Type> {
        let name = bare(self.spelling(mode.symbol)).to_vec();
        let digits = name.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
        let lanes = name.strip_prefix(b"V").and_then(|rest| str::from_utf8(&rest[..digits]).ok()?.parse::<u16>().ok());
        let integer = |size| Types::integer_of_size(size, self.types().is_signed(ty));
        let scalar = match (&name[lanes.map_or(0, |_| digits + 1)..], self.types().kind(ty)) {
            (b"QI" | b"byte", Kind::Integer(_)) => integer(1),
            (b"HI", Kind::Integer(_)) => integer(2),
            (b"SI", Kind::Integer(_)) => integer(4),
            (b"DI" | b"word" | b"pointer" | b"unwind_word", Kind::Integer(_)) => integer(8),
            (b"TI", Kind::Integer(_)) => integer(16),
            (b"SF", Kind::Float(_)) | (b"SC", Kind::Complex(_)) => Some(Type::FLOAT),
            (b"DF", Kind::Float(_)) | (b"DC", Kind::Complex(_)) => Some(Type::DOUBLE),
            (b"XF", Kind::Float(_)) | (b"XC", Kind::Complex(_))
                if self.options.target.info.long_double == luffer_ir::F80 =>
            {
                Some(Type::LONG_DOUBLE)
            }
            (b"TF", Kind::Float(_)) | (b"TC", Kind::Complex(_)) => Some(self.types().quad()),
            (b"HF", Kind::Float(_)) | (b"HC", Kind::Complex(_)) => Some(Type::FLOAT16),
            _ => None,
        };
        let Some(scalar) = scalar else {
            let what = format!("the mode '{}' for {}", self.text(mode.symbol), self.show(ty));
            return Err(self.unsupported(mode.position, &what));
        };
        match lanes {
            Some(lanes) => self.vector_of(scalar, u64::from(lanes) * self.types().bytes(scalar), mode.position),
            None if self.types().is_complex(ty) => Ok(self.unit.types.complex(scalar)),
            None => Ok(scalar),
        }
    }
}
