//! Makes numbers and addresses, with no change to the flags or to any register that an allocator knows.

use super::Emitter;
use crate::encode::opcode::*;
use crate::encode::{Reg, immediate};
use crate::inst::{Form, joined};
use crate::relocation::Field;
use luffer_codegen::{Access, Referent, Size};
use luffer_ir::Symbol;

const LOAD: u32 = Transfer::load(false, 8).0;

impl Emitter<'_> {
    pub(super) fn make_constant(&mut self, form: Form, to: Reg) {
        match form {
            Form::Integer(bits) => self.asm.move_immediate(to, joined(bits)),
            Form::Float { bits, is_double } => {
                self.make_float(to, if is_double { Size::Quad } else { Size::Long }, joined(bits));
            }
            Form::Halves(half) => self.make_vector(to, u128::from(joined(half)) * (1 << 64 | 1)),
            Form::Vector(bytes) => self.make_vector(to, u128::from_le_bytes(bytes)),
            Form::Address(area, offset) => {
                let (base, offset) = self.in_frame(area, offset, self.is_framed);
                self.asm.add_immediate(to, base, offset.into());
            }
            Form::Symbol(symbol, offset) if self.environment.is_direct(symbol) => {
                self.in_two_steps(to, [Field::Page, Field::Low], ADD_IMMEDIATE, Access::Direct, symbol, offset);
            }
            Form::Symbol(symbol, offset) => {
                self.in_two_steps(to, [Field::GotPage, Field::GotLow], LOAD, Access::Got, symbol, 0);
                if offset != 0 {
                    self.asm.add_immediate(to, to, offset.into());
                }
            }
            Form::Page(symbol, offset) => {
                self.asm.relocated(ADRP | to.d(), Field::Page, Access::Direct, symbol.into(), offset);
            }
            _ => unreachable!("{form:?} is no constant"),
        }
    }

    /// `adrp`, and an instruction that takes the rest of the address.
    fn in_two_steps(&mut self, to: Reg, fields: [Field; 2], second: u32, access: Access, symbol: Symbol, offset: i32) {
        self.asm.relocated(ADRP | to.d(), fields[0], access, symbol.into(), offset);
        self.asm.relocated(second | to.d() | to.n(), fields[1], access, symbol.into(), offset);
    }

    fn make_float(&mut self, to: Reg, size: Size, bits: u64) {
        if let Some(word) = immediate::float(size, bits).or_else(|| immediate::vector(bits)) {
            self.asm.word(word | to.d());
        } else if let [word] = immediate::moves(bits)[..] {
            self.asm.word(word | Reg::SCRATCH.d());
            self.asm.word(move_to_vector(size) | to.d() | Reg::SCRATCH.n());
        } else {
            self.asm.load_constant(to, size.bytes() as u8, bits.into());
        }
    }

    pub(super) fn make_vector(&mut self, to: Reg, bits: u128) {
        match immediate::vector(bits as u64).filter(|_| bits as u64 == (bits >> 64) as u64) {
            Some(word) => self.asm.word(word | to.d()),
            None => self.asm.load_constant(to, 16, bits),
        }
    }

    /// Linkers rewrite exactly these sequences.
    pub(super) fn thread_local(&mut self, to: Reg, symbol: Symbol, access: Access) {
        match access {
            Access::ThreadOffset => {
                self.asm.word(READ_THREAD_POINTER | to.d());
                let add = ADD_IMMEDIATE | to.d() | to.n();
                self.asm.relocated(add | 1 << 22, Field::ThreadHigh, access, symbol.into(), 0);
                self.asm.relocated(add, Field::ThreadLow, access, symbol.into(), 0);
            }
            Access::ThreadOffsetInGot => {
                self.in_two_steps(to, [Field::ThreadOffsetPage, Field::ThreadOffsetLow], LOAD, access, symbol, 0);
            }
            _ => {
                let (descriptor, resolver) = (Reg::x(0), Reg::x(1));
                let words = [
                    (ADRP | descriptor.d(), Field::DescriptorPage),
                    (LOAD | resolver.d() | descriptor.n(), Field::DescriptorLoad),
                    (ADD_IMMEDIATE | descriptor.d() | descriptor.n(), Field::DescriptorLow),
                    (BLR | resolver.n(), Field::DescriptorCall),
                ];
                words.into_iter().for_each(|(word, field)| self.asm.relocated(word, field, access, symbol.into(), 0));
            }
        }
    }

    /// The JIT's descriptor is the argument of an ordinary function.
    pub(super) fn thread_address(&mut self, symbol: Symbol) {
        self.in_two_steps(Reg::x(0), [Field::Page, Field::Low], ADD_IMMEDIATE, Access::ThreadDescriptor, symbol, 0);
        self.call_referent(Referent::ThreadAddress);
    }
}
