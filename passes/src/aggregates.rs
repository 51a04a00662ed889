//! Turns the by-value aggregates that travel in registers into scalar parameters and results.
//!
//! **Needs** the target's [`RegisterPassing`](luffer_ir::RegisterPassing), and does nothing without it.
//! **Guarantees** that the same bits are passed in the same places, so code from other compilers still links;
//! the module is for that target from then on. Each side keeps the aggregate in a slot, which the `slots` pass then promotes. **Costs** one look at each
//! signature, and a walk over the module if any changes.

use crate::Cursor;
use crate::{ModulePass, Options, PassFailure};
use luffer_ir::{
    Block, Cfg, Definition, F32, F64, Function, HandleMap, HomeMemory, I32, I64, Inst, Location, Module, Opcode,
    Parameter, Piece, Shape, Signature, SignatureId, SignaturePieces, SlotData, SymbolKind, Type, Types, Value,
    call_results,
};
use smallvec::SmallVec;

type ValueVector = SmallVec<[Value; 8]>;

/// How one signature changes.
#[derive(Clone)]
struct Split {
    pieces: SignaturePieces,
    has_result_address: bool,
    signature: SignatureId,
}

/// The `aggregates` pass.
#[derive(Default)]
pub(crate) struct Aggregates {
    splits: HandleMap<SignatureId, Option<Split>>,
    cfg: Cfg,
}

impl ModulePass for Aggregates {
    fn run(&mut self, module: &mut Module, options: &Options<'_>) -> Result<(), PassFailure> {
        let Some(target) = options.register_passing else { return Ok(()) };
        module.set_target(target.info())?;
        self.splits.reset(module.signatures().len(), None);
        for id in module.signatures().keys() {
            let signature = module.signature(id);
            if !signature.parameters.iter().chain(&signature.results).any(|each| each.ty.is_aggregate()) {
                continue;
            }
            let mut pieces = target.pieces(&module.types, signature);
            // The callee takes a variadic aggregate whole, with `va_arg_aggregate`, so it is passed whole.
            pieces
                .parameters
                .iter_mut()
                .skip(signature.fixed_parameters.map_or(usize::MAX, |fixed| fixed as usize))
                .for_each(|extra| *extra = None);
            if pieces.result.is_some() || pieces.parameters.iter().any(Option::is_some) {
                let has_result_address = signature.aggregate_result().is_some();
                let signature = module.intern_signature(split_signature(signature, &pieces));
                self.splits[id] = signature.ok().map(|signature| Split { pieces, has_result_address, signature });
            }
        }
        if self.splits.values().iter().all(Option::is_none) {
            return Ok(());
        }
        for symbol in (0..module.symbol_count() as u32).map(luffer_ir::Symbol) {
            if let SymbolKind::Function { signature, attributes, .. } = &mut module.symbol_mut(symbol).kind
                && let Some(split) = &self.splits[*signature]
            {
                *signature = split.signature;
                crate::arguments::renumber_parameters(attributes, |set| split.renumber(set));
            }
            if let Some(mut function) = module.take_body(symbol) {
                self.rewrite(&mut function, module);
                module.set_body(function);
            }
        }
        Ok(())
    }
}

fn split_signature(signature: &Signature, pieces: &SignaturePieces) -> Signature {
    let scalars = |pieces: &[Piece]| pieces.iter().map(|piece| piece.ty.into()).collect::<SmallVec<[Parameter; 2]>>();
    let mut split = Signature { parameters: SmallVec::new(), ..signature.clone() };
    for (index, (&parameter, pieces)) in (1..).zip(signature.parameters.iter().zip(&pieces.parameters)) {
        match pieces {
            Some(pieces) => split.parameters.extend(scalars(pieces)),
            None => split.parameters.push(parameter),
        }
        if signature.fixed_parameters == Some(index) {
            split.fixed_parameters = Some(split.parameters.len() as u32);
        }
    }
    if let Some(pieces) = &pieces.result {
        split.results = scalars(pieces);
    }
    split
}

impl Split {
    /// Renumbers a set of the entry block's parameters. Those that are split leave the set.
    fn renumber(&self, set: u64) -> u64 {
        let hidden = self.has_result_address.then_some(self.pieces.result.as_ref().map(|_| 0));
        let counts = self.pieces.parameters.iter().map(|pieces| pieces.as_ref().map(|pieces| pieces.len()));
        let (mut renumbered, mut position) = (0, 0);
        for (index, count) in hidden.into_iter().chain(counts).enumerate().take(64) {
            if count.is_none() && position < 64 {
                renumbered |= (set >> index & 1) << position;
            }
            position += count.unwrap_or(1);
        }
        renumbered
    }
}

impl Aggregates {
    fn rewrite(&mut self, function: &mut Function, module: &Module) {
        let is_split = |signature: SignatureId| self.splits.get(signature).is_some_and(Option::is_some);
        let mut all = (0..function.inst_count() as u32).map(|index| function.data(Inst(index)));
        if !is_split(function.signature) && !all.any(|data| data.opcode.is_call() && is_split(data.signature())) {
            return;
        }
        self.cfg.compute(function);
        for &block in self.cfg.order() {
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next(inst);
                if function.opcode(inst).is_call()
                    && let Some(split) = &self.splits[function.data(inst).signature()]
                {
                    rewrite_call(function, module, inst, split);
                }
            }
        }
        if let Some(split) = &self.splits[function.signature] {
            rewrite_definition(function, module, self.cfg.order(), split);
        }
        function.resolve_aliases();
    }
}

/// The bytes that the pieces cover, which may be more than the aggregate has.
fn extent(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| u64::from(piece.offset + piece.ty.bytes())).max().unwrap_or(0)
}

/// The address of a new slot that holds both the aggregate and its pieces.
fn padded_slot(function: &mut Function, module: &Module, ty: Type, pieces: &[Piece]) -> Value {
    let size = module.types.size(ty).max(extent(pieces));
    let slot = function.slots.push(SlotData { size, alignment: module.types.alignment(ty) });
    function.slot_address(slot, 0)
}

/// An aggregate in memory, with the pieces that it travels in.
#[derive(Clone, Copy)]
struct Packed<'a> {
    types: &'a Types,
    ty: Type,
    pieces: &'a [Piece],
}

impl Packed<'_> {
    /// Two `f32`s in one piece are moved one by one, so that the packing cancels out if the call is inlined.
    fn is_pair(self, piece: &Piece) -> bool {
        piece.ty == F64 && [0, 4].iter().all(|half| holds_f32(self.types, self.ty, u64::from(piece.offset + half)))
    }

    fn load(self, cursor: &mut Cursor<'_>, address: Value, values: &mut ValueVector) {
        for piece in self.pieces {
            if !self.is_pair(piece) {
                values.push(cursor.load(piece.ty, address, piece.offset));
                continue;
            }
            let [low, high] = [0, 4].map(|half| {
                let float = cursor.load(F32, address, piece.offset + half);
                let bits = cursor.reinterpret(float, I32);
                let wide = cursor.resize(bits, I64);
                cursor.binary_with(Opcode::ShiftLeft, wide, 8 * i64::from(half))
            });
            let both = cursor.binary(Opcode::Or, low, high);
            values.push(cursor.reinterpret(both, F64));
        }
    }

    fn store(self, cursor: &mut Cursor<'_>, address: Value, values: &[Value]) {
        for (piece, &value) in self.pieces.iter().zip(values) {
            if !self.is_pair(piece) {
                cursor.store(address, piece.offset, value);
                continue;
            }
            let both = cursor.reinterpret(value, I64);
            for half in [0, 4] {
                let wide = cursor.binary_with(Opcode::UnsignedShiftRight, both, 8 * i64::from(half));
                let bits = cursor.resize(wide, I32);
                let float = cursor.reinterpret(bits, F32);
                cursor.store(address, piece.offset + half, float);
            }
        }
    }
}

/// Whether the first member that covers an offset is, or has there, an `f32`.
fn holds_f32(types: &Types, ty: Type, offset: u64) -> bool {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        None => ty == F32 && offset == 0,
        Some(&Shape::Array { element, .. }) => {
            offset < types.size(ty) && holds_f32(types, element, offset % types.size(element))
        }
        Some(Shape::Struct(fields)) => {
            let covering = fields.iter().find(|field| offset.wrapping_sub(field.offset) < types.size(field.ty));
            covering.is_some_and(|field| holds_f32(types, field.ty, offset - field.offset))
        }
    }
}

fn rewrite_call(function: &mut Function, module: &Module, call: Inst, split: &Split) {
    let data = *function.data(call);
    let signature = module.signature(data.signature());
    let old = ValueVector::from_slice(function.operands(call));
    let (leading, arguments) = old.split_at(old.len() - signature.parameters.len());
    let mut operands = ValueVector::from_slice(if split.pieces.result.is_some() { &leading[..1] } else { leading });
    let mut cursor = Cursor::before(function, call);
    for ((&argument, parameter), pieces) in arguments.iter().zip(&signature.parameters).zip(&split.pieces.parameters) {
        let size = module.types.size(parameter.ty);
        match pieces {
            None => operands.push(argument),
            Some(pieces) if extent(pieces) <= size => {
                Packed { types: &module.types, ty: parameter.ty, pieces }.load(&mut cursor, argument, &mut operands)
            }
            Some(pieces) => {
                let padded = padded_slot(cursor.function, module, parameter.ty, pieces);
                cursor.effect(Opcode::LifetimeStart, &[padded]);
                cursor.copy(padded, argument, size);
                Packed { types: &module.types, ty: parameter.ty, pieces }.load(&mut cursor, padded, &mut operands);
                cursor.effect(Opcode::LifetimeEnd, &[padded]);
            }
        }
    }
    let made = cursor.function.make(data.opcode, &operands).with_immediate(split.signature.0);
    let data = made.with_flags(data.flags()).with_detail(data.detail);
    let new = cursor.inst(data, &call_results(data.opcode, module.signature(split.signature)));
    let results: ValueVector = cursor.function.results(new).collect();
    if let (Some(pieces), Some(ty)) = (&split.pieces.result, signature.aggregate_result()) {
        let (destination, size) = (leading[1], module.types.size(ty));
        if extent(pieces) <= size {
            Packed { types: &module.types, ty, pieces }.store(&mut cursor, destination, &results);
        } else {
            let padded = padded_slot(cursor.function, module, ty, pieces);
            cursor.effect(Opcode::LifetimeStart, &[padded]);
            Packed { types: &module.types, ty, pieces }.store(&mut cursor, padded, &results);
            cursor.copy(destination, padded, size);
            cursor.effect(Opcode::LifetimeEnd, &[padded]);
        }
    }
    for (old, &new) in function.results(call).rev().zip(results.iter().rev()) {
        function.replace(old, new);
    }
    function.remove(call);
}

fn rewrite_definition(function: &mut Function, module: &Module, order: &[Block], split: &Split) {
    let signature = module.signature(std::mem::replace(&mut function.signature, split.signature));
    let old = ValueVector::from_slice(function.parameters(Block::ENTRY));
    let (hidden, parameters) = old.split_at(old.len() - signature.parameters.len());
    function.retain_parameters(Block::ENTRY, |index| index < hidden.len() && split.pieces.result.is_none());
    if let (Some(pieces), Some(ty)) = (&split.pieces.result, signature.aggregate_result()) {
        let result = padded_slot(function, module, ty, pieces);
        function.replace(hidden[0], result);
        for exit in order.iter().map(|&block| function.terminator(block)).collect::<Vec<_>>() {
            if function.opcode(exit) == Opcode::Return {
                let mut values = ValueVector::new();
                Packed { types: &module.types, ty, pieces }.load(
                    &mut Cursor::before(function, exit),
                    result,
                    &mut values,
                );
                *function.data_mut(exit) = function.make(Opcode::Return, &values);
            }
        }
    }
    let first = function.first_inst(Block::ENTRY).expect("a block has a terminator");
    for ((&value, parameter), pieces) in parameters.iter().zip(&signature.parameters).zip(&split.pieces.parameters) {
        let Some(pieces) = pieces else {
            function.attach_parameters(Block::ENTRY, &[value]);
            continue;
        };
        let values: ValueVector = pieces.iter().map(|piece| function.add_parameter(Block::ENTRY, piece.ty)).collect();
        let home = padded_slot(function, module, parameter.ty, pieces);
        Packed { types: &module.types, ty: parameter.ty, pieces }.store(
            &mut Cursor::before(function, first),
            home,
            &values,
        );
        function.replace(value, home);
    }
    move_homes(function, &old, first);
}

/// Tells debuggers where the `old` parameters are now. The code before `first` fills their slots.
fn move_homes(function: &mut Function, old: &[Value], first: Inst) {
    if function.homes.is_empty() {
        return;
    }
    let mut homes = std::mem::take(&mut function.homes);
    homes.retain_mut(|home| {
        let HomeMemory::Parameter(index) = home.memory else { return true };
        let value = function.resolve(old[index as usize]);
        let position = function.parameters(Block::ENTRY).iter().position(|&parameter| parameter == value);
        let memory = match function.definition(value) {
            Definition::Slot(slot, 0) => Some(HomeMemory::Slot(slot)),
            _ => position.map(|index| HomeMemory::Parameter(index as u32)),
        };
        memory.map(|memory| home.memory = memory).is_some()
    });
    function.homes = homes;
    let stores = Vec::from_iter(function.insts(Block::ENTRY).take_while(|&inst| inst != first));
    stores.into_iter().for_each(|inst| function.set_location(inst, Location::NONE));
}
