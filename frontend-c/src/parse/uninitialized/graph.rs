//! A function as a graph of blocks that declare, assign and read its scalar locals.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ast::{
    BinaryOp, Builtin, Expr, ExprKind, Flags, Function, Initializer, InitializerId, LabelId, LocalId, Stmt, StmtKind,
    Switch, UnaryOp, Unit,
};
use crate::source::Position;
use crate::types::Type;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Declare,
    Assign,
    Read(Position),
    /// Control may not go on from here, so nothing that follows is surely a fault.
    AssignAll,
}

pub(super) struct Event {
    pub action: Action,
    /// An index into [`Graph::variables`].
    pub variable: usize,
}

#[derive(Default)]
pub(super) struct Block {
    events: std::ops::Range<usize>,
    pub predecessors: SmallVec<[usize; 2]>,
    pub successors: usize,
    /// The condition or the case, for a block that stands for one outcome of a branch.
    pub way_in: Option<Position>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub variables: Vec<LocalId>,
    pub blocks: Vec<Block>,
    /// The blocks in the order of the source, in which only loops and `goto` go back.
    pub order: Vec<usize>,
    events: Vec<Event>,
    /// The number of blocks, edges and events.
    pub size: usize,
}

impl Graph {
    pub const ENTRY: usize = 0;
    /// Where the edges go that may not exist. They carry no state to any read, but offer a way around it.
    const NOWHERE: usize = 1;
    /// Every `goto *` passes through this on its way to a label.
    const COMPUTED: usize = 2;
    const FIRST_LABEL: usize = 3;

    pub fn of(unit: &Unit, function: &Function) -> Self {
        let mut walk = Walk {
            unit,
            graph: Self::default(),
            current: Self::ENTRY,
            first_label: function.labels.start,
            numbers: HashMap::new(),
            initializing: None,
        };
        // A label's block follows from its number.
        walk.graph.blocks.resize_with(Self::FIRST_LABEL + function.labels.len(), Block::default);
        walk.start(Self::ENTRY);
        walk.statement(function.body);
        walk.start(Self::COMPUTED);
        for label in function.labels.clone().map(LabelId::new).filter(|&label| unit[label].address_taken_in.is_some()) {
            walk.edge(walk.block_of(label));
        }
        walk.graph.size += walk.graph.blocks.len() + walk.graph.events.len();
        walk.graph
    }

    pub fn events(&self, block: usize) -> &[Event] {
        &self.events[self.blocks[block].events.clone()]
    }
}

struct Walk<'a> {
    unit: &'a Unit,
    graph: Graph,
    current: usize,
    first_label: usize,
    numbers: HashMap<LocalId, usize>,
    /// The local whose initialiser this is, until something in that names it.
    initializing: Option<LocalId>,
}

impl Walk<'_> {
    fn block(&mut self) -> usize {
        self.graph.blocks.push(Block::default());
        self.graph.blocks.len() - 1
    }

    fn block_of(&self, label: LabelId) -> usize {
        Graph::FIRST_LABEL + label.index() - self.first_label
    }

    fn start(&mut self, block: usize) {
        self.current = block;
        self.graph.order.push(block);
        self.graph.blocks[block].events = self.graph.events.len()..self.graph.events.len();
    }

    fn edge(&mut self, to: usize) {
        self.graph.blocks[self.current].successors += 1;
        self.graph.blocks[to].predecessors.push(self.current);
        self.graph.size += 1;
    }

    /// An edge that is one outcome of the branch at `position`.
    fn outcome(&mut self, to: usize, position: Position) {
        let (from, between) = (self.current, self.block());
        self.edge(between);
        self.start(between);
        self.graph.blocks[between].way_in = Some(position);
        self.edge(to);
        self.current = from;
    }

    fn fall_into(&mut self, block: usize) {
        self.edge(block);
        self.start(block);
    }

    /// Goes somewhere, and leaves what follows unreachable.
    fn jump(&mut self, to: usize) {
        self.edge(to);
        let next = self.block();
        self.start(next);
    }

    fn record(&mut self, action: Action, variable: usize) {
        self.graph.events.push(Event { action, variable });
        self.graph.blocks[self.current].events.end = self.graph.events.len();
    }

    fn declare(&mut self, local: LocalId) {
        let ty = self.unit[local].ty;
        if self.unit.types.is_scalar(ty) && !ty.is_volatile() && !ty.is_atomic() {
            self.numbers.insert(local, self.graph.variables.len());
            self.record(Action::Declare, self.graph.variables.len());
            self.graph.variables.push(local);
        }
    }

    fn touch(&mut self, local: LocalId, action: Action) {
        if self.initializing.take_if(|own| *own == local).is_some() {
            self.declare(local);
        }
        if let Some(&variable) = self.numbers.get(&local) {
            self.record(action, variable);
        }
    }

    fn statement(&mut self, statement: Stmt) {
        let unit = self.unit;
        match unit[statement].kind {
            // To name a variable and do nothing with it is how programs say that it is used.
            StmtKind::Expression(value) => self.discarded(value),
            StmtKind::Yield(value) => self.expression(value),
            StmtKind::Declare(local, None) => self.declare(local),
            StmtKind::Declare(local, Some(initializer)) => self.initialize(local, initializer),
            StmtKind::Block { statements, .. } => unit.children(statements).iter().for_each(|&it| self.statement(it)),
            StmtKind::If { arms, otherwise } => {
                let join = self.block();
                for &arm in unit.children(arms) {
                    let StmtKind::Arm(condition, then) = unit[arm].kind else { continue };
                    let (body, next) = (self.block(), self.block());
                    self.branch(condition, body, next);
                    self.start(body);
                    self.statement(then);
                    self.edge(join);
                    self.start(next);
                }
                otherwise.inspect(|&otherwise| self.statement(otherwise));
                self.fall_into(join);
            }
            StmtKind::Arm(_, then) => self.statement(then),
            StmtKind::Label(label) => self.fall_into(self.block_of(label)),
            StmtKind::Loop { condition, step, body, exit, tests_first } => {
                let (head, start, end) = (self.block(), self.block(), self.block_of(exit));
                self.fall_into(head);
                self.test(condition.filter(|_| tests_first), start, end);
                self.start(start);
                self.statement(body);
                self.fall_into(self.block_of(exit.next()));
                step.inspect(|&step| self.discarded(step));
                self.test(condition.filter(|_| !tests_first), head, end);
                self.start(end);
            }
            StmtKind::Switch(operand, body, switch) => {
                self.dispatch(operand, &unit[switch]);
                self.statement(body);
                self.fall_into(self.block_of(unit[switch].exit));
            }
            StmtKind::Goto(label, _) => self.jump(self.block_of(label)),
            StmtKind::GotoAddress(target) => {
                self.expression(target);
                self.jump(Graph::COMPUTED);
            }
            StmtKind::Return(None, _) => self.jump(Graph::NOWHERE),
            StmtKind::Return(Some(value), _) | StmtKind::TailCall(value) => {
                self.expression(value);
                self.jump(Graph::NOWHERE);
            }
            StmtKind::Assembly(assembly) => {
                let assembly = &unit[assembly];
                assembly.inputs.iter().chain(&assembly.outputs).for_each(|operand| self.expression(operand.value));
                for &jump in &assembly.jumps {
                    let next = self.block();
                    self.edge(next);
                    self.statement(jump);
                    self.start(next);
                }
            }
        }
    }

    fn initialize(&mut self, local: LocalId, initializer: InitializerId) {
        // `int x = x;` is the customary way to ask for silence.
        if let Initializer::Value(value) = self.unit[initializer]
            && self.variable_read(value) == Some(local)
        {
            return;
        }
        let outer = self.initializing.replace(local);
        self.initializer(initializer);
        if std::mem::replace(&mut self.initializing, outer).is_none() {
            self.touch(local, Action::Assign);
        }
    }

    fn initializer(&mut self, initializer: InitializerId) {
        match &self.unit[initializer] {
            Initializer::Value(value) => self.expression(*value),
            Initializer::Items(items) => items.iter().filter_map(|item| item.value).for_each(|it| self.expression(it)),
        }
    }

    fn dispatch(&mut self, operand: Expr, switch: &Switch) {
        let (unit, ty) = (self.unit, self.unit[operand].ty);
        self.expression(operand);
        let otherwise = self.block_of(switch.default.unwrap_or(switch.exit));
        if let Some(value) = unit.evaluate_integer(operand) {
            let number = |bits| unit.types.integer_value(ty, bits);
            let taken = switch.cases.iter().find(|case| (number(case.low)..=number(case.high)).contains(&value));
            return self.jump(taken.map_or(otherwise, |case| self.block_of(case.label)));
        }
        switch.cases.iter().for_each(|case| self.outcome(self.block_of(case.label), case.position));
        // The cases may name every value that an enumeration, or the program, lets the operand have.
        let written = if let ExprKind::Convert { operand, .. } = unit[operand].kind { unit[operand].ty } else { ty };
        let may_be_covered = unit.types.tag(unit.types.base(written)).is_some() || written == Type::BOOL;
        match switch.default {
            _ if may_be_covered && switch.default.is_none() => {}
            Some(default) if !may_be_covered => self.outcome(otherwise, unit[default].position),
            _ => self.edge(otherwise),
        }
        self.jump(Graph::NOWHERE);
    }

    fn test(&mut self, condition: Option<Expr>, then: usize, otherwise: usize) {
        match condition {
            Some(condition) => self.branch(condition, then, otherwise),
            None => self.edge(then),
        }
    }

    /// Ends the current block with a branch.
    fn branch(&mut self, condition: Expr, mut then: usize, mut otherwise: usize) {
        use ExprKind::*;
        // The right operands of `&&` and `||`, each with its block and where it goes.
        let (unit, mut condition, mut later) = (self.unit, condition, Vec::new());
        loop {
            condition = match unit[condition].kind {
                And(left, right) | Or(left, right) => {
                    let block = self.block();
                    later.push((block, right, then, otherwise));
                    *(if let And(..) = unit[condition].kind { &mut then } else { &mut otherwise }) = block;
                    left
                }
                Unary(UnaryOp::Not, operand) => {
                    (then, otherwise) = (otherwise, then);
                    operand
                }
                Convert { operand, explicit: false } => operand,
                Builtin(self::Builtin::Expect, arguments) => unit.arguments(arguments)[0],
                _ => break,
            };
        }
        self.expression(condition);
        match self.truth(condition) {
            Some(truth) => self.edge(if truth { then } else { otherwise }),
            None => [then, otherwise].into_iter().for_each(|to| self.outcome(to, unit[condition].position)),
        }
        for (block, right, then, otherwise) in later.into_iter().rev() {
            self.start(block);
            self.branch(right, then, otherwise);
        }
    }

    /// Whether a condition holds, if that does not depend on the program's state. A mask of no bits switches code off.
    fn truth(&self, condition: Expr) -> Option<bool> {
        match self.unit[condition].kind {
            ExprKind::Binary(BinaryOp::BitAnd | BinaryOp::Multiply, left, right)
                if [left, right].into_iter().any(|operand| self.unit.constant(operand) == Some(0)) =>
            {
                Some(false)
            }
            ExprKind::Comma(_, last) => self.truth(last),
            _ => self.unit.evaluate_truth(condition),
        }
    }

    fn variable_read(&self, value: Expr) -> Option<LocalId> {
        let ExprKind::Load(object) = self.unit[value].kind else { return None };
        if let ExprKind::Local(local) = self.unit[object].kind { Some(local) } else { None }
    }

    fn discarded(&mut self, value: Expr) {
        if self.variable_read(value).is_none() {
            self.expression(value);
        }
    }

    fn expression(&mut self, mut expr: Expr) {
        use ExprKind::*;
        let (unit, mut rights) = (self.unit, SmallVec::<[Expr; 8]>::new());
        loop {
            expr = match unit[expr].kind {
                Convert { operand, .. } if unit.types.is_void(unit[expr].ty) => break self.discarded(operand),
                Convert { operand, .. } => operand,
                Binary(_, left, right) | Comma(left, right) => {
                    rights.push(right);
                    left
                }
                _ => break self.operation(expr),
            };
        }
        rights.into_iter().rev().for_each(|right| self.expression(right));
    }

    /// Any expression that is not part of a run of operators.
    fn operation(&mut self, expr: Expr) {
        use ExprKind::*;
        let unit = self.unit;
        match unit[expr].kind {
            Constant(_) | WideConstant(_) | Global(_) | String(_) | LabelAddress(_) | VariableSize(_) => {}
            Local(local) => self.touch(local, Action::Assign),
            Load(object) => self.read(object),
            Literal(_, initializer) => self.initializer(initializer),
            Dereference(inner) | Member(inner, _) | Part { operand: inner, .. } | Decay(inner) | AddressOf(inner) => {
                self.expression(inner)
            }
            Splat(inner) | Unary(_, inner) => self.expression(inner),
            Convert { .. } | Binary(..) | Comma(..) => self.expression(expr),
            MakeComplex(second, first) | Assign(second, first) => {
                self.expression(first);
                self.expression(second);
            }
            // The new value is made from the old, so it is no better.
            Update { target, operand, .. } => {
                self.expression(operand);
                self.read(target);
            }
            And(condition, then) => self.choice(condition, Some(then), None),
            Or(condition, otherwise) | OrElse(condition, otherwise) => self.choice(condition, None, Some(otherwise)),
            Conditional(condition, then, otherwise) => self.choice(condition, Some(then), Some(otherwise)),
            Call(callee, arguments) => {
                self.expression(callee);
                unit.arguments(arguments).iter().for_each(|&argument| self.expression(argument));
                self.after_call(callee, unit[expr].ty);
            }
            Builtin(self::Builtin::IsConstant | self::Builtin::ObjectSize, _) => {}
            Builtin(self::Builtin::Unreachable | self::Builtin::Trap, _) => self.jump(Graph::NOWHERE),
            Builtin(_, arguments) => unit.arguments(arguments).iter().for_each(|&argument| self.expression(argument)),
            Statements(block) => self.statement(block),
        }
    }

    fn read(&mut self, object: Expr) {
        match self.unit[object].kind {
            ExprKind::Local(local) => self.touch(local, Action::Read(self.unit[object].position)),
            _ => self.expression(object),
        }
    }

    fn after_call(&mut self, callee: Expr, result: Type) {
        let ExprKind::Global(function) = self.unit[callee].kind else {
            // The type of a pointer does not record `noreturn`.
            if self.unit.types.is_void(result) {
                self.record(Action::AssignAll, 0);
            }
            return;
        };
        if self.unit[function].flags.has(Flags::NO_RETURN | Flags::SAID_NOT_TO_RETURN) {
            self.jump(Graph::NOWHERE);
        }
    }

    fn choice(&mut self, condition: Expr, then: Option<Expr>, otherwise: Option<Expr>) {
        let (arms, join) = ([(then, self.block()), (otherwise, self.block())], self.block());
        self.branch(condition, arms[0].1, arms[1].1);
        for (arm, block) in arms {
            self.start(block);
            arm.inspect(|&arm| self.expression(arm));
            self.edge(join);
        }
        self.start(join);
    }
}
