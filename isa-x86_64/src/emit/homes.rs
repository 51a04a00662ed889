//! Finds each variable's home in the finished frame, for debuggers.

use super::{Emitter, in_frame};
use crate::abi::Arguments;
use crate::encode::{Mem, Reg};
use luffer_codegen::CompiledFunction;
use luffer_codegen::convention::Passing;
use luffer_ir::HomeMemory;

impl Emitter<'_> {
    /// Above `-O0` there are none: slots are shared, and the frame may be set up late.
    pub(super) fn place_variables(&self, compiled: &mut CompiledFunction) {
        if self.environment.function.homes.is_empty() || !self.environment.is_single_pass() {
            return;
        }
        let parameters = self.aggregate_parameters();
        compiled.place_variables(self.environment.function, |memory| {
            let (base, offset) = in_frame(match memory {
                HomeMemory::Slot(slot) => self.layout.locals.offset(self.plan.slot_if_used(slot)?),
                HomeMemory::Parameter(index) => parameters[index as usize]?,
            });
            Some((base.dwarf_number(), offset))
        });
    }

    /// For each of the entry block's parameters that is an aggregate, its place.
    fn aggregate_parameters(&self) -> Vec<Option<Mem>> {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let mut arguments = Arguments::before(types, signature, self.plan.register_bits);
        let mut copies = (self.plan.parameter_copies..).step_by(self.plan.parameter_copy_bytes as usize);
        let places = signature.parameters.iter().map(|parameter| match arguments.next(types, parameter.ty) {
            _ if !parameter.ty.is_aggregate() => None,
            Passing::Stack(offset) => Some(Mem::at(Reg::RBP, 16 + offset as i32)),
            _ => copies.next().map(|offset| self.layout.locals.offset(offset)),
        });
        signature.aggregate_result().map(|_| None).into_iter().chain(places).collect()
    }
}
