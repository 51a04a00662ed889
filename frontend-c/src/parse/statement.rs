//! Statements. Each is appended to the pending statements, where its block or its parent statement collects it.

use super::attributes::Attributes;
use super::scope::{Binding, Meaning};
use super::{Parsed, Parser, warnings};
use crate::ast::{
    Case, Exit, Expr, ExprKind, Flags, GuardId, LabelId, Linkage, List, Statement, Stmt, StmtKind, Switch, SwitchId,
};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::Type;

impl Parser<'_> {
    /// Parses up to the closing brace of a block.
    pub(super) fn block_items(&mut self) {
        while !self.at(T::RightBrace) && !self.at(T::End) && !self.must_stop() {
            self.recovering(|parser| parser.block_item().map(drop));
        }
    }

    /// Parses a statement, a declaration or a label, and tells whether it was a label.
    fn block_item(&mut self) -> Parsed<bool> {
        let Token { kind, position, .. } = self.token;
        match kind {
            T::Identifier => {
                let next = self.peek().kind;
                match self.scopes.meaning(self.token.symbol) {
                    _ if next == T::Colon => return self.label().map(|()| true),
                    Meaning::Typedef(_) => self.declaration(Attributes::default())?,
                    Meaning::Unknown if next == T::Identifier => return Err(self.unknown_type()),
                    _ => self.expression_statement()?,
                }
            }
            T::Case | T::Default => return self.case_label().map(|()| true),
            T::LeftBrace => self.nested(Self::block)?,
            T::If => self.scoped(Self::if_statement)?,
            T::While | T::Do | T::For => self.scoped(Self::loop_statement)?,
            T::Switch => self.scoped(Self::switch_statement)?,
            T::Goto | T::Break | T::Continue | T::Return => {
                let kind = self.jump()?;
                self.emit(kind, position);
                self.expect(T::Semicolon)?;
            }
            T::Semicolon => _ = self.advance(),
            T::Asm => self.assembly_statement()?,
            T::StaticAssert => self.static_assertion()?,
            T::Label => self.local_labels()?,
            T::Extension => {
                self.advance();
                return self.nested(Self::block_item);
            }
            T::Attribute | T::LeftBracket if self.at_attribute() => {
                let mut attributes = Attributes::default();
                self.attributes(&mut attributes)?;
                if attributes.flags.has(Flags::MUST_TAIL) {
                    self.tail_call()?;
                } else if self.starts_declaration(self.token) {
                    self.declaration(attributes)?;
                } else {
                    return self.block_item();
                }
            }
            _ if self.starts_declaration(self.token) => self.declaration(Attributes::default())?,
            _ => self.expression_statement()?,
        }
        Ok(false)
    }

    fn expression_statement(&mut self) -> Parsed<()> {
        let position = self.token.position;
        let value = self.full_value()?;
        self.emit(StmtKind::Expression(value), position);
        self.expect(T::Semicolon)?;
        self.check_statement_result(value);
        Ok(())
    }

    #[inline]
    fn entries(&self) -> u32 {
        self.function.named_labels + self.function.case_labels
    }

    /// Parses a selection or iteration statement, which is a scope of its own.
    fn scoped(&mut self, parse: fn(&mut Self) -> Parsed<StmtKind>) -> Parsed<()> {
        let (start, jumps, entries, position) =
            (self.pending.len(), self.function.jumps, self.entries(), self.token.position);
        self.scopes.push();
        let kind = self.nested(parse)?;
        let statement = self.emit(kind, position);
        self.unit[statement].has_entry = self.entries() != entries;
        if self.pending.len() > start + 1 {
            let block = self.finish_block(start, jumps.guard, position);
            self.pending.push(block);
        }
        self.leave_scope(None);
        self.function.jumps = jumps;
        Ok(())
    }

    fn block(&mut self) -> Parsed<()> {
        let (start, outer) = (self.pending.len(), self.function.jumps.guard);
        let position = self.open_brace()?;
        self.scopes.push();
        self.block_items();
        let block = self.finish_block(start, outer, position);
        self.pending.push(block);
        self.leave_scope(None);
        self.close_brace().map(drop)
    }

    fn take_pending(&mut self, start: usize) -> List {
        let list = List { start: self.unit.statement_lists.len() as u32, count: (self.pending.len() - start) as u32 };
        self.unit.statement_lists.extend_from_slice(&self.pending[start..]);
        self.pending.truncate(start);
        list
    }

    /// Makes a block of the statements pending since `start`, and ends the guards made since `outer`.
    pub(super) fn finish_block(&mut self, start: usize, outer: Option<GuardId>, position: Position) -> Stmt {
        let has_entry = self.pending[start..].iter().any(|&statement| self.unit[statement].has_entry);
        let innermost = std::mem::replace(&mut self.function.jumps.guard, outer);
        let kind = StmtKind::Block { statements: self.take_pending(start), innermost, outer };
        self.unit.add(Statement { kind, position, has_entry })
    }

    /// Records the static locals of the scope that is ending, whose block is the last statement made.
    pub(super) fn note_statics(&mut self) {
        for (_, binding) in self.scopes.innermost() {
            if let Binding::Ordinary(Meaning::Global(global)) = binding
                && self.unit[global].linkage == Linkage::None
                && let Some(last) = self.unit.statements.len().checked_sub(1)
            {
                self.unit.names.statics.entry(Stmt::new(last)).or_default().push(global);
            }
        }
    }

    /// Parses the body of another statement, with the labels before it.
    fn substatement(&mut self) -> Parsed<Stmt> {
        let (start, outer, position) = (self.pending.len(), self.function.jumps.guard, self.token.position);
        if self.starts_declaration(self.token) && !self.at(T::Attribute) && self.peek().kind != T::Colon {
            return Err(self.expected("a statement"));
        }
        self.scopes.push();
        while self.block_item()? {}
        self.leave_scope(None);
        if self.pending.len() == start + 1 && self.function.jumps.guard == outer {
            return Ok(self.pending.swap_remove(start));
        }
        Ok(self.finish_block(start, outer, position))
    }

    /// Parses `({ ... })` from its brace.
    pub(super) fn statement_expression(&mut self) -> Parsed<Expr> {
        if self.function.current.is_none() {
            return Err(self.error(self.token.position, "a statement expression is allowed only in a function"));
        }
        let (start, outer) = (self.pending.len(), self.function.jumps.guard);
        let position = self.open_brace()?;
        let was_static = std::mem::take(&mut self.in_static_initializer);
        self.scopes.push();
        self.push_guard(Exit::Nothing, position);
        self.block_items();
        let mut ty = Type::VOID;
        if let Some(&last) = self.pending[start..].last()
            && let StmtKind::Expression(value) = self.unit[last].kind
        {
            ty = self.ty(value);
            self.unit[last].kind = StmtKind::Yield(value);
        }
        let block = self.finish_block(start, outer, position);
        self.leave_scope(None);
        self.in_static_initializer = was_static;
        self.close_brace()?;
        Ok(self.node(ExprKind::Statements(block), ty, position))
    }

    fn controlling_condition(&mut self) -> Parsed<Expr> {
        let value = self.parenthesized(Self::expression)?;
        self.condition(value)
    }

    fn if_statement(&mut self) -> Parsed<StmtKind> {
        let start = self.pending.len();
        let otherwise = loop {
            let position = self.advance().position;
            let (condition, then) = (self.controlling_condition()?, self.substatement()?);
            let arm = self.emit(StmtKind::Arm(condition, then), position);
            self.unit[arm].has_entry = self.unit[then].has_entry;
            if !self.eat(T::Else) {
                break None;
            }
            if !self.at(T::If) {
                break Some(self.substatement()?);
            }
        };
        Ok(StmtKind::If { arms: self.take_pending(start), otherwise })
    }

    fn loop_statement(&mut self) -> Parsed<StmtKind> {
        let keyword = self.advance();
        let (mut condition, mut step) = (None, None);
        match keyword.kind {
            T::While => condition = Some(self.controlling_condition()?),
            T::For => (condition, step) = self.parenthesized(Self::for_clauses)?,
            _ => {}
        }
        let outer = self.function.jumps;
        let exit = self.new_label(None, keyword.position);
        self.function.jumps.continue_to = Some(self.new_label(None, keyword.position));
        self.function.jumps.break_to = Some(exit);
        let body = self.substatement()?;
        self.function.jumps = outer;
        if keyword.kind == T::Do {
            self.expect(T::While)?;
            condition = Some(self.controlling_condition()?);
            self.expect(T::Semicolon)?;
        }
        Ok(StmtKind::Loop { condition, step, body, exit, tests_first: keyword.kind != T::Do })
    }

    /// Parses the clauses of a `for`. The first becomes pending; the condition and the step are returned.
    fn for_clauses(&mut self) -> Parsed<(Option<Expr>, Option<Expr>)> {
        while self.eat(T::Extension) {}
        if self.at(T::StaticAssert) {
            self.static_assertion()?;
        } else if self.starts_declaration(self.token) || self.at_attribute() {
            self.declaration(Attributes::default())?;
        } else if !self.eat(T::Semicolon) {
            self.expression_statement()?;
        }
        let condition =
            if self.at(T::Semicolon) { None } else { Some(self.expression().and_then(|value| self.condition(value))?) };
        self.expect(T::Semicolon)?;
        let step = if self.at(T::RightParen) { None } else { Some(self.full_value()?) };
        Ok((condition, step.inspect(|&step| self.check_discarded(step))))
    }

    fn switch_statement(&mut self) -> Parsed<StmtKind> {
        let position = self.advance().position;
        let operand = self.parenthesized(Self::full_value)?;
        if !self.types().is_integer(self.ty(operand)) {
            return Err(self.bad_type(operand, "the operand of 'switch' must be an integer, not %"));
        }
        let operand = self.promote(operand);
        // No constant of a case needs more than 128 bits.
        let ty = if self.types().is_wide(self.ty(operand)) { Type::INT128 } else { self.ty(operand) };
        let exit = self.new_label(None, position);
        let switch = self.unit.add(Switch { cases: Vec::new(), default: None, exit });
        (self.function.jumps.switch, self.function.jumps.break_to) = (Some((switch, ty)), Some(exit));
        let outer_cases = self.function.case_labels;
        let body = self.substatement()?;
        self.function.case_labels = outer_cases;
        self.sort_cases(switch, ty);
        Ok(StmtKind::Switch(operand, body, switch))
    }

    /// Puts the cases in the order of their values, and reports any that overlap.
    fn sort_cases(&mut self, switch: SwitchId, ty: Type) {
        let mut cases = std::mem::take(&mut self.unit[switch].cases);
        let flip = if self.types().is_signed(ty) { 1 << (8 * self.types().bytes(ty) - 1) } else { 0 };
        cases.retain(|case| case.low ^ flip <= case.high ^ flip);
        cases.sort_by_key(|case| case.low ^ flip);
        for pair in cases.windows(2).filter(|pair| pair[0].high ^ flip >= pair[1].low ^ flip) {
            let message = format!("duplicate case value {}", self.types().integer_value(ty, pair[1].low));
            self.conflict(pair[1].position, message, pair[0].position);
        }
        self.unit[switch].cases = cases;
    }

    /// Parses a run of `case` and `default`, which share one label.
    fn case_label(&mut self) -> Parsed<()> {
        let start = self.token.position;
        let Some((switch, ty)) = self.function.jumps.switch else {
            return Err(self.error(start, format!("'{}' is not in a 'switch'", self.token.kind.describe())));
        };
        let label = self.new_label(None, start);
        while self.at(T::Case) || self.at(T::Default) {
            let Token { kind, position, .. } = self.advance();
            if kind == T::Case {
                let low = self.integer_constant()?.0;
                let high = if self.eat(T::Ellipsis) { self.integer_constant()?.0 } else { low };
                let [low, high] = [low, high].map(|value| self.types().truncate(ty, value as u128));
                self.unit[switch].cases.push(Case { low, high, label, position });
            } else if let Some(earlier) = self.unit[switch].default.replace(label) {
                self.conflict(position, "a second 'default' in one 'switch'".into(), self.unit[earlier].position);
            }
            self.expect(T::Colon)?;
        }
        self.check_jump(self.unit[self.unit[switch].exit].guard, self.function.jumps.guard, start);
        self.function.case_labels += 1;
        self.emit(StmtKind::Label(label), start);
        Ok(())
    }

    fn label(&mut self) -> Parsed<()> {
        let name = self.advance();
        self.advance();
        let label = self.named_label(name);
        if self.unit[label].defined {
            let message = format!("redefinition of the label '{}'", self.text(name.symbol));
            return Err(self.conflict(name.position, message, self.unit[label].position));
        }
        let mut attributes = Attributes::default();
        if self.at(T::Attribute) {
            self.attributes(&mut attributes)?;
        }
        let entry = &mut self.unit[label];
        (entry.defined, entry.position, entry.guard) = (true, name.position, self.function.jumps.guard);
        entry.used |= attributes.flags.has(Flags::MAYBE_UNUSED);
        self.function.named_labels += 1;
        self.emit(StmtKind::Label(label), name.position);
        Ok(())
    }

    fn local_labels(&mut self) -> Parsed<()> {
        loop {
            self.advance();
            let name = self.expect(T::Identifier)?;
            let label = self.new_label(Some(name.symbol), name.position);
            self.scopes.bind(name.symbol, Binding::Label(Some(label)));
            if !self.at(T::Comma) {
                return self.expect(T::Semicolon).map(drop);
            }
        }
    }

    /// Parses the name of a label that is being used.
    pub(super) fn label_use(&mut self) -> Parsed<LabelId> {
        let name = self.expect(T::Identifier)?;
        if self.function.current.is_none() {
            return Err(self.error(name.position, "a label can be named only in a function"));
        }
        let label = self.named_label(name);
        self.unit[label].used = true;
        Ok(label)
    }

    fn jump(&mut self) -> Parsed<StmtKind> {
        let (keyword, jumps) = (self.advance(), self.function.jumps);
        let label = match keyword.kind {
            T::Return => return Ok(StmtKind::Return(self.returned_value(keyword.position)?, jumps.guard)),
            T::Break => {
                jumps.break_to.ok_or_else(|| self.error(keyword.position, "'break' is not in a loop or a 'switch'"))?
            }
            T::Continue => {
                jumps.continue_to.ok_or_else(|| self.error(keyword.position, "'continue' is not in a loop"))?
            }
            _ if self.eat(T::Star) => {
                let target = self.full_value()?;
                if !self.types().is_pointer(self.ty(target)) && !self.types().is_integer(self.ty(target)) {
                    return Err(self.bad_type(target, "the operand of 'goto *' must be a pointer, not %"));
                }
                return Ok(StmtKind::GotoAddress(self.convert(target, Type::VOID_POINTER)));
            }
            _ => {
                let label = self.label_use()?;
                self.function.gotos.push((label, jumps.guard, keyword.position));
                label
            }
        };
        Ok(StmtKind::Goto(label, jumps.guard))
    }

    /// Parses the statement after `musttail`.
    fn tail_call(&mut self) -> Parsed<()> {
        let position = self.expect(T::Return)?.position;
        let mut value = self.returned_value(position)?;
        while let Some(converted) = value
            && let ExprKind::Convert { operand, .. } = self.unit[converted].kind
            && self.types().is_pointer(self.ty(converted))
            && self.types().is_pointer(self.ty(operand))
        {
            value = Some(operand);
        }
        let Some(call) = value.filter(|&value| matches!(self.unit[value].kind, ExprKind::Call(..))) else {
            return Err(self.error(position, "'musttail' needs the result of a call, with no conversion"));
        };
        if self.unit.cleanup(self.function.jumps.guard).is_some() {
            return Err(self.error(position, "'musttail' cannot leave the scope of a 'cleanup' variable"));
        }
        self.emit(StmtKind::TailCall(call), position);
        self.expect(T::Semicolon).map(drop)
    }

    fn returned_value(&mut self, position: Position) -> Parsed<Option<Expr>> {
        let result = self.function.current.map_or(Type::VOID, |(_, result)| result);
        let returns_void = self.types().is_void(result);
        if self.at(T::Semicolon) {
            if !returns_void {
                self.warn(
                    warnings::RETURN_MISMATCH,
                    position,
                    format!("no value is returned, but the result type is {}", self.show(result)),
                );
            }
            return Ok(None);
        }
        let value = self.full_value()?;
        if !returns_void {
            return self.assignable(value, result, "return").map(Some);
        }
        if !self.types().is_void(self.ty(value)) {
            self.warn(warnings::RETURN_MISMATCH, position, "a value is returned, but the result type is 'void'");
        }
        Ok(Some(self.convert(value, Type::VOID)))
    }
}
