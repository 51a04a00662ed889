//! The symbols that each function's reachable code names. The functions are read on several threads.

use crate::{on_threads, threads_for};
use luffer_ir::{Cfg, Definition, Function, HandleMap, Module, Symbol};
use std::sync::atomic::{AtomicUsize, Ordering};

/// One use of a symbol's address.
#[derive(Clone, Copy)]
pub(crate) struct Mention {
    pub symbol: Symbol,
    /// It is the callee of a direct call.
    pub is_call: bool,
}

/// What one thread has read.
#[derive(Default)]
struct Reader {
    cfg: Cfg,
    mentions: Vec<Mention>,
    /// Each function, with the end of its mentions.
    ends: Vec<(Symbol, u32)>,
}

/// The mentions in some of a module's functions.
#[derive(Default)]
pub(crate) struct Mentions {
    readers: Vec<Reader>,
    /// For each function, its reader and its range of that reader's mentions.
    places: HandleMap<Symbol, [u32; 3]>,
}

impl Mentions {
    /// Reads the bodies of `functions`.
    pub fn compute(&mut self, module: &Module, functions: &[Symbol], threads: usize) {
        let bodies = functions.iter().filter_map(|&symbol| module.body(symbol));
        let threads = if threads > 1 { threads_for(bodies.map(Function::inst_count).sum(), threads) } else { 1 };
        self.readers.resize_with(threads, Reader::default);
        for reader in &mut self.readers {
            reader.mentions.clear();
            reader.ends.clear();
        }
        let next = AtomicUsize::new(0);
        on_threads(&mut self.readers, |reader| {
            while let Some(&symbol) = functions.get(next.fetch_add(1, Ordering::Relaxed)) {
                module.body(symbol).into_iter().for_each(|body| reader.read(body));
            }
        });
        self.places.reset(module.symbol_count(), [0; 3]);
        for (index, reader) in (0..).zip(&self.readers) {
            let mut start = 0;
            for &(symbol, end) in &reader.ends {
                self.places[symbol] = [index, std::mem::replace(&mut start, end), end];
            }
        }
    }

    /// A function's mentions, in the order of its code. There are none if it was not read.
    pub fn of(&self, function: Symbol) -> &[Mention] {
        let [reader, start, end] = self.places[function].map(|number| number as usize);
        &self.readers[reader].mentions[start..end]
    }
}

impl Reader {
    fn read(&mut self, body: &Function) {
        let Self { cfg, mentions, ends } = self;
        let in_table = body.exceptions.iter().flat_map(|table| table.symbols());
        mentions.extend(in_table.map(|symbol| Mention { symbol, is_call: false }));
        if body.symbols().next().is_none() {
            return ends.push((body.symbol, mentions.len() as u32));
        }
        body.prefetch();
        cfg.compute(body);
        for &block in cfg.order() {
            for inst in body.insts(block) {
                let mut is_callee = body.opcode(inst).is_call();
                body.for_each_use(inst, |value| {
                    if let Definition::Symbol(symbol, offset) = body.definition(value) {
                        mentions.push(Mention { symbol, is_call: is_callee && offset == 0 });
                    }
                    is_callee = false;
                });
            }
        }
        ends.push((body.symbol, mentions.len() as u32));
    }
}
