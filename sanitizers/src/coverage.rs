//! Coverage for fuzzers, in the form that libFuzzer and AFL++ read: points on the edges, and traced operands.
//!
//! Each kind of table has a section, so that a linker joins those of all objects, whichever compiler made them.
//!
//! **Needs** to run after every pass. **Guarantees** that the tables of a function list its points in one order.
//! **Costs** a walk over each function, and its dominators.

use crate::editor::{Editor, Record, call_library, define_hook, edit};
use crate::options::RECORDERS;
use crate::{Outcome, Sanitizers};
use luffer_ir::{
    Block, Cfg, Dominators, Function, I8, I32, I64, Initializer, Inst, Linkage, Module, Opcode, Symbol, Value,
    Visibility,
};

/// After AddressSanitizer's constructor, and before the program's.
const PRIORITY: u16 = 2;
/// A switch tells at most this many of its cases.
const MOST_CASES: usize = 1024;

/// A kind of table with an entry for each point: its member, section, the bytes of an entry, and who is told of it.
const TABLES: [(Sanitizers, &str, usize, &str); 4] = [
    (Sanitizers::GUARDS, "__sancov_guards", 4, "__sanitizer_cov_trace_pc_guard_init"),
    (Sanitizers::COUNTERS, "__sancov_cntrs", 1, "__sanitizer_cov_8bit_counters_init"),
    (Sanitizers::FLAGS, "__sancov_bools", 1, "__sanitizer_cov_bool_flag_init"),
    (Sanitizers::PC_TABLE, "__sancov_pcs", 16, "__sanitizer_cov_pcs_init"),
];

pub(crate) fn add(module: &mut Module, functions: &[Symbol]) -> Outcome<()> {
    let mut used = Sanitizers::NONE;
    for &symbol in functions {
        let data = module.symbol(symbol);
        // The program may define the functions that coverage calls.
        if data.name().starts_with("__sanitizer_") || module.body(symbol).is_none() {
            continue;
        }
        let wanted = data.sanitize;
        edit(module, symbol, |editor| {
            let cfg = Cfg::new(editor.function);
            let insts: Vec<Inst> = cfg.order().iter().flat_map(|&block| editor.function.insts(block)).collect();
            insts.into_iter().try_for_each(|inst| trace(editor, wanted, inst))?;
            if wanted.has(RECORDERS) {
                used |= wanted;
                add_points(editor, wanted, &cfg)?;
            }
            Ok(())
        })?;
    }
    announce_tables(module, used)
}

/// The library takes no notice when several objects tell it of the same section.
fn announce_tables(module: &mut Module, used: Sanitizers) -> Outcome<()> {
    let mut calls = Vec::new();
    for (_, section, _, callee) in TABLES.into_iter().filter(|table| used.has(table.0)) {
        let [start, stop] = ["start", "stop"].map(|end| -> Outcome<Symbol> {
            let name = format!("__{end}_{section}");
            let bound = module.lookup(&name).map_or_else(|| module.declare_global(&name, I8), Ok)?;
            module.symbol_mut(bound).visibility = Visibility::Hidden;
            Ok(bound)
        });
        calls.push((callee, [start?, stop?]));
    }
    if !calls.is_empty() {
        let function = define_hook(module, "sancov.start", |b| {
            calls.iter().for_each(|(callee, bounds)| call_library(b, callee, &bounds.map(|bound| b.address(bound))));
        })?;
        module.constructors.push(Initializer { function, priority: PRIORITY });
    }
    Ok(())
}

/// The blocks that get a point, the entry first.
fn choose_points(function: &mut Function, wanted: Sanitizers, cfg: &Cfg) -> Vec<Block> {
    if wanted.has(Sanitizers::FUNCTIONS) {
        return vec![Block::ENTRY];
    }
    for &block in cfg.order().iter().filter(|_| !wanted.has(Sanitizers::BLOCKS)) {
        for edge in 0..function.edges(block).len() {
            if function.edges(block).len() > 1 && cfg.predecessors(function.edges(block)[edge].target).len() > 1 {
                let middle = function.split_edge(block, edge);
                function.set_location(function.terminator(middle), function.location(function.terminator(block)));
            }
        }
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    // Whichever successor runs tells that such a block did.
    let is_implied = |block: Block| {
        let edges = function.edges(block);
        !edges.is_empty() && edges.iter().all(|edge| edge.target != block && dominators.dominates(block, edge.target))
    };
    let is_empty_end = |block| function.first_inst(block).is_some_and(|it| function.opcode(it) == Opcode::Unreachable);
    let is_needed = |&block: &Block| {
        block == Block::ENTRY || !is_empty_end(block) && (wanted.has(Sanitizers::NO_PRUNE) || !is_implied(block))
    };
    cfg.order().iter().copied().filter(is_needed).collect()
}

fn add_points(editor: &mut Editor<'_>, wanted: Sanitizers, cfg: &Cfg) -> Outcome<()> {
    let points = choose_points(editor.function, wanted, cfg);
    let starts: Vec<Inst> = points.iter().map(|&block| editor.start_of(block)).collect();
    for (kind, section, size, _) in TABLES.into_iter().filter(|table| wanted.has(table.0)) {
        let table = define_table(editor, kind, (points.len(), size), section)?;
        for (index, &start) in starts.iter().enumerate().filter(|_| kind != Sanitizers::PC_TABLE) {
            let (entry, one) =
                (editor.function.symbol_address(table, (index * size) as i64), editor.function.int(I8, 1));
            if kind == Sanitizers::GUARDS {
                editor.call(start, "__sanitizer_cov_trace_pc_guard", &[entry], &[])?;
                continue;
            }
            let mut cursor = editor.before(start);
            let old = (kind == Sanitizers::COUNTERS).then(|| cursor.load(I8, entry, 0));
            let new = old.map_or(one, |old| cursor.binary(Opcode::Add, old, one));
            cursor.store(entry, 0, new);
        }
    }
    for &start in starts.iter().filter(|_| wanted.has(Sanitizers::TRACE_PC)) {
        editor.call(start, "__sanitizer_cov_trace_pc", &[], &[])?;
    }
    Ok(())
}

fn define_table(
    editor: &mut Editor<'_>,
    kind: Sanitizers,
    (count, size): (usize, usize),
    section: &str,
) -> Outcome<Symbol> {
    let (mut record, function) = (Record::default(), editor.function.symbol);
    let data = editor.module.symbol(function);
    // Nothing outside a group may name what is internal to it, since a linker may drop the group.
    let may_be_named = data.linkage != Linkage::Internal || data.group.is_none();
    for point in 0..count {
        match kind {
            // A block has no address, so each point gives its function's, and whether it is the entry.
            Sanitizers::PC_TABLE if may_be_named => record.address(function).word((point == 0).into()),
            _ => record.bytes(&[0; 16][..size]),
        };
    }
    let table = record.define(editor.module)?;
    let data = editor.module.symbol_mut(table);
    // The tables match by position, so none may lose a part or gain padding.
    (data.section, data.alignment, data.retain) = (Some(section.into()), Some(size.min(8) as u32), true);
    Ok(table)
}

/// Tells the fuzzer what an instruction compares, divides by or calls.
fn trace(editor: &mut Editor<'_>, wanted: Sanitizers, inst: Inst) -> Outcome<()> {
    use Opcode::*;
    let (function, data) = (&*editor.function, *editor.function.data(inst));
    let is_traceable = |value: Value| function.type_of(value).is_int() && function.type_of(value).bits() <= 64;
    let (name, arguments) = match data.opcode {
        Compare if wanted.has(Sanitizers::TRACE_COMPARISONS) && is_traceable(data.operand(0)) => {
            let (first, second) = (data.operand(0), data.operand(1));
            let size = function.type_of(first).bytes();
            match (function.is_constant(first), function.is_constant(second)) {
                (false, false) => (format!("cmp{size}"), vec![first, second]),
                (true, false) => (format!("const_cmp{size}"), vec![first, second]),
                (false, true) => (format!("const_cmp{size}"), vec![second, first]),
                (true, true) => return Ok(()),
            }
        }
        Switch if wanted.has(Sanitizers::TRACE_COMPARISONS) && !function.cases(inst).is_empty() => {
            let table = case_table(editor, inst)?;
            ("switch".into(), vec![editor.before(inst).resize(data.operand(0), I64), table])
        }
        SignedDiv | UnsignedDiv | SignedRem | UnsignedRem if wanted.has(Sanitizers::TRACE_DIVISIONS) => {
            let (divisor, ty) = (data.operand(1), function.type_of(data.operand(1)));
            if function.is_constant(divisor) || ![I32, I64].contains(&ty) {
                return Ok(());
            }
            (format!("div{}", ty.bytes()), vec![divisor])
        }
        Call | TryCall | TailCall
            if wanted.has(Sanitizers::INDIRECT_CALLS) && function.direct_callee(inst).is_none() =>
        {
            ("pc_indir".into(), vec![function.operands(inst)[0]])
        }
        _ => return Ok(()),
    };
    editor.call(inst, &format!("__sanitizer_cov_trace_{name}"), &arguments, &[]).map(drop)
}

/// The address of the number of a switch's values, their width, and the values in rising order. A range gives its ends.
fn case_table(editor: &mut Editor<'_>, switch: Inst) -> Outcome<Value> {
    let function = &*editor.function;
    let mut values: Vec<u64> = function.cases(switch).iter().flat_map(|case| [case.low, case.high]).collect();
    values.dedup();
    values.truncate(MOST_CASES);
    let mut record = Record::default();
    record.word(values.len() as u64).word(function.type_of(function.operands(switch)[0]).bits().into());
    values.into_iter().for_each(|value| _ = record.word(value));
    let table = record.define(editor.module)?;
    Ok(editor.function.symbol_address(table, 0))
}
