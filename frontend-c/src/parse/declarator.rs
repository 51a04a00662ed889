//! Declarators, parameter lists and type names.
//!
//! A declarator is read from the name outwards, but its type is built from the specifiers inwards. So its parts are
//! pushed on a stack as they are read, and applied as they are popped.

use smallvec::SmallVec;

use super::attributes::Attributes;
use super::scope::{Binding, Meaning};
use super::specifiers::{Specifiers, Storage, qualifier};
use super::{Parsed, Parser};
use crate::ast::{Expr, Flags, Local, LocalId};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::TokenKind as T;
use crate::types::{Kind, Length, MAX_SIZE, Prototype, Qualifiers, Signature, Type};

pub(super) enum Derivation {
    Pointer(Qualifiers),
    /// The qualifiers are those in the brackets of a parameter.
    Array(Length, Qualifiers, Position),
    Function(Parameters, Position),
}

pub(super) struct Parameters {
    pub locals: SmallVec<[LocalId; 6]>,
    pub prototype: Prototype,
    /// What a definition evaluates on entry, for the lengths of arrays.
    pub lengths: Vec<Expr>,
    /// The tags and enumerators that the list declares, which a definition's body can see.
    pub others: Vec<(Symbol, Binding)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Named,
    Abstract,
    /// A parameter, whose name is optional.
    Parameter,
}

pub(super) struct Declarator {
    pub name: Option<Symbol>,
    pub position: Position,
    pub ty: Type,
    /// Those of the specifiers, and its own.
    pub attributes: Attributes,
    /// Present if it declares a function by writing out the parameters.
    pub parameters: Option<Parameters>,
}

impl Parser<'_> {
    pub(super) fn type_name(&mut self) -> Parsed<Type> {
        if !self.starts_type(self.token) {
            return Err(if self.at(T::Identifier) { self.unknown_type() } else { self.expected("a type") });
        }
        let specifiers = self.specifiers(Attributes::default())?;
        if specifiers.storage != Storage::None || specifiers.is_inferred {
            return Err(self.error(specifiers.position, "a type name cannot have a storage class"));
        }
        let Declarator { ty, attributes, .. } = self.declarator(&specifiers, Naming::Abstract)?;
        Ok(if attributes.align.is_some() { self.unit.types.variant(ty, attributes.align, false) } else { ty })
    }

    /// Parses a declarator, and the assembly name and attributes after it.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers, naming: Naming) -> Parsed<Declarator> {
        let attributes = specifiers.attributes.clone();
        let mut result =
            Declarator { name: None, position: self.token.position, ty: specifiers.ty, attributes, parameters: None };
        let start = self.derivations.len();
        self.derivations_of(&mut result, naming)?;
        if naming == Naming::Named && self.eat(T::Asm) {
            result.attributes.extras().assembly_name = Some(self.parenthesized(Self::string_text)?);
        }
        self.attributes(&mut result.attributes)?;
        let mut ty = self.retype(specifiers.ty, &result.attributes)?;
        let mut bracketed = Qualifiers::NONE;
        while self.derivations.len() > start
            && let Some(derivation) = self.derivations.pop()
        {
            (result.parameters, bracketed) = (None, Qualifiers::NONE);
            ty = match derivation {
                // The attribute may be meant for any of the declarator's types, and harms none.
                Derivation::Pointer(qualifiers) if result.attributes.flags.has(Flags::MAY_ALIAS) => {
                    let pointer = self.unit.types.pointer(ty);
                    self.unit.types.variant(pointer, None, true).with(qualifiers)
                }
                Derivation::Pointer(qualifiers) => self.unit.types.pointer(ty).with(qualifiers),
                Derivation::Array(length, qualifiers, position) => {
                    bracketed = qualifiers;
                    self.array_of(ty, length, position)?
                }
                Derivation::Function(parameters, position) => {
                    self.function_returning(ty, result.parameters.insert(parameters), position)?
                }
            };
            self.check_depth(self.types().depth(ty))?;
        }
        if result.attributes.flags.has(Flags::WINDOWS_CONVENTION) {
            ty = self.with_windows_convention(ty, result.position)?;
        }
        result.ty = match self.types().kind(ty) {
            Kind::Array(element, _) if naming == Naming::Parameter => self.unit.types.pointer(element).with(bracketed),
            Kind::Function(_) if naming == Naming::Parameter => self.unit.types.pointer(ty),
            _ => ty,
        };
        Ok(result)
    }

    pub(super) fn array_of(&mut self, element: Type, length: Length, position: Position) -> Parsed<Type> {
        if !self.types().is_complete(element) {
            return Err(self.error(
                position,
                format!("an array cannot have elements of the incomplete type {}", self.show(element)),
            ));
        }
        if let Length::Fixed(count) = length
            && count.saturating_mul(self.types().bytes(element)) > MAX_SIZE
        {
            return Err(self.error(position, "the array is too large"));
        }
        Ok(self.unit.types.array(element, length))
    }

    fn function_returning(&mut self, result: Type, parameters: &Parameters, position: Position) -> Parsed<Type> {
        if self.types().is_array(result) || self.types().is_function(result) {
            return Err(self.error(position, format!("a function cannot return {}", self.show(result))));
        }
        let declared = parameters.locals.iter().filter(|_| parameters.prototype != Prototype::Absent);
        let types = declared.map(|&local| self.unit[local].ty.unqualified()).collect();
        Ok(self.unit.types.function(Signature {
            result: result.unqualified(),
            parameters: types,
            prototype: parameters.prototype,
            convention: Default::default(),
        }))
    }

    fn qualifier_list(&mut self, attributes: &mut Attributes) -> Parsed<Qualifiers> {
        let mut qualifiers = Qualifiers::NONE;
        loop {
            self.attributes(attributes)?;
            let Some(more) = qualifier(self.token.kind) else { return Ok(qualifiers) };
            qualifiers = qualifiers | more;
            self.advance();
        }
    }

    fn derivations_of(&mut self, result: &mut Declarator, naming: Naming) -> Parsed<()> {
        let mut pointers = SmallVec::<[Qualifiers; 8]>::new();
        self.attributes(&mut result.attributes)?;
        while self.eat(T::Star) {
            pointers.push(self.qualifier_list(&mut result.attributes)?);
        }
        if self.at(T::Identifier) && naming != Naming::Abstract {
            let name = self.advance();
            (result.name, result.position) = (Some(name.symbol), name.position);
        } else if self.at(T::LeftParen) {
            let position = self.advance().position;
            self.attributes(&mut result.attributes)?;
            let starts_parameters =
                self.at(T::RightParen) || self.at(T::Ellipsis) || self.starts_declaration(self.token);
            if naming != Naming::Named && starts_parameters {
                self.function_suffix(position)?;
            } else {
                self.nested(|parser| parser.derivations_of(result, naming))?;
                self.expect(T::RightParen)?;
            }
        } else if naming == Naming::Named {
            return Err(self.expected("a name"));
        }
        loop {
            let kind = self.token.kind;
            match kind {
                T::LeftBracket if self.at_attribute() => self.attributes(&mut result.attributes)?,
                T::LeftBracket => self.nested(Self::array_suffix)?,
                T::LeftParen => {
                    let position = self.advance().position;
                    self.function_suffix(position)?;
                }
                _ => break,
            }
        }
        pointers.iter().rev().for_each(|&qualifiers| self.derivations.push(Derivation::Pointer(qualifiers)));
        Ok(())
    }

    fn array_suffix(&mut self) -> Parsed<()> {
        let position = self.advance().position;
        self.eat(T::Static);
        let qualifiers = self.qualifier_list(&mut Attributes::default())?;
        self.eat(T::Static);
        let length = if self.at(T::RightBracket) {
            Length::Unknown
        } else if self.at(T::Star) && self.peek().kind == T::RightBracket {
            self.advance();
            Length::Variable(self.unit.add(Local::new(None, Type::SIZE, position)))
        } else {
            self.array_length()?
        };
        self.expect(T::RightBracket)?;
        self.derivations.push(Derivation::Array(length, qualifiers, position));
        Ok(())
    }

    fn array_length(&mut self) -> Parsed<Length> {
        let length = self.value()?;
        if !self.types().is_integer(self.ty(length)) {
            return Err(self.bad_type(length, "the length of an array must be an integer, not %"));
        }
        let position = self.unit[length].position;
        match self.unit.evaluate_integer(length) {
            Some(..0) => Err(self.error(position, "the length of an array is negative")),
            Some(count) => Ok(Length::Fixed(count.try_into().unwrap_or(u64::MAX))),

            None => {
                let length = self.convert(length, Type::SIZE);
                let (local, assignment) = self.temporary(length);
                self.lengths.push(assignment);
                Ok(Length::Variable(local))
            }
        }
    }

    /// Parses a parameter list, after its opening parenthesis.
    fn function_suffix(&mut self, position: Position) -> Parsed<()> {
        let mut parameters = Parameters {
            locals: SmallVec::new(),
            prototype: Prototype::Fixed,
            lengths: Vec::new(),
            others: Vec::new(),
        };
        let lengths = self.lengths.len();
        self.scopes.push();
        if self.at(T::RightParen) {
            parameters.prototype = if self.is_c23() { Prototype::Fixed } else { Prototype::Absent };
        } else if self.at(T::Identifier) && !self.starts_type(self.token) && !self.at_unknown_type() {
            parameters.prototype = Prototype::Absent;
            while parameters.locals.is_empty() || self.eat(T::Comma) {
                let name = self.expect(T::Identifier)?;
                parameters.locals.push(self.declare_local(Some(name.symbol), Type::INT, name.position)?);
            }
        } else {
            self.nested(|parser| parser.parameter_declarations(&mut parameters))?;
        }
        self.expect(T::RightParen)?;
        parameters.lengths.extend(self.lengths.drain(lengths..));
        let is_parameter = |binding: &Binding| matches!(binding, Binding::Ordinary(Meaning::Local(_)));
        parameters.others.extend(self.scopes.innermost().filter(|(_, binding)| !is_parameter(binding)));
        self.scopes.pop();
        self.derivations.push(Derivation::Function(parameters, position));
        Ok(())
    }

    fn parameter_declarations(&mut self, parameters: &mut Parameters) -> Parsed<()> {
        loop {
            if self.eat(T::Ellipsis) {
                parameters.prototype = Prototype::Variadic;
                return Ok(());
            }
            if !self.starts_declaration(self.token) && !self.at_attribute() {
                return Err(if self.at(T::Identifier) { self.unknown_type() } else { self.expected("a parameter") });
            }
            let specifiers = self.specifiers(Attributes::default())?;
            if !matches!(specifiers.storage, Storage::None | Storage::Register) || specifiers.is_inferred {
                return Err(self.error(specifiers.position, "the only storage class of a parameter is 'register'"));
            }
            let Declarator { name, position, ty, attributes, .. } = self.declarator(&specifiers, Naming::Parameter)?;
            if self.types().is_void(ty) {
                let is_alone = name.is_none() && parameters.locals.is_empty() && self.at(T::RightParen);
                return if is_alone {
                    Ok(())
                } else {
                    Err(self.error(position, "a parameter cannot have the type 'void'"))
                };
            }
            let local = self.declare_local(name, ty, position)?;
            self.describe_local(local, &specifiers, &attributes);
            parameters.locals.push(local);
            if !self.eat(T::Comma) {
                return Ok(());
            }
        }
    }
}
