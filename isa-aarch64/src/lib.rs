//! Luffer's AArch64 target, for Linux.
//!
//! `select` has the rules, `abi` the convention and `frame` the frame's layout. `emit` gives allocated instructions to
//! the encoder in `encode`. `docs/back-end.md` has more.
#![forbid(unsafe_code)]

mod abi;
mod costs;
mod emit;
mod encode;
mod frame;
mod inline_asm;
mod inst;
#[cfg(feature = "listing")]
mod listing;
mod relocation;
mod runtime;
mod select;

use abi::Aapcs64;
use emit::Emitter;
use luffer_codegen::code::Buffers;
use luffer_codegen::frame::Needs;
use luffer_codegen::select::{Plan, Selection, Tiles};
use luffer_codegen::{
    CodegenError, CompiledFunction, Driver, Environment, FramePlan, FunctionCompiler, InstructionSet, ObjectFormat,
    PReg, Registers, Stages, Target,
};
use luffer_ir::{Cfg, Features, RegisterPassing, Signature, SignaturePieces, TargetInfo, Types};

/// The AArch64 target, with the AAPCS64 convention.
#[derive(Clone, Copy, Debug, Default)]
pub struct Aarch64 {
    /// The extensions of Armv8.0 that code may use.
    pub features: Features,
}

impl RegisterPassing for Aarch64 {
    fn info(&self) -> TargetInfo {
        TargetInfo::AARCH64_LINUX
    }

    fn pieces(&self, types: &Types, signature: &Signature) -> SignaturePieces {
        luffer_codegen::convention::signature_pieces::<Aapcs64>(types, signature)
    }
}

impl Target for Aarch64 {
    fn features(&self) -> Features {
        self.features
    }

    fn possible_features(&self) -> Features {
        Features::AARCH64
    }

    fn costs(&self) -> &dyn luffer_ir::Costs {
        self
    }

    fn function_compiler(&self) -> Box<dyn FunctionCompiler> {
        Box::new(Driver::new(Compiler::default(), self.features))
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

    fn assemble(&self, text: &str) -> Result<luffer_codegen::assembly::Program, String> {
        luffer_codegen::assembly::assemble_program::<inline_asm::A64>(text, self.instruction_set().entry_rules())
    }

    fn host(&self) -> Option<&'static dyn luffer_codegen::Host> {
        Some(&runtime::Linux)
    }
}

/// This target's part in compiling a function.
#[derive(Default)]
struct Compiler {
    frame: FramePlan,
}

impl Stages for Compiler {
    type Inst = inst::Inst;
    type Emitter<'a> = Emitter<'a>;
    type Assembler = encode::Assembler;

    const INSTRUCTION_SET: &'static dyn InstructionSet = &runtime::Instructions;

    /// The reach of `b`.
    const LARGEST_FUNCTION: usize = 1 << 27;

    fn rules(&self, _: &Environment<'_>) -> impl luffer_ir::expand::Rules {
        select::Legal
    }

    fn tiles(&self, _: &Environment<'_>) -> impl Tiles {
        select::Tiler
    }

    fn plan_frame(&mut self, environment: &Environment<'_>, cfg: &Cfg, plan: &Plan) -> Result<Registers, CodegenError> {
        select::check_types(environment)?;
        frame::plan(&mut self.frame, environment, cfg, plan)
    }

    fn frame(&self) -> &FramePlan {
        &self.frame
    }

    fn select<'a, 'b: 'a>(&'a self, selection: Selection<'a, Emitter<'b>>, plan: &Plan) -> Selection<'a, Emitter<'b>> {
        select::select(selection, plan)
    }

    fn emitter<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        needs: Needs,
        code: &'a mut Buffers<encode::Assembler>,
    ) -> Emitter<'a> {
        Emitter::new(environment, &self.frame, needs.calls, code)
    }

    fn finish(emitter: Emitter<'_>) -> CompiledFunction {
        emitter.into_function()
    }

    fn dwarf_number(register: PReg) -> Option<u16> {
        Some(encode::Reg::from(register).dwarf_number())
    }

    fn register_name(register: PReg) -> String {
        let register = encode::Reg::from(register);
        format!("{}{}", if register.is_vector() { 'v' } else { 'x' }, register.number())
    }
}
