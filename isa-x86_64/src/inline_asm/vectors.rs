//! The SSE instructions of inline assembly: moves, float arithmetic, and what checksums and ciphers use. And 3DNow!.

use super::instructions::{byte, suffix, wrong_operands};
use super::syntax::Argument::{self, Banked, Immediate, Register, Vector};
use super::syntax::Bank::Mmx;
use super::{Assembled, Writer};
use crate::encode::{Opcode, Reg, Rm, Size};

/// The prefix, and the opcodes that load and store.
#[rustfmt::skip]
const MOVES: &[(&str, u8, [u8; 2])] = &[
    ("movups", 0, [0x10, 0x11]), ("movupd", 0x66, [0x10, 0x11]), ("movss", 0xf3, [0x10, 0x11]), ("movsd", 0xf2, [0x10, 0x11]),
    ("movaps", 0, [0x28, 0x29]), ("movapd", 0x66, [0x28, 0x29]), ("movdqa", 0x66, [0x6f, 0x7f]), ("movdqu", 0xf3, [0x6f, 0x7f]),
];

/// These take `ps`, `pd`, `ss` or `sd`; the bitwise ones, from 0x54 to 0x57, only the first two.
#[rustfmt::skip]
const FLOAT: &[(&str, u8)] = &[
    ("sqrt", 0x51), ("and", 0x54), ("andn", 0x55), ("or", 0x56), ("xor", 0x57),
    ("add", 0x58), ("mul", 0x59), ("sub", 0x5c), ("min", 0x5d), ("div", 0x5e), ("max", 0x5f),
];

/// These have the prefix 0x66: the map and the byte. `pshufd` and those of map 3 take an immediate.
#[rustfmt::skip]
const PACKED: &[(&str, u8, u8)] = &[
    ("pand", 1, 0xdb), ("pandn", 1, 0xdf), ("por", 1, 0xeb), ("pxor", 1, 0xef),
    ("paddb", 1, 0xfc), ("paddw", 1, 0xfd), ("paddd", 1, 0xfe), ("paddq", 1, 0xd4),
    ("psubb", 1, 0xf8), ("psubw", 1, 0xf9), ("psubd", 1, 0xfa), ("psubq", 1, 0xfb),
    ("pcmpeqb", 1, 0x74), ("pcmpeqw", 1, 0x75), ("pcmpeqd", 1, 0x76), ("pmuludq", 1, 0xf4),
    ("pshufd", 1, 0x70), ("pshufb", 2, 0x00), ("roundss", 3, 0x0a), ("roundsd", 3, 0x0b), ("pclmulqdq", 3, 0x44),
    ("aesimc", 2, 0xdb), ("aesenc", 2, 0xdc), ("aesenclast", 2, 0xdd), ("aesdec", 2, 0xde), ("aesdeclast", 2, 0xdf),
    ("aeskeygenassist", 3, 0xdf),
];

/// These share one opcode, and differ in a last byte.
#[rustfmt::skip]
const THREE_D_NOW: &[(&str, u8)] = &[
    ("pi2fw", 0x0c), ("pi2fd", 0x0d), ("pf2iw", 0x1c), ("pf2id", 0x1d), ("pfnacc", 0x8a), ("pfpnacc", 0x8e),
    ("pfcmpge", 0x90), ("pfmin", 0x94), ("pfrcp", 0x96), ("pfrsqrt", 0x97), ("pfsub", 0x9a), ("pfadd", 0x9e),
    ("pfcmpgt", 0xa0), ("pfmax", 0xa4), ("pfrcpit1", 0xa6), ("pfrsqit1", 0xa7), ("pfsubr", 0xaa), ("pfacc", 0xae),
    ("pfcmpeq", 0xb0), ("pfmul", 0xb4), ("pfrcpit2", 0xb6), ("pmulhrw", 0xb7), ("pswapd", 0xbb), ("pavgusb", 0xbf),
];

fn vector_or_memory(argument: &Argument<'_>) -> Assembled<Rm> {
    if let Vector(register) = *argument { Ok(register.into()) } else { argument.memory().map(Rm::Mem) }
}

/// The opcode of `op xmm/m, xmm`, and whether it takes an immediate.
fn operation(name: &str) -> Option<(Opcode, bool)> {
    if let Some(&(_, map, byte)) = PACKED.iter().find(|entry| entry.0 == name) {
        return Some((Opcode::new(0x66, map, byte), map == 3 || name == "pshufd"));
    }
    let (stem, shape) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let byte = FLOAT.iter().find(|entry| entry.0 == stem)?.1;
    let prefix = [("ps", 0), ("pd", 0x66), ("ss", 0xf3), ("sd", 0xf2)].iter().find(|entry| entry.0 == shape)?.1;
    (shape.starts_with('p') || !(0x54..=0x57).contains(&byte)).then_some((Opcode::new(prefix, 1, byte), false))
}

/// The opcode of `op xmm, reg`.
fn to_integer(name: &str) -> Option<Opcode> {
    let (prefix, byte) = match name.strip_suffix(|letter: char| letter == 'l' || letter == 'q').unwrap_or(name) {
        "cvtsd2si" => (0xf2, 0x2d),
        "cvtss2si" => (0xf3, 0x2d),
        "cvttsd2si" => (0xf2, 0x2c),
        "cvttss2si" => (0xf3, 0x2c),
        "pmovmskb" => (0x66, 0xd7),
        "movmskps" => (0, 0x50),
        "movmskpd" => (0x66, 0x50),
        _ => return None,
    };
    Some(Opcode::new(prefix, 1, byte))
}

impl Writer<'_> {
    /// `None` if there is no such instruction.
    pub(super) fn vector_instruction(&mut self, name: &str, arguments: &[Argument<'_>]) -> Option<Assembled> {
        let asm = &mut *self.asm;
        if let Some(&(_, prefix, [load, store])) = MOVES.iter().find(|entry| entry.0 == name) {
            return Some(self.vector_move([Opcode::new(prefix, 1, load), Opcode::new(prefix, 1, store)], arguments));
        }
        if let Some(opcode) = to_integer(name) {
            let &[Vector(from), Register(to, size @ (Size::Long | Size::Quad))] = arguments else {
                return Some(wrong_operands());
            };
            asm.binary(opcode.sized(size), to, from);
            return Some(Ok(()));
        }
        if matches!(name, "movd" | "movq") {
            return Some(self.integer_move(suffix(&name[3..]).unwrap_or(Size::Long), arguments));
        }
        Some(match (operation(name)?, arguments) {
            ((opcode, false), &[from, Vector(to)]) => vector_or_memory(&from).map(|from| asm.binary(opcode, to, from)),
            ((opcode, true), &[Immediate(value), from, Vector(to)]) => vector_or_memory(&from)
                .and_then(|from| byte(value).map(|value| asm.binary_immediate(opcode, to, from, value))),
            _ => wrong_operands(),
        })
    }

    /// `None` if there is no such instruction.
    pub(super) fn three_d_now(&mut self, name: &str, arguments: &[Argument<'_>]) -> Option<Assembled> {
        let &[from, Banked(Mmx, to)] = arguments else { return None };
        let last = byte(THREE_D_NOW.iter().find(|entry| entry.0 == name)?.1.into()).ok()?;
        let from = if let Banked(Mmx, number) = from { Ok(Rm::Reg(Reg(number))) } else { from.memory().map(Rm::Mem) };
        Some(from.map(|from| self.asm.binary_immediate(Opcode::new(0, 1, 0x0f), Reg(to), from, last)))
    }

    fn vector_move(&mut self, [load, store]: [Opcode; 2], arguments: &[Argument<'_>]) -> Assembled {
        match *arguments {
            [from, Vector(to)] => vector_or_memory(&from).map(|from| self.asm.binary(load, to, from)),
            [Vector(from), to] => to.memory().map(|to| self.asm.binary(store, from, to)),
            _ => wrong_operands(),
        }
    }

    /// A general register decides the size, whichever of `movd` and `movq` is written.
    fn integer_move(&mut self, size: Size, arguments: &[Argument<'_>]) -> Assembled {
        let (load, store) = (Opcode::new(0x66, 1, 0x6e), Opcode::new(0x66, 1, 0x7e));
        match *arguments {
            [Register(from, size @ (Size::Long | Size::Quad)), Vector(to)] => {
                self.asm.binary(load.sized(size), to, from)
            }
            [Vector(from), Register(to, size @ (Size::Long | Size::Quad))] => {
                self.asm.binary(store.sized(size), from, to)
            }
            _ if size == Size::Quad => {
                return self.vector_move([Opcode::new(0xf3, 1, 0x7e), Opcode::new(0x66, 1, 0xd6)], arguments);
            }
            [Vector(_), Vector(_)] => return wrong_operands(),
            _ => return self.vector_move([load, store], arguments),
        }
        Ok(())
    }
}
