//! `asm` statements, and the assembly that stands outside functions.

use luffer_ir::assembly::free_names;
use luffer_ir::builder::Value;
use luffer_ir::{self as ir, AssemblyRole, I64, I128, Module};

use super::place::Place;
use super::{Lowering, Shared, is_defined};
use crate::ast::{Assembly, AssemblyOperand, Flags, GlobalId, Linkage};
use crate::types::Type;

impl Shared<'_> {
    /// Gives the module the functions and objects that a text names, which C may not mention at all.
    pub(super) fn declare_names_in(&mut self, module: &mut Module, text: &str) {
        for name in free_names(text) {
            if self.by_symbol_name.is_empty() {
                // An inline function that nothing calls has no code with any compiler.
                let all = (0..self.unit.globals.len()).map(GlobalId::new);
                let named =
                    all.filter(|&id| self.unit[id].linkage != Linkage::None && !self.unit[id].flags.has(Flags::INLINE));
                self.by_symbol_name = named.map(|id| (self.symbol_name(id), id)).collect();
            }
            if let Some(&global) = self.by_symbol_name.get(name) {
                self.symbol(module, global);
            }
        }
    }

    /// The unit's own text, and a directive for each `symver` attribute.
    pub(super) fn outside_assembly(&self) -> String {
        let mut text = self.unit.outside_assembly.clone();
        for (index, global) in self.unit.globals.iter().enumerate().filter(|(_, global)| is_defined(global)) {
            for version in global.extras.iter().flat_map(|extras| &extras.versions) {
                text += &format!(".symver {}, {version}\n", self.symbol_name(GlobalId::new(index)));
            }
        }
        text
    }
}

/// Where an output goes.
struct Destination {
    place: Place,
    ty: Type,
    /// Whether the result only carries its bits.
    is_carried: bool,
    /// The index of the result that has its high half, if it is in a pair of registers.
    high: Option<usize>,
}

/// A statement, as the builder takes it.
#[derive(Default)]
struct Parts {
    operands: Vec<ir::AssemblyOperand>,
    inputs: Vec<Value>,
    outputs: Vec<ir::Type>,
    destinations: Vec<Destination>,
    /// The role of each operand of 128 bits in `rdx:rax`, with the high half of its input, and its output's index.
    pairs: Vec<(AssemblyRole, Option<Value>, usize)>,
}

fn role_of(operand: &AssemblyOperand) -> AssemblyRole {
    let has = |letter| operand.constraint.contains(letter);
    match (operand.in_memory, has('+'), has('='), has('&')) {
        (true, ..) => AssemblyRole::Memory,
        (_, true, ..) => AssemblyRole::InputOutput,
        (_, _, true, true) => AssemblyRole::EarlyOutput,
        (_, _, true, false) => AssemblyRole::Output,
        _ => AssemblyRole::Input,
    }
}

impl Lowering<'_, '_> {
    pub(super) fn assembly(&mut self, assembly: &Assembly) {
        let (b, mut parts) = (self.b, Parts::default());
        assembly.outputs.iter().chain(&assembly.inputs).for_each(|operand| self.assembly_operand(operand, &mut parts));
        let Parts { mut operands, mut inputs, mut outputs, mut destinations, pairs } = parts;
        // The high halves come last, so that the other operands keep their numbers.
        for (role, input, output) in pairs {
            operands.push(ir::AssemblyOperand { role, constraint: "d".into() });
            inputs.extend(input);
            if role.gives_result() {
                destinations[output].high = Some(outputs.len());
                outputs.push(I64);
            }
        }
        b.with_module(|module| self.shared.declare_names_in(module, &assembly.template));
        let clobbers = assembly.clobbers.iter().filter(|name| !matches!(name.as_str(), "memory" | "cc"));
        let clobbers = clobbers.map(|name| name.trim_start_matches('%').to_owned()).collect();
        let text = ir::InlineAssembly { template: assembly.template.clone(), operands, clobbers };
        if assembly.jumps.is_empty() {
            let results = b.inline_assembly(text, &inputs, &outputs);
            return self.store_outputs(&results, &destinations);
        }
        let (next, exits): (_, Vec<_>) = (b.block(), assembly.jumps.iter().map(|_| b.block()).collect());
        let results = b.assembly_goto(text, &inputs, &outputs, next, &exits);
        for (&exit, &jump) in exits.iter().zip(&assembly.jumps) {
            b.switch_to(exit);
            self.store_outputs(&results, &destinations);
            self.statement(jump);
        }
        b.switch_to(next);
        self.store_outputs(&results, &destinations);
    }

    fn assembly_operand(&mut self, operand: &AssemblyOperand, parts: &mut Parts) {
        let (b, ty, role) = (self.b, self.ty(operand.value).unqualified(), role_of(operand));
        let is_plain = self.types.value_type(ty).is_some_and(|ty| ty != ir::BOOL);
        let carrier = if is_plain { self.value_type(ty) } else { self.bits_type(ty).unwrap_or(I64) };
        let constraint = operand.constraint.replace(['=', '+', '&', '%'], "");
        let is_pair = constraint == "A" && carrier == I128;
        let (place, input) = match role {
            AssemblyRole::Memory => {
                let memory = self.memory(operand.value);
                (None, Some(self.address(memory)))
            }
            AssemblyRole::Input => (None, Some(self.value(operand.value))),
            _ => {
                let place = self.place(operand.value);
                (Some(place), (role == AssemblyRole::InputOutput).then(|| self.load(place)))
            }
        };
        let input = input.map(|it| if is_plain || operand.in_memory { it } else { self.to_bits((it, ty), carrier) });
        if is_pair {
            let high = input.map(|it| b.convert(b.shift_right_unsigned(it, b.bits(I128, 64)), I64));
            parts.pairs.push((role, high, parts.outputs.len()));
        }
        parts.inputs.extend(input.map(|it| if is_pair { b.convert(it, I64) } else { it }));
        if let Some(place) = place {
            parts.outputs.push(if is_pair { I64 } else { carrier });
            parts.destinations.push(Destination { place, ty, is_carried: !is_plain, high: None });
        }
        parts.operands.push(ir::AssemblyOperand { role, constraint });
    }

    fn store_outputs(&mut self, results: &[Value], destinations: &[Destination]) {
        let b = self.b;
        for (&result, &Destination { place, ty, is_carried, high }) in results.iter().zip(destinations) {
            let wide = |half| b.convert_unsigned(half, I128);
            let joined = |high: usize| b.or(wide(result), b.shift_left(wide(results[high]), b.bits(I128, 64)));
            let result = high.map_or(result, joined);
            let value = if is_carried { self.of_bits(result, ty) } else { self.wrap(result, ty) };
            self.store(place, value);
        }
    }
}
