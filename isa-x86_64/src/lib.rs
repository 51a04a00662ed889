//! Luffer's x86-64 System V target.
//!
//! A function is planned backwards and selected forwards (`select`), its frame is laid out (`frame`), one of the
//! shared allocators gives it registers, and the result is encoded (`emit`, [`encode`]). `docs/back-end.md` has more.

#![forbid(unsafe_code)]

mod abi;
mod costs;
mod emit;
pub mod encode;
mod frame;
mod inline_asm;
mod inst;
#[cfg(feature = "listing")]
pub mod listing;
mod relocation;
mod runtime;
mod select;

use emit::Emitter;
use frame::{FramePlan, Needs};
use inst::Inst;
use luffer_codegen::select::{Buffers, Output, Plan, Tiles};
use luffer_codegen::{
    CodegenError, CompiledFunction, Driver, Environment, FunctionCompiler, Host, InstructionSet, ObjectFormat, PReg,
    Registers, Stages, Target,
};
use luffer_ir::{Cfg, Family, Opcode, RegisterPassing, Signature, SignaturePieces, Type, Types};
use select::Tiler;

/// The extensions that code may use. The default is none: x86-64 with SSE2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// `pshufb`.
    pub ssse3: bool,
    /// `pmulld`, `pcmpeqq`, and moves to and from any lane.
    pub sse4_1: bool,
    /// `pcmpgtq`.
    pub sse4_2: bool,
    /// Vector and float instructions with three operands, one of which may be in unaligned memory.
    pub avx: bool,
    /// Broadcasts, and shifts with a count for each lane.
    pub avx2: bool,
    /// `popcnt`.
    pub popcnt: bool,
    /// `lzcnt`.
    pub lzcnt: bool,
    /// `tzcnt` and `andn`.
    pub bmi1: bool,
    /// Shifts by any register.
    pub bmi2: bool,
}

impl Features {
    /// Those of the psABI's level x86-64-v2.
    pub fn level_2() -> Features {
        Features { ssse3: true, sse4_1: true, sse4_2: true, popcnt: true, ..Features::default() }
    }

    /// Those of x86-64-v3.
    pub fn level_3() -> Features {
        Features { avx: true, avx2: true, lzcnt: true, bmi1: true, bmi2: true, ..Features::level_2() }
    }

    /// Those of these that a processor of this level is sure to have. The baseline is level 1.
    fn within_level(self, level: u8) -> Features {
        match level {
            0 | 1 => Features::default(),
            2 => Features { avx: false, avx2: false, lzcnt: false, bmi1: false, bmi2: false, ..self },
            _ => self,
        }
    }

    /// Those of the processor that runs this, or none if it is of another kind.
    pub fn host() -> Features {
        #[cfg(target_arch = "x86_64")]
        return Features {
            ssse3: is_x86_feature_detected!("ssse3"),
            sse4_1: is_x86_feature_detected!("sse4.1"),
            sse4_2: is_x86_feature_detected!("sse4.2"),
            avx: is_x86_feature_detected!("avx"),
            avx2: is_x86_feature_detected!("avx2"),
            popcnt: is_x86_feature_detected!("popcnt"),
            lzcnt: is_x86_feature_detected!("lzcnt"),
            bmi1: is_x86_feature_detected!("bmi1"),
            bmi2: is_x86_feature_detected!("bmi2"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        Features::default()
    }
}

/// The x86-64 target, with the System V convention.
#[derive(Clone, Copy, Debug, Default)]
pub struct X86_64 {
    /// The extensions that code may use.
    pub features: Features,
}

impl RegisterPassing for X86_64 {
    fn info(&self) -> luffer_ir::TargetInfo {
        luffer_ir::TargetInfo::X86_64_LINUX
    }

    fn pieces(&self, types: &Types, signature: &Signature) -> SignaturePieces {
        luffer_codegen::convention::signature_pieces::<abi::SystemV>(types, signature)
    }
}

impl Target for X86_64 {
    fn costs(&self) -> &dyn luffer_ir::Costs {
        self
    }

    fn function_compiler(&self) -> Box<dyn FunctionCompiler> {
        Box::new(Driver::new(Compiler { features: self.features, frame: FramePlan::default() }))
    }

    fn instruction_set(&self) -> &'static dyn InstructionSet {
        &runtime::Instructions
    }

    fn object_format(&self) -> &'static dyn ObjectFormat {
        &relocation::Elf
    }

    #[cfg(feature = "listing")]
    fn disassembler(&self) -> Option<luffer_codegen::Disassembler> {
        Some(listing::disassemble)
    }

    fn host(&self) -> Option<&'static dyn Host> {
        Some(&runtime::Linux)
    }
}

/// This target's part in compiling a function.
struct Compiler {
    features: Features,
    frame: FramePlan,
}

impl Compiler {
    /// The extensions that this function may use.
    fn features(&self, environment: &Environment<'_>) -> Features {
        let limit = environment.module.symbol(environment.function.symbol).attributes().cpu_limit;
        limit.map_or(self.features, |level| self.features.within_level(level))
    }
}

impl Stages for Compiler {
    type Inst = Inst;
    type Needs = Needs;
    type Emitter<'a> = Emitter<'a>;
    type Buffers = emit::Buffers;

    const EVERY_NEED: Needs = Needs { calls: true, scratch: true, vectors: true };

    fn has_rule(&self, opcode: Opcode, _: Type) -> bool {
        !matches!(opcode.family(), Family::IntegerCompound(_))
    }

    fn tiles(&self, environment: &Environment<'_>) -> impl Tiles {
        Tiler { features: self.features(environment) }
    }

    fn plan_frame(&mut self, environment: &Environment<'_>, cfg: &Cfg, plan: &Plan) -> Result<Registers, CodegenError> {
        self.frame.compute(environment, cfg, plan)?;
        Ok(self.frame.registers())
    }

    fn select<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        cfg: &'a Cfg,
        plan: &mut Plan,
        buffers: &mut Buffers,
        output: Output<'a, Emitter<'_>>,
    ) -> Needs {
        select::select(environment, self.features(environment), cfg, plan, &self.frame, buffers, output)
    }

    fn emitter<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        needs: Needs,
        buffers: &'a mut emit::Buffers,
    ) -> Emitter<'a> {
        Emitter::new(environment, &self.frame, needs, buffers)
    }

    fn finish(emitter: Emitter<'_>) -> CompiledFunction {
        emitter.into_function()
    }

    fn register_name(register: PReg) -> String {
        inline_asm::register_name(inst::encoded(register), encode::Size::Quad)
    }
}
