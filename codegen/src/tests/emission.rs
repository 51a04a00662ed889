//! The code buffer, switches and assembly text, on a machine whose instructions all have four bytes.
//!
//! An instruction is an operation, a byte, and a number of 16 bits. Tests set one flag. A conditional branch reaches
//! only a few instructions, and its long form is two instructions.

use crate::assembly::{Assembled, Labels, Syntax, assemble, evaluate};
use crate::code::{Buffer, Encoding, Label};
use crate::switch::{Relation, Switches, Tests};
use crate::{Site, sink};
use luffer_ir::{Block, I64, Module, Signature};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeMap;

const NOTHING: u8 = 0;
const JUMP: u8 = 1;
/// Jumps if the flag is the byte.
const BRANCH: u8 = 2;
/// Sets the index to the value less the number.
const SUBTRACT: u8 = 3;
/// Compares the index with the number, by the relation that the byte numbers.
const COMPARE: u8 = 4;
/// Tests the index's bit of the mask that the number leads to.
const TEST_BIT: u8 = 5;
const JUMP_THROUGH: u8 = 6;
const HALT: u8 = 7;
const REACH: i32 = 32;

fn word(operation: u8, byte: u8, number: i32) -> [u8; 4] {
    let [low, high] = i16::try_from(number).unwrap().to_le_bytes();
    [operation, byte, low, high]
}

#[derive(Default)]
struct Words(Buffer<Words>);

crate::wraps!(Words { 0: Buffer<Words> });

impl Encoding for Words {
    type Condition = bool;
    type Field = ();

    const SHORT_BRANCH: u32 = 4;
    const LONGEST_BRANCH: u32 = 8;
    const FILLER: u8 = 0xff;

    fn negated(condition: bool) -> bool {
        !condition
    }

    fn long_branch(_: Option<bool>) -> u32 {
        8
    }

    fn reaches(condition: Option<bool>, distance: i32) -> bool {
        condition.is_none() || distance.abs() <= REACH
    }

    fn write_branch(code: &mut Vec<u8>, condition: Option<bool>, is_long: bool, distance: i32) {
        match condition {
            None => code.extend(word(JUMP, 0, distance)),
            Some(flag) if is_long => {
                code.extend([word(BRANCH, (!flag).into(), 8), word(JUMP, 0, distance - 4)].concat())
            }
            Some(flag) => code.extend(word(BRANCH, flag.into(), distance)),
        }
    }

    fn pad(code: &mut Vec<u8>, length: usize) {
        code.resize(code.len() + length, NOTHING);
    }

    fn patch(code: &mut [u8], (): (), distance: i32) {
        code[2..4].copy_from_slice(&word(0, 0, distance)[2..]);
    }
}

const RELATIONS: [Relation; 4] = [Relation::Equal, Relation::AtMost, Relation::AtLeast, Relation::Above];

struct Index;

impl Tests<Words> for Index {
    /// What the value is less by. Each test makes the index anew.
    type Register = u64;

    fn offset(&self, _: &mut Words, low: u64) -> u64 {
        low
    }

    fn compare(&self, code: &mut Words, low: u64, relation: Relation, bound: u64) -> bool {
        let relation = RELATIONS.iter().position(|&other| other == relation).unwrap();
        code.bytes(&[word(SUBTRACT, 0, low as i32), word(COMPARE, relation as u8, bound as i32)].concat());
        true
    }

    fn test_bit(&self, code: &mut Words, low: u64, mask: u64) -> bool {
        let mask = code.constant(8, mask.into());
        index_into(code, TEST_BIT, mask, low);
        true
    }

    fn jump_through(&self, code: &mut Words, table: Label, low: u64) {
        index_into(code, JUMP_THROUGH, table, low);
    }
}

fn index_into(code: &mut Words, operation: u8, data: Label, low: u64) {
    code.bytes(&word(SUBTRACT, 0, low as i32));
    code.refer((), data, 0);
    code.bytes(&word(operation, 0, 0));
}

impl Syntax for Words {
    type Assembler = Words;

    const LINE_COMMENTS: &[&str] = &["//"];
    const WORD_BYTES: u32 = 4;
    const ALIGNS_BY_POWER: bool = true;

    fn instruction(text: &str, labels: &mut Labels<'_>, code: &mut Words) -> Assembled {
        match text.split_once(' ') {
            Some(("jump", target)) => code.jump(labels.find(target).ok_or("no such label")?),
            Some(("halt", number)) => code.bytes(&word(HALT, 0, evaluate(number.trim_start_matches('#'))? as i32)),
            _ => return Err("unknown".into()),
        }
        Ok(())
    }

    fn dwarf_register(_: &str) -> Option<u16> {
        None
    }
}

/// The number that the code halts with.
fn run(code: &[u8], value: u64) -> i32 {
    let (mut at, mut index, mut flag) = (0, 0, false);
    loop {
        let (byte, number) = (code[at + 1], i32::from(i16::from_le_bytes([code[at + 2], code[at + 3]])));
        let (named, mut next) = (at.wrapping_add_signed(number as isize), at + 4);
        match code[at] {
            NOTHING => {}
            JUMP => next = named,
            BRANCH => {
                assert!(number.abs() <= REACH);
                next = if u8::from(flag) == byte { named } else { next };
            }
            SUBTRACT => index = value.wrapping_sub(number as u64),
            COMPARE => {
                let bound = number as u64;
                flag = [index == bound, index <= bound, index >= bound, index > bound][usize::from(byte)];
            }
            TEST_BIT => flag = u64::from_le_bytes(*code[named..].first_chunk().unwrap()) >> index & 1 != 0,
            JUMP_THROUGH => {
                let entry = i32::from_le_bytes(*code[named + 4 * index as usize..].first_chunk().unwrap());
                next = named.wrapping_add_signed(entry as isize);
            }
            HALT => return number,
            other => panic!("{other} is no instruction"),
        }
        at = next;
    }
}

/// The code of a switch that halts with each case's number, or with 0, and how many jump tables it has.
fn compile(cases: &BTreeMap<i64, u8>) -> (Vec<u8>, usize) {
    let mut module = Module::new("test");
    let symbol = module.define("f", Signature::new([I64], [I64]), |b| {
        let blocks: Vec<_> = (0..=*cases.values().max().unwrap()).map(|_| b.block()).collect();
        b.switch(b.param(0), cases.iter().map(|(&key, &to)| (key, blocks[usize::from(to)])), blocks[0]);
        for (number, &block) in (0..).zip(&blocks) {
            b.switch_to(block);
            b.ret([b.int(I64, number)]);
        }
    });
    let function = module.body(symbol.unwrap()).unwrap();
    let number = |block| function.unsigned_constant(function.operands(function.terminator(block))[0]).unwrap() as u32;
    let targets: Vec<_> = function.edges(Block::ENTRY).iter().map(|edge| sink::Label(number(edge.target))).collect();

    let mut code = Words::default();
    let site = Site { locations: &[], targets: &targets, next: Some(sink::Label(0)), source: 0, follows_wide: false };
    Switches::default().write(&mut code, &Index, function, function.terminator(Block::ENTRY), &site);
    for number in 0..=*cases.values().max().unwrap() {
        let label = code.label(sink::Label(number.into()));
        code.bind(label);
        code.bytes(&word(HALT, 0, number.into()));
        code.align(16, 12);
    }
    let compiled = code.finish_function(function);
    (compiled.bytes, compiled.jump_tables.len())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(200) })]

    #[test]
    fn a_switch_reaches_the_right_case(
        cases in prop::collection::btree_map(prop_oneof![0..20i64, 100..180i64, 0..900i64], 1..3u8, 1..40),
        spread in 1..5u8,
    ) {
        let cases = cases.into_iter().map(|(key, to)| (key, to + 2 * (key % i64::from(spread)) as u8)).collect();
        let (code, _) = compile(&cases);
        for value in -2..902 {
            prop_assert_eq!(run(&code, value as u64), cases.get(&value).map_or(0, |&to| to.into()));
        }
    }
}

#[test]
fn dense_cases_get_a_table_and_those_with_one_target_a_mask() {
    let dense = (1..=6).map(|key| (key, key as u8));
    let (code, tables) = compile(&dense.chain([(100, 7), (200, 8), (203, 8), (209, 8)]).collect());
    let count = |operation: u8| code.chunks(4).filter(|word| word[..2] == [operation, 0]).count();
    assert_eq!((tables, count(JUMP_THROUGH), count(TEST_BIT)), (1, 1, 1));
}

#[test]
fn assembly_follows_the_target_in_comments_words_and_alignment() {
    let (mut code, mut bytes) = (Words::default(), Vec::new());
    let text = "jump 2f // halt #9\n1: halt #(3 << 1) + 1; .word 7\n.align 4; 2: /* back */ jump 1b";
    assemble::<Words>(text, &mut code).unwrap();
    code.finish(&mut bytes);
    assert_eq!((run(&bytes, 0), bytes.len()), (7, 20));
}
