//! The preprocessor: bytes in, tokens out, pulled one at a time.
//!
//! There are three layers. `Preprocessor::unexpanded` takes the next token from the stack of pending ones, or else
//! from the current file, obeying directives on the way. `Preprocessor::expanded` replaces macros, by pushing their
//! substituted bodies on that stack. [`Preprocessor::next`] then tells keywords from names. All buffers are stacks
//! that live as long as the preprocessor, so neither a token nor an expansion allocates. Most tokens need none of the
//! layers, and the parser gets those in runs, from `Preprocessor::fill`.

mod assembly;
mod builtin;
mod condition;
mod definition;
mod directive;
mod embed;
mod expand;
mod expression;
mod include;
mod layout;
mod lexer;
mod pragma;
mod predefined;
mod print;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

pub use builtin::Features;
pub use embed::EMBED_SIZE_LIMIT;
pub use expand::{ARGUMENT_DEPTH_LIMIT, EXPANSION_SIZE_LIMIT};
pub use expression::EXPRESSION_DEPTH_LIMIT;
pub use include::{
    Dependency, FILE_SIZE_LIMIT, INCLUDE_COUNT_LIMIT, INCLUDE_DEPTH_LIMIT, read_source, search_directories,
};

use crate::options::Options;
use crate::session::Session;
use crate::source::{Position, Text};
use crate::symbol::{Symbol, Symbols};
use crate::token::{SPELLINGS, Token, TokenKind};
use condition::Conditional;
use definition::Macros;
use expand::Expander;
use include::Includes;
use layout::Echo;
use lexer::Lexer;

/// The tokens of one translation unit.
pub struct Preprocessor {
    /// The files, spellings and diagnostics, which the later phases add to.
    pub session: Session,
    options: Options,
    features: Features,
    keywords: Keywords,
    lexer: Lexer,
    /// Tokens to read before the lexer's, the next one last.
    pending: Vec<Token>,
    macros: Macros,
    expander: Expander,
    includes: Includes,
    conditionals: Vec<Conditional>,
    /// What is due in the text of `-E` before the next token. Nothing else drains this.
    echoes: Vec<Echo>,
    /// The next value of `__COUNTER__`.
    counter: u32,
    /// Room to build a spelling in.
    spelling: Vec<u8>,
}

/// The kind of each symbol that may be a keyword, and then one entry for all the others.
struct Keywords([TokenKind; SPELLINGS.len() + 1]);

impl Keywords {
    fn new(options: &Options) -> Self {
        Self(std::array::from_fn(|index| {
            SPELLINGS.get(index).map_or(TokenKind::Identifier, |it| it.kind_under(options))
        }))
    }

    /// The token as a keyword, if it is one. Which it is cannot be predicted, so this has no branch.
    #[inline(always)]
    fn classify(&self, token: Token) -> Token {
        let as_word = self.0[token.symbol.index().min(SPELLINGS.len())];
        Token {
            kind: std::hint::select_unpredictable(token.kind == TokenKind::Identifier, as_word, token.kind),
            ..token
        }
    }
}

impl Preprocessor {
    /// Starts on the file at `path`, whose content is `bytes`. The path names it in messages, and its directory is
    /// where `#include "..."` looks first.
    pub fn new(options: &Options, path: impl AsRef<Path>, bytes: Vec<u8>, features: Features) -> Self {
        Self::of_text(options, path.as_ref(), include::prepare(bytes, options), features)
    }

    /// Starts on the same file again, under `options`.
    pub(crate) fn restart(&mut self, options: &Options) {
        *self = Self::of_text(options, self.includes.main_path(), self.session.sources.main_text(), self.features);
    }

    fn of_text(options: &Options, path: &Path, text: Arc<Text>, features: Features) -> Self {
        let mut preprocessor = Self {
            session: Session::new(options),
            options: options.clone(),
            features,
            keywords: Keywords::new(options),
            lexer: Lexer::of_fragment(b"", options),
            pending: Vec::new(),
            macros: Macros::default(),
            expander: Expander::default(),
            includes: Includes::new(options),
            conditionals: Vec::new(),
            echoes: Vec::new(),
            counter: 0,
            spelling: Vec::new(),
        };
        preprocessor.enter_main_file(path, text);
        if !options.preprocessed {
            preprocessor.define_builtins();
            preprocessor.unechoed(Self::predefine);
            preprocessor.unechoed(Self::read_macro_files);
            preprocessor.enter_forced_include();
        }
        preprocessor
    }

    /// The next token. After the last, or after an error that ends compilation, it is [`TokenKind::End`] for ever.
    #[expect(clippy::should_implement_trait, reason = "the stream has no end, only an end token")]
    pub fn next(&mut self) -> Token {
        loop {
            let token = self.expanded();
            match token.kind {
                _ if self.session.diagnostics.is_full() => return self.end_token(),
                TokenKind::Other => self.report_stray(token),
                TokenKind::Pragma if !self.unfold_pragma(token) => {}
                _ => return self.keywords.classify(token),
            }
        }
    }

    /// Starts `run` with [`Self::next`], adds the tokens after it for as long as reading them has no effect, and
    /// returns the count. So diagnostics come in the same order as one token at a time, and a pragma comes alone.
    pub(crate) fn fill<const ROOM: usize>(&mut self, run: &mut [Token; ROOM]) -> usize {
        run[0] = self.next();
        if matches!(run[0].kind, TokenKind::Pragma | TokenKind::End) {
            return 1;
        }
        let (mut count, keywords, macros) = (1, &self.keywords, &self.macros);
        let is_plain = |token: Token| {
            !matches!(token.kind, TokenKind::End | TokenKind::Pragma | TokenKind::Other | TokenKind::Hash)
                && !macros.is_defined(token.symbol)
        };
        while let Some(&token) = self.pending.last() {
            if count == ROOM || !is_plain(token) {
                return count;
            }
            run[count] = keywords.classify(token);
            count += 1;
            self.pending.pop();
        }
        let mut last = run[0];
        self.lexer.read_while(&mut self.session.symbols, |token| {
            if count >= ROOM || !is_plain(token) {
                last = token;
                return false;
            }
            run[count] = keywords.classify(token);
            count += 1;
            true
        });
        self.retire_finished_macros();
        if last.kind == TokenKind::Identifier {
            self.pending.push(last)
        } else {
            self.lexer.unread(last)
        }
        count
    }

    /// The next token with no macro replaced.
    #[inline]
    fn unexpanded(&mut self) -> Token {
        loop {
            self.retire_finished_macros();
            if let Some(token) = self.pending.pop() {
                return token;
            }
            let token = self.lex();
            match token.kind {
                TokenKind::Hash if token.flags & Token::LINE_START != 0 && self.directive(token) => {}
                TokenKind::End if self.leave_file() => {}
                _ => return token,
            }
        }
    }

    /// The next token straight from the file.
    #[inline(never)]
    fn lex(&mut self) -> Token {
        let token = self.lexer.next(&mut self.session.symbols);
        if self.options.assembly { self.split_dollar(token) } else { token }
    }

    fn end_token(&self) -> Token {
        Token::new(TokenKind::End, Symbol::EMPTY, self.lexer.position())
    }

    /// Reports an error past which nothing is worth reading.
    #[cold]
    fn fatal(&mut self, position: Position, message: String) {
        self.session.error(position, message);
        self.session.diagnostics.stop();
        self.pending.clear();
        self.lexer.skip_to_end();
    }

    /// Reports that `found` is not what was `expected`, and leaves the end of a line or of the input to be read again.
    #[cold]
    fn expected(&mut self, expected: &str, found: Token) {
        let described = if is_end(found) {
            self.put_back_end(found);
            found.kind.describe().to_owned()
        } else {
            format!("'{}'", self.session.symbols.text(found.symbol))
        };
        self.session.error(found.position, format!("expected {expected}, found {described}"));
    }

    /// The lexer repeats its ends by itself, but the end of a macro argument is a pending token.
    fn put_back_end(&mut self, end: Token) {
        if end.kind == TokenKind::End && self.expander.is_in_argument() {
            self.pending.push(end);
        }
    }

    /// Whether `token` has the given kind, which is an error if not.
    fn require(&mut self, token: Token, kind: TokenKind) -> bool {
        if token.kind != kind {
            let name = kind.describe();
            self.expected(&if kind == TokenKind::String { format!("a {name}") } else { format!("'{name}'") }, token);
        }
        token.kind == kind
    }

    /// Reads a token, which must have the given kind.
    fn require_next(&mut self, kind: TokenKind) -> Option<Token> {
        Some(self.expanded()).filter(|&token| self.require(token, kind))
    }

    #[cold]
    fn report_stray(&mut self, token: Token) {
        let spelling = self.session.symbols.bytes(token.symbol);
        let message = match spelling.iter().find(|byte| matches!(byte, b'"' | b'\'')) {
            Some(&quote) => format!("missing terminating {} character", quote as char),
            None => format!("stray '{}' in program", spelling.escape_ascii()),
        };
        self.session.error(token.position, message);
    }
}

/// Whether `token` ends a directive's line, a macro argument or the input.
#[inline]
fn is_end(token: Token) -> bool {
    matches!(token.kind, TokenKind::End | TokenKind::LineEnd)
}

/// Appends the spelling of `tokens`, with one space wherever there was any between two of them.
fn spell(tokens: &[Token], symbols: &Symbols, text: &mut Vec<u8>) {
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && token.flags & Token::SPACE_BEFORE != 0 {
            text.push(b' ');
        }
        text.extend_from_slice(symbols.bytes(token.symbol));
    }
}

/// Appends a string literal whose value is `value`.
fn quote(value: &[u8], text: &mut Vec<u8>) {
    text.push(b'"');
    for &byte in value {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            0..b' ' => text.extend(format!("\\{byte:03o}").bytes()),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}

/// What lies between the quotes of a string literal or character constant.
fn between_quotes(literal: &[u8]) -> &[u8] {
    let open = literal.iter().position(|byte| matches!(byte, b'"' | b'\''));
    open.and_then(|open| literal.get(open + 1..literal.len() - 1)).unwrap_or_default()
}
