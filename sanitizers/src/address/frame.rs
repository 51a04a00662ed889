//! Moves the slots that could be misused into one frame, with red zones between them.
//!
//! ```text
//! | mark, description, function | first variable | red zone | second variable | red zone |
//! ```
//!
//! A variable with lifetime markers is poisoned outside its life. If the library is asked to find uses after a return,
//! it lends a frame that is not on the stack, which stays poisoned for a while afterwards.

use super::is_exit;
use super::shadow::{GRANULE, Run, Shadow};
use crate::Outcome;
use crate::editor::Editor;
use luffer_ir::{
    AssemblyRole, Block, Cfg, Condition, Definition, Flags, Function, HandleMap, Holding, Home, HomeMemory, I8, I32,
    I64, Inst, InstData, Module, Odds, Opcode, PTR, Slot, SlotData, Symbol, Value,
};
use std::fmt::Write;
use std::sync::Arc;

/// The shadow of each part of a frame, as the library reads it.
const LEFT: u8 = 0xf1;
const MIDDLE: u8 = 0xf2;
const RIGHT: u8 = 0xf3;
const RETURNED: u8 = 0xf5;
const OUT_OF_SCOPE: u8 = 0xf8;
/// The first word of a frame, while its function runs and afterwards.
const LIVE_MARK: u64 = 0x41b5_8ab3;
const RETIRED_MARK: u64 = 0x45e0_360e;
const HEADER: u64 = 32;
const LEAST_ALIGNMENT: u32 = 16;
/// The library lends frames of this size times a power of two, up to a limit. Each is aligned to at least this.
const SMALLEST_LENT: u64 = 64;
const LARGEST_CLASS: u32 = 10;
/// A frame up to this class is given back without a call.
const LARGEST_INLINE_CLASS: u32 = 3;

#[derive(Clone, Copy)]
struct Variable {
    slot: Slot,
    offset: u64,
    size: u64,
    is_scoped: bool,
}

struct Frame {
    variables: Vec<Variable>,
    /// Where each slot is among those.
    index_of: HandleMap<Slot, Option<usize>>,
    data: SlotData,
}

impl Variable {
    /// Its shadow, in or outside its life.
    fn runs(self, is_alive: bool) -> [Run; 2] {
        let (start, rest) = (self.offset / GRANULE, (self.size % GRANULE) as u8);
        let (whole, end) = (start + self.size / GRANULE, start + self.size.div_ceil(GRANULE));
        let [first, last] = if is_alive { [0, rest] } else { [OUT_OF_SCOPE; 2] };
        [Run { start, end: whole, value: first }, Run { start: whole, end, value: last }]
    }
}

/// A variable's size with its red zone, which grows with it, since a larger array is missed by more.
fn with_red_zone(size: u64) -> u64 {
    match size {
        0..=4 => 16,
        5..=16 => 32,
        17..=128 => size + 32,
        129..=512 => size + 64,
        513..=4096 => size + 128,
        _ => size.saturating_add(256),
    }
}

impl Frame {
    fn lay_out(editor: &Editor<'_>, guarded: &[Slot], insts: &[Inst]) -> Self {
        let function = &*editor.function;
        let mut frame = Self {
            variables: Vec::new(),
            index_of: HandleMap::filled(function.slots.len(), None),
            data: SlotData { size: HEADER, alignment: LEAST_ALIGNMENT },
        };
        for &slot in guarded {
            let (size, alignment) = (function.slots[slot].size, function.slots[slot].alignment.max(LEAST_ALIGNMENT));
            let offset = frame.data.size.next_multiple_of(alignment.into());
            frame.index_of[slot] = Some(frame.variables.len());
            frame.variables.push(Variable { slot, offset, size, is_scoped: false });
            // The back end refuses a frame long before this bound, which only keeps the sums from overflowing.
            frame.data.size = offset.saturating_add(with_red_zone(size)).min(luffer_ir::MAX_TYPE_SIZE);
            frame.data.alignment = frame.data.alignment.max(alignment);
        }
        frame.data.size = frame.data.size.next_multiple_of(HEADER);
        for &start in insts.iter().filter(|&&inst| function.opcode(inst) == Opcode::LifetimeStart) {
            if let Some(index) = function.marked_slot(start).and_then(|slot| frame.index_of[slot]) {
                frame.variables[index].is_scoped = true;
            }
        }
        frame
    }

    fn variable(&self, slot: Slot) -> Option<Variable> {
        self.index_of.get(slot)?.map(|index| self.variables[index])
    }

    /// The shadow when the function starts.
    fn first_runs(&self) -> Vec<Run> {
        let (mut runs, mut start) = (Vec::new(), 0);
        for variable in &self.variables {
            let value = if runs.is_empty() { LEFT } else { MIDDLE };
            let own = variable.runs(!variable.is_scoped);
            runs.extend([Run { start, end: own[0].start, value }, own[0], own[1]]);
            start = own[1].end;
        }
        runs.push(Run { start, end: self.data.size / GRANULE, value: RIGHT });
        runs
    }

    /// What reports go by: the number of variables, and each one's offset, size and name, which follows its length.
    fn description(&self, editor: &Editor<'_>) -> String {
        let mut names = vec![None; self.variables.len()];
        for (slot, name) in &editor.function.slot_names {
            self.index_of[*slot].inspect(|&index| names[index] = Some(&**name));
        }
        let mut text = self.variables.len().to_string();
        for (variable, name) in self.variables.iter().zip(&names) {
            let name = name.unwrap_or("<unnamed>");
            _ = write!(text, " {} {} {} {name}", variable.offset, variable.size.max(1), name.len());
        }
        text
    }

    /// The class of frame that the library may lend in its place. A function that may return twice keeps
    /// its own, since the library takes back the frames that a `longjmp` may have left. So does one whose assembly
    /// has operands in memory, which would each need a register.
    fn class(&self, editor: &Editor<'_>, insts: &[Inst]) -> Option<u32> {
        let mut all = insts.iter().map(|&inst| editor.function.data(inst));
        let class = self.data.size.div_ceil(SMALLEST_LENT).next_power_of_two().ilog2();
        let fits = class <= LARGEST_CLASS && u64::from(self.data.alignment) <= SMALLEST_LENT;
        let mut operands = editor.function.assembly.iter().flat_map(|assembly| &assembly.operands);
        let stays = all.any(|data| data.flags().has(Flags::RETURNS_TWICE))
            || operands.any(|it| it.role == AssemblyRole::Memory);
        (fits && !stays).then_some(class)
    }
}

/// A variable's name and line, as reports take them.
fn name_of(module: &Module, function: &Function, home: &Home) -> Option<Arc<str>> {
    let place = function.locations[home.variable];
    let name = &module.debug_items()[place.scope?].name;
    (home.holding == Holding::Object && !name.is_empty()).then(|| format!("{name}:{}", place.line).into())
}

/// Notes which variable each slot is, since the passes may forget where debuggers find them.
pub(crate) fn note_names(module: &mut Module, symbol: Symbol) {
    let Some(body) = module.body(symbol).filter(|body| body.slot_names.is_empty()) else { return };
    let named = |home: &Home| match home.memory {
        HomeMemory::Slot(slot) => Some((slot, name_of(module, body, home)?)),
        HomeMemory::Parameter(_) => None,
    };
    let names: Vec<_> = body.homes.iter().filter_map(named).collect();
    module.body_mut(symbol).expect("it was just seen").slot_names = names;
}

/// Gives each aggregate parameter a slot, since the caller's copy has no red zones.
pub(super) fn copy_aggregate_parameters(editor: &mut Editor<'_>) {
    let (start, module) = (editor.start_of(Block::ENTRY), &*editor.module);
    let (parameters, function) = (&module.signature(editor.function.signature).parameters, &mut *editor.function);
    let mut copies = Vec::new();
    let first = function.parameters(Block::ENTRY).len() - parameters.len();
    for (index, parameter) in (first..).zip(parameters).filter(|(_, parameter)| parameter.ty.is_aggregate()) {
        let (size, alignment) = (module.types.size(parameter.ty), module.types.alignment(parameter.ty));
        let slot = function.slots.push(SlotData { size, alignment });
        copies.push((function.parameters(Block::ENTRY)[index], function.slot_address(slot, 0), size));
        if let Some(place) = function.homes.iter().position(|home| home.memory == HomeMemory::Parameter(index as u32)) {
            function.homes[place].memory = HomeMemory::Slot(slot);
            let name = name_of(module, function, &function.homes[place]);
            function.slot_names.extend(name.map(|name| (slot, name)));
        }
    }
    if copies.is_empty() {
        return;
    }
    for inst in (0..function.inst_count() as u32).map(Inst).filter(|&inst| function.is_placed(inst)).collect::<Vec<_>>()
    {
        function.map_uses(inst, |_, value| copies.iter().find(|copy| copy.0 == value).map_or(value, |copy| copy.1));
    }
    copies.into_iter().for_each(|(from, to, size)| editor.before(start).copy(to, from, size));
}

pub(super) fn guard(
    editor: &mut Editor<'_>,
    shadow: Shadow,
    guarded: &[Slot],
    insts: &[Inst],
    keeps_variables: bool,
) -> Outcome<()> {
    if guarded.is_empty() {
        return Ok(());
    }
    let frame = Frame::lay_out(editor, guarded, insts);
    let (class, description) = (frame.class(editor, insts), frame.description(editor));
    let slot = editor.function.slots.push(frame.data);
    let (on_stack, start) = (editor.function.slot_address(slot, 0), editor.start_of(Block::ENTRY));
    let base = class.map_or(Ok(on_stack), |class| borrow(editor, start, on_stack, class, frame.data.size))?;
    let description = editor.module.string(description);
    let [description, function] = [description, editor.function.symbol].map(|it| editor.function.symbol_address(it, 0));
    for (offset, word) in (0..).step_by(8).zip([editor.word(LIVE_MARK), description, function]) {
        editor.before(start).store(base, offset, word);
    }
    shadow.write(editor, start, base, &frame.first_runs(), true)?;
    move_homes(editor, &frame, start, keeps_variables);
    for &inst in insts {
        if let Some(variable) = editor.function.marked_slot(inst).and_then(|slot| frame.variable(slot)) {
            if variable.is_scoped {
                let runs = variable.runs(editor.function.opcode(inst) == Opcode::LifetimeStart);
                shadow.write(editor, inst, base, &runs, false)?;
            }
            editor.function.remove(inst);
        } else if is_exit(editor, inst) {
            leave(editor, shadow, inst, [base, on_stack], class, frame.data.size)?;
        }
    }
    move_addresses(editor, &frame, base);
    Ok(())
}

/// The address of a frame that the library lends, if it is asked to and has one, and otherwise `on_stack`.
fn borrow(editor: &mut Editor<'_>, start: Inst, on_stack: Value, class: u32, size: u64) -> Outcome<Value> {
    const SWITCH: &str = "__asan_option_detect_stack_use_after_return";
    let switch = editor.module.lookup(SWITCH).map_or_else(|| editor.module.declare_global(SWITCH, I32), Ok)?;
    let (head, size) = (editor.function.block_of(start), editor.word(size));
    let mut cursor = editor.before(start);
    let (switch, zero) = (cursor.function.symbol_address(switch, 0), cursor.function.int(I32, 0));
    let switch = cursor.load(I32, switch, 0);
    let is_on = cursor.compare(Condition::NotEqual, switch, zero);
    let jump = editor.detour(start, is_on, Odds::UNKNOWN);
    let call = editor.call(jump, &format!("__asan_stack_malloc_{class}"), &[size], &[PTR])?;
    let mut cursor = editor.before(jump);
    let (lent, null) = (cursor.function.result(call), cursor.function.constant(PTR, 0));
    let is_lent = cursor.compare(Condition::NotEqual, lent, null);
    let chosen = cursor.value(InstData::new(Opcode::Select, &[is_lent, lent, on_stack]), PTR);
    let function = &mut *editor.function;
    function.append_edge_arguments(function.block_of(jump), 0, &[chosen]);
    function.append_edge_arguments(head, 1, &[on_stack]);
    Ok(function.add_parameter(function.block_of(start), PTR))
}

/// Cleans the stack before an exit, or poisons a lent frame and gives it back.
fn leave(
    editor: &mut Editor<'_>,
    shadow: Shadow,
    exit: Inst,
    [base, on_stack]: [Value; 2],
    class: Option<u32>,
    size: u64,
) -> Outcome<()> {
    let (mark, all) = (editor.word(RETIRED_MARK), |size, value| [Run { start: 0, end: size / GRANULE, value }]);
    editor.before(exit).store(base, 0, mark);
    let Some(class) = class else { return shadow.write(editor, exit, base, &all(size, 0), false) };
    let is_lent = editor.before(exit).compare(Condition::NotEqual, base, on_stack);
    let [lent, own] = editor.fork(exit, is_lent);
    shadow.write(editor, own, base, &all(size, 0), false)?;
    if class > LARGEST_INLINE_CLASS {
        let size = editor.word(size);
        return editor.call(lent, &format!("__asan_stack_free_{class}"), &[base, size], &[]).map(drop);
    }
    shadow.write(editor, lent, base, &all(SMALLEST_LENT << class, RETURNED), false)?;
    // A lent frame's last word points to the byte that says that it is in use.
    let mut cursor = editor.before(lent);
    let (in_use, no) = (cursor.load(PTR, base, (SMALLEST_LENT << class) as u32 - 8), cursor.function.int(I8, 0));
    cursor.store(in_use, 0, no);
    Ok(())
}

/// A debugger finds a variable that has moved through a slot that holds its address.
fn move_homes(editor: &mut Editor<'_>, frame: &Frame, start: Inst, keeps_variables: bool) {
    let mut keep = |variable: &Variable| {
        let slot = editor.function.slots.push(SlotData { size: 8, alignment: 8 });
        let [to, address] = [slot, variable.slot].map(|slot| editor.function.slot_address(slot, 0));
        editor.before(start).store(to, 0, address);
        slot
    };
    let pointers: Vec<Slot> = frame.variables.iter().filter(|_| keeps_variables).map(&mut keep).collect();
    editor.function.homes.retain_mut(|home| {
        let HomeMemory::Slot(slot) = home.memory else { return true };
        let Some(index) = frame.index_of[slot] else { return true };
        let pointer = pointers.get(index).filter(|_| home.holding == Holding::Object);
        pointer
            .map(|&slot| *home = Home { holding: Holding::Address, memory: HomeMemory::Slot(slot), ..*home })
            .is_some()
    });
}

/// Makes each address in a variable an offset from `base`.
fn move_addresses(editor: &mut Editor<'_>, frame: &Frame, base: Value) {
    let function = &mut *editor.function;
    let offset_of = |function: &Function, address| match function.definition(address) {
        Definition::Slot(slot, offset) => frame.variable(slot).map(|it| offset.wrapping_add(it.offset as i64)),
        _ => None,
    };
    let insts: Vec<Inst> = Cfg::new(function).order().iter().flat_map(|&block| function.insts(block)).collect();
    for inst in insts {
        let data = *function.data(inst);
        if matches!(data.opcode, Opcode::Load | Opcode::Store)
            && let Some(offset) = offset_of(function, data.operand(0))
            && let Ok(offset) = i32::try_from(offset.wrapping_add(data.offset().into()))
        {
            *function.data_mut(inst) = data.with_immediate(offset as u32);
            function.data_mut(inst).set_operand(0, base);
        }
        function.map_uses(inst, |function, value| match (offset_of(function, value), function.definition(base)) {
            (None, _) => value,
            (Some(offset), Definition::Slot(slot, _)) => function.slot_address(slot, offset),
            (Some(offset), _) => {
                let sum = InstData::new(Opcode::PtrAdd, &[base, function.int(I64, offset)]);
                function.emit_before(inst, sum, PTR)
            }
        });
    }
}
