//! What the builder keeps while it writes a function, and the checks that it can make only at the end.

use super::debug::Shown;
use super::editing::Cursor;
use super::references::{Lowering, Unfinished};
use super::{Block, Value, Variable};
use crate::{
    self as ir, BuildError, Cfg, DebugId, Dominators, Edge, FileId, Flags, Function, HandleMap, Inst, InstData,
    Location, Module, Opcode, PTR, Signature, SourceLocation, SsaBuilder, Symbol, SymbolKind, Type, UseOrder,
    check_instruction,
};
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

type Caller = &'static std::panic::Location<'static>;
pub(super) type Outcome<T> = Result<T, String>;
pub(super) type RawValues = SmallVec<[ir::Value; 8]>;

/// Buffers that have never held more entries than this stay with the thread, for its next module.
const SMALL_BUFFERS: usize = 4096;

thread_local! {
    static SPARE_BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// The memory that one module's builders reuse, once it is too much for the thread to keep. A clone starts empty.
#[derive(Default)]
pub(crate) struct Workspace(Option<Box<Buffers>>);

impl Workspace {
    fn take(&mut self) -> Option<Box<Buffers>> {
        self.0.take().or_else(|| SPARE_BUFFERS.try_with(Cell::take).ok()?)
    }

    fn put(&mut self, mut buffers: Box<Buffers>) {
        let Buffers { function, variables, far_uses, .. } = &*buffers;
        let entries =
            function.inst_count() + function.value_count() + function.block_count() + function.locations.len();
        buffers.is_large |= entries + variables.len() + far_uses.len() > SMALL_BUFFERS;
        if buffers.is_large {
            self.0 = Some(buffers)
        } else {
            _ = SPARE_BUFFERS.try_with(|spare| spare.set(Some(buffers)))
        }
    }
}

impl Clone for Workspace {
    fn clone(&self) -> Self {
        Self(None)
    }
}

pub(super) struct Buffers {
    is_large: bool,
    function: Box<Function>,
    ssa: SsaBuilder,
    cfg: Cfg,
    dominators: Dominators,
    use_order: UseOrder,
    /// Each use of a value that was made before its block was last entered. Only these can come too early.
    far_uses: Vec<(ir::Value, ir::Block)>,
    variables: Vec<VariableState>,
    inst_callers: HandleMap<Inst, Caller>,
    block_callers: HandleMap<ir::Block, Caller>,
    /// The blocks whose parameters are settled, because an edge has been checked against them.
    is_targeted: HandleMap<ir::Block, bool>,
}

struct VariableState {
    ty: Type,
    /// The value last read or written, and in which block: most reads need no more than this.
    known: Option<(ir::Block, ir::Value)>,
    /// The address of the slot that each value is also stored in.
    mirror: Option<ir::Value>,
}

pub(super) struct State {
    /// Owned for the while, so that users can keep a `&Builder` without naming a second lifetime.
    pub(super) module: Module,
    buffers: Box<Buffers>,
    /// Tells this function's handles from all others.
    tag: u32,
    block: ir::Block,
    /// Whether `block` has its terminator.
    is_closed: bool,
    /// The values from this one on are constants, or were made in `block`.
    first_near: ir::Value,
    pub(super) cursor: Cursor,
    /// The values that were marked as a collector's references.
    pub(super) references: Vec<ir::Value>,
    /// What lowers them. Marking one sets it, so that a program which marks none is linked without that code.
    pub(super) keep_references: Option<&'static Lowering>,
    /// Whether a call returns twice. A variable in memory would not then go back to the value that it had at the call.
    pub(super) has_returns_twice: bool,
    /// How many instructions the function had before an edit.
    pub(super) old_insts: usize,
    pub(super) location: Location,
    /// What float arithmetic is given.
    pub(super) freedom: crate::FloatFreedom,
    pub(super) caller: Caller,
    /// The open scope of the source.
    pub(super) scope: Option<DebugId>,
    /// The variables that debuggers are to show, once the function is described.
    pub(super) shown: Option<Box<Shown>>,
    /// For each open structured loop, where `continue_loop` and `break_loop` go.
    pub(super) loops: SmallVec<[(Option<Block>, Block); 2]>,
    /// The block that holds the one `indirect_jump`.
    pub(super) dispatch: Option<ir::Block>,
    /// Each label with its block, in the order of creation.
    pub(super) labels: Vec<(Symbol, ir::Block)>,
}

impl State {
    #[track_caller]
    pub(super) fn new(module: &mut Module, symbol: Symbol, old: Option<&Function>) -> Result<Self, BuildError> {
        static NEXT_TAG: AtomicU32 = AtomicU32::new(1);
        let signature = match module.contains(symbol).then(|| module.symbol(symbol)) {
            Some(data) => match data.kind {
                SymbolKind::Function { signature, defined, .. } if defined == old.is_some() => signature,
                _ => return Err(BuildError::new("define", format!("`{}` is already defined", data.name()))),
            },
            None => return Err(BuildError::new("define", format!("{symbol} is not in this module"))),
        };
        let mut buffers =
            module.workspace.take().unwrap_or_else(|| Box::new(Buffers::new(Function::new(symbol, signature))));
        let caller = std::panic::Location::caller();
        buffers.function.reset(symbol, signature);
        buffers.ssa.clear();
        buffers.variables.clear();
        buffers.far_uses.clear();
        match old {
            Some(old) => (*buffers.function).clone_from(old),
            None => module
                .signature(signature)
                .argument_types()
                .for_each(|ty| _ = buffers.function.add_parameter(ir::Block::ENTRY, ty)),
        }
        let (old_insts, cursor) =
            (buffers.function.inst_count(), if old.is_some() { Cursor::Unplaced } else { Cursor::Building });
        buffers.inst_callers.reset(old_insts, caller);
        buffers.block_callers.reset(buffers.function.block_count(), caller);
        buffers.is_targeted.reset(buffers.function.block_count(), true);
        let (tag, block, location) = (NEXT_TAG.fetch_add(1, Ordering::Relaxed), ir::Block::ENTRY, Location::NONE);
        Ok(Self {
            module: std::mem::take(module),
            cursor,
            old_insts,
            is_closed: buffers.function.is_terminated(block),
            first_near: ir::Value(0),
            buffers,
            tag,
            block,
            location,
            caller,
            scope: None,
            shown: None,
            freedom: crate::FloatFreedom::NONE,
            loops: SmallVec::new(),
            dispatch: None,
            references: Vec::new(),
            keep_references: None,
            has_returns_twice: false,
            labels: Vec::new(),
        })
    }

    #[inline]
    pub(super) fn function(&self) -> &Function {
        &self.buffers.function
    }

    #[inline]
    pub(super) fn function_mut(&mut self) -> &mut Function {
        &mut self.buffers.function
    }

    pub(super) fn signature(&self) -> &Signature {
        self.module.signature(self.function().signature)
    }

    #[inline]
    pub(super) fn wrap(&self, raw: ir::Value) -> Value {
        Value { raw, tag: self.tag }
    }

    #[inline]
    pub(super) fn wrap_block(&self, raw: ir::Block) -> Block {
        Block { raw, tag: self.tag }
    }

    #[inline]
    fn own<T>(&self, tag: u32, raw: T, what: &str) -> Outcome<T> {
        #[cold]
        fn foreign(what: &str, tag: u32) -> String {
            let found = if tag == 0 { "a result that its call does not have" } else { "one of another function" };
            format!("expected a {what} of this function, found {found}")
        }
        if tag == self.tag { Ok(raw) } else { Err(foreign(what, tag)) }
    }

    #[inline]
    pub(super) fn value(&self, value: Value) -> Outcome<ir::Value> {
        self.own(value.tag, value.raw, "value")
    }

    #[inline]
    pub(super) fn values(&self, values: &[Value]) -> Outcome<RawValues> {
        let mut raw = RawValues::new();
        for &value in values {
            raw.push(self.value(value)?);
        }
        Ok(raw)
    }

    #[inline]
    pub(super) fn raw_block(&self, block: Block) -> Outcome<ir::Block> {
        self.own(block.tag, block.raw, "block")
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Outcome<Type> {
        Ok(self.function().type_of(self.value(value)?))
    }

    pub(super) fn symbol(&self, symbol: Symbol) -> Outcome<Symbol> {
        if self.module.contains(symbol) { Ok(symbol) } else { Err(format!("{symbol} is not in this module")) }
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Type, bits: u128) -> Outcome<Value> {
        let raw = self.function_mut().constant(value_type(ty)?, bits);
        Ok(self.wrap(raw))
    }

    #[inline]
    pub(super) fn in_every_lane(&mut self, ty: Type, lane: u128) -> Value {
        let raw = self.function_mut().splat_constant(ty, lane);
        self.wrap(raw)
    }

    pub(super) fn set_location(&mut self, file: FileId, line: u32, column: u32) -> Outcome<()> {
        if self.module.files().get(file).is_none() {
            return Err(format!("{file} is not in this module"));
        }
        let position = self.function().locations.get(self.location).and_then(|current| current.position);
        self.move_to(SourceLocation { file, line, column, position, scope: self.scope, inlined: None });
        Ok(())
    }

    pub(super) fn set_position(&mut self, position: u32) {
        let current = self.function().locations.get(self.location).copied().unwrap_or_else(|| {
            let file = self.module.intern_file(&self.module.name.clone());
            SourceLocation { file, line: 0, column: 0, position: None, scope: self.scope, inlined: None }
        });
        self.move_to(SourceLocation { position: Some(position), ..current });
    }

    fn move_to(&mut self, location: SourceLocation) {
        let locations = &mut self.buffers.function.locations;
        if locations.get(self.location) != Some(&location) {
            self.location = locations.push(location);
        }
    }

    pub(super) fn add_block(&mut self) -> ir::Block {
        self.buffers.block_callers.push(self.caller);
        self.buffers.is_targeted.push(false);
        self.function_mut().add_block()
    }

    pub(super) fn is_targeted(&self, block: ir::Block) -> bool {
        self.buffers.is_targeted[block]
    }

    pub(super) fn mark_targeted(&mut self, block: ir::Block) {
        self.buffers.is_targeted[block] = true;
    }

    #[inline]
    pub(super) fn block(&self) -> ir::Block {
        self.block
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    #[inline]
    pub(super) fn enter(&mut self, block: ir::Block) {
        (self.block, self.is_closed) = (block, self.function().is_terminated(block));
        self.first_near = ir::Value(self.function().value_count() as u32);
    }

    pub(super) fn add_parameter(&mut self, block: ir::Block, ty: Type) -> ir::Value {
        let parameter = self.function_mut().add_parameter(block, ty);
        self.first_near = ir::Value(parameter.0 + 1);
        parameter
    }

    /// The block to add to: a fresh, unreachable one if the current block has ended.
    #[inline]
    fn open_block(&mut self) -> ir::Block {
        self.make_room();
        if self.is_closed {
            self.enter_unreachable_block();
        }
        self.block
    }

    #[cold]
    fn enter_unreachable_block(&mut self) {
        let block = self.add_block();
        self.enter(block);
    }

    #[inline(always)]
    fn note_use(&mut self, value: ir::Value) {
        if (value < self.first_near) & !self.function().is_constant(value) {
            self.buffers.far_uses.push((value, self.block));
        }
    }

    /// Appends an instruction without checking it.
    #[inline(always)]
    fn append(&mut self, data: InstData, results: &[Type]) -> Outcome<Inst> {
        if !matches!(self.cursor, Cursor::Building) {
            return self.insert(data, results);
        }
        let block = self.open_block();
        for index in 0..self.function().operands_of(&data).len() {
            self.note_use(self.function().operands_of(&data)[index]);
        }
        self.buffers.inst_callers.push(self.caller);
        Ok(self.buffers.function.push(block, data, results, self.location))
    }

    /// [`Self::append`] during an edit.
    #[cold]
    fn insert(&mut self, data: InstData, results: &[Type]) -> Outcome<Inst> {
        let inst = self.buffers.function.create(data, results, self.location);
        self.buffers.inst_callers.grow(inst.index() + 1, self.caller);
        match self.cursor {
            Cursor::Unplaced => return Err("expected `insert_before` first, to say where this goes".into()),
            Cursor::Before(before) if !data.opcode.is_terminator() => self.buffers.function.insert_before(before, inst),
            _ => {
                let block = self.open_block();
                self.buffers.function.append(block, inst);
            }
        }
        Ok(inst)
    }

    pub(super) fn move_before(&mut self, inst: Inst) {
        (self.cursor, self.location) = (Cursor::Before(inst), self.function().location(inst));
    }

    /// As [`Self::emit`], for a common operation whose method has tested the usual case itself. The general check
    /// costs more than all the rest of an operation.
    #[inline(always)]
    pub(super) fn emit_usual(&mut self, is_usual: bool, data: InstData, results: &[Type]) -> Outcome<Inst> {
        if !is_usual {
            return self.emit(data, results);
        }
        let inst = self.append(data, results)?;
        debug_assert_eq!(check_instruction(&self.module, self.function(), inst), Ok(()));
        Ok(inst)
    }

    #[inline(always)]
    pub(super) fn emit_usual_value(&mut self, is_usual: bool, data: InstData, ty: Type) -> Outcome<Value> {
        let result = ir::Value(self.function().value_count() as u32);
        self.emit_usual(is_usual, data, &[ty]).map(|_| self.wrap(result))
    }

    /// Appends an instruction and checks it.
    #[inline(never)]
    pub(super) fn emit(&mut self, data: InstData, results: &[Type]) -> Outcome<Inst> {
        results.iter().try_for_each(|&ty| value_type(ty).map(drop))?;
        let inst = self.append(data, results)?;
        check_instruction(&self.module, self.function(), inst).map(|()| inst)
    }

    #[inline]
    pub(super) fn emit_value(&mut self, data: InstData, ty: Type) -> Outcome<Value> {
        let inst = self.emit(data, &[ty])?;
        Ok(self.wrap(self.function().result(inst)))
    }

    pub(super) fn emit_pair(&mut self, data: InstData, types: [Type; 2]) -> Outcome<(Value, Value)> {
        let inst = self.emit(data, &types)?;
        let first = self.function().result(inst);
        Ok((self.wrap(first), self.wrap(ir::Value(first.0 + 1))))
    }

    /// Appends a terminator and checks it.
    pub(super) fn terminate(&mut self, data: InstData, edges: &[Edge]) -> Outcome<()> {
        let inst = self.close(data, edges)?;
        for edge in edges {
            for index in 0..edge.arguments.len() {
                self.note_use(self.function().list(edge.arguments)[index]);
            }
        }
        check_instruction(&self.module, self.function(), inst)
    }

    /// As [`Self::terminate`], for a jump or a branch that is right if its edges are.
    #[inline(always)]
    pub(super) fn terminate_usual(&mut self, is_usual: bool, data: InstData, edges: &[Edge]) -> Outcome<()> {
        let is_bare = |edge: &Edge| {
            edge.arguments.is_empty()
                && edge.target != ir::Block::ENTRY
                && self.function().parameters(edge.target).is_empty()
        };
        if is_usual && edges.iter().all(is_bare) {
            self.close(data, edges).map(drop)
        } else {
            self.terminate(data, edges)
        }
    }

    #[inline(always)]
    fn close(&mut self, data: InstData, edges: &[Edge]) -> Outcome<Inst> {
        let inst = self.append(data, &[])?;
        self.buffers.function.set_edges(self.block, edges);
        self.is_closed = true;
        Ok(inst)
    }

    pub(super) fn add_flags(&mut self, value: Value, promises: Flags) -> Outcome<()> {
        let inst = self.function().defining_inst(self.value(value)?).ok_or("expected the result of an operation")?;
        let data = self.function_mut().data_mut(inst);
        data.flags = data.flags | promises;
        let is_allowed = promises.without(data.opcode.info().flags) == Flags::NONE;
        if is_allowed { Ok(()) } else { check_instruction(&self.module, self.function(), inst) }
    }

    pub(super) fn add_variable(&mut self, ty: Type) -> Outcome<Variable> {
        self.buffers.variables.push(VariableState { ty: value_type(ty)?, known: None, mirror: None });
        Ok(Variable { number: self.buffers.ssa.add_variable(ty), tag: self.tag })
    }

    pub(super) fn read(&mut self, variable: Variable) -> Outcome<Value> {
        let (number, block) = (self.own(variable.tag, variable.number, "variable")?, self.open_block());
        let Buffers { function, ssa, variables, .. } = &mut *self.buffers;
        let variable = &mut variables[number as usize];
        let value = match variable.known {
            Some((known_in, value)) if known_in == block => value,
            _ => {
                let value = function.placeholder(variable.ty);
                ssa.read(number, block, value);
                variable.known = Some((block, value));
                value
            }
        };
        Ok(self.wrap(value))
    }

    pub(super) fn write(&mut self, variable: Variable, value: Value) -> Outcome<()> {
        let (number, block) = (self.own(variable.tag, variable.number, "variable")?, self.open_block());
        let (found, variable) = (self.type_of(value)?, &mut self.buffers.variables[number as usize]);
        if found != variable.ty {
            return Err(format!("expected {}, found {found}", variable.ty));
        }
        variable.known = Some((block, value.raw));
        let mirror = variable.mirror;
        self.buffers.ssa.write(number, block, value.raw);
        self.note_use(value.raw);
        if self.shown.is_some() {
            self.note_assignment(number, Some(value.raw));
        }
        if let Some(address) = mirror {
            self.append(InstData::store(address, 0, value.raw), &[])?;
        }
        Ok(())
    }

    fn variable_mut(&mut self, variable: Variable) -> Outcome<&mut VariableState> {
        let number = self.own(variable.tag, variable.number, "variable")?;
        Ok(&mut self.buffers.variables[number as usize])
    }

    /// A variable's type, and its mirror's address.
    pub(super) fn mirror_of(&mut self, variable: Variable) -> Outcome<(Type, Option<ir::Value>)> {
        self.variable_mut(variable).map(|variable| (variable.ty, variable.mirror))
    }

    pub(super) fn mirror(&mut self, variable: Variable) -> Outcome<()> {
        let &mut VariableState { ty, known, mirror: None } = self.variable_mut(variable)? else { return Ok(()) };
        let address = self.slot_for(ty)?.raw;
        self.variable_mut(variable)?.mirror = Some(address);
        if known.is_some() {
            let value = self.read(variable)?.raw;
            self.emit(InstData::store(address, 0, value), &[])?;
        }
        Ok(())
    }

    pub(super) fn discard(&mut self, variable: Variable) -> Outcome<()> {
        let state = self.variable_mut(variable)?;
        let (ty, mirror) = (state.ty, state.mirror.take());
        let zero = self.constant(ty, 0)?;
        self.write(variable, zero)?;
        self.note_assignment(variable.number, None);
        self.variable_mut(variable).map(|state| state.mirror = mirror)
    }

    /// Gives the function to the module, unless there was an error.
    pub(super) fn finish(&mut self, error: Option<BuildError>) -> Result<(), BuildError> {
        if let Err(error) = error.map_or_else(|| self.complete(), Err) {
            return Err(BuildError {
                function: Some(self.module.symbol(self.function().symbol).name().into()),
                ..error
            });
        }
        // The copy has no spare capacity, and the draft's memory serves the next function.
        self.module.set_checked_body(self.buffers.function.clone());
        self.labels.clear();
        Ok(())
    }

    /// The module, with the buffers and without the labels of an unfinished function.
    pub(super) fn into_module(mut self) -> Module {
        self.labels.iter().for_each(|&(label, _)| self.module.remove(label));
        self.module.workspace.put(self.buffers);
        self.module
    }

    fn complete(&mut self) -> Result<(), BuildError> {
        let error = |operation, message: &str, caller| BuildError {
            function: None,
            operation,
            message: message.into(),
            caller,
        };
        self.rejoin().map_err(|message| error("edit", &message, self.caller))?;
        self.end_dispatch_block().map_err(|message| error("indirect_jump", &message, self.caller))?;
        let Buffers { function, ssa, cfg, dominators, use_order, far_uses, inst_callers, block_callers, .. } =
            &mut *self.buffers;
        cfg.compute(function);
        inst_callers.grow(function.inst_count(), self.caller);
        if let Some(&block) = cfg.order().iter().find(|&&block| !function.is_terminated(block)) {
            let caller = function.last_inst(block).map_or(block_callers[block], |inst| inst_callers[inst]);
            return Err(error(
                "define",
                "expected a terminator such as `ret` after this, found the block's end",
                caller,
            ));
        }
        dominators.compute(cfg);
        let (marked, mut cells) = (&self.references[..], Vec::new());
        if self.shown.is_some() {
            ssa.keep_joins();
        }
        match self.keep_references {
            _ if self.has_returns_twice || !matches!(self.cursor, Cursor::Building) => {
                ssa.finish(function, cfg, dominators)
            }
            Some(lowering) => cells = (lowering.build_ssa)(Unfinished { function, marked, cfg, dominators, ssa }),
            None => _ = ssa.finish_within_budget(function, cfg, dominators, &|_| true),
        }
        inst_callers.grow(function.inst_count(), self.caller);
        if let Some(shown) = self.shown.take() {
            shown.bind(function, cfg, ssa.take_joins(), self.keep_references.is_some());
        }
        let is_safe = |&(value, block): &(ir::Value, ir::Block)| {
            !cfg.is_reachable(block) || is_surely_available(function, dominators, value, block)
        };
        if !(matches!(self.cursor, Cursor::Building) && far_uses.iter().all(is_safe))
            && let Some((inst, _)) = use_order.first_violation(function, cfg, dominators)
        {
            let message = "it uses a value that is not defined on every path to it; a variable can carry one";
            return Err(error(function.opcode(inst).name(), message, inst_callers[inst]));
        }
        let Some(lowering) = self.keep_references else { return Ok(()) };
        let unfinished = Unfinished { function, marked, cfg, dominators, ssa };
        (lowering.keep_across_calls)(unfinished, &self.module, &cells).map_err(|call| {
            let message = "a pointer into a collected object is kept across this call; keep the reference instead";
            error("call", message, inst_callers[call])
        })
    }

    pub(super) fn dispatch_block(&mut self) -> ir::Block {
        if let Some(block) = self.dispatch {
            return block;
        }
        let block = self.add_block();
        self.add_parameter(block, PTR);
        *self.dispatch.insert(block)
    }

    fn end_dispatch_block(&mut self) -> Outcome<()> {
        self.buffers.function.labels.extend(self.labels.iter().map(|&(label, _)| label));
        let Some(block) = self.dispatch else { return Ok(()) };
        let edges: Vec<Edge> = self.labels.iter().map(|&(_, target)| Edge::to(target)).collect();
        self.enter(block);
        self.location = Location::NONE;
        self.terminate(InstData::new(Opcode::IndirectJump, &self.function().parameters(block)[..1]), &edges)
    }
}

impl Buffers {
    fn new(function: Function) -> Self {
        Self {
            is_large: false,
            function: Box::new(function),
            ssa: SsaBuilder::default(),
            cfg: Cfg::default(),
            dominators: Dominators::default(),
            use_order: UseOrder::default(),
            far_uses: Vec::new(),
            variables: Vec::new(),
            inst_callers: HandleMap::default(),
            block_callers: HandleMap::default(),
            is_targeted: HandleMap::default(),
        }
    }
}

/// Whether a value that was made before its use in `block` is defined on every path there. In doubt, false.
fn is_surely_available(function: &Function, dominators: &Dominators, value: ir::Value, block: ir::Block) -> bool {
    let resolved = function.resolve(value);
    match function.definition(resolved) {
        // A read that was made elsewhere may stand for a later instruction of this block.
        ir::Definition::Result(inst) if function.block_of(inst) == block => resolved <= value,
        _ => function
            .defining_block(resolved)
            .map_or(function.is_constant(resolved), |home| dominators.dominates(home, block)),
    }
}

#[inline]
pub(super) fn value_type(ty: Type) -> Outcome<Type> {
    #[cold]
    fn not_a_value(ty: Type) -> String {
        format!("expected a value type, found {ty}; aggregates are handled by address")
    }
    if ty.is_value() { Ok(ty) } else { Err(not_a_value(ty)) }
}
