//! Function definitions, and what is known of the function being parsed: its labels, jumps and guards.

use super::attributes::Attributes;
use super::declarator::{Declarator, Naming, Parameters};
use super::scope::Meaning;
use super::specifiers::{Specifiers, Storage};
use super::{Parsed, Parser, warnings};
use crate::ast::{
    Definition, Exit, Flags, Function, GlobalId, Guard, GuardId, Label, LabelId, LocalId, Statement, Stmt, StmtKind,
    StringId, SwitchId,
};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{Prototype, Type};

#[derive(Default)]
pub(super) struct FunctionState {
    /// The function and its result type; `None` outside one.
    pub current: Option<(GlobalId, Type)>,
    pub jumps: Jumps,
    /// How many named labels have been defined, and how many cases of the innermost `switch`.
    pub named_labels: u32,
    pub case_labels: u32,
    pub gotos: Vec<(LabelId, Option<GuardId>, Position)>,
    pub name: Option<StringId>,
    /// The locals that are declared to be in a particular register.
    pub registers: Vec<(LocalId, String)>,
    pub calls_returns_twice: bool,
    /// Whether some local has no initialiser, or may be named in its own.
    pub may_read_uninitialized: bool,
}

/// Where the jumps from the current point go, and what they leave.
#[derive(Default, Clone, Copy)]
pub(super) struct Jumps {
    pub guard: Option<GuardId>,
    pub break_to: Option<LabelId>,
    pub continue_to: Option<LabelId>,
    /// The innermost `switch` and the type of its operand.
    pub switch: Option<(SwitchId, Type)>,
}

impl Declarator {
    pub(super) fn has_identifier_list(&self) -> bool {
        self.parameters.as_ref().is_some_and(|list| list.prototype == Prototype::Absent && !list.locals.is_empty())
    }
}

impl Parser<'_> {
    pub(super) fn function_definition(&mut self, specifiers: &Specifiers, mut declarator: Declarator) -> Parsed<()> {
        let (name, position) = (declarator.name.unwrap_or(Symbol::EMPTY), declarator.position);
        if self.scopes.depth() > 0 {
            return Err(self.unsupported(position, "a function defined inside another"));
        }
        let Some(mut parameters) = declarator.parameters.take() else { return Err(self.expected("';'")) };
        let earlier =
            self.scopes.linked(name).filter(|&global| matches!(self.unit[global].definition, Definition::Function(_)));
        let is_inline = declarator.attributes.flags.has(Flags::INLINE);
        if let Some(earlier) = earlier
            .filter(|&earlier| is_inline && specifiers.storage == Storage::Extern || !self.is_replaceable(earlier))
        {
            return Err(self.conflict(
                position,
                format!("redefinition of '{}'", self.text(name)),
                self.unit[earlier].position,
            ));
        }
        let result = self.types().signature(declarator.ty).map_or(Type::VOID, |signature| signature.result);
        if !self.types().is_void(result) && !self.types().is_complete(result) {
            return Err(self.error(position, format!("the result has the incomplete type {}", self.show(result))));
        }
        self.adopt_prototype(name, &parameters, result, &mut declarator);
        let global = self.declare_linked(specifiers, name, &declarator)?;
        self.unit[global].position = position;
        let assumed = super::library::known_flags(self.spelling(name), false);
        self.unit[global].flags.remove(assumed);
        if !is_inline {
            self.unit[global].flags |= Flags::EXTERNAL_IN_GNU89;
        }

        self.function = FunctionState { current: Some((global, result)), ..Default::default() };
        let (first_label, first_guard) = (self.unit.labels.len(), self.unit.guards.len());
        let definition = self.parameters_and_body(global, &mut parameters, first_label);
        self.close_guards(first_guard);
        self.check_jumps(first_label, definition.is_ok());
        self.function.current = None;
        let definition = definition?;
        if self.unit[global].flags.has(Flags::NAKED) {
            return self.define_naked(global, definition.body);
        }
        self.unit[global].definition = Definition::Function(Box::new(definition));
        self.warn_of_missing_return(global, result);
        self.warn_of_uninitialized_reads(global);
        Ok(())
    }

    /// An old-style definition after a prototype has the prototype's type, even if its parameters are narrow.
    fn adopt_prototype(&mut self, name: Symbol, parameters: &Parameters, result: Type, declarator: &mut Declarator) {
        if parameters.prototype == Prototype::Absent
            && let Some(earlier) = *self.scopes.linked(name)
            && let Some(signature) = self.types().signature(self.unit[earlier].ty)
            && signature.parameters.len() == parameters.locals.len()
            && self.types().compatible(signature.result, result)
        {
            declarator.ty = self.unit[earlier].ty;
        }
    }

    fn parameters_and_body(
        &mut self,
        global: GlobalId,
        parameters: &mut Parameters,
        first_label: usize,
    ) -> Parsed<Function> {
        self.scopes.push();
        for &(name, binding) in &parameters.others {
            self.scopes.bind(name, binding);
        }
        for &local in &parameters.locals {
            if let Some(name) = self.unit[local].name {
                self.scopes.declare(name, Meaning::Local(local));
            }
        }
        let lengths = self.lengths.len();
        while !self.at(T::LeftBrace) {
            self.old_style_declaration()?;
        }
        parameters.lengths.extend(self.lengths.drain(lengths..));
        let passed = self.passed_types(global, parameters)?;
        let start = self.pending.len();
        for &length in &parameters.lengths {
            self.emit(StmtKind::Expression(length), self.unit[length].position);
        }
        let position = self.open_brace()?;
        let (first_expression, first_statement) = (self.unit.expressions.len(), self.unit.statements.len());
        self.block_items();
        let body = self.finish_block(start, None, position);
        self.leave_scope(parameters.locals.last().copied());
        let end = self.close_brace()?;
        let labels = first_label..self.unit.labels.len();
        let nodes = [first_expression..self.unit.expressions.len(), first_statement..self.unit.statements.len()];
        Ok(Function {
            parameters: passed,
            body,
            labels,
            nodes,
            calls_returns_twice: self.function.calls_returns_twice,
            end,
        })
    }

    /// Pairs each parameter with the type that callers pass.
    fn passed_types(&mut self, global: GlobalId, parameters: &Parameters) -> Parsed<Vec<(LocalId, Type)>> {
        let mut passed = Vec::with_capacity(parameters.locals.len());
        for (index, &local) in parameters.locals.iter().enumerate() {
            let crate::ast::Local { name, ty, position, .. } = self.unit[local];
            self.require_complete(ty, name.unwrap_or(Symbol::EMPTY), position)?;
            if parameters.prototype != Prototype::Absent {
                passed.push((local, ty.unqualified()));
                continue;
            }
            let types = self.types();
            let promoted = types.promote_argument(ty);
            let declared = types.signature(self.unit[global].ty).and_then(|signature| signature.parameters.get(index));
            let declared = declared.copied().unwrap_or(promoted);
            if !types.compatible_unqualified(declared, ty) && !types.compatible_unqualified(declared, promoted) {
                return Err(self
                    .error(position, format!("the prototype gives this parameter the type {}", self.show(declared))));
            }
            passed.push((local, declared));
        }
        Ok(passed)
    }

    fn old_style_declaration(&mut self) -> Parsed<()> {
        if !self.starts_declaration(self.token) {
            return Err(self.expected("'{'"));
        }
        let specifiers = self.specifiers(Attributes::default())?;
        loop {
            let Declarator { name, ty, position, attributes, .. } = self.declarator(&specifiers, Naming::Parameter)?;
            let Some(Meaning::Local(local)) = name.map(|name| self.scopes.meaning_here(name)) else {
                return Err(self.error(position, "expected the name of a parameter"));
            };
            self.unit[local].ty = ty;
            self.describe_local(local, &specifiers, &attributes);
            if !self.eat(T::Comma) {
                return self.expect(T::Semicolon).map(drop);
            }
        }
    }

    pub(super) fn new_label(&mut self, name: Option<Symbol>, position: Position) -> LabelId {
        let guard = self.function.jumps.guard;
        self.unit.add(Label { name, position, guard, defined: name.is_none(), used: false, address_taken_in: None })
    }

    /// The label that a name stands for, which need not be defined yet.
    pub(super) fn named_label(&mut self, name: Token) -> LabelId {
        let known = *self.scopes.label(name.symbol);
        let label = known.unwrap_or_else(|| self.new_label(Some(name.symbol), name.position));
        *self.scopes.label(name.symbol) = Some(label);
        label
    }

    pub(super) fn push_guard(&mut self, exit: Exit, position: Position) {
        let parent = self.function.jumps.guard;
        let outer_cleanup = self.unit.cleanup(parent);
        let guard = Guard { parent, exit, outer_cleanup, last_within: None, holds_alloca: false, position };
        self.function.jumps.guard = Some(self.unit.add(guard));
    }

    /// Stops the arrays in scope from giving back their stack, which would take what `alloca` gives here with it.
    pub(super) fn note_alloca(&mut self) {
        let mut next = self.function.jumps.guard;
        while let Some(guard) = next.filter(|&guard| !self.unit[guard].holds_alloca) {
            self.unit[guard].holds_alloca = true;
            if let Exit::Release(_) = self.unit[guard].exit {
                self.unit[guard].exit = Exit::Nothing;
            }
            next = self.unit[guard].parent;
        }
    }

    fn close_guards(&mut self, first: usize) {
        for guard in (first..self.unit.guards.len()).rev().map(GuardId::new) {
            if let Guard { parent: Some(parent), last_within, .. } = self.unit[guard] {
                self.unit[parent].last_within.get_or_insert(last_within.unwrap_or(guard));
            }
        }
    }

    /// Reports a jump that would enter a guarded scope.
    pub(super) fn check_jump(&mut self, from: Option<GuardId>, to: Option<GuardId>, position: Position) {
        let is_entered = |&guard: &GuardId| from != to && !(to < from && from <= self.unit[guard].last_within);
        if let Some(entered) = to.filter(is_entered) {
            let start = self.unit[entered].position;
            let message =
                "cannot jump into a statement expression, or past a variable-length array or a 'cleanup' variable";
            self.error_with_note(position, message.into(), start, "the jump would skip this");
        }
    }

    /// Forgets the function's labels, and checks the jumps to them.
    fn check_jumps(&mut self, first_label: usize, is_whole: bool) {
        let is_sound = is_whole && !self.source.has_errors();
        for label in (first_label..self.unit.labels.len()).map(LabelId::new) {
            let Label { name: Some(name), position, defined, used, .. } = self.unit[label] else { continue };
            *self.scopes.label(name) = None;
            if used && !defined && is_whole {
                self.error(position, format!("the label '{}' is used but not defined", self.text(name)));
            } else if defined && !used && is_sound {
                self.warn(warnings::UNUSED_LABEL, position, format!("unused label '{}'", self.text(name)));
            }
        }
        for (label, guard, position) in std::mem::take(&mut self.function.gotos) {
            if self.unit[label].defined {
                self.check_jump(guard, self.unit[label].guard, position);
            }
        }
    }

    /// Adds a statement to the block being parsed.
    #[inline]
    pub(super) fn emit(&mut self, kind: StmtKind, position: Position) -> Stmt {
        let statement = self.unit.add(Statement { kind, position, has_entry: matches!(kind, StmtKind::Label(_)) });
        self.pending.push(statement);
        statement
    }
}
