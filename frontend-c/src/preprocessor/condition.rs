//! `#if` and its kin: which groups of lines are read, and which headers have an include guard.

use super::Preprocessor;
use super::directive::{ELSE, IF};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::Token;

/// An `#if` whose `#endif` is still to come.
pub struct Conditional {
    position: Position,
    after_else: bool,
    /// The macro whose absence it tests, if it starts its file and has one branch.
    guard: Option<Symbol>,
}

impl Preprocessor {
    /// Obeys `#if`, `#ifdef` or `#ifndef`.
    pub(super) fn open_conditional(&mut self, hash: Token, name: Token) {
        let (holds, absent) = self.test(name);
        let guard = absent.filter(|_| self.includes.is_first_token(hash.position));
        self.conditionals.push(Conditional { position: name.position, after_else: false, guard });
        if !holds {
            self.skip_branches(false);
        }
    }

    /// Whether the condition of the directive `name` holds, and the macro if all that it asks is that one be undefined.
    fn test(&mut self, name: Token) -> (bool, Option<Symbol>) {
        if matches!(name.symbol, IF | Symbol::ELIF) {
            return self.condition();
        }
        let Some(tested) = self.macro_name() else { return (false, None) };
        self.expect_line_end();
        let negated = matches!(name.symbol, Symbol::IFNDEF | Symbol::ELIFNDEF);
        (self.macros.is_defined(tested.symbol) != negated, negated.then_some(tested.symbol))
    }

    /// Obeys an `#else` or `#elif` that ends a branch which was read.
    pub(super) fn skip_other_branches(&mut self, name: Token) {
        if self.has_open_conditional(name) {
            self.start_branch(name);
            self.skip_branches(true);
        }
    }

    fn has_open_conditional(&mut self, name: Token) -> bool {
        let is_open = self.conditionals.len() > self.includes.outer_conditionals();
        if !is_open {
            self.session.error(name.position, format!("#{} without #if", self.session.symbols.text(name.symbol)));
        }
        is_open
    }

    fn start_branch(&mut self, name: Token) {
        let Some(conditional) = self.conditionals.last_mut() else { return };
        conditional.guard = None;
        if std::mem::replace(&mut conditional.after_else, name.symbol == ELSE) {
            self.session.error(name.position, format!("#{} after #else", self.session.symbols.text(name.symbol)));
        }
    }

    /// Skips to the `#endif` or, unless a branch has been `taken`, to the first branch whose condition holds.
    fn skip_branches(&mut self, taken: bool) {
        let mut depth = 0usize;
        while self.lexer.skip_to_directive() {
            let name = self.lex();
            match name.symbol {
                IF | Symbol::IFDEF | Symbol::IFNDEF => depth += 1,
                Symbol::ENDIF if depth == 0 => return self.close_conditional(name),
                Symbol::ENDIF => depth -= 1,
                ELSE | Symbol::ELIF | Symbol::ELIFDEF | Symbol::ELIFNDEF if depth == 0 => {
                    self.start_branch(name);
                    if !taken && (name.symbol == ELSE || self.test(name).0) {
                        return;
                    }
                }
                _ => {}
            }
        }
    }

    /// Obeys `#endif`.
    pub(super) fn close_conditional(&mut self, name: Token) {
        if !self.has_open_conditional(name) {
            return;
        }
        self.expect_line_end();
        self.end_directive();
        if let Some(guard) = self.conditionals.pop().and_then(|conditional| conditional.guard)
            && self.lexer.is_finished()
        {
            self.includes.set_guard(guard);
        }
    }

    /// At the end of a file, reports the conditionals that it left open.
    pub(super) fn report_open_conditionals(&mut self) {
        for conditional in self.conditionals.drain(self.includes.outer_conditionals()..) {
            self.session.error(conditional.position, "#if without #endif");
        }
    }
}
