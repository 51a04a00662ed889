//! Luffer's x86-64 System V target.
//!
//! A function is planned backwards and selected forwards (`select`), its frame is laid out (`frame`), one of the
//! shared allocators gives it registers, and the result is encoded (`emit`, [`encode`]). `docs/back-end.md` has more.

#![forbid(unsafe_code)]

mod abi;
mod emit;
pub mod encode;
mod frame;
mod inline_asm;
mod inst;
#[cfg(feature = "listing")]
pub mod listing;
pub mod runtime;
mod select;

use emit::Emitter;
use frame::{FramePlan, Needs};
use inst::Inst;
use luffer_codegen::select::{Output, Plan};
use luffer_codegen::{
    Allocator, CodegenError, CodegenOptions, CompiledFunction, Environment, Explanation, FunctionCompiler,
    GlobalAllocator, Location, MachineFunction, Platform, SpotAllocator, Target,
};
use luffer_ir::{Cfg, Function, Module, RegisterPassing, Signature, SignaturePieces, Types, Value};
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
    fn function_compiler(&self) -> Box<dyn FunctionCompiler> {
        Box::new(Compiler { features: self.features, ..Compiler::default() })
    }

    fn platform(&self) -> &'static dyn Platform {
        &runtime::Linux
    }
}

/// Every stage's buffers.
#[derive(Default)]
struct Compiler {
    features: Features,
    cfg: Cfg,
    plan: Plan,
    frame: FramePlan,
    selection: luffer_codegen::select::Buffers,
    machine: MachineFunction<Inst>,
    spot: SpotAllocator<Inst>,
    global: GlobalAllocator,
    emission: emit::Buffers,
}

/// A copy of the function without the operations that have no rule here, if it has any.
fn expanded(module: &Module, function: &Function) -> Result<Option<Function>, CodegenError> {
    let has_rule = |opcode: luffer_ir::Opcode, _| !matches!(opcode.family(), luffer_ir::Family::IntegerCompound(_));
    luffer_ir::expand::without_lacking(function, has_rule).map_err(|(opcode, ty)| {
        CodegenError::new(module, function, format!("the target has no `{}` of {ty}", opcode.name()))
    })
}

impl FunctionCompiler for Compiler {
    fn compile(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<CompiledFunction, CodegenError> {
        let expanded = expanded(module, function)?;
        let function = expanded.as_ref().unwrap_or(function);
        let attributes = module.symbol(function.symbol).attributes();
        let features = attributes.cpu_limit.map_or(self.features, |level| self.features.within_level(level));
        let environment = Environment { module, function, options: options.for_function(attributes) };
        function.prefetch();
        self.cfg.compute(function);
        self.plan.compute(&environment, &self.cfg, &Tiler { features });
        self.frame.compute(&environment, &self.cfg, &self.plan)?;
        if environment.is_single_pass() {
            self.compile_on_the_spot(&environment, features)
        } else {
            self.compile_globally(&environment, features)
        }
    }

    fn explain(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<Explanation, CodegenError> {
        let expanded = expanded(module, function)?;
        let function = expanded.as_ref().unwrap_or(function);
        let code = self.compile(module, function, options)?;
        let name = |location: &Location| match *location {
            Location::Reg(register) => inline_asm::register_name(inst::encoded(register), encode::Size::Quad),
            Location::Slot(offset) => format!("spill+{offset}"),
        };
        let options = options.for_function(module.symbol(function.symbol).attributes());
        let places =
            (options.allocator == Allocator::Global).then(|| self.global.places(&self.machine)).map(|places| {
                let of = |value: Value| {
                    self.selection
                        .registers_of(&self.plan, value)
                        .iter()
                        .flat_map(|vreg| &places[vreg.index()])
                        .map(name)
                        .collect()
                };
                let values =
                    (0..function.value_count() as u32).map(Value).filter(|&value| !function.is_constant(value));
                values.map(|value| (value, of(value))).filter(|(_, places): &(_, Vec<_>)| !places.is_empty()).collect()
            });
        Ok(Explanation { code, roots: self.plan.roots(), places })
    }
}

impl Compiler {
    fn select_machine_function(&mut self, environment: &Environment<'_>, features: Features) -> Needs {
        self.machine.clear();
        select::select(
            environment,
            features,
            &self.cfg,
            &mut self.plan,
            &self.frame,
            &mut self.selection,
            Output::Machine(&mut self.machine),
        )
    }

    fn compile_globally(
        &mut self,
        environment: &Environment<'_>,
        features: Features,
    ) -> Result<CompiledFunction, CodegenError> {
        let (needs, registers) = (self.select_machine_function(environment, features), self.frame.registers());
        let mut emitter = Emitter::new(environment, &self.frame, needs, &mut self.emission);
        let allocated =
            self.global.run(&mut self.machine, registers, environment.options.checks_allocation, &mut emitter);
        allocated.map_err(|error| environment.error(error.to_string()))?;
        Ok(emitter.into_function())
    }

    fn compile_on_the_spot(
        &mut self,
        environment: &Environment<'_>,
        features: Features,
    ) -> Result<CompiledFunction, CodegenError> {
        let registers = self.frame.registers();
        if environment.options.checks_allocation {
            self.select_machine_function(environment, features);
            luffer_codegen::check_spot(&self.machine, registers)
                .map_err(|error| environment.error(error.to_string()))?;
            self.plan.compute(environment, &self.cfg, &Tiler { features });
        }
        let mut emitter = Emitter::new(environment, &self.frame, Needs::EVERYTHING, &mut self.emission);
        let sink = self.spot.start(registers, &mut emitter);
        select::select(
            environment,
            features,
            &self.cfg,
            &mut self.plan,
            &self.frame,
            &mut self.selection,
            Output::Spot(sink),
        );
        Ok(emitter.into_function())
    }
}
