//! Entries: fixed addresses for functions whose code changes, because they are redefined or compiled late.
//!
//! An entry is a unit of two stubs and a [`Cell`]. The first stub, which is the function's address, jumps to wherever
//! the cell says. While there is no code, that is the second, which keeps the call's arguments and asks [`resolve`].

use crate::code_map::CodeMapBuilder;
use crate::engine::Shared;
use crate::interface::Kind;
use crate::memory::{Block, Class};
use crate::state::State;
use crate::tiers::Deferred;
use crate::unit::{Definition, Place, Unit, UnitId};
use crate::{JitError, thread};
use luffer_codegen::FrameRecord;
use luffer_ir::{Symbol, TrapCode};
use luffer_object_emit::unwind::SlotRules;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};

pub(crate) struct Entry {
    /// The units that it holds a reference to: the current definition, or every compilation of a deferred function.
    pub bodies: Vec<UnitId>,
    /// The function to compile at the first call.
    pub deferred: Option<Deferred>,
}

/// An entry's writable data.
#[repr(C)]
pub(crate) struct Cell {
    target: AtomicUsize,
    /// Quick code counts this down.
    pub heat: AtomicI64,
    shared: *const Shared,
    pub entry: UnitId,
    /// The second stub.
    stand_in: usize,
}

impl Cell {
    pub fn shared(&self) -> &Shared {
        // SAFETY: an engine outlives its memory, which holds the cell.
        unsafe { &*self.shared }
    }

    /// Sends later calls to this address.
    pub fn point_at(&self, address: usize) {
        self.target.store(address, SeqCst);
    }

    pub fn target(&self) -> Option<usize> {
        Some(self.target.load(SeqCst)).filter(|&target| target != self.stand_in)
    }
}

/// An entry's cell.
pub(crate) fn cell(state: &State, entry: UnitId) -> &Cell {
    assert!(state[entry].entry().is_some());
    // SAFETY: an entry's data is its cell.
    unsafe { &*(state[entry].data.start as *const Cell) }
}

/// The addresses of the code that all entries share.
#[derive(Clone, Copy)]
pub(crate) struct Routines {
    lazy: usize,
    /// Traps with [`TrapCode::MISSING_FUNCTION`].
    missing: usize,
}

/// A slot of code that `write` fills, given its bytes and its address.
fn write_code(
    state: &mut State,
    size: usize,
    frame: &[FrameRecord],
    write: impl FnOnce(&mut [u8], usize),
) -> Result<Block, JitError> {
    let mut rules = SlotRules::default();
    rules.add(0, frame, u32::MAX);
    let block = state.heap.code_slot(Class::fitting(size as u64, 16, rules.size()).expect("stubs are small"))?;
    match state.heap.write_slot(&block, &rules, None) {
        Ok(bytes) => write(bytes, block.start),
        Err(error) => {
            // SAFETY: the block is new.
            unsafe { state.heap.free(block) };
            return Err(error);
        }
    }
    state.heap.finish_slot(&block);
    Ok(block)
}

fn routines(shared: &Shared, state: &mut State) -> Result<Routines, JitError> {
    if let Some(routines) = state.routines {
        return Ok(routines);
    }
    let routine = shared.platform.lazy_routine(resolve as *const () as u64);
    let code = [&routine.bytes[..], shared.platform.trap_instruction()].concat();
    let text = write_code(state, code.len(), &routine.frame, |bytes, _| bytes[..code.len()].copy_from_slice(&code))?;
    let routines = Routines { lazy: text.start, missing: text.start + routine.bytes.len() };
    let mut map = CodeMapBuilder::default();
    map.add_trap(routine.bytes.len() as u32, TrapCode::MISSING_FUNCTION);
    // The engine's own code is no part of what was loaded.
    let size = text.size;
    state.add(Unit { text, map: map.finish(), ..Unit::default() });
    state.code_bytes -= size;
    Ok(*state.routines.insert(routines))
}

/// Makes an entry with no code behind it, and gives the caller its one reference. Its address is its text's start.
pub(crate) fn create(
    shared: &Shared,
    state: &mut State,
    name: &str,
    kind: Kind,
    deferred: Option<Deferred>,
) -> Result<UnitId, JitError> {
    let (platform, routines) = (shared.platform, routines(shared, state)?);
    let data = state.heap.data(size_of::<Cell>() as u64, align_of::<Cell>() as u32)?;
    let (cell, second) = (data.start, platform.jump_size());
    let written = write_code(state, second + platform.lazy_entry_size(), &[], |bytes, start| {
        platform.write_jump(bytes, cell as i64 - start as i64);
        platform.write_lazy_entry(&mut bytes[second..], cell as u64, routines.lazy as i64 - (start + second) as i64);
    });
    let text = match written {
        Ok(text) => text,
        Err(error) => {
            // SAFETY: the block is new.
            unsafe { state.heap.free(data) };
            return Err(error);
        }
    };
    let (mut map, stand_in) = (CodeMapBuilder::default(), text.start + second);
    let definition =
        Definition { symbol: Symbol(0), name: map.add_name(name), place: Place::Address(text.start), kind };
    let mut unit = Unit { text, data, definitions: [definition].into(), map: map.finish(), ..Unit::default() };
    unit.extra().entry = Some(Entry { bodies: Vec::new(), deferred });
    let entry = state.add(unit);
    // SAFETY: the block has a cell's size and alignment, and nothing has its address yet.
    unsafe { (cell as *mut Cell).write(Cell { target: stand_in.into(), heat: 0.into(), shared, entry, stand_in }) };
    Ok(entry)
}

/// The units that an entry refers to.
pub(crate) fn bodies(state: &mut State, entry: UnitId) -> &mut Vec<UnitId> {
    &mut state[entry].extra().entry.as_mut().expect("the unit is an entry").bodies
}

/// Sends a redefinable function's later calls to an address in `unit`.
pub(crate) fn replace(state: &mut State, entry: UnitId, unit: UnitId, address: usize) {
    cell(state, entry).point_at(address);
    retire_body(state, entry);
    let unit = state.retain(unit);
    bodies(state, entry).push(unit);
}

/// Leaves a redefinable function with no code, if the unit is one.
pub(crate) fn clear(state: &mut State, unit: UnitId) {
    if state[unit].entry().is_some() {
        let cell = cell(state, unit);
        cell.point_at(cell.stand_in);
        retire_body(state, unit);
    }
}

fn retire_body(state: &mut State, entry: UnitId) {
    if let Some(old) = bodies(state, entry).pop() {
        state.retired.push_back((thread::end_epoch(), old));
    }
}

/// Where a call of a function with no code goes on: to its code, which this compiles, or to a trap.
extern "C-unwind" fn resolve(cell: &Cell) -> usize {
    crate::host::keeping_errno(|| {
        let state = cell.shared().state.lock();
        let unit = &state[cell.entry];
        let deferred = unit.entry().and_then(|entry| entry.deferred.clone());
        let (name, routines) = (unit.map.name(unit.definitions[0].name).to_owned(), state.routines);
        drop(state);
        let outcome = match deferred {
            Some(deferred) => (deferred.source.compile_first)(cell, &deferred).map_err(|error| error.to_string()),
            None => Err("it was removed".into()),
        };
        outcome.unwrap_or_else(|cause| {
            if crate::trap::catcher().is_none() {
                eprintln!("error: cannot call `{name}`: {cause}");
            }
            thread::with(|thread| thread.missing.set(Some((name, cause))));
            routines.expect("an entry was made after the routines").missing
        })
    })
}
