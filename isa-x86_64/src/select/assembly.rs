//! Inline assembly: one instruction whose operands have the constraints that the statement asks for.

use super::{Selector, kind_of, size_of};
use crate::encode::Reg;
use crate::inline_asm::{Home, Statement};
use crate::inst::{Form, Inst, allocated};
use luffer_codegen::{Effects, Kind, Operand, VReg};
use luffer_ir::{AssemblyRole, I128, Type, Value};

fn is_in_vector_register(ty: Type) -> bool {
    matches!(kind_of(ty), Kind::Float | Kind::Vector128)
}

impl Selector<'_, '_> {
    /// The machine operands are one for each binding that has a register of its own, in order, and then the inputs
    /// that share an output's register.
    pub(super) fn inline_assembly(&mut self, inst: luffer_ir::Inst) {
        let index = self
            .frame
            .assembly
            .binary_search_by_key(&inst, |statement| statement.inst)
            .expect("the frame's plan has every statement");
        let statement = &self.frame.assembly[index];
        if statement.is_empty {
            return self.pass_through(statement);
        }

        let count = statement.bindings.iter().filter_map(|binding| binding.home.register()).count();
        let (mut operands, mut shared, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (number, binding) in statement.bindings.iter().enumerate() {
            let Some(register) = binding.home.register() else { continue };
            let is_fixed = binding.home == Home::Fixed(register);
            let place = |operand: Operand| if is_fixed { operand.fixed(allocated(register)) } else { operand };
            let input = statement.input_for(number).map(|input| self.in_class_of(register, input));
            let Some(output) = binding.output else {
                // An input keeps its register to the end, unless an output has asked for that very one.
                let is_overwritten = statement
                    .bindings
                    .iter()
                    .any(|other| other.output.is_some() && other.home == Home::Fixed(register));
                operands.extend(
                    input.map(|input| {
                        place(if is_overwritten { Operand::read(input) } else { Operand::read_late(input) })
                    }),
                );
                continue;
            };
            let kind = if register.is_vector() == is_in_vector_register(binding.ty) {
                kind_of(binding.ty)
            } else if register.is_vector() {
                Kind::Float
            } else {
                Kind::Int64
            };
            let result = self.fresh(kind);
            operands.push(match input {
                Some(_) if !is_fixed => Operand::def(result).reuse((count + shared.len()) as u8),
                None if binding.role == AssemblyRole::EarlyOutput => place(Operand::def_early(result)),
                _ => place(Operand::def(result)),
            });
            shared.extend(input.map(|input| place(Operand::read(input))));
            results.push((output, result, register));
        }
        operands.extend(shared);
        let inst = Inst { immediate: index as i32, ..Inst::of(Form::InlineAssembly) };
        self.emit_with(inst, &operands, Effects::call(statement.clobbers));
        for (output, result, register) in results {
            let ty = self.function.type_of(output);
            let result = match (register.is_vector(), is_in_vector_register(ty)) {
                (true, false) => self.move_from_vector(size_of(ty).widened(), result),
                (false, true) => self.move_to_vector(Kind::Float, size_of(ty), result),
                _ => result,
            };
            self.bind(output, result);
        }
    }

    /// A value, in a register of the same class as `register`.
    fn in_class_of(&mut self, register: Reg, value: Value) -> VReg {
        let (ty, vreg) = (self.function.type_of(value), self.reg(value));
        match (register.is_vector(), is_in_vector_register(ty)) {
            (true, false) => self.move_to_vector(Kind::Float, size_of(ty).widened(), vreg),
            (false, true) => self.move_from_vector(size_of(ty), vreg),
            _ => vreg,
        }
    }

    /// A statement with no instructions has already done its work, by being opaque to the passes.
    fn pass_through(&mut self, statement: &Statement) {
        for (number, binding) in statement.bindings.iter().enumerate() {
            let Some(output) = binding.output else { continue };
            match (statement.input_for(number), binding.ty) {
                (input, I128) => {
                    let pair = if let Some(input) = input { self.pair(input) } else { self.wide_integer(0) };
                    self.bind_pair(output, pair);
                }
                (Some(input), _) => {
                    let vreg = self.reg(input);
                    self.bind(output, vreg);
                }
                (None, ty) => {
                    let unspecified = self.fresh(kind_of(ty));
                    self.emit_with(Inst::of(Form::Nothing), &[Operand::def(unspecified)], Effects::NONE);
                    self.bind(output, unspecified);
                }
            }
        }
    }
}
