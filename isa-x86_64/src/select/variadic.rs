//! Rules for variadic definitions.
//!
//! A `va_list` holds the offsets of the next integer and the next vector register in the save area, the address of
//! the next stack argument, and the address of the save area. `va_arg` chooses between the two without a branch.

use super::Selector;
use super::build::{Source, Test};
use crate::abi::SystemV;
use crate::encode::Size::{Long, Quad};
use crate::encode::{Alu, Condition};
use crate::inst::Anchor;
use luffer_codegen::VReg;
use luffer_codegen::convention::{CallingConvention, travels_in_vector};
use luffer_codegen::select::*;
use luffer_ir::{I32, I64, I128, Inst, InstData, PTR, Piece, Type, Value};
use smallvec::SmallVec;

/// The offsets of a `va_list`'s fields. The first two are indexed by whether a piece is in a vector register.
const NEXT_REGISTER: [i32; 2] = [0, 4];
const NEXT_ON_STACK: i32 = 8;
const SAVED: i32 = 16;

const REGISTER_SIZE: [i32; 2] = [8, 16];
const END_OF_REGISTERS: [i32; 2] = [SystemV::SAVED_INTEGERS, SystemV::SAVE_AREA];

/// Where a variadic argument is.
enum Found {
    Whole(Source),
    Pieces(SmallVec<[(Piece, Source); 2]>),
}

impl VariadicRules for Selector<'_, '_> {
    fn va_start(&mut self, list: Value) {
        let (list, fixed) = (self.memory(list, 0), self.fixed_arguments());
        if SystemV::windows(self.environment.signature()).is_some() {
            let first = self.address_of(Source::frame(Anchor::Incoming, fixed.next_word() as i32));
            return self.store_register(PTR, list, first);
        }
        self.store_immediate(Long, list.offset(NEXT_REGISTER[0]), 8 * i32::from(fixed.integers));
        self.store_immediate(
            Long,
            list.offset(NEXT_REGISTER[1]),
            SystemV::SAVED_INTEGERS + 16 * i32::from(fixed.vectors),
        );
        let on_stack = self.address_of(Source::frame(Anchor::Incoming, fixed.stack as i32));
        self.store_register(PTR, list.offset(NEXT_ON_STACK), on_stack);
        let area = self.frame.save_area();
        let saved = self.address_of(Source::frame(Anchor::Locals, area));
        self.store_register(PTR, list.offset(SAVED), saved);
    }

    /// A vector that is wider than the processor's registers has a result for each of its parts.
    fn va_arg(&mut self, list: Value, inst: Inst) {
        let (result, count) = (self.function.results(inst).next(), self.function.results(inst).count() as u32);
        let (result, part) = result.map(|value| (value, self.function.type_of(value))).expect("`va_arg` has a result");
        let ty = if count == 1 {
            part
        } else {
            Type::vector(part.lane(), count * part.lanes()).expect("parts make a vector")
        };
        match self.find_argument(list, ty) {
            Found::Pieces(pieces) if ty == I128 => {
                let [low, high] = [0, 1].map(|half| self.load_register(FRESH, I64, pieces[half].1));
                self.bind_pair(result, Pair { low, high });
            }
            Found::Pieces(pieces) => self.load(result, pieces[0].1),
            Found::Whole(memory) => {
                for (index, result) in (0..).zip(self.function.results(inst)) {
                    self.load(result, memory.offset(index * part.bytes() as i32));
                }
            }
        }
    }

    fn va_arg_aggregate(&mut self, data: &InstData) {
        let size = self.environment.module.types.size(data.aggregate_type());
        let (found, to) = (self.find_argument(data.operand(0), data.aggregate_type()), self.memory(data.operand(1), 0));
        match found {
            Found::Whole(from) => self.copy_bytes(to, from, size),
            Found::Pieces(pieces) => {
                for (Piece { ty, offset }, from) in pieces {
                    self.copy_bytes(to.offset(offset as i32), from, (size - u64::from(offset)).min(ty.bytes().into()));
                }
            }
        }
    }
}

impl Selector<'_, '_> {
    /// Finds the next argument and moves the list past it.
    fn find_argument(&mut self, list: Value, ty: Type) -> Found {
        let (types, list) = (&self.environment.module.types, self.memory(list, 0));
        let next_on_stack = self.load_register(FRESH, PTR, list.offset(NEXT_ON_STACK));
        let (mut on_stack, alignment) = (next_on_stack, types.alignment(ty) as i32);
        if alignment > 8 {
            on_stack = self.alu_immediate(FRESH, Alu::Add, Quad, on_stack, alignment - 1);
            on_stack = self.alu_immediate(FRESH, Alu::And, Quad, on_stack, -alignment);
        }
        let past = self.add_offset(on_stack, types.size(ty).next_multiple_of(8) as i64);
        let Some(pieces) = SystemV::argument_pieces(types, ty).filter(|_| types.size(ty) <= 16) else {
            self.store_register(PTR, list.offset(NEXT_ON_STACK), past);
            return Found::Whole(Source::at(on_stack));
        };

        let needed = [0, 1]
            .map(|file| pieces.iter().filter(|piece| usize::from(travels_in_vector(piece.ty)) == file).count() as i32);
        let (mut offsets, mut fits) = ([VReg::NONE; 2], None);
        for file in (0..2).filter(|&file| needed[file] > 0) {
            offsets[file] = self.load_register(FRESH, I32, list.offset(NEXT_REGISTER[file]));
            let last = END_OF_REGISTERS[file] - needed[file] * REGISTER_SIZE[file];
            let mut test = Test::immediate(Long, offsets[file], Condition::BelowEqual, last);
            if let Some(other) = fits {
                let (this, other) = (self.set(FRESH, test), self.set(FRESH, other));
                test = Test::zero(Long, self.alu(FRESH, Alu::And, Long, this, other), Condition::NotEqual);
            }
            fits = Some(test);
        }
        let Some(fits) = fits else { return Found::Pieces(SmallVec::new()) };

        let saved = self.load_register(FRESH, PTR, list.offset(SAVED));
        let mut taken = [0; 2];
        let mut found = SmallVec::new();
        for piece in pieces {
            let file = usize::from(travels_in_vector(piece.ty));
            let in_area = self.address_of(Source::indexed(saved, offsets[file], 0).offset(taken[file]));
            let on_stack = self.add_offset(on_stack, piece.offset.into());
            found.push((piece, Source::at(self.choose(FRESH, fits.negated(), Quad, on_stack, in_area))));
            taken[file] += REGISTER_SIZE[file];
        }
        for file in (0..2).filter(|&file| needed[file] > 0) {
            let advanced = self.alu_immediate(FRESH, Alu::Add, Long, offsets[file], taken[file]);
            let next = self.choose(FRESH, fits.negated(), Long, offsets[file], advanced);
            self.store_register(I32, list.offset(NEXT_REGISTER[file]), next);
        }
        let next = self.choose(FRESH, fits, Quad, next_on_stack, past);
        self.store_register(PTR, list.offset(NEXT_ON_STACK), next);
        Found::Pieces(found)
    }
}
