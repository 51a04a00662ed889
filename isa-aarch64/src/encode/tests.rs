//! The encoder against a disassembler that is not ours.

use super::opcode::*;
use super::{Assembler, Branch, Condition, Reg, immediate};
use luffer_codegen::Size::{self, Byte, Long, Quad, Word};
use proptest::prelude::*;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

fn decode(word: u32) -> Instruction {
    InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())).unwrap_or_else(|_| panic!("{word:#x}"))
}

fn text(word: u32) -> String {
    decode(word).to_string()
}

fn hex(number: i32) -> String {
    format!("#{}{:#x}", if number < 0 { "-" } else { "" }, number.unsigned_abs())
}

/// What words that make a number leave in their register.
fn run_moves(words: &[u32]) -> u64 {
    words.iter().fold(0, |old, &word| {
        let (instruction, mask) = (decode(word), if word >> 31 == 1 { u64::MAX } else { 0xffff_ffff });
        mask & match (instruction.opcode, instruction.operands) {
            (Opcode::MOVZ, [_, Operand::ImmShift(number, shift), ..]) => u64::from(number) << shift,
            (Opcode::MOVN, [_, Operand::ImmShift(number, shift), ..]) => !(u64::from(number) << shift),
            (Opcode::MOVK, [_, Operand::ImmShift(number, shift), ..]) => {
                old & !(0xffff << shift) | u64::from(number) << shift
            }
            (Opcode::ORR, [_, _, number, _]) => number_of(number),
            _ => panic!("{instruction} makes no number"),
        }
    })
}

fn number_of(operand: Operand) -> u64 {
    match operand {
        Operand::Immediate(number) => number.into(),
        Operand::Imm64(number) => number,
        _ => panic!("{operand:?} is no number"),
    }
}

/// Every repeated, rotated run of ones.
fn patterns() -> impl Iterator<Item = u64> {
    [2, 4, 8, 16, 32, 64].into_iter().flat_map(|period: u32| {
        let repeated =
            move |ones: u32| (0..64).step_by(period as usize).fold(0, |all, at| all | (u64::MAX >> (64 - ones)) << at);
        (1..period).flat_map(move |ones| (0..period).map(move |turn| repeated(ones).rotate_left(turn)))
    })
}

#[test]
fn a_vector_is_one_instruction_if_one_byte_says_it() {
    for (half, expected) in [
        (0xff00_00ff_ffff_0000, Some(0x6f04_e780)),
        (0x4d4d_4d4d_4d4d_4d4d, Some(0x4f02_e5a0)),
        (0x1200_1200_1200_1200, Some(0x4f00_a640)),
        (0x8000_0000_8000_0000, Some(0x4f04_6400)),
        (0xffff_fff1_ffff_fff1, Some(0x6f00_05c0)),
        (0x0000_7fff_0000_7fff, Some(0x4f03_c7e0)),
        (0x3fc0_0000_3fc0_0000, Some(0x4f03_f700)),
        ((-2f64).to_bits(), Some(0x6f04_f400)),
        (0x0000_3039_0000_3039, None),
        (1, None),
    ] {
        assert_eq!(immediate::vector(half), expected, "{half:#x}");
    }
}

#[test]
fn logic_takes_exactly_the_patterns() {
    let all: std::collections::HashSet<u64> = patterns().collect();
    assert_eq!(all.len(), 5334);
    for &pattern in &all {
        let number = |size| immediate::logical(EOR, size, pattern).map(|word| number_of(decode(word).operands[2]));
        assert_eq!(number(Quad), Some(pattern));
        if pattern >> 32 == pattern & 0xffff_ffff {
            assert_eq!(number(Long), Some(pattern >> 32));
        }
        assert_eq!(immediate::moves(pattern).len(), 1);
        for near in (0..64).map(|bit| pattern ^ 1 << bit) {
            assert_eq!(immediate::logical(EOR, Quad, near).is_some(), all.contains(&near), "{near:#x}");
        }
    }
}

#[test]
fn fmov_takes_exactly_its_floats() {
    for (size, found) in [(Long, 256), (Quad, 256)] {
        let tops = (0..1u64 << 17).map(|top| top << (size.bits() - 17));
        let held: Vec<_> = tops.filter_map(|bits| Some((bits, immediate::float(size, bits)?))).collect();
        assert_eq!(held.len(), found);
        for (bits, word) in held {
            let value = if size == Quad { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
            assert_eq!(decode(word).operands[1], Operand::ImmediateDouble(value));
        }
    }
}

#[test]
fn failing_flags_fail() {
    for condition in (0..14).map(Condition) {
        let [n, z, c, v] = [8, 4, 2, 1].map(|bit| condition.failing_flags() & bit != 0);
        let holds = [z, c, n, v, c && !z, n == v, !z && n == v][usize::from(condition.0 / 2)];
        assert_eq!(holds, condition.0 % 2 == 1, "{condition:?}");
    }
}

fn quarter() -> impl Strategy<Value = u16> {
    prop_oneof![Just(0), Just(0xffff), Just(0x5555), Just(0x0ff0), any::<u16>()]
}

fn size() -> impl Strategy<Value = Size> {
    prop::sample::select(&[Byte, Word, Long, Quad][..])
}

fn name(size: Size, register: Reg) -> String {
    format!("{}{}", if size == Quad { 'x' } else { 'w' }, register.0)
}

proptest! {
    #[test]
    fn moves_make_any_number(quarters in [quarter(), quarter(), quarter(), quarter()]) {
        let bits = quarters.iter().fold(0, |bits, &quarter| bits << 16 | u64::from(quarter));
        let words = immediate::moves(bits);
        prop_assert_eq!(run_moves(&words), bits);
        prop_assert!(words.len() <= quarters.iter().filter(|&&quarter| quarter != 0).count().max(1));
    }

    #[test]
    fn opcodes_have_their_names(numbers in [0..8u8, 8..15, 18..24, 24..31], is_wide: bool) {
        let (size, [d, n, m, a]) = (if is_wide { Quad } else { Long }, numbers.map(Reg::x));
        let (ty, letter) = if is_wide { (luffer_ir::F64, 'd') } else { (luffer_ir::F32, 's') };
        let fields = |count: usize| [d.d(), n.n(), m.m(), a.a()][..count].iter().sum::<u32>();
        let integers: [(usize, &[(u32, &str)]); 3] = [
            (2, &[(RBIT, "rbit"), (REV16, "rev16"), (CLZ, "clz")]),
            (3, &[
                (ADD, "add"), (SUB | SETS_FLAGS, "subs"), (AND, "and"), (ORR | INVERTS, "orn"), (EOR, "eor"), (ANDS, "ands"),
                (ADC | SUBTRACTS, "sbc"), (UDIV, "udiv"), (SDIV, "sdiv"), (MUL, "mul"), (Shift::Lsl.variable(), "lsl"),
                (Shift::Lsr.variable(), "lsr"), (Shift::Asr.variable(), "asr"), (Shift::Ror.variable(), "ror"),
            ]),
            (4, &[(MADD, "madd"), (MADD | SUBTRACTS_PRODUCT, "msub")]),
        ];
        for (count, &(opcode, mnemonic)) in integers.iter().flat_map(|(count, all)| all.iter().map(|it| (*count, it))) {
            let operands = [d, n, m, a].map(|register| name(size, register))[..count].join(", ");
            prop_assert_eq!(text(sized(opcode, size) | fields(count)), format!("{mnemonic} {operands}"));
        }
        let floats: [(usize, &[(u32, &str)]); 3] = [
            (2, &[
                (FMOV, "fmov"), (FABS, "fabs"), (FNEG, "fneg"), (FSQRT, "fsqrt"), (FRINTN, "frintn"), (FRINTI, "frinti"), (FRINTP, "frintp"),
                (FRINTM, "frintm"), (FRINTZ, "frintz"),
            ]),
            (3, &[
                (FADD, "fadd"), (FSUB, "fsub"), (FMUL, "fmul"), (FDIV, "fdiv"), (FMIN, "fmin"), (FMAX, "fmax"),
                (FMINNM, "fminnm"), (FMAXNM, "fmaxnm"),
            ]),
            (4, &[(FMADD, "fmadd"), (FMADD | SUBTRACTS_PRODUCT, "fmsub"), (FNMSUB, "fnmsub")]),
        ];
        for (count, &(opcode, mnemonic)) in floats.iter().flat_map(|(count, all)| all.iter().map(|it| (*count, it))) {
            let operands = numbers.map(|number| format!("{letter}{number}"))[..count].join(", ");
            prop_assert_eq!(text(typed(opcode, ty) | fields(count)), format!("{mnemonic} {operands}"));
        }
        for (opcode, mnemonic) in [(CSEL, "csel"), (CSINC, "csinc"), (CSINV, "csinv"), (CSNEG, "csneg")] {
            let operands = [d, n, m].map(|register| name(size, register)).join(", ");
            prop_assert_eq!(text(sized(opcode, size) | Condition::LT.field() | fields(3)), format!("{mnemonic} {operands}, lt"));
        }
    }

    #[test]
    fn arithmetic_holds_its_number(low in -4095..4096i64, is_shifted: bool) {
        let number = low << (12 * u32::from(is_shifted));
        let instruction = decode(immediate::arithmetic(wide(ADD), number).unwrap());
        let held = match instruction.operands[2] {
            Operand::ImmShift(low, shift) => i64::from(low) << shift,
            other => number_of(other) as i64,
        };
        prop_assert_eq!(if instruction.opcode == Opcode::SUB { -held } else { held }, number);
        prop_assert!(immediate::arithmetic(ADD, (number.abs() + 1) << 12 | 1).is_none());
    }

    #[test]
    fn bit_fields_are_where_they_are_asked_for(at in 1..30u32, width in 1..30u32) {
        let registers = Reg::x(1).d() | Reg::x(2).n();
        prop_assert_eq!(text(bit_field(SBFM, Quad, at, 0, width) | registers), format!("sbfx x1, x2, #{at:#x}, #{width:#x}"));
        prop_assert_eq!(text(bit_field(UBFM, Quad, 0, at, width) | registers), format!("ubfiz x1, x2, #{at:#x}, #{width:#x}"));
        prop_assert_eq!(text(bit_field(UBFM, Long, 0, at, 32 - at) | registers), format!("lsl w1, w2, #{at:#x}"));
    }

    #[test]
    fn accesses_reach_their_offsets(size in size(), offset in prop_oneof![-300..300, -40_000..40_000, any::<i32>()]) {
        let (mut asm, base) = (Assembler::default(), Reg::x(3));
        let last = decode(asm.reach(Transfer::load(false, size.bytes()), base, offset));
        let before: Vec<u32> = asm.written().as_chunks::<4>().0.iter().copied().map(u32::from_le_bytes).collect();
        let reached = match (last.operands[1], &before[..]) {
            (Operand::RegPreIndex(3, offset, false), []) => offset,
            (Operand::RegPreIndex(17, offset, false), &[add]) => {
                let step = (add >> 10 & 0xfff) as i32 * if add & 1 << 22 != 0 { 4096 } else { 1 };
                offset + if decode(add).opcode == Opcode::SUB { -step } else { step }
            }
            _ => {
                prop_assert!(last.to_string().contains("[x3, w17, sxtw"), "{}", last);
                run_moves(&before) as i32
            }
        };
        prop_assert_eq!(reached, offset);
    }

    #[test]
    fn steps_and_pairs_hold_their_offsets(count in prop_oneof![-16..0, 1..16], scale in 2..5u32) {
        let (offset, letter) = (count << scale, ['s', 'd', 'q'][scale as usize - 2]);
        let (load, store) = (Transfer::load(true, 1 << scale), Transfer::store(true, 1 << scale));
        let of = |word: Option<u32>| text(word.unwrap() | Reg::v(1).d() | Reg::SP.n());
        let (one, two, offset_text) = (format!("{letter}1"), format!("{letter}1, {letter}0"), hex(offset));
        prop_assert_eq!(of(load.then_stepping(offset)), format!("ldr {one}, [sp], {offset_text}"));
        prop_assert_eq!(of(store.after_stepping(offset)), format!("str {one}, [sp, {offset_text}]!"));
        prop_assert_eq!(of(load.pair_at(offset)), format!("ldp {two}, [sp, {offset_text}]"));
        prop_assert_eq!(of(store.pair_after_stepping(offset)), format!("stp {two}, [sp, {offset_text}]!"));
        prop_assert_eq!(of(load.pair_then_stepping(offset)), format!("ldp {two}, [sp], {offset_text}"));
    }

    #[test]
    fn branches_go_where_they_are_sent(words in -8192..8192, bit in 0..64u32) {
        let register = Reg::x(5);
        let branches = [
            (Branch::on(Condition::HI), "b.hi", "b.ls"),
            (Branch::if_zero(Quad, register), "cbz x5,", "cbnz x5,"),
            (Branch::if_clear(bit, register), "tbz", "tbnz"),
        ];
        for (branch, start) in branches.into_iter().flat_map(|(it, yes, no)| [(it, yes), (it.negated(), no)]) {
            let instruction = decode(branch.by(4 * words));
            prop_assert!(instruction.to_string().starts_with(start), "{}", instruction);
            prop_assert!(instruction.operands.contains(&Operand::PCOffset(4 * i64::from(words))));
        }
        let expected = format!(", #{bit:#x},");
        prop_assert!(text(branches[2].0.0).contains(&expected));
    }
}
