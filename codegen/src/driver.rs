//! Takes one function through the back end: expansion, planning, the frame, selection, allocation and encoding.

use crate::checker::{CheckError, check_spot};
use crate::code::{Assembler, Buffers};
use crate::frame::Needs;
use crate::global::GlobalAllocator;
use crate::select::{self, Output, Plan, Selection, Tiles};
use crate::spot::SpotAllocator;
use crate::variables::{self, FramePlaces, Surroundings};
use crate::{
    CodegenError, CodegenOptions, CompiledFunction, Emitter, Environment, Explanation, FramePlan, FunctionCompiler,
    Location, MachineFunction, PReg, Registers,
};
use luffer_ir::expand::{Rules, legalize};
use luffer_ir::{Cfg, Features, Function, Module, Value};
use std::hash::Hash;

/// A target's part in each stage. It keeps the plan of the frame of the function in hand.
pub trait Stages: Send + 'static {
    /// A machine instruction without its registers. Layout merges code whose instructions are equal.
    type Inst: Copy + Hash + PartialEq + Send;
    /// The encoder.
    type Emitter<'a>: Emitter<Inst = Self::Inst>;
    /// What it writes to.
    type Assembler: Assembler + Send;

    /// What fills the fields of its inline assembly.
    const INSTRUCTION_SET: &'static dyn crate::InstructionSet;

    /// The most bytes of a function, all of which its longest branch reaches.
    const LARGEST_FUNCTION: usize = i32::MAX as usize;

    /// What selection has rules for. The rest is first cut into narrower vectors, or expanded into simpler operations.
    fn rules(&self, environment: &Environment<'_>) -> impl Rules;

    /// What instructions may absorb.
    fn tiles(&self, environment: &Environment<'_>) -> impl Tiles;

    /// Plans the frame, and says which registers that leaves to the allocator.
    fn plan_frame(&mut self, environment: &Environment<'_>, cfg: &Cfg, plan: &Plan) -> Result<Registers, CodegenError>;

    /// The plan that [`plan_frame`](Self::plan_frame) made last.
    fn frame(&self) -> &FramePlan;

    /// Makes a selector of `selection`, has it [select the function](select::Blocks::select_function), and gives the
    /// selection back.
    fn select<'a, 'b: 'a>(
        &'a self,
        selection: Selection<'a, Self::Emitter<'b>>,
        plan: &Plan,
    ) -> Selection<'a, Self::Emitter<'b>>;

    /// Starts to encode the function.
    fn emitter<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        needs: Needs,
        buffers: &'a mut Buffers<Self::Assembler>,
    ) -> Self::Emitter<'a>;

    /// Lays the code out, once an allocator has passed all of it on.
    fn finish(emitter: Self::Emitter<'_>) -> CompiledFunction;

    /// A register's name, for people.
    fn register_name(register: PReg) -> String;

    /// A register's number, for debuggers.
    fn dwarf_number(_register: PReg) -> Option<u16> {
        None
    }
}

/// The [`FunctionCompiler`] of a target with these [`Stages`].
pub struct Driver<S: Stages> {
    stages: S,
    features: Features,
    cfg: Cfg,
    plan: Plan,
    selection: select::Buffers,
    machine: MachineFunction<S::Inst>,
    spot: SpotAllocator<S::Inst>,
    global: GlobalAllocator,
    emission: Buffers<S::Assembler>,
}

impl<S: Stages> Driver<S> {
    /// A driver whose buffers are still empty, for a processor with these features.
    pub fn new(stages: S, features: Features) -> Self {
        let (cfg, plan, selection, machine, spot, global, emission) = Default::default();
        Driver { stages, features, cfg, plan, selection, machine, spot, global, emission }
    }

    /// Compiles a legal function, and lets `conclude` see the outcome while the buffers still hold it.
    fn run<T>(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
        conclude: impl FnOnce(&Self, &Environment<'_>, CompiledFunction) -> T,
    ) -> Result<T, CodegenError> {
        let environment = &Environment::new(module, function, *options, self.features);

        function.prefetch();
        self.cfg.compute(function);
        self.plan.compute(environment, &self.cfg, &self.stages.tiles(environment));
        let registers = self.stages.plan_frame(environment, &self.cfg, &self.plan)?;
        let code = if environment.is_single_pass() {
            self.compile_on_the_spot(environment, registers)
        } else {
            self.compile_globally(environment, registers)
        };
        let (mut code, frame_places) = code.map_err(|error| environment.error(error.to_string()))?;
        if let Some(frame_places) = frame_places.filter(|_| !code.lines.is_empty()) {
            self.locate_variables(environment, (registers, frame_places), &mut code);
        }
        if !code.annexes.is_empty() {
            let settled = code.settle_annexes(module, options.relocation_model, S::INSTRUCTION_SET);
            settled.map_err(|cause| environment.error(format!("in inline assembly: {cause}")))?;
        }
        if code.bytes.len() > S::LARGEST_FUNCTION {
            return Err(
                environment.error(format!("the code is larger than the limit of {} bytes", S::LARGEST_FUNCTION))
            );
        }
        Ok(conclude(self, environment, code))
    }

    fn select_machine_function(&mut self, environment: &Environment<'_>) -> Needs {
        self.machine.clear();
        self.machine.body.hot_frequency = luffer_ir::FlowGraph::hot_frequency(environment.function);
        let output = Output::Machine(&mut self.machine);
        select(&self.stages, environment, &self.cfg, &mut self.plan, &mut self.selection, output)
    }

    fn compile_globally(
        &mut self,
        environment: &Environment<'_>,
        registers: Registers,
    ) -> Result<Finished, CheckError> {
        let needs = self.select_machine_function(environment);
        let mut emitter = self.stages.emitter(environment, needs, self.emission.reset());
        self.global.variable_trace().reset(has_variables(environment));
        self.global.run(&mut self.machine, registers, environment, &mut emitter)?;
        Ok(Self::finish(emitter, environment))
    }

    fn compile_on_the_spot(
        &mut self,
        environment: &Environment<'_>,
        registers: Registers,
    ) -> Result<Finished, CheckError> {
        // The checker needs a whole machine function, which this allocator never makes. Selecting uses the plan up.
        if environment.options.checks_allocation {
            self.select_machine_function(environment);
            check_spot(&self.machine, registers)?;
            self.plan.compute(environment, &self.cfg, &self.stages.tiles(environment));
        }
        let mut emitter = self.stages.emitter(environment, Needs::ALL, self.emission.reset());
        self.spot.trace.reset(has_variables(environment));
        let output = Output::Spot(self.spot.start(registers, &mut emitter));
        select(&self.stages, environment, &self.cfg, &mut self.plan, &mut self.selection, output);
        Ok(Self::finish(emitter, environment))
    }

    fn finish(emitter: S::Emitter<'_>, environment: &Environment<'_>) -> Finished {
        let frame_places = if has_variables(environment) { emitter.frame_places() } else { None };
        (S::finish(emitter), frame_places)
    }

    /// Finds where a debugger can read the variables of the function that has just been compiled.
    #[inline(never)]
    fn locate_variables(
        &mut self,
        environment: &Environment<'_>,
        (registers, frame_places): (Registers, FramePlaces),
        code: &mut CompiledFunction,
    ) {
        let is_single_pass = environment.is_single_pass();
        let vregs = |value| {
            let own = self.selection.registers_of(&self.plan, value).into_iter();
            own.map(|vreg| if is_single_pass { vreg } else { self.machine.body.vregs[vreg.index()].alias }).collect()
        };
        let surroundings = Surroundings {
            function: environment.function,
            frame: self.stages.frame(),
            frame_places,
            registers,
            vregs: &vregs,
            idle_arguments: &self.selection.idle_arguments,
            dwarf_number: S::dwarf_number,
        };
        let trace = if is_single_pass { &self.spot.trace } else { self.global.variable_trace() };
        let marks = self.emission.assembler.marks(code.code_length);
        let places = variables::locate(trace, &surroundings, &marks, code.code_length, is_single_pass);
        code.places = Some(Box::new(places));
    }

    /// Where the global allocator put each value that it saw.
    fn places(&self, function: &Function) -> Vec<(Value, Vec<String>)> {
        let places = self.global.places(&self.machine);
        let name = |location: &Location| match *location {
            Location::Reg(register) => S::register_name(register),
            Location::Slot(offset) => format!("spill+{offset}"),
        };
        let of = |value: Value| {
            let vregs = self.selection.registers_of(&self.plan, value);
            vregs.iter().flat_map(|vreg| &places[vreg.index()]).map(name).collect::<Vec<_>>()
        };
        let values = (0..function.value_count() as u32).map(Value).filter(|&value| !function.is_constant(value));
        values.map(|value| (value, of(value))).filter(|(_, places)| !places.is_empty()).collect()
    }
}

/// A function's code, and where its frame is if it has variables to locate.
type Finished = (CompiledFunction, Option<FramePlaces>);

fn has_variables(environment: &Environment<'_>) -> bool {
    environment.function.bindings.is_some() || !environment.function.homes.is_empty()
}

/// Selects a planned function into `output`.
fn select<'a, S: Stages>(
    stages: &'a S,
    environment: &'a Environment<'a>,
    cfg: &'a Cfg,
    plan: &mut Plan,
    buffers: &mut select::Buffers,
    output: Output<'a, S::Emitter<'_>>,
) -> Needs {
    let selection = Selection::new(environment, cfg, plan, stages.frame(), buffers, output);
    stages.select(selection, plan).finish(plan, buffers)
}

impl<S: Stages> FunctionCompiler for Driver<S> {
    fn compile(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<CompiledFunction, CodegenError> {
        let legal = self.legalize(module, function)?;
        self.run(module, legal.as_ref().unwrap_or(function), options, |_, _, code| code)
    }

    fn legalize(&self, module: &Module, function: &Function) -> Result<Option<Function>, CodegenError> {
        let environment = Environment::new(module, function, CodegenOptions::default(), self.features);
        legalize(function, &self.stages.rules(&environment)).map_err(|message| environment.error(message))
    }

    fn explain(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<Explanation, CodegenError> {
        self.run(module, function, options, |driver, environment, code| {
            let places = (!environment.is_single_pass()).then(|| driver.places(environment.function));
            Explanation { code, roots: driver.plan.roots(), places }
        })
    }
}
