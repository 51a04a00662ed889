//! The initialisation of automatic objects: zeros or a copy of a constant, and then a store for each other item.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Flags, SymbolKind};

use super::Lowering;
use super::place::{Memory, Place};
use crate::ast::{Image, Initializer, InitializerId, Item, LocalId};
use crate::types::Type;

/// With at least this many constants that are not zero, copying is shorter than storing each.
const FEWEST_COPIED: u64 = 16;
/// The most bytes of constant that one of them is worth.
const MOST_BYTES_EACH: u64 = 64;

impl Lowering<'_, '_> {
    pub(super) fn initialize(&mut self, local: LocalId, initializer: InitializerId) {
        let ty = self.unit[local].ty;
        match (self.local_place(local), &self.unit[initializer]) {
            (Place::Variable(variable), &Initializer::Value(value)) => self.b.set(variable, self.value(value)),
            (Place::Memory(memory), &Initializer::Value(value)) => self.construct(memory, value),
            (Place::Memory(memory), Initializer::Items(items)) => self.initialize_items(memory, items),
            (Place::Variable(variable), Initializer::Items(items)) if self.lists_lanes(ty, items) => {
                let mut lanes: Vec<Value> = items.iter().filter_map(|item| Some(self.value(item.value?))).collect();
                lanes.resize(self.lane_count(ty) as usize, self.b.bits(self.value_type(ty).lane(), 0));
                self.b.set(variable, self.map_lanes(ty, |index| lanes[index as usize]));
            }
            (Place::Variable(variable), Initializer::Items(items)) => {
                let memory = Memory::at(self.temporary(ty), 0, ty);
                self.initialize_items(memory, items);
                self.b.set(variable, self.read(memory));
            }
        }
    }

    /// Whether the items are the first lanes of a vector, in order.
    fn lists_lanes(&self, ty: Type, items: &[Item]) -> bool {
        let size = self.types.bytes(self.types.component(ty));
        let is_lane = |(item, index): (&Item, u64)| {
            item.offset == index * size && self.types.is_real(item.ty) && item.value.is_some()
        };
        self.types.is_vector(ty) && items.iter().zip(0..).all(is_lane)
    }

    /// The bits that an item writes, less the zeros after a string.
    fn written_bits(&self, item: &Item) -> std::ops::Range<u64> {
        let start = item.offset * 8 + item.bits.map_or(0, |bits| bits.start.into());
        let size = item.value.map_or(0, |value| self.types.bytes(self.ty(value))).min(self.types.bytes(item.ty));
        start..start + item.bits.map_or(size * 8, |bits| bits.width.into())
    }

    fn initialize_items(&mut self, object: Memory, items: &[Item]) {
        let constant = |this: &Self, item: &Item| item.value.and_then(|value| this.unit.constant(value));
        let (mut end, mut is_ordered, mut has_gaps, mut constants) = (0, true, false, 0);
        for item in items {
            let bits = self.written_bits(item);
            is_ordered &= bits.start >= end && item.value.is_some();
            has_gaps |= bits.start > end || item.bits.is_some();
            constants += u64::from(constant(self, item).is_some_and(|bits| bits != 0));
            end = bits.end;
        }
        let size = self.types.size(object.ty);
        let is_copied =
            is_ordered && constants >= FEWEST_COPIED && size.is_some_and(|size| size <= constants * MOST_BYTES_EACH);
        let is_cleared = !is_copied && (has_gaps || !is_ordered || size != Some(end / 8));
        let (b, size_value) = (self.b, self.size_of(object.ty));
        if is_copied {
            b.copy_bytes(object.base, self.template(items, size.unwrap_or(0)), size_value, Flags::NO_ALIAS);
        } else if is_cleared {
            b.fill(object.base, self.size(0), size_value);
        }
        for item in items {
            let is_done = constant(self, item).is_some_and(|bits| is_copied || bits == 0 && is_cleared && is_ordered);
            if !is_done {
                self.initialize_item(object, item, is_ordered);
            }
        }
    }

    fn initialize_item(&mut self, object: Memory, item: &Item, is_fresh: bool) {
        let ty = item.ty.with(object.ty.qualifiers());
        let is_reversed = item.is_reversed && self.types.is_arithmetic(ty);
        let memory = Memory { bits: item.bits, is_reversed, ..Memory::at(object.base, item.offset, ty) };
        if !is_fresh && (item.value.is_none() || self.types.is_array(item.ty)) {
            self.b.fill(self.address(memory), self.size(0), self.size(item.size(self.types)));
        }
        let Some(value) = item.value else { return };
        let source = self.value(value);
        if self.types.is_array(item.ty) {
            let bits = self.written_bits(item);
            self.b.copy_bytes(self.address(memory), source, self.size((bits.end - bits.start) / 8), Flags::NO_ALIAS);
        } else {
            self.write(memory, source);
        }
    }

    /// The address of a constant that holds the items that are numbers.
    fn template(&mut self, items: &[Item], size: u64) -> Value {
        let mut image = Image::default();
        for &item in items.iter().filter(|item| item.value.is_some_and(|value| self.unit.constant(value).is_some())) {
            self.unit.write_item(&mut image, item);
        }
        self.b.address(self.b.with_module(|module| {
            let (ty, data) =
                (self.shared.byte_array(module, size), ir::Data { bytes: image.bytes, addresses: Vec::new() });
            let global = ir::Global { ty, read_only: true, thread_local: false, data: Some(data) };
            let symbol = module.add_unique(".Linitializer", SymbolKind::Global(global));
            module.symbol_mut(symbol).alignment = Some(16);
            symbol
        }))
    }
}
