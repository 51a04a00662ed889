//! Decides which slots are promoted, and cuts each into typed parts.
//!
//! Each byte of a slot has the set of types that are accessed from there. A copy passes these sets on, so a
//! temporary takes the shape of what it holds. Any cut is right, since the rewriter casts between parts and accesses;
//! a good one needs few casts.

use luffer_ir::{BOOL, F80, Function, HandleMap, I8, I128, PTR, Slot, SsaBuilder, Type};

/// The largest slot that is promoted, in bytes. One that is aligned for wide vectors may hold as many of those.
const LARGEST_SLOT: u64 = 512;
/// The largest copy that becomes loads and stores, in bytes.
const LARGEST_COPY: u64 = 128;
/// The largest slot that is promoted although it is only ever copied, in bytes.
const LARGEST_OPAQUE_SLOT: u32 = 32;

/// A slot and an offset in it, or `None` for an address elsewhere.
type Place = Option<(Slot, i64)>;

/// A range of a slot that becomes one variable.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) offset: u32,
    pub(super) ty: Type,
    pub(super) variable: u32,
}

impl Part {
    pub(super) fn end(self) -> u32 {
        self.offset + self.ty.bytes()
    }
}

#[derive(Clone, Copy, Default)]
struct SlotState {
    size: u32,
    is_pinned: bool,
    is_mentioned: bool,
    is_copied: bool,
    /// Where its bytes start in `Layout::bytes`, once it is mentioned.
    first_byte: u32,
    first_part: u32,
    part_count: u32,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    /// Bit `n` says that the value type of that number is accessed from here.
    types: u64,
    /// A copy or fill starts here, or ends just before.
    is_boundary: bool,
}

impl Byte {
    fn types(self) -> impl Iterator<Item = Type> {
        let sets = std::iter::successors(Some(self.types), |set| Some(set & set.wrapping_sub(1)));
        sets.take_while(|&set| set != 0).map(|set| Type::from_bits(set.trailing_zeros()))
    }

    fn has(self, ty: Type) -> bool {
        self.types >> ty.to_bits() & 1 != 0
    }

    fn widest(self) -> usize {
        self.types().map(Type::bytes).max().unwrap_or(0) as usize
    }
}

/// What is known of each slot of one function.
#[derive(Default)]
pub(super) struct Layout {
    slots: HandleMap<Slot, SlotState>,
    bytes: Vec<Byte>,
    /// The copies from slot to slot: both starts in `bytes`, and the size.
    copies: Vec<[usize; 3]>,
    parts: Vec<Part>,
}

impl Layout {
    pub(super) fn start(&mut self, function: &Function) {
        self.slots.clear();
        for slot in function.slots.values() {
            let is_pinned = slot.size > LARGEST_SLOT * u64::from(slot.alignment / 16).clamp(1, 4);
            self.slots.push(SlotState { size: slot.size as u32, is_pinned, ..SlotState::default() });
        }
        self.bytes.clear();
        self.copies.clear();
        self.parts.clear();
    }

    /// The slot must stay in memory.
    pub(super) fn pin(&mut self, place: Place) {
        if let Some((slot, _)) = place {
            self.slots[slot].is_pinned = true;
        }
    }

    pub(super) fn mention(&mut self, place: Place) {
        self.locate(place, 0);
    }

    /// The index in `bytes` of an access to a slot that may still be promoted.
    fn locate(&mut self, place: Place, size: u64) -> Option<usize> {
        let (slot, offset) = place?;
        let state = &mut self.slots[slot];
        state.is_pinned |= (offset as u64).saturating_add(size) > state.size.into();
        if state.is_pinned {
            return None;
        }
        if !std::mem::replace(&mut state.is_mentioned, true) {
            state.first_byte = self.bytes.len() as u32;
            self.bytes.resize(self.bytes.len() + state.size as usize + 1, Byte::default());
        }
        Some(state.first_byte as usize + offset as usize)
    }

    pub(super) fn access(&mut self, place: Place, ty: Type) {
        if let Some(index) = self.locate(place, ty.bytes().into()) {
            self.bytes[index].types |= 1 << ty.to_bits();
        }
    }

    pub(super) fn block_access(&mut self, to: Place, from: Place, size: u64, is_copy: bool) {
        let starts = [to, from].map(|place| {
            if is_copy && size > LARGEST_COPY {
                self.pin(place);
            }
            let start = self.locate(place, size)?;
            self.slots[place?.0].is_copied = true;
            self.bytes[start].is_boundary = true;
            self.bytes[start + size as usize].is_boundary = true;
            Some(start)
        });
        if let [Some(to), Some(from)] = starts {
            self.copies.push([to, from, size as usize]);
        }
    }

    /// Cuts up every slot that can be promoted, and makes its variables. False if there is none.
    pub(super) fn choose_parts(&mut self, ssa: &mut SsaBuilder) -> bool {
        for &[to, from, size] in self.copies.iter().chain(self.copies.iter().rev()) {
            for offset in 0..size {
                let mut shared = Byte { types: self.bytes[to + offset].types, is_boundary: false };
                shared.types |= self.bytes[from + offset].types;
                if shared.types != 0 && offset + shared.widest() <= size {
                    (self.bytes[to + offset].types, self.bytes[from + offset].types) = (shared.types, shared.types);
                }
            }
        }
        let mut is_any_promoted = false;
        for state in self.slots.values_mut().iter_mut().filter(|state| state.is_mentioned && !state.is_pinned) {
            let bytes = &self.bytes[state.first_byte as usize..][..state.size as usize];
            state.is_pinned = !is_worth_promoting(state, bytes);
            if !state.is_pinned {
                state.first_part = self.parts.len() as u32;
                cut(bytes, state.is_copied, &mut |offset, ty| {
                    self.parts.push(Part { offset: offset as u32, ty, variable: ssa.add_variable(ty) });
                });
                state.part_count = self.parts.len() as u32 - state.first_part;
                is_any_promoted = true;
            }
        }
        is_any_promoted
    }

    /// The parts, by rising offset, and the offset, if the place is in a promoted slot.
    pub(super) fn promoted(&self, place: Place) -> Option<(&[Part], u32)> {
        let (slot, offset) = place?;
        let state = Some(&self.slots[slot]).filter(|state| !state.is_pinned)?;
        Some((&self.parts[state.first_part as usize..][..state.part_count as usize], offset as u32))
    }
}

fn is_worth_promoting(state: &SlotState, bytes: &[Byte]) -> bool {
    // No integer has the width of an `f80`, so its bytes can be seen in no other way.
    let mut reach = 0;
    for (offset, byte) in bytes.iter().enumerate().filter(|(_, byte)| byte.types != 0) {
        if byte.has(F80) {
            let is_alone = byte.types.is_power_of_two() && reach <= offset;
            if state.is_copied || !is_alone || bytes[offset + 1..offset + 10].iter().any(|inner| inner.types != 0) {
                return false;
            }
        }
        reach = reach.max(offset + byte.widest());
    }
    reach != 0 || !state.is_copied || state.size <= LARGEST_OPAQUE_SLOT
}

/// Reports the offset and type of each part. Bytes that nothing but a copy touches get parts too.
fn cut(bytes: &[Byte], is_copied: bool, report: &mut impl FnMut(usize, Type)) {
    let mut start = 0;
    while start < bytes.len() {
        let mut end = start + 1;
        if bytes[start].types == 0 {
            while end < bytes.len() && bytes[end].types == 0 && !bytes[end].is_boundary {
                end += 1;
            }
            if is_copied {
                cut_into_integers(start, end, report);
            }
        } else {
            let mut offset = start;
            while offset < end {
                end = end.max(offset + bytes[offset].widest());
                offset += 1;
            }
            cut_cluster(&bytes[..end], start, is_copied, report);
        }
        start = end;
    }
}

/// Cuts a run of overlapping accesses. Members of a union, which all start together, share the widest part, and so
/// do the bytes of a pointer or a vector. An integer that merely carries several fields is cut between them.
fn cut_cluster(bytes: &[Byte], start: usize, is_copied: bool, report: &mut impl FnMut(usize, Type)) {
    let (first, size) = (bytes[start], bytes.len() - start);
    let has_inner = bytes[start + 1..].iter().any(|byte| byte.types != 0);
    let whole = first.types().filter(|ty| ty.bytes() as usize == size).last();
    match whole {
        Some(ty) if ty.is_vector() => report(start, ty),
        Some(_) if !has_inner || (size == 8 && first.has(PTR)) => report(start, common_type(first, size, is_copied)),
        _ => {
            let mut offset = start;
            while offset < bytes.len() {
                let end = (offset + 1..bytes.len()).find(|&next| bytes[next].types != 0).unwrap_or(bytes.len());
                let size =
                    bytes[offset].types().map(|ty| ty.bytes() as usize).filter(|size| offset + size <= end).max();
                if let Some(size) = size {
                    report(offset, common_type(bytes[offset], size, true));
                }
                cut_into_integers(offset + size.unwrap_or(0), end, report);
                offset = end;
            }
        }
    }
}

/// The one type of this size that is accessed from the byte, or else a vector or an integer.
fn common_type(byte: Byte, size: usize, may_hold_any_bits: bool) -> Type {
    let mut types = byte.types().filter(|ty| ty.bytes() as usize == size);
    match (types.next(), types.next()) {
        (Some(BOOL), None) if may_hold_any_bits => I8,
        (Some(ty), None) => ty,
        (Some(ty), _) if ty.is_vector() => ty,
        _ => bytes_of(size as u32),
    }
}

fn cut_into_integers(mut start: usize, end: usize, report: &mut impl FnMut(usize, Type)) {
    while start < end {
        let size = 1 << (end - start).ilog2().min(start.trailing_zeros()).min(3);
        report(start, integer_of(size as u32));
        start += size;
    }
}

/// A type that carries any bytes: an integer, or a vector if there is none so wide.
pub(super) fn bytes_of(size: u32) -> Type {
    Type::vector(I8, size).filter(|_| size > I128.bytes()).unwrap_or_else(|| integer_of(size))
}

/// The integer type of 1, 2, 4, 8 or 16 bytes.
pub(super) fn integer_of(bytes: u32) -> Type {
    Type::int_with_bits(bytes * 8).expect("only an f80 has another size, and it is never cast")
}
