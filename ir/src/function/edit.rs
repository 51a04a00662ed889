//! The ways to change a function. They check nothing: the builder and the verifier do.

use super::{BlockData, Cell, Definition, Edge, Function, NO_BLOCK, NO_INST, Node, ValueList, pooled};
use crate::{
    Block, Flags, Inst, InstData, Location, Opcode, PTR, SignatureId, Slot, Symbol, Type, Value, sort_by_number,
};
use hashbrown::HashTable;

const EMPTY_BLOCK: BlockData =
    BlockData { first: NO_INST, last: NO_INST, parameters: ValueList::EMPTY, first_edge: 0, edge_count: 0 };

impl Function {
    /// A body with an entry block that has no parameters and no instructions yet.
    pub fn new(symbol: Symbol, signature: SignatureId) -> Self {
        let mut function = Self {
            symbol,
            signature,
            slots: Default::default(),
            labels: Vec::new(),
            case_tables: Vec::new(),
            assembly: Vec::new(),
            exceptions: None,
            slot_names: Vec::new(),
            locations: Default::default(),
            homes: Vec::new(),
            bindings: None,
            observed: None,
            definitions: Default::default(),
            types: Default::default(),
            nodes: Default::default(),
            blocks: Default::default(),
            edges: Vec::new(),
            pool: Vec::new(),
            wide_constants: Vec::new(),
            constants: HashTable::new(),
            has_aliases: false,
        };
        function.add_block();
        function
    }

    /// Becomes what [`Function::new`] gives, reusing the memory.
    pub fn reset(&mut self, symbol: Symbol, signature: SignatureId) {
        (self.symbol, self.signature, self.has_aliases) = (symbol, signature, false);
        self.slots.clear();
        self.labels.clear();
        self.case_tables.clear();
        self.assembly.clear();
        self.exceptions = None;
        self.slot_names.clear();
        self.locations.clear();
        self.homes.clear();
        self.bindings = None;
        self.observed = None;
        self.definitions.clear();
        self.types.clear();
        self.nodes.clear();
        self.blocks.clear();
        self.edges.clear();
        self.pool.clear();
        self.wide_constants.clear();
        // Clearing and cloning a table cost its capacity, which one huge function must not pass on to the rest.
        if self.constants.capacity() > 256 {
            self.constants = HashTable::new()
        } else {
            self.constants.clear()
        }
        self.add_block();
    }
}

/// Values.
impl Function {
    #[inline]
    fn add_value(&mut self, ty: Type, definition: Definition) -> Value {
        self.types.push(ty);
        self.definitions.push(definition)
    }

    /// A value that will be replaced, or attached to a block, before the function is used.
    #[inline(never)]
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.add_value(ty, Definition::Placeholder)
    }

    /// The constant of a value type with these bits. Bits past its width are dropped, and those past 128 are zero.
    #[inline(never)]
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        if ty.is_vector() {
            self.vector_constant(ty, &bits.into())
        } else if ty.bits() <= 64 {
            self.intern_narrow(ty, Definition::Constant((bits & ty.mask()) as u64))
        } else {
            self.intern_wide(ty, &[(bits & ty.mask()).to_le_bytes()])
        }
    }

    /// The integer constant with this value, wrapped to its type, or a vector with it in every lane.
    #[inline]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.splat_constant(ty, i128::from(value) as u128)
    }

    /// The constant for a symbol's address plus a number of bytes.
    pub fn symbol_address(&mut self, symbol: Symbol, offset: i64) -> Value {
        self.intern_narrow(PTR, Definition::Symbol(symbol.bare(), offset))
    }

    /// The constant for a slot's address plus a number of bytes.
    pub fn slot_address(&mut self, slot: Slot, offset: i64) -> Value {
        self.intern_narrow(PTR, Definition::Slot(slot, offset))
    }

    /// Inlined, each caller hashes and compares its own kind of constant alone.
    #[inline(always)]
    fn intern_narrow(&mut self, ty: Type, definition: Definition) -> Value {
        let hashed = hash(constant_key(ty, definition, &[]));
        let is_it = |&value: &Value| self.definitions[value] == definition && self.types[value] == ty;
        match self.constants.find(hashed, is_it) {
            Some(&value) => value,
            None => self.add_constant(hashed, ty, definition),
        }
    }

    pub(super) fn intern_wide(&mut self, ty: Type, cells: &[Cell]) -> Value {
        let definition = Definition::WideConstant(self.wide_constants.len() as u32);
        let hashed = hash(constant_key(ty, Definition::WideConstant(0), cells));
        let is_it = |&value: &Value| match self.definitions[value] {
            Definition::WideConstant(index) => {
                self.types[value] == ty && self.pooled(index, ty) == cells.as_flattened()
            }
            _ => false,
        };
        self.constants.find(hashed, is_it).copied().unwrap_or_else(|| {
            self.wide_constants.extend(cells);
            self.add_constant(hashed, ty, definition)
        })
    }

    fn add_constant(&mut self, hashed: u64, ty: Type, definition: Definition) -> Value {
        let value = self.add_value(ty, definition);
        let Self { constants, definitions, types, wide_constants, .. } = self;
        let hash_of = |&value: &Value| hash(constant_key(types[value], definitions[value], wide_constants));
        *constants.insert_unique(hashed, value, hash_of).get()
    }

    /// Rewrites the symbols that address constants name, as when the function moves to another module.
    pub fn map_symbols(&mut self, mut map: impl FnMut(Symbol) -> Symbol) {
        self.bindings.iter_mut().for_each(|bindings| bindings.forget_symbols());
        let mut constants: Vec<Value> = self.constants.drain().collect();
        sort_by_number(&mut constants, |value| value.0);
        for value in constants {
            if let Definition::Symbol(symbol, _) = &mut self.definitions[value] {
                *symbol = map(*symbol).bare();
            }
            let key_of =
                |&value: &Value| constant_key(self.types[value], self.definitions[value], &self.wide_constants);
            let is_same = |&other: &Value| {
                self.definitions[other] == self.definitions[value] && self.types[other] == self.types[value]
            };
            let entry = self.constants.entry(hash(key_of(&value)), is_same, |other| hash(key_of(other)));
            let first = *entry.or_insert(value).get();
            if first != value {
                self.definitions[value] = Definition::Alias(first);
                self.has_aliases = true;
            }
        }
        self.resolve_aliases();
    }

    /// Makes every use of `old`, a result, parameter or placeholder, mean `new`. Operands still hold `old` until
    /// [`Function::resolve_operands`] or [`Function::resolve_aliases`] rewrites them.
    #[inline(never)]
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(old != new && !self.is_constant(old) && self.types[old] == self.types[new]);
        self.definitions[old] = Definition::Alias(new);
        self.has_aliases = true;
    }

    /// Changes the type of a result or parameter. All that gives or uses it must be made to agree.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        debug_assert!(!self.is_constant(value));
        self.types[value] = ty;
    }

    /// Rewrites the aliases among an instruction's operands and edge arguments.
    #[inline]
    pub fn resolve_operands(&mut self, inst: Inst) {
        if self.has_aliases {
            self.map_uses(inst, |function, value| function.resolve(value));
        }
    }

    /// Rewrites every alias among all operands and edge arguments. It is free if there can be none.
    pub fn resolve_aliases(&mut self) {
        if !std::mem::take(&mut self.has_aliases) {
            return;
        }
        let Self { definitions, nodes, pool, .. } = self;
        let definitions = definitions.values_mut();
        let is_alias = |definitions: &[Definition], value: usize| matches!(definitions[value], Definition::Alias(_));
        for operand in pool {
            if is_alias(definitions, operand.index()) {
                follow_aliases(definitions, operand);
            }
        }
        for Node { data, .. } in nodes.values_mut() {
            // A loop over the operands would mispredict its end. So all fields are tested, the others as value 0.
            let count = usize::from(data.opcode.operand_count());
            let count = if count > data.fields.len() { 0 } else { count };
            let field = |index: usize| if index < count { data.fields[index].index() } else { 0 };
            if is_alias(definitions, field(0)) | is_alias(definitions, field(1)) | is_alias(definitions, field(2)) {
                data.fields[..count].iter_mut().for_each(|operand| follow_aliases(definitions, operand));
            }
        }
    }

    /// Copies values into the pool.
    #[inline(never)]
    pub fn add_list(&mut self, values: &[Value]) -> ValueList {
        let start = self.pool.len() as u32;
        self.extend_pool(values);
        ValueList { start, length: values.len() as u32 }
    }

    /// Most lists are too short to be worth a call of `memcpy`.
    #[inline(never)]
    fn extend_pool(&mut self, values: &[Value]) {
        match *values {
            [] => {}
            [only] => self.pool.push(only),
            [first, second] => self.pool.extend([first, second]),
            _ => self.pool.extend_from_slice(values),
        }
    }

    /// A new list with the values of `list` and then `extra`.
    #[inline(never)]
    pub fn copy_list(&mut self, list: ValueList, extra: &[Value]) -> ValueList {
        let start = self.pool.len() as u32;
        if !list.is_empty() {
            self.pool.extend_from_within(list.range());
        }
        self.extend_pool(extra);
        ValueList { start, length: list.length + extra.len() as u32 }
    }

    /// The values of a list, to be changed.
    #[inline]
    pub fn list_mut(&mut self, list: ValueList) -> &mut [Value] {
        &mut self.pool[list.range()]
    }

    #[inline]
    fn extend_list(&mut self, list: ValueList, extra: &[Value]) -> ValueList {
        if list.range().end != self.pool.len() {
            return self.copy_list(list, extra);
        }
        self.extend_pool(extra);
        ValueList { start: list.start, length: list.length + extra.len() as u32 }
    }

    fn retain_in_list(&mut self, list: ValueList, mut keep: impl FnMut(usize) -> bool) -> ValueList {
        let values = self.list_mut(list);
        let mut length = 0;
        for index in (0..values.len()).filter(|&index| keep(index)) {
            values[length] = values[index];
            length += 1;
        }
        ValueList { start: list.start, length: length as u32 }
    }
}

/// What a constant is hashed by.
type ConstantKey = (u64, u64, u32);

#[inline]
fn constant_key(ty: Type, definition: Definition, wide_constants: &[Cell]) -> ConstantKey {
    match definition {
        Definition::Constant(bits) => (bits, 0, ty.0),
        Definition::WideConstant(index) => {
            let mix = |bits: u128, cell: &Cell| {
                u128::from(hash((bits as u64, (bits >> 64) as u64, 0))).wrapping_add(u128::from_le_bytes(*cell))
            };
            let bits = wide_constants[index as usize..][..ty.cells()].iter().fold(0, mix);
            (bits as u64, (bits >> 64) as u64, ty.0)
        }
        Definition::Symbol(symbol, offset) => (offset as u64, symbol.0.into(), u32::MAX),
        Definition::Slot(slot, offset) => (offset as u64, slot.0.into(), u32::MAX - 1),
        _ => unreachable!("only constants are interned"),
    }
}

/// A folded multiplication. The table holds no hasher, so that cloning a function stays a plain copy.
#[inline]
fn hash((low, high, kind): ConstantKey) -> u64 {
    let fold = |word: u64| {
        let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    fold(low ^ fold(high ^ (u64::from(kind) << 32)))
}

/// Instructions.
impl Function {
    /// Instruction data for any operation, with the operands in the pool if their number varies.
    #[inline(never)]
    pub fn make(&mut self, opcode: Opcode, operands: &[Value]) -> InstData {
        if opcode.operand_count() != Opcode::VARIABLE {
            return InstData::new(opcode, operands);
        }
        let list = self.add_list(operands);
        InstData { opcode, flags: Flags::NONE, detail: 0, fields: [Value(list.start), Value(list.length), Value(0)] }
    }

    /// A new instruction with results of these types, in no block yet.
    #[inline]
    pub fn create(&mut self, data: InstData, results: &[Type], location: Location) -> Inst {
        let (first_result, result_count) = (self.definitions.len() as u32, results.len() as u32);
        let node =
            Node { data, previous: NO_INST, next: NO_INST, block: NO_BLOCK, location, first_result, result_count };
        let inst = self.nodes.push(node);
        for &ty in results {
            self.add_value(ty, Definition::Result(inst));
        }
        inst
    }

    /// [`Function::create`] and [`Function::append`] in one step.
    #[inline(always)]
    pub fn push(&mut self, block: Block, data: InstData, results: &[Type], location: Location) -> Inst {
        let (first_result, result_count) = (self.definitions.len() as u32, results.len() as u32);
        let (inst, ends) = (Inst(self.nodes.len() as u32), &mut self.blocks[block]);
        let previous = std::mem::replace(&mut ends.last, inst);
        self.nodes.push(Node { data, previous, next: NO_INST, block, location, first_result, result_count });
        if previous == NO_INST {
            ends.first = inst
        } else {
            self.nodes[previous].next = inst
        }
        for &ty in results {
            self.add_value(ty, Definition::Result(inst));
        }
        inst
    }

    /// Puts an instruction that is in no block at the end of one.
    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst) {
        self.link(inst, block, self.blocks[block].last, NO_INST);
    }

    /// Puts an instruction that is in no block before another.
    #[inline(never)]
    pub fn insert_before(&mut self, before: Inst, inst: Inst) {
        let Node { block, previous, .. } = self.nodes[before];
        self.link(inst, block, previous, before);
    }

    /// Creates an instruction with one result before another, at that one's source location.
    #[inline(never)]
    pub fn emit_before(&mut self, before: Inst, data: InstData, ty: Type) -> Value {
        let inst = self.create(data, &[ty], self.location(before));
        self.insert_before(before, inst);
        self.result(inst)
    }

    #[inline]
    fn link(&mut self, inst: Inst, block: Block, previous: Inst, next: Inst) {
        debug_assert!(!self.is_placed(inst));
        self.nodes[inst].block = block;
        self.join(block, previous, inst);
        self.join(block, inst, next);
    }

    /// Makes `first` and `second` neighbours. Either may be the block's end.
    #[inline]
    fn join(&mut self, block: Block, first: Inst, second: Inst) {
        if first == NO_INST {
            self.blocks[block].first = second
        } else {
            self.nodes[first].next = second
        }
        if second == NO_INST { self.blocks[block].last = first } else { self.nodes[second].previous = first }
    }

    /// Takes an instruction out of its block. It can be inserted again. A block keeps its edges.
    #[inline(never)]
    pub fn remove(&mut self, inst: Inst) {
        if !self.homes.is_empty() && matches!(self.opcode(inst), Opcode::Store | Opcode::Copy | Opcode::Fill) {
            self.forget_homes_of(inst);
        }
        self.remove_superseded(inst);
    }

    /// As [`Function::remove`], where memory will still hold at each line what it would have.
    #[inline]
    pub fn remove_superseded(&mut self, inst: Inst) {
        let Node { block, previous, next, .. } = self.nodes[inst];
        self.join(block, previous, next);
        self.nodes[inst].block = NO_BLOCK;
    }

    /// An instruction's data, to be changed. Its results stay as they are.
    #[inline]
    pub fn data_mut(&mut self, inst: Inst) -> &mut InstData {
        &mut self.nodes[inst].data
    }

    /// An instruction's operands, to be changed.
    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Value] {
        let data = &mut self.nodes[inst].data;
        match data.opcode.operand_count() {
            Opcode::VARIABLE => &mut self.pool[pooled(data).range()],
            count => &mut data.fields[..count.into()],
        }
    }

    /// Replaces each operand, and for a terminator each argument of its edges, by what `map` gives for it.
    #[inline]
    pub fn map_uses(&mut self, inst: Inst, mut map: impl FnMut(&mut Function, Value) -> Value) {
        for index in 0..self.operands(inst).len() {
            self.operands_mut(inst)[index] = map(self, self.operands(inst)[index]);
        }
        if self.opcode(inst).is_terminator() {
            for edge in self.blocks[self.block_of(inst)].edge_range() {
                for index in self.edges[edge].arguments.range() {
                    self.pool[index] = map(self, self.pool[index]);
                }
            }
        }
    }

    /// Sets an instruction's source location.
    #[inline]
    pub fn set_location(&mut self, inst: Inst, location: Location) {
        self.nodes[inst].location = location;
    }
}

/// Blocks and edges.
impl Function {
    /// A new, empty block.
    #[inline(never)]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(EMPTY_BLOCK)
    }

    /// Adds a parameter to a block. Each edge to it then needs one more argument.
    #[inline(never)]
    pub fn add_parameter(&mut self, block: Block, ty: Type) -> Value {
        let value = self.placeholder(ty);
        self.attach_parameters(block, &[value]);
        value
    }

    /// Turns placeholders, or results of removed instructions, into further parameters of a block.
    #[inline(never)]
    pub fn attach_parameters(&mut self, block: Block, values: &[Value]) {
        for &value in values {
            self.definitions[value] = Definition::Parameter(block);
        }
        self.blocks[block].parameters = self.extend_list(self.blocks[block].parameters, values);
    }

    /// Keeps the parameters whose index `keep` accepts. Drop a parameter before [`Function::resolve_aliases`] sees
    /// it replaced.
    pub fn retain_parameters(&mut self, block: Block, keep: impl FnMut(usize) -> bool) {
        self.blocks[block].parameters = self.retain_in_list(self.blocks[block].parameters, keep);
    }

    /// An edge with these arguments and no weight.
    #[inline(never)]
    pub fn make_edge(&mut self, target: Block, arguments: &[Value]) -> Edge {
        Edge { arguments: self.add_list(arguments), ..Edge::to(target) }
    }

    /// A block's outgoing edges, to be changed.
    #[inline]
    pub fn edges_mut(&mut self, block: Block) -> &mut [Edge] {
        &mut self.edges[self.blocks[block].edge_range()]
    }

    /// Replaces a block's outgoing edges.
    #[inline(never)]
    pub fn set_edges(&mut self, block: Block, edges: &[Edge]) {
        let data = &mut self.blocks[block];
        if edges.len() > data.edge_count as usize {
            data.first_edge = self.edges.len() as u32;
            edges.iter().for_each(|&edge| self.edges.push(edge));
        } else {
            self.edges[data.first_edge as usize..][..edges.len()].copy_from_slice(edges);
        }
        data.edge_count = edges.len() as u32;
    }

    /// Ends a block with this terminator and these edges. One that it has already is overwritten, and keeps its
    /// source location.
    #[inline(never)]
    pub fn set_terminator(&mut self, block: Block, data: InstData, edges: &[Edge]) -> Inst {
        if self.is_terminated(block) {
            *self.data_mut(self.terminator(block)) = data;
        } else {
            let inst = self.create(data, &[], Location::NONE);
            self.append(block, inst);
        }
        self.set_edges(block, edges);
        self.terminator(block)
    }

    /// Ends a block with a jump along this edge.
    #[inline(never)]
    pub fn set_jump(&mut self, block: Block, edge: Edge) -> Inst {
        self.set_terminator(block, InstData::new(Opcode::Jump, &[]), &[Edge { weight: 0, ..edge }])
    }

    /// Adds arguments to one of a block's outgoing edges.
    #[inline(never)]
    pub fn append_edge_arguments(&mut self, block: Block, edge: usize, arguments: &[Value]) {
        self.edges_mut(block)[edge].arguments = self.extend_list(self.edges(block)[edge].arguments, arguments);
    }

    /// Keeps those arguments of an edge whose index `keep` accepts.
    pub fn retain_edge_arguments(&mut self, block: Block, edge: usize, keep: impl FnMut(usize) -> bool) {
        self.edges_mut(block)[edge].arguments = self.retain_in_list(self.edges(block)[edge].arguments, keep);
    }

    /// Puts a new block, which only jumps on, in the middle of an edge.
    pub fn split_edge(&mut self, block: Block, edge: usize) -> Block {
        let (middle, old) = (self.add_block(), self.edges(block)[edge]);
        self.set_jump(middle, old);
        self.edges_mut(block)[edge] = Edge { weight: old.weight, ..Edge::to(middle) };
        middle
    }

    /// Moves `first`, the instructions after it and its block's edges to the end of `target`, which must have no
    /// terminator. This splits a block or merges two, in time proportional to the instructions moved.
    pub fn move_tail(&mut self, first: Inst, target: Block) {
        let Node { block: source, previous, .. } = self.nodes[first];
        let BlockData { last, first_edge, edge_count, .. } = self.blocks[source];
        self.join(source, previous, NO_INST);
        self.blocks[source].edge_count = 0;
        self.join(target, self.blocks[target].last, first);
        self.blocks[target] = BlockData { last, first_edge, edge_count, ..self.blocks[target] };
        let mut cursor = first;
        while cursor != NO_INST {
            self.nodes[cursor].block = target;
            cursor = self.nodes[cursor].next;
        }
    }
}

/// Makes `operand` the end of its chain of aliases. Shortening the chain keeps many uses of a long one linear.
fn follow_aliases(definitions: &mut [Definition], operand: &mut Value) {
    let mut link = *operand;
    while let Definition::Alias(next) = definitions[operand.index()] {
        *operand = next;
    }
    while let Definition::Alias(next) = &mut definitions[link.index()] {
        link = std::mem::replace(next, *operand);
    }
}
