//! `invoke`, the clauses of `landingpad`, and `resume`.

use super::calls::Site;
use super::{Made, Translator, Typed};
use crate::tokens::{Cursor, Parsed};
use crate::types::Place;
use luffer_ir::{I32, PTR};

impl<'a> Translator<'a, '_> {
    pub(super) fn invoke(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<()> {
        let (b, site) = (self.b, self.call_site(cursor, start)?);
        let normal = cursor.expect("to").and_then(|()| self.blocks.label(cursor))?;
        let unwind = cursor.expect("unwind").and_then(|()| self.blocks.label(cursor))?;
        let Some(_clauses) = self.blocks.pad(unwind) else {
            return start.unsupported("unwinding to anything but a `landingpad`");
        };
        let (pad, caught) = b.block_with([PTR, I32]);
        let value = match site {
            Site::Done(value) => value,
            Site::Call(call) => {
                let results = b.try_call(call.callee, &call.arguments, pad);
                self.receive(call.result, &mut results.iter().copied()).at(&start)?
            }
        };
        name.map_or(Ok(()), |name| self.bind(name.into(), value)).at(&start)?;
        b.jump(self.target(normal, &[], &start)?);
        b.switch_to(pad);
        b.jump(self.target(unwind, &caught, &start)?);
        Ok(())
    }

    pub(super) fn resume(&mut self, value: &Typed) -> Made<()> {
        let (exception, void) = (*value.parts.first().ok_or("expected an exception and a selector")?, self.void().ty);
        self.call_library("_Unwind_Resume", &[exception], void)?;
        self.b.unreachable();
        Ok(())
    }
}
