//! A function's entries: its scopes, the calls inlined into it, and their variables.
//!
//! Each source location names a scope and the call that it was inlined through. Together they place it in a tree of
//! *regions*, and a region's code is that of all the locations below it. One with no code is left out.

use super::places::Variables;
use super::{Writer, address, lines};
use gimli::write::{AttributeValue, Expression, Range, RangeList, UnitEntryId};
use hashbrown::HashMap;
use luffer_codegen::CompiledFunction;
use luffer_ir::{DebugId, DebugItem, DebugKind, HandleMap, InlinedFrom, Linkage, Location, Symbol};

/// gimli and debuggers recurse on the tree, so deeper regions merge with the one above and show no variables.
const MAX_DEPTH: u32 = 250;
const WHOLE_FUNCTION: usize = 0;

#[derive(Default)]
struct Region {
    parent: usize,
    depth: u32,
    /// The function or scope whose variables it has.
    item: Option<DebugId>,
    inlined: Option<InlinedFrom>,
    code: Vec<std::ops::Range<u32>>,
}

#[derive(Default)]
struct Regions {
    /// Each after its parent.
    all: Vec<Region>,
    of_location: HandleMap<Location, usize>,
    calls: HashMap<(InlinedFrom, Option<DebugId>), usize>,
    /// By the region of the function's copy, and the scope.
    scopes: HashMap<(usize, DebugId), usize>,
}

impl Regions {
    fn add(&mut self, parent: usize, item: Option<DebugId>, inlined: Option<InlinedFrom>) -> usize {
        let depth = self.all[parent].depth + 1;
        if depth > MAX_DEPTH {
            return parent;
        }
        self.all.push(Region { parent, depth, item, inlined, code: Vec::new() });
        self.all.len() - 1
    }

    fn call(&mut self, inlined: InlinedFrom, function: Option<DebugId>) -> usize {
        self.calls.get(&(inlined, function)).copied().unwrap_or_else(|| {
            let caller = self.of_location.get(inlined.call).copied().unwrap_or(WHOLE_FUNCTION);
            let region = self.add(caller, function, Some(inlined));
            *self.calls.entry((inlined, function)).or_insert(region)
        })
    }

    /// The region of the innermost scope around an item, in one copy of its function.
    fn scope(&mut self, items: &HandleMap<DebugId, DebugItem>, copy: usize, item: Option<DebugId>) -> usize {
        let outwards = std::iter::successors(item, |&id| items[id].parent);
        let (mut region, mut missing) = (copy, Vec::new());
        for scope in outwards.filter(|&id| items[id].kind == DebugKind::Scope) {
            if let Some(&known) = self.scopes.get(&(copy, scope)) {
                region = known;
                break;
            }
            missing.push(scope);
        }
        while let Some(scope) = missing.pop() {
            region = self.add(region, Some(scope), None);
            self.scopes.insert((copy, scope), region);
        }
        region
    }

    fn cover(&mut self, mut region: usize, code: std::ops::Range<u32>) {
        while region != WHOLE_FUNCTION {
            let own = &mut self.all[region];
            match own.code.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => own.code.push(code.clone()),
            }
            region = own.parent;
        }
    }
}

impl Writer<'_> {
    pub(super) fn add_function(&mut self, function: &CompiledFunction) {
        let (symbol, regions) = (function.symbol, self.regions(function));
        let variables = Variables::new(function, |variable| regions.of_location[variable]);
        let mut entries = Vec::with_capacity(regions.all.len());
        for (index, region) in regions.all.iter().enumerate() {
            if region.code.is_empty() {
                entries.push(self.root());
                continue;
            }
            let entry = match region.inlined {
                _ if index == WHOLE_FUNCTION => self.add_definition(symbol, region.item),
                Some(inlined) => self.add_inlined_call(entries[region.parent], function, inlined, region.item),
                None => self.dwarf.unit.add(entries[region.parent], gimli::DW_TAG_lexical_block),
            };
            entries.push(entry);
            self.set_code(entry, symbol, &region.code);
            region.item.inspect(|&item| self.add_locals(entry, item, (index, &region.code), &variables));
        }
    }

    fn regions(&self, function: &CompiledFunction) -> Regions {
        let mut whole = Region { item: self.module.symbol(function.symbol).debug, ..Region::default() };
        whole.code.push(0..function.code_length);
        let mut regions = Regions { all: vec![whole], ..Regions::default() };
        for source in function.locations.values() {
            let written_in = source.scope.and_then(|scope| self.known[scope].function);
            let copy = source.inlined.map_or(WHOLE_FUNCTION, |inlined| regions.call(inlined, written_in));
            let region = regions.scope(self.module.debug_items(), copy, source.scope);
            regions.of_location.push(region);
        }
        lines::runs(function).for_each(|(code, location)| regions.cover(regions.of_location[location], code));
        regions
    }

    /// A function that was not described goes by its symbol's name.
    fn declare_function(&mut self, symbol: Symbol, item: Option<DebugId>) -> UnitEntryId {
        let plain = || DebugItem::function(self.module.symbol(symbol).name(), None);
        let item = item.map_or_else(plain, |id| self.module.debug_items()[id].clone());
        let (entry, name) = (self.declare(self.root(), &item), self.module.symbol(symbol).name());
        // Debuggers and backtraces demangle the names of C++ and Rust, which have the function's whole path.
        if (name.starts_with("_Z") || name.starts_with("_R")) && *name != *item.name {
            self.set_string(entry, gimli::DW_AT_linkage_name, name);
        }
        entry
    }

    fn add_definition(&mut self, symbol: Symbol, item: Option<DebugId>) -> UnitEntryId {
        let entry = self.declare_function(symbol, item);
        let is_external = self.module.symbol(symbol).linkage != Linkage::Internal;
        self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(is_external));
        let mut frame_base = Expression::new();
        frame_base.op(gimli::DW_OP_call_frame_cfa);
        self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame_base));
        entry
    }

    fn add_inlined_call(
        &mut self,
        parent: UnitEntryId,
        caller: &CompiledFunction,
        inlined: InlinedFrom,
        item: Option<DebugId>,
    ) -> UnitEntryId {
        let origin = self.origins.get(&(inlined.function, item)).copied().unwrap_or_else(|| {
            let origin = self.declare_function(inlined.function, item);
            self.set(origin, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            *self.origins.entry((inlined.function, item)).or_insert(origin)
        });
        let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        if let Some(call) = caller.locations.get(inlined.call) {
            self.set_file(entry, gimli::DW_AT_call_file, call.file);
            self.set_number(entry, gimli::DW_AT_call_line, call.line);
            self.set_number(entry, gimli::DW_AT_call_column, call.column);
        }
        entry
    }

    fn set_code(&mut self, entry: UnitEntryId, function: Symbol, code: &[std::ops::Range<u32>]) {
        let is_assembly = self.destination.is_assembly;
        if let [only] = code {
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address(function, only.start)));
            return match is_assembly {
                true => self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Address(address(function, only.end))),
                false => self.set_number(entry, gimli::DW_AT_high_pc, only.len() as u64),
            };
        }
        let list = if is_assembly {
            code.iter().map(|part| self.range(function, part.clone())).collect()
        } else {
            let pairs = code.iter().map(|part| Range::OffsetPair { begin: part.start.into(), end: part.end.into() });
            std::iter::once(Range::BaseAddress { address: address(function, 0) }).chain(pairs).collect()
        };
        let list = self.dwarf.unit.ranges.add(RangeList(list));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn add_locals(
        &mut self,
        parent: UnitEntryId,
        scope: DebugId,
        (region, code): (usize, &[std::ops::Range<u32>]),
        variables: &Variables<'_>,
    ) {
        let (items, children) = (self.module.debug_items(), self.module.debug_children(scope));
        for &id in children.iter().filter(|&&id| items[id].kind != DebugKind::Scope) {
            let entry = self.add_variable(parent, id);
            self.set_places(entry, variables, (region, id), code);
        }
        let file = items[scope].source.filter(|_| items[scope].kind == DebugKind::Function).map(|(file, _)| file);
        for id in file.and_then(|file| self.private_globals.get(&file).cloned()).unwrap_or_default() {
            if children.iter().all(|&local| items[local].name != items[id].name) {
                self.add_variable(parent, id);
            }
        }
    }
}
