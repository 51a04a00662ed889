//! Which accesses may touch the same bytes.
//!
//! Two accesses are apart if they have one base and ranges that do not meet, if their pointers come from different
//! objects, or if their alias classes differ. A slot or a no-alias parameter whose address never escapes is *private*:
//! no call and no unknown pointer reaches it. One walk finds all this. Pointers that meet in a block parameter or a
//! `select` are united, as in Steensgaard's analysis, so loops need no iteration.
//!
//! The answers stay right while a pass adds, removes and replaces instructions, unless it lets an address escape.

use crate::{Analysis, Context};
use luffer_ir::{
    Block, Cfg, Definition, Effect, Flags, Function, HandleMap, Inst, MemoryUse, Module, Opcode, PTR, Slot, Symbol,
    Value,
};

/// What a pointer was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// A slot of this function.
    Slot(Slot),
    /// A global or function.
    Global(Symbol),
    /// The entry block's parameter of this index, which is no-alias or holds an aggregate.
    Restricted(u32),
    /// A global or a plain parameter: anything but a slot or a restricted parameter.
    Outside,
    /// Anything that is not private.
    Unknown,
    /// Anything at all: the pointer is a block parameter or `select` that is newer than the analysis.
    Unanalysed,
}

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// What they are part of.
    pub object: Object,
    /// The pointer that `offset` counts from, or `None` if that is the start of the slot or global.
    pub base: Option<Value>,
    /// Where they start.
    pub offset: i64,
    /// How many there are, or [`Place::UNKNOWN_SIZE`].
    pub size: u32,
    /// The access's alias class, or zero.
    pub class: u16,
}

impl Place {
    /// The size of a place that may be any part of its object, on either side of its offset.
    pub const UNKNOWN_SIZE: u32 = u32::MAX;

    /// How far `other` starts after this, if both have a size and count from the same address.
    #[inline]
    pub fn distance_to(&self, other: &Place) -> Option<i64> {
        let same_base = self.base == other.base && (self.base.is_some() || self.object == other.object);
        (same_base && self.size.max(other.size) != Self::UNKNOWN_SIZE).then(|| other.offset.wrapping_sub(self.offset))
    }

    /// Whether every byte of `other` is certainly one of these.
    #[inline]
    pub fn covers(&self, other: &Place) -> bool {
        self.distance_to(other).is_some_and(|start| (0..=i64::from(self.size) - i64::from(other.size)).contains(&start))
    }
}

/// What a call may do to the memory that its caller sees, by its callee's attributes.
pub fn call_memory_use(function: &Function, context: &Context<'_>, call: Inst) -> MemoryUse {
    let data = function.data(call);
    let Some(callee) = function.direct_callee(call) else { return MemoryUse::Any };
    let promised = context.attributes(callee).memory;
    if promised == MemoryUse::Any || data.opcode != Opcode::Call || data.flags.has(Flags::RETURNS_TWICE) {
        return MemoryUse::Any;
    }
    // The call itself reads aggregate arguments and writes an aggregate result.
    let signature = context.module.signature(data.signature());
    if signature.aggregate_result().is_some() {
        MemoryUse::Any
    } else if signature.parameters.iter().any(|parameter| parameter.ty.is_aggregate()) {
        MemoryUse::Read
    } else {
        promised
    }
}

const NONE: u32 = u32::MAX;

/// Pointers that may flow into each other.
#[derive(Clone, Copy)]
struct Group {
    parent: u32,
    object: Option<Object>,
    escapes: bool,
}

/// The objects of a function's pointers, and which of them escape.
#[derive(Default)]
pub struct Aliases {
    /// For a `ptradd`, the pointer at the start of its chain; for a block parameter or `select`, its group.
    links: HandleMap<Value, u32>,
    groups: Vec<Group>,
    escaped_slots: HandleMap<Slot, bool>,
    /// Bit `i` stands for the entry block's parameter `i`.
    escaped_parameters: u64,
    /// The symbols that are other names of a global, each with what is known of its object.
    renamed: Vec<(Symbol, Object)>,
    returns_twice: bool,
}

impl Analysis for Aliases {
    fn compute(&mut self, function: &Function, context: &Context<'_>) {
        self.links.reset(function.value_count(), NONE);
        self.escaped_slots.reset(function.slots.len(), false);
        self.groups.clear();
        (self.escaped_parameters, self.returns_twice) = (0, false);
        self.find_restricted(function, context.module);
        self.renamed.clear();
        self.renamed.extend(context.call_graph.aliases().iter().map(|&(alias, target)| {
            // If either name is replaced, they part.
            let may_part = context.is_replaceable(alias) || context.is_replaceable(target);
            (alias, if may_part { Object::Outside } else { Object::Global(target) })
        }));
        for &block in context.analysis::<Cfg>(function).order() {
            function.insts(block).for_each(|inst| self.visit(function, inst));
            for edge in function.edges(block) {
                for (&parameter, &argument) in
                    function.parameters(edge.target).iter().zip(function.list(edge.arguments))
                {
                    if function.type_of(parameter) == PTR {
                        self.flow(function, argument, parameter);
                    }
                }
            }
        }
        for index in 0..self.groups.len() {
            let leader = self.leader(index as u32);
            let Group { object, escapes, .. } = self.groups[leader as usize];
            self.groups[index].object = object;
            if let (Some(object), true) = (object, escapes) {
                self.escape_object(object);
            }
        }
    }
}

/// The walk.
impl Aliases {
    fn find_restricted(&mut self, function: &Function, module: &Module) {
        let signature = module.signature(function.signature);
        let hidden = signature.aggregate_result().map(|_| true).into_iter();
        let is_aggregate = hidden.chain(signature.parameters.iter().map(|parameter| parameter.ty.is_aggregate()));
        let mut restricted = module.symbol(function.symbol).attributes().no_alias_parameters;
        (0..64).zip(is_aggregate).for_each(|(index, is_aggregate)| restricted |= u64::from(is_aggregate) << index);
        for (index, &parameter) in (0..).zip(function.parameters(Block::ENTRY)) {
            let is_restricted = index < 64 && restricted >> index & 1 != 0;
            let object = if is_restricted { Object::Restricted(index) } else { Object::Outside };
            let group = self.group(parameter);
            self.groups[group as usize].object = Some(object);
        }
    }

    #[inline]
    fn visit(&mut self, function: &Function, inst: Inst) {
        let data = function.data(inst);
        match data.opcode {
            Opcode::PtrAdd => self.links[function.result(inst)] = self.root(function, data.operand(0)).0,
            Opcode::Select if function.type_of(data.operand(1)) == PTR => {
                self.flow(function, data.operand(1), function.result(inst));
                self.flow(function, data.operand(2), function.result(inst));
            }
            Opcode::Store => self.escape(function, data.operand(1)),
            Opcode::PtrToInt => self.escape(function, data.operand(0)),
            opcode if matches!(opcode.effect(), Effect::Barrier | Effect::Terminator) => {
                self.returns_twice |= data.flags.has(Flags::RETURNS_TWICE);
                function.operands(inst).iter().for_each(|&operand| self.escape(function, operand));
            }
            _ => {}
        }
    }

    /// The pointer that this one was made from by `ptradd`s.
    #[inline]
    fn root(&self, function: &Function, mut pointer: Value) -> Value {
        loop {
            pointer = match function.definition(pointer) {
                Definition::Alias(next) => next,
                Definition::Result(inst) if function.opcode(inst) == Opcode::PtrAdd => match self.links.get(pointer) {
                    Some(&link) if link != NONE => Value(link),
                    _ => function.data(inst).operand(0),
                },
                _ => return pointer,
            };
        }
    }

    fn group(&mut self, value: Value) -> u32 {
        if self.links[value] == NONE {
            self.links[value] = self.groups.len() as u32;
            self.groups.push(Group { parent: self.links[value], object: None, escapes: false });
        }
        self.leader(self.links[value])
    }

    fn leader(&mut self, mut group: u32) -> u32 {
        while self.groups[group as usize].parent != group {
            let grandparent = self.groups[self.groups[group as usize].parent as usize].parent;
            self.groups[group as usize].parent = grandparent;
            group = grandparent;
        }
        group
    }

    /// Whether a root's object is known only once the walk is over.
    #[inline]
    fn is_merged(&self, function: &Function, root: Value) -> bool {
        self.links[root] != NONE && function.definition(root) != Definition::Parameter(Block::ENTRY)
    }

    fn flow(&mut self, function: &Function, source: Value, target: Value) {
        let (root, group) = (self.root(function, source), self.group(target));
        let (object, escapes) = if self.is_merged(function, root) {
            let other = self.group(root);
            self.groups[other as usize].parent = group;
            (self.groups[other as usize].object, self.groups[other as usize].escapes)
        } else {
            (Some(self.object(function, root)), false)
        };
        let merged = match (self.groups[group as usize].object, object) {
            (Some(first), Some(second)) if first != second => {
                self.escape_object(first);
                self.escape_object(second);
                let is_outside = |object| matches!(object, Object::Global(_) | Object::Outside);
                Some(if is_outside(first) && is_outside(second) { Object::Outside } else { Object::Unknown })
            }
            (first, second) => first.or(second),
        };
        let group = &mut self.groups[group as usize];
        (group.object, group.escapes) = (merged, group.escapes | escapes);
    }

    #[inline]
    fn escape(&mut self, function: &Function, value: Value) {
        if function.type_of(value) != PTR {
            return;
        }
        let root = self.root(function, value);
        if let Definition::Slot(slot, _) = function.definition(root) {
            self.escaped_slots[slot] = true;
        } else if self.links[root] != NONE {
            let group = self.group(root);
            self.groups[group as usize].escapes = true;
        }
    }

    fn escape_object(&mut self, object: Object) {
        match object {
            Object::Slot(slot) => self.escaped_slots[slot] = true,
            Object::Restricted(index) => self.escaped_parameters |= 1 << index,
            _ => {}
        }
    }
}

/// The questions.
impl Aliases {
    /// What a pointer was derived from.
    #[inline]
    pub fn object(&self, function: &Function, pointer: Value) -> Object {
        let root = self.root(function, pointer);
        match function.definition(root) {
            Definition::Slot(slot, _) => Object::Slot(slot),
            Definition::Symbol(symbol, _) => self.global(symbol),
            _ => match self.links.get(root) {
                Some(&NONE) => Object::Unknown,
                Some(&group) => self.groups[group as usize].object.unwrap_or(Object::Unknown),
                None => self.object_of_new(function, root),
            },
        }
    }

    /// A load or call that is newer than the walk gives no private pointer. Any other new value may.
    #[cold]
    fn object_of_new(&self, function: &Function, root: Value) -> Object {
        let is_opaque = function.defining_inst(root).is_some_and(|inst| function.opcode(inst) != Opcode::Select);
        if is_opaque { Object::Unknown } else { Object::Unanalysed }
    }

    #[inline]
    fn global(&self, symbol: Symbol) -> Object {
        let found = self.renamed.binary_search_by_key(&symbol, |&(alias, _)| alias);
        found.map_or(Object::Global(symbol), |index| self.renamed[index].1)
    }

    /// Whether only this function's own accesses through pointers of this object can reach it.
    #[inline]
    pub fn is_private(&self, object: Object) -> bool {
        !self.returns_twice
            && match object {
                Object::Slot(slot) => self.escaped_slots.get(slot) == Some(&false),
                Object::Restricted(index) => self.escaped_parameters >> index & 1 == 0,
                _ => false,
            }
    }

    /// Whether the function makes a call that may return twice. Nothing is private then.
    pub fn returns_twice(&self) -> bool {
        self.returns_twice
    }

    /// The `size` bytes at an address plus an offset, in no alias class.
    #[inline]
    pub fn place_at(&self, function: &Function, address: Value, mut offset: i64, size: u32) -> Place {
        let mut base = function.resolve(address);
        if let Some(data) = function.defining_inst(base).map(|inst| function.data(inst))
            && data.opcode == Opcode::PtrAdd
            && let Some(step) = function.signed_constant(data.operand(1))
        {
            (base, offset) = (function.resolve(data.operand(0)), offset.wrapping_add(step));
        }
        let (object, base, start) = match function.definition(base) {
            Definition::Slot(slot, start) => (Object::Slot(slot), None, start),
            Definition::Symbol(symbol, start) if let global @ Object::Global(_) = self.global(symbol) => {
                (global, None, start)
            }
            _ => (self.object(function, base), Some(base), 0),
        };
        Place { object, base, offset: offset.wrapping_add(start), size, class: 0 }
    }

    /// What a `load` reads, or what a `store`, `copy`, `fill` or lifetime marker writes.
    #[inline]
    pub fn place(&self, function: &Function, inst: Inst) -> Place {
        let data = function.data(inst);
        let value = match data.opcode {
            Opcode::Load => function.result(inst),
            Opcode::Store => data.operand(1),
            Opcode::Copy | Opcode::Fill => return self.block_place(function, inst, 0),
            _ => return self.place_at(function, data.operand(0), 0, Place::UNKNOWN_SIZE),
        };
        let place = self.place_at(function, data.operand(0), data.offset().into(), function.type_of(value).bytes());
        Place { class: data.alias_class(), ..place }
    }

    /// What a `copy` reads.
    pub fn source(&self, function: &Function, copy: Inst) -> Place {
        self.block_place(function, copy, 1)
    }

    fn block_place(&self, function: &Function, inst: Inst, operand: usize) -> Place {
        let data = function.data(inst);
        let size = function.unsigned_constant(data.operand(2)).and_then(|size| u32::try_from(size).ok());
        self.place_at(function, data.operand(operand), 0, size.unwrap_or(Place::UNKNOWN_SIZE))
    }

    /// Whether two places may share a byte. A base that both have is taken to have one value for both, so ask
    /// [`Aliases::objects_may_overlap`] about accesses in different rounds of a loop that defines it.
    #[inline]
    pub fn may_overlap(&self, first: &Place, second: &Place) -> bool {
        match first.distance_to(second) {
            Some(distance) => distance < i64::from(first.size) && distance > -i64::from(second.size),
            None => self.objects_may_overlap(first, second),
        }
    }

    /// Whether two places may share a byte, going by their objects and alias classes alone.
    #[inline]
    pub fn objects_may_overlap(&self, first: &Place, second: &Place) -> bool {
        use Object::*;
        if first.class != second.class && first.class != 0 && second.class != 0 {
            return false;
        }
        match (first.object, second.object) {
            (Unanalysed, _) | (_, Unanalysed) => true,
            (Unknown, other) | (other, Unknown) => !self.is_private(other),
            (Outside, other) | (other, Outside) => matches!(other, Global(_) | Outside),
            (first, second) => first == second,
        }
    }

    /// Whether an instruction may change a place. A lifetime marker changes its slot.
    pub fn may_write(&self, function: &Function, context: &Context<'_>, inst: Inst, place: &Place) -> bool {
        let is_constant = || matches!(place.object, Object::Global(symbol) if context.module.symbol(symbol).global().is_some_and(|global| global.read_only));
        match function.opcode(inst) {
            _ if !function.data(inst).writes_memory() || is_constant() => false,
            Opcode::Prefetch => false,
            opcode if opcode.effect() == Effect::Write => self.may_overlap(&self.place(function, inst), place),
            Opcode::Call if call_memory_use(function, context, inst) != MemoryUse::Any => false,
            _ => !self.is_private(place.object),
        }
    }

    /// Whether an instruction may read a place. It says nothing of who sees the place after a return or a trap.
    pub fn may_read(&self, function: &Function, context: &Context<'_>, inst: Inst, place: &Place) -> bool {
        match function.opcode(inst) {
            Opcode::Load => self.may_overlap(&self.place(function, inst), place),
            Opcode::Copy => self.may_overlap(&self.source(function, inst), place),
            Opcode::Call if call_memory_use(function, context, inst) == MemoryUse::None => false,
            opcode => (opcode.effect() == Effect::Barrier || opcode.is_call()) && !self.is_private(place.object),
        }
    }
}
