//! What differs when the text is assembly: much that would be an error in C is the assembler's to read.

use super::Preprocessor;
use crate::source::Position;
use crate::token::{Token, TokenKind};

impl Preprocessor {
    /// A dollar sign marks an immediate, so it is no part of the name that follows it.
    #[cold]
    pub(super) fn split_dollar(&mut self, token: Token) -> Token {
        if token.kind != TokenKind::Identifier || !self.session.symbols.bytes(token.symbol).starts_with(b"$") {
            return token;
        }
        self.lexer.unread(Token { position: Position(token.position.0 + 1), flags: 0, ..token });
        Token { kind: TokenKind::Other, symbol: self.session.symbols.intern("$"), ..token }
    }

    /// Takes a line that starts with `#` and `name` for text, such as a comment, since it is no directive.
    pub(super) fn leave_to_assembler(&mut self, name: Token) -> bool {
        if self.options.assembly {
            self.lexer.unread(name);
            self.lexer.in_directive = false;
        }
        self.options.assembly
    }
}
