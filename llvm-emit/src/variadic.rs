//! `va_arg`. LLVM's instruction takes no aggregate, and does not know AArch64's list, so the steps are written out.

use crate::convention::{Part, Passing, is_for_vector_register};
use crate::function::Writer;
use crate::types::{Operand, Ty};
use luffer_ir::{Convention, F80, I128, Type};

/// What a `va_list` has for one kind of register.
struct File {
    /// The offsets of its counter, and of the address that the counter is added to.
    counter: i64,
    area: i64,
    /// The counter once the registers are used up.
    end: i128,
    size: i64,
}

/// For general registers and for vector registers.
const X86: [File; 2] =
    [File { counter: 0, area: 16, end: 48, size: 8 }, File { counter: 4, area: 16, end: 176, size: 16 }];
const AARCH64: [File; 2] =
    [File { counter: 24, area: 8, end: 0, size: 8 }, File { counter: 28, area: 16, end: 0, size: 16 }];

impl Writer<'_, '_> {
    /// Takes the next argument from a list, and gives the address of its bytes.
    pub fn next_argument(&mut self, list: &Operand, ty: Type) -> Operand {
        let (context, types) = (self.context, &self.context.module.types);
        let is_by_address =
            !context.is_x86 && matches!(context.passing_of(Convention::C, ty, None, 128), Passing::ByAddress);
        let (size, alignment, parts) = match ty {
            _ if is_by_address => (8, 8, Some(vec![(Ty::POINTER, 0)])),
            _ => {
                let alignment = if context.is_x86 { types.alignment(ty).max(8) } else { context.natural_alignment(ty) };
                let parts = match ty {
                    I128 => Some(vec![(Ty::I64, 0), (Ty::I64, 8)]),
                    _ if ty == F80 || context.is_x86 && types.size(ty) > 16 => None,
                    _ if ty.is_value() => Some(vec![(ty.into(), 0)]),
                    _ => context.parts_of(ty),
                };
                (types.size(ty), alignment, parts)
            }
        };
        let copy = self.code.temporary(size.next_multiple_of(16), types.alignment(ty));
        let (on_stack, done) = (self.code.fresh(), self.code.fresh());
        match parts {
            Some(parts) => self.take_from_registers(list, (&parts, alignment), &copy, [&on_stack, &done]),
            None => self.code.effect(format_args!("br label {on_stack}")),
        }
        self.code.start(&on_stack);
        self.take_from_stack(list, (size, alignment), &copy);
        self.code.effect(format_args!("br label {done}"));
        self.code.start(&done);
        if is_by_address { self.code.load("", Ty::POINTER, &copy) } else { copy }
    }

    fn take_from_registers(
        &mut self,
        list: &Operand,
        (parts, alignment): (&[Part], u32),
        copy: &Operand,
        [on_stack, done]: [&str; 2],
    ) {
        let (code, is_x86) = (&mut self.code, self.context.is_x86);
        let (mut fits, mut taken) = (Ty::BOOL.constant(1), Vec::new());
        for (file, is_vector) in if is_x86 { X86 } else { AARCH64 }.into_iter().zip([false, true]) {
            let own: Vec<Part> =
                parts.iter().copied().filter(|part| is_for_vector_register(part.0) == is_vector).collect();
            if own.is_empty() {
                continue;
            }
            let counter = code.offset(list, file.counter);
            let mut first = code.load("", Ty::I32, &counter);
            if !is_x86 && !is_vector && alignment == 16 {
                let raised = code.binary_with("add", &first, 15);
                first = code.binary_with("and", &raised, -16);
            }
            let past = code.binary_with("add", &first, i128::from(file.size) * own.len() as i128);
            let has_room = code.compare_with("sle", &past, file.end);
            fits = code.binary("and", &fits, &has_room);
            if !is_x86 {
                // Once an argument has found too few, no later one gets any.
                let limited = code.intrinsic("smin", &[&past, &Ty::I32.constant(file.end)]);
                code.store("", &counter, &limited);
            }
            taken.push((file, own, counter, first, past));
        }
        let in_registers = code.fresh();
        code.effect(format_args!("br {fits}, label {in_registers}, label {on_stack}"));
        code.start(&in_registers);
        for (file, own, counter, first, past) in taken {
            code.store("", &counter, &past);
            let field = code.offset(list, file.area);
            let area = code.load("", Ty::POINTER, &field);
            let saved = code.moved(&area, &first);
            for (index, (ty, offset)) in (0..).zip(own) {
                let (from, to) = (code.offset(&saved, index * file.size), code.offset(copy, offset as i64));
                code.copy(&to, &from, (ty.lanes() * ty.lane_bits()).div_ceil(8).into());
            }
        }
        code.effect(format_args!("br label {done}"));
    }

    fn take_from_stack(&mut self, list: &Operand, (size, alignment): (u64, u32), copy: &Operand) {
        let (code, alignment) = (&mut self.code, i64::from(alignment));
        let field = code.offset(list, if self.context.is_x86 { 8 } else { 0 });
        let next = code.load("", Ty::POINTER, &field);
        let raised = code.offset(&next, alignment - 1);
        let start =
            code.intrinsic_value(Ty::POINTER, "ptrmask.p0.i64", &[&raised, &Ty::I64.constant((-alignment).into())]);
        code.copy(copy, &start, size);
        let past = code.offset(&start, size.next_multiple_of(8) as i64);
        code.store("", &field, &past);
    }
}
