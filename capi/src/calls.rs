//! Calls and returns, and what language runtimes need: exceptions, references and the pinned register.

use crate::builder::build;
use crate::error::Outcome;
use crate::*;
use luffer::ir::{AssemblyOperand, AssemblyRole, InlineAssembly};
use luffer::{Builder, Callee, Exceptions, Returned, Roots};

impl LufferBuilder {
    /// Notes a call's results, and gives the first, or zero if there is none.
    fn give_results(&self, results: Returned) -> Outcome<LufferValue> {
        self.results.replace(results.to_vec());
        results.first().map_or(Ok(LufferValue::default()), |&first| self.give(first))
    }

    fn callee(&self, address: LufferValue, signature: &LufferSignature) -> Outcome<Callee> {
        Ok(Callee::Address(self.value(address)?, self.builder().signature(signature.get()?)))
    }
}

fn exceptions(b: &Builder) -> Outcome<Exceptions> {
    b.with_module(Exceptions::new).map_err(LufferError::misuse)
}

/// Calls a function and gives its first result. An aggregate argument or result is given by its address.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_call(b: *mut LufferBuilder, callee: LufferSymbol, arguments: LufferValues) -> LufferValue {
    build(b, "luffer_call", |this, b| this.give_results(b.call_all(callee.get(), this.values(&arguments)?)))
}

/// Calls whatever is at an address, and gives its first result.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_call_indirect(
    b: *mut LufferBuilder,
    address: LufferValue,
    signature: LufferSignature,
    arguments: LufferValues,
) -> LufferValue {
    build(b, "luffer_call_indirect", |this, b| {
        this.give_results(b.call_all(this.callee(address, &signature)?, this.values(&arguments)?))
    })
}

/// Calls a function, and goes to `unwind` if an exception or panic comes out of it. That block has two parameters: the
/// exception (`ptr`) and a selector (`i32`).
#[unsafe(no_mangle)]
pub extern "C" fn luffer_try_call(
    b: *mut LufferBuilder,
    callee: LufferSymbol,
    arguments: LufferValues,
    unwind: LufferBlock,
) -> LufferValue {
    build(b, "luffer_try_call", |this, b| {
        this.give_results(b.try_call(callee.get(), this.values(&arguments)?, this.block(unwind)?))
    })
}

/// As `luffer_try_call`, of whatever is at an address.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_try_call_indirect(
    b: *mut LufferBuilder,
    address: LufferValue,
    signature: LufferSignature,
    arguments: LufferValues,
    unwind: LufferBlock,
) -> LufferValue {
    build(b, "luffer_try_call_indirect", |this, b| {
        this.give_results(b.try_call(this.callee(address, &signature)?, this.values(&arguments)?, this.block(unwind)?))
    })
}

/// Runs assembly text and gives its first result; `luffer_result` gives the others. `constraints` are GCC's, one for
/// each operand with commas between, such as `"=r,+x,m"`. An operand in memory has only `m`, and is given by its address.
/// `clobbers` are registers, with commas between. If `is_pure`, the results depend on the operands alone, and the text
/// does nothing else.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_inline_assembly(
    b: *mut LufferBuilder,
    text: LufferText,
    constraints: LufferText,
    clobbers: LufferText,
    inputs: LufferValues,
    outputs: LufferTypes,
    is_pure: bool,
) -> LufferValue {
    build(b, "luffer_inline_assembly", |this, b| {
        let assembly = assembly(text, constraints, clobbers)?;
        let outputs = outputs.get()?.iter().map(|&ty| this.ty(ty)).collect::<Outcome<Vec<_>>>()?;
        let method = if is_pure { Builder::pure_assembly } else { Builder::inline_assembly };
        this.give_results(method(b, assembly, &this.values(&inputs)?, &outputs))
    })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split_terminator(',').map(str::trim)
}

fn assembly_operand(text: &str) -> AssemblyOperand {
    let constraint = text.trim_start_matches(['=', '+', '&']);
    let role = match &text[..text.len() - constraint.len()] {
        _ if constraint == "m" => AssemblyRole::Memory,
        "" => AssemblyRole::Input,
        "=" => AssemblyRole::Output,
        marks if marks.contains('+') => AssemblyRole::InputOutput,
        _ => AssemblyRole::EarlyOutput,
    };
    AssemblyOperand { role, constraint: constraint.into() }
}

/// A result of the latest call.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_result(b: *mut LufferBuilder, index: usize) -> LufferValue {
    build(b, "luffer_result", |this, _| {
        this.give(*this.results.borrow().get(index).ok_or("the latest call has no such result")?)
    })
}

/// Replaces this function's frame by a call. Both have `LUFFER_TAIL` and the same results, or both have one signature.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_tail_call(b: *mut LufferBuilder, callee: LufferSymbol, arguments: LufferValues) {
    build(b, "luffer_tail_call", |this, b| {
        b.tail_call(callee.get(), this.values(&arguments)?);
        Ok(())
    })
}

/// As `luffer_tail_call`, of whatever is at an address.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_tail_call_indirect(
    b: *mut LufferBuilder,
    address: LufferValue,
    signature: LufferSignature,
    arguments: LufferValues,
) {
    build(b, "luffer_tail_call_indirect", |this, b| {
        b.tail_call(this.callee(address, &signature)?, this.values(&arguments)?);
        Ok(())
    })
}

/// Returns. An aggregate result is copied from the address given, unless that is `luffer_result_address`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_ret(b: *mut LufferBuilder, values: LufferValues) {
    build(b, "luffer_ret", |this, b| {
        b.ret(this.values(&values)?);
        Ok(())
    })
}

/// Where this function's aggregate result goes, for building it in place.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_result_address(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_result_address", |this, b| this.give(b.result_address()))
}

/// Throws an exception that carries an `i64` or a `ptr`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_throw(b: *mut LufferBuilder, payload: LufferValue) {
    build(b, "luffer_throw", |this, b| {
        exceptions(b)?.throw(b, this.value(payload)?);
        Ok(())
    })
}

/// In a landing block: ends the exception and gives its payload, or sends a foreign one on.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_catch(b: *mut LufferBuilder, exception: LufferValue, ty: LufferType) -> LufferValue {
    build(b, "luffer_catch", |this, b| this.give(exceptions(b)?.catch(b, this.value(exception)?, this.ty(ty)?)))
}

/// In a landing block: sends any exception on.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_rethrow(b: *mut LufferBuilder, exception: LufferValue) {
    build(b, "luffer_rethrow", |this, b| {
        exceptions(b)?.rethrow(b, this.value(exception)?);
        Ok(())
    })
}

/// Marks a `ptr` or `i64` as a reference that a collector may move during any call, and returns it.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_reference(b: *mut LufferBuilder, value: LufferValue) -> LufferValue {
    build(b, "luffer_reference", |this, b| this.give(b.reference(this.value(value)?)))
}

/// Calls `visitor(root, context)`, a function `(ptr, ptr)`, with the address of each reference on the stack.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_visit_roots(b: *mut LufferBuilder, visitor: LufferValue, context: LufferValue) {
    build(b, "luffer_visit_roots", |this, b| {
        let roots = b.with_module(Roots::new).map_err(LufferError::misuse)?;
        roots.visit(b, this.value(visitor)?, this.value(context)?);
        Ok(())
    })
}

/// The pointer in the pinned register.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_pinned(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_pinned", |this, b| this.give(b.pinned()))
}

/// Puts a pointer in the pinned register, for this function and all that it calls. The old one comes back when this
/// function ends, so the host may call it. It is never inlined.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_set_pinned(b: *mut LufferBuilder, pointer: LufferValue) {
    build(b, "luffer_set_pinned", |this, b| {
        b.set_pinned(this.value(pointer)?);
        Ok(())
    })
}

/// Goes on if the condition holds, as it is expected to. Otherwise calls `handler(number, words, count)`, and returns
/// what that gives. Its parameters are `(i32, ptr, i64)`, and `words` has the values, each in whole words of 64 bits.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_guard(
    b: *mut LufferBuilder,
    condition: LufferValue,
    handler: LufferSymbol,
    number: u32,
    values: LufferValues,
) {
    build(b, "luffer_guard", |this, b| {
        b.guard(this.value(condition)?, handler.get(), number, this.values(&values)?);
        Ok(())
    })
}

/// As `luffer_inline_assembly`, for text that may jump to one of `labels` places, which it calls `%l0`, `%l1` and so on.
/// One more result, an `i32` for `luffer_switch`, is 0 if the text ran to its end, and else one more than the label's number.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_assembly_goto(
    b: *mut LufferBuilder,
    text: LufferText,
    constraints: LufferText,
    clobbers: LufferText,
    inputs: LufferValues,
    outputs: LufferTypes,
    labels: u16,
) -> LufferValue {
    build(b, "luffer_assembly_goto", |this, b| {
        let outputs = outputs.get()?.iter().map(|&ty| this.ty(ty)).collect::<Outcome<Vec<_>>>()?;
        let (assembly, inputs) = (assembly(text, constraints, clobbers)?, this.values(&inputs)?);
        this.give_results(b.assembly_with_exits(assembly, &inputs, &outputs, labels.into()))
    })
}

fn assembly(text: LufferText, constraints: LufferText, clobbers: LufferText) -> Outcome<InlineAssembly> {
    Ok(InlineAssembly {
        template: text.get("text")?.into(),
        operands: items(constraints.get("constraints")?).map(assembly_operand).collect(),
        clobbers: items(clobbers.get("clobbers")?).map(String::from).collect(),
    })
}
