//! Makes a module count what it does, in one global of 64-bit words.
//!
//! | words | hold |
//! | --- | --- |
//! | one for each counter | its count |
//! | eight for each indirect call | four pairs of a target's address and a count |
//! | one for each function | its address, once it has run, if a pointer may lead to it |
//!
//! A function gives its own address, since a table of them would keep alive what the program does not use.

use super::file::SITE_WORDS;
use super::plan::{Link, Plan, indirect_calls};
use super::{Key, Profile, runtime, writer};
use hashbrown::HashMap;
use luffer_ir::{
    AtomicOperation, Block, BuildError, Cfg, Cursor, Function, I64, InstData, MemoryUse, Module, Opcode, Ordering,
    Predecessor, SignatureId, Symbol,
};
use std::ops::Range;
use std::path::Path;

/// How a counter goes up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Update {
    /// Threads lose no count.
    #[default]
    Atomic,
    /// By a load and a store, which is several times as fast. It is for code that one thread runs at a time.
    Single,
}

/// The counters of one module: where they are, and what they mean.
#[derive(Clone, Debug)]
pub struct Counters {
    symbol: Symbol,
    pub(super) keys: Vec<Key>,
    /// The indices of the first word of the indirect calls, and of the functions' addresses.
    pub(super) sites: usize,
    pub(super) addresses: usize,
}

impl Counters {
    /// Adds counters to a module that is as its front end left it.
    pub fn add(module: &mut Module, update: Update) -> Result<Self, BuildError> {
        let is_counted = |body: &&Function| !module.symbol(body.symbol).attributes().no_counters;
        let plans: Vec<_> = module.bodies().filter(is_counted).map(|it| (it.symbol, Plan::new(module, it))).collect();
        let keys: Vec<Key> = plans.iter().map(|(_, plan)| plan.key).collect();
        let sites = keys.iter().map(|key| key.counters).sum();
        let addresses = sites + SITE_WORDS * keys.iter().map(|key| key.sites).sum::<usize>();
        let may_be_target = crate::possible_targets(module);
        let symbol = runtime::add_words(module, "luffer.counters", addresses + keys.len(), &[])?;
        let mut inserter = Inserter::new(module, symbol, update, sites..addresses)?;
        for (index, (symbol, plan)) in plans.iter().enumerate() {
            inserter.add_counters(module, *symbol, plan);
            if may_be_target[*symbol] {
                inserter.give_address(module.body_mut(*symbol).expect("it was listed"), addresses + index);
            }
        }
        Ok(Self { symbol, keys, sites, addresses })
    }

    /// The global that holds them. It is internal, and stays through the passes.
    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    /// The size of that global, in words of 64 bits.
    pub fn words(&self) -> usize {
        self.addresses + self.keys.len()
    }

    /// The profile that a copy of the global holds. The code may go on running.
    ///
    /// # Panics
    ///
    /// If the number of words is not [`Counters::words`].
    pub fn read(&self, words: &[u64]) -> Profile {
        assert_eq!(words.len(), self.words(), "the words of the global that holds the counters");
        let (counts, addresses) = words.split_at(self.addresses);
        let ids: HashMap<u64, u64> = addresses.iter().zip(&self.keys).map(|(&it, key)| (it, key.id)).collect();
        let mut counts = counts.to_vec();
        name_targets(&mut counts[self.sites..], |address| ids.get(&address).copied());
        Profile::from_counts(&self.keys, &counts).expect("the sizes are those of the keys")
    }

    /// Makes the module add its counts to a file in `directory` when its destructors run. It then needs the C library.
    pub fn write_at_exit(&self, module: &mut Module, directory: impl AsRef<Path>) -> Result<(), BuildError> {
        if self.keys.is_empty() { Ok(()) } else { writer::add(module, self, directory.as_ref()) }
    }
}

/// Puts ids in place of the addresses in the words of indirect calls, or zero where a pair is unused or unknown.
pub(super) fn name_targets(sites: &mut [u64], id_at: impl Fn(u64) -> Option<u64>) {
    for [target, count] in sites.as_chunks_mut().0 {
        *target = (*target != 0 && count.cast_signed() > 0).then(|| id_at(*target)).flatten().unwrap_or(0);
    }
}

/// Writes the instructions that count.
pub(super) struct Inserter {
    symbol: Symbol,
    update: Update,
    note: Option<(Symbol, SignatureId)>,
    /// The words of the next counter and of the next indirect call.
    counter: usize,
    site: usize,
}

impl Inserter {
    /// One that counts in the global `symbol`, where the words of indirect calls are `sites`.
    pub fn new(module: &mut Module, symbol: Symbol, update: Update, sites: Range<usize>) -> Result<Self, BuildError> {
        let note = (!sites.is_empty()).then(|| runtime::define_note(module)).transpose()?;
        let note = note.and_then(|note| Some((note, module.symbol(note).signature()?)));
        Ok(Self { symbol, update, note, counter: 0, site: sites.start })
    }

    pub fn add_counters(&mut self, module: &mut Module, function: Symbol, plan: &Plan) {
        module.symbol_mut(function).attributes_mut().into_iter().for_each(|it| it.memory = MemoryUse::Any);
        let function = module.body_mut(function).expect("it has a plan");
        self.note_targets(function, &plan.cfg);
        plan.counted().for_each(|link| self.count(function, &plan.cfg, link));
    }

    fn word(&self, function: &mut Function, index: usize) -> luffer_ir::Value {
        function.symbol_address(self.symbol, 8 * index as i64)
    }

    fn note_targets(&mut self, function: &mut Function, cfg: &Cfg) {
        for call in indirect_calls(function, cfg) {
            let (note, signature) = self.note.expect("the module has an indirect call");
            let operands =
                [function.symbol_address(note, 0), self.word(function, self.site), function.operands(call)[0]];
            let data = function.make(Opcode::Call, &operands).with_immediate(signature.0);
            Cursor::before(function, call).inst(data, &[]);
            self.site += SITE_WORDS;
        }
    }

    fn count(&mut self, function: &mut Function, cfg: &Cfg, link: Link) {
        let before = match link {
            Link::Entry => function.first_inst(Block::ENTRY),
            Link::Edge(Predecessor { block, edge }) => match function.edges(block)[edge as usize].target {
                _ if function.edges(block).len() == 1 => function.last_inst(block),
                target if cfg.predecessors(target).len() == 1 => function.first_inst(target),
                _ => {
                    let middle = function.split_edge(block, edge as usize);
                    function.set_location(function.terminator(middle), function.location(function.terminator(block)));
                    function.last_inst(middle)
                }
            },
            Link::Exit => unreachable!("exits are in the tree"),
        };
        let (address, one) = (self.word(function, self.counter), function.int(I64, 1));
        let mut cursor = Cursor::before(function, before.expect("a block has a terminator"));
        if self.update == Update::Atomic {
            let detail = Ordering::Relaxed as u16 | (AtomicOperation::Add as u16) << 8;
            cursor.inst(InstData::new(Opcode::AtomicUpdate, &[address, one]).with_detail(detail), &[I64]);
        } else {
            let old = cursor.load(I64, address, 0);
            let new = cursor.binary(Opcode::Add, old, one);
            cursor.store(address, 0, new);
        }
        self.counter += 1;
    }

    fn give_address(&self, function: &mut Function, index: usize) {
        let operands = [self.word(function, index), function.symbol_address(function.symbol, 0)];
        let first = function.first_inst(Block::ENTRY).expect("a block has a terminator");
        let store = InstData::new(Opcode::AtomicStore, &operands).with_detail(Ordering::Relaxed as u16);
        Cursor::before(function, first).inst(store, &[]);
    }
}
