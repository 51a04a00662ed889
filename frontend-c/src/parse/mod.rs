//! One pass from tokens to the typed tree: a recursive-descent parser that checks types as it goes.
//!
//! An error is reported where it is found and unwinds, as [`Failed`], to the enclosing statement or declaration, which
//! is then skipped. So the tree never holds an ill-typed node, and one mistake seldom causes a second message.
//! Sequences that grow long in generated code are parsed by loops; true nesting is counted and limited.

mod advice;
mod assembly;
mod atomics;
mod attribute_table;
mod attributes;
mod builtins;
mod call;
mod convert;
mod declaration;
mod declarator;
mod expression;
mod format;
mod function;
mod generic;
mod half;
mod initializer;
mod intrinsics;
mod lanewise;
mod library;
mod literal;
mod naked;
mod numeric;
mod object_size;
mod operators;
mod overloads;
mod pragma;
mod sanitizing;
mod scope;
mod specifiers;
mod statement;
mod tags;
mod tuning;
mod uninitialized;
mod warnings;
mod windows;
mod would_overflow;

use crate::ast::{Expr, ExprKind, Expression, Stmt, Unit};
use crate::diagnostic::Warning;
use crate::feed::{Feed, RUN_LENGTH};
use crate::options::{Options, Standard};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{Type, Types};
pub(crate) use attribute_table::{has_attribute, has_c_attribute};
pub(crate) use builtins::has_builtin;
pub(crate) use sanitizing::Annotations;

/// An error has been reported.
pub(crate) struct Failed;

type Parsed<T> = Result<T, Failed>;

/// The input nests more deeply than the parser was allowed to go.
pub(crate) struct TooDeep;

/// Parses and checks a whole translation unit. Errors go to the preprocessor's session.
pub(crate) fn parse(mut source: Feed, options: &Options, nesting_limit: u32) -> Result<Unit, TooDeep> {
    let start = Token::new(T::End, Symbol::EMPTY, Position::NONE);
    let unit = Unit::new(
        Types::new(options.target, options.char_is_signed()),
        source.with_session(|session| session.sources.main_text().content().len()),
    );
    let mut parser = Parser {
        warns_unused: source.with_session(|session| session.diagnostics.is_enabled(warnings::UNUSED_VARIABLE)),
        source,
        options,
        advices: Default::default(),
        token: start,
        run: [start; RUN_LENGTH],
        taken: 0,
        filled: 0,
        previous: Position::NONE,
        unit,
        scopes: Default::default(),
        function: Default::default(),
        pragmas: Default::default(),
        derivations: Vec::new(),
        lengths: Vec::new(),
        pending: Vec::new(),
        damaged_records: Vec::new(),
        overloads: Default::default(),
        defined_tags: Default::default(),
        va_list: Type::VOID,
        in_static_initializer: false,
        keeps_float_operations: options.trapping_math,
        folded_reads: 0,
        suggestions: 0,
        open_braces: 0,
        depth: 0,
        nesting_limit,
        too_deep: false,
    };
    parser.declare_builtin_types();
    parser.advance();
    while !parser.at(T::End) && !parser.must_stop() {
        parser.recovering(Parser::external_declaration);
        parser.report_uses();
    }
    if parser.too_deep {
        return Err(TooDeep);
    }
    parser.finish_unit();
    Ok(parser.unit)
}

struct Parser<'a> {
    source: Feed<'a>,
    options: &'a Options,
    token: Token,
    /// The tokens after the current one are `run[taken..filled]`.
    run: [Token; RUN_LENGTH],
    taken: usize,
    filled: usize,
    /// Where the token before the current one starts.
    previous: Position,
    unit: Unit,
    scopes: scope::Scopes,
    function: function::FunctionState,
    pragmas: pragma::Pragmas,
    /// The parts of the declarators being parsed.
    derivations: Vec<declarator::Derivation>,
    /// What must be evaluated to fix the lengths of the variably modified types being parsed.
    lengths: Vec<Expr>,
    /// The statements of the blocks being parsed.
    pending: Vec<Stmt>,
    /// The records that lack a member because of an error.
    damaged_records: Vec<Type>,
    /// The functions of each name that some `overloadable` one has.
    overloads: hashbrown::HashMap<Symbol, Vec<crate::ast::GlobalId>>,
    defined_tags: tags::DefinedTags,
    va_list: Type,
    in_static_initializer: bool,
    /// Whether a floating operation on constants may have to trap, and so is not folded.
    keeps_float_operations: bool,
    /// How many reads of `const` variables have been folded. C's constant expressions have none.
    folded_reads: u32,
    warns_unused: bool,
    advices: advice::Advices,
    /// How many times a misspelt name has asked for a suggestion.
    suggestions: usize,
    open_braces: u32,
    depth: u32,
    nesting_limit: u32,
    too_deep: bool,
}

impl Parser<'_> {
    #[inline(never)]
    fn refill(&mut self) {
        (self.taken, self.filled) = (0, self.source.fill(&mut self.run));
        if self.run[0].kind == T::Pragma {
            self.run[0] = self.obey_pragmas();
        }
    }

    /// Moves to the next token, and returns the one that was current.
    #[inline]
    fn advance(&mut self) -> Token {
        let token = self.token;
        self.previous = token.position;
        self.token = self.peek();
        self.taken += 1;
        token
    }

    /// The token after the current one.
    #[inline]
    fn peek(&mut self) -> Token {
        if self.taken == self.filled {
            self.refill();
        }
        self.run[self.taken % RUN_LENGTH]
    }

    #[inline]
    fn at(&self, kind: T) -> bool {
        self.token.kind == kind
    }

    #[inline]
    fn eat(&mut self, kind: T) -> bool {
        let found = self.at(kind);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, kind: T) -> Parsed<Token> {
        if self.at(kind) { Ok(self.advance()) } else { Err(self.missing(kind)) }
    }

    #[cold]
    fn missing(&mut self, kind: T) -> Failed {
        match kind {
            _ if self.too_deep => Failed,
            T::Identifier => self.expected("a name"),
            T::String => self.expected("a string literal"),
            // The place to look is the end of the line before.
            T::Semicolon if !self.at(T::End) && self.token.flags & Token::LINE_START != 0 => {
                self.error(self.previous, "expected ';' after this")
            }
            _ => self.expected(&format!("'{}'", kind.describe())),
        }
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Failed {
        if self.at(T::End) && self.source.has_errors() {
            // An earlier error is the cause.
            return Failed;
        }
        if self.at(T::End) {
            return self.error(self.previous, format!("expected {what}, but the input ends after this"));
        }
        self.error(self.token.position, format!("expected {what}, found '{}'", self.text(self.token.symbol)))
    }

    fn open_brace(&mut self) -> Parsed<Position> {
        let position = self.expect(T::LeftBrace)?.position;
        self.open_braces += 1;
        Ok(position)
    }

    fn close_brace(&mut self) -> Parsed<Position> {
        let position = self.expect(T::RightBrace)?.position;
        self.open_braces -= 1;
        Ok(position)
    }

    fn parenthesized<R>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<R>) -> Parsed<R> {
        self.expect(T::LeftParen)?;
        let result = self.nested(inside)?;
        self.expect(T::RightParen)?;
        Ok(result)
    }

    /// Parses something one level of nesting down.
    #[inline]
    fn nested<R>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<R>) -> Parsed<R> {
        self.descend()?;
        let result = inside(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        self.check_depth(self.depth)
    }

    #[inline]
    fn check_depth(&mut self, depth: u32) -> Parsed<()> {
        if depth > self.nesting_limit { Err(self.nested_too_deeply()) } else { Ok(()) }
    }

    #[cold]
    fn nested_too_deeply(&mut self) -> Failed {
        self.too_deep = true;
        self.error(self.token.position, format!("nesting is deeper than the limit of {} levels", self.nesting_limit))
    }

    fn must_stop(&self) -> bool {
        self.too_deep || self.source.is_spent()
    }

    /// Parses a statement or declaration, and tells whether that worked. If not, skips what is left of it.
    #[inline]
    fn recovering(&mut self, item: impl FnOnce(&mut Self) -> Parsed<()>) -> bool {
        let (scope, jumps, braces, depth) = (self.scopes.depth(), self.function.jumps, self.open_braces, self.depth);
        let (derivations, lengths) = (self.derivations.len(), self.lengths.len());
        let failed = item(self).is_err();
        if failed {
            while self.scopes.depth() > scope {
                self.scopes.pop();
            }
            self.derivations.truncate(derivations);
            self.lengths.truncate(lengths);
            self.skip_item(self.open_braces - braces, braces == 0);
            (self.function.jumps, self.open_braces, self.depth) = (jumps, braces, depth);
            self.in_static_initializer = false;
        }
        !failed
    }

    #[cold]
    fn skip_item(&mut self, mut braces: u32, at_file_scope: bool) {
        let inside_braces = braces > 0;
        while !self.must_stop() {
            match self.token.kind {
                T::End => return,
                T::RightBrace if braces == 0 && !at_file_scope => return,
                T::LeftBrace => braces += 1,
                T::RightBrace => braces = braces.saturating_sub(1),
                _ => {}
            }
            let kind = self.advance().kind;
            let ends = kind == T::Semicolon || kind == T::RightBrace && !inside_braces && !self.at(T::Semicolon);
            if braces == 0 && ends && !self.at(T::Else) {
                return;
            }
        }
    }

    #[cold]
    fn error(&mut self, position: Position, message: impl Into<String>) -> Failed {
        self.source.with_session(|session| _ = session.error(position, message));
        Failed
    }

    /// Reports an error that conflicts with something earlier.
    #[cold]
    fn conflict(&mut self, position: Position, message: String, earlier: Position) -> Failed {
        self.error_with_note(position, message, earlier, "the earlier one is here")
    }

    /// Reports an error, with a note if that has a place.
    #[cold]
    fn error_with_note(&mut self, position: Position, message: String, place: Position, note: &str) -> Failed {
        self.source.with_session(|session| {
            let diagnostic = session.error(position, message);
            if place != Position::NONE {
                diagnostic.note(place, note);
            }
        });
        Failed
    }

    #[cold]
    fn unsupported(&mut self, position: Position, what: &str) -> Failed {
        self.error(position, format!("{what} is not supported"))
    }

    /// Reports an error about an expression. Its type replaces the `%` in the message.
    #[cold]
    fn bad_type(&mut self, expr: Expr, message: &str) -> Failed {
        self.error(self.unit[expr].position, message.replace('%', &self.show(self.ty(expr))))
    }

    #[cold]
    fn warn(&mut self, warning: Warning, position: Position, message: impl Into<String>) {
        self.source.with_session(|session| _ = session.warn(warning, position, message));
    }

    fn intern(&mut self, name: &str) -> Symbol {
        self.source.with_session(|session| session.symbols.intern(name))
    }

    fn spelling(&self, symbol: Symbol) -> &[u8] {
        self.source.spellings().bytes(symbol)
    }

    fn text(&self, symbol: Symbol) -> String {
        self.source.spellings().text(symbol).into_owned()
    }

    /// A type as C spells it, in quotes.
    fn show(&self, ty: Type) -> String {
        format!("'{}'", self.unit.types.display(ty, self.source.spellings()))
    }

    fn is_c23(&self) -> bool {
        self.options.standard >= Standard::C23
    }

    #[inline]
    fn types(&self) -> &Types {
        &self.unit.types
    }

    #[inline]
    fn ty(&self, expr: Expr) -> Type {
        self.unit[expr].ty
    }

    #[inline]
    fn node(&mut self, kind: ExprKind, ty: Type, position: Position) -> Expr {
        self.unit.add(Expression { kind, ty, position })
    }

    /// A constant from bits that are already cut to the width of its type.
    #[inline]
    fn constant(&mut self, bits: u128, ty: Type, position: Position) -> Expr {
        let kind = match u64::try_from(bits) {
            Ok(bits) => ExprKind::Constant(bits),
            Err(_) => ExprKind::WideConstant(self.unit.add(bits)),
        };
        self.node(kind, ty, position)
    }

    /// Zero, in any scalar type.
    fn zero(&mut self, ty: Type, position: Position) -> Expr {
        let zero = self.int(0, position);
        self.convert(zero, ty)
    }

    fn int(&mut self, value: i32, position: Position) -> Expr {
        self.constant((value as u32).into(), Type::INT, position)
    }
}
