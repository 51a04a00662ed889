//! Calls.

use luffer_ir::builder::{Callee, Returned, Value};
use luffer_ir::{self as ir, SignatureId};
use smallvec::SmallVec;

use super::Lowering;
use super::place::Memory;
use crate::ast::{Definition, Expr, ExprKind};
use crate::types::{Kind, Prototype, Type};

impl Lowering<'_, '_> {
    /// Calls a function. An aggregate result goes to `destination`, or to a temporary, whose address is returned.
    pub(super) fn call(&mut self, callee: Expr, arguments: &[Expr], result: Type, destination: Option<Value>) -> Value {
        let function = if let ExprKind::Global(function) = self.unit[callee].kind { Some(function) } else { None };
        let expansion = self.expansion(callee, arguments);
        let pointer = if function.is_none() { self.value(callee) } else { self.nothing };
        let mut values = SmallVec::<[Value; 8]>::new();
        arguments.iter().for_each(|&argument| values.push(self.argument(argument)));
        self.locate(self.unit[callee].position);
        self.check_arguments(callee, arguments, &values);
        self.check_expansion(expansion, callee, &values, result);
        if let Some(value) = self.expand(expansion, &values, result) {
            return value;
        }
        let address = function.map_or(pointer, |function| self.callee_address(callee, function));
        if let Some(function) = function {
            self.shared.check_passing(self.options, &self.unit[function], self.unit[callee].position);
        }
        let cleanup = self.unit.cleanups_at.get(&callee).copied();
        let callee = Callee::Address(address, self.call_signature(callee, arguments));
        match cleanup {
            Some(cleanup) => self.call_with_cleanup(callee, &values, result, destination, cleanup),
            None => self.emit_call(callee, &values, result, destination),
        }
    }

    #[inline]
    fn argument(&mut self, argument: Expr) -> Value {
        let value = self.value(argument);
        self.to_argument((value, self.ty(argument)))
    }

    /// Replaces this function's frame by a call.
    pub(super) fn tail_call(&mut self, call: Expr) {
        let (b, position) = (self.b, self.unit[call].position);
        let ExprKind::Call(callee, arguments) = self.unit[call].kind else { return };
        let arguments = self.unit.arguments(arguments);
        let address = self.value(callee);
        let values: Vec<Value> = arguments.iter().map(|&argument| self.argument(argument)).collect();
        let signature = self.call_signature(callee, arguments);
        let problem = b.with_module(|module| {
            let described = module.signature(signature);
            let mut passed = described.parameters.iter().chain(&described.results);
            if module.symbol(b.function()).signature() != Some(signature) {
                Some("a callee with the caller's parameter and result types")
            } else if described.is_variadic() || passed.any(|each| each.ty.is_aggregate()) {
                Some("a function without '...' that takes and gives only scalars")
            } else {
                self.function.calls_returns_twice.then_some("a caller that does not use 'setjmp' or the like")
            }
        });
        if let Some(needed) = problem {
            self.shared.fail(position, format!("'musttail' needs {needed}"));
            return b.unreachable();
        }
        self.locate(position);
        b.tail_call(Callee::Address(address, signature), values);
    }

    fn emit_call(&self, callee: Callee, values: &[Value], result: Type, destination: Option<Value>) -> Value {
        match (self.types.kind(result), destination) {
            (Kind::Record(_), Some(destination)) => {
                self.b.call_into(destination, callee, values);
                destination
            }
            _ => self.returned(&self.b.call_all(callee, values), result),
        }
    }

    /// The value that stands for the results of a call.
    pub(super) fn returned(&self, results: &Returned, ty: Type) -> Value {
        if self.shared.is_returned_in_parts(ty) {
            return self.make_complex((results.value(0), results.value(1)), ty);
        }
        results.first().map_or(self.nothing, |&value| self.of_result(value, ty))
    }

    fn call_signature(&mut self, callee: Expr, arguments: &[Expr]) -> SignatureId {
        let (unit, ty, shared) = (self.unit, self.ty(callee), &mut *self.shared);
        self.b.with_module(|module| match unit.types.signature(ty) {
            Some(signature) if arguments.len() > signature.parameters.len() || signature.prototype == Prototype::Absent => {
                let passed: SmallVec<[Type; 8]> = arguments.iter().map(|&argument| unit[argument].ty).collect();
                // Without a prototype the callee may be variadic, unless its definition is here to say otherwise.
                let is_fixed = matches!(unit[callee].kind, ExprKind::Global(function)
                    if matches!(unit[function].definition, Definition::Function(_))
                        && unit.types.signature(unit[function].ty).is_some_and(|own| own.prototype != Prototype::Variadic));
                let fixed = if signature.prototype == Prototype::Absent { (!is_fixed).then_some(passed.len()) } else { Some(signature.parameters.len()) };
                shared.signature_of(module, (signature.result, signature.convention), &passed, fixed)
            }
            _ => shared.declared_signature(module, ty),
        })
    }

    /// Calls a function of the compiler's runtime libraries.
    pub(super) fn call_runtime(&mut self, name: &str, arguments: &[(Value, Type)], result: Type) -> Value {
        let (values, types): (Vec<Value>, Vec<Type>) = arguments.iter().copied().unzip();
        let (symbol, signature) = self.b.with_module(|module| {
            let signature = self.shared.signature_of(module, (result, ir::Convention::C), &types, None);
            (self.shared.runtime_symbol(module, name, signature), signature)
        });
        self.emit_call(Callee::Address(self.b.address(symbol), signature), &values, result, None)
    }

    /// Gives memory that nothing else refers to yet the value of an expression.
    pub(super) fn construct(&mut self, memory: Memory, value: Expr) {
        let ty = self.ty(value);
        match self.unit[value].kind {
            ExprKind::Call(callee, arguments)
                if self.types.is_record(ty) && self.types.align(memory.ty) >= self.types.align(self.types.base(ty)) =>
            {
                self.call(callee, self.unit.arguments(arguments), ty, Some(self.address(memory)));
            }
            _ => {
                let value = self.value(value);
                self.write(memory, value);
            }
        }
    }
}
