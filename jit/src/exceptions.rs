//! Which routine handles each frame's exceptions, and the search for the pad of a language's own.

use crate::frames::{self, Cursor, Step, index};
use crate::os::{self, Registers};

/// A table of call sites follows its [`Handling`], which takes this many bytes.
pub(crate) const CALL_SITES_PREFIX: usize = 8;

/// The address of a table's personality routine, with the top bit set if that is the one of [`Exceptions`](luffer_object_emit::Exceptions).
#[derive(Clone, Copy)]
pub(crate) struct Handling(pub usize);

impl Handling {
    const CATCHES_OWN: usize = 1 << (usize::BITS - 1);

    /// For pads that catch the language's exceptions.
    pub fn own(routine: usize) -> Self {
        Self(routine | Self::CATCHES_OWN)
    }

    /// For pads that are all cleanups.
    pub fn cleanups() -> Self {
        Self(os::cleanup_routine())
    }

    pub fn routine(self) -> usize {
        self.0 & !Self::CATCHES_OWN
    }

    /// # Safety
    /// There is a table of generated code at the address.
    pub unsafe fn before(table: usize) -> Self {
        // SAFETY: the linker puts this before every table.
        Self(unsafe { ((table - CALL_SITES_PREFIX) as *const usize).read_unaligned() })
    }
}

/// What becomes of a language's exception.
#[allow(clippy::large_enum_variant, reason = "a throw allocates nothing")]
pub(crate) enum Fate {
    /// It goes straight to a pad, with these registers, by way of this landing routine.
    Lands(Registers, usize),
    /// It would leave the innermost `try_call`.
    Escapes,
    /// The host or another personality routine has a say.
    Unknown,
}

/// Looks through the innermost run of generated frames.
pub(crate) unsafe fn search(cursor: &mut Cursor) -> Fate {
    let (mut is_inside, mut is_direct) = (false, true);
    // SAFETY: the frames are live, and so is their code.
    unsafe {
        while let Some(entry) = cursor.entry() {
            let call = cursor.instruction();
            if index::is_generated(call) {
                is_inside = true;
                let table = Some(entry.call_sites).filter(|&table| table != 0);
                let is_own = table.is_some_and(|table| Handling::before(table).0 & Handling::CATCHES_OWN != 0);
                let is_cleanup = table.is_some_and(|table| Handling::before(table).0 == Handling::cleanups().0);
                match table.and_then(|table| frames::landing_pad(table, entry.start, call)) {
                    Some(pad) if is_own && is_direct => {
                        let Some(land) = index::map_at(call).and_then(|(map, _)| map.landing) else { break };
                        cursor.registers[usize::from(crate::platform::frame_registers().program_counter)] = pad;
                        return Fate::Lands(cursor.registers, land.get());
                    }
                    Some(_) if is_cleanup => is_direct = false,
                    Some(_) => break,
                    None => {}
                }
            } else if is_inside {
                return if crate::trap::catch_of(cursor, &entry).is_some() { Fate::Escapes } else { Fate::Unknown };
            }
            if cursor.step(&entry) != Step::Caller {
                break;
            }
        }
    }
    Fate::Unknown
}
