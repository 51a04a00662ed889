//! Declaration specifiers: the storage class, qualifiers and base type that come before a declarator.

use super::attributes::Attributes;
use super::scope::Meaning;
use super::{Failed, Parsed, Parser, warnings};
use crate::ast::Flags;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{Length, MOST_PRECISE_BITS, Member, Packing, Qualifiers, Type, Types};

/// glibc declares these as typedefs for any compiler but gcc, so they are not keywords. `_Complex` goes with them all the same.
const INTERCHANGE_NAMES: [Symbol; 5] =
    [Symbol::FLOAT32, Symbol::FLOAT32X, Symbol::FLOAT64, Symbol::FLOAT64X, Symbol::FLOAT128];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Storage {
    None,
    Typedef,
    Extern,
    Static,
    Auto,
    Register,
}

pub(super) struct Specifiers {
    pub ty: Type,
    pub storage: Storage,
    /// `inline`, `_Noreturn`, `_Thread_local` and `_Alignas` are recorded as attributes too.
    pub attributes: Attributes,
    pub is_constexpr: bool,
    /// The type is to be that of the initialiser; `ty` holds only the qualifiers.
    pub is_inferred: bool,
    pub position: Position,
}

/// The keywords that together name an arithmetic type.
#[derive(Default)]
struct Words {
    base: Option<Type>,
    /// Whether `base` came from a keyword that the others can modify.
    is_basic: bool,
    shorts: u8,
    longs: u8,
    signed: bool,
    unsigned: bool,
    complex: bool,
}

impl Words {
    fn has_modifier(&self) -> bool {
        self.shorts > 0 || self.longs > 0 || self.signed || self.unsigned || self.complex
    }

    fn is_empty(&self) -> bool {
        self.base.is_none() && !self.has_modifier()
    }

    /// The real type that the words name, if they go together.
    fn real_type(&self, types: &Types) -> Option<Type> {
        let has_sign = self.signed || self.unsigned;
        let is_bare_complex = self.complex && !has_sign && self.shorts + self.longs == 0;
        let base = self.base.unwrap_or(if is_bare_complex { Type::DOUBLE } else { Type::INT });
        let signed = match (base, self.shorts, self.longs) {
            _ if self.signed && self.unsigned || self.base.is_some() && !self.is_basic => return None,
            (Type::CHAR, 0, 0) if !has_sign => return Some(base),
            (_, 0, 0) if types.is_float(base) && !has_sign => return Some(base),
            (_, 0, 0) if types.precise_width(base).is_some() && !self.complex => base,
            (Type::DOUBLE, 0, 1) if !has_sign => return Some(Type::LONG_DOUBLE),
            (Type::CHAR, 0, 0) => Type::SIGNED_CHAR,
            (Type::INT | Type::INT128, 0, 0) => base,
            (Type::INT, 1, 0) => Type::SHORT,
            (Type::INT, 0, 1) => Type::LONG,
            (Type::INT, 0, 2) => Type::LONG_LONG,
            _ => return None,
        };
        Some(if self.unsigned { signed.to_unsigned() } else { signed })
    }
}

pub(super) fn qualifier(kind: T) -> Option<Qualifiers> {
    match kind {
        T::Const => Some(Qualifiers::CONST),
        T::Volatile => Some(Qualifiers::VOLATILE),
        T::Restrict => Some(Qualifiers::RESTRICT),
        T::Atomic => Some(Qualifiers::ATOMIC),
        _ => None,
    }
}

fn basic_type(kind: T) -> Option<Type> {
    match kind {
        T::Void => Some(Type::VOID),
        T::Bool => Some(Type::BOOL),
        T::Char => Some(Type::CHAR),
        T::Int => Some(Type::INT),
        T::Int128 => Some(Type::INT128),
        T::Float => Some(Type::FLOAT),
        T::Double => Some(Type::DOUBLE),
        T::Float16 => Some(Type::FLOAT16),
        T::Float128 => Some(Type::FLOAT128),
        _ => None,
    }
}

impl Parser<'_> {
    /// Declares the type names that need no header.
    pub(super) fn declare_builtin_types(&mut self) {
        let target = self.options.target;
        let members = target.va_member_names.iter().zip(target.info.va_list.iter()).map(|(name, member)| Member {
            name: Some(self.intern(name)),
            ty: if member.ty() == luffer_ir::PTR {
                Type::VOID_POINTER
            } else if target.va_list_is_array {
                Type::UNSIGNED
            } else {
                Type::INT
            },
            width: None,
            align: None,
            packed: false,
        });
        let members: Vec<Member> = members.collect();
        let (name, types) = (self.intern("__va_list_tag"), &mut self.unit.types);
        let tag = types.new_record(Some(name), false);
        _ = types.complete_record(tag, &members, Packing::default());
        self.va_list = if target.va_list_is_array { types.array(tag, Length::Fixed(1)) } else { tag };
        let extended = (target.info.long_double == luffer_ir::F80).then_some(("__float80", Type::LONG_DOUBLE));
        for (name, ty) in
            [("__builtin_va_list", self.va_list), ("__int128_t", Type::INT128), ("__uint128_t", Type::UNSIGNED_INT128)]
                .into_iter()
                .chain(extended)
        {
            let name = self.intern(name);
            self.scopes.declare(name, Meaning::Typedef(ty));
        }
        let (name, ty) = (self.intern("__fp16"), self.unit.types.stored_half());
        self.scopes.declare(name, Meaning::Typedef(ty));
        let types = [Type::FLOAT, Type::DOUBLE, Type::DOUBLE, Type::LONG_DOUBLE, self.types().quad()];
        INTERCHANGE_NAMES.into_iter().zip(types).for_each(|(name, ty)| self.scopes.declare(name, Meaning::Typedef(ty)));
    }

    #[inline]
    pub(super) fn is_interchange_name(&self, name: Symbol) -> bool {
        (Symbol::FLOAT32..=Symbol::FLOAT128).contains(&name)
    }

    /// Whether a token can start a type name.
    #[inline]
    #[rustfmt::skip]
    pub(super) fn starts_type(&self, token: Token) -> bool {
        match token.kind {
            T::Identifier => matches!(self.scopes.meaning(token.symbol), Meaning::Typedef(_)),
            T::Void | T::Bool | T::Char | T::Short | T::Int | T::Long | T::Int128 | T::Float | T::Double | T::Signed
            | T::Unsigned | T::Complex | T::Struct | T::Union | T::Enum | T::Typeof | T::TypeofUnqual | T::Const
            | T::Volatile | T::Restrict | T::Atomic | T::Attribute | T::Alignas | T::BitInt | T::Float16 | T::Float128
            | T::Imaginary | T::AutoType => true,
            _ => false,
        }
    }

    #[inline]
    pub(super) fn starts_declaration(&self, token: Token) -> bool {
        use T::*;
        self.starts_type(token)
            || matches!(
                token.kind,
                Typedef | Extern | Static | Auto | Register | ThreadLocal | Inline | Noreturn | Constexpr
            )
    }

    /// Parses specifiers, after any `attributes` that came before them.
    pub(super) fn specifiers(&mut self, attributes: Attributes) -> Parsed<Specifiers> {
        let position = self.token.position;
        let mut result = Specifiers {
            ty: Type::INT,
            storage: Storage::None,
            attributes,
            is_constexpr: false,
            is_inferred: false,
            position,
        };
        let (mut words, mut qualifiers, mut has_auto) = (Words::default(), Qualifiers::NONE, false);
        loop {
            let token = self.token;
            match token.kind {
                T::Identifier => match self.scopes.meaning(token.symbol) {
                    Meaning::Typedef(ty)
                        if words.complex && words.base.is_none() && self.is_interchange_name(token.symbol) =>
                    {
                        (words.base, words.is_basic) = (Some(ty), true)
                    }
                    _ if !words.is_empty() || result.is_inferred => break,
                    Meaning::Typedef(_) if has_auto && self.peek().kind == T::Equal => break,
                    Meaning::Typedef(ty) => {
                        (words.base, words.is_basic) = (Some(ty), self.is_interchange_name(token.symbol));
                        self.note_name(token);
                    }
                    _ if self.at_unknown_type() => return Err(self.unknown_type()),
                    _ => break,
                },
                T::Short => words.shorts = words.shorts.saturating_add(1).min(9),
                T::Long => words.longs = words.longs.saturating_add(1).min(9),
                T::Signed => words.signed = true,
                T::Unsigned => words.unsigned = true,
                T::Complex => words.complex = true,
                T::Typedef => self.set_storage(&mut result, Storage::Typedef)?,
                T::Extern => self.set_storage(&mut result, Storage::Extern)?,
                T::Static => self.set_storage(&mut result, Storage::Static)?,
                T::Register => self.set_storage(&mut result, Storage::Register)?,
                T::Auto => has_auto = true,
                T::AutoType => result.is_inferred = true,
                T::Constexpr => result.is_constexpr = true,
                T::Inline => result.attributes.flags |= Flags::INLINE,
                T::Noreturn => result.attributes.flags |= Flags::NO_RETURN,
                T::ThreadLocal => result.attributes.flags |= Flags::THREAD_LOCAL,
                T::Extension => {}
                T::Float128 | T::Imaginary if token.kind == T::Imaginary || self.types().quad() != Type::FLOAT128 => {
                    return Err(self.unsupported(token.position, &format!("the type '{}'", token.kind.describe())));
                }
                T::Attribute | T::LeftBracket if self.at_attribute() => {
                    self.attributes(&mut result.attributes)?;
                    continue;
                }
                T::Alignas => {
                    self.alignas(&mut result.attributes)?;
                    continue;
                }
                kind => {
                    let is_qualifier = kind != T::Atomic || self.peek().kind != T::LeftParen;
                    if let Some(more) = qualifier(kind).filter(|_| is_qualifier) {
                        qualifiers = qualifiers | more;
                    } else {
                        let Some(ty) = self.type_specifier()? else { break };
                        if words.base.replace(ty).is_some() {
                            return Err(self
                                .error(token.position, "two types in one declaration; is a ';' missing before this?"));
                        }
                        words.is_basic = basic_type(kind).is_some() || kind == T::BitInt;
                        continue;
                    }
                }
            }
            self.advance();
        }
        result.is_inferred |= has_auto && words.is_empty() && self.is_c23();
        if has_auto && !result.is_inferred {
            self.set_storage(&mut result, Storage::Auto)?;
        }
        let ty = self.named_type(&words, &result)?;
        if self.types().precise_width(ty) == Some(1) && self.types().is_signed(ty) {
            return Err(self.error(position, "a signed '_BitInt' needs at least 2 bits"));
        }
        result.ty = self.unit.types.qualify(ty, qualifiers);
        Ok(result)
    }

    fn named_type(&mut self, words: &Words, specifiers: &Specifiers) -> Parsed<Type> {
        if !words.has_modifier() {
            if words.base.is_none() && !specifiers.is_inferred {
                self.warn(warnings::IMPLICIT_INT, specifiers.position, "no type is given, so 'int' is assumed");
            }
            return Ok(words.base.unwrap_or(Type::INT));
        }
        let real = words
            .real_type(self.types())
            .ok_or_else(|| self.error(specifiers.position, "these type specifiers do not go together"))?;
        Ok(if words.complex { self.unit.types.complex(real) } else { real })
    }

    fn set_storage(&mut self, specifiers: &mut Specifiers, storage: Storage) -> Parsed<()> {
        if specifiers.storage != Storage::None && specifiers.storage != storage {
            return Err(self.error(self.token.position, "a declaration has at most one storage class"));
        }
        specifiers.storage = storage;
        Ok(())
    }

    /// Whether the current name, which is no typedef, stands where only a type can.
    pub(super) fn at_unknown_type(&mut self) -> bool {
        let next = self.peek();
        matches!(next.kind, T::Identifier | T::Star | T::Const)
    }

    #[cold]
    pub(super) fn unknown_type(&mut self) -> Failed {
        let Token { symbol, position, .. } = self.token;
        let types = self.scopes.visible().filter(|(_, meaning)| matches!(meaning, Meaning::Typedef(_)));
        let candidates = types.map(|(symbol, _)| symbol).collect();
        // The variable that this declares should not cause errors of its own.
        self.advance();
        while self.eat(T::Star) {}
        if self.at(T::Identifier) {
            self.scopes.declare(self.token.symbol, Meaning::Broken);
        }
        self.misspelt(position, format!("unknown type name '{}'", self.text(symbol)), symbol, candidates)
    }

    /// Parses a specifier that names a type by itself, if one is next.
    fn type_specifier(&mut self) -> Parsed<Option<Type>> {
        let ty = match self.token.kind {
            T::Struct | T::Union => self.nested(Self::record_specifier)?,
            T::Enum => self.nested(Self::enum_specifier)?,
            T::Typeof | T::TypeofUnqual => {
                let keeps_qualifiers = self.advance().kind == T::Typeof;
                let ty = self.parenthesized(Self::typeof_operand)?;
                if keeps_qualifiers { ty } else { self.unit.types.strip_qualifiers(ty) }
            }
            T::BitInt => {
                let position = self.advance().position;
                let width = u32::try_from(self.parenthesized(Self::count)?).ok();
                let width = width.filter(|width| (1..=MOST_PRECISE_BITS).contains(width)).ok_or_else(|| {
                    self.error(position, format!("the width of a '_BitInt' must be from 1 to {MOST_PRECISE_BITS}"))
                })?;
                self.unit.types.bit_precise(width, true)
            }
            T::Atomic => {
                let position = self.advance().position;
                let ty = self.parenthesized(Self::type_name)?;
                if self.types().is_array(ty) || self.types().is_function(ty) {
                    return Err(self.error(position, format!("{} cannot be atomic", self.show(ty))));
                }
                ty.with(Qualifiers::ATOMIC)
            }
            kind => return Ok(basic_type(kind).inspect(|_| _ = self.advance())),
        };
        Ok(Some(ty))
    }

    fn typeof_operand(&mut self) -> Parsed<Type> {
        if self.starts_type(self.token) {
            return self.type_name();
        }
        let operand = self.expression()?;
        if self.types().is_variably_modified(self.ty(operand)) {
            let evaluated = self.rvalue(operand)?;
            self.lengths.push(evaluated);
        }
        Ok(self.ty(operand))
    }

    fn alignas(&mut self, attributes: &mut Attributes) -> Parsed<()> {
        self.advance();
        let align = self.parenthesized(|parser| {
            if parser.starts_type(parser.token) {
                parser.type_name().map(|ty| parser.types().align(ty))
            } else {
                parser.alignment()
            }
        })?;
        if align > 0 {
            attributes.raise_alignment(align);
        }
        Ok(())
    }
}
