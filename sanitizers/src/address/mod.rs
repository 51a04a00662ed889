//! AddressSanitizer: red zones round locals and globals, and a check before each access that could be wrong.
//!
//! The run-time library keeps one byte of *shadow* for each *granule* of eight bytes: 0 if all of them may be touched,
//! 1 to 7 if only that many first ones may, and otherwise a negative number that says why none may.
//!
//! **Needs** to run after every pass, which have then made no access that the program does not. **Guarantees** that a
//! function leaves its stack with no poison on every way out. **Costs** a few walks over each function.

mod accesses;
mod allocas;
mod checks;
mod frame;
mod globals;
mod shadow;

use crate::editor::{Editor, call_library, define_hook, edit};
use crate::{Outcome, SanitizerError, Sanitizers};
pub(crate) use frame::note_names;
use luffer_ir::{Cfg, I64, Initializer, Inst, Module, Opcode, Symbol};
use shadow::Shadow;

/// Before every constructor that a program may have, and after every destructor.
const PRIORITY: u16 = 1;

/// Gives these functions their checks, and these globals their red zones.
pub(crate) fn add(module: &mut Module, symbols: &[Symbol], keeps_variables: bool) -> Outcome<()> {
    if symbols.is_empty() {
        return Ok(());
    }
    let target = module.target().map_or("a module with no target", |target| &target.name);
    let shadow = Shadow::of(target)
        .ok_or_else(|| SanitizerError { message: format!("the sanitiser `address` is not supported for {target}") })?;
    for &symbol in symbols {
        let recovers = module.symbol(symbol).sanitize.has(Sanitizers::ADDRESS_RECOVERY);
        edit(module, symbol, |editor| instrument(editor, shadow, recovers, keeps_variables))?;
    }
    // The functions' checks go by the globals' own sizes, so those grow only now.
    let table = globals::add_red_zones(module, symbols)?;
    let tell = |b: &luffer_ir::builder::Builder, name| {
        table.inspect(|&(table, count)| call_library(b, name, &[b.address(table), b.int(I64, count as i64)]));
    };
    let function = define_hook(module, "asan.start", |b| {
        call_library(b, "__asan_init", &[]);
        call_library(b, "__asan_version_mismatch_check_v8", &[]);
        tell(b, "__asan_register_globals");
    })?;
    module.constructors.push(Initializer { function, priority: PRIORITY });
    if table.is_some() {
        let function = define_hook(module, "asan.end", |b| tell(b, "__asan_unregister_globals"))?;
        module.destructors.push(Initializer { function, priority: PRIORITY });
    }
    Ok(())
}

fn instrument(editor: &mut Editor<'_>, shadow: Shadow, recovers: bool, keeps_variables: bool) -> Outcome<()> {
    frame::copy_aggregate_parameters(editor);
    let cfg = Cfg::new(editor.function);
    let insts: Vec<Inst> = cfg.order().iter().flat_map(|&block| editor.function.insts(block)).collect();
    let plan = accesses::plan(editor.module, editor.function, &cfg);
    for &call in &insts {
        // Whatever leaves by `longjmp` or an exception skips the code that would clean its frames.
        if never_returns(editor, call) {
            editor.call(call, "__asan_handle_no_return", &[], &[])?;
        }
    }
    checks::insert(editor, shadow, recovers, &plan.checks)?;
    allocas::guard(editor, &insts)?;
    frame::guard(editor, shadow, &plan.guarded, &insts, keeps_variables)
}

fn never_returns(editor: &Editor<'_>, inst: Inst) -> bool {
    let function = &*editor.function;
    function.opcode(inst).is_call()
        && (function.direct_callee(inst).is_some_and(|callee| editor.module.symbol(callee).attributes().no_return)
            || function.opcode(function.terminator(function.block_of(inst))) == Opcode::Unreachable
                && !std::iter::successors(function.next(inst), |&later| function.next(later))
                    .any(|later| function.opcode(later).is_call()))
}

fn is_exit(editor: &Editor<'_>, inst: Inst) -> bool {
    matches!(editor.function.opcode(inst), Opcode::Return | Opcode::TailCall)
}
