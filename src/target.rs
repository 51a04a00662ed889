//! Chooses the back end for a target triple.

use crate::{Error, Options};
use luffer_codegen::Target;
use luffer_ir::{Module, TargetInfo};
use luffer_isa_x86_64::X86_64;
use std::sync::Arc;
use target_lexicon::{Architecture, Environment, OperatingSystem};

pub(crate) fn choose(options: &Options) -> Result<Arc<dyn Target>, Error> {
    let triple = &options.triple;
    // The x32 ABI has the same architecture, but pointers of 32 bits.
    if triple.architecture != Architecture::X86_64
        || triple.operating_system != OperatingSystem::Linux
        || triple.environment == Environment::Gnux32
    {
        return Err(Error::UnsupportedTarget(triple.to_string()));
    }
    Ok(Arc::new(X86_64 { features: options.cpu.features() }))
}

/// The instruction with which the C library leaves a context that `makecontext` made, and no function starts. It is
/// empty where none is known.
pub(crate) fn context_exit(module: &Module) -> &'static [u8] {
    const MOV_RBX_TO_RSP: &[u8] = &[0x48, 0x89, 0xdc];
    if module.target().is_none_or(|target| target.name == TargetInfo::X86_64_LINUX.name) { MOV_RBX_TO_RSP } else { &[] }
}

#[cfg(doctest)]
#[doc = include_str!("../docs/targets.md")]
struct Manual;
