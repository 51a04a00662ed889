//! Inline assembly: one instruction whose operands have the constraints that the statement asks for.

use super::accesses::Accesses;
use super::values::InstOf;
use crate::assembly::{Home, Operands, Statement};
use crate::{Class, Classes, Effects, Kind, Operand, PReg, Size, VReg, kind_of, size_of};
use luffer_ir::{I128, Inst, Type, Value};

/// The instruction that stands for a statement of inline assembly.
pub trait Assembly<'a>: Accesses<'a> {
    /// The classes of the target's registers.
    const CLASSES: Classes;

    /// The machine instruction for the statement with this index.
    fn statement_instruction(index: usize) -> InstOf<'a, Self>;

    /// An integer's bits, in a mask register. A target that has none is never asked.
    fn move_to_mask(&mut self, _size: Size, _integer: VReg) -> VReg {
        unreachable!("there are no mask registers")
    }

    /// The low bits of a mask register, as an integer.
    fn move_from_mask(&mut self, _size: Size, _mask: VReg) -> VReg {
        unreachable!("there are no mask registers")
    }
}

/// The rule, and its steps.
pub(super) trait Statements<'a>: Assembly<'a> {
    fn assembly_statement(&mut self, inst: Inst) {
        let statements = &self.frame.assembly;
        let index = statements
            .binary_search_by_key(&inst, |statement| statement.inst)
            .expect("the frame's plan has every statement");
        let statement = &statements[index];
        if statement.is_empty {
            return self.pass_through(statement);
        }

        self.needs.scratch |= statement.uses_scratch();
        let Operands { operands, results } = statement.operands(self, Self::in_class_of, Self::fresh_in_class_of);
        self.emit_with(Self::statement_instruction(index), &operands, Effects::call(statement.clobbers));
        for (output, result, register) in results {
            let ty = self.function.type_of(output);
            let result = match (Self::CLASSES.of(register), kind_of(ty).class()) {
                (Class::Vector, Class::Int) => self.move_from_vector(size_of(ty).widened(), result),
                (Class::Mask, _) => self.move_from_mask(size_of(ty).widened(), result),
                (Class::Int, Class::Vector) => self.move_to_vector(Kind::Float, size_of(ty), result),
                _ => result,
            };
            self.bind(output, result);
        }
    }

    /// A value, in a register of the same class as `register`.
    fn in_class_of(&mut self, register: PReg, value: Value) -> VReg {
        let (ty, vreg) = (self.function.type_of(value), self.reg(value));
        match (Self::CLASSES.of(register), kind_of(ty).class()) {
            (Class::Vector, Class::Int) => self.move_to_vector(Kind::Float, size_of(ty).widened(), vreg),
            (Class::Mask, Class::Int) => self.move_to_mask(size_of(ty).widened(), vreg),
            // A float that is tied to an integer.
            (Class::Mask, _) => {
                let bits = self.move_from_vector(size_of(ty), vreg);
                self.move_to_mask(size_of(ty), bits)
            }
            (Class::Int, Class::Vector) => self.move_from_vector(size_of(ty), vreg),
            _ => vreg,
        }
    }

    /// A register of the same class as `register`, for a result of this type.
    fn fresh_in_class_of(&mut self, register: PReg, ty: Type) -> VReg {
        self.fresh(match (Self::CLASSES.of(register), kind_of(ty).class()) {
            (Class::Vector, Class::Int) => Kind::Float,
            (Class::Mask, _) => Kind::Mask,
            (Class::Int, Class::Vector) => Kind::Int64,
            _ => kind_of(ty),
        })
    }

    /// Keeps a value somewhere until here, so that a conservative collector still finds it.
    fn keep_until_here(&mut self, value: Value) {
        let parts = match self.function.type_of(value) {
            I128 => {
                let pair = self.pair(value);
                vec![pair.low, pair.high]
            }
            _ => vec![self.reg(value)],
        };
        for part in parts {
            self.emit_with(Self::NOTHING, &[Operand::read(part).or_memory()], Effects::NONE);
        }
    }

    /// A statement with no instructions has done most of its work by being opaque to the passes.
    fn pass_through(&mut self, statement: &Statement) {
        for binding in statement.bindings.iter().filter(|binding| matches!(binding.home, Home::Nowhere | Home::Tied(_)))
        {
            binding.input.into_iter().for_each(|input| self.keep_until_here(input));
        }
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
                    self.emit_with(Self::NOTHING, &[Operand::def(unspecified)], Effects::NONE);
                    self.bind(output, unspecified);
                }
            }
        }
    }
}

impl<'a, S: Assembly<'a>> Statements<'a> for S {}
