//! Encodes instructions: prefixes, opcode, ModRM, SIB, displacement and immediate.
//!
//! The helpers at the end choose among encodings of the same operation, always the shortest.

use super::assembler::Cursor;
use super::opcode::{self, Alu, Opcode, Shift};
use super::{Assembler, Base, Length, Mem, Reg, Rm, Size};
use luffer_codegen::{Access, Referent};
use luffer_ir::Symbol;

/// The constant at the end of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate {
    pub(super) value: i32,
    pub(super) bytes: u8,
}

impl Immediate {
    /// No immediate.
    pub const NONE: Immediate = Immediate { value: 0, bytes: 0 };

    /// The low byte of `value`.
    pub const fn byte(value: i32) -> Immediate {
        Immediate { value, bytes: 1 }
    }

    /// `value` as an operand of `size`; a 64-bit operand takes 32 bits, sign-extended.
    pub const fn sized(value: i32, size: Size) -> Immediate {
        Immediate { value, bytes: [1, 2, 4, 4][size as usize] }
    }
}

/// The legacy prefixes, REX and opcode. `rex` holds the bits that the operands ask for.
#[inline(always)]
fn start(out: &mut Cursor<'_>, opcode: Opcode, rex: u8) {
    if opcode.has(Opcode::WORD) {
        out.push(0x66);
    }
    if opcode.prefix != 0 {
        out.push(opcode.prefix);
    }
    let rex = rex | (opcode.flags & Opcode::WIDE);
    out.push_if(rex != 0, 0x40 | rex);
    if opcode.map != 0 {
        out.push(0x0f);
        out.push_if(opcode.escape() > 1, 0x34 + 2 * opcode.escape());
    }
    out.push(opcode.byte);
}

/// ModRM, SIB and displacement, for an address with a base register. A displacement of one byte counts in units of
/// `1 << unit` bytes.
#[inline(always)]
pub(super) fn based_address(out: &mut Cursor<'_>, reg: Reg, base: Reg, address: &Mem, unit: u32) {
    let units = address.displacement >> unit;
    // The encoding of `[rbp]` and `[r13]` without a displacement means something else.
    let (mode, displacement, length) = match units {
        _ if address.displacement == 0 && base.low() != 5 => (0x00, 0, 0),
        -128..128 if units << unit == address.displacement => (0x40, units, 1),
        _ => (0x80, address.displacement, 4),
    };
    if address.index.is_some() || base.low() == 4 {
        out.push(mode | reg.low() << 3 | 4);
        out.push(address.scale << 6 | address.index.unwrap_or(Reg::RSP).low() << 3 | base.low());
    } else {
        out.push(mode | reg.low() << 3 | base.low());
    }
    out.put(displacement as u64, length);
}

/// The REX bits X and B of an address.
#[inline(always)]
pub(super) fn address_rex(address: &Mem) -> u8 {
    let base = if let Base::Reg(base) = address.base { base.high() } else { 0 };
    base | address.index.map_or(0, |index| index.high() << 1)
}

/// A REX prefix with no bits set if `register` is a byte operand that needs one.
#[inline(always)]
fn byte_rex(opcode: Opcode, flag: u8, register: Reg) -> u8 {
    if opcode.has(flag) && register.byte_needs_rex() { 0x40 } else { 0 }
}

/// The ModRM digit of `opcode` in the guise of a register, and the opcode that takes it as one.
#[inline(always)]
fn digit_as_register(opcode: Opcode) -> (Opcode, Reg) {
    (Opcode { flags: opcode.flags & !Opcode::BYTE_REG, ..opcode }, Reg(opcode.flags & 7))
}

impl Assembler {
    /// An instruction with the operands `reg` and `rm`.
    #[inline]
    pub fn binary(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        match rm.into() {
            Rm::Reg(rm) => self.encode_registers(opcode, reg, rm),
            Rm::Mem(address) => self.encode_memory(opcode, reg, &address, 0),
        }
    }

    /// An instruction with the operands `reg` and `rm`, and an immediate.
    #[inline]
    pub fn binary_immediate(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>, immediate: Immediate) {
        match rm.into() {
            Rm::Reg(rm) => self.encode_registers(opcode, reg, rm),
            Rm::Mem(address) => self.encode_memory(opcode, reg, &address, immediate.bytes),
        }
        self.put(immediate.value as u64, immediate.bytes.into());
    }

    /// An instruction whose only operand is `rm`.
    #[inline]
    pub fn unary(&mut self, opcode: Opcode, rm: impl Into<Rm>) {
        let (opcode, digit) = digit_as_register(opcode);
        self.binary(opcode, digit, rm);
    }

    /// An instruction whose operands are `rm` and an immediate.
    #[inline]
    pub fn unary_immediate(&mut self, opcode: Opcode, rm: impl Into<Rm>, immediate: Immediate) {
        let (opcode, digit) = digit_as_register(opcode);
        self.binary_immediate(opcode, digit, rm, immediate);
    }

    /// An instruction with no ModRM byte.
    #[inline]
    pub fn nullary(&mut self, opcode: Opcode) {
        self.write(|out| start(out, opcode, 0));
    }

    /// An instruction that names its register in the low bits of the opcode byte.
    #[inline]
    pub fn register_in_opcode(&mut self, opcode: Opcode, register: Reg) {
        let rex = register.high() | byte_rex(opcode, Opcode::BYTE_RM, register);
        self.write(|out| start(out, Opcode { byte: opcode.byte + register.low(), ..opcode }, rex));
    }

    fn encode_registers(&mut self, opcode: Opcode, reg: Reg, rm: Reg) {
        debug_assert!(reg.0 | rm.0 < 32, "only VEX and EVEX name {reg:?} and {rm:?}");
        let mut rex = reg.high() << 2 | rm.high();
        if opcode.has(Opcode::BYTE_REG | Opcode::BYTE_RM) {
            rex |= byte_rex(opcode, Opcode::BYTE_REG, reg) | byte_rex(opcode, Opcode::BYTE_RM, rm);
        }
        self.write(|out| {
            start(out, opcode, rex);
            out.push(0xc0 | reg.low() << 3 | rm.low());
        });
    }

    /// `trailing` is the size of the immediate, which a displacement from the instruction's end must allow for.
    fn encode_memory(&mut self, opcode: Opcode, reg: Reg, address: &Mem, trailing: u8) {
        debug_assert!(reg.0 < 32, "only VEX and EVEX name {reg:?}");
        let rex = reg.high() << 2 | address_rex(address) | byte_rex(opcode, Opcode::BYTE_REG, reg);
        match address.base {
            Base::Reg(base) => self.write(|out| {
                start(out, opcode, rex);
                based_address(out, reg, base, address, 0);
            }),
            _ => self.encode_baseless(opcode, rex, reg, address, trailing),
        }
    }

    #[inline(never)]
    fn encode_baseless(&mut self, opcode: Opcode, rex: u8, reg: Reg, address: &Mem, trailing: u8) {
        self.write(|out| {
            out.push_if(address.base == Base::Thread, 0x64);
            start(out, opcode, rex);
        });
        self.baseless_address(reg, address, trailing);
    }

    pub(super) fn baseless_address(&mut self, reg: Reg, address: &Mem, trailing: u8) {
        if matches!(address.base, Base::None | Base::Thread) {
            self.bytes(&[reg.low() << 3 | 4, address.scale << 6 | address.index.unwrap_or(Reg::RSP).low() << 3 | 5]);
            return self.put(address.displacement as u64, 4);
        }
        debug_assert!(address.index.is_none());
        self.put((reg.low() << 3 | 5).into(), 1);
        let addend = address.displacement - 4 - i32::from(trailing);
        match address.base {
            Base::Label(label) => self.label_field(label, addend),
            Base::Symbol(access, symbol) => self.symbol_field(access, Referent::Symbol(Symbol(symbol)), addend),
            _ => unreachable!("the other bases are not relative to the instruction"),
        }
    }

    /// Copies a general register, or the low 16 bytes of a vector register, to another, unless they are one.
    #[inline]
    pub fn copy(&mut self, size: Size, to: Reg, from: Reg) {
        match to.is_general() {
            _ if to == from => {}
            true => self.encode_registers(opcode::LOAD.sized(size.widened()), to, from),
            false => self.move_bytes(16, to, from),
        }
    }

    /// Sets all of `register` to `value`, leaving the flags alone.
    pub fn move_immediate(&mut self, register: Reg, value: i64) {
        const MOVE: Opcode = Opcode::new(0, 0, 0xb8);
        if u32::try_from(value).is_ok() {
            self.register_in_opcode(MOVE, register);
            self.put(value as u64, 4);
        } else if let Ok(value) = i32::try_from(value) {
            self.store_immediate(Size::Quad, register, value);
        } else {
            self.register_in_opcode(MOVE.wide(), register);
            self.put(value as u64, 8);
        }
    }

    /// Sets all of a general or vector register to zero. For a general register this changes the flags.
    pub fn zero(&mut self, register: Reg) {
        if register.is_general() {
            self.encode_registers(Alu::Xor.store(Size::Long), register, register);
        } else {
            self.vector_binary(opcode::XORPS, Length::Xmm, register, register, register);
        }
    }

    /// `mov rm, value`.
    pub fn store_immediate(&mut self, size: Size, rm: impl Into<Rm>, value: i32) {
        self.unary_immediate(opcode::STORE_IMMEDIATE.sized(size), rm, Immediate::sized(value, size));
    }

    /// `op rm, value`.
    pub fn alu_immediate(&mut self, operation: Alu, size: Size, rm: impl Into<Rm>, value: i32) {
        let (rm, opcode) = (rm.into(), operation.immediate(size));
        let value = size.sign_extend(value.into()) as i32;
        if size != Size::Byte && i8::try_from(value).is_ok() {
            self.unary_immediate(Opcode { byte: 0x83, ..opcode }, rm, Immediate::byte(value));
        } else if rm == Rm::Reg(Reg::RAX) {
            self.accumulator_immediate(operation as u8 * 8 + 5, size, value);
        } else {
            self.unary_immediate(opcode, rm, Immediate::sized(value, size));
        }
    }

    /// `test rm, value`.
    pub fn test_immediate(&mut self, size: Size, rm: impl Into<Rm>, value: i32) {
        match rm.into() {
            Rm::Reg(Reg::RAX) => self.accumulator_immediate(0xa9, size, value),
            rm => self.unary_immediate(opcode::TEST_IMMEDIATE.sized(size), rm, Immediate::sized(value, size)),
        }
    }

    fn accumulator_immediate(&mut self, byte: u8, size: Size, value: i32) {
        self.nullary(Opcode::new(0, 0, byte).sized(size));
        self.put(value as u64, Immediate::sized(value, size).bytes.into());
    }

    /// `op rm, count`.
    pub fn shift_immediate(&mut self, shift: Shift, size: Size, rm: impl Into<Rm>, count: u8) {
        if count == 1 {
            self.unary(shift.once(size), rm);
        } else {
            self.unary_immediate(shift.immediate(size), rm, Immediate::byte(count.into()));
        }
    }

    /// `imul reg, rm, value`, for 32 or 64 bits.
    pub fn multiply_immediate(&mut self, size: Size, reg: Reg, rm: impl Into<Rm>, value: i32) {
        let opcode = opcode::IMUL_IMMEDIATE.sized(size);
        if i8::try_from(value).is_ok() {
            self.binary_immediate(Opcode { byte: 0x6b, ..opcode }, reg, rm, Immediate::byte(value));
        } else {
            self.binary_immediate(opcode, reg, rm, Immediate::sized(value, size));
        }
    }

    /// `lea reg, address`, in 64 bits.
    pub fn lea(&mut self, reg: Reg, address: Mem) {
        self.binary(opcode::LEA.wide(), reg, address);
    }

    /// `push register`.
    pub fn push(&mut self, register: Reg) {
        self.register_in_opcode(Opcode::new(0, 0, 0x50), register);
    }

    /// `pop register`.
    pub fn pop(&mut self, register: Reg) {
        self.register_in_opcode(Opcode::new(0, 0, 0x58), register);
    }

    /// `bswap register`, for 32 or 64 bits.
    pub fn byte_swap(&mut self, size: Size, register: Reg) {
        self.register_in_opcode(Opcode::new(0, 1, 0xc8).sized(size), register);
    }

    /// `cdq` or `cqo`: fills `rdx` with the sign of `rax`.
    pub fn extend_accumulator(&mut self, size: Size) {
        self.nullary(Opcode::new(0, 0, 0x99).sized(size));
    }

    /// `call symbol`.
    pub fn call_symbol(&mut self, callee: Referent) {
        self.put(0xe8, 1);
        self.symbol_field(Access::Call, callee, -4);
    }

    /// `jmp symbol`.
    pub fn jump_symbol(&mut self, callee: Referent) {
        self.put(0xe9, 1);
        self.symbol_field(Access::Call, callee, -4);
    }

    /// `ret`.
    pub fn ret(&mut self) {
        self.put(0xc3, 1);
    }

    /// `ud2`.
    pub fn undefined(&mut self) {
        self.put(0x0b0f, 2);
    }
}
