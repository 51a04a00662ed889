//! The instructions that the tables beside this file lack, encoded by `iced-x86`.
//!
//! That library has a `Code` for each form of a mnemonic, and its encoder refuses operands that do not fit the form. So
//! each form is tried, and the best of those that encode is taken. Its own description of the forms is not used, since
//! it takes milliseconds to build.

use super::Assembled;
use super::instructions::{byte, suffix, wrong_operands};
use super::mnemonics::{Meaning, meaning};
use super::syntax::{Argument, Bank, Encoding, Line, Rounding};
use crate::encode::{Base, Mem, Reg, Size};
use crate::vex_twins::had_evex_first;
use iced_x86::{Code, Encoder, Instruction, Mnemonic, OpKind, Register, RoundingControl};

/// The first byte of an instruction in AVX-512's encoding.
const EVEX: u8 = 0x62;

/// One way to encode a line.
struct Candidate {
    bytes: Vec<u8>,
    /// How many bytes the memory operand has, or would have without a broadcast.
    memory_bytes: usize,
}

/// `None` if there is no such instruction.
pub(super) fn encode(line: &Line<'_>) -> Option<Assembled<Vec<u8>>> {
    // As with `movd`, a general register decides the size.
    let is_quad = line.arguments.iter().any(|each| each.size() == Some(Size::Quad));
    let is_system = |it: &Argument<'_>| matches!(it, Argument::Banked(Bank::Segment | Bank::Control | Bank::Debug, _));
    let meaning = meaning(match line.mnemonic.as_str() {
        "movd" if is_quad => "movq",
        "vmovd" if is_quad => "vmovq",
        name @ ("pushw" | "popw") if line.arguments.iter().any(is_system) => name,
        name if line.arguments.iter().any(is_system) => name.strip_suffix(['w', 'l', 'q']).unwrap_or(name),
        // From memory, 32 bits are the default.
        "cvtsi2ss" if line.arguments.first().is_some_and(|it| it.memory().is_ok()) => "cvtsi2ssl",
        "cvtsi2sd" if line.arguments.first().is_some_and(|it| it.memory().is_ok()) => "cvtsi2sdl",
        name => name,
    })?;
    Some(best_form(line, &meaning))
}

fn best_form(line: &Line<'_>, meaning: &Meaning) -> Assembled<Vec<u8>> {
    let (instruction, count) = operands(line, meaning)?;
    let mut encoder = Encoder::new(64);
    let forms = meaning.forms.iter().filter_map(|&code| try_form(&mut encoder, line, instruction, count, code));
    let candidates: Vec<_> = forms.filter(|candidate| fits_suffix(line, meaning.suffix, candidate)).collect();
    if candidates.windows(2).any(|pair| pair[0].memory_bytes != pair[1].memory_bytes) {
        return Err("the instruction needs a size suffix".into());
    }
    let prefers_evex = had_evex_first(meaning.mnemonic);
    let best = candidates.into_iter().min_by_key(|each| ((each.bytes[0] == EVEX) != prefers_evex, each.bytes.len()));
    best.map_or_else(wrong_operands, |best| Ok(best.bytes))
}

fn try_form(
    encoder: &mut Encoder,
    line: &Line<'_>,
    mut instruction: Instruction,
    count: u32,
    code: Code,
) -> Option<Candidate> {
    instruction.set_code(code);
    if instruction.op_count() != count {
        return None;
    }
    let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let memory_bytes = if has_memory { instruction.memory_size().size() } else { 0 };
    if let Some(lanes) = line.decorations.broadcast {
        instruction.set_is_broadcast(true);
        if !has_memory || instruction.memory_size().size() * lanes != memory_bytes {
            return None;
        }
    }
    let outcome = encoder.encode(&instruction, 0);
    let bytes = encoder.take_buffer();
    outcome.ok()?;
    // The other encodings would drop a decoration without a word.
    let is_allowed = match (line.decorations.encoding, *bytes.first()?) {
        (Some(Encoding::Vex), first) => matches!(first, 0xc4 | 0xc5) && !line.decorations.needs_evex(),
        (Some(Encoding::Evex), first) => first == EVEX,
        (None, first) => first == EVEX || !line.decorations.needs_evex(),
    };
    let is_masked_wrongly = line.decorations.zeroes && instruction.op0_kind() == OpKind::Memory;
    let is_rounded_wrongly = line.decorations.rounding.is_some() && has_memory;
    (is_allowed && !is_masked_wrongly && !is_rounded_wrongly).then_some(Candidate { bytes, memory_bytes })
}

/// `b` to `q` give the size of the general registers, and `x` to `z` that of the source vector. Else they are memory's.
fn fits_suffix(line: &Line<'_>, letter: Option<char>, candidate: &Candidate) -> bool {
    let Some(letter) = letter else { return true };
    let (wanted, of_register) = match suffix(letter.encode_utf8(&mut [0; 4])) {
        Some(size) => {
            (1 << size as usize, line.arguments.iter().find_map(Argument::size).map(|size| 1 << size as usize))
        }
        None => {
            let source = line.arguments.iter().find(|each| !matches!(each, Argument::Immediate(_)));
            (16 << (letter as u8 - b'x'), source.and_then(Argument::vector_bytes))
        }
    };
    of_register.unwrap_or(candidate.memory_bytes) == wanted
}

/// An instruction with all but its form, and how many operands it has.
fn operands(line: &Line<'_>, meaning: &Meaning) -> Assembled<(Instruction, u32)> {
    use Mnemonic::{Blendvpd, Blendvps, Maskmovdqu, Maskmovq, Pblendvb, Sha256rnds2, Vmaskmovdqu};
    let (mut instruction, mut count, mut written) = (Instruction::default(), 0, &line.arguments[..]);
    match (meaning.mnemonic, written) {
        (Maskmovq | Maskmovdqu | Vmaskmovdqu, _) => {
            instruction.set_op0_kind(OpKind::MemorySegRDI);
            count = 1;
        }
        (Blendvps | Blendvpd | Pblendvb | Sha256rnds2, [Argument::Vector(first), _, _]) if *first == Reg::xmm(0) => {
            written = &written[1..];
        }
        (Mnemonic::Monitor | Mnemonic::Mwait, _) => written = &[],
        _ => {}
    }
    let implied = meaning.immediate.map(|value| Argument::Immediate(value.into()));
    for argument in written.iter().rev().chain(&implied) {
        set_operand(&mut instruction, count, argument)?;
        count += 1;
    }
    let decorations = &line.decorations;
    instruction.set_op_mask(decorations.mask.map_or(Register::None, |number| Register::K0 + u32::from(number)));
    instruction.set_zeroing_masking(decorations.zeroes);
    instruction.set_suppress_all_exceptions(decorations.rounding == Some(Rounding::Current));
    instruction.set_rounding_control(match decorations.rounding {
        Some(Rounding::Nearest) => RoundingControl::RoundToNearest,
        Some(Rounding::Down) => RoundingControl::RoundDown,
        Some(Rounding::Up) => RoundingControl::RoundUp,
        Some(Rounding::TowardZero) => RoundingControl::RoundTowardZero,
        Some(Rounding::Current) | None => RoundingControl::None,
    });
    Ok((instruction, count))
}

fn set_operand(instruction: &mut Instruction, index: u32, argument: &Argument<'_>) -> Assembled {
    if index >= 4 {
        return wrong_operands();
    }
    let has = |kind| (0..index).any(|earlier| instruction.op_kind(earlier) == kind);
    let kind = match *argument {
        Argument::Immediate(value) if has(OpKind::Immediate8) => {
            byte(value).map(|_| instruction.set_immediate8_2nd(value as u8))?;
            OpKind::Immediate8_2nd
        }
        Argument::Immediate(value) => {
            byte(value).map(|_| instruction.set_immediate8(value as u8))?;
            OpKind::Immediate8
        }
        _ if let Some(register) = register(argument) => {
            instruction.set_op_register(index, register);
            OpKind::Register
        }
        Argument::Scattered(address, bank, number) => set_address(instruction, address, banked(bank, number)),
        _ => {
            let address = argument.memory()?;
            set_address(instruction, address, address.index.map_or(Register::None, |it| general(it, Size::Quad)))
        }
    };
    instruction.set_op_kind(index, kind);
    Ok(())
}

fn set_address(instruction: &mut Instruction, address: Mem, index: Register) -> OpKind {
    // A size of one asks for the shortest displacement that will do.
    let (base, displacement_size) = match address.base {
        Base::Reg(base) => (general(base, Size::Quad), u32::from(address.displacement != 0)),
        _ => (Register::None, 8),
    };
    instruction.set_memory_base(base);
    instruction.set_memory_index(index);
    instruction.set_memory_index_scale(1 << address.scale);
    instruction.set_memory_displacement64(i64::from(address.displacement) as u64);
    instruction.set_memory_displ_size(displacement_size);
    OpKind::Memory
}

fn register(argument: &Argument<'_>) -> Option<Register> {
    Some(match *argument {
        Argument::Register(register, size) => general(register, size),
        Argument::HighByte(register) => Register::AL + u32::from(register.0),
        Argument::Vector(register) => banked(Bank::Xmm, register.0 - Reg::xmm(0).0),
        Argument::Banked(bank, number) => banked(bank, number),
        _ => return None,
    })
}

fn general(register: Reg, size: Size) -> Register {
    let first = match size {
        // The four high bytes come in between.
        Size::Byte if register.0 >= 4 => Register::AH,
        Size::Byte => Register::AL,
        Size::Word => Register::AX,
        Size::Long => Register::EAX,
        Size::Quad => Register::RAX,
    };
    first + u32::from(register.0)
}

fn banked(bank: Bank, number: u8) -> Register {
    let first = match bank {
        Bank::Xmm => Register::XMM0,
        Bank::Ymm => Register::YMM0,
        Bank::Zmm => Register::ZMM0,
        Bank::Mask => Register::K0,
        Bank::Mmx => Register::MM0,
        Bank::Stack => Register::ST0,
        Bank::Segment => Register::ES,
        Bank::Control => Register::CR0,
        Bank::Debug => Register::DR0,
    };
    first + u32::from(number)
}

impl Argument<'_> {
    fn vector_bytes(&self) -> Option<usize> {
        match self {
            Argument::Vector(_) | Argument::Banked(Bank::Xmm, _) => Some(16),
            Argument::Banked(Bank::Ymm, _) => Some(32),
            Argument::Banked(Bank::Zmm, _) => Some(64),
            _ => None,
        }
    }
}
