//! The JIT's side of `Roots`: generated code asks for one frame's references after another.

use super::{Cursor, Step};
use luffer_object_emit::root_walk;
use luffer_object_emit::unwind::{STACK_MAP_SIZE, read_stack_map};
use std::mem::MaybeUninit;

/// A walk in progress, in a slot of the function that makes it.
#[repr(C)]
pub(crate) struct Walk {
    /// Zero before the first frame.
    has_started: usize,
    /// The frame to look at next, and how the last step ended.
    next: MaybeUninit<(Cursor, Step)>,
}

const _: () = assert!(size_of::<Walk>() <= root_walk::STATE_SIZE as usize);

/// The address of the next frame's references, or zero at the stack's end, or [`root_walk::LOST`].
///
/// # Safety
/// All calls with one walk come from the same frame.
pub(crate) unsafe extern "C" fn next(walk: &mut Walk) -> isize {
    // SAFETY: the cursor leaves this function's frames before they end, as they have no stack maps. The rest last.
    unsafe {
        if std::mem::replace(&mut walk.has_started, 1) == 0 {
            return Cursor::here(|cursor| advance(walk.next.write((cursor.clone(), Step::Caller))));
        }
        advance(walk.next.assume_init_mut())
    }
}

unsafe fn advance((cursor, step): &mut (Cursor, Step)) -> isize {
    // SAFETY: the frames are live. A table of call sites is never the first thing in its mapping.
    unsafe {
        while *step == Step::Caller {
            let Some(entry) = cursor.entry() else { return lost(cursor, "has no unwind table") };
            let before = (entry.call_sites != 0).then(|| &*((entry.call_sites - STACK_MAP_SIZE) as *const _));
            let roots = match before.and_then(read_stack_map) {
                // Between calls, references are in registers.
                Some(_) if cursor.is_interrupted => return lost(cursor, "has references, and a signal interrupted it"),
                Some(map) => Some(cursor.registers[usize::from(map.register)] as isize + map.offset as isize),
                None => None,
            };
            *step = cursor.step(&entry);
            if let Some(roots) = roots {
                return roots;
            }
        }
    }
    if *step == Step::End { 0 } else { lost(cursor, "has unwind rules that lead nowhere") }
}

#[cold]
fn lost(cursor: &Cursor, fault: &str) -> isize {
    if !crate::trap::may_be_caught() {
        eprintln!("error: cannot find all roots: the frame at {:#x} {fault}", cursor.program_counter());
    }
    root_walk::LOST
}
