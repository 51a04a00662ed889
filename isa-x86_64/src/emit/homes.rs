//! Finds each variable's home in the finished frame, for debuggers.

use super::Emitter;
use crate::abi::{Arguments, Passing, Results};
use crate::encode::{Base, Mem, Reg};
use luffer_codegen::VariableRecord;
use luffer_ir::{Home, HomeMemory};

impl Emitter<'_> {
    /// Above `-O0` there are none: slots are shared, and the frame may be set up late.
    pub(super) fn variables(&self) -> Vec<VariableRecord> {
        let homes = &self.environment.function.homes;
        if homes.is_empty() || !self.environment.is_single_pass() {
            return Vec::new();
        }
        let parameters = self.aggregate_parameters();
        let record = |&Home { variable, holding, memory }| {
            let address = match memory {
                HomeMemory::Slot(slot) => self.layout.locals.offset(self.plan.slot_if_used(slot)?),
                HomeMemory::Parameter(index) => parameters[index as usize]?,
            };
            let Base::Reg(base) = address.base else { return None };
            Some(VariableRecord { variable, holding, register: base.dwarf_number(), offset: address.displacement })
        };
        homes.iter().filter_map(record).collect()
    }

    /// For each of the entry block's parameters that is an aggregate, its place.
    fn aggregate_parameters(&self) -> Vec<Option<Mem>> {
        let (types, signature) = (&self.environment.module.types, self.environment.signature());
        let mut arguments = Arguments::new(Results::of(types, signature).in_memory());
        let mut copies = (self.plan.parameter_copies..).step_by(16);
        let places = signature.parameters.iter().map(|parameter| match arguments.next(types, parameter.ty) {
            _ if !parameter.ty.is_aggregate() => None,
            Passing::Stack(offset) => Some(Mem::at(Reg::RBP, 16 + offset as i32)),
            _ => copies.next().map(|offset| self.layout.locals.offset(offset)),
        });
        signature.aggregate_result().map(|_| None).into_iter().chain(places).collect()
    }
}
