//! Signatures and calls. A variadic call is an ordinary one with that call's own arguments.

use super::translate::{Environment, STUB, SYMBOL, Translated, Translator, value_type};
use cranelift_codegen::ir::{self as clif, AbiParam, ArgumentPurpose, InstBuilder, types};
use luffer::ir::{Extension, Inst};
use luffer::{Convention, Flags, I128, Parameter, Signature};

impl Environment<'_> {
    pub fn signature(&self, signature: &Signature) -> Translated<clif::Signature> {
        // The pass `aggregates` has turned these into scalars wherever it can.
        let pieces = self.passing.pieces(&self.module.types, signature);
        if pieces.result.is_some() || pieces.parameters.iter().any(Option::is_some) {
            return Err("a struct in registers");
        }
        if signature.convention != Convention::C || signature.results.len() > 2 {
            return Err("a convention of Luffer's own");
        }
        // Cranelift differs from System V once the registers run out.
        if signature.parameters.iter().any(|parameter| parameter.ty == I128) {
            return Err("an `i128` parameter");
        }
        let mut translated = clif::Signature::new(self.config.default_call_conv);
        let result_address = |_| AbiParam::special(types::I64, ArgumentPurpose::StructReturn);
        translated.params.extend(signature.aggregate_result().map(result_address));
        for &parameter in &signature.parameters {
            translated.params.push(self.parameter(parameter)?);
        }
        for &result in signature.results.iter().filter(|result| !result.ty.is_aggregate()) {
            translated.returns.push(self.parameter(result)?);
        }
        Ok(translated)
    }

    fn parameter(&self, parameter: Parameter) -> Translated<AbiParam> {
        let types = &self.module.types;
        if parameter.ty.is_aggregate() {
            let size = u32::try_from(types.size(parameter.ty).next_multiple_of(8)).ok();
            let size = size.filter(|&size| size > 0 && types.alignment(parameter.ty) <= 8);
            let size = size.ok_or("an empty or over-aligned struct argument")?;
            return Ok(AbiParam::special(types::I64, ArgumentPurpose::StructArgument(size)));
        }
        let plain = AbiParam::new(value_type(parameter.ty)?);
        Ok(match parameter.effective_extension() {
            Extension::None => plain,
            Extension::Sign => plain.sext(),
            Extension::Zero => plain.uext(),
        })
    }
}

impl Translator<'_> {
    pub fn call(&mut self, inst: Inst) -> Translated<Vec<clif::Value>> {
        let (function, data) = (self.function, self.function.data(inst));
        if data.flags().has(Flags::RETURNS_TWICE) {
            return Err("`setjmp`");
        }
        let original = self.environment.module.signature(data.signature());
        let signature = self.environment.signature(original)?;
        // With no float among the arguments, it does not matter whether the callee saves the vector registers.
        let needs_stub = original.is_variadic() && signature.params.iter().any(|each| !each.value_type.is_int());
        let mut arguments = self.values(&function.operands(inst)[1..])?;
        for (argument, parameter) in arguments.iter_mut().rev().zip(original.parameters.iter().rev()) {
            if parameter.ty.is_aggregate() {
                *argument = self.padded(*argument, self.environment.module.types.size(parameter.ty));
            }
        }
        let call = match function.direct_callee(inst) {
            Some(symbol) => {
                let key = (if needs_stub { STUB } else { SYMBOL }, symbol, data.signature());
                if !self.callees.contains_key(&key) {
                    let (name, signature) = (self.external_name(key.0, symbol)?, self.b.import_signature(signature));
                    let callee = clif::ExtFuncData { name, signature, colocated: true, patchable: false };
                    self.callees.insert(key, self.b.import_function(callee));
                }
                self.b.ins().call(self.callees[&key], &arguments)
            }
            None if needs_stub => return Err("an indirect variadic call with floats"),
            None => {
                let (callee, signature) = (self.value(function.operands(inst)[0])?, self.b.import_signature(signature));
                self.b.ins().call_indirect(signature, callee, &arguments)
            }
        };
        Ok(self.b.inst_results(call).to_vec())
    }

    /// Cranelift passes a struct in whole words, and must not read past the end of one that is shorter.
    fn padded(&mut self, address: clif::Value, size: u64) -> clif::Value {
        if size.is_multiple_of(8) {
            return address;
        }
        let slot = clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, size.next_multiple_of(8) as u32, 3);
        let slot = self.b.create_sized_stack_slot(slot);
        let (copy, size) = (self.b.ins().stack_addr(types::I64, slot, 0), self.b.ins().iconst(types::I64, size as i64));
        self.b.call_memcpy(self.environment.config, copy, address, size);
        copy
    }
}
