//! The loop that runs instructions. A machine is one entry from the host into the program, with a stack of frames of
//! its own, so the depth of the program's calls costs none of the host's stack.

use crate::access::combine;
use crate::error::{Error, ErrorKind, Escape, Outcome, Stop, broken_promise, places, stop, trap};
use crate::lock::Lock;
use crate::memory::{Pointer, moved};
use crate::program::Program;
use crate::vectors::Store;
use luffer_ir::evaluate::{Fault, evaluate, evaluate_wide};
use luffer_ir::{Bits, Definition, Family, Function, Inst, InstData, Opcode, PTR, Value};
use smallvec::SmallVec;

/// The instructions that a thread runs before others, and signal handlers, get a turn.
const TURN: u64 = 1 << 12;

pub(crate) type Values = SmallVec<[u128; 8]>;

pub(crate) struct Frame<'a> {
    pub function: &'a Function,
    /// The instruction being run; in a caller, the call.
    pub inst: Inst,
    /// Unique, and rising towards the top of the stack.
    pub number: u64,
    /// Where its part of [`Machine::registers`] starts. That has its values, then the addresses of its slots.
    pub base: usize,
    /// Where its part of [`Machine::stack`] starts.
    pub stack_base: usize,
    /// The object that holds the arguments after the `...`.
    pub variadic_arguments: Pointer,
    /// The `va_list` of those arguments instead, where the host passed them.
    pub host_list: Option<Pointer>,
    /// What the pinned register holds.
    pub pinned: Pointer,
    /// The slot of a collector's references, or null.
    pub roots: Pointer,
}

pub(crate) struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub state: Lock<'a>,
    pub frames: Vec<Frame<'a>>,
    /// It never shrinks: SSA writes each value before reading it, so stale ones do no harm.
    pub registers: Vec<u128>,
    pub vectors: Store,
    /// The objects of all frames, each with the bytes of stack in use once it was made.
    pub stack: Vec<(Pointer, u64)>,
    /// What the outermost frame returned.
    pub results: Values,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let (frames, registers, vectors, stack, results) = Default::default();
        Self { program, state: program.lock(), frames, registers, vectors, stack, results }
    }

    #[inline]
    pub fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    #[inline]
    pub fn go_to(&mut self, inst: Option<Inst>) {
        let top = self.frames.len() - 1;
        self.frames[top].inst = inst.expect("a verified block ends in a terminator");
    }

    #[inline]
    pub fn get(&self, value: Value) -> u128 {
        let Frame { function, base, .. } = *self.frame();
        match function.definition(value) {
            Definition::Constant(bits) => bits.into(),
            Definition::WideConstant(_) => {
                self.vectors.hold(function.type_of(value), function.vector_bits(value).unwrap_or(Bits::ZERO))
            }
            Definition::Symbol(symbol, offset) => moved(self.program.addresses[symbol], offset as u64),
            Definition::Slot(slot, offset) => {
                moved(self.registers[base + function.value_count() + slot.index()], offset as u64)
            }
            _ => self.registers[base + value.index()],
        }
    }

    pub fn get_all(&self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// Gives the running instruction these results, and goes on to the next. Missing results are zero.
    #[inline]
    pub fn finish(&mut self, results: &[u128]) {
        let Frame { function, inst, base, .. } = *self.frame();
        for (index, result) in function.results(inst).enumerate() {
            self.registers[base + result.index()] = results.get(index).copied().unwrap_or(0);
        }
        self.go_to(function.next(inst));
    }

    /// Runs until the outermost frame returns. A stop that no frame catches leaves none.
    pub fn run(&mut self) -> Outcome<Values> {
        while !self.frames.is_empty() {
            if let Err(stop) = self.step() {
                self.catch(stop)?;
            }
        }
        Ok(std::mem::take(&mut self.results))
    }

    fn catch(&mut self, mut stop: Box<Stop>) -> Outcome {
        let is_caught = match stop.escape {
            Some(Escape::Jump(target, value)) => self.land_jump(target, value),
            Some(Escape::Exception(exception, selector)) => self.land_exception(exception, selector),
            _ => false,
        };
        if is_caught {
            return Ok(());
        }
        let module = self.program.module;
        let callers = self.frames.iter().rev().flat_map(|frame| places(module, frame.function, frame.inst));
        let backtrace = &mut stop.error.backtrace;
        backtrace.extend(callers.take(Error::MAX_BACKTRACE - backtrace.len()));
        self.pop_frames(0);
        Err(stop)
    }

    #[inline]
    fn step(&mut self) -> Outcome {
        let fuel = self.state.fuel.checked_sub(1).ok_or_else(|| stop(ErrorKind::OutOfFuel, "out of fuel"))?;
        self.state.fuel = fuel;
        if fuel.is_multiple_of(TURN) {
            self.sweep_vectors();
            self.give_turn()?;
        }
        let Frame { function, inst, .. } = *self.frame();
        let data = function.data(inst);
        match data.opcode {
            Opcode::Call | Opcode::TryCall | Opcode::TailCall => self.call(function, inst),
            Opcode::InlineAssembly | Opcode::PureAssembly => self.inline_assembly(function, inst),
            Opcode::Return => self.return_values(self.get_all(function.operands(inst))),
            opcode if opcode.is_terminator() => self.branch(function, inst),
            _ => {
                let mut operands = [0; 3];
                for (bits, &operand) in operands.iter_mut().zip(function.operands_of(data)) {
                    *bits = self.get(operand);
                }
                let results = self.compute(function, inst, data, operands)?;
                self.finish(&results);
                Ok(())
            }
        }
    }

    fn branch(&mut self, function: &Function, inst: Inst) -> Outcome {
        let data = function.data(inst);
        let edge = match data.opcode {
            Opcode::Jump => 0,
            Opcode::Branch => usize::from(self.get(data.operand(0)) == 0),
            Opcode::Switch => function.switch_edge(inst, self.get(data.operand(0)) as u64),
            Opcode::IndirectJump => {
                let address = self.get(data.operand(0)) as u64;
                let edge = function.labels.iter().position(|&label| self.program.addresses[label] as u64 == address);
                edge.ok_or_else(|| broken_promise("a jump to an address that is no label of this function"))?
            }
            Opcode::Trap => return Err(trap(data.trap_code())),
            _ => return Err(broken_promise("control reached `unreachable`")),
        };
        let edge = function.edges(function.block_of(inst))[edge];
        let (arguments, base) = (self.get_all(function.list(edge.arguments)), self.frame().base);
        for (parameter, argument) in function.parameters(edge.target).iter().zip(arguments) {
            self.registers[base + parameter.index()] = argument;
        }
        self.go_to(function.first_inst(edge.target));
        Ok(())
    }

    /// The results of an instruction that neither calls nor branches.
    #[inline]
    fn compute(
        &mut self,
        function: &Function,
        inst: Inst,
        data: &InstData,
        [a, b, c]: [u128; 3],
    ) -> Outcome<[u128; 2]> {
        let operand_type = |index: usize| function.type_of(data.operand(index));
        let result_type = || function.type_of(function.result(inst));
        let nothing = |outcome: Outcome| outcome.map(|()| 0);
        let result = match data.opcode {
            // These three see a pointer's tag.
            Opcode::PtrAdd => moved(a, b as u64),
            Opcode::Select => [c, b][a as usize],
            Opcode::PtrToInt => self.export(PTR, a),

            Opcode::Load | Opcode::Store => {
                let (pointer, is_store) = (moved(a, data.offset() as u64), data.opcode == Opcode::Store);
                let ty = if is_store { operand_type(1) } else { result_type() };
                self.check_marked(data, pointer, ty.bytes().into(), is_store)?;
                if is_store { nothing(self.store(pointer, ty, b))? } else { self.load(pointer, ty)? }
            }
            Opcode::Copy => {
                self.check_marked(data, b, c as u64, false)?;
                self.check_marked(data, a, c as u64, true)?;
                nothing(self.copy(a, b, c as u64, data.flags()))?
            }
            Opcode::Fill => {
                self.check_marked(data, a, c as u64, true)?;
                nothing(self.bytes_mut(a, c as u64).map(|bytes| bytes.fill(b as u8)))?
            }
            opcode if let Family::MaskedAccess(operation) = opcode.family() => {
                self.masked_access(operation, function, inst)?
            }
            Opcode::Prefetch | Opcode::IsConstant => 0,
            Opcode::Restrict => a,
            Opcode::ObjectSize => u64::MAX.into(),
            Opcode::ThreadLocal => match function.definition(data.operand(0)) {
                Definition::Symbol(symbol, _) => self.program.thread_local(&mut self.state, symbol)?,
                _ => a,
            },

            Opcode::AtomicLoad => self.atomic_load(data, a, result_type())?,
            Opcode::AtomicStore | Opcode::AtomicUpdate => {
                let (operand, is_store) = (self.export(operand_type(1), b), data.opcode == Opcode::AtomicStore);
                let update =
                    |old| Some(if is_store { operand } else { combine(data.atomic_operation(), old, operand) });
                self.atomic_update(data, a, operand_type(1), update)?
            }
            Opcode::CompareExchange => {
                let (ty, expected, new) = (result_type(), b as u64, self.export(result_type(), c));
                let old = self.atomic_update(data, a, ty, |old| (old as u64 == expected).then_some(new))?;
                return Ok([old, (old as u64 == expected).into()]);
            }
            Opcode::Fence => {
                std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
                0
            }

            Opcode::Alloca => self.push_object(function.symbol, a as u64, data.immediate())?,
            // A mark is the last object made, and an empty one, so that it is told from every other.
            Opcode::StackSave => self.push_object(function.symbol, 0, 1)?,
            Opcode::StackRestore => nothing(self.restore_stack(a))?,
            Opcode::LifetimeStart => {
                self.state.memory.set_alive(a, true);
                let size = self.state.memory.object(a).ok().flatten().map_or(0, |slot| slot.size);
                let fresh = self.state.fresh;
                nothing(self.bytes_mut(a, size).map(|bytes| bytes.fill(fresh)))?
            }
            Opcode::LifetimeEnd => {
                self.state.memory.set_alive(a, false);
                0
            }
            Opcode::Roots => {
                self.frames.last_mut().expect("an instruction runs in a frame").roots = a;
                0
            }
            Opcode::Pinned => self.frame().pinned,
            Opcode::SetPinned => {
                self.frames.last_mut().expect("an instruction runs in a frame").pinned = a;
                0
            }
            // There is no machine frame. These are not null, and deeper frames are lower, as stack checks expect.
            Opcode::FrameAddress => (1 << 46) - u128::from(self.stack_bytes()),
            Opcode::ReturnAddress => self.program.addresses[self.frames[self.frames.len().max(2) - 2].function.symbol],

            Opcode::VaStart => nothing(self.va_start(a))?,
            Opcode::VaArg => self.va_arg(a, result_type(), 0)?,
            Opcode::VaArgAggregate => self.va_arg(a, data.aggregate_type(), b)?,

            _ => {
                let from = operand_type(0);
                let operands = if from == PTR { [a & PTR.mask(), b & PTR.mask(), c] } else { [a, b, c] };
                let to = result_type();
                let outcome = if from.is_vector() || to.is_vector() {
                    let typed =
                        function.operands_of(data).iter().map(|&operand| function.type_of(operand)).zip(operands);
                    let bits: SmallVec<[Bits; 3]> = typed.map(|(ty, value)| self.vectors.bits(ty, value)).collect();
                    evaluate_wide(data, from, to, &bits).map(|bits| [self.vectors.hold(to, bits), 0])
                } else {
                    evaluate(data, from, to, &operands)
                };
                return outcome.map_err(|fault| match fault {
                    Fault::Trap(code) => trap(code),
                    Fault::BrokenPromise(what) => broken_promise(what),
                    Fault::NotEvaluable => stop(ErrorKind::Link, format!("`{}` has no meaning", data.opcode.name())),
                });
            }
        };
        Ok([result, 0])
    }
}
