//! Inline assembly: one instruction whose operands have the constraints that the statement asks for.

use super::{Selector, kind_of, size_of};
use crate::inst::{Form, Inst, encoded};
use luffer_codegen::assembly::{Operands, Statement};
use luffer_codegen::{Effects, Kind, Operand, PReg, VReg};
use luffer_ir::{I128, Type, Value};

fn is_in_vector_register(ty: Type) -> bool {
    matches!(kind_of(ty), Kind::Float | Kind::Vector128)
}

impl Selector<'_, '_> {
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

        let Operands { operands, results } = statement.operands(self, Self::in_class_of, Self::fresh_in_class_of);
        let inst = Inst { immediate: index as i32, ..Inst::of(Form::InlineAssembly) };
        self.emit_with(inst, &operands, Effects::call(statement.clobbers));
        for (output, result, register) in results {
            let ty = self.function.type_of(output);
            let result = match (encoded(register).is_vector(), is_in_vector_register(ty)) {
                (true, false) => self.move_from_vector(size_of(ty).widened(), result),
                (false, true) => self.move_to_vector(Kind::Float, size_of(ty), result),
                _ => result,
            };
            self.bind(output, result);
        }
    }

    /// A value, in a register of the same class as `register`.
    fn in_class_of(&mut self, register: PReg, value: Value) -> VReg {
        let (ty, vreg) = (self.function.type_of(value), self.reg(value));
        match (encoded(register).is_vector(), is_in_vector_register(ty)) {
            (true, false) => self.move_to_vector(Kind::Float, size_of(ty).widened(), vreg),
            (false, true) => self.move_from_vector(size_of(ty), vreg),
            _ => vreg,
        }
    }

    /// A register of the same class as `register`, for a result of this type.
    fn fresh_in_class_of(&mut self, register: PReg, ty: Type) -> VReg {
        self.fresh(match (encoded(register).is_vector(), is_in_vector_register(ty)) {
            (true, false) => Kind::Float,
            (false, true) => Kind::Int64,
            _ => kind_of(ty),
        })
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
