//! `__attribute__((...))` and `[[...]]`.
//!
//! One table sorts attributes into those that are obeyed, those that cannot change what a correct program does and are
//! skipped, and those that would change it and are refused. Any other gets a warning, as it does from GCC.

use super::{Parsed, Parser, warnings};
use luffer_ir::Visibility;

use crate::ast::{Extras, Flags};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Type, Types};

/// The largest alignment that can be asked for, in bytes.
const MAX_ALIGNMENT: u64 = 1 << 28;
/// The most lanes that a vector may have.
const MAX_LANES: u64 = 1024;

/// What the attributes of one declaration ask for.
#[derive(Default, Clone)]
pub(super) struct Attributes {
    pub flags: Flags,
    pub align: Option<u32>,
    pub cleanup: Option<Token>,
    vector_size: Option<(u64, Position)>,
    mode: Option<Token>,
    pub extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy)]
enum Effect {
    Flag(Flags),
    Aligned,
    VectorSize,
    Mode,
    Cleanup,
    Alias,
    WeakReference,
    Section,
    Visibility,
    Constructor,
    Destructor,
    Format,
    Optimize,
    Nothing,
    Refused,
}

/// The name without the underscores that may surround it.
fn bare(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"__").and_then(|rest| rest.strip_suffix(b"__")).unwrap_or(name)
}

#[rustfmt::skip]
fn effect(name: &[u8]) -> Option<Effect> {
    Some(match bare(name) {
        b"leaf" | b"malloc" | b"nonnull" | b"access" | b"alloc_align" | b"alloc_size" | b"artificial"
        | b"assume" | b"assume_aligned" | b"cdecl" | b"counted_by" | b"deprecated" | b"designated_init" | b"error"
        | b"externally_visible" | b"fallthrough" | b"fastcall" | b"flag_enum" | b"flatten" | b"format_arg"
        | b"gcc_struct" | b"hot" | b"no_icf" | b"no_instrument_function" | b"no_profile_instrument_function"
        | b"no_reorder" | b"no_sanitize" | b"no_sanitize_address" | b"no_sanitize_thread" | b"no_sanitize_undefined"
        | b"no_split_stack" | b"no_stack_protector" | b"noclone" | b"nodebug" | b"nodiscard" | b"nonstring"
        | b"noplt" | b"regparm" | b"reproducible" | b"returns_nonnull" | b"sentinel" | b"stdcall"
        | b"sysv_abi" | b"tls_model" | b"unavailable" | b"unsequenced" | b"warn_unused_result" | b"warning"
        | b"target" | b"target_clones" => Effect::Nothing,
        b"address_space" | b"ext_vector_type" | b"ifunc" | b"interrupt" | b"ms_abi"
        | b"ms_struct" | b"naked" | b"overloadable" | b"preserve_all" | b"preserve_most" | b"preserve_none"
        | b"scalar_storage_order" | b"symver" | b"vectorcall" => Effect::Refused,
        b"always_inline" => Effect::Flag(Flags::ALWAYS_INLINE),
        b"cold" => Effect::Flag(Flags::COLD),
        b"common" => Effect::Flag(Flags::COMMON),
        b"const" => Effect::Flag(Flags::NO_MEMORY),
        b"gnu_inline" => Effect::Flag(Flags::GNU_INLINE),
        b"may_alias" => Effect::Flag(Flags::MAY_ALIAS),
        b"musttail" => Effect::Flag(Flags::MUST_TAIL),
        b"nothrow" => Effect::Flag(Flags::NO_THROW),
        b"nocommon" => Effect::Flag(Flags::NO_COMMON),
        b"noinline" | b"noipa" => Effect::Flag(Flags::NO_INLINE),
        b"noreturn" | b"_Noreturn" => Effect::Flag(Flags::NO_RETURN),
        b"packed" => Effect::Flag(Flags::PACKED),
        b"pure" => Effect::Flag(Flags::ONLY_READS),
        b"returns_twice" => Effect::Flag(Flags::RETURNS_TWICE),
        b"transparent_union" => Effect::Flag(Flags::TRANSPARENT_UNION),
        b"unused" | b"maybe_unused" => Effect::Flag(Flags::MAYBE_UNUSED),
        b"used" | b"retain" => Effect::Flag(Flags::KEEP),
        b"weak" => Effect::Flag(Flags::WEAK),
        b"alias" => Effect::Alias,
        b"aligned" => Effect::Aligned,
        b"cleanup" => Effect::Cleanup,
        b"constructor" => Effect::Constructor,
        b"destructor" => Effect::Destructor,
        b"format" => Effect::Format,
        b"mode" => Effect::Mode,
        b"optimize" => Effect::Optimize,
        b"section" => Effect::Section,
        b"vector_size" => Effect::VectorSize,
        b"visibility" => Effect::Visibility,
        b"weakref" => Effect::WeakReference,
        _ => return None,
    })
}

/// The answer of `__has_attribute`. `target` is skipped but not claimed, since code that asks goes on to use intrinsics.
pub(crate) fn has_attribute(name: &str) -> bool {
    let name = name.as_bytes();
    !matches!(effect(name), None | Some(Effect::Refused)) && !bare(name).starts_with(b"target")
}

/// The answer of `__has_c_attribute`.
pub(crate) fn has_c_attribute(name: &str) -> u32 {
    match name {
        "deprecated" | "fallthrough" | "maybe_unused" | "nodiscard" | "noreturn" | "_Noreturn" | "reproducible"
        | "unsequenced" => 202311,
        "clang::musttail" => 1,
        _ => name.strip_prefix("gnu::").is_some_and(has_attribute).into(),
    }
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

    /// Parses attributes in a place where none of them has an effect.
    pub(super) fn skip_attributes(&mut self) -> Parsed<()> {
        self.attributes(&mut Attributes::default())
    }

    fn attribute_list(&mut self, into: &mut Attributes) -> Parsed<()> {
        let (open, close) =
            if self.eat(T::Attribute) { (T::LeftParen, T::RightParen) } else { (T::LeftBracket, T::RightBracket) };
        self.expect(open)?;
        self.expect(open)?;
        loop {
            if self.token.kind.is_word() {
                self.attribute(into)?;
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.expect(close)?;
        self.expect(close).map(drop)
    }

    fn attribute(&mut self, into: &mut Attributes) -> Parsed<()> {
        let mut name = self.advance();
        let mut is_ours = true;
        if self.eat(T::Colon) {
            self.expect(T::Colon)?;
            is_ours = matches!(bare(self.spelling(name.symbol)), b"gnu" | b"clang");
            name = self.word()?;
        }
        let Some(effect) = effect(self.spelling(name.symbol)).filter(|_| is_ours) else {
            let message = format!("unknown attribute '{}' is ignored", self.text(name.symbol));
            self.warn(warnings::UNKNOWN_ATTRIBUTES, name.position, message);
            return self.skip_arguments();
        };
        let has_arguments = self.at(T::LeftParen) && self.peek().kind != T::RightParen;
        match effect {
            Effect::Refused => {
                _ = self.unsupported(name.position, &format!("the attribute '{}'", self.text(name.symbol)))
            }
            Effect::Nothing => {}
            Effect::Optimize => {
                let mut tokens = Vec::new();
                self.visit_arguments(|token| tokens.push(token))?;
                self.obey_optimize(&tokens, name.position);
            }
            Effect::Flag(flag) => into.flags |= flag,
            Effect::Aligned if has_arguments => into.raise_alignment(self.parenthesized(Self::alignment)?.max(1)),
            Effect::Aligned => into.raise_alignment(16),
            Effect::VectorSize => into.vector_size = Some((self.parenthesized(Self::count)?, name.position)),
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
        if attributes.flags.has(Flags::MAY_ALIAS) {
            ty = self.unit.types.variant(ty, None, true);
        }
        Ok(ty)
    }

    pub(super) fn vector_of(&mut self, lane: Type, size: u64, position: Position) -> Parsed<Type> {
        let lane = self.types().standard(lane);
        if !self.types().is_real(lane) || lane == Type::BOOL {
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
            (b"XF", Kind::Float(_)) | (b"XC", Kind::Complex(_)) => Some(Type::LONG_DOUBLE),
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
