//! The routines that the system's unwinder calls for generated frames, and the way into it.

use super::unwinder::{self, Context, END_OF_STACK};
use crate::exceptions::{Fate, Handling, search};
use crate::frames::{self, Cursor, index};
use crate::os::Registers;
use luffer_object_emit::Exceptions;
use std::ffi::c_int;

type Personality = unsafe extern "C" fn(c_int, c_int, u64, *mut u64, Context) -> c_int;

const CLEANUP_PHASE: c_int = 2;
const INSTALL_CONTEXT: c_int = 7;
const CONTINUE_UNWIND: c_int = 8;

/// The personality routine that every entry names. It hands each frame to its own table's routine.
pub(crate) fn personality() -> u64 {
    unsafe extern "C" fn dispatch(version: c_int, actions: c_int, class: u64, it: *mut u64, frame: Context) -> c_int {
        // SAFETY: the frame is generated code's, and the arguments are the unwinder's.
        unsafe {
            match unwinder::_Unwind_GetLanguageSpecificData(frame) {
                0 => CONTINUE_UNWIND,
                table => {
                    let routine = Handling::before(table).routine();
                    std::mem::transmute::<usize, Personality>(routine)(version, actions, class, it, frame)
                }
            }
        }
    }
    dispatch as Personality as usize as u64
}

pub fn cleanup_routine() -> usize {
    clean_up as Personality as usize
}

/// Stands in for libgcc's routine for C, so that pads are entered by the unwinder that this is linked with.
unsafe extern "C" fn clean_up(_: c_int, actions: c_int, _: u64, exception: *mut u64, frame: Context) -> c_int {
    // SAFETY: the arguments are the unwinder's.
    unsafe {
        let (table, mut is_interrupted) = (unwinder::_Unwind_GetLanguageSpecificData(frame), 0);
        if actions & CLEANUP_PHASE == 0 || table == 0 {
            return CONTINUE_UNWIND;
        }
        let call = unwinder::_Unwind_GetIPInfo(frame, &mut is_interrupted) - usize::from(is_interrupted == 0);
        let Some(pad) = frames::landing_pad(table, unwinder::_Unwind_GetRegionStart(frame), call) else {
            return CONTINUE_UNWIND;
        };
        let [first, second] = crate::platform::frame_registers().pad_arguments;
        unwinder::_Unwind_SetGR(frame, first.into(), exception as usize);
        unwinder::_Unwind_SetGR(frame, second.into(), 0);
        unwinder::_Unwind_SetIP(frame, pad);
        INSTALL_CONTEXT
    }
}

/// Stands in for `_Unwind_RaiseException`. A language's exception that meets only generated frames needs no unwinder.
/// One that would leave a `try_call` finds no handler and becomes a trap, as otherwise Rust's `catch_unwind` around
/// `main` would claim it, and abort.
pub(crate) unsafe extern "C-unwind" fn raise(exception: *mut u64) -> c_int {
    type Land = unsafe extern "C" fn(&Registers, *mut u64) -> !;
    // SAFETY: an exception starts with its class and the function that frees it. The frames that a landing ends are
    // this one, which owns nothing, and generated ones with no pad.
    unsafe {
        if exception.read() == Exceptions::CLASS {
            match Cursor::here(|cursor| search(cursor)) {
                Fate::Lands(registers, land) => std::mem::transmute::<usize, Land>(land)(&registers, exception),
                Fate::Escapes => return END_OF_STACK,
                // Whoever catches it may call that function at any later time.
                Fate::Unknown => index::map_at(exception.add(1).read() as usize).iter().for_each(|it| it.0.escape()),
            }
        }
        unwinder::_Unwind_RaiseException(exception)
    }
}
