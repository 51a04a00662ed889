//! Cranelift's settings: whatever makes it quicker or its code faster, and nothing that only checks or protects.

use anyhow::{Result, anyhow};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use luffer::{Cpu, RelocationModel};

/// How hard Cranelift works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// `opt_level = speed`: its best code.
    Speed,
    /// `opt_level = none`, with the same register allocator.
    None,
    /// `opt_level = none` and `regalloc_algorithm = single_pass`: its quickest compile.
    SinglePass,
}

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Speed => "Cranelift `speed`",
            Self::None => "Cranelift `none`",
            Self::SinglePass => "Cranelift `none`, `single_pass`",
        }
    }

    pub fn isa(self, cpu: Cpu, model: RelocationModel) -> Result<OwnedTargetIsa> {
        let for_object = (model != RelocationModel::Jit).to_string();
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", if self == Self::Speed { "speed" } else { "none" }),
            ("regalloc_algorithm", if self == Self::SinglePass { "single_pass" } else { "backtracking" }),
            // Only a debug build verifies, as with Luffer.
            ("enable_verifier", &cfg!(debug_assertions).to_string()),
            // It keeps them anyway, but gives a frame's address only with this.
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_heap_access_spectre_mitigation", "false"),
            ("enable_table_access_spectre_mitigation", "false"),
            ("enable_llvm_abi_extensions", "true"),
            ("tls_model", "elf_gd"),
            ("is_pic", &for_object),
            ("use_colocated_libcalls", &for_object),
        ] {
            flags.set(name, value)?;
        }
        let isa = cranelift_native::builder_with_options(cpu == Cpu::Host).map_err(|cause| anyhow!(cause))?;
        Ok(isa.finish(settings::Flags::new(flags))?)
    }
}
