//! `invoke`, the clauses of `landingpad`, and `resume`.

use super::calls::Site;
use super::{Made, Translator, Typed};
use crate::tokens::{Cursor, Parsed};
use crate::types::Place;
use luffer_ir::builder::Clause;
use luffer_ir::{Data, I32, PTR};

impl<'a> Translator<'a, '_> {
    pub(super) fn invoke(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<()> {
        let (b, site) = (self.b, self.call_site(cursor, start)?);
        let normal = cursor.expect("to").and_then(|()| self.blocks.label(cursor))?;
        let unwind = cursor.expect("unwind").and_then(|()| self.blocks.label(cursor))?;
        let Some(clauses) = self.blocks.pad(unwind) else {
            return start.unsupported("unwinding to anything but a `landingpad`");
        };
        let (pad, caught) = b.block_with([PTR, I32]);
        let value = match site {
            Site::Done(value) => value,
            Site::Call(call) if call.returns_twice => {
                return start.unsupported("an `invoke` of a function that returns twice");
            }
            Site::Call(call) => {
                let results = b.try_call_catching(call.callee, &call.arguments, pad, &self.clauses(clauses)?);
                self.receive(call.result, &mut results.iter().copied()).at(&start)?
            }
        };
        name.map_or(Ok(()), |name| self.bind(name.into(), value)).at(&start)?;
        b.jump(self.target(normal, &[], &start)?);
        b.switch_to(pad);
        b.jump(self.target(unwind, &caught, &start)?);
        Ok(())
    }

    /// Reads a `landingpad` from its type on.
    fn clauses(&mut self, mut cursor: Cursor<'a>) -> Parsed<Vec<Clause>> {
        self.read_type(&mut cursor)?;
        let (has_cleanup, mut clauses) = (cursor.eat("cleanup"), Vec::new());
        loop {
            if cursor.eat("catch") {
                clauses.push(Clause::Catch(self.context.fold_typed(&mut cursor)?.plus));
            } else if cursor.eat("filter") {
                let (ty, mut list) = (self.read_type(&mut cursor)?, Data::default());
                self.context.initialize(&mut cursor, ty, 0, &mut list)?;
                clauses.push(Clause::Filter(list.addresses.iter().map(|address| address.symbol).collect()));
            } else {
                clauses.extend(has_cleanup.then_some(Clause::Cleanup));
                return Ok(clauses);
            }
        }
    }

    pub(super) fn set_personality(&mut self) -> Parsed<()> {
        // Without a pad the routine has nothing to do.
        let Some(start) = self.header.personality.filter(|_| self.blocks.has_pads()) else { return Ok(()) };
        let routine = self.context.fold_typed(&mut { start })?.plus;
        routine.map_or_else(
            || start.expected("a function"),
            |routine| {
                self.b.set_personality(routine);
                Ok(())
            },
        )
    }

    /// `llvm.eh.typeid.for`, from its arguments on.
    pub(super) fn type_selector(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        cursor.expect("(")?;
        let ty = crate::attributes::Passed::read(cursor, &mut self.context.types, &self.context.groups)?.ty;
        let selector = self.b.catch_selector(self.context.fold(cursor, ty)?.plus);
        cursor.expect(")").and_then(|()| self.call_attributes(cursor))?;
        Ok(Typed::new(self.integer_type(32), selector))
    }

    pub(super) fn resume(&mut self, value: &Typed) -> Made<()> {
        self.b.resume(*value.parts.first().ok_or("expected an exception and a selector")?);
        Ok(())
    }
}
