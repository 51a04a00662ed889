//! Function bodies and statements. Code that nothing can reach is not lowered at all.

use luffer_ir as ir;
use luffer_ir::builder::{Block, Cases, Value};

use super::condition::Fork;
use super::debug::shown_element;
use super::place::{Memory, Place, Storage};
use super::{Join, Lowering};
use crate::ast::{BinaryOp, Expr, GlobalId, GuardId, InitializerId, LabelId, List, LocalId, Stmt, StmtKind, Switch};
use crate::types::{Kind, Type};

/// A jump ends the lives of at most this many slots. One left alive merely cannot share its space.
const MOST_ENDED: usize = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct LabelState {
    block: Join,
    pub symbol: Option<ir::Symbol>,
    /// For `break` and `continue`, how many slots are alive at the label.
    alive: u32,
    is_placed: bool,
}

impl Lowering<'_, '_> {
    pub(super) fn body(&mut self, global: GlobalId) {
        let (b, function, describes) = (self.b, self.function, self.shared.options.locations);
        if describes {
            self.describe_function(global);
        }
        for (index, &(local, passed)) in function.parameters.iter().enumerate() {
            self.receive(local, (self.of_argument(b.param(index), passed), passed));
        }
        if describes {
            self.describe_parameters(global);
        }
        let labels = || function.labels.clone().map(LabelId::new);
        for label in labels().filter(|&label| self.unit[label].address_taken_in.is_some()) {
            self.shared.labels[label.index()].symbol = Some(b.label(self.block_of(label)));
        }
        self.block(function.body, false);
        if !b.is_terminated() {
            self.locate(function.end);
            self.emit_return(None, None);
        }
        self.fill_exits();
        self.fill_landing_pads();
        // A label in an operand that was never lowered, such as that of `sizeof`, can still have its address taken.
        for label in labels() {
            if let LabelState { block: Some(block), is_placed: false, .. } = self.shared.labels[label.index()] {
                b.switch_to(block);
                b.unreachable();
            }
        }
    }

    fn receive(&mut self, parameter: LocalId, argument: (Value, Type)) {
        let local = &self.unit[parameter];
        let value = self.convert(argument, local.ty.unqualified());
        // An aggregate arrives as the address of the function's own copy.
        let is_aligned = self.types.align(local.ty).max(local.align) <= self.types.align(self.types.base(local.ty));
        if self.types.value_type(local.ty).is_none() && is_aligned {
            self.shared.locals[parameter.index()] = Some(Storage::Memory(value));
            return;
        }
        match self.local_place(parameter) {
            Place::Variable(variable) => self.b.set(variable, value),
            Place::Memory(memory) => self.write(memory, value),
        }
    }

    pub(super) fn block_of(&mut self, label: LabelId) -> Block {
        *self.shared.labels[label.index()].block.get_or_insert_with(|| self.b.block())
    }

    /// Goes on at a label, which needs no block if all the jumps to it have been seen and there were none.
    fn place_label(&mut self, label: LabelId) {
        if self.unit[label].used {
            self.block_of(label);
        }
        self.shared.labels[label.index()].is_placed = true;
        self.enter(self.shared.labels[label.index()].block);
    }

    pub(super) fn statement(&mut self, id: Stmt) {
        let statement = &self.unit[id];
        if !statement.has_entry && self.b.is_terminated() {
            return;
        }
        self.locate(statement.position);
        match statement.kind {
            StmtKind::Expression(expr) => self.effect(expr),
            StmtKind::Yield(expr) if self.types.is_void(self.ty(expr)) => self.effect(expr),
            StmtKind::Yield(expr) => {
                let value = self.value(expr);
                self.yielded = self.snapshot(value, self.ty(expr));
            }
            StmtKind::Declare(local, initializer) => self.declare(local, initializer),
            StmtKind::Block { .. } => {
                // Unoptimised, no two locals share their space, so each keeps its value between the rounds of a loop.
                let has_lifetimes = self.checks_scopes().unwrap_or(self.is_optimized);
                self.block(id, has_lifetimes && !statement.has_entry && !self.function.calls_returns_twice)
            }
            StmtKind::If { arms, otherwise } => self.if_chain(arms, otherwise),
            StmtKind::Arm(_, then) => self.statement(then),
            StmtKind::Loop { condition, step, body, exit, tests_first } => {
                self.repeat(condition, step, body, exit, tests_first)
            }
            StmtKind::Switch(operand, body, switch) => {
                let switch = &self.unit[switch];
                self.shared.labels[switch.exit.index()].alive = self.alive.len() as u32;
                self.dispatch(operand, switch);
                self.statement(body);
                self.place_label(switch.exit);
            }
            StmtKind::Label(label) => self.place_label(label),
            StmtKind::Goto(label, guard) if self.jump_far(label, guard) => {}
            StmtKind::Goto(label, guard) => {
                self.leave(guard, self.unit[label].guard);
                self.end_lives(self.alive_at(label).max(self.alive.len().saturating_sub(MOST_ENDED)));
                self.b.jump(self.block_of(label));
            }
            StmtKind::GotoAddress(target) => self.b.indirect_jump(self.value(target)),
            StmtKind::Return(value, guard) => self.emit_return(value, guard),
            StmtKind::TailCall(call) => self.tail_call(call),
            StmtKind::Assembly(assembly) => self.assembly(&self.unit[assembly]),
        }
    }

    /// Lowers a block. Its slots get lifetimes if `is_sealed`: if no jump can enter it other than at its start.
    fn block(&mut self, block: Stmt, is_sealed: bool) {
        match self.unit[block].kind {
            StmtKind::Block { statements, .. } if self.shared.options.locations => {
                self.describe_block(block, self.unit.children(statements), |this| this.block_contents(block, is_sealed))
            }
            _ => self.block_contents(block, is_sealed),
        }
    }

    fn block_contents(&mut self, block: Stmt, is_sealed: bool) {
        let StmtKind::Block { statements, innermost, outer } = self.unit[block].kind else { return };
        let alive = self.alive.len();
        for &statement in self.unit.children(statements) {
            if let StmtKind::Declare(local, _) = self.unit[statement].kind
                && is_sealed
                && self.variable_type(local).is_none()
                && !self.b.is_terminated()
                && let Storage::Memory(slot) = self.storage(local)
            {
                self.b.lifetime_start(slot);
                self.alive.push(slot);
            }
            self.statement(statement);
        }
        if (innermost != outer || self.alive.len() > alive) && !self.b.is_terminated() {
            self.leave(innermost, outer);
            self.end_lives(alive);
        }
        self.alive.truncate(alive);
    }

    /// How many slots stay alive through a jump. No block around a named label is sealed, short of a statement expression.
    fn alive_at(&self, label: LabelId) -> usize {
        if self.unit[label].name.is_some() {
            self.alive_floor
        } else {
            self.shared.labels[label.index()].alive as usize
        }
    }

    fn end_lives(&self, from: usize) {
        self.alive[from..].iter().for_each(|&slot| self.b.lifetime_end(slot));
    }

    pub(super) fn statement_expression(&mut self, block: Stmt) -> Value {
        let floor = std::mem::replace(&mut self.alive_floor, self.alive.len());
        let StmtKind::Block { statements, .. } = self.unit[block].kind else { return self.nothing };
        // The value stays as it is here if the end cannot be reached.
        let last = self.unit.children(statements).last().map(|&last| self.unit[last].kind);
        let ty = if let Some(StmtKind::Yield(value)) = last { self.value_type(self.ty(value)) } else { ir::PTR };
        let outer = std::mem::replace(&mut self.yielded, self.b.bits(ty, 0));
        self.statement(block);
        self.alive_floor = floor;
        std::mem::replace(&mut self.yielded, outer)
    }

    fn declare(&mut self, local: LocalId, initializer: Option<InitializerId>) {
        let (b, ty) = (self.b, self.unit[local].ty);
        if self.types.has_variable_size(ty)
            && let Storage::Dynamic { address, mark, length } = self.storage(local)
        {
            self.check_lengths(local);
            b.set(mark, b.stack_save());
            let size = self.size_of(ty);
            b.set(address, b.alloca(size, self.types.align(ty).max(self.unit[local].align).max(16)));
            if !self.is_optimized {
                let element = self.types.bytes(shown_element(self.types, ty));
                b.set(length, b.div_unsigned(size, self.size(element.max(1))));
            }
        }
        match initializer {
            Some(initializer) => self.initialize(local, initializer),
            None if self.fill_local(local) => {}
            // The variable's value from an earlier round of a loop is dead here, which saves carrying it round.
            None => {
                if let (Storage::Variable(variable), true) = (self.storage(local), self.is_optimized) {
                    b.discard(variable);
                }
            }
        }
    }

    /// The label that a statement does nothing but go to. Unoptimised, it keeps its jump, for a breakpoint to stop at.
    fn plain_jump(&self, mut statement: Stmt) -> Option<LabelId> {
        if !self.is_optimized {
            return None;
        }
        if let StmtKind::Block { statements, .. } = self.unit[statement].kind
            && let &[only] = self.unit.children(statements)
        {
            statement = only;
        }
        let StmtKind::Goto(label, guard) = self.unit[statement].kind else { return None };
        (guard == self.unit[label].guard && self.alive_at(label) == self.alive.len()).then_some(label)
    }

    fn if_chain(&mut self, arms: List, otherwise: Option<Stmt>) {
        let (b, arms, mut join) = (self.b, self.unit.children(arms), None);
        for (index, &arm) in arms.iter().enumerate() {
            let StmtKind::Arm(condition, then) = self.unit[arm].kind else { continue };
            let truth = if b.is_terminated() { Some(false) } else { self.known_truth(condition) };
            if truth == Some(false) && !self.unit[then].has_entry {
                continue;
            }
            if truth == Some(true) {
                self.statement(then);
                self.jump_to(&mut join);
                continue;
            }
            let is_last = index + 1 == arms.len() && otherwise.is_none();
            let next = if is_last { *join.get_or_insert_with(|| b.block()) } else { b.block() };
            self.locate(self.unit[arm].position);
            if let Some(label) = self.plain_jump(then) {
                let target = self.block_of(label);
                self.branch(condition, Fork::new(target, next));
            } else {
                let body = b.block();
                self.branch(condition, Fork::new(body, next));
                b.switch_to(body);
                self.statement(then);
                self.jump_to(&mut join);
            }
            if !is_last {
                b.switch_to(next);
            }
        }
        if let Some(otherwise) = otherwise {
            self.statement(otherwise);
        }
        self.enter(join);
    }

    fn repeat(&mut self, condition: Option<Expr>, step: Option<Expr>, body: Stmt, exit: LabelId, tests_first: bool) {
        let b = self.b;
        for label in [exit, exit.next()] {
            self.shared.labels[label.index()].alive = self.alive.len() as u32;
        }
        let truth = condition.map_or(Some(true), |condition| self.known_truth(condition));
        let test = condition.filter(|_| truth != Some(true));
        // `do ... while (0)` is no loop.
        let head = (tests_first || truth != Some(false)).then(|| b.block());
        self.enter(head);
        if let Some(condition) = test.filter(|_| tests_first) {
            self.locate(self.unit[condition].position);
            let start = b.block();
            let fork = Fork::new(start, self.block_of(exit));
            self.branch(condition, fork);
            b.switch_to(start);
        }
        self.statement(body);
        self.place_label(exit.next());
        if let Some(head) = head.filter(|_| !b.is_terminated()) {
            if let Some(step) = step {
                self.locate(self.unit[step].position);
                self.effect(step);
            }
            match test.filter(|_| !tests_first) {
                Some(condition) => {
                    self.locate(self.unit[condition].position);
                    let fork = Fork::new(head, self.block_of(exit));
                    self.branch(condition, fork);
                }
                None => b.jump(head),
            }
        }
        self.place_label(exit);
    }

    fn dispatch(&mut self, operand: Expr, switch: &Switch) {
        let (b, mut ty, mut value) = (self.b, self.ty(operand), self.value(operand));
        let default = switch.default.unwrap_or(switch.exit);
        if self.types.is_wide(ty) {
            // Every case fits in 128 bits.
            let (low, fits) = (self.convert((value, ty), Type::INT128), b.block());
            let is_same = self.compare(BinaryOp::Equal, (value, ty), self.convert((low, Type::INT128), ty));
            b.branch(is_same, fits, self.block_of(default));
            b.switch_to(fits);
            (value, ty) = (low, Type::INT128);
        }
        let carrier = self.value_type(ty);
        let is_within = |bits: u128, low: u128, high: u128| {
            bits.wrapping_sub(low) & carrier.mask() <= high.wrapping_sub(low) & carrier.mask()
        };
        if let Some(bits) = self.unit.constant(operand) {
            let taken = switch.cases.iter().find(|case| is_within(bits, case.low, case.high));
            return b.jump(self.block_of(taken.map_or(default, |case| case.label)));
        }
        if carrier == ir::I128 {
            for case in &switch.cases {
                let (above, next) = (b.sub(value, b.bits(carrier, case.low)), b.block());
                let width = b.bits(carrier, case.high.wrapping_sub(case.low));
                b.branch(
                    self.compare(BinaryOp::LessEqual, (above, Type::UNSIGNED_INT128), width),
                    self.block_of(case.label),
                    next,
                );
                b.switch_to(next);
            }
            return b.jump(self.block_of(default));
        }
        let mut cases = Cases::default();
        for case in &switch.cases {
            cases.add(
                self.types.integer_value(ty, case.low),
                self.types.integer_value(ty, case.high),
                self.block_of(case.label),
            );
        }
        b.switch_ranges(value, &cases, self.block_of(default));
    }

    /// A function that should give a value and does not gives zero, or leaves an aggregate as it is.
    fn emit_return(&mut self, value: Option<Expr>, guard: Option<GuardId>) {
        let (b, ty) = (self.b, self.result);
        let results: smallvec::SmallVec<[Value; 2]> = match (self.types.kind(ty), self.types.value_type(ty)) {
            (Kind::Void, _) => {
                value.inspect(|&value| self.effect(value));
                Default::default()
            }
            _ if self.shared.is_returned_in_parts(ty) => {
                let address = value.map(|value| self.value(value));
                address.map_or([b.bits(ir::F80, 0); 2], |address| self.parts((address, ty)).into()).into()
            }
            (_, Some(carrier)) => {
                let value = value.map_or_else(|| b.bits(carrier, 0), |value| self.value(value));
                smallvec::smallvec![self.to_result((value, ty))]
            }
            (_, None) => {
                value.inspect(|&value| self.construct(Memory::at(b.result_address(), 0, ty), value));
                smallvec::smallvec![b.result_address()]
            }
        };
        self.check_result(value, &results);
        self.return_from(guard, &results);
    }
}
