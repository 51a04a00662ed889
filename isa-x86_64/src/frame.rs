//! The stack frame: what goes in it, and where.
//!
//! ```text
//! incoming stack arguments
//! return address
//! rbp, if it is the frame pointer
//! callee-saved registers
//! locals: slots, copies of arguments, the result area, a variadic function's registers
//! spill slots
//! scratch memory for x87 operations
//! outgoing stack arguments                <- rsp
//! ```
//!
//! A [`FramePlan`] places the locals before selection. A [`FrameLayout`] adds what selection and allocation found.
//! At `-O0` the spill slots go above the locals instead, so that no offset depends on how many there will be.

use crate::abi::{Arguments, CALLEE_SAVED, CALLER_SAVED, HIGH_VECTORS, K0, MASKS, SAVE_AREA, SystemV};
use crate::encode::{Mem, Reg};
use crate::inline_asm::AtAndT;
use crate::inst::{CLASSES, allocated};
use luffer_codegen::assembly::Statement;
use luffer_codegen::convention::{Passing, Results, spilled_area};
use luffer_codegen::select::Plan;
use luffer_codegen::{CodegenError, Environment, Frame, PartlySaved, RegSet, Registers, RelocationModel, Slots};
use luffer_ir::{Cfg, Convention, Feature, Features, Flags, InstData, Opcode, Slot, Value};

/// The most bytes of locals and stack arguments. It leaves room for spill slots and displacements in 32 bits.
const MAX_FRAME: u64 = 1 << 30;
/// The bytes below the stack pointer that a function which calls nothing may use.
const RED_ZONE: i32 = 128;
const SCRATCH: i32 = 32;
/// A function with more wide vectors than this may well spill some, so it keeps `rbp` free to align their slots.
const FEW_WIDE_VECTORS: usize = 64;
/// The stack never moves further than this without touching memory, so that it cannot jump over a guard page.
pub(crate) const PAGE: i32 = 4096;
/// Points at the locals when neither the stack pointer nor the frame pointer is at a known distance from them.
pub(crate) const BASE_POINTER: Reg = Reg::R14;
/// Holds the pointer of a module that pins a register.
pub(crate) const PINNED: Reg = Reg::R15;

/// What selection found that a function needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub calls: bool,
    pub scratch: bool,
}

/// The part of a frame that is known before selection. Offsets count from the start of the locals.
#[derive(Default)]
pub(crate) struct FramePlan {
    slots: Slots,
    /// Where an aggregate result is put together, or where the address of spilled results is kept.
    pub results: i32,
    /// Where aggregates that arrive in registers are stored, and the room for each.
    pub parameter_copies: i32,
    pub parameter_copy_bytes: i32,
    pub register_bits: u32,
    /// Some value is a vector of more than 128 bits.
    pub has_wide_vectors: bool,
    /// The registers that the processor lacks, or that the function does without.
    unused: RegSet,
    spares_frame_pointer: bool,
    pub save_area: Option<i32>,
    locals_size: u64,
    outgoing_size: u64,
    alignment: u32,
    /// How many bytes of stack arguments the function pops.
    pub popped: i32,
    /// How many bytes of stack arguments it gets, without their padding.
    pub incoming: i32,
    pub has_c_convention: bool,
    /// The stack pointer moves after the prologue.
    is_dynamic: bool,
    has_frame_pointer: bool,
    pub has_base_pointer: bool,
    /// Some parameter or the result is an aggregate.
    pub has_aggregates: bool,
    pub returns_twice: bool,
    pins_register: bool,
    /// It makes a call, and the callee may read what its caller pinned.
    passes_pinned: bool,
    sets_pinned: bool,
    pub allows_sibling_calls: bool,
    /// The stack may be misaligned on entry.
    pub realigns: bool,
    has_red_zone: bool,
    /// Each statement of inline assembly, by its instruction.
    pub assembly: Vec<Statement>,
}

impl FramePlan {
    pub fn compute(
        &mut self,
        environment: &Environment<'_>,
        features: Features,
        cfg: &Cfg,
        plan: &Plan,
    ) -> Result<(), CodegenError> {
        let (types, signature) = (&environment.module.types, environment.signature());
        *self = FramePlan { slots: std::mem::take(&mut self.slots), alignment: 8, ..FramePlan::default() };
        self.pins_register = environment.module.pins_register;
        let attributes = environment.module.symbol(environment.function.symbol).attributes();
        (self.realigns, self.has_red_zone) = (attributes.realign_stack, !attributes.no_red_zone);
        self.register_bits = features.register_bits();
        let (mut is_variadic, mut names_frame, mut has_assembly) = (false, false, false);
        for &inst in &plan.notable {
            let data = environment.function.data(inst);
            names_frame |= !data.opcode.is_call();
            match data.opcode {
                Opcode::Call | Opcode::TryCall | Opcode::TailCall => self.allow_for_call(environment, data),
                Opcode::Alloca | Opcode::StackRestore => self.is_dynamic = true,
                Opcode::FrameAddress => self.has_frame_pointer = true,
                // A stack map needs the slot at a fixed distance from a callee-saved register, as `alloca` does.
                Opcode::Roots => self.is_dynamic = true,
                Opcode::SetPinned => self.sets_pinned = true,
                Opcode::VaStart => is_variadic = true,
                Opcode::InlineAssembly | Opcode::PureAssembly => has_assembly = true,
                _ => {}
            }
        }
        self.choose_registers(environment, features, has_assembly);

        let results = Results::of::<SystemV>(types, signature, self.register_bits);
        let mut arguments = Arguments::new(signature, results.in_memory(), self.register_bits);
        let (mut copies, mut copy_bytes, mut has_aggregates) = (0, 16, false);
        for parameter in &signature.parameters {
            if matches!(arguments.next(types, parameter.ty), Passing::Pieces(_)) && parameter.ty.is_aggregate() {
                (copies, copy_bytes) = (copies + 1, types.size(parameter.ty).max(copy_bytes));
            }
            has_aggregates |= parameter.ty.is_aggregate();
        }
        self.has_aggregates = has_aggregates || signature.aggregate_result().is_some();
        self.results = match results {
            Results::Pieces(_) => self.reserve(1, types.size(signature.results[0].ty).max(16)),
            Results::Spilled => self.reserve(1, 16),
            Results::Values(_) | Results::Memory => 0,
        };
        (self.parameter_copies, self.parameter_copy_bytes) = (self.reserve(copies, copy_bytes), copy_bytes as i32);
        self.save_area = is_variadic.then(|| self.reserve(SAVE_AREA as u64 / 16, 16));
        let shares = !environment.is_single_pass() && !self.returns_twice;
        self.slots.find_used(environment.function, |value| plan.is_used(value));
        let lifetimes = if shares { &plan.lifetimes[..] } else { &[] };
        let (end, alignment) = self.slots.place(environment.function, cfg, lifetimes, self.locals_size);
        (self.locals_size, self.alignment) = (end, self.alignment.max(alignment));

        let padding = 4 * u64::from(self.alignment);
        if self.locals_size + self.outgoing_size + arguments.stack + padding > MAX_FRAME {
            return Err(environment.error(format!("the stack frame is larger than the limit of {MAX_FRAME} bytes")));
        }
        (self.incoming, self.has_c_convention) = (arguments.stack as i32, signature.convention != Convention::Tail);
        self.popped = if signature.convention == Convention::Tail { arguments.stack_size() as i32 } else { 0 };
        if self.realigns {
            self.alignment = self.alignment.max(16);
        }
        let is_unmeasured = self.realigns || self.alignment > 16 || environment.is_single_pass();
        self.has_frame_pointer |= self.is_dynamic || is_unmeasured || environment.options.frame_pointers;
        self.has_base_pointer = self.is_dynamic && is_unmeasured;
        // Assembly that needs the register gets it, where the module pins none itself.
        self.prepare_assembly(environment, plan).or_else(|_| {
            (self.passes_pinned, self.spares_frame_pointer) = (false, false);
            self.prepare_assembly(environment, plan)
        })?;
        self.allows_sibling_calls = attributes.sibling_calls
            && !(environment.is_single_pass() || self.realigns || names_frame || has_aggregates || self.returns_twice)
            && self.slots.is_empty()
            && self.locals_size == 0
            && !results.in_memory()
            && self.has_c_convention;
        Ok(())
    }

    /// Scalar code does without the vector registers that only the longest encoding can name.
    fn choose_registers(&mut self, environment: &Environment<'_>, features: Features, has_assembly: bool) {
        let function = environment.function;
        let values = (0..if features.has(Feature::Avx) { function.value_count() as u32 } else { 0 }).map(Value);
        let wide_vectors = values.filter(|&value| function.type_of(value).cells() > 1).count();
        (self.has_wide_vectors, self.spares_frame_pointer) = (wide_vectors > 0, wide_vectors > FEW_WIDE_VECTORS);
        self.unused = match features.has(Feature::Avx512f) {
            true if features.has_avx512() && (self.has_wide_vectors || has_assembly) => K0,
            true => K0 | HIGH_VECTORS,
            false => K0 | HIGH_VECTORS | MASKS,
        };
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

    fn allow_for_call(&mut self, environment: &Environment<'_>, call: &InstData) {
        let (types, signature) = (&environment.module.types, environment.module.signature(call.signature()));
        self.returns_twice |= call.flags.has(Flags::RETURNS_TWICE);
        let arguments = Arguments::after(types, signature, self.register_bits);
        let (mut size, mut alignment) = (arguments.stack_size(), arguments.alignment);
        if call.opcode == Opcode::TailCall {
            // The arguments move up from here, and must not land on themselves.
            size = if size == 0 { 0 } else { 2 * size + 16 };
        } else {
            self.passes_pinned =
                !environment.module.is_host_code || environment.options.relocation_model == RelocationModel::Jit;
            // While the callee has popped its arguments, only a frame pointer finds this frame.
            self.has_frame_pointer |= size > 0 && signature.convention == Convention::Tail;
            if matches!(Results::of::<SystemV>(types, signature, self.register_bits), Results::Spilled) {
                let (area, area_alignment) = spilled_area(types, signature, size);
                (size, alignment) = (area.end, alignment.max(area_alignment));
            }
        }
        self.outgoing_size = self.outgoing_size.max(size);
        self.alignment = self.alignment.max(if size == 0 { 0 } else { alignment });
    }

    #[inline]
    pub fn slot(&self, slot: Slot) -> i32 {
        self.slots.offset(slot)
    }

    pub fn slot_if_used(&self, slot: Slot) -> Option<i32> {
        self.slots.offset_if_used(slot)
    }

    fn prepare_assembly(&mut self, environment: &Environment<'_>, plan: &Plan) -> Result<(), CodegenError> {
        let (function, registers) = (environment.function, self.registers());
        self.assembly.clear();
        let is_assembly =
            |&&inst: &&luffer_ir::Inst| matches!(function.opcode(inst), Opcode::InlineAssembly | Opcode::PureAssembly);
        for &inst in plan.notable.iter().filter(is_assembly) {
            let statement = Statement::new::<AtAndT>(function, inst, registers, allocated(Reg::RSP));
            self.assembly
                .push(statement.map_err(|cause| environment.error_at(inst, format!("in inline assembly: {cause}")))?);
        }
        self.assembly.sort_by_key(|statement| statement.inst);
        Ok(())
    }

    /// The registers that the allocators may use.
    pub fn registers(&self) -> Registers {
        let is_pinned = self.pins_register || self.passes_pinned;
        let reserved = [
            (self.has_frame_pointer || self.spares_frame_pointer, Reg::RBP),
            (self.has_base_pointer, BASE_POINTER),
            (is_pinned, PINNED),
        ];
        let callee_saved =
            reserved.into_iter().fold(
                CALLEE_SAVED,
                |free, (is_reserved, register)| if is_reserved { free.without(allocated(register)) } else { free },
            );
        Registers {
            classes: CLASSES,
            allocatable: callee_saved | (CALLER_SAVED - self.unused),
            callee_saved,
            partly_saved: PartlySaved::NONE,
        }
    }

    /// Completes the frame.
    pub fn layout(&self, needs: Needs, frame: Frame) -> FrameLayout {
        let saved = if self.has_base_pointer { frame.saved.with(allocated(BASE_POINTER)) } else { frame.saved };
        let saved = if self.sets_pinned { saved.with(allocated(PINNED)) } else { saved };
        let spill_bytes = frame.spill_bytes.unwrap_or(0) as i32;
        let is_aligned = needs.calls || needs.scratch || self.is_dynamic || frame.spill_alignment >= 16;
        // Wide spill slots are aligned where that takes no register that is in use.
        let aligns_spills = frame.spill_alignment > 16 && !self.is_dynamic && !saved.contains(allocated(Reg::RBP));
        let has_frame_pointer = self.has_frame_pointer || aligns_spills;
        let spill_alignment = if aligns_spills { frame.spill_alignment } else { 8 << u32::from(is_aligned) };
        let alignment = self.alignment.max(spill_alignment) as i32;
        let outgoing = align(self.outgoing_size as i32, alignment);
        let above_scratch = align(outgoing + if needs.scratch { SCRATCH } else { 0 }, spill_alignment as i32);
        let locals = align(above_scratch + spill_bytes, self.alignment as i32);
        let above_locals = locals + self.locals_size as i32;
        let spills = if frame.spill_bytes.is_some() { above_scratch } else { align(above_locals, 16) };

        let pushed = 8 * (1 + i32::from(has_frame_pointer) + saved.len() as i32);
        let mut layout =
            FrameLayout { saved, has_frame_pointer, pushed, alignment, outgoing, ..FrameLayout::default() };
        let size = layout.size_for(above_locals);
        let is_leaf = !needs.calls && !self.is_dynamic && outgoing == 0 && alignment <= 16 && !self.realigns;
        // A frame that needs probes has no red zone, which would reach below the last of them.
        let uses_red_zone = is_leaf && self.has_red_zone && size < PAGE;
        layout.size = if uses_red_zone { (size - RED_ZONE).max(0) } else { size };
        let bottom = match () {
            () if self.has_base_pointer => Mem::at(BASE_POINTER, 0),
            () if self.is_dynamic => Mem::at(Reg::RBP, 16 - pushed - size),
            () => Mem::at(Reg::RSP, layout.size - size),
        };
        (layout.scratch, layout.spills, layout.locals) =
            (bottom.offset(outgoing), bottom.offset(spills), bottom.offset(locals));
        layout
    }
}

pub(crate) fn align(offset: i32, alignment: i32) -> i32 {
    (offset + alignment - 1) & -alignment
}

/// Where everything is once the prologue has run.
pub(crate) struct FrameLayout {
    /// The registers that are pushed, but for the frame pointer.
    pub saved: RegSet,
    pub has_frame_pointer: bool,
    /// The bytes of the return address and of everything pushed.
    pub pushed: i32,
    /// How far the prologue moves the stack pointer below that, before any alignment above 16.
    pub size: i32,
    pub alignment: i32,
    /// The size of the area for stack arguments.
    pub outgoing: i32,
    pub scratch: Mem,
    pub spills: Mem,
    pub locals: Mem,
}

impl Default for FrameLayout {
    fn default() -> FrameLayout {
        let top = Mem::at(Reg::RSP, 0);
        FrameLayout {
            saved: RegSet::EMPTY,
            has_frame_pointer: false,
            pushed: 8,
            size: 0,
            alignment: 8,
            outgoing: 0,
            scratch: top,
            spills: top,
            locals: top,
        }
    }
}

impl FrameLayout {
    /// The size that holds `contents` bytes and leaves the stack pointer aligned.
    pub fn size_for(&self, contents: i32) -> i32 {
        align(contents + self.pushed, self.alignment.min(16)) - self.pushed
    }
}
