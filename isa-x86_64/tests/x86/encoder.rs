//! Holds the encoder against an independent decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use luffer_isa_x86_64::encode::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(512) }
}

fn assemble(write: impl FnOnce(&mut Assembler)) -> Vec<u8> {
    let (mut assembler, mut code) = (Assembler::default(), Vec::new());
    write(&mut assembler);
    assembler.finish(&mut code);
    code
}

/// Decodes what `write` encodes, which must be exactly one instruction.
pub fn decode(write: impl FnOnce(&mut Assembler)) -> Instruction {
    let code = assemble(write);
    let instruction = Decoder::new(64, &code, DecoderOptions::NONE).decode();
    assert!(!instruction.is_invalid() && instruction.len() == code.len(), "{code:02x?}");
    instruction
}

fn register(register: Register) -> Option<Reg> {
    assert!(!matches!(register, Register::AH | Register::CH | Register::DH | Register::BH));
    (register != Register::None).then(|| Reg(register.full_register().number() as u8))
}

fn operand(instruction: &Instruction, index: u32) -> Rm {
    if instruction.op_kind(index) == OpKind::Register {
        return Rm::Reg(register(instruction.op_register(index)).unwrap());
    }
    let thread = instruction.segment_prefix() == Register::FS;
    Rm::Mem(Mem {
        base: register(instruction.memory_base()).map_or(if thread { Base::Thread } else { Base::None }, Base::Reg),
        index: register(instruction.memory_index()),
        scale: instruction.memory_index_scale().trailing_zeros() as u8,
        displacement: instruction.memory_displacement64() as i32,
    })
}

fn operand_bytes(instruction: &Instruction) -> u32 {
    match instruction.op0_kind() {
        OpKind::Register => instruction.op0_register().size() as u32,
        _ => instruction.memory_size().size() as u32,
    }
}

fn any_register() -> impl Strategy<Value = Reg> {
    (0..16u8).prop_map(Reg)
}

fn any_constant() -> impl Strategy<Value = i32> {
    prop_oneof![Just(0), -130..130, any::<i32>()]
}

fn any_size() -> impl Strategy<Value = Size> {
    (0..4u32).prop_map(|power| Size::within(1u64 << power))
}

pub fn any_address() -> impl Strategy<Value = Mem> {
    let base = prop_oneof![8 => any_register().prop_map(Base::Reg), 1 => Just(Base::None), 1 => Just(Base::Thread)];
    (base, proptest::option::of(any_register()), 0..4u8, any_constant()).prop_map(
        |(base, index, scale, displacement)| {
            let index = index.filter(|&index| index != Reg::RSP);
            Mem { base, index, scale: if index.is_some() { scale } else { 0 }, displacement }
        },
    )
}

fn any_rm() -> impl Strategy<Value = Rm> {
    prop_oneof![any_register().prop_map(Rm::Reg), any_address().prop_map(Rm::Mem)]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn named_opcodes_decode_to_their_form(reg in any_register(), other in any_register(), rm in any_rm(), address in any_address()) {
        for &(form, opcode) in opcode::NAMED {
            let (mnemonic, operands) = form.split_once(' ').unwrap();
            let operands: Vec<_> = operands.split(", ").collect();
            let has = |name| operands.contains(&name);
            let rm = if has("mem") { address.into() } else if has("register") { other.into() } else { rm };
            let immediate = match (has("imm8"), has("imm")) {
                (true, _) => Immediate::byte(5),
                (_, true) => Immediate::sized(5, Size::Long),
                _ => Immediate::NONE,
            };
            let decoded = decode(|a| match (has("vex"), has("reg")) {
                (true, _) => a.vex(opcode, reg, other, rm),
                (_, true) => a.binary_immediate(opcode, reg, rm, immediate),
                _ => a.unary_immediate(opcode, rm, immediate),
            });
            prop_assert_eq!(format!("{:?}", decoded.mnemonic()).to_lowercase(), mnemonic);
            for (index, &name) in (0..).zip(&operands) {
                match name {
                    "reg" => prop_assert_eq!(operand(&decoded, index), reg.into()),
                    "vex" => prop_assert_eq!(operand(&decoded, index), other.into()),
                    "cl" => prop_assert_eq!(decoded.op_register(index), Register::CL),
                    "imm" | "imm8" => prop_assert_eq!(decoded.immediate(index), 5),
                    _ => prop_assert_eq!(operand(&decoded, index), rm),
                }
            }
        }
    }

    #[test]
    fn arithmetic_keeps_its_size_and_operands(size in any_size(), reg in any_register(), rm in any_rm(), value in any_constant()) {
        let operations = [
            (Alu::Add, Mnemonic::Add), (Alu::Or, Mnemonic::Or), (Alu::AddCarry, Mnemonic::Adc),
            (Alu::SubBorrow, Mnemonic::Sbb), (Alu::And, Mnemonic::And), (Alu::Sub, Mnemonic::Sub),
            (Alu::Xor, Mnemonic::Xor), (Alu::Compare, Mnemonic::Cmp),
        ];
        let mut with_immediate = vec![
            (decode(|a| a.test_immediate(size, rm, value)), Mnemonic::Test),
            (decode(|a| a.store_immediate(size, rm, value)), Mnemonic::Mov),
        ];
        for (operation, mnemonic) in operations {
            let load = decode(|a| a.binary(operation.load(size), reg, rm));
            prop_assert_eq!((load.mnemonic(), operand_bytes(&load)), (mnemonic, size.bytes()));
            prop_assert_eq!((operand(&load, 0), operand(&load, 1)), (reg.into(), rm));
            let store = decode(|a| a.binary(operation.store(size), reg, rm));
            prop_assert_eq!((store.mnemonic(), operand(&store, 0), operand(&store, 1)), (mnemonic, rm, reg.into()));
            with_immediate.push((decode(|a| a.alu_immediate(operation, size, rm, value)), mnemonic));
        }
        for (decoded, mnemonic) in with_immediate {
            prop_assert_eq!((decoded.mnemonic(), operand_bytes(&decoded), operand(&decoded, 0)), (mnemonic, size.bytes(), rm));
            prop_assert_eq!(size.zero_extend(decoded.immediate(1) as i64), size.zero_extend(value.into()));
        }
    }

    #[test]
    fn any_constant_reaches_any_register(reg in any_register(), value in any::<i64>(), shift in 0..64) {
        let decoded = decode(|a| a.move_immediate(reg, value >> shift));
        prop_assert_eq!((operand(&decoded, 0), decoded.immediate(1) as i64), (reg.into(), value >> shift));
    }

    #[test]
    fn branches_reach_their_labels(blocks in prop::collection::vec((0..70usize, 0..17usize, -6..6isize, any::<bool>()), 1..60)) {
        let (mut assembler, mut code) = (Assembler::default(), Vec::new());
        assembler.reset(blocks.len());
        let target = |index: usize| Label(index.saturating_add_signed(blocks[index].2).min(blocks.len() - 1) as u32);
        let mut branches = Vec::new();
        for (index, &(length, condition, _, aligned)) in blocks.iter().enumerate() {
            if aligned {
                assembler.align(16, 15);
            }
            assembler.bind(Label(index as u32));
            assembler.bytes(&vec![0x90; length]);
            branches.push(assembler.offset());
            match Condition::ALL.get(condition) {
                Some(&condition) => assembler.jump_if(condition, target(index)),
                None => assembler.jump(target(index)),
            }
        }
        let mut layout = assembler.finish(&mut code);
        prop_assert!(Decoder::new(64, &code, 0).iter().all(|instruction| !instruction.is_invalid()));
        for (index, &(length, condition, _, aligned)) in blocks.iter().enumerate() {
            let (start, branch) = (layout.label(Label(index as u32)), layout.offset(branches[index]));
            prop_assert!(branch == start + length as u32 && (!aligned || start % 16 == 0));
            let decoded = Decoder::with_ip(64, &code[branch as usize..], branch.into(), 0).decode();
            prop_assert_eq!(decoded.near_branch_target(), u64::from(layout.label(target(index))));
            prop_assert_eq!(decoded.condition_code() as usize, (condition + 1) % 17);
        }
    }
}

#[test]
fn a_chain_of_branches_that_push_each_other_out_of_reach_still_settles() {
    let (mut assembler, mut code) = (Assembler::default(), Vec::new());
    let count = 50_000;
    assembler.reset(count + 1);
    let mut branches = Vec::new();
    // Each branch just reaches over the next one, and the last reaches too far.
    for index in 0..count as u32 {
        branches.push(assembler.offset());
        assembler.jump(Label(index + 1));
        assembler.bind(Label(index));
        assembler.bytes(&[0x90; 125]);
    }
    assembler.bytes(&[0x90; 3]);
    assembler.bind(Label(count as u32));
    let mut layout = assembler.finish(&mut code);
    for (label, branch) in (1..).zip(branches) {
        let branch = layout.offset(branch);
        let decoded = Decoder::with_ip(64, &code[branch as usize..], branch.into(), 0).decode();
        assert_eq!(decoded.near_branch_target(), u64::from(layout.label(Label(label))));
    }
}

#[test]
fn wide_constants_are_shared_and_aligned_to_their_size() {
    let code = assemble(|a| {
        a.has_avx = true;
        let labels = [&[1; 16][..], &[2; 32], &[3; 64]].map(|bytes| a.constant_bytes(bytes));
        assert_eq!(a.constant_bytes(&[2; 32]), labels[1]);
        labels.into_iter().for_each(|label| a.move_bytes(16, Reg::xmm(0), Mem::label(label)));
    });
    let addresses: Vec<_> = Decoder::new(64, &code, 0).iter().take(3).map(|i| i.ip_rel_memory_address()).collect();
    assert_eq!((addresses, code[160], code[128], code[64]), (vec![160, 128, 64], 1, 2, 3));
}

#[test]
fn constants_are_shared_aligned_and_found_past_an_immediate() {
    let code = assemble(|a| {
        let narrow = a.constant(4, 7);
        let wide = a.constant(16, 9);
        assert_eq!(a.constant(4, 7), narrow);
        a.alu_immediate(Alu::Compare, Size::Long, Mem::label(narrow), 1000);
        a.binary(opcode::MOVAPS, Reg::xmm(9), Mem::label(wide));
    });
    let addresses: Vec<_> = Decoder::new(64, &code, 0).iter().take(2).map(|i| i.ip_rel_memory_address()).collect();
    assert_eq!((addresses, code[48], code[32]), (vec![48, 32], 7, 9));
}
