//! The instructions that compute on general registers.

use super::syntax::Argument::{self, Extended, General, Name, Number, Shifted, Stack, Vector};
use super::syntax::condition;
use super::{Encoder, below, position};
use crate::encode::opcode::*;
use crate::encode::{Reg, immediate};
use luffer_codegen::Size::{self, Long, Quad};
use luffer_codegen::assembly::fits;

/// Each is another instruction, with the zero register as the operand at this position.
const ALIASES: [(&str, &str, usize); 14] = [
    ("cmp", "subs", 0),
    ("cmn", "adds", 0),
    ("tst", "ands", 0),
    ("neg", "sub", 1),
    ("negs", "subs", 1),
    ("ngc", "sbc", 1),
    ("ngcs", "sbcs", 1),
    ("mvn", "orn", 1),
    ("mul", "madd", 3),
    ("mneg", "msub", 3),
    ("smull", "smaddl", 3),
    ("umull", "umaddl", 3),
    ("smnegl", "smsubl", 3),
    ("umnegl", "umsubl", 3),
];

/// The instruction that `name` is short for, whose operands `arguments` become.
pub(super) fn unaliased<'a>(name: &'a str, arguments: &mut Vec<Argument<'_>>) -> &'a str {
    let Some(&(_, whole, place)) = ALIASES.iter().find(|alias| alias.0 == name) else { return name };
    if let Some(&(General(_, size) | Stack(size))) = arguments.first() {
        arguments.insert(place.min(arguments.len()), General(Reg::ZR, size));
    }
    whole
}

pub(super) fn find(name: &str) -> Option<(Encoder, u32)> {
    const CRC32: u32 = 0x1ac0_4000;
    let row =
        |encoder: Encoder, names: &str, opcodes: &[u32]| Some((encoder, opcodes[position(names, name)? as usize]));
    let signs = |opcode: u32| [opcode, opcode | SETS_FLAGS, opcode | SUBTRACTS, opcode | SUBTRACTS | SETS_FLAGS];
    let (logic, choices) = ([AND, ORR, EOR, ANDS], [CSEL, CSINC, CSINV, CSNEG]);
    let long_products = [SMADDL, UMADDL, SMADDL | SUBTRACTS_PRODUCT, UMADDL | SUBTRACTS_PRODUCT];
    let shifts = [Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror].map(Shift::variable);
    let checks = "crc32b crc32h crc32w crc32x crc32cb crc32ch crc32cw crc32cx";
    let extensions = [UBFM | 7 << 10, UBFM | 15 << 10, SBFM | 7 << 10, SBFM | 15 << 10, SBFM | 31 << 10];
    None.or(row(arithmetic, "add adds sub subs", &signs(ADD)))
        .or(row(three, "adc adcs sbc sbcs", &signs(ADC)))
        .or(row(logical, "and orr eor ands", &logic))
        .or(row(logical, "bic orn eon bics", &logic.map(|opcode| opcode | INVERTS)))
        .or(row(copy, "mov", &[0]))
        .or(row(quarter, "movz movn movk", &[MOVZ, MOVN, MOVK]))
        .or(row(three, "udiv sdiv smulh umulh", &[UDIV, SDIV, SMULH, UMULH]))
        .or(row(three, "lslv lsrv asrv rorv", &shifts))
        .or(row(shift, "lsl lsr asr ror", &shifts))
        .or(row(two, "rbit rev16 rev32 rev64 clz cls", &[RBIT, REV16, wide(REV32), REV64, CLZ, CLZ | 1 << 10]))
        .or(row(reverse, "rev", &[0]))
        .or(row(product, "madd msub", &[MADD, MADD | SUBTRACTS_PRODUCT]))
        .or(row(product, "smaddl umaddl smsubl umsubl", &long_products))
        .or(row(choose, "csel csinc csinv csneg", &choices))
        .or(row(change_if, "cinc cinv cneg", &choices[1..]))
        .or(row(set_if, "cset csetm", &choices[1..]))
        .or(row(compare_if, "ccmn ccmp", &[CCMN, CCMN | SUBTRACTS]))
        .or(row(take_field, "sbfx ubfx bfxil", &[SBFM, UBFM, BFM]))
        .or(row(put_field, "sbfiz ubfiz bfi", &[SBFM, UBFM, BFM]))
        .or(row(extend, "uxtb uxth sxtb sxth sxtw", &extensions))
        .or(row(extend_word, "uxtw", &[ORR]))
        .or(row(extract_from_pair, "extr", &[0]))
        .or(position(checks, name).map(|index| (checksum as Encoder, CRC32 | index << 10)))
}

/// The first `N` operands, if they are general registers of one size; that size; and the other operands.
fn alike<'r, 'a, const N: usize>(arguments: &'r [Argument<'a>]) -> Option<([Reg; N], Size, &'r [Argument<'a>])> {
    let (first, rest) = arguments.split_first_chunk::<N>()?;
    let (General(_, size), mut registers) = (first[0], [Reg::ZR; N]) else { return None };
    for (register, &argument) in registers.iter_mut().zip(first) {
        let General(found, own) = argument else { return None };
        *register = (own == size).then_some(found)?;
    }
    Some((registers, size, rest))
}

/// As [`sized`], unless the opcode is of 64 bits alone and the size is not.
fn of_width(opcode: u32, size: Size) -> Option<u32> {
    (size == Quad || opcode != wide(opcode)).then(|| sized(opcode, size))
}

fn two(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let ([d, n], size, []) = alike(arguments)? else { return None };
    Some(of_width(opcode, size)? | d.d() | n.n())
}

fn three(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let ([d, n, m], size, []) = alike(arguments)? else { return None };
    Some(of_width(opcode, size)? | d.d() | n.n() | m.m())
}

fn reverse(_: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    two(REV64, arguments).or(two(REV32, arguments))
}

/// Three registers, the last of which may be shifted.
fn shifted(opcode: u32, arguments: &[Argument<'_>], may_rotate: bool) -> Option<u32> {
    let (_, size, rest) = alike::<3>(arguments)?;
    let shift = match *rest {
        [] => 0,
        [Shifted(shift, count)] if may_rotate || shift != Shift::Ror => shift.by(below(count, size.bits())?),
        _ => return None,
    };
    three(opcode | shift, &arguments[..3])
}

/// The result of a form that may write the stack pointer, unless it sets the flags.
fn destination(argument: Argument<'_>, sets_flags: bool) -> Option<(Reg, Size)> {
    match argument {
        General(register, size) if sets_flags => Some((register, size)),
        _ => argument.or_stack().filter(|_| !sets_flags),
    }
}

fn arithmetic(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    if let Some(word) = shifted(opcode, arguments, false) {
        return Some(word);
    }
    let [d, n, ref rest @ ..] = *arguments else { return None };
    let (d, size) = destination(d, opcode & SETS_FLAGS != 0)?;
    let (n, _) = n.or_stack().filter(|&(_, own)| own == size)?;
    let word = sized(opcode, size) | d.d() | n.n();
    let (m, extend, count) = match *rest {
        [Number(value)] => return immediate::arithmetic(word, value),
        [Number(value @ -0xfff..=0xfff), Shifted(Shift::Lsl, count @ (0 | 12))] => {
            return immediate::arithmetic(word, value << count);
        }
        [General(m, own)] if own == size => (m, Extend { signed: false, from: size }, 0),
        [General(m, own), Shifted(Shift::Lsl, count)] if own == size => {
            (m, Extend { signed: false, from: size }, count)
        }
        [General(m, own), Extended(extend, count)] if own == Long || size == Quad => (m, extend, count.unwrap_or(0)),
        _ => return None,
    };
    Some(word | extend.by(below(count, 5)?) | m.m())
}

fn logical(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [d, General(n, size), Number(value)] = *arguments else { return shifted(opcode, arguments, true) };
    let (d, _) = destination(d, opcode & ANDS == ANDS).filter(|&(_, own)| own == size && fits(value, size.bits()))?;
    let value = if opcode & INVERTS != 0 { !value } else { value };
    Some(immediate::logical(opcode & !INVERTS, size, value as u64)? | d.d() | n.n())
}

pub(super) fn copy(_: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    match *arguments {
        [d @ General(_, size), m @ General(..)] => three(ORR, &[d, General(Reg::ZR, size), m]),
        [d @ General(_, size), Number(value)] if fits(value, size.bits()) => {
            let by_quarter = |opcode: u32, bits: u64| {
                let place = i64::from(bits.trailing_zeros() % 64 / 16 * 16);
                quarter(opcode, &[d, Number((bits >> place) as i64), Shifted(Shift::Lsl, place)])
            };
            let pattern = logical(ORR, &[d, General(Reg::ZR, size), Number(value)]);
            by_quarter(MOVZ, size.zero_extend(value)).or(by_quarter(MOVN, size.zero_extend(!value))).or(pattern)
        }
        [Vector(d, lanes @ ("8b" | "16b")), Vector(n, same)] if lanes == same => {
            Some(MOVE_VECTOR ^ u32::from(lanes == "8b") << 30 | d.d() | n.n() | n.m())
        }
        [d, n] => arithmetic(ADD, &[d, n, Number(0)]),
        _ => None,
    }
}

fn quarter(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let ([d], size, rest) = alike(arguments)?;
    let (value, place) = match *rest {
        [Number(value)] => (value, 0),
        [Number(value), Shifted(Shift::Lsl, place)] if place % 16 == 0 => (value, below(place, size.bits())?),
        _ => return None,
    };
    Some(sized(opcode, size) | (place / 16) << 21 | below(value, 1 << 16)? << 5 | d.d())
}

fn shift(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let ([d, n], size, &[Number(count)]) = alike(arguments)? else { return three(opcode, arguments) };
    let count = below(count, size.bits())?;
    let word = match size.bits() - count {
        kept if opcode == Shift::Lsl.variable() => bit_field(UBFM, size, 0, count, kept),
        kept if opcode == Shift::Lsr.variable() => bit_field(UBFM, size, count, 0, kept),
        kept if opcode == Shift::Asr.variable() => bit_field(SBFM, size, count, 0, kept),
        _ => extract(size, count) | n.m(),
    };
    Some(word | d.d() | n.n())
}

fn extract_from_pair(_: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let ([d, n, m], size, &[Number(from)]) = alike(arguments)? else { return None };
    Some(extract(size, below(from, size.bits())?) | d.d() | n.n() | m.m())
}

/// The factors of a product that is of 64 bits alone are of 32.
fn product(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(d, size), General(n, first), General(m, second), General(a, last)] = *arguments else { return None };
    let factor = if opcode == wide(opcode) { Long } else { size };
    ([first, second, last] == [factor, factor, size]).then_some(of_width(opcode, size)? | d.d() | n.n() | m.m() | a.a())
}

fn choose(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [d, n, m, Name(name)] = *arguments else { return None };
    three(opcode | condition(name)?.field(), &[d, n, m])
}

fn change_if(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [d, n, Name(name)] = *arguments else { return None };
    three(opcode | condition(name)?.negated().field(), &[d, n, n])
}

fn set_if(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [d @ General(_, size), name] = *arguments else { return None };
    change_if(opcode, &[d, General(Reg::ZR, size), name])
}

fn compare_if(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(n, size), second, Number(flags), Name(name)] = *arguments else { return None };
    let second = match second {
        General(m, own) if own == size => m.m(),
        Number(value) => below(value, 32)? << 16 | WITH_NUMBER,
        _ => return None,
    };
    Some(sized(opcode, size) | second | condition(name)?.field() | n.n() | below(flags, 16)?)
}

fn move_field(opcode: u32, arguments: &[Argument<'_>], is_taken: bool) -> Option<u32> {
    let ([d, n], size, &[Number(start), Number(width @ 1..)]) = alike(arguments)? else { return None };
    let start = below(start, size.bits())?;
    let (from, to) = if is_taken { (start, 0) } else { (0, start) };
    Some(bit_field(opcode, size, from, to, below(width, size.bits() - start + 1)?) | d.d() | n.n())
}

fn take_field(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    move_field(opcode, arguments, true)
}

fn put_field(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    move_field(opcode, arguments, false)
}

/// The opcode holds the number of the last bit that is kept.
fn extend(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(d, size), General(n, Long)] = *arguments else { return None };
    let (opcode, width) = (opcode & !(31 << 10), (opcode >> 10 & 31) + 1);
    let size = if opcode == UBFM { Long } else { size };
    (width < size.bits()).then(|| bit_field(opcode, size, 0, 0, width) | d.d() | n.n())
}

fn extend_word(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(d, _), General(m, Long)] = *arguments else { return None };
    Some(opcode | d.d() | Reg::ZR.n() | m.m())
}

fn checksum(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(d, Long), General(n, Long), General(m, size)] = *arguments else { return None };
    ((size == Quad) == (opcode >> 10 & 3 == 3)).then(|| sized(opcode, size) | d.d() | n.n() | m.m())
}
