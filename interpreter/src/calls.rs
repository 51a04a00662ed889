//! Calls, returns and the stack of frames.

use crate::error::{ErrorKind, Outcome, broken_promise, stop, trap};
use crate::machine::{Frame, Machine, Values};
use crate::memory::{Kind, Pointer, moved};
use crate::program::{SlotUse, Target};
use luffer_ir::{
    Block, Convention, Flags, Function, Inst, Opcode, PTR, Parameter, Signature, SignatureId, Symbol, TrapCode,
};

/// The bytes of registers and stack objects past which a call traps, as one does on a machine's stack.
const STACK_LIMIT: u64 = 1 << 29;
/// What a frame or a stack object counts as, besides its contents.
const OVERHEAD: u64 = 128;

/// The stack.
impl<'a> Machine<'a> {
    fn object_bytes(&self) -> u64 {
        self.stack.last().map_or(0, |&(_, bytes)| bytes)
    }

    fn register_count(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.base + frame.function.value_count() + frame.function.slots.len())
    }

    pub fn stack_bytes(&self) -> u64 {
        self.object_bytes() + 16 * self.register_count() as u64 + OVERHEAD * self.frames.len() as u64
    }

    /// Makes an object that lasts until its frame is popped.
    pub fn push_object(&mut self, owner: Symbol, size: u64, alignment: u32) -> Outcome<Pointer> {
        if size.saturating_add(self.stack_bytes()) > STACK_LIMIT {
            return Err(trap(TrapCode::STACK_OVERFLOW));
        }
        let fresh = self.state.fresh;
        let object = self.state.memory.allocate(Kind::Stack(owner), size, alignment.into(), fresh)?;
        self.stack.push((object, self.object_bytes() + size + OVERHEAD));
        Ok(object)
    }

    pub fn pop_objects(&mut self, kept: usize) {
        for (object, _) in self.stack.drain(kept.min(self.stack.len())..) {
            self.state.memory.release(object as u64, None);
        }
    }

    pub fn pop_frames(&mut self, kept: usize) {
        if let Some(first) = self.frames.get(kept) {
            self.pop_objects(first.stack_base);
            self.frames.truncate(kept);
        }
    }

    pub fn restore_stack(&mut self, mark: Pointer) -> Outcome {
        let base = self.frame().stack_base;
        let position = self.stack[base..].iter().rposition(|&(object, _)| object as u64 == mark as u64);
        let position = position.ok_or_else(|| broken_promise("`stack_restore` to a mark that is not in this frame"))?;
        self.pop_objects(base + position + 1);
        Ok(())
    }

    /// Starts a call of `function`, whose arguments follow the signature `passed`.
    fn enter(&mut self, function: &'a Function, passed: &Signature, arguments: &[u128]) -> Outcome {
        if self.stack_bytes() > STACK_LIMIT {
            return Err(trap(TrapCode::STACK_OVERFLOW));
        }
        let (module, symbol, base) = (self.program.module, function.symbol, self.register_count());
        let slots = base + function.value_count();
        self.registers.resize(self.registers.len().max(slots + function.slots.len()), 0);
        self.state.frame_count += 1;
        let inst = function.first_inst(Block::ENTRY).expect("a verified block ends in a terminator");
        let (number, stack_base) = (self.state.frame_count, self.stack.len());
        let pinned = self.frames.last().map_or(0, |caller| caller.pinned);
        self.frames.push(Frame {
            function,
            inst,
            pinned,
            roots: 0,
            number,
            base,
            stack_base,
            variadic_arguments: 0,
            host_list: None,
        });

        for (slot, &used) in self.program.slot_uses[symbol].iter().filter(|(_, used)| **used != SlotUse::Unused) {
            let object = self.push_object(symbol, function.slots[slot].size, function.slots[slot].alignment)?;
            self.state.memory.set_alive(object, used == SlotUse::AlwaysAlive);
            self.registers[slots + slot.index()] = object;
        }
        let own = module.signature(function.signature);
        let hidden = usize::from(own.aggregate_result().is_some());
        let mut passed_types = passed.argument_types();
        for (index, &parameter) in function.parameters(Block::ENTRY).iter().enumerate() {
            let (mut value, ty) = (arguments.get(index).copied().unwrap_or(0), function.type_of(parameter));
            if passed_types.next() != Some(ty) {
                value = if ty.cells() > 1 { 0 } else { value & ty.mask() };
            }
            let declared = index.checked_sub(hidden).map(|index| own.parameters[index].ty);
            if let Some(ty) = declared.filter(|ty| ty.is_aggregate()) {
                let copy = self.push_object(symbol, module.types.size(ty), module.types.alignment(ty))?;
                self.copy(copy, value, module.types.size(ty), Flags::NONE)?;
                value = copy;
            }
            self.registers[base + parameter.index()] = value;
        }
        if own.is_variadic() {
            let extra = passed.parameters.get(own.parameters.len()..).unwrap_or_default();
            self.spill_variadic(extra, &arguments[arguments.len() - extra.len()..])?;
        }
        Ok(())
    }

    /// Lays the arguments after the `...` out in an object of the new frame.
    fn spill_variadic(&mut self, parameters: &[Parameter], arguments: &[u128]) -> Outcome {
        let types = &self.program.module.types;
        let is_windows =
            self.program.module.signature(self.frame().function.signature).convention == Convention::Windows;
        let span = |this: &Self, ty, end| if is_windows { (end, end + 8) } else { this.argument_span(ty, end) };
        let is_by_address = |this: &Self, ty| match is_windows {
            true => !Convention::is_windows_word(types.size(ty)),
            false => this.stack_alignment(ty).is_none(),
        };
        let size = parameters.iter().fold(0, |end, parameter| span(self, parameter.ty, end).1);
        let alignment = parameters.iter().map(|parameter| types.alignment(parameter.ty)).max().unwrap_or(1);
        let (object, mut end) = (self.push_object(self.frame().function.symbol, size, alignment)?, 0);
        for (parameter, &argument) in parameters.iter().zip(arguments) {
            let start;
            (start, end) = span(self, parameter.ty, end);
            let mut place = moved(object, start);
            if is_by_address(self, parameter.ty) {
                let (size, alignment) = (types.size(parameter.ty), types.alignment(parameter.ty));
                let copy = self.push_object(self.frame().function.symbol, size, alignment)?;
                self.store(std::mem::replace(&mut place, copy), luffer_ir::PTR, copy)?;
            }
            match parameter.ty {
                ty if ty.is_aggregate() => self.copy(place, argument, types.size(ty), Flags::NONE)?,
                ty if ty.bits() < 32 => self.store(place, luffer_ir::I32, widened(parameter, argument))?,
                ty => self.store(place, ty, argument)?,
            }
        }
        let top = self.frames.len() - 1;
        self.frames[top].variadic_arguments = object;
        Ok(())
    }
}

/// A narrow integer as its sender leaves it in a register.
fn widened(parameter: &Parameter, bits: u128) -> u128 {
    if parameter.extension == luffer_ir::Extension::Sign { parameter.ty.sign_extend(bits) as u128 } else { bits }
}

/// Whether the call puts each argument, and looks for each result, where the callee does. C lets a call through an
/// old-style declaration leave arguments out, add some, or ignore the result.
fn agree(call: &Signature, callee: &Signature) -> bool {
    let prefixes_agree = |a: &[Parameter], b: &[Parameter]| a.iter().zip(b).all(|(a, b)| a.ty == b.ty);
    call.aggregate_result() == callee.aggregate_result()
        && (call.convention == Convention::Windows) == (callee.convention == Convention::Windows)
        && prefixes_agree(&call.parameters, &callee.parameters)
        && prefixes_agree(&call.results, &callee.results)
}

/// Calls and returns.
impl<'a> Machine<'a> {
    pub fn call(&mut self, function: &Function, inst: Inst) -> Outcome {
        let (operands, id) = (self.get_all(function.operands(inst)), function.data(inst).signature());
        let (module, address, arguments) = (self.program.module, operands[0] as u64, &operands[1..]);
        let passed = module.signature(id);
        let results = match self.program.targets.get(&address) {
            Some(&Target::Body(symbol)) => {
                let callee = module.body(symbol).ok_or_else(|| self.program.undefined(symbol))?;
                if callee.signature != id && !agree(passed, module.signature(callee.signature)) {
                    self.call_mismatched(callee, id, arguments)?
                } else {
                    if function.opcode(inst) == Opcode::TailCall {
                        self.pop_frames(self.frames.len() - 1);
                    }
                    return self.enter(callee, passed, arguments);
                }
            }
            Some(&Target::Library(symbol, routine)) => self.call_library(symbol, routine, id, arguments)?,
            Some(&Target::Missing(symbol)) => return Err(self.program.undefined(symbol)),
            None => self.call_host(address, id, arguments)?,
        };
        if function.opcode(inst) == Opcode::TailCall {
            return self.return_values(results);
        }
        self.finish_call(results);
        Ok(())
    }

    /// Only the calling convention says what a call with another signature than its callee's means.
    fn call_mismatched(&mut self, callee: &Function, passed: SignatureId, arguments: &[u128]) -> Outcome<Values> {
        let module = self.program.module;
        if self.program.host.is_none() {
            let (name, own) = (module.symbol(callee.symbol).name(), module.signature(callee.signature));
            return Err(broken_promise(format_args!(
                "`{name}` is {own}, but is called as {}",
                module.signature(passed)
            )));
        }
        let entry = self.thunk(crate::thunks::Thunk::Entry(callee.symbol))?;
        self.call_host(entry as u64, passed, arguments)
    }

    pub fn return_values(&mut self, results: Values) -> Outcome {
        let data = self.program.module.symbol(self.frame().function.symbol);
        if data.attributes().no_return {
            return Err(broken_promise(format_args!("`{}` promises never to return", data.name())));
        }
        self.pop_frames(self.frames.len() - 1);
        if self.frames.is_empty() {
            self.results = results;
        } else {
            self.finish_call(results);
        }
        Ok(())
    }

    fn finish_call(&mut self, mut results: Values) {
        // What the callee gives beyond the call's signature must not reach the last three results of a `try_call`.
        let Frame { function, inst, .. } = *self.frame();
        results.truncate(self.program.module.signature(function.data(inst).signature()).results.len());
        self.finish(&results);
    }

    /// The innermost frame that waits in a `try_call`.
    pub fn catching_frame(&self) -> Option<usize> {
        let is_catching = |frame: &Frame<'_>| frame.function.opcode(frame.inst) == Opcode::TryCall;
        if self.program.has_try_calls { self.frames.iter().rposition(is_catching) } else { None }
    }

    pub fn land_exception(&mut self, exception: u128, selector: u128) -> bool {
        let Some(index) = self.catching_frame() else { return false };
        self.pop_frames(index + 1);
        let Frame { function, inst, .. } = *self.frame();
        let mut results = Values::from_elem(0, function.results(inst).len() - 3);
        results.extend([1, exception, selector]);
        self.finish(&results);
        true
    }

    /// Runs a function on a machine with no frames. Arguments and results are the host's bits; missing ones are zero.
    pub fn run_for_host(&mut self, symbol: Symbol, arguments: &[u128], list: Option<Pointer>) -> Outcome<Vec<u128>> {
        let module = self.program.module;
        let function = module.body(symbol).ok_or_else(|| self.program.undefined(symbol))?;
        let signature = module.signature(function.signature);
        let arguments = self.import_all(signature.argument_types(), arguments);
        self.enter(function, signature, &arguments).inspect_err(|_| self.pop_frames(0))?;
        self.frames[0].host_list = list;
        let results = self.run()?;
        Ok(self.export_all(signature.value_results().zip(results)).to_vec())
    }

    /// Calls a constructor, an exit handler or a signal handler, on a machine of its own.
    pub fn run_handler(&mut self, function: Pointer, arguments: &[u128]) -> Outcome {
        let program = self.program;
        match program.targets.get(&(function as u64)) {
            Some(&Target::Body(symbol)) => {
                self.state.released(|| Machine::new(program).run_for_host(symbol, arguments, None)).map(drop)
            }
            Some(&Target::Missing(symbol)) => Err(program.undefined(symbol)),
            Some(&Target::Library(symbol, _)) => {
                Err(stop(ErrorKind::Link, format!("`{}` cannot be a handler", program.module.symbol(symbol).name())))
            }
            None => {
                let argument = self.export(PTR, arguments.first().copied().unwrap_or(0));
                self.run_thunk(crate::thunks::Thunk::Handler, function as u64, &mut [argument])
            }
        }
    }

    /// Runs the `atexit` handlers and then the destructors, each at most once.
    pub fn run_exit_handlers(&mut self) -> Outcome {
        while let Some((function, argument)) = self.state.exit_handlers.pop() {
            self.run_handler(function, &[argument])?;
        }
        Ok(())
    }
}
