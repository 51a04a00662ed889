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
#[cfg(any(feature = "listing", feature = "all-instructions"))]
mod vex_twins;

use emit::Emitter;
use frame::FramePlan;
use inst::Inst;
use luffer_codegen::code::Buffers;
use luffer_codegen::frame::Needs;
use luffer_codegen::select::{Plan, Selection, Tiles};
use luffer_codegen::{
    CodegenError, CompiledFunction, Driver, Environment, FunctionCompiler, Host, InstructionSet, ObjectFormat, PReg,
    Pool, Registers, Stages, Target,
};
use luffer_ir::{Cfg, RegisterPassing, Signature, SignaturePieces, Type, Types};
use select::Tiler;

pub use luffer_ir::{Feature, Features};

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

    fn disputed_vector(&self, types: &Types, signature: &Signature, features: [Features; 2]) -> Option<Type> {
        let widths = features.map(Features::register_bits);
        luffer_codegen::convention::disputed_vector::<abi::SystemV>(types, signature, widths)
    }
}

impl Target for X86_64 {
    fn features(&self) -> Features {
        self.features
    }

    fn possible_features(&self) -> Features {
        Features::X86_64
    }

    fn costs(&self) -> &dyn luffer_ir::Costs {
        self
    }

    fn function_compiler(&self) -> Box<dyn FunctionCompiler> {
        Box::new(Driver::new(Compiler { target: *self, ..Compiler::default() }, self.features))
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
        luffer_codegen::assembly::assemble_program::<inline_asm::AtAndT>(text, self.instruction_set().entry_rules())
    }

    fn host(&self) -> Option<&'static dyn Host> {
        Some(&runtime::Linux)
    }
}

/// This target's part in compiling a function.
#[derive(Default)]
struct Compiler {
    target: X86_64,
    frame: FramePlan,
    pool: Pool,
}

impl Stages for Compiler {
    type Inst = Inst;
    type Emitter<'a> = Emitter<'a>;
    type Assembler = encode::Assembler;

    const INSTRUCTION_SET: &'static dyn InstructionSet = &runtime::Instructions;

    fn rules(&self, environment: &Environment<'_>) -> impl luffer_ir::expand::Rules {
        select::Legal { features: environment.features }
    }

    fn tiles(&self, environment: &Environment<'_>) -> impl Tiles {
        Tiler { features: environment.features }
    }

    fn plan_frame(&mut self, environment: &Environment<'_>, cfg: &Cfg, plan: &Plan) -> Result<Registers, CodegenError> {
        self.pool.clear();
        let widening = |bits| if bits > 256 { Feature::Avx512f } else { Feature::Avx };
        luffer_codegen::check_calls(environment, plan, &self.target, widening)?;
        self.frame.compute(environment, cfg, plan)?;
        Ok(self.frame.registers())
    }

    fn frame(&self) -> &luffer_codegen::FramePlan {
        &self.frame
    }

    fn select<'a, 'b: 'a>(&'a self, selection: Selection<'a, Emitter<'b>>, plan: &Plan) -> Selection<'a, Emitter<'b>> {
        select::select(selection, plan, &self.pool)
    }

    fn emitter<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        needs: Needs,
        buffers: &'a mut Buffers<encode::Assembler>,
    ) -> Emitter<'a> {
        Emitter::new(environment, &self.frame, &self.pool, needs, buffers)
    }

    fn finish(emitter: Emitter<'_>) -> CompiledFunction {
        emitter.into_function()
    }

    fn dwarf_number(register: PReg) -> Option<u16> {
        match register.index() as u16 {
            0..16 => Some(inst::encoded(register).dwarf_number()),
            xmm @ 16..32 => Some(17 + (xmm - 16)),
            xmm @ 32..48 => Some(67 + (xmm - 32)),
            _ => None,
        }
    }

    fn register_name(register: PReg) -> String {
        inline_asm::register_name(inst::encoded(register), encode::Size::Quad)
    }
}
