//! Calls, parameters and returns.

use super::{Made, Parts, Translator, Typed, skip_flags};
use crate::attributes::{LEAST_BY_VALUE, Passed, Prototype, Words};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape, TypeId};
use luffer_ir::builder::{Callee, Value};
use luffer_ir::{Convention, Extension, Flags, I64, Signature};

/// A call that has been read but not yet made.
pub(super) struct Call {
    pub(super) callee: Callee,
    pub(super) arguments: Parts,
    pub(super) result: Passed,
    pub(super) returns_twice: bool,
    /// Both sides use `tailcc` and give the same results, and nothing is passed in this frame's memory.
    can_replace_frame: bool,
}

/// The word before `call`.
#[derive(Clone, Copy)]
pub(super) enum Tail<'a> {
    No,
    /// `tail`, with the name of the call's value. It is a guarantee between two functions that use `tailcc`.
    Marked(Option<&'a [u8]>),
    Must,
}

/// What reading a call gives: an intrinsic and inline assembly are translated at once.
pub(super) enum Site {
    Call(Call),
    Done(Typed),
}

impl<'a> Translator<'a, '_> {
    pub(super) fn call(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>, tail: Tail<'a>) -> Parsed<Typed> {
        let call = match self.call_site(cursor, start)? {
            Site::Call(call) => call,
            Site::Done(value) => return Ok(value),
        };
        let must_tail = match tail {
            Tail::No => false,
            Tail::Marked(name) => call.can_replace_frame && self.is_returned(*cursor, name)?,
            Tail::Must => true,
        };
        if must_tail {
            self.b.tail_call(call.callee, &call.arguments);
            self.has_left = true;
            return self.zero(call.result.ty).at(&start);
        }
        let results = self.b.call_all(call.callee, &call.arguments);
        if let (true, Some(&result)) = (call.returns_twice, results.first()) {
            self.b.promise(result, Flags::RETURNS_TWICE);
        }
        self.receive(call.result, &mut results.iter().copied()).at(&start)
    }

    /// Whether the next instruction returns nothing, or the value of this name.
    fn is_returned(&mut self, mut cursor: Cursor<'a>, name: Option<&[u8]>) -> Parsed<bool> {
        cursor.skip_line()?;
        while cursor.kind() == Kind::Group {
            cursor.advance();
            cursor.skip_item()?;
        }
        Ok(cursor.eat("ret")
            && (self.read_type(&mut cursor)? == self.void().ty
                || cursor.kind() == Kind::Local && Some(cursor.text()) == name))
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
        let named = self.context.symbol(&mut { *cursor }).ok();
        let address = self.operand(cursor, pointer)?.parts[0];
        let (values, parameters, after) = self.read_arguments(cursor)?;
        let prototype = Prototype { result: Passed { ty, words }, parameters, fixed_parameters };
        let signature = self.b.with_module(|module| prototype.lower(&mut self.context.types, module)).at(&start)?.0;
        let mut arguments = Parts::new();
        for (value, passed) in values.iter().zip(&prototype.parameters) {
            self.send(value, &passed.words, &mut arguments).at(&start)?;
        }
        let returns_twice = after.function.returns_twice
            || named.is_some_and(|symbol| {
                self.b.with_module(|module| module.symbol(module.resolve_alias(symbol)).attributes().returns_twice)
            });
        let own = self.header.prototype.result;
        let can_replace_frame = [words.convention, own.words.convention] == [Convention::Tail; 2]
            && (ty, words.extension) == (own.ty, own.words.extension)
            && self.result_address.is_none()
            && prototype.parameters.iter().all(|each| each.words.by_value.is_none() && !each.words.is_result_address);
        let callee = Callee::Address(address, self.b.signature(signature));
        Ok(Site::Call(Call { callee, arguments, result: prototype.result, returns_twice, can_replace_frame }))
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
    fn send(&mut self, value: &Typed, words: &Words, carried: &mut Parts) -> Made<()> {
        let size = words.by_value.map(|ty| self.context.types.layout(ty).map(|layout| layout.size)).transpose()?;
        if let Some(size @ 1..LEAST_BY_VALUE) = size {
            let padded = self.b.slot_bytes(LEAST_BY_VALUE, 1);
            self.b.copy_bytes(padded, value.single()?, self.b.int(I64, size as i64), Flags::NO_ALIAS);
            carried.push(padded);
            return Ok(());
        }
        let mut parts = value.parts.iter().copied();
        for (ty, carrier) in self.context.types.passed_as(value.ty, words.extension)? {
            let mut member = Typed { ty, parts: parts.by_ref().take(self.context.types.parts(ty)?.len()).collect() };
            if let (Shape::Integer(bits), Some(Extension::Sign)) = (self.shape(carrier), words.extension) {
                member = self.resize(&member, bits, true)?;
            }
            carried.extend(self.reinterpret(&member, carrier)?.parts);
        }
        Ok(())
    }

    /// The opposite of [`Self::send`].
    pub(super) fn receive(&mut self, passed: Passed, carried: &mut dyn Iterator<Item = Value>) -> Made<Typed> {
        let (ty, mut parts) = (passed.ty, Parts::new());
        for (member, carrier) in self.context.types.passed_as(ty, passed.words.extension)? {
            let count = self.context.types.parts(carrier)?.len();
            let value = Typed { ty: carrier, parts: (&mut *carried).take(count).collect() };
            if value.parts.len() != count {
                return Err(self.b.error().map_or("a value is missing".into(), |error| error.message.clone()));
            }
            parts.extend(self.reinterpret(&value, member)?.parts);
        }
        Ok(Typed { ty, parts })
    }

    pub(super) fn receive_parameters(&mut self) -> Made<()> {
        let (b, header, mut numbers) = (self.b, self.header, 0..);
        let mut carried = (0..).map(|index| b.param(index));
        for (index, (parameter, name)) in header.prototype.parameters.iter().zip(&header.parameter_names).enumerate() {
            let value = self.receive(*parameter, &mut carried)?;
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
        let (mut carried, words) = (Parts::new(), Words { by_value: None, ..self.header.prototype.result.words });
        self.send(value, &words, &mut carried)?;
        carried.extend(self.result_address);
        self.b.ret(carried);
        Ok(())
    }

    /// Calls a function of the C library, whatever the module has declared of it.
    pub(super) fn call_library(&mut self, name: &str, arguments: &[Value], result: TypeId) -> Made<Typed> {
        let (b, mut results) = (self.b, Vec::new());
        for (_, carrier) in self.context.types.passed_as(result, None)? {
            results.extend_from_slice(&self.context.types.parts(carrier)?);
        }
        let signature = Signature::new(arguments.iter().map(|&argument| b.type_of(argument)), results);
        let symbol = b.with_module(|module| module.lookup(name)).unwrap_or_else(|| b.declare(name, signature.clone()));
        let results = b.call_all(Callee::Address(b.address(symbol), b.signature(signature)), arguments);
        self.receive(Passed { ty: result, words: Words::default() }, &mut results.iter().copied())
    }
}
