//! clang's `overloadable`: several functions of one name, of which the arguments of a call choose one.
//!
//! The name always means the latest of them, until it is called. Each has the symbol that it would have in C++, but for
//! one that may lack the attribute.

use super::declarator::Declarator;
use super::scope::Meaning;
use super::{Parsed, Parser};
use crate::ast::{Expr, ExprKind, Flags, GlobalId};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::{Kind, Length, Prototype, Type};

/// How much an argument changes on its way to a parameter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    None,
    Qualifiers,
    Promotion,
    Conversion,
    Mismatch,
    Ellipsis,
}

/// The codes of the standard types in a mangled name, in the order of their table.
const CODES: [&str; 21] =
    ["v", "b", "c", "a", "h", "s", "t", "i", "j", "l", "m", "x", "y", "n", "o", "DF16_", "f", "d", "e", "g", "Dn"];

impl Parser<'_> {
    /// Before a function is declared, makes its name mean the overload that it is, or nothing if it is a new one.
    #[inline]
    pub(super) fn select_overload(&mut self, name: Symbol, declarator: &Declarator) {
        let is_marked = declarator.attributes.flags.has(Flags::OVERLOADABLE);
        if !is_marked && (self.overloads.is_empty() || !self.overloads.contains_key(&name))
            || !self.types().is_function(declarator.ty)
        {
            return;
        }
        let plain = self.scopes.linked(name).filter(|&global| self.types().is_function(self.unit[global].ty));
        let (types, others) =
            (&self.unit.types, self.overloads.entry(name).or_insert_with(|| plain.into_iter().collect()));
        let parameters = |ty| types.signature(ty).map_or(&[][..], |signature| &signature.parameters);
        let is_same = |&other: &GlobalId| {
            let (ours, theirs) = (parameters(declarator.ty), parameters(self.unit[other].ty));
            !is_marked && !self.unit[other].flags.has(Flags::OVERLOADABLE)
                || ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(&a, &b)| types.compatible(a, b))
        };
        if let Some(latest) = plain {
            *self.scopes.linked(name) = others.iter().copied().find(is_same);
            if matches!(self.scopes.meaning_here(name), Meaning::Global(global) if others.contains(&global) || global == latest)
            {
                self.scopes.redefine(name, Meaning::Unknown);
            }
        }
    }

    /// Once a function is declared, counts it among those of its name.
    #[inline]
    pub(super) fn note_overload(&mut self, name: Symbol, function: GlobalId) {
        let Some(others) = (!self.overloads.is_empty()).then(|| self.overloads.get_mut(&name)).flatten() else {
            return;
        };
        others.extend((!others.contains(&function)).then_some(function));
        self.unit[function].flags |= Flags::OVERLOADED;
        if self.unit[function].flags.has(Flags::OVERLOADABLE) {
            let mut mangled = format!("_Z{}{}", self.spelling(name).len(), self.text(name));
            self.mangle_parameters(self.unit[function].ty, &mut mangled, &mut Vec::new());
            self.unit[function].extras.get_or_insert_default().assembly_name.get_or_insert(mangled);
        }
    }

    fn mangle_parameters(&self, function: Type, text: &mut String, seen: &mut Vec<Type>) {
        let Some(signature) = self.types().signature(function) else { return };
        signature.parameters.iter().for_each(|&ty| self.mangle(ty, text, seen));
        match signature.prototype {
            Prototype::Variadic => text.push('z'),
            _ if signature.parameters.is_empty() => text.push('v'),
            _ => {}
        }
    }

    /// Spells a type as the Itanium ABI does. One that has been `seen` is given by its place there.
    fn mangle(&self, ty: Type, text: &mut String, seen: &mut Vec<Type>) {
        let (types, base) = (self.types(), self.types().base(ty));
        let ty = base.with(ty.qualifiers());
        if let Some(code) = CODES.get(ty.index()).filter(|_| ty == base) {
            return *text += code;
        }
        if let Some(place) = seen.iter().position(|&other| other == ty) {
            let higher = std::iter::successors(place.checked_sub(1), |rest| Some(rest / 36).filter(|&rest| rest > 0));
            let digits: Vec<char> = higher.filter_map(|rest| char::from_digit(rest as u32 % 36, 36)).collect();
            return *text += &format!("S{}_", digits.iter().rev().collect::<String>().to_uppercase());
        }
        let letters =
            [(ty.is_atomic(), "U7_Atomic"), (ty.is_restrict(), "r"), (ty.is_volatile(), "V"), (ty.is_const(), "K")];
        let (prefix, inner) = match types.kind(ty) {
            _ if ty != base => (letters.iter().filter(|it| it.0).map(|it| it.1).collect(), Some(base)),
            Kind::Pointer(pointee) => ("P".into(), Some(pointee)),
            Kind::Complex(part) => ("C".into(), Some(part)),
            Kind::Vector(lane, count) => (format!("Dv{count}_"), Some(lane)),
            Kind::Array(element, Length::Fixed(count)) => (format!("A{count}_"), Some(element)),
            Kind::Array(element, _) => ("A_".into(), Some(element)),
            Kind::Function(_) => ("F".into(), types.signature(ty).map(|signature| signature.result)),
            _ if let Some(width) = types.precise_width(ty) => {
                (format!("D{}{width}_", if types.is_signed(ty) { 'B' } else { 'U' }), None)
            }
            _ => {
                let name = types.tag(ty).flatten().or_else(|| self.first_typedef_of(ty));
                let name = name.map_or(format!("$_{}", ty.index()), |name| self.text(name));
                (format!("{}{name}", name.len()), None)
            }
        };
        *text += &prefix;
        inner.inspect(|&inner| self.mangle(inner, text, seen));
        if types.is_function(ty) {
            self.mangle_parameters(ty, text, seen);
            text.push('E');
        }
        seen.push(ty);
    }

    fn first_typedef_of(&self, ty: Type) -> Option<Symbol> {
        self.scopes.visible().find(|it| matches!(it.1, Meaning::Typedef(named) if named == ty)).map(|it| it.0)
    }

    /// Only a call can choose among several functions.
    #[inline]
    pub(super) fn require_one_function(&mut self, object: Expr) -> Parsed<()> {
        if let ExprKind::Global(global) = self.unit[object].kind
            && self.unit[global].flags.has(Flags::OVERLOADED)
            && self.unit[global].name.is_some_and(|name| self.overloads[&name].len() > 1)
        {
            return Err(self.unsupported(self.unit[object].position, "the address of an overloaded function"));
        }
        Ok(())
    }

    /// The callee that suits every argument at least as well as any other does.
    #[cold]
    pub(super) fn resolve_overload(&mut self, name: Symbol, arguments: &[Expr], at: Position) -> Parsed<Expr> {
        let candidates = self.overloads[&name].iter().filter_map(|&it| Some((it, self.changes(it, arguments)?)));
        let candidates: Vec<(GlobalId, Vec<Change>)> = candidates.collect();
        let beats = |ours: &[Change], theirs: &[Change]| ours != theirs && ours.iter().zip(theirs).all(|(a, b)| a <= b);
        let best = candidates.iter().find(|ours| candidates.iter().all(|it| it.0 == ours.0 || beats(&ours.1, &it.1)));
        let Some(&(function, _)) = best else {
            let count = if candidates.is_empty() { "no" } else { "more than one" };
            return Err(self.error(at, format!("{count} overload of '{}' suits these arguments", self.text(name))));
        };
        self.unit[function].flags |= Flags::REFERENCED;
        Ok(self.node(ExprKind::Global(function), self.unit[function].ty, at))
    }

    fn changes(&self, function: GlobalId, arguments: &[Expr]) -> Option<Vec<Change>> {
        let signature = self.types().signature(self.unit[function].ty)?;
        let change = |(index, &argument)| match signature.parameters.get::<usize>(index) {
            Some(&parameter) => self.change(argument, parameter),
            None => (signature.prototype != Prototype::Fixed).then_some(Change::Ellipsis),
        };
        (arguments.len() >= signature.parameters.len()).then(|| arguments.iter().enumerate().map(change).collect())?
    }

    fn change(&self, argument: Expr, to: Type) -> Option<Change> {
        let (types, from) = (self.types(), self.ty(argument));
        Some(match (types.kind(from), types.kind(to)) {
            _ if types.compatible_unqualified(from, to) => Change::None,
            _ if types.promote_argument(from) == types.base(to) => Change::Promotion,
            _ if types.is_arithmetic(from) && types.is_arithmetic(to) => Change::Conversion,
            (_, Kind::Pointer(_)) if self.is_null_pointer(argument) => Change::Conversion,
            (Kind::Pointer(a), Kind::Pointer(b)) if !b.qualifiers().contains(a.qualifiers()) => Change::Mismatch,
            (Kind::Pointer(a), Kind::Pointer(b)) if types.compatible_unqualified(a, b) => Change::Qualifiers,
            (Kind::Pointer(a), Kind::Pointer(b)) if types.is_void(a) || types.is_void(b) => Change::Conversion,
            (Kind::Pointer(_), Kind::Pointer(_)) => Change::Mismatch,
            (Kind::Pointer(_), Kind::Bool) => Change::Conversion,
            (Kind::Vector(..), Kind::Vector(..)) if types.size(from) == types.size(to) => Change::Conversion,
            _ => return None,
        })
    }
}
