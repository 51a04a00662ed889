//! Tells debuggers and profilers about new code.

mod gdb;
mod perf;

pub(crate) use gdb::Registration as Announcement;

use crate::engine::Shared;
use crate::memory::Block;
use crate::{JitError, Platform};
use luffer_codegen::CompiledModule;
use luffer_ir::{HandleMap, Module, Symbol};

/// Describes a linked module to the tools that the options name. gdb knows it until the result is dropped.
pub(crate) fn announce(
    shared: &Shared,
    module: &Module,
    compiled: &CompiledModule,
    text: &Block,
    addresses: &HandleMap<Symbol, Option<u64>>,
) -> Result<Option<Announcement>, JitError> {
    if let Some(directory) = &shared.options.perf_directory {
        let failed =
            |cause| JitError::System { action: format!("write a jitdump in `{}`", directory.display()), cause };
        perf::record(directory, &shared.platform, module, compiled, addresses).map_err(failed)?;
    }
    if !shared.options.debugger {
        return Ok(None);
    }
    let text = text.start as u64..(text.start + text.size) as u64;
    let Platform { instruction_set, object_format, .. } = shared.platform;
    let object =
        luffer_object_emit::write_debugger_object(module, compiled, instruction_set, object_format, text, addresses);
    Ok(Some(gdb::Registration::new(object.map_err(JitError::compile)?)))
}
