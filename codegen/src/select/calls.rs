//! Rules for both sides of a call: the entry, calls of every kind, and returns.
//!
//! Stack arguments are stored to an area at the bottom of the frame, so the stack pointer stays put around calls.
//!
//! A vector that is wider than the processor's registers comes as several values, its parts from the lowest on, which
//! together stand for one entry of the signature. One of 64 bits may come as the low half of one of 128.

use super::accesses::{Accesses, Chunks, Memory};
use super::state::{Area, FRESH, Pair};
use super::values::InstOf;
use crate::code::Assembler;
use crate::convention::{
    Arguments, CallingConvention, Passing, Results, Returned, WindowsRegisters, place_copy, result_offsets,
    spilled_area,
};
use crate::{Effects, Environment, Kind, Operand, PReg, Sink, Site, Size, VReg, kind_of, size_of};
use luffer_ir::{
    BOOL, Block, Convention, Extension, F64, F80, Flags, Function, I8, I8X16, I32, I64, I128, Inst, InstData, Opcode,
    PTR, Parameter, Piece, Signature, Type, Value,
};
use smallvec::SmallVec;

/// The operands of a call.
pub type Operands = SmallVec<[Operand; 20]>;

/// What a call instruction does besides calling. `action` is that of the function's exception table. `popped` is how
/// many bytes of stack arguments the callee pops, and the caller must take back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are described above")]
pub enum CallKind {
    /// Nothing: an exception passes through.
    Plain { popped: i32 },
    /// Sets [`CallingConvention::UNWOUND`] to whether the callee unwound. If it did, pushes `stacked` results.
    Flagged { action: u16, popped: i32, stacked: u8 },
    /// Goes on in the same way whether the callee returns or unwinds.
    Stopping { action: u16 },
    /// Takes edge 0 if the callee unwinds, and edge 1 if it returns.
    Branching { action: u16 },
    /// Runs the epilogue and jumps, with this many bytes of stack arguments.
    Tail { stack_size: i32 },
}

impl CallKind {
    /// Writes what follows a call that has just been written, and gives the bytes of stack to take back. `set_flag`
    /// says whether the callee unwound: the landing pad leaves all else as a return would.
    #[inline]
    pub fn finish<A: Assembler>(self, code: &mut A, site: &Site<'_>, set_flag: impl Fn(&mut A, bool)) -> i32 {
        match self {
            CallKind::Plain { popped } => return popped,
            CallKind::Flagged { action, popped, .. } => {
                let (pad, done) = (code.new_label(), code.new_label());
                code.unwinds_to(pad, action);
                set_flag(code, false);
                code.jump(done);
                code.bind(pad);
                code.allow_mark();
                set_flag(code, true);
                code.bind(done);
                return popped;
            }
            CallKind::Stopping { action } => {
                let pad = code.label_here();
                code.unwinds_to(pad, action);
                code.allow_mark();
            }
            CallKind::Branching { action } => {
                let ([pad, returned], next) =
                    ([0, 1].map(|edge| code.label(site.targets[edge])), code.label_after(site));
                code.unwinds_to(pad, action);
                code.leave_for(returned, next);
            }
            CallKind::Tail { .. } => {}
        }
        0
    }
}

/// The virtual registers that hold what the argument registers had on entry.
pub(super) struct Received([VReg; PReg::COUNT]);

impl Received {
    /// The one for a register.
    #[inline]
    fn get(&self, register: PReg) -> VReg {
        debug_assert!(self.0[register.index()] != VReg::NONE);
        self.0[register.index()]
    }
}

/// The instructions that call and return.
pub trait Calls<'a>: Accesses<'a> {
    /// Runs the epilogue and returns.
    const RETURN: InstOf<'a, Self>;

    /// The instruction for a call of `callee`. It adds what it reads to `operands`, which the arguments will follow.
    fn call_instruction(&mut self, kind: CallKind, callee: Value, operands: &mut Operands) -> InstOf<'a, Self>;

    /// The instruction for a call of a routine, whose operands are its result and its arguments.
    fn routine_instruction(routine: luffer_ir::Routine) -> InstOf<'a, Self>;

    /// The same call or return, for one that passes more than 128 bits in some register.
    fn passing_wide(inst: InstOf<'a, Self>) -> InstOf<'a, Self> {
        inst
    }

    /// What the function's fixed parameters take, so that the variadic ones come next.
    fn fixed_arguments(&self) -> Arguments<Self::Convention> {
        Arguments::after(&self.environment.module.types, self.environment.signature(), self.frame.summary.register_bits)
    }

    /// Gives a [`Returned::Stacked`] result.
    fn push_result(&mut self, _result: VReg) {
        unreachable!("the convention stacks no result")
    }

    /// Takes a [`Returned::Stacked`] result.
    fn pop_result(&mut self) -> VReg {
        unreachable!("the convention stacks no result")
    }
}

/// Pairs each entry of a signature with the values that stand for it.
#[inline]
fn with_parts<'v>(
    function: &'v Function,
    entries: &'v [Parameter],
    mut values: &'v [Value],
) -> impl Iterator<Item = (Parameter, &'v [Value])> {
    entries.iter().map(move |&entry| {
        let count = if entry.ty.is_vector() { entry.ty.bits().div_ceil(function.type_of(values[0]).bits()) } else { 1 };
        (entry, values.split_off(..count as usize).expect("each entry of a signature has its values"))
    })
}

/// How many values come before a signature's parameters: one for the address of an aggregate result.
#[inline]
fn hidden_count(signature: &Signature) -> usize {
    signature.aggregate_result().is_some().into()
}

/// The function's parameters, with their values.
#[inline]
pub(crate) fn own_parameters<'a>(
    environment: &Environment<'a>,
) -> impl Iterator<Item = (Parameter, &'a [Value])> + use<'a> {
    let (function, signature) = (environment.function, environment.signature());
    with_parts(function, &signature.parameters, &function.parameters(Block::ENTRY)[hidden_count(signature)..])
}

/// What both sides use.
pub(super) trait Either<'a>: Calls<'a> {
    #[inline]
    fn results_of(&self, signature: &Signature) -> Results {
        Results::of::<Self::Convention>(&self.environment.module.types, signature, self.frame.summary.register_bits)
    }

    #[inline]
    fn arguments_of(&self, signature: &Signature, results_in_memory: bool) -> Arguments<Self::Convention> {
        Arguments::new(signature, results_in_memory, self.frame.summary.register_bits)
    }

    /// Defines the values that stand for a `ty` in memory.
    fn load_parts(&mut self, ty: Type, parts: &[Value], memory: Self::Memory) {
        for (index, &part) in (0..).zip(parts) {
            let own = self.function.type_of(part);
            if own.bits() > ty.bits() {
                let to = self.result(part);
                let loaded = self.load_register(to, F64, memory);
                self.bind(part, loaded);
            } else if self.values[part].uses != 0 {
                self.load(part, memory.offset(index * own.bytes() as i32));
            }
        }
    }

    /// Stores the values that stand for a `ty`.
    fn store_parts(&mut self, ty: Type, parts: &[Value], memory: Self::Memory) {
        for (index, &part) in (0..).zip(parts) {
            let own = self.function.type_of(part);
            if own.bits() > ty.bits() {
                let vreg = self.reg(part);
                self.store_register(F64, memory, vreg);
            } else {
                self.store(memory.offset(index * own.bytes() as i32), part);
            }
        }
    }
}

impl<'a, S: Calls<'a>> Either<'a> for S {}

/// The callee's side.
pub(super) trait Callee<'a>: Calls<'a> {
    /// Makes constants of the addresses of aggregate parameters and results that are in the frame. These must be
    /// the function's first registers, since they index `frame_addresses`.
    fn find_aggregates(&mut self) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let (results, frame, parameters) =
            (self.results_of(signature), self.frame.summary, own_parameters(self.environment));
        let (hidden, mut arguments) =
            (self.function.parameters(Block::ENTRY).first(), self.arguments_of(signature, results.in_memory()));
        let mut locate = |value: Value, area, offset| {
            let address = self.address_of(Memory::in_frame(area, offset));
            debug_assert_eq!(address.index(), self.frame_addresses.len());
            self.frame_addresses.push((area, offset));
            self.bind(value, address);
        };
        if let (Results::Pieces(_), Some(&address)) = (&results, hidden) {
            locate(address, Area::Locals, frame.results);
        }
        let mut copies = frame.parameter_copies;
        for (parameter, parts) in parameters {
            match arguments.next(types, parameter.ty) {
                _ if !parameter.ty.is_aggregate() || arguments.is_by_address(types, parameter.ty) => {}
                Passing::Stack(offset) => locate(parts[0], Area::Incoming, offset as i32),
                Passing::Register(_) | Passing::Pieces(_) => {
                    locate(parts[0], Area::Locals, copies);
                    copies += frame.parameter_copy_bytes;
                }
            }
        }
    }

    /// Receives the function's arguments.
    fn entry(&mut self) {
        let results = self.results_of(self.environment.signature());
        let received = self.receive_registers(results.in_memory());
        if let Some(windows) = Self::Convention::windows(self.environment.signature()) {
            self.save_for_windows(windows, &received);
        } else if self.frame.summary.saves_arguments {
            self.save_argument_registers(&received);
        }
        let address = || received.get(Self::Convention::result_address(self.environment.signature()));
        let address = if results.in_memory() { address() } else { VReg::NONE };
        match results {
            Results::Spilled => self.store_register(PTR, self.result_area(), address),
            Results::Memory => {
                let pointer = self.function.parameters(Block::ENTRY)[0];
                self.bind(pointer, address);
            }
            Results::Values(_) | Results::Pieces(_) => {}
        }
        self.place_parameters(results.in_memory(), &received);
    }

    /// Stores the argument registers that no fixed parameter takes, for `va_arg`.
    fn save_argument_registers(&mut self, received: &Received) {
        let (integers, fixed) = (Self::Memory::in_frame(Area::Locals, self.frame.save_area()), self.fixed_arguments());
        for (index, &register) in (0..).zip(Self::Convention::INTEGER_ARGUMENTS).skip(fixed.integers.into()) {
            self.store_register(I64, integers.offset(8 * index), received.get(register));
        }
        let vectors = integers.offset(Self::Convention::SAVED_INTEGERS);
        for (index, &register) in (0..).zip(Self::Convention::VECTOR_ARGUMENTS).skip(fixed.vectors.into()) {
            self.store_register(I8X16, vectors.offset(16 * index), received.get(register));
        }
    }

    /// Stores what the function must give back, and puts variadic arguments in their words of the stack.
    #[cold]
    fn save_for_windows(&mut self, windows: WindowsRegisters, received: &Received) {
        for (index, &(register, ty)) in windows.kept.iter().enumerate() {
            self.store_register(ty, Memory::in_frame(Area::Locals, self.frame.kept(index)), received.get(register));
        }
        if self.frame.summary.saves_arguments {
            for (index, &register) in (0..).zip(windows.integers).skip(self.fixed_arguments().integers.into()) {
                self.store_register(I64, Memory::in_frame(Area::Incoming, 8 * index), received.get(register));
            }
        }
    }

    /// How many bytes follow the start of a piece in the frame's copy of an aggregate, which is of whole words.
    fn room_for(&self, aggregate: Type, piece: Piece) -> u64 {
        self.environment.module.types.size(aggregate).next_multiple_of(8) - u64::from(piece.offset)
    }

    fn result_area(&self) -> Self::Memory {
        Memory::in_frame(Area::Locals, self.frame.summary.results)
    }

    /// Defines all that comes in registers by one instruction, so that nothing can overwrite any of it first.
    #[inline]
    fn receive_registers(&mut self, results_in_memory: bool) -> Received {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let (mut received, mut operands) = (Received([VReg::NONE; PReg::COUNT]), Operands::new());
        let mut receive = |this: &mut Self, register: PReg, to: VReg, ty: Type| {
            let vreg = &mut received.0[register.index()];
            if *vreg == VReg::NONE {
                *vreg = this.or_fresh(to, kind_of(ty));
                operands.push(Operand::def(*vreg).fixed(register));
            }
        };
        if results_in_memory {
            receive(self, Self::Convention::result_address(signature), FRESH, PTR);
        }
        let mut arguments = self.arguments_of(signature, results_in_memory);
        for (parameter, parts) in own_parameters(self.environment) {
            let state = self.values[parts[0]];
            match arguments.next(types, parameter.ty) {
                Passing::Register(at) if arguments.is_by_address(types, parameter.ty) => receive(self, at, FRESH, PTR),
                Passing::Register(at) if state.uses == 0 && self.function.bindings.is_some() => {
                    self.buffers.idle_arguments.push((parts[0], at));
                }
                _ if state.uses == 0 => {}
                Passing::Register(register) => receive(self, register, state.vreg, parameter.ty),
                Passing::Pieces(pieces) => pieces.iter().for_each(|&(piece, at)| receive(self, at, FRESH, piece.ty)),
                Passing::Stack(_) => {}
            }
        }
        if self.frame.summary.saves_arguments {
            Self::Convention::INTEGER_ARGUMENTS.iter().for_each(|&register| receive(self, register, FRESH, I64));
            Self::Convention::VECTOR_ARGUMENTS.iter().for_each(|&register| receive(self, register, FRESH, I8X16));
        }
        for &(register, ty) in Self::Convention::windows(signature).map_or(&[][..], |windows| windows.kept) {
            receive(self, register, FRESH, ty);
        }
        self.emit_with(Self::NOTHING, &operands, Effects::NONE);
        received
    }

    fn place_parameters(&mut self, results_in_memory: bool, received: &Received) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let mut arguments = self.arguments_of(signature, results_in_memory);
        for (parameter, parts) in own_parameters(self.environment) {
            let value = parts[0];
            match arguments.next(types, parameter.ty) {
                _ if self.values[value].uses == 0 && parts.len() == 1 => {}
                passing if arguments.is_by_address(types, parameter.ty) => {
                    self.find_copy(parameter.ty, parts, passing, received)
                }
                Passing::Register(register) => {
                    debug_assert_eq!(parts.len(), 1, "what fits a register stays whole");
                    self.bind(value, received.get(register));
                }
                Passing::Pieces(pieces) if parameter.ty == I128 => {
                    self.bind_pair(value, Pair { low: received.get(pieces[0].1), high: received.get(pieces[1].1) });
                }
                Passing::Pieces(pieces) => {
                    for (piece, register) in pieces {
                        let copy = self.memory(value, piece.offset as i32);
                        let room = self.room_for(parameter.ty, piece);
                        self.store_piece(piece.ty, copy, room, received.get(register));
                    }
                }
                Passing::Stack(_) if parameter.ty.is_aggregate() => {}
                Passing::Stack(offset) => {
                    self.load_parts(parameter.ty, parts, Memory::in_frame(Area::Incoming, offset as i32))
                }
            }
        }
    }

    /// Defines a parameter that is passed by the address of a copy.
    fn find_copy(&mut self, ty: Type, parts: &[Value], passing: Passing, received: &Received) {
        let address = match passing {
            Passing::Register(register) => received.get(register),
            Passing::Stack(offset) => self.load_register(FRESH, PTR, Memory::in_frame(Area::Incoming, offset as i32)),
            Passing::Pieces(_) => unreachable!("an address is one piece"),
        };
        if let Some(kept) = self.frame.summary.parameter_addresses {
            let index = self.function.parameters(Block::ENTRY).iter().take_while(|&&it| it != parts[0]).count();
            self.store_register(PTR, Memory::in_frame(Area::Locals, kept + 8 * index as i32), address);
        }
        if ty.is_aggregate() { self.bind(parts[0], address) } else { self.load_parts(ty, parts, Memory::at(address)) }
    }

    /// Selects a `return`.
    fn return_values(&mut self, values: &[Value]) {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let (area, address_place) = (self.result_area(), Self::Convention::RETURNED_ADDRESS.map(Returned::Integer));
        let mut placed: SmallVec<[(Returned, VReg); 4]> = SmallVec::new();
        let mut is_wide = false;
        match self.results_of(signature) {
            Results::Values(places) => {
                for (&result, &value) in signature.results.iter().zip(values) {
                    is_wide |= kind_of(result.ty).is_wide();
                    if result.ty == I128 {
                        let Pair { low, high } = self.pair(value);
                        placed.extend([(places[placed.len()], low), (places[placed.len() + 1], high)]);
                    } else {
                        placed.push((places[placed.len()], as_expected(self, result, value)));
                    }
                }
            }
            Results::Pieces(pieces) => {
                for (piece, place) in pieces {
                    is_wide |= kind_of(piece.ty).is_wide();
                    let room = self.room_for(signature.results[0].ty, piece);
                    placed.push((place, self.load_piece(piece.ty, area.offset(piece.offset as i32), room)));
                }
            }
            Results::Memory => {
                let address = self.reg(self.function.parameters(Block::ENTRY)[0]);
                placed.extend(address_place.map(|place| (place, address)));
            }
            Results::Spilled => {
                let address = self.load_register(FRESH, PTR, area);
                let results = with_parts(self.function, &signature.results, values);
                for (range, (result, parts)) in result_offsets(types, signature).zip(results) {
                    self.store_parts(result.ty, parts, Self::Memory::at(address).offset(range.start as i32));
                }
                placed.extend(address_place.map(|place| (place, address)));
            }
        }
        let mut operands = Operands::new();
        let kept = Self::Convention::windows(signature).map_or(&[][..], |windows| windows.kept);
        for (index, &(register, ty)) in kept.iter().enumerate() {
            let saved = Memory::in_frame(Area::Locals, self.frame.kept(index));
            operands.push(read_in(self.load_register(FRESH, ty, saved), register));
        }
        // Backwards, so that the first stacked result ends up on top.
        for &(place, vreg) in placed.iter().rev() {
            match place {
                Returned::Integer(register) | Returned::Vector(register) => operands.push(read_in(vreg, register)),
                Returned::Stacked => self.push_result(vreg),
            }
        }
        let exit = if is_wide { Self::passing_wide(Self::RETURN) } else { Self::RETURN };
        self.sink.terminator(exit, &operands, Effects::NONE, &[]);
    }
}

impl<'a, S: Calls<'a>> Callee<'a> for S {}

#[inline]
fn read_in(vreg: VReg, register: PReg) -> Operand {
    Operand::read(vreg).fixed(register)
}

/// A value as the other side of a call expects it.
#[inline]
fn as_expected<'a>(selector: &mut impl Calls<'a>, parameter: Parameter, value: Value) -> VReg {
    let (extension, size) = (parameter.effective_extension(), size_of(parameter.ty));
    match (extension, selector.function.unsigned_constant(value)) {
        (Extension::None, _) => selector.reg(value),
        (Extension::Sign, Some(bits)) => selector.integer(Size::Long.zero_extend(size.sign_extend(bits as i64))),
        _ => {
            let vreg = selector.reg(value);
            selector.extended(extension == Extension::Sign, size, Size::Long, vreg)
        }
    }
}

/// What a `bool` result's register holds. After an exception that may be anything, but the value is still 0 or 1.
#[derive(Clone, Copy)]
pub(super) enum Booleans {
    /// The value.
    Exact,
    /// Its lowest bit, which is taken after the call.
    Masked,
    /// Its lowest bit, which each use takes, since the call ends its block.
    MaskedAtUse,
}

/// The caller's side.
pub(super) trait Caller<'a>: Calls<'a> {
    /// Stores the stack arguments of a call, and adds the others to `operands`. Gives the instruction, and the bytes
    /// of stack. `values` start with the callee.
    fn pass(
        &mut self,
        kind: CallKind,
        (signature, results): (&Signature, &Results),
        values: &[Value],
        operands: &mut Operands,
    ) -> (InstOf<'a, Self>, u64) {
        let (types, call) = (&self.environment.module.types, self.call_instruction(kind, values[0], operands));
        self.needs.calls |= !matches!(kind, CallKind::Tail { .. });
        let (mut arguments, mut is_wide) = (self.arguments_of(signature, results.in_memory()), false);
        let (values, mut end) = (&values[1 + hidden_count(signature)..], None);
        for (parameter, parts) in with_parts(self.function, &signature.parameters, values) {
            let value = parts[0];
            match arguments.next(types, parameter.ty) {
                passing if arguments.is_by_address(types, parameter.ty) => {
                    let end = end.get_or_insert_with(|| self.stack_size(signature) as u64);
                    self.pass_copy(parameter, parts, place_copy(end, types, parameter.ty) as i32, passing, operands);
                }
                Passing::Register(register) => {
                    debug_assert_eq!(parts.len(), 1, "what fits a register stays whole");
                    is_wide |= kind_of(parameter.ty).is_wide();
                    let vreg = as_expected(self, parameter, value);
                    operands.push(read_in(vreg, register));
                    if let Some(windows) = Self::Convention::windows(signature)
                        && signature.is_variadic()
                        && parameter.ty.is_float()
                    {
                        // Such a callee looks only in the integer registers. The bits go by the argument's own word.
                        let position = arguments.integers - 1;
                        let word = Self::Memory::in_frame(Area::Outgoing, 8 * i32::from(position));
                        self.store_register(parameter.ty, word, vreg);
                        let bits = self.load_register(FRESH, if parameter.ty == F64 { I64 } else { I32 }, word);
                        operands.push(read_in(bits, windows.integers[usize::from(position)]));
                    }
                }
                Passing::Pieces(pieces) if parameter.ty == I128 => {
                    let Pair { low, high } = self.pair(value);
                    operands.extend([read_in(low, pieces[0].1), read_in(high, pieces[1].1)]);
                }
                Passing::Pieces(pieces) => {
                    let memory = self.memory(value, 0);
                    for (Piece { ty, offset }, register) in pieces {
                        is_wide |= kind_of(ty).is_wide();
                        let available = types.size(parameter.ty) - u64::from(offset);
                        operands.push(read_in(self.load_piece(ty, memory.offset(offset as i32), available), register));
                    }
                }
                Passing::Stack(offset) => self.pass_on_stack(parameter, parts, offset as i32),
            }
        }
        if let Some(register) = Self::Convention::VECTOR_COUNT.filter(|_| signature.is_variadic()) {
            operands.push(read_in(self.integer(arguments.vectors.into()), register));
        }
        (if is_wide { Self::passing_wide(call) } else { call }, end.unwrap_or(arguments.stack_size()))
    }

    /// Copies an argument to `offset` in the outgoing area, and passes its address.
    fn pass_copy(
        &mut self,
        parameter: Parameter,
        parts: &[Value],
        offset: i32,
        passing: Passing,
        operands: &mut Operands,
    ) {
        self.pass_on_stack(parameter, parts, offset);
        let address = self.address_of(Memory::in_frame(Area::Outgoing, offset));
        match passing {
            Passing::Register(register) => operands.push(read_in(address, register)),
            Passing::Stack(offset) => {
                self.store_register(PTR, Memory::in_frame(Area::Outgoing, offset as i32), address)
            }
            Passing::Pieces(_) => unreachable!("an address is one piece"),
        }
    }

    fn pass_on_stack(&mut self, parameter: Parameter, parts: &[Value], offset: i32) {
        let (to, value) = (Memory::in_frame(Area::Outgoing, offset), parts[0]);
        if parameter.ty.is_aggregate() {
            let from = self.memory(value, 0);
            self.copy_bytes(to, from, self.environment.module.types.size(parameter.ty));
        } else if parameter.effective_extension() == Extension::None {
            self.store_parts(parameter.ty, parts, to);
        } else {
            let extended = as_expected(self, parameter, value);
            self.store_register(I32, to, extended);
        }
    }

    /// The bytes of a signature's stack arguments.
    fn stack_size(&self, signature: &Signature) -> i32 {
        let (types, register_bits) = (&self.environment.module.types, self.frame.summary.register_bits);
        Arguments::<Self::Convention>::after(types, signature, register_bits).stack_size() as i32
    }

    /// How many of them the callee pops.
    #[inline]
    fn popped(&self, signature: &Signature) -> i32 {
        if signature.convention == Convention::Tail { self.stack_size(signature) } else { 0 }
    }

    #[inline]
    fn kind_of_call(&self, inst: Inst, data: &InstData, signature: &Signature, results: &Results) -> CallKind {
        let popped = self.popped(signature);
        if data.opcode != Opcode::TryCall {
            return CallKind::Plain { popped };
        }
        // Nothing asks which way a callee came back if, for one, it never returns.
        let ignores_flag = self.function.results(inst).rev().nth(2).is_some_and(|flag| self.values[flag].uses == 0);
        match (data.action(), results.stacked()) {
            (action, 0) if ignores_flag && signature.convention != Convention::Tail => CallKind::Stopping { action },
            (action, stacked) => CallKind::Flagged { action, popped, stacked },
        }
    }

    /// Selects a `call` or a `try_call`.
    fn call(&mut self, inst: Inst, data: &InstData) {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let (signature, is_try) = (module.signature(data.signature()), data.opcode == Opcode::TryCall);
        let results = self.results_of(signature);
        let (kind, mut operands) = (self.kind_of_call(inst, data, signature, &results), Operands::new());
        let (call, stack_size) = self.pass(kind, (signature, &results), values, &mut operands);
        let spilled = || {
            Self::Memory::in_frame(Area::Outgoing, spilled_area(&module.types, signature, stack_size).0.start as i32)
        };
        let result_address = Self::Convention::result_address(signature);
        match results {
            Results::Memory => operands.push(read_in(self.reg(values[1]), result_address)),
            Results::Spilled => operands.push(read_in(self.address_of(spilled()), result_address)),
            Results::Values(_) | Results::Pieces(_) => {}
        }
        let mut received = self.receive_results(inst, signature, &results, &mut operands, is_try);
        let [exception, selector] = Self::Convention::EXCEPTION;
        let outcome =
            is_try.then(|| self.receive_outcome([Self::Convention::UNWOUND, exception, selector], &mut operands));
        let returns_twice = data.flags().has(Flags::RETURNS_TWICE);
        self.emit_with(call, &operands, Effects { returns_twice, ..Effects::call(Self::Convention::CALLER_SAVED) });

        // Even an unused result must leave the stack of registers.
        received.iter_mut().filter(|vreg| **vreg == VReg::NONE).for_each(|vreg| *vreg = self.pop_result());
        let mut outputs = self.function.results(inst);
        let booleans = if is_try { Booleans::Masked } else { Booleans::Exact };
        match results {
            Results::Values(_) => {
                self.bind_results(outputs.by_ref().take(signature.results.len()), &received, booleans)
            }
            Results::Pieces(pieces) => {
                let (memory, size) = (self.memory(values[1], 0), module.types.size(signature.results[0].ty));
                for (&(Piece { ty, offset }, _), vreg) in pieces.iter().zip(received) {
                    self.store_piece(ty, memory.offset(offset as i32), size - u64::from(offset), vreg);
                }
            }
            Results::Memory => {}
            Results::Spilled => {
                let count = self.function.results(inst).count() - outcome.map_or(0, |outcome| outcome.len());
                let (values, area) = (outputs.by_ref().take(count).collect::<SmallVec<[Value; 8]>>(), spilled());
                let results = with_parts(self.function, &signature.results, &values);
                for (range, (result, parts)) in result_offsets(&module.types, signature).zip(results) {
                    let memory = area.offset(range.start as i32);
                    if is_try && result.ty == BOOL {
                        let byte = self.load_register(FRESH, I8, memory);
                        self.bind_boolean(parts[0], byte, booleans);
                    } else {
                        self.load_parts(result.ty, parts, memory);
                    }
                }
            }
        }
        if let Some(outcome) = outcome {
            self.bind_results(outputs, &outcome, Booleans::Exact);
        }
    }

    /// Whether a block ends in a branch on whether its last call unwound, with nothing to do after the call.
    fn is_unwind_edge(&self, block: Block) -> bool {
        let (module, function) = (self.environment.module, self.function);
        let terminator = function.terminator(block);
        let Some(call) = function.previous(terminator).filter(|&call| function.opcode(call) == Opcode::TryCall) else {
            return false;
        };
        let signature = module.signature(function.data(call).signature());
        let results = self.results_of(signature);
        let flag = function.results(call).nth(signature.results.len());
        // Passing a `bool` takes an instruction, for which there is no place after the call.
        let is_own_flag =
            |&value: &Value| function.type_of(value) == BOOL && function.defining_inst(value) == Some(call);
        function.opcode(terminator) == Opcode::Branch
            && !function.edges(block).iter().flat_map(|edge| function.list(edge.arguments)).any(is_own_flag)
            && flag.is_some_and(|flag| function.operands(terminator)[0] == flag && self.values[flag].uses == 1)
            && matches!(results, Results::Values(_))
            && results.stacked() == 0
            && self.popped(signature) == 0
    }

    /// The terminator for a `try_call` and the branch that [`Self::is_unwind_edge`] found. A return costs nothing.
    fn call_with_unwind_edge(&mut self, inst: Inst, data: &InstData, operands: &mut Operands) -> InstOf<'a, Self> {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let signature = module.signature(data.signature());
        let results = self.results_of(signature);
        let (call, _) =
            self.pass(CallKind::Branching { action: data.action() }, (signature, &results), values, operands);
        let received = self.receive_results(inst, signature, &results, operands, true);
        let exception = self.receive_outcome(Self::Convention::EXCEPTION, operands);
        let mut outputs = self.function.results(inst);
        self.bind_results(outputs.by_ref().take(signature.results.len()), &received, Booleans::MaskedAtUse);
        self.bind_results(outputs.skip(1), &exception, Booleans::Exact);
        call
    }

    /// Adds a definition for each result register. The list has [`VReg::NONE`] for each stacked result.
    #[inline]
    fn receive_results(
        &mut self,
        inst: Inst,
        signature: &Signature,
        results: &Results,
        operands: &mut Operands,
        is_try: bool,
    ) -> SmallVec<[VReg; 8]> {
        let mut receive = |this: &mut Self, place: Returned, to: VReg, ty: Type| {
            let (register, kind) = match place {
                Returned::Integer(register) => (register, Kind::Int64),
                Returned::Vector(register) => (register, Kind::Vector128.widened_to(kind_of(ty))),
                Returned::Stacked => return VReg::NONE,
            };
            let vreg = this.or_fresh(to, kind);
            operands.push(Operand::def(vreg).fixed(register));
            vreg
        };
        match results {
            Results::Values(places) => match places[..] {
                [place] if place != Returned::Stacked && !is_try && signature.results.len() == 1 => {
                    let result = self.function.result(inst);
                    let to = self.result(result);
                    smallvec::smallvec![receive(self, place, to, signature.results[0].ty)]
                }
                _ => {
                    let halves =
                        |result: &Parameter| std::iter::repeat_n(result.ty, 1 + usize::from(result.ty == I128));
                    let types = signature.results.iter().flat_map(halves);
                    places.iter().zip(types).map(|(&place, ty)| receive(self, place, FRESH, ty)).collect()
                }
            },
            Results::Pieces(pieces) => {
                pieces.iter().map(|&(piece, place)| receive(self, place, FRESH, piece.ty)).collect()
            }
            Results::Memory | Results::Spilled => SmallVec::new(),
        }
    }

    /// Defines the registers that a landing pad sets. They may be those of results, since only one outcome happens.
    fn receive_outcome<const N: usize>(&mut self, registers: [PReg; N], operands: &mut Operands) -> [VReg; N] {
        registers.map(|register| {
            let defined = operands.iter().find(|operand| **operand == Operand::def(operand.vreg).fixed(register));
            defined.map(|operand| operand.vreg).unwrap_or_else(|| {
                let vreg = self.fresh(Kind::Int64);
                operands.push(Operand::def(vreg).fixed(register));
                vreg
            })
        })
    }

    fn bind_results(&mut self, values: impl Iterator<Item = Value>, vregs: &[VReg], booleans: Booleans) {
        let mut vregs = vregs.iter().copied();
        let mut next = || vregs.next().expect("each piece of a result has a register");
        for value in values {
            match self.function.type_of(value) {
                I128 => self.bind_pair(value, Pair { low: next(), high: next() }),
                BOOL => self.bind_boolean(value, next(), booleans),
                _ => self.bind(value, next()),
            }
        }
    }

    fn bind_boolean(&mut self, value: Value, vreg: VReg, booleans: Booleans) {
        match booleans {
            Booleans::Exact => self.bind(value, vreg),
            Booleans::Masked if self.values[value].uses == 0 => {}
            Booleans::Masked => {
                let bit = self.lowest_bit(vreg);
                self.bind(value, bit);
            }
            Booleans::MaskedAtUse => self.bind_raw_flag(value, vreg),
        }
    }

    /// Selects a `tail_call`, or a `call` that [`Self::is_sibling_call`] allows to end the function.
    fn tail_call(&mut self, data: &InstData) {
        let (module, values) = (self.environment.module, self.function.operands_of(data));
        let signature = module.signature(data.signature());
        let results = self.results_of(signature);
        let (kind, mut operands) = (CallKind::Tail { stack_size: self.stack_size(signature) }, Operands::new());
        let (jump, _) = self.pass(kind, (signature, &results), values, &mut operands);
        if results.in_memory() {
            let address = self.load_register(FRESH, PTR, self.result_area());
            operands.push(read_in(address, Self::Convention::RESULT_ADDRESS));
        }
        self.sink.terminator(jump, &operands, Effects::NONE, &[]);
    }

    /// Whether a block ends by returning just what its last instruction, a call, gives, so that a jump will do.
    /// Nothing of the frame may be in use.
    fn is_sibling_call(&self, block: Block) -> bool {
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
        // A stacked result that nobody pops would stay for good.
        let ignores_results = own.results.is_empty() && callee.results.iter().all(|result| result.ty != F80);
        matches!(self.results_of(callee), Results::Values(_))
            && (gives_same || ignores_results)
            && callee.convention != Convention::Tail
            && self.stack_size(callee) == 0
            && !callee.parameters.iter().any(|each| Self::Convention::is_passed_by_address(&module.types, each.ty))
    }
}

impl<'a, S: Calls<'a>> Caller<'a> for S {}
