//! Tells directives apart, and obeys the small ones: `#undef`, `#line`, line markers, `#error` and `#warning`.

use super::expression::unescape;
use super::include::IncludeForm;
use super::layout::Echo;
use super::{Preprocessor, between_quotes, is_end, spell};
use crate::diagnostic::Warning;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

const EXTRA_TOKENS: Warning = Warning::on("extra-tokens");
const USER_WARNING: Warning = Warning::on("cpp");

pub const IF: Symbol = Symbol::known("if");
pub const ELSE: Symbol = Symbol::known("else");

impl Preprocessor {
    /// Obeys the directive that `hash` starts, and passes its line. False if `hash` starts none.
    #[inline(never)]
    pub(super) fn directive(&mut self, hash: Token) -> bool {
        // `-E` indents a `#` that came out of a macro.
        if self.options.preprocessed && hash.flags & Token::SPACE_BEFORE != 0 {
            return false;
        }
        self.echo_comments_before(hash.position);
        self.lexer.in_directive = true;
        let name = self.lex();
        match name.symbol {
            Symbol::DEFINE | Symbol::UNDEF if self.options.preprocessed => {}
            Symbol::DEFINE => self.define(),
            Symbol::UNDEF => self.undefine(),
            IF | Symbol::IFDEF | Symbol::IFNDEF => self.open_conditional(hash, name),
            ELSE | Symbol::ELIF | Symbol::ELIFDEF | Symbol::ELIFNDEF => self.skip_other_branches(name),
            Symbol::ENDIF => self.close_conditional(name),
            Symbol::INCLUDE => self.include(name, IncludeForm::Plain),
            Symbol::INCLUDE_NEXT => self.include(name, IncludeForm::Next),
            Symbol::IMPORT => self.include(name, IncludeForm::Once),
            Symbol::EMBED => self.embed(name),
            Symbol::PRAGMA => {
                let text = self.rest_of_line();
                self.end_directive();
                self.pragma(&text, hash.position);
            }
            Symbol::LINE => {
                let number = self.expanded();
                self.set_line(number, false);
            }
            Symbol::ERROR | Symbol::WARNING => {
                let text = self.rest_of_line();
                let message = format!("#{} {}", self.session.symbols.text(name.symbol), String::from_utf8_lossy(&text));
                if name.symbol == Symbol::ERROR {
                    self.session.error(name.position, message);
                } else {
                    self.session.warn(USER_WARNING, name.position, message);
                }
            }
            Symbol::IDENT | Symbol::SCCS | Symbol::EMPTY => {}
            _ if self.leave_to_assembler(name) => return false,
            _ if name.kind == TokenKind::Number => self.set_line(name, true),
            _ => {
                let message = format!("unknown directive '#{}'", self.session.symbols.text(name.symbol));
                self.session.error(name.position, message);
            }
        }
        if self.lexer.in_directive {
            self.end_directive();
        }
        if self.session.diagnostics.is_full() {
            self.lexer.skip_to_end();
        }
        true
    }

    /// Drops what is left of the directive's line, and of any expansion on it.
    pub(super) fn end_directive(&mut self) {
        self.pending.clear();
        self.retire_finished_macros();
        self.lexer.end_directive();
    }

    /// Warns if anything follows the last operand of a directive.
    pub(super) fn expect_line_end(&mut self) {
        let token = if self.pending.is_empty() { self.lex() } else { self.expanded() };
        if !is_end(token) {
            self.session.warn(EXTRA_TOKENS, token.position, "extra tokens at the end of the directive");
        }
    }

    /// The spelling of the rest of the line, less its comments.
    fn rest_of_line(&mut self) -> Vec<u8> {
        let tokens: Vec<Token> = std::iter::from_fn(|| Some(self.lex()).filter(|&token| !is_end(token))).collect();
        let mut text = Vec::new();
        spell(&tokens, &self.session.symbols, &mut text);
        text
    }

    fn undefine(&mut self) {
        if let Some(name) = self.macro_name() {
            self.macros.bind(name.symbol, 0);
            if self.options.keep_definitions {
                let line = [b"#undef ", self.session.symbols.bytes(name.symbol), b"\n"].concat();
                self.echo(Echo::Directive(name.position, line));
            }
            self.expect_line_end();
        }
    }

    /// Obeys `#line NUMBER "FILE"`, or the marker `# NUMBER "FILE" FLAGS`, in which flag 3 means a system header.
    fn set_line(&mut self, number: Token, is_marker: bool) {
        let digits = self.session.symbols.text(number.symbol).replace('\'', "");
        let line = digits.parse::<u32>().ok().filter(|_| number.kind == TokenKind::Number);
        let Some(line) = line else { return self.expected("a line number", number) };
        let Some(mut place) = self.session.sources.place(self.lexer.position()) else { return };
        let name = self.expanded();
        if name.kind == TokenKind::String {
            let escaped = between_quotes(self.session.symbols.bytes(name.symbol));
            let bytes: Vec<u8> = unescape(escaped, false).into_iter().map(|unit| unit as u8).collect();
            place.file = self.session.sources.intern_name(&String::from_utf8_lossy(&bytes));
            if is_marker {
                place.system = false;
                while let flag @ Token { kind: TokenKind::Number, .. } = self.lex() {
                    place.system |= self.session.symbols.bytes(flag.symbol) == b"3";
                }
            }
        } else if !is_end(name) {
            return self.expected("a file name in quotes", name);
        }
        self.end_directive();
        self.session.sources.mark_line(self.lexer.position(), line, place.file, place.system);
        self.echo_position("");
    }
}
