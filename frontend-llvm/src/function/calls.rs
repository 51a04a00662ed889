//! Calls, parameters and returns.

use super::{Made, Parts, Translator, Typed, skip_flags};
use crate::attributes::{Passed, Prototype, Words};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape, TypeId};
use luffer_ir::builder::{Callee, Value};
use luffer_ir::{Flags, Signature};

/// A call that has been read but not yet made.
pub(super) struct Call {
    pub(super) callee: Callee,
    pub(super) arguments: Parts,
    pub(super) result: TypeId,
    returns_twice: bool,
}

/// What reading a call gives: an intrinsic and inline assembly are translated at once.
pub(super) enum Site {
    Call(Call),
    Done(Typed),
}

impl<'a> Translator<'a, '_> {
    pub(super) fn call(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>, must_tail: bool) -> Parsed<Typed> {
        let call = match self.call_site(cursor, start)? {
            Site::Call(call) => call,
            Site::Done(value) => return Ok(value),
        };
        if must_tail {
            self.b.tail_call(call.callee, &call.arguments);
            self.has_left = true;
            return self.zero(call.result).at(&start);
        }
        let results = self.b.call_all(call.callee, &call.arguments);
        if let (true, Some(&result)) = (call.returns_twice, results.first()) {
            self.b.promise(result, Flags::RETURNS_TWICE);
        }
        self.receive(call.result, &mut results.iter().copied()).at(&start)
    }

    /// Reads from after `call` or `invoke` to the end of the attributes.
    pub(super) fn call_site(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>) -> Parsed<Site> {
        let mut words = Words::default();
        skip_flags(cursor).and_then(|()| words.read(cursor, &mut self.context.types, &self.context.groups, None))?;
        let written = self.read_type(cursor)?;
        let (ty, fixed_parameters) = match self.shape(written) {
            Shape::Function { result, fixed_parameters } => (result, fixed_parameters),
            _ => (written, None),
        };
        if cursor.is("asm") {
            return self.inline_assembly(cursor, ty).map(Site::Done);
        }
        if let (Kind::Global, Some(name)) = (cursor.kind(), cursor.text().strip_prefix(b"llvm.")) {
            cursor.advance();
            return self.intrinsic_call(cursor, start, &String::from_utf8_lossy(name), ty).map(Site::Done);
        }
        let pointer = self.context.types.intern(Shape::Pointer);
        let address = self.operand(cursor, pointer)?.parts[0];
        let (values, parameters, after) = self.read_arguments(cursor)?;
        let prototype = Prototype { result: Passed { ty, words }, parameters, fixed_parameters };
        let signature = self.b.with_module(|module| prototype.lower(&mut self.context.types, module)).at(&start)?.0;
        let mut arguments = Parts::new();
        values.iter().try_for_each(|value| self.send(value, &mut arguments)).at(&start)?;
        let callee = Callee::Address(address, self.b.signature(signature));
        Ok(Site::Call(Call { callee, arguments, result: ty, returns_twice: after.function.returns_twice }))
    }

    /// Reads the arguments with their attributes, then the call's own attributes and bundles.
    pub(super) fn read_arguments(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(Vec<Typed>, Vec<Passed>, Words)> {
        let (mut values, mut parameters) = (Vec::new(), Vec::new());
        cursor.expect("(")?;
        while cursor.continues(")", values.is_empty())? {
            let passed = Passed::read(cursor, &mut self.context.types, &self.context.groups)?;
            values.push(self.operand(cursor, passed.ty)?);
            parameters.push(passed);
        }
        let words = self.call_attributes(cursor)?;
        if cursor.is("[") {
            return cursor.ahead().unsupported("an operand bundle");
        }
        Ok((values, parameters, words))
    }

    pub(super) fn call_attributes(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Words> {
        let mut words = Words::default();
        words.read(cursor, &mut self.context.types, &self.context.groups, None).map(|()| words)
    }

    /// Appends the IR values that carry an argument or result.
    fn send(&mut self, value: &Typed, carried: &mut Parts) -> Made<()> {
        let mut parts = value.parts.iter().copied();
        for (ty, carrier) in self.context.types.passed_as(value.ty)? {
            let member = Typed { ty, parts: parts.by_ref().take(self.context.types.parts(ty)?.len()).collect() };
            carried.extend(self.reinterpret(&member, carrier)?.parts);
        }
        Ok(())
    }

    /// The opposite of [`Self::send`].
    pub(super) fn receive(&mut self, ty: TypeId, carried: &mut dyn Iterator<Item = Value>) -> Made<Typed> {
        let mut parts = Parts::new();
        for (member, carrier) in self.context.types.passed_as(ty)? {
            let count = self.context.types.parts(carrier)?.len();
            let mut value = Typed { ty: carrier, parts: (&mut *carried).take(count).collect() };
            if value.parts.len() != count {
                return Err(self.b.error().map_or("a value is missing".into(), |error| error.message.clone()));
            }
            // The sender leaves anything above an odd width.
            if let Shape::Integer(bits @ 2..128) = self.shape(carrier) {
                value.parts[0] = self.close(value.parts[0], bits);
            }
            parts.extend(self.reinterpret(&value, member)?.parts);
        }
        Ok(Typed { ty, parts })
    }

    pub(super) fn receive_parameters(&mut self) -> Made<()> {
        let (b, header, mut numbers) = (self.b, self.header, 0..);
        let mut carried = (0..).map(|index| b.param(index));
        for (index, (parameter, name)) in header.prototype.parameters.iter().zip(&header.parameter_names).enumerate() {
            let value = self.receive(parameter.ty, &mut carried)?;
            if header.prototype.result_address(&self.context.types) == Some(index) {
                self.result_address = Some(value.single()?);
            }
            let number = name.is_none_or(|name| name.iter().all(u8::is_ascii_digit)).then(|| numbers.next()).flatten();
            self.bind(
                name.map_or_else(|| number.unwrap_or_default().to_string().into_bytes().into(), Into::into),
                value,
            )?;
        }
        Ok(())
    }

    pub(super) fn give_back(&mut self, value: &Typed) -> Made<()> {
        let mut carried = Parts::new();
        self.send(value, &mut carried)?;
        carried.extend(self.result_address);
        self.b.ret(carried);
        Ok(())
    }

    /// Calls a function of the C library, whatever the module has declared of it.
    pub(super) fn call_library(&mut self, name: &str, arguments: &[Value], result: TypeId) -> Made<Typed> {
        let (b, results) = (self.b, self.context.types.parts(result)?);
        let signature = Signature::new(arguments.iter().map(|&argument| b.type_of(argument)), results.iter().copied());
        let symbol = b.with_module(|module| module.lookup(name)).unwrap_or_else(|| b.declare(name, signature.clone()));
        let results = b.call_all(Callee::Address(b.address(symbol), b.signature(signature)), arguments);
        self.receive(result, &mut results.iter().copied())
    }
}
