//! Rules for variadic definitions.
//!
//! A `va_list` holds the address of the next stack argument, the ends of the saved integer and vector registers, and
//! the next register's offset from each end, which is negative until they run out. `va_arg` chooses without a branch.

use super::Selector;
use super::build::Test;
use super::memory::Address;
use crate::abi::Aapcs64;
use crate::encode::Condition;
use crate::encode::opcode::{ADD, AND, Extend};
use luffer_codegen::Size::{Long, Quad};
use luffer_codegen::VReg;
use luffer_codegen::convention::{CallingConvention, travels_in_vector};
use luffer_codegen::select::*;
use luffer_ir::{I32, Inst, InstData, PTR, Piece, Type, Value};

/// The offsets of a `va_list`'s fields. The last two are indexed by whether a piece is in a vector register.
const NEXT_ON_STACK: i32 = 0;
const END: [i32; 2] = [8, 16];
const NEXT_REGISTER: [i32; 2] = [24, 28];
const REGISTER_SIZE: [i32; 2] = [8, 16];

/// Where a variadic argument is.
struct Found {
    /// Whether it came in registers, and where those are saved.
    saved: Option<(Test, VReg)>,
    on_stack: VReg,
}

impl VariadicRules for Selector<'_, '_> {
    fn va_start(&mut self, list: Value) {
        let (list, fixed) = (self.memory(list, 0), self.fixed_arguments());
        let area = self.frame.save_area();
        let ends = [Aapcs64::SAVED_INTEGERS, Aapcs64::SAVE_AREA].map(|end| (Area::Locals, area + end));
        for (field, (area, offset)) in
            [NEXT_ON_STACK, END[0], END[1]].into_iter().zip([(Area::Incoming, fixed.stack as i32), ends[0], ends[1]])
        {
            let address = self.address_of(Address::in_frame(area, offset));
            self.store_register(PTR, list.offset(field), address);
        }
        for (file, taken) in [fixed.integers, fixed.vectors].into_iter().enumerate() {
            self.store_immediate(Long, list.offset(NEXT_REGISTER[file]), (i32::from(taken) - 8) * REGISTER_SIZE[file]);
        }
    }

    fn va_arg(&mut self, list: Value, inst: Inst) {
        let function = self.function;
        // Several results are the parts of a wide vector.
        let by_address = function.results(inst).count() > 1;
        let memory = self.next_argument(list, if by_address { PTR } else { function.type_of(function.result(inst)) });
        let memory = if by_address { Address::at(self.load_register(FRESH, PTR, memory)) } else { memory };
        (0..).zip(function.results(inst)).for_each(|(index, part)| self.load(part, memory.offset(16 * index)));
    }

    fn va_arg_aggregate(&mut self, data: &InstData) {
        let (types, ty) = (&self.environment.module.types, data.aggregate_type());
        let (size, by_address) = (types.size(ty), Aapcs64::is_passed_by_address(types, ty));
        let found = self.find_argument(data.operand(0), if by_address { PTR } else { ty });
        let (to, pieces) = (self.memory(data.operand(1), 0), Aapcs64::argument_pieces(types, ty).unwrap_or_default());
        if pieces.first().is_some_and(|piece| travels_in_vector(piece.ty)) {
            for (index, Piece { ty, offset }) in (0..).zip(pieces) {
                let from = self.place_of(&found, index * REGISTER_SIZE[1], offset as i32);
                self.copy_bytes(to.offset(offset as i32), from, (size - u64::from(offset)).min(ty.bytes().into()));
            }
            return;
        }
        let from = self.place_of(&found, 0, 0);
        let from = if by_address { Address::at(self.load_register(FRESH, PTR, from)) } else { from };
        self.copy_bytes(to, from, size);
    }
}

impl Selector<'_, '_> {
    fn next_argument(&mut self, list: Value, ty: Type) -> Address {
        let found = self.find_argument(list, ty);
        self.place_of(&found, 0, 0)
    }

    /// A part of an argument, given its offsets among the saved registers and on the stack.
    fn place_of(&mut self, found: &Found, in_registers: i32, on_stack: i32) -> Address {
        let on_stack = self.add_number(FRESH, Quad, found.on_stack, on_stack.into());
        let Some((fits, saved)) = found.saved else { return Address::at(on_stack) };
        let saved = self.add_number(FRESH, Quad, saved, in_registers.into());
        Address::at(self.choose(FRESH, fits, Quad, saved, on_stack))
    }

    fn round_up_to_16(&mut self, number: VReg) -> VReg {
        let past = self.add_number(FRESH, Quad, number, 15);
        self.logical_number(FRESH, AND, Quad, past, !15)
    }

    /// Finds the next argument, which is passed by value, and moves the list past it.
    fn find_argument(&mut self, list: Value, ty: Type) -> Found {
        let (types, list) = (&self.environment.module.types, self.memory(list, 0));
        let next_on_stack = self.load_register(FRESH, PTR, list.offset(NEXT_ON_STACK));
        let pieces = Aapcs64::argument_pieces(types, ty).expect("what is passed by value has pieces");
        let Some(first) = pieces.first() else { return Found { saved: None, on_stack: next_on_stack } };
        let (file, is_aligned) =
            (usize::from(travels_in_vector(first.ty)), Aapcs64::argument_alignment(types, ty) == 16);

        let offset = self.load_register(FRESH, I32, list.offset(NEXT_REGISTER[file]));
        let offset = if is_aligned && file == 0 { self.round_up_to_16(offset) } else { offset };
        let past = self.add_number(FRESH, Long, offset, (pieces.len() as i32 * REGISTER_SIZE[file]).into());
        let (fits, zero) = (Test::with_zero(Long, past, Condition::LE), self.integer(0));
        let next = self.choose(FRESH, fits, Long, past, zero);
        self.store_register(I32, list.offset(NEXT_REGISTER[file]), next);

        let on_stack = if is_aligned { self.round_up_to_16(next_on_stack) } else { next_on_stack };
        let past = self.add_number(FRESH, Quad, on_stack, types.size(ty).next_multiple_of(8) as i64);
        let next = self.choose(FRESH, fits, Quad, next_on_stack, past);
        self.store_register(PTR, list.offset(NEXT_ON_STACK), next);

        let end = self.load_register(FRESH, PTR, list.offset(END[file]));
        let saved = self.combine(FRESH, ADD | Extend { signed: true, from: Long }.by(0), Quad, end, offset);
        Found { saved: Some((fits, saved)), on_stack }
    }
}
