//! What a call does to its caller's memory, going by its signature and its callee's attributes.

use crate::Context;
use luffer_ir::{Flags, Function, Inst, MemoryUse, Opcode, PTR, Value};

/// What a call may do to the memory that its caller sees, by its callee's attributes.
pub fn call_memory_use(function: &Function, context: &Context<'_>, call: Inst) -> MemoryUse {
    let (data, promised) = (function.data(call), context.callee_attributes(function, call).memory);
    if promised == MemoryUse::Any || data.opcode != Opcode::Call || data.flags().has(Flags::RETURNS_TWICE) {
        return MemoryUse::Any;
    }
    // The call itself reads aggregate arguments and writes an aggregate result.
    let signature = context.module.signature(data.signature());
    if signature.aggregate_result().is_some() {
        MemoryUse::Any
    } else if signature.parameters.iter().any(|parameter| parameter.ty.is_aggregate()) {
        MemoryUse::Read
    } else {
        promised
    }
}

/// A pointer that a call is given.
#[derive(Clone, Copy)]
pub(crate) struct PointerArgument {
    pub value: Value,
    /// Its index among the arguments.
    pub index: usize,
    /// A copy of it may outlast the call.
    pub escapes: bool,
    pub is_written: bool,
    /// It may be compared with another object's address.
    pub is_compared: bool,
    /// It is the call's first result too.
    pub is_returned: bool,
}

/// The pointers among a call's arguments.
pub(crate) fn pointer_arguments<'a>(
    function: &'a Function,
    context: &Context<'_>,
    call: Inst,
) -> impl Iterator<Item = PointerArgument> + use<'a> {
    let (id, module) = (function.data(call).signature(), context.module);
    let signature = module.signature(id);
    // Through another signature, the parameters may have other numbers.
    let declared =
        function.direct_callee(call).and_then(|callee| module.symbol(module.resolve_alias(callee)).signature());
    let is_as_declared = declared.is_some_and(|declared| {
        declared == id
            || (signature.is_variadic()
                && signature.parameters.starts_with(&module.signature(declared).parameters)
                && signature.results == module.signature(declared).results)
    });
    let attributes = if is_as_declared { context.callee_attributes(function, call) } else { Default::default() };
    let hidden = usize::from(signature.aggregate_result().is_some());
    let by_value = (hidden..64)
        .zip(&signature.parameters)
        .map(|(index, each)| u64::from(each.ty.is_aggregate()) << index)
        .sum::<u64>();
    let (lent, read) = (attributes.no_escape_parameters | by_value, attributes.read_only_parameters | by_value);
    let uncompared = attributes.no_compare_parameters | by_value;
    let has = |set: u64, index: usize| index < 64 && set >> index & 1 != 0;
    let pointers =
        function.operands(call)[1..].iter().enumerate().filter(|&(_, &value)| function.type_of(value) == PTR);
    pointers.map(move |(index, &value)| PointerArgument {
        value,
        index,
        escapes: !has(lent, index),
        // The call itself may store an aggregate result.
        is_written: !has(read, index) || index < hidden,
        is_compared: !has(uncompared, index),
        is_returned: hidden == 0 && has(attributes.result_parameter_set(), index),
    })
}
