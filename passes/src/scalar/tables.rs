//! `switch-tables`: turns a switch that only picks constants into a load from a table, or into arithmetic.
//!
//! **Needs** `simplify-cfg`, so that the constants are on the switch's own edges or are returned at once.
//! **Guarantees** that a table has at most four entries for each case. **Costs** nothing without a switch, and
//! otherwise a look at each block.

use crate::Cursor;
use crate::{ModulePass, Options, PassFailure};
use luffer_ir::{
    BOOL, Block, Cfg, Condition, Data, DataAddress, Definition, Edge, Function, Global, I64, InstData, Module, Opcode,
    PTR, SymbolKind, Type, Value,
};

const FEWEST_CASES: usize = 3;
const ENTRIES_PER_CASE: u64 = 4;
const MOST_COLUMNS: usize = 4;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct SwitchTables {
    cfg: Cfg,
}

impl ModulePass for SwitchTables {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        let with_switches = module.bodies().filter(|body| !body.case_tables.is_empty());
        for symbol in with_switches.map(|body| body.symbol).collect::<Vec<_>>() {
            let Some(mut function) = module.take_body(symbol) else { continue };
            self.cfg.compute(&function);
            for &block in self.cfg.order() {
                if let Some(lookup) = Lookup::of(&function, module, block) {
                    lookup.replace_switch(&mut function, module, block);
                }
            }
            module.set_body(function);
        }
        Ok(())
    }
}

/// Where an edge ends up, with `None` for a return, and the values that it takes there.
fn outcome(function: &Function, edge: Edge) -> (Option<Block>, &[Value]) {
    let first = function.first_inst(edge.target).expect("a reachable block has a terminator");
    match function.opcode(first) {
        Opcode::Return if edge.arguments.is_empty() => (None, function.operands(first)),
        _ => (Some(edge.target), function.list(edge.arguments)),
    }
}

/// A switch whose cases all end up in one place.
struct Lookup {
    destination: Option<Block>,
    low: u64,
    /// For each value taken there, what it is for each operand from `low` on.
    columns: Vec<Vec<Value>>,
}

impl Lookup {
    fn of(function: &Function, module: &Module, block: Block) -> Option<Self> {
        let switch = Some(function.terminator(block)).filter(|&inst| function.opcode(inst) == Opcode::Switch)?;
        let (cases, edges) = (function.cases(switch), function.edges(block));
        let (low, span) = (cases.first()?.low, cases.last()?.high - cases.first()?.low);
        let (destination, values) = outcome(function, edges[cases[0].edge as usize]);
        let covers_its_type = u128::from(span) == function.type_of(function.data(switch).operand(0)).mask();
        if cases.len() < FEWEST_CASES || span >= ENTRIES_PER_CASE * cases.len() as u64 || covers_its_type {
            return None;
        }
        let row = |offset: u64| outcome(function, edges[function.switch_edge(switch, low + offset)]);
        if values.is_empty() || (0..=span).any(|offset| row(offset).0 != destination) {
            return None;
        }
        let is_data = |&value: &Value| match function.definition(value) {
            Definition::Constant(_) => true,
            Definition::Symbol(symbol, _) => !matches!(module.symbol(symbol).kind, SymbolKind::Label(_)),
            _ => false,
        };
        let (mut columns, mut varying) = (Vec::new(), 0);
        for index in 0..values.len() {
            let mut column: Vec<Value> = (0..=span).map(|offset| row(offset).1[index]).collect();
            if column.iter().all(|&value| value == column[0]) {
                column.truncate(1);
            } else if column.iter().all(is_data) && varying < MOST_COLUMNS {
                varying += 1;
            } else {
                return None;
            }
            columns.push(column);
        }
        // With only two outcomes, a test of bits serves better, as the next branch may be threaded through it.
        let has_three = |column: &Vec<Value>| {
            let second = column.iter().find(|&&value| value != column[0]);
            column.iter().any(|value| *value != column[0] && Some(value) != second)
        };
        columns.iter().any(has_three).then_some(Self { destination, low, columns })
    }

    fn replace_switch(self, function: &mut Function, module: &mut Module, block: Block) {
        let (switch, within) = (function.terminator(block), function.add_block());
        let (operand, default) = (function.data(switch).operand(0), function.edges(block)[0]);
        let (ty, rows) = (function.type_of(operand), self.columns.iter().map(Vec::len).max().unwrap_or(0));
        let mut cursor = Cursor::at_end(function, block);
        let offset = cursor.binary_with(Opcode::Add, operand, (self.low as i64).wrapping_neg());
        let limit = cursor.function.int(ty, rows as i64);
        let is_within = cursor.value(InstData::compare(Condition::UnsignedLess, offset, limit), BOOL);
        let found = Edge::to(within).standing_for(&function.edges(block)[1..]);
        function.set_terminator(block, InstData::new(Opcode::Branch, &[is_within]), &[found, default]);

        let end = function.set_terminator(within, InstData::new(Opcode::Unreachable, &[]), &[]);
        function.set_location(end, function.location(switch));
        let mut cursor = Cursor::at_end(function, within);
        let index = if ty == I64 { offset } else { cursor.unary(Opcode::ZeroExtend, offset, I64) };
        let values: Vec<Value> =
            self.columns.iter().map(|column| look_up(&mut cursor, module, column, index)).collect();
        match self.destination {
            Some(target) => {
                let edge = function.make_edge(target, &values);
                function.set_jump(within, edge);
            }
            None => *function.data_mut(end) = function.make(Opcode::Return, &values),
        }
    }
}

/// The entry of a column at an `i64` index.
fn look_up(cursor: &mut Cursor<'_>, module: &mut Module, column: &[Value], index: Value) -> Value {
    let (&[first, second, ..], ty) = (column, cursor.function.type_of(column[0])) else { return column[0] };
    if ty.is_int() {
        let number = |value: Value| cursor.function.signed_constant(value).unwrap_or(0);
        let (start, step) = (number(first), number(second).wrapping_sub(number(first)));
        if column.windows(2).all(|pair| number(pair[0]).wrapping_add(step) == number(pair[1])) {
            let index = if ty == I64 { index } else { cursor.unary(Opcode::Truncate, index, ty) };
            let scaled = cursor.binary_with(Opcode::Mul, index, step);
            return cursor.binary_with(Opcode::Add, scaled, start);
        }
    }
    let table = module_table(cursor.function, module, column, ty);
    let distance = cursor.scale(index, ty.bytes().into());
    let address = cursor.offset(table, distance);
    cursor.value(InstData::load(address, 0), ty)
}

/// The address of a new constant that holds a column.
fn module_table(function: &mut Function, module: &mut Module, column: &[Value], ty: Type) -> Value {
    let mut data = Data::default();
    for &value in column {
        if let (PTR, Definition::Symbol(symbol, addend)) = (ty, function.definition(value)) {
            data.addresses.push(DataAddress::pointer(data.bytes.len() as u64, symbol, addend));
        }
        data.bytes.extend(&function.unsigned_constant(value).unwrap_or(0).to_le_bytes()[..ty.bytes() as usize]);
    }
    let ty = module.types.array_of(ty, column.len() as u64).expect("a table is a few times the size of its switch");
    let global = Global { ty, read_only: true, thread_local: false, data: Some(data) };
    function.symbol_address(module.add_unique(".Lswitch", SymbolKind::Global(global)), 0)
}
