//! Compiling a function at its first call, and again once it is hot.
//!
//! A lazy module's data is loaded at once, and each function gets an entry. To compile one, it is copied into a module
//! of its own with the small functions that it might inline, and linked against the places that the whole module has.
//! Quick code counts its calls and loops down from the threshold, and then queues itself for a background thread.
//! Calls in progress stay in the quick code, which lives as long as its module.

use crate::engine::Shared;
use crate::entry::{self, Cell};
use crate::unit::{Place, Places, UnitId};
use crate::{JitError, Strategy, load, os, stack};
use hashbrown::HashSet;
use luffer_ir::{
    BOOL, Block, Cfg, Condition, Edge, Extract, FeatureChoice, Function, I64, Inlining, InstData, Linkage, Module,
    Opcode, PTR, Signature, SignatureId, Symbol, Value,
};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

/// The most instructions, before any pass, of a callee that is offered to the inliner, without and with a hint. They
/// halve at each further call, since a callee is optimised whether or not it is then inlined.
const MAX_CALLEE: [usize; 2] = [120, 400];
/// All of a function's callees together may be this much larger than twice its own size.
const MAX_CALLEES: usize = 400;
/// While functions are waiting, hot code reports again after this many counts, as a `fork` leaves no worker.
const REMINDER: i64 = 1 << 20;
/// The name by which quick code calls [`report_hot`].
const REPORT_HOT: &str = "luffer.report_hot";

/// A lazy module, as it was given.
pub(crate) struct Source {
    pub module: Module,
    /// Where each symbol is. It is set before any of the module's entries can be called.
    pub places: OnceLock<Places>,
}

impl Source {
    pub fn new(module: Module) -> Self {
        Self { module, places: OnceLock::new() }
    }
}

/// A function of a lazy module.
#[derive(Clone)]
pub(crate) struct Deferred {
    pub source: Arc<Source>,
    pub symbol: Symbol,
}

/// The hot functions.
#[derive(Default)]
pub(crate) struct Promotions {
    /// Each entry with its serial number. One stays at the front while it is compiled, so that a `fork` loses none.
    queue: VecDeque<(UnitId, u64)>,
    /// The process whose thread is working through the queue.
    worker: Option<u32>,
    pub finished: usize,
}

impl Promotions {
    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    pub fn cancel(&mut self) {
        self.queue.clear();
    }
}

/// The functions worth inlining into `roots`, directly or through one another. `quick` code takes only those it must.
pub(crate) fn inlinable(module: &Module, roots: &[Symbol], quick: bool) -> Vec<Symbol> {
    let mut found: Vec<(Symbol, u32)> = roots.iter().map(|&root| (root, 0)).collect();
    let mut seen: HashSet<Symbol> = roots.iter().copied().collect();
    let mut budget: usize =
        roots.iter().filter_map(|&root| module.body(root)).map(|it| 2 * it.inst_count() + MAX_CALLEES).sum();
    let mut next = 0;
    while let Some(&(caller, depth)) = found.get(next) {
        next += 1;
        for callee in module.body(caller).into_iter().flat_map(load::mentioned_symbols) {
            let data = module.symbol(callee);
            let Some(body) = module.body(callee).filter(|body| body.labels.is_empty() && !data.is_replaceable()) else {
                continue;
            };
            let inlining = data.attributes().inlining;
            let limit = MAX_CALLEE[usize::from(inlining == Inlining::Hint)].unbounded_shr(depth).min(budget);
            let is_worthwhile = !quick && inlining != Inlining::Never && body.inst_count() <= limit;
            if (is_worthwhile || inlining == Inlining::Always) && seen.insert(callee) {
                budget = budget.saturating_sub(body.inst_count());
                found.push((callee, depth + u32::from(inlining != Inlining::Always)));
            }
        }
    }
    found[roots.len()..].iter().map(|&(callee, _)| callee).collect()
}

/// Compiles a function at its first call, and gives its code. Threads that arrive together each compile it, and the
/// first to finish wins, so that none ever waits for another.
pub(crate) fn compile_first(cell: &Cell, deferred: &Deferred) -> Result<usize, JitError> {
    let shared = cell.shared();
    let is_quick = matches!(shared.options.strategy, Strategy::Tiered { .. });
    let prepared = compile(shared, deferred, is_quick.then_some(cell))?;
    let mut state = shared.state.lock();
    if let Some(address) = cell.target() {
        return Ok(address);
    }
    let (unit, address) = prepared.link(shared, &mut state)?;
    entry::bodies(&mut state, cell.entry).push(unit);
    if let Strategy::Tiered { threshold } = shared.options.strategy {
        cell.heat.store(threshold.into(), Relaxed);
    }
    cell.point_at(address);
    Ok(address)
}

/// Compiles a function by itself: quickly, and counting in `counter`, if there is one.
fn compile(shared: &Shared, deferred: &Deferred, counter: Option<&Cell>) -> Result<load::Part, JitError> {
    let (source, quick) = (&deferred.source.module, counter.is_some());
    let places = deferred.source.places.get().expect("the module was linked");
    let helpers = inlinable(source, &[deferred.symbol], quick);
    let Extract { mut module, origins } = luffer_ir::extract(source, deferred.symbol, &helpers);
    let root = origins[0].0;
    for &(symbol, origin) in &origins {
        // What looks defined is reached directly. The linker will use its place, and ignore these contents.
        let is_near = places[origin].and_then(|place| place.address()).is_some_and(|it| shared.range.contains(&it));
        if let Some(global) = module.symbol_mut(symbol).global_mut().filter(|global| is_near && global.data.is_none()) {
            (global.data, global.read_only) = (Some(Default::default()), false);
        }
        // Only a declaration that names its features says where it takes wide vectors.
        if source.body(source.resolve_alias(origin)).is_some()
            && module.body(symbol).is_none()
            && let Some((attributes, features)) =
                module.symbol_mut(symbol).attributes_mut().zip(shared.backend.features())
        {
            attributes.features = FeatureChoice::exactly(attributes.features.apply(features));
        }
    }
    let mut report = None;
    if let Some(cell) = counter {
        let symbol = module.declare(&module.unique_name(REPORT_HOT), Signature::new([PTR], []));
        let symbol = *report.insert(symbol.map_err(JitError::compile)?);
        let notify = (symbol, module.symbol(symbol).signature().expect("it is a function"));
        module.body_mut(root).into_iter().for_each(|body| add_counters(body, cell, notify));
    }
    // Quick code calls itself through its entry, so that a deep recursion finds the better code.
    let calls_itself_directly = !quick && module.symbol(root).linkage != Linkage::Weak;
    let compiled = shared.compile(&mut module, quick)?;
    let mut bound = Places::filled(module.symbol_count(), None);
    origins.iter().for_each(|&(symbol, origin)| bound[symbol] = places[origin]);
    report.into_iter().for_each(|symbol| bound[symbol] = Some(Place::Address(report_hot as *const () as usize)));
    let personality = source.lookup(luffer_object_emit::Exceptions::PERSONALITY).and_then(|it| places[it]?.address());
    load::Part::new(shared, module, compiled, bound, personality, calls_itself_directly)
}

/// Counts at the entry and at the top of each loop.
fn add_counters(function: &mut Function, cell: &Cell, notify: (Symbol, SignatureId)) {
    let cfg = Cfg::new(function);
    let mut counted = vec![Block::ENTRY];
    for &block in cfg.order() {
        let targets = function.edges(block).iter().map(|edge| edge.target);
        counted.extend(targets.filter(|&target| cfg.position(target) <= cfg.position(block)));
    }
    counted.sort_unstable();
    counted.dedup();
    counted.into_iter().for_each(|block| add_counter(function, block, cell, notify));
}

/// Starts a block with `if --cell.heat <= 0 { report_hot(cell) }`. Threads may lose one another's counts.
fn add_counter(function: &mut Function, block: Block, cell: &Cell, notify: (Symbol, SignatureId)) {
    let Some(first) = function.first_inst(block) else { return };
    let (location, rest, hot) = (function.location(first), function.add_block(), function.add_block());
    function.move_tail(first, rest);
    let pointers = [std::ptr::from_ref(cell) as usize, cell.heat.as_ptr() as usize];
    let [cell, heat] = pointers.map(|address| function.constant(PTR, address as u128));
    let report = function.symbol_address(notify.0, 0);
    let (zero, minus_one) = (function.int(I64, 0), function.int(I64, -1));
    let call = function.make(Opcode::Call, &[report, cell]).with_immediate(notify.1.0);
    let mut append = |block, data, results: &[_]| -> Value {
        let inst = function.create(data, results, location);
        function.append(block, inst);
        function.results(inst).next().unwrap_or(zero)
    };
    let before = append(block, InstData::load(heat, 0), &[I64]);
    let after = append(block, InstData::new(Opcode::Add, &[before, minus_one]), &[I64]);
    append(block, InstData::store(heat, 0, after), &[]);
    let is_hot = append(block, InstData::compare(Condition::SignedLessOrEqual, after, zero), &[BOOL]);
    append(hot, call, &[]);
    let edges = [Edge { weight: 1, ..Edge::to(hot) }, Edge { weight: 1 << 20, ..Edge::to(rest) }];
    function.set_terminator(block, InstData::new(Opcode::Branch, &[is_hot]), &edges);
    function.set_jump(hot, Edge::to(rest));
}

/// Queues a function for the background thread, and starts that if it is not running.
extern "C" fn report_hot(cell: &Cell) {
    cell.heat.store(REMINDER, Relaxed);
    os::keeping_errno(|| stack::with_room(|| queue(cell)));
}

fn queue(cell: &Cell) {
    let Some(shared) = cell.shared().this.upgrade() else { return };
    let mut state = cell.shared().state.lock();
    let (job, process) = ((cell.entry, state[cell.entry].serial), std::process::id());
    if !std::mem::replace(&mut entry::entry_mut(&mut state, cell.entry).is_hot, true) {
        state.promotions.queue.push_back(job);
    } else if state.promotions.queue.is_empty() {
        return cell.heat.store(i64::MAX, Relaxed);
    }
    if state.promotions.worker.replace(process) == Some(process) {
        return;
    }
    drop(state);
    let worker = std::thread::Builder::new().name("luffer-optimizer".into()).stack_size(stack::COMPILER_STACK);
    // With no thread to be had, the code stays quick until the next report.
    if os::blocked(|| worker.spawn(move || while promote_next(&shared) {})).is_err() {
        cell.shared().state.lock().promotions.worker = None;
    }
}

/// Optimises the function at the front of the queue. Returns false, having given up the work, if there is none.
fn promote_next(shared: &Shared) -> bool {
    let mut state = shared.state.lock();
    let Some(&(id, serial)) = state.promotions.queue.front() else {
        state.promotions.worker = None;
        return false;
    };
    let still_quick = state.is_alive(id, serial).then(|| state[id].entry()).flatten().filter(|it| it.bodies.len() == 1);
    let deferred = still_quick.and_then(|entry| entry.deferred.clone());
    drop(state);
    // A function that cannot be optimised or placed goes on as it is.
    let prepared = deferred.and_then(|deferred| compile(shared, &deferred, None).ok());
    let mut state = shared.state.lock();
    let prepared = prepared.filter(|_| state.is_alive(id, serial));
    if let Some((unit, address)) = prepared.and_then(|prepared| prepared.link(shared, &mut state).ok()) {
        entry::bodies(&mut state, id).push(unit);
        entry::cell(&state, id).point_at(address);
        state.promotions.finished += 1;
    }
    state.promotions.queue.pop_front();
    true
}
