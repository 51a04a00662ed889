//! Macro replacement.
//!
//! An expansion is pushed, backwards, on the stack of pending tokens, and its macro stays disabled until a read
//! finds the stack back at its old height. An argument is expanded by pushing it above an end token and reading up
//! to that. This is the only recursion, and [`ARGUMENT_DEPTH_LIMIT`] bounds it.

use std::ops::Range;

use super::definition::{Form, MacroId, OPTIONAL, PARAMETER, PASTE, STRINGIFY};
use super::{Preprocessor, is_end, lexer};
use crate::source::{Position, Text};
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

/// How deeply macro calls may nest in each other's arguments.
pub const ARGUMENT_DEPTH_LIMIT: u32 = 512;
/// How many tokens one use of a macro in a file may read and make, over all the steps of its expansion.
pub const EXPANSION_SIZE_LIMIT: usize = 1 << 24;

const BUILTIN_DEPTH_LIMIT: u32 = 4;
const SPACING: u8 = Token::LINE_START | Token::SPACE_BEFORE;
/// The kind of the token that stands for an empty operand until pasting is done.
const PLACEMARKER: TokenKind = TokenKind::End;

/// Ranges of [`Expander::argument_tokens`].
#[derive(Clone)]
struct Argument {
    written: Range<usize>,
    expanded: Option<Range<usize>>,
}

/// The stacks of the expansions in progress.
#[derive(Default)]
pub struct Expander {
    /// The disabled macros, each with the height of the pending stack beneath its expansion.
    active: Vec<(MacroId, usize)>,
    arguments: Vec<Argument>,
    argument_tokens: Vec<Token>,
    /// Bodies in the course of substitution.
    output: Vec<Token>,
    depth: u32,
    builtin_depth: u32,
    /// Tokens handled since the outermost macro was met.
    work: usize,
}

impl Expander {
    pub fn is_in_argument(&self) -> bool {
        self.depth > 0
    }
}

/// One use of a macro whose body needs substitution.
struct Call {
    /// Indices into [`Expander::arguments`].
    arguments: Range<usize>,
    variadic: bool,
    /// There was not even an empty argument for the `...`, so `, ## __VA_ARGS__` loses its comma.
    variadic_omitted: bool,
    relocation: Relocation,
}

/// Maps positions in a definition to those of one expansion.
#[derive(Clone, Copy)]
enum Relocation {
    By(u32),
    /// Positions have run out, so all tokens stand where the macro was used.
    To(Position),
}

impl Relocation {
    #[inline]
    fn apply(self, position: Position) -> Position {
        match self {
            Self::By(distance) => Position(position.0 + distance),
            Self::To(site) => site,
        }
    }
}

impl Preprocessor {
    /// The next token that is not the start of a macro use.
    pub(super) fn expanded(&mut self) -> Token {
        self.expanded_watching(|_| {})
    }

    /// The same, showing `watch` each token on the way that came out of no macro.
    #[inline(always)]
    pub(super) fn expanded_watching(&mut self, mut watch: impl FnMut(Token)) -> Token {
        let mut spacing = 0;
        loop {
            let mut token = self.unexpanded();
            if self.expander.active.is_empty() {
                watch(token);
            }
            token.flags |= spacing;
            let id = self.macros.id(token.symbol);
            if id == 0 || token.flags & Token::NO_EXPAND != 0 {
                return token;
            }
            if self.macros[id].disabled {
                return Token { flags: token.flags | Token::NO_EXPAND, ..token };
            }
            if !self.replace(token, id) {
                return token;
            }
            spacing = token.flags & SPACING;
        }
    }

    /// Enables the macros whose expansions have been read to the end.
    #[inline(always)]
    pub(super) fn retire_finished_macros(&mut self) {
        while let Some(&(id, floor)) = self.expander.active.last()
            && floor >= self.pending.len()
        {
            self.macros[id].disabled = false;
            self.expander.active.pop();
        }
    }

    /// Replaces the use of a macro that starts with `name`. False if it is no use after all.
    #[inline(never)]
    fn replace(&mut self, name: Token, id: MacroId) -> bool {
        if self.expander.active.is_empty() && self.expander.depth == 0 {
            self.expander.work = 0;
        }
        let form = self.macros[id].form;
        match form {
            Form::Builtin(builtin) => return self.replace_builtin(name, builtin),
            Form::Plain => {
                let relocation = self.relocation(name, id);
                self.disable(id);
                let body = self.macros.body(&self.macros[id]);
                self.pending
                    .extend(body.iter().rev().map(|&it| Token { position: relocation.apply(it.position), ..it }));
                self.expander.work += body.len() + 1;
            }
            Form::Function | Form::Variadic if !self.next_is_left_paren() => return false,
            Form::Object | Form::Function | Form::Variadic => self.replace_by_substitution(name, id),
        }
        self.check_work(name);
        true
    }

    fn check_work(&mut self, name: Token) {
        if self.expander.work > EXPANSION_SIZE_LIMIT {
            let message = format!("macro expansion exceeds the limit of {EXPANSION_SIZE_LIMIT} tokens");
            self.fatal(self.session.sources.in_file(name.position), message);
        }
    }

    fn disable(&mut self, id: MacroId) {
        self.macros[id].disabled = true;
        self.expander.active.push((id, self.pending.len()));
    }

    fn relocation(&mut self, name: Token, id: MacroId) -> Relocation {
        let definition = &self.macros[id];
        match self.session.sources.add_expansion(name.symbol, name.position, definition.position, definition.length) {
            Some(start) => Relocation::By(start.0 - definition.position.0),
            None => Relocation::To(name.position),
        }
    }

    fn next_is_left_paren(&mut self) -> bool {
        match self.pending.last() {
            Some(next) => next.kind == TokenKind::LeftParen,
            None => self.lexer.peek() == b'(',
        }
    }

    fn replace_by_substitution(&mut self, name: Token, id: MacroId) {
        let Expander { arguments, argument_tokens, output, .. } = &self.expander;
        let (first_argument, first_token, start) = (arguments.len(), argument_tokens.len(), output.len());
        let form = self.macros[id].form;
        let variadic_omitted = if form == Form::Object { Some(false) } else { self.read_arguments(name, id) };
        if let Some(variadic_omitted) = variadic_omitted {
            let call = Call {
                arguments: first_argument..self.expander.arguments.len(),
                variadic: form == Form::Variadic,
                variadic_omitted,
                relocation: self.relocation(name, id),
            };
            let body = &self.macros[id].body;
            self.expander.work += body.len();
            self.substitute(body.start as usize..body.end as usize, &call);
            self.remove_placemarkers(start);
            if !self.session.diagnostics.is_full() {
                self.disable(id);
                self.pending.extend(self.expander.output[start..].iter().rev());
            }
        }
        self.expander.output.truncate(start);
        self.expander.arguments.truncate(first_argument);
        self.expander.argument_tokens.truncate(first_token);
    }

    /// Pushes an argument for each parameter, and returns whether the variadic one was left out.
    fn read_arguments(&mut self, name: Token, id: MacroId) -> Option<bool> {
        let (wanted, variadic) = (self.macros[id].parameter_count as usize, self.macros[id].form == Form::Variadic);
        let (first, mut start, mut depth) = (self.expander.arguments.len(), self.expander.argument_tokens.len(), 0u32);
        self.unexpanded();
        loop {
            let mut token = self.unexpanded();
            let in_variadic = variadic && self.expander.arguments.len() - first + 1 == wanted;
            match token.kind {
                TokenKind::Comma if in_variadic => {}
                TokenKind::Comma | TokenKind::RightParen if depth == 0 => {
                    let end = self.expander.argument_tokens.len();
                    self.expander.arguments.push(Argument { written: start..end, expanded: None });
                    self.expander.work += end - start + 1;
                    if token.kind == TokenKind::RightParen {
                        break;
                    }
                    start = end;
                    continue;
                }
                TokenKind::LeftParen => depth += 1,
                TokenKind::RightParen => depth -= 1,
                TokenKind::Identifier => {
                    let named = self.macros.id(token.symbol);
                    if named != 0 && self.macros[named].disabled {
                        token.flags |= Token::NO_EXPAND;
                    }
                }
                _ if is_end(token) => {
                    let message = format!("unterminated call of macro '{}'", self.session.symbols.text(name.symbol));
                    self.session.error(name.position, message);
                    self.put_back_end(token);
                    return None;
                }
                _ => {}
            }
            if token.flags & Token::LINE_START != 0 {
                token.flags = token.flags & !Token::LINE_START | Token::SPACE_BEFORE;
            }
            self.expander.argument_tokens.push(token);
        }
        self.check_work(name);
        self.match_arguments(name, id, first)
    }

    /// Checks the count of the arguments from `first` on, and returns whether the variadic one was left out.
    fn match_arguments(&mut self, name: Token, id: MacroId, first: usize) -> Option<bool> {
        let definition = &self.macros[id];
        let (wanted, variadic) = (definition.parameter_count as usize, definition.form == Form::Variadic);
        let given = self.expander.arguments.len() - first;
        let is_blank = given == 1 && self.expander.arguments[first].written.is_empty();
        if given == wanted || (wanted == 0 && is_blank) {
            return Some(is_blank && !self.options.strict);
        }
        if variadic && given + 1 == wanted {
            self.expander.arguments.push(Argument { written: 0..0, expanded: None });
            return Some(true);
        }
        let (bound, least) = if variadic { ("at least ", wanted - 1) } else { ("", wanted) };
        let plural = if least == 1 { "" } else { "s" };
        let name_text = self.session.symbols.text(name.symbol);
        let message = format!("macro '{name_text}' takes {bound}{least} argument{plural}, but is given {given}");
        self.session.error(name.position, message).note(definition.position, "it is defined here");
        None
    }

    /// The tokens of an argument with their macros replaced, which is done once however often it is used.
    fn expanded_argument(&mut self, index: usize) -> Range<usize> {
        let Argument { written, expanded } = self.expander.arguments[index].clone();
        if let Some(expanded) = expanded {
            return expanded;
        }
        let tokens = &self.expander.argument_tokens[written.clone()];
        let first_macro =
            tokens.iter().find(|it| self.macros.is_defined(it.symbol) && it.flags & Token::NO_EXPAND == 0);
        let expanded = match first_macro {
            None => written,
            Some(_) if self.session.diagnostics.is_full() => 0..0,
            Some(name) if self.expander.depth == ARGUMENT_DEPTH_LIMIT => {
                self.fatal(name.position, format!("macro calls are nested past the limit of {ARGUMENT_DEPTH_LIMIT}"));
                0..0
            }
            Some(name) => {
                self.pending.push(Token::new(TokenKind::End, Symbol::EMPTY, name.position));
                self.pending.extend(tokens.iter().rev());
                self.expand_pending_argument()
            }
        };
        self.expander.arguments[index].expanded = Some(expanded.clone());
        expanded
    }

    /// Replaces the macros in `tokens`, the operands of `user`, as if nothing followed them.
    pub(super) fn expand_alone(&mut self, tokens: &[Token], user: Token) -> Vec<Token> {
        self.pending.push(Token::new(TokenKind::End, Symbol::EMPTY, user.position));
        self.pending.extend(tokens.iter().rev());
        let expanded = self.expand_pending_argument();
        self.expander.argument_tokens.drain(expanded).collect()
    }

    /// Reads the operand of the built-in macro `name`, in which there may be more of them.
    pub(super) fn nested<T>(&mut self, name: Token, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.expander.builtin_depth == BUILTIN_DEPTH_LIMIT {
            self.fatal(name.position, format!("built-in macros are nested past the limit of {BUILTIN_DEPTH_LIMIT}"));
            return None;
        }
        self.expander.builtin_depth += 1;
        let result = read(self);
        self.expander.builtin_depth -= 1;
        result
    }

    fn expand_pending_argument(&mut self) -> Range<usize> {
        let start = self.expander.argument_tokens.len();
        self.expander.depth += 1;
        loop {
            let token = self.expanded();
            if is_end(token) {
                break;
            }
            self.expander.argument_tokens.push(token);
        }
        self.expander.depth -= 1;
        start..self.expander.argument_tokens.len()
    }

    /// Appends part of a body to the output, with arguments in place of parameters and `#` and `##` done.
    fn substitute(&mut self, mut body: Range<usize>, call: &Call) {
        // The item before this one, if `##` joins them.
        let mut left = None::<Token>;
        while let Some(at) = body.next() {
            let item = self.macros.tokens[at];
            if item.flags & !Token::SPACE_BEFORE == 0 && left.is_none() {
                self.expander.output.push(Token { position: call.relocation.apply(item.position), ..item });
                continue;
            }
            let here = Token {
                flags: item.flags & Token::SPACE_BEFORE,
                position: call.relocation.apply(item.position),
                ..item
            };
            let start = self.expander.output.len();
            if item.flags & PARAMETER != 0 {
                let index = call.arguments.start + item.symbol.index();
                let as_written = left.is_some() || item.flags & (PASTE | STRINGIFY) != 0;
                let tokens = if as_written {
                    self.expander.arguments[index].written.clone()
                } else {
                    self.expanded_argument(index)
                };
                self.expander.output.extend_from_slice(&self.expander.argument_tokens[tokens]);
                let is_variadic = call.variadic && index + 1 == call.arguments.end && item.flags & STRINGIFY == 0;
                if is_variadic && left.take_if(|left| left.kind == TokenKind::Comma).is_some() && call.variadic_omitted
                {
                    self.expander.output[start - 1].kind = PLACEMARKER;
                }
            } else if item.flags & OPTIONAL != 0 {
                let enclosed = body.start..body.start + item.symbol.index();
                body.start = enclosed.end;
                if !self.expanded_argument(call.arguments.end - 1).is_empty() {
                    self.substitute(enclosed, call);
                }
            } else {
                self.expander.output.push(here);
            }
            if item.flags & STRINGIFY != 0 {
                self.stringify(start, here.position);
            }
            self.expander.work += self.expander.output.len() - start;
            match self.expander.output.get_mut(start) {
                Some(first) => first.flags = first.flags & Token::NO_EXPAND | here.flags,
                None => self.expander.output.push(Token { kind: PLACEMARKER, ..here }),
            }
            if left.is_some() {
                self.paste(start, here.position);
            }
            if self.expander.work > EXPANSION_SIZE_LIMIT {
                return;
            }
            left = (item.flags & PASTE != 0).then_some(item);
        }
    }

    /// Drops the placemarkers from `start` on. The space before one goes to the next token.
    fn remove_placemarkers(&mut self, start: usize) {
        let output = &mut self.expander.output;
        let Some(first) = output[start..].iter().position(|token| token.kind == PLACEMARKER) else { return };
        let (mut kept, mut space) = (start + first, 0);
        for at in start + first..output.len() {
            let token = output[at];
            if token.kind == PLACEMARKER {
                space |= token.flags;
            } else {
                output[kept] = Token { flags: token.flags | std::mem::take(&mut space), ..token };
                kept += 1;
            }
        }
        output.truncate(kept);
    }

    /// Replaces the output from `start` on by a string literal of its spelling.
    fn stringify(&mut self, start: usize, position: Position) {
        self.remove_placemarkers(start);
        self.spelling.clear();
        self.spelling.push(b'"');
        for token in self.expander.output.drain(start..) {
            if token.flags & SPACING != 0 && self.spelling.len() > 1 {
                self.spelling.push(b' ');
            }
            let is_literal = matches!(token.kind, TokenKind::String | TokenKind::Character);
            for &byte in self.session.symbols.bytes(token.symbol) {
                if byte == b'"' || (byte == b'\\' && is_literal) {
                    self.spelling.push(b'\\');
                }
                self.spelling.push(byte);
            }
            if self.expander.work + self.spelling.len() / size_of::<Token>() > EXPANSION_SIZE_LIMIT {
                break;
            }
        }
        if self.spelling.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
            self.session.error(position, "'#' makes a string literal that ends in a lone backslash");
            self.spelling.pop();
        }
        self.spelling.push(b'"');
        self.expander.work += self.spelling.len() / size_of::<Token>();
        self.expander.output.push(Token::new(TokenKind::String, self.session.symbols.intern(&self.spelling), position));
    }

    /// Joins the output's token at `at` to the one before it.
    fn paste(&mut self, at: usize, in_body: Position) {
        let (left, right) = (self.expander.output[at - 1], self.expander.output[at]);
        let joined = if left.kind == PLACEMARKER {
            Token { flags: right.flags & Token::NO_EXPAND | left.flags, ..right }
        } else if right.kind == PLACEMARKER {
            left
        } else {
            let symbols = &mut self.session.symbols;
            self.spelling.clear();
            self.spelling.extend_from_slice(symbols.bytes(left.symbol));
            self.spelling.extend_from_slice(symbols.bytes(right.symbol));
            let length = self.spelling.len();
            self.expander.work += length / size_of::<Token>();
            self.spelling.extend_from_slice(&[b'\n'; Text::PADDING]);
            let (kind, symbol, end) = lexer::scan(&self.spelling, 0, symbols, self.lexer.c23_literals);
            if end != length && self.options.assembly {
                self.expander.output[at].flags &= !Token::SPACE_BEFORE;
                return;
            } else if end != length || kind == TokenKind::Other {
                let (first, second) = (symbols.text(left.symbol), symbols.text(right.symbol));
                let message = format!("pasting '{first}' and '{second}' does not give a valid token");
                self.session.error(in_body, message);
                return;
            }
            Token { kind, flags: left.flags & Token::SPACE_BEFORE, symbol, position: left.position }
        };
        self.expander.output[at - 1] = joined;
        self.expander.output.remove(at);
    }
}
