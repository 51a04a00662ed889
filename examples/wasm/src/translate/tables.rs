//! Tables and references.

use super::{Region, Translator};
use crate::objects::Func;
use crate::traps::{self, OUTSIDE_TABLE};
use luffer::{I32, I64, PTR, TrapCode, Value};
use std::mem::offset_of;
use wasmparser::Operator;

impl Translator<'_> {
    pub(super) fn table(&mut self, operator: &Operator<'_>) -> Option<()> {
        use Operator::*;
        let (b, tables, segments) = (self.b, &self.instance.tables, &self.instance.elements);
        match *operator {
            RefFunc { function_index } => self.push(self.object(&self.instance.functions, function_index)),
            RefIsNull => self.unary(|b, reference| b.eq(reference, b.null())),
            TableSize { table } => self.push(self.read(I32, &tables[table as usize].length)),
            TableGet { table } => {
                let element = self.pop_element(table, OUTSIDE_TABLE);
                self.push(b.load_with(PTR, element, Region::Element.at(0)));
            }
            TableSet { table } => {
                let [reference] = self.pop();
                b.store_with(self.pop_element(table, OUTSIDE_TABLE), reference, Region::Element.at(0));
            }
            TableGrow { table } => {
                let [reference, more] = self.pop();
                self.push(self.call_host("table.grow", &[self.object(tables, table), reference, more], Some(I32)));
            }
            TableFill { table } => self.call_bulk("table.fill", &[self.object(tables, table)], OUTSIDE_TABLE),
            TableCopy { dst_table, src_table } => {
                let objects = [self.object(tables, dst_table), self.object(tables, src_table)];
                self.call_bulk("table.copy", &objects, OUTSIDE_TABLE);
            }
            TableInit { elem_index, table } => {
                let objects = [self.object(tables, table), self.object(segments, elem_index)];
                self.call_bulk("table.init", &objects, OUTSIDE_TABLE);
            }
            ElemDrop { elem_index } => _ = self.call_host("elem.drop", &[self.object(segments, elem_index)], None),
            _ => return None,
        }
        Some(())
    }

    /// The address of the element whose index is on the stack.
    fn pop_element(&mut self, table: u32, if_outside: TrapCode) -> Value {
        let (b, [index], table) = (self.b, self.pop(), &self.instance.tables[table as usize]);
        b.trap_if(b.ge_unsigned(index, self.read(I32, &table.length)), if_outside);
        b.element(PTR, self.read(PTR, &table.start), b.convert_unsigned(index, I64))
    }

    /// The code of the function whose index in a table is on the stack, once it is known to have the type.
    pub(super) fn pop_indirect_callee(&mut self, table: u32, type_number: u32) -> Value {
        let b = self.b;
        let function = b.load_with(PTR, self.pop_element(table, traps::UNDEFINED_ELEMENT), Region::Element.at(0));
        b.trap_if(b.eq(function, b.null()), traps::NULL_ELEMENT);
        let found = b.load_with(I32, function, Region::Description.at(offset_of!(Func, type_number)));
        b.trap_if(b.ne(found, b.int(I32, type_number.into())), traps::WRONG_TYPE);
        b.load_with(PTR, function, Region::Description.at(offset_of!(Func, code)))
    }
}
