//! The integer and system instructions of inline assembly.

use super::syntax::Argument;
use super::{Assembled, Writer};
use crate::encode::{Base, Condition, Immediate, Mem, Opcode, Reg, Rm, Size};
use Argument::{Banked, HighByte, Immediate as Literal, Memory, Number, Register, Scattered, Vector};
use luffer_codegen::assembly::fits;

#[rustfmt::skip]
const WITHOUT_OPERANDS: &[(&str, &[u8])] = &[
    ("nop", &[0x90]), ("pause", &[0xf3, 0x90]), ("endbr64", &[0xf3, 0x0f, 0x1e, 0xfa]),
    ("mfence", &[0x0f, 0xae, 0xf0]), ("lfence", &[0x0f, 0xae, 0xe8]), ("sfence", &[0x0f, 0xae, 0xf8]),
    ("cpuid", &[0x0f, 0xa2]), ("xgetbv", &[0x0f, 0x01, 0xd0]), ("syscall", &[0x0f, 0x05]),
    ("rdtsc", &[0x0f, 0x31]), ("rdtscp", &[0x0f, 0x01, 0xf9]), ("rdpmc", &[0x0f, 0x33]),
    ("int3", &[0xcc]), ("ud2", &[0x0f, 0x0b]), ("hlt", &[0xf4]),
    ("clc", &[0xf8]), ("stc", &[0xf9]), ("cmc", &[0xf5]), ("cld", &[0xfc]), ("std", &[0xfd]),
    ("lahf", &[0x9f]), ("sahf", &[0x9e]), ("pushf", &[0x9c]), ("pushfq", &[0x9c]), ("popf", &[0x9d]), ("popfq", &[0x9d]),
    ("cbtw", &[0x66, 0x98]), ("cwtl", &[0x98]), ("cltq", &[0x48, 0x98]), ("cdqe", &[0x48, 0x98]),
    ("cwtd", &[0x66, 0x99]), ("cltd", &[0x99]), ("cdq", &[0x99]), ("cqto", &[0x48, 0x99]), ("cqo", &[0x48, 0x99]),
    ("vzeroupper", &[0xc5, 0xf8, 0x77]), ("emms", &[0x0f, 0x77]),
    ("ret", &[0xc3]), ("retq", &[0xc3]), ("leave", &[0xc9]), ("leaveq", &[0xc9]), ("ud2a", &[0x0f, 0x0b]),
    ("iretq", &[0x48, 0xcf]), ("lretq", &[0x48, 0xcb]), ("sysretq", &[0x48, 0x0f, 0x07]), ("xlat", &[0xd7]), ("xlatb", &[0xd7]),
    ("cbw", &[0x66, 0x98]), ("cwde", &[0x98]), ("cwd", &[0x66, 0x99]), ("movsd", &[0xa5]), ("cmpsd", &[0xa7]),
    ("wait", &[0x9b]), ("fwait", &[0x9b]), ("fninit", &[0xdb, 0xe3]), ("fnclex", &[0xdb, 0xe2]),
];

/// Instructions whose one operand is memory of a size of their own: the opcode map, byte and digit.
#[rustfmt::skip]
const ON_MEMORY: &[(&str, u8, u8, u8)] = &[
    ("prefetchnta", 1, 0x18, 0), ("prefetcht0", 1, 0x18, 1), ("prefetcht1", 1, 0x18, 2), ("prefetcht2", 1, 0x18, 3),
    ("prefetchw", 1, 0x0d, 1), ("clflush", 1, 0xae, 7), ("cmpxchg8b", 1, 0xc7, 1), ("cmpxchg16b", 1, 0xc7, 1),
    ("ldmxcsr", 1, 0xae, 2), ("stmxcsr", 1, 0xae, 3), ("nop", 1, 0x1f, 0),
];

/// How an instruction that takes a size suffix is encoded. Opcodes are in their 32-bit form.
#[derive(Clone, Copy)]
enum Family {
    /// One of the eight operations that share a scheme, by its digit.
    Arithmetic(u8),
    Shift(u8),
    BitTest(u8),
    /// `op r/m`: the map, the byte and the digit.
    Unary(u8, u8, u8),
    /// `op r/m, reg`, with no byte form.
    Load(Opcode),
    /// `op reg, r/m`: the map and the byte.
    Store(u8, u8),
    DoubleShift(u8),
    String(u8),
    /// `in` or `out`, by its opcode for a port in `%dx`.
    Port(u8),
    /// Three operands with a VEX prefix; whether the first one written is the `r/m`.
    Vex(Opcode, bool),
    Move,
    Test,
    Exchange,
    Multiply,
    ByteSwap,
    Stack(bool),
}

fn family(name: &str) -> Option<Family> {
    use Family::*;
    let digit = |names: &[&str]| names.iter().position(|other| *other == name).map(|digit| digit as u8);
    let grouped = (digit(&["add", "or", "adc", "sbb", "and", "sub", "xor", "cmp"]).map(Arithmetic))
        .or(digit(&["rol", "ror", "rcl", "rcr", "shl", "shr", "", "sar"]).map(Shift))
        .or(digit(&["bt", "bts", "btr", "btc"]).map(BitTest))
        .or(digit(&["", "", "not", "neg", "mul", "", "div", "idiv"]).map(|digit| Unary(0, 0xf7, digit)))
        .or(digit(&["inc", "dec"]).map(|digit| Unary(0, 0xff, digit)))
        .or(name
            .strip_prefix("cmov")
            .and_then(condition)
            .map(|condition| Load(Opcode::new(0, 1, 0x40 + condition as u8))));
    Some(match name {
        "" => return None,
        "sal" => Shift(4),
        "rdrand" => Unary(1, 0xc7, 6),
        "rdseed" => Unary(1, 0xc7, 7),
        "lea" => Load(Opcode::new(0, 0, 0x8d)),
        "bsf" => Load(Opcode::new(0, 1, 0xbc)),
        "bsr" => Load(Opcode::new(0, 1, 0xbd)),
        "tzcnt" => Load(Opcode::new(0xf3, 1, 0xbc)),
        "lzcnt" => Load(Opcode::new(0xf3, 1, 0xbd)),
        "popcnt" => Load(Opcode::new(0xf3, 1, 0xb8)),
        "adcx" => Load(Opcode::new(0x66, 2, 0xf6)),
        "adox" => Load(Opcode::new(0xf3, 2, 0xf6)),
        "xadd" => Store(1, 0xc1),
        "cmpxchg" => Store(1, 0xb1),
        "shld" => DoubleShift(0xa4),
        "shrd" => DoubleShift(0xac),
        "movs" => String(0xa5),
        "cmps" => String(0xa7),
        "stos" => String(0xab),
        "lods" => String(0xad),
        "scas" => String(0xaf),
        "ins" => String(0x6d),
        "outs" => String(0x6f),
        "in" => Port(0xed),
        "out" => Port(0xef),
        "andn" => Vex(Opcode::new(0, 2, 0xf2), true),
        "mulx" => Vex(Opcode::new(0xf2, 2, 0xf6), true),
        "pdep" => Vex(Opcode::new(0xf2, 2, 0xf5), true),
        "pext" => Vex(Opcode::new(0xf3, 2, 0xf5), true),
        "bzhi" => Vex(Opcode::new(0, 2, 0xf5), false),
        "shlx" => Vex(Opcode::new(0x66, 2, 0xf7), false),
        "shrx" => Vex(Opcode::new(0xf2, 2, 0xf7), false),
        "sarx" => Vex(Opcode::new(0xf3, 2, 0xf7), false),
        "mov" | "movabs" => Move,
        "test" => Test,
        "xchg" => Exchange,
        "imul" => Multiply,
        "bswap" => ByteSwap,
        "push" | "pop" => Stack(name == "push"),
        _ => return grouped,
    })
}

pub(super) fn condition(name: &str) -> Option<Condition> {
    const NAMES: [&str; 16] = [
        "o", "no", "b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "s", "ns", "p pe", "np po", "l nge",
        "ge nl", "le ng", "g nle",
    ];
    NAMES.iter().position(|names| names.split(' ').any(|other| other == name)).map(|index| Condition::ALL[index])
}

pub(super) fn suffix(letter: &str) -> Option<Size> {
    [("b", Size::Byte), ("w", Size::Word), ("l", Size::Long), ("q", Size::Quad)]
        .iter()
        .find(|(other, _)| *other == letter)
        .map(|(_, size)| *size)
}

pub(super) fn wrong_operands<T>() -> Assembled<T> {
    Err("these operands do not fit the instruction".into())
}

impl Argument<'_> {
    pub(super) fn size(&self) -> Option<Size> {
        match *self {
            Register(_, size) => Some(size),
            HighByte(_) => Some(Size::Byte),
            _ => None,
        }
    }

    /// As a general register of this size.
    pub(super) fn register(&self, size: Size) -> Assembled<Reg> {
        match *self {
            Register(register, _) | HighByte(register) if self.size() == Some(size) => Ok(register),
            _ => wrong_operands(),
        }
    }

    pub(super) fn memory(&self) -> Assembled<Mem> {
        match *self {
            Memory(address) => Ok(address),
            Number(address) => {
                address.try_into().map(|address| Mem::new(Base::None, address)).or_else(|_| wrong_operands())
            }
            _ => wrong_operands(),
        }
    }

    /// As memory, or a general register of this size.
    pub(super) fn rm(&self, size: Size) -> Assembled<Rm> {
        if self.size().is_some() { self.register(size).map(Rm::Reg) } else { self.memory().map(Rm::Mem) }
    }

    fn is_implied_by_strings(&self) -> bool {
        let is_pointer = |address| [Reg::RSI, Reg::RDI].iter().any(|&base| address == Mem::at(base, 0));
        matches!(*self, Register(Reg::RAX, _) | Register(Reg::RDX, Size::Word)) || self.memory().is_ok_and(is_pointer)
    }

    fn needs_rex(&self) -> bool {
        let is_extended = |register: Reg| register.0 >= 8;
        match *self {
            Register(register, size) => {
                is_extended(register) || size == Size::Quad || (size == Size::Byte && register.0 >= 4)
            }
            Memory(address) => {
                address.index.is_some_and(is_extended) || matches!(address.base, Base::Reg(base) if is_extended(base))
            }
            _ => false,
        }
    }
}

/// The operand size of one instruction.
#[derive(Clone, Copy)]
struct Width {
    size: Size,
    /// Registers 4 to 7 mean `%ah` to `%bh`, so they must not cause a REX prefix.
    has_high_byte: bool,
}

impl Width {
    fn opcode(self, map: u8, byte: u8) -> Opcode {
        if self.has_high_byte { Opcode::new(0, map, byte & !1) } else { Opcode::new(0, map, byte).sized(self.size) }
    }

    /// A 64-bit operation takes 32 bits, which it extends with their sign.
    fn immediate(self, value: i64) -> Assembled<Immediate> {
        let is_valid =
            if self.size == Size::Quad { i32::try_from(value).is_ok() } else { fits(value, self.size.bits()) };
        if is_valid { Ok(Immediate::sized(value as i32, self.size)) } else { Err("the immediate does not fit".into()) }
    }
}

pub(super) fn byte(value: i64) -> Assembled<Immediate> {
    Width { size: Size::Byte, has_high_byte: false }.immediate(value)
}

impl Writer<'_> {
    /// `None` if the tables here have no such instruction, or may lack this form of it.
    pub(super) fn instruction(&mut self, name: &str, arguments: &[Argument<'_>]) -> Option<Assembled> {
        let has_high_byte = arguments.iter().any(|argument| matches!(argument, HighByte(_)));
        if has_high_byte && arguments.iter().any(Argument::needs_rex) {
            return Some(Err("a high byte register cannot be used with these operands".into()));
        }
        if name.starts_with('f')
            && let Some(outcome) = self.x87(name, arguments)
        {
            return Some(outcome);
        }
        if arguments.iter().any(|argument| matches!(argument, Banked(..) | Scattered(..))) {
            return self.three_d_now(name, arguments);
        }
        if arguments.iter().any(|argument| matches!(argument, Vector(_))) {
            return self.vector_instruction(name, arguments).filter(Result::is_ok);
        }
        if let Some(outcome) = self.without_family(name, arguments, has_high_byte) {
            return Some(outcome);
        }
        let suffixed = || {
            name.split_at_checked(name.len() - 1)
                .and_then(|(stem, letter)| Some((family(stem)?, Some(suffix(letter)?))))
        };
        let (family, size) = family(name).map(|family| (family, None)).or_else(suffixed)?;
        // A shift's count in `%cl` says nothing of the size.
        let sized = &arguments[usize::from(matches!(family, Family::Shift(_)) && arguments.len() == 2)..];
        let is_port = |it: &&Argument<'_>| matches!((family, it), (Family::Port(_), Register(Reg::RDX, _)));
        let size = size.or(sized.iter().rev().filter(|it| !is_port(it)).find_map(Argument::size)).or(matches!(
            family,
            Family::Stack(_)
        )
        .then_some(Size::Quad));
        let Some(size) = size else { return Some(Err("the instruction needs a size suffix".into())) };
        if let (Family::Move, true, &[Literal(value), Register(to, Size::Quad)]) =
            (family, name.contains("abs"), arguments)
        {
            self.asm.register_in_opcode(Opcode::new(0, 0, 0xb8).wide(), to);
            self.asm.put(value as u64, 8);
            return Some(Ok(()));
        }
        Some(self.sized_instruction(family, Width { size, has_high_byte }, arguments))
    }

    /// `None` if the name is not one of these.
    fn without_family(&mut self, name: &str, arguments: &[Argument<'_>], has_high_byte: bool) -> Option<Assembled> {
        let byte_rm = |opcode: Opcode| if has_high_byte { opcode } else { opcode.with_byte_rm() };
        let without_operands = WITHOUT_OPERANDS.iter().find(|entry| entry.0 == name);
        if let Some((_, bytes)) = without_operands.filter(|_| arguments.is_empty()) {
            self.asm.bytes(bytes);
            return Some(Ok(()));
        }
        if let (Some(&(_, map, byte, digit)), [address]) = (ON_MEMORY.iter().find(|entry| entry.0 == name), arguments)
            && address.size().is_none()
        {
            let opcode = Opcode::new(0, map, byte).with_digit(digit);
            return Some(
                address
                    .memory()
                    .map(|address| self.asm.unary(if name == "cmpxchg16b" { opcode.wide() } else { opcode }, address)),
            );
        }
        let test = name.strip_prefix("set").and_then(|it| condition(it).or_else(|| condition(it.strip_suffix('b')?)));
        Some(match (test, arguments) {
            (Some(condition), [to]) => {
                to.rm(Size::Byte).map(|to| self.asm.unary(byte_rm(Opcode::new(0, 1, 0x90 + condition as u8)), to))
            }
            (.., [target]) if matches!(name, "call" | "callq" | "jmp" | "jmpq") => {
                let opcode = Opcode::new(0, 0, 0xff).with_digit(if name.starts_with('j') { 4 } else { 2 });
                target.rm(Size::Quad).map(|to| self.asm.unary(opcode, to))
            }
            (.., &[Literal(bytes @ 0..=0xffff)]) if matches!(name, "ret" | "retq") => {
                self.asm.put(0xc2 | (bytes as u64) << 8, 3);
                Ok(())
            }
            (.., &[Literal(bytes @ 0..=0xffff), Literal(depth @ 0..32)]) if matches!(name, "enter" | "enterq") => {
                self.asm.put(0xc8 | (bytes as u64) << 8 | (depth as u64) << 24, 4);
                Ok(())
            }
            _ if without_operands.is_some() => wrong_operands(),
            (.., &[Literal(vector)]) if name == "int" => byte(vector)
                .map(|_| if vector == 3 { self.asm.bytes(&[0xcc]) } else { self.asm.bytes(&[0xcd, vector as u8]) }),
            (.., &[from, Register(to, size @ (Size::Long | Size::Quad))]) if name.starts_with("crc32") => {
                self.checksum(suffix(&name[5..]).or(from.size()), &from, to, size, byte_rm)
            }
            (.., &[from, Register(to, size)]) if name.starts_with("movz") || name.starts_with("movs") => {
                let is_signed = name.starts_with("movs");
                let letters = name[4..].strip_prefix('x').filter(|it| suffix(it).is_some()).unwrap_or(&name[4..]);
                let narrow =
                    letters.get(..1).and_then(suffix).or(from.size().filter(|_| matches!(letters, "x" | "xd")))?;
                let opcode = match (narrow, is_signed) {
                    _ if narrow >= size || letters.get(1..).and_then(suffix).is_some_and(|wide| wide != size) => {
                        return Some(wrong_operands());
                    }
                    (Size::Long, true) => Opcode::new(0, 0, 0x63),
                    (Size::Long, false) => return None,
                    (Size::Byte, _) => byte_rm(Opcode::new(0, 1, if is_signed { 0xbe } else { 0xb6 })),
                    _ => Opcode::new(0, 1, if is_signed { 0xbf } else { 0xb7 }),
                };
                from.rm(narrow).map(|from| self.asm.binary(opcode.sized(size), to, from))
            }
            _ => return None,
        })
    }

    fn checksum(
        &mut self,
        width: Option<Size>,
        from: &Argument<'_>,
        to: Reg,
        size: Size,
        byte_rm: impl Fn(Opcode) -> Opcode,
    ) -> Assembled {
        let opcode = match width.ok_or("the instruction needs a size suffix")? {
            Size::Byte => byte_rm(Opcode::new(0xf2, 2, 0xf0)).sized(size),
            width if (width == Size::Quad) == (size == Size::Quad) => Opcode::new(0xf2, 2, 0xf1).sized(width),
            _ => return wrong_operands(),
        };
        from.rm(width.unwrap_or(size)).map(|from| self.asm.binary(opcode, to, from))
    }

    fn sized_instruction(&mut self, family: Family, width: Width, arguments: &[Argument<'_>]) -> Assembled {
        use Family::*;
        let (asm, size) = (&mut *self.asm, width.size);
        let (opcode, is_wide) = (|map: u8, byte: u8| width.opcode(map, byte), size >= Size::Long);
        match (family, arguments) {
            (BitTest(_) | Load(_) | DoubleShift(_) | Unary(1, ..), _) | (Multiply, [_, _, ..])
                if size == Size::Byte =>
            {
                return wrong_operands();
            }
            (Arithmetic(digit), &[Literal(value), to])
                if size > Size::Byte
                    && width.immediate(value).is_ok()
                    && i8::try_from(size.sign_extend(value as _)).is_ok() =>
            {
                asm.unary_immediate(opcode(0, 0x83).with_digit(digit), to.rm(size)?, Immediate::byte(value as i32))
            }
            (Arithmetic(_) | Test, &[Literal(value), Register(Reg::RAX, own)]) if own == size => {
                width.immediate(value)?;
                asm.nullary(opcode(0, if let Arithmetic(digit) = family { 8 * digit + 5 } else { 0xa9 }));
                asm.put(value as u64, size.bytes().min(4) as usize)
            }
            (Arithmetic(digit), &[Literal(value), to]) => {
                asm.unary_immediate(opcode(0, 0x81).with_digit(digit), to.rm(size)?, width.immediate(value)?)
            }
            (Arithmetic(digit), [from, to]) => return self.either_way(width, [8 * digit + 1, 8 * digit + 3], from, to),
            (Move, &[Literal(value), Register(to, Size::Quad)])
                if size == Size::Quad && i32::try_from(value).is_err() =>
            {
                asm.move_immediate(to, value)
            }
            (Move, &[Literal(value), to @ (Register(..) | HighByte(_))]) if size < Size::Quad => {
                width.immediate(value)?;
                asm.register_in_opcode(opcode(0, if size == Size::Byte { 0xb1 } else { 0xb8 }), to.register(size)?);
                asm.put(value as u64, size.bytes() as usize)
            }
            (Move, &[Literal(value), to]) => {
                asm.unary_immediate(opcode(0, 0xc7), to.rm(size)?, width.immediate(value)?)
            }
            (Move, [from, to]) => return self.either_way(width, [0x89, 0x8b], from, to),
            (Test, &[Literal(value), with]) => {
                asm.unary_immediate(opcode(0, 0xf7), with.rm(size)?, width.immediate(value)?)
            }
            (Test, [from, to]) => return self.either_way(width, [0x85; 2], from, to),
            // With `%eax` twice, this form would be `nop`, and leave the high half.
            (
                Exchange,
                &[Register(Reg::RAX, own), other @ Register(number, _)]
                | &[other @ Register(number, _), Register(Reg::RAX, own)],
            ) if own == size && size > Size::Byte && number != Reg::RAX => {
                asm.register_in_opcode(opcode(0, 0x90), other.register(size)?)
            }
            (Exchange, [from, to]) => return self.either_way(width, [0x87; 2], from, to),
            (Shift(digit), [to] | [Literal(1), to]) => asm.unary(opcode(0, 0xd1).with_digit(digit), to.rm(size)?),
            (Shift(digit), &[Literal(count), to]) => {
                asm.unary_immediate(opcode(0, 0xc1).with_digit(digit), to.rm(size)?, byte(count)?)
            }
            (Shift(digit), [Register(Reg::RCX, Size::Byte), to]) => {
                asm.unary(opcode(0, 0xd3).with_digit(digit), to.rm(size)?)
            }
            (BitTest(digit), &[Literal(bit), to]) => {
                asm.unary_immediate(opcode(1, 0xba).with_digit(4 + digit), to.rm(size)?, byte(bit)?)
            }
            (BitTest(digit), [bit, to]) => asm.binary(opcode(1, 0xa3 + 8 * digit), bit.register(size)?, to.rm(size)?),
            (Unary(1, code, digit), [to]) => asm.unary(opcode(1, code).with_digit(digit), to.register(size)?),
            (Unary(map, code, digit), [to]) => asm.unary(opcode(map, code).with_digit(digit), to.rm(size)?),
            (Load(code), [from, to]) if code == Opcode::new(0, 0, 0x8d) => {
                asm.binary(code.sized(size), to.register(size)?, from.memory()?)
            }
            (Load(code), [from, to]) => asm.binary(code.sized(size), to.register(size)?, from.rm(size)?),
            (Store(map, code), [from, to]) => asm.binary(opcode(map, code), from.register(size)?, to.rm(size)?),
            (DoubleShift(code), &[Literal(count), from, to]) => {
                asm.binary_immediate(opcode(1, code), from.register(size)?, to.rm(size)?, byte(count)?)
            }
            (DoubleShift(code), [Register(Reg::RCX, Size::Byte), from, to] | [from, to]) => {
                asm.binary(opcode(1, code + 1), from.register(size)?, to.rm(size)?)
            }
            // Operands, if there are any, only repeat what the instruction implies.
            (String(code), _) if arguments.len() <= 2 && arguments.iter().all(Argument::is_implied_by_strings) => {
                asm.nullary(opcode(0, code))
            }
            (Port(code), [port, Register(Reg::RAX, own)]) | (Port(code), [Register(Reg::RAX, own), port])
                if *own == size && size < Size::Quad =>
            {
                match *port {
                    Literal(number @ 0..=0xff) => {
                        asm.nullary(opcode(0, code - 8));
                        asm.put(number as u64, 1)
                    }
                    Register(Reg::RDX, Size::Word) => asm.nullary(opcode(0, code)),
                    _ => return wrong_operands(),
                }
            }
            (Vex(code, true), [rm, extra, to]) | (Vex(code, false), [extra, rm, to]) if is_wide => {
                asm.vex(code.sized(size), to.register(size)?, extra.register(size)?, rm.rm(size)?);
            }
            (Multiply, [by]) => asm.unary(opcode(0, 0xf7).with_digit(5), by.rm(size)?),
            (Multiply, &[Literal(by), from, to] | &[Literal(by), from @ to]) => {
                let is_short = i8::try_from(by).is_ok();
                let (code, by) = if is_short { (0x6b, byte(by)?) } else { (0x69, width.immediate(by)?) };
                asm.binary_immediate(opcode(0, code), to.register(size)?, from.rm(size)?, by)
            }
            (Multiply, [by, to]) => asm.binary(opcode(1, 0xaf), to.register(size)?, by.rm(size)?),
            (ByteSwap, [register]) if is_wide => asm.byte_swap(size, register.register(size)?),
            (Stack(pushes), &[Register(register, Size::Quad)]) if size == Size::Quad => {
                asm.register_in_opcode(Opcode::new(0, 0, if pushes { 0x50 } else { 0x58 }), register)
            }
            (Stack(true), &[Literal(value @ -128..128)]) if size == Size::Quad => asm.bytes(&[0x6a, value as u8]),
            (Stack(true), &[Literal(value)]) if size == Size::Quad => {
                width.immediate(value).map(|_| asm.put(0x68 | u64::from(value as u32) << 8, 5))?
            }
            (Stack(true), [from]) if size == Size::Quad => {
                asm.unary(Opcode::new(0, 0, 0xff).with_digit(6), from.rm(size)?)
            }
            (Stack(false), [to]) if size == Size::Quad => asm.unary(Opcode::new(0, 0, 0x8f), to.rm(size)?),
            _ => return wrong_operands(),
        }
        Ok(())
    }

    /// An instruction with one opcode for a register as its source, and another for one as its destination.
    fn either_way(
        &mut self,
        width: Width,
        [store, load]: [u8; 2],
        from: &Argument<'_>,
        to: &Argument<'_>,
    ) -> Assembled {
        let (byte, register, rm) = if from.size().is_some() { (store, from, to) } else { (load, to, from) };
        self.asm.binary(width.opcode(0, byte), register.register(width.size)?, rm.rm(width.size)?);
        Ok(())
    }
}
