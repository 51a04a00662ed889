//! What `deprecated`, `unavailable`, `nodiscard` and `warn_unused_result` ask to be said about the uses of a name.
//!
//! A deprecated declaration may use other deprecated things, and its own attribute may come last. So uses wait until
//! the outermost declaration ends.

use std::rc::Rc;

use hashbrown::HashMap;

use super::attributes::Attributes;
use super::scope::Meaning;
use super::{Parser, warnings};
use crate::ast::{Expr, ExprKind, GlobalId, LocalId, StmtKind, WideId};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::Type;

/// The attributes of one thing, each with its message, which may be empty.
#[derive(Default, Clone)]
pub(super) struct Advice {
    pub deprecated: Option<Rc<str>>,
    /// A use is an error.
    pub is_unavailable: bool,
    pub must_use: Option<Rc<str>>,
}

/// Something that can be declared with advice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Local(LocalId),
    Global(GlobalId),
    Typedef(Symbol, Type),
    Enumerator(WideId),
    Tag(Type),
    Member(Type, Symbol),
}

#[derive(Default)]
pub(super) struct Advices {
    given: HashMap<Subject, Advice>,
    /// The uses of deprecated things that are still to be reported.
    pub uses: Vec<(Subject, Token)>,
    pub has_deprecated_members: bool,
}

fn with_message(text: String, message: &str) -> String {
    if message.is_empty() { text } else { format!("{text}: {message}") }
}

impl Parser<'_> {
    /// Records what the attributes of a declaration say of its subject.
    #[inline]
    pub(super) fn advise(&mut self, subject: Subject, name: Option<Symbol>, attributes: &Attributes) {
        let Some(new) = attributes.advice.as_deref().cloned() else { return };
        if let Some(name) = name.filter(|_| new.deprecated.is_some()) {
            self.scopes.mark_deprecated(name);
            self.advices.has_deprecated_members |= matches!(subject, Subject::Member(..));
        }
        let old = self.advices.given.entry(subject).or_default();
        old.deprecated = new.deprecated.or(old.deprecated.take());
        old.must_use = new.must_use.or(old.must_use.take());
        old.is_unavailable |= new.is_unavailable;
    }

    /// What an ordinary identifier stands for here.
    pub(super) fn subject_named(&self, name: Symbol) -> Option<Subject> {
        match self.scopes.meaning(name) {
            Meaning::Local(local) => Some(Subject::Local(local)),
            Meaning::Global(global) => Some(Subject::Global(global)),
            Meaning::Typedef(ty) => Some(Subject::Typedef(name, ty)),
            Meaning::Enumerator(value, _) => Some(Subject::Enumerator(value)),
            _ => None,
        }
    }

    fn is_deprecated(&self, subject: Subject) -> bool {
        self.advices.given.get(&subject).is_some_and(|advice| advice.deprecated.is_some())
    }

    /// Notes a use of an ordinary identifier.
    #[inline]
    pub(super) fn note_name(&mut self, name: Token) {
        if self.scopes.may_be_deprecated(name.symbol)
            && let Some(subject) = self.subject_named(name.symbol)
        {
            self.note_use(subject, name);
        }
    }

    #[cold]
    pub(super) fn note_use(&mut self, subject: Subject, name: Token) {
        if self.is_deprecated(subject) {
            self.advices.uses.push((subject, name));
        }
    }

    /// Forgets the uses since `start`, if they are in the declaration of something that is deprecated itself.
    #[inline]
    pub(super) fn excuse_uses(&mut self, start: usize, declared: impl FnOnce(&Self) -> Option<Subject>) {
        if self.advices.uses.len() > start && declared(self).is_some_and(|subject| self.is_deprecated(subject)) {
            self.advices.uses.truncate(start);
        }
    }

    #[inline]
    pub(super) fn report_uses(&mut self) {
        for (subject, name) in std::mem::take(&mut self.advices.uses) {
            let Advice { deprecated, is_unavailable, .. } = &self.advices.given[&subject];
            let state = if *is_unavailable { "unavailable" } else { "deprecated" };
            let text = format!("'{}' is {state}", self.text(name.symbol));
            let message = with_message(text, deprecated.as_deref().unwrap_or_default());
            if *is_unavailable {
                self.error(name.position, message);
            } else {
                self.warn(warnings::DEPRECATED, name.position, message);
            }
        }
    }

    /// Checks an expression statement, once its semicolon has been read.
    #[inline]
    pub(super) fn check_statement_result(&mut self, value: Expr) {
        // The last statement of a statement expression is its value.
        if let Some((position, message)) = self.wasted_result(value)
            && !(self.at(T::RightBrace) && self.peek().kind == T::RightParen)
        {
            self.warn(warnings::UNUSED_RESULT, position, message);
        }
    }

    /// Checks an expression whose value nothing uses.
    #[inline]
    pub(super) fn check_discarded(&mut self, value: Expr) {
        if let Some((position, message)) = self.wasted_result(value) {
            self.warn(warnings::UNUSED_RESULT, position, message);
        }
    }

    /// The call that gives an expression its value, if that must be used. A cast is a use.
    fn wasted_result(&self, mut value: Expr) -> Option<(Position, String)> {
        use ExprKind::*;
        loop {
            value = match self.unit[value].kind {
                Call(callee, _) => return self.wasted_call(callee, value),
                Comma(_, last) | And(_, last) | Or(_, last) | Convert { operand: last, explicit: false } => last,
                // With an effect in one arm, the whole is an `if`.
                Conditional(_, then, otherwise) => self.wasted_result(then).map(|_| otherwise)?,
                Statements(block) => {
                    let StmtKind::Block { statements, .. } = self.unit[block].kind else { return None };
                    let StmtKind::Yield(last) = self.unit[*self.unit.children(statements).last()?].kind else {
                        return None;
                    };
                    last
                }
                _ => return None,
            };
        }
    }

    fn wasted_call(&self, callee: Expr, call: Expr) -> Option<(Position, String)> {
        let (ty, must_use) = (self.ty(call), |subject| self.advices.given.get(&subject)?.must_use.as_deref());
        let (text, message) = match self.unit[callee].kind {
            _ if self.types().is_void(ty) => return None,
            // A built-in is not the function that a header has declared.
            ExprKind::Global(function)
                if let Some(message) = must_use(Subject::Global(function))
                    && !self.unit.built_in_callees.contains(&callee) =>
            {
                (format!("the result of '{}' must be used", self.text(self.unit[function].name?)), message)
            }
            _ => {
                let message = must_use(Subject::Tag(self.types().base(ty)))?;
                (format!("a result of type {} must be used", self.show(ty)), message)
            }
        };
        Some((self.unit[call].position, with_message(text, message)))
    }
}
