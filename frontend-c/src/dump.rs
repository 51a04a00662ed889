//! The typed tree as text, for `-dump-ast`: a node to a line, with its children indented under it.
//!
//! The walk keeps its own stack, since a chain of operators may be very deep. Declarations in system headers that
//! nothing uses are left out.

use std::fmt::Write;

use luffer_ir::evaluate::float_value;

use crate::ast::{
    Address, Base, Definition, Expr, ExprKind, Flags, GlobalId, Image, Initializer, InitializerId, Item, LabelId,
    Linkage, LocalId, Stmt, StmtKind, Unit,
};
use crate::session::Session;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::Type;

/// Deeper nodes show their depth as a number, so that the text stays linear in size.
const MOST_INDENTED: usize = 64;
/// How many bytes of a static object are shown.
const MOST_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Node {
    Global(GlobalId),
    Parameter(LocalId),
    Statement(Stmt),
    Expression(Expr),
    Item(Item),
}

struct Dump<'a> {
    unit: &'a Unit,
    session: &'a Session,
}

pub(crate) fn dump(unit: &Unit, session: &Session) -> String {
    let (dump, mut text) = (Dump { unit, session }, String::new());
    let is_shown = |&global: &GlobalId| {
        unit[global].flags.has(Flags::REFERENCED) || !session.sources.is_in_system_header(unit[global].position)
    };
    let globals = (0..unit.globals.len()).rev().map(GlobalId::new).filter(is_shown);
    let mut stack: Vec<(Node, usize)> = globals.map(|global| (Node::Global(global), 0)).collect();
    while let Some((node, depth)) = stack.pop() {
        let (line, children) = dump.describe(node);
        let excess = if depth > MOST_INDENTED { format!("[{depth}] ") } else { String::new() };
        _ = writeln!(text, "{:indent$}{excess}{line}", "", indent = 2 * depth.min(MOST_INDENTED));
        stack.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
    }
    text
}

fn expressions(list: impl IntoIterator<Item = Expr>) -> Vec<Node> {
    list.into_iter().map(Node::Expression).collect()
}

impl Dump<'_> {
    fn name(&self, name: Option<Symbol>) -> String {
        name.map_or("(unnamed)".into(), |name| self.session.symbols.text(name).into())
    }

    fn ty(&self, ty: Type) -> String {
        format!("'{}'", self.unit.types.display(ty, &self.session.symbols))
    }

    fn at(&self, position: Position) -> String {
        self.session
            .sources
            .place(position)
            .map_or(String::new(), |place| format!(" <{}:{}>", place.line, place.column))
    }

    fn label(&self, label: LabelId) -> String {
        self.unit[label].name.map_or(format!("#{}", label.index()), |name| self.name(Some(name)))
    }

    fn local(&self, local: LocalId) -> String {
        format!("{} {}", self.name(self.unit[local].name), self.ty(self.unit[local].ty))
    }

    fn describe(&self, node: Node) -> (String, Vec<Node>) {
        match node {
            Node::Global(global) => self.global(global),
            Node::Parameter(local) => {
                (format!("Parameter {}{}", self.local(local), self.at(self.unit[local].position)), Vec::new())
            }
            Node::Statement(statement) => {
                let (line, children) = self.statement(self.unit[statement].kind);
                (line + &self.at(self.unit[statement].position), children)
            }
            Node::Expression(expr) => {
                let (line, children) = self.expression(expr);
                (format!("{line} {}", self.ty(self.unit[expr].ty)), children)
            }
            Node::Item(item) => {
                let bits = item.bits.map_or(String::new(), |bits| {
                    format!(", bits {} to {}", bits.start, u32::from(bits.start) + u32::from(bits.width))
                });
                let action = if item.value.is_some() { "Store" } else { "Clear" };
                (format!("{action} at {}{bits} {}", item.offset, self.ty(item.ty)), expressions(item.value))
            }
        }
    }

    fn global(&self, id: GlobalId) -> (String, Vec<Node>) {
        let global = &self.unit[id];
        let kind = if self.unit.types.is_function(global.ty) { "Function" } else { "Variable" };
        let (storage, contents, children) = match &global.definition {
            Definition::Absent => (" extern", String::new(), Vec::new()),
            Definition::Tentative => ("", String::new(), Vec::new()),
            Definition::Data(image) => ("", self.image(image), Vec::new()),
            Definition::Function(function) => {
                let parameters = function.parameters.iter().map(|parameter| Node::Parameter(parameter.0));
                ("", String::new(), parameters.chain([Node::Statement(function.body)]).collect())
            }
        };
        let storage = if global.linkage == Linkage::External { storage } else { " static" };
        (
            format!(
                "{kind} {} {}{storage}{contents}{}",
                self.name(global.name),
                self.ty(global.ty),
                self.at(global.position)
            ),
            children,
        )
    }

    fn image(&self, image: &Image) -> String {
        let mut parts: Vec<String> = image.bytes.iter().take(MOST_BYTES).map(|byte| format!("{byte:02x}")).collect();
        parts.extend((image.bytes.len() > MOST_BYTES).then(|| "...".into()));
        parts.extend(image.addresses.iter().map(|(at, &(Address { base, offset, minus }, _))| {
            let base = match base {
                Base::Global(global) => format!("&{}", self.name(self.unit[global].name)),
                Base::String(string) => format!("\"{}\"", self.unit[string].escape_ascii()),
                Base::Label(label) => format!("&&{}", self.label(label)),
            };
            format!(
                "[{at}]={base}{offset:+}{}",
                minus.map_or(String::new(), |label| format!("-&&{}", self.label(label)))
            )
        }));
        format!(" = {{{}}}", parts.join(" "))
    }

    fn initializer(&self, initializer: InitializerId) -> Vec<Node> {
        match &self.unit[initializer] {
            Initializer::Value(value) => expressions([*value]),
            Initializer::Items(items) => items.iter().copied().map(Node::Item).collect(),
        }
    }

    fn statement(&self, kind: StmtKind) -> (String, Vec<Node>) {
        let statements = |list| self.unit.children(list).iter().copied().map(Node::Statement);
        match kind {
            StmtKind::Expression(expr) => ("Evaluate".into(), expressions([expr])),
            StmtKind::Yield(expr) => ("Yield".into(), expressions([expr])),
            StmtKind::Declare(local, initializer) => {
                (format!("Declare {}", self.local(local)), initializer.map_or(Vec::new(), |id| self.initializer(id)))
            }
            StmtKind::Block { statements: list, .. } => ("Block".into(), statements(list).collect()),
            StmtKind::If { arms, otherwise } => {
                ("If".into(), statements(arms).chain(otherwise.map(Node::Statement)).collect())
            }
            StmtKind::Arm(condition, then) => ("When".into(), vec![Node::Expression(condition), Node::Statement(then)]),
            StmtKind::Loop { condition, step, body, exit, tests_first } => {
                let mut children = expressions(condition.into_iter().chain(step));
                children.insert(if tests_first { usize::from(condition.is_some()) } else { 0 }, Node::Statement(body));
                let kind = if tests_first { "Loop" } else { "DoLoop" };
                (format!("{kind} break {} continue {}", self.label(exit), self.label(exit.next())), children)
            }
            StmtKind::Switch(operand, body, switch) => {
                let (switch, value) =
                    (&self.unit[switch], |bits| self.unit.types.integer_value(self.unit[operand].ty, bits));
                let mut line = format!("Switch break {}", self.label(switch.exit));
                for case in &switch.cases {
                    let high = if case.high == case.low { String::new() } else { format!("...{}", value(case.high)) };
                    _ = write!(line, ", {}{high}: {}", value(case.low), self.label(case.label));
                }
                line.extend(switch.default.map(|label| format!(", default: {}", self.label(label))));
                (line, vec![Node::Expression(operand), Node::Statement(body)])
            }
            StmtKind::Label(label) => (format!("Label {}", self.label(label)), Vec::new()),
            StmtKind::Goto(label, _) => (format!("Goto {}", self.label(label)), Vec::new()),
            StmtKind::GotoAddress(target) => ("GotoAddress".into(), expressions([target])),
            StmtKind::TailCall(call) => ("TailCall".into(), expressions(Some(call))),
            StmtKind::Return(value, _) => ("Return".into(), expressions(value)),
            StmtKind::Assembly(assembly) => {
                let assembly = &self.unit[assembly];
                (
                    format!("Assembly {:?}", assembly.template),
                    expressions(assembly.outputs.iter().chain(&assembly.inputs).map(|operand| operand.value)),
                )
            }
        }
    }

    fn expression(&self, expr: Expr) -> (String, Vec<Node>) {
        use ExprKind::*;
        let (unit, ty) = (self.unit, self.unit[expr].ty);
        let (line, children) = match unit[expr].kind {
            Constant(_) | WideConstant(_) => {
                (format!("Constant {}", self.number(ty, unit.constant(expr).unwrap_or(0))), vec![])
            }
            Local(local) => (format!("Local {}", self.name(unit[local].name)), vec![]),
            Global(global) => (format!("Global {}", self.name(unit[global].name)), vec![]),
            String(string) => (format!("String \"{}\"", unit[string][..unit[string].len() - 1].escape_ascii()), vec![]),
            Literal(_, initializer) => return ("CompoundLiteral".into(), self.initializer(initializer)),
            Dereference(pointer) => ("Dereference".into(), vec![pointer]),
            Member(base, field) => (format!("Member {}", self.name(unit.types.field(field).name)), vec![base]),
            Part { operand, imaginary } => (if imaginary { "ImaginaryPart" } else { "RealPart" }.into(), vec![operand]),
            Load(object) => ("Load".into(), vec![object]),
            Decay(object) => ("Decay".into(), vec![object]),
            AddressOf(object) => ("AddressOf".into(), vec![object]),
            LabelAddress(label) => (format!("LabelAddress {}", self.label(label)), vec![]),
            Convert { operand, explicit } => (if explicit { "Cast" } else { "ImplicitCast" }.into(), vec![operand]),
            Splat(lane) => ("Splat".into(), vec![lane]),
            MakeComplex(real, imaginary) => ("Complex".into(), vec![real, imaginary]),
            Unary(op, operand) => (format!("{op:?}"), vec![operand]),
            Binary(op, left, right) => (format!("Binary {}", op.spelling()), vec![left, right]),
            And(left, right) => ("Logical &&".into(), vec![left, right]),
            Or(left, right) => ("Logical ||".into(), vec![left, right]),
            Comma(left, right) => ("Comma".into(), vec![left, right]),
            Conditional(condition, then, otherwise) => ("Conditional".into(), vec![condition, then, otherwise]),
            OrElse(first, second) => ("OrElse".into(), vec![first, second]),
            Assign(target, value) => ("Assign".into(), vec![target, value]),
            Update { op, yields_old, target, operand, via } => (
                format!("{}Update {} via {}", if yields_old { "Post" } else { "" }, op.spelling(), self.ty(via)),
                vec![target, operand],
            ),
            Call(callee, arguments) => ("Call".into(), [&[callee], unit.arguments(arguments)].concat()),
            Builtin(builtin, arguments) => (format!("Builtin {builtin:?}"), unit.arguments(arguments).to_vec()),
            Statements(block) => return ("StatementExpression".into(), vec![Node::Statement(block)]),
            VariableSize(array) => (format!("SizeOf {}", self.ty(array)), vec![]),
        };
        (line, expressions(children))
    }

    fn number(&self, ty: Type, bits: u128) -> String {
        match self.unit.types.value_type(ty) {
            _ if self.unit.types.is_half(ty) => {
                self.number(Type::FLOAT, self.unit.types.fold_conversion(ty, Type::FLOAT, bits).unwrap_or(0))
            }
            Some(float) if float.is_float() => format!("{:?}", float_value(float, bits)),
            _ if self.unit.types.is_signed(ty) => self.unit.types.integer_value(ty, bits).to_string(),
            _ => bits.to_string(),
        }
    }
}
