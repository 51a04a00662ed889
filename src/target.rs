//! Chooses the back end for a target triple.

use crate::{Cpu, Error, Options};
use luffer_codegen::Target;
use luffer_isa_x86_64::{Features, X86_64};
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
    let features = match options.cpu {
        Cpu::Baseline => Features::default(),
        Cpu::Level2 => Features::level_2(),
        Cpu::Level3 => Features::level_3(),
        Cpu::Host => Features::host(),
    };
    Ok(Arc::new(X86_64 { features }))
}

/// Lists the code of the back end that [`choose`] gives.
#[cfg(feature = "assembly")]
pub(crate) const DISASSEMBLER: luffer_codegen::Disassembler = luffer_isa_x86_64::listing::disassemble;
