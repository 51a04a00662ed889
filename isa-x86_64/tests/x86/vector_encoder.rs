//! Holds the SSE, VEX and EVEX forms of every vector opcode against an independent decoder.

use crate::encoder::{any_address, config, decode};
use iced_x86::{EncodingKind, Instruction, OpKind, Register};
use luffer_isa_x86_64::encode::opcode::*;
use luffer_isa_x86_64::encode::*;
use proptest::prelude::*;

fn register(register: Register) -> Option<Reg> {
    let number = register.full_register().number() as u8;
    match register {
        Register::None => None,
        _ if register.is_k() => Some(Reg::mask(number)),
        _ if register.is_vector_register() => Some(Reg::xmm(number)),
        _ => Some(Reg(number)),
    }
}

fn operand(instruction: &Instruction, index: u32) -> Rm {
    if instruction.op_kind(index) == OpKind::Register {
        return Rm::Reg(register(instruction.op_register(index)).unwrap());
    }
    let no_base = if instruction.segment_prefix() == Register::FS { Base::Thread } else { Base::None };
    Rm::Mem(Mem {
        base: register(instruction.memory_base()).map_or(no_base, Base::Reg),
        index: register(instruction.memory_index()),
        scale: instruction.memory_index_scale().trailing_zeros() as u8,
        displacement: instruction.memory_displacement64() as i32,
    })
}

fn mnemonic(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}

fn with_avx(write: impl FnOnce(&mut Assembler)) -> Instruction {
    decode(|assembler| {
        assembler.has_avx = true;
        write(assembler);
    })
}

/// Encodes one form with three different register numbers, and finds every operand again.
fn check(
    form: &str,
    opcode: Opcode,
    length: Length,
    kind: EncodingKind,
    numbers: [u8; 3],
    address: Option<Mem>,
) -> Instruction {
    let (mnemonics, names) = form.split_once(' ').unwrap();
    let (is_legacy, is_evex) = (kind == EncodingKind::Legacy, kind == EncodingKind::EVEX);
    let vector = |index: usize| Reg::xmm(numbers[index] % if is_evex { 32 } else { 16 });
    let (general, mask) = (|index: usize| Reg(numbers[index] % 16), |index: usize| Reg::mask(numbers[index] % 8));
    let memory = |register: Reg| address.map_or(Rm::Reg(register), Rm::Mem);
    let any_memory = address.unwrap_or(Mem::at(Reg::RAX, 0));
    let mut operands = VectorOperands { reg: None, ..VectorOperands::new(length, Reg::RAX, Reg::RAX) };
    let mut expected = Vec::new();
    for name in names.split(", ") {
        let mut rm = |rm: Rm| {
            operands.rm = rm;
            rm
        };
        expected.push(match name {
            "k" => Rm::Reg(*operands.reg.insert(mask(0))),
            "reg|k" if is_evex => Rm::Reg(*operands.reg.insert(mask(0))),
            "reg" | "reg|k" => Rm::Reg(*operands.reg.insert(vector(0))),
            "r" => Rm::Reg(*operands.reg.insert(general(0))),
            "vex" if is_legacy => continue,
            "vex" => Rm::Reg(*operands.extra.insert(vector(1))),
            "vex k" => Rm::Reg(*operands.extra.insert(mask(1))),
            "rm" => rm(memory(vector(2))),
            "r/m" => rm(memory(general(2))),
            "k/m" => rm(memory(mask(2))),
            "register" => rm(vector(2).into()),
            "general" => rm(general(2).into()),
            "mask" => rm(mask(2).into()),
            "mem" => rm(any_memory.into()),
            "vsib" => rm(Mem { index: Some(vector(2)), ..any_memory }.into()),
            "is4" => Rm::Reg(Reg::xmm(5)),
            "imm8" => continue,
            _ => panic!("{form} has an unknown operand"),
        });
    }
    assert_eq!(opcode.takes_immediate(), form.ends_with("imm8") || form.ends_with("is4"), "{form}");
    if opcode.takes_immediate() {
        operands.immediate = Immediate::byte(0x50);
    }
    if form.ends_with("vsib") && is_evex {
        operands.mask = Some((Reg::mask(1), Masking::Merge));
    } else if form.ends_with("vsib") {
        expected.push(Rm::Reg(*operands.extra.insert(vector(1))));
    }
    if is_evex && matches!(operands.rm, Rm::Mem(_)) && numbers[0].is_multiple_of(2) {
        operands.broadcasts = opcode.broadcast_size().is_some();
    }
    let decoded = decode(|assembler| {
        assembler.has_avx = !is_legacy;
        assembler.vector(opcode, &operands);
    });
    let names: Vec<_> = mnemonics.split('|').collect();
    let name = names[if decoded.encoding() == EncodingKind::EVEX { names.len() - 1 } else { 0 }];
    assert_eq!(mnemonic(&decoded).trim_start_matches('v'), name.trim_start_matches('v'), "{operands:?}");
    assert!(is_evex || decoded.encoding() == kind, "{form} takes a longer prefix than it needs");
    let found: Vec<_> = (0..expected.len() as u32).map(|index| operand(&decoded, index)).collect();
    assert_eq!((found, decoded.is_broadcast()), (expected, operands.broadcasts), "{form}");
    let sizes = (0..decoded.op_count()).map(|index| decoded.op_register(index)).filter(|it| it.is_vector_register());
    let widest = sizes.map(|it| it.size()).max().map(|size| size.max(decoded.memory_size().size()) as u32);
    let is_narrowed = operands.broadcasts || form.starts_with("vpgatherq");
    assert!(is_narrowed || widest.is_none_or(|widest| widest == length.bytes()), "{form} at {length:?}");
    if matches!(operands.rm, Rm::Mem(_)) && opcode.has_evex() && !operands.broadcasts && !form.contains("compress") {
        assert_eq!(decoded.memory_size().size() as u32, opcode.memory_bytes(length), "{form} at {length:?}");
    }
    if form.ends_with("imm8") {
        assert_eq!(decoded.immediate8(), 0x50);
    }
    decoded
}

/// Numbers that differ in their low four bits, as a gather demands.
fn any_numbers() -> impl Strategy<Value = [u8; 3]> {
    [0..32u8, 0..32, 0..32].prop_filter("differ", |[a, b, c]| [a ^ b, a ^ c, b ^ c].iter().all(|bits| bits % 16 != 0))
}

/// Many displacements are multiples of a unit, on either side of what one byte holds.
fn any_scaled_address() -> impl Strategy<Value = Mem> {
    (any_address(), 0..7).prop_map(|(address, power)| Mem { displacement: address.displacement << power, ..address })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..config() })]

    #[test]
    fn named_vector_opcodes_decode_to_their_form(numbers in any_numbers(), address in proptest::option::of(any_scaled_address())) {
        for &(form, lengths, opcode) in NAMED_VECTORS {
            if !form.starts_with(['v', 'k']) {
                check(form, opcode, Length::Xmm, EncodingKind::Legacy, numbers, address);
            }
            for (letter, length) in [('x', Length::Xmm), ('y', Length::Ymm), ('z', Length::Zmm)] {
                if lengths.contains(letter) && !opcode.needs_evex() && length != Length::Zmm {
                    check(form, opcode, length, EncodingKind::VEX, numbers, address);
                }
                if lengths.contains(letter) && opcode.has_evex() {
                    check(form, opcode, length, EncodingKind::EVEX, numbers, address);
                }
            }
        }
    }

    #[test]
    fn derived_forms_keep_their_operands(numbers in any_numbers(), address in proptest::option::of(any_scaled_address())) {
        let scalars = [
            ("addss reg, vex, rm", ADDPS.scalar(false)), ("addsd reg, vex, rm", ADDPS.scalar(true)),
            ("movsd reg, mem", MOVUPS.scalar(true)), ("ucomisd reg, rm", UCOMISS.packed(true)),
            ("cvtss2sd reg, vex, rm", CVTPS2PD.scalar(false)), ("cvtsd2ss reg, vex, rm", CVTPS2PD.scalar(true)),
            ("cvtsi2sd reg, vex, r/m", CVTSI2SD.wide()), ("cvttss2si r, rm", CVTTSS2SI.wide()),
            ("movq reg, r/m", MOVD_TO_VECTOR.wide()), ("pextrq r/m, reg, imm8", PEXTRD.wide()),
            ("vfmadd231sd reg, vex, rm", VFMADD132SS.plus(0x20).wide()),
        ];
        for (form, opcode) in scalars {
            check(form, opcode, Length::Xmm, EncodingKind::VEX, numbers, address);
            check(form, opcode, Length::Xmm, EncodingKind::EVEX, numbers, address);
        }
        let vectors = [
            ("addpd reg, vex, rm", ADDPS.packed(true)), ("vpandq reg, vex, rm", PAND.evex_wide()),
            ("vpgatherdq reg, vsib", VPGATHERDD.wide()), ("vpternlogq reg, vex, rm, imm8", VPTERNLOGD.wide()),
        ];
        for (form, opcode) in vectors {
            check(form, opcode, Length::Zmm, EncodingKind::EVEX, numbers, address);
        }
        for (letter, size) in [('b', Size::Byte), ('w', Size::Word), ('d', Size::Long), ('q', Size::Quad)] {
            let form = format!("kand{letter} k, vex k, mask");
            check(&form, KANDW.for_masks(size), Length::Ymm, EncodingKind::VEX, numbers, address);
        }
    }

    #[test]
    fn masks_merge_or_clear(mask in 1..8u8, clears in any::<bool>(), numbers in any_numbers()) {
        let [to, a, b] = numbers.map(Reg::xmm);
        let masking = Some((Reg::mask(mask), if clears { Masking::Zero } else { Masking::Merge }));
        let operands = VectorOperands { extra: Some(a), mask: masking, ..VectorOperands::new(Length::Ymm, to, b) };
        let decoded = with_avx(|assembler| assembler.vector(PADDW, &operands));
        prop_assert_eq!((register(decoded.op_mask()), decoded.zeroing_masking()), (Some(Reg::mask(mask)), clears));
    }

    #[test]
    fn moves_touch_exactly_their_bytes(power in 2..7u32, number in 0..32u8, address in any_scaled_address()) {
        for (bytes, register) in [(1 << power, Reg::xmm(number)), (8, Reg::mask(number % 8))] {
            for (to, from) in [(Rm::Reg(register), Rm::Mem(address)), (address.into(), register.into())] {
                let decoded = with_avx(|assembler| assembler.move_bytes(bytes, to, from));
                let found = (operand(&decoded, 0), operand(&decoded, 1), decoded.memory_size().size() as u32);
                prop_assert_eq!(found, (to, from, bytes));
            }
        }
    }
}

#[test]
fn each_opcode_names_the_extension_that_it_came_with() {
    for &(form, lengths, opcode) in NAMED_VECTORS.iter().filter(|(form, ..)| !form.starts_with('k')) {
        let length = if lengths.contains(['x', 's']) {
            Length::Xmm
        } else if lengths == "z" {
            Length::Zmm
        } else {
            Length::Ymm
        };
        let kind = if opcode.needs_evex() {
            EncodingKind::EVEX
        } else if form.starts_with('v') {
            EncodingKind::VEX
        } else {
            EncodingKind::Legacy
        };
        let needed = check(form, opcode, length, kind, [1, 2, 3], None).cpuid_features().iter();
        let mut needed: Vec<_> = needed.map(|feature| format!("{feature:?}").replace('_', "").to_lowercase()).collect();
        needed.retain(|name| !["sse", "sse2", "avx512f", "avx512vl", "avx512bw", "avx512dq"].contains(&name.as_str()));
        assert_eq!(needed, Vec::from_iter(opcode.extension().map(|feature| feature.name().replace('.', ""))), "{form}");
    }
}

#[test]
fn a_displacement_of_whole_vectors_takes_one_byte() {
    let length = |offset| with_avx(|assembler| assembler.move_bytes(64, Reg::xmm(0), Mem::at(Reg::RAX, offset))).len();
    assert_eq!([0, 64, 127 * 64, -128 * 64, 128 * 64, 32].map(length), [6, 7, 7, 7, 10, 10]);
}
