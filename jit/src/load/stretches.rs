//! Describes laid-out code to unwinders, one *stretch* at a time.
//!
//! An unwinder takes each stretch for a function, but a stretch is whatever suits the memory: a whole slot, one cell of
//! a slot, or a function up to the end of a granule. So it may hold several functions, or start in the middle of one.

use luffer_codegen::{CompiledFunction, FrameRecord, FrameRule, InstructionSet, LandingPad};
use luffer_ir::Symbol;
use luffer_object_emit::unwind::constants::DW_EH_PE_absptr;
use luffer_object_emit::unwind::{CallSiteTable, Pointers, stack_map_bytes};
use std::borrow::Cow;
use std::ops::Range;

/// Where a text's code is, as offsets.
pub(super) struct Code<'a, 'b> {
    pub instruction_set: &'static dyn InstructionSet,
    pub functions: &'a [CompiledFunction],
    pub starts: &'b [usize],
    /// What follows the functions, and has no frame.
    pub stubs: Range<usize>,
}

pub(super) struct Stretch<'a> {
    pub range: Range<usize>,
    pub frame: Cow<'a, [FrameRecord]>,
    pub call_sites: Option<Box<CallSites>>,
}

/// A table of call sites, with what goes before it.
pub(super) struct CallSites {
    pub table: CallSiteTable,
    pub personality: Option<Symbol>,
    pub stack_map: Vec<u8>,
    /// The offset that pads count from, if that is before the stretch. Its address goes after the table's first byte.
    pub pad_base: Option<usize>,
    /// Where it is among the constants.
    pub offset: usize,
}

/// Whether a function can share no table of call sites with another.
pub(super) fn has_own_table(function: &CompiledFunction) -> bool {
    function.stack_map.is_some() || (function.exceptions.is_some() && function.has_call_sites())
}

impl<'a> Code<'a, '_> {
    /// Describes a range, in which a function that has its own table must be the only one.
    pub fn stretch(&self, range: Range<usize>) -> Stretch<'a> {
        let end = self.starts.partition_point(|&start| start < range.end);
        let first = self.starts.partition_point(|&start| start <= range.start).saturating_sub(1);
        let has_ended = first < end && self.starts[first] + self.functions[first].code_length as usize <= range.start;
        let inside = first + usize::from(has_ended)..end;
        Stretch { frame: self.frame(&range, inside.clone()), call_sites: self.call_sites(&range, inside), range }
    }

    fn frame(&self, range: &Range<usize>, inside: Range<usize>) -> Cow<'a, [FrameRecord]> {
        let mut frame = Vec::new();
        for index in inside {
            let (function, start) = (&self.functions[index], self.starts[index]);
            let end = start + function.code_length as usize;
            let before = |limit| function.frame.partition_point(|record| start + (record.offset as usize) < limit);
            let next = self.starts.get(index + 1).copied().or(self.stubs.clone().next());
            let is_followed = next.is_some_and(|next| next < range.end);
            // What follows a function's last instruction may recall rules, which must not stay remembered.
            let limit = if is_followed { end + 1 } else { end.min(range.end) };
            let (earlier, own) = function.frame[..before(limit)].split_at(before(range.start));
            if start == range.start && !is_followed {
                return Cow::Borrowed(own);
            }
            let at = |offset: usize| move |rule| FrameRecord { offset: (offset - range.start) as u32, rule };
            frame.extend(in_force(earlier).into_iter().map(at(range.start)));
            frame.extend(own.iter().map(|record| at(start + record.offset as usize)(record.rule)));
            if is_followed {
                frame.extend(self.rules_to_entry(function).into_iter().map(at(end)));
            }
        }
        Cow::Owned(frame)
    }

    /// The rules that undo whatever a function has said of its frame.
    fn rules_to_entry(&self, function: &CompiledFunction) -> Vec<FrameRule> {
        let mut rules =
            if function.frame.is_empty() { Vec::new() } else { self.instruction_set.entry_rules().to_vec() };
        // libgcc takes a restored register to be unsaved, whatever the entry's rules say of it.
        let program_counter = self.instruction_set.frame_registers().program_counter;
        for record in &function.frame {
            if let FrameRule::Saved(register, _) = record.rule
                && register != program_counter
                && !rules.contains(&FrameRule::Restored(register))
            {
                rules.push(FrameRule::Restored(register));
            }
        }
        rules
    }

    fn call_sites(&self, range: &Range<usize>, inside: Range<usize>) -> Option<Box<CallSites>> {
        let (functions, starts) = (&self.functions[inside.clone()], &self.starts[inside]);
        let owner = functions.iter().find(|function| has_own_table(function));
        assert!(owner.is_none() || functions.len() == 1, "a table serves one stack map and one set of types");
        let (base, mut pads) = (range.start.min(*starts.first()?), Vec::new());
        for (function, &start) in functions.iter().zip(starts) {
            // A site is a call's last byte.
            let through =
                |limit| function.landing_pads.partition_point(|pad| start + pad.return_offset as usize <= limit);
            pads.extend(function.landing_pads[through(range.start)..through(range.end)].iter().map(|pad| LandingPad {
                return_offset: (start + pad.return_offset as usize - range.start) as u32,
                pad_offset: (start - base) as u32 + pad.pad_offset,
                ..*pad
            }));
        }
        let stack_map = stack_map_bytes(owner.and_then(|owner| owner.stack_map));
        if pads.is_empty() && stack_map.is_empty() {
            return None;
        }
        let exceptions = owner.and_then(|owner| owner.exceptions.as_deref());
        let mut table = CallSiteTable::new(&pads, exceptions, Pointers::Absolute);
        let pad_base = (base < range.start && !pads.is_empty()).then_some(base);
        if pad_base.is_some() {
            table.bytes.splice(..1, [DW_EH_PE_absptr.0].into_iter().chain([0; 8]));
            table.types.iter_mut().for_each(|(place, _)| *place += 8);
        }
        let personality = exceptions.map(|table| table.personality);
        Some(Box::new(CallSites { table, personality, stack_map, pad_base, offset: 0 }))
    }
}

/// The rules that still matter after these.
fn in_force(records: &[FrameRecord]) -> Vec<FrameRule> {
    use FrameRule::*;
    let mut rules = Vec::new();
    for record in records {
        let remembered = rules.iter().rposition(|&rule| rule == Remember);
        if record.rule == Recall {
            rules.truncate(remembered.expect("rules are remembered before they are recalled"));
            continue;
        }
        rules.retain(|&earlier| match (record.rule, earlier) {
            _ if remembered.is_some() => true,
            (Address(..), Address(..) | AddressOffset(_)) | (AddressOffset(_), AddressOffset(_)) => false,
            (Saved(register, _) | Restored(register), Saved(other, _) | Restored(other)) => register != other,
            _ => true,
        });
        rules.push(record.rule);
    }
    rules
}
