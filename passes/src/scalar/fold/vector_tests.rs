//! Checks every rule for vectors against `evaluate_wide`, on the lines of `vector-expressions.txt`.

use super::tests::{FIRED, assert_all_fired};
use crate::{Options, PassManager, Pipeline};
use luffer_ir::evaluate::evaluate_wide;
use luffer_ir::*;

const SOURCES: [(&str, &str); 3] = [
    ("lanes.rs", include_str!("lanes.rs")),
    ("masks.rs", include_str!("masks.rs")),
    ("vectors.rs", include_str!("vectors.rs")),
];

/// Reads an expression into a function whose parameters are `x`, `y`, the scalar `s` and the integer `n`. `expected`
/// is the type of a constant.
fn expression(function: &mut Function, words: &mut dyn Iterator<Item = &str>, mut expected: Type) -> Value {
    let word = words.next().unwrap();
    let numbers = |list: &str| Vec::from_iter(list.split(',').map(|number| number.parse::<i64>().unwrap()));
    if let Some(index) = ["x", "y", "s", "n"].iter().position(|name| *name == word) {
        return function.parameters(Block::ENTRY)[index];
    }
    let (name, suffix) = word.split_once('.').unwrap_or((word, ""));
    let Some(opcode) = Opcode::from_name(name) else {
        let lanes = numbers(word).into_iter().cycle().map(|lane| lane as u128);
        return function.vector_constant(expected, &Bits::from_lanes(expected, lanes));
    };
    let mut operands = Vec::new();
    for _ in 0..if opcode == Opcode::Shuffle { 2 } else { opcode.operand_count() } {
        operands.push(expression(function, words, expected));
        expected = function.type_of(operands[operands.len() - 1]);
    }
    let (first, plain) = (function.type_of(operands[0]), || InstData::new(opcode, &operands));
    let (data, ty) = match opcode {
        Opcode::Shuffle => {
            let lanes = Vec::from_iter(numbers(suffix).into_iter().map(|lane| lane as u8));
            function.shuffle(operands[0], operands[1], &lanes).unwrap()
        }
        Opcode::Compare => (plain().with_detail(Condition::from_name(suffix).unwrap() as u16), first.comparison()),
        Opcode::ExtractLane => (plain().with_detail(suffix.parse().unwrap()), first.lane()),
        Opcode::InsertLane => (plain().with_detail(suffix.parse().unwrap()), first),
        Opcode::LaneBits => (plain(), first.lane_bits()),
        Opcode::AnyLane | Opcode::AllLanes => (plain(), BOOL),
        _ => (plain(), Type::from_name(suffix).unwrap_or(expected)),
    };
    let inst = function.push(Block::ENTRY, data, &[ty], Location::NONE);
    function.result(inst)
}

fn instantiate(line: &str) -> Module {
    let (text, mut module) = (line.replace(['(', ')', ':'], " "), Module::new("rules"));
    let mut words = text.split_whitespace();
    let ty = Type::from_name(words.next().unwrap()).unwrap();
    let mut function = Function::new(module.declare("rule", Signature::default()).unwrap(), SignatureId(0));
    let parameters = [ty, ty, ty.lane(), I32];
    parameters.into_iter().for_each(|ty| _ = function.add_parameter(Block::ENTRY, ty));
    let result = expression(&mut function, &mut words, ty);
    assert_eq!(words.next(), None, "{line}");
    function.signature = module.intern_signature(Signature::new(parameters, [function.type_of(result)])).unwrap();
    let data = function.make(Opcode::Return, &[result]);
    function.set_terminator(Block::ENTRY, data, &[]);
    module.set_body(Box::new(function));
    module
}

/// The result on arguments whose lanes are often at the edges of their range, and often equal.
fn run(module: &Module, mut seed: u64) -> Bits {
    assert_eq!(verify(module).map_err(|error| error.to_string()), Ok(()), "in\n{module}");
    let function = module.body(Symbol(0)).unwrap();
    let all = (0..function.value_count() as u32).map(Value);
    let mut values = Vec::from_iter(all.map(|value| function.vector_bits(value).unwrap_or(Bits::ZERO)));
    for &parameter in function.parameters(Block::ENTRY) {
        let (ty, top) = (function.type_of(parameter), 1 << (function.type_of(parameter).lane().bits() - 1));
        let lanes = std::iter::repeat_with(|| {
            seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
            [0, 1, u128::MAX, top, top - 1].get((seed >> 61) as usize).copied().unwrap_or(seed.rotate_left(29).into())
        });
        values[parameter.index()] = Bits::from_lanes(ty, lanes);
    }
    let end = function.terminator(Block::ENTRY);
    for inst in function.insts(Block::ENTRY).filter(|&inst| inst != end) {
        let (operands, result) = (function.operands(inst), function.result(inst));
        let bits = Vec::from_iter(operands.iter().map(|operand| values[operand.index()]));
        let (from, to) = (function.type_of(operands[0]), function.type_of(result));
        values[result.index()] = evaluate_wide(function.data(inst), from, to, &bits).unwrap();
    }
    values[function.operands(end)[0].index()]
}

#[test]
fn every_rule_for_vectors_fires_and_keeps_the_meaning() {
    let mut manager = PassManager::new(&Pipeline::from_names("simplify,lower", &[]).unwrap());
    let lines = include_str!("vector-expressions.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let before = instantiate(line);
        let mut after = before.clone();
        manager.run(&mut after, &Options::default()).unwrap();
        for seed in 0..50 {
            assert_eq!(run(&after, seed), run(&before, seed), "{before}became\n{after}");
        }
    }
    assert_all_fired(&SOURCES, &FIRED.take());
}
