//! A function body: flat arenas of values, instructions and blocks, and the ways to read them.
//!
//! Constants and addresses are values outside every block, interned, so equal constants are equal handles.
//! A block's outgoing edges belong to the block, and its terminator says which is taken. Blocks that the entry
//! does not reach are not part of the function: nothing verifies, prints or compiles them.

mod edit;
mod exceptions;
mod tables;
pub(crate) mod vectors;

pub use exceptions::{CallClause, ExceptionTable};
pub use tables::{AssemblyOperand, AssemblyRole, Case, InlineAssembly, InlinedFrom, SlotData, SourceLocation};

use crate::{Block, HandleMap, Home, Inst, InstData, Location, Opcode, SignatureId, Slot, Symbol, Type, Value};
use hashbrown::HashTable;
use std::ops::Range;

/// 128 bits of a constant. A wider one takes several, side by side.
type Cell = [u8; 16];

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// A result of this instruction.
    Result(Inst),
    /// A parameter of this block.
    Parameter(Block),
    /// The bits of a scalar constant of at most 64 bits, extended with zeros.
    Constant(u64),
    /// A constant of a wider type or a vector, whose bits [`Function::vector_bits`] gives.
    WideConstant(u32),
    /// A symbol's address plus a number of bytes.
    Symbol(Symbol, i64),
    /// A slot's address plus a number of bytes.
    Slot(Slot, i64),
    /// Replaced by another value. No operand is an alias between passes.
    Alias(Value),
    /// Not defined yet: it will be replaced, or attached to a block.
    Placeholder,
}

/// A list of values in a function's pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ValueList {
    start: u32,
    length: u32,
}

impl ValueList {
    /// The list of no values.
    pub const EMPTY: ValueList = ValueList { start: 0, length: 0 };

    /// The number of values.
    #[inline]
    pub fn len(self) -> usize {
        self.length as usize
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

/// Consecutive values: the results of an instruction.
pub type Values = std::iter::Map<Range<u32>, fn(u32) -> Value>;

/// A way from one block to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// Where it leads.
    pub target: Block,
    /// The values of the target's parameters. No two edges share a list that is not empty.
    pub arguments: ValueList,
    /// How often it is taken, relative to the block's other edges. If all are zero, nothing is known.
    pub weight: u32,
}

impl Edge {
    /// An edge with no arguments and no weight.
    #[inline]
    pub fn to(target: Block) -> Self {
        Self { target, arguments: ValueList::EMPTY, weight: 0 }
    }
}

const NO_INST: Inst = Inst(u32::MAX);
const NO_BLOCK: Block = Block(u32::MAX);

#[derive(Clone, Copy)]
struct Node {
    data: InstData,
    previous: Inst,
    next: Inst,
    block: Block,
    location: Location,
    first_result: u32,
    result_count: u32,
}

const _: () = assert!(size_of::<Node>() == 40);

#[derive(Clone, Copy)]
struct BlockData {
    first: Inst,
    last: Inst,
    parameters: ValueList,
    first_edge: u32,
    edge_count: u32,
}

impl BlockData {
    #[inline]
    fn edge_range(&self) -> Range<usize> {
        self.first_edge as usize..self.first_edge as usize + self.edge_count as usize
    }
}

/// The body of a function.
#[derive(Clone)]
pub struct Function {
    /// The symbol that it defines.
    pub symbol: Symbol,
    /// What it takes and gives. The entry block's parameters match its argument types.
    pub signature: SignatureId,
    /// Its stack slots. One that no instruction or edge mentions takes no space.
    pub slots: HandleMap<Slot, SlotData>,
    /// Its labels, in the order of its `indirect_jump`'s edges. A label names an edge, not a block, so such edges
    /// are split and redirected like any other, but never removed or reordered. Without a reachable
    /// `indirect_jump`, every label has the function's own address.
    pub labels: Vec<Symbol>,
    /// The cases of each `switch`, by rising unsigned value, with no overlap. No two switches share a table.
    pub case_tables: Vec<Vec<Case>>,
    /// The text and constraints of each `asm`.
    pub assembly: Vec<InlineAssembly>,
    /// Which exceptions its `try_call`s stop, if not all.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// What a sanitiser's reports call some of its slots. It lasts through the passes, and is not stored.
    pub slot_names: Vec<(Slot, std::sync::Arc<str>)>,
    /// The source locations that instructions refer to.
    pub locations: HandleMap<Location, SourceLocation>,
    /// The variables that debuggers find in memory. [`Function::remove`] forgets those that a removed write may be to.
    pub homes: Vec<Home>,
    /// What its other variables hold, if it has described any.
    pub bindings: Option<Box<crate::Bindings>>,
    /// What a profile says of it.
    pub observed: Option<Box<crate::Observed>>,
    definitions: HandleMap<Value, Definition>,
    types: HandleMap<Value, Type>,
    nodes: HandleMap<Inst, Node>,
    blocks: HandleMap<Block, BlockData>,
    edges: Vec<Edge>,
    pool: Vec<Value>,
    wide_constants: Vec<Cell>,
    constants: HashTable<Value>,
    has_aliases: bool,
}

#[inline]
fn some_inst(inst: Inst) -> Option<Inst> {
    (inst != NO_INST).then_some(inst)
}

/// Values.
impl Function {
    /// One more than the highest value's index, for sizing side tables.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.definitions.len()
    }

    /// A value's type.
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value]
    }

    /// Where a value comes from. An alias is not followed.
    #[inline]
    pub fn definition(&self, value: Value) -> Definition {
        self.definitions[value]
    }

    /// The value at the end of a chain of aliases.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Definition::Alias(next) = self.definitions[value] {
            value = next;
        }
        value
    }

    /// The instruction that gives a value.
    #[inline]
    pub fn defining_inst(&self, value: Value) -> Option<Inst> {
        match self.definitions[value] {
            Definition::Result(inst) => Some(inst),
            _ => None,
        }
    }

    /// What that instruction is.
    #[inline]
    pub fn defining_data(&self, value: Value) -> Option<&InstData> {
        self.defining_inst(value).map(|inst| self.data(inst))
    }

    /// The block where a result or parameter is defined.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.definitions[value] {
            Definition::Result(inst) => Some(self.block_of(inst)),
            Definition::Parameter(block) => Some(block),
            _ => None,
        }
    }

    /// Whether the value is a number or an address that belongs to no block.
    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        use Definition::*;
        matches!(self.definitions[value], Constant(_) | WideConstant(_) | Symbol(..) | Slot(..))
    }

    /// The bits of a numeric constant of at most 128 bits, extended with zeros.
    #[inline]
    pub fn constant_bits(&self, value: Value) -> Option<u128> {
        match self.definitions[value] {
            Definition::Constant(bits) => Some(bits.into()),
            Definition::WideConstant(index) if self.types[value].cells() == 1 => {
                Some(u128::from_le_bytes(self.wide_constants[index as usize]))
            }
            _ => None,
        }
    }

    /// The bits of a scalar constant of at most 64 bits, extended with zeros.
    #[inline]
    pub fn unsigned_constant(&self, value: Value) -> Option<u64> {
        match self.definitions[value] {
            Definition::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The bits of a scalar constant of at most 64 bits, extended with its sign.
    #[inline]
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        let bits = self.unsigned_constant(value)?;
        let unused = 64 - self.types[value].bits();
        Some((bits << unused) as i64 >> unused)
    }

    /// The symbols whose addresses are among its constants, whether or not anything still uses them.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.definitions.values().iter().filter_map(|definition| match *definition {
            Definition::Symbol(symbol, _) => Some(symbol),
            _ => None,
        })
    }

    /// The values of a list.
    #[inline]
    pub fn list(&self, list: ValueList) -> &[Value] {
        self.pool.get(list.range()).unwrap_or_else(|| crate::handle::foreign_handle())
    }
}

/// Instructions.
impl Function {
    /// One more than the highest instruction's index, for sizing side tables.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.nodes.len()
    }

    /// An instruction's operation, operands and payload.
    #[inline]
    pub fn data(&self, inst: Inst) -> &InstData {
        &self.nodes[inst].data
    }

    /// An instruction's operation.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.nodes[inst].data.opcode
    }

    /// An instruction's operands. The arguments of a terminator's edges are not among them.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        self.operands_of(&self.nodes[inst].data)
    }

    /// The operands of instruction data that was made for this function.
    #[inline]
    pub fn operands_of<'a>(&'a self, data: &'a InstData) -> &'a [Value] {
        match data.opcode.operand_count() {
            Opcode::VARIABLE => self.list(pooled(data)),
            count => &data.fields[..count.into()],
        }
    }

    /// An instruction's results.
    #[inline]
    pub fn results(&self, inst: Inst) -> Values {
        let node = &self.nodes[inst];
        (node.first_result..node.first_result + node.result_count).map(Value as fn(u32) -> Value)
    }

    /// The first result of an instruction that has one. Any others follow it in number.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        debug_assert!(self.nodes[inst].result_count > 0);
        Value(self.nodes[inst].first_result)
    }

    /// The value that a `load` gives, or that a `store` writes.
    #[inline]
    pub fn accessed_value(&self, access: Inst) -> Value {
        if self.opcode(access) == Opcode::Load { self.result(access) } else { self.operands(access)[1] }
    }

    /// The block of an instruction that is in one.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.nodes[inst].block
    }

    /// Whether the instruction is in a block: inserted, and not removed since.
    #[inline]
    pub fn is_placed(&self, inst: Inst) -> bool {
        self.nodes[inst].block != NO_BLOCK
    }

    /// The next instruction of the same block. After a removal, the one that was next then.
    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        some_inst(self.nodes[inst].next)
    }

    /// The previous instruction of the same block. After a removal, the one that was previous then.
    #[inline]
    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        some_inst(self.nodes[inst].previous)
    }

    /// An instruction's source location, or [`Location::NONE`].
    #[inline]
    pub fn location(&self, inst: Inst) -> Location {
        self.nodes[inst].location
    }

    /// The symbol that a call names directly.
    #[inline]
    pub fn direct_callee(&self, call: Inst) -> Option<Symbol> {
        match self.definitions[self.operands(call)[0]] {
            Definition::Symbol(symbol, 0) => Some(symbol),
            _ => None,
        }
    }

    /// The cases of a `switch`.
    #[inline]
    pub fn cases(&self, switch: Inst) -> &[Case] {
        &self.case_tables[self.data(switch).immediate() as usize]
    }

    /// The index of the edge that a `switch` takes for these bits.
    pub fn switch_edge(&self, switch: Inst, bits: u64) -> usize {
        let cases = self.cases(switch);
        let candidate = cases.get(cases.partition_point(|case| case.high < bits));
        candidate.filter(|case| case.low <= bits).map_or(0, |case| case.edge as usize)
    }
}

#[inline]
fn pooled(data: &InstData) -> ValueList {
    ValueList { start: data.fields[0].0, length: data.fields[1].0 }
}

/// Blocks.
impl Function {
    /// One more than the highest block's index, for sizing side tables.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every block ever made, reachable or not. [`Cfg::order`](crate::Cfg::order) has those that count.
    pub fn all_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        self.blocks.keys()
    }

    /// A block's parameters.
    #[inline]
    pub fn parameters(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].parameters)
    }

    /// A block's first instruction.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        some_inst(self.blocks[block].first)
    }

    /// A block's last instruction.
    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        some_inst(self.blocks[block].last)
    }

    /// The terminator of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.blocks[block].last
    }

    /// Whether the block ends in a terminator.
    #[inline]
    pub fn is_terminated(&self, block: Block) -> bool {
        self.last_inst(block).is_some_and(|inst| self.opcode(inst).is_terminator())
    }

    /// A block's instructions, first to last.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.first_inst(block), |&inst| self.next(inst))
    }

    /// A block's instructions, last to first.
    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.last_inst(block), |&inst| self.previous(inst))
    }

    /// A block's outgoing edges. Several may have one target.
    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].edge_range()]
    }

    /// Every edge that the function has had.
    #[inline]
    pub(crate) fn all_edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Where a block's outgoing edges are among those.
    #[inline]
    pub(crate) fn edge_range(&self, block: Block) -> Range<usize> {
        self.blocks[block].edge_range()
    }

    /// The arguments of one of a block's outgoing edges.
    #[inline]
    pub fn edge_arguments(&self, block: Block, edge: usize) -> &[Value] {
        self.list(self.edges(block)[edge].arguments)
    }

    /// Calls `visit` with each operand, and for a terminator also with each argument of its edges.
    #[inline]
    pub fn for_each_use(&self, inst: Inst, mut visit: impl FnMut(Value)) {
        self.operands(inst).iter().for_each(|&value| visit(value));
        if self.opcode(inst).is_terminator() {
            for edge in self.edges(self.block_of(inst)) {
                self.list(edge.arguments).iter().for_each(|&value| visit(value));
            }
        }
    }
}

impl Function {
    /// Reads the function into the processor's cache, in order. A walk that follows would miss once for each line.
    pub fn prefetch(&self) {
        fn touch<T>(items: &[T], read: impl Fn(&T) -> u32) -> u32 {
            items.iter().step_by(64 / size_of::<T>()).fold(0, |bits, item| bits ^ read(item))
        }
        if self.nodes.len() < 16 {
            return;
        }
        std::hint::black_box(
            touch(self.blocks.values(), |block| block.first.0)
                ^ touch(&self.edges, |edge| edge.weight)
                ^ touch(self.nodes.values(), |node| node.next.0)
                ^ touch(self.definitions.values(), |definition| matches!(definition, Definition::Placeholder).into())
                ^ touch(self.types.values(), |ty| ty.0)
                ^ touch(&self.pool, |value| value.0),
        );
    }
}
