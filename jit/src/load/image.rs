//! Lays compiled code and data out in the heap, and fills in their references.
//!
//! A unit's text is its functions, a stub for each callee that may be out of reach, and then what is only read: the table
//! of addresses, constants and call sites. A small text is one slot, and a large one has pages of its own.

use super::stretches::{CallSites, Code, Stretch, has_own_table};
use crate::JitError;
use crate::code_map::CodeMapBuilder;
use crate::engine::Shared;
use crate::exceptions::{CALL_SITES_PREFIX, Handling};
use crate::frames::index::GRANULE;
use crate::memory::{CELL, Class, Heap, MAX_DIVIDED_SLOT, MAX_SLOT};
use crate::options::RUNTIME_STACK_KIB;
use crate::thread_local::{Descriptor, Template, Variable};
use crate::unit::{Place, Places, Unit};
use luffer_codegen::{Access, CompiledFunction, CompiledModule, InstructionSet, Referent, Relocation};
use luffer_ir::{Data, Global, Module, Symbol, SymbolKind};
use luffer_object_emit::unwind::{LoadedCode, SlotRules, table_in_memory};
use luffer_object_emit::{Exceptions, write_difference};
use smallvec::SmallVec;
use std::alloc::Layout;

/// A compiled module in which every reference to the outside has a place.
pub(super) struct Object<'a> {
    pub module: &'a Module,
    pub compiled: &'a CompiledModule,
    /// What references to a symbol mean, where that is not the module's own definition. Such a global is not laid out.
    pub bound: &'a Places,
    pub helpers: &'a [(Referent, usize)],
    /// The personality routine, if it is not in this module.
    pub personality: Option<usize>,
    /// A function's calls of itself go straight to its code, even if it is bound elsewhere.
    pub calls_itself_directly: bool,
}

/// An object in memory.
#[derive(Default)]
pub(crate) struct Image {
    pub unit: Unit,
    /// The places of its own definitions.
    pub own: Places,
    pub map: CodeMapBuilder,
}

/// A stretch of memory that is being shared out. Its size saturates, so that the heap refuses what is absurd.
#[derive(Clone, Copy)]
struct Area {
    size: u64,
    alignment: u32,
}

impl Area {
    const EMPTY: Area = Area { size: 0, alignment: 1 };

    fn reserve(&mut self, size: u64, alignment: u32) -> usize {
        let offset = self.size.checked_next_multiple_of(alignment.into()).unwrap_or(u64::MAX);
        *self = Area { size: offset.saturating_add(size), alignment: self.alignment.max(alignment) };
        offset as usize
    }
}

/// The ways to reach one referent, as offsets among the constants and the code.
#[derive(Clone, Copy, Default)]
struct Indirection {
    pointer: Option<(Referent, usize)>,
    stub: Option<usize>,
    /// How many bytes of stack the stub probes before it jumps. If any, every call goes through it.
    probed: u32,
}

/// Where everything goes, before there are addresses.
struct Plan<'a> {
    object: &'a Object<'a>,
    instruction_set: &'static dyn InstructionSet,
    code: Area,
    constants: Area,
    data: Area,
    /// The offset of each compiled function.
    functions: SmallVec<[usize; 2]>,
    /// Where the last one ends.
    stubs_start: usize,
    /// The functions need several tables of call sites.
    is_divided: bool,
    /// Each global that is laid out, with its offset among the constants or the data.
    globals: Vec<(Symbol, &'a Global, &'a Data, usize)>,
    /// Indexed by helper, and then by symbol, as far as any is used.
    indirections: Vec<Indirection>,
}

/// How unwinders see a text, and where that puts its constants.
struct Arrangement<'a> {
    stretches: SmallVec<[Stretch<'a>; 1]>,
    /// If it is a slot, that one's class, and the rules of each stretch.
    slot: Option<(Class, SmallVec<[SlotRules; 1]>)>,
    constants_start: usize,
    whole: Area,
}

impl Image {
    /// Becomes this object, reusing the tables of the last.
    pub(super) fn link(&mut self, shared: &Shared, heap: &mut Heap, object: &Object<'_>) -> Result<(), JitError> {
        self.own.reset(object.module.symbol_count(), None);
        self.map.clear();
        Plan::new(shared, object).build(shared, heap, self).inspect_err(|_| self.discard(heap))
    }

    pub(super) fn discard(&mut self, heap: &mut Heap) {
        // SAFETY: a unit that is still an image's has been shown to nobody.
        unsafe {
            heap.free(std::mem::take(&mut self.unit.text));
            heap.free(std::mem::take(&mut self.unit.data));
        }
    }

    /// What a reference to a symbol means.
    pub(super) fn place(&self, object: &Object<'_>, symbol: Symbol) -> Option<Place> {
        object.bound[symbol].or_else(|| self.definition(object, symbol))
    }

    /// Where the module's own definition of a symbol is.
    pub(super) fn definition(&self, object: &Object<'_>, symbol: Symbol) -> Option<Place> {
        let target = object.module.resolve_alias(symbol);
        self.own[target].or(object.bound[target])
    }
}

/// perf takes a function's unwind tables to follow its code, so no other function may be there.
fn size_in_perf(shared: &Shared, function: &luffer_codegen::CompiledFunction) -> usize {
    use luffer_object_emit::unwind::profiler::{room_after_code, table_after_code};
    let length = function.code_length;
    shared.options.perf_directory.as_ref().map_or(0, |_| {
        length as usize
            + room_after_code(length, &table_after_code(shared.platform.instruction_set, length, &function.frame))
    })
}

impl<'a> Plan<'a> {
    fn new(shared: &Shared, object: &'a Object<'a>) -> Self {
        let (module, functions) = (object.module, &object.compiled.functions);
        let indirections = Vec::new();
        let (instruction_set, [code, constants, data]) = (shared.platform.instruction_set, [Area::EMPTY; 3]);
        let mut plan = Self {
            object,
            instruction_set,
            code,
            constants,
            data,
            functions: SmallVec::new(),
            stubs_start: 0,
            is_divided: functions.len() > 1 && functions.iter().any(has_own_table),
            globals: Vec::new(),
            indirections,
        };
        let may_have_cells = functions.iter().map(|it| it.bytes.len() as u64).sum::<u64>() <= MAX_DIVIDED_SLOT;
        let mut follows_own_table = false;
        for function in functions {
            let starts_cell = std::mem::replace(&mut follows_own_table, has_own_table(function)) || follows_own_table;
            let cell = if plan.is_divided && may_have_cells && starts_cell { CELL as u32 } else { 1 };
            let alignment = function.alignment.max(module.alignment(function.symbol)).max(cell);
            let size = function.bytes.len().max(size_in_perf(shared, function)).max(1);
            plan.functions.push(plan.code.reserve(size as u64, alignment));
        }
        plan.stubs_start = plan.code.size as usize;
        for relocation in object.compiled.functions.iter().flat_map(|function| &function.relocations) {
            plan.add_indirection(shared, *relocation);
        }
        for (symbol, data) in module.symbols().filter(|&(symbol, _)| object.bound[symbol].is_none()) {
            let Some(global @ Global { data: Some(contents), .. }) = data.global() else { continue };
            let (size, alignment) = (module.types.size(global.ty).max(1), module.alignment(symbol));
            let offset = match global {
                Global { thread_local: true, .. } => 0,
                Global { read_only: true, .. } => plan.constants.reserve(size, alignment),
                _ => plan.data.reserve(size, alignment),
            };
            plan.globals.push((symbol, global, contents, offset));
        }
        plan
    }

    /// A referent's index in `indirections`.
    fn index(&self, referent: Referent) -> usize {
        let helpers = self.object.helpers;
        match referent {
            Referent::Symbol(symbol) => helpers.len() + symbol.index(),
            helper => helpers.iter().position(|known| known.0 == helper).expect("helpers were resolved"),
        }
    }

    /// The place of a referent that is not in this image.
    fn outside(&self, referent: Referent) -> Option<Place> {
        match referent {
            Referent::Symbol(symbol) => self.object.bound[symbol],
            helper => Some(Place::Address(self.object.helpers[self.index(helper)].1)),
        }
    }

    fn place(&self, image: &Image, referent: Referent) -> Result<Place, JitError> {
        let place = match referent {
            Referent::Symbol(symbol) => image.place(self.object, symbol),
            helper => self.outside(helper),
        };
        place.ok_or_else(|| unresolved(self.object.module, referent))
    }

    fn address(&self, image: &Image, referent: impl Into<Referent> + Copy) -> Result<usize, JitError> {
        self.place(image, referent.into())?.address().ok_or_else(|| self.out_of_reach(referent.into()))
    }

    fn out_of_reach(&self, referent: Referent) -> JitError {
        JitError::OutOfReach(name(self.object.module, referent))
    }

    /// Makes room for the pointer and the stub that a field may need.
    fn add_indirection(&mut self, shared: &Shared, Relocation { access, referent, .. }: Relocation) {
        let (index, address) = (self.index(referent), self.outside(referent).and_then(Place::address));
        let is_hosts = address.is_some_and(|it| !shared.range.contains(&it));
        // This image has no address yet, so another unit may be anywhere in the engine's range.
        let may_be_far = address.is_some() && shared.range.len() as u64 > self.instruction_set.reach().calls;
        let needs_stub = access == Access::Call && (is_hosts || may_be_far);
        if self.indirections.len() <= index {
            self.indirections.resize(index + 1, Indirection::default());
        }
        let indirection = &mut self.indirections[index];
        if needs_stub && indirection.stub.is_none() {
            indirection.probed = if is_hosts { stack_needed(shared, self.object, referent) } else { 0 };
            let size = self.instruction_set.stack_probe(indirection.probed).len() + self.instruction_set.jump_size();
            indirection.stub = Some(self.code.reserve(size as u64, 8));
        }
        if needs_stub || !matches!(access, Access::Call | Access::Direct) {
            indirection.pointer.get_or_insert_with(|| (referent, self.constants.reserve(8, 8)));
        }
    }

    fn placed_functions(&self) -> impl Iterator<Item = (&'a CompiledFunction, usize)> {
        self.object.compiled.functions.iter().zip(self.functions.iter().copied())
    }

    /// Describes the code in stretches with these rising starts. Puts the constants, with the tables of call sites,
    /// after it at a multiple of `boundary`.
    fn arrange(&self, starts: impl Iterator<Item = usize> + Clone, boundary: u32) -> Arrangement<'_> {
        let (functions, end) = (&self.object.compiled.functions[..], self.code.size as usize);
        let code = Code {
            instruction_set: self.instruction_set,
            functions,
            starts: &self.functions,
            stubs: self.stubs_start..end,
        };
        let (mut constants, mut whole, mut stretches) = (self.constants, self.code, SmallVec::new());
        for (start, end) in starts.clone().zip(starts.skip(1).chain([end])) {
            let mut stretch = code.stretch(start..end);
            if let Some(sites) = &mut stretch.call_sites {
                let prefix = sites.stack_map.len().max(CALL_SITES_PREFIX);
                sites.offset = constants.reserve((prefix + sites.table.bytes.len()) as u64, 1).saturating_add(prefix);
            }
            stretches.push(stretch);
        }
        let constants_start = whole.reserve(constants.size, constants.alignment.max(boundary));
        Arrangement { stretches, slot: None, constants_start, whole }
    }

    /// The text as a slot, if it fits one: whole, or else in cells.
    fn arrange_in_slot(&self) -> Option<Arrangement<'_>> {
        let (size, end) = (self.code.size.saturating_add(self.constants.size), self.code.size as usize);
        let attempt = |step: usize, class: fn(u64, u32, usize) -> Option<Class>| {
            let arrangement = self.arrange((0..end.max(1)).step_by(step), 1);
            let rules: SmallVec<_> = arrangement.stretches.iter().map(|it| SlotRules::new(&it.frame)).collect();
            let most = rules.iter().map(SlotRules::size).max().unwrap_or(0);
            let class = class(arrangement.whole.size, arrangement.whole.alignment, most)?;
            Some(Arrangement { slot: Some((class, rules)), ..arrangement })
        };
        let whole = (size <= MAX_SLOT && !self.is_divided).then(|| attempt(usize::MAX, Class::fitting)).flatten();
        whole.or_else(|| (size <= MAX_DIVIDED_SLOT).then(|| attempt(CELL, Class::divided))?)
    }

    /// The text in pages, with a stretch for each function in each granule.
    fn arrange_in_pages(&self) -> Arrangement<'_> {
        let end = self.code.size as usize;
        let mut starts: Vec<usize> =
            self.functions.iter().copied().chain([self.stubs_start]).chain((0..end).step_by(GRANULE)).collect();
        starts.retain(|&start| start < end);
        starts.sort_unstable();
        starts.dedup();
        self.arrange(starts.iter().copied(), region::page::size() as u32)
    }

    fn build(&self, shared: &Shared, heap: &mut Heap, image: &mut Image) -> Result<(), JitError> {
        if self.code.size > shared.range.len() as u64 {
            return Err(JitError::OutOfSpace { wanted: self.code.size, capacity: shared.range.len() });
        }
        // A debugger cannot write a breakpoint to shared memory that is not writable.
        let in_slot = (!shared.options.debugger).then(|| self.arrange_in_slot()).flatten();
        let arrangement = in_slot.unwrap_or_else(|| self.arrange_in_pages());
        let Arrangement { whole, constants_start, .. } = arrangement;
        if whole.size > 0 {
            image.unit.text = match &arrangement.slot {
                Some((class, _)) => heap.code_slot(*class)?,
                None => heap.code_pages(whole.size, whole.alignment)?,
            };
        }
        if self.data.size > 0 {
            image.unit.data = heap.data(self.data.size, self.data.alignment)?;
        }
        self.assign_places(shared, image, constants_start)?;
        for &(symbol, _, contents, offset) in self.globals.iter().filter(|it| !it.1.read_only && !it.1.thread_local) {
            // SAFETY: the data block is writable, and nothing else has its address yet.
            let data =
                unsafe { std::slice::from_raw_parts_mut(image.unit.data.start as *mut u8, image.unit.data.size) };
            self.write_global(image, symbol, contents, &mut data[offset..])?;
        }
        if whole.size == 0 {
            return Ok(());
        }
        let start = image.unit.text.start;
        let table =
            |stretch: &Stretch<'_>| Some((start + constants_start + stretch.call_sites.as_ref()?.offset) as u64);
        if let Some((_, rules)) = &arrangement.slot {
            let entries = rules.iter().zip(arrangement.stretches.iter().map(table));
            self.write_text(image, &arrangement, heap.write_slot(&image.unit.text, entries)?)?;
            heap.finish_slot(&image.unit.text);
            return Ok(());
        }
        // SAFETY: the pages are writable until they are sealed, and nothing else has their address yet.
        let text = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, image.unit.text.size) };
        self.write_text(image, &arrangement, text)?;
        let granules = arrangement.stretches.chunk_by(|_, next| !next.range.start.is_multiple_of(GRANULE));
        let tables = granules.map(|stretches| {
            let code = stretches.iter().map(|stretch| LoadedCode {
                start: (start + stretch.range.start) as u64,
                length: stretch.range.len() as u32,
                frame: &stretch.frame,
                call_sites: table(stretch),
            });
            table_in_memory(self.instruction_set, crate::os::personality(), code)
        });
        heap.seal(&image.unit.text, constants_start, tables.collect())
    }

    fn assign_places(&self, shared: &Shared, image: &mut Image, constants_start: usize) -> Result<(), JitError> {
        let module = self.object.module;
        for (function, offset) in self.placed_functions() {
            let start = image.unit.text.start + offset;
            image.own[function.symbol] = Some(Place::Address(start));
            function
                .labels
                .iter()
                .for_each(|&(label, at)| image.own[label] = Some(Place::Address(start + at as usize)));
            image.map.add_function(module, function, offset as u32);
        }
        for (symbol, data) in module.symbols() {
            if let SymbolKind::Label(function) = data.kind {
                image.own[symbol] = image.own[symbol].or(image.own[function]);
            }
        }
        for &(symbol, global, _, offset) in self.globals.iter().filter(|it| !it.1.thread_local) {
            let start = if global.read_only { image.unit.text.start + constants_start } else { image.unit.data.start };
            image.own[symbol] = Some(Place::Address(start + offset));
        }
        for &(symbol, global, contents, _) in self.globals.iter().filter(|it| it.1.thread_local) {
            let (wanted, capacity) = (module.types.size(global.ty).max(1), shared.range.len());
            let layout = Layout::from_size_align(wanted as usize, module.alignment(symbol) as usize).ok();
            let layout = layout.filter(|it| it.size() <= capacity).ok_or(JitError::OutOfSpace { wanted, capacity })?;
            let end = contents.addresses.last().map_or(0, |last| last.offset as usize + usize::from(last.size));
            let mut bytes = vec![0; end.max(contents.bytes.len())];
            self.write_global(image, symbol, contents, &mut bytes)?;
            let variable = Variable::new(Template::Own(bytes, layout))?;
            image.own[symbol] = Some(Place::ThreadLocal(variable.descriptor()));
            image.unit.extra().variables.push(variable);
        }
        Ok(())
    }

    fn write_global(&self, image: &Image, symbol: Symbol, contents: &Data, bytes: &mut [u8]) -> Result<(), JitError> {
        bytes[..contents.bytes.len()].copy_from_slice(&contents.bytes);
        for address in &contents.addresses {
            let minus = address.minus.map_or(Ok(0), |minus| self.address(image, minus))?;
            let value = (self.address(image, address.symbol)?.wrapping_sub(minus) as i64).wrapping_add(address.addend);
            if !write_difference(&mut bytes[address.offset as usize..][..address.size.into()], value) {
                return Err(self.out_of_reach(symbol.into()));
            }
        }
        Ok(())
    }

    fn write_text(&self, image: &Image, arrangement: &Arrangement<'_>, text: &mut [u8]) -> Result<(), JitError> {
        let constants_start = arrangement.constants_start;
        let (code, constants) = text.split_at_mut(constants_start);
        code.fill(self.instruction_set.padding());
        for indirection in &self.indirections {
            let Some((referent, pointer)) = indirection.pointer else { continue };
            let (Place::Address(address) | Place::ThreadLocal(Descriptor(address))) = self.place(image, referent)?;
            put(constants, pointer, address as u64);
            if let Some(stub) = indirection.stub {
                let probe = self.instruction_set.stack_probe(indirection.probed);
                let jump = stub + probe.len();
                code[stub..jump].copy_from_slice(&probe);
                let [place, pointer] = [jump, constants_start + pointer].map(|it| (image.unit.text.start + it) as u64);
                self.instruction_set.write_jump(&mut code[jump..], place, pointer);
            }
        }
        for (function, offset) in self.placed_functions() {
            code[offset..][..function.bytes.len()].copy_from_slice(&function.bytes);
            self.relocate(image, function, offset, code)?;
        }
        for &(symbol, _, contents, offset) in self.globals.iter().filter(|it| it.1.read_only && !it.1.thread_local) {
            self.write_global(image, symbol, contents, &mut constants[offset..])?;
        }
        let mut tables = arrangement.stretches.iter().filter_map(|stretch| stretch.call_sites.as_deref());
        tables.try_for_each(|sites| self.write_call_sites(image, sites, constants))
    }

    fn write_call_sites(&self, image: &Image, sites: &CallSites, constants: &mut [u8]) -> Result<(), JitError> {
        let CallSites { table, personality, stack_map, pad_base, offset } = sites;
        constants[offset - stack_map.len()..*offset].copy_from_slice(stack_map);
        let in_module = || image.place(self.object, self.object.module.lookup(Exceptions::PERSONALITY)?)?.address();
        let handling = match personality {
            Some(routine) => Handling(self.address(image, *routine)?),
            None => self.object.personality.or_else(in_module).map_or_else(Handling::cleanups, Handling::own),
        };
        put(constants, offset - CALL_SITES_PREFIX, handling.0 as u64);
        constants[*offset..][..table.bytes.len()].copy_from_slice(&table.bytes);
        pad_base.iter().for_each(|base| put(constants, offset + 1, (image.unit.text.start + base) as u64));
        for &(place, ty) in &table.types {
            put(constants, offset + place, self.address(image, ty)? as u64);
        }
        Ok(())
    }

    /// Fills the fields of the function at `start` in `code`, which the constants follow.
    fn relocate(
        &self,
        image: &Image,
        function: &CompiledFunction,
        start: usize,
        code: &mut [u8],
    ) -> Result<(), JitError> {
        let (base, constants_start) = (image.unit.text.start, code.len());
        for relocation in &function.relocations {
            let (referent, field) = (relocation.referent, start + relocation.offset as usize);
            let Indirection { pointer, stub, probed } = self.indirections[self.index(referent)];
            let target = match relocation.access {
                Access::Call if self.object.calls_itself_directly && referent == function.symbol.into() => {
                    Some(base + start)
                }
                Access::Call if probed > 0 => None,
                Access::Call | Access::Direct => Some(self.address(image, referent)?),
                Access::Got | Access::ThreadDescriptor => pointer.map(|(_, pointer)| base + constants_start + pointer),
                Access::ThreadOffset | Access::ThreadOffsetInGot => None,
            };
            let stub = stub.filter(|_| relocation.access == Access::Call).map(|stub| base + stub);
            let patch = |target: usize| {
                let value = (target as u64).wrapping_add_signed(relocation.addend);
                self.instruction_set.patch(relocation.kind, &mut code[field..], (base + field) as u64, value)
            };
            if !target.into_iter().chain(stub).any(patch) {
                return Err(self.out_of_reach(referent));
            }
        }
        Ok(())
    }
}

/// The stack that must be left for a call of the host, so that running out is a fault in generated code, and a trap.
fn stack_needed(shared: &Shared, object: &Object<'_>, callee: Referent) -> u32 {
    let throws = || object.personality.is_some() || object.module.lookup(Exceptions::PERSONALITY).is_some();
    shared.options.stack_for(match callee {
        Referent::ThreadAddress => 3,
        Referent::Helper(_) => 1,
        Referent::Symbol(symbol) => match object.module.symbol(symbol).name() {
            name if shared.host.is_added(name) || shared.options.stack_limit.is_some() => u16::MAX,
            name if name.starts_with("luffer.") || name.starts_with("_Unwind_") => RUNTIME_STACK_KIB,
            "calloc" | "free" if throws() => RUNTIME_STACK_KIB,
            _ => 0,
        },
    })
}

fn name(module: &Module, referent: Referent) -> String {
    match referent {
        Referent::Symbol(symbol) => module.symbol(symbol).name().into(),
        Referent::Helper(name) => name.into(),
        Referent::ThreadAddress => "the function that finds thread-locals".into(),
    }
}

pub(super) fn unresolved(module: &Module, referent: Referent) -> JitError {
    JitError::Unresolved { module: module.name.clone(), names: vec![name(module, referent)] }
}

fn put(bytes: &mut [u8], offset: usize, word: u64) {
    bytes[offset..offset + 8].copy_from_slice(&word.to_le_bytes());
}
