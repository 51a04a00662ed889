//! Linking: gives each symbol an address, fills the globals, and holds what a program's threads share.

use crate::error::{Error, ErrorKind, Outcome, stop};
use crate::host::Host;
use crate::library::Routine;
use crate::lock::Lock;
use crate::memory::{Kind, Memory, Pointer, moved};
use crate::system::keeping_errno;
use crate::thunks::Thunk;
use hashbrown::HashMap;
use luffer_ir::{
    Block, Cfg, Definition, Function, HandleMap, Linkage, Module, Opcode, Slot, Symbol, SymbolKind, Value,
};
use std::sync::Mutex;
use std::thread::ThreadId;

/// What a call of some address does. Any other address is the host's code.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Body(Symbol),
    /// A function of libc that the interpreter takes part in.
    Library(Symbol, Routine),
    /// A function that nothing defines.
    Missing(Symbol),
}

/// Who runs a function.
enum Callee {
    Own(Target),
    /// The host does, at this address, which is null for a weak function that nothing defines.
    Host(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SlotUse {
    Unused,
    AlwaysAlive,
    /// It has a `lifetime_start`.
    Scoped,
}

/// What changes as the program runs.
pub(crate) struct State {
    pub memory: Memory,
    pub fuel: u64,
    /// What memory holds until it is written.
    pub fresh: u8,
    /// The frames made so far, which numbers them.
    pub frame_count: u64,
    /// The functions to call at exit, last first, each with its argument.
    pub exit_handlers: Vec<(Pointer, u128)>,
    pub thunks: HashMap<Thunk, usize>,
    /// Whether the host has called back on a thread of its own.
    pub has_threads: bool,
    thread_locals: HashMap<(ThreadId, Symbol), Pointer>,
}

pub(crate) struct Program<'a> {
    pub module: &'a Module,
    pub host: Option<Box<dyn Host + 'a>>,
    pub addresses: HandleMap<Symbol, Pointer>,
    pub targets: HashMap<u64, Target>,
    pub slot_uses: HandleMap<Symbol, HandleMap<Slot, SlotUse>>,
    pub has_try_calls: bool,
    state: Mutex<State>,
}

/// How the module's code and data mention a symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    Never,
    Called,
    AddressTaken,
}

impl<'a> Program<'a> {
    pub fn link(module: &'a Module, host: Option<Box<dyn Host + 'a>>) -> Result<Box<Self>, Error> {
        if let Some(resolver) = module.first_resolver() {
            let message = format!("`{}` is an `ifunc`, which only an object can hold", module.symbol(resolver).name());
            return Err(stop(ErrorKind::Link, message).error);
        }
        let state = Mutex::new(State {
            memory: Memory::new(host.is_some()),
            fuel: u64::MAX,
            // As a `bool` it is false, and as a pointer it points nowhere.
            fresh: 0xaa,
            frame_count: 0,
            exit_handlers: Vec::new(),
            thunks: HashMap::new(),
            has_threads: false,
            thread_locals: HashMap::new(),
        });
        let mut program = Box::new(Self {
            module,
            host,
            addresses: HandleMap::filled(module.symbol_count(), 0),
            targets: HashMap::new(),
            slot_uses: HandleMap::filled(module.symbol_count(), HandleMap::default()),
            has_try_calls: false,
            state,
        });
        let mentions = program.survey();
        program.place_symbols(&mentions).and_then(|()| program.fill_globals()).map_err(|stop| stop.error)?;
        Ok(program)
    }

    pub fn lock(&self) -> Lock<'_> {
        Lock::new(&self.state)
    }

    /// The address of one of the host's symbols.
    pub fn resolve(&self, name: &str) -> Option<u64> {
        keeping_errno(|| self.host.as_ref()?.resolve(name)).map(|address| address as u64)
    }

    /// This thread's copy of a thread-local, which is made on first use.
    pub fn thread_local(&self, state: &mut State, symbol: Symbol) -> Outcome<Pointer> {
        let symbol = self.module.resolve_alias(symbol);
        let key = (std::thread::current().id(), symbol);
        if let Some(&pointer) = state.thread_locals.get(&key) {
            return Ok(pointer);
        }
        let pointer = self.place_global(&mut state.memory, symbol)?;
        self.fill_global(symbol, pointer);
        state.thread_locals.insert(key, pointer);
        Ok(pointer)
    }

    fn survey(&mut self) -> HandleMap<Symbol, Mention> {
        let module = self.module;
        let mut mentions = HandleMap::filled(module.symbol_count(), Mention::Never);
        let mut mention = |symbol, how: Mention| {
            let symbol = module.resolve_alias(symbol);
            mentions[symbol] = how.max(mentions[symbol]);
        };
        for data in module.symbols().filter_map(|(_, data)| data.global()?.data.as_ref()) {
            data.addresses.iter().for_each(|address| mention(address.symbol, Mention::AddressTaken));
        }
        module.constructors.iter().chain(&module.destructors).for_each(|each| mention(each.function, Mention::Called));
        for function in module.bodies() {
            self.survey_function(function, &mut mention);
        }
        mentions
    }

    fn survey_function(&mut self, function: &Function, mention: &mut impl FnMut(Symbol, Mention)) {
        let mut slots = HandleMap::filled(function.slots.len(), SlotUse::Unused);
        for inst in Cfg::new(function).order().iter().flat_map(|&block: &Block| function.insts(block)) {
            let opcode = function.opcode(inst);
            self.has_try_calls |= opcode == Opcode::TryCall;
            let mut is_callee = opcode.is_call();
            function.for_each_use(inst, |value: Value| {
                match function.definition(value) {
                    Definition::Symbol(symbol, _) if is_callee => mention(symbol, Mention::Called),
                    Definition::Symbol(symbol, _) => mention(symbol, Mention::AddressTaken),
                    Definition::Slot(slot, _) if opcode == Opcode::LifetimeStart => slots[slot] = SlotUse::Scoped,
                    Definition::Slot(slot, _) if slots[slot] == SlotUse::Unused => slots[slot] = SlotUse::AlwaysAlive,
                    _ => {}
                }
                is_callee = false;
            });
        }
        self.slot_uses[function.symbol] = slots;
    }

    fn place_symbols(&mut self, mentions: &HandleMap<Symbol, Mention>) -> Outcome {
        let module = self.module;
        // A function or label without machine code is at its symbol's index in `code`.
        let code = self.lock().memory.allocate(Kind::Code, module.symbol_count() as u64, 16, 0)?;
        let mut entries = Vec::new();
        for (symbol, data) in module.symbols() {
            let own = moved(code, symbol.index() as u64);
            self.addresses[symbol] = match &data.kind {
                _ if !data.is_defined() && mentions[symbol] == Mention::Never && module.body(symbol).is_none() => 0,
                SymbolKind::Global(global) if global.thread_local => 0,
                SymbolKind::Global(_) => self.place_global(&mut self.lock().memory, symbol)?,
                SymbolKind::Function { .. } => match self.callee(symbol) {
                    Callee::Host(address) => address.into(),
                    Callee::Own(target) => {
                        self.targets.insert(own as u64, target);
                        entries.extend((mentions[symbol] == Mention::AddressTaken).then_some((symbol, target)));
                        own
                    }
                },
                _ => own,
            };
        }
        if self.host.is_some() && !entries.is_empty() {
            let addresses = self.make_entries(entries.iter().map(|&(symbol, _)| symbol))?;
            for ((symbol, target), address) in entries.into_iter().zip(addresses) {
                self.addresses[symbol] = address as u128;
                self.targets.insert(address as u64, target);
            }
        }
        for (symbol, _) in module.symbols() {
            self.addresses[symbol] = self.addresses[module.resolve_alias(symbol)];
        }
        Ok(())
    }

    fn callee(&self, symbol: Symbol) -> Callee {
        let data = self.module.symbol(symbol);
        if data.is_defined() {
            return Callee::Own(Target::Body(symbol));
        }
        match (Routine::named(data.name()), self.resolve(data.name())) {
            (Some(routine), _) => Callee::Own(Target::Library(symbol, routine)),
            (_, Some(address)) => Callee::Host(address),
            _ if self.module.body(symbol).is_some() => Callee::Own(Target::Body(symbol)),
            _ if data.linkage == Linkage::Weak => Callee::Host(0),
            _ => Callee::Own(Target::Missing(symbol)),
        }
    }

    fn place_global(&self, memory: &mut Memory, symbol: Symbol) -> Outcome<Pointer> {
        let data = self.module.symbol(symbol);
        let Some(global) = data.global().filter(|global| global.data.is_some()) else {
            let address = self.resolve(data.name()).or((data.linkage == Linkage::Weak).then_some(0));
            return address.map(Into::into).ok_or_else(|| self.undefined(symbol));
        };
        let kind = if global.read_only { Kind::Constant(symbol) } else { Kind::Global(symbol) };
        memory.allocate(kind, self.module.types.size(global.ty), self.module.alignment(symbol).into(), 0)
    }

    pub fn undefined(&self, symbol: Symbol) -> Box<crate::error::Stop> {
        stop(ErrorKind::Link, format!("undefined symbol `{}`", self.module.symbol(symbol).name()))
    }

    fn fill_globals(&mut self) -> Outcome {
        for (symbol, _) in self.module.symbols().filter(|&(symbol, _)| !self.module.is_thread_local(symbol)) {
            self.fill_global(symbol, self.addresses[symbol]);
        }
        let mut state = self.lock();
        // An address in a global may be outside its object too.
        for data in self.module.symbols().filter_map(|(_, data)| data.global()?.data.as_ref()) {
            for address in &data.addresses {
                state.memory.expose(moved(self.addresses[address.symbol], address.addend as u64));
            }
        }
        let mut destructors = self.module.destructors.clone();
        destructors.sort_by_key(|destructor| destructor.priority);
        state.exit_handlers = destructors.iter().map(|destructor| (self.addresses[destructor.function], 0)).collect();
        Ok(())
    }

    /// Writes a global's first contents, if the module has them, to the object that `place_global` made for it.
    fn fill_global(&self, symbol: Symbol, object: Pointer) {
        let Some(global) = self.module.symbol(symbol).global() else { return };
        let Some(data) = &global.data else { return };
        let size = self.module.types.size(global.ty) as usize;
        // SAFETY: the object has this size, and nothing else refers to it yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut(object as usize as *mut u8, size) };
        bytes[..data.bytes.len()].copy_from_slice(&data.bytes);
        for address in &data.addresses {
            let minus = address.minus.map_or(0, |label| self.addresses[label] as u64);
            let value = (self.addresses[address.symbol] as u64).wrapping_add(address.addend as u64).wrapping_sub(minus);
            let width = usize::from(address.size);
            bytes[address.offset as usize..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
    }
}
