//! The plan of a stack frame: what is known of it before selection.
//!
//! Below its saved registers, every target's frame has these areas. At `-O0` the spill slots go above the locals
//! instead, so that no offset depends on how many there will be.
//!
//! ```text
//! locals: a stack protector's guard, slots, copies of arguments, the result area, registers that are kept
//! spill slots
//! the target's scratch memory
//! outgoing stack arguments                <- the stack pointer
//! ```

use crate::assembly::{Constraints, Statement};
use crate::convention::{Arguments, CallingConvention, Passing, Results, place_copy, spilled_area};
use crate::select::{Area, FrameSummary, Plan};
use crate::{
    Classes, CodegenError, CompiledFunction, Environment, Frame, PReg, PartlySaved, RegSet, Registers, RelocationModel,
    Slots,
};
use luffer_ir::{Block, Cfg, Convention, Flags, Holding, HomeMemory, Inst, Opcode, Parameter, Slot, sort_by_number};
use luffer_ir::{Signature, StackProtector};

/// The most bytes of locals and stack arguments. It leaves room for spill slots and displacements in 32 bits.
const MAX_FRAME: u64 = 1 << 30;
/// The size from which [`StackProtector::Buffers`] takes a slot for a buffer.
const LEAST_BUFFER: u64 = 8;
/// The room of each register in the area of those that are kept.
const KEPT_BYTES: u64 = 16;

/// The part of a frame that is known before selection. Offsets count from the start of the locals.
#[derive(Default)]
pub struct FramePlan {
    slots: Slots,
    /// What the shared rules need of it.
    pub summary: FrameSummary,
    save_area: Option<i32>,
    kept_area: i32,
    /// Where a stack protector keeps its guard.
    pub guard: Option<i32>,
    /// The size of the locals.
    pub locals_size: u64,
    outgoing_size: u64,
    /// What the locals and the outgoing arguments need.
    pub alignment: u32,
    /// How many bytes of stack arguments the function pops.
    pub popped: i32,
    /// How many bytes of stack arguments it gets, without their padding.
    pub incoming: i32,
    /// Its caller pops those.
    pub has_c_convention: bool,
    /// The stack pointer moves after the prologue.
    pub is_dynamic: bool,
    /// A register points at the saved ones.
    pub has_frame_pointer: bool,
    /// Another points at the locals, since neither that nor the stack pointer is at a known distance from them.
    pub has_base_pointer: bool,
    /// It has a `return_address`.
    pub reads_return_address: bool,
    /// It has an `asm`.
    pub has_assembly: bool,
    pins_register: bool,
    /// It makes a call, and the callee may read what its caller pinned.
    pub passes_pinned: bool,
    sets_pinned: bool,
    /// The stack may be misaligned on entry.
    pub realigns: bool,
    /// Each statement of inline assembly, by its instruction.
    pub assembly: Vec<Statement>,
}

/// What selection finds that the frame must provide.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// The function makes a call that returns to it.
    pub calls: bool,
    /// An instruction uses the target's scratch memory.
    pub scratch: bool,
}

impl Needs {
    /// What to assume where code is encoded as it is selected.
    pub(crate) const ALL: Needs = Needs { calls: true, scratch: true };
}

/// The offsets of a frame's areas from its bottom.
#[derive(Clone, Copy)]
pub struct Areas {
    /// The end of the outgoing arguments, and the start of the scratch memory.
    pub outgoing: i32,
    /// The spill slots.
    pub spills: i32,
    /// The locals.
    pub locals: i32,
    /// The end of the locals.
    pub end: i32,
}

/// Rounds an offset up to a power of two.
#[inline]
pub fn align(offset: i32, alignment: i32) -> i32 {
    (offset + alignment - 1) & -alignment
}

fn require_convention<C: CallingConvention>(
    environment: &Environment<'_>,
    signature: &Signature,
) -> Result<(), CodegenError> {
    match signature.convention {
        Convention::Windows if C::WINDOWS.is_none() => Err(environment.error("the target has no Windows convention")),
        _ => Ok(()),
    }
}

impl FramePlan {
    /// Plans all but the assembly. `register_bits` is the width of vector registers.
    pub fn compute<C: CallingConvention>(
        &mut self,
        environment: &Environment<'_>,
        cfg: &Cfg,
        plan: &Plan,
        register_bits: u32,
    ) -> Result<(), CodegenError> {
        let (types, signature) = (&environment.module.types, environment.signature());
        let attributes = environment.module.symbol(environment.function.symbol).attributes();
        *self = FramePlan { slots: std::mem::take(&mut self.slots), alignment: 8, ..FramePlan::default() };
        (self.pins_register, self.realigns) = (environment.module.pins_register, attributes.realign_stack);
        self.summary.register_bits = register_bits;
        require_convention::<C>(environment, signature)?;
        let mut names_frame = false;
        for &inst in &plan.notable {
            let opcode = environment.function.opcode(inst);
            names_frame |= !opcode.is_call();
            match opcode {
                Opcode::Call | Opcode::TryCall | Opcode::TailCall => self.allow_for_call::<C>(environment, inst)?,
                Opcode::Alloca | Opcode::StackRestore => self.is_dynamic = true,
                Opcode::FrameAddress => self.has_frame_pointer = true,
                Opcode::ReturnAddress => self.reads_return_address = true,
                // A stack map needs the slot at a fixed distance from a callee-saved register, as `alloca` does.
                Opcode::Roots => self.is_dynamic = true,
                Opcode::SetPinned => self.sets_pinned = true,
                Opcode::VaStart => self.summary.saves_arguments = true,
                Opcode::InlineAssembly | Opcode::PureAssembly => self.has_assembly = true,
                _ => {}
            }
        }

        let results = Results::of::<C>(types, signature, register_bits);
        let arguments = self.allow_for_signature::<C>(environment, &results);
        self.save_area = self.summary.saves_arguments.then(|| self.reserve(C::SAVE_AREA as u64 / 16, 16));
        self.kept_area = self.reserve(C::windows(signature).map_or(0, |windows| windows.kept.len() as u64), KEPT_BYTES);
        let shares = !environment.is_single_pass() && !self.summary.returns_twice;
        self.slots.find_used(environment.function, |value| plan.is_used(value));
        let lifetimes = if shares { &plan.lifetimes[..] } else { &[] };
        let is_guarded = self.needs_guard(environment, cfg, plan);
        let (end, alignment) = self.slots.place(environment.function, cfg, lifetimes, self.locals_size);
        (self.locals_size, self.alignment) = (end, self.alignment.max(alignment));
        self.guard = is_guarded.then(|| self.reserve(1, 8));

        let padding = 4 * u64::from(self.alignment);
        if self.locals_size + self.outgoing_size + arguments.stack + padding > MAX_FRAME {
            return Err(environment.error(format!("the stack frame is larger than the limit of {MAX_FRAME} bytes")));
        }
        (self.incoming, self.has_c_convention) = (arguments.stack as i32, signature.convention != Convention::Tail);
        self.popped = if self.has_c_convention { 0 } else { arguments.stack_size() as i32 };
        if self.realigns {
            self.alignment = self.alignment.max(16);
        }
        let is_unmeasured = self.realigns || self.alignment > 16 || environment.is_single_pass();
        self.has_frame_pointer |= self.is_dynamic || is_unmeasured || environment.options.frame_pointers;
        self.has_base_pointer = self.is_dynamic && is_unmeasured;
        self.summary.allows_sibling_calls &= attributes.sibling_calls
            && !(environment.is_single_pass() || self.realigns || names_frame || self.summary.returns_twice)
            && self.slots.is_empty()
            && self.locals_size == 0
            && !results.in_memory()
            && self.has_c_convention;
        Ok(())
    }

    /// Whether the frame has a stack protector. If it may, the slots that can overflow will be next to the guard.
    fn needs_guard(&mut self, environment: &Environment<'_>, cfg: &Cfg, plan: &Plan) -> bool {
        let (function, protector) = (environment.function, environment.hardening.stack_protector);
        let least = match protector {
            StackProtector::None | StackProtector::Never => return false,
            StackProtector::Buffers => LEAST_BUFFER,
            StackProtector::Strong | StackProtector::Always => 0,
        };
        let largest = self.slots.find_exposed(function, cfg);
        protector == StackProtector::Always
            || largest.is_some_and(|size| size >= least)
            || plan.notable.iter().any(|&inst| function.opcode(inst) == Opcode::Alloca)
    }

    /// Takes room for the function's own aggregates.
    fn allow_for_signature<C: CallingConvention>(
        &mut self,
        environment: &Environment<'_>,
        results: &Results,
    ) -> Arguments<C> {
        let (types, signature) = (&environment.module.types, environment.signature());
        let mut arguments = Arguments::<C>::new(signature, results.in_memory(), self.summary.register_bits);
        let room = |ty| types.size(ty).next_power_of_two().max(16);
        let (mut copies, mut copy_bytes, mut has_aggregates) = (0, 16, false);
        for parameter in &signature.parameters {
            if matches!(arguments.next(types, parameter.ty), Passing::Pieces(_)) && parameter.ty.is_aggregate() {
                (copies, copy_bytes) = (copies + 1, room(parameter.ty).max(copy_bytes));
            }
            has_aggregates |= parameter.ty.is_aggregate();
        }
        self.summary.has_aggregates = has_aggregates || signature.aggregate_result().is_some();
        self.summary.allows_sibling_calls = !has_aggregates;
        self.summary.results = match results {
            Results::Pieces(_) => self.reserve(1, room(signature.results[0].ty)),
            Results::Spilled => self.reserve(1, 16),
            Results::Values(_) | Results::Memory => 0,
        };
        self.summary.parameter_copies = self.reserve(copies, copy_bytes);
        self.summary.parameter_copy_bytes = copy_bytes as i32;
        let is_by_address = |parameter: &Parameter| arguments.is_by_address(types, parameter.ty);
        // Whether or not there is a debugger to tell, since debugging information never changes the code.
        if environment.is_single_pass() && signature.parameters.iter().any(is_by_address) {
            let count = environment.function.parameters(Block::ENTRY).len();
            self.summary.parameter_addresses = Some(self.reserve(count as u64, 8));
        }
        arguments
    }

    /// Takes room for `count` things of `size` bytes, each aligned to that.
    fn reserve(&mut self, count: u64, size: u64) -> i32 {
        if count == 0 {
            return 0;
        }
        let start = self.locals_size.next_multiple_of(size);
        (self.locals_size, self.alignment) = (start + count * size, self.alignment.max(size as u32));
        start as i32
    }

    fn allow_for_call<C: CallingConvention>(
        &mut self,
        environment: &Environment<'_>,
        inst: Inst,
    ) -> Result<(), CodegenError> {
        let (call, register_bits) = (environment.function.data(inst), self.summary.register_bits);
        let (types, signature) = (&environment.module.types, environment.module.signature(call.signature()));
        require_convention::<C>(environment, signature)?;
        self.summary.returns_twice |= call.flags.has(Flags::RETURNS_TWICE);
        let arguments = Arguments::<C>::after(types, signature, register_bits);
        let (mut size, mut alignment) = (arguments.stack_size(), arguments.alignment);
        for copied in signature.parameters.iter().filter(|each| arguments.is_by_address(types, each.ty)) {
            if call.opcode == Opcode::TailCall {
                return Err(
                    environment.error_at(inst, format!("a tail call in C's convention cannot pass {}", copied.ty))
                );
            }
            place_copy(&mut size, types, copied.ty);
            alignment = alignment.max(types.alignment(copied.ty));
        }
        if call.opcode == Opcode::TailCall {
            // The arguments move up from here, and must not land on themselves.
            size = if size == 0 { 0 } else { 2 * size + 16 };
        } else {
            self.passes_pinned =
                !environment.module.is_host_code || environment.options.relocation_model == RelocationModel::Jit;
            // While the callee has popped its arguments, only a frame pointer finds this frame.
            self.has_frame_pointer |= size > 0 && signature.convention == Convention::Tail;
            if matches!(Results::of::<C>(types, signature, register_bits), Results::Spilled) {
                let (area, area_alignment) = spilled_area(types, signature, size);
                (size, alignment) = (area.end, alignment.max(area_alignment));
            }
        }
        self.outgoing_size = self.outgoing_size.max(size);
        self.alignment = self.alignment.max(if size == 0 { 0 } else { alignment });
        Ok(())
    }

    /// The offset of a slot that is in use.
    #[inline]
    pub fn slot(&self, slot: Slot) -> i32 {
        self.slots.offset(slot)
    }

    /// The offset of a slot, if it is in use.
    pub(crate) fn slot_if_used(&self, slot: Slot) -> Option<i32> {
        self.slots.offset_if_used(slot)
    }

    /// Where a variadic function keeps its argument registers.
    pub fn save_area(&self) -> i32 {
        self.save_area.expect("a function with `va_start` has a save area")
    }

    /// Where a function keeps one of the [registers that Windows has it keep](crate::convention::WindowsRegisters::kept).
    pub(crate) fn kept(&self, index: usize) -> i32 {
        self.kept_area + KEPT_BYTES as i32 * index as i32
    }

    /// Reads the function's inline assembly. `frame` is a register that slots can be named from.
    pub fn prepare_assembly<T: Constraints>(
        &mut self,
        environment: &Environment<'_>,
        plan: &Plan,
        registers: Registers,
        frame: PReg,
    ) -> Result<(), CodegenError> {
        let function = environment.function;
        let is_assembly =
            |&&inst: &&Inst| matches!(function.opcode(inst), Opcode::InlineAssembly | Opcode::PureAssembly);
        self.assembly.clear();
        let prelude = crate::assembly::Prelude::of::<T>(&environment.module.assembly);
        for &inst in plan.notable.iter().filter(is_assembly) {
            let statement = Statement::new::<T>(environment, inst, prelude.as_ref(), registers, frame);
            self.assembly
                .push(statement.map_err(|cause| environment.error_at(inst, format!("in inline assembly: {cause}")))?);
        }
        sort_by_number(&mut self.assembly, |statement| statement.inst.0);
        Ok(())
    }

    /// The registers that the allocators may use, given the frame pointer, the base pointer and the pinned register.
    pub fn registers<C: CallingConvention>(
        &self,
        classes: Classes,
        special: [PReg; 3],
        partly_saved: PartlySaved,
    ) -> Registers {
        let are_reserved = [self.has_frame_pointer, self.has_base_pointer, self.pins_register || self.passes_pinned];
        let reserved = special.into_iter().zip(are_reserved).filter(|&(_, is_reserved)| is_reserved);
        let callee_saved = reserved.fold(C::CALLEE_SAVED, |free, (register, _)| free.without(register));
        Registers { classes, allocatable: callee_saved | C::CALLER_SAVED, callee_saved, partly_saved }
    }

    /// The registers that the prologue saves, but for the frame pointer.
    #[inline]
    pub fn saved(&self, frame: Frame, base_pointer: PReg, pinned: PReg) -> RegSet {
        let saved = if self.has_base_pointer { frame.saved.with(base_pointer) } else { frame.saved };
        if self.sets_pinned { saved.with(pinned) } else { saved }
    }

    /// Places the areas, with this much scratch memory, and the spill slots at a multiple of `spill_alignment`.
    #[inline]
    pub fn areas(&self, frame: Frame, spill_alignment: i32, scratch: i32) -> Areas {
        let outgoing = align(self.outgoing_size as i32, spill_alignment.max(self.alignment as i32));
        let above_scratch = align(outgoing + scratch, spill_alignment);
        let locals = align(above_scratch + frame.spill_bytes.unwrap_or(0) as i32, self.alignment as i32);
        let end = locals + self.locals_size as i32;
        Areas {
            outgoing,
            spills: if frame.spill_bytes.is_some() { above_scratch } else { align(end, 16) },
            locals,
            end,
        }
    }

    /// Records each variable's home, for debuggers. `locate` gives a place as a register's DWARF number and an offset.
    pub fn place_variables<C: CallingConvention>(
        &self,
        environment: &Environment<'_>,
        compiled: &mut CompiledFunction,
        locate: impl Fn(Area, i32) -> (u16, i32),
    ) {
        if environment.function.homes.is_empty() {
            return;
        }
        let parameters = self.aggregate_parameters::<C>(environment);
        let has_result = environment.signature().aggregate_result().is_some();
        compiled.place_variables(environment.function, |memory, holding| {
            let (area, offset, holding) = match memory {
                HomeMemory::Slot(slot) => (Area::Locals, self.slots.offset_if_used(slot)?, holding),
                HomeMemory::Parameter(index) => match parameters[index as usize] {
                    // Only a single pass stores a parameter that no code reads.
                    Some((Area::Locals, _)) if !environment.is_single_pass() => return None,
                    Some((area, offset)) => (area, offset, holding),
                    None if holding != Holding::Object || (index == 0 && has_result) => return None,
                    None => (Area::Locals, self.summary.parameter_addresses? + 8 * index as i32, Holding::Address),
                },
            };
            Some((locate(area, offset), holding))
        });
    }

    /// For each of the entry block's parameters that is an aggregate in the frame, its place.
    fn aggregate_parameters<C: CallingConvention>(&self, environment: &Environment<'_>) -> Vec<Option<(Area, i32)>> {
        let (types, signature) = (&environment.module.types, environment.signature());
        let mut arguments = Arguments::<C>::before(types, signature, self.summary.register_bits);
        let mut copies = (self.summary.parameter_copies..).step_by(self.summary.parameter_copy_bytes as usize);
        let mut places = Vec::from_iter(signature.aggregate_result().map(|_| None));
        for (parameter, parts) in crate::select::own_parameters(environment) {
            let place = match arguments.next(types, parameter.ty) {
                _ if !parameter.ty.is_aggregate() || arguments.is_by_address(types, parameter.ty) => None,
                Passing::Stack(offset) => Some((Area::Incoming, offset as i32)),
                _ => copies.next().map(|offset| (Area::Locals, offset)),
            };
            places.extend(parts.iter().map(|_| place));
        }
        places
    }
}
