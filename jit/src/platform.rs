//! What the JIT knows of the machine that it runs on.

use luffer_codegen::{Host, InstructionSet, ObjectFormat, Target};
use std::sync::OnceLock;

/// The parts of this machine's target.
#[derive(Clone, Copy)]
pub struct Platform {
    /// For linking and unwinding.
    pub instruction_set: &'static dyn InstructionSet,
    /// For debuggers and profilers.
    pub object_format: &'static dyn ObjectFormat,
    /// For calls that are not straight, and for signals.
    pub host: &'static dyn Host,
}

static FIRST: OnceLock<Platform> = OnceLock::new();

impl Platform {
    /// Those of a target, unless it only writes objects.
    pub fn of(target: &dyn Target) -> Option<Self> {
        Some(Self {
            instruction_set: target.instruction_set(),
            object_format: target.object_format(),
            host: target.host()?,
        })
    }

    /// Makes it known to walks and signal handlers, which belong to no engine.
    pub(crate) fn publish(self) {
        FIRST.get_or_init(|| self);
    }
}

pub(crate) fn host() -> &'static dyn Host {
    FIRST.get().expect("an engine has started").host
}

pub(crate) fn frame_registers() -> luffer_codegen::FrameRegisters {
    FIRST.get().expect("an engine has started").instruction_set.frame_registers()
}
