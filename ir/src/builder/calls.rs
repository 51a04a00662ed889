//! Calls, returns and inline assembly.

use super::state::{Outcome, RawValues, State};
use super::{Block, Builder, Fallback, Value};
use crate::{self as ir, Flags, Inst, Opcode, Parameter, Signature, SignatureId, Symbol, call_results};
use smallvec::SmallVec;

/// What a call calls. A [`Symbol`] converts into one.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// A function of this module. If it is variadic, the extra arguments are passed as the types that they have.
    Function(Symbol),
    /// Whatever is at an address, with a signature from [`Builder::signature`]. A variadic one may list the extra
    /// arguments too, which is how an aggregate is passed among them.
    Address(Value, SignatureId),
}

impl From<Symbol> for Callee {
    fn from(symbol: Symbol) -> Self {
        Self::Function(symbol)
    }
}

/// The results of a call or of inline assembly. It reads as a slice.
#[derive(Clone, Debug, Default)]
pub struct Returned(SmallVec<[Value; 2]>);

impl Returned {
    /// The result with this index. If there is none, using what this gives is the builder's error.
    pub fn value(&self, index: usize) -> Value {
        self.0.get(index).copied().unwrap_or_else(Value::fallback)
    }
}

impl std::ops::Deref for Returned {
    type Target = [Value];
    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl Fallback for Returned {
    fn fallback() -> Self {
        Self::default()
    }
}

/// Calls and returns. An aggregate argument or result is given by its address.
impl Builder {
    /// Calls a function and gives its first result. An aggregate result is in a slot of this call's own.
    #[track_caller]
    pub fn call(&self, callee: impl Into<Callee>, arguments: impl AsRef<[Value]>) -> Value {
        self.call_all(callee, arguments).value(0)
    }

    /// Calls a function and gives all its results.
    #[track_caller]
    pub fn call_all(&self, callee: impl Into<Callee>, arguments: impl AsRef<[Value]>) -> Returned {
        self.call_as("call", Opcode::Call, callee.into(), None, arguments.as_ref())
    }

    /// Calls whatever is at an address, and gives its first result.
    #[track_caller]
    pub fn call_indirect(&self, address: Value, signature: Signature, arguments: impl AsRef<[Value]>) -> Value {
        self.call(Callee::Address(address, self.signature(signature)), arguments)
    }

    /// Calls a function whose aggregate result goes to `destination`, which nothing else may touch during the call.
    /// It may lie in an object that a collector moves meanwhile.
    #[track_caller]
    pub fn call_into(&self, destination: Value, callee: impl Into<Callee>, arguments: impl AsRef<[Value]>) {
        self.call_as("call_into", Opcode::Call, callee.into(), Some(destination), arguments.as_ref());
    }

    /// Calls a function, and goes to `unwind` if an exception or panic comes out of it. That block has two
    /// parameters: the exception (`ptr`) and a selector (`i32`).
    #[track_caller]
    pub fn try_call(&self, callee: impl Into<Callee>, arguments: impl AsRef<[Value]>, unwind: Block) -> Returned {
        self.guarded_call(callee.into(), arguments.as_ref(), unwind, 0)
    }

    #[track_caller]
    pub(super) fn guarded_call(&self, callee: Callee, arguments: &[Value], unwind: Block, action: u16) -> Returned {
        let mut results = self.run("try_call", |state| {
            state.make_room();
            let results = state.call(Opcode::TryCall, callee, None, arguments)?;
            let call = state.function().last_inst(state.block()).expect("the call was just added");
            state.function_mut().data_mut(call).detail = action;
            crate::check_instruction(&state.module, state.function(), call).map(|()| results)
        });
        let count = results.len().saturating_sub(3);
        let (normal, exception) = (self.block(), [results.value(count + 1), results.value(count + 2)]);
        let crate::Odds { taken, other } = crate::Odds::UNWINDING;
        self.branch(results.value(count), unwind.with(exception).weight(taken), normal.weight(other));
        self.switch_to(normal);
        results.0.truncate(count);
        results
    }

    /// Replaces this function's frame by a call. Both use [`Convention::Tail`](crate::Convention::Tail), and have
    /// the same results; or both have one signature without `...` or aggregates. No argument may point into this frame.
    #[track_caller]
    pub fn tail_call(&self, callee: impl Into<Callee>, arguments: impl AsRef<[Value]>) {
        self.call_as("tail_call", Opcode::TailCall, callee.into(), None, arguments.as_ref());
    }

    /// Returns. An aggregate result is copied from the address given, unless that is [`Builder::result_address`].
    #[track_caller]
    pub fn ret(&self, values: impl AsRef<[Value]>) {
        let values = values.as_ref();
        self.run("ret", |state| state.ret(values));
    }

    /// Where this function's aggregate result goes, for building it in place.
    #[track_caller]
    pub fn result_address(&self) -> Value {
        self.run("result_address", |state| state.result_address())
    }

    #[track_caller]
    fn call_as(
        &self,
        name: &'static str,
        opcode: Opcode,
        callee: Callee,
        into: Option<Value>,
        arguments: &[Value],
    ) -> Returned {
        self.run(name, |state| state.call(opcode, callee, into, arguments))
    }
}

impl State {
    fn call(
        &mut self,
        opcode: Opcode,
        callee: Callee,
        destination: Option<Value>,
        arguments: &[Value],
    ) -> Outcome<Returned> {
        let (address, signature) = self.callee(callee)?;
        let signature = self.with_extra_arguments(signature, arguments)?;
        let destination = match (self.module.signature(signature).aggregate_result(), destination) {
            (Some(ty), None) => Some(self.slot_for(ty)?),
            (None, Some(_)) => return Err("expected a callee with an aggregate result".into()),
            (_, destination) => destination,
        };
        let mut operands = RawValues::new();
        operands.push(self.value(address)?);
        if let Some(destination) = destination {
            operands.push(self.value(destination)?);
        }
        let parameters = &self.module.signature(signature).parameters;
        let mut is_usual = parameters.len() == arguments.len() && self.type_of(address)? == ir::PTR;
        for (index, &argument) in arguments.iter().enumerate() {
            let ty = self.type_of(argument)?;
            is_usual &= parameters.get(index).is_some_and(|parameter| parameter.ty == ty);
            operands.push(argument.raw);
        }
        // Only a plain call may have the flag, so any other call of such a function is refused.
        let flags = if self.returns_twice(address.raw) { Flags::RETURNS_TWICE } else { Flags::NONE };
        self.has_returns_twice |= flags != Flags::NONE;
        let data = self.function_mut().make(opcode, &operands).with_immediate(signature.0).with_flags(flags);
        if opcode == Opcode::TailCall {
            return self.terminate(data, &[]).map(|()| Returned::default());
        }
        if is_usual && opcode == Opcode::Call && destination.is_none() {
            match self.module.signature(signature).results[..] {
                [] => return self.emit_usual(true, data, &[]).map(|_| Returned::default()),
                [Parameter { ty, .. }] => {
                    let result = self.emit_usual_value(true, data, ty)?;
                    return Ok(Returned(SmallVec::from_buf_and_len([result; 2], 1)));
                }
                _ => {}
            }
        }
        let inst = self.emit(data, &call_results(opcode, self.module.signature(signature)))?;
        Ok(self.returned(destination, inst))
    }

    fn callee(&mut self, callee: Callee) -> Outcome<(Value, SignatureId)> {
        match callee {
            Callee::Function(symbol) => {
                let data = self.module.symbol(self.module.resolve_alias(self.symbol(symbol)?));
                let signature = data.signature().ok_or_else(|| format!("`{}` is not a function", data.name()))?;
                Ok((self.address(symbol)?, signature))
            }
            Callee::Address(address, id) => {
                Ok((address, self.module.own_signature(id).ok_or_else(|| format!("{id} is not in this module"))?))
            }
        }
    }

    fn returns_twice(&self, callee: ir::Value) -> bool {
        let ir::Definition::Symbol(symbol, 0) = self.function().definition(callee) else { return false };
        self.module.symbol(self.module.resolve_alias(symbol)).attributes().returns_twice
    }

    /// The signature of one call of a variadic function.
    fn with_extra_arguments(&mut self, id: SignatureId, arguments: &[Value]) -> Outcome<SignatureId> {
        let signature = self.module.signature(id);
        if !signature.is_variadic() || arguments.len() <= signature.parameters.len() {
            return Ok(id);
        }
        let mut signature = signature.clone();
        for &argument in &arguments[signature.parameters.len()..] {
            signature.parameters.push(Parameter::signed(self.type_of(argument)?));
        }
        self.module.intern_signature(signature).map_err(|error| error.message)
    }

    pub(super) fn returned(&self, aggregate: Option<Value>, inst: Inst) -> Returned {
        Returned(aggregate.into_iter().chain(self.function().results(inst).map(|result| self.wrap(result))).collect())
    }

    fn result_address(&self) -> Outcome<Value> {
        self.signature().aggregate_result().ok_or("expected a function with an aggregate result")?;
        Ok(self.wrap(self.function().parameters(ir::Block::ENTRY)[0]))
    }

    fn ret(&mut self, mut values: &[Value]) -> Outcome<()> {
        if let Some(ty) = self.signature().aggregate_result() {
            let (&[source], destination) = (values, self.result_address()?) else {
                return Err(format!("expected the address of a {ty}, found {} values", values.len()));
            };
            if source != destination {
                self.copy(ty, destination, source)?;
            }
            values = &[];
        }
        let values = self.values(values)?;
        let data = self.function_mut().make(Opcode::Return, &values);
        self.terminate(data, &[])
    }
}
