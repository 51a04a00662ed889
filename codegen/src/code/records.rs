//! What is noted about code as it is written. Offsets are those of the draft.

use super::encoding::Label;
use crate::compiled::{FrameRecord, LineRecord, Relocation, StackMap, TrapRecord};
use luffer_ir::Location;

/// A call that stops exceptions.
#[derive(Clone, Copy)]
pub(super) struct Catch {
    pub return_offset: u32,
    pub pad: Label,
    pub action: u16,
}

pub(super) struct Records {
    pub relocations: Vec<Relocation>,
    pub frame: Vec<FrameRecord>,
    pub traps: Vec<TrapRecord>,
    pub lines: Vec<LineRecord>,
    pub catches: Vec<Catch>,
    /// Where each of the function's label symbols is.
    pub addresses: Vec<Label>,
    pub annexes: Vec<crate::assembly::Draft>,
    pub stack_map: Option<StackMap>,
    pub marks: Vec<(u32, crate::Mark)>,
    /// The source location of the last line record.
    pub source: Location,
}

impl Default for Records {
    fn default() -> Self {
        let (relocations, frame, traps, lines, catches, addresses, annexes, marks) = Default::default();
        Records {
            relocations,
            frame,
            traps,
            lines,
            catches,
            addresses,
            annexes,
            marks,
            stack_map: None,
            source: Location::NONE,
        }
    }
}

impl Records {
    pub fn clear(&mut self) {
        self.relocations.clear();
        self.frame.clear();
        self.traps.clear();
        self.lines.clear();
        self.catches.clear();
        self.addresses.clear();
        self.annexes.clear();
        self.marks.clear();
        (self.stack_map, self.source) = (None, Location::NONE);
    }

    /// A location that covered no code is replaced.
    #[inline]
    pub fn start_line(&mut self, offset: u32, location: Location) {
        self.source = location;
        let record = LineRecord { offset, location };
        match self.lines.last_mut() {
            Some(last) if last.offset == offset => *last = record,
            _ => self.lines.push(record),
        }
    }
}
