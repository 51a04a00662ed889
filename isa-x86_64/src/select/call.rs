//! Rules for both sides of a call: the entry, calls of every kind, and returns.
//!
//! Stack arguments are stored to an area at the bottom of the frame, so the stack pointer stays put around calls.

use super::build::{Draft, FRESH, Source, def_in, read_in};
use super::wide::Pair;
use super::{Selector, kind_of, size_of};
use crate::abi::{self, Arguments, CALLER_SAVED, INTEGER_ARGUMENTS, Passing, Results, UNWOUND, VECTOR_ARGUMENTS};
use crate::encode::{Alu, Reg, Size};
use crate::inst::{Anchor, Form, Inst, Place, X87};
use luffer_codegen::{Effects, Kind, Operand, Sink, VReg};
use luffer_ir::{
    BOOL, Block, Convention, Definition, Extension, F80, Flags, I8X16, I64, I128, InstData, Opcode, PTR, Parameter,
    Piece, Signature, Type, Value,
};
use smallvec::SmallVec;

type Operands = SmallVec<[Operand; 20]>;

impl Selector<'_, '_> {
    /// Receives the function's arguments. One instruction defines all that come in registers.
    pub(super) fn entry(&mut self) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let values = self.function.parameters(Block::ENTRY);
        let values = &values[values.len() - signature.parameters.len()..];
        let results = Results::of(types, signature);

        let mut received = [VReg::NONE; 32];
        let mut operands = Operands::new();
        let mut receive = |this: &mut Self, register: Reg, to: VReg, ty: Type| {
            let vreg = &mut received[usize::from(register.0)];
            if *vreg == VReg::NONE {
                *vreg = this.or_fresh(to, kind_of(ty));
                operands.push(def_in(*vreg, register));
            }
        };
        if self.frame.save_area.is_some() {
            INTEGER_ARGUMENTS.into_iter().for_each(|register| receive(self, register, FRESH, I64));
            (0..VECTOR_ARGUMENTS).for_each(|number| receive(self, Reg::xmm(number), FRESH, I8X16));
        }
        if results.in_memory() {
            receive(self, Reg::RDI, FRESH, PTR);
        }
        let mut arguments = Arguments::new(results.in_memory());
        for (parameter, &value) in signature.parameters.iter().zip(values) {
            match arguments.next(types, parameter.ty) {
                _ if self.values[value].uses == 0 => {}
                Passing::Register(register) => receive(self, register, self.values[value].vreg, parameter.ty),
                Passing::Pieces(pieces) => pieces.iter().for_each(|&(piece, at)| receive(self, at, FRESH, piece.ty)),
                Passing::Stack(_) => {}
            }
        }
        self.emit_with(Inst::of(Form::Nothing), &operands, Effects::NONE);

        let received = |register: Reg| received[usize::from(register.0)];
        if let Some(area) = self.frame.save_area {
            self.save_argument_registers(area, received);
        }
        match results {
            Results::Spilled => {
                self.store_register(PTR, Source::frame(Anchor::Locals, self.frame.results), received(Reg::RDI))
            }
            Results::Memory => self.bind(self.function.parameters(Block::ENTRY)[0], received(Reg::RDI)),
            _ => {}
        }
        self.place_parameters(values, Arguments::new(results.in_memory()), received);
    }

    /// Makes constants of the addresses of aggregate parameters and results that are in the frame. These must be
    /// the function's first registers, since they index `frame_addresses`.
    pub(super) fn find_aggregates(&mut self) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let mut values = self.function.parameters(Block::ENTRY).iter();
        let frame = self.frame;
        let mut locate = |value: Option<&Value>, anchor, offset| {
            let Some(&value) = value else { return };
            let address = self.address_of(Source::frame(anchor, offset));
            self.frame_addresses.push(Place::new(anchor, offset));
            self.bind(value, address);
        };
        let results = Results::of(types, signature);
        match results {
            Results::Pieces(_) => locate(values.next(), Anchor::Locals, frame.results),
            Results::Memory => _ = values.next(),
            _ => {}
        }
        let (mut arguments, mut copies) = (Arguments::new(results.in_memory()), frame.parameter_copies);
        for parameter in &signature.parameters {
            match (arguments.next(types, parameter.ty), values.next()) {
                _ if !parameter.ty.is_aggregate() => {}
                (Passing::Stack(offset), value) => locate(value, Anchor::Incoming, offset as i32),
                (_, value) => {
                    locate(value, Anchor::Locals, copies);
                    copies += 16;
                }
            }
        }
    }

    fn place_parameters(&mut self, values: &[Value], mut arguments: Arguments, received: impl Fn(Reg) -> VReg) {
        let types = &self.environment.module.types;
        for (parameter, &value) in self.environment.signature().parameters.iter().zip(values) {
            match arguments.next(types, parameter.ty) {
                _ if self.values[value].uses == 0 => {}
                Passing::Register(register) => self.bind(value, received(register)),
                Passing::Pieces(pieces) if parameter.ty == I128 => {
                    self.bind_pair(value, Pair { low: received(pieces[0].1), high: received(pieces[1].1) });
                }
                Passing::Pieces(pieces) => {
                    for (piece, register) in pieces {
                        let copy = self.memory(value, piece.offset as i32);
                        self.store_register(piece.ty, copy, received(register));
                    }
                }
                Passing::Stack(_) if parameter.ty.is_aggregate() => {}
                Passing::Stack(offset) => self.load(value, Source::frame(Anchor::Incoming, offset as i32)),
            }
        }
    }

    /// A value as the other side of a call expects it.
    #[inline]
    fn extended(&mut self, parameter: Parameter, value: Value) -> VReg {
        let (extension, size) = (parameter.effective_extension(), size_of(parameter.ty));
        match (extension, self.function.unsigned_constant(value)) {
            (Extension::None, _) => self.reg(value),
            (Extension::Sign, Some(bits)) => self.integer(Size::Long.zero_extend(size.sign_extend(bits as i64))),
            _ => {
                let vreg = self.reg(value);
                self.extend(extension == Extension::Sign, size, Size::Long, vreg)
            }
        }
    }

    /// Stores the stack arguments of a call, and adds the others to `operands`.
    fn pass(&mut self, signature: &Signature, values: &[Value], hidden: bool, operands: &mut Operands) -> Arguments {
        let types = &self.environment.module.types;
        let mut arguments = Arguments::new(hidden);
        for (&parameter, &value) in signature.parameters.iter().zip(values) {
            match arguments.next(types, parameter.ty) {
                Passing::Register(register) => operands.push(read_in(self.extended(parameter, value), register)),
                Passing::Pieces(pieces) if parameter.ty == I128 => {
                    let Pair { low, high } = self.pair(value);
                    operands.extend([read_in(low, pieces[0].1), read_in(high, pieces[1].1)]);
                }
                Passing::Pieces(pieces) => {
                    let memory = self.memory(value, 0);
                    for (Piece { ty, offset }, register) in pieces {
                        let available = types.size(parameter.ty) - u64::from(offset);
                        operands.push(read_in(self.load_piece(ty, memory.offset(offset as i32), available), register));
                    }
                }
                Passing::Stack(offset) => self.pass_on_stack(parameter, value, offset as i32),
            }
        }
        if signature.is_variadic() {
            operands.push(read_in(self.integer(arguments.vectors.into()), Reg::RAX));
        }
        arguments
    }

    fn pass_on_stack(&mut self, parameter: Parameter, value: Value, offset: i32) {
        let to = Source::frame(Anchor::Outgoing, offset);
        if parameter.ty.is_aggregate() {
            let from = self.memory(value, 0);
            self.copy_bytes(to, from, self.environment.module.types.size(parameter.ty));
        } else if parameter.effective_extension() == Extension::None {
            self.store(to, value);
        } else {
            let extended = self.extended(parameter, value);
            self.store_register(luffer_ir::I32, to, extended);
        }
    }

    /// Starts a call instruction with its callee.
    fn callee(&mut self, form: Form, callee: Value) -> Draft {
        let mut draft = Draft::of(form);
        match self.function.definition(callee) {
            Definition::Symbol(symbol, 0) => draft.inst.place = Place::with_id(Anchor::Symbol, symbol.0, 0),
            // The epilogue comes first, and leaves `r11` alone.
            _ if form == Form::TailCall => draft = draft.with(read_in(self.reg(callee), Reg::R11)),
            _ => {
                let source = self.source(callee, Size::Quad);
                // A place that is a symbol would mean a direct call.
                let is_symbol = source.place.anchor == Anchor::Symbol;
                draft = if is_symbol { draft.rm(self.load_register(FRESH, PTR, source)) } else { draft.rm(source) };
            }
        }
        draft
    }

    /// Selects a `call` or a `try_call`.
    pub(super) fn call(&mut self, inst: luffer_ir::Inst, data: &InstData) {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let signature = module.signature(data.signature());
        let results = Results::of(&module.types, signature);
        let is_try = data.opcode == Opcode::TryCall;
        // Nothing asks which way a callee came back if, for one, it never returns.
        let ignores_flag = || self.function.results(inst).rev().nth(2).is_some_and(|flag| self.values[flag].uses == 0);
        let form = match data.action() {
            _ if !is_try => Form::Call,
            _ if ignores_flag() && results.x87_count() == 0 && signature.convention != Convention::Tail => {
                Form::CallThatStops
            }
            0 => Form::TryCall(results.x87_count()),
            _ => Form::CatchingCall(results.x87_count()),
        };
        let mut draft = self.callee(form, values[0]);
        let mut operands = Operands::from_slice(draft.operands());
        let arguments = &values[values.len() - signature.parameters.len()..];
        let stack_size = self.pass(signature, arguments, results.in_memory(), &mut operands).stack_size() as i32;
        draft.inst.immediate = if signature.convention == Convention::Tail { stack_size } else { data.action().into() };

        let spilled = Source::frame(Anchor::Outgoing, stack_size);
        match results {
            Results::Memory => operands.push(read_in(self.reg(values[1]), Reg::RDI)),
            Results::Spilled => operands.push(read_in(self.address_of(spilled), Reg::RDI)),
            _ => {}
        }
        let mut received = self.receive_results(inst, signature, &results, &mut operands, is_try);
        let exception = is_try.then(|| self.receive_exception([UNWOUND, Reg::RAX, Reg::RDX], &mut operands));
        let returns_twice = data.flags().has(Flags::RETURNS_TWICE);
        self.emit_with(draft.inst, &operands, Effects { returns_twice, ..Effects::call(CALLER_SAVED) });
        self.needs.calls = true;

        // Even an unused result must leave the x87 stack.
        for vreg in received.iter_mut().filter(|vreg| **vreg == VReg::NONE) {
            *vreg = self.fresh(Kind::Vector128);
            let draft = self.x87(X87::Pop).def(*vreg);
            self.emit(draft);
        }
        let mut outputs = self.function.results(inst);
        match results {
            Results::Values(_) => {
                let bind_flag = if is_try { Self::bind_lowest_bit } else { Self::bind };
                self.bind_results(outputs.by_ref().take(signature.results.len()), &received, bind_flag);
            }
            Results::Pieces(pieces) => {
                let (memory, size) = (self.memory(values[1], 0), module.types.size(signature.results[0].ty));
                for (&(Piece { ty, offset }, _), vreg) in pieces.iter().zip(received) {
                    self.store_piece(ty, memory.offset(offset as i32), size - u64::from(offset), vreg);
                }
            }
            Results::Memory => {}
            Results::Spilled => {
                for (range, value) in abi::result_offsets(&module.types, signature).zip(outputs.by_ref()) {
                    let memory = spilled.offset(range.start as i32);
                    if is_try && self.function.type_of(value) == BOOL {
                        let byte = self.load_register(FRESH, luffer_ir::I8, memory);
                        self.bind_lowest_bit(value, byte);
                    } else {
                        self.load(value, memory);
                    }
                }
            }
        }
        if let Some(exception) = exception {
            self.bind_results(outputs, &exception, Self::bind);
        }
    }

    /// Defines a `bool` result of a `try_call`. After an exception its register may hold anything, but it is still 0 or 1.
    fn bind_lowest_bit(&mut self, value: Value, raw: VReg) {
        if self.values[value].uses != 0 {
            let bit = self.lowest_bit(raw);
            self.bind(value, bit);
        }
    }

    pub(super) fn lowest_bit(&mut self, raw: VReg) -> VReg {
        self.alu_immediate(FRESH, Alu::And, Size::Long, raw, 1)
    }

    /// The same where the call ends its block, so that each use must take the bit for itself.
    fn bind_raw_flag(&mut self, value: Value, raw: VReg) {
        self.raw_flags.resize(self.function.value_count(), VReg::NONE);
        self.raw_flags[value.index()] = raw;
    }

    /// Whether a block ends in a branch on whether its last call unwound, with nothing to do after the call.
    pub(super) fn is_unwind_edge(&self, block: Block) -> bool {
        let (module, function) = (self.environment.module, self.function);
        let terminator = function.terminator(block);
        let Some(call) = function.previous(terminator).filter(|&call| function.opcode(call) == Opcode::TryCall) else {
            return false;
        };
        let signature = module.signature(function.data(call).signature());
        let (results, flag) =
            (Results::of(&module.types, signature), function.results(call).nth(signature.results.len()));
        // Passing a `bool` takes an instruction, for which there is no place after the call.
        let is_own_flag =
            |&value: &Value| function.type_of(value) == BOOL && function.defining_inst(value) == Some(call);
        function.opcode(terminator) == Opcode::Branch
            && !function.edges(block).iter().flat_map(|edge| function.list(edge.arguments)).any(is_own_flag)
            && flag.is_some_and(|flag| function.operands(terminator)[0] == flag && self.values[flag].uses == 1)
            && matches!(results, Results::Values(_))
            && results.x87_count() == 0
            && (signature.convention != Convention::Tail || Arguments::after(&module.types, signature).stack == 0)
    }

    /// Selects a `try_call` and the branch that [`Self::is_unwind_edge`] found, which costs nothing on a return.
    pub(super) fn call_with_unwind_edge(&mut self, inst: luffer_ir::Inst, data: &InstData) {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let signature = module.signature(data.signature());
        let draft = self.callee(Form::CallWithUnwindEdge, values[0]);
        let mut operands = Operands::from_slice(draft.operands());
        self.pass(signature, &values[1..], false, &mut operands);
        let received =
            self.receive_results(inst, signature, &Results::of(&module.types, signature), &mut operands, true);
        let exception = self.receive_exception([Reg::RAX, Reg::RDX], &mut operands);
        let mut outputs = self.function.results(inst);
        self.bind_results(outputs.by_ref().take(signature.results.len()), &received, Self::bind_raw_flag);
        self.bind_results(outputs.skip(1), &exception, Self::bind);
        self.needs.calls = true;
        self.leave(draft.immediate(data.action().into()).inst, &operands, Effects::call(CALLER_SAVED));
    }

    /// Adds a definition for each result register. The list has [`VReg::NONE`] for each result on the x87 stack.
    #[inline]
    fn receive_results(
        &mut self,
        inst: luffer_ir::Inst,
        signature: &Signature,
        results: &Results,
        operands: &mut Operands,
        is_try: bool,
    ) -> SmallVec<[VReg; 8]> {
        let mut receive = |this: &mut Self, register: Option<Reg>, to: VReg| {
            let Some(register) = register else { return VReg::NONE };
            let vreg = this.or_fresh(to, if register.is_vector() { Kind::Vector128 } else { Kind::Int64 });
            operands.push(def_in(vreg, register));
            vreg
        };
        match results {
            Results::Values(registers) => match registers[..] {
                [register @ Some(_)] if !is_try && signature.results.len() == 1 => {
                    let to = self.result(self.function.result(inst));
                    smallvec::smallvec![receive(self, register, to)]
                }
                _ => registers.iter().map(|&register| receive(self, register, FRESH)).collect(),
            },
            Results::Pieces(pieces) => pieces.iter().map(|&(_, register)| receive(self, register, FRESH)).collect(),
            _ => SmallVec::new(),
        }
    }

    /// Defines the registers that a landing pad sets. They may be those of results, since only one outcome happens.
    fn receive_exception<const N: usize>(&mut self, registers: [Reg; N], operands: &mut Operands) -> [VReg; N] {
        registers.map(|register| {
            let defined = operands.iter().find(|operand| **operand == def_in(operand.vreg, register));
            defined.map(|operand| operand.vreg).unwrap_or_else(|| {
                let vreg = self.fresh(Kind::Int64);
                operands.push(def_in(vreg, register));
                vreg
            })
        })
    }

    fn bind_results(
        &mut self,
        values: impl Iterator<Item = Value>,
        mut vregs: &[VReg],
        bind_flag: fn(&mut Self, Value, VReg),
    ) {
        for value in values {
            if self.function.type_of(value) == I128 {
                self.bind_pair(value, Pair { low: vregs[0], high: vregs[1] });
                vregs = &vregs[2..];
            } else {
                let bind = if self.function.type_of(value) == BOOL { bind_flag } else { Self::bind };
                bind(self, value, vregs[0]);
                vregs = &vregs[1..];
            }
        }
    }

    /// Selects a `tail_call`, or a `call` that [`Self::is_sibling_call`] allows to end the function.
    pub(super) fn tail_call(&mut self, data: &InstData) {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let signature = module.signature(data.signature());
        let hidden = Results::of(&module.types, signature).in_memory();
        let draft = self.callee(Form::TailCall, values[0]);
        let mut operands = Operands::from_slice(draft.operands());
        let stack_size = self.pass(signature, &values[1..], hidden, &mut operands).stack_size();
        if hidden {
            let address = self.load_register(FRESH, PTR, Source::frame(Anchor::Locals, self.frame.results));
            operands.push(read_in(address, Reg::RDI));
        }
        self.sink.terminator(draft.immediate(stack_size as i32).inst, &operands, Effects::NONE, &[]);
    }

    pub(super) fn return_values(&mut self, values: &[Value]) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let area = Source::frame(Anchor::Locals, self.frame.results);
        let mut placed: SmallVec<[(Option<Reg>, VReg); 4]> = SmallVec::new();
        match Results::of(types, signature) {
            Results::Values(registers) => {
                for (&result, &value) in signature.results.iter().zip(values) {
                    if result.ty == I128 {
                        let Pair { low, high } = self.pair(value);
                        placed.extend([(registers[placed.len()], low), (registers[placed.len() + 1], high)]);
                    } else {
                        placed.push((registers[placed.len()], self.extended(result, value)));
                    }
                }
            }
            Results::Pieces(pieces) => {
                for (piece, register) in pieces {
                    placed.push((register, self.load_register(FRESH, piece.ty, area.offset(piece.offset as i32))));
                }
            }
            Results::Memory => placed.push((Some(Reg::RAX), self.reg(self.function.parameters(Block::ENTRY)[0]))),
            Results::Spilled => {
                let address = self.load_register(FRESH, PTR, area);
                for (range, &value) in abi::result_offsets(types, signature).zip(values) {
                    self.store(Source::at(address).offset(range.start as i32), value);
                }
                placed.push((Some(Reg::RAX), address));
            }
        }
        let mut operands = Operands::new();
        for &(register, vreg) in placed.iter().rev() {
            match register {
                Some(register) => operands.push(read_in(vreg, register)),
                None => {
                    let draft = self.x87(X87::Push).read(vreg);
                    self.emit(draft);
                }
            }
        }
        self.sink.terminator(Inst::of(Form::Return), &operands, Effects::NONE, &[]);
    }

    /// Whether a block ends by returning just what its last instruction, a call, gives, so that a jump will do.
    /// Nothing of the frame may be in use.
    pub(super) fn is_sibling_call(&self, block: Block) -> bool {
        let (module, function) = (self.environment.module, self.function);
        let terminator = function.terminator(block);
        let Some(call) = function.previous(terminator).filter(|&call| function.opcode(call) == Opcode::Call) else {
            return false;
        };
        let (exit, parameters, arguments) = match function.edges(block) {
            [] => (terminator, &[][..], &[][..]),
            [edge] if function.opcode(terminator) == Opcode::Jump => {
                let first = function.first_inst(edge.target).unwrap_or(terminator);
                (first, function.parameters(edge.target), function.list(edge.arguments))
            }
            _ => return false,
        };
        if function.opcode(exit) != Opcode::Return {
            return false;
        }
        let (own, callee) = (self.environment.signature(), module.signature(function.data(call).signature()));
        let passed =
            |value: &Value| parameters.iter().position(|each| each == value).map_or(*value, |at| arguments[at]);
        let gives_same =
            own.results == callee.results && function.operands(exit).iter().map(passed).eq(function.results(call));
        let ignores_results = own.results.is_empty() && callee.results.iter().all(|result| result.ty != F80);
        matches!(Results::of(&module.types, callee), Results::Values(_))
            && (gives_same || ignores_results)
            && callee.convention != Convention::Tail
            && Arguments::after(&module.types, callee).stack == 0
    }
}
