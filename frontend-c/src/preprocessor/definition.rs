//! The table of macros, and `#define`.
//!
//! A body is compiled once, when it is defined: parameters become numbers, and `#`, `##` and `__VA_OPT__` become
//! flags on their operands, so that substitution looks nothing up. Definitions are never freed, so an expansion in
//! progress survives an `#undef`.

use std::ops::Range;

use super::builtin::Builtin;
use super::{Preprocessor, is_end};
use crate::diagnostic::Warning;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

const REDEFINED: Warning = Warning::on("macro-redefined");

/// In a body: the token is a parameter, and its symbol is the parameter's number.
pub const PARAMETER: u8 = 8;
/// In a body: `#` came before the token.
pub const STRINGIFY: u8 = 16;
/// In a body: `##` came after the token.
pub const PASTE: u8 = 32;
/// In a body: the token is `__VA_OPT__`, and its symbol is the count of the tokens that it encloses, which follow.
pub const OPTIONAL: u8 = 64;

/// The number of a definition. Zero is no definition.
pub type MacroId = u32;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// An object-like macro without `##`, whose body is its expansion.
    Plain,
    Object,
    Function,
    Variadic,
    Builtin(Builtin),
}

#[derive(Clone)]
pub struct Macro {
    pub form: Form,
    /// The macro is being expanded.
    pub disabled: bool,
    /// The position of its name, where the text of the definition starts.
    pub position: Position,
    /// The length of that text.
    pub length: u32,
    /// Indices into [`Macros::tokens`]. The parameters come just before the body.
    pub body: Range<u32>,
    pub parameter_count: u32,
}

impl Macro {
    pub fn builtin(builtin: Builtin) -> Self {
        let form = Form::Builtin(builtin);
        Self { form, disabled: false, position: Position::NONE, length: 0, body: 0..0, parameter_count: 0 }
    }
}

#[derive(Default)]
pub struct Macros {
    /// Each symbol's definition. Symbols past the end have none.
    by_symbol: Vec<MacroId>,
    definitions: Vec<Macro>,
    pub tokens: Vec<Token>,
    /// While a definition is read, one more than the number of the parameter that each symbol names.
    parameter_numbers: Vec<u32>,
    /// What `#pragma push_macro` saved.
    pub saved: hashbrown::HashMap<Symbol, Vec<MacroId>>,
}

fn set_growing(table: &mut Vec<u32>, symbol: Symbol, value: u32) {
    if symbol.index() >= table.len() {
        table.resize(symbol.index() + 1024, 0);
    }
    table[symbol.index()] = value;
}

impl Macros {
    #[inline]
    pub fn id(&self, name: Symbol) -> MacroId {
        self.by_symbol.get(name.index()).copied().unwrap_or(0)
    }

    #[inline]
    pub fn is_defined(&self, name: Symbol) -> bool {
        self.id(name) != 0
    }

    pub fn bind(&mut self, name: Symbol, id: MacroId) {
        set_growing(&mut self.by_symbol, name, id);
    }

    pub fn define(&mut self, name: Symbol, definition: Macro) {
        self.definitions.push(definition);
        self.bind(name, self.definitions.len() as MacroId);
    }

    /// Every macro now defined.
    pub fn defined(&self) -> impl Iterator<Item = (Symbol, &Macro)> {
        let bound = self.by_symbol.iter().enumerate().filter(|&(_, &id)| id != 0);
        bound.map(|(index, &id)| (Symbol::from_index(index), &self[id]))
    }

    pub fn parameters(&self, definition: &Macro) -> &[Token] {
        &self.tokens[(definition.body.start - definition.parameter_count) as usize..definition.body.start as usize]
    }

    #[inline]
    pub fn body(&self, definition: &Macro) -> &[Token] {
        &self.tokens[definition.body.start as usize..definition.body.end as usize]
    }

    fn parameter_number(&self, name: Symbol) -> Option<usize> {
        self.parameter_numbers.get(name.index())?.checked_sub(1).map(|number| number as usize)
    }

    fn are_alike(&self, one: &Macro, other: &Macro) -> bool {
        let spelling = |it| self.parameters(it).iter().chain(self.body(it)).map(|token| (token.symbol, token.flags));
        one.form == other.form && one.parameter_count == other.parameter_count && spelling(one).eq(spelling(other))
    }
}

impl std::ops::Index<MacroId> for Macros {
    type Output = Macro;

    #[inline]
    fn index(&self, id: MacroId) -> &Macro {
        &self.definitions[id as usize - 1]
    }
}

impl std::ops::IndexMut<MacroId> for Macros {
    #[inline]
    fn index_mut(&mut self, id: MacroId) -> &mut Macro {
        &mut self.definitions[id as usize - 1]
    }
}

impl Preprocessor {
    /// Reads the name that a directive is about.
    pub(super) fn macro_name(&mut self) -> Option<Token> {
        let name = self.lex();
        if name.kind != TokenKind::Identifier || name.symbol == Symbol::DEFINED {
            self.expected("a macro name", name);
            return None;
        }
        Some(name)
    }

    /// Obeys `#define`.
    pub(super) fn define(&mut self) {
        let Some(name) = self.macro_name() else { return };
        let first = self.macros.tokens.len();
        let form = if self.lexer.current_byte() == b'(' { self.read_parameters() } else { Some(Form::Plain) };
        let start = self.macros.tokens.len();
        let form = form.and_then(|form| self.read_body(form));
        for parameter in &self.macros.tokens[first..start] {
            self.macros.parameter_numbers[parameter.symbol.index()] = 0;
        }
        let Some(form) = form else { return };
        let definition = Macro {
            form,
            disabled: false,
            position: name.position,
            length: self.lexer.position().0 - name.position.0,
            body: start as u32..self.macros.tokens.len() as u32,
            parameter_count: (start - first) as u32,
        };
        let previous = self.macros.id(name.symbol);
        if previous != 0 && !self.macros.are_alike(&self.macros[previous], &definition) {
            let message = format!("'{}' is redefined", self.session.symbols.text(name.symbol));
            let warning = self.session.warn(REDEFINED, name.position, message);
            warning.note(self.macros[previous].position, "the previous definition is here");
        }
        if self.options.keep_definitions {
            self.echo(super::layout::Echo::Directive(name.position, self.definition_text(name.symbol, &definition)));
        }
        self.macros.define(name.symbol, definition);
    }

    fn read_parameters(&mut self) -> Option<Form> {
        let first = self.macros.tokens.len();
        self.lex();
        loop {
            let mut name = self.lex();
            let mut after = name;
            match name.kind {
                TokenKind::RightParen if self.macros.tokens.len() == first => return Some(Form::Function),
                TokenKind::Ellipsis => name.symbol = Symbol::VA_ARGS,
                TokenKind::Identifier => after = self.lex(),
                _ => {
                    self.expected("a parameter name", name);
                    return None;
                }
            }
            if self.macros.parameter_number(name.symbol).is_some() {
                let message = format!("duplicate macro parameter '{}'", self.session.symbols.text(name.symbol));
                self.session.error(name.position, message);
                return None;
            }
            self.macros.tokens.push(Token { flags: 0, ..name });
            set_growing(&mut self.macros.parameter_numbers, name.symbol, (self.macros.tokens.len() - first) as u32);
            match after.kind {
                TokenKind::Comma => {}
                TokenKind::Ellipsis => {
                    let close = self.lex();
                    return self.require(close, TokenKind::RightParen).then_some(Form::Variadic);
                }
                _ => return self.require(after, TokenKind::RightParen).then_some(Form::Function),
            }
        }
    }

    /// Compiles the rest of the line, and returns the macro's final form.
    fn read_body(&mut self, mut form: Form) -> Option<Form> {
        let start = self.macros.tokens.len();
        // The item that a `##` would follow, and an open `__VA_OPT__` with the depth of parentheses inside it.
        let (mut last_item, mut optional) = (None::<usize>, None::<(usize, u32)>);
        loop {
            let mut token = self.lex();
            let closes_optional = token.kind == TokenKind::RightParen && matches!(optional, Some((_, 0)));
            let dangling = || last_item.is_some_and(|item| self.macros.tokens[item].flags & PASTE != 0);
            if (token.kind == TokenKind::HashHash && last_item.is_none())
                || ((is_end(token) || closes_optional) && dangling())
            {
                self.session.error(token.position, "'##' cannot be at either end of a macro's body");
                return None;
            }
            match (token.kind, &mut optional) {
                (TokenKind::LineEnd, None) => break,
                (TokenKind::LineEnd, Some(_)) => {
                    self.expected("')' to close __VA_OPT__", token);
                    return None;
                }
                (TokenKind::HashHash, _) => {
                    self.macros.tokens[last_item?].flags |= PASTE;
                    form = if form == Form::Plain { Form::Object } else { form };
                    continue;
                }
                (TokenKind::RightParen, &mut Some((item, 0))) => {
                    self.macros.tokens[item].symbol = Symbol::from_index(self.macros.tokens.len() - item - 1);
                    (last_item, optional) = (Some(item), None);
                    continue;
                }
                (TokenKind::RightParen, Some((_, depth))) => *depth -= 1,
                (TokenKind::LeftParen, Some((_, depth))) => *depth += 1,
                (TokenKind::Hash | TokenKind::Identifier, _) if matches!(form, Form::Function | Form::Variadic) => {
                    token = self.compile_operand(token, form == Form::Variadic && optional.is_none())?;
                }
                _ => {}
            }
            last_item = Some(self.macros.tokens.len());
            if token.flags & OPTIONAL != 0 {
                optional = last_item.take().map(|item| (item, 0));
            }
            self.macros.tokens.push(token);
        }
        if let Some(first) = self.macros.tokens.get_mut(start) {
            first.flags &= !Token::SPACE_BEFORE;
        }
        Some(form)
    }

    /// Compiles a name, or `#` and its operand, in the body of a function-like macro.
    fn compile_operand(&mut self, first: Token, may_be_optional: bool) -> Option<Token> {
        let mut token = first;
        if first.kind == TokenKind::Hash {
            let operand = self.lex();
            if self.options.assembly && self.macros.parameter_number(operand.symbol).is_none() {
                self.lexer.unread(operand);
                return Some(first);
            }
            token = Token { flags: first.flags | STRINGIFY, position: first.position, ..operand };
        }
        if let Some(number) = self.macros.parameter_number(token.symbol) {
            token.flags |= PARAMETER;
            token.symbol = Symbol::from_index(number);
        } else if token.symbol == Symbol::VA_OPT {
            if !may_be_optional {
                self.session.error(token.position, "__VA_OPT__ belongs in a variadic macro, outside any other");
                return None;
            }
            let open = self.lex();
            self.require(open, TokenKind::LeftParen).then_some(())?;
            token.flags |= OPTIONAL;
        } else if first.kind == TokenKind::Hash {
            self.session.error(first.position, "'#' is not followed by a macro parameter");
            return None;
        }
        Some(token)
    }
}
