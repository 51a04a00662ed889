//! The specifiers of structures, unions and enumerations.

use super::advice::Subject;
use super::attributes::Attributes;
use super::declarator::{Declarator, Naming};
use super::scope::{Binding, Meaning};
use super::specifiers::Storage;
use super::{Parsed, Parser};
use crate::ast::{Flags, WideId};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{LayoutError, Member, Packing, Type, Types};

/// How many earlier records a definition is compared with, of those that have its tag and its members' names.
const MOST_COMPARED: usize = 64;

/// In C23, the types that have been defined, by their tag and the names and values in them.
pub(super) type DefinedTags = hashbrown::HashMap<(Symbol, Vec<(Option<Symbol>, i128)>), Vec<Type>>;

impl Parser<'_> {
    /// Makes a type that has just been defined the same as an earlier one like it. A redefinition must have one.
    fn unify_definition(
        &mut self,
        (tag, ty): (Token, Type),
        contents: Vec<(Option<Symbol>, i128)>,
        redefined: Option<Type>,
    ) -> Parsed<()> {
        let (earlier, types) = (self.defined_tags.entry((tag.symbol, contents)).or_default(), &mut self.unit.types);
        let is_unified = earlier.iter().rev().take(MOST_COMPARED).any(|&other| match types.is_record(ty) {
            true => types.unify_records(ty, other),
            false => types.standard(ty) == types.standard(other) && types.unify(ty, other, |_| true),
        });
        earlier.extend((!is_unified).then_some(ty));
        match redefined.filter(|&old| types.base(old) != types.base(ty)) {
            Some(old) => {
                Err(self.error(tag.position, format!("redefinition of {} with other contents", self.show(old))))
            }
            None => Ok(()),
        }
    }

    /// The type that a tag names, declared now if there is none. `keyword` is `struct`, `union` or `enum`.
    fn tagged_type(&mut self, keyword: T, tag: Option<Token>) -> Parsed<Type> {
        let declares = self.at(T::LeftBrace) || self.at(T::Semicolon);
        let known =
            tag.and_then(|tag| if declares { self.scopes.tag_here(tag.symbol) } else { self.scopes.tag(tag.symbol) });
        if let (Some(ty), Some(tag)) = (known, tag) {
            let was =
                self.types().record(ty).map_or(T::Enum, |record| if record.is_union { T::Union } else { T::Struct });
            if was != keyword {
                return Err(self.error(
                    tag.position,
                    format!("'{}' is already the tag of {}", self.text(tag.symbol), self.show(ty)),
                ));
            }
            if !declares && self.scopes.may_be_deprecated(tag.symbol) {
                self.note_use(Subject::Tag(ty), tag);
            }
            return Ok(ty);
        }
        if tag.is_none() && !self.at(T::LeftBrace) {
            return Err(self.expected("a tag or '{'"));
        }
        let name = tag.map(|tag| tag.symbol);
        let types = &mut self.unit.types;
        let ty = if keyword == T::Enum { types.enumeration(name) } else { types.new_record(name, keyword == T::Union) };
        if let Some(name) = name {
            self.scopes.bind(name, Binding::Tag(Some(ty)));
        }
        Ok(ty)
    }

    pub(super) fn record_specifier(&mut self) -> Parsed<Type> {
        let keyword = self.advance();
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let tag = self.at(T::Identifier).then(|| self.advance());
        let mut ty = self.tagged_type(keyword.kind, tag)?;
        let (name, uses) = (tag.map(|tag| tag.symbol), self.advices.uses.len());
        if !self.at(T::LeftBrace) {
            self.advise(Subject::Tag(ty), name, &attributes);
            return Ok(ty);
        }
        let position = tag.unwrap_or(keyword).position;
        let redefined = Some(ty).filter(|&ty| self.is_c23() && self.types().is_complete(ty));
        if redefined.is_some() {
            ty = self.unit.types.new_record(name, keyword.kind == T::Union);
        }
        if self.unit.types.record_mut(ty).is_some_and(|record| std::mem::replace(&mut record.defined, true)) {
            return Err(self.error(position, format!("redefinition of {}", self.show(ty))));
        }
        self.open_brace()?;
        let mut members = Vec::new();
        while !self.at(T::RightBrace) && !self.at(T::End) && !self.must_stop() {
            if !self.recovering(|parser| parser.member_declaration(&mut members, ty)) {
                self.damaged_records.push(ty);
            }
        }
        let most_member_align = self.pragmas.pack.or(self.options.pack);
        self.close_brace()?;
        self.attributes(&mut attributes)?;
        let packing =
            Packing { packed: attributes.flags.has(Flags::PACKED), align: attributes.align, most_member_align };
        self.unit.types.complete_record(ty, &members, packing).map_err(|error| match error {
            LayoutError::TooLarge => self.error(position, format!("{} is too large", self.show(ty))),
            LayoutError::Duplicate(name) => self.error(position, format!("duplicate member '{}'", self.text(name))),
        })?;
        self.check_depth(self.types().depth(ty))?;
        if attributes.flags.has(Flags::BIG_ENDIAN) {
            self.make_big_endian(ty, position)?;
        }
        if let Some(tag) = tag.filter(|_| self.is_c23()) {
            self.unify_definition((tag, ty), members.iter().map(|member| (member.name, 0)).collect(), redefined)?;
        }
        self.apply_record_flags(ty, attributes.flags);
        self.advise(Subject::Tag(ty), name, &attributes);
        self.excuse_uses(uses, |_| Some(Subject::Tag(ty)));
        Ok(ty)
    }

    fn make_big_endian(&mut self, ty: Type, position: Position) -> Parsed<()> {
        let types = &mut self.unit.types;
        let is_irregular = |ty: Type| {
            ty.is_atomic() || types.value_type(types.component(ty)) == Some(luffer_ir::F80) || types.is_wide(ty)
        };
        if let Some(member) =
            types.fields(ty).iter().map(|field| types.innermost(field.ty)).find(|&it| is_irregular(it))
        {
            return Err(self.unsupported(position, &format!("a big-endian member of type {}", self.show(member))));
        }
        types.has_big_endian = true;
        types.record_mut(ty).into_iter().for_each(|record| record.is_big_endian = true);
        Ok(())
    }

    pub(super) fn apply_record_flags(&mut self, ty: Type, flags: Flags) {
        if let Some(record) = self.unit.types.record_mut(ty) {
            record.transparent |= record.is_union && flags.has(Flags::TRANSPARENT_UNION);
            record.may_alias |= flags.has(Flags::MAY_ALIAS);
        }
    }

    fn member_declaration(&mut self, members: &mut Vec<Member>, record: Type) -> Parsed<()> {
        let (in_union, uses) = (self.types().record(record).is_some_and(|it| it.is_union), self.advices.uses.len());
        while self.eat(T::Extension) {}
        match self.token.kind {
            T::Semicolon => return self.expect(T::Semicolon).map(drop),
            T::StaticAssert => return self.static_assertion(),
            T::Identifier | T::LeftBracket => {}
            _ if !self.starts_declaration(self.token) => return Err(self.expected("a member or '}'")),
            _ => {}
        }
        let is_typedef_name = self.at(T::Identifier);
        let specifiers = self.specifiers(Attributes::default())?;
        if specifiers.storage != Storage::None || specifiers.is_inferred {
            return Err(self.error(specifiers.position, "a member cannot have a storage class"));
        }
        if self.eat(T::Semicolon) {
            let is_plain = |tag: Option<Symbol>| !is_typedef_name && tag.is_none();
            if self
                .types()
                .record(specifiers.ty)
                .is_some_and(|it| self.options.unnamed_tagged_members || is_plain(it.tag))
            {
                if !self.types().is_complete(specifiers.ty) {
                    let message = format!("a member cannot have the incomplete type {}", self.show(specifiers.ty));
                    return Err(self.error(specifiers.position, message));
                }
                let (align, packed) = (specifiers.attributes.align, specifiers.attributes.flags.has(Flags::PACKED));
                members.push(Member { name: None, ty: specifiers.ty, width: None, align, packed });
            }
            return Ok(());
        }
        loop {
            let naming = if self.at(T::Colon) { Naming::Abstract } else { Naming::Named };
            let mut declarator = self.declarator(&specifiers, naming)?;
            let width = if self.eat(T::Colon) { Some(self.bit_field_width(&declarator)?) } else { None };
            self.attributes(&mut declarator.attributes)?;
            let Declarator { name, ty, position, attributes, .. } = declarator;
            let subject = Subject::Member(record, name.unwrap_or(Symbol::EMPTY));
            self.advise(subject, name, &attributes);
            self.excuse_uses(uses, |_| Some(subject));
            if !in_union && members.last().is_some_and(|last| self.types().is_flexible(last.ty)) {
                return Err(self.error(position, "no member may follow a flexible array member"));
            }
            if self.types().is_variably_modified(ty) {
                return Err(self.unsupported(position, "a member whose type has a variable length"));
            }
            if self.types().size(ty).is_none() && !self.types().is_flexible(ty) {
                return Err(self.error(position, format!("a member cannot have the incomplete type {}", self.show(ty))));
            }
            members.push(Member {
                name,
                ty,
                width,
                align: attributes.align,
                packed: attributes.flags.has(Flags::PACKED),
            });
            if !self.eat(T::Comma) {
                return if self.at(T::RightBrace) { Ok(()) } else { self.expect(T::Semicolon).map(drop) };
            }
        }
    }

    fn bit_field_width(&mut self, declarator: &Declarator) -> Parsed<u16> {
        let (position, ty) = (self.token.position, declarator.ty);
        let width = self.count()?;
        if !self.types().is_integer(ty) || ty.is_atomic() {
            return Err(self.error(declarator.position, format!("a bit-field cannot have the type {}", self.show(ty))));
        }
        let most = if self.types().standard(ty) == Type::BOOL { 1 } else { self.types().bits(ty) };
        if width > most.into() {
            return Err(self.error(position, format!("a bit-field of type {} has at most {most} bits", self.show(ty))));
        }
        if width == 0 && declarator.name.is_some() {
            return Err(self.error(position, "a bit-field of no width cannot have a name"));
        }
        Ok(width as u16)
    }

    pub(super) fn enum_specifier(&mut self) -> Parsed<Type> {
        let keyword = self.advance();
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let tag = self.at(T::Identifier).then(|| self.advance());
        let position = tag.unwrap_or(keyword).position;
        let fixed = self.fixed_underlying_type()?;
        let mut ty = self.tagged_type(T::Enum, tag)?;
        let redefined = Some(ty).filter(|&ty| self.is_c23() && self.at(T::LeftBrace) && self.types().is_listed(ty));
        if redefined.is_some() {
            // The enumerators are declared again only to be compared.
            ty = self.unit.types.enumeration(tag.map(|tag| tag.symbol));
            self.scopes.push();
        }
        let was_complete = self.types().is_complete(ty);
        match fixed {
            Some(fixed) if was_complete && self.types().standard(ty) != self.types().standard(fixed) => {
                return Err(self.error(position, format!("{} already has another underlying type", self.show(ty))));
            }
            Some(fixed) => self.unit.types.complete_enumeration(ty, fixed),
            None if was_complete && self.at(T::LeftBrace) => {
                return Err(self.error(position, format!("redefinition of {}", self.show(ty))));
            }
            None => {}
        }
        if self.at(T::LeftBrace) {
            let enumerators = self.enumerators(fixed.map(|_| ty))?;
            if self.options.locations {
                self.unit
                    .names
                    .enumerators
                    .insert(ty, enumerators.iter().map(|each| (each.0, each.2 as i64)).collect());
            }
            self.attributes(&mut attributes)?;
            self.advise(Subject::Tag(ty), tag.map(|tag| tag.symbol), &attributes);
            if fixed.is_none() {
                self.complete_enumeration(ty, &enumerators, &attributes)?;
            }
            if attributes.flags.has(Flags::MAY_ALIAS) {
                self.unit.types.let_alias(ty);
            }
            if let Some(tag) = tag.filter(|_| self.is_c23()) {
                redefined.inspect(|_| self.scopes.pop());
                let mut contents: Vec<_> = enumerators.iter().map(|each| (Some(each.0), each.2)).collect();
                contents.sort_unstable();
                self.unit.types.note_listed(ty);
                self.unify_definition((tag, ty), contents, redefined)?;
            }
        }
        Ok(ty)
    }

    fn fixed_underlying_type(&mut self) -> Parsed<Option<Type>> {
        // In a `_Generic` association or a bit-field, an expression follows the colon.
        let next = if self.at(T::Colon) { self.peek() } else { return Ok(None) };
        if !self.starts_type(next) {
            return Ok(None);
        }
        self.advance();
        let ty = self.specifiers(Attributes::default())?.ty;
        if !self.types().is_integer(ty) || self.types().precise_width(ty).is_some() {
            return Err(self.error(
                next.position,
                format!("the underlying type {} is not an integer type that an enumeration can have", self.show(ty)),
            ));
        }
        Ok(Some(ty))
    }

    /// Parses and declares the enumerators, and returns each with its value.
    fn enumerators(&mut self, fixed: Option<Type>) -> Parsed<Vec<(Symbol, WideId, i128)>> {
        self.open_brace()?;
        let mut enumerators = Vec::new();
        let (mut value, mut ty) = (-1i128, Type::INT);
        while !self.at(T::RightBrace) || enumerators.is_empty() {
            let name = self.expect(T::Identifier)?;
            let (mut attributes, uses) = (Attributes::default(), self.advices.uses.len());
            self.attributes(&mut attributes)?;
            (value, ty) = if self.eat(T::Equal) {
                self.integer_constant()?
            } else {
                (
                    value
                        .checked_add(1)
                        .ok_or_else(|| self.error(name.position, "this enumerator's value is too large"))?,
                    ty,
                )
            };
            let mut candidates = [Type::INT, self.types().promote(ty), Type::LONG, Type::UNSIGNED_LONG].into_iter();
            let holds =
                |ty: &Type| self.types().can_hold(*ty, value) && (self.types().bytes(*ty) <= 8 || fixed.is_some());
            ty = if fixed.is_some() { fixed.filter(holds) } else { candidates.find(holds) }.ok_or_else(|| {
                self.error(name.position, format!("the value {value} does not fit in the type of its enumeration"))
            })?;
            self.check_new_name(name.symbol, name.position)?;
            let bits = self.unit.add(self.types().truncate(ty, value as u128));
            self.scopes.declare(name.symbol, Meaning::Enumerator(bits, ty));
            self.advise(Subject::Enumerator(bits), Some(name.symbol), &attributes);
            self.excuse_uses(uses, |_| Some(Subject::Enumerator(bits)));
            enumerators.push((name.symbol, bits, value));
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.close_brace()?;
        Ok(enumerators)
    }

    /// Chooses the underlying type, as GCC does, and gives it to the enumerators that `int` cannot hold.
    /// In C23, if there is one such, all the others get it too.
    fn complete_enumeration(
        &mut self,
        ty: Type,
        enumerators: &[(Symbol, WideId, i128)],
        attributes: &Attributes,
    ) -> Parsed<()> {
        let values = || enumerators.iter().map(|enumerator| enumerator.2);
        let signed = values().any(|value| value < 0);
        let sizes = &[1, 2, 4, 8][if attributes.flags.has(Flags::PACKED) { 0 } else { 2 }..];
        let mut candidates = sizes.iter().filter_map(|&size| Types::integer_of_size(size, signed));
        let underlying =
            candidates.find(|&ty| values().all(|value| self.types().can_hold(ty, value))).unwrap_or(Type::LONG);
        let underlying = self.retype(underlying, attributes)?;
        self.unit.types.complete_enumeration(ty, underlying);
        let is_wide = |value: i128| i32::try_from(value).is_err();
        let are_all_retyped = self.is_c23() && values().any(is_wide);
        for &(name, bits, value) in enumerators.iter().filter(|enumerator| are_all_retyped || is_wide(enumerator.2)) {
            self.unit[bits] = self.types().truncate(ty, value as u128);
            self.scopes.redefine(name, Meaning::Enumerator(bits, ty));
        }
        Ok(())
    }

    /// Fails if the innermost scope has declared the name already.
    #[inline]
    pub(super) fn check_new_name(&mut self, name: Symbol, position: Position) -> Parsed<()> {
        let earlier = match self.scopes.meaning_here(name) {
            Meaning::Unknown | Meaning::Broken | Meaning::Intrinsic(_) => return Ok(()),
            Meaning::Local(local) => self.unit[local].position,
            Meaning::Global(global) => self.unit[global].position,
            Meaning::Typedef(_) | Meaning::Enumerator(..) => Position::NONE,
        };
        Err(self.conflict(position, format!("redefinition of '{}'", self.text(name)), earlier))
    }
}
