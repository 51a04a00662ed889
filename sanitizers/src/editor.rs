//! What the passes that run after optimisation write with: detours, calls of the run-time library, and records.

use crate::{Outcome, Sanitizers};
use luffer_ir::builder::Builder;
use luffer_ir::{
    Block, BuildError, Cursor, Data, DataAddress, Edge, Function, Global, I8, I64, Inst, InstData, Linkage, Module,
    Odds, Opcode, Signature, Symbol, SymbolKind, Type, Value,
};
use smallvec::SmallVec;

/// The odds of a way that only a wrong program, or a rare case, takes.
pub(crate) const RARELY: Odds = Odds::UNWINDING;

/// A function that is out of its module, so that both can change.
pub(crate) struct Editor<'a> {
    pub module: &'a mut Module,
    pub function: &'a mut Function,
}

/// Lends a function to `edit`, and puts it back whatever the outcome.
pub(crate) fn edit(
    module: &mut Module,
    symbol: Symbol,
    edit: impl FnOnce(&mut Editor<'_>) -> Outcome<()>,
) -> Outcome<()> {
    let Some(mut body) = module.take_body(symbol) else { return Ok(()) };
    let outcome = edit(&mut Editor { module, function: &mut body });
    body.resolve_aliases();
    module.set_body(body);
    outcome
}

impl Editor<'_> {
    pub fn before(&mut self, inst: Inst) -> Cursor<'_> {
        Cursor::before(self.function, inst)
    }

    pub fn word(&mut self, number: u64) -> Value {
        self.function.constant(I64, number.into())
    }

    /// The first instruction of a block that new code may precede.
    pub fn start_of(&self, block: Block) -> Inst {
        let mut insts = self.function.insts(block);
        insts.find(|&inst| self.function.opcode(inst) != Opcode::Roots).expect("a block has a terminator")
    }

    /// Splits a block before `inst`, with a new block that runs in between if `condition` holds. Gives that one's jump.
    /// It costs as much as follows `inst`, so a walk that makes many goes backwards.
    pub fn detour(&mut self, inst: Inst, condition: Value, odds: Odds) -> Inst {
        let function = &mut *self.function;
        let (head, side, tail) = (function.block_of(inst), function.add_block(), function.add_block());
        function.move_tail(inst, tail);
        let branch = function.set_branch(head, condition, [Edge::to(side), Edge::to(tail)], odds);
        let jump = function.set_jump(side, Edge::to(tail));
        [branch, jump].into_iter().for_each(|new| function.set_location(new, function.location(inst)));
        jump
    }

    /// As [`Editor::detour`], with a second block for when `condition` does not hold.
    pub fn fork(&mut self, inst: Inst, condition: Value) -> [Inst; 2] {
        let head = self.function.block_of(inst);
        let then = self.detour(inst, condition, Odds::UNKNOWN);
        let otherwise = self.function.split_edge(head, 1);
        let otherwise = self.function.terminator(otherwise);
        self.function.set_location(otherwise, self.function.location(inst));
        [then, otherwise]
    }

    /// Says that control never gets to this jump.
    pub fn cut_off(&mut self, jump: Inst) {
        self.function.set_terminator(self.function.block_of(jump), InstData::new(Opcode::Unreachable, &[]), &[]);
    }

    /// Calls a function of the run-time library.
    pub fn call(&mut self, before: Inst, name: &str, arguments: &[Value], results: &[Type]) -> Outcome<Inst> {
        let parameters = arguments.iter().map(|&argument| self.function.type_of(argument));
        let signature = library_signature(parameters, results);
        let callee = library_function(self.module, name, &signature)?;
        let signature = self.module.intern_signature(signature)?;
        let mut operands = SmallVec::<[Value; 4]>::from_slice(&[self.function.symbol_address(callee, 0)]);
        operands.extend_from_slice(arguments);
        let data = self.function.make(Opcode::Call, &operands).with_immediate(signature.0);
        Ok(self.before(before).inst(data, results))
    }
}

/// The libraries take only unsigned numbers.
pub(crate) fn library_signature(parameters: impl Iterator<Item = Type>, results: &[Type]) -> Signature {
    Signature::with_extensions(parameters.map(luffer_ir::Parameter::unsigned), results.iter().map(|&ty| ty.into()))
}

/// The program may have declared it with other types, or may define it.
pub(crate) fn library_function(module: &mut Module, name: &str, signature: &Signature) -> Result<Symbol, BuildError> {
    if let Some(known) = module.lookup(name) {
        return Ok(known);
    }
    let symbol = module.declare(name, signature.clone())?;
    module.symbol_mut(symbol).attributes_mut().into_iter().for_each(|attributes| attributes.no_unwind = true);
    Ok(symbol)
}

/// Calls a function of the run-time library that gives nothing.
pub(crate) fn call_library(b: &Builder, name: &str, arguments: &[luffer_ir::builder::Value]) {
    let signature = library_signature(arguments.iter().map(|&argument| b.type_of(argument)), &[]);
    match b.with_module(|module| library_function(module, name, &signature)) {
        Ok(callee) => {
            _ = b.call_all(luffer_ir::builder::Callee::Address(b.address(callee), b.signature(signature)), arguments)
        }
        Err(error) => b.reject(error.message),
    }
}

/// An internal function with no parameters, which no sanitiser or profile touches.
pub(crate) fn define_hook(module: &mut Module, name: &str, build: impl FnOnce(&Builder)) -> Outcome<Symbol> {
    let symbol = module.define(&module.unique_name(name), Signature::new([], []), |b| {
        build(b);
        b.ret([]);
    })?;
    let data = module.symbol_mut(symbol);
    (data.linkage, data.no_sanitize) = (Linkage::Internal, Sanitizers::ALL);
    data.attributes_mut().into_iter().for_each(|attributes| attributes.no_counters = true);
    Ok(symbol)
}

/// Data for the run-time library, with its fields side by side.
#[derive(Default)]
pub(crate) struct Record(Data);

impl Record {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.bytes.extend_from_slice(bytes);
        self
    }

    pub fn word(&mut self, number: u64) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    pub fn address(&mut self, symbol: Symbol) -> &mut Self {
        debug_assert!(self.0.bytes.len().is_multiple_of(8));
        self.0.addresses.push(DataAddress::pointer(self.0.bytes.len() as u64, symbol, 0));
        self.word(0)
    }

    /// A file, a line and a column, as both libraries lay them out.
    pub fn place(&mut self, file: Symbol, line: u32, column: u32) -> &mut Self {
        self.address(file).bytes(&line.to_le_bytes()).bytes(&column.to_le_bytes())
    }

    /// Makes it an internal global. It is writable, since UBSan notes there what it has reported.
    pub fn define(&mut self, module: &mut Module) -> Result<Symbol, BuildError> {
        let data = std::mem::take(&mut self.0);
        let ty = module.types.array_of(I8, data.bytes.len() as u64)?;
        let global = Global { ty, read_only: false, thread_local: false, data: Some(data) };
        let symbol = module.add_unique(".Lsanitizer", SymbolKind::Global(global));
        let data = module.symbol_mut(symbol);
        (data.alignment, data.no_sanitize) = (Some(8), Sanitizers::ADDRESS);
        Ok(symbol)
    }
}
