//! Loads and stores. One joins the last as a pair if they are neighbours, and takes over a later step of its base.

use super::{Emitter, register};
use crate::encode::Reg;
use crate::encode::opcode::Transfer;
use crate::frame::FrameLayout;
use crate::inst::{Anchor, Care, Inst, Place};
use crate::relocation::Field;
use luffer_codegen::select::Area;
use luffer_codegen::{Access, Location};
use luffer_ir::TrapCode;

/// An access of one register that has been written.
#[derive(Clone, Copy)]
struct Written {
    /// Where it is in the draft.
    at: u32,
    transfer: Transfer,
    moved: Reg,
    base: Reg,
    offset: i32,
}

/// The accesses since the last label or sequence that can still be changed.
#[derive(Default)]
pub(super) struct Recent {
    last: Option<Written>,
    /// A bit for each register that nothing has named since it was the base of an access.
    untouched: u64,
    by_base: [Option<Written>; 32],
}

impl Recent {
    #[inline]
    pub fn forget(&mut self) {
        (self.last, self.untouched) = (None, 0);
    }

    #[inline]
    pub fn touch(&mut self, register: Reg) {
        self.untouched &= !(1 << register.0);
    }
}

impl Written {
    /// The word that does both this and the next access.
    #[inline]
    fn paired_with(self, next: Written) -> Option<u32> {
        let (low, high) = if self.offset < next.offset { (self, next) } else { (next, self) };
        let are_neighbours = self.at + 4 == next.at
            && (self.transfer, self.base) == (next.transfer, next.base)
            && high.offset.wrapping_sub(low.offset) == 1 << self.transfer.scale();
        let conflicts = self.transfer.is_load() && (self.moved == next.moved || self.moved == self.base);
        let pair = if are_neighbours && !conflicts { self.transfer.pair_at(low.offset) } else { None };
        pair.map(|pair| pair | low.moved.d() | high.moved.a() | self.base.n())
    }
}

impl Emitter<'_> {
    /// The base and the offset of a place in the frame.
    #[inline]
    pub(super) fn in_frame(&self, area: Area, offset: i32, is_framed: bool) -> (Reg, i32) {
        match area {
            Area::Locals => (FrameLayout::base(self.plan), self.layout.locals + offset),
            Area::Outgoing => (Reg::SP, offset),
            Area::Incoming if !is_framed => (Reg::SP, offset),
            Area::Incoming if self.plan.has_frame_pointer => (Reg::FP, self.layout.pushed + offset),
            Area::Incoming => (Reg::SP, self.layout.pushed + self.layout.size + offset),
        }
    }

    #[inline]
    fn locate(&self, place: Place, at: &[Location]) -> (Reg, i32) {
        match place.anchor {
            Anchor::Frame(area) => self.in_frame(area, place.offset, self.is_framed),
            Anchor::Register | Anchor::Symbol(_) => (register(at[at.len() - 1]), place.offset),
        }
    }

    #[inline]
    pub(super) fn access_place(&mut self, transfer: Transfer, moved: Reg, place: Place, care: Care, at: &[Location]) {
        let (base, offset) = self.locate(place, at);
        let Anchor::Symbol(symbol) = place.anchor else { return self.access(transfer, moved, base, offset, care) };
        self.recent.forget();
        if care == Care::MayFault {
            self.asm.may_trap(TrapCode::MEMORY_FAULT);
        }
        let field = Field::ACCESSES[transfer.scale() as usize];
        self.asm.relocated(transfer.0 | moved.d() | base.n(), field, Access::Direct, symbol.into(), offset);
    }

    pub(super) fn access(&mut self, transfer: Transfer, moved: Reg, base: Reg, offset: i32, care: Care) {
        let this = Written { at: self.asm.offset(), transfer, moved, base, offset };
        let is_free = care == Care::None && transfer != Transfer::PREFETCH;
        self.recent.touch(base);
        self.recent.touch(moved);
        if let Some(last) = self.recent.last.take().filter(|_| is_free)
            && let Some(pair) = last.paired_with(this)
        {
            return self.asm.rewrite(last.at, &pair.to_le_bytes());
        }
        let word = self.asm.reach(transfer, base, offset);
        if is_free && self.asm.offset() == this.at {
            self.recent.last = Some(this);
            self.recent.by_base[base.number() as usize] = Some(this);
            self.recent.untouched |= u64::from(moved != base) << base.0;
        } else if care == Care::MayFault {
            self.asm.may_trap(TrapCode::MEMORY_FAULT);
        }
        self.asm.word(word | moved.d());
    }

    pub(super) fn pair(&mut self, transfer: Transfer, place: Place, zeros: u8, at: &[Location]) {
        let mut moved = at.iter().copied().map(register);
        let [first, second] = [1, 2].map(|bit| if zeros & bit == 0 { moved.next() } else { None }.unwrap_or(Reg::ZR));
        let (base, offset) = self.locate(place, at);
        self.access_pair(transfer, [first, second], base, offset);
    }

    /// It may destroy `x17`, unless the offset is small.
    pub(super) fn access_pair(&mut self, transfer: Transfer, [first, second]: [Reg; 2], base: Reg, offset: i32) {
        let word = transfer.pair_at(offset).map(|word| word | base.n()).unwrap_or_else(|| {
            self.asm.add_immediate(Reg::SECOND_SCRATCH, base, offset.into());
            transfer.pair_at(0).expect("the access has a form for pairs") | Reg::SECOND_SCRATCH.n()
        });
        self.asm.word(word | first.d() | second.a());
    }

    /// Adds to a register, by the last access through it if nothing has looked at the register since.
    pub(super) fn step(&mut self, inst: &Inst, step: i32, at: &[Location]) {
        let base = register(at[0]);
        let is_untouched = at[0] == at[1] && self.recent.untouched >> base.0 & 1 != 0;
        let earlier = self.recent.by_base[base.number() as usize].filter(|_| is_untouched);
        let joined = earlier.and_then(|Written { at, transfer, moved, offset, .. }| {
            let word = match offset {
                0 => transfer.then_stepping(step),
                _ => transfer.after_stepping(step).filter(|_| offset == step),
            };
            Some((at, word? | moved.d() | base.n()))
        });
        let word = self.filled(inst, at);
        let Some((at, word)) = joined else { return self.asm.word(word) };
        self.recent.last = None;
        self.asm.rewrite(at, &word.to_le_bytes());
    }
}
